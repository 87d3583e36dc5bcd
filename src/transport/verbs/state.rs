//! Opening a port, and what a rank knows of its peers there.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll;

use super::card::{Card, Hello};
use super::nic::{DATAGRAM_PREFIX, Destination, Nic, QueuePair, Registration};
use super::pool::Pool;
use super::port::ports;

use crate::bootstrap::{self, Rank};
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{self, Region};
use crate::transport::address::AddressBook;
use crate::transport::interface::{Attributes, Key, WorkId};
use crate::transport::packet::{Header, MIN_PAYLOAD};

pub(super) const HEADER: usize = size_of::<Header>();
const BUFFER: usize = HEADER + MIN_PAYLOAD;
/// The buffers for sending, and the fewest and the most for receiving. The fewest make 3 MiB of locked memory.
const SENDS: usize = 64;
const RECEIVES: (usize, usize) = (128, 1024);
const HELLO_BUFFERS: (usize, usize) = (256, 32);
/// The most sends in flight to one peer, so that a slow one does not take all the buffers.
pub(super) const DEPTH: usize = 16;
/// The most reads, writes and atomics in flight with one peer, and with all.
pub(super) const POSTS: usize = 18;
pub(super) const ALL_POSTS: usize = 128;
/// Their ids start here, and those of buffers lie below.
pub(super) const POST_IDS: u64 = 1 << 32;
/// The id of a write, whose end the read behind it announces.
pub(super) const SILENT: u64 = u64::MAX;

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
    pub(super) posts: FxHashMap<WorkId, Staging>,
    /// Where the reads behind writes put their byte.
    pub(super) sink: Region<'static>,
    pub(super) in_hand: Option<usize>,
    pub(super) warned: bool,
    pub(super) steps: u32,
    pub(super) traffic: [u64; 2],
    pub(super) settings: &'static Settings,
}

fn lockable_bytes() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Memlock).current
}

/// Enough for what each of `ranks` may have in flight, within the device's limit and an eighth of the `lockable` bytes.
fn receives(ranks: usize, device: usize, lockable: Option<u64>) -> usize {
    let affordable = lockable.map_or(usize::MAX, |bytes| bytes as usize / 8 / BUFFER);
    (ranks * DEPTH).min(affordable).clamp(RECEIVES.0, RECEIVES.1).min(device)
}

pub(super) fn locked_memory_limit() -> String {
    lockable_bytes().map_or("`ulimit -l` is unlimited".into(), |bytes| format!("`ulimit -l` is {} KiB", bytes >> 10))
}

impl Verbs {
    /// `name` is that of a usable port. Without `has_packets`, it is only for long reads and writes.
    pub(super) fn open(
        book: AddressBook,
        settings: &'static Settings,
        name: String,
        has_packets: bool,
    ) -> Result<Self> {
        let port = ports().context("verbs")?.into_iter().find(|port| port.facts.name == name).expect("listed");
        let path = port.facts.path(settings).context(&name)?;
        let receives = receives(book.hosts.size(), port.facts.max_receives, lockable_bytes());
        let (receives, sends) = if has_packets { (receives, SENDS) } else { (1, 1) };
        let set_up = || {
            let nic = Nic::open(port, path)?;
            let packets = Pool::new(&nic, BUFFER, receives, sends + 1, 2 * ALL_POSTS)?;
            let hellos = Pool::new(
                &nic,
                DATAGRAM_PREFIX + size_of::<Hello>(),
                HELLO_BUFFERS.0.min(nic.port.max_receives),
                HELLO_BUFFERS.1,
                0,
            )?;
            let hello_pair = nic.queue_pair(false, hellos.completions, hellos.receives, HELLO_BUFFERS.1)?;
            let both = epoll::create(epoll::CreateFlags::CLOEXEC)?;
            for pool in [&packets, &hellos] {
                epoll::add(&both, pool.completions.doorbell(), epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
            }
            let doorbells = [both, hellos.completions.doorbell().try_clone_to_owned()?].map(Arc::new);
            io::Result::Ok((nic, packets, hellos, hello_pair, doorbells))
        };
        let (nic, mut packets, hellos, hello_pair, doorbells) = set_up().context(format_args!(
            "cannot set up {name}, which needs 4096 KiB of locked memory ({})",
            locked_memory_limit()
        ))?;
        let (secret, has_helper, sink) = (os::random(), settings.async_progress, packets.take().expect("one more"));
        let card = Card {
            secret,
            address: path.address,
            hello_pair: hello_pair.number,
            is_roce: nic.port.is_roce,
            has_helper,
        };
        let attributes = Attributes {
            round_trip: crate::transport::interface::NETWORK_ROUND_TRIP,
            address: card.to_text().into(),
            max_payload: MIN_PAYLOAD,
            // Registering costs more than copying a few packets.
            min_copy: 2 * MIN_PAYLOAD + 1,
            max_copy: nic.port.max_message as usize,
            copy_step: (16 << 20).min(nic.port.max_message as usize),
            reads: true,
            windows: true,
            atomics: nic.port.atomics,
            lookout: None,
            doorbells: Some(doorbells),
        };
        Ok(Self {
            sink: packets.buffer(sink).part(0, 1),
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

#[test]
fn receives_follow_the_job_the_device_and_the_limit() {
    let cases =
        [(2, 32_767, None), (16, 32_767, None), (9000, 32_767, None), (9000, 50, None), (9000, 32_767, Some(8 << 20))];
    assert_eq!(cases.map(|(ranks, device, lockable)| receives(ranks, device, lockable)), [128, 256, 1024, 50, 128]);
}

/// How the NIC reaches the local memory of a post.
pub(super) enum Staging {
    Pinned(Registration),
    /// Through this buffer, since registering costs more than a short copy. The region gets what is read.
    Buffer(usize, Region<'static>),
}
