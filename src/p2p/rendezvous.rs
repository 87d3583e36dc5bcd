//! Messages that wait at their sender until they are matched. Whichever side is present then moves the bytes.
//!
//! The receiver reads them from the sender's memory for as long as the sender is away. Once the sender waits, it is
//! granted the rest: it pipelines that through the ring while the receiver waits too, and writes it directly otherwise.
//! Two ranks that both wait may instead copy half each, directly, where that has been faster than the ring.

use std::ops::Range;
use std::time::Duration;

use slab::Slab;

use super::spill::Spill;
use super::ways::{WORTH_HALVING, Way, Ways};
use super::{Address, Body, Envelope, Message, Mode, P2p, Receive, kind};
use crate::error::Result;
use crate::model::Buffer;
use crate::os::{self, Scratch};
use crate::progress::{Engine, Need, Queues, RequestId, Turn};
use crate::transport::{Header, Key, Moved, Packet, Payload, Rank};

/// An offer's flag: its sender is waiting for it.
const SENDER_WAITS: u8 = 1;
/// An offer's flag: its sender has more to do once it is taken, even if it is away.
const PROMPT: u8 = 2;
/// An offer's flag: its send must not complete unless it is matched.
const SYNCHRONOUS: u8 = 4;
/// A grant's flags: write directly even to a rank that waits; and another grant or a `TAKEN` will follow.
const DIRECT: u8 = 1;
const NOT_ALL: u8 = 2;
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
pub struct Offer {
    pub number: u32,
    key: Option<Key>,
    flags: u8,
}

impl Offer {
    pub fn name(from: Rank, number: u32) -> u64 {
        u64::from(from) << 32 | u64::from(number)
    }

    /// Lets the send complete without a receive, as an eager one would. False if it is synchronous.
    pub fn decline(self, from: Rank, engine: &mut Engine) -> bool {
        if self.flags & SYNCHRONOUS == 0 {
            engine.send(from, control(kind::TAKEN, self.number), &[], Need::Delivery);
        }
        self.flags & SYNCHRONOUS == 0
    }
}

/// A send that has been offered.
pub struct Outflow {
    pub address: Address,
    pub buffer: Buffer,
    /// `None` once the message has been copied, and its send is complete.
    pub request: Option<RequestId>,
    copy: Option<Scratch>,
    /// Whether it waits only for lack of credit, and may yet be copied.
    pub starved: bool,
    exposed: Option<Key>,
    prompt: bool,
    /// Whether the receiver has said its last word, and how many of its grants are unfinished.
    settled: bool,
    grants: u8,
}

/// The part of an outflow that its sender has been granted.
struct Grant {
    outflow: u32,
    intake: u32,
    at: usize,
    end: usize,
    key: Option<Key>,
    direct: bool,
}

/// A receive that has been matched with an offer.
pub struct Intake {
    pub from: Rank,
    pub envelope: Envelope,
    receive: Receive,
    offer: Offer,
    /// What this rank has still to read or to grant, and what it wants in all.
    own: Range<usize>,
    pub end: usize,
    /// The grants that the sender has not finished.
    grants: u8,
    /// The way that is being timed, if both ranks waited at the start.
    way: Option<Way>,
    exposed: Option<Key>,
    absent_since: Option<Duration>,
    /// Whether a read is under way, and so must be seen through.
    reading: bool,
}

pub struct Transfers {
    pub spill: Spill,
    pub outflows: Slab<Outflow>,
    pub intakes: Slab<Intake>,
    pushing: Queues<Grant>,
    /// The intakes that have not been granted.
    pulling: Queues<u32>,
    ways: Ways,
}

impl Transfers {
    pub fn new(spill_limit: usize) -> Self {
        let (outflows, intakes, pushing, pulling, ways) = Default::default();
        Self { spill: Spill::new(spill_limit), outflows, intakes, pushing, pulling, ways }
    }
    /// Ends an intake if nothing of it is left to read or to arrive.
    fn try_end_intake(&mut self, number: usize, engine: &mut Engine) {
        if self.intakes[number].grants > 0 || !self.intakes[number].own.is_empty() {
            return;
        }
        let intake = self.intakes.remove(number);
        intake.way.inspect(|_| self.ways.end(intake.end, os::now()));
        intake.exposed.inspect(|&key| engine.links.to(intake.from).withdraw(key));
        engine.tally.bytes[usize::from(engine.by_helper)] += intake.end as u64;
        engine.requests.release(intake.receive.request);
        self.calm_down(intake.offer.flags & PROMPT != 0, engine);
    }

    /// Ends an outflow if its receiver wants no more of it.
    fn try_end_outflow(&mut self, number: usize, engine: &mut Engine) {
        if !self.outflows[number].settled || self.outflows[number].grants > 0 {
            return;
        }
        let outflow = self.outflows.remove(number);
        outflow.exposed.inspect(|&key| engine.links.to(outflow.address.to).withdraw(key));
        outflow.request.inspect(|&request| engine.requests.release(request));
        outflow.copy.into_iter().for_each(|copy| self.spill.release(copy));
        self.calm_down(outflow.prompt, engine);
    }

    /// After the last transfer, its unread packets hold up no data, unless a `prompt` peer has more to do.
    /// Without this, every long blocking call would set the helper's timer, and the next would take it back.
    fn calm_down(&self, prompt: bool, engine: &mut Engine) {
        if !prompt && self.outflows.is_empty() && self.intakes.is_empty() {
            engine.calm_asks();
        }
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !(self.pushing.is_empty() && self.pulling.is_empty())
    }

    pub fn need(&self) -> Need {
        let pushing = self.pushing.iter().map(|(_, grants)| grants[0].end);
        let pulling = self.pulling.iter().map(|(_, intakes)| self.intakes[intakes[0] as usize].end);
        pushing.chain(pulling).map(Need::for_transfer).max().unwrap_or_default()
    }
}

/// A length and a key.
fn parse(packet: Packet) -> Result<(usize, Option<Key>)> {
    let [len, address, token] = packet.words()?;
    Ok((len as usize, Key::from_words([address, token])))
}

fn control(kind: u8, number: u32) -> Header {
    Header { kind, b: number, ..Header::default() }
}

impl P2p {
    /// `starved` is for a message that lacks only credit, and tells whether to copy it at once.
    pub(super) fn offer(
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
        let outflow = Outflow {
            address,
            buffer,
            request,
            copy,
            starved,
            exposed,
            prompt: mode.prompt,
            settled: false,
            grants: 0,
        };
        let number = self.transfers.outflows.insert(outflow) as u32;
        self.transfers.spill.is_due |= starved;
        if let Some(request) = request {
            self.engine.requests.hold(request);
            *self.engine.requests.offer(request) = number;
        }
        let flags = [
            (SENDER_WAITS, mode.blocking && request.is_some()),
            (PROMPT, mode.prompt),
            (SYNCHRONOUS, mode.synchronous),
        ];
        let flags = flags.into_iter().map(|(flag, holds)| if holds { flag } else { 0 }).sum();
        let ([address, token], header) =
            (Key::to_words(exposed), Header { flags, ..envelope.header(kind::OFFER, number) });
        self.engine.send(to, header, &[len as u64, address, token], Need::for_transfer(len));
    }

    /// Copies the messages that wait for credit, as far as there is room, and so completes their sends.
    /// Tells whether there were any.
    pub fn spill(&mut self) -> bool {
        let (Transfers { spill, outflows, .. }, mut any) = (&mut self.transfers, false);
        if !std::mem::take(&mut spill.is_due) {
            return false;
        }
        for (_, outflow) in outflows.iter_mut().filter(|(_, outflow)| outflow.starved) {
            let Some(copy) = spill.copy(&outflow.buffer) else { break };
            (outflow.buffer, outflow.starved) = (copy.region().into(), false);
            outflow.copy = Some(copy);
            outflow.request.take().inspect(|&request| self.engine.requests.release(request));
            (self.accounts[outflow.address.to as usize].spills, any) = (true, true);
        }
        any
    }

    pub(super) fn on_offer(&mut self, packet: Packet) -> Result<()> {
        let (Packet { from, header, .. }, (len, key)) = (packet, parse(packet)?);
        let offer = Offer { number: header.d as u32, key, flags: header.flags };
        let envelope = Envelope::of(header);
        if from == self.rank && key.is_some() {
            // No kernel checks what a rank reads of its own memory.
            let own = self.transfers.outflows.get(offer.number as usize);
            ensure!(
                own.is_some_and(|own| (own.exposed, own.buffer.len()) == (key, len)),
                Intern,
                "an offer of no message"
            );
        }
        match self.posted.take(envelope) {
            Some(receive) => self.accept(from, envelope, len, offer, receive),
            None => self.keep(envelope, Message { from, len, body: Body::Offer(offer) }),
        }
        Ok(())
    }

    pub(super) fn accept(&mut self, from: Rank, envelope: Envelope, len: usize, offer: Offer, receive: Receive) {
        let end = self.record_match(envelope, len, &receive);
        let intake = Intake {
            from,
            envelope,
            receive,
            offer,
            own: 0..end,
            end,
            grants: 0,
            way: None,
            exposed: None,
            absent_since: None,
            reading: false,
        };
        let (transfers, engine) = (&mut self.transfers, &mut self.engine);
        let for_sender = intake.is_for_sender(engine, self.rank);
        let both_wait =
            for_sender && intake.can_read() && engine.has_waiters() && !engine.by_helper && end >= WORTH_HALVING;
        let way = both_wait.then(|| transfers.ways.begin(end, os::now()));
        let number = transfers.intakes.insert(Intake { way, ..intake });
        let intake = &mut transfers.intakes[number];
        if end == 0 {
            intake.tell_taken(engine);
            return transfers.try_end_intake(number, engine);
        }
        if intake.is_halved() {
            // A rank takes the same half whichever way the data goes, so that each half stays in one cache.
            let middle = (end / 2).next_multiple_of(4096);
            let (own, theirs) = if self.rank < from { (0..middle, middle..end) } else { (middle..end, 0..middle) };
            intake.grant(number as u32, theirs, DIRECT | NOT_ALL, engine);
            intake.own = own;
        } else if for_sender {
            return intake.grant_rest(number as u32, engine);
        }
        transfers.pulling.push(from, number as u32);
        engine.raise(Need::for_transfer(end));
    }

    fn outflow(&mut self, packet: Packet) -> Result<&mut Outflow> {
        let outflow = self.transfers.outflows.get_mut(packet.header.b as usize);
        let outflow = outflow.filter(|outflow| outflow.address.to == packet.from && !outflow.settled);
        outflow.ok_or_else(|| error!(Intern, "an answer to a message that was not offered"))
    }

    pub(super) fn on_grant(&mut self, packet: Packet) -> Result<()> {
        let (Header { flags, b, c, d, .. }, (end, key)) = (packet.header, parse(packet)?);
        let outflow = self.outflow(packet)?;
        ensure!((d as usize) < end && end <= outflow.buffer.len(), Intern, "a grant outside its message");
        (outflow.settled, outflow.grants) = (flags & NOT_ALL == 0, outflow.grants.saturating_add(1));
        outflow.starved = false;
        let key = key.filter(|_| outflow.buffer.region().is_some());
        self.transfers.pushing.push(
            packet.from,
            Grant { outflow: b, intake: c as u32, at: d as usize, end, key, direct: flags & DIRECT != 0 },
        );
        self.engine.raise(Need::for_transfer(end));
        Ok(())
    }

    pub(super) fn on_taken(&mut self, packet: Packet) -> Result<()> {
        let outflow = self.outflow(packet)?;
        outflow.settled = true;
        if let Some(request) = outflow.request {
            self.engine.requests.outcome(request).cancelled |= packet.header.a == 1;
        }
        self.transfers.try_end_outflow(packet.header.b as usize, &mut self.engine);
        Ok(())
    }

    pub(super) fn on_data(&mut self, Packet { from, header, payload }: Packet) -> Result<()> {
        let (number, at) = (header.b as usize, header.c as usize);
        let fits = |intake: &&Intake| {
            intake.from == from && intake.grants > 0 && at <= intake.end && payload.len() <= intake.end - at
        };
        let intake = self.transfers.intakes.get(number).filter(fits);
        intake.ok_or_else(|| error!(Intern, "bytes that were not granted"))?.receive.buffer.unpack(at, payload);
        if header.a == 1 {
            self.transfers.intakes[number].grants -= 1;
            self.transfers.try_end_intake(number, &mut self.engine);
        }
        Ok(())
    }

    pub(super) fn cancel_offer(&mut self, request: RequestId) {
        let number = *self.engine.requests.offer(request);
        let outflow = self.transfers.outflows.get_mut(number as usize);
        if let Some(outflow) = outflow.filter(|outflow| outflow.request == Some(request) && !outflow.settled) {
            outflow.starved = false;
            self.engine.send(outflow.address.to, control(kind::CANCEL, number), &[], Need::Answer);
        }
    }

    pub(super) fn on_cancel(&mut self, Packet { from, header, .. }: Packet) {
        if self.unexpected.remove(Offer::name(from, header.b)).is_some() {
            self.engine.send(from, Header { a: 1, ..control(kind::TAKEN, header.b) }, &[], Need::None);
        }
    }

    /// Gives the first transfer to and from each peer a turn.
    pub(super) fn move_transfers(&mut self) -> bool {
        let (transfers, engine) = (&mut self.transfers, &mut self.engine);
        let mut pushing = std::mem::take(&mut transfers.pushing);
        let pushed = pushing.serve(|_, grant| {
            let outflow = &mut transfers.outflows[grant.outflow as usize];
            let turn = grant.push(outflow, engine);
            if turn == Turn::Done {
                outflow.grants -= 1;
                transfers.try_end_outflow(grant.outflow as usize, engine);
            }
            turn
        });
        transfers.pushing = pushing;
        if transfers.pulling.is_empty() {
            return pushed;
        }
        let mut pulling = std::mem::take(&mut transfers.pulling);
        let pulled = pulling.serve(|_, &mut number| {
            let intake = &mut transfers.intakes[number as usize];
            let keeps_half = intake.is_halved() && intake.can_read() && engine.has_waiters() && !engine.by_helper;
            if !intake.reading && !keeps_half && intake.is_for_sender(engine, self.rank) {
                intake.grant_rest(number, engine);
                return Turn::Done;
            }
            let turn = intake.pull(engine, self.rank);
            if turn == Turn::Done {
                intake.tell_taken(engine);
                transfers.try_end_intake(number as usize, engine);
            }
            turn
        });
        transfers.pulling = pulling;
        pushed | pulled
    }
}

impl Grant {
    fn push(&mut self, outflow: &Outflow, engine: &mut Engine) -> Turn {
        let (to, left) = (outflow.address.to, self.end - self.at);
        let need = if outflow.prompt { Need::Answer } else { Need::Delivery };
        let last = Header { a: 1, c: self.at as u64, ..control(kind::DATA, self.intake) };
        let link = engine.links.to(to);
        let (most, waiting) = (link.piece(to, self.end), link.is_waiting(to));
        if let (Some(key), Some(region)) = (self.key, outflow.buffer.region())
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
            let header = Header { a: (self.at + len == self.end).into(), c: self.at as u64, ..last };
            if !engine.try_send(to, header, Payload { buffer: &outflow.buffer, offset: self.at, len }) {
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

impl Intake {
    fn can_read(&self) -> bool {
        self.offer.key.is_some() && self.receive.buffer.region().is_some()
    }

    fn is_halved(&self) -> bool {
        self.way == Some(Way::Halves)
    }

    /// Whether the sender should move the rest.
    fn is_for_sender(&self, engine: &mut Engine, me: Rank) -> bool {
        // Where ranks share CPUs, the two are not running at once, and one copy beats two.
        let alone = self.from == me || engine.is_crowded() || !engine.links.shm.reaches(self.from);
        let waits = |engine: &mut Engine| engine.links.to(self.from).is_waiting(self.from) == Some(true);
        !self.can_read() || !alone && (self.offer.flags & SENDER_WAITS != 0 || waits(engine))
    }

    fn grant(&mut self, number: u32, part: Range<usize>, flags: u8, engine: &mut Engine) {
        let (from, wanted) = (self.from, self.receive.buffer.region().map(|region| region.part(0, self.end)));
        self.exposed = self.exposed.or_else(|| engine.links.to(from).expose(from, wanted?, true));
        self.grants += 1;
        let header =
            Header { flags, c: number.into(), d: part.start as u64, ..control(kind::GRANT, self.offer.number) };
        let [address, token] = Key::to_words(self.exposed);
        engine.send(from, header, &[part.end as u64, address, token], Need::for_transfer(self.end));
    }

    fn grant_rest(&mut self, number: u32, engine: &mut Engine) {
        let rest = std::mem::take(&mut self.own);
        self.grant(number, rest, 0, engine);
    }

    fn pull(&mut self, engine: &mut Engine, me: Rank) -> Turn {
        let local = engine.links.shm.reaches(self.from);
        let untouched = self.own.len() == self.end && self.end >= WORTH_A_CALL;
        if local && untouched && self.from != me && !engine.is_crowded() && !engine.by_helper {
            let now = os::now();
            if now - *self.absent_since.get_or_insert(now) < GRACE {
                return Turn::Stuck;
            }
        }
        let (key, region) = self.offer.key.zip(self.receive.buffer.region()).expect("it can read");
        let into = region.part(self.own.start, self.own.len().min(if local { STEP } else { usize::MAX }));
        let moved = engine.links.to(self.from).read(self.from, key, self.own.start, into);
        self.reading = moved == Moved::Pending;
        match moved {
            Moved::Bytes(len) => self.own.start += len,
            Moved::Pending => return Turn::Stuck,
            Moved::Refused => self.offer.key = None,
        }
        if self.own.is_empty() { Turn::Done } else { Turn::Moved }
    }

    fn tell_taken(&self, engine: &mut Engine) {
        let need = if self.offer.flags & PROMPT == 0 { Need::Delivery } else { Need::Answer };
        engine.send(self.from, control(kind::TAKEN, self.offer.number), &[], need);
    }
}
