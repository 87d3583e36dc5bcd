//! The process that the library lives in.

use std::ffi::CStr;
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

/// The file name of the library that holds `address`.
pub fn library_at(address: usize) -> Option<String> {
    // SAFETY: `dladdr` only compares the address, and fills in `info`, for which zeros are valid.
    // The name ends with a NUL, and lasts while the library is loaded.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(std::ptr::without_provenance(address), &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    path.to_string_lossy().rsplit('/').next().map(str::to_owned)
}

/// Whether any library of the process's global scope defines `name`.
pub fn has_symbol(name: &CStr) -> bool {
    // SAFETY: `name` ends with a NUL, and the address is not used.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.is_null()
}
