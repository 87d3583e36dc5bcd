//! The failed links of one network, from the moment of the failure until `poll` has reported it.

use std::fmt::Display;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustc_hash::FxHashSet;
use rustix::event::{EventfdFlags, eventfd};

use super::interface::{Event, Lost, WorkId};
use crate::bootstrap::Rank;
use crate::error::{Context, Result};

/// As a descriptor, it is readable from a failure until all have been taken. A transport makes that part of its
/// wake-up descriptors, since a failure may arise outside `poll` while another thread sleeps.
pub struct Failures {
    /// The peers whose links have failed, reported or not. `None` stands for the whole network.
    failed: FxHashSet<Option<Rank>>,
    unreported: Vec<Lost>,
    /// The remaining events of a loss that is being reported, the next one last.
    queued: Vec<Event>,
    event: OwnedFd,
}

impl Failures {
    pub fn new() -> Result<Self> {
        let event = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).context("cannot make an eventfd")?;
        Ok(Self { failed: FxHashSet::default(), unreported: Vec::new(), queued: Vec::new(), event })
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
            self.unreported.push(Lost { peer, cause: message.to_string(), has_died: false });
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
        !self.unreported.is_empty() || !self.queued.is_empty()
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

    /// Starts to report the completions of a lost link's `posts`, and then the loss. Returns the first of those events.
    pub fn report(&mut self, posts: Vec<WorkId>, lost: Box<Lost>) -> Option<Event> {
        self.queued.push(Event::Lost(lost));
        self.queued.extend(posts.into_iter().map(Event::Completion));
        self.next_event()
    }

    /// The next event of the loss that is being reported. `poll` asks for it first: those posts have moved no data, so
    /// no packet may come between their completions and the loss.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        self.queued.pop()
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
    use std::time::Duration;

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
        let lost = failures.take(None).unwrap();
        assert!(matches!(failures.report(vec![WorkId(4)], lost), Some(Event::Completion(WorkId(4)))));
        assert!(failures.has_unreported());
        assert!(matches!(failures.next_event(), Some(Event::Lost(lost)) if lost.cause == "first"));
        failures.add_link(3, "eth0", "third");
        assert!(!is_readable(&failures) && !failures.has_unreported());
        failures.forget(3);
        assert!(!failures.has_failed(3));
    }
}
