//! The receiver's end of a rendezvous: reading the bytes itself, or asking the sender for them.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::matching::Envelope;
use super::message::{Receive, RemoteSend};
use super::packets::{Cts, Way, keyed};
use super::sinks::{SinkState, Sinks};
use super::ways::{WORTH_A_CALL, WORTH_CHOOSING};
use crate::device::{Room, Writer};
use crate::os::{self, Region};
use crate::progress::{Engine, Need, Turn};
use crate::transport::{Direction, Key, Post, Rank, Remote, Rights, WorkId};

/// How long a receiver gives a sender to reach its wait. Two cores move the bytes several times faster than one.
const GRACE: Duration = Duration::from_micros(5);

/// A receive that has been matched with an RTS.
pub(super) struct Incoming {
    pub from: Rank,
    pub envelope: Envelope,
    pub receive: Receive,
    pub remote: RemoteSend,
    /// What this rank has still to read or to ask for, and what it wants in all.
    pub own: Range<usize>,
    pub end: usize,
    /// The parts that it has asked for and the sender has not finished.
    pub pushes: u8,
    /// The way that has been chosen, if there was a choice.
    pub way: Option<Way>,
    /// How the sender reaches the buffer: within a node, and over a network.
    pub key: Option<Key>,
    pub sink: Option<u32>,
    pub absent_since: Option<Duration>,
    /// The pending read, which must complete before the receive can end.
    pub read: Option<WorkId>,
    /// For a buffer on a GPU: what gathers its packets, and where a sender on a GPU puts each part.
    pub writer: Writer,
    pub room: Option<Rc<Room>>,
    /// For the trace: when it was matched, and whether a call of the program's has moved some of it.
    pub matched: Duration,
    pub is_exposed: bool,
}

impl Incoming {
    #[inline(always)]
    pub fn new(
        from: Rank,
        envelope: Envelope,
        receive: Receive,
        remote: RemoteSend,
        end: usize,
        matched: Duration,
    ) -> Self {
        Self {
            from,
            envelope,
            receive,
            remote,
            own: 0..end,
            end,
            pushes: 0,
            way: None,
            key: None,
            sink: None,
            absent_since: None,
            read: None,
            writer: Writer::default(),
            room: None,
            matched,
            is_exposed: false,
        }
    }

    pub fn can_read(&self) -> bool {
        self.remote.key.is_some() && self.receive.buffer.region().is_some()
    }

    /// Takes bytes that a CTS has asked for. No bytes at all mean that the part is in the room.
    #[inline(always)]
    pub fn store(&mut self, at: usize, bytes: Region, engine: &mut Engine) {
        let (Receive { buffer, request, .. }, end) = (&self.receive, self.asked_end());
        let Some(room) = self.room.as_ref().filter(|_| bytes.is_empty()) else {
            return engine.store(&mut self.writer, (buffer, end), at, bytes, Some(*request));
        };
        let copy = room.empty(buffer.part(at, end - at));
        if self.own.is_empty() {
            engine.follow(copy.into(), Some(*request));
        } else {
            // The next CTS names the same room.
            engine.pause_sending(self.from, copy, None);
        }
    }

    /// Where the part ends that was asked for last, for a receive that reads nothing itself.
    fn asked_end(&self) -> usize {
        if self.own.is_empty() { self.end } else { self.own.start }
    }

    #[cold]
    pub fn trace(&self, engine: &Engine) {
        let RemoteSend { rts, key, arrived } = &self.remote;
        crate::trace::moved(crate::trace::Moved {
            peer: self.from,
            len: self.end,
            by_progress_thread: !self.is_exposed,
            since: Some(self.matched),
            unclaimed: if self.envelope.is_users() {
                self.matched - Duration::from_nanos(*arrived)
            } else {
                Duration::ZERO
            },
            holds_sender: rts.blocking,
            is_copied_twice: engine.links.is_intra_node(self.from)
                && !self.receive.buffer.is_on_device()
                && !(key.is_some() && self.can_read()),
        });
    }

    /// Whether the message is long, could go either way, and both ranks are there for it.
    pub fn has_choice(&self, engine: &Engine, me: Rank) -> bool {
        let is_present = if self.remote.rts.is_exchange {
            self.from != me && engine.links.is_intra_node(self.from) && !engine.is_oversubscribed()
        } else {
            engine.has_waiters() && self.is_for_sender(engine, me)
        };
        self.end >= WORTH_CHOOSING && self.can_read() && !engine.by_progress_thread && is_present
    }

    pub fn is_halved(&self) -> bool {
        self.way == Some(Way::Direct) && !self.remote.rts.is_exchange
    }

    /// Whether the sender should move the rest.
    pub fn is_for_sender(&self, engine: &Engine, me: Rank) -> bool {
        // Where ranks share CPUs, each filling of a ring waits for the scheduler, and an inbox has little room for each sender.
        let is_cramped = engine.is_oversubscribed() && !engine.links.has_lane(self.from);
        let alone = self.from == me || is_cramped || !engine.links.is_intra_node(self.from);
        let waits = || self.remote.rts.blocking || engine.links.is_waiting(self.from) == Some(true);
        let reads_own = self.way == Some(Way::Direct) && self.remote.rts.is_exchange && !engine.by_progress_thread;
        !self.can_read() || !alone && !reads_own && waits()
    }

    fn cts(&self, number: u32, start: usize) -> Cts {
        Cts { send: self.remote.rts.send, receive: number, start, partial: !self.own.is_empty(), ..Cts::default() }
    }

    pub fn send_cts(&mut self, number: u32, part: Range<usize>, is_half: bool, engine: &mut Engine) {
        let (from, wanted) = (self.from, self.receive.buffer.region().map(|region| region.part(0, self.end)));
        self.key = self.key.take().or_else(|| engine.links.register(wanted?, Rights::Write(from)));
        self.pushes += 1;
        let header = Cts { direct: is_half, partial: is_half, ..self.cts(number, part.start) };
        engine.send_bytes(from, header, &mut keyed(part.end, self.key.as_ref()), Need::for_transfer(self.end));
    }

    /// Asks the sender for all that is left, or for as much as a room or one payload of a network takes.
    pub fn clear_rest(&mut self, number: u32, sinks: &mut Sinks, engine: &mut Engine) {
        if self.remote.rts.on_device && self.room.is_none() {
            self.room = Room::new(&self.receive.buffer.part(0, self.end));
        }
        if let Some(room) = &self.room {
            let start = self.own.start;
            self.own.start = self.end.min(start + room.capacity());
            self.pushes += 1;
            let header = Cts { to_room: true, ..self.cts(number, start) };
            let mut payload = keyed(self.own.start, Key::new(&room.key()).as_ref());
            return engine.send_bytes(self.from, header, &mut payload, Need::Urgent);
        }
        if engine.links.is_intra_node(self.from) {
            let rest = std::mem::take(&mut self.own);
            return self.send_cts(number, rest, false, engine);
        }
        let (from, start, attributes) = (self.from, self.own.start, engine.links.attributes(self.from));
        let len = self.own.len().min(attributes.max_copy);
        if self.sink.is_none()
            && len >= attributes.min_copy
            && let Some(region) = engine.links.payload_region(from, &self.receive.buffer)
        {
            self.sink = sinks.open(&mut engine.links, from, region.part(start, len), SinkState::Matched(number));
        }
        self.own.start = self.own.end;
        if let Some(sink) = self.sink {
            self.own.start = start + len;
            engine.links.to(from).expect_payload(sink);
        }
        self.pushes += 1;
        let header = self.cts(number, start);
        let mut payload = keyed(self.own.start, self.sink.map(|sink| &sinks.table[sink as usize].key));
        engine.send_bytes(from, header, &mut payload, Need::for_transfer(self.end));
    }

    pub fn pull(&mut self, engine: &mut Engine, me: Rank) -> Turn {
        let local = engine.links.is_intra_node(self.from);
        let untouched = self.own.len() == self.end && self.end >= WORTH_A_CALL;
        if local && untouched && self.from != me && !engine.is_oversubscribed() && !engine.by_progress_thread {
            let now = os::now();
            if now - *self.absent_since.get_or_insert(now) < GRACE {
                return Turn::Stuck;
            }
        }
        let (key, region) = self.remote.key.as_ref().zip(self.receive.buffer.region()).expect("it can read");
        let into = region.part(self.own.start, self.own.len().min(engine.links.attributes(self.from).copy_step));
        let remote = Remote { peer: self.from, key, offset: self.own.start };
        let post = match self.read.take() {
            Some(id) => engine.links.check(self.from, id),
            None => engine.links.copy(Direction::Read, remote, into),
        };
        match post {
            Post::Done => self.own.start += into.len(),
            Post::Pending(id) => {
                self.read = Some(id);
                return Turn::Stuck;
            }
            Post::NoRoom => return Turn::Stuck,
            Post::Refused => self.remote.key = None,
        }
        if self.own.is_empty() { Turn::Done } else { Turn::Moved }
    }
}
