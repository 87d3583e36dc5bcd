//! A lock that is biased to whichever thread uses it. That thread enters with ordinary loads and stores.
//!
//! Any other thread takes a mutex, revokes the bias, and pays for both sides' fence with `membarrier`. A thread earns the
//! bias by entering many times in a row, and more times after each revocation. A visitor only suspends the
//! bias, which its thread gets back when it next enters. So a thread that stays outside is interrupted once at most, and
//! not at all if it has been a visitor itself since it left.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::sync::Ordering::{Acquire, Relaxed, Release};
use super::sync::{self, AtomicU32, AtomicUsize, Mutex, MutexGuard, Padded, UnsafeCell};

/// No thread, and the slot that no thread has.
const NOBODY: usize = 0;
/// What a slot holds while its thread is inside without the mutex. No thread has this id.
const INSIDE: usize = 1;
/// One more than the threads that can ever have the bias. A new thread usually has the id of one that has ended.
const THREAD_SLOTS: usize = if cfg!(loom) { 3 } else { 512 };
/// The consecutive entries that earn a thread the bias at first. A revocation costs microseconds, so each doubles this.
const INITIAL_BIAS_THRESHOLD: u32 = if cfg!(loom) { 0 } else { 16 };
/// The limit of that doubling.
const MAX_BIAS_THRESHOLD: u32 = if cfg!(loom) { 1 } else { 4096 };

/// What the holder of the mutex knows about the bias.
struct Policy {
    /// The last thread to take the mutex.
    last: usize,
    /// How many times in a row `last` has taken it again.
    repeats: u32,
    /// The value of `repeats` that earns the bias.
    threshold: u32,
    /// Whether the holder is a visitor.
    is_visit: bool,
}

#[repr(C, align(128))]
pub struct BiasedLock<T> {
    /// The thread that each slot belongs to. They are taken from the last down, which lies next to what follows.
    threads: [AtomicUsize; THREAD_SLOTS],
    /// Each slot holds its thread's id, or [`INSIDE`] while that thread is in the lock. A thread that has lost the bias
    /// may still be about to store `INSIDE`, so no two threads share a slot. Only its own thread writes a slot, and the
    /// padding keeps the slots off the cache lines that other threads read.
    slots: Padded<[AtomicUsize; THREAD_SLOTS]>,
    /// The slot of the thread that needs no mutex. Only a holder of the mutex changes it.
    biased: AtomicUsize,
    /// The slot of the thread that has the bias, even while that is suspended.
    entitled: AtomicUsize,
    /// The threads that are trying to enter through the mutex.
    wanted: AtomicU32,
    /// How often a thread that has lost the bias has left.
    departures: AtomicU32,
    /// The thread that holds the mutex.
    owner: AtomicUsize,
    mutex: Mutex<Policy>,
    /// The mutex's guard. It belongs to the holder of the mutex.
    held: UnsafeCell<Option<MutexGuard<'static, Policy>>>,
    value: std::cell::UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value. Only the holder of the mutex touches `held`, and it empties it again.
unsafe impl<T: Send> Sync for BiasedLock<T> {}
// SAFETY: `held` is empty unless the lock is borrowed for ever.
unsafe impl<T: Send> Send for BiasedLock<T> {}

/// A thread's stay inside a lock.
pub struct Guard<T: 'static> {
    lock: &'static BiasedLock<T>,
    /// `None` if it holds the mutex.
    slot: Option<&'static AtomicUsize>,
    _this_thread: PhantomData<*mut ()>,
}

impl<T> BiasedLock<T> {
    pub fn new(value: T) -> Self {
        let nobody = || std::array::from_fn(|_| AtomicUsize::new(NOBODY));
        Self {
            biased: AtomicUsize::new(NOBODY),
            entitled: AtomicUsize::new(NOBODY),
            wanted: AtomicU32::new(0),
            departures: AtomicU32::new(0),
            owner: AtomicUsize::new(NOBODY),
            threads: nobody(),
            slots: Padded(nobody()),
            mutex: Mutex::new(Policy { last: NOBODY, repeats: 0, threshold: INITIAL_BIAS_THRESHOLD, is_visit: false }),
            held: UnsafeCell::new(None),
            value: std::cell::UnsafeCell::new(value),
        }
    }

    /// `None` if this thread is inside already, as a signal handler may find it.
    #[inline(always)]
    pub fn lock(&'static self) -> Option<Guard<T>> {
        self.lock_if_biased().or_else(|| self.take_mutex(false).then(|| self.guard(None)))
    }

    /// As [`Self::lock`], but it neither earns the bias nor takes it away for good.
    pub fn visit(&'static self) -> Option<Guard<T>> {
        self.lock_if_biased().or_else(|| self.take_mutex(true).then(|| self.guard(None)))
    }

    /// Suspends this thread's bias, so that the next visitor need not interrupt it. Call it from outside.
    pub fn expect_visitor(&'static self) {
        if self.biased.load(Relaxed) != NOBODY && self.is_biased_to_caller() && self.take_mutex(true) {
            self.release_mutex();
        }
    }

    /// Enters before a fork. It takes the mutex even with the bias, so that no other thread has that at the fork.
    pub fn lock_for_fork(&'static self) -> Option<Guard<T>> {
        self.take_mutex(true).then(|| self.guard(None))
    }

    /// Enters if this thread has the bias. It never waits.
    #[inline(always)]
    pub fn lock_if_biased(&'static self) -> Option<Guard<T>> {
        let biased = self.biased.load(Relaxed);
        // SAFETY: only `NOBODY` and what `slot_for` gives are ever stored there.
        let slot = unsafe { self.slots.0.get_unchecked(biased) };
        if slot.load(Relaxed) != sync::thread_id() {
            return None;
        }
        slot.store(INSIDE, Relaxed);
        sync::light_fence();
        if self.biased.load(Acquire) != biased {
            self.step_back(slot);
            return None;
        }
        Some(self.guard(Some(slot)))
    }

    #[inline(always)]
    fn guard(&'static self, slot: Option<&'static AtomicUsize>) -> Guard<T> {
        Guard { lock: self, slot, _this_thread: PhantomData }
    }

    pub fn is_biased_to_caller(&self) -> bool {
        self.threads[self.entitled.load(Relaxed)].load(Relaxed) == sync::thread_id()
    }

    /// Whether some thread is inside, as a hint.
    pub fn is_held(&self) -> bool {
        self.owner.load(Relaxed) != NOBODY || self.slots.0[self.biased.load(Relaxed)].load(Relaxed) == INSIDE
    }

    #[inline]
    pub fn is_held_by_caller(&self) -> bool {
        let me = sync::thread_id();
        self.owner.load(Relaxed) == me
            || self.slot_for(me).is_some_and(|slot| {
                self.slots.0[slot].load(Relaxed) == INSIDE && self.threads[slot].load(Relaxed) == me
            })
    }

    /// The slot that `thread` has, or else the first that is free.
    fn slot_for(&self, thread: usize) -> Option<usize> {
        (1..THREAD_SLOTS).rfind(|&slot| [thread, NOBODY].contains(&self.threads[slot].load(Relaxed)))
    }

    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    fn take_mutex(&'static self, visiting: bool) -> bool {
        if self.is_held_by_caller() {
            return false;
        }
        let me = sync::thread_id();
        self.wanted.fetch_add(1, Relaxed);
        let mut policy = sync::lock(&self.mutex);
        self.owner.store(me, Relaxed);
        policy.is_visit = visiting;
        let (biased, entitled) = (self.biased.swap(NOBODY, Relaxed), self.entitled.load(Relaxed));
        if entitled != NOBODY && self.threads[entitled].load(Relaxed) != me {
            if biased != NOBODY {
                self.await_leaving(&self.slots.0[biased]);
            }
            if !visiting {
                self.entitled.store(NOBODY, Relaxed);
                policy.threshold = (2 * policy.threshold).clamp(1, MAX_BIAS_THRESHOLD);
            }
        }
        self.wanted.fetch_sub(1, Relaxed);
        if !visiting {
            policy.repeats = if policy.last == me { policy.repeats.saturating_add(1) } else { 0 };
            policy.last = me;
            let earned =
                self.entitled.load(Relaxed) == NOBODY && policy.repeats >= policy.threshold && sync::has_heavy_fences();
            if earned && let Some(slot) = self.slot_for(me) {
                self.threads[slot].store(me, Relaxed);
                self.slots.0[slot].store(me, Relaxed);
                self.entitled.store(slot, Relaxed);
            }
        }
        // SAFETY: this thread holds the mutex.
        self.held.with_mut(|held| unsafe { *held = Some(policy) });
        true
    }

    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    fn release_mutex(&self) {
        // SAFETY: this thread holds the mutex.
        let policy = self.held.with_mut(|held| unsafe { (*held).take() }).expect("held");
        if !policy.is_visit {
            self.biased.store(self.entitled.load(Relaxed), Release);
        }
        self.owner.store(NOBODY, Relaxed);
    }

    /// Waits for the thread that has just lost the bias.
    fn await_leaving(&self, slot: &AtomicUsize) {
        sync::fence_threads();
        loop {
            let departures = self.departures.load(Acquire);
            if slot.load(Acquire) != INSIDE {
                return;
            }
            sync::wait_while(&self.departures, departures);
        }
    }

    #[cold]
    fn step_back(&self, slot: &AtomicUsize) {
        slot.store(sync::thread_id(), Release);
        self.departures.fetch_add(1, Release);
        sync::wake_all(&self.departures);
    }
}

impl<T> Guard<T> {
    /// Whether another thread waits to get in.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.lock.wanted.load(Relaxed) > 0
    }

    /// In a forked child, erases the traces of the threads that were about to enter. The guard is from
    /// [`BiasedLock::lock_for_fork`].
    pub fn forget_other_threads(&mut self) {
        self.lock.wanted.store(0, Relaxed);
        for (slot, thread) in self.lock.slots.0.iter().zip(&self.lock.threads) {
            slot.store(thread.load(Relaxed), Relaxed);
        }
    }

    /// Runs `work` outside the lock, and then enters again, as a visitor if `visiting`.
    pub fn unlocked<R>(&mut self, visiting: bool, work: impl FnOnce() -> R) -> R {
        /// Enters again even if `work` unwinds, so that the guard stays true.
        struct Return<'a, T: 'static>(&'a mut Guard<T>, bool);

        impl<T> Drop for Return<'_, T> {
            fn drop(&mut self) {
                let again = if self.1 { self.0.lock.visit() } else { self.0.lock.lock() };
                // Only `work` can have entered, and then it has kept its guard.
                let Some(again) = again else { std::process::abort() };
                std::mem::forget(std::mem::replace(self.0, again));
            }
        }

        self.leave();
        let _return = Return(self, visiting);
        work()
    }

    #[inline(always)]
    fn leave(&self) {
        let Some(slot) = self.slot else { return self.lock.release_mutex() };
        slot.store(sync::thread_id(), Release);
        sync::light_fence();
        if self.lock.biased.load(Relaxed) == NOBODY {
            self.lock.step_back(slot);
        }
    }
}

impl<T> Drop for Guard<T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.leave();
    }
}

impl<T> Deref for Guard<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the one guard that is inside.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_bias_follows_the_thread_and_nobody_enters_twice() {
        let lock: &BiasedLock<u32> = Box::leak(Box::new(BiasedLock::new(0)));
        let has_fences = sync::register_fences();
        let work = move || {
            (0..100).for_each(|_| *lock.lock().unwrap() += 1);
            assert_eq!(lock.is_biased_to_caller(), has_fences);
            let mut guard = lock.lock().unwrap();
            assert!(lock.is_held() && lock.lock().is_none() && lock.visit().is_none());
            guard.unlocked(false, || std::thread::spawn(|| *lock.visit().unwrap() += 1).join().unwrap());
            assert_eq!(lock.is_biased_to_caller(), has_fences);
        };
        work();
        std::thread::spawn(work).join().unwrap();
        assert!(!lock.is_biased_to_caller() && !lock.is_held());
        assert_eq!(*lock.lock().unwrap(), 202);
    }

    #[test]
    fn visitors_interrupt_a_thread_once_at_most() {
        let lock: &BiasedLock<u32> = Box::leak(Box::new(BiasedLock::new(0)));
        let has_fences = sync::register_fences();
        // A visitor that finds the bias in force fences every thread.
        let would_interrupt = || lock.biased.load(Relaxed) != NOBODY;
        (0..100).for_each(|_| *lock.lock().unwrap() += 1);
        assert_eq!(would_interrupt(), has_fences);
        std::thread::spawn(|| *lock.visit().unwrap() += 1).join().unwrap();
        assert!(!would_interrupt());
        drop(lock.lock());
        assert_eq!(lock.lock_if_biased().is_some(), has_fences);
        lock.expect_visitor();
        assert!(!would_interrupt() && lock.is_biased_to_caller() == has_fences);
    }

    #[test]
    fn each_of_hundreds_of_threads_can_earn_the_bias() {
        let lock: &BiasedLock<u32> = Box::leak(Box::new(BiasedLock::new(0)));
        let (has_fences, turn, all_alive) = (sync::register_fences(), Mutex::new(()), std::sync::Barrier::new(300));
        let work = || {
            let turn = turn.lock().unwrap();
            (0..=MAX_BIAS_THRESHOLD).for_each(|_| *lock.lock().unwrap() += 1);
            let is_biased = lock.is_biased_to_caller();
            drop(turn);
            all_alive.wait();
            assert_eq!(is_biased, has_fences);
        };
        std::thread::scope(|scope| (0..300).for_each(|_| _ = scope.spawn(work)));
    }

    #[test]
    fn a_forked_child_waits_for_no_other_thread() {
        let lock: &BiasedLock<u32> = Box::leak(Box::new(BiasedLock::new(0)));
        sync::register_fences();
        (0..100).for_each(|_| *lock.lock().unwrap() += 1);
        let mut guard = lock.lock_for_fork().unwrap();
        assert!(lock.mutex.try_lock().is_err());
        // One thread has queued for the mutex, and another has not yet seen that it has lost the bias.
        lock.wanted.store(1, Relaxed);
        lock.threads[2].store(8, Relaxed);
        lock.slots.0[2].store(INSIDE, Relaxed);
        guard.forget_other_threads();
        assert!(!guard.is_wanted() && lock.slots.0.iter().all(|slot| slot.load(Relaxed) != INSIDE));
    }
}

#[cfg(all(loom, test))]
mod interleavings {
    use super::*;

    type Counter = BiasedLock<UnsafeCell<u32>>;

    fn add(counter: &'static Counter, enter: fn(&'static Counter) -> Option<Guard<UnsafeCell<u32>>>) -> u32 {
        // SAFETY: the lock guards the cell, which is what the model checks.
        enter(counter).unwrap().with_mut(|count| unsafe { std::mem::replace(&mut *count, *count + 1) })
    }

    /// The other thread visits, or enters often enough to take the bias over, while the first keeps using it.
    #[test]
    fn the_bias_is_lent_and_changes_hands() {
        for (other, times) in [(Counter::visit as fn(_) -> _, 1), (Counter::lock, 3)] {
            let mut model = loom::model::Builder::new();
            model.preemption_bound = Some(3);
            model.check(move || {
                let counter: &Counter = Box::leak(Box::new(Counter::new(UnsafeCell::new(0))));
                add(counter, Counter::lock);
                let thread = loom::thread::spawn(move || (0..times).for_each(|_| _ = add(counter, other)));
                add(counter, Counter::lock);
                add(counter, Counter::lock);
                thread.join().unwrap();
                assert_eq!(add(counter, Counter::lock), 3 + times);
            });
        }
    }
}
