//! An open file, and its errors as MPI's classes. It holds no shared state, so it is used outside the library's lock.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, fcntl_getfl, fstatfs};

use super::hints::Choice;
use super::nfs;
use crate::error::{Class, Error, Result};
use crate::os::{self, RangeLock, Region, Scratch};

/// A stretch of the file: its offset and its length.
pub type Run = (u64, usize);

/// Runs are read with one call, gaps included, while the gaps are shorter than the first and the whole than the second.
const SIEVE: (u64, u64) = (16 << 10, 4 << 20);

/// The same for writing. A gap then costs as much as the runs do.
const WRITE_SIEVE: (u64, u64) = (2 << 10, 4 << 20);
/// Fewer runs than this are written faster one by one.
const FEW: usize = 16;

/// The kernel's copy can be several times slower unless its two sides begin at the same place in a cache line.
const LINE: usize = 64;

/// The file systems of one host, where a mapping shows the very pages that others write: ext4, XFS, Btrfs, F2FS, tmpfs and
/// overlays.
const LOCAL: [u32; 6] = [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];

#[derive(Clone, Copy)]
pub struct Mode {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    /// Whether to lock as on NFS. `None` asks the file system.
    pub locking: Option<bool>,
    /// The permissions of a new file, before the umask.
    pub permissions: u32,
}

pub struct Disk {
    file: std::fs::File,
    pub path: PathBuf,
    mode: Mode,
    locking: bool,
    is_local: bool,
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

/// Sieving reads a file that the program only writes, where that is permitted.
fn open(path: &Path, Mode { read, write, create, exclusive, permissions, .. }: Mode) -> io::Result<std::fs::File> {
    let flags = if create { libc::O_CREAT } else { 0 } | if exclusive { libc::O_EXCL } else { 0 };
    let open = |read| std::fs::File::options().read(read).write(write).mode(permissions).custom_flags(flags).open(path);
    let file = open(true)
        .or_else(|cause| if !read && cause.kind() == ErrorKind::PermissionDenied { open(false) } else { Err(cause) })?;
    if file.metadata()?.is_dir() { Err(ErrorKind::IsADirectory.into()) } else { Ok(file) }
}

/// The least range of the file that holds `runs`.
fn hull(runs: &[Run]) -> Range<u64> {
    let start = runs.iter().map(|run| run.0).min().unwrap_or(0);
    start..runs.iter().map(|&(offset, len)| offset + len as u64).max().unwrap_or(0)
}

fn end((offset, len): Run) -> u64 {
    offset + len as u64
}

/// Splits `runs` where a gap reaches the first limit, or a group the second.
fn groups(mut runs: &[Run], (gap, span): (u64, u64)) -> impl Iterator<Item = &[Run]> {
    std::iter::from_fn(move || {
        let start = runs.first()?.0;
        let near = |pair: &&[Run]| {
            pair[1].0.checked_sub(end(pair[0])).is_some_and(|it| it < gap) && end(pair[1]) - start < span
        };
        runs.split_off(..1 + runs.windows(2).take_while(near).count())
    })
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
        let is_local = fstatfs(&file).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)));
        let mode = Mode { read: fcntl_getfl(&file).is_ok_and(|flags| !flags.contains(OFlags::WRONLY)), ..mode };
        Ok(Self { locking: mode.locking.unwrap_or_else(|| nfs::holds(&file)), is_local, file, path: absolute, mode })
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
        let reserve = || os::reserve(&self.file, size);
        self.check("reserve space for", self.guarded(RangeLock::Write, &[(0, size as usize)], reserve))
    }

    pub fn sync(&self) -> Result<()> {
        match self.file.sync_all() {
            // A device such as `/dev/null` has nothing to write back.
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(()),
            result => self.check("sync", result),
        }
    }

    /// Whether any number of writers can put small pieces side by side at no great cost.
    pub fn shares_pages(&self, sieve: Choice) -> bool {
        self.is_local && self.mode.read && !self.locking && sieve != Choice::Disable
    }

    /// Writes each of `runs` from the region that `source` gives for it. The bytes between them keep their values, even if
    /// others write them meanwhile.
    ///
    /// Pieces that lie close are stored into a mapping where the pages are shared. Where all writers lock, the stretch is
    /// read and written back. `sieve` can make them lock.
    pub fn write<'a>(&self, runs: &[Run], sieve: Choice, mut source: impl FnMut(Run) -> Region<'a>) -> Result<()> {
        let locks = self.locking || sieve == Choice::Enable && !self.is_local;
        let mut write = |group: &[Run]| {
            let (&last, others) = group.split_last().expect("not empty");
            let (start, is_fine) = (group[0].0, group.len() >= FEW && self.mode.read && sieve != Choice::Disable);
            let mut fill = |runs: &[Run], image: Region| {
                runs.iter().for_each(|&run| image.after((run.0 - start) as usize).copy_from(source(run)))
            };
            if is_fine && locks {
                let mut bytes = vec![0; (end(last) - start) as usize];
                let image = Region::of(&mut bytes);
                os::read_at(&self.file, image, start)?;
                fill(group, image);
                return os::write_at(&self.file, image, start);
            }
            // The file must reach past the mapping. That byte is this writer's own, and is written again below.
            let is_long = || os::write_at(&self.file, Region::of(&mut [0]), end(last) - 1).is_ok();
            let is_mapped = is_fine
                && self.is_local
                && is_long()
                && os::with_pages(&self.file, start..last.0, |pages| fill(others, pages));
            let rest = if is_mapped { &[last] } else { group };
            rest.iter().try_for_each(|&run| os::write_at(&self.file, source(run), run.0))
        };
        let mut all = || groups(runs, WRITE_SIEVE).try_for_each(&mut write);
        let range = locks.then(|| hull(runs)).filter(|range| !range.is_empty());
        self.check(
            "write",
            if let Some(range) = range { nfs::locked(&self.file, RangeLock::Write, range, all) } else { all() },
        )
    }

    /// Fills `into` from `runs`, and returns how much there was before the end of the file.
    pub fn read(&self, runs: &[Run], sieve: Choice, into: Region) -> Result<usize> {
        let limits = if sieve == Choice::Disable { (0, 0) } else { SIEVE };
        self.check("read", self.guarded(RangeLock::Read, runs, || Ok(self.sieve(groups(runs, limits), into))))?
    }

    fn sieve<'a>(&self, groups: impl Iterator<Item = &'a [Run]>, into: Region) -> Result<usize> {
        let mut done = 0;
        for group in groups {
            let start = group[0].0;
            let span = (end(group[group.len() - 1]) - start) as usize;
            let sieve = (group.len() > 1).then(|| Scratch::new(span + LINE)).transpose()?;
            let target = sieve.as_ref().map_or_else(
                || into.part(done, span),
                |it| it.region().part((start as usize).wrapping_sub(it.region().start().addr()) % LINE, span),
            );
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
