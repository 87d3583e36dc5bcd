//! Waiting for many descriptors.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Waits until some of `descriptors` have one of the events that are given with them, and returns their keys and events.
pub fn ready<'a, Key>(
    descriptors: impl IntoIterator<Item = (Key, BorrowedFd<'a>, PollFlags)>,
    timeout: Option<Duration>,
) -> io::Result<Vec<(Key, PollFlags)>> {
    let entry = |(key, descriptor, events)| (key, PollFd::from_borrowed_fd(descriptor, events));
    let (keys, mut polled): (Vec<_>, Vec<_>) = descriptors.into_iter().map(entry).unzip();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    Ok(keys.into_iter().zip(polled.iter().map(PollFd::revents)).filter(|(_, events)| !events.is_empty()).collect())
}

/// Waits for one descriptor to become readable, and returns its events. There are none after the timeout.
pub fn readable(descriptor: BorrowedFd, timeout: Option<Duration>) -> io::Result<PollFlags> {
    Ok(ready([((), descriptor, PollFlags::IN)], timeout)?.first().map_or(PollFlags::empty(), |&((), events)| events))
}
