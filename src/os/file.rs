//! Reading and writing files from and to raw memory.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;

use super::Region;

/// Repeats `transfer` on the rest of `bytes` until all are done or it moves none. Returns how many are done.
fn repeat(bytes: Region, offset: u64, transfer: impl Fn(Region, i64) -> isize) -> io::Result<usize> {
    let mut done = 0;
    while done < bytes.len() {
        match usize::try_from(transfer(bytes.after(done), (offset + done as u64) as i64))
            .map_err(|_| io::Error::last_os_error())
        {
            Ok(0) => break,
            Ok(len) => done += len,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(done)
}

/// It stops short only at the end of the file.
pub fn read_at(file: &File, into: Region, offset: u64) -> io::Result<usize> {
    // SAFETY: the region is valid and writable.
    repeat(into, offset, |rest, at| unsafe { libc::pread(file.as_raw_fd(), rest.start().cast(), rest.len(), at) })
}

pub fn write_at(file: &File, bytes: Region, offset: u64) -> io::Result<()> {
    // SAFETY: the region is valid.
    let done = repeat(bytes, offset, |rest, at| unsafe {
        libc::pwrite(file.as_raw_fd(), rest.start().cast(), rest.len(), at)
    })?;
    if done == bytes.len() { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
}

/// Allocates the file's first `len` bytes. The C library writes them where the file system has no call for that.
pub fn reserve(file: &File, len: u64) -> io::Result<()> {
    // SAFETY: the call takes integers.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, len as i64) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}
