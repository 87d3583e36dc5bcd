//! Algorithms in which a rank has blocks for its neighbours in a topology.

use super::{Blocks, Peer, Plan, Span};

/// The edges of a topology at one rank. `None` stands for `MPI_PROC_NULL`.
#[derive(Clone, Copy)]
pub struct Neighbours<'a> {
    pub sources: &'a [Option<Peer>],
    pub targets: &'a [Option<Peer>],
    /// Whether the lists are a Cartesian grid's, with the lower and the upper neighbour in each dimension.
    pub grid: bool,
    /// Gives any rank's targets, if every rank knows the whole topology.
    pub targets_of: Option<&'a dyn Fn(Peer) -> Vec<Peer>>,
}

fn distinct(mut peers: Vec<Peer>) -> Vec<Peer> {
    peers.sort_unstable();
    peers.dedup();
    peers
}

impl Plan {
    pub(super) fn neighbour_alltoall(&mut self, edges: Neighbours, out: Blocks, back: Blocks) {
        // A grid's two neighbours in a dimension may be the same rank. It sends downward first, so its first message
        // belongs in the block of the upper neighbour.
        for index in (0..edges.sources.len()).map(|index| index ^ usize::from(edges.grid)) {
            if let Some(source) = edges.sources[index] {
                self.recv(source, back.get(index));
            }
        }
        for (index, target) in edges.targets.iter().enumerate() {
            if let Some(target) = *target {
                self.send(target, out.get(index));
            }
        }
        self.wait();
    }

    /// A block goes to a neighbour once, however many edges lead there. Where the topology is known it also enters each
    /// other node once, at the lowest of its targets there, which passes it on.
    pub(super) fn neighbour_allgather(
        &mut self,
        edges: Neighbours,
        me: Peer,
        node_of: &dyn Fn(usize) -> usize,
        mine: Span,
        back: Blocks,
    ) {
        let share_node = |one: Peer, other: Peer| node_of(one as usize) == node_of(other as usize);
        // The ranks that share one message from `source` with `target`, which is among them.
        let party = |source: Peer, target: Peer| match edges.targets_of {
            Some(targets_of) if !share_node(source, target) => {
                let beside = targets_of(source).into_iter().filter(|&other| share_node(other, target));
                distinct(beside.chain([target]).collect())
            }
            _ => vec![target],
        };
        let mut sources: Vec<_> =
            edges.sources.iter().zip(0..).filter_map(|(source, at)| Some(((*source)?, at))).collect();
        sources.sort_unstable();
        let repeats: Vec<_> = sources.chunk_by(|one, other| one.0 == other.0).collect();
        let arrivals: Vec<_> =
            repeats.iter().map(|edges| (edges[0].0, party(edges[0].0, me), back.get(edges[0].1))).collect();

        for (source, _, block) in arrivals.iter().filter(|(_, party, _)| party[0] == me) {
            self.recv(*source, *block);
        }
        for target in distinct(edges.targets.iter().flatten().copied().collect()) {
            if party(me, target)[0] == target {
                self.send(target, mine);
            }
        }
        self.wait();
        for (_, party, block) in &arrivals {
            if party[0] == me {
                party[1..].iter().for_each(|&other| self.send(other, *block));
            } else {
                self.recv(party[0], *block);
            }
        }
        self.wait();
        for edges in repeats {
            let first = back.get(edges[0].1);
            for block in edges[1..].iter().map(|&(_, at)| back.get(at)) {
                self.copy(first.part(0, first.len.min(block.len)), block);
            }
        }
    }
}
