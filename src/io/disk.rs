//! An open file, and its errors as MPI's classes. It holds no shared state, so it is used outside the library's lock.

use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Class, Error, Result};
use crate::os::{self, Region, Scratch};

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
}

pub struct Disk {
    file: std::fs::File,
    pub path: PathBuf,
}

pub fn failure(doing: &str, path: &Path, cause: io::Error) -> Error {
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

impl Disk {
    pub fn open(path: &Path, Mode { read, write, create, exclusive }: Mode) -> Result<Self> {
        let flags = if create { libc::O_CREAT } else { 0 } | if exclusive { libc::O_EXCL } else { 0 };
        let file = std::fs::File::options().read(read).write(write).custom_flags(flags).open(path);
        let file = file
            .and_then(|file| if file.metadata()?.is_dir() { Err(ErrorKind::IsADirectory.into()) } else { Ok(file) });
        Ok(Self {
            file: file.map_err(|cause| failure("open", path, cause))?,
            path: std::path::absolute(path).unwrap_or(path.into()),
        })
    }

    fn check<T>(&self, doing: &str, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| failure(doing, &self.path, cause))
    }

    pub fn size(&self) -> Result<u64> {
        self.check("get the size of", self.file.metadata()).map(|status| status.len())
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        self.check("resize", self.file.set_len(size))
    }

    pub fn reserve(&self, size: u64) -> Result<()> {
        if size == 0 { Ok(()) } else { self.check("reserve space for", os::reserve(&self.file, size)) }
    }

    pub fn sync(&self) -> Result<()> {
        match self.file.sync_all() {
            // A device such as `/dev/null` has nothing to write back.
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(()),
            result => self.check("sync", result),
        }
    }

    /// Writes all of `bytes` to `runs`, and nothing between them.
    pub fn write(&self, runs: &[Run], mut bytes: Region) -> Result<()> {
        runs.iter()
            .try_for_each(|&(offset, len)| self.check("write", os::write_at(&self.file, bytes.take(len), offset)))
    }

    /// Fills `into` from `runs`, and returns how much there was before the end of the file.
    pub fn read(&self, mut runs: &[Run], into: Region) -> Result<usize> {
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
