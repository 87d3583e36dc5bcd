//! What waits in the backlog: a stream that lacks room at its peer, or bytes that a GPU has yet to bring.

use std::cell::RefCell;
use std::rc::Rc;

use super::queues::Turn;
use super::request::RequestId;
use super::unread::Need;
use crate::device::{DeviceCopy, Reader};
use crate::model::Buffer;
use crate::os::Scratch;
use crate::transport::{Header, Links, Payload, Rank};

/// The flag of every packet of a [`Stream`] but the first.
pub const MORE: u8 = 0x80;

/// A buffer that goes out as consecutive packets with one header.
pub struct Stream {
    pub header: Header,
    pub buffer: Buffer<'static>,
    /// Held until the last byte has left the buffer.
    pub request: Option<RequestId>,
    /// What the packets need from the peer once they are out.
    pub need: Need,
}

/// The reader of a buffer on a GPU, whose consecutive parts are streams to one peer.
pub type SharedReader = Rc<RefCell<Reader>>;

/// Where a stream's bytes come from.
pub(super) enum Source {
    Buffer,
    /// The buffer lies in this memory.
    Copy(Scratch),
    /// The buffer starts at this offset of the reader's.
    Device(SharedReader, usize),
    /// There are no bytes and no packet. What follows waits for this copy.
    Pause(Box<DeviceCopy>),
}

pub(super) struct Queued {
    pub stream: Stream,
    source: Source,
    sent: usize,
}

impl Queued {
    pub fn new(stream: Stream, source: Source) -> Self {
        Self { stream, source, sent: 0 }
    }

    pub fn footprint(&self) -> usize {
        size_of::<Self>() + if let Source::Copy(copy) = &self.source { copy.region().len() } else { 0 }
    }

    /// Sends what there is room for. `None` if it waits for a GPU, and not for its peer.
    pub fn push(&mut self, to: Rank, links: &mut Links) -> Option<Turn> {
        let (total, mut turn) = (self.stream.buffer.len(), Turn::Stuck);
        let most = links.piece(to, total);
        loop {
            let mut len = most.min(total - self.sent);
            let is_sent = match &mut self.source {
                Source::Buffer | Source::Copy(_) => {
                    links.send(to, self.stream.header, Payload { buffer: &self.stream.buffer, offset: self.sent, len })
                }
                Source::Device(reader, start) => {
                    let mut reader = reader.borrow_mut();
                    let buffer = &Buffer::from(reader.read(*start + self.sent)?);
                    len = len.min(buffer.len());
                    links.send(to, self.stream.header, Payload { buffer, offset: 0, len })
                }
                Source::Pause(copy) => return copy.has_ended().then_some(Turn::Done),
            };
            if !is_sent {
                return Some(turn);
            }
            self.stream.header = self.stream.header.with_flags(MORE);
            self.sent += len;
            turn = Turn::Moved;
            if self.sent == total {
                return Some(Turn::Done);
            }
        }
    }
}
