//! A rank's ports, its queue pairs with each peer, and the datagrams that carry hellos.

use std::io;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::connections::{Hello, MAX_PORTS, Pairs};
use super::nic::{Completions, DATAGRAM_PREFIX, Destination, Nic, Pinned, QueuePair, Request, SharedQueue};
use super::port::Address;
use crate::bootstrap::Rank;
use crate::os::{self, Region};
use crate::transport::interface::Traffic;
use crate::transport::net::{Access, AddressBook, Contact, Pass, locked_memory_limit};

/// The most work requests on one queue pair.
pub const DEPTH: usize = 128;
/// The buffers for hellos: the first ones receive, and the rest send. A buffer's index is the id of its work request.
const HELLO_RECEIVES: usize = 256;
const HELLO_SENDS: usize = 64;
const HELLO_BUFFER: usize = 192;

/// What a rank publishes.
#[derive(Serialize, Deserialize)]
pub struct Place {
    pub ports: Vec<Address>,
    pub hello_pair: u32,
}

/// One port in use.
pub struct Rail {
    pub nic: Nic,
    pub completions: Completions,
    pub receives: SharedQueue,
    /// Where the reads behind writes put their byte. Work requests that move no bytes name it too.
    pub scratch: (Region<'static>, Pinned),
    pub traffic: Traffic,
}

/// What is known of the way between two further ports, which may be on different fabrics.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Unknown,
    Probing,
    Works,
    Broken,
}

pub struct Peer {
    pub contact: Contact<Place>,
    destination: Destination,
    /// One for each port that both have, while the connection is open.
    pub pairs: Vec<(QueuePair, Reach)>,
    /// The work requests that have not completed, but for probes.
    pub requests: usize,
}

pub struct Adapter {
    pub book: AddressBook,
    pub kind: &'static str,
    pub peers: FxHashMap<Rank, Peer>,
    /// By the port's index and the queue pair's number.
    pub by_pair: FxHashMap<(usize, u32), Rank>,
    /// How many queue pairs are being probed.
    pub probes: usize,
    pub hellos: Hellos,
    pub rails: Vec<Rail>,
}

pub struct Hellos {
    pub pair: QueuePair,
    pub completions: Completions,
    receives: SharedQueue,
    memory: (Region<'static>, Pinned),
    free: Vec<usize>,
}

fn pinned(nic: &Nic, len: usize) -> io::Result<(Region<'static>, Pinned)> {
    let memory = os::lasting_pages(len).map_err(io::Error::other)?;
    Ok((memory, nic.register(memory, None, Access::Buffers)?))
}

impl Rail {
    /// It has room for so many `receives`, and for the completions of so many `others`.
    pub fn open(nic: Nic, receives: usize, others: usize) -> io::Result<Self> {
        Ok(Self {
            completions: nic.completions(receives + others)?,
            receives: nic.shared_queue(receives)?,
            scratch: pinned(&nic, 1)?,
            traffic: Traffic { device: nic.port.name.clone(), ..Traffic::default() },
            nic,
        })
    }
}

impl Hellos {
    pub fn open(nic: &Nic) -> io::Result<Self> {
        let posted = HELLO_RECEIVES.min(nic.port.max_receives);
        let (completions, receives) = (nic.completions(posted + HELLO_SENDS)?, nic.shared_queue(posted)?);
        let it = Self {
            pair: nic.queue_pair(false, completions, receives, HELLO_SENDS)?,
            completions,
            receives,
            memory: pinned(nic, (HELLO_RECEIVES + HELLO_SENDS) * HELLO_BUFFER)?,
            free: (HELLO_RECEIVES..HELLO_RECEIVES + HELLO_SENDS).collect(),
        };
        (0..posted).try_for_each(|index| it.repost(index))?;
        Ok(it)
    }

    fn buffer(&self, index: usize) -> Region<'static> {
        self.memory.0.part(index * HELLO_BUFFER, HELLO_BUFFER)
    }

    fn repost(&self, index: usize) -> io::Result<()> {
        self.receives.post(index as u64, self.buffer(index), &self.memory.1)
    }

    /// The next hello that is well formed, with the pass that it presents.
    pub fn next(&mut self) -> io::Result<Option<(Pass, Hello)>> {
        while let Some(completion) = self.completions.poll() {
            let index = completion.id as usize;
            if index >= HELLO_RECEIVES {
                self.free.push(index);
                continue;
            }
            let bytes = self.buffer(index).after(DATAGRAM_PREFIX).to_vec();
            self.repost(index)?;
            if completion.failure.is_none()
                && let Some(bytes) = bytes.get(..completion.len.saturating_sub(DATAGRAM_PREFIX))
                && let Ok(hello) = postcard::from_bytes(bytes)
            {
                return Ok(Some(hello));
            }
        }
        Ok(None)
    }
}

impl Adapter {
    pub fn peer(&mut self, rank: Rank) -> Result<&mut Peer, String> {
        if !self.peers.contains_key(&rank) {
            let contact = self.book.contact::<Place>(rank, self.kind)?;
            let first = *contact.place.ports.first().ok_or("it has no port")?;
            let destination =
                self.rails[0].nic.destination(first, contact.place.hello_pair).map_err(|cause| cause.to_string())?;
            self.peers.insert(rank, Peer { contact, destination, pairs: Vec::new(), requests: 0 });
        }
        Ok(self.peers.get_mut(&rank).expect("known"))
    }
}

impl Pairs for Adapter {
    fn create(&mut self, rank: Rank) -> Result<[u32; MAX_PORTS], String> {
        let (ports, mut numbers, mut pairs) = (self.peer(rank)?.contact.place.ports.len(), [0; MAX_PORTS], Vec::new());
        // Ports that the user has named are taken on trust.
        let further = if self.book.settings.net_devices.negated { Reach::Unknown } else { Reach::Works };
        for (index, rail) in self.rails.iter().take(ports).enumerate() {
            let pair = rail.nic.queue_pair(true, rail.completions, rail.receives, DEPTH).map_err(|cause| {
                let (open, limit) = (self.by_pair.len(), locked_memory_limit());
                format!("{cause}, with {open} queue pairs open. Lower MPIR_CVAR_MAX_CONNECTIONS if the card has no more; {limit}")
            })?;
            numbers[index] = pair.number;
            pairs.push((pair, if index == 0 { Reach::Works } else { further }));
        }
        self.by_pair.extend(pairs.iter().enumerate().map(|(index, (pair, _))| ((index, pair.number), rank)));
        self.peer(rank)?.pairs = pairs;
        Ok(numbers)
    }

    fn connect(&mut self, rank: Rank, theirs: [u32; MAX_PORTS]) -> Result<(), String> {
        let peer = self.peers.get_mut(&rank).expect("known");
        for (index, (pair, reach)) in peer.pairs.iter_mut().enumerate() {
            match self.rails[index].nic.connect(pair, peer.contact.place.ports[index], theirs[index]) {
                Ok(()) => {}
                Err(cause) if *reach == Reach::Works => return Err(cause.to_string()),
                Err(_) => *reach = Reach::Broken,
            }
        }
        Ok(())
    }

    fn destroy(&mut self, rank: Rank) {
        for (index, (pair, reach)) in self.peers.get_mut(&rank).expect("known").pairs.drain(..).enumerate() {
            self.by_pair.remove(&(index, pair.number));
            self.probes -= usize::from(reach == Reach::Probing);
        }
    }

    fn is_idle(&self, rank: Rank) -> bool {
        self.peers.get(&rank).is_none_or(|peer| peer.requests == 0)
    }

    fn say(&mut self, rank: Rank, hello: Hello) -> Result<bool, String> {
        self.peer(rank)?;
        let (Some(&index), peer) = (self.hellos.free.last(), &self.peers[&rank]) else { return Ok(false) };
        let mut room = [0; HELLO_BUFFER - DATAGRAM_PREFIX];
        let bytes = postcard::to_slice(&(peer.contact.pass, hello), &mut room).expect("it fits");
        let buffer = self.hellos.buffer(index).part(0, bytes.len());
        buffer.write(bytes);
        let posted =
            self.hellos.pair.post(index as u64, Request::SendTo(&peer.destination), buffer, &self.hellos.memory.1);
        posted.map_err(|cause| cause.to_string())?;
        self.hellos.free.pop();
        Ok(true)
    }

    fn has_progress_thread(&self, rank: Rank) -> bool {
        self.peers.get(&rank).is_some_and(|peer| peer.contact.has_progress_thread)
    }
}
