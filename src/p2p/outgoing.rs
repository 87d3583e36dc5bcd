//! The sender's end of a rendezvous, and how it moves the parts that a CTS asks for.

use std::rc::Rc;
use std::time::Duration;

use super::message::{Address, Mode};
use super::packets::Data;
use super::spill::Share;
use super::ways::WORTH_A_CALL;
use crate::device::{Copying, Reader, Room};
use crate::error::Error;
use crate::model::Buffer;
use crate::os::Scratch;
use crate::progress::{CopyMark, Engine, Need, RequestId, Turn};
use crate::transport::{Direction, Key, Payload, Post, Rank, Remote, WorkId};

/// A send whose RTS is out.
pub(super) struct Outgoing {
    pub address: Address,
    pub buffer: Buffer<'static>,
    /// The send's request. Once the message has been copied and the send is complete, a detached one with the same
    /// owner.
    pub request: RequestId,
    pub copy: Option<Rc<(Scratch, Share)>>,
    /// A copy from a GPU has its bytes once this has been reached.
    pub filled: CopyMark,
    /// Set once it is being withdrawn. Its request gets this error unless a receive has matched it first.
    pub failure: Option<Error>,
    pub key: Option<Key>,
    pub prompt: bool,
    /// Whether the receiver has sent its last CTS or its FIN, and how many of the parts that it asked for are
    /// unfinished.
    pub receiver_done: bool,
    pub pushes: u8,
}

impl Outgoing {
    #[inline(always)]
    pub fn new(address: Address, buffer: &Buffer<'static>, request: RequestId, mode: Mode) -> Self {
        Self {
            address,
            buffer: buffer.clone(),
            request,
            copy: None,
            filled: CopyMark::default(),
            failure: None,
            key: None,
            prompt: mode.prompt,
            receiver_done: false,
            pushes: 0,
        }
    }

    /// Copies the buffer to `memory`, which is sent in its place. The send ends with that copy.
    pub fn spill(&mut self, memory: (Scratch, Share), engine: &mut Engine) {
        assert!(self.copy.is_none());
        let copy = self.copy.insert(Rc::new(memory));
        // SAFETY: `end_send` lets go of the copy once it is deregistered and no push is left. A GPU's copying keeps it.
        let region = unsafe { copy.0.region().detach() };
        let original = std::mem::replace(&mut self.buffer, region.into());
        if original.is_on_device() {
            engine.follow(Copying::new(&self.buffer, &original).keeping(copy.clone()), Some(self.request));
            self.filled = engine.copies.mark();
        } else {
            original.pack(0, region);
        }
        let requests = &mut engine.requests;
        let detached = requests.create(requests.owner(self.request));
        requests.hold(detached);
        requests.detach(detached);
        requests.release(std::mem::replace(&mut self.request, detached));
    }
}

/// The part of a send that a CTS has asked for.
pub(super) struct Push {
    pub outgoing: u32,
    pub incoming: u32,
    pub at: usize,
    pub end: usize,
    pub key: Option<Key>,
    pub direct: bool,
    /// The payload that a network has taken, and has not finished with.
    pub write: Option<WorkId>,
    /// For a buffer on a GPU, with the offset at which it has started.
    pub reader: Option<Box<(Reader, usize)>>,
    /// When the CTS came, for the trace.
    pub asked: Duration,
}

impl Push {
    /// Starts on a buffer in GPU memory. True if the part is on its way to a room, and needs nothing more.
    #[cold]
    pub fn start_on_device(&mut self, outgoing: &Outgoing, to_room: bool, me: Rank, engine: &mut Engine) -> bool {
        let (to, part) = (outgoing.address.to, outgoing.buffer.part(self.at, self.end - self.at));
        if to_room
            && let Some(key) = self.key.take()
            // SAFETY: the key has come with the CTS, and its receiver keeps the room until the packet that follows the copy.
            && let Some(copy) = unsafe { Room::fill((to != me).then_some(to), key.bytes(), part.clone()) }
        {
            engine.pause_sending(to, copy, Some(outgoing.request));
            engine.send(to, Data { receive: self.incoming, offset: self.at, last: true }, Need::Urgent);
            return true;
        }
        if self.key.is_none() || engine.links.payload_region(to, &part).is_none() {
            self.key = None;
            self.reader = Some(Box::new((Reader::new(part, 1), self.at)));
        }
        engine.note_device_work();
        false
    }

    pub fn push(&mut self, outgoing: &Outgoing, engine: &mut Engine) -> Turn {
        if !engine.copies.have_ended(outgoing.filled) {
            return Turn::Stuck;
        }
        let (to, left) = (outgoing.address.to, self.end - self.at);
        let need = if outgoing.prompt { Need::Answer } else { Need::Delivery };
        let last = Data { receive: self.incoming, offset: self.at, last: true };
        let (most, waiting) = (engine.links.piece(to, self.end), engine.links.is_waiting(to));
        if let Some(key) = self.key.as_ref().filter(|_| waiting.is_none())
            && let Some(region) = engine.links.payload_region(to, &outgoing.buffer)
        {
            match engine.links.send_payload(to, key, region.part(self.at, left)) {
                Post::Done => {
                    engine.ask(to, need);
                    return Turn::Done;
                }
                Post::Pending(id) => {
                    self.write = Some(id);
                    engine.ask(to, Need::for_transfer(left));
                    return Turn::Done;
                }
                Post::NoRoom => {
                    engine.ask_for_room(to);
                    return Turn::Stuck;
                }
                Post::Refused => self.key = None,
            }
        }
        if let (Some(key), Some(region)) = (&self.key, outgoing.buffer.region())
            && (self.direct || waiting == Some(false) && left >= WORTH_A_CALL)
        {
            let len = left.min(engine.links.attributes(to).copy_step);
            match engine.links.copy(
                Direction::Write,
                Remote { peer: to, key, offset: self.at },
                region.part(self.at, len),
            ) {
                Post::Done if len == left => {
                    engine.send(to, last, need);
                    return Turn::Done;
                }
                Post::Done => {
                    self.at += len;
                    return Turn::Moved;
                }
                _ => self.key = None,
            }
        }
        let mut staged = None;
        if outgoing.buffer.is_on_device() {
            let start = || Box::new((Reader::new(outgoing.buffer.part(self.at, left), 1), self.at));
            let (reader, start) = &mut **self.reader.get_or_insert_with(start);
            let Some(bytes) = reader.read(self.at - *start) else {
                engine.note_device_work();
                return Turn::Stuck;
            };
            staged = Some(Buffer::from(bytes));
        }
        // One packet is a turn. A rank that receives too thus answers each in the cell that has just come.
        let (buffer, offset) = staged.as_ref().map_or((&outgoing.buffer, self.at), |staged| (staged, 0));
        let len = most.min(left).min(buffer.len() - offset);
        let header = Data { offset: self.at, last: len == left, ..last }.into();
        if !engine.try_send(to, header, Payload { buffer, offset, len }) {
            engine.ask_for_room(to);
            return Turn::Stuck;
        }
        self.at += len;
        if self.at < self.end {
            return Turn::Moved;
        }
        engine.ask(to, need);
        Turn::Done
    }
}
