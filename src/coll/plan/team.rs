//! The ranks that take part in one phase of a collective, and how they lie on nodes.

use rustc_hash::FxHashMap;

use super::{Peer, Span};

/// Ranks numbered from 0, of which the planning rank is `me`.
#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    pub me: usize,
    pub size: usize,
    /// The peer behind each number, or `None` if the numbers are the peers.
    members: Option<&'a [Peer]>,
    /// Whether they are on one node.
    pub is_local: bool,
}

/// A link of the tree that halves a team: `peer`, and the ranks `first..end` that hang below the link.
#[derive(Clone, Copy)]
pub(super) struct Branch {
    pub peer: Peer,
    pub first: usize,
    pub end: usize,
}

impl<'a> Team<'a> {
    pub fn all(me: usize, size: usize) -> Self {
        Self { me, size, members: None, is_local: false }
    }

    /// The team of `members`, if `rank` is one.
    pub fn of(members: &'a [Peer], rank: usize) -> Option<Self> {
        let me = members.iter().position(|&member| member as usize == rank)?;
        Some(Self { me, size: members.len(), members: Some(members), is_local: false })
    }

    pub fn local(self, is_local: bool) -> Self {
        Self { is_local, ..self }
    }

    pub fn peer(self, number: usize) -> Peer {
        self.members.map_or(number as Peer, |members| members[number])
    }

    pub fn ahead(self, distance: usize) -> usize {
        (self.me + distance) % self.size
    }

    pub fn behind(self, distance: usize) -> usize {
        (self.me + self.size - distance) % self.size
    }

    /// This rank's parent and its children, the largest first, in a tree of logarithmic depth. Every subtree
    /// is a range of ranks, wherever the root is, so its blocks are consecutive.
    pub fn tree(self, root: usize) -> (Option<Branch>, Vec<Branch>) {
        let (mut parent, mut children) = (None, Vec::new());
        let (mut first, mut end, mut head) = (0, self.size, root);
        while end - first > 1 {
            let middle = first + (end - first) / 2;
            let (kept, given) = if head < middle { (first..middle, middle..end) } else { (middle..end, first..middle) };
            let branch = |other| Branch { peer: self.peer(other), first: given.start, end: given.end };
            if given.contains(&self.me) {
                parent = (self.me == given.start).then(|| branch(head));
                first = given.start;
                end = given.end;
                head = given.start;
            } else {
                if self.me == head {
                    children.push(branch(given.start));
                }
                first = kept.start;
                end = kept.end;
            }
        }
        (parent, children)
    }
}

/// How a group lies on nodes, as one of its ranks sees it. Nodes are numbered in the order of their lowest ranks.
#[derive(Debug)]
pub struct Nodes {
    /// The lowest rank on each node.
    pub leaders: Vec<Peer>,
    /// The ranks on this rank's node, ascending.
    pub local: Vec<Peer>,
    /// The most ranks on one node.
    pub widest: usize,
    /// Into how many ranges of ranks the nodes cut the group.
    pub ranges: usize,
}

impl Nodes {
    pub fn new(rank: usize, size: usize, node_of: impl Fn(usize) -> usize) -> Self {
        let mut nodes = Self { leaders: Vec::new(), local: Vec::new(), widest: 0, ranges: 0 };
        let (mut counts, mut previous, mine) = (FxHashMap::<usize, usize>::default(), None, node_of(rank));
        for other in 0..size {
            let node = node_of(other);
            let count = counts.entry(node).or_default();
            if *count == 0 {
                nodes.leaders.push(other as Peer);
            }
            *count += 1;
            nodes.widest = nodes.widest.max(*count);
            if previous.replace(node) != Some(node) {
                nodes.ranges += 1;
            }
            if node == mine {
                nodes.local.push(other as Peer);
            }
        }
        nodes
    }

    /// Whether every node holds one range of ranks.
    pub(super) fn are_ranges(&self) -> bool {
        self.ranges == self.leaders.len()
    }

    /// The number of this rank's node.
    pub(super) fn own(&self) -> usize {
        self.leaders.partition_point(|&leader| leader < self.local[0])
    }
}

/// The ranks of every node. It grows with the group, so only calls that have a block for each rank make it.
#[derive(Debug)]
pub(super) struct Roster {
    /// All ranks, node by node, and where each node's begin.
    ranks: Vec<Peer>,
    starts: Vec<usize>,
    /// The number of each rank's node.
    nodes: Vec<u32>,
}

impl Roster {
    pub fn new(size: usize, node_of: impl Fn(usize) -> usize) -> Self {
        let (mut numbers, mut counts) = (FxHashMap::default(), Vec::new());
        let mut number_of = |rank| {
            let number = *numbers.entry(node_of(rank)).or_insert(counts.len());
            counts.resize(numbers.len(), 0);
            counts[number] += 1;
            number as u32
        };
        let nodes: Vec<_> = (0..size).map(&mut number_of).collect();
        let mut ranks: Vec<_> = (0..size as Peer).collect();
        ranks.sort_by_key(|&rank| nodes[rank as usize]);
        Self { ranks, starts: super::cuts(counts), nodes }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn node_of(&self, rank: Peer) -> usize {
        self.nodes[rank as usize] as usize
    }

    /// The ranks of a node, ascending.
    pub fn on(&self, node: usize) -> &[Peer] {
        &self.ranks[self.starts[node]..self.starts[node + 1]]
    }

    /// What `block` gives for each rank of a node.
    pub fn blocks_on(&self, node: usize, block: impl Fn(usize) -> Span) -> impl Iterator<Item = Span> {
        self.on(node).iter().map(move |&rank| block(rank as usize))
    }

    /// What `block` gives for each rank, node by node.
    pub fn blocks(&self, block: impl Fn(usize) -> Span) -> impl Iterator<Item = Span> {
        self.ranks.iter().map(move |&rank| block(rank as usize))
    }

    /// Where each node's blocks begin when all are packed node by node, and their total.
    pub fn cuts(&self, len_of: impl Fn(usize) -> usize) -> Vec<usize> {
        super::cuts((0..self.count()).map(|node| self.on(node).iter().map(|&rank| len_of(rank as usize)).sum()))
    }
}
