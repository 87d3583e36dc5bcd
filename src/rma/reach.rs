//! Operating on a target's private memory without the target: by cross-process copy within a node, or by RDMA.
//!
//! The copy takes a system call or two, where a request to a rank that is outside MPI would have to wake its helper.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use super::access::swap;
use super::{Action, Flavor, Window};
use crate::model::{Builtin, KernelCache};
use crate::os::Region;
use crate::progress::Engine;
use crate::transport::{Key, Moved, Rank};

/// A put or get this long is always worth a copy of its own.
const BULK: usize = 32 << 10;
/// So many shorter operations go this way between two flushes. More are cheaper as a batch of requests.
const SINGLES: u8 = 4;
/// The longest accumulate that is applied here.
const LONGEST: usize = 1024;

/// Some of a dynamic window's attachments, as start and end, for origins to check against.
#[derive(Default)]
#[repr(transparent)]
pub struct Attachments([[AtomicU64; 2]; 16]);

impl Attachments {
    /// Only the window's owner calls it. What finds no room is reached by requests.
    pub(super) fn add(&self, start: u64, len: u64) {
        if let Some([first, end]) = self.0.iter().find(|[_, end]| end.load(Acquire) == 0) {
            first.store(start, Release);
            end.store(start + len, Release);
        }
    }

    pub(super) fn remove(&self, start: u64) {
        self.0.iter().filter(|[first, _]| first.load(Acquire) == start).for_each(|[_, end]| end.store(0, Release));
    }

    fn hold(&self, start: u64, len: u64) -> bool {
        let holds = |[first, end]: &[AtomicU64; 2]| {
            let (known, first) = (end.load(Acquire), first.load(Acquire));
            // The entry may be changing hands.
            first <= start && start.saturating_add(len) <= known && end.load(Acquire) == known
        };
        self.0.iter().any(holds)
    }
}

/// Copies all of `local` to or from `address` of `peer`. False if the kernel refuses some of it.
fn copy(engine: &mut Engine, peer: Rank, address: u64, local: Region, writes: bool) -> bool {
    let (link, key, mut done) = (engine.links.to(peer), Key { address, token: 0 }, 0);
    while done < local.len() {
        let rest = local.after(done);
        match if writes { link.write(peer, key, done, rest) } else { link.read(peer, key, done, rest) } {
            Moved::Bytes(len) => done += len,
            _ => return false,
        }
    }
    true
}

impl Window {
    /// Has the network's hardware do a put or get of contiguous bytes at `offset`. `None` if requests must do it.
    pub(super) fn access_remotely(
        &mut self,
        engine: &mut Engine,
        rank: usize,
        offset: u64,
        action: Action,
    ) -> Option<()> {
        let (Action::Put(buffer) | Action::Get(buffer)) = action else { return None };
        let (to, target) = (self.comm.group().world_rank(rank), &self.targets[rank]);
        let (key, writes) = (target.key.filter(|_| target.outbox.has_lock())?, matches!(action, Action::Put(_)));
        engine.links.to(to).start_access(to, key, offset as usize, buffer.region()?, writes).then_some(())?;
        // That the NIC has taken a write does not put it in the target's memory. A request behind it does.
        self.targets[rank].outbox.unconfirmed |= writes;
        self.list(rank);
        Some(())
    }

    /// Whether an operation of `len` bytes should try [`Self::reach`].
    #[inline(always)]
    pub(super) fn should_reach(&self, engine: &mut Engine, rank: usize, len: usize) -> bool {
        if self.control.is_none() || self.singles >= SINGLES && len < BULK {
            return false;
        }
        // A target that waits answers at once, or copies out of the ring while this rank copies in.
        let to = self.comm.group().world_rank(rank);
        engine.links.to(to).is_waiting(to) == Some(false) || engine.is_oversubscribed()
    }

    /// Does an operation on the `len` contiguous bytes at `offset`. `None` if requests must do it.
    #[inline(never)]
    pub(super) fn reach(
        &mut self,
        engine: &mut Engine,
        kernels: &mut KernelCache,
        rank: usize,
        (offset, len): (u64, usize),
        action: Action,
    ) -> Option<()> {
        let (to, address) = (self.comm.group().world_rank(rank), self.targets[rank].address.wrapping_add(offset));
        self.singles = self.singles.saturating_add(1);
        let locks = self.locks(rank)?;
        (self.flavor != Flavor::Dynamic || locks.attachments.hold(address, len as u64)).then_some(())?;
        if let Action::Put(buffer) | Action::Get(buffer) = action {
            let done = copy(engine, to, address, buffer.region()?, matches!(action, Action::Put(_)));
            fence(SeqCst);
            return done.then_some(());
        }
        // It must not overtake this rank's requests.
        (len <= LONGEST && !engine.has_backlog_for(to) && engine.links.to(to).has_consumed(to)).then_some(())?;
        let mut stage = [0; 2 * LONGEST];
        // SAFETY: `stage` outlives both regions, and is not touched otherwise.
        let stage = unsafe { Region::new(stage.as_mut_ptr(), stage.len()) };
        let (old, new) = (stage.part(0, len), stage.part(LONGEST, len));
        let (change, result): (&dyn Fn(), _) = match action {
            Action::Accumulate { data, op, basic, result } => {
                let kernel = kernels.get(op, basic).ok()?;
                let data = if op == Builtin::NoOp { Region::EMPTY } else { data.region()? };
                (&move || kernel.apply(data, new), result.cloned())
            }
            Action::Swap { compare, data, result } => (&move || swap(new, compare, data, old), Some(result.into())),
            Action::Put(_) | Action::Get(_) => unreachable!("done above"),
        };
        let mut done = false;
        locks.atomically(|| {
            done = copy(engine, to, address, old, false) && {
                new.copy_from(old);
                change();
                new.to_vec() == old.to_vec() || copy(engine, to, address, new, true)
            }
        });
        fence(SeqCst);
        done.then(|| result.inspect(|result| result.unpack(0, old))).map(drop)
    }
}
