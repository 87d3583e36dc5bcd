// The calls of fault tolerance, among ranks that all live. `faults` has them after deaths.
// ours: MPICH 4.0 has only some of them.
// ranks: 3
#include "chapter.h"

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#ifdef MPIX_ERR_REVOKED
static void check_none_failed(int (*get)(MPI_Comm, MPI_Group *), MPI_Comm comm) {
    MPI_Group failed;
    int count;
    CHECK(!get(comm, &failed) && !MPI_Group_size(failed, &count) && count == 0);
}

static void recover(void) {
    MPI_Comm comm, same;
    MPI_Request request;
    int flag = ~(1 << rank), count;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(!MPIX_Comm_iagree(comm, &flag, &request) && !MPI_Wait(&request, MPI_STATUS_IGNORE) && flag == ~7);
    CHECK(!MPIX_Comm_ack_failed(comm, size, &count) && count == 0 && !MPIX_Comm_failure_ack(comm));
    check_none_failed(MPIX_Comm_get_failed, comm);
    check_none_failed(MPIX_Comm_failure_get_acked, comm);
    CHECK(!MPIX_Comm_is_revoked(comm, &flag) && !flag && !MPI_Barrier(MPI_COMM_WORLD));

    if (rank == 1) CHECK(!MPIX_Comm_revoke(comm));
    CHECK_ERROR(MPI_Barrier(comm), MPIX_ERR_REVOKED);
    CHECK(!MPIX_Comm_is_revoked(comm, &flag) && flag);
    flag = rank == 2 ? 6 : 3;
    CHECK(!MPIX_Comm_agree(comm, &flag) && flag == 2);
    CHECK(!MPIX_Comm_shrink(comm, &same) && !MPI_Comm_size(same, &count) && count == size && !MPI_Barrier(same));
    MPI_Comm_free(&same);
    MPI_Comm_free(&comm);
}
#endif

int main(void) {
    start();
#ifdef MPIX_ERR_REVOKED
    recover();
#else
    skip("this header lacks fault tolerance");
#endif
    return finish();
}
