//! What an endpoint knows of ranks that have failed and of communicators that have been revoked.

use rustc_hash::{FxHashMap, FxHashSet};

use super::matching::Envelope;
use crate::error::Error;
use crate::model::{Comm, Series};
use crate::transport::Rank;

#[derive(Default)]
pub struct Faults {
    /// In the order in which this rank has learnt of them.
    pub failed: Vec<Rank>,
    /// By the contexts of communicators: whether each is revoked, and how many of its failures are acknowledged.
    revoked: FxHashSet<u64>,
    acknowledged: FxHashMap<u64, usize>,
}

/// A communicator's own context, from any that derives from it.
fn base(context: u64) -> u64 {
    context & !15
}

#[cold]
pub fn revoked() -> Error {
    error!(Revoked, "its communicator has been revoked")
}

impl Envelope {
    /// Whether it belongs to the vote of `MPI_Finalize`, which no revocation ends.
    pub fn is_final(self) -> bool {
        self.context & 3 == Comm::COLLECTIVES && Series::of_tag(self.tag) == Series::Final
    }
}

impl Faults {
    pub fn is_revoked(&self, context: u64) -> bool {
        self.revoked.contains(&base(context))
    }

    /// True if that is new.
    pub fn revoke(&mut self, context: u64) -> bool {
        self.revoked.insert(base(context))
    }

    /// The failed peers that the sends and receives of `comm` can name.
    pub fn failed_in(&self, comm: &Comm) -> Vec<Rank> {
        self.failed.iter().copied().filter(|&peer| comm.peers().contains(peer)).collect()
    }

    /// Acknowledges the first `count` of those, and returns all that are acknowledged.
    pub fn acknowledge(&mut self, comm: &Comm, count: usize) -> Vec<Rank> {
        let mut failed = self.failed_in(comm);
        if count.min(failed.len()) > 0 {
            let known = self.acknowledged.entry(comm.context()).or_default();
            *known = count.min(failed.len()).max(*known);
        }
        failed.truncate(self.acknowledged.get(&comm.context()).copied().unwrap_or(0));
        failed
    }

    pub fn unacknowledged(&self, comm: &Comm) -> Option<Rank> {
        self.failed_in(comm).get(self.acknowledged.get(&comm.context()).copied().unwrap_or(0)).copied()
    }

    /// Why no collective on `comm` can succeed.
    pub fn of_collectives(&self, comm: &Comm) -> Option<Error> {
        if self.is_revoked(comm.context()) {
            return Some(revoked());
        }
        let rank = self.failed.iter().find_map(|&peer| comm.group().rank_of(peer).or(comm.peers().rank_of(peer)))?;
        Some(error!(ProcFailed, "rank {rank}, which takes part, has died"))
    }

    /// Why a message cannot be sent to `peer`.
    pub(super) fn of_send(&self, peer: Rank, envelope: Envelope) -> Option<Error> {
        if self.is_revoked(envelope.context) && !envelope.is_final() {
            return Some(revoked());
        }
        self.failed.contains(&peer).then(|| error!(ProcFailed, "its receiver has died"))
    }
}
