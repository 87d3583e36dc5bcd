//! An origin's record of its requests to one target.

use std::collections::VecDeque;

use super::packets::Access;
use crate::device::Writer;
use crate::error::Error;
use crate::model::Buffer;
use crate::progress::RequestId;
use crate::transport::Header;
use crate::transport::kind::GET;

/// The most data in one request, whatever the transport takes.
pub(super) const LONGEST_PIECE: usize = 64 << 10;

/// The most bytes that go to a target before it has granted its lock. It has to store them.
const UNGRANTED_BYTES: usize = 64 << 10;

/// The most memory that requests may take up here while they wait for room, and at a target with replies that do.
pub(super) const QUEUED_BYTES: usize = 4 << 20;

/// What the reply of `len` bytes to `request` takes up at its target while it waits for room. That of a long get is not
/// copied.
pub(super) fn weight(request: Header, len: usize) -> usize {
    let is_streamed = len > LONGEST_PIECE && request.kind() == GET && !Access::from(request).atomic;
    256 + if is_streamed { 0 } else { len }
}

pub(super) struct Expected {
    pub into: Buffer<'static>,
    /// The bytes that have come: in all, and in the replies to earlier pieces.
    pub arrived: usize,
    pub earlier: usize,
    pub weight: usize,
    pub writer: Writer,
    pub request: Option<RequestId>,
    /// Whether its operation has failed, so that its bytes are dropped.
    pub is_abandoned: bool,
}

/// What this rank has asked of one target.
#[derive(Default)]
pub(super) struct Outbox {
    pub expected: VecDeque<Expected>,
    /// The sum of the [`weight`]s of the expected replies.
    pub expected_bytes: usize,
    /// How many replies have come. Replies come in order, so a reply's sequence number is this count once it has come.
    pub answered: u64,
    /// The sequence numbers of three replies: to the last lock, the last that brings data, and the last that the target
    /// streams from its window.
    pub lock_seq: u64,
    pub data_seq: u64,
    pub stream_seq: u64,
    /// The sequence number of the reply which shows that the target has served all requests from before the last fence.
    pub fence_seq: u64,
    pub ungranted_bytes: usize,
    /// True if the last request gets no reply, so a flush must ask for one. A reply confirms all requests before it.
    pub unconfirmed: bool,
    /// Whether the target is in the window's `incomplete` list.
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
