//! Which connections a rank has with a peer.
//!
//! A rank sends on the first connection that it has with a peer, whoever made it, and reads from all. So two ranks that
//! dial at once lose nothing. The higher one then moves to the lower one's connection, so that acknowledgements travel
//! with the replies. To keep the order, whoever starts to send on a connection that it has accepted first says how many
//! bytes it has sent on another.

use std::io::Read;

use rustix::event::epoll;

use super::door::{Admitted, DOOR, watch};
use super::frame::Inflow;
use super::{Connection, Peer, Tcp, ready_keys};
use crate::bootstrap;
use crate::transport::Rank;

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
        match (link.is_bell, dialled) {
            (true, _) => peer.bell = peer.bell.or(Some(number)),
            (false, true) => peer.data = Some(number),
            (false, false) if peer.data.is_none() || link.peer < self.door.rank => peer.offered = Some(number),
            (false, false) => {}
        }
        let watcher = if link.is_bell { &self.door.watcher } else { &self.poller };
        watch(watcher, &link.socket, number as u64).unwrap_or_else(|cause| self.fail(link.peer, link.port, cause));
        self.connections.insert(Connection { link, inflow: Inflow::default(), held: dialled })
    }

    /// The connection to send on. `None` if a doorbell is refused, as that of a rank which has finalized is.
    pub(super) fn connection(&mut self, peer: Rank, is_bell: bool) -> Option<usize> {
        let known = |tcp: &mut Self| {
            tcp.peers.get_mut(&peer).and_then(|peer| if is_bell { peer.bell } else { peer.data_connection() })
        };
        known(self).or_else(|| {
            let route = self.door.route(peer, true).unwrap_or_else(|error| bootstrap::abort(1, error));
            let route = route.unwrap_or_else(|| self.fail(peer, 0, "UCX_NET_DEVICES leaves no route to it"));
            for seconds in 1.. {
                // The peer may have dialled already, or be stuck dialling a full door.
                self.attend_door();
                if let Some(number) = known(self) {
                    return Some(number);
                }
                match self.door.dial(peer, &route, is_bell) {
                    Ok(Some(link)) => return Some(self.add(link, true)),
                    Ok(None) if seconds != self.settings.link_timeout => {}
                    Ok(None) => self.fail(peer, route.port, format_args!("{} does not answer", route.address)),
                    Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) => {
                        self.fail(peer, route.port, format_args!("{cause}; raise `ulimit -n`"))
                    }
                    Err(_) if is_bell => break,
                    Err(cause) => self.fail(peer, route.port, format_args!("{}: {cause}", route.address)),
                }
            }
            None
        })
    }

    /// Admits new connections and hears summonses.
    #[inline(never)]
    pub(super) fn attend_door(&mut self) {
        let mut keys = Vec::new();
        ready_keys(&self.door.watcher, &mut keys);
        if keys.contains(&DOOR) {
            for link in self.door.admit().unwrap_or_else(|error| bootstrap::abort(1, error)) {
                self.add(link, false);
            }
        }
        for number in keys.into_iter().filter(|&key| key != DOOR).map(|key| key as usize) {
            let (Connection { link, inflow, .. }, mut bytes) = (&mut self.connections[number], [0; 256]);
            let Ok(len @ 1..) = link.socket.read(&mut bytes) else {
                let _ = epoll::delete(&*self.door.watcher, &link.socket);
                continue;
            };
            inflow.partial.extend(&bytes[..len]);
            let (peer, (counts, rest)) = (self.peers.entry(link.peer).or_default(), inflow.partial.as_chunks());
            peer.wanted = counts.last().map_or(peer.wanted, |&count| u64::from_le_bytes(count));
            inflow.partial = rest.to_vec();
            self.summoning.extend((peer.received < peer.wanted).then_some(link.peer));
        }
    }
}
