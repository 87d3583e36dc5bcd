//! How a rank tells the others that its part in a collective has failed.
//!
//! It follows its plan to the end, so that nobody waits for it, but sends each message too long. The receive then fails
//! with truncation, and its rank does the same. So every rank whose result depends on the failed one gets an error.

use super::flags;
use super::label::Label;
use crate::error::{Class, Error};
use crate::model::{Basic, Buffer, Comm, Datatype, Recipe, Unit};

static ZEROS: [u8; 4096] = [0; _];

/// An oversized message to send in place of `len` bytes. The rank may be out of memory, so the message only repeats
/// some static zeros, which are never freed.
#[cold]
pub(super) fn oversized(len: usize) -> Buffer<'static> {
    let (count, old) = (len / ZEROS.len() + 1, Datatype::basic(Basic::Byte).clone());
    let repeated = Datatype::new(Recipe::Vector { count, block: ZEROS.len(), stride: 0, unit: Unit::Extents, old });
    // SAFETY: the datatype covers the static and nothing else, and a send only reads.
    unsafe { Buffer::new(ZEROS.as_ptr().cast_mut(), 1, &repeated.expect("a span's length fits a datatype")) }
        .part(0, len + 1)
}

/// The error for a flag of `rank` whose label and length are not those that are due.
#[cold]
pub(super) fn of_flag(comm: &Comm, (label, len): (Label, usize), rank: usize, found: (Label, usize)) -> Error {
    match found {
        (theirs, _) if theirs != label => mismatch(comm, label, rank, theirs),
        (_, flags::FAILED) => error!(Other, "the collective has failed on rank {rank}"),
        (_, theirs) => Error::new(
            if theirs > len { Class::Truncate } else { Class::Other },
            format_args!("{theirs} bytes came from rank {rank} where {len} were due: the ranks' counts do not match"),
        ),
    }
}

/// The error for a call that meets another of `rank`.
#[cold]
pub fn mismatch(comm: &Comm, own: Label, rank: usize, theirs: Label) -> Error {
    let later = if theirs.distance_from(own) > 0 { "has gone on to" } else { "has called" };
    let [own, theirs] = [own, theirs].map(|label| label.describe(comm));
    error!(Other, "the collectives do not match: this rank has called {own}, and rank {rank} {later} {theirs}")
}

/// Adds to a transfer's error that another rank's failure may have caused it.
#[cold]
pub(super) fn explain(error: Error) -> Error {
    if error.class() != Class::Truncate {
        return error;
    }
    error!(Truncate, "{error}: the ranks' calls or counts do not match, or the collective has failed on another rank")
}

#[test]
fn it_is_one_byte_too_long() {
    for len in [0, 4095, 4096, 100_000] {
        assert_eq!(oversized(len).packed().unwrap().region().to_vec(), vec![0; len + 1]);
    }
}
