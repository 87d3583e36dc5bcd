//! What a rank knows of its connections and its peers.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll;
use slab::Slab;

use super::dial::Dial;
use super::frame::{Decoder, MAX_PAYLOAD, PREFIX};
use super::interface;
use super::listener::{Admitted, FAILURES, LISTENER, Listener, ROOM, TICK, watch};
use crate::bootstrap::Rank;
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{Region, Scratch, Timer};
use crate::transport::address::AddressBook;
use crate::transport::device::Device;
use crate::transport::failures::Failures;
use crate::transport::interface::{Atomics, Attributes, WorkId};

/// The most bytes that one `recv` reads: room for a partial frame and a whole one.
pub(super) const READ: usize = 2 * (PREFIX + MAX_PAYLOAD);

pub(super) struct Connection {
    pub link: Admitted,
    pub decoder: Decoder,
    /// True if this rank dialled the connection and may not read it yet. The peer's stream opens with the number of
    /// bytes that it has sent on another connection, and those must be read first.
    pub held: bool,
    /// True if bytes have been written since the kernel last showed all of them acknowledged.
    pub is_unconfirmed: bool,
    /// True once the connection has been read to its end.
    pub is_over: bool,
}

#[derive(Default)]
pub(super) struct Peer {
    /// The connection on which this rank sends data to the peer.
    pub data: Option<usize>,
    /// The connection on which this rank wakes the peer's progress thread.
    pub wakeup: Option<usize>,
    /// An accepted connection that replaces `data` as soon as no frame is half sent.
    pub offered: Option<usize>,
    /// Frames that the socket has not taken yet.
    pub unsent: Vec<u8>,
    /// The unsent rest of the pending write, which goes straight from the caller's memory.
    pub direct: Option<(Region<'static>, WorkId)>,
    /// The value of [`Tcp::polls`] at the last write to the socket.
    pub wrote_at: Option<u32>,
    /// The bytes of all frames that have been queued for the peer.
    pub queued: u64,
    /// The bytes that have been read from the peer.
    pub received: u64,
    /// The bytes that the peer had queued for this rank when it last sent a wake-up.
    pub wanted: u64,
    /// The value of `queued` when the peer was last asked to acknowledge at once.
    pub ack_requested_at: u64,
    /// The value of `queued` when the peer was last woken to read and acknowledge.
    pub woken_at: u64,
    /// Set once the link has ended.
    pub ending: Option<Ending>,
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
    /// Watches the full sockets in `awaiting_room`, which maps a connection's number to its peer.
    pub(super) room: OwnedFd,
    pub(super) awaiting_room: FxHashMap<usize, Rank>,
    pub(super) failures: Failures,
    pub(super) connections: Slab<Connection>,
    pub(super) peers: FxHashMap<Rank, Peer>,
    /// The connections that are being made, by peer and by whether they are for wake-ups.
    pub(super) dials: FxHashMap<(Rank, bool), Dial>,
    /// The connections whose last bytes are not known to have been acknowledged.
    pub(super) unconfirmed: Vec<usize>,
    /// Runs while `dials` or `unconfirmed` is not empty.
    pub(super) timer: Timer,
    /// The peers with unsent bytes.
    pub(super) flushing: Vec<Rank>,
    /// The peers that have sent a wake-up for bytes that have not been read yet.
    pub(super) waking: FxHashSet<Rank>,
    /// The peers with a pending write.
    pub(super) writing: Vec<Rank>,
    /// The writes that are done and have not been reported.
    pub(super) completed: Vec<WorkId>,
    /// Memory that a peer may write to. A key is an index here.
    pub(super) registered: Slab<(Rank, Region<'static>)>,
    /// The buffer that all connections are read into. It is never freed.
    pub(super) buffer: Region<'static>,
    /// The bytes in `buffer` that have not been parsed, and the connection that they came from.
    pub(super) reading: Option<(usize, Region<'static>)>,
    /// The keys that `poller` has returned and that have not been handled.
    pub(super) ready: Vec<u64>,
    /// The connection that had the last bytes, unless several are active.
    pub(super) hot: Option<Hot>,
    pub(super) polls: u32,
    /// See `Status::steps`.
    pub(super) steps: u32,
    /// Bytes sent and received, for each of the listener's ports.
    pub(super) traffic: Vec<[u64; 2]>,
    pub(super) settings: &'static Settings,
}

/// After this many reads in a row from one connection, `poller` stops watching it, which spares the kernel a callback
/// for each arrival. `arm` watches it again. A thread that reads on while another sleeps must wake that one.
pub(super) const UNWATCH_AFTER: u32 = 64;

/// The connection that is read directly, without asking epoll first.
#[derive(Clone, Copy)]
pub struct Hot {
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
    pub fn open(book: AddressBook, settings: &'static Settings, devices: &[Device]) -> Result<Self> {
        let (listener, card) = Listener::open(book, interface::ports(devices), settings)?;
        let poller = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot watch sockets")?);
        watch(&poller, &*listener.watcher, LISTENER).context("cannot watch sockets")?;
        let timer = Timer::new().context("cannot make a timer")?;
        watch(&poller, &timer, TICK).context("cannot watch a timer")?;
        let room = epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot watch sockets")?;
        watch(&poller, &room, ROOM).context("cannot watch sockets")?;
        let failures = Failures::new()?;
        watch(&listener.watcher, &failures, FAILURES).context("cannot watch an eventfd")?;
        let attributes = Attributes {
            round_trip: crate::transport::interface::NETWORK_ROUND_TRIP,
            address: card.to_string().into(),
            max_payload: MAX_PAYLOAD,
            min_copy: 0,
            max_copy: usize::MAX,
            // Other packets for the peer wait behind a write.
            copy_step: 4 << 20,
            reads: false,
            windows: false,
            atomics: Atomics::None,
            poll_backoff: None,
            wake_fds: Some([poller.clone(), listener.watcher.clone()]),
        };
        Ok(Self {
            attributes,
            traffic: vec![[0; 2]; listener.ports.len()],
            listener,
            poller,
            room,
            awaiting_room: FxHashMap::default(),
            failures,
            connections: Slab::new(),
            peers: FxHashMap::default(),
            dials: FxHashMap::default(),
            unconfirmed: Vec::new(),
            timer,
            flushing: Vec::new(),
            waking: FxHashSet::default(),
            writing: Vec::new(),
            completed: Vec::new(),
            registered: Slab::new(),
            buffer: crate::os::keep(Scratch::new(READ + 4096)?).region(),
            reading: None,
            ready: Vec::new(),
            hot: None,
            polls: 0,
            steps: 0,
            settings,
        })
    }

    /// Whether the peers are processes of other jobs.
    pub(super) fn is_inter_job(&self) -> bool {
        self.listener.book.inter_job.is_some()
    }
}
