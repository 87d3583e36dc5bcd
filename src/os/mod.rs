//! The kernel and raw memory, behind safe types.

mod region;

pub use region::{Region, Scratch};
