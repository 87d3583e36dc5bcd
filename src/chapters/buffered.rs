//! Buffered sends: attaching, flushing and detaching their buffers.

use super::requests;
use crate::error::Result;
use crate::handle::{CommHandle, Owner, Request};
use crate::objects::{Attached, CommEntry, Flush, Objects, Outgoing, Scope, Special};
use crate::os::Region;
use crate::p2p::{Messaging, Mode};
use crate::progress::Progress;
use crate::runtime::{Cx, Mpi};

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

/// A send takes `overhead` bytes of the buffer beyond its own.
pub fn send(cx: &mut Cx, send: &Outgoing, overhead: usize) -> Result<()> {
    let (Some(address), len, mut room) = (send.address, send.buffer.len(), None) else { return Ok(()) };
    let mut has_room = |cx: &mut Cx| {
        room = with_buffer(cx, send.comm, |attached| attached.reserve(len + overhead)).transpose();
        room.is_some()
    };
    // The earlier sends may be those of other endpoints.
    let _ = cx.test(&mut has_room) || cx.attend_others().is_some() && has_room(cx);
    let Some(room) = room.transpose()? else {
        let (size, used) = with_buffer(cx, send.comm, |attached| (attached.size(), attached.used()))?;
        bail!(
            Buffer,
            "{len} bytes and MPI_BSEND_OVERHEAD do not fit in the attached {size}, of which {used} are in use"
        );
    };
    let (copy, p2p) = (send.buffer.packed()?, cx.p2p());
    let request = p2p.engine.requests.create(Owner::Comm(send.comm));
    p2p.send_owned(address, copy, Mode { prompt: true, ..Mode::default() }, request);
    p2p.engine.requests.keep(request, room);
    p2p.engine.requests.detach(request);
    Ok(())
}

/// Without `memory`, there is no limit.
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
    cx.wait_or_watch(cx.instance.is_spread(), |_| sends.is_done())
}

pub fn flush_all(cx: &mut Cx) -> Result<()> {
    let has_one = |(handle, entry): (_, &CommEntry)| entry.attached.as_ref().map(|_| Scope::Comm(handle));
    let comms: Vec<_> = cx.objects().comms.iter().filter_map(has_one).collect();
    comms.into_iter().chain([Scope::Process]).try_for_each(|scope| flush(cx, scope))
}

pub fn start_flush(cx: &mut Cx, scope: Scope) -> Result<Request> {
    let sends = unfinished(cx, scope)?;
    requests::add_special(cx, Special::Flush(sends))
}

/// Returns the buffer, if there was one.
pub fn detach(cx: &mut Cx, scope: Scope) -> Result<Option<Box<Attached>>> {
    flush(cx, scope)?;
    Ok(place(&mut cx.objects(), scope)?.take())
}
