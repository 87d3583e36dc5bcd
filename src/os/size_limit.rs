//! Writing under `ulimit -f`, where the kernel both fails a call and sends the calling thread `SIGXFSZ`.

use std::mem::MaybeUninit;
use std::{io, ptr};

/// Runs `work`, which grows files and fails if one of its calls does. At the limit it fails with `EFBIG`, and no signal
/// is left. The program's own writes still raise theirs.
pub fn without_size_signal<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let [mut only, mut before, mut pending] = [MaybeUninit::<libc::sigset_t>::zeroed(); 3];
    // SAFETY: each set is valid for reading and writing.
    let (was_blocked, was_pending) = unsafe {
        libc::sigemptyset(only.as_mut_ptr());
        libc::sigaddset(only.as_mut_ptr(), libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, only.as_ptr(), before.as_mut_ptr());
        let was_blocked = libc::sigismember(before.as_ptr(), libc::SIGXFSZ) == 1;
        if was_blocked {
            libc::sigpending(pending.as_mut_ptr());
        }
        (was_blocked, libc::sigismember(pending.as_ptr(), libc::SIGXFSZ) == 1)
    };
    let result = work();
    // SAFETY: the set is filled, and the calls only read it.
    unsafe {
        // One that was pending before is the program's.
        if result.is_err() && !was_pending {
            libc::sigtimedwait(only.as_ptr(), ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 });
        }
        if !was_blocked {
            libc::pthread_sigmask(libc::SIG_UNBLOCK, only.as_ptr(), ptr::null_mut());
        }
    }
    result
}
