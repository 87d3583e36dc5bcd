//! Waking a sleeping waiter when a full socket has room again.
//!
//! Such sockets are watched in an epoll set of their own, and only from `arm` until their bytes have gone.

use rustix::event::epoll;

use super::state::Tcp;
use crate::bootstrap::Rank;

impl Tcp {
    /// The peers with bytes that their sockets have not taken, and the connection of each.
    fn blocked(&self) -> impl Iterator<Item = (Rank, usize)> {
        let packets = self.flushing.iter().map(|rank| (rank, self.peers[rank].data));
        let payloads = self.writing.iter().map(|rank| (rank, self.peers[rank].payloads));
        packets
            .chain(payloads)
            .filter(|(rank, _)| self.peers[rank].ending.is_none())
            .filter_map(|(rank, number)| Some((*rank, number?)))
    }

    /// Watches every blocked connection for room. One that cannot be watched has to be polled.
    pub(super) fn watch_room(&mut self) {
        for (rank, number) in self.blocked().collect::<Vec<_>>() {
            let socket = &self.connections[number].link.socket;
            if !self.awaiting_room.contains_key(&number)
                && epoll::add(&self.room, socket, epoll::EventData::new_u64(0), epoll::EventFlags::OUT).is_ok()
            {
                self.awaiting_room.insert(number, rank);
            }
        }
    }

    /// Stops watching the connections that are no longer blocked.
    #[cold]
    pub(super) fn unwatch_room(&mut self) {
        let mut watched = std::mem::take(&mut self.awaiting_room);
        watched.retain(|&number, &mut rank| {
            let is_blocked = self.blocked().any(|it| it == (rank, number));
            if !is_blocked {
                let _ = epoll::delete(&self.room, &self.connections[number].link.socket);
            }
            is_blocked
        });
        self.awaiting_room = watched;
    }

    /// Whether bytes wait for a socket whose room would wake nobody.
    #[inline]
    pub(super) fn has_unwatched_bytes(&self) -> bool {
        self.blocked().any(|(_, number)| !self.awaiting_room.contains_key(&number))
    }
}
