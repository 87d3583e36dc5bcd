//! An origin's record of its requests to one target.

use std::collections::VecDeque;

use crate::error::Error;
use crate::model::Buffer;
use crate::progress::RequestId;
use crate::transport::MIN_PAYLOAD;

/// The most bytes that go to a target before it has granted its lock. It has to store them.
const UNGRANTED_BYTES: usize = 64 << 10;

/// The most memory that requests may take up here while they wait for room, and at a target with replies that do.
pub(super) const QUEUED_BYTES: usize = 4 << 20;

/// What a reply of `len` bytes takes up at its target while it waits for room. A long one is not copied.
pub(super) fn weight(len: usize) -> usize {
    256 + if len <= MIN_PAYLOAD { len } else { 0 }
}

pub(super) struct Expected {
    pub into: Buffer<'static>,
    pub arrived: usize,
    pub request: Option<RequestId>,
    /// Whether its operation has failed, so that its bytes are dropped.
    pub is_abandoned: bool,
}

/// What this rank has asked of one target.
#[derive(Default)]
pub(super) struct Outbox {
    pub expected: VecDeque<Expected>,
    /// The sum of their weights.
    pub expected_bytes: usize,
    /// How many replies have come. A ticket is the count at which a reply will have.
    pub answered: u64,
    /// The tickets of the last lock, of the last reply that brings data, and of the last that is read as it goes out.
    pub lock_seq: u64,
    pub data_seq: u64,
    pub stream_seq: u64,
    pub ungranted_bytes: usize,
    /// Whether the last request gets no reply. Otherwise that reply confirms all before it.
    pub unconfirmed: bool,
    /// Whether the window lists the target as unsettled.
    pub listed: bool,
    pub error: Option<Error>,
}

impl Outbox {
    pub fn awaits_reply(&self) -> bool {
        !self.expected.is_empty()
    }

    #[inline]
    pub fn last_seq(&self) -> u64 {
        self.answered + self.expected.len() as u64
    }

    #[inline]
    pub fn has_answered(&self, seq: u64) -> bool {
        self.answered >= seq
    }

    #[inline]
    pub fn has_lock(&self) -> bool {
        self.has_answered(self.lock_seq)
    }

    /// Whether `len` more bytes may go out now.
    #[inline]
    pub fn admits(&self, len: usize) -> bool {
        (self.has_lock() || self.ungranted_bytes + len <= UNGRANTED_BYTES) && self.expected_bytes < QUEUED_BYTES
    }
}
