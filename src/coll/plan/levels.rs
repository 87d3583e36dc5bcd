//! Calls in two levels: within each node, and among one rank of each.

use super::choose::Planner;
use super::team::Team;
use super::{Blocks, Peer, Plan, Span};

/// The most slabs in a pipeline. More would add rounds, and overlap little more.
const MOST_SLABS: usize = 8;

impl Planner<'_> {
    /// One rank of each node, the ranks of this node, and which of those is in the first list. `root` stands
    /// for its own node, and comes with its place in the first list.
    pub(super) fn levels(&self, root: usize) -> Option<(Vec<Peer>, usize, Team<'_>, usize)> {
        let (nodes, node_of) = self.nodes?;
        let local = Team::of(&nodes.local, self.rank)?.local(true);
        let mut leaders = nodes.leaders.clone();
        let place = leaders.iter().position(|&leader| node_of(leader as usize) == node_of(root))?;
        leaders[place] = root as Peer;
        Some((leaders, place, local, Team::of(&nodes.local, root).map_or(0, |team| team.me)))
    }

    pub(super) fn bcast(&self, root: usize, data: Span, plan: &mut Plan) {
        let Some((leaders, place, local, head)) = self.levels(root) else {
            return self.bcast_among(self.team(), root, data, plan);
        };
        let (leaders, slabs) = (Team::of(&leaders, self.rank), self.slabs(data.len, 1));
        let data = Blocks::Shared(data, 1, slabs);
        let across = |plan: &mut Plan, slab| {
            leaders.into_iter().for_each(|leaders| self.bcast_among(leaders, place, data.get(slab), plan))
        };
        plan.pipeline(slabs, [&|_, _| (), &across, &|plan, slab| self.bcast_among(local, head, data.get(slab), plan)]);
    }

    /// Into how many slabs a call across nodes cuts `len` bytes, whose elements have `unit`.
    fn slabs(&self, len: usize, unit: usize) -> usize {
        (len / self.tuning.slab.max(unit)).clamp(1, MOST_SLABS)
    }

    /// Plans a reduction to `root`, or an allreduce if there is no root.
    pub(super) fn reduce(&self, root: Option<usize>, input: Span, output: Span, plan: &mut Plan) {
        let levels = self.levels(root.unwrap_or(0)).filter(|_| self.commutes || self.nodes_are_ranges());
        let Some((leaders, place, local, head)) = levels else {
            return self.reduce_among(self.job(self.team(), root, input, output), plan);
        };
        let leaders = Team::of(&leaders, self.rank);
        let bystander = leaders.is_some() && root.is_some_and(|root| root != self.rank);
        let sum = if bystander { plan.temp(input.len) } else { output };
        let slabs = self.slabs(input.len, self.unit);
        let [input, sum] = [input, sum].map(|whole| Blocks::Shared(whole, self.unit, slabs));
        let up = |plan: &mut Plan, slab| {
            self.reduce_among(self.job(local, Some(head), input.get(slab), sum.get(slab)), plan)
        };
        let across = |plan: &mut Plan, slab| {
            if let Some(leaders) = leaders {
                self.reduce_among(self.job(leaders, root.map(|_| place), sum.get(slab), sum.get(slab)), plan);
            }
        };
        let down = |plan: &mut Plan, slab| {
            if root.is_none() {
                self.bcast_among(local, head, sum.get(slab), plan);
            }
        };
        plan.pipeline(slabs, [&up, &across, &down]);
    }
}
