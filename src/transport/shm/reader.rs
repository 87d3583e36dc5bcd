//! The consumer's end of a ring.

use super::ring::{AHEAD, INLINE, LINE, Position, ReplySlot, Ring, Slot};
use crate::os::Region;
use crate::os::sync::Ordering::{Acquire, Relaxed, Release};
use crate::transport::packet::Header;

/// The prefetch distance, in slots, for a burst of inline packets. Each is handled so fast that it must be this long.
const BURST_AHEAD: u32 = 12;

packets! {
    /// Marks the slot of a packet that has been read out of order.
    pub(super) struct Passed = PASSED { turns: u32 }
}

/// Reads one of this rank's own rings. Those are never unmapped, so payloads are `'static`, though their bytes are
/// overwritten after the release.
pub struct Reader {
    ring: Ring,
    pub(super) reply_slot: Option<&'static ReplySlot>,
    pub(super) next: Position,
    /// The slot at `next`, cached so that a poll need not compute it.
    slot: &'static Slot,
    /// The packets popped since the ring was last found empty. With several, the writer is probably further ahead.
    burst_len: u32,
}

impl Reader {
    pub fn new(ring: Ring, reply_slot: Option<&'static ReplySlot>) -> Self {
        assert!(ring.slots.len().is_power_of_two());
        Self { ring, reply_slot, next: ring.head(), slot: ring.slot(ring.head()), burst_len: 0 }
    }

    #[inline(always)]
    pub(super) fn move_to(&mut self, next: Position) {
        self.next = next;
        self.slot = self.ring.slot(next);
    }

    /// The next packet: its writer's number, its header, and its payload, which is valid until [`Self::release`].
    #[inline(always)]
    pub fn pop(&mut self) -> Option<(u16, Header, Region<'static>)> {
        let (slot, due) = (self.slot, self.next.slot.wrapping_add(1));
        let stamp = slot.poll();
        if (stamp >> 32) as u32 != due {
            self.burst_len = 0;
            return self.pop_reply_slot(due);
        }
        if self.is_in_burst() {
            // The distance grows by one with each packet, until it is `AHEAD`. Their lengths are probably alike.
            let len = stamp as u16 as usize;
            for ahead in [self.burst_len - 1, self.burst_len] {
                self.ring.prefetch::<false>(self.next, ahead, len);
            }
            self.ring.prefetch_bytes::<false>(self.next.byte as usize + len.next_multiple_of(LINE), len);
        }
        Some(self.unpack(slot, stamp))
    }

    /// The slot `ahead` places after the next, with its stamp, if it holds a whole packet that has not been read.
    #[inline(always)]
    fn unread(&self, ahead: u32) -> Option<(&'static Slot, u64)> {
        let at = Position { slot: self.next.slot.wrapping_add(ahead), byte: 0 };
        let slot = self.ring.slot(at);
        let stamp = slot.stamp.load(Acquire);
        let is_new = (stamp >> 32) as u32 == at.slot.wrapping_add(1) && slot.open().0.kind() != Passed::KIND;
        is_new.then_some((slot, stamp))
    }

    /// Pops out of order: while a writer is still filling the next slot of a shared ring, returns the first complete
    /// packet behind it.
    pub fn overtake(&mut self) -> Option<(u16, Header, Region<'static>)> {
        let claimed = Position::unpack(self.ring.ends.tail.0.load(Relaxed)).slot.wrapping_sub(self.next.slot);
        let whole = |ahead| self.unread(ahead).map(|(slot, stamp)| (ahead, slot, stamp));
        // An earlier packet of the same writer may have become visible only with this one.
        let found = std::iter::successors((0..claimed).find_map(whole), |found| (0..found.0).find_map(whole));
        let (turns, slot, stamp) = found.last().filter(|found| found.0 > 0)?;
        let (len, header) = (stamp as u16 as usize, slot.open().0);
        slot.relabel(Passed { turns }.into());
        let (inline, mut offset) = (slot.open().1, [0; 8]);
        inline.read(&mut offset);
        let payload =
            inline.get(0, len).unwrap_or_else(|| self.ring.bytes.part(u64::from_ne_bytes(offset) as usize, len));
        Some(((stamp >> 16) as u16, header, payload))
    }

    /// Whether [`Self::pop`] would find nothing.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        let is_due = |slot: &Slot| (slot.poll() >> 32) as u32 == self.next.slot.wrapping_add(1);
        !is_due(self.slot) && self.reply_slot.is_none_or(|reply| reply.held.get() || !is_due(reply.slot))
    }

    /// Offers `accept` up to `most` more inline packets from `writer`. The first that it declines stays in the ring.
    /// The space of the others is released once, at the end.
    #[inline(always)]
    pub fn pop_burst(&mut self, writer: u16, most: usize, mut accept: impl FnMut(Header, Region) -> bool) {
        let (ring, mut next, mut burst_len) = (self.ring, self.next, self.burst_len);
        for _ in 0..most {
            let (slot, due) = (ring.slot(next), next.slot.wrapping_add(1));
            let stamp = slot.stamp.load(Acquire);
            let len = stamp.wrapping_sub(Slot::stamp(due, writer, 0));
            if len > INLINE as u64 {
                break;
            }
            ring.prefetch::<false>(next, burst_len, len as usize);
            if burst_len < BURST_AHEAD {
                burst_len += 1;
                ring.prefetch::<false>(next, burst_len, len as usize);
            }
            let (header, payload) = slot.open();
            if !accept(header, payload.part(0, len as usize)) {
                break;
            }
            next.slot = due;
        }
        self.move_to(next);
        self.burst_len = burst_len.min(AHEAD);
        self.release();
    }

    #[inline(always)]
    fn pop_reply_slot(&mut self, due: u32) -> Option<(u16, Header, Region<'static>)> {
        let reply_slot = self.reply_slot.filter(|reply_slot| !reply_slot.held.get())?;
        let stamp = reply_slot.slot.poll();
        if stamp >> 16 != Slot::stamp(due, reply_slot.peer, 0) >> 16 {
            return None;
        }
        let (from, header, mut payload) = self.unpack(reply_slot.slot, stamp);
        if payload.len() <= INLINE {
            // SAFETY: the spare is long enough, is never freed, and is not written again before the next pop.
            let spare = unsafe { Region::new(reply_slot.spare.as_ptr().cast(), payload.len()) };
            spare.copy_from(std::mem::replace(&mut payload, spare));
        }
        reply_slot.held.set(true);
        Some((from, header, payload))
    }

    /// Takes the next packet out of `slot`, which holds it.
    #[inline(always)]
    fn unpack(&mut self, slot: &'static Slot, stamp: u64) -> (u16, Header, Region<'static>) {
        let len = stamp as u16 as usize;
        let (end, offset) = self.ring.place(self.next, len);
        let (header, inline) = slot.open();
        let payload = inline.get(0, len).unwrap_or_else(|| self.ring.bytes.part(offset, len));
        self.move_to(end);
        self.burst_len = AHEAD.min(self.burst_len + 1);
        ((stamp >> 16) as u16, header, payload)
    }

    /// Starts to fetch the next slot, if the writer is probably past it.
    #[inline(always)]
    pub fn prefetch(&self) {
        if self.is_in_burst() {
            self.ring.prefetch::<false>(self.next, 0, 0);
        }
    }

    #[inline(always)]
    pub fn is_in_burst(&self) -> bool {
        self.burst_len > 1
    }

    /// Releases the space of the popped packets to the writers.
    #[inline(always)]
    pub fn release(&mut self) {
        self.ring.ends.head.0.store(self.next.pack(), Release);
    }

    /// The end of what writers have claimed. All that each did before its claim is visible.
    pub(super) fn claimed(&self) -> Position {
        Position::unpack(self.ring.ends.tail.0.load(Acquire))
    }

    /// Moves on to `end`, unless a whole packet before it has not been read. No writer may still be at work there.
    pub(super) fn skip_to(&mut self, end: Position) {
        if (0..end.slot.wrapping_sub(self.next.slot)).all(|ahead| self.unread(ahead).is_none()) {
            self.move_to(end);
            self.release();
        }
    }

    /// Whether one of many writers has claimed room that has not been popped. It may still be writing.
    pub fn is_claimed(&self) -> bool {
        Position::unpack(self.ring.ends.tail.0.load(Relaxed)) != self.next
    }
}
