//! Packets over a fabric: gathering them into frames, and handing out those that have come.

use smallvec::SmallVec;

use super::fabric::{Fabric, Local, Posted, Work};
use super::frame::{self, Hold, PREFIX};
use super::order::{HEAD, Head};
use super::queue::{Arrival, Purpose, Rdma};
use crate::bootstrap::Rank;
use crate::model::Buffer;
use crate::os::Region;
use crate::transport::interface::Post;
use crate::transport::packet::{Header, Notice, Packet, Payload};

/// Packets that may be coalesced go out when they add up to this.
const COALESCE: usize = 8 << 10;
/// The most pending frames for one peer, so that a slow one does not take all the buffers.
const DEPTH: usize = 16;

/// The length of a frame that holds one packet with a payload of `len` bytes.
pub const fn frame_for(len: usize) -> usize {
    HEAD + PREFIX + len
}

impl<F: Fabric> Rdma<F> {
    #[inline]
    pub(super) fn send_packet(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        let (len, most, polls) = (PREFIX + payload.len, self.limits.frame - HEAD, self.polls);
        if self.peer(to).outbox.bytes.len() + len > most && !self.flush(to) {
            self.flushing.insert(to);
            return Post::NoRoom;
        }
        let limit = if self.book.settings.async_progress { COALESCE } else { 0 };
        let outbox = &self.peer(to).outbox;
        let (is_first, hold) = (outbox.bytes.is_empty(), outbox.hold(header, payload, polls, limit));
        let write = |into: Region| {
            into.write(&frame::prefix(header, payload.len));
            payload.write(into.after(PREFIX));
        };
        if is_first && hold == Hold::No && self.transmit(to, len, write) || self.failures.has_failed(to) {
            return Post::Done;
        }
        self.peer(to).outbox.push(header, payload);
        if hold == Hold::Deferred {
            self.deferred.insert(to);
        } else if hold == Hold::Briefly || is_first || !self.flush(to) {
            self.flushing.insert(to);
        }
        Post::Done
    }

    /// Sends a frame with `len` bytes of packets, which `fill` writes. False if there is no room.
    #[inline]
    fn transmit(&mut self, to: Rank, len: usize, fill: impl FnOnce(Region)) -> bool {
        let peer = self.peer(to);
        if peer.frames >= DEPTH || len > 0 && !peer.order.has_room() {
            return false;
        }
        let head = peer.order.head(len > 0);
        let Some(pass) = self.admit_post(to) else { return false };
        let Some(buffer) = self.take_buffer() else { return false };
        head.write(buffer.bytes, pass);
        fill(buffer.bytes.part(HEAD, len));
        let posted = self.fabric.post(self.posts.vacant_key(), Work::Frame(to), &buffer, HEAD + len);
        let is_pending = matches!(posted, Posted::Pending);
        if is_pending {
            self.posts.insert((Purpose::Frame(to), buffer));
            self.outgoing += 1;
        } else {
            self.free.push(buffer);
        }
        match posted {
            Posted::Pending | Posted::Injected => {}
            Posted::NoRoom | Posted::Refused => return false,
            Posted::Failed(cause) => {
                self.fail(to, cause);
                return false;
            }
        }
        let (polls, peer) = (self.polls, self.peer(to));
        peer.frames += usize::from(is_pending);
        peer.order.note_sent(len > 0);
        if len > 0 {
            peer.outbox.sent_at = Some(polls);
        }
        true
    }

    /// Sends what is held for `to`. False if there is no room for its packets.
    pub(super) fn flush(&mut self, to: Rank) -> bool {
        let mut held = std::mem::take(&mut self.peer(to).outbox.bytes);
        if !held.is_empty() && self.transmit(to, held.len(), |into| into.copy_from(Region::of(&mut held))) {
            held.clear();
            self.steps = self.steps.wrapping_add(1);
            if std::mem::take(&mut self.peer(to).owes_wake) {
                self.fabric.wake(to);
            }
        }
        if self.failures.has_failed(to) {
            self.flushing.remove(&to);
            return true;
        }
        let (is_through, owes) = (held.is_empty(), self.peer(to).order.owes_receipt());
        if (!owes || self.transmit(to, 0, |_| ())) && is_through {
            self.flushing.remove(&to);
        }
        self.peer(to).outbox.bytes = held;
        is_through
    }

    #[inline]
    pub(super) fn flush_all(&mut self, with_deferred: bool) {
        if with_deferred && !self.deferred.is_empty() {
            self.flushing.extend(self.deferred.drain());
        }
        if !self.flushing.is_empty() {
            for to in self.flushing.iter().copied().collect::<SmallVec<[_; 16]>>() {
                self.flush(to);
            }
        }
    }

    /// Takes in the first `len` bytes of a receive buffer.
    #[inline]
    pub(super) fn receive_frame(&mut self, buffer: Local<F::Registration>, len: usize) {
        let mut rest = buffer.bytes.part(0, len);
        if let Some((pass, head)) = Head::take(&mut rest)
            && let Some(from) = self.book.identify(pass)
        {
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

    /// The next packet of the current frame. It lies in a receive buffer or in `spare`, and neither is ever freed.
    #[inline]
    pub(super) fn next_packet(&mut self) -> Option<Packet<'static>> {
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

    /// Goes on to the peer's next frame, if the current one has no more packets.
    #[inline]
    pub(super) fn release_packet(&mut self) {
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

    /// Whether a peer has yet to confirm packets. It exchanges receipts with such peers, and with those that may come to
    /// wait for one from this process.
    ///
    /// Completions cannot tell: an injected frame has none, and another's may mean only that its buffer is free.
    pub(super) fn awaits_receipts(&mut self) -> bool {
        // Where a payload's completion means no more than that, the provider keeps its order with a later frame.
        let copied =
            self.peers.iter_mut().filter_map(|(&rank, peer)| std::mem::take(&mut peer.has_copied).then_some(rank));
        for rank in copied.collect::<Vec<_>>() {
            let _ = self.send_packet(rank, Notice::default().into(), Payload::whole(&Buffer::EMPTY));
        }
        let (mut awaits, mut asked) = (false, Vec::new());
        for (&rank, peer) in self.peers.iter_mut().filter(|(_, peer)| peer.failed_at.is_none()) {
            if peer.order.sync() {
                asked.push(rank);
            }
            awaits |= !peer.order.is_confirmed() || !peer.outbox.bytes.is_empty();
            if peer.order.owes_receipt() {
                self.flushing.insert(rank);
            }
        }
        self.flush_all(true);
        for rank in asked {
            self.fabric.wake(rank);
        }
        awaits || !self.flushing.is_empty()
    }
}
