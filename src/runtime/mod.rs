//! The instance and its endpoints: their locks, the routing of packets, the helper thread, starting and ending.

mod cx;
mod endpoint;
mod finalized;
mod guesses;
mod helper;
mod instance;
mod lifecycle;
mod poll;
mod process;
pub mod status;
mod summary;

pub use cx::{Call, Cx, Mpi};
pub use endpoint::Endpoint;
#[cfg(test)]
pub use helper::stand_in;
pub use instance::{Instance, Phase, Program, ThreadLevel};
pub use lifecycle::{finalize, open_endpoint, start};
pub use process::{PROCESS, initialize};
