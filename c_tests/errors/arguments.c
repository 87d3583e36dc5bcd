// Bad arguments give their error class, and change nothing.
#include "check.h"

#define WORLD MPI_COMM_WORLD

int main(void) {
    static char out[200000], in[200000];
    int word = 0;
    MPI_Datatype loose;
    MPI_Comm copy, stale;
    start();
    return_errors();
    CHECK_ERROR(MPI_Send(&word, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Send(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Recv(&word, 1, MPI_INT, 0, -5, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Send(&word, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Send(&word, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Send(&word, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Bsend(out, sizeof out, MPI_BYTE, !rank, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Bcast(&word, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_BXOR, WORLD), MPI_ERR_OP);
    MPI_Type_contiguous(2, MPI_INT, &loose);
    CHECK_ERROR(MPI_Send(out, 1, loose, 0, 0, WORLD), MPI_ERR_TYPE);
    MPI_Type_free(&loose);
    MPI_Comm_dup(WORLD, &copy);
    stale = copy;
    MPI_Comm_free(&copy);
    CHECK_ERROR(MPI_Barrier(stale), MPI_ERR_COMM);

    for (int bytes = 20; bytes <= 200000; bytes *= 10) {
        MPI_Request request;
        MPI_Status status;
        memset(in, 0, sizeof in);
        MPI_Irecv(in, bytes / 2, MPI_BYTE, !rank, 0, WORLD, &request);
        MPI_Send(fill(out, bytes, 1), bytes, MPI_BYTE, !rank, 0, WORLD);
        CHECK_ERROR(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
        CHECK_ERROR(status.MPI_ERROR, MPI_ERR_TRUNCATE);
        for (int at = bytes / 2; at < bytes; at++) CHECK_EQ(in[at], 0);
    }
    return finish();
}
