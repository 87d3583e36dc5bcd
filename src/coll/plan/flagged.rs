//! Short collectives within a node, through flags. A rank writes its bytes once, and the others copy or reduce them from
//! there.
//!
//! Ranks that share their last cache all read each other. Beyond that they form a tree, so that a line enters each cache
//! and each NUMA node once. Its groups are subtrees of [`Leaves`], which keeps the order of a reduction.

use super::reduce::{Leaves, Reduction};
use super::staged::CLIQUE;
use super::team::Team;
use super::{Area, Blocks, Plan, Span, Step};

/// The fewest leaves that are worth a group of their own.
const LEAST_GROUP: usize = 4;

/// The ranks of a team on one node, as flags know them: by their numbers in the team.
#[derive(Clone, Copy)]
pub(super) struct Flagged<'a> {
    pub team: Team<'a>,
    /// The last cache and the NUMA node of a peer.
    pub parts_of: &'a dyn Fn(usize) -> [u32; 2],
    /// Ranks that share CPUs would wait for a turn of the scheduler at each level, so they have only one.
    pub is_crowd: bool,
}

fn flag(member: usize, len: usize) -> Span {
    Span { area: Area::Flag(member as u32), offset: 0, len }
}

impl Flagged<'_> {
    /// How many leaves a group has at each level, up to all of them.
    fn widths(&self) -> Vec<usize> {
        let (team, leaves) = (self.team, Leaves::new(self.team.size));
        let part = |kind: usize, member| (self.parts_of)(team.peer(member) as usize)[kind];
        let stays_within = |kind, width: usize| {
            (0..team.size)
                .all(|member| part(kind, member) == part(kind, leaves.first(leaves.of(member) / width * width)))
        };
        let mut widths = Vec::new();
        while !self.is_crowd && widths.last().is_none_or(|&below| below < leaves.count) {
            let below = widths.last().copied().unwrap_or(1);
            let fits =
                |&width: &usize| if below == 1 { leaves.first(width) <= CLIQUE } else { width <= below * CLIQUE };
            let wider = std::iter::successors(Some(2 * below), |width| Some(2 * width));
            let wider: Vec<_> = wider.take_while(|&width| width <= leaves.count).take_while(fits).collect();
            let within = |kind| wider.iter().rfind(|&&width| width >= LEAST_GROUP && stays_within(kind, width));
            widths.push(*within(0).or(within(1)).or(wider.last()).expect("there are two ranks or more"));
        }
        widths.pop();
        widths.push(leaves.count);
        widths
    }

    /// The groups that `member` belongs to, from the lowest. It is the first of each, but perhaps not of the last.
    fn groups(&self, member: usize) -> Vec<Vec<usize>> {
        let (leaves, mut below, mut groups) = (Leaves::new(self.team.size), None, Vec::<Vec<_>>::new());
        for width in self.widths() {
            let first = leaves.of(member) / width * width;
            groups.push(match below.replace(width) {
                None => (leaves.first(first)..leaves.first(first + width)).collect(),
                Some(below) => (first..first + width).step_by(below).map(|leaf| leaves.first(leaf)).collect(),
            });
            if groups[groups.len() - 1][0] != member {
                break;
            }
        }
        groups
    }

    /// The most flags that a rank reads in a reduction.
    pub fn fan_in(&self) -> usize {
        self.groups(0).concat().len()
    }

    /// The group at the top, which reads or is read as a whole.
    fn top(&self) -> Vec<usize> {
        self.groups(0).pop().expect("there is a level")
    }
}

impl Plan {
    /// What has been received is there by then.
    fn round(&mut self) {
        self.wait();
        self.steps.push(Step::Round);
        self.uses_flags = true;
    }

    fn raise(&mut self, me: usize, bytes: Span) {
        self.steps.push(Step::Claim(bytes.len));
        self.copy(bytes, flag(me, bytes.len));
        self.steps.push(Step::Raise(bytes.len));
    }

    fn read(&mut self, member: usize, len: usize) -> Span {
        self.steps.push(Step::Await { member: member as u32, len });
        flag(member, len)
    }

    /// Reduces one value or more, and overwrites none of them unless that is `result`.
    fn fold_into(&mut self, values: &[Span], result: Span) {
        let spares = self.spares(values.len(), result.len);
        let folded = self.fold_apart(values, result, &spares);
        self.copy(folded, result);
    }

    /// Reduces the flags of `group` into `result`. This rank has raised `own`, or would, if it is among them.
    fn fold_flags(&mut self, group: &[usize], (me, own): (usize, Span), result: Span) {
        let value = |&member: &usize| if member == me { own } else { self.read(member, own.len) };
        let values: Vec<_> = group.iter().map(value).collect();
        self.fold_into(&values, result);
    }

    /// Passes `data` from the top group to all other ranks, in a round of its own.
    fn pass_down(&mut self, ranks: Flagged, data: Span) {
        let (me, levels) = (ranks.team.me, ranks.widths().len());
        if levels == 1 {
            return;
        }
        let groups = ranks.groups(me);
        self.round();
        if groups.len() < levels {
            let parent = self.read(groups[groups.len() - 1][0], data.len);
            self.copy(parent, data);
        }
        if groups.len() > 1 {
            self.raise(me, data);
        }
    }

    /// A reduction to a root, or an allreduce. Without bytes it is a barrier, or half of one.
    pub(super) fn reduce_flagged(&mut self, ranks: Flagged, job: Reduction) {
        let (me, top, mut value) = (ranks.team.me, ranks.top(), job.input);
        let groups = ranks.groups(me);
        self.round();
        for group in &groups[..groups.len() - 1] {
            let partial = self.temp(value.len);
            self.fold_flags(group, (me, value), partial);
            value = partial;
        }
        let is_top = top.contains(&me);
        if !(is_top && job.root == Some(me)) {
            self.raise(me, value);
        }
        if job.root.map_or(is_top, |root| root == me) {
            self.fold_flags(&top, (me, value), job.output);
        }
        if job.root.is_none() {
            self.pass_down(ranks, job.output);
        }
    }

    pub(super) fn bcast_flagged(&mut self, ranks: Flagged, root: usize, data: Span) {
        let me = ranks.team.me;
        self.round();
        if me == root {
            self.raise(me, data);
        } else if ranks.top().contains(&me) {
            let bytes = self.read(root, data.len);
            self.copy(bytes, data);
        }
        // The root's buffer may be read-only.
        let below = if me == root && !ranks.top().contains(&me) { self.temp(data.len) } else { data };
        self.copy(data, below);
        self.pass_down(ranks, below);
    }

    pub(super) fn allgather_flagged(&mut self, team: Team, mine: Span, all: Blocks) {
        self.round();
        self.raise(team.me, mine);
        self.copy(mine, all.get(team.me));
        for member in (1..team.size).map(|distance| team.behind(distance)) {
            let bytes = self.read(member, all.get(member).len);
            self.copy(bytes, all.get(member));
        }
    }

    /// Raises the blocks of `all` that are for other ranks, and returns where each rank's block for this one lies.
    fn deal(&mut self, team: Team, all: Blocks) -> Vec<Span> {
        let (me, whole) = (team.me, all.run(0, team.size));
        let others = |member| whole.len - all.get(member).len;
        self.round();
        self.steps.push(Step::Claim(others(me)));
        self.pack([all.run(0, me), all.run(me + 1, team.size)], flag(me, others(me)));
        self.steps.push(Step::Raise(others(me)));
        let block = |member| {
            if member == me {
                return all.get(me);
            }
            let before = all.run(0, me).len - if member < me { all.get(member).len } else { 0 };
            self.read(member, others(member)).part(before, all.get(me).len)
        };
        (0..team.size).map(block).collect()
    }

    pub(super) fn alltoall_flagged(&mut self, team: Team, input: Blocks, output: Blocks) {
        for (member, block) in self.deal(team, input).into_iter().enumerate() {
            self.copy(block, output.get(member));
        }
    }

    pub(super) fn reduce_scatter_flagged(&mut self, job: Reduction, cuts: &[usize]) {
        let values = self.deal(job.team, Blocks::Cut(job.input, cuts));
        self.fold_into(&values, job.output);
    }

    pub(super) fn scan_flagged(&mut self, job: Reduction, exclusive: bool) {
        let me = job.team.me;
        self.round();
        if me + 1 < job.team.size {
            self.raise(me, job.input);
        }
        let members: Vec<_> = (0..me + usize::from(!exclusive)).collect();
        if !members.is_empty() {
            self.fold_flags(&members, (me, job.input), job.output);
        }
    }
}

#[test]
fn the_tree_follows_the_caches_and_the_numa_nodes() {
    let widths = |size, parts_of: &dyn Fn(usize) -> [u32; 2], is_crowd| {
        Flagged { team: Team::all(0, size), parts_of, is_crowd }.widths()
    };
    let eights = |rank| [rank as u32 / 8, rank as u32 / 32];
    assert_eq!(widths(128, &eights, false), [8, 32, 128]);
    assert_eq!(widths(128, &|_| [0, 0], false), [16, 128]);
    assert_eq!(widths(128, &|rank| [rank as u32 % 2; 2], false), [16, 128]);
    assert_eq!(widths(128, &eights, true), [128]);
    assert_eq!(widths(3, &eights, false), [2]);
}
