//! Direct reductions: each share of a slab goes from every rank straight to one owner.
//!
//! The owner combines the values in the order of [`super::reduce::Leaves`], and sends the result to those who want it. So
//! every byte leaves a rank once, and is reduced while it is in cache and the next slab is on its way.

use super::model::Owners;
use super::pipeline::{Rotation, due};
use super::reduce::Reduction;
use super::team::Team;
use super::{Blocks, Plan, Span};

/// A part of a slab that one rank reduces.
#[derive(Clone, Copy)]
pub(super) struct Share {
    owner: usize,
    /// The only rank that gets the result, if not all do.
    receiver: Option<usize>,
    value: Span,
    /// Where the result goes, on the ranks that get it. It may be `value`.
    result: Span,
}

impl Share {
    fn is_for(&self, rank: usize) -> bool {
        self.receiver.is_none_or(|receiver| receiver == rank)
    }
}

/// The shares of a slab that has a block for each rank: its value, and where its result goes on that rank.
pub(super) fn shares(blocks: &[(Span, Span)], owners: Owners, unit: usize) -> Vec<Share> {
    let counts: Vec<_> = blocks.iter().map(|(value, _)| value.len / unit).collect();
    let limits = if owners == Owners::Balanced { balance(&counts) } else { counts.clone() };
    let mut spare = (0..blocks.len()).map(|rank| (rank, limits[rank].saturating_sub(counts[rank])));
    let (mut shares, mut taker, mut room) = (Vec::new(), 0, 0);
    for (rank, &(mut value, mut result)) in blocks.iter().enumerate() {
        let (mut owner, mut count) = (rank, counts[rank].min(limits[rank]));
        loop {
            if count > 0 {
                let (value, result) = (value.take(count * unit), result.take(count * unit));
                shares.push(Share { owner, receiver: Some(rank), value, result });
            }
            if value.len == 0 {
                break;
            }
            if room == 0 {
                (taker, room) = spare.next().expect("the limits add up to the slab");
            }
            owner = taker;
            count = room.min(value.len / unit);
            room -= count;
        }
    }
    shares
}

/// How many elements each of three ranks or more may reduce, if they get blocks with these counts.
///
/// The rank with the shortest block must send all the rest, and no link need carry more. A rank receives what it reduces
/// from all others, and the remainder of its block once.
fn balance(counts: &[usize]) -> Vec<usize> {
    let (ranks, most) = (counts.len(), counts.iter().sum::<usize>() - counts.iter().min().unwrap_or(&0));
    counts.iter().map(|count| (most - count).div_ceil(ranks - 2).min(most.div_ceil(ranks - 1))).collect()
}

/// One rank's part in a direct reduction among two ranks or more.
pub(super) struct Direct<'a> {
    team: Team<'a>,
    slabs: Vec<Vec<Share>>,
    depth: usize,
    /// Room for the others' values of this rank's shares, and for the results that it only passes on.
    incoming: Rotation,
    outgoing: Rotation,
}

impl<'a> Direct<'a> {
    pub fn new(plan: &mut Plan, team: Team<'a>, mut slabs: Vec<Vec<Share>>, depth: usize) -> Self {
        let room = |counts: &dyn Fn(&Share) -> bool| {
            let own = |shares: &Vec<Share>| {
                shares.iter().filter(|share| share.owner == team.me && counts(share)).map(|share| share.value.len).sum()
            };
            slabs.iter().map(own).max().unwrap_or(0)
        };
        let buffers = depth.min(slabs.len());
        let incoming = plan.rotation(buffers, (team.size - 1) * room(&|_| true));
        let outgoing = plan.rotation(buffers, room(&|share| !share.is_for(team.me)));
        // Each rank begins with another owner. The shares of one owner keep their order.
        for shares in &mut slabs {
            shares.sort_by_key(|share| (share.owner + team.size - team.me) % team.size);
        }
        Self { team, slabs, depth, incoming, outgoing }
    }

    /// A reduction to a root, or an allreduce.
    pub fn of_vector(plan: &mut Plan, job: Reduction<'a>, owners: Owners, slabs: usize, depth: usize) -> Self {
        let ranks = job.team.size;
        let shares_of = |slab| {
            let [value, result] = [job.input, job.output].map(|whole| Blocks::Shared(whole, job.unit, slabs).get(slab));
            if owners == Owners::Even {
                let [values, results] = [value, result].map(|slab| Blocks::Shared(slab, job.unit, ranks));
                let share =
                    |owner| Share { owner, receiver: job.root, value: values.get(owner), result: results.get(owner) };
                return (0..ranks).map(share).collect();
            }
            let mut blocks = vec![(Span::NOTHING, Span::NOTHING); ranks];
            blocks[job.root.expect("an allreduce has even owners")] = (value, result);
            shares(&blocks, owners, job.unit)
        };
        Self::new(plan, job.team, (0..slabs).map(shares_of).collect(), depth)
    }

    /// The rounds after which a slab's results have arrived.
    pub fn lag(depth: usize) -> usize {
        2 * depth
    }

    pub fn run(&self, plan: &mut Plan) {
        plan.pipeline(self.depth, self.slabs.len() + self.depth, |plan, round| self.round(plan, round));
    }

    pub fn round(&self, plan: &mut Plan, round: usize) {
        if let Some(slab) = due(round, self.depth, self.slabs.len()) {
            self.reduce(plan, slab);
        }
        if round < self.slabs.len() {
            self.collect(plan, round);
        }
    }

    /// Where each rank's value of one of this rank's shares lies. It takes their room from `incoming`.
    fn values(&self, share: &Share, incoming: &mut Span) -> Vec<Span> {
        let value = |rank| if rank == self.team.me { share.value } else { incoming.take(share.value.len) };
        (0..self.team.size).map(value).collect()
    }

    fn collect(&self, plan: &mut Plan, slab: usize) {
        let (team, mut incoming) = (self.team, self.incoming.get(slab));
        for share in &self.slabs[slab] {
            if share.owner != team.me {
                plan.send(team.peer(share.owner), share.value);
                continue;
            }
            let values = self.values(share, &mut incoming);
            for source in (1..team.size).map(|distance| team.behind(distance)) {
                plan.recv(team.peer(source), values[source]);
            }
        }
    }

    fn reduce(&self, plan: &mut Plan, slab: usize) {
        let (team, mut incoming, mut outgoing) = (self.team, self.incoming.get(slab), self.outgoing.get(slab));
        let mut results = Vec::new();
        for share in &self.slabs[slab] {
            if share.owner == team.me {
                let result = if share.is_for(team.me) { share.result } else { outgoing.take(share.value.len) };
                plan.fold(&self.values(share, &mut incoming), share.value, result);
                results.push((share, result));
            } else if share.is_for(team.me) {
                plan.recv(team.peer(share.owner), share.result);
            }
        }
        for (share, result) in results {
            for target in (1..team.size).map(|distance| team.ahead(distance)).filter(|&rank| share.is_for(rank)) {
                plan.send(team.peer(target), result);
            }
        }
    }
}
