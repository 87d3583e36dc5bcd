//! NVIDIA's driver API, from version 12 on.

use std::ops::Range;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::time::Duration;

use super::declared::*;
use super::interface::{Driver, Event, Gpu, IpcHandle, Rows, Shared, Way};
use crate::bootstrap;
use crate::error::Result;
use crate::os::foreign::{Library, text_of};
use crate::os::{self, ForkSafeMutex, Region};

/// The longest wait for the program's default stream, in which a kernel may itself be waiting for a message.
const DEFAULT_STREAM_TIMEOUT: Duration = Duration::from_secs(2);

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
        let name = unsafe {
            (self.cuGetErrorName)(code, &mut name);
            text_of(name)
        };
        bail!(Other, "{function} has failed with {name} ({code})")
    }
}

pub struct Cuda {
    query: Query,
    functions: Result<Functions, String>,
    flags: Option<Flags>,
}

impl Cuda {
    pub fn loaded() -> Option<Self> {
        let library = Library::already_loaded("libcuda.so.1")?;
        Some(Self {
            query: Query::of(&library).ok()?,
            functions: Functions::of(&library),
            flags: Flags::of(&library).ok(),
        })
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

    fn open(&'static self, address: usize, pinned: usize) -> Result<Box<dyn Gpu>> {
        let handle = self.context(address)?.ok_or_else(|| error!(Buffer, "the GPU memory has been freed"))?;
        let (mut ordinal, mut streams, mut memory, mut flags, mut syncs_copies) = (0, [0; 3], null_mut(), 0, false);
        let context = Context {
            driver: self,
            cuda: self.functions()?,
            handle,
            ordinal,
            streams,
            events: ForkSafeMutex::default(),
            default_stream: ForkSafeMutex::default(),
            pinned: Region::EMPTY,
            syncs_copies,
        };
        // SAFETY: each call writes one integer, handle or address. The memory lasts as long as the context.
        unsafe {
            context.enter(|cuda| {
                call!(cuda, cuCtxGetDevice(&mut ordinal))?;
                call!(cuda, cuCtxGetFlags(&mut flags))?;
                // Every context has `CU_CTX_MAP_HOST`, which is not for setting.
                let flags = flags & !CU_CTX_MAP_HOST | CU_CTX_SYNC_MEMOPS;
                syncs_copies = self.flags.as_ref().is_some_and(|it| (it.cuCtxSetFlags)(flags) == CUDA_SUCCESS);
                streams.iter_mut().try_for_each(|stream| call!(cuda, cuStreamCreate(stream, CU_STREAM_NON_BLOCKING)))
            })?;
            if syncs_copies {
                context.mark_default_stream()?;
            }
            context.enter(|cuda| call!(cuda, cuMemHostAlloc(&mut memory, pinned, 0)))?;
            Ok(Box::new(Context {
                ordinal,
                streams,
                pinned: Region::new(memory.cast(), pinned),
                syncs_copies,
                ..context
            }))
        }
    }
}

struct Context {
    driver: &'static Cuda,
    cuda: &'static Functions,
    handle: CUcontext,
    ordinal: CUdevice,
    /// For each way, and for copies between GPU memory.
    streams: [CUstream; 3],
    /// Those that are not in use.
    events: ForkSafeMutex<Vec<CUevent>>,
    /// An event behind the program's copies, which has not come, and the time at which it is given up.
    default_stream: ForkSafeMutex<Option<(Event, Duration)>>,
    /// The library never frees it. The driver does if the program destroys the context.
    pinned: Region<'static>,
    /// Whether `cudaMemcpy` and `cudaMemset` return only when they have ended, for all of the context's memory.
    syncs_copies: bool,
}

impl Context {
    /// Runs `work` in this context, in a way that spoils no graph which the program is capturing.
    fn enter<T>(&self, work: impl FnOnce(&Functions) -> Result<T>) -> Result<T> {
        let (cuda, mut mode) = (self.cuda, CU_STREAM_CAPTURE_MODE_RELAXED);
        // SAFETY: the program has memory in the context, and both changes to the thread are undone.
        unsafe {
            call!(cuda, cuCtxPushCurrent_v2(self.handle))?;
            (cuda.cuThreadExchangeStreamCaptureMode)(&mut mode);
            let outcome = work(cuda);
            (cuda.cuThreadExchangeStreamCaptureMode)(&mut mode);
            call!(cuda, cuCtxPopCurrent_v2(&mut 0)).and(outcome)
        }
    }

    fn stream(&self, queue: Option<Way>) -> CUstream {
        self.streams[queue.map_or(2, |way| way as usize)]
    }

    /// Call it within [`Self::enter`].
    fn record_in(&self, stream: CUstream) -> Result<Event> {
        let mut event = self.events.lock().pop().unwrap_or(0);
        // SAFETY: the stream and the event are of this context.
        unsafe {
            if event == 0 {
                call!(self.cuda, cuEventCreate(&mut event, CU_EVENT_DISABLE_TIMING))?;
            }
            call!(self.cuda, cuEventRecord(event, stream)).map(|()| Event(event))
        }
    }

    /// Puts an event behind the copies that have returned to the program before they were made to block.
    fn mark_default_stream(&self) -> Result<()> {
        let mut mark = self.default_stream.lock();
        self.enter(|cuda| {
            // SAFETY: the call writes the status. It fails while using the stream would spoil a capture.
            if unsafe { (cuda.cuStreamIsCapturing)(CU_STREAM_LEGACY, &mut 0) } != CUDA_SUCCESS {
                return Ok(());
            }
            let new = (self.record_in(CU_STREAM_LEGACY)?, os::now() + DEFAULT_STREAM_TIMEOUT);
            if let Some((earlier, _)) = mark.replace(new) {
                self.events.lock().push(earlier.0);
            }
            Ok(())
        })
    }

    /// Runs `work` for a faster path, and only logs its failure.
    fn attempt(&self, work: impl FnOnce(&Functions) -> Result<()>) -> Option<()> {
        self.enter(work).inspect_err(|error| log::debug!("{error}; GPU memory goes through the host")).ok()
    }

    /// Runs `work`, and ends the job if it fails. Half a message may be on its way, so no call can return the error.
    fn insist<T>(&self, work: impl FnOnce(&Functions) -> Result<T>) -> T {
        self.enter(work).unwrap_or_else(|error| bootstrap::abort(1, format_args!("cannot copy GPU memory: {error}")))
    }
}

impl Gpu for Context {
    fn ordinal(&self) -> usize {
        self.ordinal as usize
    }

    fn pinned(&self) -> Region<'_> {
        self.pinned
    }

    fn note_program(&self, address: usize) -> Result<()> {
        if self.syncs_copies || self.driver.attributes(address, [CU_POINTER_ATTRIBUTE_SYNC_MEMOPS]) != [0] {
            return Ok(());
        }
        // Pools and virtual memory refuse the attribute, and so come here each time.
        // SAFETY: the value is the `unsigned` that the attribute takes.
        let _ = self.enter(|cuda| unsafe {
            call!(
                cuda,
                cuPointerSetAttribute(std::ptr::from_ref(&1u32).cast(), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address as _)
            )
        });
        self.mark_default_stream()
    }

    fn is_program_done(&self) -> bool {
        let mut mark = self.default_stream.lock();
        if let Some((event, deadline)) = mark.take()
            && let Some(pending) = self.poll(event)
        {
            if os::now() < deadline {
                *mark = Some((pending, deadline));
            } else {
                self.events.lock().push(pending.0);
            }
        }
        mark.is_none()
    }

    fn allocation(&self, address: usize) -> Range<usize> {
        let names = [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE];
        let [start, len] = self.driver.attributes(address, names).map(|value| value as usize);
        if (start..start + len).contains(&address) { start..start + len } else { 0..usize::MAX }
    }

    unsafe fn start(&self, way: Way, rows: Rows, host: Region) {
        let stream = self.stream(Some(way));
        let on_host = (CU_MEMORYTYPE_HOST, host.start().expose_provenance(), rows.width);
        let on_device = (CU_MEMORYTYPE_UNIFIED, rows.start, rows.pitch);
        let (from, to) = if way == Way::ToHost { (on_device, on_host) } else { (on_host, on_device) };
        if rows.height == 1 {
            // SAFETY: the caller's promise. The driver tells the two kinds of memory by their addresses.
            return self
                .insist(|cuda| unsafe { call!(cuda, cuMemcpyAsync(to.1 as _, from.1 as _, rows.width, stream)) });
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
        self.insist(|cuda| unsafe { call!(cuda, cuMemcpy2DAsync_v2(&copy, stream)) });
    }

    unsafe fn start_between(&self, from: usize, to: usize, len: usize) {
        // SAFETY: the caller's promise.
        self.insist(|cuda| unsafe { call!(cuda, cuMemcpyAsync(to as _, from as _, len, self.stream(None))) });
    }

    fn record(&self, queue: Option<Way>) -> Event {
        self.insist(|_| self.record_in(self.stream(queue)))
    }

    fn poll(&self, event: Event) -> Option<Event> {
        // SAFETY: the event is of this context.
        let has_come = self.insist(|cuda| match unsafe { (cuda.cuEventQuery)(event.0) } {
            CUDA_ERROR_NOT_READY => Ok(false),
            code => cuda.check("cuEventQuery", code).map(|()| true),
        });
        if !has_come {
            return Some(event);
        }
        self.events.lock().push(event.0);
        None
    }

    fn wait(&self, event: Event) {
        // SAFETY: the event is of this context.
        self.insist(|cuda| unsafe { call!(cuda, cuEventSynchronize(event.0)) });
        self.events.lock().push(event.0);
    }

    fn allocate_shared(&self, len: usize) -> Option<Shared> {
        let (mut start, mut handle) = (0, CUipcMemHandle { reserved: [0; 64] });
        // SAFETY: the calls write the address and the handle, and free only what they have allocated.
        self.attempt(|cuda| unsafe {
            call!(cuda, cuMemAlloc_v2(&mut start, len))?;
            call!(cuda, cuIpcGetMemHandle(&mut handle, start)).inspect_err(|_| _ = (cuda.cuMemFree_v2)(start))
        })?;
        Some(Shared { start: start as usize, handle: handle.reserved })
    }

    fn import(&self, handle: IpcHandle) -> Option<usize> {
        let (handle, flags, mut address) = (CUipcMemHandle { reserved: handle }, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 0);
        // SAFETY: the call writes the address.
        self.attempt(|cuda| unsafe { call!(cuda, cuIpcOpenMemHandle_v2(&mut address, handle, flags)) })?;
        Some(address as usize)
    }

    unsafe fn close(&self, address: usize) {
        // SAFETY: the caller's promise.
        let _ = self.enter(|cuda| unsafe { call!(cuda, cuIpcCloseMemHandle(address as _)) });
    }

    fn allows_rdma(&self, address: usize) -> bool {
        self.driver.attributes(address, [CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE]) != [0]
    }

    fn dma_buf(&self, start: usize, len: usize) -> Option<OwnedFd> {
        let (mut descriptor, kind) = (-1, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
        // SAFETY: the call writes a new descriptor, which is then ours.
        unsafe {
            let place = (&raw mut descriptor).cast();
            self.attempt(|cuda| call!(cuda, cuMemGetHandleForAddressRange(place, start as _, len, kind, 0)))?;
            Some(OwnedFd::from_raw_fd(descriptor))
        }
    }
}
