//! The links to other jobs on a host that has a fast network: TCP to every peer, and the fast one beside it.
//!
//! Two jobs may be on different fabrics, or be kept apart on one. So the process with the lower name sends a probe over the
//! fast network, and tells its peer over TCP whether that came back. Their packets then all take one way. The TCP connection
//! stays, since only it tells that a process has ended, and how.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::interface::{Atomics, Attributes, Event, Key, Lost, Post, Status, Traffic, Transport, WorkId};
use super::net::AddressBook;
use super::packet::{Header, Notice, Packet, Payload};
use crate::bootstrap::Rank;
use crate::error::{Context, Result};
use crate::model::Buffer;
use crate::os::{self, Region};

/// How long a probe may take, and how long TCP gets to explain why a fast link has failed.
const PATIENCE: Duration = Duration::from_secs(2);

const TCP: usize = 0;
const FAST: usize = 1;

packets! {
    struct Pairing = PAIRING { step: u8 }
}

/// The steps of a [`Pairing`]. The probe and its echo take the fast network, and the others TCP.
const ASK: u8 = 0;
const PROBE: u8 = 1;
const ECHO: u8 = 2;
const USE_TCP: u8 = 3;
const USE_FAST: u8 = 4;

/// An address is that of TCP and that of the fast network, which is empty if there is none.
pub fn join_addresses(addresses: [&[u8]; 2]) -> Vec<u8> {
    postcard::to_stdvec(&addresses).expect("it is plain data")
}

pub fn split_address(address: &[u8]) -> [Vec<u8>; 2] {
    postcard::from_bytes(address).unwrap_or_default()
}

#[derive(Default)]
struct Peer {
    /// The network that its packets take, once that has been decided.
    way: Option<usize>,
    /// What each network has reported.
    lost: [Option<Box<Lost>>; 2],
    has_left: bool,
}

pub struct Paired {
    networks: [Box<dyn Transport>; 2],
    book: AddressBook,
    attributes: Attributes,
    peers: FxHashMap<Rank, Peer>,
    /// The peers for which a probe or TCP's word is awaited, and until when.
    deadlines: FxHashMap<Rank, Duration>,
    /// The steps that have found no room.
    unsent: Vec<(Rank, u8)>,
    /// The network of the last event.
    last: usize,
    /// Whether the fast network has failed as a whole, while no peer used it.
    is_broken: bool,
}

impl Paired {
    /// `book` is the fast network's.
    pub fn new(tcp: Box<dyn Transport>, fast: Box<dyn Transport>, book: AddressBook) -> Result<Self> {
        let (slow, other) = (tcp.attributes(), fast.attributes());
        let wake_fd = |whose: usize| {
            let both = [slow, other].into_iter().filter_map(|it| it.wake_fds.as_ref()).map(|fds| &*fds[whose]);
            os::any_of(&both.collect::<Vec<_>>()).map(Arc::new).context("cannot watch the networks")
        };
        let attributes = Attributes {
            address: join_addresses([&slow.address, &other.address]),
            max_payload: slow.max_payload.min(other.max_payload),
            reads: false,
            windows: false,
            atomics: Atomics::None,
            takes_device_memory: false,
            wake_fds: Some([wake_fd(0)?, wake_fd(1)?]),
            poll_backoff: other.poll_backoff.clone(),
            ..*other
        };
        let (peers, deadlines, unsent) = Default::default();
        Ok(Self { networks: [tcp, fast], book, attributes, peers, deadlines, unsent, last: TCP, is_broken: false })
    }

    fn decides_for(&self, peer: Rank) -> bool {
        self.book.name(self.book.rank) < self.book.name(peer)
    }

    /// The network for `peer`. `None` while that is being decided.
    fn way(&mut self, peer: Rank) -> Option<usize> {
        if let Some(known) = self.peers.get(&peer) {
            return known.way;
        }
        self.peers.insert(peer, Peer::default());
        let has_progress_threads = self.book.settings.async_progress && self.networks[TCP].has_progress_thread(peer);
        let is_alike = self.networks[FAST].route(peer, true).is_ok_and(|route| route.is_some());
        // The peer comes to the same conclusion. Without a progress thread, it might not answer for long.
        if !has_progress_threads || !is_alike {
            self.peers.entry(peer).or_default().way = Some(TCP);
        } else if !self.decides_for(peer) {
            self.tell(peer, ASK);
        } else if self.is_broken {
            self.decide(peer, TCP);
        } else {
            self.deadlines.insert(peer, os::now() + PATIENCE);
            self.tell(peer, PROBE);
        }
        self.peers[&peer].way
    }

    fn tell(&mut self, peer: Rank, step: u8) {
        let network = &mut self.networks[if matches!(step, PROBE | ECHO) { FAST } else { TCP }];
        if network.send(peer, Pairing { step }.into(), Payload::whole(&Buffer::EMPTY)) == Post::Done {
            network.wake(peer);
        } else {
            self.unsent.push((peer, step));
        }
    }

    fn decide(&mut self, rank: Rank, way: usize) {
        let peer = self.peers.entry(rank).or_default();
        if peer.way.is_some() {
            return;
        }
        peer.way = Some(way);
        self.deadlines.remove(&rank);
        if way == TCP {
            self.networks[FAST].give_up(rank, "a probe has not come back");
        } else if peer.lost[FAST].is_some() {
            self.networks[TCP].give_up(rank, "the fast network has failed");
        }
        if self.decides_for(rank) {
            self.tell(rank, if way == FAST { USE_FAST } else { USE_TCP });
        }
    }

    fn hear(&mut self, from: Rank, step: u8) {
        self.way(from);
        match step {
            PROBE => self.tell(from, ECHO),
            ECHO | USE_FAST => self.decide(from, FAST),
            USE_TCP => self.decide(from, TCP),
            _ => {}
        }
    }

    /// Notes what `network` has reported. A peer is lost once both have, since either may still hold its packets.
    fn lose(&mut self, network: usize, lost: Box<Lost>) -> Option<Event> {
        let Some(rank) = lost.peer else {
            self.is_broken = network == FAST && self.peers.values().all(|peer| peer.way != Some(FAST) || peer.has_left);
            return if self.is_broken { None } else { Some(Event::Lost(lost)) };
        };
        if network == FAST && !self.peers.contains_key(&rank) {
            return None;
        }
        let peer = self.peers.entry(rank).or_default();
        peer.lost[network] = Some(lost);
        match &mut peer.lost {
            [Some(lost), Some(fast)] => {
                lost.posts.append(&mut fast.posts);
                if peer.way == Some(FAST) && self.deadlines.remove(&rank).is_none() && network == TCP {
                    lost.cause = std::mem::take(&mut fast.cause);
                }
            }
            [Some(_), None] if !self.networks[FAST].has_left(rank) => {
                self.networks[FAST].give_up(rank, "its process has ended");
                return None;
            }
            [Some(_), None] => {}
            _ if peer.way == Some(FAST) => {
                self.deadlines.insert(rank, os::now() + PATIENCE);
                return None;
            }
            _ => return None,
        }
        self.deadlines.remove(&rank);
        peer.way.get_or_insert(TCP);
        peer.has_left = true;
        peer.lost[TCP].take().map(Event::Lost)
    }

    #[cold]
    fn catch_up(&mut self) {
        for (peer, step) in std::mem::take(&mut self.unsent) {
            self.tell(peer, step);
        }
        let now = os::now();
        for (rank, _) in self.deadlines.extract_if(|_, deadline| *deadline <= now).collect::<Vec<_>>() {
            match self.peers[&rank].way {
                None => self.decide(rank, TCP),
                Some(_) => self.networks[TCP].give_up(rank, "the fast network has failed"),
            }
        }
    }
}

impl Transport for Paired {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        // The verdict comes before all other packets over TCP.
        let way = self.way(to).filter(|&way| way == FAST || self.unsent.iter().all(|step| step.0 != to));
        way.map_or(Post::NoRoom, |way| self.networks[way].send(to, header, payload))
    }

    fn open_sink(&mut self, from: Rank, number: u32, into: Region<'static>) -> Option<Key> {
        let way = self.way(from)?;
        self.networks[way].open_sink(from, number, into)
    }

    fn expect_payload(&mut self, sink: u32) {
        self.networks[FAST].expect_payload(sink);
    }

    fn close_sink(&mut self, number: u32) {
        self.networks.iter_mut().for_each(|network| network.close_sink(number));
    }

    fn send_payload(&mut self, to: Rank, key: &Key, from: Region<'static>, id: WorkId) -> Post {
        self.way(to).map_or(Post::NoRoom, |way| self.networks[way].send_payload(to, key, from, id))
    }

    /// Polls the fast network first, so that a process's last packets come before the news of its end.
    fn poll(&mut self) -> Option<Event> {
        if !self.unsent.is_empty() || !self.deadlines.is_empty() {
            self.catch_up();
        }
        for network in [FAST, TCP] {
            self.last = network;
            while let Some(event) = self.networks[network].poll() {
                match event {
                    Event::Packet(Packet { from, header, .. })
                        if matches!(header.kind(), Pairing::KIND | Notice::KIND) =>
                    {
                        self.networks[network].release();
                        if header.kind() == Pairing::KIND {
                            self.hear(from, Pairing::from(header).step);
                        }
                    }
                    Event::Lost(lost) => {
                        if let Some(event) = self.lose(network, lost) {
                            return Some(event);
                        }
                    }
                    event => return Some(event),
                }
            }
        }
        None
    }

    fn release(&mut self) {
        self.networks[self.last].release();
    }

    fn arm(&mut self) {
        self.networks.iter_mut().for_each(|network| network.arm());
    }

    fn wake(&mut self, peer: Rank) {
        if let Some(way) = self.way(peer) {
            self.networks[way].wake(peer);
        }
    }

    fn status(&self) -> Status {
        let [tcp, fast] = [TCP, FAST].map(|network| self.networks[network].status());
        let waits = !self.unsent.is_empty() || !self.deadlines.is_empty();
        Status {
            busy: tcp.busy || fast.busy || waits,
            has_events: tcp.has_events || fast.has_events,
            needs_polling: tcp.needs_polling || fast.needs_polling || waits,
            unsent: tcp.unsent || fast.unsent || !self.unsent.is_empty(),
            steps: tcp.steps.wrapping_add(fast.steps),
        }
    }

    fn is_delivering(&mut self) -> bool {
        self.networks[TCP].is_delivering() | self.networks[FAST].is_delivering() | !self.unsent.is_empty()
    }

    fn heard(&self, peer: Rank) -> u64 {
        self.networks.iter().map(|network| network.heard(peer)).sum()
    }

    fn has_left(&self, peer: Rank) -> bool {
        self.peers.get(&peer).is_some_and(|peer| peer.has_left)
    }

    fn cut(&mut self, peer: Rank) -> bool {
        if self.has_left(peer) {
            return false;
        }
        self.peers.entry(peer).or_default();
        self.networks.iter_mut().for_each(|network| _ = network.cut(peer));
        true
    }

    fn forget(&mut self, peer: Rank) {
        self.networks.iter_mut().for_each(|network| network.forget(peer));
        self.peers.remove(&peer);
        self.deadlines.remove(&peer);
        self.unsent.retain(|step| step.0 != peer);
    }

    fn say_goodbye(&mut self) {
        self.networks[TCP].say_goodbye();
    }

    fn route(&self, peer: Rank, trusting: bool) -> Result<Option<String>> {
        self.networks[self.peers.get(&peer).and_then(|peer| peer.way).unwrap_or(TCP)].route(peer, trusting)
    }

    fn traffic(&self) -> Vec<Traffic> {
        self.networks.iter().flat_map(|network| network.traffic()).collect()
    }
}
