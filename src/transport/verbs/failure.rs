//! Failed links. A failed peer's queue pairs go to the error state, in which the NIC flushes their work requests and
//! serves that peer no more. The loss is reported when all of those have completed.

use std::fmt::Display;

use super::state::Verbs;
use crate::bootstrap::Rank;
use crate::transport::interface::WorkId;

impl Verbs {
    #[inline]
    pub(super) fn has_failed(&self, peer: Rank) -> bool {
        self.failures.borrow().has_failed(peer)
    }

    #[cold]
    pub(super) fn fail(&mut self, peer: Rank, cause: impl Display) {
        self.failures.borrow_mut().add_link(peer, format_args!("{} (verbs)", self.name), cause);
        self.disconnect(peer);
    }

    /// Records an error of the port itself.
    #[cold]
    pub(super) fn fail_port(&self, cause: impl Display) {
        self.failures.borrow_mut().add_network(format_args!("a link over {} (verbs) has failed: {cause}", self.name));
    }

    /// Stops all work with a failed peer on this port. Tells whether none of its work requests is outstanding.
    pub(super) fn disconnect(&mut self, rank: Rank) -> bool {
        self.unanswered.remove(&rank);
        self.waking.remove(&rank);
        let Some(peer) = self.peers.get_mut(&rank) else { return true };
        let is_flushed = peer.in_flight == 0 && peer.posts == 0;
        if !std::mem::replace(&mut peer.is_disconnected, true)
            && let Err(cause) = peer.pair.disconnect()
        {
            self.fail_port(cause);
        }
        is_flushed
    }

    /// Takes the posts for `peer` that have ended since its link failed.
    pub(super) fn take_flushed(&mut self, peer: Rank) -> Vec<WorkId> {
        let ids = self.flushed.iter().filter(|post| post.0 == peer).map(|post| post.1).collect();
        self.flushed.retain(|post| post.0 != peer);
        ids
    }
}
