//! Files: opening, representations, views, pointers and sizes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::hints::{MEMORY_KINDS, memory_kinds};
use crate::coll::internal::agree;
use crate::error::Result;
use crate::handle::{CommHandle, ErrhandlerHandle, FileHandle, Given};
use crate::io::{self, Disk, File, Mode, View};
use crate::model::{Basic, Comm, Datatype, Info};
use crate::objects::{Access, Conversions, Labels, OpenFile, Representation};
use crate::progress::Progress;
use crate::runtime::{Cx, Mpi};

/// What a seek counts from.
#[derive(Clone, Copy)]
pub enum Whence {
    Start,
    Current,
    End,
}

/// The name without the prefix by which ROMIO picks a driver, and whether that prefix asks for locks or for none.
fn split_name(name: &[u8]) -> (&Path, Option<bool>) {
    let prefixes = ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:", "daos:", "ime:", "quobyte:"];
    let begins = |prefix: &&str| name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix.as_bytes()));
    let prefix = prefixes.into_iter().find(begins).unwrap_or("");
    let locking = matches!(prefix, "nfs:" | "ufs:").then_some(prefix == "nfs:");
    (Path::new(OsStr::from_bytes(&name[prefix.len()..])), locking)
}

impl Access {
    /// The rule that the flags break, if they break one.
    pub fn flaw(&self) -> Option<&'static str> {
        match (self.read_only, self.write_only, self.read_write) {
            (true, false, false) if self.create || self.exclusive => Some("writable to create a file"),
            (false, false, true) if self.sequential => Some("either read-only or write-only to be sequential"),
            (true, false, false) | (false, true, false) | (false, false, true) => None,
            _ => Some("just one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"),
        }
    }

    /// A bit for each flag, whichever face a rank has.
    fn to_word(self) -> u64 {
        let Self {
            create,
            read_only,
            write_only,
            read_write,
            delete_on_close,
            unique_open,
            exclusive,
            append,
            sequential,
        } = self;
        let flags =
            [sequential, append, exclusive, unique_open, delete_on_close, read_write, write_only, read_only, create];
        flags.into_iter().fold(0, |word, flag| word << 1 | u64::from(flag))
    }
}

/// Opens a file in the endpoint of `comm`. An error in `access` on any rank fails all.
pub fn open(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    name: &[u8],
    access: Result<Access>,
    hints: &Info,
) -> Result<FileHandle> {
    let (comm, (path, locking)) = (cx.intracomm(comm)?, split_name(name));
    let access @ Access { read_only, write_only, create, exclusive, .. } = agree(cx, &comm, access, "use its amode")?;
    io::ensure_same(cx, &comm, "amode", access.to_word())?;
    let permissions = hints.get("file_perm").and_then(|text| u32::from_str_radix(text.trim(), 8).ok()).unwrap_or(0o666);
    let (exclusive, striping) = (create && exclusive, io::requested_striping(hints));
    let mode = Mode { read: !write_only, write: !read_only, create, exclusive, locking, permissions, striping };
    // The handle comes first, since opening may create the file.
    let inserted = cx.objects().files.insert(Labels::default());
    let handle = inserted.as_ref().ok().copied();
    let opened = agree(cx, &comm, inserted, "get a handle for the file")
        .and_then(|handle| Ok((handle, open_at_start(cx, &comm, path, mode, hints, access.append)?)));
    if let (Err(_), Some(handle)) = (&opened, handle) {
        cx.objects().files.remove(handle)?;
    }
    let ((handle, file), byte) = (opened?, Datatype::basic(Basic::Byte));
    let opened = OpenFile {
        file,
        access,
        view: (byte.clone(), byte.clone(), Representation::Native("native")).into(),
        split: None.into(),
        queue: Default::default(),
        workers: Default::default(),
        own_worker: Default::default(),
        is_ordering: false.into(),
        waiting_calls: 0.into(),
        unreported: None.into(),
    };
    let mut objects = cx.objects();
    let handler = objects.no_file.handler.or(Some(ErrhandlerHandle::RETURN));
    objects.files.get(handle)?.handler = objects.retain_handler(handler);
    cx.instance.directory.files.publish(handle, [cx.index()]);
    cx.endpoint().locals.files.insert(handle, Rc::new(opened));
    Ok(handle)
}

/// Opens the file with its hints, and with its pointers where they start, which is at its end if the program will `append`.
fn open_at_start(cx: &mut Cx, comm: &Rc<Comm>, path: &Path, mode: Mode, hints: &Info, append: bool) -> Result<File> {
    let file = File::open(cx, comm, path, mode)?;
    let prepared = file.apply_hints(cx, hints).and_then(|()| {
        if !append {
            return Ok(());
        }
        let size = file.size(cx);
        let size = agree(cx, &file.comm, size, "get the file's size")?;
        file.position.set(size);
        file.on_first(cx, "move the shared pointer", |cx, file| file.set_shared(cx, size))
    });
    match prepared {
        Ok(()) => Ok(file),
        Err(error) => {
            // The first error is the one to report.
            let _ = file.close(cx, Ok(()), false);
            Err(error)
        }
    }
}

/// Closes the file, and calls `gone` once the handle is of no more use. After a failure, the handle still leads to the
/// file's error handler.
pub fn close(cx: &mut Cx, file: impl Given<FileHandle>, gone: impl FnOnce()) -> Result<()> {
    cx.file(file)?;
    let files = &mut cx.endpoint().locals.files;
    ensure!(Rc::strong_count(files.get(file)?) == 1, FileInUse, "another call is using the file");
    let opened = files.remove(file.handle()).and_then(Rc::into_inner).expect("found unused");
    cx.instance.directory.files.withdraw(file.handle());
    gone();
    let mut lost = opened.unreported.take();
    if let Some(request) = opened.split.take() {
        lost = lost.or(cx.engine().requests.take(request).error);
    }
    opened.file.close(cx, lost.map_or(Ok(()), Err), opened.access.delete_on_close)?;
    let mut objects = cx.objects();
    let handler = objects.files.remove(file)?.handler;
    objects.release_handler(handler);
    Ok(())
}

pub fn delete(name: &[u8]) -> Result<()> {
    io::delete(split_name(name).0)
}

fn representation(registered: &[Representation], name: &str) -> Option<Representation> {
    match name.trim().to_lowercase().as_str() {
        "native" => Some(Representation::Native("native")),
        "internal" => Some(Representation::Native("internal")),
        "external32" => Some(Representation::External),
        _ => registered.iter().find(|known| known.name() == name).cloned(),
    }
}

pub fn register_representation(mpi: &Mpi, name: &str, conversions: Arc<dyn Conversions>) -> Result<()> {
    let registered = &mut mpi.objects().datareps;
    ensure!(representation(registered, name).is_none(), DupDatarep, "`{name}` exists already");
    registered.push(Representation::Registered(name.into(), conversions));
    Ok(())
}

impl OpenFile {
    pub fn ensure_seekable(&self) -> Result<()> {
        ensure!(!self.access.sequential, UnsupportedOperation, "the file was opened with MPI_MODE_SEQUENTIAL");
        Ok(())
    }

    pub fn ensure_writable(&self) -> Result<()> {
        ensure!(!self.access.read_only, ReadOnly, "{} was opened with MPI_MODE_RDONLY", self.file.disk.path.display());
        Ok(())
    }

    pub fn hints(&self) -> Info {
        let mut hints = self.file.hints.get().to_info();
        hints.set(MEMORY_KINDS, memory_kinds());
        hints
    }

    pub fn sync(&self, cx: &mut Cx) -> Result<()> {
        let disk = &self.file.disk;
        let synced = cx.call_out(|| disk.sync());
        self.unreported.take().map_or(synced, Err)
    }

    /// Collective. Applies `change` to the file's size.
    pub fn change_size(&self, cx: &mut Cx, size: u64, change: fn(&Disk, u64) -> Result<()>) -> Result<()> {
        self.ensure_seekable().and(self.ensure_writable())?;
        io::ensure_same(cx, &self.file.comm, "size", size)?;
        self.file.on_first(cx, "change the file's size", |cx, File { disk, .. }| cx.call_out(|| change(disk, size)))
    }

    /// Collective. The byte at which the shared pointer stands.
    pub fn current_displacement(&self, cx: &mut Cx) -> Result<u64> {
        let position = self.file.advance_in_order(cx, 0)?;
        self.file.view.borrow().offset_of(position)
    }

    /// Collective. It takes the displacement, the two datatypes and the hints, or an error in them that becomes every rank's.
    pub fn set_view(&self, cx: &mut Cx, given: Result<(u64, [Arc<Datatype>; 2], Info)>, datarep: &str) -> Result<()> {
        let checked = given.and_then(|(displacement, [etype, filetype], hints)| {
            let found = representation(&cx.objects().datareps, datarep);
            let found =
                found.ok_or_else(|| error!(UnsupportedDatarep, "datarep is `{datarep}`, which is not known"))?;
            let (unit, tile) = (found.in_file(cx, &etype)?.size(), found.in_file(cx, &filetype)?);
            Ok((View::new(displacement, unit, tile, !self.access.read_only)?, (etype, filetype, found), hints))
        });
        let (view, given, hints) = agree(cx, &self.file.comm, checked, "use its view")?;
        *self.file.view.borrow_mut() = view;
        *self.view.borrow_mut() = given;
        self.file.apply_hints(cx, &hints)?;
        self.file.position.set(0);
        self.file.on_first(cx, "move the shared pointer", |cx, file| file.set_shared(cx, 0))
    }

    fn destination(&self, cx: &mut Cx, offset: i64, whence: Whence, shared: bool) -> Result<u64> {
        let from = match whence {
            Whence::Start => 0,
            Whence::Current if shared => self.file.advance_shared(cx, 0)?,
            Whence::Current => self.file.position.get(),
            Whence::End => self.file.size(cx).map(|size| self.file.view.borrow().end(size))?,
        };
        let position = from.checked_add_signed(offset).filter(|&position| i64::try_from(position).is_ok());
        position.ok_or_else(|| error!(Arg, "offset is {offset}, and must be within the file"))
    }

    pub fn seek(&self, cx: &mut Cx, offset: i64, whence: Whence) -> Result<()> {
        self.ensure_seekable()?;
        self.destination(cx, offset, whence, false).map(|position| self.file.position.set(position))
    }

    /// Collective. Only the first rank's arguments count.
    pub fn seek_shared(&self, cx: &mut Cx, offset: i64, whence: Result<Whence>) -> Result<()> {
        self.ensure_seekable()?;
        self.file.on_first(cx, "seek", |cx, file| {
            let position = self.destination(cx, offset, whence?, true)?;
            file.set_shared(cx, position)
        })
    }
}
