//! Packets over RDMA verbs: a reliable connection for each peer, made on first use, and one shared receive queue.

mod card;
mod hello;
mod nic;
mod pool;
mod remote;
mod state;
mod transport;

pub use state::{Verbs, devices};
