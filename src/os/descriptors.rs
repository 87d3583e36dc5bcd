//! Room for a descriptor for each peer, at no cost to the program.
//!
//! The program needs free numbers below its soft limit, and below 1024 if it uses `select`. So ours take only the lower
//! half of those, and the rest lie beyond. The kernel checks the limit only when it gives a number out, so the limit is
//! raised just for that moment, and children inherit the one that the user set.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

use rustix::event::epoll;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The descriptor that `make` makes, perhaps at its second try, and perhaps under another number.
pub fn out_of_the_way<T: AsFd + From<OwnedFd>>(make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let limit = getrlimit(Resource::Nofile);
    let made = make().or_else(|error| match error.raw_os_error() {
        Some(libc::EMFILE) => with_hard_limit(limit, &make),
        _ => Err(error),
    })?;
    let precious = limit.current.unwrap_or(u64::MAX).min(libc::FD_SETSIZE as u64) as RawFd;
    if !(precious / 2..precious).contains(&made.as_fd().as_raw_fd()) {
        return Ok(made);
    }
    let copy = || Ok(rustix::io::fcntl_dupfd_cloexec(&made, precious)?);
    Ok(copy().or_else(|_| with_hard_limit(limit, copy)).map_or(made, T::from))
}

/// A descriptor that is readable while any of these is.
pub fn any_of(descriptors: &[impl AsFd]) -> io::Result<OwnedFd> {
    let set = epoll::create(epoll::CreateFlags::CLOEXEC)?;
    for descriptor in descriptors {
        epoll::add(&set, descriptor, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
    }
    Ok(set)
}

/// Whether `descriptor` is readable, or becomes so within `limit`.
#[cfg(test)]
pub fn is_readable(descriptor: impl AsFd, limit: std::time::Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], limit.try_into().ok().as_ref()) == Ok(1)
}

fn with_hard_limit<T>(limit: Rlimit, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    // If this is refused, `make` reports the lack.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let made = make();
    let _ = setrlimit(Resource::Nofile, limit);
    made
}
