//! Moving packets and memory between ranks. `interface` has the trait, and `links` picks the transport for a peer.

#[macro_use]
mod packet;

#[cfg(all(test, not(loom)))]
mod conformance;
mod inter_job;
mod interface;
mod job_network;
pub mod kind;
mod links;
mod names;
mod net;
mod network;
pub mod ofi;
mod paired;
mod peers;
mod poll_backoff;
pub mod select;
pub mod shm;
#[cfg(all(test, not(loom)))]
pub mod sim;
mod tcp;
#[cfg(feature = "verbs")]
mod verbs;

pub use interface::{
    Atomic, Atomics, Attributes, Direction, Event, Key, Lost, Neighbours, Post, Remote, Rights, Status, Traffic,
    Transport, WorkId,
};
pub use links::Links;
pub use packet::{Field, Header, Layout, MAY_COALESCE, MIN_PAYLOAD, Packet, Payload, Placed};
pub use peers::PeerTable;
pub use poll_backoff::{PollBackoff, ProgressSource};
pub use shm::{ENDPOINTS, INLINE};

pub use crate::bootstrap::Rank;
