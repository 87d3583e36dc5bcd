//! The process that the library lives in.

use std::time::Duration;

use rustix::rand::{GetRandomFlags, getrandom};

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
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

/// Safe in a signal handler.
pub fn write_error(text: &str) {
    let _ = rustix::io::write(rustix::stdio::stderr(), text.as_bytes());
}
