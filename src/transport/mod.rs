//! Moving packets between ranks. A transport offers a few primitives and never blocks; protocols live above.

#[macro_use]
mod packet;

mod links;
pub mod select;
pub mod shm;
mod tcp;
#[cfg(feature = "verbs")]
mod verbs;

use std::os::fd::OwnedFd;
use std::sync::Arc;

pub use links::Links;
#[cfg(test)]
use packet::Numbered;
pub use packet::{Field, Header, Layout, MAY_COALESCE, MIN_PAYLOAD, Packet, Payload};
pub use shm::ENDPOINTS;

pub use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::Region;

/// What lets one peer read or write a stretch of this rank's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    /// Never 0.
    pub address: u64,
    pub token: u32,
}

impl Key {
    pub fn to_words(key: Option<Self>) -> [u64; 2] {
        key.map_or([0; 2], |key| [key.address, key.token.into()])
    }

    pub fn from_words([address, token]: [u64; 2]) -> Option<Self> {
        (address != 0).then_some(Self { address, token: token as u32 })
    }
}

/// The outcome of a remote read or write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moved {
    /// So many bytes from the start are done. Packets sent from now on arrive after them.
    Bytes(usize),
    /// Under way. Repeat the same call, and start no other of its kind with this peer, until it is done.
    Pending,
    /// Use packets.
    Refused,
}

/// The packets from one rank to another arrive once each, and in order. A link that fails ends the job.
pub trait Transport {
    /// The transport and device that reach `peer`, for people to read.
    fn route(&self, peer: Rank) -> String;

    /// Whether there is a way to `peer`. It is asked at start-up, for a few peers.
    fn can_reach(&mut self, _peer: Rank, _same_settings: bool) -> Result<bool> {
        Ok(true)
    }

    /// The most that one packet should carry of `total` bytes for `to`. It is at least [`MIN_PAYLOAD`].
    fn piece(&self, to: Rank, total: usize) -> usize;

    /// Copies the packet out, or returns false if there is no room.
    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> bool;

    /// The next packet. Call [`Self::release`] before asking for another.
    fn next(&mut self) -> Option<Packet>;

    fn release(&mut self);

    /// Whether something is half done that no doorbell will announce, so that polling must go on.
    fn is_busy(&self) -> bool;

    /// Whether packets that `send` has taken need more polls to leave.
    fn has_unsent(&self) -> bool {
        false
    }

    /// Whether bytes have moved since the last call without making a packet.
    fn has_progressed(&mut self) -> bool {
        false
    }

    /// Whether `peer` is in a wait, and so polls or wakes for any packet. `None` if the transport cannot see that.
    fn is_waiting(&self, _peer: Rank) -> Option<bool> {
        None
    }

    /// Whether bytes have come from `peer` since the last call, where [`Self::is_waiting`] cannot tell.
    fn has_heard(&mut self, _peer: Rank) -> bool {
        false
    }

    /// Whether `peer` is known to have handled all that was sent to it.
    fn has_consumed(&self, _peer: Rank) -> bool {
        false
    }

    /// Makes the helper of `peer` handle all that was sent to it.
    fn wake(&mut self, peer: Rank);

    /// Descriptors that become readable when a sleeping waiter should poll, and when the helper should.
    fn doorbells(&self) -> Option<[Arc<OwnedFd>; 2]> {
        None
    }

    /// Prepares the doorbells for a sleep. The caller polls once more afterwards.
    fn arm(&mut self) {}

    /// Lets `peer` write `region`, or read it, until [`Self::withdraw`].
    fn expose(&mut self, peer: Rank, region: Region, writable: bool) -> Option<Key>;

    fn withdraw(&mut self, _key: Key) {}

    fn read(&mut self, _from: Rank, _key: Key, _offset: usize, _into: Region) -> Moved {
        Moved::Refused
    }

    fn write(&mut self, to: Rank, key: Key, offset: usize, from: Region) -> Moved;

    /// Whether peers can access a window while its owner's CPUs do nothing. All ranks get the same answer.
    fn offers_windows(&self) -> bool {
        false
    }

    /// Lets all peers read and write `region`, until [`Self::withdraw`].
    fn expose_window(&mut self, _region: Region) -> Option<Key> {
        None
    }

    /// Starts to write `local` to a window, or to read it from there. False if that is not possible now.
    /// Packets sent from now on arrive after what is written.
    fn start_access(&mut self, _peer: Rank, _key: Key, _offset: usize, _local: Region, _writes: bool) -> bool {
        false
    }

    /// Whether an access to `peer` still uses its memory here.
    fn is_accessing(&self, _peer: Rank) -> bool {
        false
    }

    /// The bytes sent and received, for each network device.
    fn traffic(&self) -> Vec<(String, u64, u64)> {
        Vec::new()
    }
}
