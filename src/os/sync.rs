//! The primitives that the lock-free code is built on. Under `--cfg loom` they are the model checker's.

pub use imp::*;

/// Keeps its content apart from its neighbours. x86 prefetches cache lines in pairs, and some ARM lines are this long.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Padded<T>(pub T);

#[cfg(not(all(loom, test)))]
mod imp {
    use std::sync::atomic::AtomicBool;
    pub use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
    pub use std::sync::{Mutex, MutexGuard};

    use rustix::thread::{MembarrierCommand, futex, membarrier};

    /// A cell with the access methods that loom's has.
    #[derive(Default)]
    #[repr(transparent)]
    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub const fn new(value: T) -> Self {
            Self(std::cell::UnsafeCell::new(value))
        }

        #[inline(always)]
        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline(always)]
        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }

    /// The cheap half of an asymmetric fence. It is a full one against [`fence_threads`].
    #[inline(always)]
    pub fn light_fence() {
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
    }

    static HAS_HEAVY_FENCES: AtomicBool = AtomicBool::new(false);

    /// Asks for the heavy fence, and tells whether the kernel grants it.
    pub fn register_fences() -> bool {
        let granted = membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok();
        HAS_HEAVY_FENCES.store(granted, Ordering::Release);
        granted
    }

    pub fn has_heavy_fences() -> bool {
        #[cfg(test)]
        if crate::os::simulated::kernel().is_some() {
            return false;
        }
        HAS_HEAVY_FENCES.load(Ordering::Acquire)
    }

    /// A full fence in every thread of this process.
    pub fn fence_threads() {
        if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
            // A filter installed since registration refuses the call. No store stays buffered for this long.
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }

    pub fn yield_now() {
        #[cfg(test)]
        if let Some(kernel) = crate::os::simulated::kernel() {
            return kernel.yield_now();
        }
        std::thread::yield_now();
    }

    /// Locks `mutex`, whether or not a thread has panicked with it.
    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        // Only one simulated thread runs at a time, so none may block on another.
        #[cfg(test)]
        while crate::os::simulated::kernel().is_some()
            && matches!(mutex.try_lock(), Err(std::sync::TryLockError::WouldBlock))
        {
            yield_now();
        }
        mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Sleeps while `word` is `value`. It may return early.
    pub fn wait_while(word: &AtomicU32, value: u32) {
        let _ = futex::wait(word, futex::Flags::PRIVATE, value, None);
    }

    pub fn wake_all(word: &AtomicU32) {
        let _ = futex::wake(word, futex::Flags::PRIVATE, i32::MAX as u32);
    }

    /// Not 0, and different for threads that live at the same time.
    #[inline(always)]
    pub fn thread_id() -> usize {
        #[cfg(target_arch = "x86_64")]
        {
            let id;
            // SAFETY: the x86-64 ELF TLS ABI keeps the thread pointer's own value at `fs:0`.
            unsafe { std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, readonly, pure, preserves_flags)) };
            id
        }
        #[cfg(target_arch = "aarch64")]
        {
            let id;
            // SAFETY: the AArch64 ELF TLS ABI keeps the thread pointer in this register.
            unsafe {
                std::arch::asm!("mrs {}, tpidr_el0", out(reg) id, options(nostack, nomem, pure, preserves_flags))
            };
            id
        }
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        // SAFETY: the call has no precondition.
        unsafe {
            libc::pthread_self() as usize
        }
    }
}

#[cfg(all(loom, test))]
mod imp {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
    pub use loom::sync::{Mutex, MutexGuard};

    pub fn light_fence() {
        fence(Ordering::SeqCst);
    }

    pub fn has_heavy_fences() -> bool {
        true
    }

    pub fn fence_threads() {
        fence(Ordering::SeqCst);
    }

    pub use loom::thread::yield_now;

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    pub fn wait_while(_: &AtomicU32, _: u32) {
        loom::thread::yield_now();
    }

    pub fn wake_all(_: &AtomicU32) {}

    pub fn thread_id() -> usize {
        loom::thread_local!(static MARK: Box<u8> = Box::new(0));
        MARK.with(|mark| &raw const **mark as usize)
    }
}
