//! The locks that make operations on one target atomic. Those on different cache lines seldom take the same one.
//!
//! An operation within one line takes that line's stripe. Any other takes the lock of the whole target, and then waits until
//! no stripe is held.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use rustix::process::Pid;

use crate::bootstrap::Name;
use crate::os::sync::Padded;
use crate::os::{self, ForkSafeMutex};

const LINE: usize = 64;
/// The stripes repeat within a page, so every process finds the same one for a byte, wherever it has mapped that.
const STRIPES: usize = 16;

#[derive(Default)]
#[repr(C)]
pub struct Spinlocks {
    whole: Padded<AtomicU32>,
    stripes: [Padded<AtomicU32>; STRIPES],
}

/// What this process stores in a lock that it holds.
static OWN: AtomicU32 = AtomicU32::new(1);
/// The processes whose locks may have to be broken, by what they store.
static HOLDERS: ForkSafeMutex<BTreeMap<u32, Holder>> = ForkSafeMutex::new(BTreeMap::new());

enum Holder {
    Dead,
    /// Nothing announces its death to a thread that spins.
    OfOtherJob(Pid),
}

fn mark_of(name: Name) -> u32 {
    (name % u64::from(u32::MAX)) as u32 + 1
}

/// Call it before the first lock is taken.
pub fn set_own_name(name: Name) {
    OWN.store(mark_of(name), Relaxed);
}

pub fn break_locks_of(name: Name) {
    HOLDERS.lock().insert(mark_of(name), Holder::Dead);
}

/// Has the locks of another job's process broken once that has ended.
pub(super) fn watch(name: Name, pid: Pid) {
    HOLDERS.lock().insert(mark_of(name), Holder::OfOtherJob(pid));
}

fn has_died(mark: u32) -> bool {
    match HOLDERS.lock().get(&mark) {
        Some(Holder::Dead) => true,
        Some(&Holder::OfOtherJob(pid)) => os::has_ended(pid),
        None => false,
    }
}

#[inline(always)]
fn acquire(lock: &AtomicU32) {
    while lock.compare_exchange(0, OWN.load(Relaxed), SeqCst, Relaxed).is_err() {
        await_release(lock);
    }
}

#[cold]
fn await_release(lock: &AtomicU32) {
    for tries in 0u64.. {
        match lock.load(Relaxed) {
            0 => return,
            _ if tries < 200 => std::hint::spin_loop(),
            holder if has_died(holder) => _ = lock.compare_exchange(holder, 0, Relaxed, Relaxed),
            _ => std::thread::yield_now(),
        }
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
            while stripe.load(SeqCst) != 0 {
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

#[test]
fn the_locks_of_the_dead_are_broken() {
    let (locks, mut child) = (Spinlocks::default(), std::process::Command::new("true").spawn().unwrap());
    watch(78, Pid::from_child(&child));
    child.wait().unwrap();
    break_locks_of(77);
    locks.whole.0.store(mark_of(77), Relaxed);
    locks.stripes[3].0.store(mark_of(78), Relaxed);
    locks.with_all(|| assert_eq!(locks.stripes[3].0.load(Relaxed), 0));
    watch(79, rustix::process::getpid());
    assert!(!has_died(mark_of(79)) && !has_died(mark_of(80)));
}
