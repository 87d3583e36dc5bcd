//! What one rank's checker tells another's.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::signature::Runs;
use crate::p2p::Messaging;
use crate::runtime::Cx;
use crate::transport::{MIN_PAYLOAD, Rank};

#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    /// With the context, source and tag of the message that follows.
    Message((u64, i32, i32), Sent),
    Collective(Meeting, Party),
    /// With the context of the window.
    Access(u64, Epoch, Access),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Sent {
    pub caller: String,
    pub data: Data,
    pub is_synchronous: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Data {
    pub types: Runs,
    pub len: usize,
}

/// Two ranks' parts in one collective, which the second compares.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Meeting {
    pub context: u64,
    /// The call's number on its communicator.
    pub number: u32,
    pub from: usize,
    /// Whether it is about a block that only these two know, and not about the call.
    pub is_of_block: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Party {
    /// The function, with its root and its operation.
    pub call: String,
    pub site: String,
    pub data: Option<Data>,
    /// A hash of the counts that all ranks must give alike.
    pub counts: u64,
    pub is_in_place: bool,
}

/// Accesses in one epoch are not ordered.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Epoch {
    /// After so many fences.
    Fenced(u32),
    /// The origin's access epoch of this number to the target.
    Started(u32),
    /// The last under locks before the collective with this context and number.
    Before(u64, u32),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Effect {
    Reads,
    Writes,
    ReadsAtomically,
    Updates,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Access {
    pub caller: String,
    pub origin: usize,
    pub effect: Effect,
    /// The number of its predefined type.
    pub element: u8,
    /// Its first runs, in bytes from the start of the window.
    pub runs: Vec<Range<usize>>,
}

/// A rank of another job may have no checker, and is told nothing.
pub(super) fn send(cx: &mut Cx, to: Rank, note: &Note) {
    let mut bytes = postcard::to_stdvec(note).expect("it is plain data");
    if (to as usize) < cx.setup().job.size && bytes.len() <= MIN_PAYLOAD {
        cx.p2p().send_note(to, &mut bytes);
    }
}
