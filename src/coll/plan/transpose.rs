//! Plans for an alltoall and its `v` forms.

use super::alltoall::tournament;
use super::joined::LONGEST_SMALL;
use super::model::{Algorithm, Choice, Time};
use super::sequel::{Route, Sequel};
use super::staged::CLIQUE;
use super::team::Nodes;
use super::{BlockOf, Blocks, Peer, Plan, Planner, Span};
use crate::config::Alltoallv;

impl Planner<'_> {
    /// The longest block that is joined with others.
    fn small(&self) -> usize {
        self.tuning.network.small().min(LONGEST_SMALL)
    }

    fn route(&self) -> Route {
        Route { roster: self.roster().into(), me: self.rank as Peer, window: self.tuning.window, small: self.small() }
    }

    /// The blocks of a rank that count. Those within a node cost little beside the others.
    fn others(&self) -> usize {
        self.size - self.nodes.map_or(1, |nodes| nodes.widest)
    }

    /// An alltoall with a message for each block of `each` bytes.
    fn linear_alltoall(&self, each: usize) -> Choice {
        self.level(self.team()).alltoall_linear(self.others(), each, self.tuning.window)
    }

    /// Whether a link carries transfers to several nodes at once, at its own pace and not at that of shared CPUs.
    fn shares_links(&self) -> bool {
        let count = self.nodes.map_or(self.size, |nodes| nodes.leaders.len());
        !self.is_one_node && count > 2 && self.tuning.network.crowd.is_none()
    }

    fn joined_time(&self, nodes: &Nodes, each: usize) -> Time {
        let (count, all) = (nodes.leaders.len(), self.size * each);
        let network = self.among_leaders(nodes, |node, ranks| {
            node.alltoall_linear(ranks - 1, all / ranks, self.tuning.window).time * 2 + node.pass(all) * 4
        });
        let between_nodes = nodes.widest * (self.size - nodes.widest) * each / (count - 1);
        network.alltoall_linear(count - 1, between_nodes, self.tuning.window).time
    }

    pub(super) fn alltoall(&self, send: usize, recv: usize, plan: &mut Plan) {
        let (team, output) = (self.team(), Span::output(self.size * recv));
        let (input, send) = if self.in_place { (output, recv) } else { (Span::input(self.size * send), send) };
        let (out, back) = (|rank| Blocks::Even(input, send).get(rank), |rank| Blocks::Even(output, recv).get(rank));
        let mut best = self.linear_alltoall(recv);
        // Only a block that is as long as its room can be cut or forwarded.
        if send == recv && recv > 0 {
            if self.shares_links() && !self.in_place {
                let sliced = self.level(team).alltoall_sliced(self.others(), recv, self.tuning.window);
                if sliced.algorithm != Algorithm::Linear {
                    best = sliced;
                }
            }
            best.offer(Algorithm::Bruck, self.level(team).alltoall_bruck(self.size, recv));
            if let Some(nodes) = self.nodes.filter(|_| recv <= self.small()) {
                best.offer(Algorithm::Joined, self.joined_time(nodes, recv));
            }
            best = self.copying_flags(team, output.len).filter(|_| self.size <= CLIQUE).unwrap_or(best);
        }
        match plan.adopt(best) {
            Algorithm::Flagged => plan.alltoall_flagged(team, Blocks::Even(input, send), Blocks::Even(output, recv)),
            Algorithm::Bruck => plan.alltoall_bruck(team, input, output, recv),
            Algorithm::Sliced { slabs } => {
                plan.alltoall_sliced(team, (&out, &back), slabs, self.tuning.window, self.level(team).depth)
            }
            Algorithm::Joined => {
                let route = self.route();
                route.exchange_even(plan, recv, (&out, &back));
                let local = |block: BlockOf, rank| if route.is_local(rank) { block(rank) } else { Span::NOTHING };
                self.exchange(Alltoallv::Auto, (&|rank| local(&out, rank), &|rank| local(&back, rank)), plan);
            }
            _ => self.exchange(Alltoallv::Auto, (&out, &back), plan),
        }
    }

    /// The blocks of a `v` form that this rank sends and receives.
    fn sides<'l>(&self, send: &'l [usize], recv: &'l [usize]) -> [impl Fn(usize) -> Span + 'l; 2] {
        let out = if self.in_place { Blocks::Outputs(recv) } else { Blocks::Inputs(send) };
        [out, Blocks::Outputs(recv)].map(|blocks| move |rank| blocks.get(rank))
    }

    /// No rank knows the others' lengths, so the choice is that for blocks of no length.
    pub(super) fn alltoallv(&self, send: &[usize], recv: &[usize], plan: &mut Plan) {
        let ([out, back], each) = (self.sides(send, recv), recv.iter().sum::<usize>() / self.size);
        if let Some(nodes) = self.nodes.filter(|_| self.tuning.alltoallv == Alltoallv::Auto) {
            let lengths = self.joined_time(nodes, 0);
            if lengths * 2 < self.linear_alltoall(0).time {
                plan.adopt(Choice::new(Algorithm::Joined, lengths + self.joined_time(nodes, each)));
                return self.route().announce(plan, (&out, &back));
            }
        }
        plan.adopt(self.linear_alltoall(each));
        self.exchange(self.tuning.alltoallv, (&out, &back), plan);
    }

    /// Makes the plan of a `v` form that follows one with this `sequel`, which has left this `scratch` memory.
    pub fn resume(&self, [send, recv]: &[Vec<usize>; 2], sequel: &Sequel, scratch: &[u8], plan: &mut Plan) {
        let [out, back] = self.sides(send, recv);
        let Some((route, sources)) = sequel.resume(scratch, (&out, &back), plan) else { return };
        let mut has_come = vec![false; self.size];
        sources.into_iter().for_each(|source| has_come[source as usize] = true);
        let has_left = |rank| !route.is_local(rank) && route.is_small(out(rank).len);
        let out = |rank| if has_left(rank) { Span::NOTHING } else { out(rank) };
        let back = |rank: usize| if has_come[rank] { Span::NOTHING } else { back(rank) };
        self.exchange(Alltoallv::Auto, (&out, &back), plan);
    }

    /// Gives each block a message of its own. In place, only `back` counts.
    fn exchange(&self, algorithm: Alltoallv, (out, back): (BlockOf, BlockOf), plan: &mut Plan) {
        let (team, window) = (self.team(), self.tuning.window);
        let separate = if self.in_place { None } else { Some(out) };
        match algorithm {
            Alltoallv::Auto | Alltoallv::Scattered if !self.in_place => {
                plan.alltoall_scattered(team, None, (out, back), window)
            }
            Alltoallv::Scattered => plan.alltoall_scattered_in_place(team, back, window),
            _ if self.tuning.xor_pairs => {
                let partners = (0..self.size.next_power_of_two()).map(|round| self.rank ^ round);
                plan.alltoall_pairwise(team, separate, back, partners);
            }
            // Small blocks leave from copies all at once, and long ones keep every link busy in each round.
            Alltoallv::Auto if !self.is_one_node => {
                let is_small = |rank| back(rank).len <= self.small();
                let only = |small, rank| if is_small(rank) == small { back(rank) } else { Span::NOTHING };
                plan.alltoall_scattered_in_place(team, &|rank| only(true, rank), window);
                plan.alltoall_pairwise(team, None, &|rank| only(false, rank), tournament(team));
            }
            _ => {
                let intra_node = self.nodes.map_or(&[][..], |nodes| &nodes.local);
                let inter_node = (0..self.size).filter(|&rank| intra_node.binary_search(&(rank as Peer)).is_err());
                let partners = intra_node.iter().map(|&rank| rank as usize).chain(inter_node);
                plan.alltoall_pairwise(team, separate, back, partners);
            }
        }
    }
}
