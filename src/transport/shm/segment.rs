//! The layout of a node's shared memory: all ranks' cards, inboxes and desks, then their lanes, and the heap.
//!
//! A rank that writes to every other touches only cards and inboxes. Packed together, they need few page tables.
//! Lanes are most of the bytes, so a rank maps only its own and those that it claims.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::cells;
use super::presence::Presence;
use super::ring::{Ends, Order, Ring, Slot};
use crate::error::{Context, Result};
use crate::os::{CpuMask, Mapping, Plain, Region, SharedFile};

/// The rings of one rank that have a single writer.
pub const LANES: usize = 8;
const SLOTS: usize = 512;
pub const LANE_BYTES: usize = 512 << 10;
const LANE: usize = SLOTS * size_of::<Slot>() + LANE_BYTES;
/// An inbox has fewer bytes, since every rank of a large node goes round its own.
const INBOX: usize = SLOTS * size_of::<Slot>() + (128 << 10);
/// A multiple of every page size.
const PAGE: usize = 64 << 10;
const CELLS: usize = (cells::COUNT * cells::STRIDE).next_multiple_of(PAGE);
/// A desk is a page with the ends of a rank's lanes, and a baton for each of the first so many ranks of the node.
const BATONS: usize = (PAGE - LANES * size_of::<Ends>()) / size_of::<Slot>();
/// A lane, and the cells that come with it.
const STRETCH: usize = LANE + CELLS;
/// Each rank's share of the heap's offsets.
const HEAP_SHARE: u64 = 1 << 44;

/// What every peer needs of a rank. The rank fills in its plain facts before the job's last start-up barrier.
#[repr(C)]
pub struct Card {
    pub presence: Presence,
    inbox: Ends,
    pub lanes_taken: AtomicU32,
    pub pid: AtomicU32,
    /// A random number, and where the rank keeps it in its private memory. The address is 0 if nobody may look.
    pub cookie: AtomicU64,
    pub cookie_address: AtomicU64,
    pub sleeper_bell: AtomicU64,
    /// 0 if the rank has no helper.
    pub helper_bell: AtomicU64,
    /// See `select::Choice::local_network`. 0 for none.
    pub local_network: AtomicU64,
    cpus: [AtomicU64; size_of::<CpuMask>() / 8],
}

// SAFETY: atomics throughout.
unsafe impl Plain for Card {}

impl Card {
    pub fn cpus(&self) -> CpuMask {
        CpuMask(self.cpus.each_ref().map(|word| word.load(Relaxed)))
    }

    pub fn set_cpus(&self, mask: CpuMask) {
        self.cpus.iter().zip(mask.0).for_each(|(word, bits)| word.store(bits, Relaxed));
    }
}

/// It stays mapped until the process ends.
pub struct Segment {
    file: SharedFile,
    /// The cards, inboxes and desks.
    common: &'static Mapping,
    own_lanes: &'static Mapping,
    me: usize,
    ranks: usize,
}

/// A ring with one writer, and its cells.
pub struct Lane {
    pub ring: Ring,
    pub cells: Region,
}

/// The offsets of the first inbox, the first desk, the first lane and the heap.
fn sections(ranks: usize) -> [usize; 4] {
    let inboxes = (ranks * size_of::<Card>()).next_multiple_of(PAGE);
    [0, INBOX, INBOX + PAGE, INBOX + PAGE + LANES * STRETCH].map(|each| inboxes + ranks * each)
}

fn ring(memory: &'static Mapping, start: usize, len: usize, ends: &'static Ends, order: Order) -> Ring {
    let bytes = memory.region().part(start, len).after(SLOTS * size_of::<Slot>());
    Ring { ends, slots: memory.view(start, SLOTS), order, bytes }
}

impl Segment {
    /// The length to ask for, for the file of so many ranks.
    pub fn file_len(ranks: usize) -> u64 {
        (1 + ranks as u64) * HEAP_SHARE
    }

    /// The view of the rank at `me`.
    pub fn map(file: &SharedFile, me: usize, ranks: usize) -> Result<Self> {
        let [_, _, lanes, heap] = sections(ranks);
        ensure!(heap as u64 <= file.size(), NoMem, "`ulimit -f` leaves no room for {heap} bytes of shared memory");
        let common = Box::leak(Box::new(file.map(0, lanes)?));
        let own_lanes = Box::leak(Box::new(file.map((lanes + me * LANES * STRETCH) as u64, LANES * STRETCH)?));
        let file = SharedFile(file.0.try_clone().context("cannot keep shared memory open")?);
        Ok(Self { file, common, own_lanes, me, ranks })
    }

    /// The offsets of the file from which this rank allocates.
    pub fn heap_share(&self) -> std::ops::Range<u64> {
        let [.., start] = sections(self.ranks).map(|offset| offset as u64);
        let share = (self.file.size() - start) / self.ranks as u64 / PAGE as u64 * PAGE as u64;
        start + self.me as u64 * share..start + (self.me as u64 + 1) * share
    }

    pub fn card(&self, place: usize) -> &'static Card {
        &self.common.view(place * size_of::<Card>(), 1)[0]
    }

    fn inbox_start(&self, place: usize) -> usize {
        sections(self.ranks)[0] + place * INBOX
    }

    fn desk(&self, place: usize) -> usize {
        sections(self.ranks)[1] + place * PAGE
    }

    pub fn inbox(&self, place: usize) -> Ring {
        ring(self.common, self.inbox_start(place), INBOX, &self.card(place).inbox, Order::Straight)
    }

    /// Takes an inbox's page faults with one call. Otherwise there is one for each page as a rank first goes round.
    pub fn prepare_inbox(&self, place: usize) {
        self.common.populate(self.inbox_start(place), INBOX);
    }

    /// Maps a lane that `place` reads. `None` if it has no such lane, or if it is a peer's and address space is short.
    pub fn lane(&self, place: usize, number: usize) -> Option<Lane> {
        let ends = self.common.view(self.desk(place), LANES).get(number)?;
        let (memory, start) = if place == self.me {
            (self.own_lanes, number * STRETCH)
        } else {
            let offset = sections(self.ranks)[2] + (place * LANES + number) * STRETCH;
            (&*Box::leak(Box::new(self.file.map(offset as u64, STRETCH).ok()?)), 0)
        };
        memory.populate(start, LANE);
        let cells = memory.region().part(start + LANE, CELLS);
        Some(Lane { ring: ring(memory, start, LANE, ends, Order::Scattered), cells })
    }

    /// The slot that this rank and another pass back and forth.
    pub fn baton(&self, place: usize) -> Option<&'static Slot> {
        let (low, high) = (self.me.min(place), self.me.max(place));
        self.common.view(self.desk(high) + LANES * size_of::<Ends>(), high.min(BATONS)).get(low)
    }
}
