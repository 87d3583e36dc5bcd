//! A call's ways into an instance: [`Mpi`] for its objects, and [`Cx`] for one endpoint.

use std::ops::Deref;

use super::endpoint::Endpoint;
use super::instance::{Instance, Phase, Setup, Slot};
use crate::bootstrap;
use crate::error::{Error, Result};
use crate::handle::Owner;
use crate::objects::Objects;
use crate::os::{BiasedLock, Guard};

pub use crate::progress::Call;

static WORKER: &str = "a nonblocking file access";

const INTERRUPTED: &str = "a signal handler called it in the middle of another MPI call";

/// An instance, as one call sees it. It holds no lock.
#[derive(Clone, Copy)]
pub struct Mpi {
    pub instance: &'static Instance,
    /// `None` for the progress thread.
    pub(super) call: Option<Call>,
}

/// A thread's stay in an endpoint, during which it is alone there.
pub struct Cx {
    endpoint: Guard<Endpoint>,
    mpi: Mpi,
}

impl Mpi {
    #[inline(always)]
    pub fn new(instance: &'static Instance, call: Call) -> Self {
        Self { instance, call: Some(call) }
    }

    /// This instance, for a thread of the library's own that makes blocking calls.
    pub fn for_worker(&self) -> Self {
        Self::new(self.instance, &WORKER)
    }

    /// Only the program's threads run its functions.
    pub(super) fn is_programs(&self) -> bool {
        self.call.is_some_and(|call| !std::ptr::eq(call, &WORKER))
    }

    pub fn call_name(&self) -> &'static str {
        self.call.map_or("the progress thread", |call| call)
    }

    /// Panics before the instance has started.
    #[inline(always)]
    pub fn setup(&self) -> &'static Setup {
        self.instance.setup()
    }

    /// Whether the job has started, and goes on when a rank dies.
    pub fn is_tolerant(&self) -> bool {
        self.instance.is_running() && self.setup().settings.tolerates_faults
    }

    /// Fails unless objects exist, as they also do in a forked child.
    #[inline(always)]
    pub fn ensure_initialized(&self) -> Result<()> {
        if self.instance.is_running() || self.instance.phase() == Phase::Forked { Ok(()) } else { Err(self.closed()) }
    }

    #[cold]
    fn closed(&self) -> Error {
        let when = match self.instance.phase() {
            Phase::Before => "before MPI_Init",
            Phase::Forked => "in a forked child, which is not a rank and cannot communicate",
            _ => "after MPI_Finalize",
        };
        error!(Other, "it was called {when}")
    }

    /// Whether this thread holds any lock of the instance, as a signal handler may find it.
    pub fn is_inside(&self) -> bool {
        let (instance, is_held) = (self.instance, |slot: &Slot| slot.lock.is_held_by_caller());
        instance.objects().is_held_by_caller()
            || match instance.is_multi_endpoint() {
                true => instance.slots().any(|(_, slot)| is_held(slot)),
                false => instance.slot(0).is_some_and(is_held),
            }
    }

    #[inline]
    pub fn objects(&self) -> Guard<Objects> {
        let lock = self.instance.objects();
        let objects = if self.call.is_some() { lock.lock() } else { lock.visit() };
        objects.unwrap_or_else(|| bootstrap::abort(1, format_args!("{} fails: {INTERRUPTED}", self.call_name())))
    }

    /// Runs `work` in an endpoint that is open. Call it from outside all endpoints.
    #[inline(always)]
    pub fn enter<R: Send>(&self, index: usize, work: impl FnOnce(&mut Cx) -> Result<R> + Send) -> Result<R> {
        self.try_enter(index, work).unwrap_or_else(|| Err(error!(Other, "{INTERRUPTED}")))
    }

    /// As [`Self::enter`], but `None` if this thread is inside already. A signal handler then may not even allocate an error.
    #[inline(always)]
    pub fn try_enter<R: Send>(
        &self,
        index: usize,
        work: impl FnOnce(&mut Cx) -> Result<R> + Send,
    ) -> Option<Result<R>> {
        // In a forked child, the lock may be held by a thread that is not there.
        let Some(slot) = self.instance.slot(index).filter(|_| self.instance.is_running()) else {
            return Some(Err(self.closed()));
        };
        let endpoint = if self.call.is_some() { slot.lock.lock() } else { slot.lock.visit() }?;
        let mut cx = Cx { endpoint, mpi: *self };
        cx.endpoint.p2p.engine.requests.call = self.call;
        let result = if self.instance.is_running() { work(&mut cx) } else { Err(self.closed()) };
        if cx.endpoint.p2p.engine.must_hand_over() {
            cx.leave_work(&slot.lock);
        }
        Some(result)
    }

    /// Runs `work` if this thread has the bias of the object's endpoint, and tells whether it has done its job. If not, it has changed
    /// nothing. It neither waits nor leaves anything for the progress thread.
    #[inline(always)]
    pub fn attempt(&self, object: Owner, work: impl FnOnce(&mut Cx) -> Option<()> + Send) -> bool {
        let Some(endpoint) = self.instance.guesses.get(object).and_then(BiasedLock::lock_if_biased) else {
            return false;
        };
        let mut cx = Cx { endpoint, mpi: *self };
        if cx.endpoint().p2p.engine.takes_second_paths && work(&mut cx).is_some() {
            return true;
        }
        // With a way out of its own, only the failure needs the caller's arguments to be kept.
        give_up(cx.endpoint);
        false
    }
}

#[cold]
#[inline(always)]
fn give_up(_: Guard<Endpoint>) {}

impl Deref for Cx {
    type Target = Mpi;

    #[inline(always)]
    fn deref(&self) -> &Mpi {
        &self.mpi
    }
}

impl Cx {
    #[inline(always)]
    pub fn endpoint(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }

    #[inline(always)]
    pub fn index(&self) -> usize {
        self.endpoint.index
    }

    /// Leaves this endpoint to run `work` in another that is open. A thread is never in two at once.
    pub fn elsewhere<R: Send>(&mut self, index: usize, work: impl FnOnce(&mut Self) -> Result<R> + Send) -> Result<R> {
        if index == self.index() {
            return work(self);
        }
        let mpi = self.mpi;
        self.hand_over();
        self.unlocked(move || mpi.enter(index, work))
    }

    /// Runs `work` in this endpoint or another, as a wait does when it looks there. Unlike [`Self::elsewhere`] it wakes
    /// nobody, or two threads that wait at each other's endpoints would never sleep. `None` if that cannot be entered.
    pub fn visit<R: Send>(&mut self, index: usize, work: impl FnOnce(&mut Self) -> R + Send) -> Option<R> {
        if index == self.index() {
            return Some(work(self));
        }
        let (mpi, slot) = (self.mpi, self.instance.slot(index).filter(|_| self.instance.is_running())?);
        self.unlocked(move || {
            let endpoint = if mpi.call.is_some() { slot.lock.lock() } else { slot.lock.visit() }?;
            Some(work(&mut Cx { endpoint, mpi }))
        })
    }

    /// Runs `work` in each endpoint that is open.
    pub fn everywhere(&mut self, mut work: impl FnMut(&mut Self) + Send) -> Result<()> {
        for (index, _) in self.instance.slots() {
            self.elsewhere(index, |cx| {
                work(cx);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Whether another thread waits for the endpoint.
    #[inline(always)]
    pub(super) fn is_contended(&self) -> bool {
        self.endpoint.is_wanted()
    }

    /// Runs `work` with the endpoint free for other threads. What is not `Send` stays inside.
    pub(super) fn unlocked<R: Send>(&mut self, work: impl FnOnce() -> R + Send) -> R {
        self.endpoint.suspended += 1;
        let result = self.endpoint.unlocked(self.mpi.call.is_none(), work);
        self.endpoint.suspended -= 1;
        self.endpoint.p2p.engine.requests.call = self.mpi.call;
        result
    }

    /// Arranges for unfinished work to go on while this thread is away.
    #[inline(always)]
    pub(super) fn hand_over(&mut self) {
        if self.endpoint.p2p.engine.must_hand_over() {
            self.hand_over_now();
        }
    }

    /// Leaves the endpoint with work under way. If that is urgent, the progress thread is about to come.
    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    fn leave_work(mut self, lock: &'static BiasedLock<Endpoint>) {
        self.hand_over_now();
        let engine = &mut self.endpoint.p2p.engine;
        // A network that holds packets back is in a burst of sends, each of which would then take the mutex twice.
        let is_due = engine.timer.is_urgent() && !engine.links.network_is_pressing();
        if std::mem::take(&mut engine.expects_visit) || is_due {
            drop(self);
            lock.expect_visitor();
        }
    }

    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    fn hand_over_now(&mut self) {
        // A forked child shares its parent's timer and wake-up socket.
        if self.call.is_some() && self.instance.phase() != Phase::Forked {
            let pending = self.pending_need();
            self.endpoint.p2p.engine.hand_over(pending);
        }
    }
}
