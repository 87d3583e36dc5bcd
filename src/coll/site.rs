//! What collectives know of the job.

use std::sync::Arc;

use super::plan;
use crate::bootstrap::{Job, Peers, Rank};
use crate::config::Settings;
use crate::model::Comm;
use crate::p2p;

/// What the choice of algorithms depends on, beyond a call and its communicator. It is the same on all ranks.
pub struct Site {
    pub peers: Arc<Peers>,
    tuning: plan::Tuning,
}

impl Site {
    /// `sharing_cpus` says that the job is on one node, which has fewer CPUs than ranks.
    pub fn new(job: &Job, peers: Arc<Peers>, settings: &Settings, sharing_cpus: bool) -> Self {
        let window = if settings.alltoall_throttle == 0 { usize::MAX } else { settings.alltoall_throttle as usize };
        let mut tuning =
            plan::Tuning { window, xor_pairs: settings.xor_pairs, flat: sharing_cpus, ..plan::Tuning::DEFAULT };
        if !sharing_cpus && job.nodes.is_one() {
            // A round is cheap here, and pieces that travel eagerly stay in the caches.
            tuning.piece = 64 << 10;
        }
        Self { peers, tuning }
    }

    pub fn node_of(&self, peer: Rank) -> u64 {
        self.peers.node(peer)
    }

    /// Other jobs may have other settings.
    pub(super) fn tuning_for(&self, comm: &Comm) -> &plan::Tuning {
        if comm.may_span_jobs() { &plan::Tuning::DEFAULT } else { &self.tuning }
    }
}

/// The library as the layers above collectives see it.
pub trait Collectives: p2p::Messaging {
    fn site(&self) -> &'static Site;
}
