//! Collective algorithms as data: each turns one rank's view of a call into a [`Plan`].
//!
//! Nothing here communicates or touches a buffer. Plans count in packed bytes, so ranks that describe the
//! same data with different datatypes still agree. [`Planner`] runs the algorithm that the model prefers.

mod allgather;
mod alltoall;
mod call;
mod choose;
mod direct;
mod dispatch;
mod inter;
mod joined;
mod model;
mod movement;
mod neighbours;
mod pipeline;
mod planner;
mod reduce;
mod reductions;
mod rooted;
mod scan;
mod staged;
mod team;
#[cfg(test)]
mod tests;
mod transpose;

pub use call::{Call, Root};
pub use model::{Level, Tuning};
pub use neighbours::Neighbours;
pub use planner::Planner;
pub use team::Nodes;

/// A rank of the local group, or the group's size plus a rank of the remote group.
pub type Peer = u32;

/// The length of the notice at the start of a staging buffer, which gives the buffer's place and the call's length.
pub const NOTICE: usize = 64;
/// The most bytes that are posted at a time. A staging buffer has room for two such pieces after its notice.
pub const LONGEST_POST: usize = 512 << 10;

/// A buffer of the call. The `v` and `w` forms have one for each rank, the others only number 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Input(u32),
    Output(u32),
    Scratch,
    /// A staging buffer. Number 0 is this rank's, and the only one that it writes. Each [`Step::Map`] adds a peer's.
    Staging(u32),
}

/// A range of an area's packed bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub area: Area,
    pub offset: usize,
    pub len: usize,
}

impl Span {
    const NOTHING: Self = Self { area: Area::Scratch, offset: 0, len: 0 };

    fn input(len: usize) -> Self {
        Self { area: Area::Input(0), offset: 0, len }
    }

    fn output(len: usize) -> Self {
        Self { area: Area::Output(0), offset: 0, len }
    }

    fn part(self, offset: usize, len: usize) -> Self {
        debug_assert!(offset + len <= self.len);
        Self { area: self.area, offset: self.offset + offset, len }
    }

    fn between(self, start: usize, end: usize) -> Self {
        self.part(start, end - start)
    }

    /// Takes `len` bytes off the front.
    fn take(&mut self, len: usize) -> Self {
        let front = self.part(0, len);
        *self = self.between(len, self.len);
        front
    }

    /// The `index`th piece of `size` bytes: short at the end, and empty past it.
    fn piece(self, index: usize, size: usize) -> Self {
        self.between((index * size).min(self.len), ((index + 1) * size).min(self.len))
    }
}

/// Steps run in order. Transfers are only started; those between two ranks match in the order of their steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Send(Peer, Span),
    Recv(Peer, Span),
    /// Waits for every transfer of the current set.
    Wait,
    /// Makes the set of transfers with this number the current one. A plan begins in set 0.
    Switch(usize),
    /// A local copy. Like a receive, it reports truncation if `from` is longer than `to`.
    Copy {
        from: Span,
        to: Span,
    },
    /// `into = left op right`. `into` is one of the operands or overlaps neither.
    Combine {
        left: Span,
        right: Span,
        into: Span,
    },
    /// Gets this rank's staging buffer, for a call of this length.
    Pin(usize),
    /// Maps the peer's staging buffer whose notice has been received into this span.
    Map(Span),
    /// A copy to this rank's staging buffer, of bytes that only other ranks will read.
    Post {
        from: Span,
        to: Span,
    },
    /// A copy with non-temporal stores, from a staging buffer to a result that is too large for the caches.
    CopyNonTemporal {
        from: Span,
        to: Span,
    },
    /// Releases this rank's staging buffer and its mappings of the others.
    Unpin,
}

/// What one rank does in one collective. It is complete when its steps and transfers are.
#[derive(Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The length of [`Area::Scratch`].
    pub scratch: usize,
    /// What that area begins with.
    pub constants: Vec<u8>,
    /// The bytes of all its receives, and whether it is an error if fewer come.
    pub received: usize,
    pub is_exact: bool,
    /// Whether it has a [`Step::Copy`] that does not fit.
    pub truncates: bool,
    pub uses_staging: bool,
    /// Given if the plan only learns lengths. [`Planner::resume`] then makes the next from its scratch memory.
    pub sequel: Option<joined::Sequel>,
    /// What the model has chosen, for the log.
    pub choices: Vec<model::Choice>,
    /// The peers whose staging buffers are mapped after the last step, and the peers that have been told of this
    /// rank's.
    staging_owners: Vec<Peer>,
    told: Vec<Peer>,
    /// The end of the scratch memory that is in use.
    allocated: usize,
    /// The set that new transfers join, the one that the steps have last switched to, and a bit for each with transfers.
    set: usize,
    switched_to: usize,
    in_flight: u32,
}

impl Plan {
    /// Empties the plan and keeps its memory.
    pub fn clear(&mut self) {
        self.steps.clear();
        self.constants.clear();
        self.choices.clear();
        self.scratch = 0;
        self.received = 0;
        self.is_exact = false;
        self.truncates = false;
        self.uses_staging = false;
        self.sequel = None;
        self.allocated = 0;
        self.set = 0;
        self.switched_to = 0;
        self.in_flight = 0;
    }

    /// Notes the choice for the log, and gives its algorithm.
    fn adopt(&mut self, choice: model::Choice) -> model::Algorithm {
        self.choices.push(choice);
        choice.algorithm
    }

    fn temp(&mut self, len: usize) -> Span {
        let offset = self.allocated.next_multiple_of(64);
        self.allocated = offset + len;
        self.scratch = self.scratch.max(self.allocated);
        Span { area: Area::Scratch, offset, len }
    }

    /// Scratch memory that holds `bytes` from the start. Call it before any [`Self::temp`].
    fn constant(&mut self, bytes: &[u8]) -> Span {
        debug_assert_eq!(self.allocated, self.constants.len());
        let offset = self.constants.len();
        self.constants.extend(bytes);
        self.allocated = self.constants.len();
        self.scratch = self.allocated;
        Span { area: Area::Scratch, offset, len: bytes.len() }
    }

    fn push_in_set(&mut self, step: Step) {
        if self.switched_to != self.set {
            self.switched_to = self.set;
            self.steps.push(Step::Switch(self.set));
        }
        self.steps.push(step);
    }

    fn start(&mut self, transfer: Step) {
        self.push_in_set(transfer);
        self.in_flight |= 1 << self.set;
    }

    fn send(&mut self, peer: Peer, span: Span) {
        if span.len > 0 {
            self.start(Step::Send(peer, span));
        }
    }

    fn recv(&mut self, peer: Peer, span: Span) {
        if span.len > 0 {
            self.received += span.len;
            self.start(Step::Recv(peer, span));
        }
    }

    /// Sends to and receives from `peer`, and waits for both.
    fn exchange(&mut self, peer: Peer, out: Span, back: Span) {
        self.recv(peer, back);
        self.send(peer, out);
        self.wait();
    }

    fn signal(&mut self, peer: Peer) {
        self.start(Step::Send(peer, Span::NOTHING));
    }

    fn await_signal(&mut self, peer: Peer) {
        self.start(Step::Recv(peer, Span::NOTHING));
        self.wait();
    }

    fn wait(&mut self) {
        if self.in_flight & 1 << self.set != 0 {
            self.in_flight &= !(1 << self.set);
            self.push_in_set(Step::Wait);
        }
    }

    fn copy(&mut self, from: Span, to: Span) {
        if from.len > 0 && from != to {
            self.steps.push(Step::Copy { from, to });
            self.truncates |= from.len > to.len;
        }
    }

    /// Copies `spans` one after the other into `packed`.
    fn pack(&mut self, spans: impl IntoIterator<Item = Span>, mut packed: Span) {
        for run in runs(spans) {
            self.copy(run, packed.take(run.len));
        }
    }

    fn unpack(&mut self, mut packed: Span, spans: impl IntoIterator<Item = Span>) {
        for run in runs(spans) {
            self.copy(packed.take(run.len), run);
        }
    }

    fn combine(&mut self, left: Span, right: Span, into: Span) {
        if into.len > 0 {
            self.steps.push(Step::Combine { left, right, into });
        }
    }
}

/// Gives the span of a rank.
type BlockOf<'a> = &'a dyn Fn(usize) -> Span;

/// One span for each rank.
#[derive(Clone, Copy)]
enum Blocks<'a> {
    /// Consecutive pieces of this length.
    Even(Span, usize),
    /// Consecutive pieces between these offsets, of which there is one more than ranks.
    Cut(Span, &'a [usize]),
    /// Whole elements of this length, shared out among this many ranks as evenly as they can be.
    Shared(Span, usize, usize),
    Inputs(&'a [usize]),
    Outputs(&'a [usize]),
}

impl Blocks<'_> {
    fn get(self, rank: usize) -> Span {
        match self {
            Self::Inputs(lens) => Span { area: Area::Input(rank as u32), offset: 0, len: lens[rank] },
            Self::Outputs(lens) => Span { area: Area::Output(rank as u32), offset: 0, len: lens[rank] },
            _ => self.run(rank, rank + 1),
        }
    }

    /// The blocks of ranks `first..end` as one span. They must be consecutive.
    fn run(self, first: usize, end: usize) -> Span {
        match self {
            Self::Even(whole, each) => whole.between(first * each, end * each),
            Self::Cut(whole, cuts) => whole.between(cuts[first], cuts[end]),
            Self::Shared(whole, unit, ranks) => {
                let count = whole.len / unit;
                let cut = |rank: usize| (count / ranks * rank + rank.min(count % ranks)) * unit;
                whole.between(cut(first), cut(end))
            }
            _ => unreachable!("these blocks are not consecutive"),
        }
    }
}

/// `spans` without the empty ones, and with those that follow each other in one area as one.
fn runs(spans: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut runs = Vec::<Span>::new();
    for span in spans.into_iter().filter(|span| span.len > 0) {
        match runs.last_mut() {
            Some(last) if last.area == span.area && last.offset + last.len == span.offset => last.len += span.len,
            _ => runs.push(span),
        }
    }
    runs
}

/// The offsets at which consecutive blocks start, and their total.
fn cuts(lens: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let ends = lens.into_iter().scan(0, |end, len| {
        *end += len;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

/// 1, 2, 4 and so on, below `limit`.
fn doublings(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..limit.next_power_of_two().ilog2()).map(|shift| 1 << shift)
}
