//! Synchronisation: fences, posts and starts, locks and flushes.

use std::sync::atomic::{Ordering, fence as memory_fence};

use super::direct::Name;
use super::{Flavor, Host, LockKind, Rma, Window, WindowId, kind};
use crate::coll::internal::barrier;
use crate::error::Result;
use crate::model::{Buffer, Group};
use crate::os::sync::thread_id;
use crate::p2p::{Address, Envelope, Mode};
use crate::progress::{Awaited, RequestId};

/// Posts and completions are empty messages on the window's own communicator. Matching keeps them apart by peer and in
/// order, so a post for a later epoch cannot open this one.
pub const POST_TAG: i32 = 1;
pub const COMPLETE_TAG: i32 = 2;

/// A lock that a thread has requested without waiting for it.
#[derive(Clone, Copy)]
pub(super) struct LastLock {
    thread: usize,
    pub window: WindowId,
    rank: usize,
}

impl Window {
    /// Whether a lock that has been requested of `rank` in shared memory, or of this rank itself, is held by now.
    fn is_granted(&mut self, rank: usize) -> bool {
        let target = &self.targets[rank];
        if let (Some(lock), Some(ticket), Some(locks)) = (target.lock, target.ticket, self.locks(rank))
            && locks.is_granted(lock, ticket)
        {
            self.targets[rank].ticket = None;
        }
        !self.awaits_grant(rank)
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let rank = |world| self.comm.group().rank_of(world);
        group
            .iter()
            .map(|world| rank(world).ok_or_else(|| error!(Group, "world rank {world} is not in the window")))
            .collect()
    }
}

impl Rma {
    /// The short path of [`lock`]: a free lock in shared memory. `name` has the window's label and a rank of it.
    #[inline(always)]
    pub fn try_lock(&mut self, id: WindowId, name: Name, lock: LockKind) -> Option<()> {
        let (window, rank) = (self.windows.get_mut(id.0 as usize)?, name.1 as usize);
        (rank < window.targets.len()
            && window.is_direct()
            && self.last_locks.is_empty()
            && window.epochs.may_lock(rank))
        .then_some(())?;
        window.locks(rank)?.try_acquire(lock).then_some(())?;
        window.epochs.lock(rank).expect("allowed");
        window.targets[rank].lock = Some(lock);
        self.direct.learn(window, name);
        Some(())
    }

    /// The short path of [`unlock`].
    #[inline(always)]
    pub fn try_unlock(&mut self, id: WindowId, rank: usize) -> Option<()> {
        let window = self.windows.get_mut(id.0 as usize).filter(|window| window.is_direct())?;
        let lock = window.targets.get(rank).filter(|target| target.ticket.is_none())?.lock?;
        self.direct.try_idle()?;
        window.epochs.try_unlock(rank)?;
        window.targets[rank].lock = None;
        self.direct.end_access();
        window.locks(rank).expect("direct").release(lock);
        Some(())
    }
}

#[inline]
fn await_reply(host: &mut impl Host, id: WindowId, rank: usize, ticket: u64) -> Result<()> {
    host.wait(|host| host.window(id).targets[rank].outbox.has_answered(ticket))?;
    host.window(id).targets[rank].outbox.error.take().map_or(Ok(()), Err)
}

/// Waits until the network's hardware is done with its puts and gets.
#[inline(always)]
fn await_accesses(host: &mut impl Host, id: WindowId, rank: usize) -> Result<()> {
    let window = host.window(id);
    if window.targets[rank].key.is_none() {
        return Ok(());
    }
    let world = window.comm.group().world_rank(rank);
    host.wait(|host| !host.engine().links.to(world).is_accessing(world))
}

/// Completes the operations on `ranks`: at the origin if `local`, and otherwise at the targets too.
#[inline]
fn settle(host: &mut impl Host, id: WindowId, ranks: &[usize], local: bool) -> Result<()> {
    let (rma, engine) = host.rma();
    let window = &mut rma.windows[id.0 as usize];
    for &rank in ranks.iter().filter(|_| !local) {
        if window.targets[rank].outbox.unconfirmed {
            window.signal(engine, rank, kind::FLUSH, 0);
        }
    }
    window.singles = 0;
    // Other threads may send more during the waits, and ask for locks that are long in coming.
    let ticket_of = |window: &Window, rank: usize| {
        let outbox = &window.targets[rank].outbox;
        if local { outbox.data_ticket } else { outbox.last_ticket() }
    };
    let Some((&first, rest)) = ranks.split_first() else { return Ok(()) };
    let later: Vec<_> = rest.iter().map(|&rank| ticket_of(window, rank)).collect();
    let mut result = Ok(());
    for (&rank, ticket) in ranks.iter().zip(std::iter::once(ticket_of(window, first)).chain(later)) {
        let world = host.window(id).comm.group().world_rank(rank);
        result = result.and(await_reply(host, id, rank, ticket));
        if local {
            host.wait(|host| !host.engine().has_backlog_for(world))?;
        }
        await_accesses(host, id, rank)?;
    }
    result
}

#[inline(never)]
fn settle_all(host: &mut impl Host, id: WindowId, local: bool) -> Result<()> {
    let ranks = host.window(id).unsettled.clone();
    let result = settle(host, id, &ranks, local);
    let (rma, engine) = host.rma();
    let Window { unsettled, targets, comm, .. } = &mut *rma.windows[id.0 as usize];
    unsettled.retain(|&rank| {
        let (outbox, world) = (&mut targets[rank].outbox, comm.group().world_rank(rank));
        outbox.listed = outbox.unconfirmed || outbox.awaits_reply() || engine.links.to(world).is_accessing(world);
        outbox.listed
    });
    result
}

/// Completes the operations on `target`, or on all.
#[inline(always)]
pub fn flush(host: &mut impl Host, id: WindowId, target: Option<usize>, local: bool) -> Result<()> {
    host.window(id).epochs.flush(target)?;
    if !local {
        host.rma().0.direct.fence();
    }
    match target {
        _ if host.window(id).unsettled.is_empty() => keep_moving(host, id),
        Some(rank) => flush_one(host, id, rank, local),
        None => settle_all(host, id, local),
    }
}

#[inline(never)]
fn flush_one(host: &mut impl Host, id: WindowId, rank: usize, local: bool) -> Result<()> {
    if host.window(id).targets[rank].outbox.listed { settle(host, id, &[rank], local) } else { keep_moving(host, id) }
}

/// Programs wait for a flag in a window by flushing or syncing in a loop. Now and then, that must act like a test.
#[inline(always)]
fn keep_moving(host: &mut impl Host, id: WindowId) -> Result<()> {
    let window = host.window(id);
    (window.idle_calls, window.singles) = (window.idle_calls.wrapping_add(1), 0);
    if if window.is_direct() { !host.rma().0.direct.may_idle() } else { window.idle_calls.is_multiple_of(4) } {
        test_once(host, id);
    }
    Ok(())
}

#[inline(never)]
fn test_once(host: &mut impl Host, id: WindowId) {
    // On the direct path nothing needs polling, but the rank that is waited for may need this CPU.
    if host.window(id).is_direct() && host.engine().is_crowded() {
        host.unlocked(std::thread::yield_now);
    }
    host.test(|_| false);
}

pub fn sync(host: &mut impl Host, id: WindowId) -> Result<()> {
    memory_fence(Ordering::SeqCst);
    keep_moving(host, id)
}

pub fn fence(host: &mut impl Host, id: WindowId, may_open: bool) -> Result<()> {
    let window = host.window(id);
    window.epochs.fence(may_open)?;
    let comm = window.comm.clone();
    host.rma().0.direct.end_access();
    settle_all(host, id, false).and(barrier(host, &comm))
}

/// Requests a lock. It waits only where this rank could reach the memory without telling the target.
fn acquire(host: &mut impl Host, id: WindowId, rank: usize, lock: LockKind) -> Result<()> {
    let (rma, engine) = host.rma();
    let window = &mut rma.windows[id.0 as usize];
    if let Some(locks) = window.locks(rank) {
        let ticket = Some(locks.request(lock));
        (window.targets[rank].lock, window.targets[rank].ticket) = (Some(lock), ticket);
        host.watch(|host| host.window(id).is_granted(rank))
    } else if rank == window.comm.rank() {
        window.targets[rank].lock = Some(lock);
        window.await_lock(rank, lock);
        window.grant_locks(engine, &mut rma.kernels)?;
        // A rank that locks itself in a loop, to look at its memory, must let the others' requests in.
        keep_moving(host, id)?;
        host.wait(|host| host.window(id).is_granted(rank))
    } else {
        window.request_lock(engine, rank, lock);
        let patient = window.flavor != Flavor::Shared;
        host.wait(|host| patient || host.window(id).targets[rank].outbox.has_lock())
    }
}

/// Locks are granted in the order of a thread's calls, so that a program which orders them cannot deadlock.
pub fn await_last_lock(host: &mut impl Host) -> Result<()> {
    let me = thread_id();
    host.wait(|host| {
        let Rma { last_locks, windows, .. } = host.rma().0;
        last_locks.retain(|lock| !windows[lock.window.0 as usize].targets[lock.rank].outbox.has_lock());
        last_locks.iter().all(|lock| lock.thread != me)
    })
}

/// Waits until an operation of `len` bytes may go to `rank`. The lock that it needs may be another thread's to request.
pub(super) fn prepare(host: &mut impl Host, id: WindowId, rank: usize, len: usize) -> Result<()> {
    let window = host.window(id);
    if window.locks_on_use && window.targets[rank].lock.is_none() {
        acquire(host, id, rank, LockKind::Shared)?;
    }
    if host.window(id).targets[rank].ticket.is_some() {
        host.watch(|host| host.window(id).is_granted(rank))?;
    }
    host.wait(|host| {
        let (rma, engine) = host.rma();
        !rma.windows[id.0 as usize].must_prepare(engine, rank, len)
    })
}

/// Without a `lock`, the user vouches that none is needed.
pub fn lock(host: &mut impl Host, id: WindowId, rank: usize, lock: Option<LockKind>) -> Result<()> {
    host.window(id).epochs.lock(rank)?;
    let Some(lock) = lock else { return Ok(()) };
    await_last_lock(host)?;
    acquire(host, id, rank, lock)?;
    if !host.window(id).targets[rank].outbox.has_lock() {
        host.rma().0.last_locks.push(LastLock { thread: thread_id(), window: id, rank });
    }
    Ok(())
}

/// Gives up the lock on `rank`, if there is one. If that takes a request, the reply is still to come.
fn release(host: &mut impl Host, id: WindowId, rank: usize) -> Result<()> {
    // The wait for it may have given up.
    if host.window(id).awaits_grant(rank) {
        host.watch(|host| host.window(id).is_granted(rank))?;
    }
    let window = host.window(id);
    let Some(lock) = window.targets[rank].lock.take() else { return Ok(()) };
    if window.control.is_some() {
        let settled = flush_one(host, id, rank, false);
        host.window(id).locks(rank).expect("in shared memory").release(lock);
        return settled;
    }
    // A long reply is read from the window as it is sent, which must be over before the next holder writes.
    let ticket = window.targets[rank].outbox.stream_ticket;
    host.wait(|host| host.window(id).targets[rank].outbox.has_answered(ticket))?;
    await_accesses(host, id, rank)?;
    let (rma, engine) = host.rma();
    let window = &mut rma.windows[id.0 as usize];
    if rank == window.comm.rank() {
        window.service.lock.release();
        return window.grant_locks(engine, &mut rma.kernels);
    }
    window.signal(engine, rank, kind::UNLOCK, 0);
    Ok(())
}

pub fn unlock(host: &mut impl Host, id: WindowId, rank: usize) -> Result<()> {
    host.window(id).epochs.unlock(rank)?;
    host.rma().0.direct.end_access();
    let locked_here = host.window(id).control.is_some() && host.window(id).targets[rank].lock.is_some();
    release(host, id, rank)?;
    if locked_here { Ok(()) } else { flush_one(host, id, rank, false) }
}

pub fn lock_all(host: &mut impl Host, id: WindowId, needs_locks: bool) -> Result<()> {
    let window = host.window(id);
    window.epochs.lock_all()?;
    if !needs_locks {
        return Ok(());
    }
    window.locks_on_use = true;
    let mapped: Vec<_> = (0..window.targets.len()).filter(|&rank| window.targets[rank].mapped.is_some()).collect();
    await_last_lock(host)?;
    mapped.into_iter().try_for_each(|rank| acquire(host, id, rank, LockKind::Shared))
}

pub fn unlock_all(host: &mut impl Host, id: WindowId) -> Result<()> {
    let window = host.window(id);
    window.epochs.unlock_all()?;
    window.locks_on_use = false;
    host.rma().0.direct.end_access();
    let settled = if host.window(id).control.is_some() { settle_all(host, id, false) } else { Ok(()) };
    (0..host.window(id).targets.len()).try_for_each(|rank| release(host, id, rank))?;
    settled.and(settle_all(host, id, false))
}

fn notify(host: &mut impl Host, id: WindowId, ranks: &[usize], tag: i32) {
    let (comm, p2p) = (host.window(id).comm.clone(), host.p2p());
    let request = p2p.engine.requests.create(0);
    let mode = Mode { blocking: true, ..Mode::default() };
    ranks.iter().for_each(|&rank| p2p.send(Address::new(&comm, rank, tag), &Buffer::EMPTY, mode, request));
    p2p.engine.requests.detach(request);
}

fn expect(host: &mut impl Host, id: WindowId, ranks: &[usize], tag: i32) -> RequestId {
    let (context, p2p) = (host.window(id).comm.context(), host.p2p());
    let request = p2p.engine.requests.create(0);
    ranks.iter().for_each(|&rank| p2p.receive(Envelope { context, source: rank as i32, tag }, Buffer::EMPTY, request));
    request
}

/// With `unchecked`, the origins know of the post by other means.
pub fn post(host: &mut impl Host, id: WindowId, group: &Group, unchecked: bool) -> Result<()> {
    let window = host.window(id);
    let origins = window.ranks_of(group)?;
    window.epochs.post()?;
    notify(host, id, if unchecked { &[] } else { &origins }, POST_TAG);
    host.window(id).exposure = Some(expect(host, id, &origins, COMPLETE_TAG));
    Ok(())
}

pub fn start(host: &mut impl Host, id: WindowId, group: &Group, unchecked: bool) -> Result<()> {
    let window = host.window(id);
    let targets = window.ranks_of(group)?;
    window.epochs.start(&targets)?;
    let posts = expect(host, id, if unchecked { &[] } else { &targets }, POST_TAG);
    host.window(id).started = targets;
    host.wait_for(Awaited::Request(posts), |host| host.engine().requests.is_done(posts))?;
    host.engine().requests.take(posts);
    Ok(())
}

/// The completion follows the operations down the same link, so it needs no confirmation of them.
pub fn complete(host: &mut impl Host, id: WindowId) -> Result<()> {
    let window = host.window(id);
    window.epochs.complete(&window.started)?;
    let (targets, target_checks) = (std::mem::take(&mut window.started), window.flavor == Flavor::Dynamic);
    host.rma().0.direct.end_access();
    let result = settle(host, id, &targets, !target_checks);
    notify(host, id, &targets, COMPLETE_TAG);
    // The target's wait has seen to them before it can matter.
    targets.iter().for_each(|&rank| host.window(id).targets[rank].outbox.unconfirmed = false);
    result
}

/// Ends the exposure epoch if all origins have completed, which it waits for if `blocking`.
pub fn wait<H: Host>(host: &mut H, id: WindowId, blocking: bool) -> Result<bool> {
    host.window(id).epochs.ensure_exposed()?;
    // Another thread may end the epoch meanwhile.
    let is_over = |host: &mut H| host.window(id).exposure.is_none_or(|it| host.engine().requests.is_done(it));
    if blocking {
        host.wait(is_over)?;
    } else if !host.test_for(Awaited::Other, is_over)? {
        return Ok(false);
    }
    host.window(id).exposure.take().map(|request| host.engine().requests.take(request));
    host.window(id).epochs.wait().map(|()| true)
}
