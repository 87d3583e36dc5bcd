//! The connections of a rank's only peer, which are read without asking the poller first.

use rustix::event::epoll;

use super::listener::Purpose;
use super::state::{Hot, Tcp};
use super::watch::watch;

impl Tcp {
    /// Counts a read from a connection, which makes it a hot one if the rank has a single peer.
    pub(super) fn warm(&mut self, number: usize) {
        if self.peers.len() > 1 {
            return self.cool();
        }
        let index = usize::from(self.connections[number].link.purpose == Purpose::Payloads);
        if self.hot[index].is_some_and(|hot| hot.number != number) {
            self.cool();
        }
        let hot = self.hot[index].get_or_insert(Hot { number, reads: 0 });
        if hot.is_unwatched() {
            return;
        }
        hot.reads += 1;
        let link = &self.connections[number].link;
        if hot.is_unwatched()
            && let Err(cause) = epoll::delete(&*self.poller, &link.socket)
        {
            self.fail(link.peer, link.port, cause);
        }
    }

    /// Returns the hot connections to the epoll set, which then covers all connections.
    pub(super) fn cool(&mut self) {
        for Hot { number, .. } in std::mem::take(&mut self.hot).into_iter().flatten().filter(Hot::is_unwatched) {
            let link = &self.connections[number].link;
            if let Err(cause) = watch(&self.poller, &link.socket, number as u64) {
                self.fail(link.peer, link.port, cause);
            }
        }
    }
}
