//! Packets over RDMA verbs: a reliable connection for each peer, made on first use, and one shared receive queue.
//!
//! Ranks connect, and summon each other's helpers, with one kind of datagram: the hello, which is repeated until it is
//! answered. User memory is registered for one transfer at a time, or for the life of its window, so no registration outlives its memory.

mod nic;
mod pool;

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll;

use nic::{Address, DATAGRAM_PREFIX, Destination, Nic, Port, QueuePair, Registration, Rights, Work};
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
/// Registering costs more than copying a few packets.
const WORTH_REGISTERING: usize = 2 * MIN_PAYLOAD + 1;
const REPEAT: Duration = Duration::from_millis(5);
/// The ids of a read and of a write, and that of every access to a window.
const TRANSFER_IDS: u64 = 1 << 32;
const ACCESS_ID: u64 = u64::MAX;

/// The receiver's secret in two words, then the sender's rank, its queue pair, its flags, how many packets it has sent,
/// and the number of the hello or of the one that this answers.
type Hello = [u64; 7];
const ANSWER: u64 = 1;
/// The sender's queue pair can receive.
const CONNECTED: u64 = 2;

struct Card {
    secret: u128,
    address: Address,
    hello_pair: u32,
    is_roce: bool,
}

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
    summoning: FxHashSet<Rank>,
    exposed: FxHashMap<u32, Registration>,
    /// How many of both kinds are in flight.
    transfers: usize,
    accesses: usize,
    in_hand: Option<usize>,
    warned: bool,
    stirred: bool,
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
    let (secret, Address { gid, lid, mtu }) = (os::random(), nic.port.address);
    job.publish(
        "verbs",
        &format!("{secret:x},{gid:x},{lid:x},{mtu:x},{:x},{}", hello_pair.number, u8::from(nic.port.is_roce)),
    )?;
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
        summoning: FxHashSet::default(),
        exposed: FxHashMap::default(),
        transfers: 0,
        accesses: 0,
        in_hand: None,
        warned: false,
        stirred: false,
        traffic: [0; 2],
        settings,
    }))
}

fn card(rank: Rank) -> Result<Card> {
    let fields: Vec<_> =
        bootstrap::lookup("verbs", rank)?.split(',').filter_map(|field| u128::from_str_radix(field, 16).ok()).collect();
    let [secret, gid, lid, mtu, pair, roce] = fields[..] else {
        bail!(Other, "rank {rank} published a malformed address")
    };
    Ok(Card {
        secret,
        address: Address { gid, lid: lid as u16, mtu: mtu as u32 },
        hello_pair: pair as u32,
        is_roce: roce == 1,
    })
}

impl Verbs {
    fn check<T>(&self, peer: Rank, result: Result<T, impl std::fmt::Display>) -> T {
        result.unwrap_or_else(|cause| {
            bootstrap::abort(1, format_args!("the link to rank {peer} over {} (verbs) has failed: {cause}", self.name))
        })
    }

    fn peer(&mut self, rank: Rank) -> &mut Peer {
        if !self.peers.contains_key(&rank) {
            let card = self.check(rank, card(rank));
            let destination = self.check(rank, self.nic.destination(card.address, card.hello_pair));
            let pair = self.nic.queue_pair(true, self.packets.completions, self.packets.receives, DEPTH + 2 + ACCESSES);
            let pair = self.check(rank, pair.map_err(|cause| format!("{cause} ({})", locked_memory_limit())));
            let (connected, ready, in_flight, sent, received, wanted, hellos, transfers, accesses) = Default::default();
            self.by_pair.insert(pair.number, rank);
            self.peers.insert(
                rank,
                Peer {
                    card,
                    destination,
                    pair,
                    connected,
                    ready,
                    in_flight,
                    sent,
                    received,
                    wanted,
                    hellos,
                    transfers,
                    accesses,
                },
            );
        }
        self.peers.get_mut(&rank).expect("present")
    }

    /// Sends the latest hello, or the answer to one. One that finds no buffer is as good as lost, and is repeated.
    fn say_hello(&mut self, to: Rank, answers: Option<u64>) {
        let (rank, peer) = (self.rank, self.peer(to));
        let flags = if answers.is_some() { ANSWER } else { 0 } | if peer.connected { CONNECTED } else { 0 };
        let (secret, work) = (peer.card.secret, Work::SendTo(peer.destination));
        let hello: Hello = [
            secret as u64,
            (secret >> 64) as u64,
            rank.into(),
            peer.pair.number.into(),
            flags,
            peer.sent,
            answers.unwrap_or(peer.hellos),
        ];
        let sent = self.hellos.send(self.hello_pair, work, size_of::<Hello>(), |into| {
            into.write(hello.map(u64::to_le_bytes).as_flattened())
        });
        self.check(to, sent);
    }

    fn hear(&mut self, bytes: Region) {
        let words = bytes.after(DATAGRAM_PREFIX.min(bytes.len())).to_words();
        let [low, high, from, pair, flags, sent, number] = words[..] else { return };
        if u128::from(high) << 64 | u128::from(low) != self.secret || from >= self.size as u64 {
            return;
        }
        let (from, peer) = (from as Rank, self.peer(from as Rank));
        (peer.ready, peer.wanted) = (peer.ready || flags & CONNECTED != 0, peer.wanted.max(sent));
        let (behind, is_latest, own, address) =
            (peer.received < peer.wanted, number == peer.hellos, peer.pair, peer.card.address);
        if !std::mem::replace(&mut peer.connected, true) {
            self.check(from, self.nic.connect(own, address, pair as u32));
        }
        self.summoning.extend(behind.then_some(from));
        if flags & ANSWER == 0 {
            self.say_hello(from, Some(number));
        } else if is_latest {
            self.unanswered.remove(&from);
        }
        self.stirred = true;
    }

    fn attend_hellos(&mut self) {
        while let Some(completion) = self.hellos.completions.poll() {
            let buffer = completion.id as usize;
            if self.hellos.is_for_receiving(buffer) {
                if completion.failure.is_none() {
                    self.hear(self.hellos.buffer(buffer).part(0, completion.len));
                }
                self.check(self.rank, self.hellos.repost(buffer));
            } else {
                self.hellos.sent(buffer);
            }
        }
        if self.unanswered.is_empty() {
            return;
        }
        let (now, limit) = (os::now(), Duration::from_secs(self.settings.link_timeout.into()));
        let due: Vec<_> = self
            .unanswered
            .iter()
            .filter(|(_, sent)| now - sent.1 > REPEAT)
            .map(|(peer, sent)| (*peer, sent.0))
            .collect();
        for (peer, first) in due {
            // Without helpers, a peer answers only when it next calls MPI.
            let gone = self.settings.async_progress && !limit.is_zero() && now - first > limit;
            self.check(peer, if gone { Err("it does not answer") } else { Ok(()) });
            self.unanswered.insert(peer, (first, now));
            self.say_hello(peer, None);
        }
    }

    /// Whether `to` can be sent to. If not, connecting is under way.
    fn is_ready(&mut self, to: Rank) -> bool {
        let ready = self.peer(to).ready;
        if !ready && !self.unanswered.contains_key(&to) {
            self.summon(to);
        }
        ready
    }

    fn register(&mut self, memory: Region, rights: Rights) -> Option<Registration> {
        let registration = self.nic.register(memory, rights);
        if let Err(cause) = &registration
            && matches!(cause.raw_os_error(), Some(libc::ENOMEM | libc::EPERM))
            && !std::mem::replace(&mut self.warned, true)
        {
            bootstrap::say(format_args!(
                "cannot register {} bytes ({}), so large transfers are copied",
                memory.len(),
                locked_memory_limit()
            ));
        }
        registration.ok()
    }

    fn publish(&mut self, region: Region, rights: Rights) -> Option<Key> {
        let registration = (region.len() >= WORTH_REGISTERING).then(|| self.register(region, rights))??;
        let key = registration.key();
        self.exposed.insert(key.token, registration);
        Some(key)
    }

    /// Starts a read or a write. Keep the result until that has completed.
    fn post(
        &mut self,
        to: Rank,
        id: u64,
        writes: bool,
        key: Key,
        offset: usize,
        local: Region,
    ) -> Option<Registration> {
        let key = Key { address: key.address + offset as u64, ..key };
        let (work, rights) = if writes { (Work::Write(key), Rights::Source) } else { (Work::Read(key), Rights::Sink) };
        let registration = self.register(local, rights)?;
        let posted = self.peer(to).pair.post(id, work, local, &registration);
        self.check(to, posted);
        Some(registration)
    }

    fn transfer(&mut self, with: Rank, writes: bool, key: Key, offset: usize, local: Region) -> Moved {
        let (which, local) = (usize::from(writes), local.part(0, local.len().min(MAX_TRANSFER)));
        if self.peer(with).transfers[which].take_if(|(_, done)| *done).is_some() {
            self.transfers -= 1;
            self.traffic[1 - which] += local.len() as u64;
            return Moved::Bytes(local.len());
        }
        if self.peer(with).transfers[which].is_some() || self.transfers == MAX_TRANSFERS || !self.is_ready(with) {
            return Moved::Pending;
        }
        let Some(registration) = self.post(with, TRANSFER_IDS + which as u64, writes, key, offset, local) else {
            return Moved::Refused;
        };
        self.peer(with).transfers[which] = Some((registration, false));
        self.transfers += 1;
        Moved::Pending
    }
}

impl Transport for Verbs {
    fn route(&self, _: Rank) -> String {
        format!("verbs over {}", self.name)
    }

    fn can_reach(&mut self, peer: Rank, _: bool) -> Result<bool> {
        Ok(card(peer)?.is_roce == self.nic.port.is_roce)
    }

    fn max_payload(&self) -> usize {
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
            self.stirred = true;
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
                    self.summoning.remove(&from);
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
        !(self.unanswered.is_empty() && self.summoning.is_empty() && self.accesses == 0)
    }

    fn has_stirred(&mut self) -> bool {
        std::mem::take(&mut self.stirred)
    }

    fn summon(&mut self, peer: Rank) {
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
        let fits = (WORTH_REGISTERING..=self.nic.port.max_message as usize).contains(&local.len());
        if !(fits && self.accesses < MAX_TRANSFERS && self.is_ready(peer) && self.peer(peer).accesses.len() < ACCESSES)
        {
            return false;
        }
        let Some(registration) = self.post(peer, ACCESS_ID, writes, key, offset, local) else { return false };
        self.peer(peer).accesses.push_back(registration);
        self.accesses += 1;
        self.traffic[usize::from(!writes)] += local.len() as u64;
        true
    }

    fn is_accessing(&self, peer: Rank) -> bool {
        self.peers.get(&peer).is_some_and(|peer| !peer.accesses.is_empty())
    }

    fn traffic(&self) -> Vec<(String, u64, u64)> {
        vec![(self.name.clone(), self.traffic[0], self.traffic[1])]
    }
}
