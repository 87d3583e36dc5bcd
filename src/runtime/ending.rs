//! Ending an instance. That is at `MPI_Finalize`, unless some rank has used a session: then it is at exit, since another may come.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;

use super::agreement::{Ballot, Side};
use super::cx::{Cx, Mpi};
use super::draining::{await_all, await_delivery, await_inter_job_delivery, comms_of, detached, finish_own_work};
use super::endpoint::Endpoint;
use super::instance::{Phase, Setup, Slot};
use super::places::{self, Place};
use super::usage::World;
use super::{departures, dependencies, faults, progress_thread, summary};
use crate::bootstrap::{self, Rank};
use crate::coll::{self, Label, internal};
use crate::error::Result;
use crate::handle::{CommHandle, SessionHandle};
use crate::model::{Comm, Series};
use crate::os::{self, Channels};
use crate::p2p::{P2p, Role};
use crate::progress::{Awaited, Progress};
use crate::trace;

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
    cx.everywhere(finish_file_accesses)?;
    if !instance.usage.has_sessions() {
        begin_finalizing(cx)?;
    }
    report(cx)?;
    cx.everywhere(finish_freed_sends)?;
    let [goes_on, has_raised] =
        last_vote(cx, &world, [instance.usage.has_had_session(), instance.has_raised.load(Relaxed)])?;
    // Only the vote's own packets are awaited now. A peer that has left it may never be woken again.
    cx.wait(|_| Awaited::Other, |cx| !cx.engine().has_unsent());
    cx.everywhere(finish_freed_receives)?;
    let size = cx.setup().job.size as Rank;
    if goes_on {
        instance.is_finalizing.store(false, Relaxed);
        cx.everywhere(await_delivery)?;
        return Ok(false);
    }
    if !has_raised {
        cx.everywhere(reject_strays)?;
    }
    await_receivers(cx, |peer| peer >= size);
    await_inter_job_delivery(cx);
    stop(cx, true).map(|()| true)
}

/// Waits for all ranks that live. Tells of each vote whether any has given it.
fn last_vote(cx: &mut Cx, world: &Rc<Comm>, votes: [bool; 2]) -> Result<[bool; 2]> {
    if !cx.setup().settings.tolerates_faults {
        return internal::last_vote(cx, world, votes);
    }
    // No agreement of the program's has this context.
    let last = Rc::new(world.duplicate(world.context() + Comm::COLLECTIVES));
    let sides = votes.map(|vote| Some(Side { flag: (!vote).into(), acknowledged: Default::default() }));
    let decision = faults::agree(cx, &last, Ballot { sides, ..Ballot::default() });
    Ok(decision.sides.map(|side| side.is_some_and(|side| side.flag == 0)))
}

/// Ends the job if another rank has made a collective call that this one has not. Nobody has waited for its messages.
fn reject_strays(cx: &mut Cx) {
    for stray in dependencies::strays(cx) {
        let Some(Place { name, comm, .. }) = places::find(cx, stray.context) else { continue };
        let (label, rank) = Label::of(&comm, stray);
        if matches!(label.series(), Series::Blocking | Series::Nonblocking | Series::Persistent) {
            let own = match coll::last_label(&comm) {
                Some(own) if own.series() == label.series() && own.distance_from(label) == 0 && own != label => {
                    own.describe(&comm)
                }
                _ if label.has_started(&comm) => "another function, root or count in its place".into(),
                _ => "MPI_Finalize".into(),
            };
            let theirs = label.describe(&comm);
            bootstrap::abort(
                1,
                format_args!(
                    "the collectives on {name} do not match: this rank has called {own}, and rank {rank} has called {theirs}"
                ),
            );
        }
    }
}

fn finish_file_accesses(cx: &mut Cx) {
    cx.wait(|_| Awaited::Other, |cx| !cx.endpoint().locals.has_file_accesses());
}

/// Waits until the world model's freed sends have left their buffers. Their receivers can then have them after the vote.
fn finish_freed_sends(cx: &mut Cx) {
    let owners = comms_of(cx, SessionHandle::NULL);
    await_all(cx, |cx| {
        let freed: FxHashSet<_> = detached(cx, &owners).into_iter().collect();
        let sends = cx.endpoint().p2p.pending().filter(|it| matches!(it.role, Role::Sending(_) | Role::Starved(_)));
        sends.filter_map(|send| send.request).filter(|request| freed.contains(request)).collect()
    });
    finish_own_work(cx);
}

/// Gives the world model's freed receives what has come for them, and unposts the others.
fn finish_freed_receives(cx: &mut Cx) {
    let owners = comms_of(cx, SessionHandle::NULL);
    if detached(cx, &owners).is_empty() {
        return;
    }
    cx.drain_inbox();
    let freed: FxHashSet<_> = detached(cx, &owners).into_iter().collect();
    let posted = cx.endpoint().p2p.pending().filter(|it| it.role == Role::Posted).filter_map(|it| it.request);
    for request in posted.filter(|request| freed.contains(request)).collect::<Vec<_>>() {
        cx.endpoint().p2p.cancel(request);
    }
}

/// From now on this rank tells the peers that wait for it that they wait in vain.
fn begin_finalizing(cx: &mut Cx) -> Result<()> {
    cx.instance.is_finalizing.store(true, Relaxed);
    cx.everywhere(departures::answer)
}

fn report(cx: &mut Cx) -> Result<()> {
    let (settings, shares_cpu) = (cx.engine().settings, cx.engine().is_oversubscribed());
    if !settings.progress_report && settings.report.is_empty() {
        return Ok(());
    }
    let world = cx.endpoint().locals.comms.get(CommHandle::WORLD)?.clone();
    // The reports' collectives must not match those of a rank that has not come this far.
    last_vote(cx, &world, [false; 2])?;
    if faults::refusal(cx, &world).is_some() {
        return Ok(());
    }
    let totals = (!settings.report.is_empty()).then(|| trace::take_totals(settings.async_progress, shares_cpu));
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

/// Waits until these peers have received what waits here for them, or have ended without.
fn await_receivers(cx: &mut Cx, counts: impl Fn(Rank) -> bool) {
    departures::look(cx);
    await_all(cx, |cx| cx.endpoint().p2p.waiting_sends().filter(|send| counts(send.1)).map(|send| send.0).collect());
}

/// For a process whose users have all ended, and that is about to exit.
pub(super) fn end_at_exit(mpi: &Mpi) -> Result<()> {
    mpi.enter(0, |cx| {
        cx.everywhere(finish_file_accesses)?;
        begin_finalizing(cx)?;
        if cx.instance.usage.world() == World::Before {
            report(cx)?;
        }
        cx.everywhere(|cx| {
            await_receivers(cx, |_| true);
            finish_own_work(cx);
            await_inter_job_delivery(cx);
        })?;
        stop(cx, cx.setup().has_network)
    })?;
    close(mpi)?;
    mpi.setup().node.set_exited();
    Ok(())
}

/// `together` waits for the job's other ranks.
fn stop(cx: &mut Cx, together: bool) -> Result<()> {
    // Once all ranks are finalizing, none needs a wake-up, and one might find nobody there.
    cx.everywhere(|cx| cx.engine().unread.forget(|_| true))?;
    // No link is closed while a peer may still read from it.
    let (instance, job) = (cx.instance, &cx.setup().job);
    // A peer may wait for a receipt or a connection, which a network gives only when it is polled.
    let must_poll = cx.engine().links.has_network() && !instance.has_progress_thread();
    let is_tolerant = cx.setup().settings.tolerates_faults;
    // A launcher's barrier would wait for the dead.
    if together && is_tolerant {
        let world = cx.endpoint().locals.comms.get(CommHandle::WORLD)?.clone();
        last_vote(cx, &world, [false; 2])?;
        cx.wait(|_| Awaited::Other, |cx| !cx.engine().has_unsent());
    }
    let poll = move || drop(Mpi { instance, call: None }.enter(0, |cx| Ok(cx.drain(64))));
    cx.unlocked(|| {
        if together && !is_tolerant {
            job.barrier_with(must_poll.then_some(&poll))?;
        }
        progress_thread::stop(instance);
        Ok(())
    })?;
    let is_busy = cx.endpoint().suspended > 0 || instance.slots().any(|(_, slot)| slot.has_waiters());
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
    slot.notifier.notify_waiters(Channels::MAX);
    let Setup { job, spill_budget, .. } = mpi.setup();
    if let Some(mut endpoint) = slot.lock.visit().filter(|endpoint| endpoint.suspended == 0) {
        os::replace_with(&mut *endpoint, |Endpoint { index, p2p, .. }| {
            Endpoint::new(index, P2p::new(p2p.engine.emptied(), job.rank, job.size, index, spill_budget.clone()))
        });
        slot.listen_to(&endpoint.p2p.engine.links);
    }
}
