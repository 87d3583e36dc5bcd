//! The instance and its endpoints: their locks, the routing of packets, the helper thread, starting and ending.

mod cx;
mod ending;
mod endpoint;
mod finalized;
mod guesses;
mod helper;
mod instance;
mod lifecycle;
mod poll;
mod process;
pub mod status;
pub mod strangers;
mod summary;
mod usage;

pub use cx::{Call, Cx, Mpi};
pub use ending::{end_session, finalize};
pub use endpoint::Endpoint;
#[cfg(test)]
pub use helper::stand_in;
pub use instance::{Instance, Phase, Program};
pub use lifecycle::{open_endpoint, start};
pub use process::{PROCESS, initialize};
pub use usage::{Model, ThreadLevel, World};
