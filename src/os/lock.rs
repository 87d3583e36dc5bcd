//! A lock that is biased to whichever thread uses it. That thread enters with plain loads and stores.
//!
//! Any other thread takes a mutex, revokes the bias, and pays for both sides' fence with `membarrier`. A thread earns the
//! bias by entering many times in a row, and more times after each revocation. A visitor hands the bias back.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;

use super::sync::Ordering::{Acquire, Relaxed, Release};
use super::sync::{self, AtomicU32, AtomicUsize, Mutex, MutexGuard, Padded, UnsafeCell};

const NOBODY: usize = 0;
/// How many different threads can ever have the bias. A new thread usually has the id of one that has ended.
const SEATS: usize = if cfg!(loom) { 2 } else { 32 };
/// The entries in a row that earn the bias after its first revocation, and at most. Each revocation costs microseconds.
const STREAKS: (u32, u32) = if cfg!(loom) { (1, 1) } else { (16, 4096) };

/// A thread that has lost the bias may still be about to say that it is inside, so no two threads share this word.
struct Seat {
    thread: AtomicUsize,
    /// 1 while that thread is inside without the mutex. Only it changes this.
    inside: AtomicU32,
}

/// What the holder of the mutex knows about the bias.
struct Policy {
    /// The last thread to take the mutex, how often in a row it has, and how often earns it the bias.
    last: usize,
    streak: u32,
    needed: u32,
    /// What `biased` becomes when the mutex is released.
    next: usize,
}

#[repr(C, align(128))]
pub struct BiasedLock<T> {
    /// The thread that needs no mutex, times `SEATS`, plus its seat. Only a holder of the mutex changes it.
    biased: AtomicUsize,
    /// The threads that are trying to enter through the mutex.
    wanted: AtomicU32,
    /// The thread that holds the mutex.
    owner: AtomicUsize,
    /// They lie apart from `biased`, which other threads read.
    seats: Padded<[Seat; SEATS]>,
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
    /// The word of its seat, or `None` if it holds the mutex.
    inside: Option<&'static AtomicU32>,
    _this_thread: PhantomData<*mut ()>,
}

macro_rules! new_lock {
    ($seats:expr, $($constness:ident)?) => {
        pub $($constness)? fn new(value: T) -> Self {
            Self {
                biased: AtomicUsize::new(NOBODY),
                wanted: AtomicU32::new(0),
                owner: AtomicUsize::new(NOBODY),
                seats: Padded($seats),
                mutex: Mutex::new(Policy { last: NOBODY, streak: 0, needed: 0, next: NOBODY }),
                held: UnsafeCell::new(None),
                value: std::cell::UnsafeCell::new(value),
            }
        }
    };
}

impl<T> BiasedLock<T> {
    #[cfg(not(all(loom, test)))]
    new_lock!([const { Seat { thread: AtomicUsize::new(NOBODY), inside: AtomicU32::new(0) } }; SEATS], const);
    #[cfg(all(loom, test))]
    new_lock!(std::array::from_fn(|_| Seat { thread: AtomicUsize::new(NOBODY), inside: AtomicU32::new(0) }),);

    /// `None` if this thread is inside already, as a signal handler may find it.
    #[inline(always)]
    pub fn lock(&'static self) -> Option<Guard<T>> {
        self.lock_if_biased().or_else(|| self.take_mutex(false).then(|| self.guard(None)))
    }

    /// As [`Self::lock`], but it neither earns the bias nor takes it away for good.
    pub fn visit(&'static self) -> Option<Guard<T>> {
        self.lock_if_biased().or_else(|| self.take_mutex(true).then(|| self.guard(None)))
    }

    /// Enters if this thread has the bias. It never waits.
    #[inline(always)]
    pub fn lock_if_biased(&'static self) -> Option<Guard<T>> {
        let biased = self.biased.load(Relaxed);
        let inside = &self.seats.0[biased % SEATS].inside;
        if biased / SEATS != sync::thread_id() || inside.load(Relaxed) == 1 {
            return None;
        }
        inside.store(1, Relaxed);
        sync::light_fence();
        if self.biased.load(Acquire) != biased {
            step_back(inside);
            return None;
        }
        Some(self.guard(Some(inside)))
    }

    #[inline(always)]
    fn guard(&'static self, inside: Option<&'static AtomicU32>) -> Guard<T> {
        Guard { lock: self, inside, _this_thread: PhantomData }
    }

    pub fn is_biased_to_caller(&self) -> bool {
        self.biased.load(Relaxed) / SEATS == sync::thread_id()
    }

    pub fn is_held_by_caller(&self) -> bool {
        let me = sync::thread_id();
        let seats = self.seats.0.iter().take_while(|seat| seat.thread.load(Relaxed) != NOBODY);
        self.owner.load(Relaxed) == me
            || seats.filter(|seat| seat.thread.load(Relaxed) == me).any(|seat| seat.inside.load(Relaxed) == 1)
    }

    fn seat_of(&self, thread: usize) -> Option<usize> {
        self.seats.0.iter().position(|seat| seat.thread.load(Relaxed) == thread)
    }

    #[inline(never)]
    fn take_mutex(&'static self, visiting: bool) -> bool {
        if self.is_held_by_caller() {
            return false;
        }
        let me = sync::thread_id();
        self.wanted.fetch_add(1, Relaxed);
        let mut policy = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        self.owner.store(me, Relaxed);
        policy.next = self.biased.swap(NOBODY, Relaxed);
        if policy.next != NOBODY && policy.next / SEATS != me {
            await_leaving(&self.seats.0[policy.next % SEATS].inside);
            if !visiting {
                (policy.next, policy.needed) = (NOBODY, (2 * policy.needed).clamp(STREAKS.0, STREAKS.1));
            }
        }
        self.wanted.fetch_sub(1, Relaxed);
        if !visiting {
            (policy.last, policy.streak) = (me, if policy.last == me { policy.streak.saturating_add(1) } else { 0 });
            let earned = policy.next == NOBODY && policy.streak >= policy.needed && sync::has_heavy_fences();
            if let Some(seat) = earned.then(|| self.seat_of(me).or_else(|| self.seat_of(NOBODY))).flatten() {
                self.seats.0[seat].thread.store(me, Relaxed);
                policy.next = me * SEATS + seat;
            }
        }
        // SAFETY: this thread holds the mutex.
        self.held.with_mut(|held| unsafe { *held = Some(policy) });
        true
    }

    #[inline(never)]
    fn release_mutex(&self) {
        // SAFETY: this thread holds the mutex.
        let policy = self.held.with_mut(|held| unsafe { (*held).take() }).expect("held");
        self.biased.store(policy.next, Release);
        self.owner.store(NOBODY, Relaxed);
    }
}

/// Waits for the thread that has just lost the bias.
fn await_leaving(inside: &AtomicU32) {
    sync::fence_threads();
    while inside.load(Acquire) == 1 {
        sync::wait_while(inside, 1, None);
    }
}

#[cold]
fn step_back(inside: &AtomicU32) {
    inside.store(0, Release);
    sync::wake_all(inside);
}

impl<T> Guard<T> {
    /// Whether another thread waits to get in.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.lock.wanted.load(Relaxed) > 0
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
        let Some(inside) = self.inside else { return self.lock.release_mutex() };
        inside.store(0, Release);
        sync::light_fence();
        if self.lock.biased.load(Relaxed) == NOBODY {
            step_back(inside);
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
        static LOCK: BiasedLock<u32> = BiasedLock::new(0);
        let has_fences = sync::register_fences();
        let work = move || {
            (0..100).for_each(|_| *LOCK.lock().unwrap() += 1);
            assert_eq!(LOCK.is_biased_to_caller(), has_fences);
            let mut guard = LOCK.lock().unwrap();
            assert!(LOCK.lock().is_none() && LOCK.visit().is_none());
            guard.unlocked(false, || std::thread::spawn(|| *LOCK.visit().unwrap() += 1).join().unwrap());
            assert_eq!(LOCK.is_biased_to_caller(), has_fences);
        };
        work();
        std::thread::spawn(work).join().unwrap();
        assert!(!LOCK.is_biased_to_caller());
        assert_eq!(*LOCK.lock().unwrap(), 202);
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
