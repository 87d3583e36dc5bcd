//! The sender's side of ready-to-receive (RTR) packets: which of its coming messages has a sink waiting.
//!
//! An RTR says that, of the messages with one envelope, counted from the first that its receiver had not seen, a certain
//! one is for its sink. Messages may cross it on the way, so the sender remembers its last few.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::matching::Envelope;
use super::message::Address;
use crate::transport::{Key, PeerTable, Rank};

/// An RTR that has been crossed by more messages than this, to all peers together, is dropped.
const HISTORY: usize = 256;

pub struct Offer {
    pub sink: u32,
    pub room: usize,
    pub key: Key,
}

/// The offers for one envelope, each with the value that `sent` has when its turn comes. It is never empty.
#[derive(Default)]
struct Line {
    sent: u32,
    offers: VecDeque<(u32, Offer)>,
}

pub struct Offers {
    /// How many messages have gone to each peer on a network.
    sent: PeerTable<u32>,
    /// Whether a peer's offers tend to come just after their messages have been started.
    is_late: PeerTable<bool>,
    history: VecDeque<(Rank, Envelope)>,
    lines: FxHashMap<(Rank, Envelope), Line>,
}

impl Offers {
    pub fn new(own: Rank) -> Self {
        Self {
            sent: PeerTable::around(own),
            is_late: PeerTable::around(own),
            history: VecDeque::new(),
            lines: FxHashMap::default(),
        }
    }

    /// Takes an RTR whose receiver had `seen` so many messages, and had so many receives with this envelope `ahead`.
    pub fn add(&mut self, Address { to, envelope }: Address, seen: u32, ahead: u32, offer: Offer) {
        let crossing = self.sent.get(to).wrapping_sub(seen) as usize;
        let crossed = || self.history.iter().rev().filter(|sent| sent.0 == to).take(crossing);
        let alike = crossed().filter(|sent| sent.1 == envelope).count() as u32;
        if crossed().count() == crossing && alike <= ahead {
            let line = self.lines.entry((to, envelope)).or_default();
            line.offers.push_back((line.sent.wrapping_add(ahead - alike), offer));
        } else {
            self.note_lateness(to);
        }
    }

    pub fn note_lateness(&mut self, peer: Rank) {
        *self.is_late.entry(peer) = true;
    }

    pub fn take_lateness(&mut self, peer: Rank) -> bool {
        std::mem::take(self.is_late.entry(peer))
    }

    /// Whether the next message to this address has a sink.
    #[inline]
    pub fn has_sink(&self, Address { to, envelope }: Address) -> bool {
        !self.lines.is_empty() && self.lines.get(&(to, envelope)).is_some_and(|line| line.offers[0].0 == line.sent)
    }

    /// Counts a message over a network, and returns the offer that it uses up.
    #[inline]
    pub fn count(&mut self, Address { to, envelope }: Address) -> Option<Offer> {
        let sent = self.sent.entry(to);
        *sent = sent.wrapping_add(1);
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back((to, envelope));
        if self.lines.is_empty() {
            return None;
        }
        let line = self.lines.get_mut(&(to, envelope))?;
        let offer = if line.offers[0].0 == line.sent { line.offers.pop_front() } else { None };
        line.sent = line.sent.wrapping_add(1);
        if line.offers.is_empty() {
            self.lines.remove(&(to, envelope));
        }
        Some(offer?.1)
    }

    pub fn revoke(&mut self, Address { to, envelope }: Address) {
        self.lines.remove(&(to, envelope));
    }
}

#[test]
fn an_offer_goes_to_its_own_message_whatever_has_crossed_it() {
    let address = |to, tag| Address { to, envelope: Envelope { context: 0, source: 0, tag } };
    let offer = |sink| Offer { sink, room: 0, key: Key::of([0]) };
    let mut offers = Offers::new(0);
    for (to, tag) in [(1, 7), (1, 7), (2, 7), (1, 8)] {
        assert!(offers.count(address(to, tag)).is_none());
    }
    for (seen, ahead, sink) in [(1, 0, 10), (1, 1, 11), (3, 2, 12)] {
        offers.add(address(1, 7), seen, ahead, offer(sink));
    }
    assert_eq!([1, 1, 2].map(|peer| offers.take_lateness(peer)), [true, false, false]);
    assert!(offers.has_sink(address(1, 7)) && !offers.has_sink(address(2, 7)));
    assert_eq!([(); 4].map(|()| offers.count(address(1, 7)).map(|it| it.sink)), [Some(11), None, Some(12), None]);
    (0..HISTORY).for_each(|_| drop(offers.count(address(2, 0))));
    offers.add(address(1, 9), 6, 0, offer(13));
    assert!(offers.lines.is_empty());
}
