//! Plans for a barrier, a broadcast, a gather and a scatter, in one level or in two.

use super::model::{Algorithm, Choice};
use super::movement::{Packed, Trees};
use super::pipeline::Batches;
use super::planner::Levels;
use super::reduce::Reduction;
use super::team::Team;
use super::{Blocks, Plan, Planner, Span};

impl Planner<'_> {
    pub(super) fn barrier(&self, plan: &mut Plan) {
        let by = |plan: &mut Plan, algorithm, team: Team| match algorithm {
            Algorithm::Star => plan.barrier_star(team),
            _ => plan.barrier(team),
        };
        let nothing = |team, root| Reduction { team, root, input: Span::NOTHING, output: Span::NOTHING, unit: 1 };
        if let Some(ranks) = self.flagged(self.team()) {
            plan.adopt(self.tuning.node.flagged(0));
            return plan.reduce_flagged(ranks, nothing(ranks.team, None));
        }
        let Some(levels) = self.levels(0) else {
            let algorithm = plan.adopt(self.level(self.team()).barrier(self.size));
            return by(plan, algorithm, self.team());
        };
        let network = self.among_leaders(levels.nodes, |node, ranks| node.bcast(ranks, 0).time * 2);
        let algorithm = plan.adopt(network.barrier(levels.count()));
        let across = |plan: &mut Plan| by(plan, algorithm, levels.leaders().expect("the head leads"));
        let Some(ranks) = self.flagged(levels.local) else { return plan.barrier_around(levels.local, across) };
        plan.reduce_flagged(ranks, nothing(ranks.team, Some(0)));
        if ranks.team.me == 0 {
            across(plan);
            plan.wait();
        }
        plan.bcast_flagged(ranks, 0, Span::NOTHING);
    }

    pub(super) fn bcast(&self, root: usize, data: Span, plan: &mut Plan) {
        let Some(levels) = self.levels(root) else {
            let algorithm = plan.adopt(self.choose_bcast(self.team(), data.len));
            return self.bcast_by(algorithm, self.team(), root, data, plan);
        };
        let network = self.among_leaders(levels.nodes, |node, ranks| node.bcast(ranks, data.len).time);
        let (algorithm, leaders) = (plan.adopt(network.bcast(levels.count(), data.len)), levels.leaders());
        let Algorithm::Trees { count, slabs } = algorithm else {
            if let Some(leaders) = leaders {
                self.bcast_by(algorithm, leaders, levels.root, data, plan);
            }
            return self.bcast_among(levels.local, levels.head, data, plan);
        };
        let trees = Trees { count, slabs, depth: network.depth };
        let (lag, batches) = (trees.lag(levels.count()), Batches::new(data.len, slabs, self.tuning.post));
        plan.pipeline(trees.depth, slabs + lag, |plan, round| {
            if let Some(leaders) = leaders {
                trees.round(plan, round, leaders, levels.root, data);
            }
            if let Some((first, end)) = batches.done(round, lag) {
                let batch = Blocks::Shared(data, 1, slabs).run(first, end);
                plan.aside(|plan| self.bcast_among(levels.local, levels.head, batch, plan));
            }
        });
    }

    pub(super) fn bcast_among(&self, team: Team, root: usize, data: Span, plan: &mut Plan) {
        self.bcast_by(self.choose_bcast(team, data.len).algorithm, team, root, data, plan);
    }

    fn choose_bcast(&self, team: Team, len: usize) -> Choice {
        self.copying_flags(team, len).unwrap_or_else(|| self.level(team).bcast(team.size, len))
    }

    fn bcast_by(&self, algorithm: Algorithm, team: Team, root: usize, data: Span, plan: &mut Plan) {
        match algorithm {
            Algorithm::Flagged => plan.bcast_flagged(self.flagged(team).expect("it has flags"), root, data),
            Algorithm::Star => plan.bcast_star(team, root, data),
            Algorithm::Staged => plan.bcast_staged(self.node_group(team, data.len), root, data),
            Algorithm::Trees { count, slabs } => {
                let trees = Trees { count, slabs, depth: self.level(team).depth };
                let rounds = slabs + trees.lag(team.size);
                plan.pipeline(trees.depth, rounds, |plan, round| trees.round(plan, round, team, root, data));
            }
            _ => plan.bcast_tree(team, root, data),
        }
    }

    /// The choice for a gather or a scatter of `each` bytes a rank. Across nodes, no tree ignores them.
    fn choose_gather(&self, each: usize) -> Choice {
        let total = self.size * each;
        let Some(nodes) = self.nodes else { return self.level(self.team()).gather(self.size, total) };
        let mut best = self.tuning.network.linear(self.size, total);
        let network = self.among_leaders(nodes, |node, ranks| node.gather(ranks, ranks * each).time + node.pass(total));
        // The root's own node has as many blocks fewer to send in either case.
        let across = total - each + (total - each) / (nodes.leaders.len() - 1);
        best.offer(Algorithm::Joined, network.gather(nodes.leaders.len(), across).time);
        best
    }

    /// Plans a gather of `each` bytes a rank into the root's `all`.
    pub(super) fn gather(&self, root: usize, mine: Span, all: Span, each: usize, plan: &mut Plan) {
        let algorithm = plan.adopt(self.choose_gather(each));
        let Some(levels) = self.levels(root).filter(|_| algorithm == Algorithm::Joined) else {
            return self.gather_by(algorithm, self.team(), root, mine, (all, &|rank| rank * each), plan);
        };
        let roster = self.roster();
        let cuts = roster.cuts(|_| each);
        let (packed, ours) = self.room_for_blocks(&levels, all, &cuts, plan);
        self.gather_among(levels.local, levels.head, mine, (ours, &|rank| rank * each), plan);
        if let Some(leaders) = levels.leaders() {
            self.gather_among(leaders, levels.root, ours, (packed, &|node| cuts[node]), plan);
        }
        if self.rank == root {
            plan.unpack(packed, roster.blocks(|rank| Blocks::Even(all, each).get(rank)));
        }
    }

    /// Plans a scatter of `each` bytes a rank from the root's `all`. A root without `mine` leaves its block where it is.
    pub(super) fn scatter(&self, root: usize, all: Span, each: usize, mine: Option<Span>, plan: &mut Plan) {
        let algorithm = plan.adopt(self.choose_gather(each));
        let Some(levels) = self.levels(root).filter(|_| algorithm == Algorithm::Joined) else {
            let mine = mine.unwrap_or_else(|| Blocks::Even(all, each).get(root));
            return self.scatter_by(algorithm, self.team(), root, (all, &|rank| rank * each), mine, plan);
        };
        let roster = self.roster();
        let cuts = roster.cuts(|_| each);
        let (packed, ours) = self.room_for_blocks(&levels, all, &cuts, plan);
        if self.rank == root {
            plan.pack(roster.blocks(|rank| Blocks::Even(all, each).get(rank)), packed);
        }
        if let Some(leaders) = levels.leaders() {
            let algorithm = self.level(leaders).gather(leaders.size, cuts[leaders.size]).algorithm;
            self.scatter_by(algorithm, leaders, levels.root, (packed, &|node| cuts[node]), ours, plan);
        }
        let (local, mine) = (levels.local, mine.unwrap_or_else(|| Blocks::Even(ours, each).get(levels.head)));
        let algorithm = self.level(local).gather(local.size, local.size * each).algorithm;
        self.scatter_by(algorithm, local, levels.head, (ours, &|rank| rank * each), mine, plan);
    }

    /// Where the root has all blocks node by node, between these `cuts`, and where a leader has those of its node.
    fn room_for_blocks(&self, levels: &Levels, all: Span, cuts: &[usize], plan: &mut Plan) -> (Span, Span) {
        let Some(leaders) = levels.leaders() else { return (Span::NOTHING, Span::NOTHING) };
        if leaders.me != levels.root {
            return (Span::NOTHING, plan.temp(cuts[leaders.me + 1] - cuts[leaders.me]));
        }
        let packed = if levels.nodes.are_ranges() { all } else { plan.temp(all.len) };
        (packed, Blocks::Cut(packed, cuts).get(leaders.me))
    }

    pub(super) fn gather_among(&self, team: Team, root: usize, mine: Span, all: Packed, plan: &mut Plan) {
        let algorithm = self.level(team).gather(team.size, all.1(team.size)).algorithm;
        self.gather_by(algorithm, team, root, mine, all, plan);
    }

    fn gather_by(&self, algorithm: Algorithm, team: Team, root: usize, mine: Span, all: Packed, plan: &mut Plan) {
        let block = |rank: usize| all.0.between(all.1(rank), all.1(rank + 1));
        match algorithm {
            Algorithm::Tree => plan.gather_tree(team, root, mine, all),
            _ => plan.gather_linear(team, root, mine, &block, self.tuning.window),
        }
    }

    fn scatter_by(&self, algorithm: Algorithm, team: Team, root: usize, all: Packed, mine: Span, plan: &mut Plan) {
        let block = |rank: usize| all.0.between(all.1(rank), all.1(rank + 1));
        match algorithm {
            Algorithm::Tree => plan.scatter_tree(team, root, all, mine),
            _ => plan.scatter_linear(team, root, &block, mine, self.tuning.window),
        }
    }
}
