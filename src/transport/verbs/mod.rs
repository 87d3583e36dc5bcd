//! RDMA verbs as a fabric: reliable connections that are made on first use, and a shared receive queue.
//!
//! A rank's first port carries frames and atomics, and long transfers are striped over all. Its nth port talks to its
//! peer's nth.

mod adapter;
mod connections;
mod fabric;
mod nic;
mod port;

pub use fabric::open;
pub use port::devices;
