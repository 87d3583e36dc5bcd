//! Opening the endpoint, its buffers, and what a rank knows of its peers there.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::declared::FI_RMA;
use super::endpoint::{Endpoint, Local, Registration, Work};
use super::frame::{Card, HEAD, LONGEST_FRAME, Order, PREFIX};
use super::library::Offer;
use crate::bootstrap::{self, Rank};
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{self, Region};
use crate::transport::address::AddressBook;
use crate::transport::interface::{Atomics, Attributes, Key, WorkId};
use crate::transport::lookout::Lookout;
use crate::transport::packet::MIN_PAYLOAD;

/// The receives that are posted. A provider keeps what comes beyond them.
const RECEIVES: usize = 16;
/// The most posts in flight with all peers, and with one, so that a slow one does not hold up the others.
const POSTS: usize = 256;
const DEPTH: usize = 16;

/// What a pending post is for.
#[derive(Clone, Copy)]
pub(super) enum Note {
    Receive(Local),
    Send(Rank, Local),
    /// A read, a write or an atomic.
    Copy(Rank, WorkId, Staging),
}

/// The local side of a copy.
#[derive(Clone, Copy)]
pub(super) enum Staging {
    /// The caller's memory, which may have been registered for this.
    Direct(Option<Registration>),
    /// One of our buffers, and the caller's memory that gets its first bytes.
    Buffer(Local, Region<'static>),
}

/// How to reach a peer.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub address: u64,
    pub secret: u64,
    has_helper: bool,
}

#[derive(Default)]
pub(super) struct Peer {
    link: Option<Link>,
    /// Packets that wait to go as one frame.
    pub held: Vec<u8>,
    /// The poll after which its last frame went.
    pub sent_at: Option<u32>,
    pub in_flight: usize,
    /// Whether a post has ever been taken, and since when none has.
    is_reached: bool,
    stuck_since: Option<Duration>,
    pub order: Order,
    pub heard: u64,
}

/// The frame whose packets are being handed out.
pub(super) struct Arrival {
    pub from: Rank,
    pub rest: Region<'static>,
    /// `None` for a frame that had come early.
    pub buffer: Option<Local>,
}

pub struct Ofi {
    pub(super) endpoint: Endpoint<Note>,
    pub(super) book: AddressBook,
    pub(super) attributes: Attributes,
    pub(super) card: Card,
    pub(super) peers: FxHashMap<Rank, Peer>,
    pub(super) frame: usize,
    /// Buffers for sending, and those for receiving that have yet to be posted.
    pub(super) free: Vec<Local>,
    pub(super) unposted: Vec<Local>,
    /// It holds a frame that had come early.
    pub(super) spare: Region<'static>,
    pub(super) arrival: Option<Arrival>,
    /// The peers for which packets are held, or a receipt is.
    pub(super) flushing: FxHashSet<Rank>,
    pub(super) in_flight: usize,
    pub(super) registered: FxHashMap<Key, Vec<Registration>>,
    pub(super) lookout: Arc<Lookout>,
    pub(super) polls: u32,
    pub(super) steps: u32,
    pub(super) traffic: [u64; 2],
    pub(super) settings: &'static Settings,
}

impl Ofi {
    /// `job` has 16 bytes, is the same on all ranks, and differs between jobs.
    pub fn open(book: AddressBook, settings: &'static Settings, mut offer: Offer, job: &[u8]) -> Result<Self> {
        if offer.core() == "psm3" {
            offer.authorize(job);
        }
        let setting_up = format!("cannot set up libfabric's {} on {}", offer.provider, offer.device);
        let (kind, frame) =
            (format!("{}/{}", offer.provider, offer.address_format), offer.max_message.min(LONGEST_FRAME) & !7);
        let endpoint = Endpoint::open(offer, book.hosts.size().min(1024), RECEIVES + POSTS).context(&setting_up)?;
        let name = endpoint.name().context(&setting_up)?;
        let card = Card { secret: os::random() as u64, has_helper: settings.async_progress, kind, name };
        let (doorbell, has_copies) = (endpoint.doorbell.clone(), endpoint.offer.abilities & FI_RMA != 0);
        let lookout = Arc::new(Lookout::default());
        let attributes = Attributes {
            round_trip: crate::transport::interface::NETWORK_ROUND_TRIP,
            address: card.to_bytes(),
            max_payload: frame - HEAD - PREFIX,
            min_copy: 2 * MIN_PAYLOAD + 1,
            max_copy: endpoint.offer.max_message,
            copy_step: endpoint.offer.max_message.min(16 << 20),
            reads: has_copies,
            windows: has_copies,
            atomics: if endpoint.has_atomics() { Atomics::EachOther } else { Atomics::None },
            lookout: Some(lookout.clone()),
            doorbells: doorbell.map(|doorbell| [doorbell.clone(), doorbell]),
        };
        let (peers, free, unposted, arrival, flushing, in_flight, registered) = Default::default();
        let mut it = Self {
            endpoint,
            book,
            attributes,
            card,
            peers,
            frame,
            free,
            unposted,
            spare: os::lasting_pages(frame)?,
            arrival,
            flushing,
            in_flight,
            registered,
            lookout,
            polls: 0,
            steps: 0,
            traffic: [0; 2],
            settings,
        };
        let receives = RECEIVES.min(it.endpoint.offer.depths[1]);
        it.unposted = (0..receives).map(|_| it.new_buffer()).collect::<Result<_>>().context(&setting_up)?;
        it.free = vec![it.new_buffer().context(&setting_up)?];
        it.post_receives();
        Ok(it)
    }

    fn new_buffer(&mut self) -> Result<Local> {
        let memory = os::lasting_pages(self.frame)?;
        let registration = self.endpoint.needs_registration().then(|| self.endpoint.register(memory, None, true));
        Ok(Local(memory, registration.transpose().context("fi_mr_reg (see `ulimit -l`)")?))
    }

    /// There is one as long as nothing is in flight.
    pub(super) fn take_buffer(&mut self) -> Option<Local> {
        self.free.pop().or_else(|| self.new_buffer().ok())
    }

    pub(super) fn post_receives(&mut self) {
        while let Some(&buffer) = self.unposted.last() {
            let posted = self.endpoint.post(Work::Receive, buffer, Note::Receive(buffer));
            if !self.check(self.book.rank, posted) {
                return;
            }
            self.unposted.pop();
        }
    }

    pub(super) fn card_of(&self, rank: Rank) -> Result<Card> {
        Card::parse(&(self.book.lookup)(rank)?)
            .ok_or_else(|| error!(Other, "rank {rank} published a malformed address"))
    }

    /// The way to `to`, if one more post may go there.
    pub(super) fn link(&mut self, to: Rank) -> Option<Link> {
        let peer = self.peers.entry(to).or_default();
        let has_room = peer.in_flight < DEPTH && self.in_flight < POSTS.min(self.endpoint.offer.depths[0]);
        if peer.link.is_none() {
            let Card { secret, has_helper, kind, name } = self.check(to, self.card_of(to));
            let address =
                if kind == self.card.kind { self.endpoint.insert(&name) } else { Err(format!("it uses {kind}")) };
            self.peer(to).link = Some(Link { address: self.check(to, address), secret, has_helper });
            return self.link(to);
        }
        peer.link.filter(|_| has_room)
    }

    pub(super) fn peer(&mut self, rank: Rank) -> &mut Peer {
        self.peers.entry(rank).or_default()
    }

    /// Tells whether the provider has taken what `post` offers. Some try to connect for ever, and only ever say "again".
    pub(super) fn attempt(&mut self, to: Rank, post: impl FnOnce(&mut Endpoint<Note>) -> Result<bool, String>) -> bool {
        // The first posts connect. `verbs` then waits for the route, and gives up if a signal handler runs.
        let outcome = match self.peer(to).is_reached {
            true => post(&mut self.endpoint),
            false => os::with_signals_blocked(|| post(&mut self.endpoint)),
        };
        let (is_taken, seconds) = (self.check(to, outcome), self.settings.link_timeout);
        let peer = self.peer(to);
        peer.is_reached |= is_taken;
        if is_taken || seconds == 0 || !peer.link.is_some_and(|link| link.has_helper) {
            peer.stuck_since = None;
        } else if peer.stuck_since.get_or_insert_with(os::now).saturating_add(Duration::from_secs(seconds.into()))
            < os::now()
        {
            self.check(to, Err(format_args!("no answer for {seconds} s (MPIR_CVAR_LINK_TIMEOUT)")))
        }
        is_taken
    }

    /// False if there is no room.
    pub(super) fn post(&mut self, to: Rank, work: Work, local: Local, note: Note) -> bool {
        let is_taken = self.attempt(to, |endpoint| endpoint.post(work, local, note));
        self.peer(to).in_flight += usize::from(is_taken);
        self.in_flight += usize::from(is_taken);
        is_taken
    }

    pub(super) fn name(&self) -> String {
        format!("{}/{}", self.endpoint.offer.device, self.endpoint.offer.provider)
    }

    pub(super) fn check<T>(&self, peer: Rank, result: Result<T, impl std::fmt::Display>) -> T {
        result.unwrap_or_else(|cause| bootstrap::abort_for_link(peer, self.name(), cause))
    }
}
