// No peer holds GPU memory that its owner has freed, and a kernel that never ends holds no message up.
// ours: it needs a CUDA-aware MPI.
// variant: STAND_IN_BUSY=1
// flags: -ldl
#include "gpu.h"

enum { LONG = 4 << 20 };

int main(void) {
    start_gpu(MPI_THREAD_SINGLE);
    // The first copy waits for the default stream, but the call that starts it does not.
    MPI_Request request;
    char *first = upload(allocate_as(DEVICE, 8), 8, rank), other[8];
    counted("stand_in_default_stream_queries");
    MPI_Isend(first, 8, MPI_CHAR, !rank, 1, WORLD, &request);
    CHECK_COUNT(default_stream_queries, 1, 3);
    MPI_Recv(other, 8, MPI_CHAR, !rank, 1, WORLD, MPI_STATUS_IGNORE), MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_FILLED(other, 8, !rank);
    // Each allocation has the last one's address.
    EACH(round, 4) {
        char *memory = upload(allocate_as(DEVICE, LONG), LONG, rank + round);
        if (rank == round % 2) MPI_Send(memory, LONG, MPI_CHAR, !rank, 0, WORLD);
        else MPI_Recv(memory, LONG, MPI_CHAR, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(download(memory, LONG), LONG, round % 2 + round);
        CU(cuMemFree_v2, (CUdeviceptr)memory);
        CHECK_COUNT(held, 0, 0);
    }
    return finish();
}
