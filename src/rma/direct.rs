//! The fast path to memory that is mapped here: a cache of the targets that an open epoch lets this rank reach.

use std::ptr::NonNull;
use std::sync::atomic::{Ordering, fence};

use super::action::swap;
use super::locks::SharedLocks;
use super::window::Window;
use crate::model::Kernel;
use crate::os::{self, Region};

/// How much of an accumulate is applied under one hold of the target's lock.
pub(super) const HELD_BYTES: usize = 32 << 10;
/// Copies from this length on count towards a burst.
const LONG: usize = 16 << 10;
/// A shorter burst is faster with ordinary stores than with non-temporal ones, even with a last cache of only 16 MiB.
const CACHED_BURST: usize = 8 << 20;
/// One in this many flushes and syncs that have nothing to wait for polls, as a test does.
pub(super) const IDLE_CALLS: u8 = u8::MAX;

/// The caller's label for a window, and a rank in it.
pub type Name = (u32, i32);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Entry {
    /// The target's [`Name`] in one word, or [`vacant`].
    key: u64,
    memory: Region<'static>,
    unit: usize,
    locks: NonNull<SharedLocks>,
    /// Whether a fence is all that a flush of the target takes.
    only_fences: bool,
}

/// The key of a vacant entry: that of a name which never hashes to `index`.
fn vacant(index: usize) -> u64 {
    index as u64 + 1
}

#[inline(always)]
fn key_of((label, rank): Name) -> u64 {
    u64::from(label) << 32 | u64::from(rank as u32)
}

#[repr(C)]
pub struct Direct {
    /// A bit for each entry that is not vacant. All are vacated whenever an epoch ends, and so before any window is freed.
    filled: u64,
    /// Whether this rank has stored to shared memory since its last memory fence.
    pub(super) unfenced: bool,
    idle_calls: u8,
    /// The bytes of the long copies since the last fence, and between the two before.
    bursts: [usize; 2],
    /// A burst this long would evict itself from the caches, so it uses non-temporal stores.
    cacheable: usize,
    entries: [Entry; 64],
}

/// Some bytes of a target that may be accessed now.
pub struct Place<'a> {
    memory: Region<'a>,
    locks: NonNull<SharedLocks>,
    direct: &'a mut Direct,
}

impl Default for Direct {
    fn default() -> Self {
        let none = |index| Entry {
            key: vacant(index),
            memory: Region::EMPTY,
            unit: 0,
            locks: NonNull::dangling(),
            only_fences: false,
        };
        let cacheable = os::last_cache_size().map_or(usize::MAX, |size| CACHED_BURST.max(size / 4));
        Self {
            filled: 0,
            unfenced: false,
            idle_calls: 0,
            bursts: [0; 2],
            cacheable,
            entries: std::array::from_fn(none),
        }
    }
}

impl Direct {
    #[inline(always)]
    fn index(&self, (label, rank): Name) -> usize {
        label.wrapping_add(rank as u32) as usize % self.entries.len()
    }

    #[inline(always)]
    fn entry(&self, name: Name) -> Option<&Entry> {
        Some(&self.entries[self.index(name)]).filter(|entry| entry.key == key_of(name))
    }

    /// Notes a target of `window`, if that is mapped here and its epoch is open.
    #[inline(always)]
    pub(super) fn learn(&mut self, window: &Window, name: Name) -> Option<()> {
        let rank = name.1 as usize;
        let target = window.targets.listed.get(rank)?;
        if !window.epochs.is_open(rank) {
            return None;
        }
        // On the message path, a flush must also answer the others' requests.
        let (locks, only_fences) = (window.locks(rank)?.into(), window.is_direct() && window.epochs.is_locked(rank));
        self.filled |= 1 << self.index(name);
        self.entries[self.index(name)] =
            Entry { key: key_of(name), memory: target.mapped?, unit: target.unit, locks, only_fences };
        Some(())
    }

    /// Empties the cache and fences. Call it when any access epoch ends.
    #[inline(always)]
    pub(super) fn end_access(&mut self) {
        while self.filled != 0 {
            let index = self.filled.trailing_zeros() as usize;
            self.entries[index].key = vacant(index);
            self.filled &= self.filled - 1;
        }
        self.fence();
    }

    #[inline(always)]
    pub fn find(&mut self, name: Name, displacement: usize, len: usize) -> Option<Place<'_>> {
        let &Entry { memory, unit, locks, .. } = self.entry(name)?;
        Some(Place { memory: memory.get(displacement.checked_mul(unit)?, len)?, locks, direct: self })
    }

    /// Completes this rank's stores to shared memory.
    #[inline(always)]
    pub(super) fn fence(&mut self) {
        if self.unfenced {
            self.unfenced = false;
            self.bursts = [0, self.bursts[0]];
            fence(Ordering::SeqCst);
        }
    }

    /// Counts a call that had nothing to wait for. False if this one should poll.
    #[inline(always)]
    pub(super) fn may_idle(&mut self) -> bool {
        self.idle_calls = self.idle_calls.wrapping_add(1);
        self.idle_calls != IDLE_CALLS
    }

    /// Flushes a known target, unless it is time for a test.
    #[inline(always)]
    pub fn try_flush(&mut self, name: Name, local: bool) -> Option<()> {
        self.entry(name).filter(|entry| entry.only_fences)?;
        self.try_idle()?;
        if !local {
            self.fence();
        }
        Some(())
    }

    /// Counts a call that had nothing to wait for. `None`, with the call left uncounted, if it should poll.
    #[inline(always)]
    pub(super) fn try_idle(&mut self) -> Option<()> {
        (self.idle_calls != IDLE_CALLS - 1).then(|| _ = self.may_idle())
    }

    #[inline(always)]
    fn copy(&mut self, from: Region, to: Region) {
        match from.len() {
            // With the length known, it is one load and one store.
            8 => to.copy_from(from.part(0, 8)),
            ..=32 => to.copy_from(from),
            _ => self.copy_long(from, to),
        }
    }

    #[inline(never)]
    fn copy_long(&mut self, from: Region, to: Region) {
        if from.len() < LONG {
            return to.fetch_from(from);
        }
        // The fence is also what ends a burst.
        self.unfenced = true;
        self.bursts[0] += from.len();
        let apart = from.start().addr().abs_diff(to.start().addr()) >= from.len();
        match self.bursts[0].max(self.bursts[1]) >= self.cacheable && apart {
            true => os::copy_around_caches(from, to),
            false => to.copy_from(from),
        }
    }
}

/// Each region is as long as the place, but an accumulate's data or result may be empty.
impl Place<'_> {
    #[inline(always)]
    pub fn put(self, data: Region) {
        self.direct.unfenced = true;
        self.direct.copy(data, self.memory);
    }

    #[inline(always)]
    pub fn get(self, result: Region) {
        self.direct.copy(self.memory, result);
        // The acquire fence completes the get, so that a flush needs no full fence.
        fence(Ordering::Acquire);
    }

    #[inline(always)]
    fn atomically(self, work: impl FnOnce(Region)) {
        self.direct.unfenced = true;
        // SAFETY: the entry has not been vacated, so its window and the mapping with its locks are alive.
        unsafe { self.locks.as_ref() }.spinlocks.with(
            self.memory.start().addr(),
            self.memory.len(),
            #[inline(always)]
            || work(self.memory),
        );
    }

    /// Accumulates under the target's spinlock. `None` if the data is too long for one hold of it.
    #[inline(always)]
    pub fn accumulate(self, data: Region, kernel: Kernel, result: Region) -> Option<()> {
        if self.memory.len() > HELD_BYTES {
            return None;
        }
        self.atomically(
            #[inline(always)]
            |memory| {
                result.copy_from(memory.part(0, result.len()));
                kernel.apply(data, memory.part(0, data.len()));
            },
        );
        Some(())
    }

    #[inline(always)]
    pub fn swap(self, compare: Region, data: Region, result: Region) {
        self.atomically(|memory| swap(memory, compare, data, result));
    }
}
