//! The way into the library and out again, with any error sent to its handler.

use super::args::Name;
use super::constants::MPI_SUCCESS;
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
    Window(c_int),
    File(c_int),
}

#[inline(always)]
pub fn enter(name: Name, blame: Blame, needs_init: bool, body: impl FnOnce(&mut Cx) -> Result<()>) -> c_int {
    let mut cx = Cx::enter(name);
    match if needs_init && !cx.is_running() { Err(not_running()) } else { body(&mut cx) } {
        Ok(()) => MPI_SUCCESS,
        Err(error) => raise(&mut cx, blame, error),
    }
}

/// For the functions that need no lock, and so work even in a signal handler.
pub fn enter_if_failed(name: Name, result: Result<()>) -> c_int {
    result.map_or_else(|error| raise(&mut Cx::enter(name), Blame::Nobody, error), |()| MPI_SUCCESS)
}

pub fn refuse(name: Name, blame: Blame) -> c_int {
    enter(name, blame, false, |_| unsupported())
}

/// The whole body of a function that we lack. The build lists it as such.
pub fn unsupported() -> Result<()> {
    bail!(UnsupportedOperation, "Underway does not support this function");
}

#[cold]
fn not_running() -> Error {
    error!(
        Other,
        "it was called {}",
        if runtime::phase() == Phase::Before { "before MPI_Init" } else { "after MPI_Finalize" }
    )
}
