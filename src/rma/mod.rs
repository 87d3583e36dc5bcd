//! One-sided communication. `docs/one-sided.md` describes the paths and what each guarantees.

mod access;
mod direct;
mod epoch;
mod locks;
mod memory;
mod origin;
mod reach;
pub mod sync;
mod target;
mod window;

use slab::Slab;

pub use access::{Action, Location, Plain};
pub use locks::LockKind;
pub use memory::Allocations;
pub use window::{Flavor, Memory, Window, create, free};

use crate::coll;
use crate::error::Result;
use crate::model::KernelCache;
use crate::progress::Engine;
use crate::transport::Packet;

/// The kinds of packet. `b` is the receiver's number for the window.
///
/// A request's `c` is a byte offset in the window, `a` its operation and predefined type, and `d` how many of the
/// operation's packed bytes came before. Every request fits in one packet. Replies come in the order of their requests.
mod kind {
    /// A stream with the target datatype of the requests that follow with [`TYPED`]. `c` is its count, `d` its length.
    pub const TYPE: u8 = 32;
    pub const PUT: u8 = 33;
    pub const ACCUMULATE: u8 = 34;
    /// The payload is how many bytes to reply with, and `a` is 1 to read them atomically. This kind and those after it get a reply.
    pub const GET: u8 = 35;
    pub const FETCH: u8 = 36;
    /// The payload is the value to compare with, then the new one.
    pub const SWAP: u8 = 37;
    pub const FLUSH: u8 = 38;
    /// `a` is 1 for an exclusive lock. The target holds later requests back until it grants it.
    pub const LOCK: u8 = 39;
    pub const UNLOCK: u8 = 40;
    /// A stream of `d` bytes. With `a` set to 1, it says that a request lay outside the window, at the offset in `c`.
    pub const REPLY: u8 = 41;

    pub const TYPED: u8 = 1;
}

/// Packets of a lower kind, but not those of `p2p`, are for [`Rma::receive_packet`].
pub const KINDS: u8 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WindowId(u32);

#[derive(Default)]
pub struct Rma {
    windows: Slab<Box<Window>>,
    /// Each thread's last lock, if it was requested without waiting for it.
    last_locks: Vec<sync::LastLock>,
    pub kernels: KernelCache,
    pub direct: direct::Direct,
}

/// The library as one-sided operations see it.
pub trait OneSided: coll::Collectives {
    fn rma(&mut self) -> (&mut Rma, &mut Engine);

    #[inline(always)]
    fn window(&mut self, id: WindowId) -> &mut Window {
        &mut self.rma().0.windows[id.0 as usize]
    }
}

impl Rma {
    /// An error means that the peer has broken the protocol.
    pub fn receive_packet(&mut self, engine: &mut Engine, packet: &Packet) -> Result<()> {
        let window = self.windows.get_mut(packet.header.b as usize).ok_or_else(|| error!(Intern, "no such window"))?;
        let peer = window.comm.group().rank_of(packet.from).filter(|_| !window.is_direct());
        let peer = peer.ok_or_else(|| error!(Intern, "a window that the sender has no part in"))?;
        match packet.header.kind {
            kind::REPLY => window.on_reply(engine, peer, packet.header, packet.payload),
            _ => window.on_request(engine, &mut self.kernels, peer, packet.header, packet.payload),
        }
    }

    /// Handles the commonest request, a put into a window that nothing holds back, without a call.
    #[inline(always)]
    pub fn try_serve(&mut self, engine: &mut Engine, &Packet { header, payload, .. }: &Packet) -> bool {
        let is_plain = header.kind == kind::PUT && header.flags & kind::TYPED == 0 && header.d == 0;
        let window =
            self.windows.get(header.b as usize).filter(|window| is_plain && window.service.holds_nothing_back());
        let Some(memory) = window.and_then(|window| window.own_bytes(header.c as isize, payload.len())) else {
            return false;
        };
        memory.fetch_from(payload);
        engine.tally.bytes[usize::from(engine.by_helper)] += payload.len() as u64;
        true
    }

    /// Whether a thread has requested a lock without waiting for it. See [`sync::await_last_lock`].
    #[inline(always)]
    pub fn has_deferred_locks(&self) -> bool {
        !self.last_locks.is_empty()
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().map(|(_, window)| &**window)
    }
}
