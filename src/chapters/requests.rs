//! Requests and their handles: generalized ones, cancelling and freeing.

use std::sync::{Arc, PoisonError};

use crate::error::{Error, Result};
use crate::handle::{Given, Handle, MAX_OBJECTS, Owner, Request, kind};
use crate::objects::{Generalized, Persistent, RequestFunctions, Special, exhausted};
use crate::p2p::Messaging;
use crate::progress::{Progress, RequestId};
use crate::runtime::Cx;

/// The handle for a request of the progress engine.
#[inline(always)]
pub fn handle(cx: &mut Cx, id: RequestId) -> Result<Request> {
    let generation = cx.engine().requests.generation(id).filter(|_| (id.0 as usize) < MAX_OBJECTS);
    Ok(named(cx, id, generation.ok_or_else(exhausted::<kind::Request>)?))
}

#[inline(always)]
pub fn named(cx: &Cx, id: RequestId, generation: u32) -> Request {
    named_at(cx.index(), id, generation)
}

#[inline(always)]
pub fn named_at(endpoint: usize, id: RequestId, generation: u32) -> Request {
    Request::new(endpoint, false, Handle::new(id.0 as usize, generation))
}

/// The engine's request behind a handle, if it is an ordinary one of this endpoint.
#[inline(always)]
pub fn ordinary(cx: &mut Cx, request: Request) -> Option<RequestId> {
    let id = RequestId(request.slot().index() as u32);
    let generation = cx.engine().requests.generation(id)?;
    (named(cx, id, generation) == request).then_some(id)
}

pub fn add_special(cx: &mut Cx, special: Special) -> Result<Request> {
    let slot = cx.endpoint().locals.specials.insert(special)?;
    Ok(Request::new(cx.index(), true, slot))
}

#[inline]
pub fn find_special(cx: &mut Cx, request: Request) -> Option<&mut Special> {
    (request.is_special() && request.endpoint() == Some(cx.index())).then_some(())?;
    cx.endpoint().locals.specials.find(request.slot())
}

/// What a request that is not an ordinary one stands for.
pub fn special(cx: &mut Cx, request: impl Given<Request>) -> Result<&mut Special> {
    let found = find_special(cx, request.handle()).filter(|special| !matches!(special, Special::Message(..)));
    found.ok_or_else(|| invalid(request, "request"))
}

/// Panics unless the request is a special one.
pub fn remove_special(cx: &mut Cx, request: Request) -> Special {
    cx.endpoint().locals.specials.remove(request.slot()).expect("found before")
}

#[cold]
pub fn invalid(request: impl Given<Request>, noun: &str) -> Error {
    let why = match request.handle() {
        Request::NULL => ": it is a null handle",
        other if other.endpoint().is_some() => ": it has been freed",
        _ => "",
    };
    error!(Request, "{}, which is not a valid {noun}{why}", request.describe())
}

pub fn cancel(cx: &mut Cx, request: impl Given<Request>) -> Result<()> {
    if let Some(id) = ordinary(cx, request.handle()) {
        cx.p2p().cancel(id);
    } else if request.handle() != Request::COMPLETE {
        match special(cx, request)? {
            Special::Persistent(_, Request::NULL) => bail!(Request, "the request is not active"),
            &mut Special::Persistent(_, active) => cancel(cx, active)?,
            Special::Generalized(it) => {
                let (functions, is_complete) = (it.functions.clone(), it.is_complete);
                cx.call_out(|| functions.cancel(is_complete))?;
            }
            Special::Flush(_) | Special::Message(..) => {}
        }
    }
    Ok(())
}

pub fn free(cx: &mut Cx, request: impl Given<Request>) -> Result<()> {
    if let Some(id) = ordinary(cx, request.handle()) {
        if let Owner::File(file) = cx.engine().requests.owner(id)
            && let Some(error) = cx.engine().requests.outcome(id).error.take()
            && let Ok(opened) = cx.busy_file(file)
        {
            opened.report_later(error);
        }
        cx.engine().requests.detach(id);
    } else if request.handle() != Request::COMPLETE {
        match special(cx, request)? {
            Special::Generalized(it) if !it.is_complete => it.is_abandoned = true,
            _ => match remove_special(cx, request.handle()) {
                Special::Persistent(operation, active) => {
                    if let Persistent::Partitioned(transfer, _) = operation {
                        cx.instance
                            .directory
                            .marks
                            .write()
                            .unwrap_or_else(PoisonError::into_inner)
                            .remove(&request.handle());
                        transfer.close(cx.p2p());
                    }
                    if active != Request::NULL {
                        free(cx, active)?;
                    }
                }
                Special::Generalized(Generalized { functions, .. }) => cx.call_out(|| functions.free())?,
                _ => {}
            },
        }
    }
    Ok(())
}

pub fn start_generalized(cx: &mut Cx, functions: Arc<dyn RequestFunctions>) -> Result<Request> {
    cx.endpoint().locals.has_polled |= functions.needs_polling();
    add_special(cx, Special::Generalized(Generalized { functions, is_complete: false, is_abandoned: false }))
}

pub fn generalized(cx: &mut Cx, request: impl Given<Request>) -> Result<&mut Generalized> {
    let Special::Generalized(it) = special(cx, request)? else { bail!(Request, "the request is not generalized") };
    Ok(it)
}

pub fn complete_generalized(cx: &mut Cx, request: impl Given<Request>) -> Result<()> {
    let it = generalized(cx, request)?;
    it.is_complete = true;
    let (is_abandoned, releases) = (it.is_abandoned, &mut cx.engine().requests.releases);
    *releases = releases.wrapping_add(1);
    if is_abandoned { free(cx, request) } else { Ok(()) }
}
