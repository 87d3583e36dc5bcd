//! A libfabric endpoint behind a safe type. It keeps to whatever modes its provider demands.

use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::Arc;

use slab::Slab;

use super::declared::*;
use super::library::Offer;
use crate::os::{self, Region};
use crate::transport::interface::{Atomic, Rights};

/// Calls the function `$name` in the table `$table` of an object, with the object as its first argument.
macro_rules! call {
    ($object:expr, fid.$name:ident $(, $argument:expr)*) => {
        ((*(*$object).fid.ops).$name)($object.cast() $(, $argument)*)
    };
    ($object:expr, $table:ident.$name:ident $(, $argument:expr)*) => {
        ((*(*$object).$table).$name)($object.cast() $(, $argument)*)
    };
}

const NONE: *mut c_void = null_mut();

/// False for providers whose `fi_trywait` succeeds and does nothing, so that their descriptor stays readable for ever.
/// That is `net` of libfabric 1.17, and `tcp` of early 1.18 releases, which took over its code.
fn has_trywait(provider: &str, version: u32) -> bool {
    !matches!(provider, "net" | "tcp") || version >= 1 << 16 | 19
}

/// What the provider may use until a post completes.
#[repr(C)]
struct Context {
    scratch: fi_context2,
    message: fi_msg_rma,
    local: libc::iovec,
    remote: fi_rma_iov,
    descriptor: *mut c_void,
    /// Its post's place in [`Endpoint::pending`].
    place: usize,
}

/// Registered memory, until [`Endpoint::deregister`].
#[derive(Clone, Copy)]
pub struct Registration(usize);

/// Memory of this rank, with its registration if the provider needs one.
#[derive(Clone, Copy)]
pub struct Local(pub Region<'static>, pub Option<Registration>);

/// A place in a peer's registered memory.
#[derive(Clone, Copy)]
pub struct Target {
    pub peer: u64,
    pub key: u64,
    pub address: u64,
}

pub enum Work {
    Receive,
    Send(u64),
    Read(Target),
    /// It completes when the bytes are in the peer's memory.
    Write(Target),
    /// The local memory has three words, and the first gets the old value.
    Atomic(Target, Atomic),
}

pub enum Outcome<T> {
    /// A successful post, with the number of bytes received.
    Done(T, usize),
    Cancelled(T),
    Failed(Option<T>, String),
}

/// An endpoint with its queues. `T` is what the caller stores with each post.
pub struct Endpoint<T> {
    pub offer: Offer,
    fabric: *mut fid_fabric,
    domain: *mut fid_domain,
    addresses: *mut fid_av,
    completions: *mut fid_cq,
    endpoint: *mut fid_ep,
    /// Readable once there is work since [`Self::arm`] has succeeded. `None` if the provider has no such thing.
    pub wake_fd: Option<Arc<OwnedFd>>,
    registered: Slab<*mut fid_mr>,
    pending: Slab<(*mut Context, T)>,
    free: Vec<*mut Context>,
    completed: VecDeque<fi_cq_msg_entry>,
}

impl<T> Endpoint<T> {
    /// Opens an endpoint on which at most `depth` posts are pending at once.
    pub fn open(offer: Offer, peers: usize, depth: usize) -> Result<Self, String> {
        let mut it = Self {
            offer,
            fabric: null_mut(),
            domain: null_mut(),
            addresses: null_mut(),
            completions: null_mut(),
            endpoint: null_mut(),
            wake_fd: None,
            registered: Slab::new(),
            pending: Slab::new(),
            free: Vec::new(),
            completed: VecDeque::new(),
        };
        os::foreign::keeping_handlers(|| it.set_up(peers, depth)).map(|()| it)
    }

    fn set_up(&mut self, peers: usize, depth: usize) -> Result<(), String> {
        let (library, info) = (self.offer.info.library, self.offer.info.raw);
        let check =
            |name: &str, code| if code < 0 { Err(format!("{name}: {}", library.describe(code))) } else { Ok(()) };
        // SAFETY: each object is used only once it has been made, and zeros are the attributes' defaults.
        unsafe {
            check("fi_fabric", (library.fabric)((*info).fabric_attr, &mut self.fabric, NONE))?;
            check("fi_domain", call!(self.fabric, ops.domain, info, &mut self.domain, NONE))?;
            let mut wanted = fi_av_attr { r#type: (*(*info).domain_attr).av_type, count: peers, ..zeroed() };
            check("fi_av_open", call!(self.domain, ops.av_open, &mut wanted, &mut self.addresses, NONE))?;
            let mut open_queue = |wait_obj| {
                let mut wanted = fi_cq_attr { size: depth, format: FI_CQ_FORMAT_MSG, wait_obj, ..zeroed() };
                check("fi_cq_open", call!(self.domain, ops.cq_open, &mut wanted, &mut self.completions, NONE))
            };
            let can_wait = has_trywait(&self.offer.provider, library.version) && open_queue(FI_WAIT_FD).is_ok();
            if !can_wait {
                open_queue(FI_WAIT_NONE)?;
            }
            check("fi_endpoint", call!(self.domain, ops.endpoint, info, &mut self.endpoint, NONE))?;
            check("fi_ep_bind", call!(self.endpoint, fid.bind, self.addresses.cast(), 0))?;
            check("fi_ep_bind", call!(self.endpoint, fid.bind, self.completions.cast(), FI_SEND | FI_RECV))?;
            check("fi_enable", call!(self.endpoint, fid.control, FI_ENABLE, NONE))?;
            let mut number: c_int = -1;
            if can_wait
                && call!(self.completions, fid.control, FI_GETWAIT, (&raw mut number).cast()) == 0
                && number >= 0
            {
                self.wake_fd = BorrowedFd::borrow_raw(number).try_clone_to_owned().ok().map(Arc::new);
            }
        }
        Ok(())
    }

    fn check(&self, code: isize) -> Result<(), String> {
        if code < 0 { Err(self.offer.info.library.describe(code as c_int)) } else { Ok(()) }
    }

    pub fn name(&self) -> Result<Vec<u8>, String> {
        let (mut name, mut len) = (vec![0u8; 512], 512);
        // SAFETY: the endpoint is open, and it writes at most `len` bytes.
        self.check(unsafe { call!(self.endpoint, cm.getname, name.as_mut_ptr().cast(), &mut len) } as isize)?;
        name.truncate(len);
        Ok(name)
    }

    /// The number by which posts know the endpoint with this name.
    pub fn insert(&mut self, name: &[u8]) -> Result<u64, String> {
        // The provider reads as much as its format has, or up to a zero.
        let (mut padded, mut peer) = ([name, &[0; 512]].concat(), FI_ADDR_UNSPEC);
        // SAFETY: the vector is open, and the name is long enough.
        match unsafe { call!(self.addresses, ops.insert, padded.as_mut_ptr().cast(), 1, &mut peer, 0, NONE) } {
            1 => Ok(peer),
            code => self.check(code as isize).and(Err("libfabric refuses its address".into())),
        }
    }

    /// Whether the provider has both operations of [`Atomic`].
    pub fn has_atomics(&self) -> bool {
        // SAFETY: an endpoint with this ability has the table.
        self.offer.abilities & FI_ATOMIC != 0
            && unsafe {
                call!(self.endpoint, atomic.readwritevalid, FI_UINT64, FI_SUM, &mut 0) == 0
                    && call!(self.endpoint, atomic.compwritevalid, FI_UINT64, FI_CSWAP, &mut 0) == 0
            }
    }

    pub fn needs_registration(&self) -> bool {
        self.offer.memory_mode & FI_MR_LOCAL != 0
    }

    /// Registers memory for peers, or without `rights` for this rank's own posts. In that case `is_written` says
    /// whether any of them stores to it.
    pub fn register(
        &mut self,
        memory: Region<'static>,
        rights: Option<Rights>,
        is_written: bool,
    ) -> Result<Registration, String> {
        let copies = if self.offer.abilities & FI_RMA == 0 { 0 } else { u64::MAX };
        let access = match rights {
            None if is_written => FI_SEND | FI_RECV | (FI_READ | FI_WRITE) & copies,
            None => FI_WRITE,
            Some(Rights::Read(_)) => FI_REMOTE_READ,
            Some(Rights::Write(_)) => FI_REMOTE_WRITE,
            Some(Rights::Window) => FI_REMOTE_READ | FI_REMOTE_WRITE,
        };
        let (mut made, start) = (null_mut(), memory.start().cast());
        // Where we choose the key, it is random, so that no other process can guess it. One that is in use is drawn
        // again.
        let mask = u64::MAX >> (64 - 8 * self.offer.key_bytes.clamp(1, 8)) >> 1;
        // SAFETY: the domain is open, and the memory lasts until it is deregistered.
        let mut attempt = || unsafe {
            call!(self.domain, mr.reg, start, memory.len(), access, 0, os::random() as u64 & mask, 0, &mut made, NONE)
        };
        let code = (0..64).map(|_| attempt()).find(|&code| code != -FI_ENOKEY).unwrap_or(-FI_ENOKEY);
        self.check(code as isize)?;
        let registration = Registration(self.registered.insert(made));
        if self.offer.memory_mode & FI_MR_ENDPOINT != 0 {
            // SAFETY: both are open.
            let code = match unsafe { call!(made, fid.bind, self.endpoint.cast(), 0) } {
                // SAFETY: the registration is open.
                0 => unsafe { call!(made, fid.control, FI_ENABLE, NONE) },
                code => code,
            };
            self.check(code as isize).inspect_err(|_| self.deregister(registration))?;
        }
        Ok(registration)
    }

    /// The key and the address by which peers reach the start of `memory`.
    pub fn expose(&self, Registration(at): Registration, memory: Region) -> [u64; 2] {
        let by_address = self.offer.memory_mode & FI_MR_VIRT_ADDR != 0;
        // SAFETY: it is open.
        [unsafe { (*self.registered[at]).key }, if by_address { memory.start().addr() as u64 } else { 0 }]
    }

    pub fn deregister(&mut self, Registration(at): Registration) {
        let registered = self.registered.remove(at);
        // SAFETY: it is closed once.
        unsafe { call!(registered, fid.close) };
    }

    fn is_accepted(&self, code: isize) -> Result<bool, String> {
        if code == -FI_EAGAIN as isize { Ok(false) } else { self.check(code).map(|()| true) }
    }

    /// Sends at most [`Offer::max_inject`] bytes, with no completion. False if there is no room.
    pub fn inject(&mut self, peer: u64, bytes: Region) -> Result<bool, String> {
        // SAFETY: the endpoint is open, and is done with the bytes when it returns.
        self.is_accepted(unsafe { call!(self.endpoint, msg.inject, bytes.start().cast(), bytes.len(), peer) })
    }

    /// Posts `work`, which the provider must support. False if there is no room.
    pub fn post(&mut self, work: Work, Local(bytes, registration): Local, note: T) -> Result<bool, String> {
        // SAFETY: zeros are a valid context.
        let context = self.free.pop().unwrap_or_else(|| Box::into_raw(Box::new(unsafe { zeroed() })));
        let (ep, start, len, tag) = (self.endpoint, bytes.start().cast(), bytes.len(), context.cast());
        // SAFETY: the objects are open, the memory is fit to be in flight, and the context is left alone until it is back.
        let code = unsafe {
            let local = registration.map_or(NONE, |Registration(at)| (*self.registered[at]).mem_desc);
            (*context).place = self.pending.vacant_key();
            match work {
                Work::Receive => call!(ep, msg.recv, start, len, local, FI_ADDR_UNSPEC, tag),
                Work::Send(peer) => call!(ep, msg.send, start, len, local, peer, tag),
                Work::Read(Target { peer, key, address }) => {
                    call!(ep, rma.read, start, len, local, peer, address, key, tag)
                }
                Work::Write(Target { peer, key, address }) => {
                    (*context).local = libc::iovec { iov_base: start, iov_len: len };
                    (*context).remote = fi_rma_iov { addr: address, len, key };
                    (*context).descriptor = local;
                    (*context).message = fi_msg_rma {
                        msg_iov: &raw const (*context).local,
                        desc: &raw mut (*context).descriptor,
                        iov_count: 1,
                        addr: peer,
                        rma_iov: &raw const (*context).remote,
                        rma_iov_count: 1,
                        context: tag,
                        data: 0,
                    };
                    call!(ep, rma.writemsg, &raw const (*context).message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                }
                Work::Atomic(Target { peer, key, address }, atomic) => {
                    let word = |at: usize, value: u64| {
                        bytes.after(8 * at).write(&value.to_ne_bytes());
                        bytes.after(8 * at).start().cast()
                    };
                    let (ops, to) = (&*(*ep).atomic, peer);
                    match atomic {
                        Atomic::Add(value) => (ops.readwrite)(
                            ep,
                            word(1, value),
                            1,
                            local,
                            start,
                            local,
                            to,
                            address,
                            key,
                            FI_UINT64,
                            FI_SUM,
                            tag,
                        ),
                        Atomic::CompareSwap { compare, new } => {
                            let (new, compare, kind) = (word(1, new), word(2, compare), FI_UINT64);
                            (ops.compwrite)(
                                ep, new, 1, local, compare, local, start, local, to, address, key, kind, FI_CSWAP, tag,
                            )
                        }
                    }
                }
            }
        };
        if code == 0 {
            self.pending.insert((context, note));
        } else {
            self.free.push(context);
        }
        self.is_accepted(code)
    }

    /// The notes of the posts that have not completed.
    pub fn pending_notes(&self) -> impl Iterator<Item = &T> {
        self.pending.iter().map(|(_, (_, note))| note)
    }

    fn take(&mut self, place: usize) -> T {
        let (context, note) = self.pending.remove(place);
        self.free.push(context);
        note
    }

    /// The next completion. Polling also drives a provider that has manual progress.
    pub fn poll(&mut self) -> Option<Outcome<T>> {
        if self.completed.is_empty() {
            let mut entries = [fi_cq_msg_entry { op_context: NONE, flags: 0, len: 0 }; 8];
            // SAFETY: the queue is open, and has this format.
            match unsafe { call!(self.completions, ops.read, entries.as_mut_ptr(), entries.len()) } {
                count @ 0.. => self.completed.extend(&entries[..count as usize]),
                code if code == -FI_EAVAIL as isize => return self.failure(),
                code => return self.is_accepted(code).err().map(|cause| Outcome::Failed(None, cause)),
            }
        }
        let entry = self.completed.pop_front()?;
        // SAFETY: the context is one that was posted.
        Some(Outcome::Done(self.take(unsafe { (*entry.op_context.cast::<Context>()).place }), entry.len))
    }

    #[cold]
    fn failure(&mut self) -> Option<Outcome<T>> {
        // SAFETY: the queue is open, zeros are a valid entry, and the second leaves room for fields of later versions.
        let entry = unsafe {
            let mut entries: [fi_cq_err_entry; 2] = zeroed();
            if call!(self.completions, ops.readerr, entries.as_mut_ptr(), 0) <= 0 {
                return None;
            }
            entries[0]
        };
        // An injected send has no context.
        let place = self.pending.iter().find(|(_, post)| post.0.cast() == entry.op_context).map(|(place, _)| place);
        Some(match place.map(|place| self.take(place)) {
            Some(note) if entry.err == FI_ECANCELED => Outcome::Cancelled(note),
            note => Outcome::Failed(note, self.offer.info.library.describe(entry.err)),
        })
    }

    /// Whether completions have been read ahead. The wake-up descriptor does not announce those.
    pub fn has_outcomes(&self) -> bool {
        !self.completed.is_empty()
    }

    /// Calls `fi_trywait`. True if the wake-up descriptor will announce new work. If false, poll and try again.
    pub fn arm(&mut self) -> bool {
        // SAFETY: the queue has a wait object.
        self.wake_fd.is_some() && unsafe { call!(self.fabric, ops.trywait, &mut self.completions.cast(), 1) } == 0
    }
}

impl<T> Drop for Endpoint<T> {
    /// Memory that is bound to the endpoint is closed before it. Other memory is closed after the receives that it holds.
    fn drop(&mut self) {
        let mut objects: Vec<*mut fid> = self.registered.iter().map(|(_, it)| it.cast()).collect();
        objects
            .insert(if self.offer.memory_mode & FI_MR_ENDPOINT == 0 { 0 } else { objects.len() }, self.endpoint.cast());
        objects.extend([self.completions.cast(), self.addresses.cast(), self.domain.cast::<fid>(), self.fabric.cast()]);
        // SAFETY: each is closed once, and only if those that depend on it have been. Then no context is in use.
        unsafe {
            if objects.into_iter().filter(|it| !it.is_null()).all(|it| ((*(*it).ops).close)(it) == 0) {
                self.pending
                    .iter()
                    .map(|(_, post)| post.0)
                    .chain(self.free.drain(..))
                    .for_each(|it| drop(Box::from_raw(it)));
            }
        }
    }
}

#[test]
fn only_old_socket_providers_lack_trywait() {
    let cases = [("net", 17), ("tcp", 18), ("tcp;ofi_rxm", 17), ("tcp", 19), ("cxi", 17)];
    assert_eq!(cases.map(|(name, minor)| has_trywait(name, 1 << 16 | minor)), [false, false, true, true, true]);
}
