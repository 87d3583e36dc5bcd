//! The ranks that take part in one phase of a collective, and how they lie on nodes.

use rustc_hash::FxHashSet;

use super::Peer;

/// Ranks numbered from 0, of which the planning rank is `me`.
#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    pub me: usize,
    pub size: usize,
    /// The peer behind each number, or `None` if the numbers are the peers.
    members: Option<&'a [Peer]>,
    /// Whether they are known to be on one node.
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

/// How a group lies on nodes, as one of its ranks sees it.
#[derive(Debug)]
pub struct Nodes {
    /// The lowest rank on each node, ascending.
    pub leaders: Vec<Peer>,
    /// The ranks on this rank's node, ascending.
    pub local: Vec<Peer>,
    /// Whether every node holds one range of ranks.
    pub ranges: bool,
}

impl Nodes {
    pub fn new(rank: usize, size: usize, node_of: impl Fn(usize) -> usize) -> Self {
        let mut nodes = Self { leaders: Vec::new(), local: Vec::new(), ranges: true };
        let (mut seen, mut previous, mine) = (FxHashSet::default(), None, node_of(rank));
        for other in 0..size {
            let node = node_of(other);
            if previous.replace(node) != Some(node) {
                match seen.insert(node) {
                    true => nodes.leaders.push(other as Peer),
                    false => nodes.ranges = false,
                }
            }
            if node == mine {
                nodes.local.push(other as Peer);
            }
        }
        nodes
    }
}
