//! The owner of the process's state: the lock around it, and the routing of packets to the protocols.

#[cfg(test)]
mod damage;
mod finalized;
mod fork;
mod lifecycle;
pub mod status;

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::time::Duration;

pub use lifecycle::{Phase, finalize, initialize, job, phase};

use crate::bootstrap;
use crate::coll::{self, Site};
use crate::error::Result;
use crate::os::{Gate, Pass};
use crate::p2p::{self, P2p};
use crate::progress::helper::Helper;
use crate::progress::{self, Awaited, Engine, Need, Progress as _};
use crate::rma::{self, Rma};
use crate::transport::{Packet, shm};

/// The most packets from shared memory that one poll handles one by one.
const BURST: usize = 16;

static GATE: Gate = Gate::new();

/// `None` before `MPI_Init`, and after `MPI_Finalize` unless that found other calls under way.
static CORE: Guarded<Option<Core>> = Guarded::new(None);

pub struct Core {
    pub p2p: P2p,
    pub rma: Rma,
    pub allocations: rma::Allocations,
    site: Site,
    helper: Option<Helper>,
    inquiries: status::Inquiries,
    finalized: finalized::Finalized,
    /// The calls that have left the lock and will come back for it.
    suspended: usize,
}

/// A value that only the thread inside the library can reach. Nothing that shares an `Rc` with it may leave.
pub struct Guarded<T>(UnsafeCell<T>);

// SAFETY: `get` needs the one `Cx` that is inside the gate.
unsafe impl<T> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, _: &'a mut Cx) -> &'a mut T {
        // SAFETY: one `Cx` is inside at a time, and the result borrows it, so it can neither leave nor lend again.
        unsafe { &mut *self.0.get() }
    }
}

/// A thread's stay in the library, during which it is alone there.
pub struct Cx {
    pass: Pass,
    /// The MPI function that is running, or `None` for the helper.
    call: Option<&'static &'static str>,
}

impl Cx {
    /// `None` if this thread is inside already. Code that may call MPI runs within [`progress::Progress::unlocked`].
    #[inline(always)]
    pub fn enter(call: &'static &'static str) -> Option<Self> {
        Some(Self { pass: GATE.enter()?, call: Some(call) })
    }

    /// Runs `work` if entering needs no call, and tells whether it has done its job. If not, it has changed nothing.
    /// It neither waits nor leaves anything for the helper.
    #[inline(always)]
    pub fn slip_through(work: impl FnOnce(&mut Self) -> Option<()>) -> bool {
        let Some(pass) = GATE.try_enter() else { return false };
        let mut cx = ManuallyDrop::new(Self { pass, call: None });
        let done = cx.is_running() && work(&mut cx).is_some();
        // SAFETY: the pass is this gate's, and goes with `cx`.
        unsafe { GATE.leave(&cx.pass) };
        done
    }

    fn visit() -> Option<Self> {
        Some(Self { pass: GATE.visit()?, call: None })
    }

    /// For the helper, which is never interrupted.
    fn visit_as_helper() -> Self {
        Self::visit().expect("the helper is outside")
    }

    /// Whether this process is a rank that may communicate.
    #[inline(always)]
    pub fn is_running(&mut self) -> bool {
        CORE.get(self).as_ref().is_some_and(|core| core.p2p.engine.is_open)
    }

    pub fn has_core(&mut self) -> bool {
        CORE.get(self).is_some()
    }

    /// Panics unless [`Self::has_core`].
    #[inline(always)]
    pub fn core(&mut self) -> &mut Core {
        CORE.get(self).as_mut().expect("MPI is initialized")
    }

    #[inline(always)]
    fn must_hand_over(&mut self) -> bool {
        CORE.get(self).as_ref().is_some_and(|core| core.p2p.engine.must_hand_over())
    }

    #[inline(never)]
    fn hand_over(&mut self) {
        let p2p = &mut self.core().p2p;
        // A forked child shares its parent's timer and doorbell.
        if phase() != Phase::Forked {
            let chores = p2p.chores();
            p2p.engine.hand_over(chores);
        }
    }

    #[cold]
    fn make_calls(&mut self) {
        while let Some((task, call)) = self.core().p2p.next_call() {
            self.call_out(call);
            self.core().p2p.end_call(task);
        }
    }

    /// An error means that the peer has broken the protocol.
    #[inline(always)]
    fn dispatch(&mut self, packet: &Packet) -> Result<()> {
        let Core { p2p, rma, .. } = self.core();
        match packet.header.kind() {
            ..p2p::KINDS => p2p.receive_packet(*packet),
            p2p::KINDS..rma::KINDS => rma.receive_packet(&mut p2p.engine, packet),
            finalized::Question::KIND | finalized::Answer::KIND => finalized::receive_packet(self, *packet),
            _ => status::receive_packet(self, *packet),
        }
    }

    #[inline(never)]
    fn route(&mut self, packet: &Packet) {
        if let Err(error) = self.dispatch(packet) {
            bootstrap::abort(1, format_args!("cannot handle a packet from rank {}: {error}", packet.from));
        }
    }

    #[inline(never)]
    fn poll_network(&mut self) -> bool {
        let Some(packet) = self.engine().links.next_far() else { return false };
        self.route(&packet);
        self.engine().links.release_far();
        true
    }

    #[inline(never)]
    fn do_chores(&mut self) -> bool {
        let moved = self.core().p2p.do_chores();
        let calls = self.core().p2p.has_calls() && self.call.is_some();
        if calls {
            self.make_calls();
        }
        moved || calls
    }
}

impl Drop for Cx {
    #[inline(always)]
    fn drop(&mut self) {
        if self.must_hand_over() && self.call.is_some() {
            self.hand_over();
        }
        // SAFETY: the pass is this gate's, and goes with `self`.
        unsafe { GATE.leave(&self.pass) }
    }
}

impl progress::Progress for Cx {
    #[inline(always)]
    fn engine(&mut self) -> &mut Engine {
        &mut self.core().p2p.engine
    }

    #[inline(never)]
    fn poll(&mut self) -> bool {
        let mut moved = self.engine().links.network_is_due() && self.poll_network();
        let Core { p2p, rma, .. } = self.core();
        for _ in 0..BURST {
            let Some(packet) = p2p.engine.links.next_near() else { break };
            moved = true;
            let delivered = p2p.try_deliver(&packet) || p2p.try_continue(&packet);
            if !(delivered || rma.try_serve(&mut p2p.engine, &packet)) {
                self.route(&packet.spilled());
                self.engine().links.release_near();
                break;
            }
            p2p.engine.links.release_near();
            // To look at a slot that is not ready costs a cache miss.
            if !p2p.engine.links.shm.is_in_burst() || delivered && !p2p.expects_more() {
                break;
            }
            if delivered && packet.payload.len() <= shm::INLINE {
                p2p.deliver_burst(packet.from);
                break;
            }
        }
        if self.core().p2p.has_chores() {
            moved |= self.do_chores();
        }
        moved
    }

    fn chores(&mut self) -> Need {
        self.core().p2p.chores()
    }

    #[inline(always)]
    fn is_wanted(&self) -> bool {
        GATE.is_wanted()
    }

    fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        CORE.get(self).iter_mut().for_each(|core| core.suspended += 1);
        // SAFETY: the pass is this gate's, and is overwritten below. A panic in between ends the process.
        unsafe { GATE.leave(&self.pass) };
        let result = work();
        self.pass = if self.call.is_some() { GATE.enter() } else { GATE.visit() }.expect("it has left");
        CORE.get(self).iter_mut().for_each(|core| core.suspended = core.suspended.saturating_sub(1));
        result
    }

    fn call_out<R>(&mut self, work: impl FnOnce() -> R) -> R {
        if self.must_hand_over() {
            self.hand_over();
        }
        self.unlocked(work)
    }

    fn call(&self) -> &'static str {
        self.call.map_or("the helper", |call| call)
    }

    fn note_long_wait(&mut self, awaited: Awaited, since: Option<Duration>) {
        let call = self.call();
        self.core().inquiries.note_wait(call, awaited, since);
    }

    fn relieve(&mut self) -> bool {
        let any = self.core().p2p.spill();
        if any {
            self.engine().wake_sleepers();
        }
        any
    }

    fn check_peers(&mut self, awaited: Awaited, since: Duration, inquire: bool) -> Result<()> {
        finalized::check(self, awaited, since, inquire)
    }

    fn describe(&mut self) -> String {
        status::describe(self)
    }
}

impl p2p::Messaging for Cx {
    #[inline(always)]
    fn p2p(&mut self) -> &mut P2p {
        &mut self.core().p2p
    }
}

impl coll::Collectives for Cx {
    #[inline(always)]
    fn site(&mut self) -> &Site {
        &self.core().site
    }
}

impl rma::OneSided for Cx {
    #[inline(always)]
    fn rma(&mut self) -> (&mut Rma, &mut Engine) {
        let Core { p2p, rma, .. } = self.core();
        (rma, &mut p2p.engine)
    }
}
