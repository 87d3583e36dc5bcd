//! The process that the library lives in.

use std::hash::BuildHasher;
use std::time::Duration;

use rustix::rand::{GetRandomFlags, getrandom};

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// A number that tells this thread's network namespace from the host's others. `None` without `/proc`.
pub fn network_namespace() -> Option<u64> {
    rustix::fs::stat("/proc/thread-self/ns/net").ok().map(|status| status.st_ino)
}

/// A number that processes have in common if loopback leads from one to the other.
pub fn host_identity() -> u64 {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| host_name().into());
    rustc_hash::FxBuildHasher.hash_one((boot, network_namespace()))
}

pub fn random() -> u128 {
    let mut bytes = [0; 16];
    rustix::io::retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty())).expect("the kernel gives randomness");
    u128::from_ne_bytes(bytes)
}

pub fn flush_c_streams() {
    // SAFETY: null means every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Gives the launcher a moment to read our output pipes, since Hydra drops what is left in them at an abort.
pub fn await_output_readers() {
    let unread = |pipe: std::os::fd::BorrowedFd| {
        let is_pipe = rustix::fs::fstat(pipe).is_ok_and(|status| status.st_mode & libc::S_IFMT == libc::S_IFIFO);
        is_pipe && rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0)
    };
    for _ in (0..500).take_while(|_| unread(rustix::stdio::stdout()) || unread(rustix::stdio::stderr())) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Exits without running the program's exit handlers, which might call MPI.
pub fn exit_now(status: u8) -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(status.into()) }
}

/// It takes no lock, and so is safe in a signal handler and in a forked child. There is nowhere to report a failure.
pub fn write_error(text: &str) {
    let mut rest = text.as_bytes();
    while let Ok(written @ 1..) = rustix::io::retry_on_intr(|| rustix::io::write(rustix::stdio::stderr(), rest)) {
        rest = &rest[written..];
        if rest.is_empty() {
            return;
        }
    }
}
