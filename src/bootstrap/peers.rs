//! The table of peers: which job and rank each is, and where it runs. The own job's part is read without a lock.

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use rustc_hash::FxHashMap;

use super::places::Places;
use crate::error::Result;

/// The most peers, since a communicator's context has 24 bits for its leader.
pub const MAX_PEERS: u32 = 1 << 24;

/// What all jobs call a process: the random number of its job, plus its rank.
pub type Name = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    /// The peer's job: 0 for the own, and then in the order in which the others were met.
    pub job: u32,
    pub rank: u32,
}

/// A process of another job.
#[derive(Clone)]
pub struct InterJobPeer {
    pub name: Name,
    pub rank: u32,
    /// The process's node, as its own job numbers them.
    pub node: u32,
    /// Whether the process can be reached over loopback.
    pub is_on_host: bool,
    /// Where it listens, if it is reached over a network.
    pub address: Box<[u8]>,
}

#[derive(Default)]
struct InterJobPeers {
    list: Vec<InterJobPeer>,
    indices: FxHashMap<Name, u32>,
    jobs: FxHashMap<Name, u32>,
}

/// The own job comes first, so the index of each of its peers is its world rank.
pub struct Peers {
    /// The name of the own job's rank 0.
    first: Name,
    own: u32,
    nodes: Places,
    inter_job_peers: RwLock<InterJobPeers>,
}

impl Peers {
    /// The table of rank `own` of a job, from the name of its rank 0 and the node of each rank.
    pub fn new(first: Name, own: u32, nodes: Places) -> Self {
        Self { first, own, nodes, inter_job_peers: RwLock::default() }
    }

    fn inter_job_peers(&self) -> RwLockReadGuard<'_, InterJobPeers> {
        self.inter_job_peers.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` for a rank of the own job. Panics if no peer has this index.
    pub fn inter_job_peer(&self, index: u32) -> Option<InterJobPeer> {
        (index as usize).checked_sub(self.nodes.size()).map(|at| self.inter_job_peers().list[at].clone())
    }

    /// Adds a process, or brings its entry up to date. Returns its index.
    pub fn meet(&self, inter_job_peer: InterJobPeer) -> Result<u32> {
        let InterJobPeers { list, indices, jobs } =
            &mut *self.inter_job_peers.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(&index) = indices.get(&inter_job_peer.name) {
            if !inter_job_peer.address.is_empty() {
                list[index as usize - self.nodes.size()] = inter_job_peer;
            }
            return Ok(index);
        }
        let (index, job) = ((self.nodes.size() + list.len()) as u32, jobs.len() as u32 + 1);
        ensure!(index < MAX_PEERS, Other, "a process can meet at most {MAX_PEERS} others");
        jobs.entry(inter_job_peer.name.wrapping_sub(inter_job_peer.rank.into())).or_insert(job);
        indices.insert(inter_job_peer.name, index);
        list.push(inter_job_peer);
        Ok(index)
    }

    pub fn count(&self) -> usize {
        self.nodes.size() + self.inter_job_peers().list.len()
    }

    pub fn get(&self, index: u32) -> Peer {
        self.inter_job_peer(index).map_or(Peer { job: 0, rank: index }, |InterJobPeer { name, rank, .. }| Peer {
            job: self.inter_job_peers().jobs[&name.wrapping_sub(rank.into())],
            rank,
        })
    }

    pub fn name(&self, index: u32) -> Name {
        self.inter_job_peer(index).map_or(self.first + u64::from(index), |inter_job_peer| inter_job_peer.name)
    }

    pub fn own_name(&self) -> Name {
        self.name(self.own)
    }

    /// The world rank of a process, if it is of the own job.
    pub fn rank_of(&self, name: Name) -> Option<u32> {
        Some(name.wrapping_sub(self.first)).filter(|&rank| rank < self.nodes.size() as u64).map(|rank| rank as u32)
    }

    pub fn find(&self, name: Name) -> Option<u32> {
        self.rank_of(name).or_else(|| self.inter_job_peers().indices.get(&name).copied())
    }

    /// A number for a peer's node, on which all processes agree. Two jobs have no node in common.
    pub fn node(&self, index: u32) -> u64 {
        let (first, node) = match self.inter_job_peer(index) {
            Some(InterJobPeer { name, rank, node, .. }) => (name.wrapping_sub(rank.into()), node),
            None => (self.first, self.nodes.of(index)),
        };
        first.wrapping_add(node.into())
    }
}

impl std::fmt::Display for Peer {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.job {
            0 => write!(out, "world rank {}", self.rank),
            job => write!(out, "rank {} of job {job}", self.rank),
        }
    }
}

#[cfg(test)]
impl InterJobPeer {
    pub fn of(job: Name, rank: u32, node: u32) -> Self {
        Self { name: job + u64::from(rank), rank, node, is_on_host: true, address: Box::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_jobs_follow_the_own() {
        let peers = Peers::new(100, 1, Places::new(&[0, 0, 2]));
        let met = [(500, 1, 0), (20, 0, 0), (500, 0, 0), (500, 1, 0)];
        assert_eq!(met.map(|(job, rank, node)| peers.meet(InterJobPeer::of(job, rank, node)).unwrap()), [3, 4, 5, 3]);
        assert_eq!([102, 103, 501].map(|name| peers.find(name)), [Some(2), None, Some(3)]);
        assert_eq!((peers.own_name(), peers.name(4)), (101, 20));
        assert_eq!([0, 1, 2, 3, 4, 5].map(|index| peers.node(index)), [100, 100, 102, 500, 20, 500]);
        let described = [1, 3, 4].map(|index| peers.get(index).to_string());
        assert_eq!(described, ["world rank 1", "rank 1 of job 1", "rank 0 of job 2"]);
    }
}
