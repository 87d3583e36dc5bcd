//! A queue of packets in shared memory, with one reader and one or many writers.
//!
//! A packet takes one slot, which is two cache lines. A payload too long for the slot takes the next whole lines of a
//! separate byte ring, and never wraps around its end. Reader and writers work out its place by the same rule.

use std::cell::Cell;

use crate::os::sync::Ordering::Acquire;
use crate::os::sync::{AtomicU64, Padded, UnsafeCell};
use crate::os::{Plain, Region, prefetch};
use crate::transport::packet::Header;

/// The payload that fits in a slot.
pub const INLINE: usize = NARROW + LINE;
/// The payload that fits in its first line.
const NARROW: usize = 32;
pub const LINE: usize = 64;
/// The prefetch distance in a burst, in slots.
pub(super) const AHEAD: u32 = 6;
/// Payloads up to this length are prefetched in the byte ring. For longer ones, the writer chooses between ordinary and
/// non-temporal stores.
pub const LONG: usize = 4096;

#[derive(Default)]
#[repr(C, align(128))]
pub struct Slot {
    /// The payload's length, the writer's number and the packet's position plus 1, in 16, 16 and 32 bits. It is stored
    /// last. What an earlier lap left here has a different position, so nothing needs clearing.
    pub(super) stamp: AtomicU64,
    /// The header, and the payload or its offset in the byte ring.
    pub(super) body: UnsafeCell<([u64; 3], [u64; INLINE / 8])>,
}

impl Slot {
    #[inline(always)]
    pub(super) fn stamp(end: u32, writer: u16, len: usize) -> u64 {
        u64::from(end) << 32 | u64::from(writer) << 16 | len as u64
    }

    /// The header, and the room for an inline payload. Only for the reader, between the stamp and the release.
    #[inline(always)]
    pub(super) fn open(&self) -> (Header, Region<'_>) {
        // SAFETY: the stamp says that the writer is done, and no writer returns before the release.
        self.body.with(
            #[inline(always)]
            |body| unsafe {
                (Header::from_words((*body).0), Region::new((&raw const (*body).1).cast_mut().cast(), INLINE))
            },
        )
    }

    /// Replaces the header. Only for the reader, between the stamp and the release.
    pub(super) fn relabel(&self, header: Header) {
        // SAFETY: the stamp says that the writer is done, and no writer returns before the release.
        self.body.with_mut(|body| unsafe { (*body).0 = header.to_words() });
    }

    #[inline(always)]
    fn second_line(&self) -> *const Self {
        std::ptr::from_ref(self).wrapping_byte_add(LINE)
    }

    /// Loads the stamp, and prefetches the slot's second line so that both cache misses overlap.
    #[inline(always)]
    pub(super) fn poll(&self) -> u64 {
        let stamp = self.stamp.load(Acquire);
        prefetch::<false>(self.second_line());
        stamp
    }
}

/// The head and the tail of a ring, each a packed [`Position`].
#[derive(Default)]
#[repr(C)]
pub struct Ends {
    /// The end of the claimed space, if there are many writers.
    pub(super) tail: Padded<AtomicU64>,
    /// The end of the space that the reader has released.
    pub(super) head: Padded<AtomicU64>,
}

// SAFETY: an atomic, and plain integers in a cell.
unsafe impl Plain for Slot {}
// SAFETY: atomics.
unsafe impl Plain for Ends {}

/// How many slots and how many bytes have gone by. Both wrap.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub slot: u32,
    pub byte: u32,
}

impl Position {
    #[inline(always)]
    pub(super) fn unpack(word: u64) -> Self {
        Self { slot: word as u32, byte: (word >> 32) as u32 }
    }

    #[inline(always)]
    pub(super) fn pack(self) -> u64 {
        u64::from(self.slot) | u64::from(self.byte) << 32
    }
}

/// How the slots of a lap follow each other in memory.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Order {
    /// In address order, so that queued packets lie in few pages.
    Straight = 0,
    /// With a changing stride. The reader's hardware prefetcher would follow a steady one, and steal lines that the
    /// writer is about to fill.
    Scattered = 2,
}

/// One process's view of a ring. Both lengths are powers of two, and a payload is at most half the bytes.
#[derive(Clone, Copy)]
pub struct Ring {
    pub ends: &'static Ends,
    pub slots: &'static [Slot],
    pub order: Order,
    pub bytes: Region<'static>,
}

impl Ring {
    #[inline(always)]
    pub(super) fn slot(&self, at: Position) -> &'static Slot {
        // With an even factor, a lap visits every slot once.
        let index = at.slot.wrapping_mul(at.slot.wrapping_mul(self.order as u32) + 1);
        // SAFETY: the length is a power of two, so the masked index is below it.
        unsafe { self.slots.get_unchecked(index as usize & (self.slots.len() - 1)) }
    }

    /// Prefetches the slot `ahead` places after `at`, as much of it as a payload of `len` bytes takes.
    #[inline(always)]
    pub(super) fn prefetch<const WRITE: bool>(&self, at: Position, ahead: u32, len: usize) {
        let slot = self.slot(Position { slot: at.slot.wrapping_add(ahead), ..at });
        prefetch::<WRITE>(slot);
        if (NARROW + 1..=INLINE).contains(&len) {
            prefetch::<WRITE>(slot.second_line());
        }
    }

    /// Whether a packet must use its ring slot and not the reply slot. That holds for two laps in every 2^32 positions,
    /// so that no stale stamp survives until the position wraps around.
    #[inline(always)]
    pub(super) fn must_refresh(&self, at: Position) -> bool {
        ((at.slot.wrapping_add(1 << 30) % (1 << 31)) as usize) < self.slots.len()
    }

    /// The position after a packet at `at`, and the offset of its payload if that is not inline.
    #[inline(always)]
    pub(super) fn place(&self, at: Position, len: usize) -> (Position, usize) {
        let slot = at.slot.wrapping_add(1);
        if len <= INLINE {
            return (Position { slot, byte: at.byte }, 0);
        }
        let (offset, room) = (at.byte as usize & (self.bytes.len() - 1), len.next_multiple_of(LINE));
        let (skipped, offset) =
            if offset + room > self.bytes.len() { (self.bytes.len() - offset, 0) } else { (0, offset) };
        (Position { slot, byte: at.byte.wrapping_add((skipped + room) as u32) }, offset)
    }

    /// Prefetches a payload of `len` bytes at `offset`, unless it would be inline or longer than [`LONG`].
    #[inline(always)]
    pub(super) fn prefetch_bytes<const WRITE: bool>(&self, offset: usize, len: usize) {
        if (INLINE + 1..=LONG).contains(&len) {
            for offset in (offset..offset + len).step_by(LINE) {
                prefetch::<WRITE>(self.bytes.start().wrapping_add(offset & (self.bytes.len() - 1)));
            }
        }
    }

    #[inline(always)]
    pub(super) fn has_slots(&self, head: Position, end: Position) -> bool {
        end.slot.wrapping_sub(head.slot) as usize <= self.slots.len()
    }

    #[inline(always)]
    pub(super) fn fits(&self, head: Position, end: Position) -> bool {
        self.has_slots(head, end) && end.byte.wrapping_sub(head.byte) as usize <= self.bytes.len()
    }

    #[inline(always)]
    pub(super) fn head(&self) -> Position {
        Position::unpack(self.ends.head.0.load(Acquire))
    }
}

/// A slot that two ranks share, as one of them sees it. Whoever received the last packet in it may send the next, in
/// place of the slot whose turn it is. Its lines have just come to that rank's cache, so a prompt reply saves a trip.
pub struct ReplySlot {
    pub(super) slot: &'static Slot,
    /// The number of the other rank.
    pub(super) peer: u16,
    pub(super) held: Cell<bool>,
    /// A payload is copied here, so that the slot is free for a reply while the payload is still in use.
    pub(super) spare: Cell<[u64; INLINE / 8]>,
}

impl ReplySlot {
    /// Exactly one of the two ranks starts with it `held`.
    pub fn new(slot: &'static Slot, peer: u16, held: bool) -> &'static Self {
        crate::os::keep(Self { slot, peer, held: held.into(), spare: Cell::default() })
    }
}
