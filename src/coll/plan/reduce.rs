//! Reduce, allreduce and reduce-scatter of whole vectors. `direct.rs` has those that go in slabs.
//!
//! Every algorithm here combines a team's values in the one order that [`Leaves`] defines. So none needs the
//! operation to commute, and the result's bits depend on neither the algorithm, the count nor the root.

use std::ops::Range;

use super::team::Team;
use super::{Blocks, Peer, Plan, Span, doublings};

/// The order of every reduction: a complete binary tree, whose first leaves join two neighbouring ranks
/// each and whose other leaves are single ranks. The lower ranks are always the left operand.
#[derive(Clone, Copy, Debug)]
pub struct Leaves {
    /// The number of leaves, which is a power of two.
    pub count: usize,
    pairs: usize,
}

impl Leaves {
    pub fn new(ranks: usize) -> Self {
        let count = 1 << ranks.ilog2();
        Self { count, pairs: ranks - count }
    }

    pub fn of(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The lowest rank of `leaf`; for `count`, the number of ranks.
    pub fn first(self, leaf: usize) -> usize {
        leaf + leaf.min(self.pairs)
    }

    pub fn ranks(self, leaf: usize) -> Range<usize> {
        self.first(leaf)..self.first(leaf + 1)
    }
}

/// One reduction among a team.
#[derive(Clone, Copy)]
pub(super) struct Reduction<'a> {
    pub team: Team<'a>,
    /// The only rank that gets the result, if not all do.
    pub root: Option<usize>,
    pub input: Span,
    /// Where the result goes, on the ranks that get it. It may be `input`.
    pub output: Span,
    /// The length of an element.
    pub unit: usize,
}

impl Reduction<'_> {
    fn leaves(self) -> Leaves {
        Leaves::new(self.team.size)
    }

    fn leaf(self) -> usize {
        self.leaves().of(self.team.me)
    }

    fn gets_result(self, rank: usize) -> bool {
        self.root.is_none_or(|root| root == rank)
    }

    /// The rank that acts for `leaf`.
    fn agent(self, leaf: usize) -> usize {
        let ranks = self.leaves().ranks(leaf);
        self.root.filter(|root| ranks.contains(root)).unwrap_or(ranks.start)
    }

    /// The agent of the leaf that differs from ours in `bit`.
    fn partner(self, bit: usize) -> Peer {
        self.team.peer(self.agent(self.leaf() ^ bit))
    }

    /// The other rank of this rank's leaf.
    fn twin(self) -> Option<usize> {
        self.leaves().ranks(self.leaf()).find(|&rank| rank != self.team.me)
    }

    /// Whether the result flows from our leaf to the one across `bit`, and so only that way.
    fn hands_over(self, bit: usize) -> bool {
        self.root.is_some_and(|root| (self.leaves().of(root) ^ self.leaf()) & bit != 0)
    }
}

/// An agent's running result.
struct Partial {
    /// Where the current value lies. At first that is the input.
    value: Span,
    /// Where new values go.
    work: Span,
    /// Where a partner's values arrive.
    incoming: Span,
}

impl Plan {
    fn merge(&mut self, ours: Span, theirs: Span, ours_first: bool, into: Span) {
        let (left, right) = if ours_first { (ours, theirs) } else { (theirs, ours) };
        self.combine(left, right, into);
    }

    /// Joins the ranks of each leaf. The one that is not the agent gets `None`.
    fn join_leaf(&mut self, job: Reduction, work: Option<Span>) -> Option<Partial> {
        let (team, len) = (job.team, job.input.len);
        if let Some(agent) = job.twin().filter(|&twin| twin == job.agent(job.leaf())) {
            self.send(team.peer(agent), job.input);
            self.wait();
            return None;
        }
        let work = work.unwrap_or_else(|| self.temp(len));
        let mut partial = Partial { value: job.input, work, incoming: self.temp(len) };
        if let Some(twin) = job.twin() {
            self.absorb(&mut partial, team.peer(twin), team.me < twin);
        }
        Some(partial)
    }

    fn absorb(&mut self, partial: &mut Partial, peer: Peer, ours_first: bool) {
        self.recv(peer, partial.incoming);
        self.wait();
        self.merge(partial.value, partial.incoming, ours_first, partial.work);
        partial.value = partial.work;
    }

    /// Runs `agents` between joining each leaf and, in an allreduce, handing the result back within it.
    fn among_agents(&mut self, job: Reduction, agents: impl FnOnce(&mut Self, Partial)) {
        let partial = self.join_leaf(job, job.gets_result(job.team.me).then_some(job.output));
        let transfer = if partial.is_some() { Self::send } else { Self::recv };
        if let Some(partial) = partial {
            agents(self, partial);
        }
        if let (None, Some(twin)) = (job.root, job.twin()) {
            transfer(self, job.team.peer(twin), job.output);
        }
        self.wait();
    }

    /// Whole vectors in a logarithmic number of rounds: up a tree to a root, or by recursive doubling.
    pub(super) fn reduce_doubling(&mut self, job: Reduction) {
        self.among_agents(job, |plan, mut partial| {
            for bit in doublings(job.leaves().count) {
                if job.hands_over(bit) {
                    return plan.send(job.partner(bit), partial.value);
                }
                if job.root.is_none() {
                    plan.send(job.partner(bit), partial.value);
                }
                plan.absorb(&mut partial, job.partner(bit), job.leaf() & bit == 0);
            }
            plan.copy(partial.value, partial.work);
        });
    }

    /// One rank collects and reduces all values. Needs two ranks or more.
    pub(super) fn reduce_star(&mut self, job: Reduction) {
        let (team, hub) = (job.team, job.root.unwrap_or(0));
        if team.me == hub {
            let value = |rank| if rank == hub { job.input } else { self.temp(job.input.len) };
            let values: Vec<_> = (0..team.size).map(value).collect();
            (0..team.size).filter(|&rank| rank != hub).for_each(|rank| self.recv(team.peer(rank), values[rank]));
            self.wait();
            self.fold(&values, job.input, job.output);
        } else {
            self.send(team.peer(hub), job.input);
        }
        self.wait();
        if job.root.is_none() {
            self.bcast_star(team, hub, job.output);
        }
    }

    /// Recursive halving. `run(whole, a, b)` is blocks `a..b` of a vector, which has a block for each leaf.
    /// Returns the block whose result this agent then has in `partial.work`: its leaf's number, mirrored.
    fn halve(&mut self, job: Reduction, partial: Partial, run: impl Fn(Span, usize, usize) -> Span) -> usize {
        let (mut first, mut count, mut value) = (0, job.leaves().count, partial.value);
        for bit in doublings(count) {
            count /= 2;
            let lower = job.leaf() & bit == 0;
            let (kept, given) = if lower { (first, first + count) } else { (first + count, first) };
            let [ours, into] = [value, partial.work].map(|whole| run(whole, kept, kept + count));
            let theirs = partial.incoming.part(0, ours.len);
            self.exchange(job.partner(bit), run(value, given, given + count), theirs);
            self.merge(ours, theirs, lower, into);
            first = kept;
            value = partial.work;
        }
        first
    }

    /// Halves the vector, then gathers it by retracing the halving (Rabenseifner). Needs two ranks or more.
    pub(super) fn reduce_halving(&mut self, job: Reduction) {
        let leaves = job.leaves().count;
        let run = |whole, first, end| Blocks::Shared(whole, job.unit, leaves).run(first, end);
        self.among_agents(job, |plan, partial| {
            let work = partial.work;
            let mut first = plan.halve(job, partial, run);
            for bit in doublings(leaves).rev() {
                let count = leaves / bit / 2;
                let [ours, theirs] = [first, first ^ count].map(|first| run(work, first, first + count));
                if job.hands_over(bit) {
                    return plan.send(job.partner(bit), ours);
                }
                plan.exchange(job.partner(bit), if job.root.is_none() { ours } else { Span::NOTHING }, theirs);
                first &= !count;
            }
        });
    }

    /// Halves the vector, then sends each block to its owner. Block `r` lies between `cuts[r]` and
    /// `cuts[r + 1]`. Needs two ranks or more.
    pub(super) fn reduce_scatter_halving(&mut self, job: Reduction, cuts: &[usize]) {
        let (team, leaves) = (job.team, job.leaves());
        let mirrored = job.leaf().reverse_bits() >> (usize::BITS - leaves.count.ilog2());
        let results = self.join_leaf(job, None).map(|partial| {
            let results = Blocks::Cut(partial.work, cuts);
            self.halve(job, partial, |whole, a, b| Blocks::Cut(whole, cuts).run(leaves.first(a), leaves.first(b)));
            results
        });
        if job.agent(mirrored) != team.me {
            self.recv(team.peer(job.agent(mirrored)), job.output);
        }
        if let Some(results) = results {
            for owner in leaves.ranks(mirrored) {
                match owner == team.me {
                    true => self.copy(results.get(owner), job.output),
                    false => self.send(team.peer(owner), results.get(owner)),
                }
            }
        }
        self.wait();
    }

    /// Reduces one value from each of two ranks or more. All but `kept` may be overwritten.
    pub(super) fn fold(&mut self, values: &[Span], kept: Span, result: Span) {
        let leaves = Leaves::new(values.len());
        let mut join = |pair: &[Span], last: bool| match *pair {
            [left, right] => {
                let spare = if right == kept { left } else { right };
                let into = if last { result } else { spare };
                self.combine(left, right, into);
                into
            }
            _ => pair[0],
        };
        let mut level: Vec<_> = (0..leaves.count).map(|leaf| join(&values[leaves.ranks(leaf)], false)).collect();
        while level.len() > 1 {
            level = level.chunks(2).map(|pair| join(pair, level.len() == 2)).collect();
        }
    }
}
