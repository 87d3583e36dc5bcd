//! The failed links of one network, from the moment of the failure until `poll` has reported it.

use std::fmt::Display;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustc_hash::FxHashSet;
use rustix::event::{EventfdFlags, eventfd};

use crate::bootstrap::Rank;
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::transport::interface::Lost;

/// How long a peer may be silent before its link fails. Zero is no limit.
#[derive(Clone, Copy)]
pub struct LinkTimeout(pub Duration);

impl LinkTimeout {
    pub fn of(settings: &Settings) -> Self {
        Self(Duration::from_secs(settings.link_timeout.into()))
    }

    /// Fails with the cause if `silence` has been too long.
    pub fn check(self, silence: Duration) -> Result<(), String> {
        if self.0.is_zero() || silence <= self.0 {
            return Ok(());
        }
        Err(format!("no answer for {} s (MPIR_CVAR_LINK_TIMEOUT)", silence.as_secs()))
    }
}

/// As a descriptor, it is readable from a failure until all have been taken. A transport makes that part of its
/// wake-up descriptors, since a failure may arise outside `poll` while another thread sleeps.
pub struct Failures {
    /// The peers whose links have failed, reported or not. `None` stands for the whole network.
    failed: FxHashSet<Option<Rank>>,
    unreported: Vec<Lost>,
    event: OwnedFd,
}

impl Failures {
    pub fn new() -> Result<Self> {
        let event = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).context("cannot make an eventfd")?;
        Ok(Self { failed: FxHashSet::default(), unreported: Vec::new(), event })
    }

    /// Records that the link to `peer` over `device` has failed. Only its first cause is kept.
    #[cold]
    pub fn add_link(&mut self, peer: Rank, device: impl Display, cause: impl Display) {
        self.add(Some(peer), format_args!("the link to rank {peer} over {device} has failed: {cause}"));
    }

    /// Records a failure that belongs to no single peer. Only the first is kept.
    #[cold]
    pub fn add_network(&mut self, message: impl Display) {
        self.add(None, message);
    }

    fn add(&mut self, peer: Option<Rank>, message: impl Display) {
        if self.failed.insert(peer) {
            log::debug!("{message}");
            self.unreported.push(Lost { peer, cause: message.to_string(), has_died: false, posts: Vec::new() });
            // It fails only if the counter is full, and then the descriptor is readable already.
            let _ = rustix::io::write(&self.event, &1u64.to_ne_bytes());
        }
    }

    #[inline]
    pub fn has_failed(&self, peer: Rank) -> bool {
        !self.failed.is_empty() && self.failed.contains(&Some(peer))
    }

    pub fn is_reported(&self, peer: Rank) -> bool {
        self.has_failed(peer) && self.unreported.iter().all(|lost| lost.peer != Some(peer))
    }

    #[inline]
    pub fn has_unreported(&self) -> bool {
        !self.unreported.is_empty()
    }

    pub fn unreported_peers(&self) -> Vec<Rank> {
        self.unreported.iter().filter_map(|lost| lost.peer).collect()
    }

    /// Takes the unreported failure of `peer`, or with `None` that of the network.
    pub fn take(&mut self, peer: Option<Rank>) -> Option<Box<Lost>> {
        let index = self.unreported.iter().position(|lost| lost.peer == peer)?;
        let lost = self.unreported.remove(index);
        if self.unreported.is_empty() {
            self.clear_event();
        }
        Some(Box::new(lost))
    }

    /// Makes the descriptor unreadable until the next failure, for a transport that cannot report yet.
    pub fn clear_event(&self) {
        let _ = rustix::io::read(&self.event, &mut [0; 8]);
    }

    /// Allows a new link to `peer`.
    pub fn forget(&mut self, peer: Rank) {
        self.take(Some(peer));
        self.failed.remove(&Some(peer));
    }
}

impl AsFd for Failures {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.event.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_is_reported_once_with_its_first_cause() {
        let is_readable = |it: &Failures| crate::os::is_readable(it, Duration::ZERO);
        let mut failures = Failures::new().unwrap();
        assert!(!is_readable(&failures) && !failures.has_unreported());
        for cause in ["first", "second"] {
            failures.add_link(3, "eth0", cause);
            failures.add_network(cause);
        }
        assert_eq!(failures.unreported_peers(), [3]);
        assert!(failures.has_failed(3) && !failures.has_failed(2) && !failures.is_reported(3));
        assert_eq!(failures.take(Some(3)).unwrap().cause, "the link to rank 3 over eth0 has failed: first");
        assert!(is_readable(&failures) && failures.is_reported(3) && failures.take(Some(3)).is_none());
        assert_eq!(failures.take(None).unwrap().cause, "first");
        failures.add_link(3, "eth0", "third");
        assert!(!is_readable(&failures) && !failures.has_unreported());
        failures.forget(3);
        assert!(!failures.has_failed(3));
    }
}
