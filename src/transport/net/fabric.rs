//! What is particular to verbs or to libfabric: connecting, registering, posting and polling.

use std::io;
use std::rc::Rc;

use super::address::Pass;
use crate::bootstrap::Rank;
use crate::os::Region;
use crate::transport::interface::{Atomic, Key, Remote, Traffic};

/// What memory is registered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Our own buffers, which no peer names.
    Buffers,
    /// The bytes of a message or a put, which may be read-only.
    Source,
    /// Memory that receives, and so can serve as a source too.
    Sink,
    Window,
}

/// Memory of this rank, with a registration that covers it if the fabric needs one.
pub struct Local<R> {
    pub bytes: Region<'static>,
    pub registration: Option<Rc<R>>,
}

#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// Room for any peer's frame.
    Receive,
    Frame(Rank),
    /// All the bytes for the sink that has this key.
    Payload(Rank, &'a Key),
    Read(Remote<'a>),
    /// It completes when the bytes are in the peer's memory.
    Write(Remote<'a>),
    /// The local memory has three words, and the first gets the old value.
    Atomic(Remote<'a>, Atomic),
}

impl Work<'_> {
    #[inline]
    pub fn peer(self) -> Option<Rank> {
        match self {
            Self::Receive => None,
            Self::Frame(to) | Self::Payload(to, _) => Some(to),
            Self::Read(at) | Self::Write(at) | Self::Atomic(at, _) => Some(at.peer),
        }
    }
}

impl Traffic {
    #[inline]
    pub fn note_post(&mut self, work: Work, len: usize) {
        match work {
            Work::Receive => {}
            Work::Read(_) | Work::Atomic(..) => self.note_received(len, matches!(work, Work::Read(_))),
            Work::Frame(_) | Work::Payload(..) | Work::Write(_) => self.note_sent(len, !matches!(work, Work::Frame(_))),
        }
    }
}

pub enum Posted {
    /// An [`Outcome`] will follow.
    Pending,
    /// A frame whose bytes have been copied out, and that has no outcome.
    Injected,
    NoRoom,
    /// The key is none of this fabric's.
    Refused,
    /// The link has failed for this cause.
    Failed(String),
}

pub enum Outcome {
    /// The number of a post, and the bytes that it has received.
    Done(usize, usize),
    Cancelled(usize),
    Failed(usize, String),
    /// A post has failed that names no peer, such as an injected frame.
    Orphaned(String),
    /// A failure that belongs to no post: of the link to a peer, or of the whole network.
    Broken(Option<Rank>, String),
}

pub struct Limits {
    /// The length of a frame, and how many receives to keep posted.
    pub frame: usize,
    pub receives: usize,
    /// The most other posts that may be pending, and the most sinks that may be open.
    pub posts: usize,
    pub sinks: usize,
    /// Whether local memory must be registered.
    pub registers: bool,
    /// Whether the fabric keeps registrations by itself, so that asking for one again is cheap.
    pub has_cache: bool,
}

/// Reliable messages in any order, and access to registered memory. The caller numbers its posts from 0, and no two
/// that are pending share a number.
pub trait Fabric: 'static {
    /// Dropping it deregisters the memory.
    type Registration: 'static;

    /// The devices and the transport, for people to read.
    fn name(&self) -> String;

    /// Prepares for posts to `peer`. An error is the cause of its link's failure.
    fn reach(&mut self, peer: Rank) -> Result<Pass, String>;

    /// The way to `peer`, for people to read. `None` if there is none.
    fn route(&self, peer: Rank) -> crate::error::Result<Option<String>>;

    /// `gpu` is the number of the GPU that has the memory. It is `None` unless the transport takes device memory.
    fn register(
        &mut self,
        memory: Region<'static>,
        gpu: Option<usize>,
        access: Access,
    ) -> io::Result<Self::Registration>;

    /// The key by which peers read or write `memory`, which lies within `registration`.
    fn key(&self, registration: &Self::Registration, memory: Region) -> Key;

    /// Posts `work` on the first `len` bytes of `local`.
    fn post(&mut self, number: usize, work: Work, local: &Local<Self::Registration>, len: usize) -> Posted;

    /// Posts room for one payload from a peer. Returns its key, or `None` if there is no room for the post.
    fn open_sink(&mut self, number: usize, from: Rank, local: &Local<Self::Registration>) -> Option<Key>;

    /// Withdraws the post of a sink. It still ends with an outcome.
    fn cancel(&mut self, number: usize);

    fn poll(&mut self) -> Option<Outcome>;

    /// True if the wake-up descriptors will announce new work.
    fn arm(&mut self) -> bool;

    /// Makes the progress thread of `peer` handle all that has been posted for it.
    fn wake(&mut self, peer: Rank);

    /// Whether outcomes have been read ahead.
    fn has_outcomes(&self) -> bool;

    /// Whether polling must go on though nothing is pending.
    fn is_busy(&self) -> bool {
        false
    }

    /// Whether something is under way that no descriptor will announce.
    fn needs_polling(&self, has_posts: bool) -> bool;

    /// Ends the posts for a peer whose link has failed, as far as that is possible.
    fn disconnect(&mut self, peer: Rank);

    /// Frees what is held for a peer that has been disconnected.
    fn forget(&mut self, peer: Rank);

    fn traffic(&self) -> Vec<Traffic>;
}
