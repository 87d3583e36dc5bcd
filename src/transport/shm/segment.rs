//! The layout of a node's shared memory: a directory, a segment for each endpoint number, and the heap.
//!
//! The directory has every rank's `RankInfo`, mailboxes and table of peer names. A segment has all ranks' inboxes, then
//! their control pages, then their lanes. A rank that writes to every other touches only mailboxes and inboxes. Packed
//! together, they need few page tables. Lanes are most of the bytes, so a rank maps only its own and those that it
//! claims.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::cells;
use super::heap::Heap;
use super::notifier::EventCounts;
use super::presence::Presence;
use super::ring::{Ends, Order, Ring, Slot};
use crate::error::Result;
use crate::os::{CpuMask, Mapping, Plain, Process, Region, SharedFile};

/// The most endpoints of one rank. Each talks only to its peers' endpoints of the same number.
pub const ENDPOINTS: usize = 8;
/// The number of lanes, or single-writer rings, that each endpoint reads.
pub const LANES: usize = 8;
/// The most processes of other jobs that write to one rank's inbox.
pub const HOST_PEERS: usize = 2048;
const SLOTS: usize = 512;
pub const LANE_BYTES: usize = 512 << 10;
const LANE: usize = SLOTS * size_of::<Slot>() + LANE_BYTES;
/// The size of an inbox. It is smaller than a lane, since every rank of a large node touches all of its own.
const INBOX: usize = SLOTS * size_of::<Slot>() + (128 << 10);
/// A multiple of every page size.
const PAGE: usize = 64 << 10;
const CELLS: usize = (cells::COUNT * cells::STRIDE).next_multiple_of(PAGE);
/// The number of reply slots in a control page. They follow the ends of the rank's lanes, and serve the node's lowest
/// ranks.
const REPLY_SLOTS: usize = (PAGE - LANES * size_of::<Ends>()) / size_of::<Slot>();
/// The size of a lane together with its cells.
const STRETCH: usize = LANE + CELLS;
/// Each rank's share of the heap's offsets.
const HEAP_SHARE: u64 = 1 << 44;

/// What every peer needs of an endpoint. All zeros is one that has not been opened.
#[derive(Default)]
#[repr(C)]
pub struct Mailbox {
    pub presence: Presence,
    inbox: Ends,
    /// A bit for each lane that is in use, and above those, one for each that ever was.
    pub lanes_taken: AtomicU32,
    /// Counts the failed lane claims of the busiest sender that has no lane.
    pub refusals: AtomicU32,
    /// 1 once its rank has opened it.
    pub is_open: AtomicU32,
}

/// What every peer needs of a process. It is filled in before the job's last start-up barrier.
#[repr(C)]
pub struct RankInfo {
    pub counts: EventCounts,
    pub pid: AtomicU32,
    /// 1 once the rank sends nothing more.
    pub has_left: AtomicU32,
    /// 1 once the rank is exiting, and so will not send even in a new session.
    pub has_exited: AtomicU32,
    /// A random number, and its address in the rank's private memory, with which peers test cross-process copy. The
    /// address is 0 if that is turned off.
    pub cookie: AtomicU64,
    pub cookie_address: AtomicU64,
    /// See `select::Choice::local_network`. 0 for none.
    pub local_network: AtomicU64,
    /// The rank's NUMA node when it started.
    pub domain: AtomicU32,
    /// 1 if `RLIMIT_AS` limits its address space.
    pub is_cramped: AtomicU32,
    cpus: [AtomicU64; size_of::<CpuMask>() / 8],
}

// SAFETY: atomics throughout.
unsafe impl Plain for Mailbox {}
// SAFETY: atomics throughout.
unsafe impl Plain for RankInfo {}

impl RankInfo {
    /// The rank's process, if this one may copy to and from it.
    pub fn process(&self) -> Option<Process> {
        let (pid, address) = (self.pid.load(Relaxed), self.cookie_address.load(Relaxed));
        (address != 0).then(|| Process::verify(pid, address, self.cookie.load(Relaxed)))?
    }

    pub fn cpus(&self) -> CpuMask {
        CpuMask(self.cpus.each_ref().map(|word| word.load(Relaxed)))
    }

    pub fn set_cpus(&self, mask: CpuMask) {
        self.cpus.iter().zip(mask.0).for_each(|(word, bits)| word.store(bits, Relaxed));
    }
}

/// The first part of the node's file: all ranks' `RankInfo`, mailboxes and peer names. It is never unmapped, so
/// references into it are `'static`.
pub struct Directory {
    file: Arc<SharedFile>,
    memory: &'static Mapping,
    pub me: usize,
    ranks: usize,
    /// How many segments the file has.
    pub endpoints: usize,
}

/// One endpoint's view of its segment. It stays mapped until the process ends.
#[derive(Clone)]
pub struct Segment {
    file: Arc<SharedFile>,
    start: u64,
    mailboxes: &'static [Mailbox],
    /// The inboxes and control pages.
    common: &'static Mapping,
    own_lanes: &'static Mapping,
    pub me: usize,
    ranks: usize,
}

/// The part of another job's file that this process maps: the directory, and the first endpoint's inboxes.
pub struct PeerSegment {
    memory: Mapping,
    pub inode: u64,
    pub ranks: usize,
    /// The other job's heap. This process maps its blocks, and allocates none.
    pub heap: Arc<Heap>,
}

/// A ring with one writer, and its cells.
#[derive(Clone, Copy)]
pub struct Lane {
    pub ring: Ring,
    pub cells: Region<'static>,
}

/// The offsets in a segment of the first control page, the first lane and the end.
fn sections(ranks: usize) -> [usize; 3] {
    [INBOX, INBOX + PAGE, INBOX + PAGE + LANES * STRETCH].map(|each| ranks * each)
}

/// The offset in the directory of the first mailbox.
fn first_mailbox(ranks: usize) -> usize {
    (ranks * size_of::<RankInfo>()).next_multiple_of(align_of::<Mailbox>())
}

/// The offset in the directory of the table of peer names of `place`.
fn peer_names(ranks: usize, place: usize) -> usize {
    first_mailbox(ranks) + ENDPOINTS * ranks * size_of::<Mailbox>() + place * HOST_PEERS * size_of::<AtomicU64>()
}

/// Where a segment starts in the file.
fn segment_start(ranks: usize, endpoint: usize) -> u64 {
    let directory = peer_names(ranks, ranks).next_multiple_of(PAGE);
    (directory + endpoint * sections(ranks)[2]) as u64
}

fn ring(memory: &'static Mapping, start: usize, len: usize, ends: &'static Ends, order: Order) -> Ring {
    let bytes = memory.region().part(start, len).after(SLOTS * size_of::<Slot>());
    Ring { ends, slots: memory.view(start, SLOTS), order, bytes }
}

impl PeerSegment {
    pub fn map(file: SharedFile, inode: u64, ranks: usize) -> Result<Self> {
        let memory = file.map(0, segment_start(ranks, 0) as usize + sections(ranks)[0])?;
        Ok(Self { memory, inode, ranks, heap: Heap::new(file, 0..0) })
    }

    pub fn info(&self, place: usize) -> &RankInfo {
        &self.memory.view(0, self.ranks)[place]
    }

    pub fn peer_names(&self, place: usize) -> &[AtomicU64] {
        self.memory.view(peer_names(self.ranks, place), HOST_PEERS)
    }

    /// The inbox, the mailbox and the eventcounts of `place`.
    ///
    /// # Safety
    /// Despite their `'static`, the results are unmapped with `self`. They, and all that is derived from them, may be
    /// used only while `self` lives and has not moved. In particular, the ring must not be given to a `Reader`.
    pub unsafe fn inbox_of(&self, place: usize) -> (Ring, &'static Mailbox, &'static EventCounts) {
        // SAFETY: the caller's promise.
        let memory = unsafe { &*std::ptr::from_ref(&self.memory) };
        let mailbox: &Mailbox = &memory.view(first_mailbox(self.ranks), self.ranks)[place];
        let start = segment_start(self.ranks, 0) as usize + place * INBOX;
        let info: &RankInfo = &memory.view(0, self.ranks)[place];
        (ring(memory, start, INBOX, &mailbox.inbox, Order::Straight), mailbox, &info.counts)
    }
}

impl Directory {
    pub fn file(&self) -> &SharedFile {
        &self.file
    }

    /// This rank's table of the processes of other jobs that may write to its inbox. A free entry is 0.
    pub fn peer_names(&self) -> &'static [AtomicU64] {
        self.memory.view(peer_names(self.ranks, self.me), HOST_PEERS)
    }

    /// The file length to request for a node of `ranks` ranks.
    pub fn file_len(ranks: usize) -> u64 {
        (1 + ranks as u64) * HEAP_SHARE
    }

    /// Maps the directory for the local rank `me`.
    pub fn map(file: SharedFile, me: usize, ranks: usize) -> Result<Self> {
        let (least, size) = (segment_start(ranks, 1), file.size());
        ensure!(least <= size, NoMem, "`ulimit -f` leaves no room for {least} bytes of shared memory");
        // A short file is better spent on the heap.
        let endpoints = if segment_start(ranks, ENDPOINTS) <= size / 16 { ENDPOINTS } else { 1 };
        let memory = crate::os::keep(file.map(0, segment_start(ranks, 0) as usize)?);
        Ok(Self { file: Arc::new(file), memory, me, ranks, endpoints })
    }

    /// The offsets of the file from which this rank allocates.
    pub fn heap_share(&self) -> std::ops::Range<u64> {
        let start = segment_start(self.ranks, self.endpoints);
        let share = (self.file.size() - start) / self.ranks as u64 / PAGE as u64 * PAGE as u64;
        start + self.me as u64 * share..start + (self.me as u64 + 1) * share
    }

    /// Asks that this rank's inboxes lie on a NUMA node, whichever peer touches them first.
    pub fn place_inboxes(&self, domain: u32) {
        let starts = (0..self.endpoints).map(|endpoint| segment_start(self.ranks, endpoint) + (self.me * INBOX) as u64);
        starts.flat_map(|start| self.file.map(start, INBOX)).for_each(|inbox| inbox.prefer(domain));
    }

    pub fn info(&self, place: usize) -> &'static RankInfo {
        &self.memory.view(0, self.ranks)[place]
    }

    fn mailboxes(&self, endpoint: usize) -> &'static [Mailbox] {
        &self.memory.view(first_mailbox(self.ranks), ENDPOINTS * self.ranks)[endpoint * self.ranks..][..self.ranks]
    }

    pub fn segment(&self, endpoint: usize) -> Result<Segment> {
        ensure!(endpoint < self.endpoints, NoMem, "`ulimit -f` leaves no room for endpoint {endpoint}");
        let (&Self { me, ranks, .. }, file) = (self, self.file.clone());
        let (start, [_, lanes, _]) = (segment_start(ranks, endpoint), sections(ranks));
        let common = file.map(start, lanes)?;
        let own_lanes = file.map(start + (lanes + me * LANES * STRETCH) as u64, LANES * STRETCH)?;
        let [common, own_lanes] = [common, own_lanes].map(|mapping| &*crate::os::keep(mapping));
        Ok(Segment { file, start, mailboxes: self.mailboxes(endpoint), common, own_lanes, me, ranks })
    }
}

impl Segment {
    pub fn mailbox(&self, place: usize) -> &'static Mailbox {
        &self.mailboxes[place]
    }

    fn control_page(&self, place: usize) -> usize {
        sections(self.ranks)[0] + place * PAGE
    }

    /// The inbox of `place`. It is never unmapped, so the ring's memory is `'static`.
    pub fn inbox(&self, place: usize) -> Ring {
        ring(self.common, place * INBOX, INBOX, &self.mailbox(place).inbox, Order::Straight)
    }

    /// Prefaults an inbox with one system call, in place of one fault for each page on the first lap.
    pub fn prepare_inbox(&self, place: usize) {
        self.common.populate(place * INBOX, INBOX);
    }

    /// Maps a lane that `place` reads. `None` if it has no such lane, or if it is a peer's and address space is short.
    ///
    /// The lane is never unmapped, so its regions are `'static`.
    pub fn lane(&self, place: usize, number: usize) -> Option<Lane> {
        let ends = self.common.view(self.control_page(place), LANES).get(number)?;
        let (memory, start) = if place == self.me {
            (self.own_lanes, number * STRETCH)
        } else {
            let offset = sections(self.ranks)[1] + (place * LANES + number) * STRETCH;
            (&*crate::os::keep(self.file.map(self.start + offset as u64, STRETCH).ok()?), 0)
        };
        memory.populate(start, LANE);
        let cells = memory.region().part(start + LANE, CELLS);
        Some(Lane { ring: ring(memory, start, LANE, ends, Order::Scattered), cells })
    }

    /// The slot that this rank and another pass back and forth.
    pub fn reply_slot(&self, place: usize) -> Option<&'static Slot> {
        let (low, high) = (self.me.min(place), self.me.max(place));
        self.common.view(self.control_page(high) + LANES * size_of::<Ends>(), high.min(REPLY_SLOTS)).get(low)
    }
}
