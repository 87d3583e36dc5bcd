//! Files: opening, views, pointers and consistency.

use super::prelude::*;
use underway::chapters::datatypes::handle_for;
use underway::chapters::files::{self, Whence};
use underway::io::{self, Disk};
use underway::objects::Access;

/// Each flag, and its place.
fn modes(access: &mut Access) -> [(i32, &mut bool); 9] {
    [
        (MPI_MODE_RDONLY, &mut access.read_only),
        (MPI_MODE_WRONLY, &mut access.write_only),
        (MPI_MODE_RDWR, &mut access.read_write),
        (MPI_MODE_CREATE, &mut access.create),
        (MPI_MODE_EXCL, &mut access.exclusive),
        (MPI_MODE_DELETE_ON_CLOSE, &mut access.delete_on_close),
        (MPI_MODE_UNIQUE_OPEN, &mut access.unique_open),
        (MPI_MODE_APPEND, &mut access.append),
        (MPI_MODE_SEQUENTIAL, &mut access.sequential),
    ]
}

fn amode_of(mut access: Access) -> i32 {
    modes(&mut access).into_iter().filter(|(_, has)| **has).map(|(mode, _)| mode).sum()
}

fn access_of(amode: Int) -> Result<Access> {
    let mut access = Access::default();
    modes(&mut access).into_iter().for_each(|(mode, has)| *has = amode.value & mode != 0);
    let flaw =
        if amode_of(access) == amode.value { access.flaw() } else { Some("made of the MPI_MODE constants for files") };
    flaw.map_or(Ok(access), |flaw| Err(amode.invalid(Class::Amode, flaw)))
}

fn whence_of(whence: Int) -> Result<Whence> {
    match whence.value {
        MPI_SEEK_SET => Ok(Whence::Start),
        MPI_SEEK_CUR => Ok(Whence::Current),
        MPI_SEEK_END => Ok(Whence::End),
        _ => Err(whence.invalid(Class::Arg, "one of the MPI_SEEK constants")),
    }
}

pub fn MPI_File_open(
    cx: &mut Cx,
    comm: MPI_Comm,
    filename: Text,
    amode: Int,
    info: MPI_Info,
    fh: Out<MPI_File>,
) -> Result<()> {
    fh.set(Handle::NULL);
    let hints = cx.hints(info)?;
    fh.give(files::open(cx, comm, &filename.0, access_of(amode), &hints)?)
}

pub fn MPI_File_close(cx: &mut Cx, fh: InOut<MPI_File>) -> Result<()> {
    files::close(cx, fh.get(), || fh.set(Handle::NULL))
}

pub fn MPI_File_delete(mpi: &Mpi, filename: Text, info: MPI_Info) -> Result<()> {
    mpi.hints(info)?;
    files::delete(&filename.0)
}

pub fn MPI_File_set_size(cx: &mut Cx, fh: MPI_File, size: Offset) -> Result<()> {
    cx.file(fh)?.change_size(cx, size.natural(Class::Arg)? as u64, Disk::resize)
}

pub fn MPI_File_preallocate(cx: &mut Cx, fh: MPI_File, size: Offset) -> Result<()> {
    cx.file(fh)?.change_size(cx, size.natural(Class::Arg)? as u64, Disk::reserve)
}

pub fn MPI_File_get_size(cx: &mut Cx, fh: MPI_File, size: Out<Offset>) -> Result<()> {
    size.give(cx.file(fh)?.file.size(cx)? as i64)
}

pub fn MPI_File_get_group(cx: &mut Cx, fh: MPI_File, group: Out<MPI_Group>) -> Result<()> {
    let found = cx.busy_file(fh)?.file.comm.group().clone();
    group.give(cx.add_group(found, Handle::NULL)?)
}

pub fn MPI_File_get_amode(cx: &mut Cx, fh: MPI_File, amode: Out<Int>) -> Result<()> {
    amode.give(amode_of(cx.busy_file(fh)?.access))
}

pub fn MPI_File_set_info(cx: &mut Cx, fh: MPI_File, info: MPI_Info) -> Result<()> {
    let (opened, hints) = (cx.file(fh)?, cx.hints(info)?);
    opened.file.apply_hints(cx, &hints)
}

pub fn MPI_File_get_info(cx: &mut Cx, fh: MPI_File, info_used: Out<MPI_Info>) -> Result<()> {
    let hints = cx.busy_file(fh)?.hints();
    info_used.give(cx.add_info(hints)?)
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
    let opened = cx.file(fh)?;
    let displacement = if disp.value == MPI_DISPLACEMENT_CURRENT && opened.access.sequential {
        opened.current_displacement(cx)
    } else {
        disp.natural(Class::Arg).map(|bytes| bytes as u64)
    };
    let given = displacement.and_then(|displacement| {
        Ok((displacement, [cx.committed(etype)?.into_owned(), cx.committed(filetype)?.into_owned()], cx.hints(info)?))
    });
    opened.set_view(cx, given, &datarep.string())
}

pub unsafe fn MPI_File_get_view(
    cx: &mut Cx,
    fh: MPI_File,
    disp: Out<Offset>,
    etype: Out<MPI_Datatype>,
    filetype: Out<MPI_Datatype>,
    datarep: TextOut,
) -> Result<()> {
    let opened = cx.busy_file(fh)?;
    let (elementary, tile, representation) = opened.view.borrow().clone();
    // SAFETY: the standard requires room for `MPI_MAX_DATAREP_STRING` bytes.
    unsafe { datarep.set(representation.name(), MPI_MAX_DATAREP_STRING as usize) }?;
    disp.set(opened.file.view.borrow().displacement as i64);
    etype.set(handle_for(cx, elementary)?);
    filetype.give(handle_for(cx, tile)?)
}

pub fn MPI_File_get_type_extent(cx: &mut Cx, fh: MPI_File, datatype: MPI_Datatype, extent: Out<Span>) -> Result<()> {
    let (representation, datatype) = (cx.busy_file(fh)?.view.borrow().2.clone(), cx.datatype(datatype)?);
    extent.give(representation.in_file(cx, &datatype)?.extent() as i64)
}

pub fn MPI_File_seek(cx: &mut Cx, fh: MPI_File, offset: Offset, whence: Int) -> Result<()> {
    cx.file(fh)?.seek(cx, offset.value, whence_of(whence)?)
}

pub fn MPI_File_seek_shared(cx: &mut Cx, fh: MPI_File, offset: Offset, whence: Int) -> Result<()> {
    cx.file(fh)?.seek_shared(cx, offset.value, whence_of(whence))
}

pub fn MPI_File_get_position(cx: &mut Cx, fh: MPI_File, offset: Out<Offset>) -> Result<()> {
    let opened = cx.busy_file(fh)?;
    opened.ensure_seekable()?;
    offset.give(opened.file.position.get() as i64)
}

pub fn MPI_File_get_position_shared(cx: &mut Cx, fh: MPI_File, offset: Out<Offset>) -> Result<()> {
    let opened = cx.file(fh)?;
    opened.ensure_seekable()?;
    offset.give(opened.file.advance_shared(cx, 0)? as i64)
}

pub fn MPI_File_get_byte_offset(cx: &mut Cx, fh: MPI_File, offset: Offset, disp: Out<Offset>) -> Result<()> {
    disp.give(cx.busy_file(fh)?.file.view.borrow().offset_of(offset.natural(Class::Arg)? as u64)? as i64)
}

pub fn MPI_File_set_atomicity(cx: &mut Cx, fh: MPI_File, flag: Flag) -> Result<()> {
    let (opened, atomic) = (cx.file(fh)?, flag.value != 0);
    io::ensure_same(cx, &opened.file.comm, "flag", atomic.into()).map(|()| opened.file.atomic.set(atomic))
}

pub fn MPI_File_get_atomicity(cx: &mut Cx, fh: MPI_File, flag: Out<Flag>) -> Result<()> {
    flag.give(cx.busy_file(fh)?.file.atomic.get().into())
}

/// The standard makes it collective. It is local in ROMIO, and programs call it on only the ranks that wrote.
pub fn MPI_File_sync(cx: &mut Cx, fh: MPI_File) -> Result<()> {
    cx.file(fh)?.sync(cx)
}
