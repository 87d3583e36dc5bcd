//! The lock around the library's state. It is biased: its favourite thread enters with plain loads and stores.
//!
//! Any other thread takes a mutex, withdraws the bias, and pays for both sides' fence with `membarrier`. The helper
//! gives the bias back when it leaves. A second application thread ends it for good.

use std::marker::PhantomData;
use std::sync::PoisonError;

use super::sync::Ordering::{Acquire, Relaxed, Release};
use super::sync::{self, AtomicU32, AtomicUsize, Mutex, MutexGuard, UnsafeCell};

const NOBODY: usize = 0;

pub struct Gate {
    /// The thread that needs no mutex. Only a holder of the mutex changes it.
    favourite: AtomicUsize,
    /// The one thread that has ever been the favourite, and so the only one to change `inside`.
    chosen: AtomicUsize,
    /// 1 while the favourite is inside without the mutex. Only that thread changes it.
    inside: AtomicU32,
    /// The threads that are trying to enter through the mutex.
    wanted: AtomicU32,
    mutex: Mutex<()>,
    /// The thread that holds it.
    owner: AtomicUsize,
    /// The mutex's guard, and the favourite to put back. It belongs to the holder of the mutex.
    held: UnsafeCell<Option<(MutexGuard<'static, ()>, usize)>>,
}

// SAFETY: only the thread that holds the mutex touches `held`, and the same thread empties it.
unsafe impl Sync for Gate {}

/// Proof that this thread is alone inside a gate. Hand it back to [`Gate::leave`].
#[must_use]
pub struct Pass {
    biased: bool,
    _this_thread: PhantomData<*mut ()>,
}

macro_rules! new_gate {
    ($($constness:ident)?) => {
        #[expect(clippy::new_without_default)]
        pub $($constness)? fn new() -> Self {
            Self {
                favourite: AtomicUsize::new(NOBODY),
                chosen: AtomicUsize::new(NOBODY),
                inside: AtomicU32::new(0),
                wanted: AtomicU32::new(0),
                mutex: Mutex::new(()),
                owner: AtomicUsize::new(NOBODY),
                held: UnsafeCell::new(None),
            }
        }
    };
}

impl Gate {
    #[cfg(not(all(loom, test)))]
    new_gate!(const);
    #[cfg(all(loom, test))]
    new_gate!();

    /// Enters as an application thread. `None` if it is inside already, as a signal handler may find it.
    #[inline(always)]
    pub fn enter(&'static self) -> Option<Pass> {
        self.try_enter().or_else(|| self.lock(false))
    }

    /// Enters if this thread is the favourite.
    #[inline(always)]
    pub fn try_enter(&self) -> Option<Pass> {
        let me = sync::thread_id();
        if self.favourite.load(Relaxed) != me || self.inside.load(Relaxed) == 1 {
            return None;
        }
        self.inside.store(1, Relaxed);
        sync::light_fence();
        if self.favourite.load(Acquire) != me {
            self.step_back();
            return None;
        }
        Some(Pass { biased: true, _this_thread: PhantomData })
    }

    /// As [`Self::enter`], but the bias comes back afterwards.
    pub fn visit(&'static self) -> Option<Pass> {
        self.lock(true)
    }

    #[inline(never)]
    fn lock(&'static self, visiting: bool) -> Option<Pass> {
        let me = sync::thread_id();
        if self.owner.load(Relaxed) == me || self.chosen.load(Relaxed) == me && self.inside.load(Relaxed) == 1 {
            return None;
        }
        self.wanted.fetch_add(1, Relaxed);
        let guard = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        self.owner.store(me, Relaxed);
        let mut favourite = self.favourite.load(Relaxed);
        if favourite != NOBODY && favourite != me {
            self.favourite.store(NOBODY, Relaxed);
            sync::fence_threads();
            while self.inside.load(Acquire) == 1 {
                sync::wait_while(&self.inside, 1, None);
            }
            favourite = if visiting { favourite } else { NOBODY };
        }
        self.wanted.fetch_sub(1, Relaxed);
        // SAFETY: this thread holds the mutex.
        self.held.with_mut(|held| unsafe { *held = Some((guard, favourite)) });
        Some(Pass { biased: false, _this_thread: PhantomData })
    }

    /// Makes the calling thread the favourite from when it leaves. The heavy fences must be registered. Call it once.
    pub fn favour_me(&self, pass: &Pass) {
        assert!(!pass.biased);
        self.chosen.store(sync::thread_id(), Relaxed);
        // SAFETY: a pass without the bias holds the mutex.
        self.held.with_mut(|held| unsafe { (*held).as_mut().expect("held").1 = sync::thread_id() });
    }

    /// # Safety
    /// `pass` came from this gate, and is overwritten or dropped before any other use.
    #[inline(always)]
    pub unsafe fn leave(&self, pass: &Pass) {
        if pass.biased {
            self.inside.store(0, Release);
            sync::light_fence();
            if self.favourite.load(Relaxed) == NOBODY {
                self.step_back();
            }
        } else {
            self.unlock();
        }
    }

    #[cold]
    fn step_back(&self) {
        self.inside.store(0, Release);
        sync::wake_all(&self.inside);
    }

    #[inline(never)]
    fn unlock(&self) {
        // SAFETY: this thread holds the mutex.
        let (guard, favourite) = self.held.with_mut(|held| unsafe { (*held).take() }).expect("held");
        self.favourite.store(favourite, Release);
        self.owner.store(NOBODY, Relaxed);
        drop(guard);
    }

    /// Whether another thread waits to get in.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.wanted.load(Relaxed) > 0
    }
}

#[cfg(all(loom, test))]
mod interleavings {
    use super::*;

    struct Counter(Gate, UnsafeCell<u32>);

    // SAFETY: the gate guards the cell, which is what the model checks.
    unsafe impl Sync for Counter {}

    impl Counter {
        fn add(&'static self, enter: fn(&'static Gate) -> Option<Pass>) -> u32 {
            let pass = enter(&self.0).unwrap();
            assert!(enter(&self.0).is_none());
            // SAFETY: the pass is this gate's, and is held during the access.
            unsafe {
                let count = self.1.with_mut(|count| std::mem::replace(&mut *count, *count + 1));
                self.0.leave(&pass);
                count
            }
        }
    }

    #[test]
    fn the_application_and_another_thread_hand_over() {
        for other in [Gate::visit, Gate::enter] {
            loom::model(move || {
                let counter: &Counter = Box::leak(Box::new(Counter(Gate::new(), UnsafeCell::new(0))));
                let pass = counter.0.enter().unwrap();
                counter.0.favour_me(&pass);
                // SAFETY: the pass is this gate's.
                unsafe { counter.0.leave(&pass) };
                let thread = loom::thread::spawn(move || counter.add(other));
                counter.add(Gate::enter);
                counter.add(Gate::enter);
                thread.join().unwrap();
                assert_eq!(counter.add(Gate::enter), 3);
            });
        }
    }
}
