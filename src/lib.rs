//! Underway: an MPI library. `docs/architecture.md` describes the layers, which are listed here from
//! the bottom up. Each uses only those before it.

#![cfg_attr(loom, allow(dead_code, unused_imports))]

pub mod handle;

#[macro_use]
pub mod error;

pub mod os;

pub mod config;

pub mod bootstrap;

pub mod model;

#[macro_use]
pub mod transport;

// The model checker needs only the layers before this line.
#[cfg(not(loom))]
mod progress;

#[cfg(not(loom))]
mod p2p;

#[cfg(not(loom))]
mod coll;

#[cfg(not(loom))]
mod rma;

#[cfg(not(loom))]
mod io;

#[cfg(not(loom))]
pub mod objects;

#[cfg(not(loom))]
pub mod runtime;

#[cfg(not(loom))]
pub mod chapters;

#[cfg(not(loom))]
pub mod abi;

#[cfg(all(test, not(loom)))]
mod simulation;

#[cfg(test)]
mod testing;

pub const VERSION: &str = concat!("Underway ", env!("CARGO_PKG_VERSION"));
