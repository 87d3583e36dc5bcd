//! The memory of a dynamic window, as the node's other ranks see it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Some of a dynamic window's attachments, as start and end, for origins to check against.
#[derive(Default)]
#[repr(transparent)]
pub struct Attachments([[AtomicU64; 2]; 16]);

impl Attachments {
    /// Publishes an attachment. Only the window's owner calls it. If the table is full, origins reach it by requests.
    pub(super) fn add(&self, start: u64, len: u64) {
        if let Some([first, end]) = self.0.iter().find(|[_, end]| end.load(Acquire) == 0) {
            first.store(start, Release);
            end.store(start + len, Release);
        }
    }

    pub(super) fn remove(&self, start: u64) {
        self.0.iter().filter(|[first, _]| first.load(Acquire) == start).for_each(|[_, end]| end.store(0, Release));
    }

    pub(super) fn hold(&self, start: u64, len: u64) -> bool {
        let holds = |[first, end]: &[AtomicU64; 2]| {
            let (known, first) = (end.load(Acquire), first.load(Acquire));
            // The owner may be reusing the entry, so check that it has not changed.
            first <= start && start.saturating_add(len) <= known && end.load(Acquire) == known
        };
        self.0.iter().any(holds)
    }
}
