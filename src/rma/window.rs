//! A window, and finding its memory.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::epoch::Epochs;
use super::locks::{LockKind, SharedLocks};
use super::service::Service;
use super::targets::Targets;
use crate::error::{Error, Result};
use crate::model::{Buffer, Comm, Datatype};
use crate::os::Region;
use crate::progress::{Engine, RequestId};
use crate::transport::shm::Block;

/// The group of a post or a start.
pub(super) type Ranks = smallvec::SmallVec<[usize; 8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Create,
    Allocate,
    Dynamic,
    Shared,
}

/// Who applies a window's accumulates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applier {
    /// Origins load and store the targets' memory themselves.
    Origin,
    Target,
    Nic,
}

pub struct Window {
    /// A duplicate of the user's communicator.
    pub comm: Rc<Comm>,
    pub flavor: Flavor,
    pub(super) targets: Targets,
    pub(super) epochs: Epochs,
    /// Within one node, a block that starts with each rank's [`SharedLocks`].
    pub(super) control: Option<Block>,
    pub applier: Applier,
    /// Whether some of this rank's part is in a GPU's memory, which only this rank can then reach.
    pub(super) is_on_device: bool,
    pub(super) _blocks: Vec<Arc<Block>>,
    /// A dynamic window's memory, as start and length.
    attached: BTreeMap<usize, usize>,
    /// When the lock-all began that requests a shared lock of each target as that is first accessed.
    pub(super) locks_on_use: Option<NonZeroU64>,
    /// The targets that may have incomplete operations, and so need work in a flush.
    pub(super) incomplete: Vec<usize>,
    /// The targets of the open access epoch, and the request that ends the open exposure epoch.
    pub(super) started: Ranks,
    pub(super) exposure: Option<RequestId>,
    /// Counts the flushes and syncs that had nothing to wait for, on the message path.
    pub(super) idle_calls: u32,
    /// Counts the operations since the last flush, on the message path.
    pub(super) singles: u8,
    pub(super) service: Service,
    /// How often it has been failed, and the last error.
    pub(super) failures: u32,
    pub(super) error: Option<Error>,
}

impl Window {
    pub(super) fn new(comm: Rc<Comm>, flavor: Flavor) -> Self {
        Self {
            epochs: Epochs::new(comm.rank()),
            comm,
            flavor,
            targets: Targets::default(),
            control: None,
            applier: Applier::Target,
            is_on_device: false,
            _blocks: Vec::new(),
            attached: BTreeMap::new(),
            locks_on_use: None,
            incomplete: Vec::new(),
            started: Ranks::new(),
            exposure: None,
            idle_calls: 0,
            singles: 0,
            service: Service::default(),
            failures: 0,
            error: None,
        }
    }

    /// Whether origins load and store the targets' memory themselves.
    #[inline(always)]
    pub fn is_direct(&self) -> bool {
        self.applier == Applier::Origin
    }

    #[inline(always)]
    pub(super) fn locks(&self, target: usize) -> Option<&SharedLocks> {
        Some(&self.control.as_ref()?.view(target * size_of::<SharedLocks>(), 1)[0])
    }

    /// Releases a lock of `rank` in shared memory, and wakes the ranks that sleep until it changes.
    #[inline(always)]
    pub(super) fn release_shared(&self, engine: &Engine, rank: usize, kind: LockKind, is_gated: bool) {
        let locks = self.locks(rank).expect("it is in shared memory");
        if is_gated {
            locks.leave(kind);
        } else {
            locks.release(kind);
        }
        if locks.has_sleepers() {
            self.notify_sleepers(engine, locks);
        }
    }

    #[cold]
    fn notify_sleepers(&self, engine: &Engine, locks: &SharedLocks) {
        for rank in locks.take_sleepers(self.comm.size()) {
            engine.links.notify(self.comm.group().peer(rank));
        }
    }

    /// Has the next release of each lock that this rank waits for in shared memory notify it.
    pub fn subscribe_to_locks(&self) {
        for (rank, _) in self.targets.iter().filter(|(_, target)| target.claim.is_some()) {
            self.locks(rank).expect("a claim is in shared memory").add_sleeper(self.comm.rank());
        }
    }

    pub fn targets(&self) -> &Targets {
        &self.targets
    }

    /// This rank's part.
    pub fn own(&self) -> Region<'_> {
        self.targets[self.comm.rank()].mapped.expect("its own part is mapped")
    }

    /// Fails if an epoch is open, so that the window cannot be freed.
    pub fn ensure_closed(&self) -> Result<()> {
        self.epochs.free()
    }

    /// Fails unless `target` is locked, as it must be for an operation with a request.
    pub fn ensure_passive(&self, target: Option<usize>) -> Result<()> {
        target.map_or(Ok(()), |_| self.epochs.flush(target))
    }

    pub fn attach(&mut self, memory: Region<'static>) -> Result<()> {
        ensure!(self.flavor == Flavor::Dynamic, RmaFlavor, "the window is not dynamic");
        let (start, len) = (memory.start().expose_provenance(), memory.len());
        let before = self.attached.range(..start + len).next_back();
        if let Some((other, _)) = before.filter(|(other, its)| len > 0 && *other + *its > start && **its > 0) {
            bail!(RmaAttach, "{len} bytes at {start:#x} overlap the memory attached at {other:#x}");
        }
        let is_on_device = Buffer::from(memory).located()?.is_on_device();
        let known = self.attached.entry(start).or_default();
        *known = len.max(*known);
        self.is_on_device |= is_on_device;
        match self.locks(self.comm.rank()) {
            // Requests wait in a queue from now on, which an origin's own access must not overtake.
            Some(locks) if self.is_on_device => {
                self.attached.keys().for_each(|&start| locks.attachments.remove(start as u64))
            }
            Some(locks) => locks.attachments.add(start as u64, len as u64),
            None => {}
        }
        Ok(())
    }

    pub fn detach(&mut self, start: *const u8) -> Result<()> {
        ensure!(self.flavor == Flavor::Dynamic, RmaFlavor, "the window is not dynamic");
        if let Some(locks) = self.locks(self.comm.rank()) {
            locks.attachments.remove(start.addr() as u64);
        }
        self.attached.remove(&start.addr()).map(drop).ok_or_else(|| error!(Arg, "nothing is attached at {start:p}"))
    }

    /// Whether the `len` bytes at `address` have all been attached.
    pub(super) fn is_attached(&self, address: usize, len: usize) -> bool {
        let Some(mut end) = address.checked_add(len) else { return false };
        for (&start, &len) in self.attached.range(..end).rev().filter(|(_, len)| **len > 0) {
            if start + len < end || start <= address {
                return start + len >= end;
            }
            end = start;
        }
        false
    }

    /// Whether `rank` has counted as many fences as this rank, so that its memory may be reached without it.
    #[unsafe(link_section = ".hot_rma")]
    pub(super) fn has_caught_up(&self, rank: usize) -> bool {
        let count = |rank| self.locks(rank).map_or(0, |locks| locks.fences.0.load(Acquire));
        count(rank).wrapping_sub(count(self.comm.rank())) as i32 >= 0
    }

    /// The ranks that a fence without a barrier is waiting for.
    pub fn late(&self) -> impl Iterator<Item = usize> {
        let is_late = |&rank: &usize| match self.is_direct() {
            true => !self.has_caught_up(rank),
            false => rank != self.comm.rank() && !self.service.held_back.contains_key(&rank),
        };
        (0..if self.service.is_fencing { self.comm.size() } else { 0 }).filter(is_late)
    }

    /// The targets that this rank waits for, to answer or to release a lock.
    pub fn awaited(&self) -> impl Iterator<Item = usize> {
        let silent = self.incomplete.iter().copied().filter(|&target| self.targets[target].outbox.awaits_reply());
        silent
            .chain(self.late())
            .chain(self.targets.iter().filter(|(_, target)| target.claim.is_some()).map(|(rank, _)| rank))
    }

    #[cold]
    pub(super) fn outside(&self, rank: usize, offset: isize, len: usize) -> Error {
        match self.flavor {
            Flavor::Dynamic => error!(RmaRange, "rank {rank} has not attached the memory accessed at {offset:#x}"),
            _ => {
                let size = self.targets[rank].size;
                error!(RmaRange, "{len} bytes at offset {offset} leave rank {rank}'s window of {size} bytes")
            }
        }
    }

    /// The `len` bytes at `offset` of this rank's own part, if it has them.
    #[inline(always)]
    pub(super) fn own_bytes(&self, offset: isize, len: usize) -> Option<Region<'_>> {
        let (own, offset) = (self.targets[self.comm.rank()].mapped?, usize::try_from(offset).ok()?);
        if self.flavor == Flavor::Dynamic {
            // SAFETY: the user has attached this memory to the window.
            let region = || unsafe { Region::new(std::ptr::with_exposed_provenance_mut(offset), len) };
            return self.is_attached(offset, len).then(region);
        }
        own.get(offset, len)
    }

    /// `count` elements at `offset` of this rank's own part, if it has them.
    pub(super) fn own_memory(&self, offset: isize, count: usize, datatype: &Arc<Datatype>) -> Option<Buffer<'_>> {
        let (span, len) = (datatype.span(count)?, count.checked_mul(datatype.size())?);
        let base = match self.own_bytes(offset.checked_add(span.start)?, span.end.abs_diff(span.start)) {
            Some(bytes) => bytes.start().wrapping_offset(span.start.wrapping_neg()),
            None if self.flavor == Flavor::Dynamic => {
                // The gaps of a datatype may lie between attachments.
                // It goes in steps, so that a type of absurd size fails at its first bytes.
                const STEP: usize = 64 << 10;
                let attached = (0..len).step_by(STEP).all(|first| {
                    let mut attached = true;
                    datatype.runs(first, STEP.min(len - first), |at, len| {
                        attached &= self.own_bytes(offset.wrapping_add(at), len).is_some()
                    });
                    attached
                });
                attached.then(|| std::ptr::with_exposed_provenance_mut(offset as usize))?
            }
            None => return None,
        };
        // SAFETY: every byte of the data has been found in the window.
        self.located(unsafe { Buffer::new(base, count, datatype) })
    }

    /// Marks `memory`, which lies in this rank's own part, if it is in GPU memory.
    #[inline(always)]
    pub(super) fn located<'a>(&self, memory: Buffer<'a>) -> Option<Buffer<'a>> {
        if self.is_on_device { memory.located_again().ok() } else { Some(memory) }
    }

    /// Runs `work` atomically on `memory`, in the part of `rank`. Without locks in shared memory only the target itself gets here,
    /// so the endpoint's lock is enough.
    #[inline(always)]
    pub(super) fn atomically(&self, rank: usize, memory: &Buffer, work: impl FnOnce()) {
        match (self.locks(rank), memory.region()) {
            (Some(locks), Some(bytes)) => locks.spinlocks.with(bytes.start().addr(), bytes.len(), work),
            (Some(locks), None) => locks.spinlocks.with_all(work),
            (None, _) => work(),
        }
    }
}
