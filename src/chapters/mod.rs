//! MPI's semantics in safe Rust, a file for each chapter of the standard. A face checks arguments and calls down to these.
//!
//! A function that takes an [`Mpi`](crate::runtime::Mpi) involves no other process. One that takes a
//! [`Cx`](crate::runtime::Cx) runs in the endpoint of its communicator, window, file or request.

#![forbid(unsafe_code)]

pub mod attributes;
pub mod buffered;
pub mod collectives;
pub mod communicators;
pub mod completion;
pub mod datatypes;
pub mod environment;
pub mod errors;
pub mod faults;
pub mod file_access;
pub mod files;
pub mod hardware;
pub mod hints;
mod introductions;
pub mod lookup;
pub mod messages;
pub mod one_sided;
pub mod partitions;
mod placement;
pub mod processes;
pub mod requests;
pub mod sessions;
pub mod tools;
pub mod windows;
