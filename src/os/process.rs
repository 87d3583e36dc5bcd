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

/// Whether a process has ended and has been waited for.
pub fn has_ended(pid: rustix::process::Pid) -> bool {
    rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH)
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

/// A number in `/proc/self/status`.
fn status_field(name: &str) -> Option<usize> {
    let status = std::fs::read("/proc/self/status").ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

pub fn thread_count() -> Option<usize> {
    status_field("Threads:")
}

/// Whether a debugger is attached.
pub fn is_traced() -> bool {
    status_field("TracerPid:").is_some_and(|pid| pid != 0)
}

/// Whether all these addresses are mapped, and the last is not in a guard page.
pub fn is_mapped(addresses: std::ops::Range<usize>) -> bool {
    let page = rustix::param::page_size();
    let pages =
        |start: usize| (std::ptr::without_provenance_mut(start / page * page), addresses.end - start / page * page);
    let ((first, len), (last, rest)) = (pages(addresses.start), pages(addresses.end - 1));
    // SAFETY: neither call changes what any memory holds.
    unsafe {
        // A kernel that lacks the advice refuses it even for no bytes.
        let is_readable = |len| libc::madvise(last, len, libc::MADV_POPULATE_READ) == 0;
        libc::msync(first, len, libc::MS_ASYNC) == 0 && (is_readable(rest) || !is_readable(0))
    }
}

/// Turns an exit status of 0 into 1 if `has_failed` says so by then. The remaining exit handlers still run.
#[expect(improper_ctypes, improper_ctypes_definitions, reason = "C only passes the pointer on")]
pub fn fail_at_exit_if(has_failed: fn() -> bool) {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(libc::c_int, fn() -> bool), argument: fn() -> bool) -> libc::c_int;
    }
    extern "C" fn handler(status: libc::c_int, has_failed: fn() -> bool) {
        if status == 0 && has_failed() {
            // SAFETY: glibc lets a handler call it again, and then goes on with the next.
            unsafe { libc::exit(1) }
        }
    }
    // SAFETY: the argument is one pointer, which glibc only passes on.
    unsafe { on_exit(handler, has_failed) };
}
