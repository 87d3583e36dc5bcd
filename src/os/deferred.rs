//! Calls of the program's functions that have come up under a lock or on a thread of ours. The next MPI call to end makes them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::fork_lock::ForkSafeMutex;

static CALLS: ForkSafeMutex<Vec<Box<dyn FnOnce() + Send>>> = ForkSafeMutex::new(Vec::new());
static HAS_CALLS: AtomicBool = AtomicBool::new(false);

pub fn defer(call: impl FnOnce() + Send + 'static) {
    CALLS.lock().push(Box::new(call));
    HAS_CALLS.store(true, Release);
}

/// Call it with no lock held.
#[inline(always)]
pub fn run_deferred() {
    #[cold]
    fn run() {
        HAS_CALLS.swap(false, Acquire);
        let calls = std::mem::take(&mut *CALLS.lock());
        calls.into_iter().for_each(|call| call());
    }
    if HAS_CALLS.load(Relaxed) {
        run();
    }
}
