// Makes the mistake that its argument names, for `fatal.sh`.
#include "check.h"

int MPIX_Comm_ishrink(MPI_Comm);

int main(int count, char **words) {
    int pair[2] = {0};
    MPI_Request request, stale;
    CHECK(count == 2);
    if (!strcmp(words[1], "early")) MPI_Barrier(MPI_COMM_WORLD);
    start();
    if (!strcmp(words[1], "rank")) MPI_Send(pair, 1, MPI_INT, 7, 0, MPI_COMM_WORLD);
    if (!strcmp(words[1], "overflow")) MPI_Send_c(pair, 1L << 62, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (!strcmp(words[1], "mismatch")) MPI_Bcast(pair, 2 - rank, MPI_INT, 0, MPI_COMM_WORLD);
    if (!strcmp(words[1], "lacking")) MPIX_Comm_ishrink(MPI_COMM_WORLD);
    if (!strcmp(words[1], "freed")) {
        MPI_Irecv(pair, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
        stale = request;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Irecv(pair, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&stale, MPI_STATUS_IGNORE);
    }
    if (!strcmp(words[1], "abort") && rank == 1) printf("last words"), MPI_Abort(MPI_COMM_WORLD, 42);
    if (!strcmp(words[1], "leave") && rank == 1) return 0;
    finish();
    return MPI_Barrier(MPI_COMM_WORLD);
}
