//! The packets of messages. A sender and a receiver each have their own number for a rendezvous.

use smallvec::SmallVec;

use super::matching::Envelope;
use crate::error::Result;
use crate::os::Region;
use crate::transport::{Field, Key};

/// How a long message moves within a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Way {
    /// By cross-process copy. Each rank copies half, or in an exchange the message that it receives.
    Direct,
    #[default]
    Ring,
}

impl Field for Way {
    const BITS: u32 = 8;

    fn to_bits(self) -> u64 {
        (self == Self::Direct).into()
    }

    fn from_bits(bits: u64) -> Self {
        if bool::from_bits(bits) { Self::Direct } else { Self::Ring }
    }
}

packets! {
    /// A message's `len` bytes, in one stream.
    pub struct Eager = EAGER { tag: i32, context: u64, len: u32, source: i32 }

    /// Ready to send: a message waits at its sender. The payload is its length and a key.
    pub struct Rts = RTS {
        tag: i32,
        /// How its sender has last received an exchange of this length.
        exchange_way: Way,
        context: u64,
        send: u32,
        source: i32,
        /// Its sender is waiting for it.
        blocking: bool,
        /// Its sender has more to do once it is received, even if the sender is outside MPI.
        prompt: bool,
        /// Its send must not complete unless it is matched.
        synchronous: bool,
        /// Its sender can copy it into a room in the GPU of its receiver.
        on_device: bool,
        /// Its sender expects a long message too, and so has no time to spare.
        is_exchange: bool,
    }

    /// Ready to receive: a sink waits for a message. The payload is its place in line, its length and its key.
    pub struct Rtr = RTR { tag: i32, context: u64, sink: u32, source: i32 }

    /// A message that has gone to an offered sink. This holds its place in the order.
    pub struct Direct = DIRECT { sink: u32, len: usize }

    /// Drop the offers for this envelope, and say so.
    pub struct Revoke = REVOKE { tag: i32, context: u64, source: i32, is_answer: bool }

    /// Clear to send, from byte `start` on. The payload is where to stop, and a key.
    pub struct Cts = CTS {
        send: u32,
        receive: u32,
        start: usize,
        /// Write directly, even to a rank that waits.
        direct: bool,
        /// The receiver goes on reading the rest, so another CTS or a FIN will follow.
        partial: bool,
        /// The key is that of a room in GPU memory. A last [`Data`] without bytes says that the part is there.
        to_room: bool,
    }

    /// Bytes that a CTS has asked for.
    pub struct Data = DATA { receive: u32, offset: usize, last: bool }

    /// The receiver is done with a send.
    pub struct Fin = FIN { send: u32, cancelled: bool }

    /// Forget an RTS, unless it has been matched.
    pub struct Cancel = CANCEL { send: u32 }

    /// The sender may have this many more unreceived bytes here.
    pub struct Credit = CREDIT { bytes: i32 }
}

impl Eager {
    #[inline(always)]
    pub fn new(Envelope { context, source, tag }: Envelope, len: usize) -> Self {
        Self { tag, context, len: len as u32, source }
    }

    #[inline(always)]
    pub fn envelope(self) -> Envelope {
        Envelope { context: self.context, source: self.source, tag: self.tag }
    }
}

impl Rts {
    pub fn envelope(self) -> Envelope {
        Envelope { context: self.context, source: self.source, tag: self.tag }
    }
}

/// The payload of an RTS or a CTS: a length, and then the bytes of a key if there is one.
#[unsafe(link_section = ".hot")]
pub fn keyed(len: usize, key: Option<&Key>) -> SmallVec<[u8; 32]> {
    let mut bytes = SmallVec::from_slice(&len.to_ne_bytes());
    bytes.extend_from_slice(key.map_or(&[], Key::bytes));
    bytes
}

pub fn parse_keyed(payload: Region) -> Result<(usize, Option<Key>)> {
    let mut bytes = SmallVec::<[u8; 32]>::from_elem(0, payload.len());
    payload.read(&mut bytes);
    let (len, key) = bytes.split_first_chunk().ok_or_else(|| error!(Intern, "a payload without a length"))?;
    Ok((usize::from_ne_bytes(*len), Key::new(key)))
}
