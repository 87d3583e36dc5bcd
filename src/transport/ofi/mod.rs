//! The system's libfabric as a fabric: one reliable datagram endpoint, on which frames and payloads are tagged messages.

mod choice;
mod declared;
mod domain;
mod endpoint;
mod fabric;
mod library;

pub use choice::{Hints, choose, has_one_endpoint, inventory, native_providers, refusal};
pub use fabric::open;
pub use library::load;
