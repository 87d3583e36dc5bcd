//! Opening a port, and what a rank knows of its peers there.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll;

use super::card::{Card, Hello};
use super::nic::{DATAGRAM_PREFIX, Destination, Nic, QueuePair, Registration};
use super::pool::Pool;
use super::port::ports;
use crate::bootstrap::Rank;
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{self, Region};
use crate::transport::address::AddressBook;
use crate::transport::failures::Failures;
use crate::transport::interface::{Attributes, Key, WorkId};
use crate::transport::packet::{Header, MIN_PAYLOAD};

pub(super) const HEADER: usize = size_of::<Header>();
const BUFFER: usize = HEADER + MIN_PAYLOAD;
/// The number of send buffers.
const SENDS: usize = 64;
/// The fewest receive buffers. With the send buffers they make 3 MiB of locked memory.
const MIN_RECEIVES: usize = 128;
const MAX_RECEIVES: usize = 1024;
const HELLO_RECEIVES: usize = 256;
const HELLO_SENDS: usize = 32;
/// The most sends in flight to one peer, so that a slow one does not take all the buffers.
pub(super) const DEPTH: usize = 16;
/// The most reads, writes and atomics in flight with one peer.
pub(super) const POSTS: usize = 18;
/// The most reads, writes and atomics in flight with all peers together.
pub(super) const ALL_POSTS: usize = 128;
/// The first work request id of a read, a write or an atomic. A lower id is the number of a buffer.
pub(super) const POST_IDS: u64 = 1 << 32;
/// The work request id of every write. Its completion is ignored, since that of the read behind it ends the post.
pub(super) const SILENT: u64 = u64::MAX;

pub(super) struct Peer {
    pub card: Card,
    pub destination: Destination,
    pub pair: QueuePair,
    /// Whether this rank's queue pair is connected.
    pub connected: bool,
    /// Whether the peer's queue pair is known to be connected, so that it can be sent to.
    pub ready: bool,
    /// Whether the queue pair has been put in the error state.
    pub is_disconnected: bool,
    /// The sends that have not completed.
    pub in_flight: usize,
    pub sent: u64,
    pub received: u64,
    /// The packets that the peer had sent at its latest hello.
    pub wanted: u64,
    /// The value of `sent` when the peer was last woken.
    pub woken_at: u64,
    /// The number of the latest hello to the peer.
    pub hellos: u64,
    /// The reads, writes and atomics that have not completed.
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
    /// The peers that have sent a wake-up for packets that have not been received yet.
    pub(super) waking: FxHashSet<Rank>,
    pub(super) registered: FxHashMap<Key, Registration>,
    /// The local memory of each read, write and atomic in flight.
    pub(super) posts: FxHashMap<WorkId, Staging>,
    /// The failed links. All ports share them, since a link that fails on one is given up on all.
    pub(super) failures: Rc<RefCell<Failures>>,
    /// The ended posts of failed links. They have no data, so their completions are held back until the loss is reported.
    pub(super) flushed: Vec<(Rank, WorkId)>,
    /// Where the reads behind writes put their byte.
    pub(super) sink: Region<'static>,
    /// The receive buffer of the packet that has not been released.
    pub(super) in_hand: Option<usize>,
    pub(super) warned: bool,
    pub(super) steps: u32,
    pub(super) traffic: [u64; 2],
    pub(super) settings: &'static Settings,
}

fn lockable_bytes() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Memlock).current
}

/// The number of receive buffers: enough for what each of `ranks` may have in flight, within the device's limit and an
/// eighth of the `lockable` bytes.
fn receives(ranks: usize, device: usize, lockable: Option<u64>) -> usize {
    let affordable = lockable.map_or(usize::MAX, |bytes| bytes as usize / 8 / BUFFER);
    (ranks * DEPTH).min(affordable).clamp(MIN_RECEIVES, MAX_RECEIVES).min(device)
}

pub(super) fn locked_memory_limit() -> String {
    lockable_bytes().map_or("`ulimit -l` is unlimited".into(), |bytes| format!("`ulimit -l` is {} KiB", bytes >> 10))
}

impl Verbs {
    /// Opens the usable port `name`. Without `has_packets`, it carries only stripes of long reads and writes.
    pub(super) fn open(
        book: AddressBook,
        settings: &'static Settings,
        name: String,
        has_packets: bool,
        failures: Rc<RefCell<Failures>>,
    ) -> Result<Self> {
        let port = ports().context("verbs")?.into_iter().find(|port| port.info.name == name).expect("listed");
        let path = port.info.path(settings).context(&name)?;
        let receives = receives(book.hosts.size(), port.info.max_receives, lockable_bytes());
        let (receives, sends) = if has_packets { (receives, SENDS) } else { (1, 1) };
        let set_up = || {
            let nic = Nic::open(port, path)?;
            let packets = Pool::new(&nic, BUFFER, receives, sends + 1, 2 * ALL_POSTS)?;
            let hellos = Pool::new(
                &nic,
                DATAGRAM_PREFIX + size_of::<Hello>(),
                HELLO_RECEIVES.min(nic.port.max_receives),
                HELLO_SENDS,
                0,
            )?;
            let hello_pair = nic.queue_pair(false, hellos.completions, hellos.receives, HELLO_SENDS)?;
            let both = epoll::create(epoll::CreateFlags::CLOEXEC)?;
            for pool in [&packets, &hellos] {
                epoll::add(&both, pool.completions.wake_fd(), epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
            }
            let wake_fds = [both, hellos.completions.wake_fd().try_clone_to_owned()?].map(Arc::new);
            io::Result::Ok((nic, packets, hellos, hello_pair, wake_fds))
        };
        let (nic, mut packets, hellos, hello_pair, wake_fds) = set_up().context(format_args!(
            "cannot set up {name}, which needs 4096 KiB of locked memory ({})",
            locked_memory_limit()
        ))?;
        let secret = os::random();
        let sink = packets.take().expect("one more");
        let card = Card {
            secret,
            address: path.address,
            hello_pair: hello_pair.number,
            is_roce: nic.port.is_roce,
            has_progress_thread: settings.async_progress,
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
            poll_backoff: None,
            wake_fds: Some(wake_fds),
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
            failures,
            flushed: Vec::new(),
            in_hand: None,
            warned: false,
            steps: 0,
            traffic: [0; 2],
            settings,
        })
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
    /// Through the pool's buffer with this number, since registering costs more than a short copy. What is read is then
    /// copied to the region.
    Buffer(usize, Region<'static>),
}
