//! Messages and receives, as the protocols hand them around.

use std::num::NonZeroU32;

use super::matching::{Envelope, Named};
use super::packets::{Fin, Rts};
use crate::device::Writer;
use crate::model::{Buffer, Comm};
use crate::os::Scratch;
use crate::progress::{Engine, Need, RequestId};
use crate::transport::{Key, MAY_COALESCE, Rank};

#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// The send completes only once it has been matched.
    pub synchronous: bool,
    /// The caller waits for the send straight away.
    pub blocking: bool,
    /// The receiver has more to do when the message arrives, even if it is outside MPI.
    pub prompt: bool,
}

impl Mode {
    #[inline(always)]
    pub(super) fn flags(self) -> u8 {
        if self.blocking { 0 } else { MAY_COALESCE }
    }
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
    pub sink: SinkNumber,
}

impl Receive {
    #[inline(always)]
    pub fn new(buffer: Buffer<'static>, request: RequestId) -> Self {
        Self { buffer, request, sink: SinkNumber(None) }
    }
}

/// The sink that has been offered for a receive, if any. It fits beside the request.
pub(super) struct SinkNumber(Option<NonZeroU32>);

impl SinkNumber {
    pub fn get(&self) -> Option<u32> {
        self.0.map(|number| number.get() - 1)
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<u32> {
        Self(self.0.take()).get()
    }
}

impl From<Option<u32>> for SinkNumber {
    fn from(number: Option<u32>) -> Self {
        Self(number.and_then(|number| NonZeroU32::new(number + 1)))
    }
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
        match &self.body {
            Body::Eager(_) => None,
            Body::Synchronous(_, rts) | Body::Rts(RemoteSend { rts, .. }) => {
                Some(RemoteSend::name(self.from, rts.send))
            }
        }
    }
}

pub(super) enum Body {
    Eager(Scratch),
    /// An eager message whose sender waits until it is matched.
    Synchronous(Scratch, Rts),
    Rts(RemoteSend),
}

/// What a receiver knows of a message that waits at its sender.
pub struct RemoteSend {
    pub rts: Rts,
    pub(super) key: Option<Key>,
    /// When the RTS arrived, for the trace. It is in nanoseconds, since a flood keeps one for each message.
    pub(super) arrived: u64,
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

impl Rts {
    /// Tells the sender that its receiver is done with the message.
    pub fn send_fin(self, to: Rank, engine: &mut Engine) {
        // An intra-node peer finds the packet in its own wait, and waking its progress thread would cost it more.
        let need = match self.prompt {
            true => Need::Answer,
            false if engine.links.is_intra_node(to) => Need::None,
            false => Need::Delivery,
        };
        engine.send(to, Fin { send: self.send, cancelled: false }, need);
    }
}

/// An eager message of which only some packets have come.
pub(super) struct Partial {
    pub envelope: Envelope,
    pub len: usize,
    pub arrived: usize,
    pub into: Destination,
    pub writer: Writer,
}

pub(super) enum Destination {
    Posted(Receive),
    /// It joins the unexpected messages when it is whole.
    Held(Scratch),
}
