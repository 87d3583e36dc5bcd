//! Requests: persistent and generalized ones, starting, cancelling and freeing.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::frame::raw::{
    MPI_Grequest_cancel_function, MPI_Grequest_free_function, MPI_Grequest_query_function, MPI_Status,
};
use super::prelude::*;
use underway::chapters::{messages, requests};
use underway::objects::RequestFunctions;
use underway::progress::Outcome;

struct RequestCalls {
    query: Option<Function>,
    free: Option<Function>,
    cancel: Option<Function>,
    state: usize,
    /// Whether they are Fortran's, which take all by reference and return their error in a last argument.
    are_fortran: AtomicBool,
}

impl RequestCalls {
    fn call(&self, function: Option<Function>, argument: Option<usize>, what: &str) -> Result<()> {
        let (Some(function), mut code) = (function, 0) else { return Ok(()) };
        let error = self.are_fortran.load(Relaxed).then(|| (&raw mut code).expose_provenance());
        let returned =
            function.call_with(&[Some(self.state), argument, error].into_iter().flatten().collect::<Vec<_>>());
        checked(if error.is_some() { code } else { returned }, what)
    }
}

impl RequestFunctions for RequestCalls {
    fn query(&self) -> Outcome {
        let mut status = MPI_Status::EMPTY;
        let error =
            self.call(self.query, Some((&raw mut status).expose_provenance()), "the request's query function").err();
        let origin = Some((status.0[MPI_Status::SOURCE], status.0[MPI_Status::TAG]));
        Outcome { origin, len: status.len(), cancelled: status.is_cancelled(), from_nobody: false, error }
    }

    fn free(&self) -> Result<()> {
        self.call(self.free, None, "the request's free function")
    }

    fn cancel(&self, is_complete: bool) -> Result<()> {
        let flag = i32::from(is_complete);
        let argument =
            if self.are_fortran.load(Relaxed) { (&raw const flag).expose_provenance() } else { flag as usize };
        self.call(self.cancel, Some(argument), "the request's cancel function")
    }
}

pub fn MPI_Start(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    messages::start(cx, request.get())
}

pub fn MPI_Startall(cx: &mut Cx, count: Int, array_of_requests: ListOut<MPI_Request>) -> Result<()> {
    let requests = array_of_requests.items(count.count()?)?;
    (0..requests.len).try_for_each(|index| messages::start(cx, requests.arg(index)))
}

pub fn MPI_Cancel(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    requests::cancel(cx, request.get())
}

pub fn MPI_Request_free(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    requests::free(cx, request.get())?;
    request.give(Request::NULL)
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
    let calls = RequestCalls { query, free, cancel, state, are_fortran: false.into() };
    request.give(requests::start_generalized(cx, Arc::new(calls))?)
}

pub fn MPI_Grequest_complete(cx: &mut Cx, request: MPI_Request) -> Result<()> {
    requests::complete_generalized(cx, request)
}

pub fn MPII_Grequest_set_lang_f77(cx: &mut Cx, request: MPI_Request) -> Result<()> {
    let functions: &dyn std::any::Any = &*requests::generalized(cx, request)?.functions;
    functions.downcast_ref::<RequestCalls>().expect("made here").are_fortran.store(true, Relaxed);
    Ok(())
}
