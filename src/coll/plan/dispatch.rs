//! From a call within one group to its buffers and its kind of plan.

use super::planner::Form;
use super::{Blocks, Call, Plan, Planner, Root, Span, cuts};

impl Planner<'_> {
    /// Appends this rank's part of `call` to `plan`.
    pub fn plan(&self, call: Call, plan: &mut Plan) {
        plan.is_exact = call.has_one_length();
        match self.remote {
            Some(remote) => self.between_groups(call, remote, plan),
            None => self.within_group(call, plan),
        }
        // Ranks that share a CPU do better to read a long message from its sender's memory, in one turn.
        if self.form != Form::Deferred && self.remote.is_none() && self.is_one_node && self.tuning.node.crowd.is_none()
        {
            plan.fuse(self.tuning.node.small());
        }
    }

    fn within_group(&self, call: Call, plan: &mut Plan) {
        let (team, edges, window) = (self.team(), self.neighbours, self.tuning.window);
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
                let (root, mine) = (number(root), own(send, outputs(self.size, recv)));
                self.gather(
                    root,
                    mine,
                    Span::output(self.size * recv),
                    if root == self.rank { recv } else { send },
                    plan,
                );
            }
            // Only the root knows all lengths, so no other rank can forward a block.
            Call::Gatherv { root, send, recv } => {
                let all = Blocks::Outputs(recv);
                plan.adopt(self.level(team).linear(self.size, recv.iter().sum::<usize>().max(send)));
                plan.gather_linear(team, number(root), own(send, all), &|rank| all.get(rank), window);
            }
            Call::Scatter { root, send, recv } => {
                let (root, mine) = (number(root), (!self.in_place).then_some(Span::output(recv)));
                self.scatter(
                    root,
                    Span::input(self.size * send),
                    if root == self.rank { send } else { recv },
                    mine,
                    plan,
                );
            }
            Call::Scatterv { root, send, recv } => {
                let all = Blocks::Inputs(send);
                let mine = if self.in_place { all.get(self.rank) } else { Span::output(recv) };
                plan.adopt(self.level(team).linear(self.size, send.iter().sum::<usize>().max(recv)));
                plan.scatter_linear(team, number(root), &|rank| all.get(rank), mine, window);
            }
            Call::Allgather { send, recv } => {
                let all = outputs(self.size, recv);
                self.allgather(own(send, all), all, plan);
            }
            Call::Allgatherv { send, recv } => {
                self.allgather(own(send, Blocks::Outputs(recv)), Blocks::Outputs(recv), plan)
            }
            Call::Alltoall { send, recv } => self.alltoall(send, recv, plan),
            Call::Alltoallv { send, recv } => self.alltoallv(send, recv, plan),
            Call::Reduce { root, len } => self.reduce(Some(number(root)), source(len), Span::output(len), plan),
            Call::Allreduce { len } => self.reduce(None, source(len), Span::output(len), plan),
            Call::ReduceScatterBlock { recv } => {
                self.reduce_scatter(source(self.size * recv), &cuts(vec![recv; self.size]), plan)
            }
            Call::ReduceScatter { recv } => {
                self.reduce_scatter(source(recv.iter().sum()), &cuts(recv.iter().copied()), plan)
            }
            Call::Scan { len, exclusive } => self.scan(source(len), Span::output(len), exclusive, plan),
            Call::NeighbourAllgather { send, recv } => {
                self.neighbour_allgather(Span::input(send), outputs(edges.sources.len(), recv), plan)
            }
            Call::NeighbourAllgatherv { send, recv } => {
                self.neighbour_allgather(Span::input(send), Blocks::Outputs(recv), plan)
            }
            Call::NeighbourAlltoall { send, recv } => {
                self.neighbour_alltoall(inputs(edges.targets.len(), send), outputs(edges.sources.len(), recv), plan)
            }
            Call::NeighbourAlltoallv { send, recv } => {
                self.neighbour_alltoall(Blocks::Inputs(send), Blocks::Outputs(recv), plan)
            }
        }
    }

    fn neighbour_allgather(&self, mine: Span, back: Blocks, plan: &mut Plan) {
        plan.adopt(self.level(self.team()).alltoall_linear(self.neighbours.targets.len(), mine.len, usize::MAX));
        plan.neighbour_allgather(self.neighbours, self.rank as u32, self.node_of, mine, back);
    }

    fn neighbour_alltoall(&self, out: Blocks, back: Blocks, plan: &mut Plan) {
        let count = self.neighbours.targets.len();
        let total: usize = (0..count).map(|index| out.get(index).len).sum();
        plan.adopt(self.level(self.team()).alltoall_linear(count, total / count.max(1), usize::MAX));
        plan.neighbour_alltoall(self.neighbours, out, back);
    }
}
