//! The C entry points, a file for each chapter of the standard. They check their arguments and call `chapters`.
//!
//! A `pub fn MPI_...` here is the one definition of that function. Its parameters' types, from `frame`, tell the
//! build how to export it, with its `PMPI_` twin, its `_c` form, its line in `mpi.h` and its Fortran entry.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod attributes;
mod buffered;
mod collective_args;
mod collectives;
mod communicators;
mod completion;
mod datareps;
mod datatypes;
mod environment;
mod error_codes;
mod errors;
mod file;
mod file_access;
mod frame;
mod groups;
mod info;
mod intel;
mod lacking;
mod messages;
mod mpich;
mod one_sided;
mod operations;
mod packing;
mod prelude;
mod probes;
mod removed;
mod repeats;
mod requests;
mod shortcuts;
mod statuses;
mod topologies;
mod type_queries;
mod windows;

use mpich as face;

/// A line for each function: its name, and `true` if it works.
pub const SYMBOLS: &str = include_str!(concat!(env!("OUT_DIR"), "/symbols.txt"));

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, unused_unsafe, reason = "the build writes this")]
mod exports {
    use super::face::raw::*;
    use super::frame::args::{Width, Wrap};
    use super::frame::entry::{self, Needs};
    use super::frame::handles::{Arg, Form};
    use crate::handle::{CommHandle, FileHandle, Owner, Request, WindowHandle};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
