//! The message path at the target. Whoever is inside the library serves requests, one whole request at a time.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::access::swap;
use super::locks::LockQueue;
use super::{LockKind, Window, kind};
use crate::error::Result;
use crate::model::{Basic, Buffer, Builtin, Datatype, Kernel, KernelCache};
use crate::os::Region;
use crate::progress::{Engine, MORE, Need, Stream};
use crate::transport::{Header, MIN_PAYLOAD, Payload, UNHURRIED};

#[derive(Default)]
pub(super) struct Service {
    pub lock: LockQueue,
    granting: bool,
    /// The requests of each origin that waits for the lock.
    held_back: FxHashMap<usize, Vec<(Header, Vec<u8>)>>,
    /// Each origin's latest target datatype.
    types: FxHashMap<usize, Described>,
    /// For each origin, the offset of a request that lay outside the window and has not been reported.
    faults: FxHashMap<usize, u64>,
    /// Always empty. Its capacity holds the old bytes while a fetching request is served.
    fetched: Vec<u8>,
}

#[derive(Default)]
struct Described {
    bytes: Vec<u8>,
    /// The count and the datatype, once all bytes have come.
    whole: Option<(usize, Rc<Datatype>)>,
    /// The offset at which it was last found in the window, and the memory there.
    placed: Option<(u64, Buffer)>,
}

impl Service {
    #[inline(always)]
    pub fn holds_nothing_back(&self) -> bool {
        self.held_back.is_empty()
    }
}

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
        let len = match header.kind {
            kind::PUT | kind::ACCUMULATE | kind::FETCH => payload.len(),
            kind::GET if payload.len() == 8 => {
                let mut word = [0; 8];
                payload.read(&mut word);
                usize::from_ne_bytes(word)
            }
            kind::SWAP if payload.len() <= 32 && header.flags & kind::TYPED == 0 => payload.len() / 2,
            _ => return self.on_control(engine, kernels, origin, header, payload),
        };
        let Some(memory) = self.locate(origin, header, len) else {
            self.service.faults.entry(origin).or_insert(header.c);
            if header.kind >= kind::GET {
                self.reply(engine, origin, &Buffer::EMPTY);
            }
            return Ok(());
        };
        engine.tally.bytes[usize::from(engine.by_helper)] += payload.len() as u64;
        match header.kind {
            kind::PUT => memory.unpack(0, payload),
            kind::GET if header.a == 0 => self.reply(engine, origin, &memory),
            kind::ACCUMULATE => {
                let kernel = kernel(kernels, header)?;
                self.atomically(self.comm.rank(), || memory.combine(0, payload, kernel));
            }
            _ => {
                // The reply completes the operation at the origin, who may then load from the window: it goes last.
                ensure!(len <= MIN_PAYLOAD, Intern, "a fetching request of {len} bytes");
                let kernel = (header.kind == kind::FETCH).then(|| kernel(kernels, header)).transpose()?;
                self.service.fetched.reserve(len);
                // SAFETY: `fetched` has room for `len` bytes, and stays put until the reply has read them.
                let old = unsafe { Region::new(self.service.fetched.as_mut_ptr(), len) };
                self.atomically(self.comm.rank(), || match memory.region().filter(|_| header.kind == kind::SWAP) {
                    Some(memory) => swap(memory, payload.part(0, len), payload.part(len, len), old),
                    None => {
                        memory.pack(0, old);
                        kernel.inspect(|&kernel| memory.combine(0, payload, kernel));
                    }
                });
                self.reply(engine, origin, &old.into());
            }
        }
        Ok(())
    }

    /// The `len` packed bytes that a request is about, if they lie in the window.
    #[inline(always)]
    fn locate(&mut self, origin: usize, header: Header, len: usize) -> Option<Buffer> {
        if header.flags & kind::TYPED == 0 {
            return self.own_bytes(header.c.checked_add(header.d)? as isize, len).map(Buffer::from);
        }
        let described = self.service.types.get(&origin)?;
        let memory = match &described.placed {
            Some((offset, memory)) if *offset == header.c && header.d > 0 => memory.clone(),
            _ => described
                .whole
                .as_ref()
                .and_then(|(count, datatype)| self.own_memory(header.c as isize, *count, datatype))?,
        };
        let part = (len <= memory.len().checked_sub(header.d as usize)?).then(|| memory.part(header.d as usize, len));
        self.service.types.get_mut(&origin)?.placed = Some((header.c, memory));
        part
    }

    /// A reply that fits in a packet has been read from the window when this returns.
    #[inline(always)]
    fn reply(&mut self, engine: &mut Engine, origin: usize, data: &Buffer) {
        let fault = if self.service.faults.is_empty() { None } else { self.service.faults.remove(&origin) };
        let (to, b, d) = (self.comm.group().world_rank(origin), self.targets[origin].number, data.len() as u64);
        let header =
            Header { kind: kind::REPLY, flags: UNHURRIED, a: fault.is_some().into(), b, c: fault.unwrap_or(0), d };
        if data.len() > MIN_PAYLOAD {
            engine.stream(to, Stream { header, buffer: data.clone(), request: None, need: Need::Delivery });
        } else if !engine.try_send(to, header, Payload::whole(data)) {
            let mut copy = vec![0; data.len()];
            // SAFETY: `copy` outlives both calls.
            let region = unsafe { Region::new(copy.as_mut_ptr(), copy.len()) };
            data.pack(0, region);
            engine.send_copy(to, header, region, Need::None);
        }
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
        match header.kind {
            kind::TYPE => {
                let described = self.service.types.entry(origin).or_default();
                if header.flags & MORE == 0 {
                    *described = Described::default();
                }
                described.bytes.extend(payload.to_vec());
                if described.bytes.len() as u64 >= header.d {
                    described.whole =
                        Some((header.c as usize, Datatype::from_bytes(&std::mem::take(&mut described.bytes))?));
                }
            }
            kind::FLUSH => self.reply(engine, origin, &Buffer::EMPTY),
            kind::LOCK => {
                self.await_lock(origin, if header.a == 1 { LockKind::Exclusive } else { LockKind::Shared });
                self.grant_locks(engine, kernels)?;
            }
            kind::UNLOCK => {
                ensure!(self.service.lock.release(), Intern, "an unlock without a lock");
                self.reply(engine, origin, &Buffer::EMPTY);
                self.grant_locks(engine, kernels)?;
            }
            kind => bail!(Intern, "a malformed request of kind {kind}"),
        }
        Ok(())
    }

    pub(super) fn await_lock(&mut self, origin: usize, lock: LockKind) {
        self.service.lock.request(origin, lock);
        self.service.held_back.insert(origin, Vec::new());
    }

    pub(super) fn awaits_lock(&self, origin: usize) -> bool {
        !self.service.holds_nothing_back() && self.service.held_back.contains_key(&origin)
    }

    /// Grants the lock to those who are next, and serves what they have sent meanwhile.
    pub(super) fn grant_locks(&mut self, engine: &mut Engine, kernels: &mut KernelCache) -> Result<()> {
        // A request that is served here may be an unlock. The outermost call goes on, so the stack stays shallow.
        if std::mem::replace(&mut self.service.granting, true) {
            return Ok(());
        }
        while let Some(origin) = self.service.lock.grant() {
            let requests = self.service.held_back.remove(&origin).unwrap_or_default();
            if origin != self.comm.rank() {
                self.reply(engine, origin, &Buffer::EMPTY);
            }
            for (header, mut bytes) in requests {
                // SAFETY: `bytes` outlives the call.
                self.on_request(engine, kernels, origin, header, unsafe {
                    Region::new(bytes.as_mut_ptr(), bytes.len())
                })?;
            }
        }
        self.service.granting = false;
        Ok(())
    }
}

#[inline(always)]
fn kernel(kernels: &mut KernelCache, header: Header) -> Result<Kernel> {
    let [op, basic] = header.a.to_le_bytes();
    let known = Builtin::from_u8(op).zip(Basic::from_u8(basic));
    let (op, basic) = known.ok_or_else(|| error!(Intern, "an unknown operation"))?;
    kernels.get(op, basic)
}
