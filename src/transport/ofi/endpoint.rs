//! Posts and completions of a libfabric endpoint, behind a safe type.

use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::rc::Rc;

use super::declared::*;
use super::domain::{Domain, NONE, Registration, call};
use crate::os::Region;
use crate::transport::interface::Atomic;
use crate::transport::net::Outcome;

/// What the provider may use until a post completes.
#[repr(C)]
struct Context {
    scratch: fi_context2,
    message: fi_msg_rma,
    local: libc::iovec,
    remote: fi_rma_iov,
    descriptor: *mut c_void,
    number: usize,
}

/// A place in a peer's registered memory.
#[derive(Clone, Copy)]
pub struct Target {
    pub peer: u64,
    pub key: u64,
    pub address: u64,
}

/// [`crate::transport::net::Work`] in the provider's terms.
#[derive(Clone, Copy)]
pub enum Call {
    Receive {
        tag: u64,
    },
    Send {
        peer: u64,
        tag: u64,
    },
    /// A send of at most the provider's inject size, which has no completion.
    Inject {
        peer: u64,
        tag: u64,
    },
    Read(Target),
    Write(Target),
    Atomic(Target, Atomic),
}

pub struct Endpoint {
    pub domain: Rc<Domain>,
    /// By the number of the post.
    contexts: Vec<*mut Context>,
    completed: VecDeque<fi_cq_msg_entry>,
}

impl Endpoint {
    pub fn new(domain: Rc<Domain>) -> Self {
        Self { domain, contexts: Vec::new(), completed: VecDeque::new() }
    }

    /// False if the provider has no room.
    fn check(&self, code: isize) -> Result<bool, String> {
        if code >= 0 || code == -FI_EAGAIN as isize {
            return Ok(code >= 0);
        }
        Err(self.domain.offer.info.library.describe(code as c_int))
    }

    pub fn name(&self) -> Result<Vec<u8>, String> {
        let (mut name, mut len, ep) = (vec![0u8; 512], 512, self.domain.endpoint.get());
        // SAFETY: the endpoint is open, and it writes at most `len` bytes.
        self.check(unsafe { call!(ep, cm.getname, name.as_mut_ptr().cast(), &mut len) } as isize)?;
        name.truncate(len);
        Ok(name)
    }

    /// The number by which posts know the endpoint with this name.
    pub fn insert(&mut self, name: &[u8]) -> Result<u64, String> {
        // The provider reads as much as its format has, or up to a zero.
        let (mut padded, mut peer) = ([name, &[0; 512]].concat(), FI_ADDR_UNSPEC);
        // SAFETY: the vector is open, and the name is long enough.
        match unsafe { call!(self.domain.addresses, ops.insert, padded.as_mut_ptr().cast(), 1, &mut peer, 0, NONE) } {
            1 => Ok(peer),
            code => self.check(code as isize).and(Err("libfabric refuses its address".into())),
        }
    }

    /// Whether the provider has both operations of [`Atomic`].
    pub fn has_atomics(&self) -> bool {
        let ep = self.domain.endpoint.get();
        // SAFETY: an endpoint with this ability has the table.
        self.domain.offer.abilities & FI_ATOMIC != 0
            && unsafe {
                call!(ep, atomic.readwritevalid, FI_UINT64, FI_SUM, &mut 0) == 0
                    && call!(ep, atomic.compwritevalid, FI_UINT64, FI_CSWAP, &mut 0) == 0
            }
    }

    /// Makes a call that the provider supports, under a `number` that no pending post has. False if there is no room.
    #[inline]
    pub fn post(
        &mut self,
        number: usize,
        call: Call,
        bytes: Region<'static>,
        registration: Option<&Registration>,
    ) -> Result<bool, String> {
        while self.contexts.len() <= number {
            // SAFETY: zeros are a valid context.
            self.contexts.push(Box::into_raw(Box::new(Context { number: self.contexts.len(), ..unsafe { zeroed() } })));
        }
        let (ep, start, len) = (self.domain.endpoint.get(), bytes.start().cast(), bytes.len());
        let (context, local) = (self.contexts[number], registration.map_or(NONE, Registration::descriptor));
        let word = |at: usize, value: u64| {
            bytes.after(8 * at).write(&value.to_ne_bytes());
            bytes.after(8 * at).start().cast()
        };
        // SAFETY: the objects are open, the memory is fit to be in flight, and the context is left alone until it is back.
        self.check(unsafe {
            match call {
                Call::Receive { tag } => {
                    call!(ep, tagged.recv, start, len, local, FI_ADDR_UNSPEC, tag, 0, context.cast())
                }
                Call::Send { peer, tag } => call!(ep, tagged.send, start, len, local, peer, tag, context.cast()),
                Call::Inject { peer, tag } => call!(ep, tagged.inject, start, len, peer, tag),
                Call::Read(Target { peer, key, address }) => {
                    call!(ep, rma.read, start, len, local, peer, address, key, context.cast())
                }
                Call::Write(Target { peer, key, address }) => {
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
                        context: context.cast(),
                        data: 0,
                    };
                    call!(ep, rma.writemsg, &raw const (*context).message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                }
                Call::Atomic(Target { peer, key, address }, Atomic::Add(value)) => {
                    let (operand, context) = (word(1, value), context.cast());
                    call!(
                        ep,
                        atomic.readwrite,
                        operand,
                        1,
                        local,
                        start,
                        local,
                        peer,
                        address,
                        key,
                        FI_UINT64,
                        FI_SUM,
                        context
                    )
                }
                Call::Atomic(Target { peer, key, address: at }, Atomic::CompareSwap { compare, new }) => {
                    let (new, old, kind, context) = (word(1, new), word(2, compare), FI_UINT64, context.cast());
                    call!(
                        ep,
                        atomic.compwrite,
                        new,
                        1,
                        local,
                        old,
                        local,
                        start,
                        local,
                        peer,
                        at,
                        key,
                        kind,
                        FI_CSWAP,
                        context
                    )
                }
            }
        })
    }

    /// Asks the provider to end a pending receive. If it will not, the receive stays posted, and nothing is sent to it.
    pub fn cancel(&mut self, number: usize) {
        // SAFETY: the endpoint is open, and the context is one that was posted.
        unsafe { call!(self.domain.endpoint.get(), ops.cancel, self.contexts[number].cast()) };
    }

    /// The next completion. Polling also drives a provider that has manual progress.
    #[inline]
    pub fn poll(&mut self) -> Option<Outcome> {
        if self.completed.is_empty() {
            let mut entries = [fi_cq_msg_entry { op_context: NONE, flags: 0, len: 0 }; 8];
            // SAFETY: the queue is open, and has this format.
            match unsafe { call!(self.domain.completions, ops.read, entries.as_mut_ptr(), entries.len()) } {
                count @ 0.. => self.completed.extend(&entries[..count as usize]),
                code if code == -FI_EAVAIL as isize => return self.failure(),
                code => return self.check(code).err().map(|cause| Outcome::Broken(None, cause)),
            }
        }
        let entry = self.completed.pop_front()?;
        // SAFETY: the context is one that was posted.
        Some(Outcome::Done(unsafe { (*entry.op_context.cast::<Context>()).number }, entry.len))
    }

    #[cold]
    fn failure(&mut self) -> Option<Outcome> {
        // SAFETY: the queue is open, zeros are a valid entry, and the second leaves room for fields of later versions.
        let entry = unsafe {
            let mut entries: [fi_cq_err_entry; 2] = zeroed();
            if call!(self.domain.completions, ops.readerr, entries.as_mut_ptr(), 0) <= 0 {
                return None;
            }
            entries[0]
        };
        let cause = self.domain.offer.info.library.describe(entry.err);
        // An injected send has no context.
        Some(match self.contexts.iter().position(|context| context.cast() == entry.op_context) {
            Some(number) if entry.err == FI_ECANCELED => Outcome::Cancelled(number),
            Some(number) => Outcome::Failed(number, cause),
            None => Outcome::Orphaned(cause),
        })
    }

    /// Whether completions have been read ahead. The wake-up descriptor does not announce those.
    pub fn has_outcomes(&self) -> bool {
        !self.completed.is_empty()
    }

    /// Calls `fi_trywait`. True if the wake-up descriptor will announce new work. If false, poll and try again.
    pub fn arm(&mut self) -> bool {
        let Domain { wake_fd, fabric, completions, .. } = &*self.domain;
        // SAFETY: the queue has a wait object.
        wake_fd.is_some() && unsafe { call!(*fabric, ops.trywait, &mut completions.cast(), 1) } == 0
    }
}

impl Drop for Endpoint {
    /// An endpoint to which memory is bound outlasts that memory, and its contexts are then never freed.
    fn drop(&mut self) {
        if self.domain.binds_memory() || !self.domain.close_endpoint() {
            crate::os::keep(std::mem::take(&mut self.contexts));
        }
        // SAFETY: the provider is done with them.
        self.contexts.drain(..).for_each(|context| drop(unsafe { Box::from_raw(context) }));
    }
}
