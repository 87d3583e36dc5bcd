/* The common blocks of mpif.h, laid out as MPICH's are. The C library defines them for programs that do not. */
#include <mpi.h>
#include <stddef.h>

extern struct { int bottom, in_place, status_ignore[5]; } mpipriv1_;
extern struct { int statuses_ignore[5], errcodes_ignore; } mpipriv2_;
extern int mpifcmb5_, mpifcmb9_, mpifcmba_, MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

static void *buffer_of(void *given) {
    if (given == &mpipriv1_.bottom) return MPI_BOTTOM;
    if (given == &mpipriv1_.in_place) return MPI_IN_PLACE;
    return given == &mpifcmba_ ? MPI_BUFFER_AUTOMATIC : given;
}

static void *status_of(void *given) {
    if (given == mpipriv1_.status_ignore || given == mpipriv2_.statuses_ignore) return MPI_STATUS_IGNORE;
    return given == &MPIR_F08_MPI_STATUS_IGNORE_OBJ || given == &MPIR_F08_MPI_STATUSES_IGNORE_OBJ ? MPI_STATUS_IGNORE : given;
}

static int *weights_of(int *given) {
    return given == &mpifcmb5_ ? MPI_UNWEIGHTED : given == &mpifcmb9_ ? MPI_WEIGHTS_EMPTY : given;
}

static int *verdicts_of(int *given) { return given == &mpipriv2_.errcodes_ignore ? MPI_ERRCODES_IGNORE : given; }

extern char mpiprivc_[2];
static int is_no_arguments(const char *given) { return given == &mpiprivc_[0] || given == &mpiprivc_[1]; }

#include "sections.h"
