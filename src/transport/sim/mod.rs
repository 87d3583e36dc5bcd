//! A transport for tests: many ranks in one process, on virtual time.
//!
//! Each rank has one or more threads, and exactly one thread runs at a time. The turn changes hands only in this
//! transport's verbs and where a thread yields or sleeps, by choices that a seed decides, so a run can be repeated.

mod conditions;
mod link;
mod scheduler;
mod world;

pub use conditions::{Conditions, Random};
pub use link::Sim;
pub use scheduler::{Actor, LEFT_REGISTERED, run};
pub use world::{Counts, STANDSTILL};
