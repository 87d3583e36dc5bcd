// Operations that outlive their communicator still get their messages, and its error handler.
// ours: MPICH 4.0 does not keep the handler for all of them.
#include "check.h"

static int calls;
static void count_error(MPI_Comm *comm, int *code, ...) { calls += comm && *code != MPI_SUCCESS; }

int main(void) {
    int words[8] = {5}, got[3] = {0};
    MPI_Comm comm, other;
    MPI_Errhandler handler;
    MPI_Request requests[3];
    MPI_Message message;
    start();
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Irecv(got, 1, MPI_INT, !rank, 0, comm, requests);
    MPI_Recv_init(got + 1, 1, MPI_INT, !rank, 1, comm, requests + 1);
    for (int tag = 0; tag < 3; tag++) MPI_Send(words, 8, MPI_INT, !rank, tag, comm);
    MPI_Mprobe(!rank, 2, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 40; round++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &other);
        MPI_Comm_free(&other);
    }
    CHECK_ERROR(MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Start(requests + 1);
    CHECK_ERROR(MPI_Waitall(1, requests + 1, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
    MPI_Imrecv(got + 2, 1, MPI_INT, &message, requests + 2);
    CHECK_ERROR(MPI_Wait(requests + 2, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(calls == 3 && got[0] == 5 && got[1] == 5 && got[2] == 5);
    MPI_Request_free(requests + 1);
    return finish();
}
