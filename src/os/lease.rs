//! Ranges of memory that are known to keep their pages, so that their registrations can be kept.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};

use super::fork_lock::ForkSafeMutex;

/// No network registers less, so a shorter range gets no entry.
const SHORTEST: usize = 16 << 10;
/// A search looks at so many of the leases that begin before its range.
const SCAN: usize = 8;

/// By the start of the range and the lease's identity.
static LEASES: ForkSafeMutex<BTreeMap<(usize, usize), (usize, LeaseHolder)>> = ForkSafeMutex::new(BTreeMap::new());
static ENDED: AtomicU64 = AtomicU64::new(0);

/// A promise that a range stays mapped as it is, until this is dropped.
pub struct Lease(Option<(usize, Arc<()>)>);

/// One who relies on a [`Lease`].
#[derive(Clone)]
pub struct LeaseHolder(Weak<()>);

impl Lease {
    pub fn new(range: Range<usize>) -> Self {
        if range.len() < SHORTEST {
            return Self(None);
        }
        let token = Arc::new(());
        LEASES
            .lock()
            .insert((range.start, Arc::as_ptr(&token).addr()), (range.end, LeaseHolder(Arc::downgrade(&token))));
        Self(Some((range.start, token)))
    }

    pub fn covering(range: Range<usize>) -> Option<LeaseHolder> {
        let leases = LEASES.lock();
        let mut earlier = leases.range(..=(range.start, usize::MAX)).rev().take(SCAN).map(|(_, lease)| lease);
        earlier.find(|(end, _)| range.end <= *end).map(|(_, holder)| holder.clone())
    }

    /// How many leases have ended.
    #[inline]
    pub fn ended() -> u64 {
        ENDED.load(Acquire)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((start, token)) = self.0.take() {
            LEASES.lock().remove(&(start, Arc::as_ptr(&token).addr()));
            drop(token);
            ENDED.fetch_add(1, Release);
        }
    }
}

impl LeaseHolder {
    pub fn holds(&self) -> bool {
        self.0.strong_count() > 0
    }
}
