//! Verbs as a fabric. A payload is a write with immediate data, which names its sink and says how many stripes it has.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::adapter::{Adapter, DEPTH, Hellos, Place, Rail, Reach};
use super::connections::{Connections, MAX_PORTS};
use super::nic::{Completion, Nic, Pinned, Request, Target};
use super::port::{Port, ports};
use crate::bootstrap::Rank;
use crate::device;
use crate::error::{Context, Result};
use crate::os::{self, Region};
use crate::transport::ENDPOINTS;
use crate::transport::interface::{Attributes, Key, NETWORK_ROUND_TRIP, Traffic, Transport};
use crate::transport::net::{
    Access, AddressBook, Device, Fabric, Failures, Limits, LinkTimeout, Local, Outcome, Pass, Posted, Rdma, Work,
    frame_for, lockable_bytes, locked_memory_limit,
};
use crate::transport::packet::MIN_PAYLOAD;

const FRAME: usize = frame_for(MIN_PAYLOAD);
/// The fewest and the most receive buffers.
const RECEIVES: std::ops::RangeInclusive<usize> = 128..=1024;
/// The most pending posts, the most open sinks, and the most probes.
const POSTS: usize = 256;
/// A shorter stripe would gain less than its work request costs.
const SHORTEST_STRIPE: usize = 128 << 10;

/// A work request's id is the number of its post, with this flag for a receive.
const RECEIVE: u64 = 1 << 32;
/// The id of a write that a read follows, of a probe, and of a further port's receive.
const SILENT: u64 = u64::MAX;
const PROBE: u64 = SILENT - 1;
const STRIPE_RECEIVE: u64 = SILENT - 2;

/// A registration on each port, as far as stripes could use it.
type Registration = SmallVec<[Pinned; 2]>;

struct Sink {
    from: Rank,
    room: usize,
    /// The bytes and the stripes that have come.
    len: usize,
    stripes: u32,
}

struct Verbs {
    adapter: Adapter,
    connections: Connections,
    /// For each striped post, how many stripes will complete before its last.
    stripes: FxHashMap<usize, usize>,
    sinks: FxHashMap<usize, Sink>,
    outcomes: VecDeque<Outcome>,
}

/// The number of receive buffers: enough for a burst from each of `ranks`, within the device's limit and an eighth of the
/// `lockable` bytes.
fn receives(ranks: usize, device: usize, lockable: Option<u64>) -> usize {
    let affordable = lockable.map_or(usize::MAX, |bytes| bytes as usize / 8 / FRAME);
    (ranks * 16).min(affordable).clamp(*RECEIVES.start(), *RECEIVES.end()).min(device)
}

/// A rank's share of half of the card's queue pairs. Its first endpoint gets half of that, and the others the rest.
fn max_connections(card: usize, host_ranks: usize, is_first: bool) -> usize {
    card / 2 / host_ranks / if is_first { 2 } else { 2 * ENDPOINTS }
}

/// The ports that the settings name, in an order that all ranks agree on, or else the best and one that is as good.
fn choose_ports(book: &AddressBook, devices: &[Device]) -> Result<Vec<Port>> {
    let all = ports().context("verbs")?;
    let mut chosen: Vec<_> =
        devices.iter().filter_map(|it| all.iter().find(|port| port.info.name == it.name).cloned()).collect();
    if book.settings.net_devices.negated {
        let best = chosen[0].info.clone();
        chosen.retain(|port| (port.info.speed, port.info.is_roce) == (best.speed, best.is_roce));
        chosen.truncate(2);
    } else {
        chosen.sort_by_key(|port| port.info.name.clone());
        chosen.truncate(MAX_PORTS);
    }
    Ok(chosen)
}

/// Posts a receive on a further port, which a stripe's immediate data takes. No bytes land in it.
fn post_stripe_receive(rail: &Rail) -> io::Result<()> {
    rail.receives.post(STRIPE_RECEIVE, rail.scratch.0, &rail.scratch.1)
}

/// Opens some of these usable devices, the best first. `is_first` is true for a rank's first endpoint.
pub fn open(book: AddressBook, devices: &[Device], is_first: bool) -> Result<Box<dyn Transport>> {
    let (ports, settings, failures) = (choose_ports(&book, devices)?, book.settings, Failures::new()?);
    let first = ports[0].info.clone();
    let setting_up =
        format!("cannot set up {}, which needs 4096 KiB of locked memory ({})", first.name, locked_memory_limit());
    let receives = receives(book.hosts.size(), first.max_receives, lockable_bytes());
    let open_rail = |(index, port): (usize, Port)| {
        let (path, receives) =
            (port.info.path(settings).map_err(io::Error::other)?, receives.min(port.info.max_receives));
        let rail = Rail::open(Nic::open(port, path)?, receives, 3 * POSTS)?;
        if index > 0 {
            (0..receives).try_for_each(|_| post_stripe_receive(&rail))?;
        }
        io::Result::Ok(rail)
    };
    let rails = ports.into_iter().enumerate().map(open_rail).collect::<io::Result<Vec<_>>>().context(&setting_up)?;
    let hellos = Hellos::open(&rails[0].nic).context(&setting_up)?;
    let always = [failures.as_fd(), hellos.completions.wake_fd()];
    let all: Vec<BorrowedFd> = rails.iter().map(|rail| rail.completions.wake_fd()).chain(always).collect();
    let wake_fds = [os::any_of(&all).context("verbs")?, os::any_of(&always).context("verbs")?].map(Arc::new);
    let kind = first.kind();
    let place =
        Place { ports: rails.iter().map(|rail| rail.nic.path.address).collect(), hello_pair: hellos.pair.number };
    let attributes = Attributes {
        round_trip: NETWORK_ROUND_TRIP,
        address: book.address(kind, &place),
        max_payload: MIN_PAYLOAD,
        min_copy: MIN_PAYLOAD + 1,
        max_copy: first.max_message as usize,
        copy_step: first.max_message as usize,
        reads: true,
        windows: true,
        atomics: first.atomics,
        takes_device_memory: settings.gpu_direct,
        poll_backoff: None,
        wake_fds: Some(wake_fds),
    };
    let share = max_connections(first.max_pairs / rails.len(), book.place_on_host().1, is_first);
    let limit = settings.max_connections.0.unwrap_or(share);
    let (peers, by_pair, stripes, sinks, outcomes) = Default::default();
    let adapter = Adapter { book: book.clone(), kind, peers, by_pair, probes: 0, hellos, rails };
    let verbs =
        Verbs { adapter, connections: Connections::new(limit, LinkTimeout::of(settings)), stripes, sinks, outcomes };
    let limits = Limits { frame: FRAME, receives, posts: POSTS, sinks: POSTS, registers: true, has_cache: false };
    Ok(Box::new(Rdma::open(verbs, book, limits, attributes, failures).context(&setting_up)?))
}

/// A key is an address and then an rkey for each port.
fn parse_key(key: &[u8], offset: usize) -> Option<SmallVec<[Target; 2]>> {
    let (address, rest) = key.split_first_chunk()?;
    let address = u64::from_le_bytes(*address).checked_add(offset as u64)?;
    let (rkeys @ [_, ..], []) = rest.as_chunks() else { return None };
    Some(rkeys.iter().map(|rkey| Target { address, rkey: u32::from_le_bytes(*rkey) }).collect())
}

impl Verbs {
    /// How many ports, of at most `wanted`, are known to reach `rank`. The next one is probed with an empty write.
    fn usable_ports(&mut self, rank: Rank, wanted: usize) -> usize {
        let Adapter { peers, rails, probes, .. } = &mut self.adapter;
        let pairs = &mut peers.get_mut(&rank).expect("connected").pairs;
        let usable = pairs.iter().take(wanted).take_while(|pair| pair.1 == Reach::Works).count();
        if usable < wanted
            && *probes < POSTS
            && let Some((pair, reach @ Reach::Unknown)) = pairs.get_mut(usable)
        {
            let write = Request::Write(Target { address: 0, rkey: 0 });
            let is_posted = pair.post(PROBE, write, Region::EMPTY, &rails[usable].scratch.1).is_ok();
            *reach = if is_posted { Reach::Probing } else { Reach::Broken };
            *probes += usize::from(is_posted);
        }
        usable
    }

    /// Posts the stripe of `work` that goes over the port with this `index`.
    fn post_stripe(
        &mut self,
        number: usize,
        work: Work,
        index: usize,
        request: Request,
        (bytes, memory): (Region<'static>, &Pinned),
    ) -> io::Result<()> {
        let (rank, rail) = (work.peer().expect("it has a peer"), &mut self.adapter.rails[index]);
        let peer = self.adapter.peers.get_mut(&rank).expect("connected");
        let pair = &peer.pairs[index].0;
        if let Request::Write(Target { address, rkey }) = request
            && !bytes.is_empty()
        {
            // A write is acknowledged before its bytes are in the peer's memory. A read of its last byte is answered after.
            pair.post(SILENT, request, bytes, memory)?;
            peer.requests += 1;
            let last = Target { address: address + bytes.len() as u64 - 1, rkey };
            pair.post(number as u64, Request::Read(last), rail.scratch.0, &rail.scratch.1)?;
        } else {
            pair.post(number as u64, request, bytes, memory)?;
        }
        peer.requests += 1;
        if matches!(work, Work::Frame(_) | Work::Payload(..)) {
            self.connections.note_sent(rank);
        }
        rail.traffic.note_post(work, bytes.len());
        Ok(())
    }

    fn complete(&mut self, index: usize, Completion { id, pair, len, immediate, failure }: Completion) {
        let Adapter { by_pair, peers, rails, probes, .. } = &mut self.adapter;
        let (rank, number) = (by_pair.get(&(index, pair)).copied(), id as u32 as usize);
        let mut peer = rank.and_then(|rank| peers.get_mut(&rank));
        if id == PROBE {
            if let Some((_, reach @ Reach::Probing)) = peer.and_then(|peer| peer.pairs.get_mut(index)) {
                *reach = if failure.is_none() { Reach::Works } else { Reach::Broken };
                *probes -= 1;
            }
            return;
        }
        let is_whole = failure.is_none();
        if let Some((rank, cause)) = rank.zip(failure) {
            self.outcomes.push_back(Outcome::Broken(Some(rank), cause));
        }
        if id == SILENT || id < RECEIVE {
            if let Some(peer) = &mut peer {
                peer.requests -= 1;
            }
            match self.stripes.get_mut(&number) {
                _ if id == SILENT => {}
                Some(left @ 2..) => *left -= 1,
                Some(_) => drop(self.stripes.remove(&number)),
                None if is_whole => self.outcomes.push_back(Outcome::Done(number, 0)),
                None => self.outcomes.push_back(Outcome::Cancelled(number)),
            }
            return;
        }
        let (rail, from) = (&mut rails[index], rank.filter(|_| is_whole));
        if id != STRIPE_RECEIVE {
            self.outcomes.push_back(Outcome::Done(number, if from.is_some() && immediate.is_none() { len } else { 0 }));
        } else if let Err(cause) = post_stripe_receive(rail) {
            self.outcomes.push_back(Outcome::Broken(None, cause.to_string()));
        }
        let Some(from) = from else { return };
        self.connections.note_received(from);
        rail.traffic.note_received(len, immediate.is_some());
        if let Some(immediate) = immediate {
            self.receive_stripe(from, immediate, len);
        }
    }

    fn receive_stripe(&mut self, from: Rank, immediate: u32, len: usize) {
        let (number, stripes) = (immediate as usize >> 8, immediate & 0xff);
        let Some(sink) = self.sinks.get_mut(&number).filter(|sink| sink.from == from && len <= sink.room - sink.len)
        else {
            return self.outcomes.push_back(Outcome::Broken(Some(from), "a payload for no sink".into()));
        };
        sink.len += len;
        sink.stripes += 1;
        if sink.stripes >= stripes {
            self.outcomes.push_back(Outcome::Done(number, sink.len));
            self.sinks.remove(&number);
        }
    }

    fn poll_hellos(&mut self) {
        loop {
            match self.adapter.hellos.next() {
                Ok(Some((pass, hello))) => {
                    if let Some(from) = self.adapter.book.identify(pass) {
                        self.connections.hear(from, hello);
                    }
                }
                Ok(None) => break,
                Err(cause) => return self.outcomes.push_back(Outcome::Broken(None, cause.to_string())),
            }
        }
        self.connections.advance(&mut self.adapter, os::now);
        self.outcomes
            .extend(self.connections.failures.drain(..).map(|(peer, cause)| Outcome::Broken(Some(peer), cause)));
    }
}

impl Fabric for Verbs {
    type Registration = Registration;

    fn name(&self) -> String {
        format!("{} (verbs)", self.adapter.rails[0].traffic.device)
    }

    fn reach(&mut self, peer: Rank) -> Result<Pass, String> {
        Ok(self.adapter.peer(peer)?.contact.pass)
    }

    fn route(&self, peer: Rank) -> Result<Option<String>> {
        let names: Vec<_> = self.adapter.rails.iter().map(|rail| &*rail.traffic.device).collect();
        let contact = self.adapter.book.find::<Place>(peer, self.adapter.kind)?;
        Ok(contact.map(|_| format!("verbs over {}", names.join(" and "))))
    }

    fn register(&mut self, memory: Region<'static>, gpu: Option<usize>, access: Access) -> io::Result<Registration> {
        let dma_buf = gpu.map(|_| device::dma_buf(memory).ok_or(io::ErrorKind::Unsupported)).transpose()?;
        let ports = if access == Access::Buffers { 1 } else { (memory.len() / SHORTEST_STRIPE).max(1) };
        let mut registration = Registration::new();
        for rail in self.adapter.rails.iter_mut().take(ports) {
            match rail.nic.register(memory, dma_buf.as_ref(), access) {
                Ok(pinned) => registration.push(pinned),
                Err(cause) if registration.is_empty() => return Err(cause),
                Err(_) => break,
            }
            rail.traffic.registrations += u64::from(access != Access::Buffers);
        }
        Ok(registration)
    }

    fn key(&self, registration: &Registration, memory: Region) -> Key {
        let mut bytes = SmallVec::<[u8; 24]>::from_slice(&(memory.start().addr() as u64).to_le_bytes());
        bytes.extend(registration.iter().flat_map(|pinned| pinned.rkey().to_le_bytes()));
        Key::new(&bytes).expect("it has bytes")
    }

    fn post(&mut self, number: usize, work: Work, local: &Local<Registration>, len: usize) -> Posted {
        let (bytes, memory) = (local.bytes.part(0, len), local.registration.as_deref().expect("verbs register"));
        let (rank, targets, sink) = match work {
            Work::Receive => {
                let posted = self.adapter.rails[0].receives.post(RECEIVE | number as u64, bytes, &memory[0]);
                return posted.map_or_else(|cause| Posted::Failed(cause.to_string()), |()| Posted::Pending);
            }
            Work::Frame(to) => (to, Some(SmallVec::from_elem(Target { address: 0, rkey: 0 }, 1)), 0),
            Work::Payload(to, key) => match key.bytes().split_first_chunk() {
                Some((sink, key)) => (to, parse_key(key, 0), u32::from_le_bytes(*sink)),
                None => return Posted::Refused,
            },
            Work::Read(at) | Work::Write(at) | Work::Atomic(at, _) => {
                (at.peer, parse_key(at.key.bytes(), at.offset), 0)
            }
        };
        let Some(targets) = targets else { return Posted::Refused };
        if !self.connections.demand(rank) || self.adapter.peers[&rank].requests + 2 * MAX_PORTS >= DEPTH {
            return Posted::NoRoom;
        }
        let count = self.usable_ports(rank, targets.len().min(memory.len()).min(len / SHORTEST_STRIPE).max(1));
        for index in 0..count {
            let [start, end] = [index, index + 1].map(|cut| len * cut / count);
            let target = Target { address: targets[index].address + start as u64, ..targets[index] };
            let request = match work {
                Work::Receive | Work::Frame(_) => Request::Send,
                Work::Payload(..) => Request::WriteWith(target, sink << 8 | count as u32),
                Work::Read(_) => Request::Read(target),
                Work::Write(_) => Request::Write(target),
                Work::Atomic(_, atomic) => Request::Atomic(target, atomic),
            };
            match self.post_stripe(number, work, index, request, (bytes.part(start, end - start), &memory[index])) {
                Ok(()) if index > 0 => drop(self.stripes.insert(number, index)),
                Ok(()) => {}
                Err(cause) if index == 0 => return Posted::Failed(cause.to_string()),
                Err(cause) => {
                    self.outcomes.push_back(Outcome::Broken(Some(rank), cause.to_string()));
                    break;
                }
            }
        }
        Posted::Pending
    }

    fn open_sink(&mut self, number: usize, from: Rank, local: &Local<Registration>) -> Option<Key> {
        let key = self.key(local.registration.as_deref()?, local.bytes);
        self.sinks.insert(number, Sink { from, room: local.bytes.len(), len: 0, stripes: 0 });
        Key::new(&[&(number as u32).to_le_bytes(), key.bytes()].concat())
    }

    fn cancel(&mut self, number: usize) {
        if self.sinks.remove(&number).is_some() {
            self.outcomes.push_back(Outcome::Cancelled(number));
        }
    }

    /// Polls the first port last, since it may never run out of frames.
    fn poll(&mut self) -> Option<Outcome> {
        if self.outcomes.is_empty() {
            self.poll_hellos();
        }
        for index in (0..self.adapter.rails.len()).rev() {
            while self.outcomes.is_empty()
                && let Some(completion) = self.adapter.rails[index].completions.poll()
            {
                self.complete(index, completion);
            }
        }
        self.outcomes.pop_front()
    }

    fn arm(&mut self) -> bool {
        self.adapter.hellos.completions.arm();
        self.adapter.rails.iter().for_each(|rail| rail.completions.arm());
        true
    }

    fn wake(&mut self, peer: Rank) {
        self.connections.wake(peer, &mut self.adapter);
    }

    fn has_outcomes(&self) -> bool {
        !self.outcomes.is_empty()
    }

    fn is_busy(&self) -> bool {
        self.connections.is_busy() || !self.connections.failures.is_empty()
    }

    /// Every work request is signalled, so a completion channel announces all but the time to repeat a hello.
    fn needs_polling(&self, _: bool) -> bool {
        self.is_busy()
    }

    /// In the error state the NIC flushes a queue pair's work requests, and serves its peer no more.
    fn disconnect(&mut self, rank: Rank) {
        self.connections.give_up(rank);
        for (pair, _) in self.adapter.peers.get(&rank).map_or(&[][..], |peer| &peer.pairs) {
            if let Err(cause) = pair.disconnect() {
                self.outcomes.push_back(Outcome::Broken(None, cause.to_string()));
            }
        }
    }

    /// A queue pair whose work requests have yet to be flushed stays.
    fn forget(&mut self, rank: Rank) {
        if self.adapter.peers.get(&rank).is_some_and(|peer| peer.requests == 0) {
            self.connections.forget(rank, &mut self.adapter);
            self.adapter.peers.remove(&rank);
        }
    }

    fn traffic(&self) -> Vec<Traffic> {
        let connections = self.connections.most as u64;
        self.adapter.rails.iter().map(|rail| Traffic { connections, ..rail.traffic.clone() }).collect()
    }
}

#[test]
fn buffers_and_connections_follow_the_job_the_device_and_the_limit() {
    let cases =
        [(2, 32_767, None), (16, 32_767, None), (9000, 32_767, None), (9000, 50, None), (9000, 32_767, Some(8 << 20))];
    assert_eq!(cases.map(|(ranks, device, lockable)| receives(ranks, device, lockable)), [128, 256, 1024, 50, 128]);
    assert_eq!([true, false].map(|is_first| max_connections(131_072, 128, is_first)), [256, 32]);
}
