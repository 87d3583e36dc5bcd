//! An alltoall that joins the small blocks from one node to another into one message.
//!
//! In each node, one rank is the gateway to a given other node. A block takes three hops: to the gateway of its own node,
//! to that of the other, and to its receiver. In a `v` form the gateways must first learn the lengths, so it has three
//! plans. The senders' lengths count, since a receiver may name more bytes than come.

use super::sequel::{Block, Route, Sequel, Stage};
use super::{BlockOf, Peer, Plan, Span, runs};

/// A length as the gateways learn it. This value stands for a block that gets a message of its own.
type Code = u16;
const LONG: Code = Code::MAX;
pub(super) const LONGEST_SMALL: usize = LONG as usize - 1;

impl Block {
    /// One of `len` bytes that has yet to arrive.
    fn expected(from: Peer, to: Peer, len: usize) -> Self {
        Self { from, to, span: Span { len, ..Span::NOTHING } }
    }

    /// The `index`th code of a note that has arrived in `scratch`.
    fn code(&self, index: usize, scratch: &[u8]) -> Code {
        Code::from_le_bytes(scratch[self.span.offset..].as_chunks().0[index])
    }
}

impl Route {
    /// The gateway of the node of `inside` to that of `outside`.
    fn gateway(&self, inside: Peer, outside: Peer) -> Peer {
        let ranks = self.roster.on(self.roster.node_of(inside));
        ranks[self.roster.node_of(outside) % ranks.len()]
    }

    fn local(&self) -> &[Peer] {
        self.roster.on(self.roster.node_of(self.me))
    }

    pub fn is_local(&self, rank: usize) -> bool {
        self.roster.node_of(rank as Peer) == self.roster.node_of(self.me)
    }

    /// The ranks of all other nodes.
    fn remote(&self) -> impl Iterator<Item = Peer> {
        let others = (0..self.roster.count()).filter(|&node| node != self.roster.node_of(self.me));
        others.flat_map(|node| self.roster.on(node)).copied()
    }

    /// Each pair of a rank of this node and a rank that this one is the gateway to.
    fn served(&self) -> impl Iterator<Item = (Peer, Peer)> {
        let outside = self.remote().filter(|&rank| self.gateway(self.me, rank) == self.me);
        outside.flat_map(|outside| self.local().iter().map(move |&inside| (inside, outside)))
    }

    /// How far ahead `to` is: among the ranks of their node if they share it, and otherwise among the nodes.
    fn distance(&self, from: Peer, to: Peer) -> usize {
        let (source, target) = (self.roster.node_of(from), self.roster.node_of(to));
        if source != target {
            return (target + self.roster.count() - source) % self.roster.count();
        }
        let ranks = self.roster.on(source);
        (ranks.partition_point(|&rank| rank < to) + ranks.len() - ranks.partition_point(|&rank| rank < from))
            % ranks.len()
    }

    fn code_of(&self, len: usize) -> Code {
        if self.is_small(len) { len as Code } else { LONG }
    }

    pub fn is_small(&self, len: usize) -> bool {
        len <= self.small
    }

    /// Sends the `held` blocks on, in one message for each `next` rank, and receives the `due` ones from each `previous`.
    fn hop(
        &self,
        plan: &mut Plan,
        (mut held, next): (Vec<Block>, impl Fn(&Block) -> Peer),
        (mut due, previous): (Vec<Block>, impl Fn(&Block) -> Peer),
    ) -> Vec<Block> {
        held.sort_by_cached_key(|block| (next(block), block.from, block.to));
        due.sort_by_cached_key(|block| (previous(block), block.from, block.to));
        let (mut transfers, mut kept) = (Vec::new(), &[][..]);
        for message in held.chunk_by(|one, other| next(one) == next(other)) {
            let (peer, spans) = (next(&message[0]), message.iter().map(|block| block.span));
            if peer == self.me {
                kept = message;
                continue;
            }
            let packed = match runs(spans.clone())[..] {
                [whole] => whole,
                _ => plan.temp(spans.clone().map(|span| span.len).sum()),
            };
            plan.pack(spans, packed);
            transfers.push((self.distance(self.me, peer), true, peer, packed));
        }
        for message in due.chunk_by_mut(|one, other| previous(one) == previous(other)) {
            let peer = previous(&message[0]);
            if peer == self.me {
                message.copy_from_slice(kept);
                continue;
            }
            let mut packed = plan.temp(message.iter().map(|block| block.span.len).sum());
            transfers.push((self.distance(peer, self.me), false, peer, packed));
            message.iter_mut().for_each(|block| block.span = packed.take(block.span.len));
        }
        transfers.sort_unstable_by_key(|&(distance, is_send, ..)| (distance / self.window, is_send, distance));
        for window in transfers.chunk_by(|one, other| one.0 / self.window == other.0 / self.window) {
            for &(_, is_send, peer, span) in window {
                if is_send { plan.send(peer, span) } else { plan.recv(peer, span) }
            }
            plan.wait();
        }
        due
    }

    /// The first hop: from this rank's `own` blocks to those that are `leaving` through it.
    fn collect(&self, plan: &mut Plan, own: Vec<Block>, leaving: Vec<Block>) -> Vec<Block> {
        self.hop(plan, (own, |block| self.gateway(block.from, block.to)), (leaving, |block| block.from))
    }

    /// The other two hops: from the blocks that are `leaving` through this rank to those `entering` through it, and to its `own`.
    fn deliver(&self, plan: &mut Plan, leaving: Vec<Block>, entering: Vec<Block>, own: Vec<Block>) -> [Vec<Block>; 2] {
        let (exit, entry) = (|it: &Block| self.gateway(it.from, it.to), |it: &Block| self.gateway(it.to, it.from));
        let entering = self.hop(plan, (leaving, entry), (entering, exit));
        [entering.clone(), self.hop(plan, (entering, |block| block.to), (own, entry))]
    }

    /// Moves this rank's small blocks of `out`, and stores those that it expects in `back`.
    fn move_blocks(&self, plan: &mut Plan, [leaving, entering, own]: [Vec<Block>; 3], (out, back): (BlockOf, BlockOf)) {
        let blocks = self.remote().map(|to| Block { from: self.me, to, span: out(to as usize) });
        let small = blocks.filter(|block| block.span.len > 0 && self.is_small(block.span.len));
        let leaving = self.collect(plan, small.collect(), leaving);
        let [_, own] = self.deliver(plan, leaving, entering, own);
        own.iter().for_each(|block| plan.copy(block.span, back(block.from as usize)));
    }

    /// Exchanges the blocks of other nodes' ranks, which are all small and have `each` bytes.
    pub fn exchange_even(&self, plan: &mut Plan, each: usize, sides: (BlockOf, BlockOf)) {
        let leaving = self.served().map(|(inside, outside)| Block::expected(inside, outside, each));
        let entering = self.served().map(|(inside, outside)| Block::expected(outside, inside, each));
        let own = self.remote().map(|from| Block::expected(from, self.me, each));
        self.move_blocks(plan, [leaving.collect(), entering.collect(), own.collect()], sides);
    }

    /// The first plan of a `v` form, which stays within the node.
    pub fn announce(self, plan: &mut Plan, (out, back): (BlockOf, BlockOf)) {
        // The notes for one gateway lie together, so that they need no packing.
        let mut remote: Vec<_> = self.remote().collect();
        remote.sort_by_cached_key(|&rank| (self.gateway(self.me, rank), rank));
        let mut note = |to: Peer| {
            let codes = [self.code_of(out(to as usize).len), Code::from(back(to as usize).len > 0)];
            Block { from: self.me, to, span: plan.constant(codes.map(Code::to_le_bytes).as_flattened()) }
        };
        let own = remote.into_iter().map(&mut note).collect();
        let expected = self.served().map(|(inside, outside)| Block::expected(inside, outside, 2 * size_of::<Code>()));
        let notes = self.collect(plan, own, expected.collect());
        plan.is_exact = true;
        plan.sequel = Some(Sequel { route: self, stage: Stage::Announced(notes) });
    }
}

impl Sequel {
    /// Makes the next plan, from the `scratch` memory of the last. If it moves the small blocks, this returns the route and
    /// which ranks' blocks come that way.
    pub(super) fn resume(
        &self,
        scratch: &[u8],
        sides: (BlockOf, BlockOf),
        plan: &mut Plan,
    ) -> Option<(&Route, Vec<Peer>)> {
        let route = &self.route;
        // The small blocks among those whose codes are in these notes.
        let small = |notes: &[Block]| -> Vec<_> {
            let coded =
                notes.iter().map(|note| (note, note.code(0, scratch))).filter(|&(_, code)| code != 0 && code != LONG);
            coded.map(|(note, code)| Block::expected(note.from, note.to, code.into())).collect()
        };
        match &self.stage {
            // Nodes that have nothing for each other exchange no message.
            Stage::Announced(notes) => {
                let code = |from, to| Block::expected(from, to, size_of::<Code>());
                let sent = notes.iter().filter(|note| note.code(0, scratch) != 0);
                let codes =
                    sent.map(|note| Block { span: plan.constant(&note.code(0, scratch).to_le_bytes()), ..*note });
                let codes = codes.collect();
                let entering =
                    notes.iter().filter(|note| note.code(1, scratch) != 0).map(|note| code(note.to, note.from));
                let own =
                    route.remote().filter(|&from| sides.1(from as usize).len > 0).map(|from| code(from, route.me));
                let [entering, own] = route.deliver(plan, codes, entering.collect(), own.collect());
                plan.is_exact = true;
                let stage = Stage::Told { leaving: small(notes), entering, own };
                plan.sequel = Some(Self { route: route.clone(), stage });
                None
            }
            Stage::Told { leaving, entering, own } => {
                let own = small(own);
                let sources = own.iter().map(|block| block.from).collect();
                route.move_blocks(plan, [leaving.clone(), small(entering), own], sides);
                Some((route, sources))
            }
        }
    }
}
