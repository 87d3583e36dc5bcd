//! Waiting for many descriptors.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Waits until some of `descriptors` can be read, and gives the key and events of each.
pub fn readable<'a, Key>(
    descriptors: impl Iterator<Item = (Key, BorrowedFd<'a>)>,
    timeout: Option<Duration>,
) -> io::Result<Vec<(Key, PollFlags)>> {
    let (keys, mut polled): (Vec<_>, Vec<_>) =
        descriptors.map(|(key, descriptor)| (key, PollFd::from_borrowed_fd(descriptor, PollFlags::IN))).unzip();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    Ok(keys.into_iter().zip(polled.iter().map(PollFd::revents)).filter(|(_, events)| !events.is_empty()).collect())
}
