//! Operating on a target's private memory without the target: by cross-process copy within a node, or by RDMA.
//!
//! The copy takes a system call or two. A request to a rank that is outside MPI would have to wake its progress thread.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::action::{Action, Traits, swap};
use super::window::{Flavor, Window};
use crate::model::{Buffer, Builtin, KernelCache};
use crate::os::Region;
use crate::progress::Engine;
use crate::transport::{Direction, Post, Rank, Remote};

/// A put or get this long is always worth a copy of its own.
const BULK: usize = 32 << 10;
/// At most this many shorter operations are copied between two flushes. More are cheaper as a batch of requests.
const SINGLES: u8 = 4;
/// The longest accumulate that is applied here.
const LONGEST: usize = 1024;

/// Copies `local` to or from `address` of a neighbour. False if the kernel refuses some of it.
#[unsafe(link_section = ".hot_rma")]
fn copy(engine: &mut Engine, direction: Direction, peer: Rank, address: u64, local: Region) -> bool {
    let key = engine.links.neighbours(peer).map(|neighbours| neighbours.key_at(address));
    // SAFETY: only a neighbour has such a key, and a copy with one is never pending.
    let local = unsafe { local.detach() };
    key.is_some_and(|key| engine.links.copy(direction, Remote { peer, key: &key, offset: 0 }, local) == Post::Done)
}

impl Action<'_> {
    /// The direction and the program's buffer of a put or a get.
    pub(super) fn as_copy(&self) -> Option<(Direction, &Buffer<'static>)> {
        match *self {
            Self::Put(data) => Some((Direction::Write, data)),
            Self::Get(result) => Some((Direction::Read, result)),
            _ => None,
        }
    }
}

impl Window {
    /// Whether an operation on `len` contiguous bytes should try [`Self::start_rdma`].
    pub(super) fn prefers_rdma(&self, engine: &Engine, rank: usize, len: usize, action: Action) -> bool {
        let (peer, target) = (self.comm.group().peer(rank), &self.targets[rank]);
        action.as_copy().is_some()
            && target.key.is_some()
            && target.outbox.has_lock()
            && !engine.links.is_intra_node(peer)
            && len >= engine.links.attributes(peer).min_copy
    }

    /// Has the network's hardware do a put or get of contiguous bytes at `offset`. `None` if requests must do it.
    pub(super) fn start_rdma(&mut self, engine: &mut Engine, rank: usize, offset: u64, action: Action) -> Option<()> {
        let (direction, buffer) = action.as_copy()?;
        let (peer, target) = (self.comm.group().peer(rank), &self.targets[rank]);
        let key = target.key.as_ref()?;
        if !engine.links.start_access(direction, Remote { peer, key, offset: offset as usize }, buffer.region()?) {
            return None;
        }

        self.list(rank);
        Some(())
    }

    /// Whether an operation of `len` bytes should try [`Self::cross_copy`].
    #[inline(always)]
    pub(super) fn prefers_cross_copy(&self, engine: &Engine, rank: usize, len: usize, traits: Traits) -> bool {
        // The target will be inside MPI at its fence or its wait. Only the result of a started epoch is needed before that.
        let can_wait = self.epochs.is_fenced() || self.epochs.is_started() && !traits.has_result;
        if self.control.is_none() || (self.singles >= SINGLES || can_wait) && len < BULK {
            return false;
        }
        // A target that waits answers at once, or copies out of the ring while this rank copies in.
        let to = self.comm.group().peer(rank);
        // A target that keeps flushing or syncing the window answers soon too, and an update under its lock would delay
        // it.
        let visits = self.locks(rank).filter(|_| traits.is_atomic).map(|locks| locks.visits.0.load(Relaxed));
        let is_busy = visits.is_some_and(|visits| self.targets[rank].visits.replace(visits) != visits);
        engine.links.is_waiting(to) == Some(false) && !is_busy || engine.is_oversubscribed()
    }

    /// Does an operation on the `len` contiguous bytes at `offset`. `None` if requests must do it.
    #[inline(never)]
    #[unsafe(link_section = ".hot_rma")]
    pub(super) fn cross_copy(
        &mut self,
        engine: &mut Engine,
        kernels: &mut KernelCache,
        rank: usize,
        (offset, len): (u64, usize),
        action: Action,
    ) -> Option<()> {
        let (to, address) = (self.comm.group().peer(rank), self.targets[rank].address.wrapping_add(offset));
        self.singles = self.singles.saturating_add(1);
        let locks = self.locks(rank).filter(|_| self.has_caught_up(rank))?;
        if self.flavor == Flavor::Dynamic && !locks.attachments.hold(address, len as u64) {
            return None;
        }
        if let Some((direction, buffer)) = action.as_copy() {
            let done = copy(engine, direction, to, address, buffer.region()?);
            fence(SeqCst);
            return done.then_some(());
        }
        // It must not overtake this rank's requests.
        if len > LONGEST || engine.has_backlog_for(to) || !engine.links.has_consumed(to) {
            return None;
        }
        let mut stage = [0; 2 * LONGEST];
        let stage = Region::of(&mut stage);
        let (old, new) = (stage.part(0, len), stage.part(LONGEST, len));
        let (change, result): (&dyn Fn(), _) = match action {
            Action::Accumulate { data, op, basic, result } => {
                let kernel = kernels.get(op, basic).ok()?;
                let data = if op == Builtin::NoOp { Region::EMPTY } else { data.region()? };
                (&move || kernel.apply(data, new), result.cloned())
            }
            Action::Swap { compare, data, result } => (&move || swap(new, compare, data, old), Some(result.clone())),
            Action::Put(_) | Action::Get(_) => unreachable!("done above"),
        };
        let mut done = false;
        locks.spinlocks.with(address as usize, len, || {
            done = copy(engine, Direction::Read, to, address, old) && {
                new.copy_from(old);
                change();
                new.has_bytes_of(old) || copy(engine, Direction::Write, to, address, new)
            }
        });
        fence(SeqCst);
        if !done {
            return None;
        }
        if let Some(result) = result {
            result.unpack(0, old);
        }
        Some(())
    }
}
