//! File access.

use super::prelude::*;
use underway::chapters::{completion, file_access};
use underway::io::Direction::{self, Read, Write};
use underway::objects::{self, Start};

/// How the caller learns the result.
enum End {
    Alone(FileStatus),
    Together(FileStatus),
    Request(Out<MPI_Request>),
    RequestTogether(Out<MPI_Request>),
    Split,
}

struct Data {
    memory: Pointer,
    count: Count,
    datatype: MPI_Datatype,
}

fn at(offset: Offset) -> Result<Start> {
    Ok(Start::At(offset.natural(Class::Arg)? as u64))
}

/// # Safety
/// `data` describes memory of the program's that stays valid until the access completes.
unsafe fn access(cx: &mut Cx, fh: MPI_File, direction: Direction, start: Start, data: Data, end: End) -> Result<()> {
    cx.busy_file(fh)?;
    // SAFETY: the caller's promise.
    let (buffer, address) = (unsafe { cx.buffer(data.memory, data.count, data.datatype) }?, data.memory.address);
    let (handle, datatype) = (data.datatype.handle(), cx.datatype(data.datatype)?.into_owned());
    // SAFETY: the buffer has just been made of these arguments.
    let data = unsafe { objects::Data::new(buffer, address.expose_provenance(), handle, datatype) };
    let is_collective = !matches!(end, End::Alone(_) | End::Request(_));
    match end {
        End::Alone(status) | End::Together(status) => {
            let moved = cx.file(fh)?.transfer(cx, direction, start, &data, is_collective)?;
            status.0.report_success((None, moved));
            Ok(())
        }
        End::Split => file_access::begin_split(cx, fh, direction, start, data),
        End::Request(out) | End::RequestTogether(out) => {
            out.give(file_access::start(cx, fh, direction, start, data, is_collective)?)
        }
    }
}

fn end_split(cx: &mut Cx, fh: MPI_File, status: FileStatus) -> Result<()> {
    let request = file_access::end_split(cx, fh)?;
    completion::finish(cx, request, status.0)
}

pub unsafe fn MPI_File_read(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Alone(status)) }
}

pub unsafe fn MPI_File_iread(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Request(request)) }
}

pub unsafe fn MPI_File_read_all(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Together(status)) }
}

pub unsafe fn MPI_File_iread_all(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::RequestTogether(request)) }
}

pub unsafe fn MPI_File_read_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Split) }
}

pub fn MPI_File_read_all_end(cx: &mut Cx, fh: MPI_File, _buf: Sink, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub unsafe fn MPI_File_read_at(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Alone(status)) }
}

pub unsafe fn MPI_File_iread_at(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Request(request)) }
}

pub unsafe fn MPI_File_read_at_all(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Together(status)) }
}

pub unsafe fn MPI_File_iread_at_all(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::RequestTogether(request)) }
}

pub unsafe fn MPI_File_read_at_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Split) }
}

pub fn MPI_File_read_at_all_end(cx: &mut Cx, fh: MPI_File, _buf: Sink, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub unsafe fn MPI_File_read_shared(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Shared, Data { memory: buf, count, datatype }, End::Alone(status)) }
}

pub unsafe fn MPI_File_iread_shared(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Shared, Data { memory: buf, count, datatype }, End::Request(request)) }
}

pub unsafe fn MPI_File_read_ordered(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Ordered, Data { memory: buf, count, datatype }, End::Together(status)) }
}

pub unsafe fn MPI_File_read_ordered_begin(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Read, Start::Ordered, Data { memory: buf, count, datatype }, End::Split) }
}

pub fn MPI_File_read_ordered_end(cx: &mut Cx, fh: MPI_File, _buf: Sink, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub unsafe fn MPI_File_write(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Alone(status)) }
}

pub unsafe fn MPI_File_iwrite(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Request(request)) }
}

pub unsafe fn MPI_File_write_all(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Together(status)) }
}

pub unsafe fn MPI_File_iwrite_all(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::RequestTogether(request)) }
}

pub unsafe fn MPI_File_write_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Split) }
}

pub fn MPI_File_write_all_end(cx: &mut Cx, fh: MPI_File, _buf: Source, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub unsafe fn MPI_File_write_at(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Alone(status)) }
}

pub unsafe fn MPI_File_iwrite_at(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Request(request)) }
}

pub unsafe fn MPI_File_write_at_all(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Together(status)) }
}

pub unsafe fn MPI_File_iwrite_at_all(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::RequestTogether(request)) }
}

pub unsafe fn MPI_File_write_at_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Split) }
}

pub fn MPI_File_write_at_all_end(cx: &mut Cx, fh: MPI_File, _buf: Source, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub unsafe fn MPI_File_write_shared(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Shared, Data { memory: buf, count, datatype }, End::Alone(status)) }
}

pub unsafe fn MPI_File_iwrite_shared(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Shared, Data { memory: buf, count, datatype }, End::Request(request)) }
}

pub unsafe fn MPI_File_write_ordered(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Ordered, Data { memory: buf, count, datatype }, End::Together(status)) }
}

pub unsafe fn MPI_File_write_ordered_begin(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { access(cx, fh, Write, Start::Ordered, Data { memory: buf, count, datatype }, End::Split) }
}

pub fn MPI_File_write_ordered_end(cx: &mut Cx, fh: MPI_File, _buf: Source, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}
