//! An open file, and its errors as MPI's classes. It holds no shared state, so it is used outside the library's lock.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::nfs;
use crate::error::{Class, Error, Result};
use crate::os::{self, RangeLock, Region, Scratch};

/// A stretch of the file: its offset and its length.
pub type Run = (u64, usize);

/// Runs are read with one call, gaps included, while the gaps are shorter than the first and the whole than the second.
const SIEVE: (u64, u64) = (16 << 10, 4 << 20);

#[derive(Clone, Copy)]
pub struct Mode {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    /// Whether to lock as on NFS. `None` asks the file system.
    pub locking: Option<bool>,
}

pub struct Disk {
    file: std::fs::File,
    pub path: PathBuf,
    mode: Mode,
    locking: bool,
}

fn failure(doing: &str, path: &Path, cause: io::Error) -> Error {
    let class = match cause.kind() {
        ErrorKind::NotFound => Class::NoSuchFile,
        ErrorKind::PermissionDenied => Class::Access,
        ErrorKind::AlreadyExists => Class::FileExists,
        ErrorKind::StorageFull => Class::NoSpace,
        ErrorKind::QuotaExceeded => Class::Quota,
        ErrorKind::ReadOnlyFilesystem => Class::ReadOnly,
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => Class::FileInUse,
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => Class::BadFile,
        _ => Class::Io,
    };
    Error::new(class, format_args!("cannot {doing} {}: {cause}", path.display()))
}

pub fn delete(path: &Path) -> Result<()> {
    let retry = |cause: io::Error| {
        let may_be_hidden = cause.kind() == ErrorKind::NotFound && nfs::refresh_folders(&absolute(path));
        if may_be_hidden { std::fs::remove_file(path) } else { Err(cause) }
    };
    std::fs::remove_file(path).or_else(retry).map_err(|cause| failure("delete", path, cause))
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or(path.into())
}

fn open(path: &Path, Mode { read, write, create, exclusive, .. }: Mode) -> io::Result<std::fs::File> {
    let flags = if create { libc::O_CREAT } else { 0 } | if exclusive { libc::O_EXCL } else { 0 };
    let file = std::fs::File::options().read(read).write(write).custom_flags(flags).open(path)?;
    if file.metadata()?.is_dir() { Err(ErrorKind::IsADirectory.into()) } else { Ok(file) }
}

/// The least range of the file that holds `runs`.
fn hull(runs: &[Run]) -> Range<u64> {
    let start = runs.iter().map(|run| run.0).min().unwrap_or(0);
    start..runs.iter().map(|&(offset, len)| offset + len as u64).max().unwrap_or(0)
}

impl Disk {
    /// Only the `first` rank creates the file, so that a folder which the ranks do not share is an error.
    pub fn open(path: &Path, mode: Mode, first: bool) -> Result<Self> {
        let (absolute, existing) = (absolute(path), Mode { create: false, exclusive: false, ..mode });
        let opened = open(path, if first { mode } else { existing });
        // NFS may remember that the name was absent, or that it was another file's.
        let doubtful = match &opened {
            Ok(file) => nfs::holds(file) && !(first && mode.exclusive),
            Err(cause) => matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle),
        };
        let opened = if doubtful && nfs::refresh_folders(&absolute) {
            let _turn = nfs::exclude_threads();
            drop(opened);
            // A folder's time may be too coarse to show the change, but a request to create goes to the server.
            open(path, Mode { exclusive: first && mode.exclusive, ..mode })
        } else {
            opened
        };
        let file = opened.map_err(|cause| failure("open", path, cause))?;
        Ok(Self { locking: mode.locking.unwrap_or_else(|| nfs::holds(&file)), file, path: absolute, mode })
    }

    pub fn close(self) -> Result<()> {
        let _turn = self.locking.then(nfs::exclude_threads);
        os::close(self.file).map_err(|cause| failure("close", &self.path, cause))
    }

    fn check<T>(&self, doing: &str, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| failure(doing, &self.path, cause))
    }

    /// Runs `work`, which touches only `runs`, under `lock` if the file system needs that.
    fn guarded<T>(&self, lock: RangeLock, runs: &[Run], work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match self.locking.then(|| hull(runs)).filter(|range| !range.is_empty()) {
            Some(range) => nfs::locked(&self.file, lock, range, work),
            None => work(),
        }
    }

    pub fn size(&self) -> Result<u64> {
        // Any lock refreshes the size, and the kind must suit the descriptor.
        let lock = if self.mode.read { RangeLock::Read } else { RangeLock::Write };
        self.check("get the size of", self.guarded(lock, &[(0, 1)], || Ok(self.file.metadata()?.len())))
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        self.check("resize", self.guarded(RangeLock::Write, &[(0, 1)], || self.file.set_len(size)))
    }

    pub fn reserve(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        // Where the C library writes the blocks itself, it reads them first.
        let reading = Mode { read: true, create: false, exclusive: false, ..self.mode };
        let reader = (!self.mode.read).then(|| open(&self.path, reading).ok()).flatten();
        let reserve = || os::reserve(reader.as_ref().unwrap_or(&self.file), size);
        self.check("reserve space for", self.guarded(RangeLock::Write, &[(0, size as usize)], reserve))
    }

    pub fn sync(&self) -> Result<()> {
        match self.file.sync_all() {
            // A device such as `/dev/null` has nothing to write back.
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(()),
            result => self.check("sync", result),
        }
    }

    /// Writes each of `runs` from the region that `source` gives for it, and nothing between them.
    pub fn write<'a>(&self, runs: &[Run], mut source: impl FnMut(Run) -> Region<'a>) -> Result<()> {
        let write = || runs.iter().try_for_each(|&run| os::write_at(&self.file, source(run), run.0));
        self.check("write", self.guarded(RangeLock::Write, runs, write))
    }

    /// Fills `into` from `runs`, and returns how much there was before the end of the file.
    pub fn read(&self, runs: &[Run], into: Region) -> Result<usize> {
        self.check("read", self.guarded(RangeLock::Read, runs, || Ok(self.sieve(runs, into))))?
    }

    fn sieve(&self, mut runs: &[Run], into: Region) -> Result<usize> {
        let mut done = 0;
        while let Some(&(start, _)) = runs.first() {
            let end = |(offset, len): Run| offset + len as u64;
            let near = |pair: &&[Run]| {
                pair[1].0.checked_sub(end(pair[0])).is_some_and(|gap| gap < SIEVE.0) && end(pair[1]) - start < SIEVE.1
            };
            let group;
            (group, runs) = runs.split_at(1 + runs.windows(2).take_while(near).count());
            let span = (end(group[group.len() - 1]) - start) as usize;
            let sieve = (group.len() > 1).then(|| Scratch::new(span)).transpose()?;
            let target = sieve.as_ref().map_or_else(|| into.part(done, span), Scratch::region);
            let found = target.part(0, self.check("read", os::read_at(&self.file, target, start))?);
            for &(offset, len) in group {
                let there = found.after(found.len().min((offset - start) as usize));
                let there = there.part(0, len.min(there.len()));
                if sieve.is_some() {
                    into.after(done).copy_from(there);
                }
                done += there.len();
            }
            if found.len() < span {
                break;
            }
        }
        Ok(done)
    }
}
