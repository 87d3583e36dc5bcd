//! The instance and its endpoints: their locks, the routing of packets, waiting and waking, starting and ending.

mod agreement;
mod blockers;
mod cx;
mod deadlock;
mod death_watch;
mod departures;
mod dependencies;
mod detector;
mod draining;
mod ending;
mod endpoint;
pub mod faults;
mod guesses;
mod handles;
mod instance;
pub mod inter_job_peers;
mod lifecycle;
mod long_wait;
mod operations;
mod places;
mod poll;
mod process;
mod progress_thread;
mod sleep;
pub mod status;
mod summary;
mod usage;
mod wait;
mod watchdog;

pub use agreement::{Ballot, Side};
pub use cx::{Call, Cx, Mpi};
pub use departures::look as look_for_departures;
pub use draining::{await_all, await_delivery, comms_of, detached};
pub use ending::{end_session, finalize};
pub use endpoint::Endpoint;
pub use handles::handle_of;
pub use instance::{Instance, Phase, Program};
pub use lifecycle::{open_endpoint, open_queue, start};
pub use operations::EndpointSet;
pub use process::{PROCESS, initialize, is_rank};
#[cfg(test)]
pub use progress_thread::run as run_progress_thread;
pub use usage::{Model, ThreadLevel, World};
