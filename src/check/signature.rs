//! Type signatures: the sequence of predefined types in one element of a datatype.

use serde::{Deserialize, Serialize};

use crate::model::{Basic, Datatype, Form};
use crate::os::ForkSafeMutex;

/// A longer signature is not compared.
const MOST_RUNS: usize = 32;
const MOST_NESTING: usize = 32;
/// So many signatures of several runs are told apart.
const MOST_KNOWN: usize = 1024;

/// The signatures that have several runs. Their numbers follow those of the predefined types.
static KNOWN: ForkSafeMutex<Vec<Runs>> = ForkSafeMutex::new(Vec::new());

/// The number of a signature, which outlives its datatype. The default is that of `MPI_BYTE`, which matches any.
#[derive(Clone, Copy, Default)]
pub struct Signature(pub u32);

/// Predefined types by their numbers, each with its bytes in a row. It is empty if it matches any.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Runs(Vec<(u8, usize)>);

pub(super) fn basic(number: u8) -> Basic {
    Basic::ALL.get(usize::from(number)).copied().unwrap_or(Basic::Byte)
}

/// Programs use bytes for any data, and types that are stored alike for each other, and no MPI minds.
pub(super) fn are_alike(first: Basic, second: Basic) -> bool {
    let is_raw = |basic| matches!(basic, Basic::Byte | Basic::Packed);
    is_raw(first) || is_raw(second) || first.form() == second.form()
}

impl Signature {
    pub fn of(datatype: &Datatype) -> Self {
        if let Some(basic) = datatype.uniform().filter(|basic| !matches!(basic.form(), Form::Pair(..))) {
            return Self(basic as u32);
        }
        let mut runs = Runs::default();
        if runs.append(datatype, 1, 0).is_none() {
            return Self::default();
        }
        let mut known = KNOWN.lock();
        let index = known.iter().position(|other| *other == runs).unwrap_or(known.len());
        if index == MOST_KNOWN {
            return Self::default();
        }
        if index == known.len() {
            known.push(runs);
        }
        Self((Basic::ALL.len() + index) as u32)
    }

    pub(super) fn runs(self) -> Runs {
        match (self.0 as usize).checked_sub(Basic::ALL.len()) {
            Some(index) => KNOWN.lock()[index].clone(),
            None => Runs(vec![(self.0 as u8, usize::MAX)]),
        }
    }
}

impl Runs {
    fn push(&mut self, basic: Basic, len: usize) -> Option<()> {
        match self.0.last_mut() {
            Some(last) if last.0 == basic as u8 => last.1 += len,
            _ => self.0.push((basic as u8, len)),
        }
        if self.0.len() > MOST_RUNS {
            return None;
        }
        Some(())
    }

    fn append(&mut self, datatype: &Datatype, count: usize, nesting: usize) -> Option<()> {
        match datatype.uniform().map(|basic| (basic, basic.form())) {
            Some((_, Form::Pair(value, index))) if value == index => self.push(value, count * datatype.size()),
            Some((pair, Form::Pair(value, index))) => (0..count * datatype.size() / pair.size())
                .try_for_each(|_| self.push(value, value.size()).and(self.push(index, index.size()))),
            Some((basic, _)) => self.push(basic, count * datatype.size()),
            None if nesting == MOST_NESTING => None,
            None => (0..count)
                .try_for_each(|_| datatype.members().try_for_each(|(count, old)| self.append(old, count, nesting + 1))),
        }
    }

    /// The first place within `len` bytes at which elements of the two differ: its offset, and the two types.
    pub fn difference(&self, other: &Self, len: usize) -> Option<(usize, &'static str, &'static str)> {
        let (mut ours, mut theirs) = (self.0.iter().copied().cycle(), other.0.iter().copied().cycle());
        let (mut own, mut their, mut at) = (ours.next()?, theirs.next()?, 0);
        for _ in 0..2 * self.0.len() * other.0.len() {
            if at >= len {
                break;
            }
            if !are_alike(basic(own.0), basic(their.0)) {
                return Some((at, basic(own.0).name(), basic(their.0).name()));
            }
            let step = own.1.min(their.1);
            at = at.saturating_add(step);
            own = if own.1 == step { ours.next()? } else { (own.0, own.1 - step) };
            their = if their.1 == step { theirs.next()? } else { (their.0, their.1 - step) };
        }
        None
    }
}

#[test]
fn signatures_differ_only_where_their_types_do() {
    use crate::model::Recipe;

    let of = |basic| Signature::of(Datatype::basic(basic)).runs();
    let pairs = Datatype::new(Recipe::Contiguous { count: 3, old: Datatype::basic(Basic::DoubleInt).clone() }).unwrap();
    let pairs = Signature::of(&pairs).runs();
    assert_eq!(pairs.difference(&of(Basic::DoubleInt), 1000), None);
    assert_eq!(pairs.difference(&of(Basic::Double), 8), None);
    assert_eq!(pairs.difference(&of(Basic::Double), 12), Some((8, "MPI_INT", "MPI_DOUBLE")));
    assert_eq!(of(Basic::Int).difference(&of(Basic::Float), 4), Some((0, "MPI_INT", "MPI_FLOAT")));
    for other in [Basic::Integer, Basic::Packed, Basic::TwoInt] {
        assert_eq!(of(Basic::Int).difference(&of(other), 1000), None);
    }
}
