//! Packets over RDMA verbs: a reliable connection for each peer, made on first use, and one shared receive queue.

mod card;
mod failure;
mod hello;
mod nic;
mod pool;
mod port;
mod rails;
mod remote;
mod state;
mod transport;

pub use port::devices;
pub use rails::Rails;
