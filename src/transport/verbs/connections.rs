//! When connections are made and closed, and how a peer's progress thread is woken. Nothing here touches a NIC.
//!
//! Ranks tell each other their state in datagrams, the hellos, which may be lost, repeated or reordered. A connection goes
//! from closed to offered to connected. A rank that needs its place says that it is closing. Its peer stops posting, and once
//! all that either has posted is through, both go on to the next epoch, in which the connection is closed.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::bootstrap::Rank;
use crate::transport::net::LinkTimeout;

pub const MAX_PORTS: usize = 8;
/// A hello is repeated after this time, and then after twice as long. Firmware takes milliseconds to connect.
const FIRST_REPEAT: Duration = Duration::from_millis(10);
const LAST_REPEAT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Phase {
    #[default]
    Closed,
    /// The queue pairs exist, and the peer's are not known.
    Offered,
    Connected,
    /// This end has nothing pending, and posts no more in this epoch.
    Closing,
}

/// One end of a connection. A later state compares as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct End {
    epoch: u32,
    phase: Phase,
    /// The number of its queue pair on each port.
    pairs: [u32; MAX_PORTS],
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hello {
    end: End,
    /// The messages that its sender has posted, in all epochs.
    sent: u64,
    /// Its number, and the highest that its sender has heard.
    number: u64,
    heard: u64,
    wants_answer: bool,
}

/// What the protocol needs of the NIC. An error is the cause of the link's failure.
pub trait Pairs {
    fn create(&mut self, peer: Rank) -> Result<[u32; MAX_PORTS], String>;

    fn connect(&mut self, peer: Rank, theirs: [u32; MAX_PORTS]) -> Result<(), String>;

    fn destroy(&mut self, peer: Rank);

    /// Whether all posts for `peer` have completed.
    fn is_idle(&self, peer: Rank) -> bool;

    /// False if no buffer is free.
    fn say(&mut self, peer: Rank, hello: Hello) -> Result<bool, String>;

    fn has_progress_thread(&self, peer: Rank) -> bool;
}

#[derive(Default)]
struct Link {
    own: End,
    theirs: End,
    /// The messages that have been posted to the peer, that have come from it, and that it has said to have posted.
    sent: u64,
    received: u64,
    announced: u64,
    /// The number of the latest hello, and the highest of the peer's.
    number: u64,
    heard: u64,
    /// The value of `sent` when the peer was last woken.
    woken_at: u64,
    /// The round in which the connection was last wanted.
    used_at: u64,
    /// Whether it is in line for a hello, and for a place.
    is_due: bool,
    is_waiting: bool,
    has_failed: bool,
    has_stale_pairs: bool,
}

impl Link {
    fn is_ready(&self) -> bool {
        let is_connected = |end: &End| (end.epoch, end.phase) == (self.own.epoch, Phase::Connected);
        is_connected(&self.own) && is_connected(&self.theirs) && !self.has_failed
    }

    /// Whether the peer posts no more in the present epoch.
    fn is_over(&self) -> bool {
        (self.theirs.epoch, self.theirs.phase) >= (self.own.epoch, Phase::Closing)
    }

    /// Whether the peer has queue pairs that wait for ours.
    fn is_called(&self) -> bool {
        self.theirs.epoch == self.own.epoch && self.theirs.phase != Phase::Closed
    }
}

/// A hello that has no answer yet.
struct Repeat {
    since: Duration,
    next: Duration,
    /// Since when the peer has sent no hello at all. `None` if one has just come.
    silent_since: Option<Duration>,
}

pub struct Connections {
    links: FxHashMap<Rank, Link>,
    /// The links that have queue pairs. They are at most `limit`, and `most` is their peak.
    open: FxHashSet<Rank>,
    limit: usize,
    pub most: usize,
    /// How many of those are offered, and how many are closing.
    offered: usize,
    closing: usize,
    /// The peers that wait for a place: those that have called, and those that this rank is to call.
    callers: VecDeque<Rank>,
    callees: VecDeque<Rank>,
    /// The links that wait for announced messages, or for their posts to end so that they can close.
    unsettled: FxHashSet<Rank>,
    due: VecDeque<Rank>,
    unanswered: FxHashMap<Rank, Option<Repeat>>,
    timeout: LinkTimeout,
    /// How often [`Self::advance`] has been called.
    round: u64,
    /// The links that have failed here, with the cause, until they are taken.
    pub failures: Vec<(Rank, String)>,
}

impl Connections {
    /// At least two connections are allowed.
    pub fn new(limit: usize, timeout: LinkTimeout) -> Self {
        let (links, open, callers, callees, unsettled, due, unanswered, failures) = Default::default();
        let limit = limit.max(2);
        Self {
            links,
            open,
            limit,
            most: 0,
            offered: 0,
            closing: 0,
            callers,
            callees,
            unsettled,
            due,
            unanswered,
            timeout,
            round: 0,
            failures,
        }
    }

    fn link(&mut self, peer: Rank) -> &mut Link {
        self.links.entry(peer).or_default()
    }

    /// Whether `peer` can be posted to. If not, a connection is on its way, and the caller must ask again after a poll.
    #[inline]
    pub fn demand(&mut self, peer: Rank) -> bool {
        let link = self.links.entry(peer).or_default();
        link.used_at = self.round;
        if link.own.phase == Phase::Closed && !link.has_failed && !std::mem::replace(&mut link.is_waiting, true) {
            self.callees.push_back(peer);
        }
        link.is_ready()
    }

    pub fn note_sent(&mut self, peer: Rank) {
        self.link(peer).sent += 1;
    }

    pub fn note_received(&mut self, peer: Rank) {
        self.link(peer).received += 1;
    }

    /// Makes the progress thread of `peer` receive all that has been posted for it.
    pub fn wake(&mut self, peer: Rank, pairs: &mut impl Pairs) {
        let link = self.link(peer);
        if std::mem::replace(&mut link.woken_at, link.sent) != link.sent {
            self.greet(peer);
            self.say_hellos(pairs);
        }
    }

    /// Has a new hello sent, and repeated until it is answered.
    fn greet(&mut self, peer: Rank) {
        if !self.link(peer).has_failed {
            self.link(peer).number += 1;
            self.unanswered.entry(peer).or_default();
            self.queue_hello(peer);
        }
    }

    fn queue_hello(&mut self, peer: Rank) {
        if !std::mem::replace(&mut self.link(peer).is_due, true) {
            self.due.push_back(peer);
        }
    }

    pub fn hear(&mut self, peer: Rank, hello: Hello) {
        let link = self.links.entry(peer).or_default();
        if link.has_failed {
            return;
        }
        link.theirs = link.theirs.max(hello.end);
        link.announced = link.announced.max(hello.sent);
        link.heard = link.heard.max(hello.number);
        if hello.heard == link.number {
            self.unanswered.remove(&peer);
        } else if let Some(Some(repeat)) = self.unanswered.get_mut(&peer) {
            repeat.silent_since = None;
        }
        self.unsettled.insert(peer);
        if hello.wants_answer {
            self.queue_hello(peer);
        }
    }

    fn enter(&mut self, peer: Rank, phase: Phase) {
        let before = std::mem::replace(&mut self.link(peer).own.phase, phase);
        self.offered = self.offered + usize::from(phase == Phase::Offered) - usize::from(before == Phase::Offered);
        self.closing = self.closing + usize::from(phase == Phase::Closing) - usize::from(before == Phase::Closing);
        self.greet(peer);
    }

    /// Acts on the peer's state. False if the link must be looked at again.
    fn settle(&mut self, peer: Rank, pairs: &mut impl Pairs) -> Result<bool, String> {
        let link = self.link(peer);
        let has_all = link.received >= link.announced;
        if link.is_over() {
            // To destroy a queue pair may discard its completions, so those of its receives must have been polled too.
            if !has_all || !pairs.is_idle(peer) {
                return Ok(false);
            }
            link.own.epoch += 1;
            self.close(peer, pairs);
        }
        let link = self.link(peer);
        if link.is_called() && link.own.phase == Phase::Offered {
            pairs.connect(peer, link.theirs.pairs)?;
            self.enter(peer, Phase::Connected);
        } else if link.is_called() && link.own.phase == Phase::Closed && !self.callers.contains(&peer) {
            self.callers.push_back(peer);
        }
        Ok(has_all)
    }

    fn close(&mut self, peer: Rank, pairs: &mut impl Pairs) {
        if self.open.remove(&peer) {
            pairs.destroy(peer);
        }
        self.enter(peer, Phase::Closed);
    }

    /// How many more peers may be called. Half of the places are left to callers, or all ranks could wait for each other.
    fn may_call(&self) -> usize {
        self.callees.len().min((self.limit / 2).saturating_sub(self.offered))
    }

    /// Gives the free places to peers that wait.
    fn admit(&mut self, pairs: &mut impl Pairs) {
        while self.open.len() < self.limit {
            let queue =
                if self.callers.is_empty() && self.may_call() > 0 { &mut self.callees } else { &mut self.callers };
            let Some(peer) = queue.pop_front() else { return };
            let link = self.link(peer);
            link.is_waiting = false;
            if link.own.phase != Phase::Closed || link.has_failed {
                continue;
            }
            let admitted = pairs.create(peer).and_then(|numbers| {
                let round = self.round;
                self.open.insert(peer);
                self.most = self.most.max(self.open.len());
                self.link(peer).own.pairs = numbers;
                self.link(peer).used_at = round;
                self.enter(peer, Phase::Offered);
                self.settle(peer, pairs)
            });
            if let Err(cause) = admitted {
                self.fail(peer, cause);
            }
        }
    }

    /// Starts to close the idle connections that have been unused for longest, one for each peer that waits.
    fn evict(&mut self, pairs: &impl Pairs) {
        // To close more at once would take the connections that callers have just been given.
        let wanted = (self.callers.len() + self.may_call()).min(self.limit.div_ceil(4));
        while self.closing < wanted && self.open.len() >= self.limit {
            // One that was wanted a moment ago has yet to get its post.
            let is_spare = |peer: &Rank| {
                self.links[peer].is_ready() && self.links[peer].used_at + 2 < self.round && pairs.is_idle(*peer)
            };
            let Some(peer) = self.open.iter().copied().filter(is_spare).min_by_key(|peer| self.links[peer].used_at)
            else {
                return;
            };
            self.enter(peer, Phase::Closing);
        }
    }

    fn say_hellos(&mut self, pairs: &mut impl Pairs) {
        while let Some(&peer) = self.due.front() {
            let wants_answer = self.unanswered.contains_key(&peer);
            let &mut Link { own: end, sent, number, heard, has_failed, .. } = self.link(peer);
            if !has_failed {
                match pairs.say(peer, Hello { end, sent, number, heard, wants_answer }) {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(cause) => self.fail(peer, cause),
                }
            }
            self.link(peer).is_due = false;
            self.due.pop_front();
        }
    }

    fn repeat_hellos(&mut self, pairs: &impl Pairs, now: Duration) {
        let mut late = Vec::new();
        for (&peer, repeat) in &mut self.unanswered {
            let repeat = repeat.get_or_insert(Repeat { since: now, next: now + FIRST_REPEAT, silent_since: None });
            let silence = now - *repeat.silent_since.get_or_insert(now);
            if now >= repeat.next {
                repeat.next = now + (now - repeat.since).min(LAST_REPEAT);
                late.push((peer, silence));
            }
        }
        for (peer, silence) in late {
            match self.timeout.check(silence) {
                Err(cause) if pairs.has_progress_thread(peer) => self.fail(peer, cause),
                _ => self.queue_hello(peer),
            }
        }
    }

    /// Does what can be done now. Call it when the completion queues are empty.
    #[inline]
    pub fn advance(&mut self, pairs: &mut impl Pairs, now: impl FnOnce() -> Duration) {
        self.round += 1;
        if !self.is_busy() {
            return;
        }
        for peer in std::mem::take(&mut self.unsettled) {
            match self.settle(peer, pairs) {
                Ok(true) => {}
                Ok(false) => drop(self.unsettled.insert(peer)),
                Err(cause) => self.fail(peer, cause),
            }
        }
        self.admit(pairs);
        self.evict(pairs);
        self.repeat_hellos(pairs, now());
        self.say_hellos(pairs);
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        self.unsettled.len() + self.unanswered.len() + self.due.len() + self.callers.len() + self.callees.len() > 0
    }

    fn fail(&mut self, peer: Rank, cause: String) {
        self.give_up(peer);
        self.failures.push((peer, cause));
    }

    /// Ignores `peer` from now on, and gives its place to others. Its queue pairs stay until [`Self::forget`].
    pub fn give_up(&mut self, peer: Rank) {
        self.link(peer).has_failed = true;
        self.unanswered.remove(&peer);
        self.unsettled.remove(&peer);
        let was_open = self.open.remove(&peer);
        self.link(peer).has_stale_pairs |= was_open;
        self.enter(peer, Phase::Closed);
    }

    pub fn forget(&mut self, peer: Rank, pairs: &mut impl Pairs) {
        self.give_up(peer);
        if std::mem::take(&mut self.link(peer).has_stale_pairs) {
            pairs.destroy(peer);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::transport::sim::Random;

    /// One rank's NIC. `open` has the serial number of each peer's queue pair, and that of the one it is connected to.
    #[derive(Default)]
    struct Nic {
        open: FxHashMap<Rank, (u32, Option<u32>)>,
        serial: u32,
        pending: FxHashSet<Rank>,
        said: Vec<(Rank, Hello)>,
    }

    impl Pairs for Nic {
        fn create(&mut self, peer: Rank) -> Result<[u32; MAX_PORTS], String> {
            self.serial += 1;
            assert!(self.open.insert(peer, (self.serial, None)).is_none());
            Ok([self.serial; MAX_PORTS])
        }

        fn connect(&mut self, peer: Rank, theirs: [u32; MAX_PORTS]) -> Result<(), String> {
            assert!(self.open.get_mut(&peer).unwrap().1.replace(theirs[0]).is_none());
            Ok(())
        }

        fn destroy(&mut self, peer: Rank) {
            assert!(self.open.remove(&peer).is_some() && self.is_idle(peer));
        }

        fn is_idle(&self, peer: Rank) -> bool {
            !self.pending.contains(&peer)
        }

        fn say(&mut self, peer: Rank, hello: Hello) -> Result<bool, String> {
            self.said.push((peer, hello));
            Ok(true)
        }

        fn has_progress_thread(&self, _: Rank) -> bool {
            true
        }
    }

    enum Flight {
        Hello(Hello),
        /// A message, with the two queue pairs that it is between.
        Message(u32, u32),
        Ack,
    }

    /// Every rank sends to every other at once, over a network that loses, repeats and reorders hellos. Returns the most
    /// connections that any rank has had.
    fn alltoall(ranks: usize, limit: usize, seed: u64) -> usize {
        let (mut random, timeout) = (Random(seed), LinkTimeout(Duration::from_secs(60)));
        let mut all: Vec<_> = (0..ranks).map(|_| (Connections::new(limit, timeout), Nic::default())).collect();
        let mut unsent: Vec<Vec<_>> =
            (0..ranks).map(|me| (1..ranks).map(|step| ((me + step) % ranks) as Rank).collect()).collect();
        let (mut flights, mut received, mut most) = (Vec::<(Rank, Rank, Flight)>::new(), 0, 0);
        for round in 0.. {
            assert!(round < 20_000, "it hangs with seed {seed}");
            for (me, (connections, nic)) in (0..).zip(&mut all) {
                connections.advance(nic, || Duration::from_millis(round));
                assert!(connections.failures.is_empty());
                most = most.max(nic.open.len());
                unsent[me as usize].retain(|&to| {
                    let is_ready = connections.demand(to);
                    if is_ready {
                        connections.note_sent(to);
                        nic.pending.insert(to);
                        flights.push((me, to, Flight::Message(nic.open[&to].0, nic.open[&to].1.unwrap())));
                    }
                    !is_ready
                });
                for (to, hello) in nic.said.drain(..) {
                    (0..random.pick(&[0, 1, 1, 1, 1, 1, 1, 2]))
                        .for_each(|_| flights.push((me, to, Flight::Hello(hello))));
                }
            }
            if received == ranks * (ranks - 1) && flights.is_empty() && all.iter().all(|it| !it.0.is_busy()) {
                break;
            }
            for (from, to, flight) in std::mem::take(&mut flights) {
                let (connections, nic) = &mut all[to as usize];
                match flight {
                    _ if random.chance(40) => flights.push((from, to, flight)),
                    Flight::Hello(hello) => connections.hear(from, hello),
                    Flight::Message(theirs, own) => {
                        assert_eq!(nic.open.get(&from), Some(&(own, Some(theirs))), "seed {seed}");
                        connections.note_received(from);
                        received += 1;
                        flights.push((to, from, Flight::Ack));
                    }
                    Flight::Ack => assert!(nic.pending.remove(&from)),
                }
            }
        }
        most
    }

    #[test]
    fn an_alltoall_of_256_ranks_ends_with_64_connections_for_each() {
        assert_eq!(alltoall(256, 64, 1), 64);
    }

    #[test]
    fn a_peer_whose_answers_lag_is_alive_until_they_stop() {
        let (mut connections, mut nic) = (Connections::new(2, LinkTimeout(Duration::from_secs(60))), Nic::default());
        let failed_at = (1..300).find(|&second| {
            connections.note_sent(1);
            connections.wake(1, &mut nic);
            if second <= 100 {
                let hello = Hello { end: End::default(), sent: 0, number: 0, heard: second - 1, wants_answer: false };
                connections.hear(1, hello);
            }
            connections.advance(&mut nic, || Duration::from_secs(second));
            !connections.failures.is_empty()
        });
        assert_eq!(failed_at, Some(161));
    }

    #[test]
    fn a_peer_that_dies_while_it_is_called_gives_its_place_up() {
        let (mut connections, mut nic) = (Connections::new(2, LinkTimeout(Duration::ZERO)), Nic::default());
        for peer in 1..5 {
            connections.demand(peer);
            connections.advance(&mut nic, || Duration::ZERO);
            assert!(nic.open.contains_key(&peer));
            connections.give_up(peer);
        }
        (1..5).for_each(|peer| connections.forget(peer, &mut nic));
        assert!(nic.open.is_empty());
    }

    #[test]
    fn no_message_is_lost_however_few_connections_there_are() {
        for seed in 0..200 {
            let (ranks, limit) = (2 + seed as usize % 11, 2 + seed as usize % 3);
            assert_eq!(alltoall(ranks, limit, seed), limit.min(ranks - 1));
        }
    }
}
