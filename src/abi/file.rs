//! Files: opening, views, pointers and consistency.

use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::datareps::Representation;
use super::datatypes::handle_for;
use super::errors;
use super::info::MEMORY_KINDS;
use super::prelude::*;
use crate::coll::internal::agree;
use crate::io::{self, Disk, File, Mode, View};
use crate::model::{Basic, Datatype, Info};

const COLLECT_HINT: &str = "romio_cb_write";

/// What the ABI keeps of a file beside the file itself.
pub struct Opened {
    pub file: File,
    pub amode: i32,
    /// The view as the user gave it: the elementary type, the file type and the representation.
    pub given: RefCell<(Rc<Datatype>, Rc<Datatype>, Representation)>,
    /// The result of a split collective that has begun.
    pub split: Cell<Option<usize>>,
}

pub struct OpenFile {
    /// `None` after a close that failed, whose error still goes to `handler`.
    opened: Option<Rc<Opened>>,
    pub handler: Option<i32>,
}

pub fn find(cx: &mut Cx, fh: MPI_File) -> Result<Rc<Opened>> {
    cx.objects().files.get(fh.int())?.opened.clone().ok_or_else(|| error!(File, "fh has been closed"))
}

impl Opened {
    pub fn ensure_seekable(&self) -> Result<()> {
        ensure!(
            self.amode & MPI_MODE_SEQUENTIAL == 0,
            UnsupportedOperation,
            "the file was opened with MPI_MODE_SEQUENTIAL"
        );
        Ok(())
    }

    pub fn ensure_writable(&self) -> Result<()> {
        ensure!(
            self.amode & MPI_MODE_RDONLY == 0,
            ReadOnly,
            "{} was opened with MPI_MODE_RDONLY",
            self.file.disk.path.display()
        );
        Ok(())
    }

    /// The position that a seek leads to.
    fn destination(
        &self,
        cx: &mut Cx,
        offset: Offset,
        whence: Int,
        current: impl FnOnce(&mut Cx) -> Result<u64>,
    ) -> Result<u64> {
        let from = match whence.value {
            MPI_SEEK_SET => 0,
            MPI_SEEK_CUR => current(cx)?,
            MPI_SEEK_END => self.file.size(cx).map(|size| self.file.view.borrow().end(size))?,
            _ => return Err(whence.invalid(Class::Arg, "one of the MPI_SEEK constants")),
        };
        from.checked_add_signed(offset.value).ok_or_else(|| offset.invalid(Class::Arg, "within the file"))
    }
}

/// The name without the prefix by which ROMIO picks a driver, and whether that prefix asks for locks or for none.
fn split_name(Text(name): &Text) -> (&Path, Option<bool>) {
    let prefixes = ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:", "daos:", "ime:", "quobyte:"];
    let begins = |prefix: &&str| name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix.as_bytes()));
    let prefix = prefixes.into_iter().find(begins).unwrap_or("");
    let locking = matches!(prefix, "nfs:" | "ufs:").then_some(prefix == "nfs:");
    (Path::new(OsStr::from_bytes(&name[prefix.len()..])), locking)
}

/// With ROMIO's hint `disable`, ranks need not make the same number of collective writes, and programs rely on it.
fn apply_hints(file: &File, hints: &Info) {
    if let Some(value) = hints.get(COLLECT_HINT) {
        file.collects.set(!value.trim().eq_ignore_ascii_case("disable"));
    }
}

fn mode_of(amode: Int, locking: Option<bool>) -> Result<Mode> {
    let has = |mode| amode.value & mode != 0;
    let problem = match amode.value & (MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR) {
        _ if amode.value & !(2 * MPI_MODE_SEQUENTIAL - 1) != 0 => "made of the MPI_MODE constants for files",
        MPI_MODE_RDONLY if has(MPI_MODE_CREATE | MPI_MODE_EXCL) => "writable to create a file",
        MPI_MODE_RDWR if has(MPI_MODE_SEQUENTIAL) => "either read-only or write-only to be sequential",
        MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR => {
            let create = has(MPI_MODE_CREATE);
            return Ok(Mode {
                read: !has(MPI_MODE_WRONLY),
                write: !has(MPI_MODE_RDONLY),
                create,
                exclusive: create && has(MPI_MODE_EXCL),
                locking,
            });
        }
        _ => "just one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR",
    };
    Err(amode.invalid(Class::Amode, problem))
}

pub fn MPI_File_open(
    cx: &mut Cx,
    comm: MPI_Comm,
    filename: Text,
    amode: Int,
    info: MPI_Info,
    fh: Out<MPI_File>,
) -> Result<()> {
    fh.set(0);
    let (comm, hints, (path, locking)) = (cx.intracomm(comm)?, cx.hints(info)?, split_name(&filename));
    let mode = agree(cx, &comm, mode_of(amode, locking), "use its amode")?;
    io::ensure_same(cx, &comm, "amode", amode.value as u64)?;
    let file = File::open(cx, &comm, path, mode)?;
    apply_hints(&file, &hints);
    if amode.value & MPI_MODE_APPEND != 0 {
        let size = file.size(cx);
        file.position.set(agree(cx, &file.comm, size, "get the file's size")?);
        file.on_first(cx, "move the shared pointer", |cx, file| file.set_shared(cx, file.position.get()))?;
    }
    let given = (Datatype::basic(Basic::Byte), Datatype::basic(Basic::Byte), Representation::Native("native")).into();
    let (opened, handler) =
        (Rc::new(Opened { file, amode: amode.value, given, split: None.into() }), cx.objects().errors.file_default);
    let handler = errors::retain(cx, handler.or(Some(MPI_ERRORS_RETURN)));
    fh.give(cx.objects().files.insert(OpenFile { opened: Some(opened), handler })? as isize)
}

pub fn MPI_File_close(cx: &mut Cx, fh: InOut<MPI_File>) -> Result<()> {
    let handle = fh.get();
    find(cx, handle)?;
    let unused = cx.objects().files.get(handle.int())?.opened.take_if(|opened| Rc::strong_count(opened) == 1);
    let opened = unused.and_then(Rc::into_inner).ok_or_else(|| error!(FileInUse, "another call is using the file"))?;
    fh.set(0);
    opened.file.close(cx, opened.amode & MPI_MODE_DELETE_ON_CLOSE != 0)?;
    let entry = cx.objects().files.remove(handle.int())?;
    errors::release(cx, entry.handler);
    Ok(())
}

pub fn MPI_File_delete(cx: &mut Cx, filename: Text, info: MPI_Info) -> Result<()> {
    cx.hints(info)?;
    cx.call_out(|| io::delete(split_name(&filename).0))
}

fn change_size(cx: &mut Cx, fh: MPI_File, size: Offset, change: fn(&Disk, u64) -> Result<()>) -> Result<()> {
    let (opened, size) = (find(cx, fh)?, size.natural(Class::Arg)? as u64);
    opened.ensure_seekable().and(opened.ensure_writable())?;
    io::ensure_same(cx, &opened.file.comm, "size", size)?;
    opened.file.on_first(cx, "change the file's size", |cx, File { disk, .. }| cx.call_out(|| change(disk, size)))
}

pub fn MPI_File_set_size(cx: &mut Cx, fh: MPI_File, size: Offset) -> Result<()> {
    change_size(cx, fh, size, Disk::resize)
}

pub fn MPI_File_preallocate(cx: &mut Cx, fh: MPI_File, size: Offset) -> Result<()> {
    change_size(cx, fh, size, Disk::reserve)
}

pub fn MPI_File_get_size(cx: &mut Cx, fh: MPI_File, size: Out<Offset>) -> Result<()> {
    size.give(find(cx, fh)?.file.size(cx)? as i64)
}

pub fn MPI_File_get_group(cx: &mut Cx, fh: MPI_File, group: Out<MPI_Group>) -> Result<()> {
    let found = find(cx, fh)?.file.comm.group().clone();
    cx.give_group(found, group)
}

pub fn MPI_File_get_amode(cx: &mut Cx, fh: MPI_File, amode: Out<Int>) -> Result<()> {
    amode.give(find(cx, fh)?.amode)
}

pub fn MPI_File_set_info(cx: &mut Cx, fh: MPI_File, info: MPI_Info) -> Result<()> {
    apply_hints(&find(cx, fh)?.file, &cx.hints(info)?);
    Ok(())
}

pub fn MPI_File_get_info(cx: &mut Cx, fh: MPI_File, info_used: Out<MPI_Info>) -> Result<()> {
    let (opened, mut hints) = (find(cx, fh)?, Info::new());
    hints.set("collective_buffering", "true");
    hints.set(COLLECT_HINT, if opened.file.collects.get() { "automatic" } else { "disable" });
    hints.set("cb_buffer_size", io::STRIPE.to_string());
    hints.set("cb_nodes", opened.file.comm.size().to_string());
    hints.set(MEMORY_KINDS.0, MEMORY_KINDS.1);
    info_used.give(cx.objects().infos.insert(hints)?)
}

pub fn MPI_File_set_view(
    cx: &mut Cx,
    fh: MPI_File,
    disp: Offset,
    etype: MPI_Datatype,
    filetype: MPI_Datatype,
    datarep: Text,
    info: MPI_Info,
) -> Result<()> {
    let opened = find(cx, fh)?;
    let file = &opened.file;
    let current = (disp.value == MPI_DISPLACEMENT_CURRENT && opened.amode & MPI_MODE_SEQUENTIAL != 0).then(|| {
        let position = file.advance_in_order(cx, 0)?;
        file.view.borrow().offset_of(position)
    });
    let check = || {
        let displacement = current.unwrap_or_else(|| Ok(disp.natural(Class::Arg)? as u64))?;
        let (etype, filetype, name, _) =
            (cx.committed(etype)?, cx.committed(filetype)?, datarep.string(), cx.hints(info)?);
        let representation = Representation::named(cx, &name)
            .ok_or_else(|| error!(UnsupportedDatarep, "datarep is `{name}`, which is not known"))?;
        let view = View::new(
            displacement,
            representation.in_file(cx, &etype)?.size(),
            representation.in_file(cx, &filetype)?,
            opened.ensure_writable().is_ok(),
        )?;
        Ok((view, (etype, filetype, representation)))
    };
    let checked = check();
    (*file.view.borrow_mut(), *opened.given.borrow_mut()) = agree(cx, &file.comm, checked, "use its view")?;
    apply_hints(file, &cx.hints(info)?);
    file.position.set(0);
    file.on_first(cx, "move the shared pointer", |cx, file| file.set_shared(cx, 0))
}

pub fn MPI_File_get_view(
    cx: &mut Cx,
    fh: MPI_File,
    disp: Out<Offset>,
    etype: Out<MPI_Datatype>,
    filetype: Out<MPI_Datatype>,
    datarep: TextOut,
) -> Result<()> {
    let opened = find(cx, fh)?;
    let (elementary, tile, representation) = opened.given.borrow().clone();
    datarep.set(representation.name(), MPI_MAX_DATAREP_STRING as usize)?;
    disp.set(opened.file.view.borrow().displacement as i64);
    etype.set(handle_for(cx, &elementary)?);
    filetype.give(handle_for(cx, &tile)?)
}

pub fn MPI_File_get_type_extent(cx: &mut Cx, fh: MPI_File, datatype: MPI_Datatype, extent: Out<Span>) -> Result<()> {
    let (representation, datatype) = (find(cx, fh)?.given.borrow().2.clone(), cx.datatype(datatype)?.clone());
    extent.give(representation.in_file(cx, &datatype)?.extent() as i64)
}

pub fn MPI_File_seek(cx: &mut Cx, fh: MPI_File, offset: Offset, whence: Int) -> Result<()> {
    let opened = find(cx, fh)?;
    opened.ensure_seekable()?;
    opened
        .destination(cx, offset, whence, |_| Ok(opened.file.position.get()))
        .map(|position| opened.file.position.set(position))
}

pub fn MPI_File_seek_shared(cx: &mut Cx, fh: MPI_File, offset: Offset, whence: Int) -> Result<()> {
    let opened = find(cx, fh)?;
    opened.ensure_seekable()?;
    opened.file.on_first(cx, "seek", |cx, file| {
        let position = opened.destination(cx, offset, whence, |cx| file.advance_shared(cx, 0))?;
        file.set_shared(cx, position)
    })
}

pub fn MPI_File_get_position(cx: &mut Cx, fh: MPI_File, offset: Out<Offset>) -> Result<()> {
    let opened = find(cx, fh)?;
    opened.ensure_seekable()?;
    offset.give(opened.file.position.get() as i64)
}

pub fn MPI_File_get_position_shared(cx: &mut Cx, fh: MPI_File, offset: Out<Offset>) -> Result<()> {
    let opened = find(cx, fh)?;
    opened.ensure_seekable()?;
    offset.give(opened.file.advance_shared(cx, 0)? as i64)
}

pub fn MPI_File_get_byte_offset(cx: &mut Cx, fh: MPI_File, offset: Offset, disp: Out<Offset>) -> Result<()> {
    disp.give(find(cx, fh)?.file.view.borrow().offset_of(offset.natural(Class::Arg)? as u64)? as i64)
}

pub fn MPI_File_set_atomicity(cx: &mut Cx, fh: MPI_File, flag: Flag) -> Result<()> {
    let (opened, atomic) = (find(cx, fh)?, flag.value != 0);
    io::ensure_same(cx, &opened.file.comm, "flag", atomic.into()).map(|()| opened.file.atomic.set(atomic))
}

pub fn MPI_File_get_atomicity(cx: &mut Cx, fh: MPI_File, flag: Out<Flag>) -> Result<()> {
    flag.give(find(cx, fh)?.file.atomic.get().into())
}

/// The standard makes it collective. It is local in ROMIO, and programs call it on only the ranks that wrote.
pub fn MPI_File_sync(cx: &mut Cx, fh: MPI_File) -> Result<()> {
    let opened = find(cx, fh)?;
    let disk = &opened.file.disk;
    cx.call_out(|| disk.sync())
}
