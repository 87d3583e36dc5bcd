// Messages in GPU memory, beside staging them by hand with cuMemcpy. It prints lines as bench.c does, and none without a GPU.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../c_tests/gpu/driver.h"

#define CU(name, ...) ((__typeof__(&name))dlsym(driver, #name))(__VA_ARGS__)
enum { MOST = 64 << 20, TRIALS = 11 };
static void *driver, *pinned;
static CUdeviceptr device;
static int rank;

// One message from rank `from`. The receiver is out of MPI for `pause` microseconds, which the result leaves out.
static double pass(int from, int len, int by_hand, int pause) {
    void *memory = by_hand ? pinned : (void *)device;
    MPI_Request request;
    double start = MPI_Wtime();
    if (rank == from && by_hand) CU(cuMemcpy, (CUdeviceptr)pinned, device, len);
    if (rank == from) MPI_Isend(memory, len, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, &request);
    else MPI_Irecv(memory, len, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, &request);
    if (rank != from && pause) start -= MPI_Wtime(), usleep(pause), start += MPI_Wtime();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank != from && by_hand) CU(cuMemcpy, device, (CUdeviceptr)pinned, len);
    return MPI_Wtime() - start;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(int len, int by_hand, int pause) {
    double times[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        MPI_Barrier(MPI_COMM_WORLD);
        times[trial] = pause ? pass(1, len, by_hand, pause) : pass(0, len, by_hand, 0) / 2;
        if (!pause) times[trial] += pass(1, len, by_hand, 0) / 2;
    }
    qsort(times, TRIALS, sizeof *times, ascending);
    return times[TRIALS / 2];
}

int main(void) {
    CUcontext context;
    int count = 0;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!driver || CU(cuInit, 0) || CU(cuDeviceGetCount, &count) || count == 0) return MPI_Finalize();
    if (CU(cuDevicePrimaryCtxRetain, &context, rank % count) || CU(cuCtxSetCurrent, context) || CU(cuMemAlloc_v2, &device, MOST) ||
        CU(cuMemHostAlloc, &pinned, MOST, 0))
        MPI_Abort(MPI_COMM_WORLD, 1);
    int (*is_aware)(void) = (int (*)(void))dlsym(dlopen(NULL, RTLD_NOW), "MPIX_Query_cuda_support");
    for (int by_hand = !is_aware || !is_aware(); by_hand < 2; by_hand++) {
        const char *way = by_hand ? "_by_hand" : "";
        for (int len = 8; len <= MOST; len = len < 4096 ? len * 8 : len * 4) {
            double time = median(len, by_hand, 0);
            if (rank == 0 && len <= 4096) printf("device_latency%s %d %g us\n", way, len, time * 1e6);
            if (rank == 0 && len > 4096) printf("device_bandwidth%s %d %g GB/s\n", way, len, len / time / 1e9);
        }
        double exposed = median(MOST, by_hand, 50000);
        if (rank == 0) printf("device_exposed%s %d %g us\n", way, MOST, exposed * 1e6);
    }
    return MPI_Finalize();
}
