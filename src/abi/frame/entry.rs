//! The way into the library and out again, with any error sent to its handler.

use super::args::Name;
use super::constants::{MPI_ERR_OTHER, MPI_SUCCESS};
use super::raw::c_int;
use crate::abi::errors::raise;
use crate::error::{Error, Result};
use crate::runtime::{self, Cx, Phase};

/// As the type of a function's first parameter, it says that the function works outside `MPI_Init` and `MPI_Finalize`.
pub type Anytime = Cx;

/// The object whose error handler hears of an error.
#[derive(Clone, Copy)]
pub enum Blame {
    Nobody,
    Comm(c_int),
    /// The communicator of a request, which may have been freed since.
    Request(c_int),
    Window(c_int),
    File(c_int),
}

#[inline(always)]
pub fn enter(name: Name, blame: Blame, needs_init: bool, body: impl FnOnce(&mut Cx) -> Result<()>) -> c_int {
    let Some(mut cx) = Cx::enter(name) else { return interrupted(name) };
    match if needs_init && !cx.is_running() && !may_go_on(name) { Err(not_running()) } else { body(&mut cx) } {
        Ok(()) => MPI_SUCCESS,
        Err(error) => raise(&mut cx, blame, error),
    }
}

/// For the functions that need no lock, and so work even in a signal handler.
pub fn enter_if_failed(name: Name, blame: Blame, result: Result<()>) -> c_int {
    result.map_or_else(|error| enter(name, blame, false, |_| Err(error)), |()| MPI_SUCCESS)
}

/// The state may be half updated, and neither the error's handler nor the allocator is safe to call.
#[cold]
fn interrupted(name: Name) -> c_int {
    for part in ["Underway: ", name, " fails, because a signal handler called it in the middle of another MPI call\n"] {
        let _ = rustix::io::write(rustix::stdio::stderr(), part.as_bytes());
    }
    MPI_ERR_OTHER
}

/// Whether this is a forked child, and the function involves no other process.
#[cold]
fn may_go_on(name: &str) -> bool {
    const LOCAL: &str = "Add_error Address Alloc_mem Attr_ Cart_coords Cart_get Cart_map Cart_rank Cart_shift Cartdim_ \
        Comm_call_ Comm_compare Comm_create_keyval Comm_delete_ Comm_free Comm_get_ Comm_group Comm_remote_ Comm_set_ \
        Comm_test_ Dims_ Dist_graph_neighbors Errhandler_ Error_ Finalize Free_mem Get_address Get_count Get_elements Graph_get \
        Graph_map Graph_neighbors Graphdims_ Group_ Info_ Keyval_ Op_ Pack Reduce_local Remove_error Status_ Test_cancelled \
        Topo_ Type_ Unpack Win_get_ Win_shared_query";
    let name = name.split_once('_').map_or(name, |(_, rest)| rest);
    runtime::phase() == Phase::Forked && LOCAL.split_whitespace().any(|start| name.starts_with(start))
}

pub fn refuse(name: Name, blame: Blame) -> c_int {
    enter(name, blame, false, |_| unsupported())
}

/// The whole body of a function that we lack. The build lists it as such.
pub fn unsupported() -> Result<()> {
    bail!(UnsupportedOperation, "Underway does not support this function");
}

/// For the functions that take no lock.
#[inline(always)]
pub fn ensure_initialized() -> Result<()> {
    if matches!(runtime::phase(), Phase::Running | Phase::Forked) { Ok(()) } else { Err(not_running()) }
}

#[cold]
fn not_running() -> Error {
    let when = match runtime::phase() {
        Phase::Before => "before MPI_Init",
        Phase::Forked => "in a forked child, which is not a rank and cannot communicate",
        _ => "after MPI_Finalize",
    };
    error!(Other, "it was called {when}")
}
