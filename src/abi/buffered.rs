//! Buffered sends: attaching, flushing and detaching their buffers.
//!
//! The attached buffer sets how much may be in flight. The copies themselves lie in the library's memory, so that no
//! send fails because the buffer is fragmented.

use std::collections::VecDeque;

use super::messages::Send;
use super::prelude::*;
use super::requests;
use crate::os::Scratch;
use crate::p2p::{Mode, P2p, Step, Task};
use crate::progress::{RequestId, Requests};

/// The address of `MPI_BUFFER_AUTOMATIC`.
const AUTOMATIC: usize = usize::MAX - 1;

pub struct Attached {
    address: *mut u8,
    size: usize,
    used: usize,
    /// Each send's request, and the room that it takes.
    sends: VecDeque<(RequestId, usize)>,
}

impl Attached {
    /// Frees the sends that are complete: all of them if `thorough`, and otherwise the oldest.
    fn reap(&mut self, requests: &mut Requests, thorough: bool) {
        let mut free = |&(request, room): &(RequestId, usize)| {
            let done = requests.is_done(request);
            if done {
                requests.take(request);
                self.used -= room;
            }
            done
        };
        if thorough {
            self.sends.retain(|send| !free(send));
        }
        while self.sends.front().is_some_and(&mut free) {
            self.sends.pop_front();
        }
    }
}

/// The communicator's own buffer, or with `None` the process's.
fn place(cx: &mut Cx, comm: Option<MPI_Comm>) -> Result<&mut Option<Box<Attached>>> {
    Ok(match comm {
        Some(comm) => &mut cx.objects().comms.get(comm)?.attached,
        None => &mut cx.objects().attached,
    })
}

/// Runs `work` on a buffer, if one is attached.
fn with<R>(cx: &mut Cx, comm: Option<MPI_Comm>, work: impl FnOnce(&mut Attached, &mut P2p) -> R) -> Option<R> {
    let mut attached = place(cx, comm).ok()?.take()?;
    let result = work(&mut attached, cx.p2p());
    *place(cx, comm).ok()? = Some(attached);
    Some(result)
}

pub fn send(cx: &mut Cx, send: &Send) -> Result<()> {
    let Some(address) = send.address else { return Ok(()) };
    let comm = Some(Int { value: send.comm, name: &"comm" })
        .filter(|&comm| place(cx, Some(comm)).is_ok_and(|it| it.is_some()));
    let (len, room) = (send.buffer.len(), send.buffer.len() + MPI_BSEND_OVERHEAD as usize);
    let has_room = |cx: &mut Cx| {
        with(cx, comm, |attached, p2p| {
            attached.reap(&mut p2p.engine.requests, attached.size - attached.used < room);
            attached.size - attached.used >= room
        })
        .unwrap_or(true)
    };
    let fits = cx.test(has_room);
    let sent = with(cx, comm, |attached, p2p| {
        let Attached { size, used, .. } = *attached;
        ensure!(
            fits,
            Buffer,
            "{len} bytes and MPI_BSEND_OVERHEAD do not fit in the attached {size}, of which {used} are in use"
        );
        let (copy, request) = (Scratch::new(len)?, p2p.engine.requests.create(send.comm));
        send.buffer.pack(0, copy.region());
        p2p.send(address, &copy.region().into(), Mode { prompt: true, ..Mode::default() }, request);
        p2p.engine.requests.keep(request, copy);
        attached.sends.push_back((request, room));
        attached.used += room;
        Ok(())
    });
    sent.unwrap_or_else(|| Err(error!(Buffer, "no buffer is attached")))
}

fn attach(cx: &mut Cx, comm: Option<MPI_Comm>, buffer: Sink, size: Count) -> Result<()> {
    let size =
        if buffer.address.addr() == AUTOMATIC { usize::MAX } else { buffer.bytes(size.natural(Class::Arg)?)?.len() };
    let place = place(cx, comm)?;
    ensure!(place.is_none(), Buffer, "a buffer is attached already");
    *place = Some(Box::new(Attached { address: buffer.address, size, used: 0, sends: VecDeque::new() }));
    Ok(())
}

pub fn flush(cx: &mut Cx, comm: Option<MPI_Comm>) -> Result<()> {
    place(cx, comm)?;
    cx.wait(|cx| {
        with(cx, comm, |attached, p2p| {
            attached.reap(&mut p2p.engine.requests, false);
            attached.sends.is_empty()
        })
        .unwrap_or(true)
    })
}

pub fn flush_all(cx: &mut Cx) -> Result<()> {
    let comms = cx.objects().comms.iter().filter(|(_, entry)| entry.attached.is_some());
    let comms: Vec<_> = comms.map(|(value, _)| Some(Int { value, name: &"comm" })).collect();
    comms.into_iter().chain([None]).try_for_each(|comm| flush(cx, comm))
}

/// The sends that a nonblocking flush has taken over, and the request that stands in for them in their buffer.
struct Flush(VecDeque<(RequestId, usize)>, RequestId);

impl Task for Flush {
    fn advance(&mut self, p2p: &mut P2p) -> Step {
        while let Some(&(request, _)) = self.0.front() {
            if !p2p.engine.requests.is_done(request) {
                return Step::Wait(request);
            }
            p2p.engine.requests.take(request);
            self.0.pop_front();
        }
        p2p.engine.requests.release(self.1);
        Step::Done(Ok(()))
    }
}

fn start_flush(cx: &mut Cx, comm: Option<MPI_Comm>, out: Out<MPI_Request>) -> Result<()> {
    place(cx, comm)?;
    let request = cx.engine().requests.create(comm.map_or(MPI_COMM_NULL, |comm| comm.value));
    with(cx, comm, |attached, p2p| {
        let (inner, sends) = (p2p.engine.requests.create(0), std::mem::take(&mut attached.sends));
        p2p.engine.requests.hold(inner);
        attached.sends.push_back((inner, attached.used));
        p2p.spawn(Box::new(Flush(sends, inner)), request);
    });
    out.give(requests::handle(cx, request)?)
}

fn detach(cx: &mut Cx, comm: Option<MPI_Comm>, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    flush(cx, comm)?;
    let (address, len) = place(cx, comm)?.take().map_or((std::ptr::null_mut(), 0), |it| (it.address, it.size));
    buffer_addr.set(address);
    size.give(if address.addr() == AUTOMATIC { 0 } else { len as i64 })
}

pub fn MPI_Buffer_attach(cx: &mut Cx, buffer: Sink, size: Count) -> Result<()> {
    attach(cx, None, buffer, size)
}

pub fn MPI_Buffer_detach(cx: &mut Cx, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    detach(cx, None, buffer_addr, size)
}

pub fn MPI_Buffer_flush(cx: &mut Cx) -> Result<()> {
    flush(cx, None)
}

pub fn MPI_Buffer_iflush(cx: &mut Cx, request: Out<MPI_Request>) -> Result<()> {
    start_flush(cx, None, request)
}

pub fn MPI_Comm_attach_buffer(cx: &mut Cx, comm: MPI_Comm, buffer: Sink, size: Count) -> Result<()> {
    attach(cx, Some(comm), buffer, size)
}

pub fn MPI_Comm_detach_buffer(cx: &mut Cx, comm: MPI_Comm, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    detach(cx, Some(comm), buffer_addr, size)
}

pub fn MPI_Comm_flush_buffer(cx: &mut Cx, comm: MPI_Comm) -> Result<()> {
    flush(cx, Some(comm))
}

pub fn MPI_Comm_iflush_buffer(cx: &mut Cx, comm: MPI_Comm, request: Out<MPI_Request>) -> Result<()> {
    start_flush(cx, Some(comm), request)
}
