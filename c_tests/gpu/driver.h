// The part of CUDA's driver API that the stand-in has. With REAL_HEADER, it is checked against cuda.h.
#ifndef DRIVER_H
#define DRIVER_H

#include <stddef.h>

#define RESULTS(X) \
    X(CUDA_SUCCESS, 0) X(CUDA_ERROR_INVALID_VALUE, 1) X(CUDA_ERROR_OUT_OF_MEMORY, 2) X(CUDA_ERROR_NOT_INITIALIZED, 3) \
    X(CUDA_ERROR_INVALID_DEVICE, 101) X(CUDA_ERROR_INVALID_CONTEXT, 201) X(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 217) \
    X(CUDA_ERROR_INVALID_HANDLE, 400) X(CUDA_ERROR_NOT_READY, 600) X(CUDA_ERROR_NOT_SUPPORTED, 801)
#define CONSTANTS(X) \
    RESULTS(X) X(CU_MEMORYTYPE_HOST, 1) X(CU_MEMORYTYPE_DEVICE, 2) X(CU_MEMORYTYPE_UNIFIED, 4) X(CU_MEM_ATTACH_GLOBAL, 1) \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1) X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) X(CU_POINTER_ATTRIBUTE_BUFFER_ID, 7) \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
    X(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10) X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12) X(CU_STREAM_NON_BLOCKING, 1) X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1) \
    X(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, 6) X(CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, 15) X(CU_CTX_MAP_HOST, 8) \
    X(CU_CTX_SCHED_YIELD, 2) X(CU_CTX_SYNC_MEMOPS, 0x80) X(CU_EVENT_DISABLE_TIMING, 2) X(CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 1) \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1) X(CU_MEM_LOCATION_TYPE_DEVICE, 1) X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)

#ifdef REAL_HEADER
#include <cuda.h>
#define AGREES(name, value) _Static_assert(name == value, #name);
CONSTANTS(AGREES)
#else
#define ENUMERATOR(name, value) name = value,
enum { CONSTANTS(ENUMERATOR) };
typedef unsigned CUresult, CUpointer_attribute, CUstreamCaptureMode, CUstreamCaptureStatus, CUmemRangeHandleType;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
#define CU_STREAM_LEGACY ((CUstream)1)
typedef struct {
    unsigned type;
    int id;
} CUmemLocation;
typedef struct {
    unsigned type, requestedHandleTypes;
    CUmemLocation location;
    void *win32HandleMetaData;
    unsigned char allocFlags[8];
} CUmemAllocationProp;
typedef struct {
    CUmemLocation location;
    unsigned flags;
} CUmemAccessDesc;
typedef struct {
    char reserved[64];
} CUipcMemHandle;
typedef struct {
    size_t srcXInBytes, srcY;
    unsigned srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    void *srcArray;
    size_t srcPitch, dstXInBytes, dstY;
    unsigned dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    void *dstArray;
    size_t dstPitch, WidthInBytes, Height;
} CUDA_MEMCPY2D;
#endif

// Those that programs call. The library's are declared where the stand-in defines them.
CUresult cuInit(unsigned flags);
CUresult cuDeviceGetCount(int *count);
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active);
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuCtxGetFlags(unsigned *flags);
CUresult cuCtxSynchronize(void);
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t len);
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t len, CUstream stream);
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t len, unsigned flags);
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t len, size_t alignment, CUdeviceptr wanted, unsigned long long flags);
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t len, const CUmemAllocationProp *kind, unsigned long long flags);
CUresult cuMemMap(CUdeviceptr address, size_t len, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags);
CUresult cuMemSetAccess(CUdeviceptr address, size_t len, const CUmemAccessDesc *rights, size_t count);
CUresult cuMemHostAlloc(void **address, size_t len, unsigned flags);
CUresult cuMemFree_v2(CUdeviceptr address);
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t len);

#endif
