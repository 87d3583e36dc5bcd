//! Keeping operations moving: requests, the backlog, asking absent peers, the wait policy and the helper thread.

mod alarm;
mod asks;
mod engine;
mod followers;
pub mod helper;
mod leaving;
mod queues;
mod report;
mod request;
mod streak;
mod wait;
mod waiting;
mod watch;

pub use alarm::Alarm;
pub use asks::Need;
pub use engine::{Engine, MORE, Stream};
pub use queues::{Queues, Turn};
pub use report::Tally;
pub use request::{Awaited, Outcome, RequestId, Requests};
pub use wait::Progress;
pub use watch::{Event, Happening, Observer, Watch};
