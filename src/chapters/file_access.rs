//! File access. A nonblocking or split access is done by the call that starts it.

use super::lookup::TypeRef;
use super::requests;
use crate::error::Result;
use crate::handle::{FileHandle, Owner, Request, TypeHandle};
use crate::io::Bytes;
use crate::io::Direction::{self, Read, Write};
use crate::model::Buffer;
use crate::objects::{OpenFile, Representation};
use crate::os::{Region, Scratch};
use crate::progress::Progress;
use crate::runtime::Cx;

/// Where an access begins.
#[derive(Clone, Copy)]
pub enum Start {
    At(u64),
    Own,
    Shared,
    /// At the shared pointer, after the lower ranks.
    Ordered,
}

/// The program's buffer, and how it has described that, which a conversion function is told.
pub struct Data {
    pub buffer: Buffer<'static>,
    pub address: usize,
    pub datatype: TypeHandle,
}

/// Converts between `buffer`, which is all or the start of `data`, and its bytes in the file.
fn convert(
    cx: &mut Cx,
    (data, datatype): (&Data, &TypeRef),
    representation: &Representation,
    direction: Direction,
    buffer: &Buffer,
    bytes: Region,
) -> Result<()> {
    let (address, handle, count) = (data.address, data.datatype, datatype.elements_in(buffer.len()).unwrap_or(0));
    if let Representation::Registered(_, conversions) = representation
        && let Some(result) = cx.call_out(|| conversions.convert(direction, address, handle, count, bytes))
    {
        return result;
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

impl OpenFile {
    /// Returns how many bytes of the program's buffer were read or written.
    pub fn transfer(
        &self,
        cx: &mut Cx,
        direction: Direction,
        start: Start,
        data: &Data,
        collective: bool,
    ) -> Result<usize> {
        let (representation, buffer, path) =
            (self.view.borrow().2.clone(), &data.buffer, self.file.disk.path.display());
        match direction {
            Write => self.ensure_writable()?,
            Read => ensure!(!self.access.write_only, Access, "{path} was opened with MPI_MODE_WRONLY"),
        }
        if matches!(representation, Representation::Native(_)) || buffer.is_empty() {
            return self.move_bytes(cx, direction, start, Bytes::Program(buffer), collective);
        }
        let native = cx.datatype(data.datatype)?;
        let stored = representation.in_file(cx, &native)?.size();
        let bytes = Scratch::new(stored.saturating_mul(buffer.len() / native.size()))?;
        if direction == Write {
            convert(cx, (data, &native), &representation, Write, buffer, bytes.region())?;
        }
        let converted = bytes.region().into();
        let whole = self.move_bytes(cx, direction, start, Bytes::Converted(&converted), collective)? / stored.max(1);
        if direction == Read {
            let (buffer, bytes) = (buffer.part(0, whole * native.size()), bytes.region().part(0, whole * stored));
            convert(cx, (data, &native), &representation, Read, &buffer, bytes)?;
        }
        Ok(whole * native.size())
    }

    fn move_bytes(
        &self,
        cx: &mut Cx,
        direction: Direction,
        start: Start,
        bytes: Bytes,
        collective: bool,
    ) -> Result<usize> {
        let (file, len, unit) = (&self.file, bytes.buffer().len(), self.file.view.borrow().unit);
        ensure!(len.is_multiple_of(unit), Io, "{len} bytes are not a whole number of etypes of {unit}");
        let count = (len / unit) as u64;
        let position = match start {
            Start::At(offset) => self.ensure_seekable().map(|()| offset)?,
            // The pointer moves first, since another thread may come while this one is at the disk.
            Start::Own => self.ensure_seekable().map(|()| file.position.replace(file.position.get() + count))?,
            Start::Shared => file.advance_shared(cx, count)?,
            Start::Ordered => file.advance_in_order(cx, count)?,
        };
        let moved = file.access(cx, direction, position, bytes, collective);
        if matches!(start, Start::Own) && file.position.get() == position + count {
            file.position.set(position + moved.as_ref().map_or(0, |moved| moved.div_ceil(unit)) as u64);
        }
        moved
    }

    pub fn begin_split(&self, cx: &mut Cx, direction: Direction, start: Start, data: &Data) -> Result<()> {
        ensure!(self.split.get().is_none(), Io, "a split collective has begun and not ended");
        self.transfer(cx, direction, start, data, true).map(|len| self.split.set(Some(len)))
    }

    pub fn end_split(&self) -> Result<usize> {
        self.split.take().ok_or_else(|| error!(Io, "no split collective has begun"))
    }
}

/// The request of an access that has moved `len` bytes.
pub fn finished(cx: &mut Cx, file: FileHandle, len: usize) -> Result<Request> {
    let request = cx.engine().requests.create(Owner::File(file));
    cx.engine().requests.outcome(request).len = len;
    requests::handle(cx, request)
}
