//! Synchronisation: posts and starts, locks and flushes.

use std::sync::atomic::{Ordering, fence as memory_fence};

use super::direct::{IDLE_CALLS, Name};
use super::facts;
use super::failure::await_window;
use super::locks::{Claim, LockKind};
use super::packets::{Flush, Unlock};
use super::state::{LastLock, OneSided, Rma, WindowId};
use super::window::{Flavor, Ranks, Window};
use crate::bootstrap::Peers;
use crate::error::Result;
use crate::handle::Owner;
use crate::model::{Buffer, Group};
use crate::os::sync::thread_id;
use crate::p2p::{Address, Envelope, Mode};
use crate::progress::{Awaited, Engine, RequestId};

/// Posts and completions are empty messages on the window's own communicator. Matching keeps them apart by peer and in
/// order, so a post for a later epoch cannot open this one.
pub const POST_TAG: i32 = 1;
pub const COMPLETE_TAG: i32 = 2;

impl Window {
    /// Whether a lock that has been requested of `rank` in shared memory, or of this rank itself, is held by now.
    #[unsafe(link_section = ".hot_rma")]
    fn is_granted(&mut self, rank: usize) -> bool {
        let target = &self.targets[rank];
        if let (Some(lock), Some(claim), Some(locks)) = (target.lock, target.claim, self.locks(rank)) {
            self.targets[rank].claim = locks.advance(lock, claim);
        }
        !self.awaits_grant(rank)
    }

    /// Counts one more call in which this rank serves requests, publishes the count to its node, and returns it.
    #[inline(always)]
    fn count_visit(&mut self) -> u32 {
        self.idle_calls = self.idle_calls.wrapping_add(1);
        self.singles = 0;
        if let Some(locks) = self.locks(self.comm.rank()) {
            locks.visits.0.store(self.idle_calls, Ordering::Relaxed);
        }
        self.idle_calls
    }

    fn ranks_of(&self, group: &Group, peers: &Peers) -> Result<Ranks> {
        let rank = |peer| self.comm.group().rank_of(peer);
        group
            .iter()
            .map(|peer| rank(peer).ok_or_else(|| error!(Group, "{} is not in the window", peers.get(peer))))
            .collect()
    }
}

impl Rma {
    /// The short path of [`lock`]: a free lock in shared memory. `name` has the window's label and a rank of it.
    #[inline(always)]
    pub fn try_lock(&mut self, id: WindowId, name: Name, lock: LockKind) -> Option<()> {
        let (window, rank) = (self.windows.get_mut(id.0 as usize)?, name.1 as usize);
        let may_try = rank < window.targets.listed.len()
            && window.is_direct()
            && self.last_locks.is_empty()
            && window.epochs.may_lock(rank);
        if !may_try || !window.locks(rank)?.try_acquire(lock) {
            return None;
        }
        window.epochs.lock(rank).expect("allowed");
        window.targets[rank].lock = Some(lock);
        self.direct.learn(window, name);
        Some(())
    }

    /// The short path of [`unlock`].
    #[inline(always)]
    pub fn try_unlock(&mut self, engine: &Engine, id: WindowId, rank: usize) -> Option<()> {
        let window = self.windows.get_mut(id.0 as usize).filter(|window| window.is_direct())?;
        let lock = window.targets.listed.get(rank).filter(|target| target.claim.is_none())?.lock?;
        self.direct.try_idle()?;
        window.epochs.try_unlock(rank)?;
        window.targets[rank].lock = None;
        self.direct.end_access();
        window.release_shared(engine, rank, lock, false);
        Some(())
    }
}

#[inline]
pub(super) fn await_reply(cx: &mut impl OneSided, id: WindowId, rank: usize, seq: u64) -> Result<()> {
    await_window(cx, id, |cx| cx.window(id).targets[rank].outbox.has_answered(seq))
}

/// Waits for a lock that has been requested of `rank` in shared memory, or of this rank itself.
#[unsafe(link_section = ".hot_rma")]
fn await_grant(cx: &mut impl OneSided, id: WindowId, rank: usize) -> Result<()> {
    let mut seen = None;
    await_window(cx, id, |cx| {
        // Stay awake while the lock keeps changing hands, or each holder would have to wake the next.
        let releases = cx.window(id).locks(rank).map(|locks| locks.releases());
        if seen.replace(releases).is_some_and(|before| before != releases) {
            cx.engine().waiters.has_advanced = true;
        }
        cx.window(id).is_granted(rank)
    })
}

/// Waits until the network's hardware is done with its puts and gets.
#[inline(always)]
fn await_accesses(cx: &mut impl OneSided, id: WindowId, rank: usize) -> Result<()> {
    let window = cx.window(id);
    if window.targets[rank].key.is_none() {
        return Ok(());
    }
    let peer = window.comm.group().peer(rank);
    await_window(cx, id, |cx| !cx.engine().links.is_accessing(peer))
}

/// Completes the operations on `ranks`: at the origin if `local`, and otherwise at the targets too.
#[inline]
pub(super) fn complete_ops(cx: &mut impl OneSided, id: WindowId, ranks: &[usize], local: bool) -> Result<()> {
    let (rma, engine) = cx.rma();
    let window = &mut rma.windows[id.0 as usize];
    for &rank in ranks.iter().filter(|_| !local) {
        if window.targets[rank].outbox.unconfirmed {
            window.signal(engine, rank, |window| Flush { window });
        }
    }
    window.singles = 0;
    // Take the sequence numbers before waiting: other threads may send more meanwhile, such as locks that take long.
    let seq_of = |window: &Window, rank: usize| {
        let outbox = &window.targets[rank].outbox;
        if local { outbox.data_seq } else { outbox.last_seq() }
    };
    let Some((&first, rest)) = ranks.split_first() else {
        cx.await_copies();
        return Ok(());
    };
    let later: Vec<_> = rest.iter().map(|&rank| seq_of(window, rank)).collect();
    let mut result = Ok(());
    for (&rank, seq) in ranks.iter().zip(std::iter::once(seq_of(window, first)).chain(later)) {
        let peer = cx.window(id).comm.group().peer(rank);
        await_reply(cx, id, rank, seq)?;
        if let Some(error) = cx.window(id).targets[rank].outbox.error.take() {
            result = result.and(Err(error));
        }
        if local {
            await_window(cx, id, |cx| !cx.engine().has_backlog_for(peer))?;
        }
        await_accesses(cx, id, rank)?;
    }
    cx.await_copies();
    result
}

#[inline(never)]
pub(super) fn complete_all_ops(cx: &mut impl OneSided, id: WindowId, local: bool) -> Result<()> {
    let ranks = cx.window(id).incomplete.clone();
    let result = complete_ops(cx, id, &ranks, local);
    let (rma, engine) = cx.rma();
    let Window { incomplete, targets, comm, .. } = &mut *rma.windows[id.0 as usize];
    incomplete.retain(|&rank| {
        let (outbox, peer) = (&mut targets[rank].outbox, comm.group().peer(rank));
        outbox.listed = outbox.unconfirmed || outbox.awaits_reply() || engine.links.is_accessing(peer);
        outbox.listed
    });
    result
}

/// Completes the operations on `target`, or on all.
#[inline(always)]
pub fn flush(cx: &mut impl OneSided, id: WindowId, target: Option<usize>, local: bool) -> Result<()> {
    cx.window(id).epochs.flush(target)?;
    if !local {
        cx.rma().0.direct.fence();
    }
    match target {
        _ if cx.window(id).incomplete.is_empty() => keep_moving(cx, id),
        Some(rank) => flush_one(cx, id, rank, local),
        None => complete_all_ops(cx, id, local),
    }
}

#[inline(never)]
#[unsafe(link_section = ".hot_rma")]
fn flush_one(cx: &mut impl OneSided, id: WindowId, rank: usize, local: bool) -> Result<()> {
    if cx.window(id).targets[rank].outbox.listed { complete_ops(cx, id, &[rank], local) } else { keep_moving(cx, id) }
}

/// Polls now and then, since programs wait for a flag in a window by flushing or syncing in a loop.
#[inline(always)]
fn keep_moving(cx: &mut impl OneSided, id: WindowId) -> Result<()> {
    // Another thread's flush may have seen the reply to a get, and not its copy.
    cx.await_copies();
    let window = cx.window(id);
    let is_due = match window.is_direct() {
        true => !cx.rma().0.direct.may_idle(),
        false => window.count_visit().is_multiple_of(4) || !cx.engine().links.is_intra_node_empty(),
    };
    if is_due {
        test_once(cx, id);
    }
    Ok(())
}

#[inline(never)]
#[unsafe(link_section = ".hot_rma")]
fn test_once(cx: &mut impl OneSided, id: WindowId) {
    // On the direct path nothing needs polling, but the rank that is waited for may need this CPU.
    if cx.window(id).is_direct() {
        cx.engine().tests.count_idle_calls(IDLE_CALLS.into());
    }
    cx.test(|_| Awaited::Other, |_| false);
}

pub fn sync(cx: &mut impl OneSided, id: WindowId) -> Result<()> {
    memory_fence(Ordering::SeqCst);
    keep_moving(cx, id)
}

/// Requests a lock. It waits only where this rank could reach the memory without telling the target.
#[unsafe(link_section = ".hot_rma")]
fn acquire(cx: &mut impl OneSided, id: WindowId, rank: usize, lock: LockKind) -> Result<()> {
    let (rma, engine) = cx.rma();
    let window = &mut rma.windows[id.0 as usize];
    if let Some(locks) = window.locks(rank) {
        let claim = match lock {
            _ if window.locks_on_use.is_some() => Claim::Writers(window.targets[rank].writers),
            LockKind::Exclusive if !window.is_direct() => Claim::TicketThenGate(locks.request(lock)),
            _ => Claim::Ticket(locks.request(lock)),
        };
        let target = &mut window.targets[rank];
        target.lock = Some(lock);
        target.claim = Some(claim);
        target.is_gated = !matches!(claim, Claim::Ticket(_));
        await_grant(cx, id, rank)
    } else if rank == window.comm.rank() {
        window.targets[rank].lock = Some(lock);
        window.await_lock(rank, lock, window.locks_on_use);
        window.grant_locks(engine, &mut rma.kernels)?;
        // A rank that locks itself in a loop, to look at its memory, must let the others' requests in.
        keep_moving(cx, id)?;
        await_grant(cx, id, rank)
    } else {
        window.request_lock(engine, rank, lock);
        let may_defer = window.flavor != Flavor::Shared;
        await_window(cx, id, |cx| may_defer || cx.window(id).targets[rank].outbox.has_lock())
    }
}

/// Waits for the thread's last deferred lock. Locks are granted in the order of a thread's calls, so that a program
/// which orders them cannot deadlock.
#[unsafe(link_section = ".hot_rma")]
pub fn await_last_lock(cx: &mut impl OneSided) -> Result<()> {
    let me = thread_id();
    let is_pending = |rma: &Rma, lock: &LastLock| !rma.window(lock.window).targets[lock.rank].outbox.has_lock();
    loop {
        let rma = cx.rma().0;
        let mut locks = std::mem::take(&mut rma.last_locks);
        locks.retain(|lock| is_pending(rma, lock));
        rma.last_locks = locks;
        let Some(&lock) = rma.last_locks.iter().find(|lock| lock.thread == me) else { return Ok(()) };
        await_window(cx, lock.window, |cx| !is_pending(cx.rma().0, &lock))?;
    }
}

/// Waits until an operation of `len` bytes may go to `rank`. The lock that it needs may be another thread's to request.
pub(super) fn prepare(cx: &mut impl OneSided, id: WindowId, rank: usize, len: usize) -> Result<()> {
    let window = cx.window(id);
    if window.locks_on_use.is_some() && window.targets[rank].lock.is_none() {
        acquire(cx, id, rank, LockKind::Shared)?;
    }
    if cx.window(id).targets[rank].claim.is_some() {
        await_grant(cx, id, rank)?;
    }
    await_window(cx, id, |cx| {
        let (rma, engine) = cx.rma();
        !rma.windows[id.0 as usize].must_prepare(engine, rank, len)
    })
}

/// Opens a passive epoch on `rank`. Without a `lock`, the user vouches that none is needed.
#[unsafe(link_section = ".hot_rma")]
pub fn lock(cx: &mut impl OneSided, id: WindowId, rank: usize, lock: Option<LockKind>) -> Result<()> {
    cx.window(id).epochs.lock(rank)?;
    let Some(lock) = lock else { return Ok(()) };
    facts::learn(cx, id, rank)?;
    await_last_lock(cx)?;
    acquire(cx, id, rank, lock)?;
    if !cx.window(id).targets[rank].outbox.has_lock() {
        cx.rma().0.last_locks.push(LastLock { thread: thread_id(), window: id, rank });
    }
    Ok(())
}

/// Gives up the lock on `rank`, if there is one. If that takes a request, the reply is still to come.
#[unsafe(link_section = ".hot_rma")]
fn release(cx: &mut impl OneSided, id: WindowId, rank: usize) -> Result<()> {
    // Another thread may have requested it.
    if cx.window(id).awaits_grant(rank) {
        await_grant(cx, id, rank)?;
    }
    let window = cx.window(id);
    if window.targets[rank].lock.is_none() {
        return Ok(());
    }
    // The lock stays on record during the waits, so that a failure releases it.
    if window.control.is_some() {
        let completed = flush_one(cx, id, rank, false);
        let (rma, engine) = cx.rma();
        let window = &mut rma.windows[id.0 as usize];
        if let Some(lock) = window.targets[rank].lock.take() {
            window.release_shared(engine, rank, lock, window.targets[rank].is_gated);
        }
        return completed;
    }
    // A long reply is read from the window as it is sent, which must be over before the next holder writes.
    let seq = window.targets[rank].outbox.stream_seq;
    await_reply(cx, id, rank, seq)?;
    await_accesses(cx, id, rank)?;
    cx.window(id).targets[rank].lock = None;
    let (rma, engine) = cx.rma();
    let window = &mut rma.windows[id.0 as usize];
    if rank == window.comm.rank() {
        window.service.lock.release();
        return window.grant_locks(engine, &mut rma.kernels);
    }
    window.signal(engine, rank, |window| Unlock { window });
    Ok(())
}

#[unsafe(link_section = ".hot_rma")]
pub fn unlock(cx: &mut impl OneSided, id: WindowId, rank: usize) -> Result<()> {
    cx.window(id).epochs.unlock(rank)?;
    cx.rma().0.direct.end_access();
    let locked_here = cx.window(id).control.is_some() && cx.window(id).targets[rank].lock.is_some();
    release(cx, id, rank)?;
    if locked_here { Ok(()) } else { flush_one(cx, id, rank, false) }
}

pub fn lock_all(cx: &mut impl OneSided, id: WindowId, needs_locks: bool) -> Result<()> {
    let window = cx.window(id);
    window.epochs.lock_all()?;
    if !needs_locks {
        return Ok(());
    }
    window.locks_on_use = (!window.is_direct()).then(|| window.service.lock.tick());
    if let Some(first) = window.locks(0).filter(|_| !window.is_direct()) {
        // Lock-alls read the counts one at a time, so that the later of two has seen at least as many writers
        // everywhere.
        let mut counts = Vec::with_capacity(window.comm.size());
        first.spinlocks.with_all(|| {
            counts.extend((0..window.comm.size()).filter_map(|rank| Some(window.locks(rank)?.writers_so_far())))
        });
        window.targets.listed.iter_mut().zip(counts).for_each(|(target, writers)| target.writers = writers);
    }
    let ranks: Vec<_> =
        window.targets.iter().filter(|(_, target)| target.mapped.is_some()).map(|(rank, _)| rank).collect();
    await_last_lock(cx)?;
    ranks.into_iter().try_for_each(|rank| acquire(cx, id, rank, LockKind::Shared))
}

pub fn unlock_all(cx: &mut impl OneSided, id: WindowId) -> Result<()> {
    let window = cx.window(id);
    window.epochs.unlock_all()?;
    window.locks_on_use = None;
    cx.rma().0.direct.end_access();
    let completed = if cx.window(id).control.is_some() { complete_all_ops(cx, id, false) } else { Ok(()) };
    let ranks: Vec<_> = cx.window(id).targets.iter().map(|(rank, _)| rank).collect();
    ranks.into_iter().try_for_each(|rank| release(cx, id, rank))?;
    completed.and(complete_all_ops(cx, id, false))
}

fn notify(cx: &mut impl OneSided, id: WindowId, ranks: &[usize], tag: i32) {
    let (comm, p2p) = (cx.window(id).comm.clone(), cx.p2p());
    let request = p2p.engine.requests.create(Owner::None);
    let mode = Mode { blocking: true, ..Mode::default() };
    ranks.iter().for_each(|&rank| p2p.send(Address::new(&comm, rank, tag), &Buffer::EMPTY, mode, request));
    p2p.engine.requests.detach(request);
}

fn expect(cx: &mut impl OneSided, id: WindowId, ranks: &[usize], tag: i32) -> RequestId {
    let (context, p2p) = (cx.window(id).comm.context(), cx.p2p());
    let request = p2p.engine.requests.create(Owner::None);
    ranks.iter().for_each(|&rank| p2p.receive(Envelope { context, source: rank as i32, tag }, Buffer::EMPTY, request));
    request
}

/// Opens an exposure epoch. With `unchecked`, the origins know of the post by other means.
pub fn post(cx: &mut impl OneSided, id: WindowId, group: &Group, unchecked: bool) -> Result<()> {
    let peers = &cx.site().peers;
    let window = cx.window(id);
    let origins = window.ranks_of(group, peers)?;
    window.epochs.post()?;
    notify(cx, id, if unchecked { &[] } else { &origins }, POST_TAG);
    cx.window(id).exposure = Some(expect(cx, id, &origins, COMPLETE_TAG));
    Ok(())
}

pub fn start(cx: &mut impl OneSided, id: WindowId, group: &Group, unchecked: bool) -> Result<()> {
    let peers = &cx.site().peers;
    let window = cx.window(id);
    let targets = window.ranks_of(group, peers)?;
    window.epochs.start(&targets)?;
    let posts = expect(cx, id, if unchecked { &[] } else { &targets }, POST_TAG);
    cx.window(id).started = targets;
    cx.await_request(posts);
    let Some(error) = cx.engine().requests.take(posts).error else { return Ok(()) };
    let window = cx.window(id);
    window.epochs.end_access();
    window.started.clear();
    Err(error)
}

/// Ends the access epoch of a start. The completion follows the operations on the same link, so they need no replies.
pub fn complete(cx: &mut impl OneSided, id: WindowId) -> Result<()> {
    let window = cx.window(id);
    window.epochs.complete(&window.started)?;
    let (targets, target_checks) = (std::mem::take(&mut window.started), window.flavor == Flavor::Dynamic);
    cx.rma().0.direct.end_access();
    let result = complete_ops(cx, id, &targets, !target_checks);
    notify(cx, id, &targets, COMPLETE_TAG);
    // No flush is needed later: the target's wait ends only after it has applied these operations.
    targets.iter().for_each(|&rank| cx.window(id).targets[rank].outbox.unconfirmed = false);
    result
}

/// Ends the exposure epoch if all origins have completed, which it waits for if `blocking`.
pub fn wait<H: OneSided>(cx: &mut H, id: WindowId, blocking: bool) -> Result<bool> {
    cx.window(id).epochs.ensure_exposed()?;
    // Another thread may end the epoch meanwhile.
    let is_over = |cx: &mut H| {
        let (rma, engine) = cx.rma();
        let Window { exposure, service, .. } = rma.window(id);
        exposure.is_none_or(|it| engine.requests.is_done(it) && service.device.is_idle(engine))
    };
    let awaited = |cx: &mut H| cx.window(id).exposure.map_or(Awaited::Other, Awaited::Request);
    if blocking {
        cx.wait(awaited, is_over);
    } else if !cx.test(awaited, is_over) {
        return Ok(false);
    }
    let error = cx.window(id).exposure.take().and_then(|request| cx.engine().requests.take(request).error);
    cx.window(id).epochs.wait()?;
    error.map_or(Ok(true), Err)
}
