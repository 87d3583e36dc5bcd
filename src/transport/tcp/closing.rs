//! The end of a link: a failure, or the exit of another job's process.
//!
//! Sending stops at once. The link is reported as lost only when all that the peer has sent has been read.

use std::fmt::Display;
use std::io::{self, Read};
use std::net::Shutdown;

use rustix::event::epoll;
use rustix::io::Errno;
use rustix::net::RecvFlags;

use super::listener::Purpose;
use super::state::{Connection, Ending, Tcp};
use super::stream::GOODBYE;
use crate::bootstrap::Rank;
use crate::transport::interface::Event;

/// The most unread bytes that a closing process discards from one socket.
const MAX_DISCARD: u64 = 64 << 20;

impl Tcp {
    /// Gives up the link to `peer`, without waiting for bytes that are still on their way.
    pub(super) fn fail(&mut self, peer: Rank, port: usize, cause: impl Display) {
        self.end_link(peer, port, Ending::Failed, cause);
    }

    /// Ends the link to `peer` after `error` on one of its sockets. `cause` is the text for the user.
    pub(super) fn fail_with(&mut self, peer: Rank, port: usize, error: Errno, cause: impl Display) {
        let is_closed = matches!(error, Errno::CONNRESET | Errno::PIPE | Errno::CONNREFUSED);
        let ending = if is_closed && self.is_inter_job() { Ending::ClosedByPeer } else { Ending::Failed };
        self.end_link(peer, port, ending, cause);
    }

    #[cold]
    pub(super) fn end_link(&mut self, peer: Rank, port: usize, ending: Ending, cause: impl Display) {
        self.failures.add_link(peer, format_args!("{} (tcp)", self.listener.ports[port].device), cause);
        let known = &mut self.peers.entry(peer).or_default().ending;
        *known = (*known).max(Some(ending));
        self.dials.retain(|&(other, _), _| other != peer);
        self.steps = self.steps.wrapping_add(1);
    }

    /// The next event on the way to reporting a failed link: its last packets, and then the loss.
    #[cold]
    pub(super) fn report_failure(&mut self) -> Option<Event> {
        // The peer's last packets may be on a connection that has not been accepted yet.
        while self.accept() {}
        if let Some(lost) = self.failures.take(None) {
            return Some(Event::Lost(lost));
        }
        let waiting = self.failures.unreported_peers();
        for &rank in &waiting {
            while self.read_remainder(rank) {
                if let Some(packet) = self.parse() {
                    return Some(Event::Packet(packet));
                }
            }
            if !self.is_drained(rank) {
                continue;
            }
            self.close_connections(rank);
            let mut lost = self.failures.take(Some(rank))?;
            // A process that has never sent a byte may have closed its listener without having seen our connection.
            let peer = self.peers.get_mut(&rank).expect("known");
            lost.has_died = peer.ending == Some(Ending::ClosedByPeer) && peer.received != [0; 2];
            lost.posts = peer.outflows.drain(..).map(|outflow| outflow.id).collect();
            return Some(Event::Lost(lost));
        }
        // The sockets announce the rest of these. A link that has failed meanwhile needs another poll.
        if self.failures.unreported_peers() == waiting {
            self.failures.clear_event();
        }
        None
    }

    /// The connections for packets and payloads with `peer` that have not been read to their end.
    pub(super) fn open_connections(&self, peer: Rank) -> impl Iterator<Item = (usize, &Connection)> {
        self.connections
            .iter()
            .filter(move |(_, it)| it.link.peer == peer && it.link.purpose != Purpose::Wakeups && !it.is_over)
    }

    /// Reads once from a peer whose link has ended. False if there was nothing.
    fn read_remainder(&mut self, peer: Rank) -> bool {
        // A peer that is alive after all then closes its side too, or can send no more.
        let how = if self.peers[&peer].ending == Some(Ending::ClosedByPeer) { Shutdown::Write } else { Shutdown::Both };
        let numbers: Vec<_> = self.open_connections(peer).map(|(number, _)| number).collect();
        numbers.into_iter().any(|number| {
            let _ = self.connections[number].link.socket.shutdown(how);
            self.fill(number)
        })
    }

    /// Whether no more packets can come from `peer`, given that its sockets have nothing to read now.
    fn is_drained(&self, peer: Rank) -> bool {
        // Such a connection waits for bytes that were lost with another.
        let is_stuck =
            |it: &Connection| it.held && rustix::net::recv(&it.link.socket, &mut [0], RecvFlags::PEEK).is_ok();
        self.peers[&peer].ending != Some(Ending::ClosedByPeer)
            || self.open_connections(peer).all(|(_, it)| is_stuck(it))
    }

    /// Closes all connections with `rank`, and drops what is queued for it.
    pub(super) fn close_connections(&mut self, rank: Rank) {
        self.cool();
        self.flushing.retain(|&other| other != rank);
        self.writing.retain(|&other| other != rank);
        self.waking.remove(&rank);
        self.unwatch_room();
        self.connections.retain(|number, it| {
            if it.link.peer != rank {
                return true;
            }
            // Closing a socket does not end its watch while a forked child holds it too.
            let watcher = if it.link.purpose == Purpose::Wakeups { &self.listener.watcher } else { &self.poller };
            let _ = epoll::delete(&**watcher, &it.link.socket);
            self.reading.take_if(|reading| reading.0 == number);
            self.unfinished.take_if(|unfinished| unfinished.0 == number);
            self.ready.retain(|&key| key != number as u64);
            self.unconfirmed.retain(|&other| other != number);
            false
        });
        let Some(peer) = self.peers.get_mut(&rank) else { return };
        peer.data = None;
        peer.wakeup = None;
        peer.payloads = None;
        peer.offered = None;
        peer.outbox.bytes = Vec::new();
    }

    /// Frees all that is held for `peer`. A new link to it is possible afterwards.
    pub(super) fn remove_peer(&mut self, peer: Rank) {
        self.close_connections(peer);
        self.dials.retain(|&(other, _), _| other != peer);
        self.completed
            .extend(self.peers.remove(&peer).iter().flat_map(|peer| &peer.outflows).map(|outflow| outflow.id));
        self.failures.forget(peer);
    }

    /// Tells each connected peer that this process ends in good order. Call it last, once nothing is being delivered.
    pub(super) fn send_goodbyes(&mut self) {
        while self.accept() {}
        for rank in self.peers.keys().copied().collect::<Vec<_>>() {
            self.notify(rank, GOODBYE);
        }
        // Closing a socket that has unread bytes resets it, and then the kernel would not retransmit the goodbye.
        for (_, it) in &self.connections {
            let _ = io::copy(&mut (&it.link.socket).take(MAX_DISCARD), &mut io::sink());
        }
    }
}
