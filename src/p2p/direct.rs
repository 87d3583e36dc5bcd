//! Long messages over a network whose receive was posted first. The receiver offers its buffer in an RTR, and the sender
//! writes there at once. That takes no round trip, and on an RDMA device none of the receiver's CPU.
//!
//! A receive makes no offer if a wildcard could come between it and its message. The rendezvous then serves, as it does
//! for a message that has crossed its RTR.

use super::incoming::Incoming;
use super::matching::{ANY, Envelope};
use super::message::{Address, Mode, Receive, RemoteSend};
use super::offers::Offer;
use super::outgoing::Outgoing;
use super::packets::{Direct, Revoke, Rtr, Rts};
use super::sinks::{Revocation, SinkState};
use super::state::P2p;
use crate::error::{Error, Result};
use crate::model::Buffer;
use crate::os::Region;
use crate::progress::{Need, RequestId};
use crate::transport::{Header, Key, MAY_COALESCE, Packet, Placed, Post, Rank};

/// No network has sinks for less, so that a short message need not ask.
const SHORTEST: usize = 4096;
/// A receive looks at all that are ahead of it, and makes no offer behind more than these.
const MAX_AHEAD: usize = 256;

impl P2p {
    /// Whether `len` bytes from or for another node are worth a sink.
    #[inline(always)]
    pub fn is_worth_a_sink(&self, len: usize) -> bool {
        len >= SHORTEST
            && self.engine.links.network.as_ref().is_some_and(|network| len >= network.attributes().min_copy)
    }

    /// Whether a poll before this send could find an offer for it.
    #[inline(always)]
    pub fn may_find_offer(&self, address: Address, len: usize) -> bool {
        self.is_worth_a_sink(len) && !self.engine.links.is_intra_node(address.to) && !self.offers.has_sink(address)
    }

    /// Starts a receive into contiguous memory that only `from` can match.
    #[inline(never)]
    pub fn receive_from(&mut self, from: Rank, pattern: Envelope, memory: Region<'static>, request: RequestId) {
        let is_here = self.probe(pattern).is_some();
        let Some(sink) = (if is_here { None } else { self.offer(from, pattern, memory) }) else {
            return self.receive_into(pattern, memory, request);
        };
        self.engine.requests.hold(request);
        self.posted.push(pattern, Receive { buffer: memory.into(), request, sink: Some(sink).into() });
    }

    fn offer(&mut self, from: Rank, envelope: Envelope, memory: Region<'static>) -> Option<u32> {
        let (engine, sinks) = (&mut self.engine, &mut self.transfers.sinks);
        let is_on_network = !engine.links.is_intra_node(from) && !engine.links.is_inter_job(from);
        // A message in fragments is matched only at its end, and a revocation is still to be answered.
        let is_unsettled =
            self.partial_of.get(from).is_some() || sinks.revocations.iter().any(|it| it.envelope == envelope);
        if !is_on_network
            || envelope.tag == ANY
            || is_unsettled
            || !engine.takes_second_paths
            || self.posted.len() > MAX_AHEAD
        {
            return None;
        }
        // To cancel the receive takes the sender's answer, and to fill it may take polls here.
        let sender = sinks.senders.entry(from);
        let answers =
            *sender.has_progress_thread.get_or_insert_with(|| engine.links.to(from).has_progress_thread(from));
        if !answers || !engine.settings.async_progress || sender.wastes_offers {
            return None;
        }
        let (seen, mut ahead) = (sender.seen, sinks.early.iter().filter(|early| early.0 == envelope).count() as u32);
        for (pattern, _) in self.posted.iter().filter(|(pattern, _)| pattern.accepts(envelope)) {
            if pattern != envelope {
                return None;
            }
            ahead += 1;
        }
        let into = memory.part(0, memory.len().min(engine.links.attributes(from).max_copy));
        let sink = sinks.open(&mut engine.links, from, into, SinkState::Offered(envelope))?;
        let words = [u64::from(seen) | u64::from(ahead) << 32, into.len() as u64].map(u64::to_le_bytes);
        let mut payload = [words.as_flattened(), sinks.table[sink as usize].key.bytes()].concat();
        let Envelope { context, source, tag } = envelope;
        let header = Header::from(Rtr { tag, context, sink, source }).with_flags(MAY_COALESCE);
        engine.send_bytes(from, header, &mut payload, Need::None);
        Some(sink)
    }

    pub(super) fn on_rtr(&mut self, Packet { from, header, payload }: Packet) -> Result<()> {
        let (Rtr { tag, context, sink, source }, bytes) = (header.into(), payload.to_vec());
        let parsed = bytes.split_first_chunk::<16>().and_then(|(words, key)| Some((words, Key::new(key)?)));
        let (words, key) = parsed.ok_or_else(|| error!(Intern, "an RTR without a key"))?;
        let [counts, room] = [0, 1].map(|at| u64::from_le_bytes(words.as_chunks().0[at]));
        let address = Address { to: from, envelope: Envelope { context, source, tag } };
        self.offers.add(address, counts as u32, (counts >> 32) as u32, Offer { sink, room: room as usize, key });
        Ok(())
    }

    /// Sends a message to the sink that has been offered for it. False if it must go another way.
    pub(super) fn send_direct(
        &mut self,
        offer: Offer,
        address: Address,
        buffer: &Buffer<'static>,
        mode: Mode,
        request: RequestId,
    ) -> bool {
        let (to, len) = (address.to, buffer.len());
        let Some(bytes) = buffer.region().filter(|_| len <= offer.room && self.is_worth_a_sink(len)) else {
            return false;
        };
        let need = match self.engine.links.send_payload(to, &offer.key, bytes) {
            Post::NoRoom | Post::Refused => return false,
            Post::Done if mode.prompt => Need::Answer,
            Post::Done => Need::Delivery,
            Post::Pending(id) => {
                let outgoing =
                    Outgoing { receiver_done: true, pushes: 1, ..Outgoing::new(address, buffer, request, mode) };
                self.engine.requests.hold(request);
                let number = self.transfers.sends.insert(outgoing) as u32;
                self.transfers.in_flight.push((number, id));
                Need::for_transfer(len)
            }
        };
        self.engine.send(to, Header::from(Direct { sink: offer.sink, len }).with_flags(MAY_COALESCE), need);
        true
    }

    /// Matches the receive of an offered sink with its message of `len` bytes. Returns the number of the transfer.
    fn begin_direct(&mut self, from: Rank, sink: u32, envelope: Envelope, len: usize) -> u32 {
        let receive =
            self.posted.take_where(envelope, |receive| receive.sink.get() == Some(sink)).expect("it is posted");
        self.note_left_posted(envelope, &receive);
        self.note_arrived(from, envelope);
        self.record_match(envelope, len, &receive);
        let remote = RemoteSend { rts: Rts::default(), key: None, arrived: self.engine.stamp().as_nanos() as u64 };
        let incoming = Incoming::new(from, envelope, receive, remote, len, self.engine.stamp());
        let number =
            self.transfers.receives.insert(Incoming { own: len..len, pushes: 1, sink: Some(sink), ..incoming }) as u32;
        self.transfers.sinks.set_state(sink, SinkState::Matched(number));
        number
    }

    fn sink_state(&self, from: Rank, sink: u32, len: usize) -> Option<SinkState> {
        self.transfers.sinks.table.get(sink as usize).filter(|it| it.from == from && len <= it.room).map(|it| it.state)
    }

    pub(super) fn on_direct(&mut self, Packet { from, header, .. }: Packet) -> Result<()> {
        let Direct { sink, len } = header.into();
        self.count_arrival(from, len);
        match self.sink_state(from, sink, len) {
            Some(SinkState::Offered(envelope)) => {
                self.begin_direct(from, sink, envelope, len);
                self.engine.links.to(from).expect_payload(sink);
            }
            Some(SinkState::Early) => {
                self.transfers.sinks.early.retain(|early| early.1 != sink);
                self.transfers.sinks.table.remove(sink as usize);
            }
            _ => bail!(Intern, "a message for a sink that was not offered"),
        }
        Ok(())
    }

    pub(super) fn on_placed(&mut self, Packet { from, header, .. }: Packet) -> Result<()> {
        let Placed { sink, len } = header.into();
        let number = match self.sink_state(from, sink, len) {
            Some(SinkState::Offered(envelope)) => {
                let number = self.begin_direct(from, sink, envelope, len);
                self.transfers.sinks.set_state(sink, SinkState::Early);
                self.transfers.sinks.early.push((envelope, sink));
                number
            }
            Some(SinkState::Matched(number)) => {
                self.transfers.sinks.table.remove(sink as usize);
                number
            }
            _ => bail!(Intern, "a payload that nothing has asked for"),
        };
        self.transfers.receives[number as usize].sink = None;
        self.transfers.end_part(number, &mut self.engine);
        Ok(())
    }

    /// Counts the beginning of a message of `len` bytes.
    #[inline]
    pub(super) fn count_arrival(&mut self, from: Rank, len: usize) {
        if !self.engine.links.is_intra_node(from) {
            let is_long = self.is_worth_a_sink(len);
            let sender = self.transfers.sinks.senders.entry(from);
            sender.seen = sender.seen.wrapping_add(1);
            sender.wastes_offers &= !is_long;
        }
    }

    /// Takes the receive for an eager message of `len` bytes out of the queue.
    #[inline]
    pub(super) fn take_posted(&mut self, envelope: Envelope, len: usize) -> Option<Receive> {
        let mut receive = self.posted.take(envelope)?;
        self.note_left_posted(envelope, &receive);
        if let Some(sink) = receive.sink.take() {
            let from = self.transfers.sinks.table[sink as usize].from;
            self.transfers.sinks.senders.entry(from).wastes_offers = !self.is_worth_a_sink(len);
            self.transfers.sinks.close(&mut self.engine.links, sink);
        }
        Some(receive)
    }

    /// Keeps a revocation from ending a later receive that has the same request.
    #[inline]
    pub(super) fn note_left_posted(&mut self, envelope: Envelope, receive: &Receive) {
        for revocation in &mut self.transfers.sinks.revocations {
            revocation.request.take_if(|request| (revocation.envelope, *request) == (envelope, receive.request));
        }
    }

    /// Whether a posted receive must stay until its sender has dropped some offers. If so, it asks for that, and the
    /// receive is then cancelled, or fails with `error`.
    pub(super) fn must_revoke(&mut self, envelope: Envelope, request: RequestId, error: Option<&Error>) -> bool {
        let sinks = &mut self.transfers.sinks;
        let Some(to) = sinks.sender_of(envelope) else { return false };
        if !sinks.revocations.iter().any(|it| (it.envelope, it.request) == (envelope, Some(request))) {
            sinks.revocations.push_back(Revocation { envelope, request: Some(request), error: error.cloned() });
            let Envelope { context, source, tag } = envelope;
            self.engine.send(to, Revoke { tag, context, source, is_answer: false }, Need::Answer);
        }
        true
    }

    pub(super) fn on_revoke(&mut self, Packet { from, header, .. }: Packet) -> Result<()> {
        let question @ Revoke { tag, context, source, is_answer } = header.into();
        let envelope = Envelope { context, source, tag };
        if !is_answer {
            self.offers.revoke(Address { to: from, envelope });
            self.engine.send(from, Revoke { is_answer: true, ..question }, Need::Delivery);
            return Ok(());
        }
        let sinks = &mut self.transfers.sinks;
        let at = sinks.revocations.iter().position(|it| it.envelope == envelope);
        let revocation = at
            .and_then(|at| sinks.revocations.remove(at))
            .ok_or_else(|| error!(Intern, "an answer to no revocation"))?;
        sinks.revoke(&mut self.engine.links, from, Some(envelope));
        match revocation {
            Revocation { request: Some(request), error: Some(error), .. } => self.fail_requests(&[request], &error),
            Revocation { request: Some(request), .. } => self.cancel(request),
            Revocation { request: None, .. } => {}
        }
        Ok(())
    }

    /// Frees the sink of a receive that has been unposted with no message.
    pub(super) fn discard(&mut self, envelope: Envelope, mut receive: Receive) -> RequestId {
        self.note_left_posted(envelope, &receive);
        if let Some(sink) = receive.sink.take() {
            self.transfers.sinks.close(&mut self.engine.links, sink);
        }
        receive.request
    }
}
