//! Requests: persistent and generalized ones, starting, cancelling and freeing.

use std::cell::RefCell;

use super::buffered;
use super::frame::raw::{
    MPI_Grequest_cancel_function, MPI_Grequest_free_function, MPI_Grequest_query_function, MPI_Status,
};
use super::frame::table::{MAX_OBJECTS, Species, index_of};
use super::messages::{Receive, Send};
use super::prelude::*;
use crate::coll::Collective;
use crate::error::Error;
use crate::p2p::Mode;
use crate::progress::{Outcome, RequestId, Requests};

/// Handles can name the requests below this number.
pub const LIMIT: u32 = MAX_OBJECTS as u32;
pub const ORDINARY: Species = Species { number: 11, noun: "request", class: Class::Request };
/// The one handle of all operations that were complete when they started.
pub const COMPLETE: i32 = 0x6c00_0001;

/// What `MPI_Start` does.
#[derive(Clone)]
pub enum Start {
    Send(Send, Mode),
    Buffered(Send),
    Receive(Receive),
    Collective(Rc<RefCell<Collective>>, i32),
}

#[derive(Clone, Copy)]
pub struct Generalized {
    query: Option<Function>,
    free: Option<Function>,
    cancel: Option<Function>,
    state: usize,
    /// Whether the callbacks are Fortran's, which take all by reference and return their error in a last argument.
    fortran: bool,
    complete: bool,
    /// Whether the user has given up the handle.
    abandoned: bool,
}

pub enum Special {
    /// The handle of the present operation, or `MPI_REQUEST_NULL`.
    Persistent(Start, i32),
    Generalized(Generalized),
}

impl Special {
    pub fn comm(&self) -> Option<i32> {
        match self {
            Self::Persistent(Start::Send(send, _) | Start::Buffered(send), _) => Some(send.comm),
            Self::Persistent(Start::Receive(receive), _) => Some(receive.comm),
            Self::Persistent(Start::Collective(_, comm), _) => Some(*comm),
            Self::Generalized(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// Null, or persistent and not started.
    Inactive,
    Pending,
    Done,
}

#[inline(always)]
pub fn handle(cx: &mut Cx, request: RequestId) -> Result<i32> {
    match cx.engine().requests.generation(request).filter(|_| request.0 < LIMIT) {
        Some(generation) => Ok(ORDINARY.handle(request.0, generation)),
        None => Err(ORDINARY.exhausted()),
    }
}

/// The engine's request behind a handle, if it is an ordinary one.
#[inline(always)]
pub fn ordinary(cx: &mut Cx, handle: i32) -> Option<RequestId> {
    find(&cx.engine().requests, handle)
}

#[inline(always)]
fn find(all: &Requests, handle: i32) -> Option<RequestId> {
    let request = RequestId(index_of(handle) as u32);
    (ORDINARY.handle(request.0, all.generation(request)?) == handle).then_some(request)
}

/// [`Requests::try_take`] for a handle.
#[inline(always)]
pub fn try_take(all: &mut Requests, handle: i32) -> Option<(Option<(i32, i32)>, usize)> {
    if handle == COMPLETE { Some((None, 0)) } else { all.try_take(find(all, handle)?) }
}

/// Reports an error to the handler of the object that its request belongs to.
#[cold]
fn blame(cx: &mut Cx, label: i32, error: Error) -> Error {
    let objects = cx.objects();
    objects.errors.culprit = Some(match label {
        _ if objects.windows.owns(label) => Blame::Window(label),
        _ if objects.files.owns(label) => Blame::File(label),
        _ => Blame::Request(label),
    });
    error
}

/// Frees a request that is done.
#[inline(always)]
pub fn take(cx: &mut Cx, request: RequestId, status: StatusOut) -> Result<()> {
    let Some(plain) = cx.engine().requests.try_take(request) else { return take_any(cx, request, status) };
    status.report_plain(plain);
    Ok(())
}

#[inline(never)]
fn take_any(cx: &mut Cx, request: RequestId, status: StatusOut) -> Result<()> {
    let requests = &mut cx.engine().requests;
    let label = requests.label(request);
    status.report(requests.take(request)).map_err(|error| blame(cx, label, error))
}

#[inline(never)]
pub fn finish(cx: &mut Cx, request: RequestId, status: StatusOut) -> Result<()> {
    cx.wait_for(Awaited::Request(request), |cx| cx.engine().requests.is_done(request))?;
    take(cx, request, status)
}

#[inline(always)]
pub fn state(cx: &mut Cx, request: MPI_Request) -> Result<State> {
    match request.value {
        COMPLETE => Ok(State::Done),
        handle => match ordinary(cx, handle) {
            Some(id) => Ok(if cx.engine().requests.is_done(id) { State::Done } else { State::Pending }),
            None => special_state(cx, request),
        },
    }
}

#[inline(never)]
fn special_state(cx: &mut Cx, request: MPI_Request) -> Result<State> {
    match request.value {
        MPI_REQUEST_NULL => Ok(State::Inactive),
        _ => match *special(cx, request)? {
            Special::Persistent(_, value) => state(cx, Int { value, ..request }),
            Special::Generalized(it) => Ok(if it.complete { State::Done } else { State::Pending }),
        },
    }
}

fn special(cx: &mut Cx, request: MPI_Request) -> Result<&mut Special> {
    if ORDINARY.owns(request.value) { Err(ORDINARY.invalid(request)) } else { cx.objects().specials.get(request) }
}

/// What a wait for this handle is for.
#[inline(always)]
pub fn awaited(cx: &mut Cx, mut handle: i32) -> Awaited {
    if let Some(Special::Persistent(_, active)) = cx.objects().specials.find(handle) {
        handle = *active;
    }
    ordinary(cx, handle).map_or(Awaited::Other, Awaited::Handle)
}

/// Reports on a request that is not pending, and ends it unless `keep`.
#[inline(always)]
pub fn conclude(cx: &mut Cx, request: InOut<MPI_Request>, status: StatusOut, keep: bool) -> Result<()> {
    let handle = request.get();
    if !keep && let Some(plain) = try_take(&mut cx.engine().requests, handle.value) {
        request.set(MPI_REQUEST_NULL);
        status.report_plain(plain);
        return Ok(());
    }
    let (after, result) = conclude_handle(cx, handle, status, keep);
    if !keep {
        request.set(after);
    }
    result
}

/// Returns what the handle becomes, too.
#[inline(never)]
pub fn conclude_handle(cx: &mut Cx, request: MPI_Request, status: StatusOut, keep: bool) -> (i32, Result<()>) {
    if let Some(id) = ordinary(cx, request.value) {
        let requests = &mut cx.engine().requests;
        let (label, outcome) =
            (requests.label(id), if keep { requests.outcome(id).clone() } else { Outcome::default() });
        return (
            MPI_REQUEST_NULL,
            if keep { status.report(outcome).map_err(|error| blame(cx, label, error)) } else { take(cx, id, status) },
        );
    }
    match (request.value, cx.objects().specials.find(request.value)) {
        (_, Some(Special::Persistent(_, active))) => {
            let value = if keep { *active } else { std::mem::replace(active, MPI_REQUEST_NULL) };
            (request.value, conclude_handle(cx, Int { value, ..request }, status, keep).1)
        }
        (_, Some(&mut Special::Generalized(it))) => {
            let mut found = MPI_Status::EMPTY;
            let result =
                it.call(cx, it.query, Some((&raw mut found).expose_provenance()), "the request's query function");
            status.edit(|status| *status = MPI_Status { error: status.error, ..found });
            (MPI_REQUEST_NULL, if keep { result } else { result.and(release(cx, request, it)) })
        }
        (COMPLETE, _) => (MPI_REQUEST_NULL, status.report(Outcome::default())),
        _ => (MPI_REQUEST_NULL, status.clear()),
    }
}

impl Generalized {
    fn call(self, cx: &mut Cx, function: Option<Function>, argument: Option<usize>, what: &str) -> Result<()> {
        let (Some(function), mut code) = (function, 0) else { return Ok(()) };
        let error = self.fortran.then(|| (&raw mut code).expose_provenance());
        let arguments: Vec<_> = [Some(self.state), argument, error].into_iter().flatten().collect();
        let returned = cx.call_out(|| function.call_with(&arguments));
        checked(if self.fortran { code } else { returned }, what)
    }
}

fn release(cx: &mut Cx, request: MPI_Request, it: Generalized) -> Result<()> {
    cx.objects().specials.remove(request)?;
    it.call(cx, it.free, None, "the request's free function")
}

pub fn persist(cx: &mut Cx, start: Start, request: Out<MPI_Request>) -> Result<()> {
    request.give(cx.objects().specials.insert(Special::Persistent(start, MPI_REQUEST_NULL))?)
}

pub fn MPI_Start(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    let Special::Persistent(start, active) = special(cx, request.get())? else {
        bail!(Request, "the request is not persistent")
    };
    ensure!(*active == MPI_REQUEST_NULL, Request, "the request is active already");
    let started = match start.clone() {
        Start::Send(send, mode) => send.nonblocking(cx, mode)?,
        Start::Buffered(send) => {
            buffered::send(cx, &send).map(|()| COMPLETE).map_err(|error| blame(cx, send.comm, error))?
        }
        Start::Receive(receive) => {
            let id = receive.start(cx);
            handle(cx, id)?
        }
        Start::Collective(collective, comm) => {
            let id = cx.engine().requests.create(comm);
            Collective::start(collective, cx.p2p(), id, None);
            handle(cx, id)?
        }
    };
    if let Special::Persistent(_, active) = special(cx, request.get())? {
        *active = started;
    }
    Ok(())
}

pub fn MPI_Startall(cx: &mut Cx, count: Int, array_of_requests: ListOut<MPI_Request>) -> Result<()> {
    let requests = array_of_requests.items(count.count()?)?;
    (0..requests.len).try_for_each(|index| MPI_Start(cx, requests.place(index)))
}

fn cancel(cx: &mut Cx, request: MPI_Request) -> Result<()> {
    if let Some(id) = ordinary(cx, request.value) {
        cx.p2p().cancel(id);
    } else if request.value != COMPLETE {
        match *special(cx, request)? {
            Special::Persistent(_, MPI_REQUEST_NULL) => bail!(Request, "the request is not active"),
            Special::Persistent(_, value) => cancel(cx, Int { value, ..request })?,
            Special::Generalized(it) => {
                let complete = i32::from(it.complete);
                let argument = if it.fortran { (&raw const complete).expose_provenance() } else { complete as usize };
                it.call(cx, it.cancel, Some(argument), "the request's cancel function")?;
            }
        }
    }
    Ok(())
}

pub fn MPI_Cancel(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    cancel(cx, request.get())
}

pub fn MPI_Request_free(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    let mut handle = request.get();
    let is_plain = handle.value == COMPLETE || ordinary(cx, handle.value).is_some();
    match if is_plain { None } else { Some(special(cx, handle)?) } {
        Some(&mut Special::Persistent(_, active)) => {
            cx.objects().specials.remove(handle)?;
            handle.value = active;
        }
        Some(&mut Special::Generalized(it)) if it.complete => release(cx, handle, it)?,
        Some(Special::Generalized(it)) => it.abandoned = true,
        None => {}
    }
    ordinary(cx, handle.value).inspect(|&id| cx.engine().requests.detach(id));
    request.give(MPI_REQUEST_NULL)
}

pub fn MPI_Grequest_start(
    cx: &mut Cx,
    query_fn: Callback<MPI_Grequest_query_function>,
    free_fn: Callback<MPI_Grequest_free_function>,
    cancel_fn: Callback<MPI_Grequest_cancel_function>,
    extra_state: Pointer,
    request: Out<MPI_Request>,
) -> Result<()> {
    let (query, free, cancel) = (query_fn.optional(), free_fn.optional(), cancel_fn.optional());
    let state = extra_state.address.expose_provenance();
    let it = Generalized { query, free, cancel, state, fortran: false, complete: false, abandoned: false };
    request.give(cx.objects().specials.insert(Special::Generalized(it))?)
}

fn generalized(cx: &mut Cx, request: MPI_Request) -> Result<&mut Generalized> {
    let Special::Generalized(it) = special(cx, request)? else { bail!(Request, "the request is not generalized") };
    Ok(it)
}

pub fn MPI_Grequest_complete(cx: &mut Cx, request: MPI_Request) -> Result<()> {
    let it = generalized(cx, request)?;
    it.complete = true;
    let it = *it;
    cx.engine().requests.releases = cx.engine().requests.releases.wrapping_add(1);
    if it.abandoned { release(cx, request, it) } else { Ok(()) }
}

pub fn MPII_Grequest_set_lang_f77(cx: &mut Cx, request: MPI_Request) -> Result<()> {
    generalized(cx, request).map(|it| it.fortran = true)
}
