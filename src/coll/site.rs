//! What collectives know of the job.

use super::plan;
use crate::config::Settings;
use crate::p2p;

/// What the choice of algorithms depends on, beyond a call and its communicator. It is the same on all ranks.
pub struct Site {
    /// Each world rank's node.
    nodes: Vec<u32>,
    pub(super) tuning: plan::Tuning,
}

impl Site {
    /// `sharing_cpus` says that the job is on one node, which has fewer CPUs than ranks.
    pub fn new(nodes: Vec<u32>, settings: &Settings, sharing_cpus: bool) -> Self {
        let window = if settings.alltoall_throttle == 0 { usize::MAX } else { settings.alltoall_throttle as usize };
        let mut tuning =
            plan::Tuning { window, xor_pairs: settings.xor_pairs, flat: sharing_cpus, ..plan::Tuning::DEFAULT };
        if !sharing_cpus && nodes.iter().all(|&node| node == nodes[0]) {
            // A round is cheap here, and pieces that travel eagerly stay in the caches.
            tuning.piece = 64 << 10;
        }
        Self { nodes, tuning }
    }

    pub fn node_of(&self, world_rank: u32) -> u32 {
        self.nodes[world_rank as usize]
    }
}

/// The library as the layers above collectives see it.
pub trait Collectives: p2p::Messaging {
    fn site(&self) -> &'static Site;
}
