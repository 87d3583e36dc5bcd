//! An inter-node or inter-job transport, and its pending posts.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::interface::{Atomic, Attributes, Direction, Event, Lost, Post, Remote, Transport, WorkId};
use super::ofi::Ofi;
use super::packet::Packet;
#[cfg(all(test, not(loom)))]
use super::sim::Sim;
use super::tcp::Tcp;
#[cfg(feature = "verbs")]
use super::verbs::Rails;
use crate::bootstrap::Rank;
use crate::os::Region;

/// Every transport between nodes.
pub enum Driver {
    Tcp(Box<Tcp>),
    Ofi(Box<Ofi>),
    #[cfg(feature = "verbs")]
    Verbs(Box<Rails>),
    #[cfg(all(test, not(loom)))]
    Sim(Box<Sim>),
}

/// Evaluates `$call` with `$it` bound to the transport under its own type.
macro_rules! dispatch {
    ($driver:expr, $it:ident => $call:expr) => {
        match $driver {
            $crate::transport::network::Driver::Tcp($it) => $call,
            $crate::transport::network::Driver::Ofi($it) => $call,
            #[cfg(feature = "verbs")]
            $crate::transport::network::Driver::Verbs($it) => $call,
            #[cfg(all(test, not(loom)))]
            $crate::transport::network::Driver::Sim($it) => $call,
        }
    };
}

pub(super) use dispatch;

/// A post that was pending.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    /// Pending, and its owner will ask for it with [`Network::take_completion`].
    Awaited,
    Complete,
    /// An access to a window of this peer, which is only counted.
    Access(Rank),
}

pub struct Network {
    pub(super) driver: Driver,
    work: Slab<Work>,
    /// The number of pending window accesses for each peer that has any.
    accesses: FxHashMap<Rank, u32>,
    /// The transport's `Status::steps` at the last call of [`Self::has_progressed`].
    steps: u32,
    /// The links that have ended, until the layer above takes them.
    pub(super) lost: Vec<Lost>,
}

impl Network {
    pub fn new(driver: Driver) -> Self {
        Self { driver, work: Slab::new(), accesses: FxHashMap::default(), steps: 0, lost: Vec::new() }
    }

    /// The transport as a trait object, for calls that are not worth a static dispatch.
    pub fn transport(&mut self) -> &mut dyn Transport {
        dispatch!(&mut self.driver, it => &mut **it)
    }

    pub fn attributes(&self) -> &Attributes {
        dispatch!(&self.driver, it => it.attributes())
    }

    pub fn wake_fds(&self) -> Option<[Arc<OwnedFd>; 2]> {
        self.attributes().wake_fds.clone()
    }

    pub fn is_tcp(&self) -> bool {
        matches!(self.driver, Driver::Tcp(_))
    }

    pub fn traffic(&self) -> Vec<(String, u64, u64)> {
        dispatch!(&self.driver, it => it.traffic())
    }

    /// Whether work has been done since the last call that made no packet.
    pub fn has_progressed(&mut self) -> bool {
        let steps = dispatch!(&self.driver, it => it.status().steps);
        std::mem::replace(&mut self.steps, steps) != steps
    }

    /// Whether polling must go on, though no protocol waits for anything.
    #[inline(never)]
    pub fn is_busy(&self) -> bool {
        dispatch!(&self.driver, it => it.status().busy) || !self.accesses.is_empty() || !self.lost.is_empty()
    }

    /// Whether a waiter's sleep needs a timeout. See [`super::Status::needs_polling`] for when to ask.
    pub fn needs_polling(&self) -> bool {
        dispatch!(&self.driver, it => it.status().needs_polling) || !self.lost.is_empty()
    }

    /// Whether packets that `send` has taken could be lost if this process exited now. If so, it asks their receivers
    /// to confirm them. No wake-up descriptor announces that this has become false.
    pub(super) fn is_delivering(&mut self) -> bool {
        match &mut self.driver {
            Driver::Tcp(tcp) => tcp.is_delivering(),
            Driver::Ofi(ofi) => ofi.is_delivering(),
            #[cfg(feature = "verbs")]
            Driver::Verbs(rails) => rails.is_delivering(),
            #[cfg(all(test, not(loom)))]
            Driver::Sim(sim) => sim.status().unsent,
        }
    }

    pub fn has_unsent(&self) -> bool {
        dispatch!(&self.driver, it => it.status().unsent)
    }

    pub(super) fn is_accessing(&self, peer: Rank) -> bool {
        self.accesses.contains_key(&peer) || self.is_losing(peer)
    }

    /// Whether the layer above has yet to learn that the link to `peer` is lost.
    fn is_losing(&self, peer: Rank) -> bool {
        self.lost.iter().any(|lost| lost.peer == Some(peer))
    }

    /// Makes a post with a free id, and remembers it as `work` if it is pending.
    pub(super) fn post(&mut self, work: Work, post: impl FnOnce(&mut dyn Transport, WorkId) -> Post) -> Post {
        let id = WorkId(self.work.vacant_key() as u32);
        let post = post(self.transport(), id);
        if post == Post::Pending(id) {
            self.work.insert(work);
            if let Work::Access(peer) = work {
                *self.accesses.entry(peer).or_default() += 1;
            }
        }
        post
    }

    /// Starts a copy to or from a window, which `Links::is_accessing` follows.
    pub fn access(&mut self, direction: Direction, remote: Remote, local: Region<'static>) -> Post {
        if local.len() > self.attributes().max_copy {
            return Post::Refused;
        }
        self.post(Work::Access(remote.peer), |transport, id| direction.post(transport, remote, local, id))
    }

    /// Starts an atomic operation. If it is pending, follow it with [`Self::take_completion`].
    pub fn atomic(&mut self, at: Remote, atomic: Atomic, fetched: Region<'static>) -> Post {
        self.post(Work::Awaited, |transport, id| transport.atomic(at, atomic, fetched, id))
    }

    /// Whether an awaited post has completed. If so, its id is free.
    ///
    /// The posts of a lost link complete without their data. So none counts until the layer above has taken the loss.
    pub fn take_completion(&mut self, id: WorkId) -> bool {
        self.lost.is_empty()
            && self.work[id.0 as usize] == Work::Complete
            && self.work.try_remove(id.0 as usize).is_some()
    }

    /// The next packet. Other events are noted on the way.
    #[inline]
    pub(super) fn next(&mut self) -> Option<Packet<'static>> {
        loop {
            match dispatch!(&mut self.driver, it => it.poll())? {
                Event::Packet(packet) => return Some(packet),
                Event::Completion(id) => self.complete(id),
                Event::Lost(lost) => self.lost.push(*lost),
            }
        }
    }

    fn complete(&mut self, WorkId(id): WorkId) {
        if let Work::Access(peer) = std::mem::replace(&mut self.work[id as usize], Work::Complete) {
            self.work.remove(id as usize);
            let left = self.accesses.remove(&peer).expect("counted") - 1;
            if left > 0 {
                self.accesses.insert(peer, left);
            }
        }
    }
}
