//! Packets, reads, writes and atomics over one reliable datagram endpoint of the system's libfabric.

mod choice;
mod declared;
mod endpoint;
mod failure;
mod frame;
mod library;
mod remote;
mod state;
mod transport;

pub use choice::{Hints, choose, has_device, inventory};
pub use library::load;
pub use state::Ofi;
