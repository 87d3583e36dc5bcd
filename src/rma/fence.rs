//! Fences. In general one is a flush and a barrier, which is three trips from a put to its end.
//!
//! A few ranks need one trip: each sends every other a packet behind its requests. A rank may then be
//! through before a target has served a third rank's requests, so the target holds the next epoch's back until it has.
//! RDMA cannot be held back, and waits for a reply from such a target. Where origins reach the memory themselves, they
//! only count their fences in shared memory.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::failure::await_window;
use super::outbox::Outbox;
use super::packets::{Fence, Flush};
use super::state::{OneSided, WindowId};
use super::sync::{await_reply, complete_all_ops};
use super::window::{Applier, Flavor, Window};
use crate::coll::internal::barrier;
use crate::error::Result;
use crate::progress::Need;

/// The most ranks for which the one-trip fence takes no more packets than a flush and a barrier.
const FEW: usize = 6;
/// The most ranks that all read each other's counts.
const COUNTING: usize = 16;

impl Window {
    /// Whether a fence takes one trip. A dynamic window's cannot, since only replies report an access outside it.
    fn fences_at_once(&self) -> bool {
        matches!(self.flavor, Flavor::Create | Flavor::Allocate)
            && self.applier == Applier::Target
            && (1..=FEW).contains(&self.targets.listed.len())
    }

    fn count_fence(&self) {
        if let Some(locks) = self.locks(self.comm.rank()) {
            let count = &locks.fences.0;
            count.store(count.load(Acquire).wrapping_add(1), Release);
        }
    }
}

fn fence_by_counts(cx: &mut impl OneSided, id: WindowId) -> Result<()> {
    let (rma, engine) = cx.rma();
    let window = &mut rma.windows[id.0 as usize];
    window.count_fence();
    window.service.is_fencing = true;
    window.comm.group().iter().for_each(|peer| engine.links.notify(peer));
    let (size, mut through) = (window.comm.size(), 0);
    // Poll at least once, or a rank that always arrives last would never poll.
    let mut has_polled = false;
    await_window(cx, id, |cx| {
        if !std::mem::replace(&mut has_polled, true) {
            return false;
        }
        through = (through..size).find(|&rank| !cx.window(id).has_caught_up(rank)).unwrap_or(size);
        through == size
    })?;
    cx.window(id).service.is_fencing = false;
    Ok(())
}

/// Waits until `rank` has served every request from before the last fence, so that RDMA cannot overtake one.
pub(super) fn await_catching_up(cx: &mut impl OneSided, id: WindowId, rank: usize) -> Result<()> {
    let (rma, engine) = cx.rma();
    let window = &mut rma.windows[id.0 as usize];
    let seq = window.targets[rank].outbox.fence_seq;
    if window.targets[rank].outbox.last_seq() < seq {
        window.signal(engine, rank, |window| Flush { window });
    }
    await_reply(cx, id, rank, seq)
}

pub fn fence(cx: &mut impl OneSided, id: WindowId, may_open: bool) -> Result<()> {
    let window = cx.window(id);
    ensure!(!window.service.is_fencing, RmaSync, "an earlier fence on this window has failed");
    window.epochs.fence(may_open)?;
    let (comm, is_at_once, is_direct) = (window.comm.clone(), window.fences_at_once(), window.is_direct());
    cx.rma().0.direct.end_access();
    if is_direct && comm.size() <= COUNTING {
        return fence_by_counts(cx, id);
    }
    if !is_at_once {
        return complete_all_ops(cx, id, false).and(barrier(cx, &comm));
    }
    let (rma, engine) = cx.rma();
    let window = &mut rma.windows[id.0 as usize];
    let others = || (0..comm.size()).filter(|&rank| rank != comm.rank());
    // A long reply is read from the window as it is sent, which must be over before its owner leaves the fence.
    let is_pending =
        |rank: usize| window.targets[rank].outbox.awaits_reply() || engine.links.is_accessing(comm.group().peer(rank));
    if others().any(is_pending) || engine.has_backlog() {
        complete_all_ops(cx, id, true)?;
    }
    let (rma, engine) = cx.rma();
    let window = &mut rma.windows[id.0 as usize];
    let is_unserved = |outbox: &Outbox| outbox.unconfirmed || outbox.awaits_reply();
    let has_requests = others().any(|rank| is_unserved(&window.targets[rank].outbox));
    for rank in others() {
        let target = &mut window.targets[rank];
        target.outbox.unconfirmed = false;
        target.outbox.listed = false;
        engine.send(comm.group().peer(rank), Fence { window: target.number, has_requests }, Need::None);
    }
    window.singles = 0;
    window.service.is_fencing = true;
    window.incomplete.clear();
    await_window(cx, id, |cx| {
        cx.window(id).service.held_back.len() + 1 == comm.size()
            && others().all(|rank| !cx.engine().has_backlog_for(comm.group().peer(rank)))
    })?;
    cx.await_copies();
    let (rma, engine) = cx.rma();
    let window = &mut rma.windows[id.0 as usize];
    window.service.is_fencing = false;
    window.count_fence();
    if std::mem::take(&mut window.service.may_lag) || has_requests {
        for rank in others() {
            let outbox = &mut window.targets[rank].outbox;
            outbox.fence_seq = outbox.last_seq() + 1;
        }
    }
    others().try_for_each(|origin| window.serve_held_back(engine, &mut rma.kernels, origin))
}
