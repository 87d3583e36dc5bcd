//! Messages that wait at their sender until they are matched. Whichever side is present then moves the bytes.
//!
//! The receiver reads them from the sender's memory for as long as the sender is away. Once the sender waits, a CTS
//! asks it for the rest. It pipelines that through the ring while the receiver waits too, and otherwise writes directly.
//! Two ranks that both wait may instead copy half each, directly, where that has been faster than the ring. In an
//! exchange neither has time to help the other, so they use the ring, or each reads for itself if that has been faster.
//!
//! Over a network the receiver reads if it can. Otherwise its CTS names a sink, and the sender's bytes go there. Between
//! the GPUs of a node it names a room.

use super::incoming::Incoming;
use super::matching::Envelope;
use super::message::{Address, Body, Message, Mode, Receive, RemoteSend};
use super::outgoing::{Outgoing, Push};
use super::packets::{Cancel, Cts, Data, Fin, Rts, keyed, parse_keyed};
use super::sinks::{Sink, SinkState};
use super::state::P2p;
use super::transfers::Transfers;
use super::ways::WORTH_CHOOSING;
use crate::error::Result;
use crate::model::Buffer;
use crate::os;
use crate::progress::{Need, RequestId, Turn};
use crate::transport::{Packet, Rank, Rights};

impl P2p {
    /// Starts a rendezvous. `starved` is given for a message that lacks only credit, and says whether to copy it at
    /// once.
    pub(super) fn send_rts(
        &mut self,
        address: Address,
        buffer: &Buffer<'static>,
        mode: Mode,
        request: RequestId,
        starved: Option<bool>,
    ) {
        let Address { to, envelope } = address;
        let copy = if starved == Some(true) { self.transfers.spill.reserve(buffer.len()) } else { None };
        let (len, starved) = (buffer.len(), starved.is_some() && copy.is_none());
        let mut outgoing = Outgoing::new(address, buffer, request, mode);
        self.engine.requests.hold(request);
        if let Some(copy) = copy {
            outgoing.spill(copy, &mut self.engine);
        }
        // The receiver must not read the buffer of a starved send, which a copy may yet replace, nor a copy that a GPU
        // has yet to fill.
        let readable = outgoing.buffer.region().filter(|_| !starved && !buffer.is_on_device());
        outgoing.key = readable.and_then(|region| self.engine.links.register(region, Rights::Read(to)));
        let on_device = outgoing.buffer.device_address().is_some()
            && !starved
            && self.engine.links.is_intra_node(to)
            && !self.engine.links.is_inter_job(to);
        let mut payload = keyed(len, outgoing.key.as_ref());
        let blocking = mode.blocking && outgoing.copy.is_none();
        let number = self.transfers.sends.insert(outgoing) as u32;
        if starved {
            self.transfers.spill.starved.insert(number);
        }
        *self.engine.requests.rendezvous(request) = number;
        let Envelope { context, source, tag } = envelope;
        let Mode { prompt, synchronous, .. } = mode;
        let (is_exchange, exchange_way) = (self.expects_long_message(), self.transfers.ways.of_exchange(len));
        let header = Rts {
            tag,
            context,
            send: number,
            source,
            blocking,
            prompt,
            synchronous,
            on_device,
            is_exchange,
            exchange_way,
        };
        self.engine.send_bytes(to, header, &mut payload, Need::for_transfer(len));
    }

    fn expects_long_message(&self) -> bool {
        !self.transfers.receives.is_empty() || self.posted.newest().is_some_and(|it| it.buffer.len() >= WORTH_CHOOSING)
    }

    /// Copies the messages that wait for credit, as far as there is room, and so completes their sends.
    /// Tells whether there were any.
    pub fn spill(&mut self) -> bool {
        let (Transfers { spill, sends, .. }, mut any) = (&mut self.transfers, false);
        while let Some(&number) = spill.starved.first() {
            let outgoing = &mut sends[number as usize];
            let Some(copy) = spill.reserve(outgoing.buffer.len()) else { break };
            spill.starved.pop_first();
            outgoing.spill(copy, &mut self.engine);
            self.accounts.entry(outgoing.address.to).spills = true;
            any = true;
        }
        any
    }

    /// Whether sends to `peer` that lack credit are copied at once.
    pub fn is_spilling(&self, peer: Rank) -> bool {
        self.accounts.get(peer).spills
    }

    pub(super) fn on_rts(&mut self, packet: Packet) -> Result<()> {
        let (Packet { from, header, .. }, (len, key)) = (packet, parse_keyed(packet.payload)?);
        let remote = RemoteSend { rts: header.into(), key, arrived: self.engine.stamp().as_nanos() as u64 };
        let envelope = remote.rts.envelope();
        self.note_arrived(from, envelope);
        self.count_arrival(from, len);
        if !remote.rts.synchronous && self.limits.is_short(len, self.engine.links.is_intra_node(from)) {
            self.grant_credit(from, len);
        }

        match self.posted.take(envelope) {
            Some(receive) => {
                self.note_left_posted(envelope, &receive);
                self.accept(from, envelope, len, remote, receive);
            }
            None => self.keep(envelope, Message { from, len, body: Body::Rts(remote) }),
        }
        Ok(())
    }

    pub(super) fn accept(
        &mut self,
        from: Rank,
        envelope: Envelope,
        len: usize,
        remote: RemoteSend,
        mut receive: Receive,
    ) {
        let end = self.record_match(envelope, len, &receive);
        let offered = receive.sink.take();
        let mut incoming = Incoming::new(from, envelope, receive, remote, end, self.engine.stamp());
        let (transfers, engine) = (&mut self.transfers, &mut self.engine);
        if incoming.has_choice(engine, self.rank) {
            incoming.way = Some(transfers.ways.begin(from, &incoming.remote.rts, end, os::now()));
        }
        let for_sender = incoming.is_for_sender(engine, self.rank);
        let number = transfers.receives.insert(incoming);
        let incoming = &mut transfers.receives[number];
        if let Some(sink) = offered {
            let Sink { room, state, .. } = transfers.sinks.table[sink as usize];
            if for_sender && (1..=room).contains(&end) && state != SinkState::Revoked {
                transfers.sinks.set_state(sink, SinkState::Matched(number as u32));
                incoming.sink = Some(sink);
            } else {
                transfers.sinks.close(&mut engine.links, sink);
            }
        }
        if end == 0 {
            incoming.remote.rts.send_fin(incoming.from, engine);
            return transfers.try_end_receive(number, engine);
        }
        if incoming.is_halved() {
            // A rank takes the same half whichever way the data goes, so that each half stays in one cache.
            let middle = (end / 2).next_multiple_of(4096);
            let (own, theirs) = if self.rank < from { (0..middle, middle..end) } else { (middle..end, 0..middle) };
            incoming.send_cts(number as u32, theirs, true, engine);
            incoming.own = own;
        } else if for_sender {
            return incoming.clear_rest(number as u32, &mut transfers.sinks, engine);
        }
        transfers.pulling.push(from, number as u32);
        engine.raise(Need::for_transfer(end));
    }

    fn outgoing(&mut self, to: Rank, send: u32) -> Result<&mut Outgoing> {
        let outgoing = self.transfers.sends.get_mut(send as usize);
        let outgoing = outgoing.filter(|outgoing| outgoing.address.to == to && !outgoing.receiver_done);
        outgoing.ok_or_else(|| error!(Intern, "an answer to no RTS"))
    }

    pub(super) fn on_cts(&mut self, packet: Packet) -> Result<()> {
        let (Cts { send, receive, start, direct, partial, to_room }, (end, key)) =
            (packet.header.into(), parse_keyed(packet.payload)?);
        let outgoing = self.outgoing(packet.from, send)?;
        ensure!(start < end && end <= outgoing.buffer.len(), Intern, "a CTS outside its message");
        outgoing.receiver_done = !partial;
        outgoing.pushes = outgoing.pushes.saturating_add(1);
        self.transfers.spill.starved.remove(&send);
        // The peer is receiving, and each further copy would cost it a round trip.
        self.accounts.entry(packet.from).spills = false;
        let (asked, write, reader) = (self.engine.stamp(), None, None);
        let mut push = Push { outgoing: send, incoming: receive, at: start, end, key, direct, write, reader, asked };
        let outgoing = &self.transfers.sends[send as usize];
        if outgoing.buffer.is_on_device() && push.start_on_device(outgoing, to_room, self.rank, &mut self.engine) {
            self.transfers.end_push(send, &mut self.engine);
            return Ok(());
        }
        self.transfers.pushing.push(packet.from, push);
        self.engine.raise(Need::for_transfer(end));
        Ok(())
    }

    pub(super) fn on_fin(&mut self, packet: Packet) -> Result<()> {
        let Fin { send, cancelled } = packet.header.into();
        let outgoing = self.outgoing(packet.from, send)?;
        outgoing.receiver_done = true;
        let request = outgoing.request;
        match outgoing.failure.take() {
            Some(error) if cancelled => self.engine.requests.abort(request, &error),
            _ => self.engine.requests.outcome(request).cancelled |= cancelled,
        }
        self.transfers.try_end_send(send as usize, &mut self.engine);
        Ok(())
    }

    pub(super) fn on_data(&mut self, Packet { from, header, payload }: Packet) -> Result<()> {
        let Data { receive, offset: at, last } = header.into();
        let number = receive as usize;
        let fits = |incoming: &&mut Incoming| {
            incoming.from == from && incoming.pushes > 0 && at <= incoming.end && payload.len() <= incoming.end - at
        };
        let incoming = self.transfers.receives.get_mut(number).filter(fits);
        let incoming = incoming.ok_or_else(|| error!(Intern, "bytes that no CTS has asked for"))?;
        self.engine.note_buffer(incoming.receive.request);
        incoming.store(at, payload, &mut self.engine);
        incoming.is_exposed |= !self.engine.by_progress_thread && !payload.is_empty();
        if last {
            self.transfers.end_part(receive, &mut self.engine);
        }
        Ok(())
    }

    pub(super) fn cancel_send(&mut self, request: RequestId) {
        let number = *self.engine.requests.rendezvous(request);
        let outgoing = self.transfers.sends.get_mut(number as usize);
        if let Some(outgoing) = outgoing.filter(|outgoing| outgoing.request == request && !outgoing.receiver_done) {
            self.transfers.spill.starved.remove(&number);
            self.engine.send(outgoing.address.to, Cancel { send: number }, Need::Answer);
        }
    }

    pub(super) fn on_cancel(&mut self, Packet { from, header, .. }: Packet) {
        let Cancel { send } = header.into();
        if let Some((envelope, message)) = self.unexpected.remove(RemoteSend::name(from, send)) {
            if let Body::Synchronous(..) = message.body {
                self.count_received(from, 1, message.len);
            }
            // End the message's arrow in the trace here, so that a later message does not get it.
            self.note_matched(envelope, None);
            self.engine.send(from, Fin { send, cancelled: true }, Need::None);
        }
    }

    /// Gives the first transfer to and from each peer a turn.
    pub(super) fn move_transfers(&mut self) -> bool {
        let (transfers, engine) = (&mut self.transfers, &mut self.engine);
        let mut pushing = std::mem::take(&mut transfers.pushing);
        let mut pushed = pushing.serve(|_, push| {
            let outgoing = &mut transfers.sends[push.outgoing as usize];
            engine.note_buffer(outgoing.request);
            let turn = push.push(outgoing, engine);
            if turn == Turn::Done {
                if engine.is_traced() {
                    crate::trace::pushed(outgoing.address.to, push.end, push.asked, engine.by_progress_thread);
                }
                match push.write {
                    Some(id) => transfers.in_flight.push((push.outgoing, id)),
                    None => transfers.end_push(push.outgoing, engine),
                }
            }
            turn
        });
        transfers.pushing = pushing;
        if !transfers.in_flight.is_empty() {
            pushed |= transfers.end_payloads(engine);
        }
        if transfers.pulling.is_empty() {
            return pushed;
        }
        let mut pulling = std::mem::take(&mut transfers.pulling);
        let pulled = pulling.serve(|_, &mut number| {
            let incoming = &mut transfers.receives[number as usize];
            let keeps_half =
                incoming.is_halved() && incoming.can_read() && engine.has_waiters() && !engine.by_progress_thread;
            if incoming.read.is_none() && !keeps_half && incoming.is_for_sender(engine, self.rank) {
                incoming.clear_rest(number, &mut transfers.sinks, engine);
                return Turn::Done;
            }
            incoming.is_exposed |= !engine.by_progress_thread;
            engine.note_buffer(incoming.receive.request);
            let turn = incoming.pull(engine, self.rank);
            if turn == Turn::Done {
                incoming.remote.rts.send_fin(incoming.from, engine);
                transfers.try_end_receive(number as usize, engine);
            }
            turn
        });
        transfers.pulling = pulling;
        pushed | pulled
    }
}
