//! Messages that wait at their sender until they are matched. Whichever side is present then moves the bytes.
//!
//! The receiver reads them from the sender's memory for as long as the sender is away. Once the sender waits, a
//! CTS asks it for the rest: it pipelines that through the ring while the receiver waits too, and writes it directly otherwise.
//! Two ranks that both wait may instead copy half each, directly, where that has been faster than the ring.

use std::ops::Range;
use std::time::Duration;

use slab::Slab;

use super::packets::{Cancel, Cts, Data, Fin, Rts};
use super::spill::Spill;
use super::ways::{WORTH_HALVING, Way, Ways};
use super::{Address, Body, Envelope, Message, Mode, P2p, Receive};
use crate::error::Result;
use crate::model::Buffer;
use crate::os::{self, Scratch};
use crate::progress::{Engine, Need, Queues, RequestId, Turn};
use crate::transport::{Key, Moved, Packet, Payload, Rank};

/// The bytes of one direct copy. The library is locked meanwhile.
const STEP: usize = 512 << 10;
/// The most packets of one transfer in a turn.
const PACKETS: usize = 8;
/// Less than this goes through the ring even to a rank that is away.
const WORTH_A_CALL: usize = 16 << 10;
/// How long a receiver gives a sender to reach its wait. Two cores move the bytes several times faster than one.
const GRACE: Duration = Duration::from_micros(5);

/// What a receiver knows of a message that waits.
#[derive(Clone, Copy)]
pub struct RemoteSend {
    pub rts: Rts,
    key: Option<Key>,
}

impl RemoteSend {
    pub fn name(from: Rank, number: u32) -> u64 {
        u64::from(from) << 32 | u64::from(number)
    }

    /// Lets the send complete without a receive, as an eager one would. False if it is synchronous.
    pub fn decline(self, from: Rank, engine: &mut Engine) -> bool {
        if !self.rts.synchronous {
            engine.send(from, Fin { send: self.rts.send, cancelled: false }, &[], Need::Delivery);
        }
        !self.rts.synchronous
    }
}

/// A send whose RTS is out.
pub struct Outgoing {
    pub address: Address,
    pub buffer: Buffer,
    /// `None` once the message has been copied, and its send is complete.
    pub request: Option<RequestId>,
    copy: Option<Scratch>,
    /// Whether it waits only for lack of credit, and may yet be copied.
    pub starved: bool,
    exposed: Option<Key>,
    prompt: bool,
    /// Whether the receiver has said its last word, and how many of the parts that it has asked for are unfinished.
    settled: bool,
    pushes: u8,
}

/// The part of a send that a CTS has asked for.
struct Push {
    outgoing: u32,
    incoming: u32,
    at: usize,
    end: usize,
    key: Option<Key>,
    direct: bool,
}

/// A receive that has been matched with an RTS.
pub struct Incoming {
    pub from: Rank,
    pub envelope: Envelope,
    receive: Receive,
    remote: RemoteSend,
    /// What this rank has still to read or to ask for, and what it wants in all.
    own: Range<usize>,
    pub end: usize,
    /// The parts that it has asked for and the sender has not finished.
    pushes: u8,
    /// The way that is being timed, if both ranks waited at the start.
    way: Option<Way>,
    exposed: Option<Key>,
    absent_since: Option<Duration>,
    /// Whether a read is under way, and so must be seen through.
    reading: bool,
}

pub struct Transfers {
    pub spill: Spill,
    pub sends: Slab<Outgoing>,
    pub receives: Slab<Incoming>,
    pushing: Queues<Push>,
    /// The receives that read for themselves.
    pulling: Queues<u32>,
    ways: Ways,
}

impl Transfers {
    pub fn new(spill_limit: usize) -> Self {
        let (sends, receives, pushing, pulling, ways) = Default::default();
        Self { spill: Spill::new(spill_limit), sends, receives, pushing, pulling, ways }
    }
    /// Ends a receive if nothing of it is left to read or to arrive.
    fn try_end_receive(&mut self, number: usize, engine: &mut Engine) {
        if self.receives[number].pushes > 0 || !self.receives[number].own.is_empty() {
            return;
        }
        let incoming = self.receives.remove(number);
        incoming.way.inspect(|_| self.ways.end(incoming.end, os::now()));
        incoming.exposed.inspect(|&key| engine.links.to(incoming.from).withdraw(key));
        engine.tally.bytes[usize::from(engine.by_helper)] += incoming.end as u64;
        engine.requests.release(incoming.receive.request);
        self.calm_down(incoming.remote.rts.prompt, engine);
    }

    /// Ends a send if its receiver wants no more of it.
    fn try_end_send(&mut self, number: usize, engine: &mut Engine) {
        if !self.sends[number].settled || self.sends[number].pushes > 0 {
            return;
        }
        let outgoing = self.sends.remove(number);
        outgoing.exposed.inspect(|&key| engine.links.to(outgoing.address.to).withdraw(key));
        outgoing.request.inspect(|&request| engine.requests.release(request));
        outgoing.copy.into_iter().for_each(|copy| self.spill.release(copy));
        self.calm_down(outgoing.prompt, engine);
    }

    /// After the last transfer, its unread packets hold up no data, unless a `prompt` peer has more to do.
    /// Without this, every long blocking call would set the helper's timer, and the next would take it back.
    fn calm_down(&self, prompt: bool, engine: &mut Engine) {
        if !prompt && self.sends.is_empty() && self.receives.is_empty() {
            engine.calm_asks();
        }
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !(self.pushing.is_empty() && self.pulling.is_empty())
    }

    pub fn need(&self) -> Need {
        let pushing = self.pushing.iter().map(|(_, pushes)| pushes[0].end);
        let pulling = self.pulling.iter().map(|(_, receives)| self.receives[receives[0] as usize].end);
        pushing.chain(pulling).map(Need::for_transfer).max().unwrap_or_default()
    }
}

/// A length and a key.
fn parse(packet: Packet) -> Result<(usize, Option<Key>)> {
    let [len, address, token] = packet.words()?;
    Ok((len as usize, Key::from_words([address, token])))
}

impl P2p {
    /// `starved` is for a message that lacks only credit, and tells whether to copy it at once.
    pub(super) fn send_rts(
        &mut self,
        address: Address,
        buffer: &Buffer,
        mode: Mode,
        request: RequestId,
        starved: Option<bool>,
    ) {
        let Address { to, envelope } = address;
        let copy = starved.filter(|&at_once| at_once).and_then(|_| self.transfers.spill.copy(buffer));
        let buffer = copy.as_ref().map_or_else(|| buffer.clone(), |copy| copy.region().into());
        let (len, request, starved) =
            (buffer.len(), copy.is_none().then_some(request), starved.is_some() && copy.is_none());
        // The receiver must not read memory that a copy may yet stand in for.
        let exposed =
            buffer.region().filter(|_| !starved).and_then(|region| self.engine.links.to(to).expose(to, region, false));
        let outgoing = Outgoing {
            address,
            buffer,
            request,
            copy,
            starved,
            exposed,
            prompt: mode.prompt,
            settled: false,
            pushes: 0,
        };
        let number = self.transfers.sends.insert(outgoing) as u32;
        self.transfers.spill.is_due |= starved;
        if let Some(request) = request {
            self.engine.requests.hold(request);
            *self.engine.requests.rendezvous(request) = number;
        }
        let (Envelope { context, source, tag }, [address, token]) = (envelope, Key::to_words(exposed));
        let (blocking, prompt, synchronous) = (mode.blocking && request.is_some(), mode.prompt, mode.synchronous);
        let header = Rts { tag, context, send: number, source, blocking, prompt, synchronous };
        self.engine.send(to, header, &[len as u64, address, token], Need::for_transfer(len));
    }

    /// Copies the messages that wait for credit, as far as there is room, and so completes their sends.
    /// Tells whether there were any.
    pub fn spill(&mut self) -> bool {
        let (Transfers { spill, sends, .. }, mut any) = (&mut self.transfers, false);
        if !std::mem::take(&mut spill.is_due) {
            return false;
        }
        for (_, outgoing) in sends.iter_mut().filter(|(_, outgoing)| outgoing.starved) {
            let Some(copy) = spill.copy(&outgoing.buffer) else { break };
            (outgoing.buffer, outgoing.starved) = (copy.region().into(), false);
            outgoing.copy = Some(copy);
            outgoing.request.take().inspect(|&request| self.engine.requests.release(request));
            (self.accounts[outgoing.address.to as usize].spills, any) = (true, true);
        }
        any
    }

    pub(super) fn on_rts(&mut self, packet: Packet) -> Result<()> {
        let (Packet { from, header, .. }, (len, key)) = (packet, parse(packet)?);
        let remote = RemoteSend { rts: header.into(), key };
        let envelope = remote.rts.envelope();
        if from == self.rank && key.is_some() {
            // No kernel checks what a rank reads of its own memory.
            let own = self.transfers.sends.get(remote.rts.send as usize);
            ensure!(
                own.is_some_and(|own| (own.exposed, own.buffer.len()) == (key, len)),
                Intern,
                "an RTS of no message"
            );
        }
        match self.posted.take(envelope) {
            Some(receive) => self.accept(from, envelope, len, remote, receive),
            None => self.keep(envelope, Message { from, len, body: Body::Rts(remote) }),
        }
        Ok(())
    }

    pub(super) fn accept(&mut self, from: Rank, envelope: Envelope, len: usize, remote: RemoteSend, receive: Receive) {
        let end = self.record_match(envelope, len, &receive);
        let incoming = Incoming {
            from,
            envelope,
            receive,
            remote,
            own: 0..end,
            end,
            pushes: 0,
            way: None,
            exposed: None,
            absent_since: None,
            reading: false,
        };
        let (transfers, engine) = (&mut self.transfers, &mut self.engine);
        let for_sender = incoming.is_for_sender(engine, self.rank);
        let both_wait =
            for_sender && incoming.can_read() && engine.has_waiters() && !engine.by_helper && end >= WORTH_HALVING;
        let way = both_wait.then(|| transfers.ways.begin(end, os::now()));
        let number = transfers.receives.insert(Incoming { way, ..incoming });
        let incoming = &mut transfers.receives[number];
        if end == 0 {
            incoming.send_fin(engine);
            return transfers.try_end_receive(number, engine);
        }
        if incoming.is_halved() {
            // A rank takes the same half whichever way the data goes, so that each half stays in one cache.
            let middle = (end / 2).next_multiple_of(4096);
            let (own, theirs) = if self.rank < from { (0..middle, middle..end) } else { (middle..end, 0..middle) };
            incoming.send_cts(number as u32, theirs, true, engine);
            incoming.own = own;
        } else if for_sender {
            return incoming.clear_rest(number as u32, engine);
        }
        transfers.pulling.push(from, number as u32);
        engine.raise(Need::for_transfer(end));
    }

    fn outgoing(&mut self, to: Rank, send: u32) -> Result<&mut Outgoing> {
        let outgoing = self.transfers.sends.get_mut(send as usize);
        let outgoing = outgoing.filter(|outgoing| outgoing.address.to == to && !outgoing.settled);
        outgoing.ok_or_else(|| error!(Intern, "an answer to no RTS"))
    }

    pub(super) fn on_cts(&mut self, packet: Packet) -> Result<()> {
        let (Cts { send, receive, start, direct, partial }, (end, key)) = (packet.header.into(), parse(packet)?);
        let outgoing = self.outgoing(packet.from, send)?;
        ensure!(start < end && end <= outgoing.buffer.len(), Intern, "a CTS outside its message");
        (outgoing.settled, outgoing.pushes) = (!partial, outgoing.pushes.saturating_add(1));
        outgoing.starved = false;
        let key = key.filter(|_| outgoing.buffer.region().is_some());
        self.transfers
            .pushing
            .push(packet.from, Push { outgoing: send, incoming: receive, at: start, end, key, direct });
        self.engine.raise(Need::for_transfer(end));
        Ok(())
    }

    pub(super) fn on_fin(&mut self, packet: Packet) -> Result<()> {
        let Fin { send, cancelled } = packet.header.into();
        let outgoing = self.outgoing(packet.from, send)?;
        outgoing.settled = true;
        if let Some(request) = outgoing.request {
            self.engine.requests.outcome(request).cancelled |= cancelled;
        }
        self.transfers.try_end_send(send as usize, &mut self.engine);
        Ok(())
    }

    pub(super) fn on_data(&mut self, Packet { from, header, payload }: Packet) -> Result<()> {
        let Data { receive, offset: at, last } = header.into();
        let number = receive as usize;
        let fits = |incoming: &&Incoming| {
            incoming.from == from && incoming.pushes > 0 && at <= incoming.end && payload.len() <= incoming.end - at
        };
        let incoming = self.transfers.receives.get(number).filter(fits);
        incoming.ok_or_else(|| error!(Intern, "bytes that no CTS has asked for"))?.receive.buffer.unpack(at, payload);
        if last {
            self.transfers.receives[number].pushes -= 1;
            self.transfers.try_end_receive(number, &mut self.engine);
        }
        Ok(())
    }

    pub(super) fn cancel_send(&mut self, request: RequestId) {
        let number = *self.engine.requests.rendezvous(request);
        let outgoing = self.transfers.sends.get_mut(number as usize);
        if let Some(outgoing) = outgoing.filter(|outgoing| outgoing.request == Some(request) && !outgoing.settled) {
            outgoing.starved = false;
            self.engine.send(outgoing.address.to, Cancel { send: number }, &[], Need::Answer);
        }
    }

    pub(super) fn on_cancel(&mut self, Packet { from, header, .. }: Packet) {
        let Cancel { send } = header.into();
        if self.unexpected.remove(RemoteSend::name(from, send)).is_some() {
            self.engine.send(from, Fin { send, cancelled: true }, &[], Need::None);
        }
    }

    /// Gives the first transfer to and from each peer a turn.
    pub(super) fn move_transfers(&mut self) -> bool {
        let (transfers, engine) = (&mut self.transfers, &mut self.engine);
        let mut pushing = std::mem::take(&mut transfers.pushing);
        let pushed = pushing.serve(|_, push| {
            let outgoing = &mut transfers.sends[push.outgoing as usize];
            let turn = push.push(outgoing, engine);
            if turn == Turn::Done {
                outgoing.pushes -= 1;
                transfers.try_end_send(push.outgoing as usize, engine);
            }
            turn
        });
        transfers.pushing = pushing;
        if transfers.pulling.is_empty() {
            return pushed;
        }
        let mut pulling = std::mem::take(&mut transfers.pulling);
        let pulled = pulling.serve(|_, &mut number| {
            let incoming = &mut transfers.receives[number as usize];
            let keeps_half = incoming.is_halved() && incoming.can_read() && engine.has_waiters() && !engine.by_helper;
            if !incoming.reading && !keeps_half && incoming.is_for_sender(engine, self.rank) {
                incoming.clear_rest(number, engine);
                return Turn::Done;
            }
            let turn = incoming.pull(engine, self.rank);
            if turn == Turn::Done {
                incoming.send_fin(engine);
                transfers.try_end_receive(number as usize, engine);
            }
            turn
        });
        transfers.pulling = pulling;
        pushed | pulled
    }
}

impl Push {
    fn push(&mut self, outgoing: &Outgoing, engine: &mut Engine) -> Turn {
        let (to, left) = (outgoing.address.to, self.end - self.at);
        let need = if outgoing.prompt { Need::Answer } else { Need::Delivery };
        let last = Data { receive: self.incoming, offset: self.at, last: true };
        let link = engine.links.to(to);
        let (most, waiting) = (link.piece(to, self.end), link.is_waiting(to));
        if let (Some(key), Some(region)) = (self.key, outgoing.buffer.region())
            && waiting.is_none_or(|waiting| self.direct || !waiting && left >= WORTH_A_CALL)
        {
            let len = if waiting.is_some() { left.min(STEP) } else { left };
            match link.write(to, key, self.at, region.part(self.at, len)) {
                Moved::Bytes(len) if len == left => {
                    engine.send(to, last, &[], need);
                    return Turn::Done;
                }
                Moved::Bytes(len) => {
                    self.at += len;
                    return Turn::Moved;
                }
                Moved::Pending => {
                    engine.ask_again(to, Need::Answer);
                    return Turn::Stuck;
                }
                Moved::Refused => self.key = None,
            }
        }
        for count in 0..PACKETS {
            let len = most.min(self.end - self.at);
            let header = Data { offset: self.at, last: self.at + len == self.end, ..last }.into();
            if !engine.try_send(to, header, Payload { buffer: &outgoing.buffer, offset: self.at, len }) {
                engine.ask_again(to, Need::Answer);
                return if count == 0 { Turn::Stuck } else { Turn::Moved };
            }
            self.at += len;
            if self.at == self.end {
                engine.ask(to, need);
                return Turn::Done;
            }
        }
        Turn::Moved
    }
}

impl Incoming {
    fn can_read(&self) -> bool {
        self.remote.key.is_some() && self.receive.buffer.region().is_some()
    }

    fn is_halved(&self) -> bool {
        self.way == Some(Way::Halves)
    }

    /// Whether the sender should move the rest.
    fn is_for_sender(&self, engine: &mut Engine, me: Rank) -> bool {
        // Where ranks share CPUs, the two are not running at once, and one copy beats two.
        let alone = self.from == me || engine.is_oversubscribed() || !engine.links.shm.reaches(self.from);
        let waits = |engine: &mut Engine| engine.links.to(self.from).is_waiting(self.from) == Some(true);
        !self.can_read() || !alone && (self.remote.rts.blocking || waits(engine))
    }

    fn send_cts(&mut self, number: u32, part: Range<usize>, is_half: bool, engine: &mut Engine) {
        let (from, wanted) = (self.from, self.receive.buffer.region().map(|region| region.part(0, self.end)));
        self.exposed = self.exposed.or_else(|| engine.links.to(from).expose(from, wanted?, true));
        self.pushes += 1;
        let header =
            Cts { send: self.remote.rts.send, receive: number, start: part.start, direct: is_half, partial: is_half };
        let [address, token] = Key::to_words(self.exposed);
        engine.send(from, header, &[part.end as u64, address, token], Need::for_transfer(self.end));
    }

    fn clear_rest(&mut self, number: u32, engine: &mut Engine) {
        let rest = std::mem::take(&mut self.own);
        self.send_cts(number, rest, false, engine);
    }

    fn pull(&mut self, engine: &mut Engine, me: Rank) -> Turn {
        let local = engine.links.shm.reaches(self.from);
        let untouched = self.own.len() == self.end && self.end >= WORTH_A_CALL;
        if local && untouched && self.from != me && !engine.is_oversubscribed() && !engine.by_helper {
            let now = os::now();
            if now - *self.absent_since.get_or_insert(now) < GRACE {
                return Turn::Stuck;
            }
        }
        let (key, region) = self.remote.key.zip(self.receive.buffer.region()).expect("it can read");
        let into = region.part(self.own.start, self.own.len().min(if local { STEP } else { usize::MAX }));
        let moved = engine.links.to(self.from).read(self.from, key, self.own.start, into);
        self.reading = moved == Moved::Pending;
        match moved {
            Moved::Bytes(len) => self.own.start += len,
            Moved::Pending => return Turn::Stuck,
            Moved::Refused => self.remote.key = None,
        }
        if self.own.is_empty() { Turn::Done } else { Turn::Moved }
    }

    fn send_fin(&self, engine: &mut Engine) {
        let need = if self.remote.rts.prompt { Need::Answer } else { Need::Delivery };
        engine.send(self.from, Fin { send: self.remote.rts.send, cancelled: false }, &[], need);
    }
}
