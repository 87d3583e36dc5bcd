//! Opening the endpoint, its buffers, and what a rank knows of its peers there.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::declared::FI_RMA;
use super::endpoint::{Endpoint, Local, Registration, Work};
use super::frame::{Card, HEAD, LONGEST_FRAME, Order, PREFIX};
use super::library::Offer;
use crate::bootstrap::Rank;
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{self, Region};
use crate::transport::address::AddressBook;
use crate::transport::failures::Failures;
use crate::transport::interface::{Atomics, Attributes, Key, WorkId};
use crate::transport::packet::MIN_PAYLOAD;
use crate::transport::poll_backoff::PollBackoff;

/// The number of posted receives. A provider buffers the frames that come beyond them.
const RECEIVES: usize = 16;
/// The most posts in flight with all peers together.
const POSTS: usize = 256;
/// The most posts in flight with one peer, so that a slow one does not hold up the others.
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
    has_progress_thread: bool,
}

#[derive(Default)]
pub(super) struct Peer {
    link: Option<Link>,
    /// Packets that wait to go as one frame.
    pub held: Vec<u8>,
    /// The value of [`Ofi::polls`] when the last frame with packets was sent.
    pub sent_at: Option<u32>,
    pub in_flight: usize,
    /// Whether the provider has ever taken a post for this peer.
    is_reached: bool,
    /// Since when the provider has refused every post for this peer.
    stuck_since: Option<Duration>,
    pub order: Order,
    pub heard: u64,
    /// When the link failed.
    pub failed_at: Option<Duration>,
    /// Whether the peer's frames are dropped, after a malformed one or once the loss has been reported.
    pub is_muted: bool,
    /// The posts that have ended since the failure. Their completions are held back until the loss is reported.
    pub flushed: Vec<WorkId>,
}

/// The frame whose packets are being handed out.
pub(super) struct Arrival {
    pub from: Rank,
    pub rest: Region<'static>,
    /// The receive buffer that holds the frame. `None` for a frame that had come early, and was copied.
    pub buffer: Option<Local>,
}

pub struct Ofi {
    pub(super) endpoint: Endpoint<Note>,
    pub(super) book: AddressBook,
    pub(super) attributes: Attributes,
    pub(super) card: Card,
    pub(super) peers: FxHashMap<Rank, Peer>,
    pub(super) frame: usize,
    /// The free send buffers.
    pub(super) free: Vec<Local>,
    /// The receive buffers that have yet to be posted.
    pub(super) unposted: Vec<Local>,
    /// Holds a frame that had come early, while its packets are handed out.
    pub(super) spare: Region<'static>,
    pub(super) arrival: Option<Arrival>,
    /// The peers for which packets or a receipt wait to be sent.
    pub(super) flushing: FxHashSet<Rank>,
    /// The peers for which the provider has refused the last post.
    pub(super) refused: Vec<Rank>,
    pub(super) failures: Failures,
    /// Whether the provider's wait object may miss an event although `fi_trywait` has succeeded, as `fi_cxi(7)` warns.
    pub(super) may_miss_events: bool,
    pub(super) in_flight: usize,
    pub(super) registered: FxHashMap<Key, Vec<Registration>>,
    pub(super) poll_backoff: Arc<PollBackoff>,
    pub(super) polls: u32,
    pub(super) steps: u32,
    pub(super) traffic: [u64; 2],
    pub(super) settings: &'static Settings,
}

impl Ofi {
    /// `job` is a key of 16 bytes that all ranks of a job share, and that differs between jobs.
    pub fn open(book: AddressBook, settings: &'static Settings, mut offer: Offer, job: &[u8]) -> Result<Self> {
        if offer.core() == "psm3" {
            offer.authorize(job);
        }
        let setting_up = format!("cannot set up libfabric's {} on {}", offer.provider, offer.device);
        let (kind, frame) =
            (format!("{}/{}", offer.provider, offer.address_format), offer.max_message.min(LONGEST_FRAME) & !7);
        let endpoint = Endpoint::open(offer, book.hosts.size().min(1024), RECEIVES + POSTS).context(&setting_up)?;
        let name = endpoint.name().context(&setting_up)?;
        let card = Card { secret: os::random() as u64, has_progress_thread: settings.async_progress, kind, name };
        let (wake_fd, has_copies) = (endpoint.wake_fd.clone(), endpoint.offer.abilities & FI_RMA != 0);
        let poll_backoff = Arc::new(PollBackoff::default());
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
            poll_backoff: Some(poll_backoff.clone()),
            wake_fds: wake_fd.map(|wake_fd| [wake_fd.clone(), wake_fd]),
        };
        let mut it = Self {
            may_miss_events: endpoint.offer.core() == "cxi",
            endpoint,
            book,
            attributes,
            card,
            peers: FxHashMap::default(),
            frame,
            free: Vec::new(),
            unposted: Vec::new(),
            spare: os::lasting_pages(frame)?,
            arrival: None,
            flushing: FxHashSet::default(),
            refused: Vec::new(),
            failures: Failures::new()?,
            in_flight: 0,
            registered: FxHashMap::default(),
            poll_backoff,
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

    /// A send buffer. One is always free if nothing is in flight.
    pub(super) fn take_buffer(&mut self) -> Option<Local> {
        self.free.pop().or_else(|| self.new_buffer().ok())
    }

    pub(super) fn post_receives(&mut self) {
        while let Some(&buffer) = self.unposted.last() {
            match self.endpoint.post(Work::Receive, buffer, Note::Receive(buffer)) {
                Ok(true) => self.unposted.pop(),
                Ok(false) => return,
                Err(cause) => return self.fail_endpoint(cause),
            };
        }
    }

    pub(super) fn card_of(&self, rank: Rank) -> Result<Card> {
        Card::parse(&(self.book.lookup)(rank)?)
            .ok_or_else(|| error!(Other, "rank {rank} published a malformed address"))
    }

    /// The address of `to`. `None` if no more posts may go there now, or if the link has failed.
    pub(super) fn link(&mut self, to: Rank) -> Option<Link> {
        let peer = self.peers.entry(to).or_default();
        let has_room = peer.in_flight < DEPTH && self.in_flight < POSTS.min(self.endpoint.offer.depths[0]);
        if peer.failed_at.is_some() {
            return None;
        }
        if peer.link.is_none() {
            match self.new_link(to) {
                Ok(link) => self.peer(to).link = Some(link),
                Err(cause) => self.fail(to, cause),
            }
            return self.link(to);
        }
        peer.link.filter(|_| has_room)
    }

    #[cold]
    fn new_link(&mut self, to: Rank) -> Result<Link, String> {
        let Card { secret, has_progress_thread, kind, name } = self.card_of(to).map_err(|error| error.to_string())?;
        if kind != self.card.kind {
            return Err(format!("it uses {kind}"));
        }
        Ok(Link { address: self.endpoint.insert(&name)?, secret, has_progress_thread })
    }

    pub(super) fn peer(&mut self, rank: Rank) -> &mut Peer {
        self.peers.entry(rank).or_default()
    }

    /// Calls `post`, and tells whether the provider has taken it. A provider may try to connect for ever and answer
    /// only `FI_EAGAIN`, so refusals count towards the link's timeout.
    pub(super) fn attempt(&mut self, to: Rank, post: impl FnOnce(&mut Endpoint<Note>) -> Result<bool, String>) -> bool {
        // The first posts connect. `verbs` then waits for the route, and gives up if a signal handler runs.
        let outcome = match self.peer(to).is_reached {
            true => post(&mut self.endpoint),
            false => os::with_signals_blocked(|| post(&mut self.endpoint)),
        };
        match outcome {
            Ok(true) => {
                let peer = self.peer(to);
                peer.is_reached = true;
                if peer.stuck_since.take().is_some() {
                    self.refused.retain(|&other| other != to);
                }
                return true;
            }
            Ok(false) => self.note_refusal(to),
            Err(cause) => self.fail(to, cause),
        }
        false
    }

    /// Fails the link if the provider has taken nothing for too long, and the peer has a progress thread to answer.
    fn note_refusal(&mut self, to: Rank) {
        let (now, seconds, peer) = (os::now(), self.settings.link_timeout, self.peer(to));
        let has_limit = seconds > 0 && peer.link.is_some_and(|link| link.has_progress_thread);
        match peer.stuck_since {
            None => {
                peer.stuck_since = Some(now);
                self.refused.push(to);
            }
            Some(since) if has_limit && now - since > Duration::from_secs(seconds.into()) => {
                self.fail(to, format_args!("no answer for {seconds} s (MPIR_CVAR_LINK_TIMEOUT)"));
            }
            Some(_) => {}
        }
    }

    /// Makes a post that will complete. False if there is no room, or if the link has failed.
    pub(super) fn post(&mut self, to: Rank, work: Work, local: Local, note: Note) -> bool {
        let is_taken = self.attempt(to, |endpoint| endpoint.post(work, local, note));
        self.peer(to).in_flight += usize::from(is_taken);
        self.in_flight += usize::from(is_taken);
        is_taken
    }

    pub(super) fn name(&self) -> String {
        format!("{}/{}", self.endpoint.offer.device, self.endpoint.offer.provider)
    }
}
