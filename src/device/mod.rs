//! Memory that the CPU cannot touch: finding out where an address is, and copying there.
//!
//! A kind of GPU is a module that implements `interface::Driver` and `interface::Gpu`, and a line in `find.rs`.

mod buffer;
mod cuda;
mod declared;
mod find;
mod flow;
mod handle;
mod interface;

pub use find::{describe, is_offered, is_possible, start};
pub use flow::Flow;
pub use interface::Way;
