//! Algorithms that move data without changing it: barrier, broadcast, gather, scatter and allgather.

use super::team::{Branch, Team};
use super::{Blocks, Peer, Plan, Span, Step, doublings};

impl Plan {
    /// A dissemination barrier.
    pub(super) fn barrier(&mut self, team: Team) {
        for distance in doublings(team.size) {
            self.signal(team.peer(team.ahead(distance)));
            self.await_signal(team.peer(team.behind(distance)));
        }
    }

    pub(super) fn barrier_star(&mut self, team: Team) {
        if team.me > 0 {
            self.signal(team.peer(0));
            return self.await_signal(team.peer(0));
        }
        (1..team.size).for_each(|rank| self.start(Step::Recv(team.peer(rank), Span::NOTHING)));
        self.wait();
        (1..team.size).for_each(|rank| self.signal(team.peer(rank)));
    }

    pub(super) fn bcast_star(&mut self, team: Team, root: usize, data: Span) {
        match team.me == root {
            true => (1..team.size).for_each(|distance| self.send(team.peer(team.ahead(distance)), data)),
            false => self.recv(team.peer(root), data),
        }
        self.wait();
    }

    /// Rank 0 runs `at_head` once all have arrived, and nobody leaves before it has.
    pub(super) fn barrier_around(&mut self, team: Team, at_head: impl FnOnce(&mut Self)) {
        let (parent, children) = team.tree(0);
        children.iter().rev().for_each(|child| self.await_signal(child.peer));
        match parent {
            Some(parent) => {
                self.signal(parent.peer);
                self.await_signal(parent.peer);
            }
            None => at_head(self),
        }
        children.iter().for_each(|child| self.signal(child.peer));
    }

    /// Passes `share(branch)` down each branch of the tree.
    fn descend(&mut self, (parent, children): (Option<Branch>, Vec<Branch>), share: impl Fn(Branch) -> Span) {
        if let Some(parent) = parent {
            self.recv(parent.peer, share(parent));
            self.wait();
        }
        children.into_iter().for_each(|child| self.send(child.peer, share(child)));
    }

    pub(super) fn bcast_tree(&mut self, team: Team, root: usize, data: Span) {
        self.descend(team.tree(root), |_| data);
        self.wait();
    }

    /// Scatters, then allgathers: no rank sends more than twice the data.
    pub(super) fn bcast_scattered(&mut self, team: Team, root: usize, data: Span) {
        let blocks = Blocks::Shared(data, 1, team.size);
        self.descend(team.tree(root), |branch| blocks.run(branch.first, branch.end));
        self.wait();
        self.allgather_doubling(team, blocks, Some(root));
    }

    /// The root's `all` has `each` bytes for every rank, which go to its `mine`.
    pub(super) fn scatter_tree(&mut self, team: Team, root: usize, all: Span, each: usize, mine: Span) {
        let (parent, children) = team.tree(root);
        let (first, held) = self.subtree(parent, all, each, mine);
        let blocks = Blocks::Even(held, each);
        self.descend((parent, children), |branch| blocks.run(branch.first - first, branch.end - first));
        self.copy(blocks.get(team.me - first), mine);
        self.wait();
    }

    /// The reverse of [`Self::scatter_tree`].
    pub(super) fn gather_tree(&mut self, team: Team, root: usize, mine: Span, all: Span, each: usize) {
        let (parent, children) = team.tree(root);
        let (first, held) = self.subtree(parent, all, each, mine);
        let blocks = Blocks::Even(held, each);
        children.iter().for_each(|child| self.recv(child.peer, blocks.run(child.first - first, child.end - first)));
        self.copy(mine, blocks.get(team.me - first));
        self.wait();
        if let Some(parent) = parent {
            self.send(parent.peer, held);
            self.wait();
        }
    }

    /// The first rank of this rank's subtree, and where the subtree's blocks lie.
    fn subtree(&mut self, parent: Option<Branch>, all: Span, each: usize, mine: Span) -> (usize, Span) {
        match parent {
            None => (0, all),
            Some(Branch { first, end, .. }) if end - first == 1 => (first, mine),
            Some(Branch { first, end, .. }) => (first, self.temp((end - first) * each)),
        }
    }

    /// A root's side of a direct gather or scatter: `transfer` for each peer, `window` of them at a time.
    pub(super) fn serve(
        &mut self,
        peers: impl Iterator<Item = (Peer, Span)>,
        window: usize,
        transfer: fn(&mut Self, Peer, Span),
    ) {
        for (index, (peer, span)) in peers.filter(|(_, span)| span.len > 0).enumerate() {
            if index > 0 && index % window == 0 {
                self.wait();
            }
            transfer(self, peer, span);
        }
    }

    /// Every rank has its own block of `blocks`, and `full` has them all. Each round doubles what the others have.
    pub(super) fn allgather_doubling(&mut self, team: Team, blocks: Blocks, full: Option<usize>) {
        for distance in doublings(team.size) {
            let count = distance.min(team.size - distance);
            let from = |first: usize| {
                let end = first + count;
                [blocks.run(first, end.min(team.size)), blocks.run(0, end.saturating_sub(team.size))]
            };
            let (source, target) = (team.ahead(distance), team.behind(distance));
            if full != Some(team.me) {
                from(source).into_iter().for_each(|span| self.recv(team.peer(source), span));
            }
            if full != Some(target) {
                from(team.me).into_iter().for_each(|span| self.send(team.peer(target), span));
            }
            self.wait();
        }
    }

    /// Passes blocks round a ring, so that each rank talks to two others only. This rank's comes from `mine`.
    pub(super) fn allgather_ring(&mut self, team: Team, mine: Span, blocks: Blocks) {
        let own = blocks.get(team.me);
        for round in 0..team.size - 1 {
            self.recv(team.peer(team.behind(1)), blocks.get(team.behind(round + 1)));
            self.send(team.peer(team.ahead(1)), if round == 0 { mine } else { blocks.get(team.behind(round)) });
            if round + 2 < team.size {
                self.wait();
            }
        }
        self.copy(mine, own);
        self.wait();
    }
}
