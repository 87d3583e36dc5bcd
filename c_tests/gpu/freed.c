// No peer holds GPU memory that its owner has freed, and a kernel that never ends holds no message up.
// ours: it needs a CUDA-aware MPI.
// variant: STAND_IN_BUSY=1
// flags: -ldl
#include "gpu.h"

enum { LONG = 4 << 20 };

int main(void) {
    start_gpu(MPI_THREAD_SINGLE);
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
