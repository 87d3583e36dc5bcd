//! Ranks connect, and wake each other's helpers, with one kind of datagram: the hello, which is repeated until it is
//! answered.

use std::time::Duration;

use super::card::{ANSWER, CONNECTED, Hello, card, open};
use super::nic::Work;
use super::state::{DEPTH, POSTS, Peer, Verbs, locked_memory_limit};
use crate::bootstrap::Rank;
use crate::os::{self, Region};

const REPEAT: Duration = Duration::from_millis(5);

impl Verbs {
    pub(super) fn peer(&mut self, rank: Rank) -> &mut Peer {
        if !self.peers.contains_key(&rank) {
            let card = self.check(rank, card(&self.book, rank));
            let destination = self.check(rank, self.nic.destination(card.address, card.hello_pair));
            let pair = self.nic.queue_pair(true, self.packets.completions, self.packets.receives, DEPTH + 2 * POSTS);
            let pair = self.check(rank, pair.map_err(|cause| format!("{cause} ({})", locked_memory_limit())));
            let (connected, ready, in_flight, sent, received, wanted, hellos, posts) = Default::default();
            self.by_pair.insert(pair.number, rank);
            self.peers.insert(
                rank,
                Peer { card, destination, pair, connected, ready, in_flight, sent, received, wanted, hellos, posts },
            );
        }
        self.peers.get_mut(&rank).expect("present")
    }

    /// Sends the latest hello, or the answer to one. One that finds no buffer is as good as lost, and is repeated.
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
        self.check(to, sent);
    }

    fn hear(&mut self, bytes: Region) {
        let Some((from, [pair, flags, sent, number])) = open(bytes, self.secret, self.book.hosts.size()) else {
            return;
        };
        let peer = self.peer(from);
        (peer.ready, peer.wanted) = (peer.ready || flags & CONNECTED != 0, peer.wanted.max(sent));
        let (behind, is_latest, own, address) =
            (peer.received < peer.wanted, number == peer.hellos, peer.pair, peer.card.address);
        if !std::mem::replace(&mut peer.connected, true) {
            self.check(from, self.nic.connect(own, address, pair as u32));
        }
        self.waking.extend(behind.then_some(from));
        if flags & ANSWER == 0 {
            self.say_hello(from, Some(number));
        } else if is_latest {
            self.unanswered.remove(&from);
        }
        self.steps = self.steps.wrapping_add(1);
    }

    pub(super) fn attend_hellos(&mut self) {
        while let Some(completion) = self.hellos.completions.poll() {
            let buffer = completion.id as usize;
            if self.hellos.is_for_receiving(buffer) {
                if completion.failure.is_none() {
                    self.hear(self.hellos.buffer(buffer).part(0, completion.len));
                }
                self.check(self.book.rank, self.hellos.repost(buffer));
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
            let gone = self.peers[&peer].card.has_helper && !limit.is_zero() && now - first > limit;
            self.check(peer, if gone { Err("it does not answer") } else { Ok(()) });
            self.unanswered.insert(peer, (first, now));
            self.say_hello(peer, None);
        }
    }

    /// Whether `to` can be sent to. If not, connecting is under way.
    pub(super) fn is_ready(&mut self, to: Rank) -> bool {
        let ready = self.peer(to).ready;
        if !ready && !self.unanswered.contains_key(&to) {
            self.greet(to);
        }
        ready
    }

    /// Sends a new hello, which connects if need be, and wakes the helper.
    pub(super) fn greet(&mut self, peer: Rank) {
        let now = os::now();
        self.peer(peer).hellos += 1;
        self.unanswered.entry(peer).or_insert((now, now));
        self.say_hello(peer, None);
    }
}
