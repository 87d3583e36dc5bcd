//! Each communicator's rank and size, where they can be read without the library's lock: in a signal handler, in a forked
//! child, and by many threads at once.

use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::table::{MAX_OBJECTS, slot_of};

const CHUNK: usize = 1024;

/// By the handle's slot: the handle, or 0, then the rank and the size.
static CHUNKS: [OnceLock<Box<[[AtomicI32; 3]]>>; MAX_OBJECTS / CHUNK] = [const { OnceLock::new() }; _];

fn entry(handle: i32) -> &'static [AtomicI32; 3] {
    let chunk = CHUNKS[slot_of(handle) / CHUNK].get_or_init(|| (0..CHUNK).map(|_| Default::default()).collect());
    &chunk[slot_of(handle) % CHUNK]
}

pub fn publish(handle: i32, rank: usize, size: usize) {
    let entry = entry(handle);
    entry[1].store(rank as i32, Relaxed);
    entry[2].store(size as i32, Relaxed);
    entry[0].store(handle, Release);
}

pub fn withdraw(handle: i32) {
    entry(handle)[0].store(0, Relaxed);
}

/// The rank and the size.
#[inline(always)]
pub fn find(handle: i32) -> Option<(i32, i32)> {
    let [known, rank, size] = &CHUNKS[slot_of(handle) / CHUNK].get()?[slot_of(handle) % CHUNK];
    (handle != 0 && known.load(Acquire) == handle).then(|| (rank.load(Relaxed), size.load(Relaxed)))
}
