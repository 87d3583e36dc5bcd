//! What we use of `cuda.h`.

#![allow(non_snake_case, non_camel_case_types, reason = "the header's names")]

use std::ffi::{c_char, c_int, c_uint, c_ulonglong, c_void};

use crate::os::foreign::{Library, declarations};

pub type CUresult = c_uint;
pub type CUpointer_attribute = c_uint;
pub type CUstreamCaptureMode = c_uint;
pub type CUstreamCaptureStatus = c_uint;
pub type CUmemRangeHandleType = c_uint;
pub type CUdevice = c_int;
pub type CUdeviceptr = c_ulonglong;
/// Handles are pointers that we never follow.
pub type CUcontext = usize;
pub type CUstream = usize;
pub type CUevent = usize;
pub type CUipcMemHandle = CUipcMemHandle_st;
pub type CUDA_MEMCPY2D = CUDA_MEMCPY2D_st;

declarations! {
    constants {
        CUDA_SUCCESS: CUresult = 0;
        CUDA_ERROR_NOT_READY: CUresult = 600;
        CU_MEMORYTYPE_HOST: c_uint = 1;
        CU_MEMORYTYPE_DEVICE: c_uint = 2;
        CU_MEMORYTYPE_UNIFIED: c_uint = 4;
        CU_POINTER_ATTRIBUTE_CONTEXT: CUpointer_attribute = 1;
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE: CUpointer_attribute = 2;
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: CUpointer_attribute = 6;
        CU_POINTER_ATTRIBUTE_IS_MANAGED: CUpointer_attribute = 8;
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: CUpointer_attribute = 9;
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: CUpointer_attribute = 11;
        CU_POINTER_ATTRIBUTE_RANGE_SIZE: CUpointer_attribute = 12;
        CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE: CUpointer_attribute = 15;
        CU_CTX_MAP_HOST: c_uint = 8;
        CU_CTX_SYNC_MEMOPS: c_uint = 0x80;
        CU_EVENT_DISABLE_TIMING: c_uint = 2;
        CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD: CUmemRangeHandleType = 1;
        CU_STREAM_LEGACY: CUstream = 1;
        CU_STREAM_NON_BLOCKING: c_uint = 1;
        CU_STREAM_CAPTURE_MODE_RELAXED: CUstreamCaptureMode = 2;
        CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS: c_uint = 1;
    }
    whole CUipcMemHandle_st { reserved: [u8; 64] }
    whole CUDA_MEMCPY2D_st {
        srcXInBytes: usize, srcY: usize, srcMemoryType: c_uint, srcHost: usize, srcDevice: CUdeviceptr, srcArray: usize,
        srcPitch: usize, dstXInBytes: usize, dstY: usize, dstMemoryType: c_uint, dstHost: usize, dstDevice: CUdeviceptr,
        dstArray: usize, dstPitch: usize, WidthInBytes: usize, Height: usize,
    }
}

macro_rules! functions {
    ($($table:ident { $($name:ident($($type:ty),*);)* })*) => {
        $(
            pub struct $table { $(pub $name: unsafe extern "C" fn($($type),*) -> CUresult),* }

            impl $table {
                pub fn of(library: &Library) -> Result<Self, String> {
                    // SAFETY: a test holds these types to the header.
                    unsafe { Ok(Self { $($name: library.function(stringify!($name))?),* }) }
                }
            }
        )*

        #[cfg(test)]
        const SIGNATURES: &[(&str, &[&str])] = &[$($((stringify!($name), &[$(stringify!($type)),*])),*),*];
    };
}

functions! {
    // Drivers that are too old for the rest can still tell their memory from the CPU's.
    Query {
        cuPointerGetAttributes(c_uint, *mut CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
    }
    Functions {
        cuGetErrorName(CUresult, *mut *const c_char);
        cuDeviceGet(*mut CUdevice, c_int);
        cuDevicePrimaryCtxGetState(CUdevice, *mut c_uint, *mut c_int);
        cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
        cuDevicePrimaryCtxRelease_v2(CUdevice);
        cuCtxGetId(CUcontext, *mut c_ulonglong);
        cuCtxGetDevice(*mut CUdevice);
        cuCtxGetFlags(*mut c_uint);
        cuCtxPushCurrent_v2(CUcontext);
        cuCtxPopCurrent_v2(*mut CUcontext);
        cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);
        cuStreamCreate(*mut CUstream, c_uint);
        cuStreamIsCapturing(CUstream, *mut CUstreamCaptureStatus);
        cuEventCreate(*mut CUevent, c_uint);
        cuEventRecord(CUevent, CUstream);
        cuEventQuery(CUevent);
        cuEventSynchronize(CUevent);
        cuPointerSetAttribute(*const c_void, CUpointer_attribute, CUdeviceptr);
        cuMemAlloc_v2(*mut CUdeviceptr, usize);
        cuMemFree_v2(CUdeviceptr);
        cuMemGetHandleForAddressRange(*mut c_void, CUdeviceptr, usize, CUmemRangeHandleType, c_ulonglong);
        cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
        cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream);
        cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
        cuIpcGetMemHandle(*mut CUipcMemHandle, CUdeviceptr);
        cuIpcOpenMemHandle_v2(*mut CUdeviceptr, CUipcMemHandle, c_uint);
        cuIpcCloseMemHandle(CUdeviceptr);
    }
    // From CUDA 12.1 on.
    Flags {
        cuCtxSetFlags(c_uint);
    }
}

#[test]
#[ignore = "needs cuda.h in $CUDA_INCLUDE"]
fn declarations_agree_with_the_header() {
    fn in_c(rust: &str) -> String {
        match rust.split_once(' ') {
            Some(("*mut", rest)) => format!("{} *", in_c(rest)),
            Some((_, rest)) => format!("{} const *", in_c(rest)),
            None => rust
                .replace("usize", "size_t")
                .replace("c_u", "unsigned ")
                .replace("longlong", "long long")
                .replace("c_", ""),
        }
    }
    let signature = |(name, types): &(&str, &[&str])| {
        let types: Vec<_> = types.iter().map(|it| in_c(it)).collect();
        format!("__builtin_types_compatible_p(__typeof__({name}), CUresult({}))", types.join(", "))
    };
    let sizes = [
        (4, "CUresult CUpointer_attribute CUstreamCaptureMode CUstreamCaptureStatus CUmemRangeHandleType CUdevice"),
        (8, "CUdeviceptr CUcontext CUstream CUevent"),
    ];
    let sizes =
        sizes.iter().flat_map(|(size, names)| names.split(' ').map(move |name| format!("sizeof({name}) == {size}")));
    let all = assertions().into_iter().chain(SIGNATURES.iter().map(signature)).chain(sizes).collect();
    crate::os::foreign::tests::check_declarations("-I\"$CUDA_INCLUDE\"", &["cuda.h"], all);
}
