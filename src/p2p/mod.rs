//! Messages: matching, the eager and rendezvous protocols, flow control, and tasks that are made of messages.

mod credit;
mod direct;
mod eager;
mod failure;
mod faults;
mod fragments;
mod incoming;
mod matching;
mod message;
mod notes;
mod offers;
mod operations;
mod outgoing;
mod packets;
pub mod partitions;
mod pending;
mod pool;
mod rendezvous;
mod retired;
mod sinks;
mod spill;
mod state;
mod task;
mod transfers;
mod ways;

pub use faults::revoked;
pub use matching::{ANY, Envelope};
pub use message::{Address, Message, Mode};
pub use notes::{CHECKER, Checker};
pub use pending::{Pending, Role};
pub use spill::SpillBudget;
pub use state::{Messaging, P2p, Step, Task};
