//! Probes, and receives of the messages that they match.

use super::frame::numbers::Message;
use super::messages::pattern;
use super::prelude::*;
use underway::chapters::completion::finish;
use underway::chapters::{messages, requests};
use underway::progress::RequestId;

/// Tells whether there is a message, which it waits for if `blocking`. With a place for it, it claims the message.
#[inline]
fn probe(
    cx: &mut Cx,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    blocking: bool,
    claim: Option<Out<MPI_Message>>,
    status: StatusOut,
) -> Result<bool> {
    let pattern = pattern(cx, source, tag, comm)?;
    let found = messages::probe(cx, comm.handle(), pattern, blocking)?;
    if let Some(message) = claim {
        message.set(Message(if found.is_some() {
            messages::claim(cx, comm.handle(), pattern)?
        } else {
            Request::NULL
        }));
    }
    if found.is_some() { status.report(found).map(|()| true) } else { Ok(false) }
}

pub fn MPI_Probe(cx: &mut Cx, source: Int, tag: Int, comm: MPI_Comm, status: StatusOut) -> Result<()> {
    probe(cx, source, tag, comm, true, None, status).map(drop)
}

pub fn MPI_Iprobe(
    cx: &mut Cx,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    flag: Out<Flag>,
    status: StatusOut,
) -> Result<()> {
    flag.give(probe(cx, source, tag, comm, false, None, status)?.into())
}

pub fn MPI_Mprobe(
    cx: &mut Cx,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    message: Out<MPI_Message>,
    status: StatusOut,
) -> Result<()> {
    probe(cx, source, tag, comm, true, Some(message), status).map(drop)
}

pub fn MPI_Improbe(
    cx: &mut Cx,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    flag: Out<Flag>,
    message: Out<MPI_Message>,
    status: StatusOut,
) -> Result<()> {
    flag.give(probe(cx, source, tag, comm, false, Some(message), status)?.into())
}

/// # Safety
/// `buf` has room for `count` elements of `datatype`, and stays valid until the operation completes.
unsafe fn receive_claimed(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    message: InOut<MPI_Message>,
) -> Result<RequestId> {
    // SAFETY: the caller's promise.
    let buffer = unsafe { cx.buffer(buf, count, datatype) }?;
    let started = messages::receive_claimed(cx, message.get().as_request(), buffer)?;
    message.set(Message::NULL);
    Ok(started)
}

pub unsafe fn MPI_Mrecv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    message: InOut<MPI_Message>,
    status: StatusOut,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let started = unsafe { receive_claimed(cx, buf, count, datatype, message) }?;
    finish(cx, started, status)
}

pub unsafe fn MPI_Imrecv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    message: InOut<MPI_Message>,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    request.give(requests::with_handle(cx, |cx| unsafe { receive_claimed(cx, buf, count, datatype, message) })?)
}
