//! What NFS needs beyond POSIX. Each host caches a file's pages, its size and the names in a folder.
//!
//! A client that holds no lock writes whole pages back, over what other hosts have written there. Taking a byte-range
//! lock stops that, and drops the cached pages and size.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{AtFlags, CWD, NFS_SUPER_MAGIC, StatxFlags, fstatfs, statfs, statx};

use crate::os::{self, RangeLock};

pub fn holds(file: impl AsFd) -> bool {
    fstatfs(file).is_ok_and(|system| system.f_type == NFS_SUPER_MAGIC)
}

/// Makes this host notice what others have changed in the folders above `path`. False if its folder is not on NFS.
pub fn refresh_folders(path: &Path) -> bool {
    let folders: Vec<_> = path.ancestors().skip(1).collect();
    // From the root down, since a folder may be new itself.
    for folder in folders.iter().rev() {
        let _ = statx(CWD, *folder, AtFlags::STATX_FORCE_SYNC, StatxFlags::MTIME);
    }
    folders.first().is_some_and(|&folder| statfs(folder).is_ok_and(|system| system.f_type == NFS_SUPER_MAGIC))
}

/// Keeps this process's other threads out. They share its locks, and end them by unlocking or closing the same file.
pub fn exclude_threads() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` with `range` locked, and sends the server what it wrote.
pub fn locked<T>(
    file: &File,
    lock: RangeLock,
    range: Range<u64>,
    work: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let _turn = exclude_threads();
    os::lock_range(file, lock, range.clone()).map_err(|cause| {
        let remedy = "start the server's lock daemon, or put `ufs:` before the name of a file that only one host uses";
        io::Error::other(format!("NFS gives no lock ({cause}): {remedy}"))
    })?;
    // Unlocking would write the pages back too, but keep quiet about a full disk.
    let result =
        work().and_then(|value| if lock == RangeLock::Write { file.sync_data() } else { Ok(()) }.map(|()| value));
    let unlocked = os::lock_range(file, RangeLock::Unlock, range);
    result.and_then(|value| unlocked.map(|()| value))
}
