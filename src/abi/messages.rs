//! Point-to-point: sends and receives.

use super::prelude::*;
use underway::chapters::completion::finish;
use underway::chapters::messages::{self, STANDARD, SYNCHRONOUS};
use underway::chapters::{buffered, requests};
use underway::objects::{Incoming, Outgoing, Persistent};
use underway::p2p::{ANY, Address, Envelope, Mode};

const OVERHEAD: usize = MPI_BSEND_OVERHEAD as usize;

/// What a receive or a probe matches. `None` for `MPI_PROC_NULL`.
#[inline(always)]
pub fn pattern(cx: &mut Cx, source: Int, tag: Int, comm: MPI_Comm) -> Result<Option<Envelope>> {
    let comm = cx.comm(comm)?;
    let tag = match tag.value {
        MPI_ANY_TAG => ANY,
        value @ 0.. => value,
        _ => return Err(tag.invalid(Class::Tag, "at least 0, or MPI_ANY_TAG")),
    };
    let source = match source.value {
        MPI_PROC_NULL => return Ok(None),
        MPI_ANY_SOURCE => ANY,
        _ => source.below(comm.peers().len(), Class::Rank)? as i32,
    };
    Ok(Some(Envelope { context: comm.context(), source, tag }))
}

/// # Safety
/// `buf` holds `count` elements of `datatype`, and stays valid while the result is in use.
#[inline(always)]
pub unsafe fn outgoing(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<Outgoing> {
    let (found, tag) = (cx.comm(comm)?, tag.natural(Class::Tag)? as i32);
    let address = match dest.value {
        MPI_PROC_NULL => None,
        _ => Some(Address::new(found, dest.below(found.peers().len(), Class::Rank)?, tag)),
    };
    // SAFETY: the caller's promise.
    let buffer = unsafe { cx.buffer(buf, count, datatype) }?;
    Ok(Outgoing { address, buffer, signature: cx.signature(datatype), comm: comm.handle() })
}

/// # Safety
/// `buf` has room for `count` elements of `datatype`, and stays valid while the result is in use.
#[inline(always)]
pub unsafe fn incoming(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<Incoming> {
    Ok(Incoming {
        pattern: pattern(cx, source, tag, comm)?,
        // SAFETY: the caller's promise.
        buffer: unsafe { cx.buffer(buf, count, datatype) }?,
        signature: cx.signature(datatype),
        comm: comm.handle(),
    })
}

#[inline(always)]
fn send_blocking(cx: &mut Cx, send: &Outgoing, mode: Mode) -> Result<()> {
    messages::send(cx, send, Mode { blocking: true, ..mode })
        .map_or(Ok(()), |started| finish(cx, started, StatusOut::IGNORED))
}

#[inline(always)]
pub unsafe fn MPI_Send(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, tag, comm) }?;
    send_blocking(cx, &send, STANDARD)
}

#[inline(always)]
pub unsafe fn MPI_Isend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, tag, comm) }?;
    request.give(messages::send_nonblocking(cx, &send, STANDARD)?)
}

#[inline(always)]
pub unsafe fn MPI_Recv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    status: StatusOut,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let receive = unsafe { incoming(cx, buf, count, datatype, source, tag, comm) }?;
    let started = messages::receive(cx, receive);
    finish(cx, started, status)
}

#[inline(always)]
pub unsafe fn MPI_Irecv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let receive = unsafe { incoming(cx, buf, count, datatype, source, tag, comm) }?;
    request.give(messages::receive_nonblocking(cx, receive)?)
}

pub unsafe fn MPI_Recv_init(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let receive = unsafe { incoming(cx, buf, count, datatype, source, tag, comm) }?;
    request.give(messages::persist(cx, Persistent::Receive(receive))?)
}

pub unsafe fn MPI_Send_init(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, tag, comm) }?;
    request.give(messages::persist(cx, Persistent::Send(send, STANDARD))?)
}

pub unsafe fn MPI_Ssend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, tag, comm) }?;
    send_blocking(cx, &send, SYNCHRONOUS)
}

pub unsafe fn MPI_Issend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, tag, comm) }?;
    request.give(messages::send_nonblocking(cx, &send, SYNCHRONOUS)?)
}

pub unsafe fn MPI_Ssend_init(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, tag, comm) }?;
    request.give(messages::persist(cx, Persistent::Send(send, SYNCHRONOUS))?)
}

pub unsafe fn MPI_Rsend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { MPI_Send(cx, buf, count, datatype, dest, tag, comm) }
}

pub unsafe fn MPI_Irsend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { MPI_Isend(cx, buf, count, datatype, dest, tag, comm, request) }
}

pub unsafe fn MPI_Rsend_init(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { MPI_Send_init(cx, buf, count, datatype, dest, tag, comm, request) }
}

pub unsafe fn MPI_Bsend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, tag, comm) }?;
    buffered::send(cx, &send, OVERHEAD)
}

pub unsafe fn MPI_Ibsend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { MPI_Bsend(cx, buf, count, datatype, dest, tag, comm) }?;
    request.give(Request::COMPLETE)
}

pub unsafe fn MPI_Bsend_init(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, tag, comm) }?;
    request.give(messages::persist(cx, Persistent::Buffered(send, OVERHEAD))?)
}

pub unsafe fn MPI_Sendrecv(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    dest: Int,
    sendtag: Int,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    source: Int,
    recvtag: Int,
    comm: MPI_Comm,
    status: StatusOut,
) -> Result<()> {
    // SAFETY: `sendbuf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, sendbuf, sendcount, sendtype, dest, sendtag, comm) }?;
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let receive = unsafe { incoming(cx, recvbuf, recvcount, recvtype, source, recvtag, comm) }?;
    let started = messages::exchange(cx, &send, receive, true);
    finish(cx, started, status)
}

pub unsafe fn MPI_Isendrecv(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    dest: Int,
    sendtag: Int,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    source: Int,
    recvtag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `sendbuf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, sendbuf, sendcount, sendtype, dest, sendtag, comm) }?;
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let receive = unsafe { incoming(cx, recvbuf, recvcount, recvtype, source, recvtag, comm) }?;
    request.give(requests::with_handle(cx, |cx| Ok(messages::exchange(cx, &send, receive, false)))?)
}

pub unsafe fn MPI_Sendrecv_replace(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    sendtag: Int,
    source: Int,
    recvtag: Int,
    comm: MPI_Comm,
    status: StatusOut,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, sendtag, comm) }?;
    // SAFETY: `buf` is as long as the call's arguments say.
    let receive = unsafe { incoming(cx, buf, count, datatype, source, recvtag, comm) }?;
    let started = messages::replace(cx, send, receive, true)?;
    finish(cx, started, status)
}

pub unsafe fn MPI_Isendrecv_replace(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    sendtag: Int,
    source: Int,
    recvtag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, count, datatype, dest, sendtag, comm) }?;
    // SAFETY: `buf` is as long as the call's arguments say.
    let receive = unsafe { incoming(cx, buf, count, datatype, source, recvtag, comm) }?;
    request.give(requests::with_handle(cx, |cx| messages::replace(cx, send, receive, false))?)
}
