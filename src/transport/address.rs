//! Addresses: byte strings that a rank publishes, and that a peer fetches when it first needs one.

use std::sync::Arc;

use crate::bootstrap::{self, Job, Name, Peers, Places, Rank};
use crate::error::Result;

/// The peers of a network transport, and how to find their addresses.
#[derive(Clone)]
pub struct AddressBook {
    pub rank: Rank,
    /// The host of each rank of the own job.
    pub hosts: Places,
    /// Set if the peers are those of other jobs.
    pub inter_job: Option<Arc<Peers>>,
    pub lookup: Arc<dyn Fn(Rank) -> Result<Vec<u8>> + Send + Sync>,
}

impl AddressBook {
    /// The addresses that the job's ranks publish under the name of `network`.
    pub fn of_job(job: &Job, network: &'static str) -> Self {
        let lookup = move |peer| bootstrap::lookup_bytes(network, peer);
        Self { rank: job.rank, hosts: job.hosts.clone(), inter_job: None, lookup: Arc::new(lookup) }
    }

    pub fn of_other_jobs(job: &Job, peers: &Arc<Peers>) -> Self {
        let table = peers.clone();
        let lookup = move |peer| {
            Ok(table.inter_job_peer(peer).map(|inter_job_peer| inter_job_peer.address.into()).unwrap_or_default())
        };
        Self { rank: job.rank, hosts: job.hosts.clone(), inter_job: Some(peers.clone()), lookup: Arc::new(lookup) }
    }

    /// The name of `peer` in a greeting, on which both ends of a link agree.
    pub fn name(&self, peer: Rank) -> Name {
        self.inter_job.as_ref().map_or(peer.into(), |peers| peers.name(peer))
    }

    pub fn find(&self, name: Name) -> Option<Rank> {
        match &self.inter_job {
            Some(peers) => peers.find(name).filter(|&peer| peer as usize >= self.hosts.size()),
            None => (name < self.hosts.size() as u64).then_some(name as Rank),
        }
    }

    pub fn is_on_host(&self, peer: Rank) -> bool {
        match self.inter_job.as_ref().and_then(|peers| peers.inter_job_peer(peer)) {
            Some(inter_job_peer) => inter_job_peer.is_on_host,
            None => self.hosts.of(peer) == self.hosts.of(self.rank),
        }
    }
}
