//! What the messages of a collective say about its call. Those of calls that differ therefore never match.

use super::plan::{Call, Root};
use crate::model::{Builtin, Comm, Series};
use crate::p2p::Envelope;

/// The code of an operation that the program has made, and of a call that has none.
const USER_OPERATION: u32 = 14;
const NO_OPERATION: u32 = 15;

/// The operation of a call.
#[derive(Clone, Copy)]
pub enum Operation {
    None,
    Builtin(Builtin),
    User,
}

/// A call's part of its envelopes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Label {
    /// The call's number in its series, its function and the series, in 23, 5 and 3 bits.
    pub tag: i32,
    /// The bits of the source that lie above any rank: as much of the root as fits, and then 4 for the operation.
    marks: i32,
}

/// The bits that a rank takes in a source. Both groups of an intercommunicator are numbered together.
#[inline(always)]
fn rank_bits(comm: &Comm) -> u32 {
    (comm.size() + comm.remote().map_or(0, |remote| remote.len())).ilog2() + 1
}

impl Label {
    /// Takes the next number of `series` for `call`.
    #[inline(always)]
    pub fn next(comm: &Comm, series: Series, call: &Call, operation: Operation) -> Self {
        let tag = comm.next_collective(series) << 8 | call.code() << 3 | series as u32;
        // The two groups of an intercommunicator name the root differently, and the root's may have no operation.
        let (root, operation) = match (call.root(), operation) {
            _ if comm.is_inter() => (0, NO_OPERATION),
            (root, operation) => (
                if let Some(Root::Rank(root)) = root { root as u32 } else { 0 },
                match operation {
                    Operation::None => NO_OPERATION,
                    Operation::Builtin(op) => op as u32,
                    Operation::User => USER_OPERATION,
                },
            ),
        };
        Self { tag: tag as i32 & i32::MAX, marks: ((root << 4 | operation) << rank_bits(comm)) as i32 & i32::MAX }
    }

    /// The label of a collective's envelope, and the number by which a plan knows its sender.
    pub fn of(comm: &Comm, envelope: Envelope) -> (Self, usize) {
        let source = envelope.source & ((1 << rank_bits(comm)) - 1);
        (Self { tag: envelope.tag, marks: envelope.source - source }, source as usize)
    }

    #[inline(always)]
    pub fn envelope(self, comm: &Comm, source: usize) -> Envelope {
        Envelope { context: comm.context() + Comm::COLLECTIVES, source: self.marks | source as i32, tag: self.tag }
    }

    #[inline(always)]
    pub(super) fn to_word(self) -> u64 {
        (self.marks as u64) << 32 | self.tag as u64
    }

    pub(super) fn from_word(word: u64) -> Self {
        Self { tag: word as i32, marks: (word >> 32) as i32 }
    }

    pub fn series(self) -> Series {
        Series::of_tag(self.tag)
    }

    /// How many calls of their series this one comes after `other`.
    pub fn distance_from(self, other: Self) -> i32 {
        ((self.tag >> 8) - (other.tag >> 8)) << 9 >> 9
    }

    /// Whether this rank has started the call with this label's series and number.
    pub fn has_started(self, comm: &Comm) -> bool {
        let next = Self { tag: (comm.started_collectives(self.series()) << 8) as i32 & i32::MAX, marks: 0 };
        next.distance_from(self) > 0
    }

    /// Such as `MPI_Ireduce with MPI_SUM and root 2`.
    pub fn describe(self, comm: &Comm) -> String {
        let (name, has_root) = Call::named(self.tag as u32 >> 3 & 31);
        let mut text = match self.series() {
            Series::Blocking => format!("MPI_{name}"),
            Series::Nonblocking => format!("MPI_I{}", name.to_lowercase()),
            Series::Persistent => format!("MPI_{name}_init"),
            Series::Internal => return "a call that makes or frees a communicator, a window or a file".into(),
            Series::Checked => return "a collective".into(),
            Series::Final => return "MPI_Finalize".into(),
        };
        let (marks, mut link) = ((self.marks >> rank_bits(comm)) as u32, "with");
        if marks & 15 != NO_OPERATION {
            let operation = Builtin::ALL.get(marks as usize & 15).map(|op| op.name().to_string());
            text += &format!(" with {}", operation.unwrap_or_else(|| "the program's own operation".into()));
            link = "and";
        }
        if has_root && !comm.is_inter() {
            let room = 27 - rank_bits(comm);
            let rest = if comm.size() > 1 << room { format!(" modulo {}", 1 << room) } else { String::new() };
            text += &format!(" {link} root {}{rest}", marks >> 4);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::Group;

    #[test]
    fn a_label_names_its_call_and_counts_around() {
        let of = |size| Comm::new(16, Arc::new(Group::range(0, size)), 1);
        let (comm, reduce) = (of(6), Call::Reduce { root: Root::Rank(5), len: 8 });
        let label = Label::next(&comm, Series::Nonblocking, &reduce, Operation::Builtin(Builtin::Sum));
        assert_eq!(Label::of(&comm, label.envelope(&comm, 5)), (label, 5));
        assert_eq!(label.describe(&comm), "MPI_Ireduce with MPI_SUM and root 5");
        assert!(label.has_started(&comm) && !label.has_started(&of(6)));

        let last = Label { tag: i32::MAX << 8 & i32::MAX | label.tag, ..label };
        assert_eq!([label.distance_from(last), last.distance_from(label)], [1, -1]);

        let (large, bcast) = (of(100_000), Call::Bcast { root: Root::Rank(1030), len: 8 });
        let label = Label::next(&large, Series::Persistent, &bcast, Operation::None);
        assert_eq!(label.describe(&large), "MPI_Bcast_init with root 6 modulo 1024");
    }
}
