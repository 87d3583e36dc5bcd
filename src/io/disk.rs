//! An open file, and its errors as MPI's classes. It holds no shared state, so it is used outside the library's lock.

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, fcntl_getfl, fstatfs};

use super::hints::Choice;
use super::nfs;
use super::striping::Striping;
use crate::error::{Class, Error, Result};
use crate::os::{self, RangeLock, Region, Scratch};

/// A stretch of the file: its offset and its length.
pub type Run = (u64, usize);

/// Data sieving reads runs with one call, gaps included, while each gap is shorter than this.
const READ_SIEVE_GAP: u64 = 16 << 10;
/// Data sieving writes runs together while each gap is shorter than this. A written gap costs as much as the runs do.
const WRITE_SIEVE_GAP: u64 = 2 << 10;
/// Runs that are sieved together span less than this.
const SIEVE_SPAN: u64 = 4 << 20;
/// Fewer runs than this are written faster one by one.
const FEW: usize = 16;

/// The kernel's copy can be several times slower unless its two sides begin at the same place in a cache line.
const LINE: usize = 64;

/// The file systems of one host, where a mapping shows the very pages that others write: ext4, XFS, Btrfs, F2FS, tmpfs and
/// overlays.
const LOCAL: [u32; 6] = [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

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
    /// The stripes of a new file.
    pub striping: Striping,
}

pub struct Disk {
    file: std::fs::File,
    pub path: PathBuf,
    mode: Mode,
    locking: bool,
    is_local: bool,
    /// The permissions that the file is to have, if this process has created it.
    created: Option<u32>,
}

/// The permissions that let the owner read and write.
const OWNER: u32 = 0o600;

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

fn open(path: &Path, mode: Mode) -> io::Result<std::fs::File> {
    open_with(path, mode, 0)
}

/// Sieving reads a file that the program only writes, where that is permitted.
fn open_with(path: &Path, mode: Mode, flags: i32) -> io::Result<std::fs::File> {
    let Mode { read, write, create, exclusive, permissions, .. } = mode;
    let flags = flags | if create { libc::O_CREAT } else { 0 } | if exclusive { libc::O_EXCL } else { 0 };
    let open = |read| std::fs::File::options().read(read).write(write).mode(permissions).custom_flags(flags).open(path);
    let file = open(true)
        .or_else(|cause| if !read && cause.kind() == ErrorKind::PermissionDenied { open(false) } else { Err(cause) })?;
    if file.metadata()?.is_dir() { Err(ErrorKind::IsADirectory.into()) } else { Ok(file) }
}

/// Creates a file that does not exist. It gets its folder's stripes if those of `mode` are refused.
fn create(path: &Path, mode: Mode) -> io::Result<std::fs::File> {
    let mode = Mode { exclusive: true, ..mode };
    if absolute(path).parent().is_some_and(|folder| mode.striping.can_apply_in(folder)) {
        let file = open_with(path, mode, os::DELAY_LAYOUT)?;
        match mode.striping.apply(&file) {
            Ok(()) => return Ok(file),
            Err(cause) => log::warn!("{} cannot have the stripes that its hints ask for: {cause}", path.display()),
        }
        // A file without a layout cannot be written.
        drop(file);
        std::fs::remove_file(path)?;
    }
    open(path, mode)
}

/// Opens the file, and tells whether this call has created it.
fn open_or_create(path: &Path, mode: Mode) -> io::Result<(std::fs::File, bool)> {
    if mode.create {
        match create(path, mode) {
            Ok(file) => return Ok((file, true)),
            Err(cause) if mode.exclusive => return Err(cause),
            Err(_) => {}
        }
    }
    Ok((open(path, mode)?, false))
}

/// Lets other processes of the owner's open a new file, whatever its permissions. Returns what those were.
fn admit_owner(file: &std::fs::File) -> io::Result<u32> {
    let permissions = file.metadata()?.permissions().mode();
    if permissions & OWNER != OWNER {
        // If this is refused, the other ranks' opens report it.
        let _ = file.set_permissions(Permissions::from_mode(permissions | OWNER));
    }
    Ok(permissions)
}

/// The least range of the file that holds `runs`.
fn hull(runs: &[Run]) -> Range<u64> {
    let start = runs.iter().map(|run| run.0).min().unwrap_or(0);
    start..runs.iter().copied().map(end).max().unwrap_or(0)
}

fn end((offset, len): Run) -> u64 {
    offset + len as u64
}

/// Splits `runs` where a gap reaches the first limit, or a group the second.
fn groups(mut runs: &[Run], (gap, span): (u64, u64)) -> impl Iterator<Item = &[Run]> {
    std::iter::from_fn(move || {
        let start = runs.first()?.0;
        let is_close = |pair: &&[Run]| {
            pair[1].0.checked_sub(end(pair[0])).is_some_and(|it| it < gap) && end(pair[1]) - start < span
        };
        runs.split_off(..1 + runs.windows(2).take_while(is_close).count())
    })
}

impl Disk {
    /// Only the `first` rank creates the file, so that a folder which the ranks do not share is an error. It calls
    /// [`Self::apply_permissions`] once all have the file open, and otherwise [`Self::abandon`].
    pub fn open(path: &Path, mode: Mode, first: bool) -> Result<Self> {
        let (absolute, existing) = (absolute(path), Mode { create: false, exclusive: false, ..mode });
        let opened = open_or_create(path, if first { mode } else { existing });
        // NFS may remember that the name was absent, or that it was another file's.
        let doubtful = match &opened {
            Ok((file, is_new)) => nfs::holds(file) && !is_new,
            Err(cause) => matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle),
        };
        let opened = if doubtful && nfs::refresh_folders(&absolute) {
            let _turn = nfs::exclude_threads();
            drop(opened);
            // A folder's time may be too coarse to show the change, but a request to create goes to the server.
            if first {
                open_or_create(path, mode)
            } else {
                open(path, Mode { exclusive: false, ..mode }).map(|it| (it, false))
            }
        } else {
            opened
        };
        let (file, is_new) = opened.map_err(|cause| failure("open", path, cause))?;
        let created =
            if is_new { Some(admit_owner(&file).map_err(|cause| failure("open", path, cause))?) } else { None };
        let is_local = fstatfs(&file).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)));
        let mode = Mode { read: fcntl_getfl(&file).is_ok_and(|flags| !flags.contains(OFlags::WRONLY)), ..mode };
        Ok(Self {
            locking: mode.locking.unwrap_or_else(|| nfs::holds(&file)),
            is_local,
            file,
            path: absolute,
            mode,
            created,
        })
    }

    /// Takes away the permissions that a new file was given only so that all ranks could open it.
    pub fn apply_permissions(&self) -> Result<()> {
        match self.created {
            Some(permissions) if permissions & OWNER != OWNER => {
                self.check("set the permissions of", self.file.set_permissions(Permissions::from_mode(permissions)))
            }
            _ => Ok(()),
        }
    }

    /// Undoes an open that has failed on another rank. A file that it created is removed, unless somebody has written
    /// to it.
    pub fn abandon(self) {
        let (path, is_unused) = (self.path.clone(), self.created.is_some() && self.size().is_ok_and(|size| size == 0));
        // The open's own error is the one to report.
        let _ = self.apply_permissions();
        let _ = self.close();
        if is_unused {
            let _ = delete(&path);
        }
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
        if self.locking { self.locked(lock, runs, work) } else { work() }
    }

    fn locked<T>(&self, lock: RangeLock, runs: &[Run], work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let range = hull(runs);
        if range.is_empty() { work() } else { nfs::locked(&self.file, lock, range, work) }
    }

    pub fn size(&self) -> Result<u64> {
        // Any lock refreshes the size, and the kind must suit the descriptor.
        let lock = if self.mode.read { RangeLock::Read } else { RangeLock::Write };
        self.check("get the size of", self.guarded(lock, &[(0, 1)], || Ok(self.file.metadata()?.len())))
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        let resize = || os::without_size_signal(|| self.file.set_len(size));
        self.check("resize", self.guarded(RangeLock::Write, &[(0, 1)], resize))
    }

    pub fn reserve(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        let reserve = || os::without_size_signal(|| os::reserve(&self.file, size));
        self.check("reserve space for", self.guarded(RangeLock::Write, &[(0, size as usize)], reserve))
    }

    pub fn sync(&self) -> Result<()> {
        match self.file.sync_all() {
            // A device such as `/dev/null` has nothing to write back.
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(()),
            result => self.check("sync", result),
        }
    }

    /// Whether, with data sieving, any number of writers can put small pieces side by side at no great cost.
    pub fn shares_pages(&self) -> bool {
        self.is_local && self.mode.read && !self.locking && os::can_scatter()
    }

    pub fn striping(&self) -> Striping {
        Striping::of(&self.file)
    }

    /// Writes each of `runs` from the region that `source` gives for it and for the bytes of the runs before it. The bytes
    /// between them keep their values, even if others write them meanwhile.
    ///
    /// Pieces that lie close go through a mapping where the pages are shared. Where all writers lock, the stretch is read
    /// and written back. `sieve` can make them lock.
    pub fn write<'a>(&self, runs: &[Run], sieve: Choice, source: impl Fn(Run, usize) -> Region<'a>) -> Result<()> {
        let locks = self.locking || sieve == Choice::Enable && !self.is_local;
        let write = |group: &[Run], before: usize, after: usize| {
            let mut pieces = group.iter().scan(before, |at, &run| {
                *at += run.1;
                Some((run.0, source(run, *at - run.1)))
            });
            let (start, last) = (group[0].0, group[group.len() - 1]);
            let is_fine = group.len() >= FEW && self.mode.read && sieve != Choice::Disable;
            if is_fine && locks {
                let mut bytes = vec![0; (end(last) - start) as usize];
                let image = Region::of(&mut bytes);
                os::read_at(&self.file, image, start)?;
                pieces.for_each(|(offset, piece)| image.after((offset - start) as usize).copy_from(piece));
                return os::write_at(&self.file, image, start);
            }
            if is_fine && self.is_local && os::can_scatter() {
                // The last piece makes the file reach past the mapping.
                os::write_at(&self.file, source(last, after - last.1), last.0)?;
                if os::scatter(&self.file, start..last.0, pieces.clone().take(group.len() - 1)) {
                    return Ok(());
                }
            }
            pieces.try_for_each(|(offset, piece)| os::write_at(&self.file, piece, offset))
        };
        let all = || {
            let mut before = 0;
            for group in groups(runs, (WRITE_SIEVE_GAP, SIEVE_SPAN)) {
                let after = before + group.iter().map(|run| run.1).sum::<usize>();
                write(group, before, after)?;
                before = after;
            }
            Ok(())
        };
        let result = os::without_size_signal(|| if locks { self.locked(RangeLock::Write, runs, all) } else { all() });
        self.check("write", result)
    }

    /// Fills `into` from `runs`, and returns how much there was before the end of the file.
    pub fn read(&self, runs: &[Run], sieve: Choice, into: Region) -> Result<usize> {
        let limits = if sieve == Choice::Disable { (0, 0) } else { (READ_SIEVE_GAP, SIEVE_SPAN) };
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
