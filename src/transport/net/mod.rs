//! What the networks have in common. TCP uses the addresses, frames and failures. Verbs and libfabric are each a
//! [`Fabric`], and [`Rdma`] makes a transport of that.

mod address;
mod copies;
mod device;
mod fabric;
mod failures;
pub mod frame;
mod order;
mod packets;
mod queue;
mod rdma;
mod registrations;

pub use address::{AddressBook, Contact, Pass};
pub use device::{Device, LOOPBACK, number_at, order_devices};
pub use fabric::{Access, Fabric, Limits, Local, Outcome, Posted, Work};
pub use failures::{Failures, LinkTimeout};
pub use packets::frame_for;
pub use queue::Rdma;
#[cfg(feature = "verbs")]
pub use registrations::{lockable_bytes, locked_memory_limit};
