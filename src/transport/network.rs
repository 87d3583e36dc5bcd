//! An inter-node or inter-job transport, and its pending posts.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::interface::{Atomic, Attributes, Direction, Event, Lost, Post, Remote, Transport, WorkId};
use super::packet::{Notice, Packet};
use crate::bootstrap::Rank;
use crate::os::Region;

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
    pub transport: Box<dyn Transport>,
    work: Slab<Work>,
    /// The number of pending window accesses for each peer that has any.
    accesses: FxHashMap<Rank, u32>,
    /// The transport's `Status::steps` at the last call of [`Self::has_progressed`].
    steps: u32,
    /// The links that have ended, until the layer above takes them.
    pub(super) lost: Vec<Lost>,
}

impl Network {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self { transport, work: Slab::new(), accesses: FxHashMap::default(), steps: 0, lost: Vec::new() }
    }

    pub fn attributes(&self) -> &Attributes {
        self.transport.attributes()
    }

    pub fn wake_fds(&self) -> Option<[Arc<OwnedFd>; 2]> {
        self.attributes().wake_fds.clone()
    }

    /// Whether work has been done since the last call that made no packet.
    pub fn has_progressed(&mut self) -> bool {
        let steps = self.transport.status().steps;
        std::mem::replace(&mut self.steps, steps) != steps
    }

    /// Whether polling must go on, though no protocol waits for anything.
    pub fn is_busy(&self) -> bool {
        self.transport.status().busy || !self.accesses.is_empty() || !self.lost.is_empty()
    }

    /// Whether a waiter's sleep needs a timeout. See [`super::Status::needs_polling`] for when to ask.
    pub fn needs_polling(&self) -> bool {
        self.transport.status().needs_polling || !self.lost.is_empty()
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
        let post = post(&mut *self.transport, id);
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
            match self.transport.poll()? {
                Event::Packet(packet) if packet.header.kind() == Notice::KIND => self.transport.release(),
                Event::Packet(packet) => return Some(packet),
                Event::Completion(id) => self.complete(id),
                Event::Lost(lost) => {
                    lost.posts.iter().for_each(|&id| self.complete(id));
                    self.lost.push(*lost);
                }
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
