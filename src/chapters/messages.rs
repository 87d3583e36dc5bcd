//! Point-to-point: sends, receives, probes, and starting persistent requests.

use std::cell::RefCell;
use std::rc::Rc;

use super::lookup::foreign;
use super::{buffered, requests};
use crate::check;
use crate::coll::Collective;
use crate::error::Result;
use crate::handle::{CommHandle, Given, Owner, Request};
use crate::model::Buffer;
use crate::objects::{Incoming, Outgoing, Persistent, Special};
use crate::os::{Lease, Region};
use crate::p2p::{Address, Envelope, Messaging, Mode};
use crate::progress::{Outcome, Progress, RequestId, TUNING};
use crate::runtime::{Cx, faults, handle_of};
use crate::transport::Rank;

pub const STANDARD: Mode = Mode { synchronous: false, blocking: false, prompt: false };
pub const SYNCHRONOUS: Mode = Mode { synchronous: true, ..STANDARD };

const FROM_NOBODY: Outcome = Outcome { origin: None, len: 0, cancelled: false, from_nobody: true, error: None };

/// Reads the packets that have come over the network before a long send, since its receive may have been announced.
#[inline(always)]
fn look_for_offer(cx: &mut Cx, address: Address, buffer: &Buffer) {
    if cx.p2p().may_find_offer(address, buffer.len()) {
        poll_for_offer(cx, address, buffer.len());
    }
}

/// Reads what has come. If the peer's last offer was only just too late, it polls on for a moment, since a rendezvous
/// would take longer.
#[inline(never)]
fn poll_for_offer(cx: &mut Cx, address: Address, len: usize) {
    let lingers = cx.p2p().offers.take_lateness(address.to) && !cx.engine().is_oversubscribed();
    for _ in 0..TUNING.polls_per_check {
        let has_moved = cx.poll_network_now();
        if !cx.p2p().may_find_offer(address, len) {
            if lingers {
                cx.p2p().offers.note_lateness(address.to);
            }
            return;
        }
        if !has_moved && !lingers {
            return;
        }
    }
}

/// Starts a send. Returns a request, unless it is complete.
#[inline(always)]
pub fn send(cx: &mut Cx, outgoing: &Outgoing, mode: Mode) -> Option<RequestId> {
    let Outgoing { address, buffer, comm, .. } = outgoing;
    if is_revoked(cx, *comm) {
        return Some(refuse(cx, *comm));
    }
    if cx.engine().is_checked() {
        check::messages::send(cx, outgoing, mode);
    }
    look_for_offer(cx, (*address)?, buffer);
    let (address, p2p) = ((*address)?, cx.p2p());
    if p2p.try_send(address, buffer, mode) {
        return None;
    }
    let request = p2p.engine.requests.create(Owner::Comm(*comm));
    p2p.send_later(address, buffer, mode, request);
    // A copied send does not wait, and so would not learn that its receiver is back.
    if p2p.is_spilling(address.to) {
        cx.poll();
    }
    Some(request)
}

#[inline(always)]
pub fn send_nonblocking(cx: &mut Cx, outgoing: &Outgoing, mode: Mode) -> Result<Request> {
    let Outgoing { address, buffer, comm, .. } = outgoing;
    if cx.engine().is_checked() {
        return send_checked(cx, outgoing, mode);
    }
    if let Some(address) = *address {
        look_for_offer(cx, address, buffer);
    }
    match *address {
        Some(address) if !cx.p2p().try_send(address, buffer, mode) => requests::with_handle(cx, |cx| {
            let request = cx.engine().requests.create(Owner::Comm(*comm));
            cx.p2p().send_later(address, buffer, mode, request);
            Ok(request)
        }),
        _ => Ok(Request::COMPLETE),
    }
}

/// Every nonblocking send has a request of its own, so that the checker sees when it is completed.
#[cold]
fn send_checked(cx: &mut Cx, outgoing: &Outgoing, mode: Mode) -> Result<Request> {
    requests::with_handle(cx, |cx| {
        let request = cx.engine().requests.create(Owner::Comm(outgoing.comm));
        send_under(cx, outgoing, mode, request);
        Ok(request)
    })
}

/// Starts a send that holds `request`.
#[inline(always)]
fn send_under(cx: &mut Cx, outgoing: &Outgoing, mode: Mode, request: RequestId) {
    let Some(address) = outgoing.address else { return };
    if cx.engine().is_checked()
        && let Some(sending) = check::messages::send(cx, outgoing, mode).filter(|_| !mode.blocking)
    {
        sending.hold(cx, request);
    }
    look_for_offer(cx, address, &outgoing.buffer);
    cx.p2p().send(address, &outgoing.buffer, mode, request);
}

#[inline(always)]
pub fn receive(cx: &mut Cx, incoming: Incoming) -> RequestId {
    if is_revoked(cx, incoming.comm) {
        return refuse(cx, incoming.comm);
    }
    let request = cx.engine().requests.create(Owner::Comm(incoming.comm));
    if cx.engine().is_checked() {
        check::messages::receive(cx, incoming.clone(), request);
    }
    let Incoming { pattern, buffer, comm, .. } = incoming;
    let from = if cx.p2p().is_worth_a_sink(buffer.len()) { sender_of(cx, comm, pattern) } else { None };
    let p2p = cx.p2p();
    if let (Some(from), Some(pattern), Some(memory)) = (from, pattern, buffer.region()) {
        p2p.receive_from(from, pattern, memory, request);
        return request;
    }
    match (pattern, buffer.region()) {
        (Some(pattern), Some(memory)) => p2p.receive_into(pattern, memory, request),
        (Some(pattern), None) => p2p.receive(pattern, buffer, request),
        (None, _) => *p2p.engine.requests.outcome(request) = FROM_NOBODY,
    }
    request
}

#[inline(always)]
pub fn receive_nonblocking(cx: &mut Cx, incoming: Incoming) -> Result<Request> {
    cx.engine().expects_visit |= cx.p2p().is_long(incoming.buffer.len());
    requests::with_handle(
        cx,
        #[inline(always)]
        |cx| Ok(receive(cx, incoming)),
    )
}

#[inline(always)]
fn is_revoked(cx: &mut Cx, comm: CommHandle) -> bool {
    let endpoint = cx.endpoint();
    endpoint.p2p.engine.has_faults
        && endpoint.locals.comms.find(comm).is_some_and(|it| endpoint.p2p.faults.is_revoked(it.context()))
}

/// A request that has failed because its communicator is revoked.
#[cold]
fn refuse(cx: &mut Cx, comm: CommHandle) -> RequestId {
    let requests = &mut cx.engine().requests;
    let request = requests.create(Owner::Comm(comm));
    requests.abort(request, &crate::p2p::revoked());
    request
}

/// The only peer whose messages can match `pattern`.
fn sender_of(cx: &mut Cx, comm: CommHandle, pattern: Option<Envelope>) -> Option<Rank> {
    let source = usize::try_from(pattern?.source).ok()?;
    Some(cx.endpoint().locals.comms.get(comm).ok()?.peers().peer(source))
}

/// Starts a receive, if that needs neither matching nor memory.
#[inline(always)]
pub fn try_receive(cx: &mut Cx, pattern: Envelope, memory: Region<'static>, comm: CommHandle) -> Option<Request> {
    let (id, generation) = cx.p2p().try_post(pattern, memory, Owner::Comm(comm))?;
    Some(handle_of(cx.index(), id, generation))
}

/// Starts a send and a receive under one request.
pub fn exchange(cx: &mut Cx, outgoing: &Outgoing, incoming: Incoming, blocking: bool) -> RequestId {
    let request = receive(cx, incoming);
    send_under(cx, outgoing, Mode { blocking, ..STANDARD }, request);
    request
}

/// Starts a send and a receive that share a buffer, under one request.
pub fn replace(cx: &mut Cx, outgoing: Outgoing, incoming: Incoming, blocking: bool) -> Result<RequestId> {
    let copy = cx.packed(&outgoing.buffer)?;
    if cx.engine().is_checked() {
        check::messages::send(cx, &outgoing, STANDARD);
    }
    let request = receive(cx, incoming);
    if let Some(address) = outgoing.address {
        look_for_offer(cx, address, &outgoing.buffer);
        cx.p2p().send_owned(address, copy, Mode { blocking, ..STANDARD }, request);
    }
    Ok(request)
}

/// What a receive would get, if there is a message. It waits for one if `blocking`.
#[inline]
pub fn probe(cx: &mut Cx, comm: CommHandle, pattern: Option<Envelope>, blocking: bool) -> Result<Option<Outcome>> {
    if is_revoked(cx, comm) {
        return Err(crate::p2p::revoked());
    }
    let (Some(pattern), mut found) = (pattern, None) else { return Ok(Some(FROM_NOBODY)) };
    let look = |cx: &mut Cx| {
        found = cx.p2p().probe(pattern);
        found.is_some() || cx.p2p().has_probe_failed(pattern)
    };
    if blocking {
        // Holding the communicator keeps its messages, even if another thread frees it meanwhile.
        let _in_use = cx.comm(comm)?.clone();
        cx.wait(|_| pattern.into(), look);
    } else if !cx.test(|_| pattern.into(), look) && cx.engine().has_faults {
        faults::review_probe(cx, pattern);
    }
    Ok(cx.p2p().end_probe(pattern, found)?.map(|(envelope, len)| Outcome {
        origin: Some((envelope.source, envelope.tag)),
        len,
        ..Outcome::default()
    }))
}

/// Takes the message that [`probe`] has just found out of matching.
pub fn claim(cx: &mut Cx, comm: CommHandle, pattern: Option<Envelope>) -> Result<Request> {
    let Some(pattern) = pattern else { return Ok(Request::NO_MESSAGE) };
    requests::with_special(cx, |cx| Ok(Special::Message(cx.p2p().claim(pattern).expect("just found"), comm)))
}

pub fn receive_claimed(cx: &mut Cx, message: impl Given<Request>, buffer: Buffer<'static>) -> Result<RequestId> {
    if message.handle() == Request::NO_MESSAGE {
        return Ok(receive(cx, Incoming { pattern: None, buffer, signature: 0, comm: CommHandle::NULL }));
    }
    let found = cx.special(message.handle()).is_some_and(|it| matches!(it, Special::Message(..)));
    let Some(Special::Message(claimed, comm)) = found.then(|| requests::remove_special(cx, message.handle())) else {
        return Err(requests::invalid(message, "message"));
    };
    let request = cx.engine().requests.create(Owner::Comm(comm));
    if cx.engine().is_checked() {
        let incoming = Incoming { pattern: Some(claimed.0), buffer: buffer.clone(), signature: 0, comm };
        check::messages::receive(cx, incoming, request);
    }
    cx.p2p().receive_message(claimed, buffer, request);
    Ok(request)
}

pub fn start_collective(cx: &mut Cx, collective: Rc<RefCell<Collective>>, comm: CommHandle) -> Result<Request> {
    requests::with_handle(cx, |cx| {
        let request = cx.engine().requests.create(Owner::Comm(comm));
        let refusal = faults::refusal(cx, collective.borrow().comm());
        match refusal {
            Some(error) => cx.engine().requests.abort(request, &error),
            None => Collective::start(collective, cx.p2p(), request, None),
        }
        Ok(request)
    })
}

pub fn persist(cx: &mut Cx, operation: Persistent) -> Result<Request> {
    let memory = match &operation {
        Persistent::Send(Outgoing { buffer, .. }, _) | Persistent::Receive(Incoming { buffer, .. }) => buffer.region(),
        _ => None,
    };
    let request = requests::with_special(cx, |_| Ok(Special::Persistent(operation, Request::NULL)))?;
    if let Some(memory) = memory.filter(|memory| cx.p2p().is_worth_a_sink(memory.len())) {
        cx.endpoint().locals.leases.insert(request, Lease::new(memory.addresses()));
    }
    Ok(request)
}

/// Starts a persistent send that is complete at once, or a contiguous receive that needs no matching.
#[inline(always)]
fn try_start(cx: &mut Cx, request: Request) -> Option<()> {
    if !request.is_special() || request.endpoint() != Some(cx.index()) || !cx.engine().takes_second_paths {
        return None;
    }
    let (index, endpoint) = (cx.index(), cx.endpoint());
    let Special::Persistent(operation, active @ Request::NULL) = endpoint.locals.specials.find(request.slot())? else {
        return None;
    };
    *active = match operation {
        Persistent::Send(Outgoing { address, buffer, .. }, mode) => {
            endpoint.p2p.try_send((*address)?, buffer, *mode).then_some(Request::COMPLETE)?
        }
        Persistent::Receive(Incoming { pattern, buffer, comm, .. }) => {
            let (id, generation) = endpoint.p2p.try_post((*pattern)?, buffer.region()?, Owner::Comm(*comm))?;
            handle_of(index, id, generation)
        }
        _ => return None,
    };
    Some(())
}

/// Starts a persistent request, of this endpoint or another.
#[inline]
pub fn start(cx: &mut Cx, request: impl Given<Request>) -> Result<()> {
    try_start(cx, request.handle()).map_or_else(|| start_rare(cx, request), Ok)
}

#[inline(never)]
fn start_rare(cx: &mut Cx, request: impl Given<Request>) -> Result<()> {
    if let Some(index) = foreign(cx, request.handle()) {
        return cx.elsewhere(index, |cx| start(cx, request));
    }
    let is_ordinary = cx.ordinary(request.handle()).is_some();
    let found = if is_ordinary { None } else { Some(requests::special(cx, request)?) };
    let Some(Special::Persistent(operation, active)) = found else { bail!(Request, "the request is not persistent") };
    ensure!(*active == Request::NULL, Request, "the request is active already");
    let started = match operation.clone() {
        Persistent::Send(outgoing, mode) => send_nonblocking(cx, &outgoing, mode)?,
        Persistent::Buffered(outgoing, overhead) => {
            buffered::send(cx, &outgoing, overhead).map_err(|error| error.of(Owner::Comm(outgoing.comm)))?;
            Request::COMPLETE
        }
        Persistent::Receive(incoming) => receive_nonblocking(cx, incoming)?,
        Persistent::Collective(collective, comm) => start_collective(cx, collective, comm)?,
        Persistent::Partitioned(transfer, comm) => requests::with_handle(cx, |cx| {
            let id = cx.engine().requests.create(Owner::Comm(comm));
            transfer.start(cx.p2p(), id);
            Ok(id)
        })?,
    };
    if let Special::Persistent(_, active) = requests::special(cx, request)? {
        *active = started;
    }
    Ok(())
}
