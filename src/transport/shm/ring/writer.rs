//! The end of a ring that appends packets.

use super::{AHEAD, INLINE, LONG, Position, ReplySlot, Ring, Slot};
use crate::os::Region;
use crate::os::sync::Ordering::{Relaxed, Release};
use crate::transport::Header;

pub struct Writer {
    ring: Ring,
    reply_slot: Option<&'static ReplySlot>,
    /// Whether other writers use the ring too.
    shared: bool,
    number: u16,
    /// The end of this writer's last packet.
    pub(super) tail: Position,
    /// The reader's position when it was last looked at.
    pub(super) head: Position,
}

impl Writer {
    /// The ring's only writer.
    pub fn sole(ring: Ring, number: u16, reply_slot: Option<&'static ReplySlot>) -> Self {
        assert!(ring.slots.len().is_power_of_two());
        Self { ring, reply_slot, shared: false, number, tail: Position::default(), head: Position::default() }
    }

    /// One of many writers.
    pub fn shared(ring: Ring, number: u16) -> Self {
        Self { shared: true, ..Self::sole(ring, number, None) }
    }

    /// Appends a packet whose payload of `len` bytes `fill` writes. False if there is no room.
    #[inline(always)]
    pub fn push(&mut self, header: Header, len: usize, fill: impl FnOnce(Region)) -> bool {
        let Some(at) = (if self.shared { self.claim(len) } else { self.has_room(len).then_some(self.tail) }) else {
            return false;
        };
        let (end, offset) = self.ring.place(at, len);
        let reply_slot = self.reply_slot.filter(|reply_slot| reply_slot.held.get() && !self.ring.must_refresh(at));
        let slot = reply_slot
            .inspect(|reply_slot| reply_slot.held.set(false))
            .map_or(self.ring.slot(at), |reply_slot| reply_slot.slot);
        // SAFETY: the reader is done with this slot, and does not look inside again before the stamp is stored.
        slot.body.with_mut(
            #[inline(always)]
            |body| unsafe {
                // The reader polls this slot, so it is written in one burst, after any long payload.
                let inline = (&raw mut (*body).1).cast();
                fill(if len <= INLINE { Region::new(inline, len) } else { self.ring.bytes.part(offset, len) });
                (&raw mut (*body).0).write(header.to_words());
            },
        );
        slot.stamp.store(Slot::stamp(end.slot, self.number, len), Release);
        self.tail = end;
        if !self.shared {
            // Stores complete in order, so a burst would wait for one line after the other.
            self.ring.prefetch::<true>(end, AHEAD, len);
            self.ring.prefetch_bytes::<true>(offset + LONG, len);
        }
        true
    }

    /// Starts to fetch the room that a packet of `len` bytes would get now, if there are many writers.
    #[inline(always)]
    pub fn prefetch(&self, len: usize) {
        let at = Position::unpack(self.ring.ends.tail.0.load(Relaxed));
        self.ring.prefetch::<true>(at, 0, len);
        self.ring.prefetch_bytes::<true>(self.ring.place(at, len).1, len);
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.shared
    }

    #[inline(always)]
    fn has_room(&mut self, len: usize) -> bool {
        let (end, _) = self.ring.place(self.tail, len);
        self.ring.fits(self.head, end) || {
            self.head = self.ring.head();
            self.ring.fits(self.head, end)
        }
    }

    /// The head is read afresh: other writers may have gone round any number of times since this one's last packet.
    #[inline(never)]
    fn claim(&self, len: usize) -> Option<Position> {
        let head = self.ring.head();
        let advance =
            |tail| Some(self.ring.place(Position::unpack(tail), len).0).filter(|&end| self.ring.fits(head, end));
        let claimed = self.ring.ends.tail.0.fetch_update(Relaxed, Relaxed, |tail| advance(tail).map(Position::pack));
        claimed.ok().map(Position::unpack)
    }

    /// Whether the reader is done with all that this writer has pushed.
    pub fn is_consumed(&self) -> bool {
        !(1..=self.ring.slots.len() as u32).contains(&self.tail.slot.wrapping_sub(self.ring.head().slot))
    }
}
