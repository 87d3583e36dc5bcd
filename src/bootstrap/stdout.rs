//! The buffering of C's standard output.

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
}

/// Makes what the program prints leave at once, as under MPICH. A launcher's pipe would otherwise get it in blocks,
/// and a crash would lose the last one.
pub fn unbuffer() {
    // SAFETY: the C library's own stream stays valid. glibc and musl allow the call on a stream that has been used.
    unsafe {
        libc::fflush(stdout);
        libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IONBF, 0);
    }
}
