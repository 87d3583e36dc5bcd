// GPU memory for the tests: from the driver that GPU_DRIVER names, or else from the stand-in beside the program.
#ifndef GPU_H
#define GPU_H

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>

#include "check.h"
#include "driver.h"

#define WORLD MPI_COMM_WORLD
#define EACH(at, count) for (int at = 0; at < (int)(count); at++)
#define CU(name, ...) CHECK_EQ(((__typeof__(&name))dlsym(driver, #name))(__VA_ARGS__), CUDA_SUCCESS)

enum kind { DEVICE, POOLED, VIRTUAL, MANAGED, PINNED, HOST, KINDS };
static void *driver;

static inline void load_driver(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s", program_invocation_name);
    snprintf(path, sizeof path, "%s/libcuda.so.1", strdupa(dirname(path)));
    if (!(driver = dlopen(getenv("GPU_DRIVER") ?: path, RTLD_NOW))) FAIL("%s", dlerror());
}

static inline void use_device(CUdevice device) {
    CUcontext context;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxSetCurrent, context);
}

// With DRIVER_FIRST set the driver is loaded before MPI_Init, and otherwise after the first messages.
static inline void start_gpu(int thread_level) {
    if (getenv("DRIVER_FIRST")) load_driver();
    start_with(thread_level);
    MPI_Allreduce(MPI_IN_PLACE, &thread_level, 1, MPI_INT, MPI_MAX, WORLD);
    if (!driver) load_driver();
    use_device(0);
}

static inline void copy(void *to, const void *from, size_t len) {
    if (len) CU(cuMemcpy, (CUdeviceptr)to, (CUdeviceptr)from, len);
    CU(cuCtxSynchronize, );
}

static inline CUdeviceptr map_virtual(size_t len) {
    CUmemGenericAllocationHandle handle;
    CUmemLocation place = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUdeviceptr address;
    len = (len | ((2 << 20) - 1)) + 1;
    CU(cuMemAddressReserve, &address, len, 0, 0, 0);
    CU(cuMemCreate, &handle, len, &(CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = place}, 0);
    CU(cuMemMap, address, len, 0, handle, 0);
    CU(cuMemSetAccess, address, len, &(CUmemAccessDesc){place, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    return address;
}

static inline void *allocate_as(enum kind kind, size_t len) {
    CUdeviceptr address = 0;
    void *host = kind == HOST ? allocate(len) : NULL;
    if (kind == DEVICE) CU(cuMemAlloc_v2, &address, len);
    if (kind == POOLED) CU(cuMemAllocAsync, &address, len, NULL);
    if (kind == VIRTUAL) address = map_virtual(len);
    if (kind == MANAGED) CU(cuMemAllocManaged, &address, len, CU_MEM_ATTACH_GLOBAL);
    if (kind == PINNED) CU(cuMemHostAlloc, &host, len, 0);
    CU(cuCtxSynchronize, );
    return host ?: (void *)address;
}

static inline void *upload(void *to, size_t len, int seed) {
    void *bytes = fill(allocate(len), len, seed);
    copy(to, bytes, len);
    free(bytes);
    return to;
}

// A copy, which lasts until the next call.
static inline void *download(const void *from, size_t len) {
    static __thread void *bytes;
    free(bytes);
    copy(bytes = allocate(len), from, len);
    return bytes;
}

// How far one of the stand-in's counters has gone since it was last asked for. On a real driver, no check of it is made.
static inline long counted(const char *name) {
    long *counter = dlsym(driver, name);
    return counter ? __atomic_exchange_n(counter, 0, __ATOMIC_SEQ_CST) : -1;
}

// Forgets the copies and the waits so far.
static inline void start_counting(void) {
    counted("stand_in_copies"), counted("stand_in_pageable_copies"), counted("stand_in_device_copies"), counted("stand_in_waits");
}

#define CHECK_COUNT(name, least, most) \
    do { \
        long count_ = counted("stand_in_" #name); \
        if (count_ >= 0 && (count_ < (least) || count_ > (most))) FAIL("%ld " #name ", not %d to %d", count_, (int)(least), (int)(most)); \
    } while (0)

#endif
