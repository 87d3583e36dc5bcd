//! Algorithms that move data without changing it: barrier, broadcast, gather, scatter and allgather.

use super::pipeline::due;
use super::team::{Branch, Team};
use super::{BlockOf, Blocks, Peer, Plan, Span, Step, doublings};

/// Consecutive blocks, and the offset at which that of each number begins.
pub(super) type Packed<'a> = (Span, &'a dyn Fn(usize) -> usize);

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

    /// The root's `all` has a block for every rank, from the offset that `cut` gives. It goes to that rank's `mine`.
    pub(super) fn scatter_tree(&mut self, team: Team, root: usize, (all, cut): Packed, mine: Span) {
        let (parent, children) = team.tree(root);
        let (held, start) = self.subtree(parent, (all, cut), mine);
        let run = |first, end| held.between(cut(first) - start, cut(end) - start);
        self.descend((parent, children), |branch| run(branch.first, branch.end));
        self.copy(run(team.me, team.me + 1), mine);
        self.wait();
    }

    /// Gathers each rank's `mine` into the root's `all`, where its block begins at the offset that `cut` gives.
    pub(super) fn gather_tree(&mut self, team: Team, root: usize, mine: Span, (all, cut): Packed) {
        let (parent, children) = team.tree(root);
        let (held, start) = self.subtree(parent, (all, cut), mine);
        let run = |first, end| held.between(cut(first) - start, cut(end) - start);
        children.iter().for_each(|child| self.recv(child.peer, run(child.first, child.end)));
        self.copy(mine, run(team.me, team.me + 1));
        self.wait();
        if let Some(parent) = parent {
            self.send(parent.peer, held);
            self.wait();
        }
    }

    /// Where the blocks of this rank's subtree lie, and the offset that they have at the root.
    fn subtree(&mut self, parent: Option<Branch>, (all, cut): Packed, mine: Span) -> (Span, usize) {
        match parent {
            None => (all, 0),
            Some(Branch { first, end, .. }) if end - first == 1 => (mine, cut(first)),
            Some(Branch { first, end, .. }) => (self.temp(cut(end) - cut(first)), cut(first)),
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

    /// Each rank sends `mine` to the root, which puts it where `block` says for that rank's number.
    pub(super) fn gather_linear(&mut self, team: Team, root: usize, mine: Span, block: BlockOf, window: usize) {
        if team.me == root {
            let others = (1..team.size).map(|distance| team.ahead(distance));
            self.serve(others.map(|other| (team.peer(other), block(other))), window, Self::recv);
            self.copy(mine, block(root));
        } else {
            self.send(team.peer(root), mine);
        }
        self.wait();
    }

    /// The root sends each rank what `block` gives for its number, which goes to that rank's `mine`.
    pub(super) fn scatter_linear(&mut self, team: Team, root: usize, block: BlockOf, mine: Span, window: usize) {
        if team.me == root {
            let others = (1..team.size).map(|distance| team.ahead(distance));
            self.serve(others.map(|other| (team.peer(other), block(other))), window, Self::send);
            self.copy(block(root), mine);
        } else {
            self.recv(team.peer(root), mine);
        }
        self.wait();
    }

    /// Every rank has its own block of `blocks`. Each round doubles how many it has.
    pub(super) fn allgather_doubling(&mut self, team: Team, blocks: Blocks) {
        for distance in doublings(team.size) {
            let count = distance.min(team.size - distance);
            let from = |first: usize| {
                let end = first + count;
                [blocks.run(first, end.min(team.size)), blocks.run(0, end.saturating_sub(team.size))]
            };
            let (source, target) = (team.ahead(distance), team.behind(distance));
            from(source).into_iter().for_each(|span| self.recv(team.peer(source), span));
            from(team.me).into_iter().for_each(|span| self.send(team.peer(target), span));
            self.wait();
        }
    }

    /// Passes pieces round a ring, in which each rank sends its own and then what it has received. `arrived` gets the
    /// index of each piece once that is here. A rank without `team` only follows its node's leader in those calls.
    pub(super) fn allgather_ring(&mut self, team: Option<Team>, ring: &Ring, arrived: impl Fn(&mut Self, usize)) {
        let Ring { ref pieces, own, sent, depth } = *ring;
        // A rank with few pieces of its own sends late enough that what it forwards has come.
        let lag = depth.saturating_sub(own);
        self.pipeline(depth, pieces.len() + depth, |plan, round| {
            if let Some(team) = team {
                if let Some(&piece) = pieces.get(own + round) {
                    plan.recv(team.peer(team.behind(1)), piece);
                }
                if let Some(index) = due(round, lag, sent) {
                    plan.send(team.peer(team.ahead(1)), pieces[index]);
                }
            }
            if let Some(index) = due(round, lag, own) {
                arrived(plan, index);
            }
            if let Some(index) = due(round, depth, pieces.len() - own) {
                arrived(plan, own + index);
            }
        });
    }
}

/// The pieces of an allgather as one place of a ring meets them: its own, then those of the place before it, and so on.
pub(super) struct Ring {
    pub pieces: Vec<Span>,
    own: usize,
    /// How many it sends, which is all but those of the next place.
    sent: usize,
    depth: usize,
}

impl Ring {
    /// `runs` gives the data of each of the `places`, which is cut into pieces of at most `piece` bytes.
    pub fn new(places: Team, piece: usize, depth: usize, runs: impl Fn(usize) -> Vec<Span>) -> Self {
        let mut ring = Self { pieces: Vec::new(), own: 0, sent: 0, depth };
        for distance in 0..places.size {
            ring.sent = ring.pieces.len();
            for run in runs(places.behind(distance)) {
                ring.pieces.extend((0..run.len.div_ceil(piece)).map(|index| run.piece(index, piece)));
            }
            if distance == 0 {
                ring.own = ring.pieces.len();
            }
        }
        ring
    }
}

/// A pipelined broadcast down one chain, or down two binary trees that take half of each slab. The second tree has the
/// ranks in the reverse order, so a rank has children in only one, and none sends or receives the data more than once.
#[derive(Clone, Copy)]
pub(super) struct Trees {
    pub count: usize,
    pub slabs: usize,
    pub depth: usize,
}

impl Trees {
    /// How many ranks a slab has passed when it leaves the one at `place` of a tree, the root aside.
    fn height(self, place: usize) -> usize {
        if self.count == 1 { place + 1 } else { (place + 1).ilog2() as usize + 1 }
    }

    /// The rounds after which a slab has reached all of so many ranks.
    pub fn lag(self, ranks: usize) -> usize {
        self.height(ranks - 2) * self.depth
    }

    pub fn round(self, plan: &mut Plan, round: usize, team: Team, root: usize, data: Span) {
        let (slabs, others) = (Blocks::Shared(data, 1, self.slabs), team.size - 1);
        for tree in 0..self.count {
            let mirrored = |place: usize| if tree == 0 { place } else { others - 1 - place };
            let peer_at = |place| team.peer((root + 1 + mirrored(place)) % team.size);
            let piece = |height: usize| match due(round, height * self.depth, self.slabs) {
                Some(slab) => Blocks::Shared(slabs.get(slab), 1, self.count).get(tree),
                None => Span::NOTHING,
            };
            if team.me == root {
                plan.send(peer_at(0), piece(0));
                continue;
            }
            let place = mirrored(team.behind(root + 1));
            let parent = if place == 0 { team.peer(root) } else { peer_at((place - 1) / self.count) };
            plan.recv(parent, piece(self.height(place) - 1));
            for child in (place * self.count + 1..others).take(self.count) {
                plan.send(peer_at(child), piece(self.height(place)));
            }
        }
    }
}
