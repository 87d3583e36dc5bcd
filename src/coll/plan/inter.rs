//! Collectives on an intercommunicator. Mostly rank 0 speaks for its group, which works as it would alone.

use super::{Blocks, Call, Peer, Plan, Planner, Root, Span, cuts};

impl Planner<'_> {
    pub(super) fn between_groups(&self, call: Call, remote: usize, plan: &mut Plan) {
        let remote_peer = |rank: usize| (self.size + rank) as Peer;
        let leads = self.rank == 0;
        // Room that only the leader needs.
        let held = |plan: &mut Plan, len| if leads { plan.temp(len) } else { Span::output(len) };
        let leaders = |plan: &mut Plan, rank, out, back| {
            if leads {
                plan.exchange(remote_peer(rank), out, back);
            }
        };
        let each_remote = |plan: &mut Plan, blocks: Blocks, transfer| {
            plan.serve((0..remote).map(|rank| (remote_peer(rank), blocks.get(rank))), self.tuning.window, transfer);
        };
        let inputs = |each| Blocks::Even(Span::input(remote * each), each);
        let outputs = |each| Blocks::Even(Span::output(remote * each), each);
        let gathered = |plan: &mut Plan, each| {
            let all = held(plan, self.size * each);
            self.gather(0, Span::input(each), all, each, plan);
            all
        };
        let reduced = |plan: &mut Plan, len| {
            let sum = held(plan, len);
            self.reduce(Some(0), Span::input(len), sum, plan);
            sum
        };
        let reduce_scatter = |plan: &mut Plan, cuts: &[usize]| {
            let (ours, theirs) = (reduced(plan, cuts[self.size]), held(plan, cuts[self.size]));
            leaders(plan, 0, ours, theirs);
            let blocks = Blocks::Cut(theirs, cuts);
            let mine = Span::output(blocks.get(self.rank).len);
            plan.scatter_linear(self.team(), 0, &|rank| blocks.get(rank), mine, self.tuning.window);
        };
        // Through a leader, a long block would be copied twice for nothing.
        let direct = |each| each > self.tuning.network.small();
        let alltoall = |plan: &mut Plan, out: Blocks, back: Blocks| {
            let (out, back) = (|rank| out.get(rank), |rank| back.get(rank));
            plan.alltoall_scattered(self.team(), Some(remote), (&out, &back), self.tuning.window);
        };
        match call {
            Call::Barrier => plan.barrier_around(self.team(), |plan| {
                plan.signal(remote_peer(0));
                plan.await_signal(remote_peer(0));
            }),
            Call::Bcast { root: Root::Me, len } => plan.send(remote_peer(0), Span::output(len)),
            Call::Bcast { root: Root::Rank(root), len } => {
                leaders(plan, root, Span::NOTHING, Span::output(len));
                self.bcast(0, Span::output(len), plan);
            }
            Call::Gather { root: Root::Me, recv, .. } if direct(recv) => each_remote(plan, outputs(recv), Plan::recv),
            Call::Gather { root: Root::Me, recv, .. } => plan.recv(remote_peer(0), Span::output(remote * recv)),
            Call::Gather { root: Root::Rank(root), send, .. } if !direct(send) => {
                let all = gathered(plan, send);
                leaders(plan, root, all, Span::NOTHING);
            }
            Call::Gatherv { root: Root::Me, recv, .. } => each_remote(plan, Blocks::Outputs(recv), Plan::recv),
            Call::Gather { root: Root::Rank(root), send, .. } | Call::Gatherv { root: Root::Rank(root), send, .. } => {
                plan.send(remote_peer(root), Span::input(send))
            }
            Call::Scatter { root: Root::Me, send, .. } if direct(send) => each_remote(plan, inputs(send), Plan::send),
            Call::Scatter { root: Root::Me, send, .. } => plan.send(remote_peer(0), Span::input(remote * send)),
            Call::Scatter { root: Root::Rank(root), recv, .. } if !direct(recv) => {
                let all = held(plan, self.size * recv);
                leaders(plan, root, Span::NOTHING, all);
                self.scatter(0, all, recv, Some(Span::output(recv)), plan);
            }
            Call::Scatterv { root: Root::Me, send, .. } => each_remote(plan, Blocks::Inputs(send), Plan::send),
            Call::Scatter { root: Root::Rank(root), recv, .. }
            | Call::Scatterv { root: Root::Rank(root), recv, .. } => plan.recv(remote_peer(root), Span::output(recv)),
            Call::Allgather { send, recv } => {
                let all = gathered(plan, send);
                leaders(plan, 0, all, Span::output(remote * recv));
                self.bcast(0, Span::output(remote * recv), plan);
            }
            Call::Allgatherv { send, recv } => {
                let cuts = cuts(recv.iter().copied());
                let all = plan.temp(cuts[remote]);
                plan.send(remote_peer(0), Span::input(send));
                if leads {
                    each_remote(plan, Blocks::Cut(all, &cuts), Plan::recv);
                }
                plan.wait();
                self.bcast(0, all, plan);
                (0..remote)
                    .for_each(|rank| plan.copy(Blocks::Cut(all, &cuts).get(rank), Blocks::Outputs(recv).get(rank)));
            }
            Call::Alltoall { send, recv } => alltoall(plan, inputs(send), outputs(recv)),
            Call::Alltoallv { send, recv } => alltoall(plan, Blocks::Inputs(send), Blocks::Outputs(recv)),
            Call::Reduce { root: Root::Me, len } => plan.recv(remote_peer(0), Span::output(len)),
            Call::Reduce { root: Root::Rank(root), len } => {
                let sum = reduced(plan, len);
                leaders(plan, root, sum, Span::NOTHING);
            }
            Call::Allreduce { len } => {
                let sum = reduced(plan, len);
                leaders(plan, 0, sum, Span::output(len));
                self.bcast(0, Span::output(len), plan);
            }
            Call::ReduceScatterBlock { recv } => reduce_scatter(plan, &cuts(vec![recv; self.size])),
            Call::ReduceScatter { recv } => reduce_scatter(plan, &cuts(recv.iter().copied())),
            // The other ranks of the root's group do nothing, and the remaining collectives are not defined between
            // groups.
            _ => {}
        }
        plan.wait();
    }
}
