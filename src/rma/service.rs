//! A target's record of its origins, on the message path.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::locks::LockQueue;
use super::on_device::DeviceQueue;
use crate::model::{Buffer, Datatype};
use crate::transport::Header;

#[derive(Default)]
pub(super) struct Service {
    pub lock: LockQueue,
    pub granting: bool,
    /// Whether this rank waits for the others' `Fence`.
    pub is_fencing: bool,
    /// Whether some rank has entered that fence with requests that their targets may not have served.
    pub may_lag: bool,
    /// The requests of each origin that waits for the lock, or has gone on to the epoch after a fence.
    pub held_back: FxHashMap<usize, Vec<(Header, Vec<u8>)>>,
    /// Each origin's latest target datatype.
    pub types: FxHashMap<usize, Described>,
    /// For each origin, the offset of a request that lay outside the window and has not been reported.
    pub faults: FxHashMap<usize, u64>,
    /// Always empty. Its capacity holds the old bytes while a fetching request is served.
    pub fetched: Vec<u8>,
    pub device: DeviceQueue,
}

#[derive(Default)]
pub(super) struct Described {
    pub bytes: Vec<u8>,
    /// The count and the datatype, once all bytes have come.
    pub whole: Option<(usize, Arc<Datatype>)>,
    /// The offset at which it was last found in the window, and the memory there.
    pub placed: Option<(u64, Buffer<'static>)>,
}

impl Service {
    #[inline(always)]
    pub fn holds_nothing_back(&self) -> bool {
        self.held_back.is_empty()
    }
}
