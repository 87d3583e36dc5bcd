// A call right after a cuMemcpy to the device, which may return early, finds the new bytes there and is not overwritten by them.
// ours: it needs a CUDA-aware MPI.
// variant: STAND_IN_NO_FLAGS=1
// flags: -ldl
#include "gpu.h"

enum { LONG = 1 << 20 };

int main(void) {
    unsigned before, after;
    start_gpu(MPI_THREAD_SINGLE);
    CU(cuCtxGetFlags, &before);
    char *host = allocate(LONG), *spare = allocate_as(DEVICE, LONG);
    for (enum kind kind = DEVICE; kind <= VIRTUAL; kind++) {
        char *memory = allocate_as(kind, LONG);
        EACH(round, 4) {
            int len = round < 2 ? LONG : 100, seed = 4 * kind + round;
            fill(host, len, rank ? 99 : seed);
            if (round % 2) copy(spare, host, len);
            CU(cuMemcpy, (CUdeviceptr)memory, (CUdeviceptr)(round % 2 ? spare : host), len);
            if (rank == 0) MPI_Send(memory, len, MPI_CHAR, 1, 0, WORLD);
            else MPI_Recv(memory, len, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK_FILLED(download(memory, len), len, seed);
        }
    }
    CU(cuCtxGetFlags, &after);
    CHECK_EQ(after & ~CU_CTX_SYNC_MEMOPS, before & ~CU_CTX_SYNC_MEMOPS);
    return finish();
}
