//! Packing.

use super::frame::buffers::Layout;
use super::prelude::*;
use underway::model::Buffer;
use underway::os::Scratch;

/// The next `len` bytes of a packed buffer. It moves `position` past them.
///
/// # Safety
/// `packed` has `size` bytes, and stays valid while the result is in use.
unsafe fn advance(packed: Pointer, size: Count, position: InOut<Count>, len: usize) -> Result<Buffer<'static>> {
    let (size, at) = (size.natural(Class::Arg)?, position.get().natural(Class::Arg)?);
    ensure!(at + len <= size, Truncate, "{len} bytes from position {at} do not fit in {} of {size} bytes", packed.name);
    // SAFETY: the caller's promise.
    let bytes = unsafe { Layout::Contiguous(1).buffer(packed, 0, if len == 0 { 0 } else { at + len }) }?;
    position.set((at + len) as i64);
    Ok(bytes.part(at.min(bytes.len()), len))
}

fn external_len(mpi: &Mpi, datarep: &Text, count: Count, datatype: MPI_Datatype) -> Result<usize> {
    let name = datarep.string();
    ensure!(
        name.trim().eq_ignore_ascii_case("external32"),
        UnsupportedDatarep,
        "datarep is `{name}`, and must be external32"
    );
    let len =
        mpi.datatype(datatype)?.external_size().checked_mul(count.count()?).filter(|&len| len <= isize::MAX as usize);
    len.ok_or_else(|| count.invalid(Class::Count, "small enough for the packed size to fit in 63 bits"))
}

pub unsafe fn MPI_Pack(
    mpi: &Mpi,
    inbuf: Source,
    incount: Count,
    datatype: MPI_Datatype,
    outbuf: Sink,
    outsize: Count,
    position: InOut<Count>,
    comm: MPI_Comm,
) -> Result<()> {
    mpi.rank_and_size(comm)?;
    // SAFETY: `inbuf` is as long as the call's arguments say.
    let data = unsafe { mpi.buffer(inbuf, incount, datatype) }?;
    // SAFETY: `outbuf` is as long as the call's arguments say.
    unsafe { advance(outbuf, outsize, position, data.len()) }.map(|packed| packed.copy_from(&data))
}

pub unsafe fn MPI_Unpack(
    mpi: &Mpi,
    inbuf: Source,
    insize: Count,
    position: InOut<Count>,
    outbuf: Sink,
    outcount: Count,
    datatype: MPI_Datatype,
    comm: MPI_Comm,
) -> Result<()> {
    mpi.rank_and_size(comm)?;
    // SAFETY: `outbuf` is as long as the call's arguments say.
    let data = unsafe { mpi.buffer(outbuf, outcount, datatype) }?;
    // SAFETY: `inbuf` is as long as the call's arguments say.
    unsafe { advance(inbuf, insize, position, data.len()) }.map(|packed| data.copy_from(&packed))
}

pub fn MPI_Pack_size(
    mpi: &Mpi,
    incount: Count,
    datatype: MPI_Datatype,
    comm: MPI_Comm,
    size: Out<Count>,
) -> Result<()> {
    mpi.rank_and_size(comm)?;
    let layout =
        if PACK_SIZE_NEEDS_NO_COMMIT { Layout::Contiguous(mpi.type_size(datatype)?) } else { mpi.layout(datatype)? };
    size.give(layout.len(incount.count()?)? as i64)
}

pub unsafe fn MPI_Pack_external(
    mpi: &Mpi,
    datarep: Text,
    inbuf: Source,
    incount: Count,
    datatype: MPI_Datatype,
    outbuf: Sink,
    outsize: Span,
    position: InOut<Span>,
) -> Result<()> {
    // SAFETY: `inbuf` is as long as the call's arguments say.
    let (data, len) =
        (unsafe { mpi.buffer(inbuf, incount, datatype) }?, external_len(mpi, &datarep, incount, datatype)?);
    // SAFETY: `outbuf` is as long as the call's arguments say.
    let (packed, stage) = (unsafe { advance(outbuf, outsize, position, len) }?, Scratch::new(len)?);
    mpi.datatype(datatype)?.to_external(&data, stage.region());
    packed.unpack(0, stage.region());
    Ok(())
}

pub unsafe fn MPI_Unpack_external(
    mpi: &Mpi,
    datarep: Text,
    inbuf: Source,
    insize: Span,
    position: InOut<Span>,
    outbuf: Sink,
    outcount: Count,
    datatype: MPI_Datatype,
) -> Result<()> {
    // SAFETY: `outbuf` is as long as the call's arguments say.
    let (data, len) =
        (unsafe { mpi.buffer(outbuf, outcount, datatype) }?, external_len(mpi, &datarep, outcount, datatype)?);
    // SAFETY: `inbuf` is as long as the call's arguments say.
    let packed = unsafe { advance(inbuf, insize, position, len) }?.packed()?;
    mpi.datatype(datatype).map(|datatype| datatype.from_external(packed.region(), &data))
}

pub fn MPI_Pack_external_size(
    mpi: &Mpi,
    datarep: Text,
    incount: Count,
    datatype: MPI_Datatype,
    size: Out<Span>,
) -> Result<()> {
    size.give(external_len(mpi, &datarep, incount, datatype)? as i64)
}
