//! Algorithms in which every rank has a block for every other.

use super::team::Team;
use super::{BlockOf, Blocks, Peer, Plan, Span, cuts, doublings};

impl Plan {
    /// At distance `d` a rank sends to `rank + d` and receives from `rank - d`, so that all start on different
    /// targets, `window` distances at a time. `others` are the peers of the remote group, if there is one.
    pub(super) fn alltoall_scattered(
        &mut self,
        team: Team,
        others: Option<usize>,
        (out, back): (BlockOf, BlockOf),
        window: usize,
    ) {
        let (base, peers) = others.map_or((0, team.size), |others| (team.size, others));
        let circle = Team::all(team.me, team.size.max(peers));
        for first in (usize::from(others.is_none())..circle.size).step_by(window) {
            self.wait();
            let distances = first..first.saturating_add(window).min(circle.size);
            for source in distances.clone().map(|distance| circle.behind(distance)).filter(|&rank| rank < peers) {
                self.recv((base + source) as Peer, back(source));
            }
            for target in distances.map(|distance| circle.ahead(distance)).filter(|&rank| rank < peers) {
                self.send((base + target) as Peer, out(target));
            }
        }
        if others.is_none() {
            self.copy(out(team.me), back(team.me));
        }
        self.wait();
    }

    /// Goes through the distances as [`Self::alltoall_scattered`] does, but a round has only one slab of each block. A
    /// rank that is ahead then waits for the others, and all links stay equally busy.
    pub(super) fn alltoall_sliced(
        &mut self,
        team: Team,
        (out, back): (BlockOf, BlockOf),
        slabs: usize,
        window: usize,
        depth: usize,
    ) {
        self.pipeline(depth, (team.size - 1).div_ceil(window) * slabs, |plan, round| {
            let slab = |block| Blocks::Shared(block, 1, slabs).get(round % slabs);
            let first = 1 + round / slabs * window;
            let distances = first..first.saturating_add(window).min(team.size);
            for source in distances.clone().map(|distance| team.behind(distance)) {
                plan.recv(team.peer(source), slab(back(source)));
            }
            for target in distances.map(|distance| team.ahead(distance)) {
                plan.send(team.peer(target), slab(out(target)));
            }
            if round < slabs {
                plan.copy(slab(out(team.me)), slab(back(team.me)));
            }
        });
    }

    /// Sends from a copy of all blocks, with many transfers in flight.
    pub(super) fn alltoall_scattered_in_place(&mut self, team: Team, blocks: BlockOf, window: usize) {
        let cuts = cuts((0..team.size).map(|rank| if rank == team.me { 0 } else { blocks(rank).len }));
        let copies = Blocks::Cut(self.temp(cuts[team.size]), &cuts);
        for rank in (0..team.size).filter(|&rank| rank != team.me) {
            self.copy(blocks(rank), copies.get(rank));
        }
        self.alltoall_scattered(team, None, (&|rank| copies.get(rank), blocks), window);
    }

    /// Swaps blocks with each of `partners` in turn. Without `out` it works in place, through room for one block.
    pub(super) fn alltoall_pairwise(
        &mut self,
        team: Team,
        out: Option<BlockOf>,
        back: BlockOf,
        partners: impl Iterator<Item = usize>,
    ) {
        let partners = partners.filter(|&partner| partner != team.me && partner < team.size);
        if let Some(out) = out {
            self.copy(out(team.me), back(team.me));
            return partners.for_each(|partner| self.exchange(team.peer(partner), out(partner), back(partner)));
        }
        let spare = self.temp((0..team.size).map(|rank| back(rank).len).max().unwrap_or(0));
        for partner in partners {
            let block = back(partner);
            let outgoing = spare.part(0, block.len);
            self.copy(block, outgoing);
            self.exchange(team.peer(partner), outgoing, block);
        }
    }

    /// Bruck's algorithm: a block that must travel `d` ranks hops once for each bit of `d`.
    pub(super) fn alltoall_bruck(&mut self, team: Team, input: Span, output: Span, each: usize) {
        let (held, most) = (self.temp(team.size * each), team.size / 2 * each);
        let (outgoing, incoming) = (self.temp(most), self.temp(most));
        let turn = team.me * each;
        self.copy(input.between(turn, input.len), held.part(0, held.len - turn));
        self.copy(input.part(0, turn), held.between(held.len - turn, held.len));
        for bit in doublings(team.size) {
            // The distances with this bit come in runs: each run, and its offset in the message.
            let runs = (0..(team.size - bit).div_ceil(2 * bit))
                .map(|run| (held.piece(2 * run + 1, bit * each), run * bit * each));
            let len = runs.clone().map(|(run, _)| run.len).sum();
            runs.clone().for_each(|(run, at)| self.copy(run, outgoing.part(at, run.len)));
            self.recv(team.peer(team.behind(bit)), incoming.part(0, len));
            self.send(team.peer(team.ahead(bit)), outgoing.part(0, len));
            self.wait();
            runs.for_each(|(run, at)| self.copy(incoming.part(at, run.len), run));
        }
        for distance in 0..team.size {
            self.copy(held.piece(distance, each), output.piece(team.behind(distance), each));
        }
    }
}

/// This rank's partner in each round of a round-robin tournament, in which all pairs meet and as few as possible sit out.
pub(super) fn tournament(team: Team) -> impl Iterator<Item = usize> {
    // The ranks of a circle of odd length meet when their sum is the round. One more plays whoever is left over.
    let (me, circle) = (team.me, (team.size - 1) | 1);
    (0..circle).map(move |round| match (round + circle - me) % circle {
        _ if me == circle => round * circle.div_ceil(2) % circle,
        partner if partner == me => circle,
        partner => partner,
    })
}
