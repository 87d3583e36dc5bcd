//! A libfabric endpoint as a fabric. Frames have one tag, and each sink a tag of its own.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::declared::{FI_HMEM, FI_MR_LOCAL, FI_RMA};
use super::domain::{Domain, Registration};
use super::endpoint::{Call, Endpoint, Target};
use super::library::Offer;
use crate::bootstrap::Rank;
use crate::error::{Context, Result};
use crate::os::{self, Region};
use crate::transport::interface::{Atomics, Attributes, Key, NETWORK_ROUND_TRIP, Remote, Traffic, Transport};
use crate::transport::net::{
    Access, AddressBook, Fabric, Failures, Limits, LinkTimeout, Local, Outcome, Pass, Posted, Rdma, Work, frame_for,
};
use crate::transport::packet::MIN_PAYLOAD;

/// Two frames carry 64 KiB over `tcp` in two thirds of the time that one takes, or four.
const LONGEST_FRAME: usize = frame_for(48 << 10);
/// The posted receives for frames. A provider buffers those that come beyond them.
const RECEIVES: usize = 16;
/// The most other posts, and the most sinks.
const POSTS: usize = 256;
const FRAME_TAG: u64 = 0;

struct Peer {
    address: u64,
    has_progress_thread: bool,
    /// Whether the provider has ever taken a post for it.
    is_reached: bool,
}

struct Ofi {
    endpoint: Endpoint,
    book: AddressBook,
    /// The provider and its format of addresses, which peers must have too.
    kind: String,
    peers: FxHashMap<Rank, Peer>,
    /// The peers for which the provider has refused every post since some time.
    stuck: FxHashMap<Rank, Duration>,
    /// The tag of the last sink. The first is random, so that no other process can guess them.
    tag: u64,
    /// For each post that is a receive, whether it is a sink. Only receives have a length when they complete.
    receives: Vec<Option<bool>>,
    traffic: Traffic,
}

/// `job` is a key of 16 bytes that all peers share.
pub fn open(book: AddressBook, mut offer: Offer, job: &[u8]) -> Result<Box<dyn Transport>> {
    if offer.core() == "psm3" {
        offer.authorize(job);
    }
    let setting_up = format!("cannot set up libfabric's {} on {}", offer.provider, offer.device);
    let receives = RECEIVES.min(offer.depths[1]);
    let limits = Limits {
        frame: offer.max_message.min(LONGEST_FRAME),
        receives,
        posts: POSTS.min(offer.depths[0]),
        sinks: POSTS.min(offer.depths[1] - receives),
        registers: offer.memory_mode & FI_MR_LOCAL != 0,
        has_cache: true,
    };
    let domain = Domain::open(offer, book.hosts.size().min(1024), RECEIVES + 2 * POSTS).context(&setting_up)?;
    let (offer, endpoint) = (&domain.offer, Endpoint::new(domain.clone()));
    let kind = format!("{}/{}", offer.provider, offer.address_format);
    let wake_fd = domain.wake_fd.as_ref().map(|it| it.try_clone().map(Arc::new)).transpose().context(&setting_up)?;
    let attributes = Attributes {
        round_trip: NETWORK_ROUND_TRIP,
        address: book.address(&kind, &endpoint.name().context(&setting_up)?),
        max_payload: limits.frame - frame_for(0),
        // A sink takes two more messages, and over sockets each costs as much as a copy of 32 KiB.
        min_copy: if offer.core() == "tcp" { 64 << 10 } else { MIN_PAYLOAD } + 1,
        max_copy: offer.max_message,
        copy_step: offer.max_message,
        reads: false,
        windows: offer.abilities & FI_RMA != 0,
        atomics: if endpoint.has_atomics() { Atomics::EachOther } else { Atomics::None },
        takes_device_memory: offer.abilities & FI_HMEM != 0,
        poll_backoff: Some(Arc::default()),
        wake_fds: wake_fd.map(|wake_fd| [wake_fd.clone(), wake_fd]),
    };
    let traffic = Traffic { device: format!("{}/{}", offer.device, offer.provider), ..Traffic::default() };
    let (peers, stuck, receives) = Default::default();
    let ofi = Ofi { endpoint, book: book.clone(), kind, peers, stuck, tag: os::random() as u64, receives, traffic };
    Ok(Box::new(Rdma::open(ofi, book, limits, attributes, Failures::new()?).context(&setting_up)?))
}

impl Ofi {
    fn offer(&self) -> &Offer {
        &self.endpoint.domain.offer
    }

    /// The call that does `work` for the `peer` at this address. `None` if its key is not ours.
    #[inline]
    fn call_for(&self, work: Work, peer: u64, len: usize) -> Option<Call> {
        let target = |Remote { key, offset, .. }: Remote| {
            let bytes = key.array::<16>()?;
            let [key, start] = [0, 1].map(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
            Some(Target { peer, key, address: start.wrapping_add(offset as u64) })
        };
        Some(match work {
            Work::Receive => Call::Receive { tag: FRAME_TAG },
            Work::Frame(_) if len <= self.offer().max_inject => Call::Inject { peer, tag: FRAME_TAG },
            Work::Frame(_) => Call::Send { peer, tag: FRAME_TAG },
            Work::Payload(_, key) => Call::Send { peer, tag: u64::from_le_bytes(key.array()?) },
            Work::Read(remote) => Call::Read(target(remote)?),
            Work::Write(remote) => Call::Write(target(remote)?),
            Work::Atomic(remote, atomic) => Call::Atomic(target(remote)?, atomic),
        })
    }

    #[inline]
    fn note_kind(&mut self, number: usize, is_sink: Option<bool>) {
        self.receives.resize(self.receives.len().max(number + 1), None);
        self.receives[number] = is_sink;
    }

    /// A provider may try to connect for ever and only refuse posts, so that counts towards the link's timeout.
    #[cold]
    fn note_refusal(&mut self, to: Rank) -> Posted {
        let now = os::now();
        let since = *self.stuck.entry(to).or_insert(now);
        match LinkTimeout::of(self.book.settings).check(now - since) {
            Err(cause) if self.peers[&to].has_progress_thread => Posted::Failed(cause),
            _ => Posted::NoRoom,
        }
    }
}

impl Fabric for Ofi {
    type Registration = Registration;

    fn name(&self) -> String {
        self.traffic.device.clone()
    }

    fn reach(&mut self, rank: Rank) -> Result<Pass, String> {
        let contact = self.book.contact::<Vec<u8>>(rank, &self.kind)?;
        let (address, has_progress_thread) = (self.endpoint.insert(&contact.place)?, contact.has_progress_thread);
        self.peers.insert(rank, Peer { address, has_progress_thread, is_reached: false });
        Ok(contact.pass)
    }

    fn route(&self, peer: Rank) -> Result<Option<String>> {
        Ok(self.book.find::<Vec<u8>>(peer, &self.kind)?.map(|_| format!("ofi over {}", self.name())))
    }

    fn register(&mut self, memory: Region<'static>, gpu: Option<usize>, access: Access) -> io::Result<Registration> {
        self.traffic.registrations += u64::from(access != Access::Buffers);
        self.endpoint.domain.register(memory, gpu, access)
    }

    fn key(&self, registration: &Registration, memory: Region) -> Key {
        Key::new(registration.expose(memory).map(u64::to_le_bytes).as_flattened()).expect("it has bytes")
    }

    #[inline]
    fn post(&mut self, number: usize, work: Work, local: &Local<Registration>, len: usize) -> Posted {
        let peer = work.peer().and_then(|to| self.peers.get_mut(&to));
        let (address, is_first) =
            peer.map_or((0, false), |it| (it.address, !std::mem::replace(&mut it.is_reached, true)));
        let Some(call) = self.call_for(work, address, len) else { return Posted::Refused };
        let bytes = if matches!(work, Work::Atomic(..)) { local.bytes } else { local.bytes.part(0, len) };
        let mut post = || self.endpoint.post(number, call, bytes, local.registration.as_deref());
        // The first posts connect. `verbs` then waits for the route, and gives up if a signal handler runs.
        match (if is_first { os::with_signals_blocked(post) } else { post() }, work.peer()) {
            (Ok(true), to) => {
                if !self.stuck.is_empty() {
                    self.stuck.retain(|&other, _| Some(other) != to);
                }
                self.note_kind(number, to.is_none().then_some(false));
                self.traffic.note_post(work, len);
                if matches!(call, Call::Inject { .. }) { Posted::Injected } else { Posted::Pending }
            }
            (Ok(false), Some(to)) => {
                self.peers.get_mut(&to).expect("reached").is_reached = !is_first;
                self.note_refusal(to)
            }
            (Ok(false), None) => Posted::NoRoom,
            (Err(cause), _) => Posted::Failed(cause),
        }
    }

    fn open_sink(&mut self, number: usize, _: Rank, local: &Local<Registration>) -> Option<Key> {
        self.tag = (self.tag.wrapping_add(1) & self.offer().tag_mask).max(FRAME_TAG + 1);
        let posted =
            self.endpoint.post(number, Call::Receive { tag: self.tag }, local.bytes, local.registration.as_deref());
        self.note_kind(number, Some(true));
        (posted == Ok(true)).then(|| Key::of(self.tag.to_le_bytes()))
    }

    fn cancel(&mut self, number: usize) {
        self.endpoint.cancel(number);
    }

    #[inline]
    fn poll(&mut self) -> Option<Outcome> {
        let outcome = self.endpoint.poll();
        if let Some(Outcome::Done(number, len)) = outcome
            && let Some(is_sink) = self.receives.get_mut(number).and_then(Option::take)
        {
            self.traffic.note_received(len, is_sink);
        }
        outcome
    }

    fn arm(&mut self) -> bool {
        self.endpoint.arm()
    }

    /// Does nothing, since every frame makes the peer's wake-up descriptor readable.
    fn wake(&mut self, _: Rank) {}

    fn has_outcomes(&self) -> bool {
        self.endpoint.has_outcomes()
    }

    /// Nothing announces that a provider would now take a post, or that one needs more calls to make progress. And the
    /// wait object of `cxi` may miss an event, as `fi_cxi(7)` warns.
    fn needs_polling(&self, has_posts: bool) -> bool {
        has_posts || !self.stuck.is_empty() || self.offer().core() == "cxi"
    }

    /// libfabric has no call that ends the traffic with one peer.
    fn disconnect(&mut self, peer: Rank) {
        self.stuck.remove(&peer);
    }

    fn forget(&mut self, peer: Rank) {
        self.peers.remove(&peer);
    }

    fn traffic(&self) -> Vec<Traffic> {
        vec![self.traffic.clone()]
    }
}
