//! What collectives know of the job.

use std::sync::Arc;

use super::flags::Provided;
use super::plan::{self, Level, Tuning};
use crate::bootstrap::{Job, Peers, Rank};
use crate::config::{Figures, Settings};
use crate::model::Comm;
use crate::transport::shm::Node;
use crate::{os, p2p};

/// What the choice of algorithms depends on, beyond a call and its communicator. It is the same on all ranks.
pub struct Site {
    pub peers: Arc<Peers>,
    tuning: Tuning,
    /// The ranks of this node, ascending, each with its last cache and its NUMA node. Empty if they cannot use staging
    /// buffers and flags.
    domains: Vec<(Rank, [u32; 2])>,
    pub(super) provided: Provided,
    pub(super) tolerates_faults: bool,
}

impl Site {
    pub fn new(job: &Job, peers: Arc<Peers>, node: &Node, settings: &Settings) -> Self {
        let window = if settings.alltoall_throttle == 0 { usize::MAX } else { settings.alltoall_throttle as usize };
        // All ranks see the same CPUs only if they share a host, and the same masks only if they share a node.
        let cpus = if job.nodes.is_one() { node.cpus().iter().count() } else { os::cpu_count() };
        let crowd = (job.hosts.is_one() && job.size > cpus).then_some((job.size, cpus.max(1)));
        let mut tuning = Tuning {
            node: Level { crowd, ..Level::NODE.with(settings.node_model) },
            network: Level::NETWORK.with(settings.network_model),
            window,
            alltoallv: settings.alltoallv,
            xor_pairs: settings.xor_pairs,
            ..Tuning::DEFAULT
        };
        if job.hosts.is_one() && settings.network_model == Figures::default() {
            tuning.network = Level { crowd, ..Level::LOOPBACK };
        }
        if crowd.is_some() {
            // Each round waits for every rank to be scheduled, so use few rounds.
            tuning.post = plan::LONGEST_POST;
            tuning.flagged = plan::LONGEST_FLAG;
        } else {
            // A round is cheap here, and pieces that travel eagerly stay in the caches.
            tuning.node.cache = 64 << 10;
        }
        let domains =
            node.domains().map(|domains| job.neighbours().into_iter().zip(domains.into_iter().cycle()).collect());
        Self {
            peers,
            tuning,
            domains: domains.unwrap_or_default(),
            provided: Provided::default(),
            tolerates_faults: settings.tolerates_faults,
        }
    }

    pub(super) fn uses_staging(&self, comm: &Comm) -> bool {
        !(self.domains.is_empty() || comm.may_span_jobs() || comm.is_inter())
    }

    /// The last cache and the NUMA node of `peer`, which must be on this node.
    pub(super) fn parts_of(&self, peer: Rank) -> [u32; 2] {
        self.domains[self.domains.partition_point(|&(rank, _)| rank < peer)].1
    }

    pub fn node_of(&self, peer: Rank) -> u64 {
        self.peers.node(peer)
    }

    /// The tuning for `comm`. One that spans jobs cannot rely on this job's settings, since theirs may differ.
    pub(super) fn tuning_for(&self, comm: &Comm) -> &Tuning {
        if comm.may_span_jobs() { &Tuning::DEFAULT } else { &self.tuning }
    }
}

/// The library as the layers above collectives see it.
pub trait Collectives: p2p::Messaging {
    fn site(&self) -> &'static Site;
}
