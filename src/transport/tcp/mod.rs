//! Packets over TCP.
//!
//! The helper watches no data socket, since every packet would wake it. A wake-up comes on a connection of its own, and
//! says how many bytes the helper has to see.

mod card;
mod closing;
mod connect;
mod delivery;
mod dial;
mod frame;
mod hot;
mod interface;
mod listener;
mod room;
mod state;
mod stream;
mod timeout;
mod transport;

pub use interface::{LOOPBACK, devices, ports};
pub use state::Tcp;
