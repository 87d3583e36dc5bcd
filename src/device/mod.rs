//! Memory that the CPU cannot touch: finding out where an address is, and copying there.
//!
//! A kind of GPU is a module that implements `interface::Driver` and `interface::Gpu`, and a line in `find.rs`.

mod cuda;
mod declared;
mod find;
mod handle;
mod interface;

pub use find::{describe, find, is_offered, is_possible, start};
pub use handle::{Device, HALF, Pipe};
pub use interface::{Rows, Way};
