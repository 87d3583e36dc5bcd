//! Underway: an MPI library with MPICH's C ABI. `docs/architecture.md` describes the layers.

#[macro_use]
pub mod error;

pub mod coll;
pub mod model;
pub mod os;
