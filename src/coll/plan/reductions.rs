//! Plans for the reductions and scans, in one level or in two.
//!
//! In two levels each node reduces its own ranks' values first, whatever the algorithm. An operation that does not commute
//! allows that only if every node holds one range of ranks.

use super::choose::Sizes;
use super::direct::{Direct, shares};
use super::model::{Algorithm, Choice, Owners};
use super::pipeline::{Batches, due};
use super::planner::Levels;
use super::reduce::Reduction;
use super::staged::CLIQUE;
use super::team::{Nodes, Team};
use super::{Blocks, Plan, Planner, Span, cuts};

impl<'a> Planner<'a> {
    fn job<'t>(&self, team: Team<'t>, root: Option<usize>, input: Span, output: Span) -> Reduction<'t> {
        Reduction { team, root, input, output, unit: self.unit }
    }

    fn reduction_levels(&self, root: usize) -> Option<Levels<'a>> {
        self.levels(root).filter(|levels| self.commutes || levels.nodes.are_ranges())
    }

    /// Plans a reduction to `root`, or an allreduce if there is no root.
    pub(super) fn reduce(&self, root: Option<usize>, input: Span, output: Span, plan: &mut Plan) {
        let (len, unit) = (input.len, self.unit);
        let Some(levels) = self.reduction_levels(root.unwrap_or(0)) else {
            let job = self.job(self.team(), root, input, output);
            return self.reduce_by(plan.adopt(self.choose_reduce(job)), job, plan);
        };
        let network = self.among_leaders(levels.nodes, |node, ranks| {
            node.reduce(ranks, len, unit, true).time + node.bcast(ranks, len).time * usize::from(root.is_none())
        });
        let (algorithm, leaders) =
            (plan.adopt(network.reduce(levels.count(), len, unit, root.is_some())), levels.leaders());
        let bystander = leaders.is_some() && root.is_some_and(|root| root != self.rank);
        let sum = if bystander { plan.temp(len) } else { output };
        let across = leaders.map(|leaders| self.job(leaders, root.map(|_| levels.root), sum, sum));
        let up = |plan: &mut Plan, input, sum| {
            self.reduce_among(self.job(levels.local, Some(levels.head), input, sum), plan)
        };
        let down = |plan: &mut Plan, sum| {
            if root.is_none() {
                self.bcast_among(levels.local, levels.head, sum, plan);
            }
        };
        let Algorithm::Direct { owners, slabs } = algorithm else {
            up(plan, input, sum);
            if let Some(job) = across {
                self.reduce_by(algorithm, job, plan);
            }
            return down(plan, sum);
        };
        let direct = across.map(|job| Direct::of_vector(plan, job, owners, slabs, network.depth));
        let (lag, batches) = (Direct::lag(network.depth), Batches::new(len, slabs, self.tuning.post));
        let [inputs, sums] = [input, sum].map(|whole| Blocks::Shared(whole, unit, slabs));
        plan.pipeline(network.depth, slabs + lag, |plan, round| {
            if let Some((first, end)) = batches.from(round) {
                plan.aside(|plan| up(plan, inputs.run(first, end), sums.run(first, end)));
            }
            if let Some(direct) = &direct {
                direct.round(plan, round);
            }
            if let Some((first, end)) = batches.done(round, lag) {
                plan.aside(|plan| down(plan, sums.run(first, end)));
            }
        });
    }

    fn reduce_among(&self, job: Reduction, plan: &mut Plan) {
        self.reduce_by(self.choose_reduce(job).algorithm, job, plan);
    }

    fn choose_reduce(&self, Reduction { team, root, input: Span { len, .. }, .. }: Reduction) -> Choice {
        let flagged = self.flagged(team).and_then(|ranks| self.reducing_flags(team, len, ranks.fan_in()));
        flagged.unwrap_or_else(|| self.level(team).reduce(team.size, len, self.unit, root.is_some()))
    }

    fn reduce_by(&self, algorithm: Algorithm, job: Reduction, plan: &mut Plan) {
        match algorithm {
            Algorithm::Flagged => plan.reduce_flagged(self.flagged(job.team).expect("it has flags"), job),
            Algorithm::Star => plan.reduce_star(job),
            Algorithm::Staged => plan.reduce_staged(self.node_group(job.team, job.input.len), job),
            Algorithm::Halving => plan.reduce_halving(job),
            Algorithm::Direct { owners, slabs } => {
                Direct::of_vector(plan, job, owners, slabs, self.level(job.team).depth).run(plan)
            }
            Algorithm::Rooted => {
                self.reduce_among(Reduction { root: Some(0), ..job }, plan);
                self.bcast_among(job.team, 0, job.output, plan);
            }
            _ => plan.reduce_doubling(job),
        }
    }

    /// Plans a reduce-scatter, in which block `r` of `input` lies between `cuts[r]` and `cuts[r + 1]`.
    pub(super) fn reduce_scatter(&self, input: Span, cuts: &[usize], plan: &mut Plan) {
        let output = Span::output(cuts[self.rank + 1] - cuts[self.rank]);
        // In place, the output lies over blocks that may not have left yet.
        let result = if self.in_place && cuts[self.rank] > 0 { plan.temp(output.len) } else { output };
        match self.reduction_levels(0) {
            Some(levels) => self.reduce_scatter_in_levels(&levels, Blocks::Cut(input, cuts), result, plan),
            None => {
                let flagged = self.copying_flags(self.team(), input.len).filter(|_| self.size <= CLIQUE);
                let choice = flagged.unwrap_or_else(|| {
                    self.level(self.team()).reduce_scatter(self.size, Sizes::between(cuts), self.unit)
                });
                self.reduce_scatter_by(plan.adopt(choice), self.job(self.team(), None, input, result), cuts, plan);
            }
        }
        plan.copy(result, output);
    }

    /// The output is this rank's block of the input, or overlaps none.
    fn reduce_scatter_by(&self, algorithm: Algorithm, job: Reduction, cuts: &[usize], plan: &mut Plan) {
        let Reduction { team, input, output, unit, .. } = job;
        match algorithm {
            Algorithm::Flagged => plan.reduce_scatter_flagged(job, cuts),
            Algorithm::Staged => plan.reduce_scatter_staged(self.node_group(team, input.len), job, cuts),
            Algorithm::Direct { owners, slabs } => {
                let shares_of = |slab| {
                    let part = |whole| Blocks::Shared(whole, unit, slabs).get(slab);
                    let block = |rank| {
                        let value = part(Blocks::Cut(input, cuts).get(rank));
                        (value, if rank == team.me { part(output) } else { value })
                    };
                    shares(&(0..team.size).map(block).collect::<Vec<_>>(), owners, unit)
                };
                Direct::new(plan, team, (0..slabs).map(shares_of).collect(), self.level(team).depth).run(plan);
            }
            Algorithm::Rooted => {
                let sum = if team.me == 0 { plan.temp(input.len) } else { input };
                self.reduce_among(self.job(team, Some(0), input, sum), plan);
                plan.scatter_linear(team, 0, &|rank| Blocks::Cut(sum, cuts).get(rank), output, self.tuning.window);
            }
            Algorithm::Halving => plan.reduce_scatter_halving(job, cuts),
            _ => plan.copy(input, output),
        }
    }

    /// A slab has a piece of every rank's block. Each rank packs those node by node, and its leader gets their sums.
    fn reduce_scatter_in_levels(&self, levels: &Levels, blocks: Blocks, output: Span, plan: &mut Plan) {
        let (roster, local, leaders, unit) = (self.roster(), levels.local, levels.leaders(), self.unit);
        let (own, sizes) = (levels.nodes.own(), Sizes::between(&roster.cuts(|rank| blocks.get(rank).len)));
        let network = self.among_leaders(levels.nodes, |node, ranks| {
            node.pass(sizes.total)
                + node.reduce(ranks, sizes.total, unit, true).time
                + node.linear(ranks, sizes.longest).time
        });
        let algorithm = plan.adopt(network.reduce_scatter(levels.count(), sizes, unit));
        let (owners, slabs) = match algorithm {
            Algorithm::Direct { owners, slabs } => (owners, slabs),
            _ => (Owners::Receivers, 1),
        };
        let (lag, piece) = (Direct::lag(network.depth), |whole, slab| Blocks::Shared(whole, unit, slabs).get(slab));
        let node_cuts: Vec<_> = (0..slabs).map(|slab| roster.cuts(|rank| piece(blocks.get(rank), slab).len)).collect();
        // The first slab is the longest. A leader keeps each until its results have come back.
        let buffers =
            plan.rotation(if leaders.is_some() { slabs.min(lag + 1) } else { 1 }, node_cuts[0][levels.count()]);
        let sums = |slab: usize| Blocks::Cut(buffers.get(slab), &node_cuts[slab]);
        let up = |plan: &mut Plan, slab| {
            let sum = sums(slab).run(0, levels.count());
            plan.pack(roster.blocks(|rank| piece(blocks.get(rank), slab)), sum);
            self.reduce_among(self.job(local, Some(0), sum, sum), plan);
        };
        let down = |plan: &mut Plan, slab| {
            let cuts = cuts(roster.blocks_on(own, |rank| piece(blocks.get(rank), slab)).map(|piece| piece.len));
            let results = Blocks::Cut(sums(slab).get(own), &cuts);
            plan.scatter_linear(local, 0, &|member| results.get(member), piece(output, slab), self.tuning.window);
        };
        if slabs == 1 {
            up(plan, 0);
            if let Some(leaders) = leaders {
                let job = self.job(leaders, None, sums(0).run(0, leaders.size), sums(0).get(own));
                self.reduce_scatter_by(algorithm, job, &node_cuts[0], plan);
            }
            return down(plan, 0);
        }
        let shares_of = |slab| {
            let blocks = (0..levels.count()).map(|node| sums(slab).get(node)).map(|block| (block, block));
            shares(&blocks.collect::<Vec<_>>(), owners, unit)
        };
        let direct = leaders.map(|team| Direct::new(plan, team, (0..slabs).map(shares_of).collect(), network.depth));
        plan.pipeline(network.depth, slabs + lag, |plan, round| {
            if round < slabs {
                plan.aside(|plan| up(plan, round));
            }
            if let Some(direct) = &direct {
                direct.round(plan, round);
            }
            if let Some(slab) = due(round, lag, slabs) {
                plan.aside(|plan| down(plan, slab));
            }
        });
    }

    pub(super) fn scan(&self, input: Span, output: Span, exclusive: bool, plan: &mut Plan) {
        let (len, job) = (input.len, self.job(self.team(), None, input, output));
        let choice = match self.nodes {
            Some(nodes) => self.choose_scan(nodes, len),
            None => self
                .reducing_flags(job.team, len, self.size)
                .filter(|_| self.size <= CLIQUE)
                .unwrap_or_else(|| self.level(job.team).scan(self.size, len, self.unit)),
        };
        match plan.adopt(choice) {
            Algorithm::Joined => self.scan_in_levels(job, exclusive, plan),
            Algorithm::Gathered => {
                let values = Blocks::Even(plan.temp(self.size * len), len);
                self.allgather(input, values, plan);
                // The scan's own time covers the allgather's.
                plan.choices.pop();
                plan.scan_gathered(values, self.rank + usize::from(!exclusive), output);
            }
            algorithm => self.scan_by(algorithm, job, exclusive, plan),
        }
    }

    fn choose_scan(&self, nodes: &Nodes, len: usize) -> Choice {
        let (node, count, unit) = (&self.tuning.node, nodes.leaders.len(), self.unit);
        let mut best = self.level(self.team()).scan_doubling(self.size, len);
        // A chain enters a node once for each range of ranks there.
        let network = self.tuning.network.shared_by(nodes.ranges.div_ceil(count));
        let detour = |slab| (node.latency + node.message(slab) + node.pass(slab)) * (self.size - nodes.ranges);
        network.offer_chain(&mut best, nodes.ranges - 1, (len, unit), detour);
        if nodes.are_ranges() {
            let within = node.reduce(nodes.widest, len, unit, true).time + node.scan(nodes.widest, len, unit).time;
            best.offer(Algorithm::Joined, self.tuning.network.scan(count, len, unit).time + within);
        } else {
            let sizes = Sizes {
                total: self.size.saturating_mul(len),
                longest: nodes.widest.saturating_mul(len),
                shortest: len,
            };
            best.offer(
                Algorithm::Gathered,
                self.choose_allgather(nodes, sizes, true).time + node.message(len) * self.size,
            );
        }
        best
    }

    /// The leaders scan their nodes' sums. Each then puts the sum of the nodes before its own in front of its value.
    fn scan_in_levels(&self, job: Reduction, exclusive: bool, plan: &mut Plan) {
        let (levels, len) = (self.levels(0).expect("the group has them"), job.input.len);
        let among = |plan: &mut Plan, job: Reduction, exclusive| {
            self.scan_by(self.level(job.team).scan(job.team.size, len, self.unit).algorithm, job, exclusive, plan)
        };
        let within = Reduction { team: levels.local, ..job };
        let Some(leaders) = levels.leaders() else {
            self.reduce_among(Reduction { root: Some(0), ..within }, plan);
            return among(plan, within, exclusive);
        };
        let (sum, before) = (plan.temp(len), plan.temp(len));
        self.reduce_among(self.job(levels.local, Some(0), job.input, sum), plan);
        among(plan, self.job(leaders, None, sum, before), true);
        if leaders.me == 0 {
            return among(plan, within, exclusive);
        }
        plan.combine(before, job.input, sum);
        among(plan, Reduction { input: sum, ..within }, exclusive);
        if exclusive {
            plan.copy(before, job.output);
        }
    }

    fn scan_by(&self, algorithm: Algorithm, job: Reduction, exclusive: bool, plan: &mut Plan) {
        match algorithm {
            Algorithm::Flagged => plan.scan_flagged(job, exclusive),
            Algorithm::Chain { slabs } => plan.scan_chain(job, exclusive, slabs, self.level(job.team).depth),
            _ => plan.scan_doubling(job, exclusive),
        }
    }
}
