//! Which connections a rank has with a peer.
//!
//! A rank sends on the first connection that it has with a peer, whoever made it, and reads from all. So two ranks that
//! dial at once lose nothing. The higher one then moves to the lower one's connection, so that acknowledgements travel
//! with the replies. To keep the order, whoever starts to send on a connection that it has accepted first says how many
//! bytes it has sent on another.

use std::io::Read;

use rustix::event::epoll;
use rustix::io::Errno;

use super::dial::{Dial, Progress};
use super::frame::Decoder;
use super::listener::{Admitted, DIALS, FAILURES, LISTENER, ready_keys, watch};
use super::state::{Connection, Peer, Tcp};
use crate::bootstrap::Rank;

impl Peer {
    /// The connection to send data on. It switches to an offered one if no frame is half sent.
    pub(super) fn data_connection(&mut self) -> Option<usize> {
        if let Some(number) = self.offered.take_if(|_| self.unsent.is_empty() && self.direct.is_none()) {
            self.unsent.extend(self.queued.to_le_bytes());
            self.data = Some(number);
        }
        self.data
    }
}

impl Tcp {
    /// Starts using an authenticated connection, and returns its number.
    fn add(&mut self, link: Admitted, dialled: bool) -> usize {
        let (number, peer) = (self.connections.vacant_key(), self.peers.entry(link.peer).or_default());
        let book = &self.listener.book;
        match (link.is_wakeup, dialled) {
            (true, _) => peer.wakeup = peer.wakeup.or(Some(number)),
            (false, true) => peer.data = Some(number),
            (false, false) if peer.data.is_none() || book.name(link.peer) < book.name(book.rank) => {
                peer.offered = Some(number)
            }
            (false, false) => {}
        }
        // The peer ignores a connection until its greeting comes, so an unfinished dial can simply be dropped.
        let was_dialling = self.dials.remove(&(link.peer, link.is_wakeup)).is_some();
        let watcher = if link.is_wakeup { &self.listener.watcher } else { &self.poller };
        if let Err(cause) = watch(watcher, &link.socket, number as u64) {
            self.fail(link.peer, link.port, cause);
        }
        let owes_wake = link.is_wakeup && was_dialling;
        self.connections.insert(Connection {
            link,
            decoder: Decoder::default(),
            held: dialled,
            is_unconfirmed: false,
            is_over: false,
        });
        if owes_wake {
            self.send_wakeup(number);
        }
        number
    }

    /// The data or wake-up connection to `peer`. `None` while it is being made, if the link has ended, or if the peer
    /// refuses a wake-up connection, as a rank that has finalized does.
    #[inline]
    pub(super) fn connection(&mut self, peer: Rank, is_wakeup: bool) -> Option<usize> {
        self.known_connection(peer, is_wakeup).or_else(|| self.dial(peer, is_wakeup))
    }

    fn known_connection(&mut self, peer: Rank, is_wakeup: bool) -> Option<usize> {
        self.peers.get_mut(&peer).and_then(|peer| if is_wakeup { peer.wakeup } else { peer.data_connection() })
    }

    #[cold]
    fn dial(&mut self, peer: Rank, is_wakeup: bool) -> Option<usize> {
        if self.dials.contains_key(&(peer, is_wakeup)) || self.failures.has_failed(peer) {
            return None;
        }
        // The peer may have dialled already.
        self.poll_listener();
        if let Some(number) = self.known_connection(peer, is_wakeup) {
            return Some(number);
        }
        match self.listener.route(peer, true) {
            Ok(Some(route)) => {
                let number = self.advance(Dial::new(peer, is_wakeup, route));
                if number.is_none() && self.dials.len() == 1 {
                    self.set_timer();
                }
                return number;
            }
            Ok(None) => self.fail(peer, 0, "UCX_NET_DEVICES leaves no route to it"),
            Err(error) => self.fail(peer, 0, error),
        }
        None
    }

    /// Takes a dial as far as it goes without waiting, and returns its connection if that is made.
    fn advance(&mut self, mut dial: Dial) -> Option<usize> {
        let (peer, port, address) = (dial.peer, dial.route.port, dial.route.address);
        match dial.advance(&self.listener) {
            Ok(Progress::Connected(link)) => return Some(self.add(link, true)),
            Ok(Progress::Waiting) => drop(self.dials.insert((peer, dial.is_wakeup), dial)),
            Ok(Progress::Silent) => self.fail(peer, port, format_args!("{address} does not answer")),
            Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) => {
                self.fail(peer, port, format_args!("{cause}; raise the hard limit of `ulimit -n`"))
            }
            Err(_) if dial.is_wakeup => {}
            Err(cause) => {
                let error = Errno::from_io_error(&cause).unwrap_or(Errno::PROTO);
                self.fail_with(peer, port, error, format_args!("{address}: {cause}"));
            }
        }
        None
    }

    /// Continues a dial that had to wait. A new wake-up connection sends the wake-up that it was made for.
    pub(super) fn resume(&mut self, (peer, is_wakeup): (Rank, bool)) {
        let Some(dial) = self.dials.remove(&(peer, is_wakeup)) else { return };
        if let Some(wakeup) = self.advance(dial)
            && is_wakeup
        {
            self.send_wakeup(wakeup);
        }
    }

    /// Wakes the progress thread of `peer`, now or when the wake-up connection has been made.
    pub(super) fn wake_peer(&mut self, peer: Rank) {
        if let Some(wakeup) = self.connection(peer, true) {
            self.send_wakeup(wakeup);
        }
    }

    /// Adds the connections that have authenticated since the last call. False if there were none.
    pub(super) fn accept(&mut self) -> bool {
        let links = self.listener.admit().unwrap_or_else(|error| {
            self.failures.add_network(error);
            Vec::new()
        });
        let has_any = !links.is_empty();
        for link in links {
            let (peer, is_wakeup) = (link.peer, link.is_wakeup);
            if self.failures.is_reported(peer) {
                continue;
            }
            self.add(link, false);
            // Any frame shows the caller that it will get a goodbye, so that it can tell a death by the lack of one.
            if self.is_inter_job() && !is_wakeup {
                self.notify(peer, 0);
            }
        }
        has_any
    }

    /// Wakes the peer's progress thread, and tells it how many bytes have been queued for it.
    pub(super) fn send_wakeup(&self, wakeup: usize) {
        let link = &self.connections[wakeup].link;
        // If the socket is full, earlier wake-ups are still unread. If it is closed, there is nobody to wake.
        let _ = link.socket.send_with_flags(&self.peers[&link.peer].queued.to_le_bytes(), libc::MSG_NOSIGNAL);
    }

    /// Accepts new connections, continues dials and reads wake-ups.
    #[inline(never)]
    pub(super) fn poll_listener(&mut self) {
        let mut keys = Vec::new();
        ready_keys(&self.listener.watcher, &mut keys);
        if keys.contains(&LISTENER) {
            self.accept();
        }
        for key in keys.into_iter().filter(|&key| key != LISTENER && key != FAILURES) {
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
            if peer.received < peer.wanted {
                self.waking.insert(link.peer);
            }
        }
    }
}
