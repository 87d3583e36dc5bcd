//! The state of a transport over a [`Fabric`]: its buffers, its pending posts and its peers.

use std::fmt::Display;
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;

use super::address::{AddressBook, Pass};
use super::fabric::{Access, Fabric, Limits, Local, Posted, Work};
use super::failures::Failures;
use super::frame::Outbox;
use super::order::Order;
use super::registrations::Registrations;
use crate::bootstrap::Rank;
use crate::os::{self, Region};
use crate::transport::interface::{Attributes, Key, WorkId};

/// So many send buffers are made and registered together.
const BATCH: usize = 16;

/// What a pending post is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Receive,
    Frame(Rank),
    /// A payload, a read or a write of the caller's memory.
    Copy(Rank, WorkId),
    /// A copy through one of our buffers, whose first bytes then go to the caller's memory.
    Staged(Rank, WorkId, Region<'static>),
    /// The sink with this number, and whether its payload is known to be coming.
    Sink(Rank, u32, bool),
    /// A sink that is being cancelled, or a post for a dead peer.
    Closed,
}

#[derive(Default)]
pub(super) struct Peer {
    pass: Option<Pass>,
    pub outbox: Outbox,
    pub order: Order,
    /// The frames whose posts are pending.
    pub frames: usize,
    pub heard: u64,
    /// Whether a copy has completed since the peer last confirmed what it had been sent.
    pub has_copied: bool,
    /// Whether it is to be woken once the outbox has gone.
    pub owes_wake: bool,
    /// When the link failed.
    pub failed_at: Option<Duration>,
    /// Whether the peer's frames are dropped, after a malformed one or once the loss has been reported.
    pub is_muted: bool,
    /// Whether the peer is known to have died, so that its posts are not waited for.
    pub is_dead: bool,
    /// The copies that have ended since the failure. They are reported with the loss.
    pub flushed: Vec<WorkId>,
}

/// The frame whose packets are being handed out.
pub(super) struct Arrival<R> {
    pub from: Rank,
    pub rest: Region<'static>,
    /// The receive buffer that holds the frame. `None` for a frame that had come early, and was copied.
    pub buffer: Option<Local<R>>,
}

/// A transport over a fabric.
pub struct Rdma<F: Fabric> {
    /// It is dropped before the memory that its posts use.
    pub(super) fabric: F,
    pub(super) limits: Limits,
    pub(super) book: AddressBook,
    pub(super) attributes: Attributes,
    pub(super) peers: FxHashMap<Rank, Peer>,
    pub(super) posts: Slab<(Purpose, Local<F::Registration>)>,
    /// How many of `posts` are frames or copies, and how many are sinks whose payloads are coming.
    pub(super) outgoing: usize,
    pub(super) expected: usize,
    /// The post of each open sink.
    pub(super) sinks: FxHashMap<u32, usize>,
    /// The free send buffers, and the receive buffers that have yet to be posted.
    pub(super) free: Vec<Local<F::Registration>>,
    pub(super) unposted: Vec<Local<F::Registration>>,
    /// Holds a frame that had come early, while its packets are handed out.
    pub(super) spare: Region<'static>,
    pub(super) arrival: Option<Arrival<F::Registration>>,
    /// The peers for which packets or a receipt wait to be sent.
    pub(super) flushing: FxHashSet<Rank>,
    /// The peers whose packets are deferred.
    pub(super) deferred: FxHashSet<Rank>,
    pub(super) failures: Failures,
    pub(super) registrations: Registrations<F::Registration>,
    /// The memory that peers may access. The same memory has the same key.
    pub(super) exposed: FxHashMap<Key, Vec<Rc<F::Registration>>>,
    pub(super) polls: u32,
    pub(super) steps: u32,
    /// The value of `steps` when a poll last found nothing.
    pub(super) idle_at: u32,
}

impl<F: Fabric> Rdma<F> {
    pub fn open(
        fabric: F,
        book: AddressBook,
        limits: Limits,
        attributes: Attributes,
        failures: Failures,
    ) -> Result<Self, String> {
        let mut it = Self {
            spare: os::lasting_pages(limits.frame).map_err(|error| error.to_string())?,
            registrations: Registrations::new(!limits.has_cache, book.place_on_host().1),
            fabric,
            limits,
            book,
            attributes,
            peers: FxHashMap::default(),
            posts: Slab::new(),
            outgoing: 0,
            expected: 0,
            sinks: FxHashMap::default(),
            free: Vec::new(),
            unposted: Vec::new(),
            arrival: None,
            flushing: FxHashSet::default(),
            deferred: FxHashSet::default(),
            failures,
            exposed: FxHashMap::default(),
            polls: 0,
            steps: 0,
            idle_at: 0,
        };
        it.unposted = it.new_buffers(it.limits.receives)?;
        it.free = it.new_buffers(BATCH)?;
        it.post_receives();
        Ok(it)
    }

    fn new_buffers(&mut self, count: usize) -> Result<Vec<Local<F::Registration>>, String> {
        let (each, stride) = (self.limits.frame, self.limits.frame.next_multiple_of(64));
        let memory = os::lasting_pages(count * stride).map_err(|error| error.to_string())?;
        let mut registration = None;
        if self.limits.registers {
            let registered = self.fabric.register(memory, None, Access::Buffers);
            registration = Some(Rc::new(registered.map_err(|cause| format!("cannot register memory: {cause}"))?));
        }
        Ok((0..count)
            .map(|at| Local { bytes: memory.part(at * stride, each), registration: registration.clone() })
            .collect())
    }

    /// A send buffer. One is always free if nothing is pending.
    pub(super) fn take_buffer(&mut self) -> Option<Local<F::Registration>> {
        if self.free.is_empty() {
            match self.new_buffers(BATCH) {
                Ok(buffers) => self.free = buffers,
                // All that there are belong to pending posts.
                Err(_) => self.limits.posts = self.outgoing,
            }
        }
        self.free.pop()
    }

    pub(super) fn post_receives(&mut self) {
        while let Some(buffer) = self.unposted.pop() {
            match self.fabric.post(self.posts.vacant_key(), Work::Receive, &buffer, self.limits.frame) {
                Posted::Pending => drop(self.posts.insert((Purpose::Receive, buffer))),
                Posted::Failed(cause) => return self.fail_network(cause),
                _ => return self.unposted.push(buffer),
            }
        }
    }

    #[inline]
    pub(super) fn peer(&mut self, rank: Rank) -> &mut Peer {
        self.peers.entry(rank).or_default()
    }

    /// The pass for `to`. `None` if no more posts may be made now, or if the link has failed.
    #[inline]
    pub(super) fn admit_post(&mut self, to: Rank) -> Option<Pass> {
        let peer = self.peers.entry(to).or_default();
        if peer.failed_at.is_some() || self.outgoing >= self.limits.posts {
            return None;
        }
        if peer.pass.is_none() {
            match self.fabric.reach(to) {
                Ok(pass) => peer.pass = Some(pass),
                Err(cause) => {
                    self.fail(to, cause);
                    return None;
                }
            }
        }
        peer.pass
    }

    #[cold]
    pub(super) fn fail(&mut self, rank: Rank, cause: impl Display) {
        self.failures.add_link(rank, self.fabric.name(), cause);
        self.flushing.remove(&rank);
        let peer = self.peer(rank);
        peer.outbox = Outbox::default();
        if peer.failed_at.is_none() {
            peer.failed_at = Some(os::now());
            self.fabric.disconnect(rank);
        }
    }

    /// Records an error that belongs to no peer.
    #[cold]
    pub(super) fn fail_network(&mut self, cause: impl Display) {
        self.failures.add_network(format_args!("a link over {} has failed: {cause}", self.fabric.name()));
    }
}
