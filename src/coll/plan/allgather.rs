//! Plans for an allgather, in one level or in two.

use super::choose::Sizes;
use super::model::{Algorithm, Choice};
use super::movement::Ring;
use super::planner::Levels;
use super::staged::CLIQUE;
use super::team::{Nodes, Team};
use super::{Blocks, Plan, Planner, Span, cuts, runs};

impl Planner<'_> {
    /// Plans an allgather into `all`. This rank's block comes from `mine`.
    pub(super) fn allgather(&self, mut mine: Span, all: Blocks, plan: &mut Plan) {
        let (team, own) = (self.team(), all.get(self.rank));
        // The copy reports a block that is too long, and every message has the length that its receiver expects.
        if mine.len != own.len {
            plan.copy(mine, own);
            mine = own;
        }
        if let Some(levels) = self.levels(0) {
            return self.allgather_in_levels(&levels, mine, all, plan);
        }
        let (level, lens) = (self.level(team), (0..self.size).map(|rank| all.get(rank).len));
        let (sizes, scattered) = (Sizes::of(lens.clone()), !matches!(all, Blocks::Even(..)));
        let flagged = self.copying_flags(team, sizes.total).filter(|_| self.size <= CLIQUE);
        match plan.adopt(flagged.unwrap_or_else(|| level.allgather(self.size, sizes, self.size, scattered))) {
            Algorithm::Flagged => plan.allgather_flagged(team, mine, all),
            Algorithm::Staged => plan.allgather_staged(self.node_group(team, sizes.total), mine, all),
            Algorithm::Ring { piece } => {
                let block = |rank| vec![if rank == self.rank { mine } else { all.get(rank) }];
                let ring = Ring::new(team, piece, level.depth, block);
                plan.allgather_ring(Some(team), &ring, |plan, index| {
                    plan.copy(mine.piece(index, piece), own.piece(index, piece))
                });
            }
            algorithm => {
                let packed = if scattered { plan.temp(sizes.total) } else { all.run(0, self.size) };
                self.allgather_packed(algorithm, team, mine, Blocks::Cut(packed, &cuts(lens)), plan);
                plan.unpack(packed, (0..self.size).map(|rank| all.get(rank)));
            }
        }
    }

    /// An allgather into consecutive `blocks`, which it sends several at a time.
    fn allgather_packed(&self, algorithm: Algorithm, team: Team, mine: Span, blocks: Blocks, plan: &mut Plan) {
        if algorithm == Algorithm::Rooted {
            let whole = blocks.run(0, team.size);
            self.gather_among(team, 0, mine, (whole, &|rank| blocks.run(0, rank).len), plan);
            return self.bcast_among(team, 0, whole, plan);
        }
        plan.copy(mine, blocks.get(team.me));
        plan.allgather_doubling(team, blocks);
    }

    /// The choice for the leaders, whose nodes have blocks of these sizes. `scattered` ones do not lie node by node.
    pub(super) fn choose_allgather(&self, nodes: &Nodes, sizes: Sizes, scattered: bool) -> Choice {
        let network = self.among_leaders(nodes, |node, ranks| node.bcast(ranks, sizes.total).time);
        let count = nodes.leaders.len();
        let choice = network.allgather(count, sizes, if scattered { self.size } else { count }, scattered);
        Choice { time: choice.time + self.tuning.node.linear(nodes.widest, sizes.longest).time, ..choice }
    }

    fn allgather_in_levels(&self, levels: &Levels, mine: Span, all: Blocks, plan: &mut Plan) {
        let (roster, local, leaders, own) = (self.roster(), levels.local, levels.leaders(), levels.nodes.own());
        let node_cuts = roster.cuts(|rank| all.get(rank).len);
        let sizes = Sizes::between(&node_cuts);
        let scattered = !(levels.nodes.are_ranges() && matches!(all, Blocks::Even(..)));
        let algorithm = plan.adopt(self.choose_allgather(levels.nodes, sizes, scattered));
        if let Algorithm::Ring { piece } = algorithm {
            plan.gather_linear(local, 0, mine, &|member| all.get(local.peer(member) as usize), self.tuning.window);
            let blocks = |node| runs(roster.blocks_on(node, |rank| all.get(rank)));
            let ring = Ring::new(Team::all(own, levels.count()), piece, self.tuning.network.depth, blocks);
            return plan.allgather_ring(leaders, &ring, |plan, index| {
                plan.aside(|plan| self.bcast_among(local, 0, ring.pieces[index], plan))
            });
        }
        let packed = if scattered { plan.temp(sizes.total) } else { all.run(0, self.size) };
        let blocks = Blocks::Cut(packed, &node_cuts);
        let local_cuts = cuts(roster.blocks_on(own, |rank| all.get(rank)).map(|block| block.len));
        self.gather_among(local, 0, mine, (blocks.get(own), &|member| local_cuts[member]), plan);
        if let Some(leaders) = leaders {
            self.allgather_packed(algorithm, leaders, blocks.get(own), blocks, plan);
        }
        self.bcast_among(local, 0, packed, plan);
        plan.unpack(packed, roster.blocks(|rank| all.get(rank)));
    }
}
