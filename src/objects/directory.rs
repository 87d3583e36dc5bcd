//! Facts about objects that are read without a lock: by many threads at once, in a signal handler, in a forked child.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use std::collections::BTreeMap;
use std::sync::{Arc, RwLock};

use once_cell::sync::OnceCell;

use crate::handle::{Handle, MAX_OBJECTS, Request, kind};
use crate::p2p::partitions::Marks;

/// The entries of the first chunk. Each further one has twice as many as the one before.
const FIRST: usize = 256;

struct Entry<const N: usize> {
    /// The bits of its handle, or 0.
    handle: AtomicU32,
    facts: [AtomicUsize; N],
}

/// `N` words for each handle. Entries never move, so a reader needs no protection from a writer.
pub struct Facts<K, const N: usize>(
    [OnceCell<Box<[Entry<N>]>>; (MAX_OBJECTS / FIRST).ilog2() as usize + 1],
    PhantomData<Handle<K>>,
);

#[inline(always)]
fn locate(index: usize) -> (usize, usize) {
    let chunk = (index / FIRST + 1).ilog2() as usize;
    (chunk, index + FIRST - (FIRST << chunk))
}

impl<K, const N: usize> Facts<K, N> {
    const fn new() -> Self {
        Self([const { OnceCell::new() }; _], PhantomData)
    }

    fn entry(&self, handle: Handle<K>) -> &Entry<N> {
        let (chunk, at) = locate(handle.index());
        let blank = |_| Entry { handle: 0.into(), facts: [0; N].map(AtomicUsize::new) };
        &self.0[chunk].get_or_init(|| (0..FIRST << chunk).map(blank).collect())[at]
    }

    pub fn publish(&self, handle: Handle<K>, facts: [usize; N]) {
        let entry = self.entry(handle);
        entry.facts.iter().zip(facts).for_each(|(place, fact)| place.store(fact, Relaxed));
        entry.handle.store(handle.bits(), Release);
    }

    pub fn withdraw(&self, handle: Handle<K>) {
        self.entry(handle).handle.store(0, Relaxed);
    }

    #[inline(always)]
    pub fn find(&self, handle: Handle<K>) -> Option<[usize; N]> {
        let (chunk, at) = if handle.index() < FIRST { (0, handle.index()) } else { locate(handle.index()) };
        let entry = self.0[chunk].get()?.get(at)?;
        (handle.bits() != 0 && entry.handle.load(Acquire) == handle.bits())
            .then(|| entry.facts.each_ref().map(|fact| fact.load(Relaxed)))
    }
}

pub struct Directory {
    /// The marks of each partitioned send. Only making and freeing one takes the lock for writing.
    pub marks: RwLock<BTreeMap<Request, Arc<Marks>>>,
    /// Each communicator's endpoint, rank and size.
    pub comms: Facts<kind::Comm, 3>,
    /// Each window's endpoint.
    pub windows: Facts<kind::Window, 1>,
    pub files: Facts<kind::File, 1>,
    /// The address and the size of a derived datatype.
    pub types: Facts<kind::Datatype, 2>,
}

impl Directory {
    pub const fn empty() -> Self {
        Self {
            marks: RwLock::new(BTreeMap::new()),
            comms: Facts::new(),
            windows: Facts::new(),
            files: Facts::new(),
            types: Facts::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_index_has_an_entry_of_its_own() {
        let facts = Facts::<kind::Comm, 1>::new();
        let indices = [1, FIRST - 1, FIRST, 3 * FIRST - 1, 3 * FIRST, 100_000];
        indices.iter().for_each(|&index| facts.publish(Handle::new(index, 3), [index]));
        assert!(indices.iter().all(|&index| facts.find(Handle::new(index, 3)) == Some([index])));
        facts.withdraw(Handle::new(1, 3));
        let absent = [Handle::new(1, 3), Handle::new(FIRST, 4), Handle::NULL, Handle::new(MAX_OBJECTS - 1, 0)];
        assert_eq!(absent.map(|handle| facts.find(handle)), [None; 4]);
    }
}
