//! The way to every rank: shared memory within the node, and at most one network beyond it.

use super::shm::Shm;
use super::{Header, Packet, Payload, Rank, Transport, select};
use crate::bootstrap::Job;
use crate::config::Settings;
use crate::error::Result;
use crate::os::BellAddress;

/// The most polls of shared memory between two of an idle network. One of those costs about as much as all of them.
const MAX_NETWORK_GAP: u32 = 256;

pub struct Links {
    /// Not behind the trait object, so that its small-packet path is inlined.
    pub shm: Shm,
    pub network: Option<Box<dyn Transport>>,
    /// Whether the packet in hand came from the network.
    from_network: bool,
    /// The polls to go before the network's next turn, and what that count starts from.
    countdown: u32,
    gap: u32,
}

impl Links {
    /// Every rank calls it. It may split the job's nodes, if shared memory is not to be used.
    pub fn open(job: &mut Job, settings: &'static Settings, helper: Option<BellAddress>) -> Result<Self> {
        let select::Choice { cross_copy, network } = select::choose(job, settings)?;
        let shm = Shm::open(job, helper, cross_copy)?;
        job.barrier()?;
        Ok(Self { shm, network, from_network: false, countdown: 0, gap: 0 })
    }

    pub fn to(&mut self, peer: Rank) -> &mut dyn Transport {
        match &mut self.network {
            Some(network) if !self.shm.reaches(peer) => &mut **network,
            _ => &mut self.shm,
        }
    }

    #[inline(always)]
    pub fn send(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        if self.shm.reaches(to) { self.shm.send(to, header, payload) } else { self.send_far(to, header, payload) }
    }

    #[inline(never)]
    fn send_far(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        self.attend_network();
        self.to(to).send(to, header, payload)
    }

    /// Gives the network its turn at the next poll.
    #[inline(always)]
    pub fn attend_network(&mut self) {
        (self.countdown, self.gap) = (0, 0);
    }

    /// Makes the next poll look at all of the network, and whatever comes later ring its doorbells.
    pub fn arm_network(&mut self) {
        self.network.iter_mut().for_each(|network| network.arm());
        self.attend_network();
    }

    /// The next packet from anywhere. Call [`Self::release`] before asking for another.
    #[inline(always)]
    pub fn poll(&mut self) -> Option<Packet> {
        if self.network.is_some() {
            if self.countdown > 0 {
                self.countdown -= 1;
            } else if let Some(packet) = self.poll_network() {
                return Some(packet);
            }
        }
        let packet = self.shm.next();
        // Only traffic within the node makes the network's turns rarer.
        self.gap += u32::from(packet.is_some());
        packet
    }

    #[inline(never)]
    fn poll_network(&mut self) -> Option<Packet> {
        let packet = self.network.as_mut()?.next();
        self.from_network = packet.is_some();
        self.gap = if self.from_network { 0 } else { self.gap.min(MAX_NETWORK_GAP) };
        self.countdown = self.gap.max(self.from_network.into());
        packet
    }

    #[inline(always)]
    pub fn release(&mut self) {
        match &mut self.network {
            Some(network) if self.from_network => {
                self.from_network = false;
                network.release();
            }
            _ => self.shm.release(),
        }
    }

    /// See [`Transport::is_busy`].
    #[inline]
    pub fn network_is_busy(&self) -> bool {
        self.network.as_ref().is_some_and(|network| network.is_busy())
    }
}
