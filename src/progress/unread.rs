//! The peers that have yet to read something which this rank needs them to, and when to wake their progress threads.
//!
//! Waking a progress thread takes its rank off a core for some microseconds, and most peers are about to poll anyway. So
//! a sender only notes its need. Its own wait, or its own progress thread, later wakes the peers that have still not read.

use std::time::Duration;

use super::backoff::{Policy, TUNING};
use crate::transport::{Links, PeerTable, Rank};

/// How soon unfinished work needs a peer or the progress thread to look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Need {
    #[default]
    None,
    /// The peer should handle a packet some time, but nothing here waits for that.
    Delivery,
    /// Something here cannot go on until the peer has handled it.
    Answer,
    /// So much data is held up that the progress thread should start at once if the application leaves.
    Urgent,
}

impl Need {
    /// The need of a transfer of `len` bytes that cannot go on by itself.
    pub fn for_transfer(len: usize) -> Self {
        if len >= TUNING.urgent_bytes { Self::Urgent } else { Self::Answer }
    }
}

#[derive(Clone, Copy, Default)]
struct Peer {
    need: Need,
    /// Whether a packet for it has found no room. What fills the ring may be other senders' packets.
    is_blocked: bool,
    /// For how many more requests it is woken without delay.
    immediate_wakes: u8,
    /// What the transport had heard from it at the last look.
    heard: u32,
    /// When it is woken unless it is heard from.
    deadline: Option<Duration>,
}

impl Peer {
    fn has_read(&self, rank: Rank, links: &Links) -> bool {
        !self.is_blocked && links.has_consumed(rank)
    }
}

pub struct Unread {
    peers: PeerTable<Peer>,
    /// The peers whose need is not `None`.
    open: Vec<Rank>,
    /// A look takes cache lines away from the peers, so there is none before this time.
    next_look: Duration,
}

impl Unread {
    pub fn new(own: Rank) -> Self {
        Self { peers: PeerTable::around(own), open: Vec::with_capacity(64), next_look: Duration::ZERO }
    }

    #[inline]
    pub fn add(&mut self, rank: Rank, need: Need, is_blocked: bool) {
        let peer = self.peers.entry(rank);
        if peer.need == Need::None && need != Need::None {
            self.open.push(rank);
        }
        peer.need = peer.need.max(need);
        peer.is_blocked = is_blocked;
    }

    /// Lowers every need to at most `most`.
    pub fn limit(&mut self, most: Need) {
        for &rank in &self.open {
            let peer = self.peers.entry(rank);
            peer.need = peer.need.min(most);
        }
    }

    /// Gives `rank` its whole delay again.
    pub fn renew(&mut self, rank: Rank) {
        self.peers.entry(rank).deadline = None;
    }

    /// Whether the latest peer to be asked for an answer was absent lately, so that a wait should wake it at once.
    #[inline(always)]
    pub fn is_overdue_at_once(&self) -> bool {
        let latest = self.open.last().map(|&rank| self.peers.get(rank));
        latest.is_some_and(|peer| peer.immediate_wakes > 0 && peer.need >= Need::Answer)
    }

    /// The peers for which a packet has found no room.
    pub fn blocked(&self) -> impl Iterator<Item = Rank> {
        self.open.iter().copied().filter(|&rank| self.peers.get(rank).is_blocked)
    }

    /// Hands each urgent need off to its peer, if that is in a long wait. That spares this rank a timer.
    pub fn hand_off_urgent(&mut self, links: &Links) {
        self.close(|rank, peer| peer.need == Need::Urgent && links.hand_off(rank, true));
    }

    /// Forgets the needs that have been met, and returns the greatest that is left.
    #[unsafe(link_section = ".hot")]
    pub fn review(&mut self, links: &Links) -> Need {
        self.close(|rank, peer| peer.has_read(rank, links));
        self.open.iter().map(|&rank| self.peers.get(rank).need).max().unwrap_or_default()
    }

    /// Wakes the peers that owe an answer and have read nothing for their delay. True if there were any.
    pub fn wake_overdue(&mut self, links: &mut Links, policy: &Policy, now: Duration) -> bool {
        if self.open.is_empty() || now < self.next_look && !self.is_overdue_at_once() {
            return false;
        }
        let mut next_look = now + policy.wake_delay(links.intra_node_round_trip());
        let mut has_woken = false;
        self.close(|rank, peer| {
            if peer.need < Need::Answer {
                return false;
            }
            if peer.has_read(rank, links) {
                return true;
            }
            if links.is_waiting(rank) == Some(true) {
                peer.deadline = None;
                peer.immediate_wakes = 0;
                return false;
            }
            let heard = links.to(rank).heard(rank) as u32;
            if std::mem::replace(&mut peer.heard, heard) != heard {
                peer.deadline = None;
            }
            let deadline = *peer.deadline.get_or_insert(now + policy.wake_delay(links.attributes(rank).round_trip));
            if now < deadline && peer.immediate_wakes == 0 {
                next_look = next_look.min(deadline);
                return false;
            }
            links.to(rank).wake(rank);
            peer.immediate_wakes = peer.immediate_wakes.checked_sub(1).unwrap_or(TUNING.immediate_wakes);
            has_woken = true;
            true
        });
        self.next_look = next_look;
        has_woken
    }

    /// Makes sure that every peer reads what it was sent, for a thread that is about to sleep.
    pub fn wake_all(&mut self, links: &mut Links) {
        self.close(|rank, peer| {
            if !peer.has_read(rank, links) && !links.hand_off(rank, false) {
                links.to(rank).wake(rank);
            }
            true
        });
    }

    pub fn forget(&mut self, is_gone: impl Fn(Rank) -> bool) {
        self.close(|rank, _| is_gone(rank));
    }

    fn close(&mut self, mut is_over: impl FnMut(Rank, &mut Peer) -> bool) {
        self.open.retain(|&rank| {
            let peer = self.peers.entry(rank);
            if is_over(rank, peer) {
                *peer = Peer { need: Need::None, is_blocked: false, deadline: None, ..*peer };
            }
            peer.need != Need::None
        });
    }
}
