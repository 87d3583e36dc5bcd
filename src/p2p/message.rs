//! Messages and receives, as the protocols hand them around.

use super::matching::{Envelope, Named};
use super::packets::{Fin, Rts};
use crate::model::{Buffer, Comm};
use crate::os::Scratch;
use crate::progress::{Engine, Need, RequestId};
use crate::transport::{Key, Rank};

#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// The send completes only once it has been matched.
    pub synchronous: bool,
    /// The caller waits for the send straight away.
    pub blocking: bool,
    /// The receiver has more to do when the message arrives, even if it is outside MPI.
    pub prompt: bool,
}

/// Where a message goes, and how it is labelled.
#[derive(Clone, Copy)]
pub struct Address {
    pub to: Rank,
    pub envelope: Envelope,
}

impl Address {
    /// `rank` is one of the communicator's peers.
    #[inline(always)]
    pub fn new(comm: &Comm, rank: usize, tag: i32) -> Self {
        let envelope = Envelope { context: comm.context(), source: comm.rank() as i32, tag };
        Self { to: comm.peers().peer(rank), envelope }
    }
}

pub(super) struct Receive {
    pub buffer: Buffer<'static>,
    pub request: RequestId,
}

/// A message that has arrived and has no receive yet.
pub struct Message {
    pub(super) from: Rank,
    pub len: usize,
    pub(super) body: Body,
}

impl Named for Receive {
    fn name(&self) -> Option<u64> {
        Some(self.request.0.into())
    }
}

impl Named for Message {
    fn name(&self) -> Option<u64> {
        if let Body::Rts(remote) = &self.body { Some(RemoteSend::name(self.from, remote.rts.send)) } else { None }
    }
}

pub(super) enum Body {
    Eager(Scratch),
    Rts(RemoteSend),
}

/// What a receiver knows of a message that waits at its sender.
pub struct RemoteSend {
    pub rts: Rts,
    pub(super) key: Option<Key>,
    /// When the RTS arrived, for the trace.
    pub(super) arrived: std::time::Duration,
}

impl RemoteSend {
    pub fn name(from: Rank, number: u32) -> u64 {
        u64::from(from) << 32 | u64::from(number)
    }

    /// Lets the send complete without a receive, as an eager one would. False if it is synchronous.
    pub fn decline(&self, from: Rank, engine: &mut Engine) -> bool {
        if !self.rts.synchronous {
            engine.send(from, Fin { send: self.rts.send, cancelled: false }, Need::Delivery);
        }
        !self.rts.synchronous
    }
}

/// An eager message of which only some packets have come.
pub(super) struct Partial {
    pub envelope: Envelope,
    pub len: usize,
    pub arrived: usize,
    pub into: Sink,
}

pub(super) enum Sink {
    Posted(Receive),
    /// It joins the unexpected messages when it is whole.
    Held(Scratch),
}
