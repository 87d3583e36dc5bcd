//! Which connections a rank has with a peer.
//!
//! A rank sends on the first connection that it has with a peer, whoever made it, and reads from all. So two ranks that
//! dial at once lose nothing. The higher one then moves to the lower one's connection, so that acknowledgements travel
//! with the replies. To keep the order, whoever starts to send on a connection that it has accepted first says how many
//! bytes it has sent on another.

use std::io::Read;

use rustix::event::epoll;

use super::dial::{Dial, Progress};
use super::frame::Decoder;
use super::listener::{Admitted, DIALS, LISTENER, ready_keys, watch};
use super::state::{Connection, Peer, Tcp};
use crate::bootstrap::{self, Rank};

impl Peer {
    fn data_connection(&mut self) -> Option<usize> {
        if let Some(number) = self.offered.take_if(|_| self.unsent.is_empty() && self.direct.is_none()) {
            self.unsent.extend(self.queued.to_le_bytes());
            self.data = Some(number);
        }
        self.data
    }
}

impl Tcp {
    fn add(&mut self, link: Admitted, dialled: bool) -> usize {
        let (number, peer) = (self.connections.vacant_key(), self.peers.entry(link.peer).or_default());
        let book = &self.listener.book;
        match (link.is_bell, dialled) {
            (true, _) => peer.bell = peer.bell.or(Some(number)),
            (false, true) => peer.data = Some(number),
            (false, false) if peer.data.is_none() || book.name(link.peer) < book.name(book.rank) => {
                peer.offered = Some(number)
            }
            (false, false) => {}
        }
        // A dial that has not greeted means nothing to its peer yet.
        let was_dialling = self.dials.remove(&(link.peer, link.is_bell)).is_some();
        let watcher = if link.is_bell { &self.listener.watcher } else { &self.poller };
        watch(watcher, &link.socket, number as u64).unwrap_or_else(|cause| self.fail(link.peer, link.port, cause));
        let owes_wake = link.is_bell && was_dialling;
        self.connections.insert(Connection {
            link,
            decoder: Decoder::default(),
            held: dialled,
            is_unconfirmed: false,
            is_over: false,
        });
        if owes_wake {
            self.ring(number);
        }
        number
    }

    /// The connection to send on. `None` while it is being made, or if a doorbell is refused, as that of a rank which
    /// has finalized is.
    #[inline]
    pub(super) fn connection(&mut self, peer: Rank, is_bell: bool) -> Option<usize> {
        self.known_connection(peer, is_bell).or_else(|| self.dial(peer, is_bell))
    }

    fn known_connection(&mut self, peer: Rank, is_bell: bool) -> Option<usize> {
        self.peers.get_mut(&peer).and_then(|peer| if is_bell { peer.bell } else { peer.data_connection() })
    }

    #[cold]
    fn dial(&mut self, peer: Rank, is_bell: bool) -> Option<usize> {
        if self.dials.contains_key(&(peer, is_bell)) || self.is_lost(peer) {
            return None;
        }
        // The peer may have dialled already.
        self.attend_listener();
        self.known_connection(peer, is_bell).or_else(|| {
            let route = self.listener.route(peer, true).unwrap_or_else(|error| bootstrap::abort(1, error));
            let route = route.unwrap_or_else(|| self.fail(peer, 0, "UCX_NET_DEVICES leaves no route to it"));
            let number = self.advance(Dial::new(peer, is_bell, route));
            if number.is_none() && self.dials.len() == 1 {
                self.set_timer();
            }
            number
        })
    }

    /// Takes a dial as far as it goes without waiting, and returns its connection if that is made.
    fn advance(&mut self, mut dial: Dial) -> Option<usize> {
        let (peer, port, address) = (dial.peer, dial.route.port, dial.route.address);
        match dial.advance(&self.listener) {
            Ok(Progress::Connected(link)) => return Some(self.add(link, true)),
            Ok(Progress::Waiting) => drop(self.dials.insert((peer, dial.is_bell), dial)),
            Ok(Progress::Silent) => self.lose(peer, port, format_args!("{address} does not answer")),
            Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) => {
                self.fail(peer, port, format_args!("{cause}; raise the hard limit of `ulimit -n`"))
            }
            Err(_) if dial.is_bell => {}
            Err(cause) => self.lose(peer, port, format_args!("{address}: {cause}")),
        }
        None
    }

    /// Goes on with a dial that has had to wait.
    pub(super) fn resume(&mut self, (peer, is_bell): (Rank, bool)) {
        let made = self.dials.remove(&(peer, is_bell)).and_then(|dial| self.advance(dial));
        if let Some(bell) = made.filter(|_| is_bell) {
            self.ring(bell);
        }
    }

    /// Tells the peer's helper how many bytes it has to see.
    pub(super) fn ring(&self, bell: usize) {
        let link = &self.connections[bell].link;
        // A full or closed bell has been rung enough.
        let _ = link.socket.send_with_flags(&self.peers[&link.peer].queued.to_le_bytes(), libc::MSG_NOSIGNAL);
    }

    /// Admits new connections, completes dials and hears wake-ups.
    #[inline(never)]
    pub(super) fn attend_listener(&mut self) {
        let mut keys = Vec::new();
        ready_keys(&self.listener.watcher, &mut keys);
        if keys.contains(&LISTENER) {
            for link in self.listener.admit().unwrap_or_else(|error| bootstrap::abort(1, error)) {
                self.add(link, false);
            }
        }
        for key in keys.into_iter().filter(|&key| key != LISTENER) {
            if key >= DIALS {
                self.resume(Dial::named_by(key));
                continue;
            }
            let number = key as usize;
            let (Connection { link, decoder, .. }, mut bytes) = (&mut self.connections[number], [0; 256]);
            let Ok(len @ 1..) = link.socket.read(&mut bytes) else {
                let _ = epoll::delete(&*self.listener.watcher, &link.socket);
                continue;
            };
            decoder.partial.extend(&bytes[..len]);
            let (peer, (counts, rest)) = (self.peers.entry(link.peer).or_default(), decoder.partial.as_chunks());
            peer.wanted = counts.last().map_or(peer.wanted, |&count| u64::from_le_bytes(count));
            decoder.partial = rest.to_vec();
            self.waking.extend((peer.received < peer.wanted).then_some(link.peer));
        }
    }
}
