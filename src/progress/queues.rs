//! Work that waits its turn, first in and first out for each peer.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::transport::Rank;

/// What became of the first item of a peer's queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Done,
    Moved,
    Stuck,
}

pub struct Queues<T> {
    /// None is empty.
    queues: FxHashMap<Rank, VecDeque<T>>,
    /// An emptied queue, kept for its memory.
    spare: VecDeque<T>,
}

impl<T> Default for Queues<T> {
    fn default() -> Self {
        Self { queues: FxHashMap::default(), spare: VecDeque::new() }
    }
}

impl<T> Queues<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    #[inline(always)]
    pub fn has(&self, peer: Rank) -> bool {
        !self.is_empty() && self.queues.contains_key(&peer)
    }

    pub fn push(&mut self, peer: Rank, item: T) {
        self.queues.entry(peer).or_insert_with(|| std::mem::take(&mut self.spare)).push_back(item);
    }

    /// Takes all items of `peer` out.
    pub fn remove(&mut self, peer: Rank) -> VecDeque<T> {
        self.queues.remove(&peer).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, &VecDeque<T>)> {
        self.queues.iter().map(|(peer, queue)| (*peer, queue))
    }

    /// Gives each peer's items a turn, until one is not done. Tells whether anything moved.
    #[inline]
    pub fn serve(&mut self, mut turn: impl FnMut(Rank, &mut T) -> Turn) -> bool {
        let mut moved = false;
        if !self.is_empty() {
            self.queues.retain(|&peer, queue| {
                while let Some(item) = queue.front_mut() {
                    let outcome = turn(peer, item);
                    moved |= outcome != Turn::Stuck;
                    if outcome != Turn::Done {
                        return true;
                    }
                    queue.pop_front();
                }
                self.spare = std::mem::take(queue);
                false
            });
        }
        moved
    }
}
