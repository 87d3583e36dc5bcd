//! The way to every rank: shared memory within the node, and at most one network beyond it.

use std::sync::Arc;

use super::shm::{Node, Shm};
use super::{Header, Packet, Payload, Rank, Transport, select};
use crate::bootstrap::Job;
use crate::config::Settings;
use crate::error::Result;
use crate::model::Buffer;
use crate::os::Bell;

/// The most polls of shared memory between two of an idle network. That is a few microseconds.
const MAX_NETWORK_GAP: u32 = 1024;

pub struct Links {
    /// Not behind the trait object, so that its small-packet path is inlined.
    pub shm: Shm,
    pub network: Option<Box<dyn Transport>>,
    /// The polls to go before the network's next turn, and what that count starts from.
    countdown: u32,
    gap: u32,
}

impl Links {
    /// Every rank calls it. `helper` is the doorbell of this rank's helper, which nobody may be watching yet.
    pub fn open(job: &mut Job, settings: &'static Settings, helper: Option<&Bell>) -> Result<Self> {
        Node::announce(job)?;
        let select::Choice { cross_copy, network, local_network } = select::choose(job, settings)?;
        let node = Arc::new(Node::join(job, helper, cross_copy, local_network)?);
        Ok(Self { network, ..Self::within(&node, 0)? })
    }

    /// The links of one more endpoint, which reaches only the node. `index` is below [`Node::endpoints`].
    pub fn within(node: &Arc<Node>, index: usize) -> Result<Self> {
        Ok(Self { shm: Shm::open(node, index)?, network: None, countdown: 0, gap: 0 })
    }

    pub fn node(&self) -> Arc<Node> {
        self.shm.node.clone()
    }

    pub fn to(&mut self, peer: Rank) -> &mut dyn Transport {
        match &mut self.network {
            Some(network) if !self.shm.reaches(peer) => &mut **network,
            _ => &mut self.shm,
        }
    }

    #[inline(always)]
    pub fn send(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        if self.shm.reaches(to) {
            self.shm.send(to, header, payload)
        } else {
            self.send_far(to, header.to_words(), payload.buffer.part(payload.offset, payload.len))
        }
    }

    #[inline(never)]
    fn send_far(&mut self, to: Rank, header: [u64; 3], payload: Buffer) -> bool {
        self.attend_network();
        self.to(to).send(to, Header::from_words(header), Payload::whole(&payload))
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

    /// Whether this poll includes the network.
    #[inline(always)]
    pub fn network_is_due(&mut self) -> bool {
        self.network.is_some() && {
            self.countdown = self.countdown.saturating_sub(1);
            self.countdown == 0
        }
    }

    /// Hand it back with the network's `release` before asking for another.
    pub fn next_far(&mut self) -> Option<Packet> {
        let packet = self.network.as_mut()?.next();
        self.gap = if packet.is_some() { 0 } else { self.gap.min(MAX_NETWORK_GAP) };
        self.countdown = self.gap;
        packet
    }

    /// Hands back a packet from shared memory. Only such traffic makes the network's turns rarer.
    #[inline(always)]
    pub fn release_near(&mut self) {
        self.shm.release();
        self.gap = self.gap.wrapping_add(16);
    }

    /// See [`Transport::is_busy`].
    #[inline(always)]
    pub fn network_is_busy(&self) -> bool {
        self.network.as_ref().is_some_and(|network| network.is_busy())
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::transport::ENDPOINTS;

    #[test]
    fn endpoints_of_one_rank_share_only_the_helpers_bell() {
        let settings = Box::leak(Box::new(Settings::read(&[]).unwrap()));
        let helper = Bell::new().unwrap();
        let first = Links::open(&mut Job::join(settings).unwrap(), settings, Some(&helper)).unwrap();
        let node = first.node();
        let others = (1..ENDPOINTS).map(|index| Links::within(&node, index).unwrap());
        let mut all: Vec<_> = [first].into_iter().chain(others).collect();
        assert!(Links::within(&node, 3).is_err() && Links::within(&node, ENDPOINTS).is_err());
        for (kind, links) in (0u8..).zip(&mut all) {
            assert!(links.send(0, Header::from_words([kind.into(), 0, 0]), Payload::whole(&Buffer::EMPTY)));
        }
        all[5].shm.wake(0);
        for (kind, links) in (0u8..).zip(&mut all) {
            assert_eq!(node.presence(kind.into()).is_helper_woken(), kind == 5);
            assert_eq!(links.shm.next().map(|packet| packet.header.kind()), Some(kind));
            links.release_near();
            assert!(links.shm.next().is_none());
        }
    }
}
