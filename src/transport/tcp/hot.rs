//! The connection of a rank's only peer, which is read without asking the poller first.

use rustix::event::epoll;

use super::listener::watch;
use super::state::{Hot, Tcp};

impl Tcp {
    /// Counts a read from a connection, which makes it the hot one if the rank has a single peer.
    pub(super) fn warm(&mut self, number: usize) {
        if self.peers.len() > 1 {
            return self.cool();
        }
        if self.hot.is_some_and(|hot| hot.number != number) {
            self.cool();
        }
        let hot = self.hot.get_or_insert(Hot { number, reads: 0 });
        if hot.is_unwatched() {
            return;
        }
        hot.reads += 1;
        if hot.is_unwatched() {
            let link = &self.connections[number].link;
            if let Err(cause) = epoll::delete(&*self.poller, &link.socket) {
                self.fail(link.peer, link.port, cause);
            }
        }
    }

    /// Returns the hot connection to the epoll set, which then covers all connections.
    pub(super) fn cool(&mut self) {
        let Some(Hot { number, .. }) = self.hot.take().filter(Hot::is_unwatched) else { return };
        let link = &self.connections[number].link;
        if let Err(cause) = watch(&self.poller, &link.socket, number as u64) {
            self.fail(link.peer, link.port, cause);
        }
    }
}
