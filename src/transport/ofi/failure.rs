//! Failed links.
//!
//! libfabric has no call that ends the traffic with one peer. A pending read or write may use the caller's memory until
//! the provider completes it. So if the provider keeps one, the failure is reported as that of the whole network.

use std::fmt::Display;
use std::time::Duration;

use super::state::{Note, Ofi};
use crate::bootstrap::Rank;
use crate::os;
use crate::transport::interface::Event;

/// How long the provider gets to complete the reads, writes and atomics of a failed link.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

impl Ofi {
    #[cold]
    pub(super) fn fail(&mut self, rank: Rank, cause: impl Display) {
        self.failures.add_link(rank, self.name(), cause);
        self.flushing.remove(&rank);
        self.refused.retain(|&other| other != rank);
        let peer = self.peer(rank);
        peer.held = Vec::new();
        peer.failed_at.get_or_insert_with(os::now);
    }

    /// Records an error that the provider attributes to no peer.
    #[cold]
    pub(super) fn fail_endpoint(&mut self, cause: impl Display) {
        self.failures.add_network(format_args!("a link over {} has failed: {cause}", self.name()));
    }

    /// The next event on the way to reporting a failed link. Call it when the completion queue is empty.
    #[cold]
    pub(super) fn report_failure(&mut self) -> Option<Event> {
        if let Some(lost) = self.failures.take(None) {
            return Some(Event::Lost(lost));
        }
        for rank in self.failures.unreported_peers() {
            let is_copying =
                self.endpoint.pending_notes().any(|note| matches!(*note, Note::Copy(to, ..) if to == rank));
            let peer = self.peer(rank);
            if is_copying && peer.failed_at.is_some_and(|time| os::now() - time < FLUSH_TIMEOUT) {
                continue;
            }
            let posts = std::mem::take(&mut peer.flushed);
            peer.is_muted = true;
            let mut lost = self.failures.take(Some(rank))?;
            if is_copying {
                lost.peer = None;
                return Some(Event::Lost(lost));
            }
            return self.failures.report(posts, lost);
        }
        None
    }
}
