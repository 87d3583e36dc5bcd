// Programs can find out that GPU memory works, and we leave their contexts as they were.
// ours: it needs a CUDA-aware MPI.
// ranks: 1
// variant: MPIR_CVAR_ENABLE_GPU=0
// flags: -ldl
#include "gpu.h"
#ifdef UNDERWAY
#if __has_include(<mpi-ext.h>) && !defined OPEN_MPI && !defined MPI_ABI
#include <mpi-ext.h>
_Static_assert(MPIX_CUDA_AWARE_SUPPORT, "");
#endif
#endif

int main(void) {
    int is_on = !getenv("MPIR_CVAR_ENABLE_GPU"), found, count, active;
    char kinds[200];
    MPI_Info info;
    CUcontext before, after;
    start_gpu(MPI_THREAD_SINGLE);
    CHECK_EQ(((int (*)(void))dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"))(), is_on);
    EACH(type, 3) {
        ((int (*)(int, int *))dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support"))(type, &found);
        CHECK_EQ(found, is_on && type == 0);
    }
    MPI_Comm_get_info(WORLD, &info);
    MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &(int){sizeof kinds}, kinds, &found);
    CHECK(found && strstr(kinds, "mpi,system") && !strstr(kinds, "cuda:device") == !is_on);
    MPI_Info_free(&info);
    if (!is_on) return finish();

    // It needs no current context, sets none, and starts none on a GPU that is not in use.
    char *memory = upload(allocate_as(POOLED, 100), 100, 1), packed[100];
    CU(cuCtxGetCurrent, &before);
    CU(cuCtxSetCurrent, NULL);
    MPI_Pack(memory, 100, MPI_CHAR, packed, 100, &(int){0}, WORLD);
    CHECK_FILLED(packed, 100, 1);
    CU(cuCtxGetCurrent, &after);
    CHECK(before && !after);
    CU(cuDeviceGetCount, &count);
    if (count < 2) return finish();
    CU(cuDevicePrimaryCtxGetState, 1, &(unsigned){0}, &active);
    CHECK(!active);
    use_device(1);
    char *other = allocate_as(DEVICE, 100);
    MPI_Allgather(memory, 100, MPI_CHAR, other, 100, MPI_CHAR, MPI_COMM_SELF);
    CHECK_FILLED(download(other, 100), 100, 1);
    return finish();
}
