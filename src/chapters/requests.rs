//! Requests and their handles: generalized ones, cancelling and freeing.

use std::sync::{Arc, PoisonError};

use crate::check;
use crate::error::{Error, Result};
use crate::handle::{Given, MAX_OBJECTS, Owner, Request, kind};
use crate::objects::{Generalized, Persistent, RequestFunctions, Special, exhausted};
use crate::p2p::Messaging;
use crate::progress::{Progress, RequestId};
use crate::runtime::{Cx, faults, handle_of};

/// Fails unless the next request of the engine can have a handle. A call asks before it has any effect.
#[inline(always)]
pub fn ensure_handle(cx: &mut Cx) -> Result<()> {
    if cx.engine().requests.can_name_next() { Ok(()) } else { Err(exhausted::<kind::Request>()) }
}

/// Calls `start`, if the request that it makes first can have a handle, and returns that handle.
#[inline(always)]
pub fn with_handle(cx: &mut Cx, start: impl FnOnce(&mut Cx) -> Result<RequestId>) -> Result<Request> {
    ensure_handle(cx)?;
    let id = start(cx)?;
    if cx.engine().is_checked() {
        check::requests::started(cx, id);
    }
    if cx.engine().has_faults {
        faults::review(cx, id);
    }
    debug_assert!((id.0 as usize) < MAX_OBJECTS);
    let generation = cx.engine().requests.generation(id).expect("nobody has taken it");
    Ok(handle_of(cx.index(), id, generation))
}

/// Calls `make`, if what it makes can have a handle, and returns that handle.
pub fn with_special(cx: &mut Cx, make: impl FnOnce(&mut Cx) -> Result<Special>) -> Result<Request> {
    cx.endpoint().locals.specials.ensure_room()?;
    let special = make(cx)?;
    let slot = cx.endpoint().locals.specials.insert(special)?;
    Ok(Request::new(cx.index(), true, slot))
}

/// What a request that is not an ordinary one stands for.
pub fn special(cx: &mut Cx, request: impl Given<Request>) -> Result<&mut Special> {
    let found = cx.special(request.handle()).filter(|special| !matches!(special, Special::Message(..)));
    found.ok_or_else(|| invalid(request, "request"))
}

/// Panics unless the request is a special one.
pub fn remove_special(cx: &mut Cx, request: Request) -> Special {
    cx.endpoint().locals.leases.remove(&request);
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
    if let Some(id) = cx.ordinary(request.handle()) {
        cx.p2p().cancel(id);
    } else if request.handle() != Request::COMPLETE {
        match special(cx, request)? {
            Special::Persistent(_, Request::NULL) => bail!(Request, "the request is not active"),
            &mut Special::Persistent(Persistent::Partitioned(_, comm), _) => {
                return Err(error!(Request, "a partitioned request cannot be cancelled").of(Owner::Comm(comm)));
            }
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
    if let Some(id) = cx.ordinary(request.handle()) {
        if let Owner::File(file) = cx.engine().requests.owner(id)
            && let Some(error) = cx.engine().requests.outcome(id).error.take()
            && let Ok(opened) = cx.busy_file(file)
        {
            opened.report_later(error);
        }
        if cx.engine().is_checked() {
            check::requests::freed(cx, id);
        }
        cx.engine().requests.detach(id);
    } else if request.handle() != Request::COMPLETE {
        match special(cx, request)? {
            Special::Generalized(it) if !it.is_complete => it.is_abandoned = true,
            &mut Special::Persistent(Persistent::Partitioned(_, comm), active) if active != Request::NULL => {
                let error = error!(Request, "a partitioned request cannot be freed while it is active");
                return Err(error.of(Owner::Comm(comm)));
            }
            _ => match remove_special(cx, request.handle()) {
                Special::Persistent(operation, active) => {
                    if let Persistent::Partitioned(transfer, _) = operation {
                        let marks = &cx.instance.directory.marks;
                        marks.write().unwrap_or_else(PoisonError::into_inner).remove(&request.handle());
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
    let generalized = Generalized { functions, is_complete: false, is_abandoned: false, failure: None };
    with_special(cx, |_| Ok(Special::Generalized(generalized)))
}

pub fn generalized(cx: &mut Cx, request: impl Given<Request>) -> Result<&mut Generalized> {
    let Special::Generalized(it) = special(cx, request)? else { bail!(Request, "the request is not generalized") };
    Ok(it)
}

pub fn complete_generalized(cx: &mut Cx, request: impl Given<Request>) -> Result<()> {
    let it = generalized(cx, request)?;
    it.is_complete = true;
    let is_abandoned = it.is_abandoned;
    cx.engine().requests.note_change();
    if is_abandoned { free(cx, request) } else { Ok(()) }
}
