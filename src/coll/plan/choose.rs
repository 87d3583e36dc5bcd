//! The cost of each algorithm on one level, and the cheapest for a call. Every choice rests on what all ranks agree on.
//!
//! A cost counts the steps of the algorithm's plans: their rounds, and their messages and passes over memory.

use super::model::Algorithm::*;
use super::model::{Choice, Flow, Level, Owners, Time};
use super::staged::CLIQUE;
use super::{doublings, reduce::Leaves};

/// The lengths of a team's blocks.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub total: usize,
    pub longest: usize,
    pub shortest: usize,
}

impl Sizes {
    pub fn of(lens: impl IntoIterator<Item = usize>) -> Self {
        lens.into_iter().fold(Self { total: 0, longest: 0, shortest: usize::MAX }, |sizes, len| Self {
            total: sizes.total.saturating_add(len),
            longest: sizes.longest.max(len),
            shortest: sizes.shortest.min(len),
        })
    }

    pub fn between(cuts: &[usize]) -> Self {
        Self::of(cuts.windows(2).map(|pair| pair[1] - pair[0]))
    }
}

/// The rounds in which a rank can hear from all of so many.
fn log(ranks: usize) -> usize {
    ranks.next_power_of_two().ilog2() as usize
}

/// The most messages in a row in a binomial tree of so many ranks.
fn depth(ranks: usize) -> usize {
    ranks.ilog2() as usize
}

/// The mean over so many ranks of what all but one do.
fn all_but_one(time: Time, ranks: usize) -> Time {
    time * (ranks - 1) / ranks
}

impl Level {
    /// Staging buffers, if the call fills one. With more than two ranks they copy less than any messages, and each rank
    /// makes so many `passes` over the data.
    fn staged(&self, ranks: usize, len: usize, passes: usize) -> Option<Choice> {
        let least = self.staging.filter(|&least| ranks > 2 && len >= least)?;
        let work = self.per_local_byte * len * passes;
        Some(Choice::new(Staged, self.time(len.div_ceil(least) + 1, work, work)))
    }

    /// Flags, through which a rank passes so many bytes.
    pub(super) fn flagged(&self, bytes: usize) -> Choice {
        Choice::new(Flagged, self.time(1, self.pass(bytes), self.pass(bytes)))
    }

    /// Offers a star, whose hub has this `work` for each other rank. It is for crowds, where it needs only one turn.
    fn offer_star(&self, best: &mut Choice, ranks: usize, work: Time) {
        if self.crowd.is_some() && ranks > 2 {
            best.offer(Star, self.time(1, work * (ranks - 1), all_but_one(work, ranks)));
        }
    }

    /// Offers two calls with a root in place of one without. In a crowd, their few messages may outweigh their rounds.
    fn offer_rooted(&self, best: &mut Choice, ranks: usize, both: impl FnOnce(&Self) -> Time) {
        if self.crowd.is_some() && ranks > 2 {
            best.offer(Rooted, both(&Self { beside: Time::ZERO, ..*self }) + self.beside);
        }
    }

    pub(super) fn barrier(&self, ranks: usize) -> Choice {
        let work = self.overhead * log(ranks);
        let mut best = Choice::new(Doubling, self.time(log(ranks), work, work));
        self.offer_star(&mut best, ranks, self.overhead * 2);
        best
    }

    pub(super) fn bcast(&self, ranks: usize, len: usize) -> Choice {
        if let Some(staged) = self.staged(ranks, len, 1) {
            return staged;
        }
        let whole = self.message(len);
        let mut best = Choice::new(Tree, self.time(depth(ranks), whole * log(ranks), all_but_one(whole, ranks)));
        self.offer_star(&mut best, ranks, whole);
        if ranks < 2 {
            return best;
        }
        // A rank serves both trees in the same rounds, so each level of one delays the other by all rounds in flight.
        for (count, hops, delay) in [(1, ranks - 1, 1), (2, log(ranks), self.depth)] {
            for slabs in self.slabs(len / count, 1) {
                let link = self.message(len.div_ceil(slabs * count)) * count;
                let flow =
                    Flow { hops, fill: (hops - 1) * delay, link, work: Time::ZERO, mean: all_but_one(link, ranks) };
                best.offer(Trees { count, slabs }, self.pipelined(slabs, flow));
            }
        }
        best
    }

    /// A gather or a scatter of blocks that have `total` bytes, in which each block has its own message.
    pub(super) fn linear(&self, ranks: usize, total: usize) -> Choice {
        let work = self.message(total / ranks) * (ranks - 1);
        Choice::new(Linear, self.time(1, work, work / ranks))
    }

    /// A gather or a scatter of blocks that have `total` bytes.
    pub(super) fn gather(&self, ranks: usize, total: usize) -> Choice {
        let (mut best, others) = (self.linear(ranks, total), total - total / ranks);
        let path = self.overhead * log(ranks) + self.per_byte * others + self.pass(others);
        best.offer(Tree, self.time(log(ranks), path, self.message(total / ranks * log(ranks) / 2)));
        best
    }

    /// An allgather of blocks that lie in so many `runs`. The algorithms that join blocks must pack `scattered` ones.
    pub(super) fn allgather(&self, ranks: usize, sizes: Sizes, runs: usize, scattered: bool) -> Choice {
        let Sizes { total, longest, shortest } = sizes;
        if let Some(staged) = self.staged(ranks, total, 1).filter(|_| ranks <= CLIQUE) {
            return staged;
        }
        // No link can carry less than what the rank with the shortest block has to receive.
        let (others, hops) = (total - shortest, ranks - 1);
        let mut best = Choice::new(Ring { piece: longest.max(1) }, Time(u64::MAX));
        for piece in self.pieces(longest) {
            let (slabs, messages) = (longest.div_ceil(piece).max(1), total.div_ceil(piece).max(runs) * hops / ranks);
            let link = self.overhead * messages + self.per_byte * others;
            let path = link.max(self.message(piece) * (hops + slabs - 1));
            let flow = |slabs| Flow { hops, fill: 0, link: path / slabs, work: Time::ZERO, mean: link / slabs };
            let slabs = if self.beside == Time::ZERO { slabs } else { messages.max(1) };
            best.offer(Ring { piece }, self.pipelined(slabs, flow(slabs)));
        }
        let packing = self.pass(longest) + if scattered { self.pass(total) } else { Time::ZERO };
        let sent = |distance: usize| self.message(longest.saturating_mul(distance.min(ranks - distance)).min(others));
        let path = doublings(ranks).map(sent).fold(packing, |sum, time| sum + time);
        best.offer(Doubling, self.time(log(ranks), path, path));
        self.offer_rooted(&mut best, ranks, |level| {
            level.gather(ranks, total).time + level.bcast(ranks, total).time + packing
        });
        best
    }

    /// An alltoall in which a rank has blocks of `each` bytes for so many `others`, and sends `window` at a time.
    pub(super) fn alltoall_linear(&self, others: usize, each: usize, window: usize) -> Choice {
        let work = self.message(each) * others;
        Choice::new(Linear, self.time(others.div_ceil(window), work, work))
    }

    /// A linear alltoall among three nodes or more, in as many slabs as pay. The transfers that share a link get unequal
    /// parts of it, so some links idle for about a quarter of a round while the others finish.
    pub(super) fn alltoall_sliced(&self, others: usize, each: usize, window: usize) -> Choice {
        let (mut best, windows) = (Choice::new(Linear, Time(u64::MAX)), others.div_ceil(window));
        for slabs in self.slabs(each, 1) {
            let link = self.message(each.div_ceil(slabs)) * others / windows;
            let flow = Flow { hops: 1, fill: 0, link, work: Time::ZERO, mean: link };
            let algorithm = if slabs == 1 { Linear } else { Sliced { slabs } };
            best.offer(algorithm, self.pipelined(slabs * windows, flow) + link / 4);
        }
        best
    }

    pub(super) fn alltoall_bruck(&self, ranks: usize, each: usize) -> Time {
        let half = ranks / 2 * each;
        let work = (self.message(half) + self.pass(half) * 2) * log(ranks) + self.pass(ranks * each) * 2;
        self.time(log(ranks), work, work)
    }

    /// The time of recursive halving, without the exchange within the leaves that have two ranks.
    fn halving(&self, leaves: usize, len: usize) -> Time {
        let halves = doublings(leaves).map(|bit| len / bit / 2);
        halves.fold(Time::ZERO, |sum, half| sum + self.message(half) + self.pass(half))
    }

    /// Offers direct reductions whose results go to the ranks in blocks of these sizes.
    fn offer_direct(&self, best: &mut Choice, ranks: usize, sizes: Sizes, unit: usize) {
        let (Sizes { total, longest, shortest }, others) = (sizes, ranks - 1);
        for slabs in self.slabs(longest, unit) {
            let part = longest.div_ceil(slabs);
            let (link, work) = (self.message(part) * others, self.pass(part.saturating_mul(others)));
            let mean = (link + work) * total.div_ceil(longest.max(1)) / ranks;
            let flow = Flow { hops: 1, fill: 0, link, work, mean };
            best.offer(Direct { owners: Owners::Receivers, slabs }, self.pipelined(slabs, flow));
        }
        if ranks > 2 && shortest < longest {
            for slabs in self.slabs(total / others, unit) {
                let slab = (total - shortest).div_ceil(slabs);
                let (link, work) = (self.overhead * ranks + self.per_byte * slab, self.pass(slab));
                let flow = Flow { hops: 2, fill: self.depth, link, work, mean: link + work };
                best.offer(Direct { owners: Owners::Balanced, slabs }, self.pipelined(slabs, flow));
            }
        }
    }

    /// A reduction to a root, or an allreduce.
    pub(super) fn reduce(&self, ranks: usize, len: usize, unit: usize, has_root: bool) -> Choice {
        if let Some(staged) = self.staged(ranks, len, 3) {
            return staged;
        }
        let (leaves, ways) = (Leaves::new(ranks).count, if has_root { 1 } else { 2 });
        let (whole, levels, pairs) = (self.message(len), log(leaves), ranks - leaves);
        // A leaf of two ranks joins their values first, and in an allreduce hands the result back.
        let (joins, join) = if pairs > 0 { (ways, whole * ways + self.pass(len)) } else { (0, Time::ZERO) };
        let round = whole + self.pass(len);
        let all = if has_root { round * (leaves - 1) } else { round * levels * leaves } + join * pairs;
        let mut best = Choice::new(Doubling, self.time(levels + joins, round * levels + join, all / ranks));
        self.offer_star(&mut best, ranks, whole * ways + self.pass(len));
        if !has_root {
            self.offer_rooted(&mut best, ranks, |level| {
                level.reduce(ranks, len, unit, true).time + level.bcast(ranks, len).time
            });
        }
        if ranks < 2 || len / unit < ranks {
            return best;
        }
        for slabs in self.slabs(len.div_ceil(ranks).next_multiple_of(unit), unit) {
            let part = len.div_ceil(slabs * ranks);
            let (link, work) = (self.message(part) * (2 * ranks - 2), self.pass(part * (ranks - 1)));
            let mean = work + if has_root { self.message(part) * ranks } else { link };
            let flow = Flow { hops: 2, fill: 0, link, work, mean };
            best.offer(Direct { owners: Owners::Even, slabs }, self.pipelined(slabs, flow));
        }
        if has_root {
            self.offer_direct(&mut best, ranks, Sizes { total: len, longest: len, shortest: 0 }, unit);
        }
        let halving = self.halving(leaves, len) + self.overhead * levels + self.per_byte * (len - len / leaves);
        best.offer(Halving, self.time(2 * levels + joins, halving + join, (halving * leaves + join * pairs) / ranks));
        best
    }

    pub(super) fn reduce_scatter(&self, ranks: usize, sizes: Sizes, unit: usize) -> Choice {
        let (Sizes { total, longest, .. }, leaves) = (sizes, Leaves::new(ranks).count);
        if ranks == 1 {
            return Choice::new(Linear, self.pass(total));
        }
        if let Some(staged) = self.staged(ranks, total, 2).filter(|_| ranks <= CLIQUE) {
            return staged;
        }
        let (joins, halving) =
            (usize::from(ranks > leaves), self.halving(leaves, total.max(longest.saturating_mul(leaves))));
        let path = (self.message(total) + self.pass(total)) * joins + halving + self.message(longest) * (1 + joins);
        let mut best = Choice::new(Halving, self.time(joins + log(leaves) + 1, path, path * leaves / ranks));
        self.offer_direct(&mut best, ranks, sizes, unit);
        self.offer_rooted(&mut best, ranks, |level| {
            level.reduce(ranks, total, unit, true).time + level.linear(ranks, total).time
        });
        best
    }

    /// A scan in which each round doubles the ranks that a rank has heard of.
    pub(super) fn scan_doubling(&self, ranks: usize, len: usize) -> Choice {
        let round = self.message(len) + self.pass(len);
        let messages: usize = doublings(ranks).map(|distance| ranks - distance).sum();
        Choice::new(Doubling, self.time(depth(ranks), round * log(ranks), round * messages / ranks))
    }

    /// Offers a scan along a chain with so many `hops` on this level. `detour` is what a slab of some length takes for the
    /// other hops.
    pub(super) fn offer_chain(
        &self,
        best: &mut Choice,
        hops: usize,
        (len, unit): (usize, usize),
        detour: impl Fn(usize) -> Time,
    ) {
        for slabs in self.slabs(len, unit) {
            let slab = len.div_ceil(slabs);
            let (link, work) = (self.message(slab), self.pass(slab));
            let flow = Flow { hops, fill: hops - 1, link, work, mean: all_but_one(link + work, hops + 1) };
            best.offer(Chain { slabs }, self.pipelined(slabs, flow) + work * (hops - 1) + detour(slab));
        }
    }

    pub(super) fn scan(&self, ranks: usize, len: usize, unit: usize) -> Choice {
        let mut best = self.scan_doubling(ranks, len);
        if ranks > 1 {
            self.offer_chain(&mut best, ranks - 1, (len, unit), |_| Time::ZERO);
        }
        best
    }
}
