//! A receiver's sinks: the buffers that a network fills straight from the sender's.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::matching::Envelope;
use crate::error::Error;
use crate::os::Region;
use crate::progress::RequestId;
use crate::transport::{Key, Links, PeerTable, Rank};

pub struct Sink {
    pub from: Rank,
    pub room: usize,
    pub key: Key,
    pub state: SinkState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SinkState {
    /// An RTR has offered it, and its receive is posted.
    Offered(Envelope),
    /// Its sender has dropped the offer, and it is closed. Its receive is still posted.
    Revoked,
    /// It belongs to the transfer with this number.
    Matched(u32),
    /// Its payload has overtaken the packet that holds the message's place in the order.
    Early,
}

/// A receive that is to end once its sender has dropped the offers for its envelope. They count on its place in line.
pub struct Revocation {
    pub envelope: Envelope,
    /// `None` once a message has matched it after all.
    pub request: Option<RequestId>,
    /// `None` for a cancel.
    pub error: Option<Error>,
}

#[derive(Clone, Copy, Default)]
pub struct Sender {
    /// How many of its messages have come.
    pub seen: u32,
    /// Whether its last offer has been used up by a short message, with no long one since.
    pub wastes_offers: bool,
    pub has_progress_thread: Option<bool>,
}

pub struct Sinks {
    pub table: Slab<Sink>,
    pub senders: PeerTable<Sender>,
    /// For each envelope that has offered sinks, their sender and their number.
    pub offered: FxHashMap<Envelope, (Rank, u32)>,
    /// The envelope and the number of each early sink.
    pub early: Vec<(Envelope, u32)>,
    pub revocations: VecDeque<Revocation>,
}

impl Sinks {
    pub fn new(own: Rank) -> Self {
        let (table, offered, early, revocations) = Default::default();
        Self { table, senders: PeerTable::around(own), offered, early, revocations }
    }

    pub fn open(&mut self, links: &mut Links, from: Rank, into: Region<'static>, state: SinkState) -> Option<u32> {
        let key = links.to(from).open_sink(from, self.table.vacant_key() as u32, into)?;
        if let SinkState::Offered(envelope) = state {
            self.offered.entry(envelope).or_insert((from, 0)).1 += 1;
        }
        Some(self.table.insert(Sink { from, room: into.len(), key, state }) as u32)
    }

    /// The peer that counts on the order of the posted receives with this envelope. After an early payload, the messages
    /// for the receives ahead of it are on their way.
    pub fn sender_of(&self, envelope: Envelope) -> Option<Rank> {
        let early = || self.early.iter().find(|early| early.0 == envelope).map(|it| self.table[it.1 as usize].from);
        self.offered.get(&envelope).map(|offered| offered.0).or_else(early)
    }

    /// Frees the early sinks of a peer whose packets will not come.
    pub fn forget_early(&mut self, peer: Rank) {
        self.early.retain(|early| self.table[early.1 as usize].from != peer);
        self.table.retain(|_, sink| (sink.from, sink.state) != (peer, SinkState::Early));
    }

    pub fn set_state(&mut self, number: u32, state: SinkState) {
        if let SinkState::Offered(envelope) = std::mem::replace(&mut self.table[number as usize].state, state) {
            let count = &mut self.offered.get_mut(&envelope).expect("counted").1;
            *count -= 1;
            if *count == 0 {
                self.offered.remove(&envelope);
            }
        }
    }

    /// Closes the sinks that have been offered to `peer`, for one envelope or for all. Their receives keep the numbers.
    pub fn revoke(&mut self, links: &mut Links, peer: Rank, only: Option<Envelope>) {
        let is_offered = |state| matches!(state, SinkState::Offered(it) if only.is_none_or(|only| only == it));
        let offered = self.table.iter().filter(|(_, sink)| sink.from == peer && is_offered(sink.state));
        for number in offered.map(|(number, _)| number as u32).collect::<Vec<_>>() {
            self.set_state(number, SinkState::Revoked);
            links.to(peer).close_sink(number);
        }
    }

    /// Closes a sink to which nothing will be sent, and frees its number.
    pub fn close(&mut self, links: &mut Links, number: u32) {
        self.set_state(number, SinkState::Revoked);
        links.to(self.table.remove(number as usize).from).close_sink(number);
    }
}
