//! The launcher's signals, read from a descriptor.

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::signalfd_siginfo;
use rustix::process::{Pid, Signal};

use super::poll::readable;

/// `SIGCHLD`, the sign of a parent's end, the two that ask for the terminal, and what is passed on to the ranks.
const CAUGHT: [Signal; 12] = [
    Signal::CHILD,
    Signal::IO,
    Signal::TTIN,
    Signal::TTOU,
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::TSTP,
    Signal::CONT,
];

/// The signals that ask a job to end.
pub const ENDING: [Signal; 4] = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM];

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

/// Those of the caught signals that this process was started to ignore.
pub fn ignored() -> Vec<i32> {
    // SAFETY: all zeroes is a valid `sigaction`, and the call only writes that local.
    let is_ignored = |&signal: &i32| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    };
    CAUGHT.map(Signal::as_raw).into_iter().filter(is_ignored).collect()
}

/// Has the children of this process ignore `signals`. It still catches them itself, since it blocks them.
pub fn ignore(signals: &[i32]) {
    for &signal in signals {
        // SAFETY: installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Such as "signal 9 (Killed)".
pub fn describe(signal: i32) -> String {
    // SAFETY: `strsignal` returns a C string for any number, and only this thread calls it.
    format!("signal {signal} ({})", unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    /// Sent by the kernel, on behalf of the terminal.
    Kernel,
    Process(Option<Pid>),
}

pub struct Signals(OwnedFd);

impl Signals {
    /// Call before any thread is started, so that all of them block these signals.
    pub fn catch() -> io::Result<Self> {
        // If our parent left these ignored, the ranks' statuses would be lost, and they could not ask for the terminal.
        for signal in [libc::SIGCHLD, libc::SIGTTIN, libc::SIGTTOU] {
            // SAFETY: installs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        // SAFETY: the set is initialised.
        match unsafe { libc::signalfd(-1, &block_only(&CAUGHT), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so nothing else owns it.
            descriptor => Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) })),
        }
    }

    pub fn pending(&self) -> Option<(Signal, Sender)> {
        let mut record = [0; size_of::<signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut record).ok()?;
        let field = |offset: usize| record[offset..].first_chunk().map(|bytes| i32::from_ne_bytes(*bytes));
        let sender = match field(offset_of!(signalfd_siginfo, ssi_code))? {
            libc::SI_KERNEL => Sender::Kernel,
            _ => Sender::Process(Pid::from_raw(field(offset_of!(signalfd_siginfo, ssi_pid))?.max(0))),
        };
        Some((Signal::from_named_raw(field(offset_of!(signalfd_siginfo, ssi_signo))?)?, sender))
    }

    pub fn wait(&self) -> Option<(Signal, Sender)> {
        readable(self.as_fd(), None).ok()?;
        self.pending()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
