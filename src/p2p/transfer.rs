//! The two ends of a rendezvous, and how each moves its part of the bytes.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use slab::Slab;

use super::matching::Envelope;
use super::message::{Address, Mode, Receive, RemoteSend};
use super::packets::{Cts, Data, keyed};
use super::sinks::{SinkState, Sinks};
use super::spill::{Share, Spill};
use super::ways::{Way, Ways};
use crate::device::{Reader, Room, Writer};
use crate::error::Error;
use crate::model::Buffer;
use crate::os::{self, Region, Scratch};
use crate::progress::{Engine, Need, Queues, RequestId, Requests, Turn};
use crate::transport::{Direction, Key, Payload, Post, Rank, Remote, Rights, WorkId};

/// A message this long outgrows a core's own caches, so its two copies through the ring take twice as long as one.
const UNCACHED: usize = 2 << 20;

/// A shorter transfer is not worth a system call, and goes through the ring even to a rank that is outside MPI.
const WORTH_A_CALL: usize = 16 << 10;

/// How long a receiver gives a sender to reach its wait. Two cores move the bytes several times faster than one.
const GRACE: Duration = Duration::from_micros(5);

/// A send whose RTS is out.
pub struct Outgoing {
    pub address: Address,
    pub(super) buffer: Buffer<'static>,
    /// The send's request. Once the message has been copied and the send is complete, a detached one with the same
    /// owner.
    pub request: RequestId,
    pub(super) copy: Option<(Scratch, Share)>,
    /// Set once it is being withdrawn. Its request gets this error unless a receive has matched it first.
    pub(super) failure: Option<Error>,
    pub(super) key: Option<Key>,
    pub(super) prompt: bool,
    /// Whether the receiver has sent its last CTS or its FIN, and how many of the parts that it asked for are
    /// unfinished.
    pub(super) receiver_done: bool,
    pub(super) pushes: u8,
}

impl Outgoing {
    #[inline(always)]
    pub(super) fn new(address: Address, buffer: &Buffer<'static>, request: RequestId, mode: Mode) -> Self {
        let (buffer, prompt) = (buffer.clone(), mode.prompt);
        Self { address, buffer, request, copy: None, failure: None, key: None, prompt, receiver_done: false, pushes: 0 }
    }

    /// Sends `copy` in place of the buffer, and so ends the send.
    pub(super) fn spill(&mut self, copy: (Scratch, Share), requests: &mut Requests) {
        assert!(self.copy.is_none());
        // SAFETY: only `end_send` frees the copy, once it is deregistered and no push is left.
        self.buffer = unsafe { copy.0.region().detach() }.into();
        self.copy = Some(copy);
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
    pub reader: Option<Box<(Reader<'static>, usize)>>,
    /// When the CTS came, for the trace.
    pub asked: Duration,
}

/// A receive that has been matched with an RTS.
pub struct Incoming {
    pub from: Rank,
    pub envelope: Envelope,
    pub(super) receive: Receive,
    pub(super) remote: RemoteSend,
    /// What this rank has still to read or to ask for, and what it wants in all.
    pub(super) own: Range<usize>,
    pub end: usize,
    /// The parts that it has asked for and the sender has not finished.
    pub(super) pushes: u8,
    /// The way that is being timed, if both ranks waited at the start.
    pub(super) way: Option<Way>,
    /// How the sender reaches the buffer: within a node, and over a network.
    pub(super) key: Option<Key>,
    pub(super) sink: Option<u32>,
    pub(super) absent_since: Option<Duration>,
    /// The pending read, which must complete before the receive can end.
    pub(super) read: Option<WorkId>,
    /// For a buffer on a GPU: what gathers its packets, and where a sender on a GPU puts each part.
    pub(super) writer: Writer,
    pub(super) room: Option<Rc<Room>>,
    /// For the trace: when it was matched, and whether a call of the program's has moved some of it.
    pub(super) matched: Duration,
    pub(super) is_exposed: bool,
}

pub struct Transfers {
    pub spill: Spill,
    pub sends: Slab<Outgoing>,
    pub receives: Slab<Incoming>,
    pub(super) pushing: Queues<Push>,
    /// The receives that read for themselves.
    pub(super) pulling: Queues<u32>,
    /// The sends whose payloads a network is moving.
    pub(super) in_flight: Vec<(u32, WorkId)>,
    pub(super) sinks: Sinks,
    pub(super) ways: Ways,
}

impl Transfers {
    pub fn new(spill: Spill, own: Rank) -> Self {
        let (sends, receives, pushing, pulling, in_flight, ways) = Default::default();
        Self { spill, sends, receives, pushing, pulling, in_flight, sinks: Sinks::new(own), ways }
    }

    /// Takes a receive out, and closes its buffer to its sender.
    fn end_receive(&mut self, number: usize, engine: &mut Engine) -> Incoming {
        let incoming = self.receives.remove(number);
        if incoming.way.is_some() {
            self.ways.end(incoming.end, os::now());
        }
        if let Some(key) = &incoming.key {
            engine.links.to(incoming.from).deregister(key);
        }
        if let Some(sink) = incoming.sink {
            self.sinks.close(&mut engine.links, sink);
        }
        incoming
    }

    /// Takes a send out, and closes its buffer to its receiver.
    #[inline(always)]
    fn end_send(&mut self, number: usize, engine: &mut Engine) -> Outgoing {
        let outgoing = self.sends.remove(number);
        self.spill.starved.remove(&(number as u32));
        if let Some(key) = &outgoing.key {
            engine.links.to(outgoing.address.to).deregister(key);
        }
        outgoing
    }

    /// Takes out all transfers with a peer that is gone. Returns the request that each holds.
    pub(super) fn drop_all(&mut self, peer: Rank, engine: &mut Engine) -> Vec<RequestId> {
        self.pulling.remove(peer);
        self.pushing.remove(peer);
        let its_payloads = self.in_flight.extract_if(.., |(send, _)| self.sends[*send as usize].address.to == peer);
        let mut copies: Vec<_> = its_payloads.map(|(_, id)| id).collect();
        let sends: Vec<_> =
            self.sends.iter().filter(|(_, it)| it.address.to == peer).map(|(number, _)| number).collect();
        let receives: Vec<_> =
            self.receives.iter().filter(|(_, it)| it.from == peer).map(|(number, _)| number).collect();
        let mut requests: Vec<_> = sends.into_iter().map(|number| self.end_send(number, engine).request).collect();
        for number in receives {
            let incoming = self.end_receive(number, engine);
            copies.extend(incoming.read);
            requests.push(incoming.receive.request);
        }
        for id in copies {
            // This frees its id.
            let _ = engine.links.check(peer, id);
        }
        requests
    }

    /// Notes that a part which a CTS has asked for has come. The next CTS follows, if the message is longer than a network
    /// or a room takes at once.
    pub(super) fn end_part(&mut self, number: u32, engine: &mut Engine) {
        let incoming = &mut self.receives[number as usize];
        incoming.pushes -= 1;
        if let Some(sink) = incoming.sink.take() {
            self.sinks.close(&mut engine.links, sink);
        }
        if !incoming.own.is_empty() && (incoming.room.is_some() || !engine.links.is_intra_node(incoming.from)) {
            return incoming.clear_rest(number, &mut self.sinks, engine);
        }
        self.try_end_receive(number as usize, engine);
    }

    pub(super) fn end_push(&mut self, send: u32, engine: &mut Engine) {
        self.sends[send as usize].pushes -= 1;
        self.try_end_send(send as usize, engine);
    }

    /// Ends the pushes whose payloads have gone. True if there were any.
    pub(super) fn end_payloads(&mut self, engine: &mut Engine) -> bool {
        let mut in_flight = std::mem::take(&mut self.in_flight);
        let before = in_flight.len();
        in_flight.retain(|&(send, id)| {
            let Outgoing { address: Address { to, .. }, prompt, .. } = self.sends[send as usize];
            let is_pending = engine.links.check(to, id) == Post::Pending(id);
            if !is_pending {
                self.end_push(send, engine);
                engine.ask(to, if prompt { Need::Answer } else { Need::Delivery });
            }
            is_pending
        });
        self.in_flight = in_flight;
        self.in_flight.len() < before
    }

    /// Ends a receive if nothing of it is left to read or to arrive.
    pub(super) fn try_end_receive(&mut self, number: usize, engine: &mut Engine) {
        if self.receives[number].pushes > 0 || !self.receives[number].own.is_empty() {
            return;
        }
        let incoming = self.end_receive(number, engine);
        engine.stats.bytes[usize::from(engine.by_progress_thread)] += incoming.end as u64;
        engine.note_received(incoming.from, incoming.end, incoming.receive.request);
        if engine.is_traced() {
            incoming.trace(engine);
        }
        engine.requests.release(incoming.receive.request);
        self.lower_need_if_idle(incoming.remote.rts.prompt, engine);
    }

    /// Ends a send if its receiver wants no more of it.
    #[unsafe(link_section = ".hot")]
    pub(super) fn try_end_send(&mut self, number: usize, engine: &mut Engine) {
        if !self.sends[number].receiver_done || self.sends[number].pushes > 0 {
            return;
        }
        let outgoing = self.end_send(number, engine);
        engine.requests.release(outgoing.request);
        self.lower_need_if_idle(outgoing.prompt, engine);
    }

    /// After the last transfer, lowers the urgency of unread packets: they hold up no data, unless a `prompt` peer has
    /// more to do. Otherwise every long blocking call would set the progress thread's timer, and the next would cancel
    /// it.
    fn lower_need_if_idle(&self, prompt: bool, engine: &mut Engine) {
        if !prompt && self.sends.is_empty() && self.receives.is_empty() {
            engine.unread.limit(Need::Answer);
        }
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !(self.pushing.is_empty() && self.pulling.is_empty() && self.in_flight.is_empty())
    }

    #[unsafe(link_section = ".hot")]
    pub fn need(&self) -> Need {
        let pushing = self.pushing.iter().map(|(_, pushes)| pushes[0].end);
        let pulling = self.pulling.iter().map(|(_, receives)| self.receives[receives[0] as usize].end);
        let in_flight = self.in_flight.iter().map(|(send, _)| self.sends[*send as usize].buffer.len());
        pushing.chain(pulling).chain(in_flight).map(Need::for_transfer).max().unwrap_or_default()
    }
}

impl Push {
    /// Starts on a buffer in GPU memory. True if the part is on its way to a room, and needs nothing more.
    #[cold]
    pub(super) fn start_on_device(
        &mut self,
        outgoing: &Outgoing,
        to_room: bool,
        me: Rank,
        engine: &mut Engine,
    ) -> bool {
        let (to, part) = (outgoing.address.to, outgoing.buffer.part(self.at, self.end - self.at));
        let room = self.key.take_if(|_| to_room);
        // SAFETY: the key has come with the CTS, and its receiver keeps the room until the packet that follows the copy.
        if let Some(copy) =
            room.and_then(|key| unsafe { Room::fill((to != me).then_some(to), key.bytes(), part.clone()) })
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

    pub(super) fn push(&mut self, outgoing: &Outgoing, engine: &mut Engine) -> Turn {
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

impl Incoming {
    #[inline(always)]
    pub(super) fn new(
        from: Rank,
        envelope: Envelope,
        receive: Receive,
        remote: RemoteSend,
        end: usize,
        matched: Duration,
    ) -> Self {
        let (pushes, way, key, sink, absent_since, read, writer, room, is_exposed) = Default::default();
        Self {
            from,
            envelope,
            receive,
            remote,
            own: 0..end,
            end,
            pushes,
            way,
            key,
            sink,
            absent_since,
            read,
            writer,
            room,
            matched,
            is_exposed,
        }
    }

    pub(super) fn can_read(&self) -> bool {
        self.remote.key.is_some() && self.receive.buffer.region().is_some()
    }

    /// Takes bytes that a CTS has asked for. None stand for a part that has gone another way.
    #[inline(always)]
    pub(super) fn store(&mut self, at: usize, bytes: Region, engine: &mut Engine) {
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
    fn trace(&self, engine: &Engine) {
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

    pub(super) fn is_halved(&self) -> bool {
        self.way == Some(Way::Halves)
    }

    /// Whether the sender should move the rest.
    pub(super) fn is_for_sender(&self, engine: &Engine, me: Rank) -> bool {
        // Where ranks share CPUs, the two are not running at once, and one copy beats two.
        let alone = self.from == me || engine.is_oversubscribed() || !engine.links.is_intra_node(self.from);
        let waits = || self.remote.rts.blocking || engine.links.is_waiting(self.from) == Some(true);
        // In an exchange both cores have work, so each does best to read its own message.
        let reads_own = self.remote.rts.is_exchange && self.end >= UNCACHED && !engine.by_progress_thread;
        !self.can_read() || !alone && !reads_own && waits()
    }

    fn cts(&self, number: u32, start: usize) -> Cts {
        Cts { send: self.remote.rts.send, receive: number, start, partial: !self.own.is_empty(), ..Cts::default() }
    }

    pub(super) fn send_cts(&mut self, number: u32, part: Range<usize>, is_half: bool, engine: &mut Engine) {
        let (from, wanted) = (self.from, self.receive.buffer.region().map(|region| region.part(0, self.end)));
        self.key = self.key.take().or_else(|| engine.links.register(wanted?, Rights::Write(from)));
        self.pushes += 1;
        let header = Cts { direct: is_half, partial: is_half, ..self.cts(number, part.start) };
        engine.send_bytes(from, header, &mut keyed(part.end, self.key.as_ref()), Need::for_transfer(self.end));
    }

    /// Asks the sender for all that is left, or for as much as a room or one payload of a network takes.
    pub(super) fn clear_rest(&mut self, number: u32, sinks: &mut Sinks, engine: &mut Engine) {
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

    pub(super) fn pull(&mut self, engine: &mut Engine, me: Rank) -> Turn {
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
