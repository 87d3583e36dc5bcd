//! Ranks connect, and wake each other's progress threads, with one kind of datagram: the hello. It is repeated until it
//! is answered.

use std::time::Duration;

use super::card::{ANSWER, CONNECTED, Hello, card, open};
use super::nic::Work;
use super::state::{DEPTH, POSTS, Peer, Verbs, locked_memory_limit};
use crate::bootstrap::Rank;
use crate::os::{self, Region};

const REPEAT: Duration = Duration::from_millis(5);

impl Verbs {
    /// The state of a peer that is known.
    pub(super) fn peer(&mut self, rank: Rank) -> &mut Peer {
        self.peers.get_mut(&rank).expect("known")
    }

    /// Makes the peer's queue pair on first use. False if its link has failed.
    fn ensure_peer(&mut self, rank: Rank) -> bool {
        if !self.has_failed(rank) && !self.peers.contains_key(&rank) {
            match self.new_peer(rank) {
                Ok(peer) => {
                    self.by_pair.insert(peer.pair.number, rank);
                    self.peers.insert(rank, peer);
                }
                Err(cause) => self.fail(rank, cause),
            }
        }
        !self.has_failed(rank)
    }

    #[cold]
    fn new_peer(&self, rank: Rank) -> Result<Peer, String> {
        let card = card(&self.book, rank).map_err(|error| error.to_string())?;
        let destination = self.nic.destination(card.address, card.hello_pair).map_err(|cause| cause.to_string())?;
        let pair = self.nic.queue_pair(true, self.packets.completions, self.packets.receives, DEPTH + 2 * POSTS);
        Ok(Peer {
            card,
            destination,
            pair: pair.map_err(|cause| format!("{cause} ({})", locked_memory_limit()))?,
            connected: false,
            ready: false,
            is_disconnected: false,
            in_flight: 0,
            sent: 0,
            received: 0,
            wanted: 0,
            woken_at: 0,
            hellos: 0,
            posts: 0,
        })
    }

    /// Sends the latest hello, or the answer to the peer's hello number `answers`. Without a free buffer it sends
    /// nothing, which the repeats make up for.
    pub(super) fn say_hello(&mut self, to: Rank, answers: Option<u64>) {
        let (rank, peer) = (self.book.rank, self.peer(to));
        let flags = if answers.is_some() { ANSWER } else { 0 } | if peer.connected { CONNECTED } else { 0 };
        let (secret, work) = (peer.card.secret, Work::SendTo(peer.destination));
        let hello: Hello = [
            secret as u64,
            (secret >> 64) as u64,
            rank.into(),
            peer.pair.number.into(),
            flags,
            peer.sent,
            answers.unwrap_or(peer.hellos),
        ];
        let sent = self.hellos.send(self.hello_pair, work, size_of::<Hello>(), |into| {
            into.write(hello.map(u64::to_le_bytes).as_flattened())
        });
        if let Err(cause) = sent {
            self.fail(to, cause);
        }
    }

    fn hear(&mut self, bytes: Region) {
        let Some((from, [pair, flags, sent, number])) = open(bytes, self.secret, self.book.hosts.size()) else {
            return;
        };
        if !self.ensure_peer(from) {
            return;
        }
        let peer = self.peer(from);
        peer.ready |= flags & CONNECTED != 0;
        peer.wanted = peer.wanted.max(sent);
        let behind = peer.received < peer.wanted;
        let is_latest = number == peer.hellos;
        let (own, address) = (peer.pair, peer.card.address);
        if !std::mem::replace(&mut peer.connected, true)
            && let Err(cause) = self.nic.connect(own, address, pair as u32)
        {
            return self.fail(from, cause);
        }
        if behind {
            self.waking.insert(from);
        }
        if flags & ANSWER == 0 {
            self.say_hello(from, Some(number));
        } else if is_latest {
            self.unanswered.remove(&from);
        }
        self.steps = self.steps.wrapping_add(1);
    }

    /// Handles the hellos that have come, and repeats those that are unanswered.
    pub(super) fn poll_hellos(&mut self) {
        while let Some(completion) = self.hellos.completions.poll() {
            let buffer = completion.id as usize;
            if self.hellos.is_for_receiving(buffer) {
                if completion.failure.is_none() {
                    self.hear(self.hellos.buffer(buffer).part(0, completion.len));
                }
                if let Err(cause) = self.hellos.repost(buffer) {
                    self.fail_port(cause);
                }
            } else {
                self.hellos.sent(buffer);
            }
        }
        if self.unanswered.is_empty() {
            return;
        }
        let (now, limit) = (os::now(), Duration::from_secs(self.settings.link_timeout.into()));
        let due: Vec<_> = self
            .unanswered
            .iter()
            .filter(|(_, sent)| now - sent.1 > REPEAT)
            .map(|(peer, sent)| (*peer, sent.0))
            .collect();
        for (peer, first) in due {
            if self.peers[&peer].card.has_progress_thread && !limit.is_zero() && now - first > limit {
                self.fail(peer, "it does not answer");
                continue;
            }
            self.unanswered.insert(peer, (first, now));
            self.say_hello(peer, None);
        }
    }

    /// Whether `to` can be sent to. If not, connecting is under way, or the link has failed.
    pub(super) fn is_ready(&mut self, to: Rank) -> bool {
        let ready = !self.has_failed(to) && self.peers.get(&to).is_some_and(|peer| peer.ready);
        if !ready && !self.unanswered.contains_key(&to) {
            self.greet(to);
        }
        ready
    }

    /// Sends a new hello, which wakes the peer's progress thread, and connects if need be.
    pub(super) fn greet(&mut self, peer: Rank) {
        if !self.ensure_peer(peer) {
            return;
        }
        let (now, state) = (os::now(), self.peer(peer));
        state.hellos += 1;
        state.woken_at = state.sent;
        self.unanswered.entry(peer).or_insert((now, now));
        self.say_hello(peer, None);
    }
}
