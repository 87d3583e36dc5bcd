//! Buffered sends: attaching, flushing and detaching their buffers.
//!
//! The attached buffer sets how much may be in flight. The copies themselves lie in the library's memory, so that no
//! send fails because the buffer is fragmented.

use super::prelude::*;
use underway::chapters::buffered;
use underway::objects::Scope;

/// # Safety
/// `buffer` is `MPI_BUFFER_AUTOMATIC`, or has `size` bytes that stay valid until they are detached.
unsafe fn attach(cx: &mut Cx, scope: Scope, buffer: Sink, size: Count) -> Result<()> {
    // SAFETY: the caller's promise.
    let memory =
        (buffer.address.addr() != MPI_BUFFER_AUTOMATIC).then(|| unsafe { buffer.bytes(size.natural(Class::Arg)?) });
    buffered::attach(cx, scope, memory.transpose()?)
}

fn detach(cx: &mut Cx, scope: Scope, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    let (address, len) = match buffered::detach(cx, scope)?.map(|attached| attached.memory) {
        Some(Some(memory)) => (memory.start(), memory.len()),
        Some(None) => (std::ptr::without_provenance_mut(MPI_BUFFER_AUTOMATIC), 0),
        None => (std::ptr::null_mut(), 0),
    };
    buffer_addr.set(address);
    size.give(len as i64)
}

fn valid(cx: &mut Cx, comm: MPI_Comm) -> Result<Scope> {
    cx.comm(comm).map(|_| Scope::Comm(comm.handle()))
}

fn of_session(cx: &mut Cx, session: MPI_Session) -> Result<Scope> {
    session.owner(cx).map(|_| Scope::Session(session.handle()))
}

pub unsafe fn MPI_Buffer_attach(cx: &mut Cx, buffer: Sink, size: Count) -> Result<()> {
    // SAFETY: `buffer` is as long as the call's arguments say.
    unsafe { attach(cx, Scope::Process, buffer, size) }
}

pub fn MPI_Buffer_detach(cx: &mut Cx, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    detach(cx, Scope::Process, buffer_addr, size)
}

pub fn MPI_Buffer_flush(cx: &mut Cx) -> Result<()> {
    buffered::flush(cx, Scope::Process)
}

pub fn MPI_Buffer_iflush(cx: &mut Cx, request: Out<MPI_Request>) -> Result<()> {
    request.give(buffered::start_flush(cx, Scope::Process)?)
}

pub unsafe fn MPI_Comm_attach_buffer(cx: &mut Cx, comm: MPI_Comm, buffer: Sink, size: Count) -> Result<()> {
    let comm = valid(cx, comm)?;
    // SAFETY: `buffer` is as long as the call's arguments say.
    unsafe { attach(cx, comm, buffer, size) }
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

pub unsafe fn MPI_Session_attach_buffer(cx: &mut Cx, session: MPI_Session, buffer: Sink, size: Count) -> Result<()> {
    // SAFETY: `buffer` is as long as the call's arguments say.
    of_session(cx, session).and_then(|scope| unsafe { attach(cx, scope, buffer, size) })
}

pub fn MPI_Session_detach_buffer(
    cx: &mut Cx,
    session: MPI_Session,
    buffer_addr: PointerOut,
    size: Out<Count>,
) -> Result<()> {
    of_session(cx, session).and_then(|scope| detach(cx, scope, buffer_addr, size))
}

pub fn MPI_Session_flush_buffer(cx: &mut Cx, session: MPI_Session) -> Result<()> {
    of_session(cx, session).and_then(|scope| buffered::flush(cx, scope))
}

pub fn MPI_Session_iflush_buffer(cx: &mut Cx, session: MPI_Session, request: Out<MPI_Request>) -> Result<()> {
    request.give(of_session(cx, session).and_then(|scope| buffered::start_flush(cx, scope))?)
}
