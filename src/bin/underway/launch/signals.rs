//! The launcher's signals, read from a descriptor.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::process::Signal;

/// `SIGCHLD`, and what is passed on to the ranks.
const CAUGHT: [Signal; 9] = [
    Signal::CHILD,
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::TSTP,
    Signal::CONT,
];

/// Makes `signals` the calling thread's blocked set. Safe to call between `fork` and `exec`.
pub fn block_only(signals: &[Signal]) -> libc::sigset_t {
    // SAFETY: all zeroes is a valid `sigset_t`, and the calls only read and write that local.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal.as_raw());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &set, std::ptr::null_mut());
        set
    }
}

/// Such as "signal 9 (Killed)".
pub fn describe(signal: i32) -> String {
    // SAFETY: `strsignal` returns a C string for any number, and only this thread calls it.
    format!("signal {signal} ({})", unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy())
}

pub struct Signals(OwnedFd);

impl Signals {
    /// Call before any thread is started, so that all of them block these signals.
    pub fn catch() -> io::Result<Self> {
        // SAFETY: installs no handler. If our parent left `SIGCHLD` ignored, the ranks' statuses would be lost.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        // SAFETY: the set is initialised.
        match unsafe { libc::signalfd(-1, &block_only(&CAUGHT), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so nothing else owns it.
            descriptor => Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) })),
        }
    }

    pub fn pending(&self) -> Option<Signal> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut record).ok()?;
        Signal::from_named_raw(i32::from_ne_bytes(*record.first_chunk()?))
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
