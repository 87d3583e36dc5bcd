//! Ending an instance. That is at `MPI_Finalize`, unless some rank has used a session: then it is at exit, since another may come.

use std::sync::atomic::Ordering::Relaxed;

use super::cx::{Cx, Mpi};
use super::endpoint::Endpoint;
use super::instance::{Phase, Slot};
use super::usage::World;
use super::{helper, summary};
use crate::bootstrap::Rank;
use crate::coll::internal;
use crate::error::Result;
use crate::handle::CommHandle;
use crate::p2p::P2p;
use crate::progress::{Need, Progress};
use crate::{os, trace};

pub fn finalize(mpi: &Mpi) -> Result<()> {
    let usage = &mpi.instance.usage;
    ensure!(usage.world() == World::Running, Other, "it has been called before");
    usage.set_world(World::Ending);
    let _turn = usage.take_turn();
    if mpi.enter(0, leave_world)? {
        return close(mpi);
    }
    usage.set_world(World::After);
    rest_if_idle(mpi)
}

pub fn end_session(mpi: &Mpi) -> Result<()> {
    let _turn = mpi.instance.usage.take_turn();
    mpi.instance.usage.remove_session();
    rest_if_idle(mpi)
}

fn rest_if_idle(mpi: &Mpi) -> Result<()> {
    if mpi.instance.usage.is_idle() { mpi.setup().job.pause() } else { Ok(()) }
}

/// Tells whether the instance has stopped.
fn leave_world(cx: &mut Cx) -> Result<bool> {
    let (instance, world) = (cx.instance, cx.endpoint().locals.comms.get(CommHandle::WORLD)?.clone());
    instance.is_finalizing.store(!instance.usage.has_sessions(), Relaxed);
    report(cx)?;
    cx.everywhere(|cx| cx.wait(|cx| cx.engine().own_need() == Need::None))?;
    let goes_on = internal::last_vote(cx, &world, instance.usage.has_had_session())?;
    // Only the vote's own packets are awaited now. A peer that has left it may never be woken again.
    cx.wait(|cx| !cx.engine().has_unsent())?;
    if goes_on {
        instance.is_finalizing.store(false, Relaxed);
        return Ok(false);
    }
    let size = cx.setup().job.size as Rank;
    await_receivers(cx, |peer| peer >= size)?;
    stop(cx, true).map(|()| true)
}

fn report(cx: &mut Cx) -> Result<()> {
    let (settings, shares_cpu) = (cx.engine().settings, cx.engine().is_oversubscribed());
    let totals = (!settings.report.is_empty()).then(|| trace::take_totals(settings.async_progress, shares_cpu));
    if !settings.progress_report && totals.is_none() {
        return Ok(());
    }
    let world = cx.endpoint().locals.comms.get(CommHandle::WORLD)?.clone();
    // The reports' collectives must not match those of a rank that has not come this far.
    internal::last_vote(cx, &world, false)?;
    if settings.progress_report {
        summary::report(cx, &world)?;
    }
    if let Some(totals) = totals {
        let mut outgoing = vec![Vec::new(); world.size()];
        outgoing[0] = totals;
        trace::write_report(&internal::exchange(cx, &world, &outgoing)?);
    }
    Ok(())
}

/// Waits until these peers have what was sent to them, or have left.
fn await_receivers(cx: &mut Cx, counts: impl Fn(Rank) -> bool) -> Result<()> {
    cx.watch(|cx| {
        let p2p = &mut cx.endpoint().p2p;
        !p2p.engine.links.is_delivering()
            && !p2p.receivers().any(|peer| counts(peer) && !p2p.engine.links.has_left(peer))
    })
}

/// For a process whose users have all ended, and that is about to exit.
pub(super) fn end_at_exit(mpi: &Mpi) -> Result<()> {
    mpi.enter(0, |cx| {
        if cx.instance.usage.world() == World::Before {
            report(cx)?;
        }
        cx.everywhere(|cx| {
            await_receivers(cx, |_| true)?;
            cx.wait(|cx| cx.engine().own_need() == Need::None)
        })?;
        stop(cx, cx.setup().has_network)
    })?;
    close(mpi)
}

/// `together` waits for the job's other ranks.
fn stop(cx: &mut Cx, together: bool) -> Result<()> {
    cx.everywhere(|cx| {
        cx.engine().stop_asking();
        Ok(())
    })?;
    // No link is closed while a peer may still read from it.
    let (instance, job) = (cx.instance, &cx.setup().job);
    // A peer may wait for the network's word that its last packet has arrived, and some networks must be polled to give it.
    let must_poll = cx.engine().links.lookout().is_some() && cx.setup().helper_bell.is_none();
    let poll = move || drop(Mpi { instance, call: None }.enter(0, |cx| Ok(cx.drain(64))));
    cx.unlocked(|| {
        together.then(|| job.barrier_with(must_poll.then_some(&poll))).transpose().map(|_| helper::stop(instance))
    })?;
    let is_busy = cx.endpoint().suspended > 0 || instance.slots().any(|(_, slot)| slot.post.is_attended());
    instance.was_left_busy.store(is_busy, Relaxed);
    instance.set_phase(Phase::After);
    if instance.usage.world() == World::Ending {
        instance.usage.set_world(World::After);
    }
    Ok(())
}

fn close(mpi: &Mpi) -> Result<()> {
    mpi.instance.slots().for_each(|(_, slot)| empty(mpi, slot));
    mpi.setup().node.set_left(true);
    mpi.setup().job.leave()
}

/// Frees what an endpoint holds. A call that is still under way there, in another thread, will find it closed but whole.
fn empty(mpi: &Mpi, slot: &'static Slot) {
    slot.post.rouse();
    let job = &mpi.setup().job;
    if let Some(mut endpoint) = slot.lock.visit().filter(|endpoint| endpoint.suspended == 0) {
        let emptied = |old: Endpoint| Endpoint::new(old.index, P2p::new(old.p2p.engine.emptied(), job.rank, job.size));
        os::replace_with(&mut *endpoint, emptied);
    }
}
