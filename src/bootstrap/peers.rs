//! The table of peers: which job and rank each is, and where it runs. It grows while others read it, without a lock.

use std::ops::Range;
use std::sync::Arc;

use once_cell::race::OnceBox;

use crate::error::Result;

/// A communicator's context has 24 bits for its leader.
pub(super) const MAX_PEERS: u32 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    /// 0 for the own job. Others count on, in the order in which they were appended.
    pub job: u32,
    pub rank: u32,
    pub node: u32,
    pub host: u32,
}

/// One job's ranks, and the jobs after it. The own job comes first, so the index of each of its peers is its world rank.
pub struct Peers {
    nodes: Arc<[u32]>,
    hosts: Arc<[u32]>,
    next: OnceBox<Peers>,
}

impl Peers {
    /// The table of the own job, from the node and the host of each rank.
    pub fn new(nodes: Arc<[u32]>, hosts: Arc<[u32]>) -> Self {
        assert_eq!(nodes.len(), hosts.len());
        Self { nodes, hosts, next: OnceBox::new() }
    }

    /// Adds another job, whose nodes and hosts are numbered as the table's are. Returns the indices of its ranks.
    pub fn append(&self, nodes: Arc<[u32]>, hosts: Arc<[u32]>) -> Result<Range<u32>> {
        let (len, mut new) = (nodes.len(), Box::new(Self::new(nodes, hosts)));
        let (mut last, mut first) = (self, 0);
        loop {
            first += last.nodes.len();
            ensure!(first + len <= MAX_PEERS as usize, Other, "a process can know at most {MAX_PEERS} peers");
            match last.next.set(new) {
                Ok(()) => return Ok(first as u32..(first + len) as u32),
                Err(refused) => (new, last) = (refused, last.next.get().expect("it was set before")),
            }
        }
    }

    /// Panics if no peer has this index.
    pub fn get(&self, index: u32) -> Peer {
        let (mut ranks, mut job, mut rank) = (self, 0, index as usize);
        while rank >= ranks.nodes.len() {
            (job, rank) = (job + 1, rank - ranks.nodes.len());
            ranks = ranks.next.get().expect("the peer is in the table");
        }
        Peer { job, rank: rank as u32, node: ranks.nodes[rank], host: ranks.hosts[rank] }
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
mod tests {
    use super::*;

    #[test]
    fn another_job_follows_the_own() {
        let peers = Peers::new([0, 1, 2].into(), [0, 0, 1].into());
        assert_eq!(peers.append([2, 7].into(), [1, 5].into()).unwrap(), 3..5);
        assert_eq!(peers.get(2), Peer { job: 0, rank: 2, node: 2, host: 1 });
        assert_eq!(peers.get(4), Peer { job: 1, rank: 1, node: 7, host: 5 });
        assert_eq!([1, 3].map(|index| peers.get(index).to_string()), ["world rank 1", "rank 0 of job 1"]);
        let too_many: Arc<[u32]> = std::iter::repeat_n(0, MAX_PEERS as usize - 4).collect();
        assert!(peers.append(too_many.clone(), too_many).is_err());
        assert_eq!(peers.append([9].into(), [9].into()).unwrap(), 5..6);
    }

    #[test]
    fn threads_append_and_read_at_once() {
        let peers = &Peers::new([0].into(), [0].into());
        let append = move |node| {
            let indices = peers.append([node; 2].into(), [0; 2].into()).unwrap();
            let found: Vec<_> = indices.clone().map(|index| peers.get(index)).map(|it| (it.rank, it.node)).collect();
            assert_eq!(found, [(0, node), (1, node)]);
            indices
        };
        let mut all: Vec<u32> = std::thread::scope(|scope| {
            let threads = [0, 100].map(|from| scope.spawn(move || (from..from + 100).flat_map(append).collect()));
            threads.map(|thread| -> Vec<u32> { thread.join().unwrap() }).concat()
        });
        all.sort_unstable();
        assert!(all.into_iter().eq(1..401));
    }
}
