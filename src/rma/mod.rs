//! One-sided communication. `docs/one-sided.md` describes the paths and what each guarantees.

mod access;
mod action;
mod attachments;
mod create;
mod direct;
mod epoch;
mod facts;
mod failure;
mod fence;
mod locks;
mod memory;
mod nic;
mod on_device;
mod origin;
mod outbox;
mod packets;
mod pieces;
mod remote;
mod service;
mod spinlocks;
mod state;
pub mod sync;
mod target;
mod targets;
mod window;

pub use action::{Action, ContiguousOp, Location};
pub use create::{Memory, create, free, release};
pub use failure::abandon;
pub use fence::fence;
pub use locks::LockKind;
pub use memory::Allocations;
pub use spinlocks::{break_locks_of, set_own_name};
pub use state::{OneSided, Rma, WindowId};
pub use window::{Applier, Flavor};
