//! An endpoint as the protocols see it: polling, and the routing of packets.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::cx::Cx;
use super::endpoint::Endpoint;
use super::instance::Slot;
use super::{finalized, status};
use crate::bootstrap;
use crate::coll::{self, Site};
use crate::error::Result;
use crate::p2p::{self, P2p};
use crate::progress::{Awaited, Engine, Need, Progress};
use crate::rma::{self, Rma};
use crate::transport::{Packet, shm};

/// The most packets from shared memory that one poll handles one by one.
const BURST: usize = 16;

impl Cx {
    #[cold]
    fn make_calls(&mut self) {
        while let Some((task, call)) = self.endpoint().p2p.next_call() {
            self.call_out(call);
            self.endpoint().p2p.end_call(task);
        }
    }

    /// An error means that the peer has broken the protocol.
    #[inline(always)]
    pub(crate) fn dispatch(&mut self, packet: &Packet) -> Result<()> {
        let Endpoint { p2p, rma, .. } = self.endpoint();
        match packet.header.kind() {
            ..p2p::KINDS => p2p.receive_packet(*packet),
            p2p::KINDS..rma::KINDS => rma.receive_packet(&mut p2p.engine, packet),
            finalized::Question::KIND | finalized::Answer::KIND => finalized::receive_packet(self, *packet),
            _ => status::receive_packet(self, *packet),
        }
    }

    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    fn route(&mut self, packet: &Packet) {
        if let Err(error) = self.dispatch(packet) {
            bootstrap::abort(1, format_args!("cannot handle a packet from rank {}: {error}", packet.from));
        }
    }

    #[inline(never)]
    fn poll_network(&mut self) -> bool {
        let Some(packet) = self.engine().links.next_far() else {
            let Some(lost) = self.engine().links.take_lost() else { return false };
            if lost.peer.is_none_or(|peer| (peer as usize) < self.setup().job.size) {
                bootstrap::abort_later(lost.cause);
            }
            return true;
        };
        self.route(&packet);
        self.engine().links.release_far();
        true
    }

    #[inline(never)]
    fn do_chores(&mut self) -> bool {
        let moved = self.endpoint().p2p.do_chores();
        let calls = self.endpoint().p2p.has_calls() && self.is_programs();
        if calls {
            self.make_calls();
        }
        moved || calls
    }
}

impl Progress for Cx {
    #[inline(always)]
    fn engine(&mut self) -> &mut Engine {
        &mut self.endpoint().p2p.engine
    }

    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    fn poll(&mut self) -> bool {
        let mut moved = self.engine().links.network_is_due() && self.poll_network();
        let Endpoint { p2p, rma, .. } = self.endpoint();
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
        if self.endpoint().p2p.has_chores() {
            moved |= self.do_chores();
        }
        moved
    }

    fn chores(&mut self) -> Need {
        self.endpoint().p2p.chores()
    }

    fn is_open(&self) -> bool {
        self.instance.is_running()
    }

    fn attend_others(&mut self) -> Option<bool> {
        let (instance, own) = (self.instance, self.index());
        (instance.is_spread() && self.is_programs()).then_some(())?;
        let is_helpless = self.others_are_helpless();
        let is_left = |slot: &Slot| {
            slot.lock.is_biased_to_caller() || slot.has_calls.load(Relaxed) || is_helpless && !slot.post.is_attended()
        };
        let mut moved = None;
        for (index, slot) in instance.slots().filter(|(index, slot)| *index != own && is_left(slot)) {
            slot.has_calls.store(false, Relaxed);
            let polled = self.elsewhere(index, |cx| {
                cx.engine().links.attend_network();
                Ok(cx.drain(BURST))
            });
            moved = moved.max(Some(polled.unwrap_or(false)));
        }
        moved
    }

    fn has_too_many_waiters(&self) -> bool {
        let waiters = || self.instance.slots().filter(|(_, slot)| slot.post.is_attended()).count();
        self.instance.is_spread() && waiters() > self.setup().cpus_per_rank
    }

    fn others_are_helpless(&self) -> bool {
        self.instance.is_spread() && self.setup().helper_bell.is_none()
    }

    #[inline(always)]
    fn is_wanted(&self) -> bool {
        self.is_contended()
    }

    fn unlocked<R: Send>(&mut self, work: impl FnOnce() -> R + Send) -> R {
        self.let_go(work)
    }

    fn call_out<R: Send>(&mut self, work: impl FnOnce() -> R + Send) -> R {
        self.hand_over();
        self.let_go(work)
    }

    fn call(&self) -> &'static str {
        self.call_name()
    }

    fn note_long_wait(&mut self, awaited: Awaited, since: Option<Duration>) {
        let (call, waits) = (self.call(), &mut self.endpoint().inquiries.waits);
        match since {
            Some(since) => waits.push((call, awaited, since)),
            None => drop(waits.iter().rposition(|wait| (wait.0, wait.1) == (call, awaited)).map(|at| waits.remove(at))),
        }
    }

    fn relieve(&mut self) -> bool {
        let any = self.endpoint().p2p.spill();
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
        &mut self.endpoint().p2p
    }
}

impl coll::Collectives for Cx {
    #[inline(always)]
    fn site(&self) -> &'static Site {
        &self.setup().site
    }
}

impl rma::OneSided for Cx {
    #[inline(always)]
    fn rma(&mut self) -> (&mut Rma, &mut Engine) {
        let Endpoint { p2p, rma, .. } = self.endpoint();
        (rma, &mut p2p.engine)
    }
}
