//! The checker behind `mpiexec --check`. It runs only with the second paths off, so every call passes its hooks.
//!
//! Its state is the process's. Ranks tell each other what they have called in notes, which keep their place among the
//! messages. What it cannot be sure of, it lets pass.

mod buffers;
pub mod collectives;
mod findings;
mod hooks;
mod intervals;
pub mod leaks;
pub mod messages;
mod notes;
mod races;
pub mod requests;
mod signature;
pub mod windows;

pub use buffers::inspect;
pub use hooks::prepare;
pub use signature::Signature;
