//! The layout of a node's shared memory: an area for each rank, then the heap.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::cells;
use super::presence::Presence;
use super::ring::{Ends, Order, Ring, Slot};
use crate::bootstrap::{self, Job, Rank};
use crate::error::{Context, Result};
use crate::os::{CpuMask, Handout, Mapping, Plain, Region, SharedFile};

/// The rings of one rank that have a single writer. They follow its inbox, which is ring 0.
pub const LANES: usize = 8;
/// This also sets how far apart the cards lie. With 1024, an alltoallv on 64 ranks is a fifth slower on Zen 3.
const SLOTS: usize = 512;
const BYTES: usize = 512 << 10;
/// An inbox has fewer, since every rank of a large node goes round its own.
const INBOX_BYTES: usize = 128 << 10;
const RING: usize = SLOTS * size_of::<Slot>() + BYTES;
/// A multiple of every page size.
const CARD: usize = 64 << 10;
const CELLS: usize = (cells::COUNT * cells::STRIDE).next_multiple_of(CARD);
/// The card's second half holds a baton for each of the first so many ranks of the node.
const BATONS: usize = CARD / 2 / size_of::<Slot>();
/// The card, the rings, and the cells that come with each lane.
const AREA: usize = CARD + (1 + LANES) * RING + LANES * CELLS;
/// Each rank's share of the heap's offsets.
const HEAP_SHARE: u64 = 1 << 44;

/// The start of a rank's area. The rank fills in its plain facts before the job's last start-up barrier.
#[repr(C)]
pub struct Card {
    pub presence: Presence,
    ends: [Ends; 1 + LANES],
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
const _: () = assert!(size_of::<Card>() <= CARD / 2);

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
pub struct Segment(&'static Mapping);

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
        Ok((Self(Box::leak(Box::new(file.map(0, ranks.len() * AREA)?))), file))
    }

    /// The offsets of `file` from which the rank at `place` allocates.
    pub fn heap_share(file: &SharedFile, place: usize, ranks: usize) -> std::ops::Range<u64> {
        let start = (ranks * AREA) as u64;
        let share = (file.size() - start) / ranks as u64 / CARD as u64 * CARD as u64;
        start + place as u64 * share..start + (place as u64 + 1) * share
    }

    pub fn card(self, place: usize) -> &'static Card {
        &self.0.view(place * AREA, 1)[0]
    }

    pub fn ring(self, place: usize, index: usize) -> Ring {
        let start = place * AREA + CARD + index * RING;
        let (bytes, order) = if index == 0 { (INBOX_BYTES, Order::Straight) } else { (BYTES, Order::Scattered) };
        let bytes = self.0.region().part(start + SLOTS * size_of::<Slot>(), bytes);
        Ring { ends: &self.card(place).ends[index], slots: self.0.view(start, SLOTS), order, bytes }
    }

    /// The slot that two different ranks pass back and forth.
    pub fn baton(self, places: [usize; 2]) -> Option<&'static Slot> {
        let (low, high) = (places[0].min(places[1]), places[0].max(places[1]));
        (low < high.min(BATONS)).then(|| &self.0.view(high * AREA + CARD / 2 + low * size_of::<Slot>(), 1)[0])
    }

    /// The offsets of the cells that come with a lane.
    pub fn cells(place: usize, lane: usize) -> impl Iterator<Item = usize> {
        ((place + 1) * AREA - lane * CELLS..).step_by(cells::STRIDE).take(cells::COUNT)
    }

    #[inline(always)]
    pub fn cell(self, offset: usize, len: usize) -> Region {
        self.0.region().part(offset, len)
    }

    /// Maps a ring with one call. Otherwise each of its users takes a fault for each page as it first goes round.
    pub fn prepare(self, place: usize, index: usize) {
        let len = if index == 0 { SLOTS * size_of::<Slot>() + INBOX_BYTES } else { RING };
        self.0.populate(place * AREA + CARD + index * RING, len);
    }
}
