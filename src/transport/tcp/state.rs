//! What a rank knows of its connections and its peers.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;

use super::dial::{Dial, Probe};
use super::interface;
use super::listener::{Admitted, Listener, Purpose};
use super::watch::{FAILURES, LISTENER, ROOM, TICK, new_watcher, watch};
use crate::bootstrap::Rank;
use crate::error::{Context, Result};
use crate::os::{Region, Scratch, Timer};
use crate::transport::interface::{Atomics, Attributes, NETWORK_ROUND_TRIP, Traffic, WorkId};
use crate::transport::net::frame::{Outbox, PREFIX};
use crate::transport::net::{AddressBook, Device, Failures};
use crate::transport::packet::Packet;

/// An eager message of the default limit is one packet.
pub(super) const MAX_PAYLOAD: usize = 64 << 10;
/// The most bytes that one `recv` reads: room for a partial packet and a whole one.
pub(super) const READ: usize = 2 * (PREFIX + MAX_PAYLOAD);

/// The indices of a peer's two streams of bytes.
pub(super) const PACKETS: usize = 0;
pub(super) const PAYLOADS: usize = 1;

/// A payload that the socket has not taken whole.
pub(super) struct Outflow {
    pub head: Vec<u8>,
    pub rest: Region<'static>,
    pub id: WorkId,
}

/// A payload whose head has been read.
pub(super) struct Inflow {
    pub sink: u32,
    pub len: usize,
    pub skip: usize,
    pub rest: Region<'static>,
}

pub(super) struct Connection {
    pub link: Admitted,
    /// The start of a packet, a head or a wake-up whose end has not come.
    pub partial: Vec<u8>,
    pub inflow: Option<Inflow>,
    /// True if this rank dialled the connection and may not read it yet. The peer's stream opens with the number of
    /// bytes that it has sent on another connection, and those must be read first.
    pub held: bool,
    /// True if bytes have been written since the kernel last showed all of them acknowledged.
    pub is_unconfirmed: bool,
    /// Set while the kernel gets no answer on it.
    pub probe: Option<Probe>,
    /// True once the connection has been read to its end.
    pub is_over: bool,
}

#[derive(Default)]
pub(super) struct Peer {
    /// The connection on which this rank sends data to the peer.
    pub data: Option<usize>,
    /// The connection on which this rank wakes the peer's progress thread.
    pub wakeup: Option<usize>,
    /// The connection on which this rank sends payloads.
    pub payloads: Option<usize>,
    /// An accepted connection that replaces `data` as soon as no packet is half sent.
    pub offered: Option<usize>,
    pub outbox: Outbox,
    pub outflows: VecDeque<Outflow>,
    /// For each stream: the bytes that have been queued for the peer, that have been read from it, and that it had queued
    /// when it last sent a wake-up.
    pub queued: [u64; 2],
    pub received: [u64; 2],
    pub wanted: [u64; 2],
    /// The value of `queued` when the peer was last asked to acknowledge at once, and when it was last woken.
    pub ack_requested_at: [u64; 2],
    pub woken_at: [u64; 2],
    /// Set once the link has ended.
    pub ending: Option<Ending>,
}

impl Peer {
    /// Whether it has sent a wake-up for bytes that have not been read.
    pub fn is_behind(&self) -> bool {
        self.received[PACKETS] < self.wanted[PACKETS] || self.received[PAYLOADS] < self.wanted[PAYLOADS]
    }
}

/// How a link has ended. A later variant overrides an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    /// A process of another job has closed, reset or refused a connection. Bytes may still come on another.
    ClosedByPeer,
    /// This rank has given the link up.
    Failed,
    /// A process of another job has said that it ends in good order.
    Goodbye,
}

pub struct Tcp {
    pub(super) attributes: Attributes,
    pub(super) listener: Listener,
    /// The waiter's wake-up descriptor: an epoll set of the data connections, the timer, `room` and the listener's set.
    pub(super) poller: Arc<OwnedFd>,
    /// Watches the full sockets of the connections in `awaiting_room`.
    pub(super) room: OwnedFd,
    pub(super) awaiting_room: FxHashSet<usize>,
    pub(super) failures: Failures,
    pub(super) connections: Slab<Connection>,
    pub(super) peers: FxHashMap<Rank, Peer>,
    /// The connections that are being made.
    pub(super) dials: FxHashMap<(Rank, Purpose), Dial>,
    /// The connections whose last bytes are not known to have been acknowledged.
    pub(super) unconfirmed: Vec<usize>,
    /// Runs while `dials` or `unconfirmed` is not empty.
    pub(super) timer: Timer,
    /// The peers with unsent bytes, and whether any of those bytes are not deferred.
    pub(super) flushing: Vec<Rank>,
    pub(super) must_flush: bool,
    /// The peers that have sent a wake-up for bytes that have not been read yet.
    pub(super) waking: FxHashSet<Rank>,
    /// The peers with pending payloads.
    pub(super) writing: Vec<Rank>,
    /// The payloads that have gone and have not been reported.
    pub(super) completed: Vec<WorkId>,
    /// The open sinks whose payloads have not begun. A key is the number.
    pub(super) sinks: FxHashMap<u32, (Rank, Region<'static>)>,
    /// The news of a payload that the last read has ended.
    pub(super) placed: Option<Packet<'static>>,
    /// The buffer that all connections are read into. It is never freed.
    pub(super) buffer: Region<'static>,
    /// The bytes in `buffer` that have not been parsed, and the connection that they came from.
    pub(super) reading: Option<(usize, Region<'static>)>,
    /// The start of a packet that is still in `buffer`, and its connection. It moves to `partial` when another is read.
    pub(super) unfinished: Option<(usize, Region<'static>)>,
    /// The keys that `poller` has returned and that have not been handled.
    pub(super) ready: Vec<u64>,
    /// For each stream, the connection that had the last bytes, unless there are several peers.
    pub(super) hot: [Option<Hot>; 2],
    pub(super) polls: u32,
    /// See `Status::steps`.
    pub(super) steps: u32,
    /// For each of the listener's ports.
    pub(super) traffic: Vec<Traffic>,
}

/// After this many reads in a row from one connection, `poller` stops watching it, which spares the kernel a callback
/// for each arrival. `arm` watches it again. A thread that reads on while another sleeps must wake that one.
const UNWATCH_AFTER: u32 = 64;

/// The connection that is read directly, without asking epoll first.
#[derive(Clone, Copy)]
pub(super) struct Hot {
    pub number: usize,
    /// The reads in a row, up to [`UNWATCH_AFTER`].
    pub(super) reads: u32,
}

impl Hot {
    pub fn is_unwatched(&self) -> bool {
        self.reads == UNWATCH_AFTER
    }
}

impl Tcp {
    pub fn open(book: AddressBook, devices: &[Device]) -> Result<Self> {
        let (listener, address) = Listener::open(book, interface::ports(devices))?;
        let poller = Arc::new(new_watcher()?);
        watch(&poller, &*listener.watcher, LISTENER).context("cannot watch sockets")?;
        let timer = Timer::new().context("cannot make a timer")?;
        watch(&poller, &timer, TICK).context("cannot watch a timer")?;
        let room = new_watcher()?;
        watch(&poller, &room, ROOM).context("cannot watch sockets")?;
        let failures = Failures::new()?;
        watch(&listener.watcher, &failures, FAILURES).context("cannot watch an eventfd")?;
        let attributes = Attributes {
            round_trip: NETWORK_ROUND_TRIP,
            address,
            max_payload: MAX_PAYLOAD,
            min_copy: MAX_PAYLOAD + 1,
            max_copy: usize::MAX,
            copy_step: usize::MAX,
            reads: false,
            windows: false,
            atomics: Atomics::None,
            takes_device_memory: false,
            poll_backoff: None,
            wake_fds: Some([poller.clone(), listener.watcher.clone()]),
        };
        Ok(Self {
            attributes,
            traffic: listener
                .ports
                .iter()
                .map(|port| Traffic { device: port.device.clone(), is_tcp: true, ..Traffic::default() })
                .collect(),
            listener,
            poller,
            room,
            awaiting_room: FxHashSet::default(),
            failures,
            connections: Slab::new(),
            peers: FxHashMap::default(),
            dials: FxHashMap::default(),
            unconfirmed: Vec::new(),
            timer,
            flushing: Vec::new(),
            must_flush: false,
            waking: FxHashSet::default(),
            writing: Vec::new(),
            completed: Vec::new(),
            sinks: FxHashMap::default(),
            placed: None,
            buffer: crate::os::keep(Scratch::new(READ + 4096)?).region(),
            reading: None,
            unfinished: None,
            ready: Vec::new(),
            hot: [None; 2],
            polls: 0,
            steps: 0,
        })
    }

    /// The epoll set for a connection.
    pub(super) fn watcher(&self, purpose: Purpose) -> &OwnedFd {
        if purpose == Purpose::Wakeups { &self.listener.watcher } else { &self.poller }
    }

    /// Whether the peers are processes of other jobs.
    pub(super) fn is_inter_job(&self) -> bool {
        self.listener.book.inter_job.is_some()
    }
}
