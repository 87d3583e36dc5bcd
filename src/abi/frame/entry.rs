//! The way into the library and out again, with any error sent to its handler. The exports call these.
//!
//! The type of a definition's first parameter says which: `Cx`, `Mpi`, [`Anytime`], [`LockFree`], or none of them.

use super::args::{List, Name, Wrap};

use super::codes;
use super::handles::{Arg, MPI_Request, Owning};
use super::numbers::Encoded;
use super::raise::raise;
use super::raw::{self, c_int};
use crate::abi::values::{MPI_ERR_OTHER, MPI_SUCCESS};
use underway::chapters::lookup::Routed;
use underway::chapters::{completion, tools};
use underway::error::{Class, Error, Result};
use underway::handle::{Given, Owner};
use underway::os::run_deferred;
use underway::runtime::{Cx, Mpi, PROCESS};
use underway::trace;

/// The function works outside `MPI_Init` and `MPI_Finalize` too.
pub type Anytime = Mpi;
/// The function takes no lock, and so works even in a signal handler.
pub type LockFree = Mpi;

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Mpi,
    Anytime,
    LockFree,
    Nothing,
}

/// For a function that enters no endpoint, or chooses that itself.
#[inline(always)]
pub fn call(name: Name, owner: impl Owning, needs: Needs, body: impl FnOnce(&Mpi) -> Result<()>) -> c_int {
    let (mpi, locks) = (Mpi::new(&PROCESS, name), matches!(needs, Needs::Mpi | Needs::Anytime));
    if locks && mpi.is_inside() {
        return interrupted(name);
    }
    let ready = if matches!(needs, Needs::Mpi | Needs::LockFree) { mpi.ensure_initialized() } else { Ok(()) };
    let result = trace::during(
        locks,
        name,
        #[inline(always)]
        || {
            ready?;
            body(&mpi)
        },
    );
    if locks {
        run_deferred();
    }
    result.map_or_else(|error| fail(name, owner.unchecked(), error), |()| MPI_SUCCESS)
}

/// A closure that holds only the arguments of a C function.
struct OfArguments<F>(F);

// SAFETY: C's arguments are integers and pointers to the program's memory, and share no count with an endpoint.
unsafe impl<F> Send for OfArguments<F> {}

impl<F> OfArguments<F> {
    #[inline(always)]
    fn run<R>(self, cx: &mut Cx) -> R
    where
        F: FnOnce(&mut Cx) -> R,
    {
        self.0(cx)
    }
}

/// For a function that runs in an endpoint.
///
/// # Safety
/// `body` holds only the arguments of a C function.
#[inline(always)]
pub unsafe fn communicate(
    name: Name,
    owner: impl Owning,
    endpoint: usize,
    body: impl FnOnce(&mut Cx) -> Result<()>,
) -> c_int {
    let body = OfArguments(body);
    let Some(result) = trace::during(
        true,
        name,
        #[inline(always)]
        || {
            Mpi::new(&PROCESS, name).try_enter(
                endpoint,
                #[inline(always)]
                |cx| body.run(cx),
            )
        },
    ) else {
        return interrupted(name);
    };
    run_deferred();
    result.map_or_else(|error| fail(name, owner.unchecked(), error), |()| MPI_SUCCESS)
}

/// For a shortcut. See [`Mpi::attempt`].
///
/// # Safety
/// As for [`communicate`].
#[inline(always)]
pub unsafe fn attempt(object: impl Owning, body: impl FnOnce(&mut Cx) -> Option<()>) -> bool {
    let body = OfArguments(body);
    Mpi::new(&PROCESS, &"a shortcut").attempt(
        object.unchecked(),
        #[inline(always)]
        |cx| body.run(cx),
    )
}

#[inline(always)]
pub fn endpoint_of<H: Encoded + Routed>(object: Arg<H>) -> usize {
    object.handle().endpoint_in(&PROCESS)
}

/// # Safety
/// `requests` is null, or has `count` handles.
#[inline(always)]
pub unsafe fn endpoint_of_all(count: c_int, requests: *const raw::MPI_Request) -> usize {
    // SAFETY: the caller's promise.
    let list = unsafe { List::<MPI_Request>::try_wrap(requests, &"") }.filter(|_| !requests.is_null());
    // SAFETY: the caller's promise.
    list.and_then(|list| unsafe { list.items(count.max(0) as usize) }.ok())
        .map_or(0, |list| completion::endpoint_of(&PROCESS, list))
}

#[cold]
fn fail(name: Name, owner: Owner, error: Error) -> c_int {
    let mpi = Mpi::new(&PROCESS, name);
    if mpi.is_inside() {
        return interrupted(name);
    }
    // The handler may end the job.
    trace::flush();
    raise(&mpi, owner, error)
}

/// The state may be half updated, and neither the error's handler nor the allocator is safe to call.
#[cold]
fn interrupted(name: Name) -> c_int {
    for part in ["Underway: ", name, " fails, because a signal handler called it in the middle of another MPI call\n"] {
        underway::os::write_error(part);
    }
    MPI_ERR_OTHER
}

/// For a function of `MPI_T`, which calls no handler.
pub fn tool(name: Name, body: impl FnOnce(&Mpi) -> Result<()>) -> c_int {
    let mpi = Mpi::new(&PROCESS, name);
    if mpi.is_inside() {
        return codes::of_tools(Class::ToolInvalid);
    }
    let ready = if *name == "MPI_T_init_thread" { Ok(()) } else { tools::ensure_open(&mpi) };
    ready.and_then(|()| body(&mpi)).map_or_else(|error| codes::of_tools(error.class()), |()| MPI_SUCCESS)
}

/// The whole of a function that we lack.
pub fn refuse(name: Name, owner: impl Owning) -> c_int {
    call(name, owner, Needs::Anytime, |_| bail!(UnsupportedOperation, "Underway does not support this function"))
}
