/* What the Fortran entry points share: sentinels, strings, and the two names of each function. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* The common blocks of mpif.h, laid out as MPICH's are. The C library defines them for programs that do not. */
extern struct { int bottom, in_place, status_ignore[5]; } mpipriv1_;
extern struct { int statuses_ignore[5], errcodes_ignore; } mpipriv2_;
extern int mpifcmb5_, mpifcmb9_, mpifcmba_;

static void *buffer_of(void *given) {
    if (given == &mpipriv1_.bottom) return MPI_BOTTOM;
    if (given == &mpipriv1_.in_place) return MPI_IN_PLACE;
    return given == &mpifcmba_ ? MPI_BUFFER_AUTOMATIC : given;
}

static void *status_of(void *given) {
    return given == mpipriv1_.status_ignore || given == mpipriv2_.statuses_ignore ? MPI_STATUS_IGNORE : given;
}

static int *weights_of(int *given) {
    return given == &mpifcmb5_ ? MPI_UNWEIGHTED : given == &mpifcmb9_ ? MPI_WEIGHTS_EMPTY : given;
}

static void count_from_one(int *indices, int count, int error) {
    for (int at = 0; at < count && (error == MPI_SUCCESS || error == MPI_ERR_IN_STATUS); at++)
        indices[at] += indices[at] >= 0;
}

/* A C copy without the blanks around it, for the caller to free. MPI reports a null pointer. */
static char *trimmed(const char *text, size_t len) {
    while (len > 0 && text[len - 1] == ' ') len--;
    while (len > 0 && *text == ' ') text++, len--;
    return strndup(text, len);
}

/* A result that still starts with UNSET was not stored, and leaves the Fortran string alone. */
enum { LONGEST_TEXT = MPI_MAX_LIBRARY_VERSION_STRING, UNSET = 1 };

static void pad(char *into, size_t room, const char *text) {
    size_t len = strnlen(text, room);
    if (*text == UNSET) return;
    memcpy(into, text, len);
    memset(into + len, ' ', room - len);
}

/* Defines mpi_NAME_ and pmpi_NAME_. In the body, C(Name) is the C function with the same prefix. */
#define C(name) (profiled ? MPI_##name : PMPI_##name)
#define FUNCTION(type, name, parameters, ...) \
    type mpi_##name##_ parameters { const int profiled __attribute__((unused)) = 1; __VA_ARGS__ } \
    type pmpi_##name##_ parameters { const int profiled __attribute__((unused)) = 0; __VA_ARGS__ }
#define ENTRY(name, parameters, ...) FUNCTION(void, name, parameters, __VA_ARGS__)
