//! Underway: an MPI library with MPICH's C ABI. `docs/architecture.md` describes the layers, which are listed here from
//! the bottom up. Each uses only those before it.

#[macro_use]
pub mod error;

pub mod os;

pub mod config;

pub mod bootstrap;

pub mod model;

pub mod transport;

mod progress;

mod p2p;

mod coll;

mod rma;

mod io;

pub mod runtime;

pub mod abi;

pub const VERSION: &str = concat!("Underway ", env!("CARGO_PKG_VERSION"));
