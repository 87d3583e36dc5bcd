//! The locks that make operations on one target atomic. Those on different cache lines seldom take the same one.
//!
//! An operation within one line takes that line's stripe. Any other takes the lock of the whole target, and then waits until
//! no stripe is held.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use crate::os::sync::Padded;

const LINE: usize = 64;
/// The stripes repeat within a page, so every process finds the same one for a byte, wherever it has mapped that.
const STRIPES: usize = 16;

#[derive(Default)]
#[repr(C)]
pub struct Spinlocks {
    whole: Padded<AtomicU32>,
    stripes: [Padded<AtomicU32>; STRIPES],
}

#[inline(always)]
fn acquire(lock: &AtomicU32) {
    while lock.swap(1, SeqCst) == 1 {
        await_release(lock);
    }
}

#[cold]
fn await_release(lock: &AtomicU32) {
    for tries in 0u64.. {
        if lock.load(Relaxed) == 0 {
            return;
        }
        if tries < 200 { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

impl Spinlocks {
    /// Runs `work`, which touches the `len` bytes at `address`. It must be short, and must not wait.
    #[inline(always)]
    pub fn with(&self, address: usize, len: usize, work: impl FnOnce()) {
        let lock = if address % LINE + len <= LINE { self.acquire_stripe(address) } else { self.acquire_whole() };
        work();
        lock.store(0, Release);
    }

    /// Runs `work`, which may touch any of the target's bytes.
    pub fn with_all(&self, work: impl FnOnce()) {
        self.with(0, LINE + 1, work);
    }

    #[inline(always)]
    fn acquire_stripe(&self, address: usize) -> &AtomicU32 {
        let stripe = &self.stripes[address / LINE % STRIPES].0;
        acquire(stripe);
        if self.whole.0.load(SeqCst) == 0 { stripe } else { self.give_way(stripe) }
    }

    /// Queues for the whole target, so that a series of long operations cannot keep this one out.
    #[cold]
    fn give_way(&self, stripe: &AtomicU32) -> &AtomicU32 {
        stripe.store(0, Release);
        self.acquire_whole()
    }

    #[inline(never)]
    fn acquire_whole(&self) -> &AtomicU32 {
        acquire(&self.whole.0);
        for Padded(stripe) in &self.stripes {
            while stripe.load(SeqCst) == 1 {
                await_release(stripe);
            }
        }
        &self.whole.0
    }
}

#[test]
fn short_and_long_operations_exclude_each_other_where_they_overlap() {
    let (locks, counters) = (Spinlocks::default(), [const { AtomicU32::new(0) }; 2]);
    let add = |counter: &AtomicU32| counter.store(counter.load(Relaxed) + 1, Relaxed);
    std::thread::scope(|scope| {
        for line in [0, 0, 1] {
            let (locks, counter) = (&locks, &counters[line]);
            scope.spawn(move || (0..50_000).for_each(|_| locks.with(line * LINE, 4, || add(counter))));
        }
        (0..50_000).for_each(|_| locks.with(0, 2 * LINE, || counters.iter().for_each(add)));
    });
    assert_eq!(counters.each_ref().map(|counter| counter.load(Relaxed)), [150_000, 100_000]);
    // Operations on other lines do not wait.
    locks.with(0, 8, || locks.with(LINE, 8, || add(&counters[0])));
}
