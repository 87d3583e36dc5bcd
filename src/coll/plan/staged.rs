//! Long collectives within a node, through staging buffers: shared memory that one rank writes and the others read.
//!
//! A byte is copied ("posted") to a staging buffer once, and each rank that wants it reads or reduces it from there.
//! Empty messages signal when data is ready. A rank's first signal to a peer is a notice of where its buffer is.

use super::reduce::{Leaves, Reduction};
use super::team::Team;
use super::{Area, Blocks, NOTICE, Peer, Plan, Span, Step};

/// The most ranks that all read from each other. This also bounds the number of writers to one inbox.
pub(super) const CLIQUE: usize = 16;
/// In a reduction of several levels, the leaves in a group of the lowest level.
const LEAF_RADIX: usize = 8;
/// In a reduction of several levels, the groups that each higher level joins.
const UPPER_RADIX: usize = 4;
/// In a broadcast to more than [`CLIQUE`] ranks, a rank's children in its own NUMA node.
const INTRA_NUMA_FANOUT: usize = 8;
/// In a broadcast, a rank's children in other NUMA nodes.
const INTER_NUMA_FANOUT: usize = 4;

/// The ranks of a team on one node.
#[derive(Clone, Copy)]
pub(super) struct NodeGroup<'a> {
    pub team: Team<'a>,
    /// The NUMA node of a peer.
    pub domain_of: &'a dyn Fn(usize) -> u32,
    /// How many bytes are posted at a time. A staging buffer holds two such pieces.
    pub piece: usize,
    /// Whether to write results with non-temporal stores, because those of all ranks would overflow the caches.
    pub non_temporal: bool,
}

impl NodeGroup<'_> {
    fn domain(&self, rank: usize) -> u32 {
        (self.domain_of)(self.team.peer(rank) as usize)
    }

    /// This rank's parent and children in a tree that enters each NUMA node once.
    fn tree(&self, root: usize) -> (Option<Peer>, Vec<Peer>) {
        let (team, mut heads) = (self.team, Vec::<usize>::new());
        let ranks = (root..team.size).chain(0..root);
        for rank in ranks.clone() {
            if heads.iter().all(|&head| self.domain(head) != self.domain(rank)) {
                heads.push(rank);
            }
        }
        let local: Vec<_> = ranks.filter(|&rank| self.domain(rank) == self.domain(team.me)).collect();
        let (mut parent, mut children) = (None, Vec::new());
        for (list, fan) in
            [(heads, INTER_NUMA_FANOUT), (local, if team.size <= CLIQUE { CLIQUE } else { INTRA_NUMA_FANOUT })]
        {
            if let Some(at) = list.iter().position(|&rank| rank == team.me) {
                parent = parent.or(at.checked_sub(1).map(|at| team.peer(list[at / fan])));
                children.extend(list.iter().skip(at * fan + 1).take(fan).map(|&rank| team.peer(rank)));
            }
        }
        (parent, children)
    }

    /// This rank's groups in a reduction, from the lowest. Each is a subtree of [`Leaves`], and those within a NUMA node
    /// come first, so only their results leave it.
    fn levels(&self) -> Vec<Level> {
        let (team, leaves) = (self.team, Leaves::new(self.team.size));
        let stays_within = |width: usize| {
            let is_inside =
                |rank: usize| self.domain(rank) == self.domain(leaves.first(leaves.of(rank) / width * width));
            (0..team.size).all(is_inside)
        };
        let widths = (1..=leaves.count.ilog2()).map(|shift| 1 << shift);
        let within = widths.take_while(|&width| stays_within(width)).last().unwrap_or(leaves.count);
        if team.size <= CLIQUE && within == leaves.count {
            return vec![Level {
                members: (0..team.size).map(|rank| team.peer(rank)).collect(),
                me: team.me,
                owners: team.size,
            }];
        }
        let owners = within.min(if leaves.count == team.size { LEAF_RADIX } else { LEAF_RADIX / 2 });
        let group = leaves.of(team.me) / owners * owners;
        let ranks = leaves.first(group)..leaves.first(group + owners);
        let me = team.me - ranks.start;
        let (mut levels, mut width) =
            (vec![Level { members: ranks.map(|rank| team.peer(rank)).collect(), me, owners }], owners);
        while me < owners && width < leaves.count {
            let owners = UPPER_RADIX.min(if width < within { within } else { leaves.count } / width);
            let digit = group / width % owners;
            let members = (0..owners).map(|other| team.peer(leaves.first(group - digit * width + other * width) + me));
            levels.push(Level { members: members.collect(), me: digit, owners });
            width *= owners;
        }
        levels
    }
}

/// Ranks that reduce a stretch together. Each of the first `owners` gets a slice of it.
struct Level {
    members: Vec<Peer>,
    me: usize,
    owners: usize,
}

impl Level {
    fn others(&self) -> impl Iterator<Item = (usize, Peer)> + Clone {
        let count = self.members.len();
        (1..count).map(move |distance| (self.me + distance) % count).map(|at| (at, self.members[at]))
    }

    /// The slice of member `at`.
    fn slice(&self, stretch: Span, unit: usize, at: usize) -> Span {
        if at < self.owners { Blocks::Shared(stretch, unit, self.owners).get(at) } else { stretch.part(0, 0) }
    }
}

impl Plan {
    /// Gets this rank's staging buffer. All ranks must give the same `len`.
    fn pin(&mut self, len: usize) {
        self.steps.push(Step::Pin(len));
        self.staging_owners.clear();
        self.told.clear();
        self.uses_staging = true;
    }

    /// Releases the staging buffers, once all signals have been sent and received.
    fn unpin(&mut self) {
        self.wait();
        self.steps.push(Step::Unpin);
    }

    /// Where the `index`th piece lies in this rank's staging buffer. Pieces alternate between two halves, since peers
    /// may still be reading the previous one.
    fn posted(group: NodeGroup, index: usize, len: usize) -> Span {
        Span { area: Area::Staging(0), offset: NOTICE + index % 2 * group.piece, len }
    }

    fn post(&mut self, from: Span, to: Span) {
        if from.len > 0 {
            self.steps.push(Step::Post { from, to });
        }
    }

    /// Copies from a staging buffer to this rank's result.
    fn collect(&mut self, group: NodeGroup, from: Span, to: Span) {
        if group.non_temporal && from.len > 0 {
            self.steps.push(Step::CopyNonTemporal { from, to })
        } else {
            self.copy(from, to)
        }
    }

    /// The bytes at `span` in the staging buffer of `peer`, whose notice must have been awaited.
    fn on(&self, peer: Peer, span: Span) -> Span {
        let slot = self.staging_owners.iter().position(|&known| known == peer).expect("its notice has come");
        Span { area: Area::Staging(slot as u32 + 1), ..span }
    }

    /// Tells `peers` that this rank's staging buffer has new data.
    fn announce(&mut self, peers: impl Iterator<Item = Peer>) {
        for peer in peers {
            if self.told.contains(&peer) {
                self.signal(peer);
            } else {
                self.told.push(peer);
                self.send(peer, Span { area: Area::Staging(0), offset: 0, len: NOTICE });
            }
        }
    }

    fn await_announcements(&mut self, peers: impl Iterator<Item = Peer>) {
        let mut notices = Vec::new();
        for peer in peers {
            let is_new = !self.staging_owners.contains(&peer);
            let notice = if is_new { self.temp(NOTICE) } else { Span::NOTHING };
            self.received += notice.len;
            self.start(Step::Recv(peer, notice));
            if is_new {
                self.staging_owners.push(peer);
                notices.push(Step::Map(notice));
            }
        }
        self.wait();
        self.steps.extend(notices);
    }

    /// Synchronises with `peers`: afterwards each of them has done all earlier steps of its own plan.
    fn meet(&mut self, peers: impl Iterator<Item = Peer> + Clone) {
        self.announce(peers.clone());
        self.await_announcements(peers);
    }

    /// A pipelined broadcast. A child reads one piece while its parent posts the next, and signals when it has read it.
    pub(super) fn bcast_staged(&mut self, group: NodeGroup, root: usize, data: Span) {
        let (parent, children) = group.tree(root);
        let await_children = |plan: &mut Self| {
            children.iter().for_each(|&child| plan.start(Step::Recv(child, Span::NOTHING)));
            plan.wait();
        };
        self.pin(data.len);
        for index in 0..data.len.div_ceil(group.piece) {
            let piece = data.piece(index, group.piece);
            let own = Self::posted(group, index, piece.len);
            self.await_announcements(parent.into_iter());
            match parent {
                Some(parent) if children.is_empty() => self.collect(group, self.on(parent, own), piece),
                Some(parent) => self.copy(self.on(parent, own), own),
                None => self.post(piece, own),
            }
            self.announce(children.iter().copied());
            if index > 0 {
                await_children(self);
            }
            if let Some(parent) = parent {
                self.signal(parent);
            }
            if parent.is_some() && !children.is_empty() {
                self.collect(group, own, piece);
            }
        }
        await_children(self);
        self.unpin();
    }

    /// An allgather among at most [`CLIQUE`] ranks. This rank's block comes from `mine`.
    pub(super) fn allgather_staged(&mut self, group: NodeGroup, mine: Span, blocks: Blocks) {
        let (team, own) = (group.team, blocks.get(group.team.me));
        let others = (1..team.size).map(|distance| team.ahead(distance));
        let lens = (0..team.size).map(|rank| blocks.get(rank).len);
        self.pin(lens.clone().sum());
        for index in 0..lens.max().unwrap_or(0).div_ceil(group.piece) {
            let posted = |block: Span| Self::posted(group, index, block.piece(index, group.piece).len);
            self.post(mine.piece(index, group.piece), posted(own));
            self.announce(others.clone().map(|rank| team.peer(rank)));
            self.copy(mine.piece(index, group.piece), own.piece(index, group.piece));
            self.await_announcements(others.clone().map(|rank| team.peer(rank)));
            for (peer, block) in others.clone().map(|rank| (team.peer(rank), blocks.get(rank))) {
                self.collect(group, self.on(peer, posted(block)), block.piece(index, group.piece));
            }
        }
        self.meet(others.map(|rank| team.peer(rank)));
        self.unpin();
    }

    /// Reduces `values` in the order of [`Leaves`], and writes only to `into` and to `spares`.
    pub(super) fn fold_apart(&mut self, values: &[Span], into: Span, spares: &[Span]) -> Span {
        if values.len() == 1 {
            return values[0];
        }
        let leaves = Leaves::new(values.len());
        let (left, right) = values.split_at(leaves.first(leaves.count / 2));
        let spare = |at: usize| spares[at].part(0, into.len);
        let left = if left.len() == 1 { left[0] } else { self.fold_apart(left, spare(0), spares) };
        let right = if right.len() == 1 { right[0] } else { self.fold_apart(right, spare(1), &spares[1..]) };
        self.combine(left, right, into);
        into
    }

    /// Room for [`Self::fold_apart`], whose values have at most `len` bytes.
    pub(super) fn spares(&mut self, values: usize, len: usize) -> Vec<Span> {
        let count = if values > 2 { values.next_power_of_two().ilog2() } else { 0 };
        (0..count).map(|_| self.temp(len)).collect()
    }

    /// Reduces the slice `at` of the members' staging buffers. This rank's own value is at `ours`.
    fn fold_staged(&mut self, level: &Level, (at, ours): (Span, Span), into: Span, spares: &[Span]) {
        let value = |(member, &peer)| if member == level.me { ours } else { self.on(peer, at) };
        let values: Vec<_> = level.members.iter().enumerate().map(value).collect();
        self.fold_apart(&values, into, spares);
    }

    /// At each level, every member reduces a slice of what the group has. The results then go back the same way.
    pub(super) fn reduce_staged(&mut self, group: NodeGroup, job: Reduction) {
        let group = NodeGroup { non_temporal: group.non_temporal && job.root.is_none(), ..group };
        let (levels, unit) = (group.levels(), job.unit);
        let peers = |level: &'_ Level| level.others().map(|(_, peer)| peer).collect::<Vec<_>>().into_iter();
        let (lowest, wants_result) = (&levels[0], job.root.is_none_or(|root| root == job.team.me));
        let widest = levels.iter().map(|level| level.members.len()).max().unwrap_or(0);
        let spares = self.spares(widest, job.input.len.min(group.piece).div_ceil(unit * lowest.owners) * unit);
        self.pin(job.input.len);
        for index in 0..job.input.len.div_ceil(group.piece) {
            let input = job.input.piece(index, group.piece);
            let mut stretches = vec![Self::posted(group, index, input.len)];
            for (at, _) in lowest.others() {
                self.post(lowest.slice(input, unit, at), lowest.slice(stretches[0], unit, at));
            }
            for (height, level) in levels.iter().enumerate() {
                let own = level.slice(stretches[height], unit, level.me);
                self.meet(peers(level));
                self.fold_staged(
                    level,
                    (own, if height == 0 { level.slice(input, unit, level.me) } else { own }),
                    own,
                    &spares,
                );
                stretches.push(own);
            }
            for (height, level) in levels.iter().enumerate().rev() {
                let output = (height == 0 && wants_result).then(|| job.output.piece(index, group.piece));
                self.announce(peers(level));
                if let Some(output) = output {
                    self.collect(group, stretches[1], level.slice(output, unit, level.me));
                }
                self.await_announcements(peers(level));
                let Some(into) = (if height > 0 { Some(stretches[height]) } else { output }) else { continue };
                for (at, peer) in level.others() {
                    let (from, to) =
                        (self.on(peer, level.slice(stretches[height], unit, at)), level.slice(into, unit, at));
                    if height > 0 { self.copy(from, to) } else { self.collect(group, from, to) }
                }
            }
        }
        self.meet(levels.iter().flat_map(peers));
        self.unpin();
    }

    /// A reduce-scatter among at most [`CLIQUE`] ranks. Block `r` lies between `cuts[r]` and `cuts[r + 1]`. The output
    /// is this rank's block of the input, or overlaps none.
    pub(super) fn reduce_scatter_staged(&mut self, group: NodeGroup, job: Reduction, cuts: &[usize]) {
        let (team, blocks) = (group.team, Blocks::Cut(job.input, cuts));
        let level =
            Level { members: (0..team.size).map(|rank| team.peer(rank)).collect(), me: team.me, owners: team.size };
        let (each, peers) = (group.piece / team.size / job.unit * job.unit, level.others().map(|(_, peer)| peer));
        let spares = self.spares(team.size, each);
        self.pin(job.input.len);
        for index in 0..(0..team.size).map(|rank| blocks.get(rank).len).max().unwrap_or(0).div_ceil(each) {
            let piece = |rank| blocks.get(rank).piece(index, each);
            let posted = |rank| Self::posted(group, index, group.piece).part(rank * each, piece(rank).len);
            level.others().for_each(|(rank, _)| self.post(piece(rank), posted(rank)));
            self.meet(peers.clone());
            self.fold_staged(&level, (posted(team.me), piece(team.me)), job.output.piece(index, each), &spares);
        }
        self.meet(peers);
        self.unpin();
    }
}
