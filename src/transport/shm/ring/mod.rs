//! A queue of packets in shared memory, with one reader and one or many writers.
//!
//! A packet takes one slot, which is two cache lines. A payload too long for the slot takes the next whole lines of a
//! separate byte ring, and never wraps around its end. Reader and writers work out its place by the same rule.

use std::cell::Cell;

use crate::os::sync::Ordering::{Acquire, Relaxed, Release};
use crate::os::sync::{AtomicU64, Padded, UnsafeCell};
use crate::os::{Plain, Region, prefetch};
use crate::transport::Header;

/// The payload that fits in a slot.
pub const INLINE: usize = NARROW + LINE;
/// The payload that fits in its first line.
const NARROW: usize = 32;
pub const LINE: usize = 64;
/// How many slots ahead a burst is fetched.
const AHEAD: u32 = 6;
/// The room for payloads up to this length is fetched as far ahead. For longer ones, the writer chooses how to store.
pub const LONG: usize = 4096;

#[derive(Default)]
#[repr(C, align(128))]
pub struct Slot {
    /// The payload's length, the writer's number and the packet's position plus 1, in 16, 16 and 32 bits. It is stored
    /// last. What an earlier lap left here has a different position, so nothing needs clearing.
    stamp: AtomicU64,
    body: UnsafeCell<([u64; 3], [u64; INLINE / 8])>,
}

impl Slot {
    #[inline(always)]
    fn stamp(end: u32, writer: u16, len: usize) -> u64 {
        u64::from(end) << 32 | u64::from(writer) << 16 | len as u64
    }

    /// The header, and the room for an inline payload. Only for the reader, between the stamp and the release.
    #[inline(always)]
    fn open(&self) -> (Header, Region) {
        // SAFETY: the stamp says that the writer is done, and no writer returns before the release.
        self.body.with(
            #[inline(always)]
            |body| unsafe {
                (Header::from_words((*body).0), Region::new((&raw const (*body).1).cast_mut().cast(), INLINE))
            },
        )
    }

    #[inline(always)]
    fn second_line(&self) -> *const Self {
        std::ptr::from_ref(self).wrapping_byte_add(LINE)
    }

    /// Loads the stamp. The second line is asked for with it, or it would cost a trip of its own.
    #[inline(always)]
    fn poll(&self) -> u64 {
        let stamp = self.stamp.load(Acquire);
        prefetch::<false>(self.second_line());
        stamp
    }
}

/// Each end is a [`Position`].
#[derive(Default)]
#[repr(C)]
pub struct Ends {
    /// What has been claimed, if there are many writers.
    tail: Padded<AtomicU64>,
    /// What the reader is done with.
    head: Padded<AtomicU64>,
}

// SAFETY: an atomic, and plain integers in a cell.
unsafe impl Plain for Slot {}
// SAFETY: atomics.
unsafe impl Plain for Ends {}

/// How many slots and how many bytes have gone by. Both wrap.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Position {
    slot: u32,
    byte: u32,
}

impl Position {
    #[inline(always)]
    fn unpack(word: u64) -> Self {
        Self { slot: word as u32, byte: (word >> 32) as u32 }
    }

    #[inline(always)]
    fn pack(self) -> u64 {
        u64::from(self.slot) | u64::from(self.byte) << 32
    }
}

/// How the slots of a lap follow each other in memory.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Order {
    /// Packets that have piled up lie in few pages.
    Straight = 0,
    /// The stride keeps changing. A reader's CPU follows a steady one, and takes away lines that the writer is about
    /// to fill.
    Scattered = 2,
}

/// One process's view of a ring. Both lengths are powers of two, and a payload is at most half the bytes.
#[derive(Clone, Copy)]
pub struct Ring {
    pub ends: &'static Ends,
    pub slots: &'static [Slot],
    pub order: Order,
    pub bytes: Region,
}

impl Ring {
    #[inline(always)]
    fn slot(&self, at: Position) -> &'static Slot {
        // With an even factor, a lap visits every slot once.
        let index = at.slot.wrapping_mul(at.slot.wrapping_mul(self.order as u32) + 1);
        // SAFETY: the length is a power of two, so the masked index is below it.
        unsafe { self.slots.get_unchecked(index as usize & (self.slots.len() - 1)) }
    }

    /// Starts to fetch the slot so far `ahead` of `at`, as much of it as a payload of `len` bytes takes.
    #[inline(always)]
    fn foresee<const WRITE: bool>(&self, at: Position, ahead: u32, len: usize) {
        let slot = self.slot(Position { slot: at.slot.wrapping_add(ahead), ..at });
        prefetch::<WRITE>(slot);
        if (NARROW + 1..=INLINE).contains(&len) {
            prefetch::<WRITE>(slot.second_line());
        }
    }

    /// Whether a packet must take its own slot. Two laps in 2^32 positions do, so that no stamp gets old enough to
    /// look new.
    #[inline(always)]
    fn must_refresh(&self, at: Position) -> bool {
        ((at.slot.wrapping_add(1 << 30) % (1 << 31)) as usize) < self.slots.len()
    }

    /// The position after a packet at `at`, and the offset of its payload if that is not inline.
    #[inline(always)]
    fn place(&self, at: Position, len: usize) -> (Position, usize) {
        let slot = at.slot.wrapping_add(1);
        if len <= INLINE {
            return (Position { slot, byte: at.byte }, 0);
        }
        let (offset, room) = (at.byte as usize & (self.bytes.len() - 1), len.next_multiple_of(LINE));
        let (skipped, offset) =
            if offset + room > self.bytes.len() { (self.bytes.len() - offset, 0) } else { (0, offset) };
        (Position { slot, byte: at.byte.wrapping_add((skipped + room) as u32) }, offset)
    }

    /// Starts to fetch a payload of `len` bytes at `offset`, unless it would be inline or long.
    #[inline(always)]
    fn foresee_bytes<const WRITE: bool>(&self, offset: usize, len: usize) {
        if (INLINE + 1..=LONG).contains(&len) {
            for offset in (offset..offset + len).step_by(LINE) {
                prefetch::<WRITE>(self.bytes.start().wrapping_add(offset & (self.bytes.len() - 1)));
            }
        }
    }

    #[inline(always)]
    fn fits(&self, head: Position, end: Position) -> bool {
        end.slot.wrapping_sub(head.slot) as usize <= self.slots.len()
            && end.byte.wrapping_sub(head.byte) as usize <= self.bytes.len()
    }

    #[inline(always)]
    fn head(&self) -> Position {
        Position::unpack(self.ends.head.0.load(Acquire))
    }
}

/// A slot that two ranks share, as one of them sees it. Whoever received the last packet in it may send the next, in
/// place of the slot whose turn it is. Its lines have just come to that rank's cache, so a prompt reply saves a trip.
pub struct Baton {
    slot: &'static Slot,
    /// The number of the other rank.
    peer: u16,
    held: Cell<bool>,
    /// Where a payload goes from the slot, which is then free for a reply while that payload is still in use.
    spare: Cell<[u64; INLINE / 8]>,
}

impl Baton {
    /// Exactly one of the two ranks starts with it `held`.
    pub fn new(slot: &'static Slot, peer: u16, held: bool) -> &'static Self {
        Box::leak(Box::new(Self { slot, peer, held: held.into(), spare: Cell::default() }))
    }
}

pub struct Writer {
    ring: Ring,
    baton: Option<&'static Baton>,
    /// Whether other writers use the ring too.
    shared: bool,
    number: u16,
    /// The end of this writer's last packet.
    tail: Position,
    /// The reader's position when it was last looked at.
    head: Position,
}

impl Writer {
    /// The ring's only writer.
    pub fn sole(ring: Ring, number: u16, baton: Option<&'static Baton>) -> Self {
        assert!(ring.slots.len().is_power_of_two());
        Self { ring, baton, shared: false, number, tail: Position::default(), head: Position::default() }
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
        let baton = self.baton.filter(|baton| baton.held.get() && !self.ring.must_refresh(at));
        let slot = baton.inspect(|baton| baton.held.set(false)).map_or(self.ring.slot(at), |baton| baton.slot);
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
            self.ring.foresee::<true>(end, AHEAD, len);
            self.ring.foresee_bytes::<true>(offset + LONG, len);
        }
        true
    }

    /// Starts to fetch the room that a packet of `len` bytes would get now, if there are many writers.
    #[inline(always)]
    pub fn foresee(&self, len: usize) {
        let at = Position::unpack(self.ring.ends.tail.0.load(Relaxed));
        self.ring.foresee::<true>(at, 0, len);
        self.ring.foresee_bytes::<true>(self.ring.place(at, len).1, len);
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

pub struct Reader {
    ring: Ring,
    baton: Option<&'static Baton>,
    next: Position,
    /// The packets popped since the ring was last found empty. With several, the writer is probably further ahead.
    streak: u32,
}

impl Reader {
    pub fn new(ring: Ring, baton: Option<&'static Baton>) -> Self {
        assert!(ring.slots.len().is_power_of_two());
        Self { ring, baton, next: Position::default(), streak: 0 }
    }

    /// The next packet: its writer's number, its header, and its payload, which is valid until [`Self::release`].
    #[inline(always)]
    pub fn pop(&mut self) -> Option<(u16, Header, Region)> {
        let (slot, due) = (self.ring.slot(self.next), self.next.slot.wrapping_add(1));
        let stamp = slot.poll();
        if (stamp >> 32) as u32 != due {
            self.streak = 0;
            return self.pop_baton(due);
        }
        if self.is_in_burst() {
            // The distance grows by one with each packet, until it is `AHEAD`. Their lengths are probably alike.
            let len = stamp as u16 as usize;
            for ahead in [self.streak - 1, self.streak] {
                self.ring.foresee::<false>(self.next, ahead, len);
            }
            self.ring.foresee_bytes::<false>(self.next.byte as usize + len.next_multiple_of(LINE), len);
        }
        Some(self.unpack(slot, stamp))
    }

    /// Goes on with a burst of at most `most` packets from `writer` that fit their slots, until `accept` declines one,
    /// which stays. Their room is given back once, at the end.
    #[inline(always)]
    pub fn pop_burst(&mut self, writer: u16, most: usize, mut accept: impl FnMut(Header, Region) -> bool) {
        let (ring, mut next, mut streak) = (self.ring, self.next, self.streak);
        for _ in 0..most {
            let (slot, due) = (ring.slot(next), next.slot.wrapping_add(1));
            let stamp = slot.stamp.load(Acquire);
            let len = stamp.wrapping_sub(Slot::stamp(due, writer, 0));
            if len > INLINE as u64 {
                break;
            }
            ring.foresee::<false>(next, streak, len as usize);
            if streak < AHEAD {
                streak += 1;
                ring.foresee::<false>(next, streak, len as usize);
            }
            let (header, payload) = slot.open();
            if !accept(header, payload.part(0, len as usize)) {
                break;
            }
            next.slot = due;
        }
        (self.next, self.streak) = (next, streak);
        self.release();
    }

    #[inline(always)]
    fn pop_baton(&mut self, due: u32) -> Option<(u16, Header, Region)> {
        let baton = self.baton.filter(|baton| !baton.held.get())?;
        let stamp = baton.slot.poll();
        (stamp >> 16 == u64::from(due) << 16 | u64::from(baton.peer)).then_some(())?;
        let (from, header, mut payload) = self.unpack(baton.slot, stamp);
        if payload.len() <= INLINE {
            // SAFETY: the spare is long enough, is never freed, and is not written again before the next pop.
            let spare = unsafe { Region::new(baton.spare.as_ptr().cast(), payload.len()) };
            spare.copy_from(std::mem::replace(&mut payload, spare));
        }
        baton.held.set(true);
        Some((from, header, payload))
    }

    /// Takes the next packet out of `slot`, which holds it.
    #[inline(always)]
    fn unpack(&mut self, slot: &Slot, stamp: u64) -> (u16, Header, Region) {
        let len = stamp as u16 as usize;
        let (end, offset) = self.ring.place(self.next, len);
        let (header, inline) = slot.open();
        let payload = inline.get(0, len).unwrap_or_else(|| self.ring.bytes.part(offset, len));
        (self.next, self.streak) = (end, AHEAD.min(self.streak + 1));
        ((stamp >> 16) as u16, header, payload)
    }

    #[inline(always)]
    pub fn is_in_burst(&self) -> bool {
        self.streak > 1
    }

    /// Gives the room of the popped packets back.
    #[inline(always)]
    pub fn release(&mut self) {
        self.ring.ends.head.0.store(self.next.pack(), Release);
    }

    /// Whether one of many writers has claimed room that has not been popped. It may still be writing.
    pub fn is_claimed(&self) -> bool {
        Position::unpack(self.ring.ends.tail.0.load(Relaxed)) != self.next
    }
}

#[cfg(test)]
pub mod tests;
