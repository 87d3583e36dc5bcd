//! Packets over TCP.
//!
//! The progress thread watches no data socket, since every packet would wake it. A peer wakes it over a separate
//! wake-up connection, and says there how many bytes it has sent, so that the thread knows when it has read them all.

mod closing;
mod connect;
mod delivery;
mod dial;
mod hot;
mod interface;
mod listener;
mod payloads;
mod room;
mod state;
mod stream;
mod timeout;
mod transport;
mod watch;

pub use interface::{devices, ports};
pub use state::Tcp;
