//! Requests: persistent and generalized ones, starting, cancelling and freeing.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::frame::raw::{
    MPI_Grequest_cancel_function, MPI_Grequest_free_function, MPI_Grequest_query_function, MPI_Status,
    MPIX_Grequest_poll_function, MPIX_Grequest_wait_function,
};
use super::prelude::*;
use underway::chapters::{messages, requests};
use underway::objects::RequestFunctions;
use underway::os::ForkSafeMutex;
use underway::progress::Outcome;

#[allow(non_camel_case_types)]
type MPIX_Grequest_class = Int;

/// The functions to query, free, cancel and poll a request.
type Functions = [Option<Function>; 4];

/// Those of each of MPICH's classes of requests. None is ever freed.
static CLASSES: ForkSafeMutex<Vec<Functions>> = ForkSafeMutex::new(Vec::new());

struct RequestCalls {
    query: Option<Function>,
    free: Option<Function>,
    cancel: Option<Function>,
    poll: Option<Function>,
    state: usize,
    /// Whether they are Fortran's, which take all by reference and return their error in a last argument.
    are_fortran: AtomicBool,
}

impl RequestCalls {
    fn call(&self, function: Option<Function>, argument: Option<usize>, what: &str) -> Result<()> {
        let (Some(function), mut code) = (function, 0) else { return Ok(()) };
        let error = self.are_fortran.load(Relaxed).then(|| (&raw mut code).expose_provenance());
        let arguments: Vec<_> = [Some(self.state), argument, error].into_iter().flatten().collect();
        // SAFETY: each of the request's functions takes its state, the argument that its caller here adds, and in Fortran
        // a place for the error.
        let returned = unsafe { function.call_with(&arguments) };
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

    fn needs_polling(&self) -> bool {
        self.poll.is_some()
    }

    fn poll(&self) -> Result<()> {
        let mut status = MPI_Status::EMPTY;
        self.call(self.poll, Some((&raw mut status).expose_provenance()), "the request's poll function")
    }
}

/// # Safety
/// The functions take `state`, for as long as they may be called.
unsafe fn start_generalized(cx: &mut Cx, [query, free, cancel, poll]: Functions, state: Pointer) -> Result<Request> {
    let state = state.address.expose_provenance();
    requests::start_generalized(
        cx,
        Arc::new(RequestCalls { query, free, cancel, poll, state, are_fortran: false.into() }),
    )
}

pub fn MPI_Start(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    messages::start(cx, request.get())
}

pub unsafe fn MPI_Startall(cx: &mut Cx, count: Int, array_of_requests: ListOut<MPI_Request>) -> Result<()> {
    // SAFETY: `array_of_requests` is as long as the call's arguments say.
    let requests = unsafe { array_of_requests.items(count.count()?) }?;
    (0..requests.len()).try_for_each(|index| messages::start(cx, requests.arg(index)))
}

pub fn MPI_Cancel(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    requests::cancel(cx, request.get())
}

pub fn MPI_Request_free(cx: &mut Cx, request: InOut<MPI_Request>) -> Result<()> {
    requests::free(cx, request.get())?;
    request.give(Request::NULL)
}

pub unsafe fn MPI_Grequest_start(
    cx: &mut Cx,
    query_fn: Callback<MPI_Grequest_query_function>,
    free_fn: Callback<MPI_Grequest_free_function>,
    cancel_fn: Callback<MPI_Grequest_cancel_function>,
    extra_state: Pointer,
    request: Out<MPI_Request>,
) -> Result<()> {
    let functions = [query_fn.optional(), free_fn.optional(), cancel_fn.optional(), None];
    // SAFETY: the program has passed these functions together with their state.
    request.give(unsafe { start_generalized(cx, functions, extra_state) }?)
}

/// A wait polls the request, as it does all else, and so never calls `wait_fn`.
pub unsafe fn MPIX_Grequest_start(
    cx: &mut Cx,
    query_fn: Callback<MPI_Grequest_query_function>,
    free_fn: Callback<MPI_Grequest_free_function>,
    cancel_fn: Callback<MPI_Grequest_cancel_function>,
    poll_fn: Callback<MPIX_Grequest_poll_function>,
    _wait_fn: Callback<MPIX_Grequest_wait_function>,
    extra_state: Pointer,
    request: Out<MPI_Request>,
) -> Result<()> {
    let functions = [query_fn.optional(), free_fn.optional(), cancel_fn.optional(), Some(poll_fn.required()?)];
    // SAFETY: the program has passed these functions together with their state.
    request.give(unsafe { start_generalized(cx, functions, extra_state) }?)
}

pub fn MPIX_Grequest_class_create(
    _: &Mpi,
    query_fn: Callback<MPI_Grequest_query_function>,
    free_fn: Callback<MPI_Grequest_free_function>,
    cancel_fn: Callback<MPI_Grequest_cancel_function>,
    poll_fn: Callback<MPIX_Grequest_poll_function>,
    _wait_fn: Callback<MPIX_Grequest_wait_function>,
    greq_class: Out<MPIX_Grequest_class>,
) -> Result<()> {
    let mut classes = CLASSES.lock();
    classes.push([query_fn.optional(), free_fn.optional(), cancel_fn.optional(), Some(poll_fn.required()?)]);
    greq_class.give(classes.len() as i32)
}

pub unsafe fn MPIX_Grequest_class_allocate(
    cx: &mut Cx,
    greq_class: MPIX_Grequest_class,
    extra_state: Pointer,
    request: Out<MPI_Request>,
) -> Result<()> {
    let index = (greq_class.value as usize).wrapping_sub(1);
    let functions = CLASSES.lock().get(index).copied();
    let functions = functions.ok_or_else(|| greq_class.invalid(Class::Arg, "from MPIX_Grequest_class_create"))?;
    // SAFETY: the program has passed these functions together with their state.
    request.give(unsafe { start_generalized(cx, functions, extra_state) }?)
}

pub fn MPI_Grequest_complete(cx: &mut Cx, request: MPI_Request) -> Result<()> {
    requests::complete_generalized(cx, request)
}

pub fn MPII_Grequest_set_lang_f77(cx: &mut Cx, request: MPI_Request) -> Result<()> {
    let functions: &dyn std::any::Any = &*requests::generalized(cx, request)?.functions;
    functions.downcast_ref::<RequestCalls>().expect("made here").are_fortran.store(true, Relaxed);
    Ok(())
}
