//! The calls on files that the standard library lacks: raw memory, locks, and a close that reports errors.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};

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

#[derive(Clone, Copy, PartialEq)]
pub enum RangeLock {
    Read = libc::F_RDLCK as isize,
    Write = libc::F_WRLCK as isize,
    Unlock = libc::F_UNLCK as isize,
}

/// Sets this process's lock on `range`, which is not empty, and waits for it.
pub fn lock_range(file: &File, lock: RangeLock, range: Range<u64>) -> io::Result<()> {
    set_lock(file, libc::F_SETLKW, lock, range)
}

/// Takes a write lock on `range` without waiting. False if another process holds a lock there.
pub fn try_lock_range(file: &File, range: Range<u64>) -> io::Result<bool> {
    match set_lock(file, libc::F_SETLK, RangeLock::Write, range) {
        Err(cause) if matches!(cause.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn set_lock(file: &File, command: libc::c_int, lock: RangeLock, range: Range<u64>) -> io::Result<()> {
    let (l_start, l_len) = (range.start as i64, (range.end - range.start) as i64);
    let request = libc::flock { l_type: lock as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
    // SAFETY: the call only reads `request`.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &request) } != 0 {
        let cause = io::Error::last_os_error();
        if cause.kind() != ErrorKind::Interrupted {
            return Err(cause);
        }
    }
    Ok(())
}

/// A network file system may report only now that earlier writes have failed.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours to close, and Linux frees it whatever the result.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
