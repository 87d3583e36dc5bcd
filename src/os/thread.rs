//! Clocks, and what the progress thread asks of the scheduler and the CPU.

use std::mem::MaybeUninit;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{io, ptr};

use rustix::time::{ClockId, clock_gettime};

#[cfg(test)]
thread_local!(static VIRTUAL_TIME: std::cell::Cell<Option<Duration>> = const { std::cell::Cell::new(None) });

/// Makes this thread a simulated rank, whose clock stands at `time`.
#[cfg(test)]
pub fn set_virtual_time(time: Duration) {
    VIRTUAL_TIME.set(Some(time));
}

#[cfg(test)]
pub fn virtual_time() -> Option<Duration> {
    VIRTUAL_TIME.get()
}

/// The time since boot, which all ranks of a host share.
#[inline]
pub fn now() -> Duration {
    #[cfg(test)]
    if let Some(time) = virtual_time() {
        return time;
    }
    let time = clock_gettime(ClockId::Monotonic);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn clock_resolution() -> Duration {
    let step = rustix::time::clock_getres(ClockId::Monotonic);
    Duration::new(step.tv_sec as u64, step.tv_nsec as u32)
}

/// How long the calling thread has run. It takes a system call.
pub fn cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The shortest sleep that the kernel offers.
pub fn nap() {
    let _ = rustix::thread::nanosleep(&rustix::time::Timespec { tv_sec: 0, tv_nsec: 1 });
}

/// Starts a thread that has no floating-point traps, and gets none of the program's signals.
pub fn spawn_quiet(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    with_signals_blocked(|| std::thread::Builder::new().name(name.into()).spawn(|| FloatMode::current().run(body)))
}

/// The threads that `work` starts receive no signals but those of their own faults. Were those blocked, the kernel would
/// end the process without calling the program's handler.
pub fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read. A new thread inherits the full mask.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS] {
            libc::sigdelset(all.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        result
    }
}

/// Since Linux 6.12, a thread with a short slice preempts a computing one when it wakes. Older kernels ignore it.
pub fn ask_for_short_slices() {
    const SLICE_NS: u64 = 100_000;
    let size = size_of::<libc::sched_attr>();
    // SAFETY: zero is valid for every field, and both calls get a structure of the size that they are told.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let known = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0;
        if known && attributes.sched_policy == libc::SCHED_OTHER as u32 {
            attributes.sched_runtime = SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

/// A thread's rounding and flush-to-zero controls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FloatMode(u64);

impl FloatMode {
    #[inline]
    pub fn current() -> Self {
        let mut mode = 0u64;
        // SAFETY: these read the control register into `mode`.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("mrs {}, fpcr", inout(reg) mode, options(nostack, nomem, preserves_flags));
        }
        Self(mode)
    }

    /// Runs `work` in this mode, but with traps masked: the progress thread has no handler for them.
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let before = Self::current();
        Self(if cfg!(target_arch = "x86_64") { self.0 | 0x1f80 } else { self.0 & !0x9f00 }).set();
        let result = work();
        before.set();
        result
    }

    fn set(self) {
        // SAFETY: the value came from the same register. Reduction kernels are called through pointers, so the
        // compiler cannot move their arithmetic across this.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("msr fpcr, {}", in(reg) self.0, options(nostack));
        }
    }
}
