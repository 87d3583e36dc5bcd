//! Pipelines: a long call goes in slabs, and each round starts transfers while those of earlier rounds are in flight.
//!
//! Both ends of a transfer start it in the same round, and a round waits only for earlier ones. So transfers match in
//! order, and no rank waits for another in a circle.

use super::model::DEPTH;
use super::{Blocks, Plan, Span};

/// Which of `slabs` has its turn in `round`, in a stage that is `lag` rounds behind the first.
pub(super) fn due(round: usize, lag: usize, slabs: usize) -> Option<usize> {
    round.checked_sub(lag).filter(|&slab| slab < slabs)
}

/// Buffers that slabs use in turn.
#[derive(Clone, Copy)]
pub(super) struct Rotation {
    buffers: Blocks<'static>,
    count: usize,
}

impl Rotation {
    pub fn get(self, slab: usize) -> Span {
        self.buffers.get(slab % self.count)
    }
}

impl Plan {
    pub(super) fn rotation(&mut self, count: usize, len: usize) -> Rotation {
        Rotation { buffers: Blocks::Even(self.temp(count * len), len), count }
    }

    /// Appends the steps of so many rounds. Each begins once the transfers of the round `depth` before it are over.
    pub(super) fn pipeline(&mut self, depth: usize, rounds: usize, mut round: impl FnMut(&mut Self, usize)) {
        let first = self.set;
        for number in 0..rounds + depth {
            self.set = first + number % depth;
            self.wait();
            if number < rounds {
                round(self, number);
            }
        }
        self.set = first;
    }

    /// Appends a node's own work on a slab to a round among the nodes, whose transfers go on meanwhile. That cannot
    /// deadlock, since the other ranks of the node wait for no other node.
    pub(super) fn aside(&mut self, work: impl FnOnce(&mut Self)) {
        let (set, allocated) = (std::mem::replace(&mut self.set, DEPTH), self.allocated);
        work(self);
        self.wait();
        self.set = set;
        self.allocated = allocated;
    }
}

/// Slabs as a node takes them: several at a time, since a slab that suits the network may be short for shared memory.
#[derive(Clone, Copy)]
pub(super) struct Batches {
    slabs: usize,
    each: usize,
}

impl Batches {
    /// Batches of at least `least` bytes, where all `slabs` have `len`.
    pub fn new(len: usize, slabs: usize, least: usize) -> Self {
        Self { slabs, each: least.div_ceil((len / slabs).max(1)) }
    }

    /// The slabs of the batch that begins with `slab`, if one does.
    pub fn from(self, slab: usize) -> Option<(usize, usize)> {
        (slab < self.slabs && slab.is_multiple_of(self.each)).then(|| (slab, self.slabs.min(slab + self.each)))
    }

    /// The slabs of the batch that is whole in `round`, if each slab is whole `lag` rounds after its own.
    pub fn done(self, round: usize, lag: usize) -> Option<(usize, usize)> {
        let slab = due(round, lag, self.slabs)?;
        self.from(slab - slab % self.each).filter(|&(_, end)| end == slab + 1)
    }
}
