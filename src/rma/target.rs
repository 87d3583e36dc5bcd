//! The message path at the target. Whoever is inside the library serves requests, one whole request at a time.

use std::num::NonZeroU64;

use super::action::swap_buffers;
use super::locks::LockKind;
use super::on_device::{Due, Request};
use super::packets::{Access, Fence, Flush, Lock, Reply, Type, Unlock};
use super::service::Described;
use super::window::Window;
use crate::device::PIECE;
use crate::error::Result;
use crate::model::{Basic, Buffer, Builtin, Datatype, Kernel, KernelCache};
use crate::os::Region;
use crate::progress::{Engine, MORE, Need, Stream};
use crate::transport::kind::{ACCUMULATE, FETCH, GET, PUT, SWAP};
use crate::transport::{Header, MAY_COALESCE, MIN_PAYLOAD, Payload, Rank};

impl Window {
    #[inline(always)]
    pub(super) fn on_request(
        &mut self,
        engine: &mut Engine,
        kernels: &mut KernelCache,
        origin: usize,
        header: Header,
        payload: Region,
    ) -> Result<()> {
        if !self.service.held_back.is_empty()
            && let Some(requests) = self.service.held_back.get_mut(&origin)
        {
            requests.push((header, payload.to_vec()));
            return Ok(());
        }
        let (kind, access) = (header.kind(), Access::from(header));
        let len = match kind {
            PUT | ACCUMULATE | FETCH => payload.len(),
            GET if payload.len() == 8 => {
                let mut word = [0; 8];
                payload.read(&mut word);
                usize::from_ne_bytes(word)
            }
            SWAP if payload.len() <= 32 && !access.typed => payload.len() / 2,
            _ => return self.on_control(engine, kernels, origin, header, payload),
        };
        // SAFETY: only a long reply uses the memory after this call. Its origin has received it before it enters the
        // barrier of `free`.
        let Some(memory) = (unsafe { self.locate(origin, access, len) }) else {
            self.service.faults.entry(origin).or_insert(access.offset);
            if matches!(kind, GET | FETCH | SWAP) {
                self.reply_with_copy(engine, origin, access, &Buffer::EMPTY);
            }
            return Ok(());
        };
        engine.stats.bytes[usize::from(engine.by_progress_thread)] += payload.len() as u64;
        match kind {
            _ if memory.is_on_device() => self.start_on_device(engine, kernels, origin, header, payload, memory)?,
            PUT => memory.unpack(0, payload),
            GET if !access.atomic => self.reply(engine, origin, &memory),
            // Without shared locks, every update is made within this endpoint.
            GET if self.control.is_none() && memory.region().is_some() => {
                self.reply_with_copy(engine, origin, access, &memory);
            }
            ACCUMULATE => {
                let kernel = kernel(kernels, access)?;
                self.atomically(self.comm.rank(), &memory, || memory.combine(0, payload, kernel));
            }
            _ => {
                // The reply completes the operation at the origin, who may then load from the window: it goes last.
                ensure!(len <= PIECE, Intern, "a fetching request of {len} bytes");
                let kernel = (kind == FETCH).then(|| kernel(kernels, access)).transpose()?;
                let mut room = std::mem::take(&mut self.service.fetched);
                room.reserve(len);
                let old = Region::of_uninit(&mut room.spare_capacity_mut()[..len]);
                self.atomically(self.comm.rank(), &memory, || match kind {
                    SWAP => swap_buffers(&memory, payload.part(0, len), payload.part(len, len), &old.into()),
                    _ => {
                        memory.pack(0, old);
                        if let Some(kernel) = kernel {
                            memory.combine(0, payload, kernel);
                        }
                    }
                });
                self.reply_with_copy(engine, origin, access, &old.into());
                self.service.fetched = room;
            }
        }
        Ok(())
    }

    #[cold]
    fn start_on_device(
        &mut self,
        engine: &mut Engine,
        kernels: &mut KernelCache,
        origin: usize,
        header: Header,
        payload: Region,
        memory: Buffer<'static>,
    ) -> Result<()> {
        let (kind, access) = (header.kind(), Access::from(header));
        match kind {
            PUT => self.service.device.store(engine, &memory, payload),
            GET if !access.atomic && memory.len() > MIN_PAYLOAD => self.reply(engine, origin, &memory),
            _ => {
                let kernel = matches!(kind, ACCUMULATE | FETCH).then(|| kernel(kernels, access)).transpose()?;
                self.service.device.load(
                    engine,
                    Request { origin, header, payload: payload.to_vec() },
                    kernel,
                    memory,
                )?;
            }
        }
        Ok(())
    }

    /// Serves the requests for a window with GPU memory, until one has to wait for a copy. True if any has moved.
    pub(super) fn serve_device_queue(&mut self, engine: &mut Engine, kernels: &mut KernelCache) -> Result<bool> {
        let mut has_moved = false;
        while let Some(due) = self.service.device.next(engine) {
            has_moved = true;
            match due {
                Due::Serve(Request { origin, header, mut payload }) => {
                    self.on_request(engine, kernels, origin, header, Region::of(&mut payload))?;
                }
                Due::Reply(origin, access, old) => self.reply_with_copy(engine, origin, access, &old.region().into()),
                Due::Again => {}
            }
        }
        Ok(has_moved)
    }

    /// The `len` packed bytes that a request is about, if they lie in the window.
    ///
    /// # Safety
    /// The result must not be used after the window has been freed.
    #[inline(always)]
    unsafe fn locate(&mut self, origin: usize, access: Access, len: usize) -> Option<Buffer<'static>> {
        if !access.typed {
            let bytes = self.own_bytes(access.offset.checked_add(access.start)? as isize, len)?;
            // SAFETY: the caller's promise.
            return self.located(unsafe { bytes.detach() }.into());
        }
        let described = self.service.types.get(&origin)?;
        let memory = match &described.placed {
            Some((offset, memory)) if *offset == access.offset && access.start > 0 => memory.clone(),
            _ => {
                let (count, datatype) = described.whole.as_ref()?;
                let memory = self.own_memory(access.offset as isize, *count, datatype)?;
                // SAFETY: the caller's promise covers the result, and `placed` is dropped with the window.
                unsafe { memory.detach() }
            }
        };
        let part =
            (len <= memory.len().checked_sub(access.start as usize)?).then(|| memory.part(access.start as usize, len));
        self.service.types.get_mut(&origin)?.placed = Some((access.offset, memory));
        part
    }

    /// Sends `data` as a reply. One that fits in a packet has been read from the window when this returns.
    #[inline(always)]
    fn reply(&mut self, engine: &mut Engine, origin: usize, data: &Buffer<'static>) {
        let (to, header) = self.reply_header(origin, data.len(), false);
        if data.len() > MIN_PAYLOAD {
            engine.stream(to, Stream { header, buffer: data.clone(), request: None, need: Need::Delivery });
        } else {
            send_now(engine, to, header, data);
        }
    }

    /// Sends `data` as the reply to `access`, and is done with it when it returns.
    #[inline(always)]
    fn reply_with_copy(&mut self, engine: &mut Engine, origin: usize, access: Access, data: &Buffer) {
        let (to, header) = self.reply_header(origin, data.len(), access.is_continued);
        send_now(engine, to, header, data);
    }

    /// The peer and the header of the next reply to `origin`, which has `len` bytes.
    #[inline(always)]
    fn reply_header(&mut self, origin: usize, len: usize, is_continued: bool) -> (Rank, Header) {
        let fault = if self.service.faults.is_empty() { None } else { self.service.faults.remove(&origin) };
        let (to, window) = (self.comm.group().peer(origin), self.targets[origin].number);
        let offset = fault.unwrap_or(self.service.lock.clock());
        let reply = Reply { window, offset, len, outside: fault.is_some(), is_continued };
        (to, Header::from(reply).with_flags(MAY_COALESCE))
    }

    #[inline(never)]
    fn on_control(
        &mut self,
        engine: &mut Engine,
        kernels: &mut KernelCache,
        origin: usize,
        header: Header,
        payload: Region,
    ) -> Result<()> {
        match header.kind() {
            Type::KIND => {
                let Type { count, len, .. } = header.into();
                let described = self.service.types.entry(origin).or_default();
                if header.flags() & MORE == 0 {
                    *described = Described::default();
                }
                described.bytes.extend(payload.to_vec());
                if described.bytes.len() >= len {
                    described.whole = Some((count, Datatype::from_bytes(&std::mem::take(&mut described.bytes))?));
                }
            }
            Flush::KIND => self.reply(engine, origin, &Buffer::EMPTY),
            Lock::KIND => {
                let Lock { exclusive, since, .. } = header.into();
                let lock = if exclusive { LockKind::Exclusive } else { LockKind::Shared };
                self.await_lock(origin, lock, NonZeroU64::new(since));
                self.grant_locks(engine, kernels)?;
            }
            Fence::KIND => {
                self.service.may_lag |= Fence::from(header).has_requests;
                self.service.held_back.insert(origin, Vec::new());
            }
            Unlock::KIND => {
                ensure!(self.service.lock.release(), Intern, "an unlock without a lock");
                self.reply(engine, origin, &Buffer::EMPTY);
                self.grant_locks(engine, kernels)?;
            }
            kind => bail!(Intern, "a malformed request of kind {kind}"),
        }
        Ok(())
    }

    pub(super) fn await_lock(&mut self, origin: usize, lock: LockKind, since: Option<NonZeroU64>) {
        self.service.lock.request(origin, lock, since);
        self.service.held_back.insert(origin, Vec::new());
    }

    pub(super) fn awaits_lock(&self, origin: usize) -> bool {
        !self.service.holds_nothing_back() && self.service.held_back.contains_key(&origin)
    }

    pub(super) fn serve_held_back(
        &mut self,
        engine: &mut Engine,
        kernels: &mut KernelCache,
        origin: usize,
    ) -> Result<()> {
        let requests = self.service.held_back.remove(&origin).unwrap_or_default();
        if self.is_on_device {
            self.service.device.put_back(engine, origin, requests);
            return Ok(());
        }
        requests.into_iter().try_for_each(|(header, mut bytes)| {
            self.on_request(engine, kernels, origin, header, Region::of(&mut bytes))
        })
    }

    /// Grants the lock to those who are next, and serves what they have sent meanwhile.
    pub(super) fn grant_locks(&mut self, engine: &mut Engine, kernels: &mut KernelCache) -> Result<()> {
        // A request that is served here may be an unlock. The outermost call goes on, so the stack stays shallow.
        if std::mem::replace(&mut self.service.granting, true) {
            return Ok(());
        }
        while let Some(origin) = self.service.lock.grant() {
            if origin != self.comm.rank() {
                self.reply(engine, origin, &Buffer::EMPTY);
            }
            self.serve_held_back(engine, kernels, origin)?;
        }
        self.service.granting = false;
        Ok(())
    }
}

/// Sends a reply, and is done with `data` when it returns.
#[inline(always)]
fn send_now(engine: &mut Engine, to: Rank, header: Header, data: &Buffer) {
    if let Some(bytes) = data.region().filter(|bytes| bytes.len() > MIN_PAYLOAD) {
        engine.send_copy(to, header, bytes, Need::None);
    } else if !engine.try_send(to, header, Payload::whole(data)) {
        let mut copy = Vec::new();
        data.append_to(0, data.len(), &mut copy);
        engine.send_copy(to, header, Region::of(&mut copy), Need::None);
    }
}

#[inline(always)]
fn kernel(kernels: &mut KernelCache, Access { op, basic, .. }: Access) -> Result<Kernel> {
    let known = Builtin::from_u8(op).zip(Basic::from_u8(basic));
    let (op, basic) = known.ok_or_else(|| error!(Intern, "an unknown operation"))?;
    kernels.get(op, basic)
}
