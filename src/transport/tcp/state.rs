//! What a rank knows of its connections and its peers.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll;
use slab::Slab;

use super::dial::Dial;
use super::frame::{Decoder, MAX_PAYLOAD, PREFIX};
use super::interface;
use super::listener::{Admitted, LISTENER, Listener, TICK, watch};
use crate::bootstrap::{self, Rank};
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{Region, Scratch, Timer};
use crate::transport::address::AddressBook;
use crate::transport::device::Device;
use crate::transport::interface::{Atomics, Attributes, WorkId};

/// How much one call reads. It holds a partial frame and a whole one.
pub(super) const READ: usize = 2 * (PREFIX + MAX_PAYLOAD);

pub(super) struct Connection {
    pub link: Admitted,
    pub decoder: Decoder,
    /// Whether it was dialled here, and the count that opens the peer's stream has not been met.
    pub held: bool,
    /// Whether it is in [`Tcp::unconfirmed`].
    pub is_unconfirmed: bool,
    /// Whether it has been read to its end.
    pub is_over: bool,
}

#[derive(Default)]
pub(super) struct Peer {
    /// The connections that this rank sends data on, and wake-ups on.
    pub data: Option<usize>,
    pub bell: Option<usize>,
    /// An accepted connection to send on, from the next moment when nothing is half sent.
    pub offered: Option<usize>,
    pub unsent: Vec<u8>,
    /// The bytes of a direct frame that have not gone, while there is one.
    pub direct: Option<(Region<'static>, WorkId)>,
    /// The poll before which the last write was made.
    pub wrote_at: Option<u32>,
    /// The bytes of frames that have been queued for it, that have come from it, and that its wake-ups have asked for.
    pub queued: u64,
    pub received: u64,
    pub wanted: u64,
    /// Whether it is of another job, and has gone.
    pub is_lost: bool,
}

pub struct Tcp {
    pub(super) attributes: Attributes,
    pub(super) listener: Listener,
    /// Watches the data connections, and the listener's watcher.
    pub(super) poller: Arc<OwnedFd>,
    pub(super) connections: Slab<Connection>,
    pub(super) peers: FxHashMap<Rank, Peer>,
    /// The connections that are being made, by peer and by whether they are doorbells.
    pub(super) dials: FxHashMap<(Rank, bool), Dial>,
    /// The connections whose last bytes are not known to have been acknowledged.
    pub(super) unconfirmed: Vec<usize>,
    /// It runs while there are either.
    pub(super) timer: Timer,
    /// The peers with unsent bytes, and those whose wake-up has not been met.
    pub(super) flushing: Vec<Rank>,
    pub(super) waking: FxHashSet<Rank>,
    /// The peers with a pending write, and the writes that are done and have not been reported.
    pub(super) writing: Vec<Rank>,
    pub(super) completed: Vec<WorkId>,
    pub(super) registered: Slab<(Rank, Region<'static>)>,
    pub(super) buffer: Region<'static>,
    /// The connection that the buffer's bytes came from, and those that have not been parsed.
    pub(super) reading: Option<(usize, Region<'static>)>,
    pub(super) ready: Vec<u64>,
    /// The connection that had the last bytes, unless several are active.
    pub(super) hot: Option<Hot>,
    pub(super) polls: u32,
    pub(super) steps: u32,
    /// Bytes sent and received, for each of the listener's ports.
    pub(super) traffic: Vec<[u64; 2]>,
    pub(super) settings: &'static Settings,
}

/// After so many reads in a row, the poller stops watching the connection. That spares the kernel a callback for each
/// arrival. Whoever sleeps on the poller cools the connection first, and is woken by a thread that has read meanwhile.
pub(super) const STREAK: u32 = 64;

#[derive(Clone, Copy)]
pub struct Hot {
    pub number: usize,
    /// Up to [`STREAK`].
    pub(super) reads: u32,
}

impl Hot {
    pub fn is_unwatched(&self) -> bool {
        self.reads == STREAK
    }
}

impl Tcp {
    pub fn open(book: AddressBook, settings: &'static Settings, devices: &[Device]) -> Result<Self> {
        let (listener, card) = Listener::open(book, interface::ports(devices), settings)?;
        let poller = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot watch sockets")?);
        watch(&poller, &*listener.watcher, LISTENER).context("cannot watch sockets")?;
        let timer = Timer::new().context("cannot make a timer")?;
        watch(&poller, &timer, TICK).context("cannot watch a timer")?;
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
            lookout: None,
            doorbells: Some([poller.clone(), listener.watcher.clone()]),
        };
        Ok(Self {
            attributes,
            traffic: vec![[0; 2]; listener.ports.len()],
            listener,
            poller,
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

    pub(super) fn fail(&self, peer: Rank, port: usize, cause: impl std::fmt::Display) -> ! {
        let device = &self.listener.ports[port].device;
        bootstrap::abort_for_link(peer, format_args!("{device} (tcp)"), cause)
    }
}
