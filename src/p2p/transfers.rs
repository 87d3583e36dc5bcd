//! The table of an endpoint's rendezvous, and when each of them ends.

use slab::Slab;

use super::incoming::Incoming;
use super::message::Address;
use super::outgoing::{Outgoing, Push};
use super::sinks::Sinks;
use super::spill::Spill;
use super::ways::Ways;
use crate::os;
use crate::progress::{Engine, Need, Queues, RequestId};
use crate::transport::{Post, Rank, WorkId};

pub(super) struct Transfers {
    pub spill: Spill,
    pub sends: Slab<Outgoing>,
    pub receives: Slab<Incoming>,
    pub pushing: Queues<Push>,
    /// The receives that read for themselves.
    pub pulling: Queues<u32>,
    /// The sends whose payloads a network is moving.
    pub in_flight: Vec<(u32, WorkId)>,
    pub sinks: Sinks,
    pub ways: Ways,
}

impl Transfers {
    pub fn new(spill: Spill, own: Rank) -> Self {
        let (sends, receives, pushing, pulling, in_flight) = Default::default();
        Self { spill, sends, receives, pushing, pulling, in_flight, sinks: Sinks::new(own), ways: Ways::new(own) }
    }

    /// Takes a receive out, and closes its buffer to its sender.
    fn end_receive(&mut self, number: usize, engine: &mut Engine) -> Incoming {
        let incoming = self.receives.remove(number);
        if incoming.way.is_some() {
            self.ways.end(incoming.from, &incoming.remote.rts, incoming.end, os::now());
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
    pub fn drop_all(&mut self, peer: Rank, engine: &mut Engine) -> Vec<RequestId> {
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
    pub fn end_part(&mut self, number: u32, engine: &mut Engine) {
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

    pub fn end_push(&mut self, send: u32, engine: &mut Engine) {
        self.sends[send as usize].pushes -= 1;
        self.try_end_send(send as usize, engine);
    }

    /// Ends the pushes whose payloads have gone. True if there were any.
    pub fn end_payloads(&mut self, engine: &mut Engine) -> bool {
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
    pub fn try_end_receive(&mut self, number: usize, engine: &mut Engine) {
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
    pub fn try_end_send(&mut self, number: usize, engine: &mut Engine) {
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
