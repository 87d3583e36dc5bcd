//! The C entry points, a file for each chapter of the standard.
//!
//! A `pub fn MPI_...` here is the one definition of that function. Its parameters' types, from `frame::args`, tell the
//! build how to export it, with its `PMPI_` twin, its `_c` form, its line in `mpi.h` and its Fortran entry.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod attributes;
mod buffered;
mod collectives;
mod communicators;
mod completion;
mod datareps;
mod datatypes;
mod draft;
mod environment;
mod error_codes;
mod errors;
mod file;
mod file_access;
mod frame;
mod freed;
mod groups;
mod info;
mod intel;
mod lacking;
mod messages;
mod one_sided;
mod operations;
mod packing;
mod probes;
mod removed;
mod repeats;
mod requests;
mod shortcuts;
mod statuses;
mod topologies;
mod type_queries;
mod windows;

/// A line for each function: its name, and `true` if it works.
pub const SYMBOLS: &str = include_str!(concat!(env!("OUT_DIR"), "/symbols.txt"));

/// What every chapter uses.
mod prelude {
    pub use std::rc::Rc;

    pub use super::frame::args::*;
    pub(crate) use super::frame::callback::{Callback, Function, call, checked};
    pub use super::frame::constants::*;
    pub use super::frame::entry::{Anytime, Blame};
    pub use super::frame::status::*;
    pub use crate::error::{Class, Result};
    pub use crate::p2p::Messaging as _;
    pub use crate::progress::{Awaited, Progress as _};
    pub use crate::runtime::Cx;
}

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, reason = "the build writes this")]
mod exports {
    use super::frame::args::{Form, Width, Wrap};
    use super::frame::entry::{Blame, enter, enter_if_failed, refuse};
    use super::frame::raw::*;
    use crate::runtime::Cx;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
