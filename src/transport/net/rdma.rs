//! A fabric as a transport: the outcomes of its posts become events.

use std::time::Duration;

use super::fabric::{Fabric, Outcome, Work};
use super::queue::{Purpose, Rdma};
use crate::bootstrap::{self, Rank};
use crate::error::Result;
use crate::os::{self, Region};
use crate::transport::interface::{
    Atomic, Atomics, Attributes, Event, Key, Post, Remote, Rights, Status, Traffic, Transport, WorkId,
};
use crate::transport::packet::{Header, Packet, Payload};

/// How long a fabric gets to end the copies of a failed link. libfabric has no call that makes it.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
/// Deferred packets go when two polls in a row find nothing, and in a flood after at most so many.
const DEFERRED_POLLS: u32 = 64;

impl<F: Fabric> Rdma<F> {
    #[inline]
    fn handle(&mut self, outcome: Outcome) -> Option<Event> {
        self.steps = self.steps.wrapping_add(1);
        let (number, cause) = match outcome {
            Outcome::Done(number, len) => return self.end_post(number, Some(len)),
            Outcome::Cancelled(number) => (number, None),
            Outcome::Failed(number, cause) => (number, Some(cause)),
            Outcome::Broken(Some(peer), cause) => {
                self.fail(peer, cause);
                return None;
            }
            Outcome::Orphaned(cause) => {
                self.fail_unknown_peer(cause);
                return None;
            }
            Outcome::Broken(None, cause) => {
                self.fail_network(cause);
                return None;
            }
        };
        match self.posts[number].0 {
            Purpose::Frame(peer) | Purpose::Copy(peer, _) | Purpose::Staged(peer, ..) | Purpose::Sink(peer, ..) => {
                self.fail(peer, cause.as_deref().unwrap_or("the connection has ended"))
            }
            Purpose::Receive => {
                if let Some(cause) = cause {
                    self.fail_unknown_peer(cause);
                }
            }
            Purpose::Closed => {}
        }
        self.end_post(number, None)
    }

    /// A death may cause such an error, and a job that survives deaths is told of them in other ways.
    #[cold]
    fn fail_unknown_peer(&mut self, cause: String) {
        if self.book.settings.tolerates_faults {
            log::debug!("a frame over {} has failed: {cause}", self.fabric.name());
        } else {
            self.fail_network(cause);
        }
    }

    /// Takes back what a post has used. `len` is `None` if it has failed.
    #[inline]
    fn end_post(&mut self, number: usize, len: Option<usize>) -> Option<Event> {
        let (purpose, local) = self.posts.remove(number);
        let (to, id) = match purpose {
            Purpose::Receive => {
                self.receive_frame(local, len.unwrap_or(0));
                return self.next_packet().map(Event::Packet);
            }
            Purpose::Frame(to) => {
                self.free.push(local);
                self.outgoing -= 1;
                self.peer(to).frames -= 1;
                return None;
            }
            Purpose::Sink(from, sink, is_expected) => {
                self.sinks.remove(&sink);
                self.expected -= usize::from(is_expected);
                let peer = self.peer(from);
                peer.heard += 1;
                return len.filter(|_| !peer.is_muted).map(|len| Event::Packet(Packet::placed(from, sink, len)));
            }
            Purpose::Closed => return None,
            Purpose::Copy(to, id) => (to, id),
            Purpose::Staged(to, id, into) => {
                if len.is_some() {
                    into.copy_from(local.bytes.part(0, into.len()));
                }
                self.free.push(local);
                (to, id)
            }
        };
        self.outgoing -= 1;
        self.peer(to).has_copied = true;
        if self.failures.has_failed(to) {
            self.peer(to).flushed.push(id);
            return None;
        }
        Some(Event::Completion(id))
    }

    /// Stops waiting for posts that a dead peer will never take part in. Returns those that were copies.
    fn abandon_posts(&mut self, is_its: impl Fn(Purpose) -> bool) -> Vec<WorkId> {
        let mut copies = Vec::new();
        for (_, (purpose, _)) in self.posts.iter_mut().filter(|(_, post)| is_its(post.0)) {
            if let Purpose::Copy(_, id) | Purpose::Staged(_, id, _) = std::mem::replace(purpose, Purpose::Closed) {
                copies.push(id);
            }
            self.outgoing -= 1;
        }
        copies
    }

    /// The loss of a failed link whose copies have ended. One that the fabric keeps may still use the caller's memory, so
    /// that is reported as a failure of the whole network, unless the peer is dead.
    #[cold]
    fn report_failure(&mut self) -> Option<Event> {
        if let Some(lost) = self.failures.take(None) {
            return Some(Event::Lost(lost));
        }
        for rank in self.failures.unreported_peers() {
            let is_its = |purpose| matches!(purpose, Purpose::Copy(to, _) | Purpose::Staged(to, ..) if to == rank);
            let is_copying = self.posts.iter().any(|(_, post)| is_its(post.0));
            let peer = self.peers.entry(rank).or_default();
            if is_copying && peer.failed_at.is_some_and(|time| os::now() - time < FLUSH_TIMEOUT) {
                continue;
            }
            // Our launcher ends one of the two ranks, and the posts can then be abandoned.
            if is_copying && !peer.is_dead && self.book.settings.tolerates_faults && bootstrap::report_lost(rank) {
                peer.failed_at = Some(os::now());
                continue;
            }
            peer.is_muted = true;
            let mut lost = self.failures.take(Some(rank))?;
            lost.posts = std::mem::take(&mut peer.flushed);
            if peer.is_dead {
                lost.posts.extend(self.abandon_posts(is_its));
            } else if is_copying {
                lost.peer = None;
            }
            return Some(Event::Lost(lost));
        }
        self.failures.clear_event();
        None
    }
}

impl<F: Fabric> Transport for Rdma<F> {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        self.send_packet(to, header, payload)
    }

    fn open_sink(&mut self, from: Rank, number: u32, into: Region<'static>) -> Option<Key> {
        self.post_sink(from, number, into)
    }

    fn expect_payload(&mut self, sink: u32) {
        if let Some(&post) = self.sinks.get(&sink)
            && let Purpose::Sink(_, _, is_expected @ false) = &mut self.posts[post].0
        {
            *is_expected = true;
            self.expected += 1;
        }
    }

    fn close_sink(&mut self, number: u32) {
        self.cancel_sink(number);
    }

    fn send_payload(&mut self, to: Rank, key: &Key, from: Region<'static>, id: WorkId) -> Post {
        self.copy(to, Work::Payload(to, key), from, id)
    }

    fn read(&mut self, from: Remote, into: Region<'static>, id: WorkId) -> Post {
        if self.attributes.windows { self.copy(from.peer, Work::Read(from), into, id) } else { Post::Refused }
    }

    fn write(&mut self, to: Remote, from: Region<'static>, id: WorkId) -> Post {
        if self.attributes.windows { self.copy(to.peer, Work::Write(to), from, id) } else { Post::Refused }
    }

    fn atomic(&mut self, at: Remote, atomic: Atomic, fetched: Region<'static>, id: WorkId) -> Post {
        match self.attributes.atomics {
            Atomics::None => Post::Refused,
            _ => self.copy(at.peer, Work::Atomic(at, atomic), fetched, id),
        }
    }

    fn register(&mut self, region: Region<'static>, rights: Rights) -> Option<Key> {
        self.expose(region, rights)
    }

    fn deregister(&mut self, key: &Key) {
        self.withdraw(key);
    }

    fn poll(&mut self) -> Option<Event> {
        if let Some(packet) = self.next_packet() {
            return Some(Event::Packet(packet));
        }
        if let Some(poll_backoff) = &self.attributes.poll_backoff {
            poll_backoff.note_poll(self.outgoing + self.expected > 0);
        }
        self.flush_all(self.polls.is_multiple_of(DEFERRED_POLLS));
        self.post_receives();
        self.polls = self.polls.wrapping_add(1);
        while let Some(outcome) = self.fabric.poll() {
            // A broken completion queue gives this for ever.
            let is_fatal = matches!(outcome, Outcome::Broken(None, _));
            if let Some(event) = self.handle(outcome) {
                return Some(event);
            }
            if is_fatal {
                break;
            }
        }
        // A receipt may have made room.
        let was_idle = std::mem::replace(&mut self.idle_at, self.steps) == self.steps;
        self.flush_all(was_idle);
        self.registrations.drop_stale();
        if self.attributes.poll_backoff.as_ref().is_some_and(|it| !it.is_armed()) {
            self.arm();
        }
        if self.failures.has_unreported() { self.report_failure() } else { None }
    }

    fn release(&mut self) {
        self.release_packet();
    }

    fn arm(&mut self) {
        self.flush_all(true);
        let is_armed = self.fabric.arm();
        if let Some(poll_backoff) = &self.attributes.poll_backoff {
            poll_backoff.set_armed(is_armed);
        }
    }

    fn wake(&mut self, rank: Rank) {
        if self.deferred.remove(&rank) && !self.flush(rank) {
            self.flushing.insert(rank);
        }
        let peer = self.peer(rank);
        peer.owes_wake = !peer.outbox.bytes.is_empty();
        if peer.failed_at.is_none() {
            self.fabric.wake(rank);
        }
    }

    #[inline]
    fn status(&self) -> Status {
        let holds = !self.flushing.is_empty();
        let is_unfinished = holds || self.failures.has_unreported();
        let has_events = self.arrival.is_some() || self.fabric.has_outcomes();
        let is_unarmed = self.attributes.poll_backoff.as_ref().is_some_and(|it| !it.is_armed());
        let has_posts = self.outgoing + self.expected > 0 || !self.unposted.is_empty();
        Status {
            busy: is_unfinished || self.fabric.is_busy(),
            has_events,
            needs_polling: is_unfinished || has_events || is_unarmed || self.fabric.needs_polling(has_posts),
            unsent: holds || !self.deferred.is_empty() || self.outgoing > 0,
            steps: self.steps,
        }
    }

    fn is_delivering(&mut self) -> bool {
        self.awaits_receipts()
    }

    fn heard(&self, peer: Rank) -> u64 {
        self.peers.get(&peer).map_or(0, |peer| peer.heard)
    }

    fn has_progress_thread(&self, peer: Rank) -> bool {
        self.book.has_progress_thread(peer)
    }

    fn give_up(&mut self, peer: Rank, cause: &str) {
        self.fail(peer, cause);
    }

    fn has_left(&self, peer: Rank) -> bool {
        self.failures.is_reported(peer)
    }

    fn cut(&mut self, peer: Rank) -> bool {
        self.fail(peer, "it has died");
        self.peer(peer).is_dead = true;
        self.abandon_posts(|purpose| matches!(purpose, Purpose::Frame(to) if to == peer));
        !self.failures.is_reported(peer)
    }

    /// The peer stays failed, since frames of the old link may still be on their way.
    fn forget(&mut self, peer: Rank) {
        self.fail(peer, "it has been forgotten");
        self.fabric.forget(peer);
    }

    fn route(&self, peer: Rank, _: bool) -> Result<Option<String>> {
        self.fabric.route(peer)
    }

    fn traffic(&self) -> Vec<Traffic> {
        self.fabric.traffic()
    }
}
