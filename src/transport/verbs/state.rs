//! Opening a port, and what a rank knows of its peers there.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll;

use super::card::{Card, Hello};
use super::nic::{self, DATAGRAM_PREFIX, Destination, Nic, Port, QueuePair, Registration};
use super::pool::Pool;
use crate::bootstrap::{self, Rank};
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os;
use crate::transport::address::AddressBook;
use crate::transport::device::{Device, numa_node_of};
use crate::transport::interface::{Atomics, Attributes, Key, WorkId, WriteOrder};
use crate::transport::packet::{Header, MIN_PAYLOAD};

pub(super) const HEADER: usize = size_of::<Header>();
/// The buffers for receiving and for sending: together 3 MiB of locked memory.
const BUFFERS: (usize, usize) = (128, 64);
const HELLO_BUFFERS: (usize, usize) = (256, 32);
/// The most sends in flight to one peer, so that a slow one does not take all the buffers.
pub(super) const DEPTH: usize = 16;
/// The most reads, writes and atomics in flight with one peer, and with all.
pub(super) const POSTS: usize = 18;
pub(super) const ALL_POSTS: usize = 128;
/// Their ids start here, and those of buffers lie below.
pub(super) const POST_IDS: u64 = 1 << 32;

pub(super) struct Peer {
    pub card: Card,
    pub destination: Destination,
    pub pair: QueuePair,
    /// Whether this rank's pair is connected, and whether the peer's is known to be.
    pub connected: bool,
    pub ready: bool,
    pub in_flight: usize,
    pub sent: u64,
    pub received: u64,
    pub wanted: u64,
    pub hellos: u64,
    pub posts: usize,
}

pub struct Verbs {
    pub(super) nic: Nic,
    pub(super) name: String,
    pub(super) book: AddressBook,
    pub(super) attributes: Attributes,
    pub(super) secret: u128,
    pub(super) packets: Pool,
    pub(super) hellos: Pool,
    pub(super) hello_pair: QueuePair,
    pub(super) peers: FxHashMap<Rank, Peer>,
    pub(super) by_pair: FxHashMap<u32, Rank>,
    /// The peers whose last hello has no answer, and when it was first and last sent.
    pub(super) unanswered: FxHashMap<Rank, (Duration, Duration)>,
    pub(super) waking: FxHashSet<Rank>,
    pub(super) registered: FxHashMap<Key, Registration>,
    /// The local memory of what is in flight.
    pub(super) posts: FxHashMap<WorkId, Registration>,
    pub(super) in_hand: Option<usize>,
    pub(super) warned: bool,
    pub(super) steps: u32,
    pub(super) traffic: [u64; 2],
    pub(super) settings: &'static Settings,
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
            port.max_message,
            match port.atomics {
                Atomics::None => "none",
                Atomics::EachOther => "HCA",
                Atomics::Cpu => "GLOB",
            }
        );
        let state = if port.is_active { Ok(facts) } else { Err("it is down".into()) };
        Device { name: name_of(port), state, numa_node: numa_node_of(&format!("infiniband/{}", port.device)) }
    };
    Ok(ports()?.iter().map(device).collect())
}

pub(super) fn locked_memory_limit() -> String {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Memlock).current;
    limit.map_or("`ulimit -l` is unlimited".into(), |bytes| format!("`ulimit -l` is {} KiB", bytes >> 10))
}

impl Verbs {
    pub fn open(book: AddressBook, settings: &'static Settings, devices: &[Device]) -> Result<Self> {
        let name = devices[0].name.clone();
        let port = ports().context("verbs")?.into_iter().find(|port| name_of(port) == name).expect("listed");
        let set_up = || {
            let nic = Nic::open(port)?;
            let packets = Pool::new(&nic, HEADER + MIN_PAYLOAD, BUFFERS.0, BUFFERS.1, ALL_POSTS)?;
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
        let attributes = Attributes {
            address: card.to_text().into(),
            max_payload: MIN_PAYLOAD,
            // Registering costs more than copying a few packets.
            min_copy: 2 * MIN_PAYLOAD + 1,
            max_copy: nic.port.max_message as usize,
            copy_step: (16 << 20).min(nic.port.max_message as usize),
            reads: true,
            windows: true,
            atomics: nic.port.atomics,
            write_order: WriteOrder::BeforeLaterPackets,
            doorbells: Some(doorbells),
        };
        Ok(Self {
            attributes,
            nic,
            name,
            book,
            secret,
            packets,
            hellos,
            hello_pair,
            peers: FxHashMap::default(),
            by_pair: FxHashMap::default(),
            unanswered: FxHashMap::default(),
            waking: FxHashSet::default(),
            registered: FxHashMap::default(),
            posts: FxHashMap::default(),
            in_hand: None,
            warned: false,
            steps: 0,
            traffic: [0; 2],
            settings,
        })
    }

    pub(super) fn check<T>(&self, peer: Rank, result: Result<T, impl std::fmt::Display>) -> T {
        result.unwrap_or_else(|cause| bootstrap::abort_for_link(peer, format_args!("{} (verbs)", self.name), cause))
    }
}
