//! File access. A nonblocking or split access is done by the call that starts it.

use super::prelude::*;
use underway::chapters::file_access::{self, Start};
use underway::io::Direction::{self, Read, Write};

/// How the caller learns the result.
enum End {
    Alone(FileStatus),
    Together(FileStatus),
    Request(Out<MPI_Request>),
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

fn access(cx: &mut Cx, fh: MPI_File, direction: Direction, start: Start, data: Data, end: End) -> Result<()> {
    let (opened, buffer) = (cx.file(fh)?, cx.buffer(data.memory, data.count, data.datatype)?);
    let data = file_access::Data {
        buffer,
        address: data.memory.address.expose_provenance(),
        datatype: data.datatype.handle(),
    };
    match end {
        End::Alone(status) => status.0.report_plain((None, opened.transfer(cx, direction, start, &data, false)?)),
        End::Together(status) => status.0.report_plain((None, opened.transfer(cx, direction, start, &data, true)?)),
        End::Split => opened.begin_split(cx, direction, start, &data)?,
        // A nonblocking collective must not wait for the other ranks, so it is done alone.
        End::Request(out) => {
            let len = opened.transfer(cx, direction, start, &data, false)?;
            out.set(file_access::finished(cx, fh.handle(), len)?);
        }
    }
    Ok(())
}

fn end_split(cx: &mut Cx, fh: MPI_File, status: FileStatus) -> Result<()> {
    cx.file(fh)?.end_split().map(|len| status.0.report_plain((None, len)))
}

pub fn MPI_File_read(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Alone(status))
}

pub fn MPI_File_iread(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_read_all(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Together(status))
}

pub fn MPI_File_iread_all(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_read_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    access(cx, fh, Read, Start::Own, Data { memory: buf, count, datatype }, End::Split)
}

pub fn MPI_File_read_all_end(cx: &mut Cx, fh: MPI_File, _buf: Sink, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub fn MPI_File_read_at(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Alone(status))
}

pub fn MPI_File_iread_at(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_read_at_all(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Together(status))
}

pub fn MPI_File_iread_at_all(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_read_at_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    access(cx, fh, Read, at(offset)?, Data { memory: buf, count, datatype }, End::Split)
}

pub fn MPI_File_read_at_all_end(cx: &mut Cx, fh: MPI_File, _buf: Sink, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub fn MPI_File_read_shared(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Read, Start::Shared, Data { memory: buf, count, datatype }, End::Alone(status))
}

pub fn MPI_File_iread_shared(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Read, Start::Shared, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_read_ordered(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Read, Start::Ordered, Data { memory: buf, count, datatype }, End::Together(status))
}

pub fn MPI_File_read_ordered_begin(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    access(cx, fh, Read, Start::Ordered, Data { memory: buf, count, datatype }, End::Split)
}

pub fn MPI_File_read_ordered_end(cx: &mut Cx, fh: MPI_File, _buf: Sink, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub fn MPI_File_write(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Alone(status))
}

pub fn MPI_File_iwrite(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_write_all(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Together(status))
}

pub fn MPI_File_iwrite_all(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_write_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    access(cx, fh, Write, Start::Own, Data { memory: buf, count, datatype }, End::Split)
}

pub fn MPI_File_write_all_end(cx: &mut Cx, fh: MPI_File, _buf: Source, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub fn MPI_File_write_at(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Alone(status))
}

pub fn MPI_File_iwrite_at(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_write_at_all(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Together(status))
}

pub fn MPI_File_iwrite_at_all(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_write_at_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    access(cx, fh, Write, at(offset)?, Data { memory: buf, count, datatype }, End::Split)
}

pub fn MPI_File_write_at_all_end(cx: &mut Cx, fh: MPI_File, _buf: Source, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}

pub fn MPI_File_write_shared(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Write, Start::Shared, Data { memory: buf, count, datatype }, End::Alone(status))
}

pub fn MPI_File_iwrite_shared(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    request: Out<MPI_Request>,
) -> Result<()> {
    access(cx, fh, Write, Start::Shared, Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_write_ordered(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    status: FileStatus,
) -> Result<()> {
    access(cx, fh, Write, Start::Ordered, Data { memory: buf, count, datatype }, End::Together(status))
}

pub fn MPI_File_write_ordered_begin(
    cx: &mut Cx,
    fh: MPI_File,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    access(cx, fh, Write, Start::Ordered, Data { memory: buf, count, datatype }, End::Split)
}

pub fn MPI_File_write_ordered_end(cx: &mut Cx, fh: MPI_File, _buf: Source, status: FileStatus) -> Result<()> {
    end_split(cx, fh, status)
}
