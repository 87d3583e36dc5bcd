//! Packets over RDMA verbs: a reliable connection for each peer, made on first use, and one shared receive queue.

mod hello;
mod nic;
mod pool;
mod remote;

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll;

use hello::{Card, Hello, card};
use nic::{DATAGRAM_PREFIX, Destination, Nic, Port, QueuePair, Registration, Rights, Work};
use pool::Pool;

use super::select::{Device, numa_node_of};
use super::{Header, Key, MIN_PAYLOAD, Moved, Packet, Payload, Rank, Transport};
use crate::bootstrap::{self, Job};
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{self, Region};

const HEADER: usize = size_of::<Header>();
/// The buffers for receiving and for sending: together 3 MiB of locked memory.
const BUFFERS: (usize, usize) = (128, 64);
const HELLO_BUFFERS: (usize, usize) = (256, 32);
/// The most sends in flight to one peer, so that a slow one does not take all the buffers.
const DEPTH: usize = 16;
/// The most reads and writes in flight for messages, and again for windows, and the most bytes of one for a message.
const MAX_TRANSFERS: usize = 64;
const MAX_TRANSFER: usize = 16 << 20;
/// The most accesses to windows in flight with one peer.
const ACCESSES: usize = 16;
/// The ids of a read and of a write, and that of every access to a window.
const TRANSFER_IDS: u64 = 1 << 32;
const ACCESS_ID: u64 = u64::MAX;

struct Peer {
    card: Card,
    destination: Destination,
    pair: QueuePair,
    /// Whether this rank's pair is connected, and whether the peer's is known to be.
    connected: bool,
    ready: bool,
    in_flight: usize,
    sent: u64,
    received: u64,
    wanted: u64,
    hellos: u64,
    /// The read and the write in flight, and whether each has completed.
    transfers: [Option<(Registration, bool)>; 2],
    /// The local memory of the accesses to windows, which complete in order.
    accesses: VecDeque<Registration>,
}

pub struct Verbs {
    nic: Nic,
    name: String,
    rank: Rank,
    size: usize,
    secret: u128,
    packets: Pool,
    hellos: Pool,
    hello_pair: QueuePair,
    doorbells: [Arc<OwnedFd>; 2],
    peers: FxHashMap<Rank, Peer>,
    by_pair: FxHashMap<u32, Rank>,
    /// The peers whose last hello has no answer, and when it was first and last sent.
    unanswered: FxHashMap<Rank, (Duration, Duration)>,
    waking: FxHashSet<Rank>,
    exposed: FxHashMap<u32, Registration>,
    /// How many of both kinds are in flight.
    transfers: usize,
    accesses: usize,
    in_hand: Option<usize>,
    warned: bool,
    progressed: bool,
    traffic: [u64; 2],
    settings: &'static Settings,
}

fn name_of(port: &Port) -> String {
    format!("{}:{}", port.device, port.number)
}

/// Opening a device is slow, so each is opened once.
fn ports() -> Result<Vec<Port>, String> {
    thread_local!(static PORTS: Result<Vec<Port>, String> = match nic::ports() {
        Ok(ports) if ports.is_empty() => Err("there is no RDMA device".into()),
        ports => ports.map_err(|cause| format!("libibverbs or its kernel support is missing ({cause})")),
    });
    PORTS.with(Clone::clone)
}

pub fn devices() -> Result<Vec<Device>, String> {
    let device = |port: &Port| {
        let (kind, mtu) = (if port.is_roce { "RoCE" } else { "InfiniBand" }, 128 << port.address.mtu);
        let facts = format!(
            "{kind}; MTU {mtu}; messages of {} bytes; NIC atomics {}, not used",
            port.max_message, port.atomics
        );
        let state = if port.is_active { Ok(facts) } else { Err("it is down".into()) };
        Device { name: name_of(port), state, numa_node: numa_node_of(&format!("infiniband/{}", port.device)) }
    };
    Ok(ports()?.iter().map(device).collect())
}

fn locked_memory_limit() -> String {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Memlock).current;
    limit.map_or("`ulimit -l` is unlimited".into(), |bytes| format!("`ulimit -l` is {} KiB", bytes >> 10))
}

pub fn open(job: &Job, settings: &'static Settings, devices: &[Device]) -> Result<Box<dyn Transport>> {
    let name = devices[0].name.clone();
    let port = ports().context("verbs")?.into_iter().find(|port| name_of(port) == name).expect("listed");
    let set_up = || {
        let nic = Nic::open(port)?;
        let packets = Pool::new(&nic, HEADER + MIN_PAYLOAD, BUFFERS.0, BUFFERS.1, 2 * MAX_TRANSFERS)?;
        let hellos = Pool::new(&nic, DATAGRAM_PREFIX + size_of::<Hello>(), HELLO_BUFFERS.0, HELLO_BUFFERS.1, 0)?;
        let hello_pair = nic.queue_pair(false, hellos.completions, hellos.receives, HELLO_BUFFERS.1)?;
        let both = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        for pool in [&packets, &hellos] {
            epoll::add(&both, pool.completions.doorbell(), epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
        }
        let doorbells = [both, hellos.completions.doorbell().try_clone_to_owned()?].map(Arc::new);
        io::Result::Ok((nic, packets, hellos, hello_pair, doorbells))
    };
    let (nic, packets, hellos, hello_pair, doorbells) = set_up().context(format_args!(
        "cannot set up {name}, which needs 4096 KiB of locked memory ({})",
        locked_memory_limit()
    ))?;
    let (secret, Port { address, is_roce, .. }) = (os::random(), &nic.port);
    let has_helper = settings.async_progress;
    let card = Card { secret, address: *address, hello_pair: hello_pair.number, is_roce: *is_roce, has_helper };
    job.publish("verbs", &card.to_text())?;
    Ok(Box::new(Verbs {
        nic,
        name,
        rank: job.rank,
        size: job.size,
        secret,
        packets,
        hellos,
        hello_pair,
        doorbells,
        peers: FxHashMap::default(),
        by_pair: FxHashMap::default(),
        unanswered: FxHashMap::default(),
        waking: FxHashSet::default(),
        exposed: FxHashMap::default(),
        transfers: 0,
        accesses: 0,
        in_hand: None,
        warned: false,
        progressed: false,
        traffic: [0; 2],
        settings,
    }))
}

impl Verbs {
    fn check<T>(&self, peer: Rank, result: Result<T, impl std::fmt::Display>) -> T {
        result.unwrap_or_else(|cause| bootstrap::abort_for_link(peer, format_args!("{} (verbs)", self.name), cause))
    }
}

impl Transport for Verbs {
    fn route(&self, _: Rank) -> String {
        format!("verbs over {}", self.name)
    }

    fn can_reach(&mut self, peer: Rank, _: bool) -> Result<bool> {
        Ok(card(peer)?.is_roce == self.nic.port.is_roce)
    }

    fn piece(&self, _: Rank, _: usize) -> usize {
        MIN_PAYLOAD
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        if !self.is_ready(to) || self.peer(to).in_flight == DEPTH {
            return false;
        }
        let pair = self.peer(to).pair;
        let sent = self.packets.send(pair, Work::Send, HEADER + payload.len, |into| {
            into.write(header.to_words().map(u64::to_le_bytes).as_flattened());
            payload.write(into.after(HEADER));
        });
        let sent = self.check(to, sent);
        if sent {
            let peer = self.peer(to);
            (peer.in_flight, peer.sent) = (peer.in_flight + 1, peer.sent + 1);
            self.traffic[0] += (HEADER + payload.len) as u64;
        }
        sent
    }

    fn next(&mut self) -> Option<Packet> {
        self.attend_hellos();
        while let Some(completion) = self.packets.completions.poll() {
            let (from, buffer) = (self.by_pair[&completion.pair], completion.id as usize);
            self.check(from, completion.failure.map_or(Ok(()), Err));
            self.progressed = true;
            if completion.id == ACCESS_ID {
                self.peer(from).accesses.pop_front();
                self.accesses -= 1;
            } else if let Some(which) = completion.id.checked_sub(TRANSFER_IDS) {
                self.peer(from).transfers[which as usize].as_mut().expect("in flight").1 = true;
            } else if !self.packets.is_for_receiving(buffer) {
                self.packets.sent(buffer);
                self.peer(from).in_flight -= 1;
            } else {
                let (peer, mut words) = (self.peer(from), [[0; 8]; 3]);
                (peer.received, peer.ready) = (peer.received + 1, true);
                if peer.received >= peer.wanted {
                    self.waking.remove(&from);
                }
                let bytes = self.packets.buffer(buffer).part(0, completion.len);
                self.check(from, if bytes.len() < HEADER { Err("a packet without a header") } else { Ok(()) });
                bytes.read(words.as_flattened_mut());
                (self.in_hand, self.traffic[1]) = (Some(buffer), self.traffic[1] + bytes.len() as u64);
                return Some(Packet {
                    from,
                    header: Header::from_words(words.map(u64::from_le_bytes)),
                    payload: bytes.after(HEADER),
                });
            }
        }
        None
    }

    fn release(&mut self) {
        self.in_hand.take().inspect(|&buffer| self.check(self.rank, self.packets.repost(buffer)));
    }

    fn is_busy(&self) -> bool {
        !(self.unanswered.is_empty() && self.waking.is_empty() && self.accesses == 0)
    }

    fn has_progressed(&mut self) -> bool {
        std::mem::take(&mut self.progressed)
    }

    fn wake(&mut self, peer: Rank) {
        let now = os::now();
        self.peer(peer).hellos += 1;
        self.unanswered.entry(peer).or_insert((now, now));
        self.say_hello(peer, None);
    }

    fn doorbells(&self) -> Option<[Arc<OwnedFd>; 2]> {
        Some(self.doorbells.clone())
    }

    fn arm(&mut self) {
        self.packets.completions.arm();
        self.hellos.completions.arm();
    }

    fn expose(&mut self, _: Rank, region: Region, writable: bool) -> Option<Key> {
        self.publish(region, if writable { Rights::PeerWrites } else { Rights::PeerReads })
    }

    fn withdraw(&mut self, key: Key) {
        self.exposed.remove(&key.token);
    }

    fn read(&mut self, from: Rank, key: Key, offset: usize, into: Region) -> Moved {
        self.transfer(from, false, key, offset, into)
    }

    fn write(&mut self, to: Rank, key: Key, offset: usize, from: Region) -> Moved {
        self.transfer(to, true, key, offset, from)
    }

    fn offers_windows(&self) -> bool {
        true
    }

    fn expose_window(&mut self, region: Region) -> Option<Key> {
        self.publish(region, Rights::All)
    }

    fn start_access(&mut self, peer: Rank, key: Key, offset: usize, local: Region, writes: bool) -> bool {
        self.access(peer, key, offset, local, writes)
    }

    fn is_accessing(&self, peer: Rank) -> bool {
        self.peers.get(&peer).is_some_and(|peer| !peer.accesses.is_empty())
    }

    fn traffic(&self) -> Vec<(String, u64, u64)> {
        vec![(self.name.clone(), self.traffic[0], self.traffic[1])]
    }
}
