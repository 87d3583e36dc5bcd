//! Moving packets and memory between ranks. `interface` has the trait, and `links` picks the transport for a peer.

#[macro_use]
mod packet;

mod abroad;
mod address;
#[cfg(all(test, not(loom)))]
mod conformance;
mod device;
mod interface;
mod links;
mod lookout;
mod names;
mod network;
pub mod ofi;
mod peers;
pub mod select;
pub mod shm;
#[cfg(all(test, not(loom)))]
pub mod sim;
mod tcp;
#[cfg(feature = "verbs")]
mod verbs;

pub use interface::{
    Atomic, Atomics, Attributes, Direction, Event, Key, Lost, Neighbours, Post, Remote, Rights, Status, Transport,
    WorkId,
};
pub use links::Links;
pub use lookout::{Lookout, ProgressSources};
pub use packet::{Field, Header, Layout, MAY_COALESCE, MIN_PAYLOAD, Packet, Payload};
pub use peers::PeerTable;
pub use shm::{ENDPOINTS, INLINE};

pub use crate::bootstrap::Rank;
