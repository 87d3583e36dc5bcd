//! How a window waits, and what becomes of it when such a wait cannot end well.
//!
//! Failing a window ends this rank's access epoch there, and lets go of its buffers and its locks. What has been sent is
//! still served, so the window can be used again, unless a fence has failed.

use super::packets::{Flush, Unlock};
use super::state::{AbandonedLock, OneSided, Rma, WindowId};
use super::window::Window;
use crate::error::{Error, Result};
use crate::model::KernelCache;
use crate::progress::{Awaited, Engine, Need};

/// Waits until `done`, or until the window has been failed and no longer uses the program's buffers.
#[inline(always)]
pub(super) fn await_window<H: OneSided>(cx: &mut H, id: WindowId, mut done: impl FnMut(&mut H) -> bool) -> Result<()> {
    let failures = cx.window(id).failures;
    cx.wait(move |_| Awaited::Window(id.0), |cx| cx.window(id).failures != failures || done(cx));
    if cx.window(id).failures == failures { Ok(()) } else { Err(await_buffers(cx, id)) }
}

/// Waits until a failed window no longer uses the program's buffers, and returns its error.
#[cold]
fn await_buffers(cx: &mut impl OneSided, id: WindowId) -> Error {
    let (group, error) = (cx.window(id).comm.group().clone(), cx.window(id).error.clone());
    let is_in_use = |engine: &Engine, peer| engine.has_backlog_for(peer) || engine.links.is_accessing(peer);
    cx.wait(|_| Awaited::Other, |cx| !group.iter().any(|peer| is_in_use(cx.engine(), peer)));
    cx.await_copies();
    error.expect("it has failed")
}

/// Fails a window outside any wait. Returns `error`, once the window no longer uses the program's buffers.
pub fn abandon(cx: &mut impl OneSided, id: WindowId, error: &Error) -> Error {
    let (rma, engine) = cx.rma();
    rma.fail_window(engine, id, error);
    await_buffers(cx, id)
}

impl Rma {
    pub fn fail_window(&mut self, engine: &mut Engine, id: WindowId, error: &Error) {
        self.direct.end_access();
        self.last_locks.retain(|lock| lock.window != id);
        let window = &mut self.windows[id.0 as usize];
        window.failures = window.failures.wrapping_add(1);
        window.error = Some(error.clone());
        window.epochs.end_access();
        window.locks_on_use = None;
        window.started.clear();
        for rank in window.targets.iter().map(|(rank, _)| rank).collect::<Vec<_>>() {
            for reply in &mut window.targets[rank].outbox.expected {
                reply.is_abandoned = true;
                if let Some(request) = reply.request.take() {
                    engine.requests.abort_and_release(request, error);
                }
            }
            self.abandoned_locks.extend(window.give_up_lock(engine, &mut self.kernels, id, rank));
            window.targets[rank].outbox.listed = false;
        }
        window.incomplete.clear();
        engine.raise(Need::Answer);
    }

    #[inline(always)]
    pub fn has_abandoned_locks(&self) -> bool {
        !self.abandoned_locks.is_empty()
    }

    /// Releases the abandoned locks that have been granted, and whose operations are complete. True if there were any.
    #[cold]
    pub fn pass_on_locks(&mut self, engine: &Engine) -> bool {
        let before = self.abandoned_locks.len();
        self.abandoned_locks.retain_mut(|lock| {
            let window = &self.windows[lock.window.0 as usize];
            let locks = window.locks(lock.rank).expect("it is in shared memory");
            lock.claim = lock.claim.and_then(|claim| locks.advance(lock.kind, claim));
            let is_due = lock.claim.is_none() && !window.targets[lock.rank].outbox.awaits_reply();
            if is_due {
                window.release_shared(engine, lock.rank, lock.kind, lock.is_gated);
            }
            !is_due
        });
        self.abandoned_locks.len() < before
    }

    /// Drops the window's abandoned locks. Call it when the window is freed, since nobody then waits for them.
    pub(super) fn forget_locks(&mut self, id: WindowId) {
        self.last_locks.retain(|lock| lock.window != id);
        self.abandoned_locks.retain(|lock| lock.window != id);
    }
}

impl Window {
    fn give_up_lock(
        &mut self,
        engine: &mut Engine,
        kernels: &mut KernelCache,
        id: WindowId,
        rank: usize,
    ) -> Option<AbandonedLock> {
        let kind = self.targets[rank].lock.take()?;
        if self.control.is_some() {
            if self.targets[rank].outbox.unconfirmed {
                self.signal(engine, rank, |window| Flush { window });
            }
            let target = &mut self.targets[rank];
            return Some(AbandonedLock {
                window: id,
                rank,
                kind,
                claim: target.claim.take(),
                is_gated: target.is_gated,
            });
        }
        if rank != self.comm.rank() {
            // The target holds it back behind a request that it has not granted.
            self.signal(engine, rank, |window| Unlock { window });
            return None;
        }
        if self.service.held_back.remove(&rank).is_some() {
            self.service.lock.withdraw(rank);
        } else {
            self.service.lock.release();
        }
        if let Err(error) = self.grant_locks(engine, kernels) {
            self.error = Some(error);
        }
        None
    }
}
