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
use super::listener::{Admitted, Purpose};
use super::state::{Connection, PACKETS, Peer, Tcp};
use super::watch::{DIALS, FAILURES, LISTENER, ready_keys, watch};
use crate::bootstrap::Rank;

impl Peer {
    /// The connection to send data on. It switches to an offered one if no packet is half sent.
    pub(super) fn data_connection(&mut self) -> Option<usize> {
        if let Some(number) = self.offered.take_if(|_| self.outbox.bytes.is_empty()) {
            self.outbox.bytes.extend(self.queued[PACKETS].to_le_bytes());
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
        match link.purpose {
            Purpose::Wakeups => peer.wakeup = peer.wakeup.or(Some(number)),
            Purpose::Payloads => peer.payloads = peer.payloads.or(Some(number)),
            Purpose::Packets if dialled => peer.data = Some(number),
            Purpose::Packets if peer.data.is_none() || book.name(link.peer) < book.name(book.rank) => {
                peer.offered = Some(number)
            }
            Purpose::Packets => {}
        }
        // The peer ignores a connection until its greeting comes, so an unfinished dial can simply be dropped.
        let was_dialling = self.dials.remove(&(link.peer, link.purpose)).is_some();
        if let Err(cause) = watch(self.watcher(link.purpose), &link.socket, number as u64) {
            self.fail(link.peer, link.port, cause);
        }
        let owes_wake = link.purpose == Purpose::Wakeups && was_dialling;
        let held = dialled && link.purpose == Purpose::Packets;
        self.connections.insert(Connection {
            link,
            partial: Vec::new(),
            inflow: None,
            held,
            is_unconfirmed: false,
            probe: None,
            is_over: false,
        });
        if owes_wake {
            self.send_wakeup(number);
        }
        number
    }

    /// A connection to `peer`. `None` while it is being made, if the link has ended, or if the peer
    /// refuses a wake-up connection, as a rank that has finalized does.
    #[inline]
    pub(super) fn connection(&mut self, peer: Rank, purpose: Purpose) -> Option<usize> {
        self.known_connection(peer, purpose).or_else(|| self.dial(peer, purpose))
    }

    fn known_connection(&mut self, peer: Rank, purpose: Purpose) -> Option<usize> {
        let peer = self.peers.get_mut(&peer)?;
        match purpose {
            Purpose::Packets => peer.data_connection(),
            Purpose::Wakeups => peer.wakeup,
            Purpose::Payloads => peer.payloads,
        }
    }

    #[cold]
    fn dial(&mut self, peer: Rank, purpose: Purpose) -> Option<usize> {
        if self.dials.contains_key(&(peer, purpose)) || self.failures.has_failed(peer) {
            return None;
        }
        // The peer may have dialled already.
        self.poll_listener();
        if let Some(number) = self.known_connection(peer, purpose) {
            return Some(number);
        }
        match self.listener.route(peer, true) {
            Ok(Some(route)) => {
                let number = self.advance(Dial::new(peer, purpose, route));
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
            Ok(Progress::Waiting) => drop(self.dials.insert((peer, dial.purpose), dial)),
            Ok(Progress::Silent) => self.fail(peer, port, format_args!("{address} does not answer")),
            Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) => {
                self.fail(peer, port, format_args!("{cause}; raise the hard limit of `ulimit -n`"))
            }
            Err(_) if dial.purpose == Purpose::Wakeups => {}
            Err(cause) => {
                let error = Errno::from_io_error(&cause).unwrap_or(Errno::PROTO);
                self.fail_with(peer, port, error, format_args!("{address}: {cause}"));
            }
        }
        None
    }

    /// Continues a dial that had to wait. A new wake-up connection sends the wake-up that it was made for.
    pub(super) fn resume(&mut self, (peer, purpose): (Rank, Purpose)) {
        let Some(dial) = self.dials.remove(&(peer, purpose)) else { return };
        if let Some(wakeup) = self.advance(dial)
            && purpose == Purpose::Wakeups
        {
            self.send_wakeup(wakeup);
        }
    }

    /// Wakes the progress thread of `peer`, now or when the wake-up connection has been made.
    pub(super) fn wake_peer(&mut self, peer: Rank) {
        if let Some(wakeup) = self.connection(peer, Purpose::Wakeups) {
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
            let (peer, purpose) = (link.peer, link.purpose);
            if self.failures.is_reported(peer) {
                continue;
            }
            self.add(link, false);
            // Any packet shows the caller that it will get a goodbye, so that it can tell a death by the lack of one.
            if self.is_inter_job() && purpose == Purpose::Packets {
                self.notify(peer, 0);
            }
        }
        has_any
    }

    /// Wakes the peer's progress thread, and tells it how many bytes have been queued for it. It then polls until it has read
    /// them all, so once is enough.
    fn send_wakeup(&mut self, wakeup: usize) {
        let link = &self.connections[wakeup].link;
        let peer = self.peers.get_mut(&link.peer).expect("connected");
        if std::mem::replace(&mut peer.woken_at, peer.queued) != peer.queued {
            // If the socket is full, earlier wake-ups are still unread. If it is closed, there is nobody to wake.
            let _ = link.socket.send_with_flags(peer.queued.map(u64::to_le_bytes).as_flattened(), libc::MSG_NOSIGNAL);
        }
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
            let (Connection { link, partial, .. }, mut bytes) = (&mut self.connections[number], [0; 256]);
            let Ok(len @ 1..) = link.socket.read(&mut bytes) else {
                let _ = epoll::delete(&*self.listener.watcher, &link.socket);
                continue;
            };
            partial.extend(&bytes[..len]);
            let (peer, (wakeups, rest)) = (self.peers.entry(link.peer).or_default(), partial.as_chunks::<16>());
            if let Some(counts) = wakeups.last() {
                peer.wanted = [0, 1].map(|at| u64::from_le_bytes(counts.as_chunks().0[at]));
            }
            *partial = rest.to_vec();
            if peer.is_behind() {
                self.waking.insert(link.peer);
            }
        }
    }
}
