//! File access. A nonblocking or split access is done by the call that starts it.

use super::datareps::Representation;
use super::file::{Opened, find};
use super::prelude::*;
use super::requests;
use crate::io::Direction::{self, Read, Write};
use crate::model::{Buffer, Datatype};
use crate::os::{Region, Scratch};
use crate::progress::Outcome;

/// Where an access begins.
#[derive(Clone, Copy)]
enum Start {
    At(Offset),
    Own,
    Shared,
    /// At the shared pointer, after the lower ranks.
    Ordered,
}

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

impl Data {
    /// Converts between `buffer`, which is all or the start of the user's, and its bytes in the file.
    fn convert(
        &self,
        cx: &mut Cx,
        representation: &Representation,
        direction: Direction,
        buffer: &Buffer,
        bytes: Region,
    ) -> Result<()> {
        let datatype: Rc<Datatype> = cx.datatype(self.datatype)?.clone();
        if let Representation::User(datarep) = representation
            && let Some(function) = datarep.convert[direction as usize]
        {
            let (count, state) = (datatype.elements_in(buffer.len()).unwrap_or(0), datarep.state);
            let code = cx.call_out(|| {
                call!(function, self.memory.address, self.datatype.value, count, bytes.start(), 0usize, state)
            });
            ensure!(code == 0, Conversion, "the conversion function returned {code}");
            return Ok(());
        }
        match (representation, direction) {
            (Representation::External, Read) => datatype.from_external(bytes, buffer),
            (Representation::External, Write) => datatype.to_external(buffer, bytes),
            _ if bytes.len() != buffer.len() => {
                bail!(Conversion, "the file's sizes are not native, and nothing converts them")
            }
            (_, Read) => buffer.unpack(0, bytes),
            (_, Write) => buffer.pack(0, bytes),
        }
        Ok(())
    }
}

/// Returns how many bytes of the user's buffer were read or written.
fn transfer(
    cx: &mut Cx,
    opened: &Opened,
    direction: Direction,
    start: Start,
    data: Data,
    collective: bool,
) -> Result<usize> {
    let (file, buffer, representation) =
        (&opened.file, cx.buffer(data.memory, data.count, data.datatype)?, opened.given.borrow().2.clone());
    match direction {
        Write => opened.ensure_writable()?,
        Read => ensure!(
            opened.amode & MPI_MODE_WRONLY == 0,
            Access,
            "{} was opened with MPI_MODE_WRONLY",
            file.disk.path.display()
        ),
    }
    let mut converted = None;
    if !matches!(representation, Representation::Native(_)) && !buffer.is_empty() {
        let native = cx.datatype(data.datatype)?.clone();
        let stored = representation.in_file(cx, &native)?;
        let bytes = Scratch::new(stored.size().saturating_mul(data.count.count()?))?;
        if direction == Write {
            data.convert(cx, &representation, Write, &buffer, bytes.region())?;
        }
        converted = Some((bytes, native.size(), stored.size().max(1)));
    }
    let stored = converted.as_ref().map_or_else(|| buffer.clone(), |(bytes, ..)| bytes.region().into());
    let (len, unit) = (stored.len(), file.view.borrow().unit);
    ensure!(len.is_multiple_of(unit), Io, "{len} bytes are not a whole number of etypes of {unit}");
    let position = match start {
        Start::At(offset) => opened.ensure_seekable().and(offset.natural(Class::Arg))? as u64,
        // The pointer moves first, since another thread may come while this one is at the disk.
        Start::Own => {
            opened.ensure_seekable().map(|()| file.position.replace(file.position.get() + (len / unit) as u64))?
        }
        Start::Shared => file.advance_shared(cx, (len / unit) as u64)?,
        Start::Ordered => file.advance_in_order(cx, (len / unit) as u64)?,
    };
    let moved = file.access(cx, direction, position, &stored, collective);
    if matches!(start, Start::Own) && file.position.get() == position + (len / unit) as u64 {
        file.position.set(position + moved.as_ref().map_or(0, |moved| moved.div_ceil(unit)) as u64);
    }
    let moved = moved?;
    let Some((bytes, native, stored)) = converted else { return Ok(moved) };
    let whole = moved / stored;
    if direction == Read {
        data.convert(
            cx,
            &representation,
            Read,
            &buffer.part(0, whole * native),
            bytes.region().part(0, whole * stored),
        )?;
    }
    Ok(whole * native)
}

fn access(cx: &mut Cx, fh: MPI_File, direction: Direction, start: Start, data: Data, end: End) -> Result<()> {
    let opened = find(cx, fh)?;
    ensure!(
        !matches!(end, End::Split) || opened.split.get().is_none(),
        Io,
        "a split collective has begun and not ended"
    );
    // A nonblocking collective must not wait for the other ranks, so it is done alone.
    let len = transfer(cx, &opened, direction, start, data, matches!(end, End::Together(_) | End::Split))?;
    match end {
        End::Alone(status) | End::Together(status) => status.0.report(Outcome { len, ..Outcome::default() }),
        End::Split => {
            opened.split.set(Some(len));
            Ok(())
        }
        End::Request(out) => {
            let request = cx.engine().requests.create(fh.int().value);
            cx.engine().requests.outcome(request).len = len;
            out.give(requests::handle(cx, request)?)
        }
    }
}

fn end_split(cx: &mut Cx, fh: MPI_File, status: FileStatus) -> Result<()> {
    let len = find(cx, fh)?.split.take().ok_or_else(|| error!(Io, "no split collective has begun"))?;
    status.0.report(Outcome { len, ..Outcome::default() })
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
    access(cx, fh, Read, Start::At(offset), Data { memory: buf, count, datatype }, End::Alone(status))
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
    access(cx, fh, Read, Start::At(offset), Data { memory: buf, count, datatype }, End::Request(request))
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
    access(cx, fh, Read, Start::At(offset), Data { memory: buf, count, datatype }, End::Together(status))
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
    access(cx, fh, Read, Start::At(offset), Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_read_at_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    access(cx, fh, Read, Start::At(offset), Data { memory: buf, count, datatype }, End::Split)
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
    access(cx, fh, Write, Start::At(offset), Data { memory: buf, count, datatype }, End::Alone(status))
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
    access(cx, fh, Write, Start::At(offset), Data { memory: buf, count, datatype }, End::Request(request))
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
    access(cx, fh, Write, Start::At(offset), Data { memory: buf, count, datatype }, End::Together(status))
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
    access(cx, fh, Write, Start::At(offset), Data { memory: buf, count, datatype }, End::Request(request))
}

pub fn MPI_File_write_at_all_begin(
    cx: &mut Cx,
    fh: MPI_File,
    offset: Offset,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    access(cx, fh, Write, Start::At(offset), Data { memory: buf, count, datatype }, End::Split)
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
