//! Probes, and receives of the messages that they match.

use super::messages::pattern;
use super::prelude::*;
use super::requests;
use crate::progress::{Outcome, RequestId};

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
    let Some(pattern) = pattern(cx, source, tag, comm)? else {
        claim.inspect(|message| message.set(MPI_MESSAGE_NO_PROC));
        return status.report(FROM_NOBODY).map(|()| true);
    };
    let mut found = None;
    let look = |cx: &mut Cx| {
        found = cx.p2p().probe(pattern);
        found.is_some()
    };
    if blocking {
        // It keeps its messages, even if another thread frees it meanwhile.
        let _in_use = cx.comm(comm)?.clone();
        cx.wait_for(pattern.into(), look)?;
    } else {
        cx.test_for(pattern.into(), look)?;
    }
    let Some((envelope, len)) = found else {
        claim.inspect(|message| message.set(MPI_MESSAGE_NULL));
        return Ok(false);
    };
    if let Some(message) = claim {
        let claimed = cx.p2p().claim(pattern).expect("just found");
        message.set(cx.objects().messages.insert((claimed, comm.value))?);
    }
    status.report(Outcome { origin: Some((envelope.source, envelope.tag)), len, ..Outcome::default() }).map(|()| true)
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

fn receive_claimed(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    message: InOut<MPI_Message>,
) -> Result<RequestId> {
    let buffer = cx.buffer(buf, count, datatype)?;
    let request = if message.get().value == MPI_MESSAGE_NO_PROC {
        let request = cx.engine().requests.create(MPI_COMM_NULL);
        *cx.engine().requests.outcome(request) = FROM_NOBODY;
        request
    } else {
        let (claimed, comm) = cx.objects().messages.remove(message.get())?;
        let request = cx.engine().requests.create(comm);
        cx.p2p().receive_message(claimed, buffer, request);
        request
    };
    message.set(MPI_MESSAGE_NULL);
    Ok(request)
}

pub fn MPI_Mrecv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    message: InOut<MPI_Message>,
    status: StatusOut,
) -> Result<()> {
    let started = receive_claimed(cx, buf, count, datatype, message)?;
    requests::finish(cx, started, status)
}

pub fn MPI_Imrecv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    message: InOut<MPI_Message>,
    request: Out<MPI_Request>,
) -> Result<()> {
    let started = receive_claimed(cx, buf, count, datatype, message)?;
    request.give(requests::handle(cx, started)?)
}
