//! Underway's core, on which each library in `src/faces` puts one C ABI. `docs/architecture.md` describes the layers,
//! which are listed here from the bottom up. Each uses only those before it.

#![cfg_attr(loom, allow(dead_code, unused_imports))]

pub mod handle;

#[macro_use]
pub mod error;

pub mod os;

pub mod abis;

pub mod config;

pub mod bootstrap;

pub mod diagnosis;

pub mod trace;

pub mod model;

pub mod device;

#[macro_use]
pub mod transport;

// The model checker needs only the layers before this line.
#[cfg(not(loom))]
pub mod progress;

#[cfg(not(loom))]
pub mod p2p;

#[cfg(not(loom))]
pub mod coll;

#[cfg(not(loom))]
pub mod rma;

#[cfg(not(loom))]
pub mod io;

#[cfg(not(loom))]
pub mod dynamic;

#[cfg(not(loom))]
pub mod objects;

#[cfg(not(loom))]
pub mod runtime;

#[cfg(not(loom))]
pub mod check;

#[cfg(not(loom))]
pub mod chapters;

#[cfg(all(test, not(loom)))]
mod simulation;

#[cfg(test)]
mod testing;

pub const VERSION: &str = concat!("Underway ", env!("CARGO_PKG_VERSION"));
