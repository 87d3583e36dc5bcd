//! What keeps an endpoint's operations moving: requests, the backlog, the back-off, and who has to be woken.
//!
//! Nothing here polls a protocol or blocks. `runtime` has the wait, the sleep, the progress thread and the watchdog.

mod awaited;
mod backlog;
mod backoff;
mod copies;
mod engine;
mod leaving;
mod queues;
mod report;
mod request;
mod test_loop;
mod timer;
mod unread;
mod waiters;
mod watch;

pub use awaited::{Awaited, Pattern, Progress};
pub use backlog::{MORE, SharedReader, Stream};
pub use backoff::{Action, Backoff, Policy, TUNING};
pub use copies::CopyMark;
pub use engine::Engine;
pub use queues::{Queues, Turn};
pub use report::Stats;
pub use request::{Call, Outcome, RequestId, Requests};
pub use timer::{ProgressTimer, SharedTimer};
pub use unread::Need;
pub use waiters::Sleeper;
pub use watch::{Event, Happening, Observer, Watch};
