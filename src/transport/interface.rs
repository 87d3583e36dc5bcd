//! What a transport offers: a few operations that never block. Matching and protocols live above.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::packet::{Header, Packet, Payload};
use super::poll_backoff::PollBackoff;
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::Region;

/// A remote key (rkey): names registered memory to a peer. Only its transport knows what the bytes mean. It is never
/// empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key(SmallVec<[u8; 16]>);

impl Key {
    /// `None` for no bytes.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        (!bytes.is_empty()).then(|| Self(SmallVec::from_slice(bytes)))
    }

    pub fn of<const N: usize>(bytes: [u8; N]) -> Self {
        const { assert!(N > 0) };
        Self(SmallVec::from_slice(&bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The bytes, if there are `N`.
    pub fn array<const N: usize>(&self) -> Option<[u8; N]> {
        self.bytes().try_into().ok()
    }
}

/// A place in a peer's registered memory.
#[derive(Clone, Copy)]
pub struct Remote<'a> {
    pub peer: Rank,
    pub key: &'a Key,
    pub offset: usize,
}

/// What peers may do to registered memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    Read(Rank),
    Write(Rank),
    /// Any peer may read, write and apply atomics. See [`Attributes::windows`].
    Window,
}

/// The caller's number for a post. No two that are pending share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorkId(pub u32);

/// The answer to a post.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Post {
    /// The local memory is the caller's again.
    Done,
    /// The post is in flight, and ends with a completion that has this id. The caller must poll until then.
    Pending(WorkId),
    /// Nothing was done. Poll, and try again.
    NoRoom,
    /// The transport cannot do this, or has done only part of it. Use packets instead.
    Refused,
}

impl Post {
    #[inline(always)]
    pub fn done_if(had_room: bool) -> Self {
        if had_room { Self::Done } else { Self::NoRoom }
    }
}

pub enum Event {
    /// A packet, to be handed back with [`Transport::release`] before the next poll. The payload's memory is never
    /// freed, since its handler goes on using the transport, but after the release it holds other packets.
    Packet(Packet<'static>),
    /// Completions come in any order.
    Completion(WorkId),
    /// The last event of its peer: its packets and the completions of the posts for it have all come.
    Lost(Box<Lost>),
}

/// A link that has ended. From then on packets for its peer are dropped, copies are refused, and the peer reaches no
/// registered memory.
#[derive(Debug)]
pub struct Lost {
    /// `None` if the network itself has failed, or cannot tell which peer has.
    pub peer: Option<Rank>,
    /// The cause as text for the user, which names the device.
    pub cause: String,
    /// True if the peer is known to have ended without finalizing.
    pub has_died: bool,
}

/// An operation on an aligned word of 64 bits, which fetches what the word held.
#[derive(Clone, Copy, Debug)]
pub enum Atomic {
    Add(u64),
    CompareSwap { compare: u64, new: u64 },
}

/// The scope within which a transport's atomics are atomic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Atomics {
    /// The transport has no atomics.
    #[default]
    None,
    EachOther,
    Cpu,
}

/// [`Attributes::round_trip`] of every network.
pub(super) const NETWORK_ROUND_TRIP: Duration = Duration::from_micros(15);

/// What is fixed once a transport is open.
pub struct Attributes {
    /// What peers need to reach this rank. Empty if they need nothing.
    pub address: Vec<u8>,
    /// The longest payload that is always taken. It is at least [`super::MIN_PAYLOAD`].
    pub max_payload: usize,
    /// The shortest read or write that beats packets, and the longest that is possible.
    pub min_copy: usize,
    pub max_copy: usize,
    /// How much of a long message one read or write should move, since other work waits for it.
    pub copy_step: usize,
    /// Whether the transport supports reads.
    pub reads: bool,
    /// Whether peers can access memory while its owner's CPUs do nothing. All ranks of a job get the same answer.
    pub windows: bool,
    pub atomics: Atomics,
    /// How soon a peer that polls has answered a short packet, in all but rare cases.
    pub round_trip: Duration,
    /// Descriptors that become readable when a sleeping waiter should poll, and when the progress thread should. `None`
    /// if the transport notifies the rank's own eventcounts.
    pub wake_fds: Option<[Arc<OwnedFd>; 2]>,
    /// Set if the transport moves only when it is polled, and either has no wake-up descriptors or makes both readable
    /// for every packet.
    pub poll_backoff: Option<Arc<PollBackoff>>,
}

/// What a transport is in the middle of, apart from pending posts.
#[derive(Clone, Copy)]
pub struct Status {
    /// Something is half done, or a lost link has yet to be reported. A thread that leaves must see that polling goes on.
    pub busy: bool,
    /// Something is half done that the waiter's wake-up descriptor will not announce, so a sleep needs a timeout. Ask
    /// last: after [`Transport::arm`], one more poll, and one more try of each post that had found no room.
    pub needs_polling: bool,
    /// Packets that `send` has taken need more polls to leave.
    pub unsent: bool,
    /// A counter that changes when work is done that makes no event.
    pub steps: u32,
}

/// The packets from one rank to another arrive once each, and in order. A link that fails is an [`Event::Lost`].
///
/// A transport learns of a peer when it first sends to it or hears from it. It registers the local side of a read, a
/// write or an atomic by itself, if it has to.
pub trait Transport {
    fn attributes(&self) -> &Attributes;

    /// Copies the packet out, so it answers only [`Post::Done`] or [`Post::NoRoom`].
    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post;

    fn read(&mut self, from: Remote, into: Region<'static>, id: WorkId) -> Post;

    /// Writes `from` to a peer's memory. Packets sent after the completion find the bytes there. For a window, they are
    /// there at the completion itself.
    fn write(&mut self, to: Remote, from: Region<'static>, id: WorkId) -> Post;

    /// Applies `atomic` to a peer's word, and stores the old value in the 8 bytes of `fetched`.
    fn atomic(&mut self, at: Remote, atomic: Atomic, fetched: Region<'static>, id: WorkId) -> Post;

    /// Opens `region` to peers until [`Self::deregister`]. `None` if that is not possible.
    fn register(&mut self, region: Region<'static>, rights: Rights) -> Option<Key>;

    /// Closes a region to peers. A write that has begun to arrive may still finish, so free the memory only once the
    /// peer has said that it is done, or its link is lost.
    fn deregister(&mut self, key: &Key);

    fn poll(&mut self) -> Option<Event>;

    fn release(&mut self);

    /// Makes later arrivals wake a sleeping thread. The caller must poll once more before it sleeps.
    fn arm(&mut self);

    /// Makes the progress thread of `peer` handle all that was sent to it.
    fn wake(&mut self, peer: Rank);

    fn status(&self) -> Status;

    /// A number that changes as `peer` is heard from, or is seen to read.
    fn heard(&self, peer: Rank) -> u64;

    /// The transport and device that reach `peer`, for people to read. `None` if there is no way. With `trusting`, the
    /// two ranks have the same settings, and a way that cannot be checked counts.
    fn route(&self, peer: Rank, trusting: bool) -> Result<Option<String>>;

    /// The bytes sent and received, for each network device.
    fn traffic(&self) -> Vec<(String, u64, u64)>;
}

/// What only the ranks of one node can do. Their reads and writes are never pending.
pub trait Neighbours {
    /// Whether `peer` is in a wait, and so polls or wakes for any packet.
    fn is_waiting(&self, peer: Rank) -> bool;

    /// Whether `peer` has handled all that was sent to it.
    fn has_consumed(&self, peer: Rank) -> bool;

    /// Leaves it to a waiting `peer` to handle all that was sent to it. True if it accepts, and so needs no wake-up.
    fn hand_off(&self, peer: Rank, is_urgent: bool) -> bool;

    /// Makes `peer` notify this endpoint when it has read. True if that had been asked already.
    fn await_room(&self, peer: Rank) -> bool;

    /// Wakes `peer` if it sleeps, after a store to shared memory that it may wait for.
    fn notify(&self, peer: Rank);

    /// A key for another rank's memory from `address` on, which needs no registration by that rank.
    fn key_at(&self, address: u64) -> Key;
}

/// Which way a copy goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    pub(super) fn post(
        self,
        transport: &mut dyn Transport,
        remote: Remote,
        local: Region<'static>,
        id: WorkId,
    ) -> Post {
        match self {
            Self::Read => transport.read(remote, local, id),
            Self::Write => transport.write(remote, local, id),
        }
    }
}
