//! The peers from which this rank needs something, and when to wake their helpers.
//!
//! Waking a helper takes its rank off a core for some microseconds, and most peers are about to poll anyway. So a
//! sender only notes its need. Its own wait, or its own helper, later wakes those that have still not looked.

use crate::transport::{Links, PeerTable, Rank};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Need {
    #[default]
    None,
    /// The peer should handle a packet some time, but nothing here waits for that.
    Delivery,
    /// Something here cannot go on until the peer has.
    Answer,
    /// The same, and so much data is held up that the helper should start at once if the application leaves.
    Urgent,
}

/// How many chases in a row must find a peer absent. A network hides whether it is, and answers more slowly.
const PATIENCE: u8 = 3;
const NETWORK_PATIENCE: u8 = 5;
/// A peer that has outlasted that patience is probably computing, and is shown none for so many wake-ups.
const HASTY: u8 = 3;

#[derive(Clone, Copy, Default)]
struct Ask {
    need: Need,
    age: u8,
    hasty: u8,
    /// What the transport had heard from the peer at the last chase that asked.
    heard: u32,
}

pub struct Asks {
    by_peer: PeerTable<Ask>,
    /// The peers whose need is not `None`.
    open: Vec<Rank>,
}

impl Asks {
    pub fn new(own: Rank) -> Self {
        Self { by_peer: PeerTable::around(own), open: Vec::with_capacity(64) }
    }

    #[inline]
    pub fn add(&mut self, peer: Rank, need: Need) {
        let ask = self.by_peer.entry(peer);
        if ask.need == Need::None {
            self.open.push(peer);
        }
        ask.need = ask.need.max(need);
    }

    pub fn limit(&mut self, most: Need) {
        for &peer in &self.open {
            let ask = self.by_peer.entry(peer);
            ask.need = ask.need.min(most);
        }
    }

    /// Starts the patience with `peer` again.
    pub fn renew(&mut self, peer: Rank) {
        self.by_peer.entry(peer).age = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Whether a peer that was recently absent is being asked, so that a wait should chase at once.
    #[inline(always)]
    pub fn is_hasty(&self) -> bool {
        self.open
            .last()
            .map(|&peer| self.by_peer.get(peer))
            .is_some_and(|ask| ask.hasty > 0 && ask.need >= Need::Answer)
    }

    /// Leaves each urgent need to its peer, if that is in a long wait. That spares this rank a timer.
    pub fn entrust(&mut self, links: &Links) {
        self.close(|peer, ask| ask.need == Need::Urgent && links.neighbours(peer).is_some_and(|it| it.entrust(peer)));
    }

    /// Forgets the needs that have been met, and returns the greatest that is left.
    #[unsafe(link_section = ".hot")]
    pub fn review(&mut self, links: &mut Links) -> Need {
        self.close(|peer, _| links.has_consumed(peer));
        self.open.iter().map(|&peer| self.by_peer.get(peer).need).max().unwrap_or_default()
    }

    /// Wakes the absent peers: all of them, or, if `patient`, those that have long owed an answer.
    /// Tells whether there were any.
    pub fn chase(&mut self, links: &mut Links, patient: bool) -> bool {
        let mut woken = false;
        self.close(|peer, ask| {
            if patient && ask.need < Need::Answer {
                return false;
            }
            if links.has_consumed(peer) {
                return true;
            }
            let (waiting, hasty, link) = (links.is_waiting(peer), ask.hasty > 0, links.to(peer));
            let mut has_heard = || {
                let heard = link.heard(peer) as u32;
                std::mem::replace(&mut ask.heard, heard) != heard
            };
            ask.age = match waiting {
                Some(true) => 0,
                // A neighbour that has been heard from owes a later answer than it did.
                Some(false) if has_heard() => 1,
                None if patient && has_heard() && !hasty => 0,
                _ => ask.age + 1,
            };
            let patience = if waiting.is_some() { PATIENCE } else { NETWORK_PATIENCE };
            let due = ask.age >= if patient && !hasty { patience } else { 1 };
            if due {
                link.wake(peer);
            }
            if due && patient {
                ask.hasty = ask.hasty.checked_sub(1).unwrap_or(HASTY);
            }
            woken |= due;
            due
        });
        woken
    }

    pub fn clear(&mut self) {
        self.close(|_, _| true);
    }

    fn close(&mut self, mut is_over: impl FnMut(Rank, &mut Ask) -> bool) {
        self.open.retain(|&peer| {
            let ask = self.by_peer.entry(peer);
            if is_over(peer, ask) {
                *ask = Ask { need: Need::None, age: 0, ..*ask };
            }
            ask.need != Need::None
        });
    }
}
