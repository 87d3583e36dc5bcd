//! Waking a sleeping waiter when a full socket has room again.
//!
//! Such sockets are watched in an epoll set of their own, and only from `arm` until their bytes have gone.

use rustix::event::epoll;

use super::state::Tcp;
use super::watch::watch_writable;

impl Tcp {
    /// The connections with bytes that their sockets have not taken.
    fn blocked(&self) -> impl Iterator<Item = usize> {
        let living = |rank| Some(&self.peers[rank]).filter(|peer| peer.ending.is_none());
        let packets = self.flushing.iter().filter_map(move |rank| living(rank)?.data);
        packets.chain(self.writing.iter().filter_map(move |rank| living(rank)?.payloads))
    }

    /// Watches every blocked connection for room. One that cannot be watched has to be polled.
    pub(super) fn watch_room(&mut self) {
        for number in self.blocked().collect::<Vec<_>>() {
            let socket = &self.connections[number].link.socket;
            if !self.awaiting_room.contains(&number) && watch_writable(&self.room, socket, 0).is_ok() {
                self.awaiting_room.insert(number);
            }
        }
    }

    /// Stops watching the connections that are no longer blocked.
    #[cold]
    pub(super) fn unwatch_room(&mut self) {
        let mut watched = std::mem::take(&mut self.awaiting_room);
        watched.retain(|&number| {
            let is_blocked = self.blocked().any(|it| it == number);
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
        self.blocked().any(|number| !self.awaiting_room.contains(&number))
    }
}
