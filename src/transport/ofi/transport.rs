//! libfabric as a transport.

use smallvec::SmallVec;

use super::endpoint::{Local, Outcome, Work};
use super::frame::{self, HEAD, Head};
use super::state::{Arrival, Note, Ofi};
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::Region;
use crate::transport::interface::{
    Atomic, Atomics, Attributes, Event, Key, Post, Remote, Rights, Status, Transport, WorkId,
};
use crate::transport::packet::{Header, MAY_COALESCE, Packet, Payload};

/// Packets that may be coalesced go out when they add up to this.
const COALESCE: usize = 8 << 10;

impl Ofi {
    /// Sends a frame with `len` bytes of packets, which `fill` writes. False if there is no room.
    fn transmit(&mut self, to: Rank, len: usize, fill: impl FnOnce(Region)) -> bool {
        if len > 0 && !self.peer(to).order.has_room() {
            return false;
        }
        let Some((link, buffer)) = self.link(to).and_then(|link| Some((link, self.take_buffer()?))) else {
            return false;
        };
        let (bytes, from) = (buffer.0.part(0, HEAD + len), self.book.rank);
        self.peer(to).order.head(from, len > 0).write(bytes, link.secret);
        fill(bytes.after(HEAD));
        let is_short = bytes.len() <= self.endpoint.offer.max_inject;
        let is_sent = if is_short {
            self.attempt(to, |endpoint| endpoint.inject(link.address, bytes))
        } else {
            self.post(to, Work::Send(link.address), Local(bytes, buffer.1), Note::Send(to, buffer))
        };
        if is_short || !is_sent {
            self.free.push(buffer);
        }
        if is_sent {
            let (polls, peer) = (self.polls, self.peer(to));
            peer.order.note_sent(len > 0);
            if len > 0 {
                peer.sent_at = Some(polls);
            }
            self.traffic[0] += bytes.len() as u64;
        }
        is_sent
    }

    /// Sends what is held for `to`. False if there is no room for its packets.
    fn flush(&mut self, to: Rank) -> bool {
        let mut held = std::mem::take(&mut self.peer(to).held);
        if !held.is_empty() && self.transmit(to, held.len(), |into| into.copy_from(Region::of(&mut held))) {
            held.clear();
            self.steps = self.steps.wrapping_add(1);
        }
        if self.failures.has_failed(to) {
            self.flushing.remove(&to);
            return true;
        }
        let (is_through, owes) = (held.is_empty(), self.peer(to).order.owes_receipt());
        if (!owes || self.transmit(to, 0, |_| ())) && is_through {
            self.flushing.remove(&to);
        }
        self.peer(to).held = held;
        is_through
    }

    #[inline]
    fn flush_all(&mut self) {
        if !self.flushing.is_empty() {
            for to in self.flushing.iter().copied().collect::<SmallVec<[_; 16]>>() {
                self.flush(to);
            }
        }
    }

    /// The next packet of the current frame. It lies in a receive buffer or in `spare`, and neither is ever freed.
    fn next_packet(&mut self) -> Option<Packet<'static>> {
        let Arrival { from, rest, .. } = self.arrival.as_mut()?;
        let (from, packet) = (*from, frame::take_packet(rest));
        let Some((header, payload)) = packet else {
            self.unposted.extend(self.arrival.take()?.buffer);
            self.peer(from).is_muted = true;
            self.fail(from, "a malformed frame");
            return None;
        };
        Some(Packet { from, header, payload })
    }

    fn receive(&mut self, buffer: Local, len: usize) {
        let mut rest = buffer.0.part(0, len);
        if let Some(head @ Head { from, .. }) = Head::take(&mut rest, self.card.secret, self.book.hosts.size()) {
            self.traffic[1] += len as u64;
            let peer = self.peer(from);
            peer.heard += 1;
            if !peer.is_muted && peer.order.admit(head, rest) {
                self.arrival = Some(Arrival { from, rest, buffer: Some(buffer) });
                return;
            }
            if peer.order.owes_receipt() {
                self.flushing.insert(from);
            }
        }
        self.unposted.push(buffer);
        self.post_receives();
    }

    fn complete(&mut self, outcome: Outcome<Note>) -> Option<Event> {
        self.steps = self.steps.wrapping_add(1);
        match outcome {
            Outcome::Done(Note::Receive(buffer), len) => {
                self.receive(buffer, len);
                self.next_packet().map(Event::Packet)
            }
            Outcome::Done(note, _) => self.end_post(note),
            Outcome::Cancelled(note @ Note::Receive(_)) => self.end_post(note),
            Outcome::Cancelled(note @ (Note::Send(to, _) | Note::Copy(to, ..))) => {
                self.fail(to, "the connection has ended");
                self.end_post(note)
            }
            Outcome::Failed(Some(note @ (Note::Send(to, _) | Note::Copy(to, ..))), cause) => {
                self.fail(to, cause);
                self.end_post(note)
            }
            Outcome::Failed(note, cause) => {
                self.fail_endpoint(cause);
                self.end_post(note?)
            }
        }
    }

    /// Takes back what a post has used, and returns the completion that the caller waits for, if any.
    fn end_post(&mut self, note: Note) -> Option<Event> {
        let (to, event) = match note {
            Note::Receive(buffer) => {
                self.unposted.push(buffer);
                return None;
            }
            Note::Send(to, buffer) => {
                self.free.push(buffer);
                (to, None)
            }
            Note::Copy(to, id, staging) if self.failures.has_failed(to) => {
                self.end_staging(staging, false);
                self.peer(to).flushed.push(id);
                (to, None)
            }
            Note::Copy(to, id, staging) => {
                self.end_staging(staging, true);
                (to, Some(Event::Completion(id)))
            }
        };
        self.peer(to).in_flight -= 1;
        self.in_flight -= 1;
        event
    }

    /// Whether a peer has yet to confirm packets that `send` has taken. It exchanges receipts with such peers, and with
    /// those that may come to wait for one from this process.
    ///
    /// Completions cannot tell: an injected frame has none, and another's may mean only that its buffer is free.
    pub fn is_delivering(&mut self) -> bool {
        let mut is_delivering = false;
        for (&rank, peer) in self.peers.iter_mut().filter(|(_, peer)| peer.failed_at.is_none()) {
            peer.order.sync();
            is_delivering |= !peer.order.is_confirmed() || !peer.held.is_empty();
            if peer.order.owes_receipt() {
                self.flushing.insert(rank);
            }
        }
        self.flush_all();
        is_delivering || !self.flushing.is_empty()
    }
}

impl Transport for Ofi {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        let (len, most, polls) = (frame::room_for(payload.len), self.frame - HEAD, self.polls);
        if self.peer(to).held.len() + len > most && !self.flush(to) {
            return Post::NoRoom;
        }
        // Only a burst is held back: the first packet since the last poll goes at once.
        let may_wait = header.flags() & MAY_COALESCE != 0 && self.settings.async_progress;
        let peer = self.peer(to);
        let start = peer.held.len();
        let waits = may_wait && peer.sent_at == Some(polls) && start + len < COALESCE;
        if start == 0 && !waits && self.transmit(to, len, |into| frame::write_packet(into, header, payload)) {
            return Post::Done;
        }
        if self.failures.has_failed(to) {
            return Post::Done;
        }
        if start == 0 {
            self.flushing.insert(to);
        }
        let held = &mut self.peer(to).held;
        held.resize(start + len, 0);
        frame::write_packet(Region::of(&mut held[start..]), header, payload);
        if start > 0 && !waits {
            self.flush(to);
        }
        Post::Done
    }

    fn read(&mut self, from: Remote, into: Region<'static>, id: WorkId) -> Post {
        self.copy(from, Work::Read, into, id)
    }

    fn write(&mut self, to: Remote, from: Region<'static>, id: WorkId) -> Post {
        self.copy(to, Work::Write, from, id)
    }

    fn atomic(&mut self, at: Remote, atomic: Atomic, fetched: Region<'static>, id: WorkId) -> Post {
        match self.attributes.atomics {
            Atomics::None => Post::Refused,
            _ => self.copy(at, |target| Work::Atomic(target, atomic), fetched, id),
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
        if let Some(event) = self.failures.next_event() {
            return Some(event);
        }
        self.poll_backoff.note_poll();
        self.flush_all();
        self.post_receives();
        self.polls = self.polls.wrapping_add(1);
        while let Some(outcome) = self.endpoint.poll() {
            // A broken completion queue gives this for ever.
            if let Outcome::Failed(None, cause) = outcome {
                self.fail_endpoint(cause);
                break;
            }
            if let Some(event) = self.complete(outcome) {
                return Some(event);
            }
        }
        // A receipt may have made room.
        self.flush_all();
        if !self.poll_backoff.is_armed() {
            self.arm();
        }
        if self.failures.has_unreported() { self.report_failure() } else { None }
    }

    fn release(&mut self) {
        let Some(Arrival { from, buffer, .. }) = self.arrival.take_if(|it| it.rest.is_empty()) else { return };
        self.unposted.extend(buffer);
        if self.peer(from).order.owes_receipt() {
            self.flushing.insert(from);
            self.flush(from);
        }
        if let Some(packets) = self.peer(from).order.next_early_frame() {
            self.spare.write(&packets);
            self.arrival = Some(Arrival { from, rest: self.spare.part(0, packets.len()), buffer: None });
        }
    }

    fn arm(&mut self) {
        self.poll_backoff.set_armed(self.endpoint.arm());
    }

    /// Does nothing, since every packet makes the peer's wake-up descriptor readable.
    fn wake(&mut self, _: Rank) {}

    #[inline]
    fn status(&self) -> Status {
        let holds = !self.flushing.is_empty();
        let busy = holds || self.arrival.is_some() || self.endpoint.has_outcomes() || self.failures.has_unreported();
        // Nothing announces that a provider would now take a post, or that one needs more calls to make progress.
        let has_posts = self.in_flight > 0 || !self.refused.is_empty() || !self.unposted.is_empty();
        let needs_polling = busy || has_posts || self.may_miss_events || !self.poll_backoff.is_armed();
        Status { busy, needs_polling, unsent: holds || self.in_flight > 0, steps: self.steps }
    }

    fn heard(&self, peer: Rank) -> u64 {
        self.peers.get(&peer).map_or(0, |peer| peer.heard)
    }

    fn route(&self, peer: Rank, _: bool) -> Result<Option<String>> {
        Ok((self.card_of(peer)?.kind == self.card.kind).then(|| format!("ofi over {}", self.name())))
    }

    fn traffic(&self) -> Vec<(String, u64, u64)> {
        vec![(self.name(), self.traffic[0], self.traffic[1])]
    }
}
