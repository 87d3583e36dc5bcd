//! What a transport offers: a few operations that never block. Matching and protocols live above.

use std::any::Any;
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
    /// Only within a node. A network has sinks instead.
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
    /// The last event of its peer: its packets have all come.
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
    /// The posts for the peer that have ended without their data.
    pub posts: Vec<WorkId>,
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
    /// The shortest payload, read or write that beats packets, and the longest that is possible.
    pub min_copy: usize,
    pub max_copy: usize,
    /// How much of a long message one read or write should move, since other work waits for it.
    pub copy_step: usize,
    /// Whether a receiver can read a message from its sender's memory.
    pub reads: bool,
    /// Whether peers can access memory while its owner's CPUs do nothing. All ranks of a job get the same answer.
    pub windows: bool,
    pub atomics: Atomics,
    /// Whether payloads and sinks of at least `min_copy` bytes may be in a GPU's memory.
    pub takes_device_memory: bool,
    /// How soon a peer that polls has answered a short packet, in all but rare cases.
    pub round_trip: Duration,
    /// Descriptors that become readable when a sleeping waiter should poll, and when the progress thread should. `None`
    /// if the transport notifies the rank's own eventcounts.
    pub wake_fds: Option<[Arc<OwnedFd>; 2]>,
    /// Set if the transport moves only when it is polled, and either has no wake-up descriptors or makes both readable
    /// for every packet.
    pub poll_backoff: Option<Arc<PollBackoff>>,
}

/// What a network device has carried.
#[derive(Clone, Default)]
pub struct Traffic {
    pub device: String,
    pub is_tcp: bool,
    pub sent: u64,
    pub received: u64,
    /// The bytes among those that have gone as payloads, reads and writes, and not in packets.
    pub direct: u64,
    /// How often the program's memory has been registered.
    pub registrations: u64,
    /// The most connections that have been open at once, where they are limited.
    pub connections: u64,
}

impl Traffic {
    #[inline]
    pub(super) fn note_sent(&mut self, len: usize, is_direct: bool) {
        self.sent += len as u64;
        self.direct += if is_direct { len as u64 } else { 0 };
    }

    #[inline]
    pub(super) fn note_received(&mut self, len: usize, is_direct: bool) {
        self.received += len as u64;
        self.direct += if is_direct { len as u64 } else { 0 };
    }
}

/// What a transport is in the middle of, apart from pending posts.
#[derive(Clone, Copy)]
pub struct Status {
    /// Something is half done, or a lost link has yet to be reported. A thread that leaves must see that polling goes on.
    pub busy: bool,
    /// Events have been read from the network, and `poll` has yet to return them.
    pub has_events: bool,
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
/// write or an atomic by itself, if it has to. It refuses what it does not implement.
pub trait Transport: Any {
    fn attributes(&self) -> &Attributes;

    /// Copies the packet out, so it answers only [`Post::Done`] or [`Post::NoRoom`].
    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post;

    /// Opens `into` as a sink for one payload of at most its length, and returns the key that `from` needs. Once that is
    /// there, the sink closes and a [`super::Placed`] packet comes, in no order with other packets. No two open sinks
    /// share a `number`.
    fn open_sink(&mut self, _from: Rank, _number: u32, _into: Region<'static>) -> Option<Key> {
        None
    }

    /// Says that a sink's payload is on its way. Some networks must then be polled often.
    fn expect_payload(&mut self, _sink: u32) {}

    /// Closes a sink, if it is open. Its peer must be lost, or be known to send nothing to it.
    fn close_sink(&mut self, _number: u32) {}

    /// Sends `from` to a peer's sink. It needs nothing of the peer's program, and no packet waits behind it.
    fn send_payload(&mut self, _to: Rank, _key: &Key, _from: Region<'static>, _id: WorkId) -> Post {
        Post::Refused
    }

    fn read(&mut self, _from: Remote, _into: Region<'static>, _id: WorkId) -> Post {
        Post::Refused
    }

    /// Writes to a peer's memory. The bytes are there at the completion.
    fn write(&mut self, _to: Remote, _from: Region<'static>, _id: WorkId) -> Post {
        Post::Refused
    }

    /// Applies an atomic to a peer's word, and stores the old value in the 8 bytes of `fetched`.
    fn atomic(&mut self, _at: Remote, _atomic: Atomic, _fetched: Region<'static>, _id: WorkId) -> Post {
        Post::Refused
    }

    /// Opens a region to peers until [`Self::deregister`]. `None` if that is not possible, or not worth it.
    fn register(&mut self, _region: Region<'static>, _rights: Rights) -> Option<Key> {
        None
    }

    /// Ends the use of a key. Free the memory only once the peer has said that it is done, or its link is lost.
    fn deregister(&mut self, _key: &Key) {}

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

    fn traffic(&self) -> Vec<Traffic> {
        Vec::new()
    }

    /// Whether packets that `send` has taken could be lost if this process exited now. If so, it asks their receivers
    /// to confirm them. No wake-up descriptor announces that this has become false.
    fn is_delivering(&mut self) -> bool {
        self.status().unsent
    }

    /// Whether `peer` answers while its program is outside MPI. That may take a request to the launcher.
    fn has_progress_thread(&self, _peer: Rank) -> bool {
        true
    }

    /// Fails the link to `peer`.
    fn give_up(&mut self, _peer: Rank, _cause: &str) {}

    /// Whether the link to `peer` has been reported as lost.
    fn has_left(&self, _peer: Rank) -> bool {
        false
    }

    /// Gives up the link to a peer that has died. True if its loss is yet to be reported.
    fn cut(&mut self, _peer: Rank) -> bool {
        false
    }

    /// Frees what is held for `peer`.
    fn forget(&mut self, _peer: Rank) {}

    /// Tells the peers that this process ends in good order. Call it last, once nothing is being delivered.
    fn say_goodbye(&mut self) {}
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
