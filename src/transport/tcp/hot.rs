//! The connection of a rank's only peer, which is read without asking the poller first.

use rustix::event::epoll;

use super::listener::watch;
use super::state::{Hot, Tcp};

impl Tcp {
    /// Notes that a connection has had bytes.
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

    /// Makes no connection hot, so that the poller speaks for all.
    pub(super) fn cool(&mut self) {
        let Some(Hot { number, .. }) = self.hot.take().filter(Hot::is_unwatched) else { return };
        let link = &self.connections[number].link;
        if let Err(cause) = watch(&self.poller, &link.socket, number as u64) {
            self.fail(link.peer, link.port, cause);
        }
    }
}
