//! NVIDIA's driver API, from version 12 on.

use std::ptr::{null, null_mut};

use super::declared::*;
use super::interface::{Allocation, Driver, Gpu, Rows, Way};
use crate::bootstrap;
use crate::error::Result;
use crate::os::Region;
use crate::os::foreign::{Library, text_of};

/// Calls a function of the driver, and names it if it fails.
macro_rules! call {
    ($functions:expr, $name:ident($($argument:expr),*)) => {
        $functions.check(stringify!($name), ($functions.$name)($($argument),*))
    };
}

impl Functions {
    fn check(&self, function: &str, code: CUresult) -> Result<()> {
        if code == CUDA_SUCCESS {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: the driver stores a static string, or null.
        let name = unsafe { ((self.cuGetErrorName)(code, &mut name), text_of(name)).1 };
        bail!(Other, "{function} has failed with {name} ({code})")
    }
}

pub struct Cuda {
    query: Query,
    functions: Result<Functions, String>,
}

impl Cuda {
    pub fn loaded() -> Option<Self> {
        let library = Library::already_loaded("libcuda.so.1")?;
        Some(Self { query: Query::of(&library).ok()?, functions: Functions::of(&library) })
    }

    fn functions(&self) -> Result<&Functions> {
        self.functions
            .as_ref()
            .map_err(|cause| error!(Buffer, "GPU memory needs a driver for CUDA 12 or later: {cause}"))
    }

    /// They are 0 for memory that the driver does not know, and before `cuInit`.
    fn attributes<const N: usize>(&self, address: usize, mut names: [CUpointer_attribute; N]) -> [u64; N] {
        let mut values = [0u64; N];
        let mut places = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
        // SAFETY: no value has more than 8 bytes. The call needs no context.
        let code = unsafe {
            (self.query.cuPointerGetAttributes)(N as _, names.as_mut_ptr(), places.as_mut_ptr(), address as _)
        };
        if code == CUDA_SUCCESS { values } else { [0; N] }
    }

    /// The context to copy in. Managed memory counts as the GPU's, so that its pages stay where they are.
    fn context(&self, address: usize) -> Result<Option<CUcontext>> {
        let names = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_CONTEXT,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        ];
        let [kind, is_managed, context, ordinal] = self.attributes(address, names);
        if kind != u64::from(CU_MEMORYTYPE_DEVICE) && is_managed == 0 {
            return Ok(None);
        } else if context != 0 {
            return Ok(Some(context as CUcontext));
        }
        // Pools and virtual memory belong to no context. The primary one is borrowed, and never started.
        let (cuda, mut device, mut is_active, mut context) = (self.functions()?, 0, 0, 0);
        // SAFETY: each call writes the integers that it is given.
        unsafe {
            call!(cuda, cuDeviceGet(&mut device, ordinal as _))?;
            call!(cuda, cuDevicePrimaryCtxGetState(device, &mut 0, &mut is_active))?;
            ensure!(
                is_active != 0,
                Buffer,
                "the GPU memory has no context, and the primary one of device {ordinal} is not active"
            );
            call!(cuda, cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(cuda, cuDevicePrimaryCtxRelease_v2(device))?;
        }
        Ok(Some(context))
    }
}

impl Driver for Cuda {
    /// A context's handle comes back after a reset, and its id does not.
    fn owner(&self, address: usize) -> Result<Option<u64>> {
        let (Some(context), mut id) = (self.context(address)?, 0) else { return Ok(None) };
        // SAFETY: the context is the driver's own answer.
        unsafe { call!(self.functions()?, cuCtxGetId(context, &mut id)) }.map(|()| Some(id))
    }

    fn open(&'static self, address: usize, queues: usize, pinned: usize) -> Result<Box<dyn Gpu>> {
        let handle = self.context(address)?.ok_or_else(|| error!(Buffer, "the GPU memory has been freed"))?;
        let (mut streams, mut memory) = (vec![0; queues], null_mut());
        let context =
            Context { driver: self, cuda: self.functions()?, handle, streams: Vec::new(), pinned: Region::EMPTY };
        // SAFETY: each call writes one handle or address. The memory lasts as long as the context.
        unsafe {
            context.enter(|cuda| {
                call!(cuda, cuMemHostAlloc(&mut memory, pinned, 0))?;
                streams.iter_mut().try_for_each(|stream| call!(cuda, cuStreamCreate(stream, CU_STREAM_NON_BLOCKING)))
            })?;
            Ok(Box::new(Context { streams, pinned: Region::new(memory.cast(), pinned), ..context }))
        }
    }
}

struct Context {
    driver: &'static Cuda,
    cuda: &'static Functions,
    handle: CUcontext,
    streams: Vec<CUstream>,
    /// The library never frees it. The driver does if the program destroys the context.
    pinned: Region<'static>,
}

impl Context {
    /// Runs `work` in this context, in a way that spoils no graph which the program is capturing.
    fn enter(&self, work: impl FnOnce(&Functions) -> Result<()>) -> Result<()> {
        let (cuda, mut mode) = (self.cuda, CU_STREAM_CAPTURE_MODE_RELAXED);
        // SAFETY: the program has memory in the context, and both changes to the thread are undone.
        unsafe {
            call!(cuda, cuCtxPushCurrent_v2(self.handle))?;
            (cuda.cuThreadExchangeStreamCaptureMode)(&mut mode);
            let outcome = work(cuda);
            (cuda.cuThreadExchangeStreamCaptureMode)(&mut mode);
            outcome.and(call!(cuda, cuCtxPopCurrent_v2(&mut 0)))
        }
    }

    /// Half a message may be on its way by now, so no call can return the error.
    fn insist(&self, work: impl FnOnce(&Functions) -> Result<()>) {
        self.enter(work).unwrap_or_else(|error| bootstrap::abort(1, format_args!("cannot copy GPU memory: {error}")));
    }
}

impl Gpu for Context {
    fn pinned(&self) -> Region<'_> {
        self.pinned
    }

    unsafe fn start(&self, queue: usize, way: Way, rows: Rows, host: Region) {
        let on_host = (CU_MEMORYTYPE_HOST, host.start().expose_provenance(), rows.width);
        let on_device = (CU_MEMORYTYPE_UNIFIED, rows.start, rows.pitch);
        let (from, to) = if way == Way::ToHost { (on_device, on_host) } else { (on_host, on_device) };
        if rows.height == 1 {
            // SAFETY: the caller's promise. The driver tells the two kinds of memory by their addresses.
            return unsafe { self.start_between(queue, from.1, to.1, rows.width) };
        }
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from.0,
            srcHost: from.1,
            srcDevice: from.1 as _,
            srcArray: 0,
            srcPitch: from.2,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to.0,
            dstHost: to.1,
            dstDevice: to.1 as _,
            dstArray: 0,
            dstPitch: to.2,
            WidthInBytes: rows.width,
            Height: rows.height,
        };
        // SAFETY: the caller's promise.
        self.insist(|cuda| unsafe { call!(cuda, cuMemcpy2DAsync_v2(&copy, self.streams[queue])) });
    }

    unsafe fn start_between(&self, queue: usize, from: usize, to: usize, len: usize) {
        // SAFETY: the caller's promise.
        self.insist(|cuda| unsafe { call!(cuda, cuMemcpyAsync(to as _, from as _, len, self.streams[queue])) });
    }

    fn finish(&self, queue: usize) {
        // SAFETY: the stream is ours.
        self.insist(|cuda| unsafe { call!(cuda, cuStreamSynchronize(self.streams[queue])) });
    }

    fn export(&self, address: usize) -> Option<Allocation> {
        let names = [
            CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
            CU_POINTER_ATTRIBUTE_BUFFER_ID,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let ([can_share, id, start, len], mut handle) =
            (self.driver.attributes(address, names), CUipcMemHandle { reserved: [0; 64] });
        if can_share == 0 {
            return None;
        }
        // SAFETY: the call fills in the handle.
        self.enter(|cuda| unsafe { call!(cuda, cuIpcGetMemHandle(&mut handle, start)) }).ok()?;
        Some(Allocation { id, start: start as usize, len: len as usize, handle: handle.reserved })
    }

    fn import(&self, allocation: &Allocation) -> Option<usize> {
        let (handle, flags, mut address) =
            (CUipcMemHandle { reserved: allocation.handle }, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 0);
        // SAFETY: the call writes the address.
        let opened = self.enter(|cuda| unsafe { call!(cuda, cuIpcOpenMemHandle_v2(&mut address, handle, flags)) });
        opened.inspect_err(|error| log::debug!("{error}; GPU memory goes through the host")).ok()?;
        Some(address as usize)
    }

    unsafe fn close(&self, address: usize) {
        // SAFETY: the caller's promise.
        let _ = self.enter(|cuda| unsafe { call!(cuda, cuIpcCloseMemHandle(address as _)) });
    }
}
