//! Picks the algorithm for a call within one group. Every choice rests on what all ranks agree on.

use super::reduce::Reduction;
use super::staged::{CLIQUE, NodeGroup};
use super::team::Team;
use super::{Blocks, Neighbours, Nodes, Peer, Plan, Span, cuts};
use crate::config::Alltoallv;

/// The sizes, in bytes unless said otherwise, at which algorithms take over from each other.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Up to this length a message's cost is its latency, so the algorithm with the fewest rounds wins.
    pub short: usize,
    /// From this length a rank's block is worth a message of its own, so the algorithm that moves the fewest bytes
    /// wins.
    pub long_block: usize,
    /// How much a rank reduces at a time.
    pub piece: usize,
    /// The longest block for which an alltoall uses Bruck's algorithm, which forwards blocks to save messages.
    pub bruck_max_block: usize,
    /// The fewest ranks for which an alltoall uses Bruck's algorithm.
    pub bruck_min_ranks: usize,
    /// How many peers a rank has transfers in flight with.
    pub window: usize,
    /// The algorithm for `Alltoallv`, if the user has chosen one.
    pub alltoallv: Alltoallv,
    /// A pairwise alltoall pairs `rank` with `rank ^ round`, and not with each rank in ascending order.
    pub xor_pairs: bool,
    /// Whether ranks outnumber CPUs. Each round then waits for every rank to be scheduled, so a star beats a tree.
    pub flat: bool,
    /// How many bytes are posted to a staging buffer at a time, up to [`super::LONGEST_POST`].
    pub post: usize,
    /// From this length a call within a node uses staging buffers.
    pub staging_threshold: usize,
    /// A result of this length outgrows a core's own caches, and twelve times as much outgrows the shared one.
    pub uncached: usize,
    /// The shortest slab of a call that is pipelined across nodes.
    pub slab: usize,
}

impl Tuning {
    pub const DEFAULT: Self = Self {
        short: 8 << 10,
        long_block: 16 << 10,
        piece: 256 << 10,
        bruck_max_block: 256,
        bruck_min_ranks: 16,
        window: 32,
        alltoallv: Alltoallv::Auto,
        xor_pairs: false,
        flat: false,
        post: 256 << 10,
        staging_threshold: 256 << 10,
        uncached: 2 << 20,
        slab: 1 << 20,
    };
}

/// The root of a collective, as one rank names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// This rank of the group; on an intercommunicator, of the remote group.
    Rank(usize),
    /// On an intercommunicator, the caller.
    Me,
    /// On an intercommunicator, another rank of the caller's group.
    Other,
}

/// A collective, with the lengths in packed bytes that this rank knows; the others are 0 or empty.
///
/// `send` and `recv` are the length of one block, or of each. A broadcast's data is the output. In place, the
/// data that would be in the input is in the output; but a scatter's root just leaves its block where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call<'a> {
    Barrier,
    Bcast { root: Root, len: usize },
    Gather { root: Root, send: usize, recv: usize },
    Gatherv { root: Root, send: usize, recv: &'a [usize] },
    Scatter { root: Root, send: usize, recv: usize },
    Scatterv { root: Root, send: &'a [usize], recv: usize },
    Allgather { send: usize, recv: usize },
    Allgatherv { send: usize, recv: &'a [usize] },
    Alltoall { send: usize, recv: usize },
    Alltoallv { send: &'a [usize], recv: &'a [usize] },
    Reduce { root: Root, len: usize },
    Allreduce { len: usize },
    ReduceScatterBlock { recv: usize },
    ReduceScatter { recv: &'a [usize] },
    Scan { len: usize, exclusive: bool },
    NeighbourAllgather { send: usize, recv: usize },
    NeighbourAllgatherv { send: usize, recv: &'a [usize] },
    NeighbourAlltoall { send: usize, recv: usize },
    NeighbourAlltoallv { send: &'a [usize], recv: &'a [usize] },
}

impl Call<'_> {
    /// Whether all ranks name one length, so that a short message is a mistake. MPICH lets the other calls have those.
    pub fn has_one_length(&self) -> bool {
        use Call::*;
        matches!(
            self,
            Bcast { .. }
                | Reduce { .. }
                | Allreduce { .. }
                | Scan { .. }
                | ReduceScatter { .. }
                | ReduceScatterBlock { .. }
        )
    }
}

/// Everything but the [`Call`] that a plan depends on.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub rank: usize,
    pub size: usize,
    /// The size of an intercommunicator's remote group.
    pub remote: Option<usize>,
    /// Given when the group spans nodes and some node has several of its ranks, with each rank's node.
    pub nodes: Option<(&'a Nodes, &'a dyn Fn(usize) -> usize)>,
    /// Given if this node's ranks can use staging buffers: each one's NUMA node, and whether they are the whole group.
    pub domains: Option<(&'a dyn Fn(usize) -> u32, bool)>,
    pub neighbours: Neighbours<'a>,
    pub tuning: &'a Tuning,
    pub in_place: bool,
    /// The length of a reduction's element.
    pub unit: usize,
    pub commutes: bool,
}

impl Planner<'_> {
    /// Appends this rank's part of `call` to `plan`.
    pub fn plan(&self, call: Call, plan: &mut Plan) {
        match self.remote {
            Some(remote) => self.between_groups(call, remote, plan),
            None => self.within_group(call, plan),
        }
    }

    pub(super) fn team(&self) -> Team<'static> {
        Team::all(self.rank, self.size).local(self.domains.is_some_and(|(_, are_all)| are_all))
    }

    /// `team` as a node group, if it should use staging buffers for `len` bytes. Two ranks copy no more without them.
    fn group<'t>(&'t self, team: Team<'t>, len: usize) -> Option<NodeGroup<'t>> {
        let ((domain_of, _), piece) = (self.domains?, self.tuning.post);
        let fits =
            team.is_local && team.size > 2 && len >= self.tuning.staging_threshold && self.unit * CLIQUE <= piece;
        let non_temporal = len.min(len / 12 * team.size) >= self.tuning.uncached;
        fits.then(|| NodeGroup { team, domain_of, piece: self.whole(piece), non_temporal })
    }

    fn within_group(&self, call: Call, plan: &mut Plan) {
        let (team, edges) = (self.team(), self.neighbours);
        let number = |root| match root {
            Root::Rank(rank) => rank,
            _ => unreachable!("only an intercommunicator has such a root"),
        };
        let source = |len| if self.in_place { Span::output(len) } else { Span::input(len) };
        let own = |send, blocks: Blocks| if self.in_place { blocks.get(self.rank) } else { Span::input(send) };
        let inputs = |count, each| Blocks::Even(Span::input(count * each), each);
        let outputs = |count, each| Blocks::Even(Span::output(count * each), each);
        match call {
            Call::Barrier => self.barrier(plan),
            Call::Bcast { root, len } => self.bcast(number(root), Span::output(len), plan),
            Call::Gather { root, send, recv } => {
                let (root, all) = (number(root), outputs(self.size, recv));
                self.gather(root, own(send, all), all, if root == self.rank { recv } else { send }, plan);
            }
            Call::Gatherv { root, send, recv } => {
                self.gather_direct(team, number(root), own(send, Blocks::Outputs(recv)), Blocks::Outputs(recv), plan)
            }
            Call::Scatter { root, send, recv } => {
                let (root, all) = (number(root), inputs(self.size, send));
                let mine = if self.in_place { all.get(self.rank) } else { Span::output(recv) };
                self.scatter(root, all, if root == self.rank { send } else { recv }, mine, plan);
            }
            Call::Scatterv { root, send, recv } => {
                let mine = if self.in_place { Blocks::Inputs(send).get(self.rank) } else { Span::output(recv) };
                self.scatter_direct(number(root), Blocks::Inputs(send), mine, plan);
            }
            Call::Allgather { send, recv } => {
                let all = outputs(self.size, recv);
                self.allgather(own(send, all), all, plan);
            }
            Call::Allgatherv { send, recv } => self.allgatherv(own(send, Blocks::Outputs(recv)), recv, plan),
            Call::Alltoall { send, recv } => {
                let (longest, fewest) = (self.tuning.bruck_max_block, self.tuning.bruck_min_ranks);
                if recv <= longest && self.size >= fewest && !self.tuning.flat && (self.in_place || send == recv) {
                    plan.alltoall_bruck(team, source(self.size * recv), Span::output(self.size * recv), recv);
                } else {
                    self.alltoall(Alltoallv::Auto, inputs(self.size, send), outputs(self.size, recv), plan);
                }
            }
            Call::Alltoallv { send, recv } => {
                self.alltoall(self.tuning.alltoallv, Blocks::Inputs(send), Blocks::Outputs(recv), plan)
            }
            Call::Reduce { root, len } => self.reduce(Some(number(root)), source(len), Span::output(len), plan),
            Call::Allreduce { len } => self.reduce(None, source(len), Span::output(len), plan),
            Call::ReduceScatterBlock { recv } => self.reduce_scatter(&cuts(vec![recv; self.size]), source, plan),
            Call::ReduceScatter { recv } => self.reduce_scatter(&cuts(recv.iter().copied()), source, plan),
            Call::Scan { len, exclusive } => {
                let job = self.job(team, None, source(len), Span::output(len));
                match len / self.size >= self.tuning.long_block {
                    true => plan.scan_chain(job, exclusive, self.whole(self.tuning.piece.min(len / self.size))),
                    false => plan.scan_doubling(job, exclusive),
                }
            }
            Call::NeighbourAllgather { send, recv } => {
                plan.neighbour_exchange(edges, Blocks::Same(Span::input(send)), outputs(edges.sources.len(), recv))
            }
            Call::NeighbourAllgatherv { send, recv } => {
                plan.neighbour_exchange(edges, Blocks::Same(Span::input(send)), Blocks::Outputs(recv))
            }
            Call::NeighbourAlltoall { send, recv } => {
                plan.neighbour_exchange(edges, inputs(edges.targets.len(), send), outputs(edges.sources.len(), recv))
            }
            Call::NeighbourAlltoallv { send, recv } => {
                plan.neighbour_exchange(edges, Blocks::Inputs(send), Blocks::Outputs(recv))
            }
        }
    }

    /// Whether one rank should serve all of `team` itself, with `len` bytes for each.
    fn is_star(&self, team: Team, len: usize) -> bool {
        self.tuning.flat && team.size > 2 && len <= self.tuning.short
    }

    fn barrier(&self, plan: &mut Plan) {
        if self.is_star(self.team(), 0) {
            return plan.barrier_star(self.team());
        }
        let Some((leaders, _, local, _)) = self.levels(0) else { return plan.barrier(self.team()) };
        plan.barrier_around(local, |plan| {
            Team::of(&leaders, self.rank).into_iter().for_each(|team| plan.barrier(team))
        });
    }

    pub(super) fn bcast_among(&self, team: Team, root: usize, data: Span, plan: &mut Plan) {
        if self.is_star(team, data.len) {
            return plan.bcast_star(team, root, data);
        }
        if let Some(group) = self.group(team, data.len) {
            return plan.bcast_staged(group, root, data);
        }
        // Up to four ranks, the tree's root sends no more than it would to scatter and allgather.
        match team.size > 4 && data.len > 8 * self.tuning.short && data.len >= team.size {
            true => plan.bcast_scattered(team, root, data),
            false => plan.bcast_tree(team, root, data),
        }
    }

    /// Whether a gather or scatter of `each` bytes a rank saves more in messages than a tree costs in copies.
    fn forwards(&self, each: usize) -> bool {
        self.size > 4 && each <= self.tuning.short / 4 && !self.tuning.flat
    }

    /// Plans a gather. `all` has blocks of equal length, and is used only at the root.
    pub(super) fn gather(&self, root: usize, mine: Span, all: Blocks, each: usize, plan: &mut Plan) {
        match all {
            Blocks::Even(all, _) if self.forwards(each) => plan.gather_tree(self.team(), root, mine, all, each),
            _ => self.gather_direct(self.team(), root, mine, all, plan),
        }
    }

    pub(super) fn scatter(&self, root: usize, all: Blocks, each: usize, mine: Span, plan: &mut Plan) {
        match all {
            Blocks::Even(all, _) if self.forwards(each) => plan.scatter_tree(self.team(), root, all, each, mine),
            _ => self.scatter_direct(root, all, mine, plan),
        }
    }

    fn gather_direct(&self, team: Team, root: usize, mine: Span, all: Blocks, plan: &mut Plan) {
        if team.me == root {
            let others = (1..team.size).map(|distance| team.peer(team.ahead(distance)));
            plan.serve(others.map(|peer| (peer, all.get(peer as usize))), self.tuning.window, Plan::recv);
            plan.copy(mine, all.get(self.rank));
        } else {
            plan.send(team.peer(root), mine);
        }
        plan.wait();
    }

    fn scatter_direct(&self, root: usize, all: Blocks, mine: Span, plan: &mut Plan) {
        if self.rank == root {
            let others = (1..self.size).map(|distance| self.team().ahead(distance));
            plan.serve(others.map(|rank| (rank as Peer, all.get(rank))), self.tuning.window, Plan::send);
            plan.copy(all.get(root), mine);
        } else {
            plan.recv(root as Peer, mine);
        }
        plan.wait();
    }

    /// Plans an allgather into `all`, whose blocks are consecutive.
    fn allgather(&self, mine: Span, all: Blocks, plan: &mut Plan) {
        let whole = all.run(0, self.size);
        if self.is_star(self.team(), whole.len) {
            self.gather_direct(self.team(), 0, mine, all, plan);
            return plan.bcast_star(self.team(), 0, whole);
        }
        if let Some(group) = self.clique(whole.len) {
            return plan.allgather_staged(group, mine, all);
        }
        if self.rings(whole.len, || (0..self.size).map(|rank| all.get(rank).len).max()) {
            return plan.allgather_ring(self.team(), mine, all);
        }
        let Some((leaders, _, local, _)) = self.levels(0).filter(|_| self.nodes_are_ranges()) else {
            plan.copy(mine, all.get(self.rank));
            return plan.allgather_doubling(self.team(), all, None);
        };
        self.gather_direct(local, 0, mine, all, plan);
        if let Some(team) = Team::of(&leaders, self.rank) {
            let starts = leaders.iter().map(|&leader| all.run(0, leader as usize).len);
            plan.allgather_doubling(team, Blocks::Cut(whole, &starts.chain([whole.len]).collect::<Vec<_>>()), None);
        }
        self.bcast_among(local, 0, whole, plan);
    }

    fn clique(&self, len: usize) -> Option<NodeGroup<'_>> {
        self.group(self.team(), len).filter(|_| self.size <= CLIQUE)
    }

    /// Whether an allgather goes round a ring, in which every round takes as long as the longest block.
    fn rings(&self, total: usize, longest: impl FnOnce() -> Option<usize>) -> bool {
        let mean = total / self.size;
        self.size <= 3 || (mean >= self.tuning.long_block && longest() <= Some(mean * self.size.ilog2() as usize))
    }

    fn allgatherv(&self, mine: Span, lens: &[usize], plan: &mut Plan) {
        let (total, outputs) = (lens.iter().sum(), Blocks::Outputs(lens));
        if let Some(group) = self.clique(total) {
            return plan.allgather_staged(group, mine, outputs);
        }
        if self.rings(total, || lens.iter().copied().max()) {
            return plan.allgather_ring(self.team(), mine, outputs);
        }
        let cuts = cuts(lens.iter().copied());
        let packed = Blocks::Cut(plan.temp(total), &cuts);
        self.allgather(mine, packed, plan);
        for rank in 0..self.size {
            plan.copy(if rank == self.rank { mine } else { packed.get(rank) }, outputs.get(rank));
        }
    }

    fn alltoall(&self, algorithm: Alltoallv, out: Blocks, back: Blocks, plan: &mut Plan) {
        let (team, window) = (self.team(), self.tuning.window);
        let separate = if self.in_place { None } else { Some(out) };
        match (algorithm, separate) {
            (Alltoallv::Auto | Alltoallv::Scattered, Some(out)) => {
                plan.alltoall_scattered(team, None, (out, back), window)
            }
            (Alltoallv::Scattered, None) => plan.alltoall_scattered_in_place(team, back, window),
            _ if self.tuning.xor_pairs => {
                let partners = (0..self.size.next_power_of_two()).map(|round| self.rank ^ round);
                plan.alltoall_pairwise(team, separate, back, partners);
            }
            _ => {
                let intra_node = self.nodes.map_or(&[][..], |(nodes, _)| &nodes.local);
                let inter_node = (0..self.size).filter(|&rank| intra_node.binary_search(&(rank as Peer)).is_err());
                plan.alltoall_pairwise(
                    team,
                    separate,
                    back,
                    intra_node.iter().map(|&rank| rank as usize).chain(inter_node),
                );
            }
        }
    }

    pub(super) fn nodes_are_ranges(&self) -> bool {
        self.nodes.is_some_and(|(nodes, _)| nodes.ranges)
    }

    pub(super) fn job<'t>(&self, team: Team<'t>, root: Option<usize>, input: Span, output: Span) -> Reduction<'t> {
        Reduction { team, root, input, output, unit: self.unit }
    }

    /// `len` rounded down to whole elements, but at least one.
    fn whole(&self, len: usize) -> usize {
        (len / self.unit).max(1) * self.unit
    }

    /// How much of its block a rank takes from each of the others at a time.
    fn piece(&self, ranks: usize) -> usize {
        self.whole((self.tuning.piece / (ranks - 1)).max(self.tuning.long_block))
    }

    pub(super) fn reduce_among(&self, job: Reduction, plan: &mut Plan) {
        let (len, ranks) = (job.input.len, job.team.size);
        if self.is_star(job.team, len) {
            plan.reduce_star(job);
        } else if let Some(group) = self.group(job.team, len) {
            plan.reduce_staged(group, job);
        } else if ranks == 1 || len <= self.tuning.short || len / self.unit < ranks {
            plan.reduce_doubling(job);
        } else if len / ranks >= self.tuning.long_block {
            plan.reduce_direct(job, self.piece(ranks));
        } else {
            plan.reduce_halving(job);
        }
    }

    fn reduce_scatter(&self, cuts: &[usize], source: impl Fn(usize) -> Span, plan: &mut Plan) {
        let total = cuts[self.size];
        let job = self.job(self.team(), None, source(total), Span::output(cuts[self.rank + 1] - cuts[self.rank]));
        if self.size == 1 {
            plan.copy(job.input, job.output);
        } else if let Some(group) = self.clique(total) {
            plan.reduce_scatter_staged(group, job, cuts);
        } else if self.size <= 4 || total / self.size >= self.tuning.long_block {
            plan.reduce_scatter_pieces(job, cuts, self.piece(self.size));
        } else {
            plan.reduce_scatter_halving(job, cuts);
        }
    }
}
