//! The C entry points, a file for each chapter of the standard. They check their arguments and call `chapters`.
//!
//! A `pub fn MPI_...` here is the one definition of that function. Its parameters' types, from `frame`, tell the
//! build how to export it, with its `PMPI_` twin, its `_c` form, its line in `mpi.h` and its Fortran entries. Each
//! library in `src/faces` compiles this folder with its own column of `values.txt`.
//!
//! # Safety
//!
//! A definition is an `unsafe fn` if it relies on a length that no argument's type carries: that of a buffer, an array
//! or room for a string. So is one that pairs a destructor with its state. All of them have one contract: the arguments
//! are those of one call from the program, and obey the standard's rules for that function. So each buffer and array is
//! as long as the other arguments say, and stays valid until the operation completes. Only the generated exports and
//! other definitions call them.

#![allow(non_snake_case, clippy::too_many_arguments)]

pub mod attributes;
mod buffered;
mod collective_args;
mod collectives;
mod communicators;
mod completion;
mod conventions;
mod datareps;
mod datatypes;
mod environment;
mod error_codes;
mod errors;
mod faults;
mod file;
mod file_access;
pub mod frame;
mod groups;
mod info;

mod messages;
mod one_sided;
pub mod operations;
mod packing;
mod partitions;
pub mod prelude;
mod probes;
mod processes;
mod removed;
mod repeats;
mod requests;
mod sessions;
mod shortcuts;
mod statuses;
mod tool_events;
mod tool_variables;
mod tools;
mod topologies;
mod type_queries;
pub mod values;
mod windows;

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, unused_unsafe, reason = "the build writes this")]
mod exports {
    use underway::handle::{CommHandle, ErrhandlerHandle, FileHandle, Owner, Request, SessionHandle, WindowHandle};

    use crate::abi::frame::args::{Width, Wrap};
    use crate::abi::frame::carrier::Carrier;
    use crate::abi::frame::entry::{self, Needs};
    use crate::abi::frame::handles::{Arg, Form};
    use crate::abi::frame::numbers::Message;
    use crate::abi::frame::raw::*;
    use crate::abi::values::Sort;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
