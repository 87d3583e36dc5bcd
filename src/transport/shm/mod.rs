//! Packets within a node, a rank's own included.
//!
//! Each rank reads an inbox for every 15 senders, and a few lanes, each of which one busy sender has claimed. So no cache
//! line has many writers, and a rank's memory and polling hardly grow with the node.

mod cells;
mod endpoint;
mod heap;
mod host_peers;
mod lanes;
mod layout;
mod meeting;
mod node;
mod notifier;
mod presence;
#[cfg(all(test, loom))]
mod presence_tests;
mod reader;
mod ring;
#[cfg(test)]
mod ring_tests;
mod segment;
mod writer;

pub use endpoint::Shm;
pub use heap::{Block, Heap};
pub use host_peers::Locator;
pub use layout::ENDPOINTS;
pub use node::Node;
pub use notifier::Notifier;
pub use presence::Presence;
pub use ring::INLINE;
