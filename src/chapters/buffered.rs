//! Buffered sends: attaching, flushing and detaching their buffers.

use super::requests;
use crate::error::Result;
use crate::handle::{CommHandle, Owner, Request};
use crate::objects::{Attached, CommEntry, Flush, Objects, Outgoing, Scope, Special};
use crate::os::Region;
use crate::p2p::{Messaging, Mode};
use crate::progress::{Awaited, Progress};
use crate::runtime::{Cx, EndpointSet, Mpi};

fn place(objects: &mut Objects, scope: Scope) -> Result<&mut Option<Box<Attached>>> {
    Ok(match scope {
        Scope::Comm(comm) => &mut objects.comms.get(comm)?.attached,
        Scope::Session(session) => &mut objects.sessions.get(session)?.attached,
        Scope::Process => &mut objects.attached,
    })
}

/// Runs `work` on the buffer that sends on `comm` use.
fn with_buffer<R>(mpi: &Mpi, comm: CommHandle, work: impl FnOnce(&mut Attached) -> R) -> Result<R> {
    let Objects { comms, sessions, attached, .. } = &mut *mpi.objects();
    let own = comms.find(comm).and_then(|CommEntry { attached, session, .. }| {
        attached.as_deref_mut().or_else(|| sessions.find(*session)?.attached.as_deref_mut())
    });
    own.or(attached.as_deref_mut()).map(work).ok_or_else(|| error!(Buffer, "no buffer is attached"))
}

/// Polls each of `endpoints`. True if anything has moved.
fn poll_endpoints(cx: &mut Cx, endpoints: EndpointSet) -> bool {
    endpoints.iter().filter(|&index| cx.visit(index, Cx::poll_as_visitor) == Some(true)).count() > 0
}

/// Whether the sends are done, after a poll of the other endpoints that they are at.
pub fn poll_flush(cx: &mut Cx, sends: &Flush) -> bool {
    if !sends.is_done() {
        poll_endpoints(cx, EndpointSet(sends.endpoints() & !(1 << cx.index())));
    }
    sends.is_done()
}

/// The result of a flush that is done: the error of a send that was given up, if there is one.
pub fn flush_result(cx: &mut Cx, sends: &Flush) -> Result<()> {
    let take = |cx: &mut Cx| cx.engine().requests.take_detached_error(|owner| matches!(owner, Owner::Comm(_)));
    EndpointSet(sends.endpoints()).iter().find_map(|index| cx.visit(index, take)?).map_or(Ok(()), Err)
}

/// Makes a buffered send, which takes `overhead` bytes of the buffer beyond its own.
pub fn send(cx: &mut Cx, send: &Outgoing, overhead: usize) -> Result<()> {
    let (Some(address), len, mut room) = (send.address, send.buffer.len(), None) else { return Ok(()) };
    if let Some(error) = cx.p2p().refusal(address) {
        return Err(error);
    }
    let mut has_room = |cx: &mut Cx| {
        room = with_buffer(cx, send.comm, |attached| attached.reserve(len + overhead, cx.index())).transpose();
        room.is_some()
    };
    if !has_room(cx) {
        // The earlier sends may have ended, here or at other endpoints, with no poll since.
        let endpoints = EndpointSet(with_buffer(cx, send.comm, |attached| attached.endpoints())?);
        loop {
            let has_moved = poll_endpoints(cx, endpoints);
            if has_room(cx) || !has_moved {
                break;
            }
        }
    }
    let Some(room) = room.transpose()? else {
        let (size, used) = with_buffer(cx, send.comm, |attached| (attached.size(), attached.used()))?;
        bail!(
            Buffer,
            "{len} bytes and MPI_BSEND_OVERHEAD do not fit in the attached {size}, of which {used} are in use"
        );
    };
    let copy = cx.packed(&send.buffer)?;
    if cx.engine().is_checked() {
        crate::check::messages::send(cx, send, Mode::default());
    }
    let p2p = cx.p2p();
    let request = p2p.engine.requests.create(Owner::Comm(send.comm));
    p2p.send_owned(address, copy, Mode { prompt: true, ..Mode::default() }, request);
    p2p.engine.requests.keep(request, room);
    p2p.engine.requests.detach(request);
    Ok(())
}

/// Attaches a buffer. Without `memory`, there is no limit.
pub fn attach(mpi: &Mpi, scope: Scope, memory: Option<Region<'static>>) -> Result<()> {
    let mut objects = mpi.objects();
    let place = place(&mut objects, scope)?;
    ensure!(place.is_none(), Buffer, "a buffer is attached already");
    *place = Some(Box::new(Attached::new(memory)));
    Ok(())
}

fn unfinished(mpi: &Mpi, scope: Scope) -> Result<Flush> {
    Ok(place(&mut mpi.objects(), scope)?.as_mut().map(|attached| attached.flush()).unwrap_or_default())
}

pub fn flush(cx: &mut Cx, scope: Scope) -> Result<()> {
    let sends = unfinished(cx, scope)?;
    cx.wait(|_| Awaited::Detached(sends.endpoints()), |cx| poll_flush(cx, &sends));
    flush_result(cx, &sends)
}

pub fn flush_all(cx: &mut Cx) -> Result<()> {
    let has_one = |(handle, entry): (_, &CommEntry)| entry.attached.as_ref().map(|_| Scope::Comm(handle));
    let comms: Vec<_> = cx.objects().comms.iter().filter_map(has_one).collect();
    comms.into_iter().chain([Scope::Process]).try_for_each(|scope| flush(cx, scope))
}

pub fn start_flush(cx: &mut Cx, scope: Scope) -> Result<Request> {
    requests::with_special(cx, |cx| unfinished(cx, scope).map(Special::Flush))
}

/// Flushes and detaches the buffer, and returns it if there was one.
pub fn detach(cx: &mut Cx, scope: Scope) -> Result<Option<Box<Attached>>> {
    flush(cx, scope)?;
    Ok(place(&mut cx.objects(), scope)?.take())
}
