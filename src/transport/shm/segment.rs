//! The layout of a node's shared memory: all ranks' cards, all their inboxes, an area for each rank, and the heap.
//!
//! A rank that writes to every other touches only cards and inboxes. Packed together, they need few page tables.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::cells;
use super::presence::Presence;
use super::ring::{Ends, Order, Ring, Slot};
use crate::bootstrap::{self, Job, Rank};
use crate::error::{Context, Result};
use crate::os::{CpuMask, Handout, Mapping, Plain, Region, SharedFile};

/// The rings of one rank that have a single writer. They are numbered from 1, since its inbox is ring 0.
pub const LANES: usize = 8;
const SLOTS: usize = 512;
pub const LANE_BYTES: usize = 512 << 10;
const LANE: usize = SLOTS * size_of::<Slot>() + LANE_BYTES;
/// An inbox has fewer bytes, since every rank of a large node goes round its own.
const INBOX: usize = SLOTS * size_of::<Slot>() + (128 << 10);
/// A multiple of every page size.
const PAGE: usize = 64 << 10;
const CELLS: usize = (cells::COUNT * cells::STRIDE).next_multiple_of(PAGE);
/// An area has a baton for each of the first so many ranks of the node.
const BATONS: usize = (PAGE - LANES * size_of::<Ends>()) / size_of::<Slot>();
/// A page with the lanes' ends and the batons, then the lanes, and the cells that come with each.
const AREA: usize = PAGE + LANES * (LANE + CELLS);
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
#[derive(Clone, Copy)]
pub struct Segment {
    memory: &'static Mapping,
    /// The offsets of the first inbox and the first area.
    inboxes: usize,
    areas: usize,
}

impl Segment {
    /// Every rank of the job calls it, for it holds a barrier. `ranks` share the memory, which the first one makes.
    pub fn join(job: &Job, ranks: &[Rank]) -> Result<(Self, SharedFile)> {
        const SHARING: &str = "cannot share memory within the node";
        ensure!(ranks.len() < u16::MAX.into(), Other, "a node can have at most {} ranks", u16::MAX - 1);
        let file = if job.rank == ranks[0] {
            let file = SharedFile::create((1 + ranks.len() as u64) * HEAP_SHARE)?;
            let handout = (ranks.len() > 1).then(Handout::open).transpose().context(SHARING)?;
            handout.iter().try_for_each(|handout| job.publish("memory", &handout.name))?;
            job.barrier()?;
            handout.map(|handout| handout.give(file.0.as_fd(), ranks.len() - 1)).transpose().context(SHARING)?;
            file
        } else {
            job.barrier()?;
            SharedFile(Handout::take(&bootstrap::lookup("memory", ranks[0])?).context(SHARING)?)
        };
        let inboxes = (ranks.len() * size_of::<Card>()).next_multiple_of(PAGE);
        let areas = inboxes + ranks.len() * INBOX;
        let memory = Box::leak(Box::new(file.map(0, areas + ranks.len() * AREA)?));
        Ok((Self { memory, inboxes, areas }, file))
    }

    /// The offsets of `file` from which the rank at `place` allocates.
    pub fn heap_share(self, file: &SharedFile, place: usize, ranks: usize) -> std::ops::Range<u64> {
        let start = self.memory.region().len() as u64;
        let share = (file.size() - start) / ranks as u64 / PAGE as u64 * PAGE as u64;
        start + place as u64 * share..start + (place as u64 + 1) * share
    }

    pub fn card(self, place: usize) -> &'static Card {
        &self.memory.view(place * size_of::<Card>(), 1)[0]
    }

    fn area(self, place: usize) -> usize {
        self.areas + place * AREA
    }

    /// The offset and the length of a ring's slots and bytes.
    fn stretch(self, place: usize, index: usize) -> (usize, usize) {
        match index.checked_sub(1) {
            None => (self.inboxes + place * INBOX, INBOX),
            Some(lane) => (self.area(place) + PAGE + lane * LANE, LANE),
        }
    }

    pub fn ring(self, place: usize, index: usize) -> Ring {
        let (ends, order) = match index.checked_sub(1) {
            None => (&self.card(place).inbox, Order::Straight),
            Some(lane) => (&self.memory.view(self.area(place), LANES)[lane], Order::Scattered),
        };
        let (start, len) = self.stretch(place, index);
        let bytes = self.memory.region().part(start, len).after(SLOTS * size_of::<Slot>());
        Ring { ends, slots: self.memory.view(start, SLOTS), order, bytes }
    }

    /// The slot that two different ranks pass back and forth.
    pub fn baton(self, places: [usize; 2]) -> Option<&'static Slot> {
        let (low, high) = (places[0].min(places[1]), places[0].max(places[1]));
        self.memory.view(self.area(high) + LANES * size_of::<Ends>(), high.min(BATONS)).get(low)
    }

    /// The offsets of the cells that come with a lane.
    pub fn cells(self, place: usize, lane: usize) -> impl Iterator<Item = usize> {
        (self.area(place + 1) - lane * CELLS..).step_by(cells::STRIDE).take(cells::COUNT)
    }

    #[inline(always)]
    pub fn cell(self, offset: usize, len: usize) -> Region {
        self.memory.region().part(offset, len)
    }

    /// Maps a ring with one call. Otherwise each of its users takes a fault for each page as it first goes round.
    pub fn prepare(self, place: usize, index: usize) {
        let (start, len) = self.stretch(place, index);
        self.memory.populate(start, len);
    }
}
