//! The ranks of a window, as this rank sees them. In a large window it knows only those that it has communicated with.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::locks::{Claim, LockKind};
use super::outbox::Outbox;
use crate::os::Region;
use crate::transport::Key;

#[derive(Default)]
pub struct Target {
    /// Whether its size, unit, key and number have been learnt.
    pub(super) is_known: bool,
    pub size: usize,
    pub unit: usize,
    /// Its memory, if that is mapped here. It may last only as long as the window, so accessors lend it for no longer.
    pub(super) mapped: Option<Region<'static>>,
    /// Where its memory lies in its own process, if it is not allocated by the window.
    pub(super) address: u64,
    /// The rkey of its memory, for RDMA.
    pub(super) key: Option<Key>,
    /// Its number for the window.
    pub(super) number: u32,
    /// The lock that this rank has requested of it.
    pub(super) lock: Option<LockKind>,
    /// What that lock waits for, if it is in shared memory and has not been seen to be granted.
    pub(super) claim: Option<Claim>,
    /// Whether it goes through the gate there, and how many writers had come when the open lock-all began.
    pub(super) is_gated: bool,
    pub(super) writers: u32,
    /// Its `SharedLocks::visits` when this rank last looked.
    pub(super) visits: std::cell::Cell<u32>,
    pub(super) outbox: Outbox,
}

impl Target {
    pub fn mapped(&self) -> Option<Region<'_>> {
        self.mapped
    }
}

/// A window's targets, by rank. A target without an entry reads as the default.
#[derive(Default)]
pub struct Targets {
    /// Every target of a small window. Empty for a large one.
    pub(super) listed: Vec<Target>,
    named: FxHashMap<usize, Target>,
    blank: Target,
}

impl Targets {
    /// `None` for a rank outside the window, and for one that has not been learnt.
    #[inline(always)]
    pub fn known(&self, rank: usize) -> Option<&Target> {
        self.listed.get(rank).or_else(|| Some(self.find(rank)).filter(|target| target.is_known))
    }

    /// Those that have an entry, by ascending rank.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Target)> {
        let mut named: Vec<_> = self.named.iter().map(|(&rank, target)| (rank, target)).collect();
        named.sort_by_key(|entry| entry.0);
        self.listed.iter().enumerate().chain(named)
    }

    #[cold]
    fn find(&self, rank: usize) -> &Target {
        self.named.get(&rank).unwrap_or(&self.blank)
    }

    #[cold]
    fn name(&mut self, rank: usize) -> &mut Target {
        self.named.entry(rank).or_default()
    }
}

impl Index<usize> for Targets {
    type Output = Target;

    #[inline(always)]
    fn index(&self, rank: usize) -> &Target {
        self.listed.get(rank).unwrap_or_else(|| self.find(rank))
    }
}

impl IndexMut<usize> for Targets {
    #[inline(always)]
    fn index_mut(&mut self, rank: usize) -> &mut Target {
        if rank < self.listed.len() { &mut self.listed[rank] } else { self.name(rank) }
    }
}
