//! Locks that a forked child may take. `fork` waits until no other thread holds one, since the child lacks those threads.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// A thread reads it while it holds any such lock, and the forking thread writes it.
static GATE: RwLock<()> = RwLock::new(());

thread_local! {
    /// How many [`NoFork`]s and [`Forking`]s this thread has. Only the first takes the gate.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Holds off the forks of other threads. Meanwhile, take no lock of the objects or of an endpoint, and do not call the program.
pub struct NoFork(#[expect(dead_code, reason = "only dropped")] Option<RwLockReadGuard<'static, ()>>, Depth);

/// Keeps all other threads out of every [`NoFork`], from before a fork until after it.
pub struct Forking(#[expect(dead_code, reason = "only dropped")] Option<RwLockWriteGuard<'static, ()>>, Depth);

struct Depth(PhantomData<*const ()>);

impl Depth {
    /// Also tells whether it is the outermost.
    fn enter() -> (Self, bool) {
        (Self(PhantomData), DEPTH.replace(DEPTH.get() + 1) == 0)
    }
}

impl Drop for Depth {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

impl NoFork {
    pub fn begin() -> Self {
        let (depth, is_outermost) = Depth::enter();
        Self(is_outermost.then(|| GATE.read().unwrap_or_else(PoisonError::into_inner)), depth)
    }
}

impl Forking {
    /// It waits for nobody if a signal handler forks while its own thread holds such a lock.
    pub fn begin() -> Self {
        let (depth, is_outermost) = Depth::enter();
        Self(is_outermost.then(|| GATE.write().unwrap_or_else(PoisonError::into_inner)), depth)
    }
}

/// A mutex that no other thread holds at a fork. The rules of [`NoFork`] apply to its holder.
#[derive(Default)]
pub struct ForkSafeMutex<T>(Mutex<T>);

pub struct ForkSafeGuard<'a, T> {
    guard: MutexGuard<'a, T>,
    _no_fork: NoFork,
}

impl<T> ForkSafeMutex<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> ForkSafeGuard<'_, T> {
        let no_fork = NoFork::begin();
        ForkSafeGuard { guard: self.0.lock().unwrap_or_else(PoisonError::into_inner), _no_fork: no_fork }
    }
}

impl<T> Deref for ForkSafeGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for ForkSafeGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_fork_finds_nested_locks_free() {
        let (outer, inner) = (ForkSafeMutex::new(0), ForkSafeMutex::new(0));
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| {
                for _ in 0..20_000 {
                    let mut count = outer.lock();
                    *count += 1;
                    *inner.lock() += 1;
                }
            });
            while !worker.is_finished() {
                let _forking = Forking::begin();
                assert_eq!(*outer.0.try_lock().unwrap(), *inner.lock());
            }
        });
        assert_eq!(*inner.lock(), 20_000);
    }
}
