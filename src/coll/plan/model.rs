//! The model: what a message and a pass over memory cost, within a node and between nodes.
//!
//! It counts in integers, since all ranks must come to the same choice whatever their floating-point modes.

use std::fmt;
use std::ops::{Add, Div, Mul};

use crate::config::{Alltoallv, Figures};

/// Picoseconds. Sums and products stop at the greatest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

impl Time {
    pub(super) const ZERO: Self = Self(0);

    pub(super) const fn nanos(count: u64) -> Self {
        Self(count * 1000)
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Mul<usize> for Time {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        Self(self.0.saturating_mul(times as u64))
    }
}

impl Div<usize> for Time {
    type Output = Self;

    fn div(self, parts: usize) -> Self {
        Self(self.0 / parts as u64)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{} us", self.0 / 1_000_000, self.0 / 100_000 % 10)
    }
}

/// Who reduces which part of a slab.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owners {
    /// Every rank an equal part.
    Even,
    /// Every rank what it gets of the result.
    Receivers,
    /// As many ranks as it takes to load no link more than the others.
    Balanced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// One rank serves all others.
    Star,
    /// Each block goes straight to where it belongs.
    Linear,
    Tree,
    /// A broadcast down one chain or two binary trees.
    Trees {
        count: usize,
        slabs: usize,
    },
    Doubling,
    Halving,
    /// Each part of a slab goes straight to the rank that reduces it.
    Direct {
        owners: Owners,
        slabs: usize,
    },
    Ring {
        piece: usize,
    },
    Chain {
        slabs: usize,
    },
    Bruck,
    /// An alltoall in which each round has a piece of every block.
    Sliced {
        slabs: usize,
    },
    /// The call with rank 0 as its root, and then a broadcast or a scatter from there.
    Rooted,
    Staged,
    Flagged,
    /// The ranks of a node join their values or blocks, which go from node to node in one message.
    Joined,
    /// A scan in which every rank gets all values.
    Gathered,
}

/// An algorithm, and the time that the model predicts for it.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub algorithm: Algorithm,
    pub time: Time,
}

impl Choice {
    pub(super) fn new(algorithm: Algorithm, time: Time) -> Self {
        Self { algorithm, time }
    }

    /// Becomes `algorithm`, if that is faster.
    pub(super) fn offer(&mut self, algorithm: Algorithm, time: Time) {
        if time < self.time {
            *self = Self { algorithm, time };
        }
    }
}

/// The most rounds of a pipeline that have transfers in flight at once. Each has the set with its number modulo the depth.
pub(super) const DEPTH: usize = 2;

/// What a rank in a crowd takes of a CPU in each round, for a switch of tasks and the polls around it.
const TURN: Time = Time::nanos(2000);

/// The figures of one level of the machine.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// How long a message is under way, and how long it keeps the next one off the link whatever its length.
    pub latency: Time,
    pub overhead: Time,
    pub per_byte: Time,
    /// What a copy or a reduction takes for a byte, while its operand is no longer than `cache`.
    pub per_local_byte: Time,
    pub cache: usize,
    /// So many ranks and the fewer CPUs that they share, where those CPUs also move the messages.
    pub crowd: Option<(usize, usize)>,
    /// The rounds of a pipeline that are in flight at once. More than one lets a rank work while the link does.
    pub depth: usize,
    /// The shortest call that uses staging buffers, if there are any.
    pub staging: Option<usize>,
    /// What the ranks within each node add to a call among the nodes.
    pub beside: Time,
}

/// A pipeline's work on one slab.
pub(super) struct Flow {
    /// The messages in a row that a slab takes, and how many times the last slab outlasts the others on the links.
    pub hops: usize,
    pub fill: usize,
    /// The time of the busiest link, and of the busiest rank's copies and reductions.
    pub link: Time,
    pub work: Time,
    /// The mean of both together over all ranks.
    pub mean: Time,
}

impl Level {
    /// Shared memory, at 10 GB/s.
    pub const NODE: Self = Self {
        latency: Time::nanos(300),
        overhead: Time::nanos(100),
        per_byte: Time(100),
        per_local_byte: Time(100),
        cache: 256 << 10,
        crowd: None,
        depth: 1,
        staging: Some(256 << 10),
        beside: Time::ZERO,
    };
    /// TCP at 10 Gb/s. A faster network is faster in all three figures, so most choices suit it too.
    pub const NETWORK: Self = Self {
        latency: Time::nanos(15_000),
        overhead: Time::nanos(2000),
        per_byte: Time(800),
        depth: DEPTH,
        staging: None,
        ..Self::NODE
    };
    /// TCP between the nodes of one host, where a message is all system calls.
    pub const LOOPBACK: Self =
        Self { latency: Time::nanos(1000), overhead: Time::nanos(5000), per_byte: Time(300), ..Self::NETWORK };

    /// The level with the figures that a site has given.
    pub fn with(self, given: Figures) -> Self {
        Self {
            latency: given.latency.map_or(self.latency, Time),
            overhead: given.overhead.map_or(self.overhead, Time),
            per_byte: given.per_byte.map_or(self.per_byte, Time),
            ..self
        }
    }

    /// The level as each of so many ranks sees it that use one link at once.
    pub(super) fn shared_by(self, ranks: usize) -> Self {
        Self { overhead: self.overhead * ranks, per_byte: self.per_byte * ranks, ..self }
    }

    /// The longest block whose bytes cost less than a message of its own.
    pub(super) fn small(&self) -> usize {
        (self.overhead.0 / self.per_byte.0) as usize
    }

    pub(super) fn message(&self, len: usize) -> Time {
        self.overhead + self.per_byte * len
    }

    /// A copy or a reduction. Beyond the cache, an operand that has just arrived must be fetched again.
    pub(super) fn pass(&self, len: usize) -> Time {
        self.per_local_byte * len * if len > self.cache { 2 } else { 1 }
    }

    /// So many rounds, with the work along the longest `path` through them and the `mean` work of a rank. In a crowd each
    /// round waits for every rank to be scheduled, and the CPUs must get through the work of all.
    pub(super) fn time(&self, rounds: usize, path: Time, mean: Time) -> Time {
        let own = match self.crowd {
            Some((ranks, cpus)) => self.latency.max(TURN) * rounds * ranks / cpus + path.max(mean * ranks / cpus),
            None => self.latency * rounds + path,
        };
        own + self.beside
    }

    pub(super) fn pipelined(&self, slabs: usize, Flow { hops, fill, link, work, mean }: Flow) -> Time {
        if self.depth == 1 || self.crowd.is_some() {
            return self.time(hops + slabs - 1, (link + work) * slabs + link * fill, mean * slabs);
        }
        let work = work + self.beside / slabs;
        let slowest = link.max(work).max(self.latency / self.depth);
        self.latency * hops + link * (fill + 1) + work + slowest * (slabs - 1)
    }

    /// The lengths into which it may pay to cut a message of `len` bytes, from the whole of it down.
    pub(super) fn pieces(&self, len: usize) -> impl Iterator<Item = usize> {
        let least = self.small().max(1);
        let halved = move |piece: &usize| Some(piece.checked_next_power_of_two()? / 2).filter(|&half| half >= least);
        std::iter::successors(Some(len.max(1)), halved)
    }

    /// The numbers of slabs that give such pieces, with elements of `unit` bytes.
    pub(super) fn slabs(&self, len: usize, unit: usize) -> impl Iterator<Item = usize> {
        let count = (len / unit).max(1);
        self.pieces(count * unit).take_while(move |&piece| piece >= unit).map(move |piece| count.div_ceil(piece / unit))
    }
}

/// The levels' figures, and the settings that bear on plans.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub node: Level,
    pub network: Level,
    /// How many peers a rank has transfers in flight with.
    pub window: usize,
    /// The algorithm for `Alltoallv`, if the user has chosen one.
    pub alltoallv: Alltoallv,
    /// A pairwise alltoall pairs `rank` with `rank ^ round`, and not with each rank in ascending order.
    pub xor_pairs: bool,
    /// How many bytes are posted to a staging buffer at a time, up to [`super::LONGEST_POST`].
    pub post: usize,
    /// A result of this length outgrows a core's own caches, and twelve times as much outgrows the shared one.
    pub uncached: usize,
    /// The most bytes that a rank reads or writes in one round of flags.
    pub flagged: usize,
}

impl Tuning {
    pub const DEFAULT: Self = Self {
        node: Level::NODE,
        network: Level::NETWORK,
        window: 32,
        alltoallv: Alltoallv::Auto,
        xor_pairs: false,
        post: 256 << 10,
        uncached: 2 << 20,
        flagged: 4 << 10,
    };
}
