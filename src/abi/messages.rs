//! Point-to-point: sends and receives.

use super::buffered;
use super::frame::objects::plain;
use super::prelude::*;
use super::requests::{self, Start};
use crate::model::Buffer;
use crate::os::{Region, Scratch};
use crate::p2p::{ANY, Address, Envelope, Mode};
use crate::progress::RequestId;

const STANDARD: Mode = Mode { synchronous: false, blocking: false, prompt: false };
const SYNCHRONOUS: Mode = Mode { synchronous: true, ..STANDARD };

/// A send whose arguments have been checked. It has no address if it goes to `MPI_PROC_NULL`.
#[derive(Clone)]
pub struct Send {
    pub address: Option<Address>,
    pub buffer: Buffer,
    pub comm: i32,
}

#[derive(Clone)]
pub struct Receive {
    pattern: Option<Envelope>,
    buffer: Buffer,
    pub comm: i32,
}

#[inline(always)]
pub fn pattern(cx: &mut Cx, source: Int, tag: Int, comm: MPI_Comm) -> Result<Option<Envelope>> {
    let comm = cx.comm(comm)?;
    if tag.value < MPI_ANY_TAG {
        return Err(tag.invalid(Class::Tag, "at least 0, or MPI_ANY_TAG"));
    }
    let source = match source.value {
        MPI_PROC_NULL => return Ok(None),
        MPI_ANY_SOURCE => ANY,
        _ => source.below(comm.peers().len(), Class::Rank)? as i32,
    };
    Ok(Some(Envelope { context: comm.context(), source, tag: tag.value }))
}

impl Send {
    #[inline(never)]
    pub fn check(
        cx: &mut Cx,
        buf: Source,
        count: Count,
        datatype: MPI_Datatype,
        dest: Int,
        tag: Int,
        comm: MPI_Comm,
    ) -> Result<Self> {
        let (found, tag) = (cx.comm(comm)?, tag.natural(Class::Tag)? as i32);
        let address = match dest.value {
            MPI_PROC_NULL => None,
            _ => Some(Address::new(found, dest.below(found.peers().len(), Class::Rank)?, tag)),
        };
        Ok(Self { address, buffer: cx.buffer(buf, count, datatype)?, comm: comm.value })
    }

    /// Returns a request, unless the send is complete.
    fn start(&self, cx: &mut Cx, mode: Mode) -> Option<RequestId> {
        let (address, p2p) = (self.address?, cx.p2p());
        if p2p.try_send(address, &self.buffer, mode) {
            return None;
        }
        let request = p2p.engine.requests.create(self.comm);
        p2p.send_later(address, &self.buffer, mode, request);
        Some(request)
    }

    #[inline(never)]
    fn blocking(&self, cx: &mut Cx, mode: Mode) -> Result<()> {
        self.start(cx, Mode { blocking: true, ..mode })
            .map_or(Ok(()), |request| requests::finish(cx, request, StatusOut::IGNORED))
    }

    #[inline(never)]
    pub fn nonblocking(&self, cx: &mut Cx, mode: Mode) -> Result<i32> {
        self.start(cx, mode).map_or(Ok(requests::COMPLETE), |request| requests::handle(cx, request))
    }
}

impl Receive {
    #[inline(never)]
    fn check(
        cx: &mut Cx,
        buf: Sink,
        count: Count,
        datatype: MPI_Datatype,
        source: Int,
        tag: Int,
        comm: MPI_Comm,
    ) -> Result<Self> {
        Ok(Self {
            pattern: pattern(cx, source, tag, comm)?,
            buffer: cx.buffer(buf, count, datatype)?,
            comm: comm.value,
        })
    }

    #[inline(never)]
    pub fn start(self, cx: &mut Cx) -> RequestId {
        let p2p = cx.p2p();
        let request = p2p.engine.requests.create(self.comm);
        match self.pattern {
            Some(pattern) => p2p.receive(pattern, self.buffer, request),
            None => *p2p.engine.requests.outcome(request) = FROM_NOBODY,
        }
        request
    }
}

/// Where a send goes, if its arguments are valid and name a rank.
#[inline(always)]
pub fn plain_address(cx: &mut Cx, dest: Int, tag: Int, comm: MPI_Comm) -> Option<Address> {
    let comm = &cx.objects().comms.find(comm.value)?.comm;
    ((dest.value as usize) < comm.peers().len() && tag.value >= 0).then_some(())?;
    Some(Address::new(comm, dest.value as usize, tag.value))
}

/// The same for a receive.
#[inline(always)]
pub fn plain_pattern(cx: &mut Cx, source: Int, tag: Int, comm: MPI_Comm) -> Option<Envelope> {
    let comm = &cx.objects().comms.find(comm.value)?.comm;
    let source = match source.value {
        MPI_ANY_SOURCE => ANY,
        rank => Some(rank).filter(|&rank| (rank as usize) < comm.peers().len())?,
    };
    (tag.value >= MPI_ANY_TAG).then_some(Envelope { context: comm.context(), source, tag: tag.value })
}

/// The short path of a send: a small plain message, for which there is room. False if nothing was sent.
#[inline(always)]
fn send_plain(cx: &mut Cx, bytes: Option<Region>, dest: Int, tag: Int, comm: MPI_Comm, blocking: bool) -> bool {
    let (Some(bytes), Some(address)) = (bytes, plain_address(cx, dest, tag, comm)) else { return false };
    cx.p2p().try_send(address, &bytes.into(), Mode { blocking, ..STANDARD })
}

/// The short path of a receive.
#[inline(always)]
fn receive_plain(cx: &mut Cx, memory: Option<Region>, source: Int, tag: Int, comm: MPI_Comm) -> Option<RequestId> {
    let (memory, pattern, p2p) = (memory?, plain_pattern(cx, source, tag, comm)?, cx.p2p());
    let request = p2p.engine.requests.create(comm.value);
    p2p.receive_into(pattern, memory, request);
    Some(request)
}

#[inline(always)]
fn receive(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<RequestId> {
    match receive_plain(cx, plain(buf, count, datatype), source, tag, comm) {
        Some(request) => Ok(request),
        None => Ok(Receive::check(cx, buf, count, datatype, source, tag, comm)?.start(cx)),
    }
}

#[inline(always)]
pub fn MPI_Send(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<()> {
    if send_plain(cx, plain(buf, count, datatype), dest, tag, comm, true) {
        return Ok(());
    }
    Send::check(cx, buf, count, datatype, dest, tag, comm)?.blocking(cx, STANDARD)
}

#[inline(always)]
pub fn MPI_Isend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    if send_plain(cx, plain(buf, count, datatype), dest, tag, comm, false) {
        return request.give(requests::COMPLETE);
    }
    request.give(Send::check(cx, buf, count, datatype, dest, tag, comm)?.nonblocking(cx, STANDARD)?)
}

#[inline(always)]
pub fn MPI_Recv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    status: StatusOut,
) -> Result<()> {
    let request = receive(cx, buf, count, datatype, source, tag, comm)?;
    requests::finish(cx, request, status)
}

#[inline(always)]
pub fn MPI_Irecv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let started = receive(cx, buf, count, datatype, source, tag, comm)?;
    request.give(requests::handle(cx, started)?)
}

pub fn MPI_Recv_init(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let receive = Receive::check(cx, buf, count, datatype, source, tag, comm)?;
    requests::persist(cx, Start::Receive(receive), request)
}

pub fn MPI_Send_init(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let send = Send::check(cx, buf, count, datatype, dest, tag, comm)?;
    requests::persist(cx, Start::Send(send, STANDARD), request)
}

pub fn MPI_Ssend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<()> {
    Send::check(cx, buf, count, datatype, dest, tag, comm)?.blocking(cx, SYNCHRONOUS)
}

pub fn MPI_Issend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    request.give(Send::check(cx, buf, count, datatype, dest, tag, comm)?.nonblocking(cx, SYNCHRONOUS)?)
}

pub fn MPI_Ssend_init(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let send = Send::check(cx, buf, count, datatype, dest, tag, comm)?;
    requests::persist(cx, Start::Send(send, SYNCHRONOUS), request)
}

pub fn MPI_Rsend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<()> {
    Send::check(cx, buf, count, datatype, dest, tag, comm)?.blocking(cx, STANDARD)
}

pub fn MPI_Irsend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    request.give(Send::check(cx, buf, count, datatype, dest, tag, comm)?.nonblocking(cx, STANDARD)?)
}

pub fn MPI_Rsend_init(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let send = Send::check(cx, buf, count, datatype, dest, tag, comm)?;
    requests::persist(cx, Start::Send(send, STANDARD), request)
}

pub fn MPI_Bsend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Result<()> {
    let send = Send::check(cx, buf, count, datatype, dest, tag, comm)?;
    buffered::send(cx, &send)
}

pub fn MPI_Ibsend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    MPI_Bsend(cx, buf, count, datatype, dest, tag, comm)?;
    request.give(requests::COMPLETE)
}

pub fn MPI_Bsend_init(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let send = Send::check(cx, buf, count, datatype, dest, tag, comm)?;
    requests::persist(cx, Start::Buffered(send), request)
}

/// Starts both under one request.
fn exchange(cx: &mut Cx, send: Send, receive: Receive, blocking: bool) -> RequestId {
    let request = receive.start(cx);
    send.address.inspect(|&address| cx.p2p().send(address, &send.buffer, Mode { blocking, ..STANDARD }, request));
    request
}

/// The same, for two that share a buffer.
fn replace(cx: &mut Cx, send: Send, receive: Receive, blocking: bool) -> Result<RequestId> {
    let copy = Scratch::new(send.buffer.len())?;
    send.buffer.pack(0, copy.region());
    let request = exchange(cx, Send { buffer: copy.region().into(), ..send }, receive, blocking);
    cx.engine().requests.keep(request, copy);
    Ok(request)
}

pub fn MPI_Sendrecv(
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
    let send = Send::check(cx, sendbuf, sendcount, sendtype, dest, sendtag, comm)?;
    let receive = Receive::check(cx, recvbuf, recvcount, recvtype, source, recvtag, comm)?;
    let started = exchange(cx, send, receive, true);
    requests::finish(cx, started, status)
}

pub fn MPI_Isendrecv(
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
    let send = Send::check(cx, sendbuf, sendcount, sendtype, dest, sendtag, comm)?;
    let receive = Receive::check(cx, recvbuf, recvcount, recvtype, source, recvtag, comm)?;
    let started = exchange(cx, send, receive, false);
    request.give(requests::handle(cx, started)?)
}

pub fn MPI_Sendrecv_replace(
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
    let send = Send::check(cx, buf, count, datatype, dest, sendtag, comm)?;
    let receive = Receive::check(cx, buf, count, datatype, source, recvtag, comm)?;
    let started = replace(cx, send, receive, true)?;
    requests::finish(cx, started, status)
}

pub fn MPI_Isendrecv_replace(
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
    let send = Send::check(cx, buf, count, datatype, dest, sendtag, comm)?;
    let receive = Receive::check(cx, buf, count, datatype, source, recvtag, comm)?;
    let started = replace(cx, send, receive, false)?;
    request.give(requests::handle(cx, started)?)
}
