//! An endpoint as the protocols see it: polling, and the routing of packets.

use super::cx::Cx;
use super::endpoint::Endpoint;
use super::{deadlock, departures, faults, status};
use crate::bootstrap;
use crate::coll::{self, Site};
use crate::error::Result;
use crate::p2p::{self, P2p};
use crate::progress::{Engine, Need, Progress};
use crate::rma::{self, Rma};
use crate::transport::{INLINE, Packet, kind};

/// The most packets from shared memory that one poll handles one by one.
const BURST: usize = 16;
/// More polls than the rings of an endpoint have packets, for a drain that other senders must not prolong for ever.
const DRAIN: usize = 1 << 15;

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
        let Endpoint { p2p, rma, watched, .. } = self.endpoint();
        if p2p.engine.has_faults && watched.dead.contains(&packet.from) {
            return Ok(());
        }
        watched.packets += u64::from(packet.header.kind() <= *kind::ONE_SIDED.end());
        match packet.header.kind() {
            it if kind::MESSAGES.contains(&it) => p2p.receive_packet(*packet),
            it if kind::ONE_SIDED.contains(&it) => {
                p2p.engine.note_buffer_of(&"a window or a one-sided operation");
                rma.receive_packet(&mut p2p.engine, packet)
            }
            kind::FAULT => faults::receive_packet(self, *packet),
            kind::DEADLOCK => deadlock::receive_packet(self, *packet),
            kind::FINALIZE_QUESTION | kind::FINALIZE_ANSWER => departures::receive_packet(self, *packet),
            _ => status::receive_packet(self, *packet),
        }
    }

    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    fn route(&mut self, packet: &Packet) {
        if let Err(error) = self.dispatch(packet) {
            bootstrap::abort(1, format_args!("cannot handle a packet from rank {}: {error}", packet.from));
        }
        departures::answer(self);
    }

    #[inline(never)]
    fn poll_network(&mut self) -> bool {
        let Some(packet) = self.engine().links.next_network() else {
            let Some(lost) = self.engine().links.take_lost() else { return false };
            departures::lose(self, lost);
            return true;
        };
        self.route(&packet);
        self.engine().links.release_network();
        true
    }

    /// Handles one packet from a network, if there is one, and does nothing else.
    pub fn poll_network_now(&mut self) -> bool {
        let has_moved = !self.endpoint().rma.is_backed_up && self.poll_network();
        if has_moved {
            self.engine().raise(Need::Answer);
        }
        has_moved
    }

    #[inline(never)]
    fn do_pending_work(&mut self) -> bool {
        if self.endpoint().watched.is_unsettled {
            faults::settle(self);
            return true;
        }
        let Endpoint { p2p, rma, .. } = self.endpoint();
        let has_device_work = p2p.engine.has_device_work();
        let mut moved = p2p.do_pending_work();
        if has_device_work {
            moved |= rma.serve_devices(&mut p2p.engine).unwrap_or_else(|error| {
                bootstrap::abort(1, format_args!("cannot serve a window in GPU memory: {error}"))
            });
        }
        if rma.has_abandoned_locks() {
            moved |= rma.pass_on_locks(&p2p.engine);
        }
        if p2p.has_calls() {
            if self.is_programs() {
                self.make_calls();
                moved = true;
            } else {
                self.engine().notify_all_sleepers();
            }
        }
        departures::answer(self);
        moved
    }

    /// Handles a packet, or a few of a burst, and gives all other work a turn. True if anything moved.
    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    pub fn poll(&mut self) -> bool {
        if self.endpoint().rma.is_backed_up {
            return self.do_pending_work();
        }
        let mut moved = self.engine().links.network_is_due() && self.poll_network();
        let Endpoint { p2p, rma, .. } = self.endpoint();
        for _ in 0..BURST {
            let Some(packet) = p2p.engine.links.next_intra_node() else { break };
            moved = true;
            let delivered = p2p.try_deliver(&packet) || p2p.try_continue(&packet);
            if !(delivered || rma.try_serve(&mut p2p.engine, &packet)) {
                self.route(&packet.spilled());
                self.engine().links.release_intra_node();
                break;
            }
            p2p.engine.links.release_intra_node();
            // To look at a slot that is not ready costs a cache miss.
            if !p2p.engine.links.is_in_burst() || delivered && !p2p.expects_more() {
                break;
            }
            if delivered && packet.payload.len() <= INLINE {
                p2p.deliver_burst(packet.from);
                break;
            }
        }
        if self.endpoint().has_pending_work() {
            moved |= self.do_pending_work();
        }
        moved
    }

    /// Polls until nothing moves, but at most so many times. True if anything has.
    pub fn drain(&mut self, polls: usize) -> bool {
        (0..polls).take_while(|_| self.poll()).count() > 0
    }

    /// Handles the packets that are in the inbox now, unless one is still being written.
    pub(super) fn drain_inbox(&mut self) {
        for _ in 0..DRAIN {
            // An inbox holds less than a window's queue, so it may as well wait there.
            self.endpoint().rma.is_backed_up = false;
            if !self.poll() {
                return;
            }
        }
    }

    /// Polls within [`Self::visit`], and sees to what that leaves behind. True if anything moved.
    pub fn poll_as_visitor(&mut self) -> bool {
        self.engine().links.attend_network();
        let has_moved = self.drain(BURST);
        if has_moved {
            self.hand_over();
        }
        has_moved
    }

    /// What the protocols' own unfinished work needs.
    #[inline(always)]
    pub fn pending_need(&mut self) -> Need {
        let Endpoint { p2p, rma, .. } = self.endpoint();
        p2p.pending_need().max(if rma.has_abandoned_locks() { Need::Answer } else { Need::None })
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
