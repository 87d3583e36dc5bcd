//! Buffered sends: attaching, flushing and detaching their buffers.
//!
//! The attached buffer sets how much may be in flight. The copies themselves lie in the library's memory, so that no
//! send fails because the buffer is fragmented.

use super::prelude::*;
use underway::chapters::buffered;

fn attach(cx: &mut Cx, comm: Option<CommHandle>, buffer: Sink, size: Count) -> Result<()> {
    let memory = (buffer.address.addr() != MPI_BUFFER_AUTOMATIC).then(|| buffer.bytes(size.natural(Class::Arg)?));
    buffered::attach(cx, comm, memory.transpose()?)
}

fn detach(cx: &mut Cx, comm: Option<CommHandle>, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    let (address, len) = match buffered::detach(cx, comm)?.map(|attached| attached.memory) {
        Some(Some(memory)) => (memory.start(), memory.len()),
        Some(None) => (std::ptr::without_provenance_mut(MPI_BUFFER_AUTOMATIC), 0),
        None => (std::ptr::null_mut(), 0),
    };
    buffer_addr.set(address);
    size.give(len as i64)
}

fn valid(cx: &mut Cx, comm: MPI_Comm) -> Result<Option<CommHandle>> {
    cx.comm(comm).map(|_| Some(comm.handle()))
}

pub fn MPI_Buffer_attach(cx: &mut Cx, buffer: Sink, size: Count) -> Result<()> {
    attach(cx, None, buffer, size)
}

pub fn MPI_Buffer_detach(cx: &mut Cx, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    detach(cx, None, buffer_addr, size)
}

pub fn MPI_Buffer_flush(cx: &mut Cx) -> Result<()> {
    buffered::flush(cx, None)
}

pub fn MPI_Buffer_iflush(cx: &mut Cx, request: Out<MPI_Request>) -> Result<()> {
    request.give(buffered::start_flush(cx, None)?)
}

pub fn MPI_Comm_attach_buffer(cx: &mut Cx, comm: MPI_Comm, buffer: Sink, size: Count) -> Result<()> {
    let comm = valid(cx, comm)?;
    attach(cx, comm, buffer, size)
}

pub fn MPI_Comm_detach_buffer(cx: &mut Cx, comm: MPI_Comm, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    let comm = valid(cx, comm)?;
    detach(cx, comm, buffer_addr, size)
}

pub fn MPI_Comm_flush_buffer(cx: &mut Cx, comm: MPI_Comm) -> Result<()> {
    let comm = valid(cx, comm)?;
    buffered::flush(cx, comm)
}

pub fn MPI_Comm_iflush_buffer(cx: &mut Cx, comm: MPI_Comm, request: Out<MPI_Request>) -> Result<()> {
    let comm = valid(cx, comm)?;
    request.give(buffered::start_flush(cx, comm)?)
}
