# What Open MPI has beyond the standard loads on its face. It works, or raises an error and is listed as unsupported.
# ours: it is about what our libraries export.
# once: settings do not matter.
. "$SUITE/check.sh"
. "$SUITE/abi/faces.bash"

cat >user.c <<'END'
#include <sched.h>

#include "check.h"

typedef void OfComm(int *comm, int *ierror), WithFlag(int *comm, int *flag, int *ierror);
typedef void Query(int *comm, int *result, int *ierror), Barrier(int *comm, int *info, int *request, int *ierror);
OfComm mpix_comm_revoke_, mpix_comm_failure_ack_f08_;
WithFlag mpix_comm_agree_;
Query mpi_comm_size, mpi_comm_size__, MPI_COMM_SIZE, PMPI_Comm_size_f, MPI_Comm_size_f08, ompi_comm_size_f;
Barrier mpix_barrier_init_, pmpix_barrier_init_f08_;
void mpi_wtick_f90_(double *), mpi_wtime_f90_(double *);
void mpi_aint_add_f90_(MPI_Aint *, MPI_Aint *, MPI_Aint *), mpi_aint_diff_f90_(MPI_Aint *, MPI_Aint *, MPI_Aint *);
int OMPI_Affinity_str(int, char *, char *, char *), OMPI_Comm_failure_inject(MPI_Comm, _Bool);
int MPIX_Comm_ishrink(MPI_Comm, MPI_Comm *, MPI_Request *);
extern struct ompi_predefined ompi_mpi_c_short_float_complex, ompi_mpi_cxx_sfltcplex;

static int occurrences(const char *text, const char *part) {
    int count = 0;
    while ((text = strstr(text, part))) count++, text++;
    return count;
}

static void affinity(void) {
    enum { WORDS, PICTURE };
    char before[1024], launched[1024], current[1024], machine[1024];
    cpu_set_t one;
    MPI_Init(NULL, NULL);
    OMPI_Affinity_str(PICTURE, before, current, machine);
    CHECK(!strcmp(before, current));
    CHECK_EQ(occurrences(machine, "."), sysconf(_SC_NPROCESSORS_ONLN));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(!sched_setaffinity(0, sizeof one, &one));
    OMPI_Affinity_str(PICTURE, launched, current, machine);
    CHECK(!strcmp(launched, before));
    CHECK_EQ(occurrences(current, "B"), sysconf(_SC_NPROCESSORS_ONLN) > 1);
    OMPI_Affinity_str(WORDS, launched, current, machine);
    CHECK_EQ(occurrences(current, "[hwt "), sysconf(_SC_NPROCESSORS_ONLN) > 1);
    CHECK(strstr(machine, "socket 0 has "));
}

int main(void) {
    affinity();
    // Only this communicator's handler returns.
    MPI_Comm copy, shrunk;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    int comm = MPI_Comm_c2f(copy), info = MPI_Info_c2f(MPI_INFO_NULL), result = 1, errors[3] = {0};
    CHECK_ERROR(OMPI_Comm_failure_inject(copy, 0), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_ERROR(MPIX_Comm_ishrink(copy, &shrunk, &request), MPI_ERR_UNSUPPORTED_OPERATION);
    mpix_comm_revoke_(&comm, errors), mpix_comm_failure_ack_f08_(&comm, errors + 1), mpix_comm_agree_(&comm, &result, errors + 2);
    for (int at = 0; at < 3; at++) CHECK_EQ(errors[at], MPI_SUCCESS);
    CHECK_ERROR(MPI_Barrier(copy), MPI_ERR_REVOKED);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    comm = MPI_Comm_c2f(copy);

    Query *queries[] = {mpi_comm_size, mpi_comm_size__, MPI_COMM_SIZE, PMPI_Comm_size_f, MPI_Comm_size_f08, ompi_comm_size_f};
    for (int at = 0; at < LENGTH(queries); at++) {
        result = 0;
        queries[at](&comm, &result, errors);
        CHECK_EQ(result, 2);
    }
    for (int at = 0; at < 2; at++) {
        (at ? mpix_barrier_init_ : pmpix_barrier_init_f08_)(&comm, &info, &result, errors);
        request = MPI_Request_f2c(result);
        CHECK(!MPI_Start(&request) && !MPI_Wait(&request, MPI_STATUS_IGNORE) && !MPI_Request_free(&request));
    }
    double tick, time;
    MPI_Aint five = 5, sum, difference;
    mpi_wtick_f90_(&tick), mpi_wtime_f90_(&time), mpi_aint_add_f90_(&five, &five, &sum), mpi_aint_diff_f90_(&five, &sum, &difference);
    CHECK(tick == MPI_Wtick() && time > 0 && time <= MPI_Wtime() && sum == 10 && difference == -5);

    // Each half is 1 in half precision, and their sum is 2.
    uint16_t halves[2] = {0x3c00, 0x3c00};
    MPI_Allreduce(MPI_IN_PLACE, halves, 1, (MPI_Datatype)&ompi_mpi_c_short_float_complex, MPI_SUM, copy);
    MPI_Type_size((MPI_Datatype)&ompi_mpi_cxx_sfltcplex, &result);
    CHECK(halves[0] == 0x4000 && halves[1] == 0x4000 && result == 4);
    return finish();
}
END
build openmpi -D_GNU_SOURCE -Wall -Wextra -Werror user.c -o user -Wl,-z,now -L"$BUILD/lib" -l:libmpi_mpifh.so.40
exits 0 mpiexec -n 2 ./user
exits 0 "$BUILD/bin/underway" check user && has out 'Unsupported.*MPIX_Comm_ishrink, OMPI_Comm_failure_inject'
