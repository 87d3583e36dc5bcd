//! Learning that all bytes have reached the peers' hosts, so that this process may exit.
//!
//! Only an acknowledgement shows that. A process that exits with unread bytes resets its connections, and its kernel
//! retransmits nothing after that. A receiver may delay its acknowledgement for 40 ms, so we ask it not to.

use super::state::Tcp;
use super::stream::ACK_REQUEST;
use crate::os;

impl Tcp {
    /// Whether bytes that `send` has taken are unsent or unacknowledged. Asks their receivers to acknowledge at once.
    pub(super) fn awaits_acknowledgements(&mut self) -> bool {
        let written = self.connections.iter().filter(|(_, it)| it.is_unconfirmed && !it.is_over);
        let pending = written.filter(|(_, it)| os::delivery(&it.link.socket).is_ok_and(|it| it.is_pending));
        let mut receivers: Vec<_> = pending.map(|(_, it)| it.link.peer).collect();
        receivers.extend(self.flushing.iter().chain(&self.writing));
        receivers.retain(|&rank| !self.failures.has_failed(rank));
        for &rank in &receivers {
            let has_asked = self.peers[&rank].ack_requested_at == self.peers[&rank].queued;
            let is_requested = !has_asked && self.notify(rank, ACK_REQUEST);
            let peer = self.peers.get_mut(&rank).expect("connected");
            if is_requested {
                peer.ack_requested_at = peer.queued;
            }
            // A receiver that is outside MPI reads neither the request nor the bytes that fill its socket.
            if peer.woken_at != peer.queued {
                self.wake_peer(rank);
            }
        }
        !receivers.is_empty()
    }
}
