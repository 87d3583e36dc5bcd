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
mod flagged;
mod fuse;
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
mod sequel;
mod span;
mod staged;
mod team;
#[cfg(test)]
mod tests;
mod transpose;

pub use call::{Call, NO_LENS, Root};
pub use model::{Level, Tuning};
pub use neighbours::Neighbours;
pub use planner::{Form, Planner};
pub use span::{Area, Peer, Span};
use span::{BlockOf, Blocks, cuts, doublings, runs};
pub use team::Nodes;

/// The length of the notice at the start of a staging buffer, which gives the buffer's place and the call's length.
pub const NOTICE: usize = 64;
/// The most bytes that are posted at a time. A staging buffer has room for two such pieces after its notice.
pub const LONGEST_POST: usize = 512 << 10;

/// The most bytes in a flag.
pub const LONGEST_FLAG: usize = 32 << 10;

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
    /// A receive of the left or right operand of the [`Step::Fused`] with this index. Where the operands allow, it does that
    /// step's work as the bytes arrive.
    RecvFused {
        peer: Peer,
        combination: usize,
        is_left: bool,
    },
    /// A [`Step::Combine`], unless its receive has done it.
    Fused {
        left: Span,
        right: Span,
        into: Span,
    },
    /// Begins the next round of the flags.
    Round,
    /// Waits until this rank's flag has room for so many bytes.
    Claim(usize),
    /// Shows the others this rank's flag, with so many bytes.
    Raise(usize),
    /// Waits for the flag of a member of the node, which must have `len` bytes.
    Await {
        member: u32,
        len: usize,
    },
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
    pub uses_flags: bool,
    /// Given if the plan only learns lengths. [`Planner::resume`] then makes the next from its scratch memory.
    pub sequel: Option<sequel::Sequel>,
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
        self.uses_flags = false;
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
