//! Mapping a node's shared memory, and the views into it. Lanes are most of its bytes, so a rank maps only its own and
//! those that it claims.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::heap::Heap;
use super::layout::{ENDPOINTS, Entries, HOST_PEERS, LANES, Layout, PAGE, REPLY_SLOTS, Shape};
use super::notifier::EventCounts;
use super::presence::Presence;
use super::ring::{Ends, Order, Ring, Slot};
use crate::error::Result;
use crate::os::{CpuMask, Mapping, Plain, Process, Region, SharedFile};

/// Each rank's share of the heap's offsets.
const HEAP_SHARE: u64 = 1 << 44;

/// What every peer needs of an endpoint. All zeros is one that has not been opened.
#[derive(Default)]
#[repr(C)]
pub struct Mailbox {
    pub presence: Presence,
    /// A bit for each lane that is in use, and above those, one for each that ever was.
    pub lanes_taken: AtomicU64,
    /// Counts the failed lane claims of the busiest sender that has no lane.
    pub refusals: AtomicU32,
    /// 1 once its rank has opened it.
    pub is_open: AtomicU32,
    /// 1 while its rank may have claimed room in an inbox and not stamped it, in a job that tolerates deaths.
    pub is_writing: crate::os::sync::Padded<AtomicU32>,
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
    /// See `job_network::Choice::local_network`. 0 for none.
    pub local_network: AtomicU64,
    /// The rank's NUMA node when it started.
    pub domain: AtomicU32,
    /// The first CPU of the last-level cache that it is bound to, or 0.
    pub cache: AtomicU32,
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

/// The first part of the node's file: what peers need to reach each other. It is never unmapped, so
/// references into it are `'static`.
pub struct Directory {
    file: Arc<SharedFile>,
    memory: &'static Mapping,
    pub me: usize,
    layout: Layout,
    /// How many segments the file has.
    pub endpoints: usize,
}

/// One endpoint's view of its segment. It stays mapped until the process ends.
#[derive(Clone)]
pub struct Segment {
    file: Arc<SharedFile>,
    start: u64,
    mailboxes: &'static [Mailbox],
    inbox_ends: &'static [Ends],
    /// The inboxes and control pages.
    common: &'static Mapping,
    own_lanes: &'static Mapping,
    pub me: usize,
    pub layout: Layout,
}

/// The part of another job's file that this process maps: the directory, and the first endpoint's first inboxes.
pub struct PeerSegment {
    memory: Mapping,
    pub inode: u64,
    pub layout: Layout,
    /// The other job's heap. This process maps its blocks, and allocates none.
    pub heap: Arc<Heap>,
}

/// A ring with one writer, and its cells if it is wide.
#[derive(Clone, Copy)]
pub struct Lane {
    pub ring: Ring,
    pub cells: Region<'static>,
}

fn layout(ranks: usize) -> Layout {
    Layout::new(ranks, Entries { info: size_of::<RankInfo>(), mailbox: size_of::<Mailbox>() })
}

fn ring(memory: &'static Mapping, start: usize, shape: Shape, ends: &'static Ends, order: Order) -> Ring {
    let bytes = memory.region().part(start + shape.ring_len() - shape.bytes, shape.bytes);
    Ring { ends, slots: memory.view(start, shape.slots), order, bytes }
}

impl PeerSegment {
    pub fn map(file: SharedFile, inode: u64, ranks: usize) -> Result<Self> {
        let layout = layout(ranks);
        let memory = file.map(0, layout.segment(0) as usize + layout.inbox(0, 1))?;
        Ok(Self { memory, inode, layout, heap: Heap::new(file, 0..0) })
    }

    pub fn info(&self, place: usize) -> &RankInfo {
        &self.memory.view(0, self.layout.ranks)[place]
    }

    pub fn peer_names(&self, place: usize) -> &[AtomicU64] {
        self.memory.view(self.layout.peer_names(place), HOST_PEERS)
    }

    /// The first inbox, the mailbox and the eventcounts of `place`.
    ///
    /// # Safety
    /// Despite their `'static`, the results are unmapped with `self`. They, and all that is derived from them, may be
    /// used only while `self` lives and has not moved. In particular, the ring must not be given to a `Reader`.
    pub unsafe fn inbox_of(&self, place: usize) -> (Ring, &'static Mailbox, &'static EventCounts) {
        // SAFETY: the caller's promise.
        let (memory, layout) = (unsafe { &*std::ptr::from_ref(&self.memory) }, self.layout);
        let mailbox: &Mailbox = &memory.view(layout.mailboxes(0), layout.ranks)[place];
        let ends: &Ends = &memory.view(layout.inbox_ends(0), layout.ranks)[place];
        let start = layout.segment(0) as usize + layout.inbox(place, 0);
        let info: &RankInfo = &memory.view(0, layout.ranks)[place];
        (ring(memory, start, layout.inbox_shape(), ends, Order::Straight), mailbox, &info.counts)
    }
}

impl Directory {
    pub fn file(&self) -> &SharedFile {
        &self.file
    }

    /// This rank's table of the processes of other jobs that may write to its inbox. A free entry is 0.
    pub fn peer_names(&self) -> &'static [AtomicU64] {
        self.memory.view(self.layout.peer_names(self.me), HOST_PEERS)
    }

    /// The file length to request for a node of `ranks` ranks.
    pub fn file_len(ranks: usize) -> u64 {
        (1 + ranks as u64) * HEAP_SHARE
    }

    /// Maps the directory for the local rank `me`.
    pub fn map(file: SharedFile, me: usize, ranks: usize) -> Result<Self> {
        let layout = layout(ranks);
        let (least, size) = (layout.segment(1), file.size());
        ensure!(least <= size, NoMem, "`ulimit -f` leaves no room for {least} bytes of shared memory");
        // A short file is better spent on the heap.
        let endpoints = if layout.segment(ENDPOINTS) <= size / 16 { ENDPOINTS } else { 1 };
        let memory = crate::os::keep(file.map(0, layout.segment(0) as usize)?);
        Ok(Self { file: Arc::new(file), memory, me, layout, endpoints })
    }

    /// The offsets of the file from which this rank allocates.
    pub fn heap_share(&self) -> std::ops::Range<u64> {
        let start = self.layout.segment(self.endpoints);
        let share = (self.file.size() - start) / self.layout.ranks as u64 / PAGE as u64 * PAGE as u64;
        start + self.me as u64 * share..start + (self.me as u64 + 1) * share
    }

    /// Asks that this rank's inboxes lie on a NUMA node, whichever peer touches them first.
    pub fn place_inboxes(&self, domain: u32) {
        let layout = self.layout;
        for endpoint in 0..self.endpoints {
            let Ok(all) = self.file.map(layout.segment(endpoint), layout.control_page(0)) else { return };
            for inbox in 0..layout.inboxes() {
                all.prefer(layout.inbox(self.me, inbox), layout.inbox_shape().len(), domain);
            }
        }
    }

    pub fn info(&self, place: usize) -> &'static RankInfo {
        &self.memory.view(0, self.layout.ranks)[place]
    }

    pub fn segment(&self, endpoint: usize) -> Result<Segment> {
        ensure!(endpoint < self.endpoints, NoMem, "`ulimit -f` leaves no room for endpoint {endpoint}");
        let (&Self { me, layout, memory, .. }, file) = (self, self.file.clone());
        let start = layout.segment(endpoint);
        let common = file.map(start, layout.lanes_of(0))?;
        let own_lanes = file.map(start + layout.lanes_of(me) as u64, Layout::lane_offset(layout.lanes()))?;
        let [common, own_lanes] = [common, own_lanes].map(|mapping| &*crate::os::keep(mapping));
        let mailboxes = memory.view(layout.mailboxes(endpoint), layout.ranks);
        let inbox_ends = memory.view(layout.inbox_ends(endpoint), layout.inboxes() * layout.ranks);
        Ok(Segment { file, start, mailboxes, inbox_ends, common, own_lanes, me, layout })
    }
}

impl Segment {
    pub fn mailbox(&self, place: usize) -> &'static Mailbox {
        &self.mailboxes[place]
    }

    /// An inbox of `place`. It is never unmapped, so the ring's memory is `'static`.
    fn inbox(&self, place: usize, inbox: usize) -> Ring {
        let ends = &self.inbox_ends[self.layout.inbox_index(place, inbox)];
        ring(self.common, self.layout.inbox(place, inbox), self.layout.inbox_shape(), ends, Order::Straight)
    }

    /// The inboxes that this rank reads.
    pub fn own_inboxes(&self) -> impl Iterator<Item = Ring> {
        (0..self.layout.inboxes()).map(|inbox| self.inbox(self.me, inbox))
    }

    /// The inbox of `place` that this rank writes.
    pub fn inbox_to(&self, place: usize) -> Ring {
        self.inbox(place, self.layout.inbox_for(self.me))
    }

    /// Prefaults that inbox with one system call, in place of one fault for each page on the first lap.
    pub fn prepare_inbox(&self, place: usize) {
        let layout = self.layout;
        self.common.populate(layout.inbox(place, layout.inbox_for(self.me)), layout.inbox_shape().len());
    }

    /// Maps a lane that `place` reads. `None` if it has no such lane, or if it is a peer's and address space is short.
    ///
    /// The lane is never unmapped, so its regions are `'static`.
    pub fn lane(&self, place: usize, number: usize) -> Option<Lane> {
        let ends = self.common.view(self.layout.control_page(place), self.layout.lanes()).get(number)?;
        let (shape, offset) = (Shape::of_lane(number), Layout::lane_offset(number));
        let (memory, start) = if place == self.me {
            (self.own_lanes, offset)
        } else {
            let start = self.start + (self.layout.lanes_of(place) + offset) as u64;
            (&*crate::os::keep(self.file.map(start, shape.len()).ok()?), 0)
        };
        memory.populate(start, shape.ring_len());
        let cells = memory.region().part(start + shape.ring_len(), shape.cells);
        Some(Lane { ring: ring(memory, start, shape, ends, Order::Scattered), cells })
    }

    /// The slot that this rank and another pass back and forth.
    pub fn reply_slot(&self, place: usize) -> Option<&'static Slot> {
        let (low, high) = (self.me.min(place), self.me.max(place));
        self.common.view(self.layout.control_page(high) + LANES * size_of::<Ends>(), high.min(REPLY_SLOTS)).get(low)
    }
}
