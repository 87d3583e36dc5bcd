//! Collective operations. `plan` makes a schedule, and a [`Collective`] runs it, blocking or as a task.

mod cache;
mod collective;
pub mod create;
mod failure;
mod flag_setup;
mod flags;
pub mod internal;
mod interpreter;
mod label;
mod mirrors;
mod operands;
mod plan;
mod reducer;
mod repeat;
mod site;
mod staging;

pub use collective::{Collective, last_label};
pub use failure::mismatch;
pub use flag_setup::count_call;
pub use interpreter::plan_peer;
pub use label::{Label, Operation};
pub use plan::{Call, NO_LENS, Root};
pub use reducer::{Aliasing, Reducer};
pub use repeat::{ContiguousOperands, repeat, repeat_varying};
pub use site::{Collectives, Site};
