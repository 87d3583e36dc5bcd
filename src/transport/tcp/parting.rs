//! The end of a link. Within a job that ends the job. Another job's process may simply have gone.

use rustix::event::epoll;

use super::state::Tcp;
use crate::bootstrap::Rank;
use crate::os;

impl Tcp {
    /// Returns only for a peer of another job. Packets for it are dropped from then on.
    pub(super) fn lose(&mut self, peer: Rank, port: usize, cause: impl std::fmt::Display) {
        if self.listener.book.abroad.is_none() {
            self.fail(peer, port, cause);
        }
        log::debug!("the link to peer {peer} has ended: {cause}");
        self.peers.entry(peer).or_default().is_lost = true;
    }

    pub(super) fn is_lost(&self, peer: Rank) -> bool {
        self.peers.get(&peer).is_some_and(|peer| peer.is_lost)
    }

    /// Whether `peer` has gone, and all that it has sent has been read.
    pub fn has_left(&self, peer: Rank) -> bool {
        self.is_lost(peer)
            && self.connections.iter().all(|(_, it)| it.link.peer != peer || it.link.is_bell || it.is_over)
    }

    /// Whether bytes have yet to be acknowledged. Closing their socket might destroy them.
    pub fn is_delivering(&self) -> bool {
        let mut open = self.connections.iter().filter(|(_, it)| !it.is_over && !it.link.is_bell);
        !self.flushing.is_empty() || open.any(|(_, it)| os::delivery(&it.link.socket).is_ok_and(|it| it.is_pending))
    }

    /// Closes all connections with a peer that has left. False if a write to it must end first.
    pub fn forget(&mut self, peer: Rank) -> bool {
        if self.writing.contains(&peer) {
            return false;
        }
        self.cool();
        let (watcher, reading) = (&*self.listener.watcher, &mut self.reading);
        self.connections.retain(|number, it| {
            if it.link.peer == peer {
                let _ = epoll::delete(watcher, &it.link.socket);
                reading.take_if(|reading| reading.0 == number);
                self.ready.retain(|&key| key != number as u64);
                self.unconfirmed.retain(|&other| other != number);
            }
            it.link.peer != peer
        });
        self.dials.retain(|&(other, _), _| other != peer);
        self.flushing.retain(|&other| other != peer);
        self.waking.remove(&peer);
        self.peers.remove(&peer);
        true
    }
}
