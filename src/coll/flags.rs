//! The flags of a communicator: shared memory through which its ranks on one node run short blocking collectives.
//!
//! They go through rounds together. In a round a rank may raise its flag, with some bytes, and read those of others. No
//! line has two writers, nothing is matched, and any number of ranks read the same bytes. `plan/flagged.rs` has the
//! algorithms.

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use super::label::Label;
use super::plan::LONGEST_FLAG;
use crate::os::sync::Padded;
use crate::os::{self, Plain, Region};
use crate::transport::shm::{Block, Heap};
use crate::transport::{Links, Rank};

/// How many rounds a rank may be ahead of the slowest, and how many bytes.
const ROUNDS: usize = 64;
const BYTES: usize = 4 * LONGEST_FLAG;
/// The bytes that fit in a flag itself.
const INLINE: usize = 96;
/// The length in the flag of a rank whose part in the call has failed.
pub const FAILED: usize = u32::MAX as usize;

#[repr(C, align(128))]
struct Flag {
    /// The number of its round, from 1. It is stored last.
    round: AtomicU64,
    label: AtomicU64,
    len: AtomicU32,
    /// Where its bytes lie in the [`Member`].
    offset: AtomicU32,
    bytes: Aligned<[AtomicU64; INLINE / 8]>,
}

#[repr(align(32))]
struct Aligned<T>(T);

/// What one rank writes.
#[repr(C)]
struct Member {
    /// The last round whose flags it has finished reading.
    done: Padded<AtomicU64>,
    /// A bit for each member, by its number modulo 64, that sleeps until this one raises a flag or ends a round.
    sleepers: Padded<AtomicU64>,
    flags: [Flag; ROUNDS],
    bytes: [AtomicU64; BYTES / 8],
}

// SAFETY: atomics throughout.
unsafe impl Plain for Member {}

/// A member's `done` once it has freed the communicator.
const CLOSED: u64 = u64::MAX;

/// One rank's view.
pub struct Flags {
    block: Arc<Block>,
    /// The members' places in the communicator, their peers, and which of them this rank is.
    ranks: Vec<usize>,
    peers: Vec<Rank>,
    me: usize,
    round: Cell<u64>,
    /// A round that every member is known to have ended.
    all_done: Cell<u64>,
    /// How many of this rank's bytes have gone by: now, and at the end of each recent round.
    tail: Cell<u64>,
    ends: [Cell<u64>; ROUNDS],
}

fn members(block: &Block) -> &[Member] {
    block.view(0, block.region().len() / size_of::<Member>())
}

/// The length of a block for so many members.
pub fn block_len(count: usize) -> usize {
    count * size_of::<Member>()
}

/// Whether no rank will look at this block's flags again.
fn is_closed(block: &Block) -> bool {
    members(block).iter().all(|member| member.done.0.load(Acquire) == CLOSED)
}

impl Flags {
    /// `block` is zeroed.
    pub fn new(block: Arc<Block>, ranks: Vec<usize>, peers: Vec<Rank>, me: usize) -> Self {
        let (round, all_done, tail) = Default::default();
        let this = Self { block, ranks, peers, me, round, all_done, tail, ends: [const { Cell::new(0) }; _] };
        // Whoever touches a page first decides its NUMA node.
        this.member(me).flags.iter().for_each(|flag| flag.round.store(0, Relaxed));
        this
    }

    #[inline(always)]
    fn member(&self, number: usize) -> &Member {
        &self.block.view(0, self.ranks.len())[number]
    }

    /// The flags go by in a scattered order, since a reader's prefetcher would take those that are about to be written.
    #[inline(always)]
    fn flag(&self, member: usize, round: u64) -> &Flag {
        &self.member(member).flags[round.wrapping_mul(round.wrapping_mul(2) + 1) as usize % ROUNDS]
    }

    /// A member's rank in the communicator.
    pub fn rank_of(&self, member: usize) -> usize {
        self.ranks[member]
    }

    /// Ends this round, and begins the next.
    #[inline(always)]
    pub fn begin_round(&self, links: &Links) {
        self.end_round(links);
        self.round.set(self.round.get() + 1);
    }

    /// Lets the others reuse their flags of this round.
    #[inline(always)]
    pub fn end_round(&self, links: &Links) {
        let (round, done) = (self.round.get(), &self.member(self.me).done.0);
        if done.load(Relaxed) != round {
            self.ends[round as usize % ROUNDS].set(self.tail.get());
            done.store(round, Release);
            self.notify(links);
        }
    }

    /// Where `len` more bytes of this rank's would start and end.
    #[inline(always)]
    fn place(&self, len: usize) -> (u64, u64) {
        let mut start = self.tail.get();
        if len <= INLINE {
            return (start, start);
        }
        if start as usize % BYTES + len > BYTES {
            start = start.next_multiple_of(BYTES as u64);
        }
        (start, start + len.next_multiple_of(64) as u64)
    }

    #[inline(always)]
    fn has_room(&self, len: usize) -> bool {
        let (done, (_, end)) = (self.all_done.get(), self.place(len));
        self.round.get() - done <= ROUNDS as u64 && end - self.ends[done as usize % ROUNDS].get() <= BYTES as u64
    }

    /// A member that must end a round before this one's flag can take `len` bytes.
    #[inline(never)]
    pub fn obstacle(&self, len: usize) -> Option<usize> {
        let done = (0..self.ranks.len()).map(|member| (self.member(member).done.0.load(Acquire), member));
        let (done, slowest) = done.min().expect("this rank is a member");
        self.all_done.set(done);
        (!self.has_room(len)).then_some(slowest)
    }

    /// Makes room for `len` bytes in this round's flag. False if there is none yet.
    #[inline(always)]
    pub fn claim(&self, len: usize) -> bool {
        if !self.has_room(len) && self.obstacle(len).is_some() {
            return false;
        }
        let (start, end) = self.place(len);
        self.tail.set(end);
        let (member, flag) = (self.member(self.me), self.flag(self.me, self.round.get()));
        let bytes = if len > INLINE { &member.bytes[start as usize % BYTES / 8] } else { &flag.bytes.0[0] };
        flag.offset.store((bytes.as_ptr().addr() - std::ptr::from_ref(member).addr()) as u32, Relaxed);
        true
    }

    /// Shows this round's flag, for which [`Self::claim`] has made room.
    #[inline(always)]
    pub fn raise(&self, label: Label, len: usize, links: &Links) {
        let (round, flag) = (self.round.get(), self.flag(self.me, self.round.get()));
        flag.label.store(label.to_word(), Relaxed);
        flag.len.store(len as u32, Relaxed);
        flag.round.store(round, Release);
        self.notify(links);
        os::prefetch::<true>(self.flag(self.me, round + 2));
    }

    #[inline(always)]
    pub fn prefetch(&self, member: usize) {
        os::prefetch::<false>(self.flag(member, self.round.get()));
    }

    /// The label and the length in a member's flag, once it has raised that.
    #[inline(always)]
    pub fn look(&self, member: usize) -> Option<(Label, usize)> {
        let flag = self.flag(member, self.round.get());
        let is_raised = flag.round.load(Acquire) == self.round.get();
        os::prefetch::<false>(&flag.bytes.0[INLINE / 8 - 1]);
        is_raised.then(|| (Label::from_word(flag.label.load(Relaxed)), flag.len.load(Relaxed) as usize))
    }

    /// The first `len` bytes of a member's flag. If the calls do not match, they may be any of the block.
    #[inline(always)]
    pub fn bytes(&self, member: usize, len: usize) -> Region<'_> {
        let offset = self.flag(member, self.round.get()).offset.load(Relaxed) as usize;
        let all = self.block.region();
        all.part((member * size_of::<Member>() + offset).min(all.len() - len), len)
    }

    /// A function that asks `member` to notify this rank once, and tells whether that had not been asked yet.
    pub fn subscription(&self, member: usize) -> Arc<dyn Fn() -> bool + Send + Sync> {
        let (block, bit) = (self.block.clone(), 1 << (self.me % 64));
        Arc::new(move || members(&block)[member].sleepers.0.fetch_or(bit, SeqCst) & bit == 0)
    }

    /// There is no fence before the look at the sleepers, so one that is new naps first.
    #[inline(always)]
    fn notify(&self, links: &Links) {
        if self.member(self.me).sleepers.0.load(Relaxed) != 0 {
            self.notify_sleepers(links);
        }
    }

    #[cold]
    fn notify_sleepers(&self, links: &Links) {
        let bits = self.member(self.me).sleepers.0.swap(0, AcqRel);
        for (member, &peer) in self.peers.iter().enumerate() {
            if bits >> (member % 64) & 1 == 1 {
                links.notify(peer);
            }
        }
    }
}

impl Drop for Flags {
    fn drop(&mut self) {
        self.member(self.me).done.0.store(CLOSED, Release);
    }
}

/// The most blocks that one rank provides, which bounds a program that has thousands of communicators.
const MAX_BLOCKS: usize = 16;

/// The blocks that this rank has provided. Others may use one after this rank has freed its communicator.
#[derive(Default)]
pub(super) struct Provided(Mutex<Vec<Arc<Block>>>);

impl Provided {
    pub fn allocate(&self, heap: &Arc<Heap>, len: usize) -> Option<Arc<Block>> {
        let mut blocks = self.0.lock().expect("a panic ends the process");
        blocks.retain(|block| !is_closed(block));
        if blocks.len() == MAX_BLOCKS {
            return None;
        }
        blocks.push(Arc::new(heap.allocate(len).ok()?));
        blocks.last().cloned()
    }
}
