// A stand-in for NVIDIA's driver with two GPUs, which is as strict as the driver API's reference allows the real one to be.
//
// Device memory faults when the CPU touches it. A copy is made only when its own stream is synchronised, or an event behind
// it has been asked about three times, so copies end late and in any order across streams. That holds for the program's
// cuMemcpy to the device too, unless SYNC_MEMOPS is set. Calls need a current context. Freed addresses are used again at once.
//
// With STAND_IN_NO_IPC set, no handle opens, as between GPUs without peer access. With STAND_IN_NO_FLAGS a context's flags
// cannot be set, as before CUDA 12.1. With STAND_IN_BUSY the default stream has a kernel that never ends.
#include "../driver.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DEVICES = 2, BLOCKS = 256, GAP = 4096, ARENA = 1 << 30 };
enum kind { FREE, DEVICE, POOLED, MANAGED, PINNED, IMPORTED };

struct copy {
    char *from, *to;
    size_t from_pitch, to_pitch, width, height;
    // The driver's own copy of pageable bytes.
    char *staged;
    struct copy *next;
};

struct CUstream_st {
    unsigned long long context_id, started, ended;
    struct copy *first, *last;
};

struct CUevent_st {
    unsigned long long context_id, place;
    CUstream stream;
    int queries;
};

struct CUctx_st {
    int holders;
    unsigned flags;
    unsigned long long id;
    struct CUstream_st legacy;
};

// The program sees `start`, and the bytes are at `shadow`.
static struct block {
    enum kind kind;
    char *start, *shadow;
    size_t len;
    int file, device, syncs;
    unsigned long long id;
} blocks[BLOCKS];

struct handle {
    int pid, file;
    size_t len;
    unsigned long long id;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[DEVICES];
static __thread CUcontext stack[8];
static __thread int depth;
static char *arena;
static unsigned long long serial;
// What tests count. `held` is the allocations that a peer had mapped when they were freed, and `waits` the calls that block.
// `default_stream_queries` are the main thread's, of events in that stream.
long stand_in_copies, stand_in_pageable_copies, stand_in_device_copies, stand_in_opens, stand_in_closes, stand_in_held,
    stand_in_waits, stand_in_dma_bufs, stand_in_default_stream_queries;

static void unlock(int *unused) { (void)unused, pthread_mutex_unlock(&lock); }

#define NEED(condition, result) \
    if (!(condition)) return CUDA_ERROR_##result
#define ENTER \
    __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock); \
    NEED(arena, NOT_INITIALIZED)
#define ENTER_CONTEXT \
    ENTER; \
    NEED(stack[depth] && stack[depth]->holders, INVALID_CONTEXT)
#define EACH_BLOCK(it) for (struct block *it = blocks; it < blocks + BLOCKS; it++)

static struct block *block_at(const char *address) {
    EACH_BLOCK(block) if (block->kind && address >= block->start && address < block->start + block->len) return block;
    return NULL;
}

static int is_device(const char *address) { return address >= arena && address < arena + ARENA; }

// Where the bytes really are, if they are all there.
static char *resolve(const char *address, size_t len) {
    struct block *block = block_at(address);
    if (!block) return is_device(address) ? NULL : (char *)address;
    return address + len <= block->start + block->len ? block->shadow + (address - block->start) : NULL;
}

static CUresult allocate(CUdeviceptr *address, size_t len, enum kind kind, int file) {
    struct block *new = blocks;
    while (new < blocks + BLOCKS && new->kind) new++;
    NEED(len > 0, INVALID_VALUE);
    NEED(new < blocks + BLOCKS, OUT_OF_MEMORY);
    if (file < 0) NEED((file = memfd_create("device", MFD_CLOEXEC)) >= 0 && ftruncate(file, len) == 0, OUT_OF_MEMORY);
    char *shadow = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), *start = arena;
    NEED(shadow != MAP_FAILED, OUT_OF_MEMORY);
    for (char *tried = NULL; tried != start;) {
        tried = start;
        EACH_BLOCK(old)
        if (old->kind && start < old->start + old->len + GAP && old->start < start + len + GAP)
            start = old->start + (old->len / GAP + 2) * GAP;
    }
    NEED(is_device(start + len), OUT_OF_MEMORY);
    if (kind == MANAGED || kind == PINNED) start = shadow;
    *new = (struct block){kind, start, shadow, len, file, stack[depth] - contexts, 0, ++serial};
    *address = (CUdeviceptr)start;
    return CUDA_SUCCESS;
}

static void release(struct block *block) { munmap(block->shadow, block->len), close(block->file), block->kind = FREE; }

// Makes a stream's copies, up to the one with this number.
static void run(CUstream stream, unsigned long long place) {
    for (struct copy *copy; stream->ended < place; stream->ended++, free(copy->staged), free(copy)) {
        copy = stream->first, stream->first = copy->next;
        for (size_t row = 0; row < copy->height; row++)
            memcpy(copy->to + row * copy->to_pitch, copy->from + row * copy->from_pitch, copy->width);
    }
}

static CUresult append(CUstream stream, struct copy copy) {
    struct copy *new = malloc(sizeof copy);
    NEED(new, OUT_OF_MEMORY);
    *(stream->first ? &stream->last->next : &stream->first) = new;
    return *new = copy, stream->last = new, stream->started++, CUDA_SUCCESS;
}

static void finish_default_stream(CUcontext context) { run(&context->legacy, context->legacy.started); }

// For a stand-in of a network: where the bytes of GPU memory really are, and their GPU. NULL for other memory.
char *stand_in_reach(const char *address, size_t len, int *device) {
    __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock);
    if (!arena || !is_device(address) || !block_at(address)) return NULL;
    return *device = block_at(address)->device, resolve(address, len);
}

CUresult cuInit(unsigned flags) {
    NEED(flags == 0, INVALID_VALUE);
    if (!arena) arena = mmap(NULL, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char **name) {
    *name = NULL;
#define NAME(known, value) \
    if (result == value) *name = #known;
    RESULTS(NAME)
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Devices and contexts.

CUresult cuDeviceGetCount(int *count) {
    ENTER;
    return *count = DEVICES, CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER;
    NEED(ordinal >= 0 && ordinal < DEVICES, INVALID_DEVICE);
    return *device = ordinal, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    ENTER;
    return *flags = 0, *active = contexts[device].holders > 0, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER;
    if (contexts[device].holders++ == 0) {
        contexts[device].id = contexts[device].legacy.context_id = ++serial;
        contexts[device].flags = CU_CTX_MAP_HOST | CU_CTX_SCHED_YIELD;
    }
    return *context = contexts + device, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER;
    NEED(contexts[device].holders > 0, INVALID_CONTEXT);
    return contexts[device].holders--, CUDA_SUCCESS;
}

// The context's memory and streams are gone afterwards.
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER;
    finish_default_stream(contexts + device);
    EACH_BLOCK(block) if (block->kind && block->device == device) release(block);
    return contexts[device].holders = 0, CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    ENTER;
    NEED(context && context->holders, INVALID_CONTEXT);
    return *id = context->id, CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER_CONTEXT;
    return *device = stack[depth] - contexts, CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags) {
    ENTER_CONTEXT;
    return *flags = stack[depth]->flags, CUDA_SUCCESS;
}

CUresult cuCtxSetFlags(unsigned flags) {
    ENTER_CONTEXT;
    NEED(!getenv("STAND_IN_NO_FLAGS"), NOT_SUPPORTED);
    return stack[depth]->flags = flags | CU_CTX_MAP_HOST, CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) { return stack[depth] = context, CUDA_SUCCESS; }

CUresult cuCtxGetCurrent(CUcontext *context) { return *context = stack[depth], CUDA_SUCCESS; }

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    NEED(context && depth < 7, INVALID_CONTEXT);
    return stack[++depth] = context, CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    NEED(depth > 0, INVALID_CONTEXT);
    return *context = stack[depth--], CUDA_SUCCESS;
}

// A copy in one of the library's streams must not end by this.
CUresult cuCtxSynchronize(void) {
    ENTER_CONTEXT;
    return finish_default_stream(stack[depth]), CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    static __thread CUstreamCaptureMode current;
    CUstreamCaptureMode old = current;
    return current = *mode, *mode = old, CUDA_SUCCESS;
}

// Memory.

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t len) {
    ENTER_CONTEXT;
    return allocate(address, len, DEVICE, -1);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t len, CUstream stream) {
    ENTER_CONTEXT;
    return (void)stream, allocate(address, len, POOLED, -1);
}

// Virtual memory is like a pool's in all that the library can ask, and so is all there once it is reserved.
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t len, size_t alignment, CUdeviceptr wanted, unsigned long long flags) {
    ENTER_CONTEXT;
    NEED(len % (2 << 20) == 0 && !alignment && !wanted && !flags, INVALID_VALUE);
    return allocate(address, len, POOLED, -1);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t len, const CUmemAllocationProp *kind, unsigned long long flags) {
    NEED(kind->type == CU_MEM_ALLOCATION_TYPE_PINNED && !flags, INVALID_VALUE);
    return *handle = len, CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t len, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags) {
    ENTER;
    return resolve((char *)address, len) && handle == len && !offset && !flags ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t len, const CUmemAccessDesc *rights, size_t count) {
    ENTER;
    return resolve((char *)address, len) && count == 1 && rights->flags ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t len, unsigned flags) {
    ENTER_CONTEXT;
    return (void)flags, allocate(address, len, MANAGED, -1);
}

CUresult cuMemHostAlloc(void **address, size_t len, unsigned flags) {
    CUdeviceptr made = 0;
    ENTER_CONTEXT;
    CUresult result = allocate(&made, len, PINNED, -1);
    return (void)flags, *address = (void *)made, result;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER_CONTEXT;
    struct block *block = block_at((char *)address);
    NEED(block && block->start == (char *)address && block->kind != IMPORTED, INVALID_VALUE);
    finish_default_stream(stack[depth]);
    stand_in_held += flock(block->file, LOCK_EX | LOCK_NB) != 0;
    return release(block), CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values, CUdeviceptr address) {
    ENTER;
    struct block none = {0}, *block = block_at((char *)address) ?: &none;
    for (unsigned at = 0; at < count; at++) {
#define GIVE(name, type, value) \
    case CU_POINTER_ATTRIBUTE_##name: *(type *)values[at] = block->kind ? (type)(value) : (type)0; break;
        switch (names[at]) {
            GIVE(CONTEXT, CUcontext, block->kind == POOLED ? NULL : contexts + block->device)
            GIVE(MEMORY_TYPE, unsigned, block->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE)
            GIVE(BUFFER_ID, unsigned long long, block->id)
            GIVE(IS_MANAGED, unsigned, block->kind == MANAGED)
            GIVE(DEVICE_ORDINAL, int, block->device)
            GIVE(IS_LEGACY_CUDA_IPC_CAPABLE, unsigned, block->kind == DEVICE)
            GIVE(SYNC_MEMOPS, unsigned, block->syncs)
            GIVE(IS_GPU_DIRECT_RDMA_CAPABLE, unsigned, block->kind == DEVICE)
            GIVE(RANGE_START_ADDR, CUdeviceptr, block->start)
            GIVE(RANGE_SIZE, size_t, block->len)
        default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute name, CUdeviceptr address) {
    ENTER_CONTEXT;
    struct block *block = block_at((char *)address);
    NEED(block && name == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, INVALID_VALUE);
    NEED(block->kind != POOLED, NOT_SUPPORTED);
    return block->syncs = *(const unsigned *)value, CUDA_SUCCESS;
}

// The descriptor is no dma-buf, so a kernel refuses it.
CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t len, CUmemRangeHandleType type,
                                       unsigned long long flags) {
    ENTER_CONTEXT;
    struct block *block = block_at((char *)address);
    NEED(block && block->kind == DEVICE && type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && !flags, INVALID_VALUE);
    NEED((address | len) % getpagesize() == 0 && block_at((char *)address + len - getpagesize()) == block, INVALID_VALUE);
    return stand_in_dma_bufs++, *(int *)handle = fcntl(block->file, F_DUPFD_CLOEXEC, 0), CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    ENTER_CONTEXT;
    struct block *block = block_at((char *)address);
    NEED(block && block->kind == DEVICE && block->start == (char *)address, INVALID_VALUE);
    memcpy(memset(handle, 0, sizeof *handle), &(struct handle){getpid(), block->file, block->len, block->id}, sizeof(struct handle));
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle opaque, unsigned flags) {
    struct handle handle;
    char path[64];
    ENTER_CONTEXT;
    memcpy(&handle, &opaque, sizeof handle);
    NEED(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, INVALID_VALUE);
    NEED(handle.pid != getpid(), INVALID_CONTEXT);
    stand_in_opens++;
    NEED(!getenv("STAND_IN_NO_IPC"), PEER_ACCESS_UNSUPPORTED);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    NEED(file >= 0 && flock(file, LOCK_SH) == 0, INVALID_HANDLE);
    return allocate(address, handle.len, IMPORTED, file);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER_CONTEXT;
    struct block *block = block_at((char *)address);
    NEED(block && block->kind == IMPORTED && block->start == (char *)address, INVALID_VALUE);
    return stand_in_closes++, release(block), CUDA_SUCCESS;
}

// Copies.

// A stream without this flag, like the null stream, would wait for the program's kernels.
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER_CONTEXT;
    NEED(flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    NEED(*stream = calloc(1, sizeof **stream), OUT_OF_MEMORY);
    return (*stream)->context_id = stack[depth]->id, CUDA_SUCCESS;
}

static CUresult enqueue(CUstream stream, struct copy copy) {
    NEED(stream && stream->context_id == stack[depth]->id, INVALID_HANDLE);
    NEED(copy.width && copy.height && copy.from_pitch >= copy.width && copy.to_pitch >= copy.width, INVALID_VALUE);
    int is_between = is_device(copy.from) && is_device(copy.to);
    // Within a device, only the pitches of cuMemAllocPitch are sure to work.
    NEED(copy.height == 1 || !is_between, INVALID_VALUE);
    stand_in_copies++, stand_in_device_copies += is_between, stand_in_pageable_copies += !block_at(copy.from) || !block_at(copy.to);
    copy.from = resolve(copy.from, (copy.height - 1) * copy.from_pitch + copy.width);
    copy.to = resolve(copy.to, (copy.height - 1) * copy.to_pitch + copy.width);
    NEED(copy.from && copy.to, INVALID_VALUE);
    return append(stream, copy);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t len, CUstream stream) {
    ENTER_CONTEXT;
    return enqueue(stream, (struct copy){(char *)from, (char *)to, len, len, len, 1, NULL, NULL});
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *it, CUstream stream) {
    ENTER_CONTEXT;
    char *from = it->srcMemoryType == CU_MEMORYTYPE_HOST ? (char *)it->srcHost : (char *)it->srcDevice;
    char *to = it->dstMemoryType == CU_MEMORYTYPE_HOST ? it->dstHost : (char *)it->dstDevice;
    NEED(it->srcMemoryType != CU_MEMORYTYPE_HOST || !is_device(from), INVALID_VALUE);
    NEED(it->dstMemoryType != CU_MEMORYTYPE_HOST || !is_device(to), INVALID_VALUE);
    from += it->srcY * it->srcPitch + it->srcXInBytes, to += it->dstY * it->dstPitch + it->dstXInBytes;
    return enqueue(stream, (struct copy){from, to, it->srcPitch, it->dstPitch, it->WidthInBytes, it->Height, NULL, NULL});
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER_CONTEXT;
    NEED(stream && stream->context_id == stack[depth]->id, INVALID_HANDLE);
    return stand_in_waits++, run(stream, stream->started), CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) { return (void)stream, *status = 0, CUDA_SUCCESS; }

// An event that keeps the time is slow to record.
CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER_CONTEXT;
    NEED(flags == CU_EVENT_DISABLE_TIMING, INVALID_VALUE);
    NEED(*event = calloc(1, sizeof **event), OUT_OF_MEMORY);
    return (*event)->context_id = stack[depth]->id, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER_CONTEXT;
    if (stream == CU_STREAM_LEGACY) stream = &stack[depth]->legacy;
    NEED(stream && event->context_id == stack[depth]->id && stream->context_id == event->context_id, INVALID_HANDLE);
    return *event = (struct CUevent_st){event->context_id, stream->started, stream, 0}, CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    ENTER_CONTEXT;
    NEED(event->context_id == stack[depth]->id && event->stream, INVALID_HANDLE);
    if (event->stream == &stack[depth]->legacy && gettid() == getpid()) stand_in_default_stream_queries++;
    NEED(event->stream != &stack[depth]->legacy || !getenv("STAND_IN_BUSY"), NOT_READY);
    NEED(++event->queries >= 3, NOT_READY);
    return run(event->stream, event->place), CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER_CONTEXT;
    NEED(event->context_id == stack[depth]->id && event->stream, INVALID_HANDLE);
    return stand_in_waits++, run(event->stream, event->place), CUDA_SUCCESS;
}

// From pageable memory and within the device, it returns before the bytes have arrived.
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t len) {
    ENTER_CONTEXT;
    struct block *source = block_at((char *)from), *target = block_at((char *)to);
    struct copy copy = {resolve((char *)from, len), resolve((char *)to, len), len, len, len, 1, NULL, NULL};
    NEED(copy.from && copy.to, INVALID_VALUE);
    int syncs = (stack[depth]->flags & CU_CTX_SYNC_MEMOPS) || (source && source->syncs) || (target && target->syncs);
    int is_late = !syncs && is_device((char *)to) && (!source || is_device((char *)from));
    if (is_late && !source) copy.from = copy.staged = memcpy(malloc(len), copy.from, len);
    CUresult result = append(&stack[depth]->legacy, copy);
    if (!is_late) finish_default_stream(stack[depth]);
    return result;
}
