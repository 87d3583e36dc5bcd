//! Collective operations. `plan` makes a schedule, and a [`Collective`] runs it, blocking or as a task.

mod cache;
pub mod create;
pub mod internal;
mod plan;
mod reducer;
mod repeat;
mod run;

pub use plan::{Call, Root};
pub use reducer::Reducer;
pub use repeat::{Operands, repeat, repeat_varying};
pub use run::{CONTEXT, Collective, world_rank};

use crate::config::Settings;
use crate::p2p;

/// What the choice of algorithms depends on, beyond a call and its communicator. It is the same on all ranks.
pub struct Site {
    /// Each world rank's node.
    nodes: &'static [u32],
    tuning: plan::Tuning,
}

impl Site {
    /// `sharing_cpus` says that the job is on one node, which has fewer CPUs than ranks.
    pub fn new(nodes: &'static [u32], settings: &Settings, sharing_cpus: bool) -> Self {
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
    fn site(&mut self) -> &Site;
}
