//! The state that all endpoints of a process share: the node's file, its ranks, the heap and the wake-up sockets.

use std::num::NonZeroU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, OnceLock};

use super::heap::Heap;
use super::layout::ENDPOINTS;
use super::meeting;
use super::notifier::{EventCounts, Notifier};
use super::segment::{Directory, Mailbox, RankInfo};
use crate::bootstrap::{Job, Rank};
use crate::error::{Context, Result};
use crate::os::{self, CpuMask, Process, WakeSocket};
use crate::transport::peers::PeerTable;

/// The local rank of a peer whose packets do not go through shared memory.
pub const ELSEWHERE: u16 = u16::MAX;

/// A peer's local rank, or [`ELSEWHERE`].
#[derive(Clone, Copy)]
pub(super) struct Place(pub u16);

impl Default for Place {
    fn default() -> Self {
        Self(ELSEWHERE)
    }
}

pub struct Node {
    pub(super) directory: Directory,
    pub(super) places: PeerTable<Place>,
    /// All the node's ranks, ascending.
    pub(super) ranks: Vec<Rank>,
    /// By local rank. `None` where cross-process copy does not work.
    processes: Vec<OnceLock<Option<Process>>>,
    /// Whether the settings allow cross-process copy.
    pub(super) copies: bool,
    /// Whether a rank may die while it writes to an inbox, and the others go on.
    pub(in crate::transport) tolerates_faults: bool,
    /// Whether this rank's wake-up sockets belong to another network namespace than the rank itself.
    pub(super) is_in_other_namespace: bool,
    pub heap: Arc<Heap>,
    /// The wake-up descriptor of this rank's waiters. All endpoints wake their peers from its sockets.
    wake_socket: Arc<WakeSocket>,
}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Node>();
};

impl Node {
    /// Publishes this rank's network namespace. Every rank must call it, and pass a barrier before [`Self::join`].
    pub fn announce(job: &Job) -> Result<()> {
        meeting::announce(job)
    }

    /// Maps the node's shared memory. Every rank must call it, since it contains barriers. Peers with the same
    /// `local_network` get their packets over that network instead.
    pub fn join(
        job: &Job,
        progress_thread: Option<&WakeSocket>,
        cross_copy: bool,
        local_network: Option<NonZeroU64>,
    ) -> Result<Self> {
        let ranks = job.neighbours();
        ensure!(ranks.len() < ELSEWHERE.into(), Other, "a node can have at most {} ranks", ELSEWHERE - 1);
        let me = ranks.partition_point(|&rank| rank < job.rank);
        let (file, mut sockets) = meeting::share(job, &ranks, Directory::file_len(ranks.len()))?;
        let (heap_file, is_in_other_namespace) = (file.duplicate()?, !sockets.is_empty());
        let directory = Directory::map(file, me, ranks.len())?;
        if let Some((progress_thread, socket)) = progress_thread.zip(sockets.pop()) {
            progress_thread.move_to(socket).context("cannot move the progress thread's wake-up socket")?;
        }
        let wake_socket = Arc::new(WakeSocket::among(sockets).context("cannot make a wake-up socket")?);
        let info = directory.info(me);
        info.counts.waiters.attach(&wake_socket);
        if let Some(progress_thread) = progress_thread {
            info.counts.progress_thread.attach(progress_thread);
        }
        info.local_network.store(local_network.map_or(0, u64::from), Relaxed);
        info.set_cpus(CpuMask::own());
        info.domain.store(os::numa_node(), Relaxed);
        let cache = os::Sysfs::system().part_of(&CpuMask::own(), os::Level::L3);
        info.cache.store(cache.map_or(0, |cpu| cpu as u32), Relaxed);
        directory.place_inboxes(info.domain.load(Relaxed));
        info.is_cramped
            .store(rustix::process::getrlimit(rustix::process::Resource::As).current.is_some().into(), Relaxed);
        if cross_copy {
            if ranks.len() > 1 {
                os::allow_cross_copy(crate::bootstrap::starter());
            }
            let cookie: &u64 = os::keep(os::random() as u64);
            info.pid.store(std::process::id(), Relaxed);
            info.cookie.store(*cookie, Relaxed);
            info.cookie_address.store(std::ptr::from_ref(cookie).expose_provenance() as u64, Relaxed);
        }
        job.barrier()?;
        let mut places = PeerTable::around(job.rank);
        for (place, &rank) in ranks.iter().enumerate() {
            let is_on = |network: NonZeroU64| directory.info(place).local_network.load(Relaxed) == network.get();
            if place == me || !local_network.is_some_and(is_on) {
                *places.entry(rank) = Place(place as u16);
            }
        }
        let processes = ranks.iter().map(|_| if cross_copy { OnceLock::new() } else { None.into() }).collect();
        let heap = Heap::new(heap_file, directory.heap_share());
        Ok(Self {
            directory,
            places,
            ranks,
            processes,
            copies: cross_copy,
            tolerates_faults: false,
            is_in_other_namespace,
            heap,
            wake_socket,
        })
    }

    /// How many endpoints each rank of the node can open: [`ENDPOINTS`], or 1 under a tight `ulimit -f`.
    pub fn endpoints(&self) -> usize {
        self.directory.endpoints
    }

    /// Whether `rank` is on this node, and so can map blocks of the [`Heap`], however packets travel.
    pub fn shares_memory(&self, rank: Rank) -> bool {
        self.ranks.binary_search(&rank).is_ok()
    }

    /// Whether all ranks of the node reach `rank` through shared memory, and it them. All of them answer alike.
    pub fn uses_only_shared_memory(&self, rank: Rank) -> bool {
        self.ranks.binary_search(&rank).is_ok_and(|place| self.directory.info(place).local_network.load(Relaxed) == 0)
    }

    /// The last-level cache and the NUMA node of each local rank, if all have room to map each other's blocks and talk
    /// through shared memory.
    pub fn domains(&self) -> Option<Vec<[u32; 2]>> {
        let domain = |info: &RankInfo| {
            let is_free = info.is_cramped.load(Relaxed) == 0 && info.local_network.load(Relaxed) == 0;
            (is_free && self.endpoints() == ENDPOINTS).then(|| [&info.cache, &info.domain].map(|it| it.load(Relaxed)))
        };
        (0..self.ranks.len()).map(|place| domain(self.directory.info(place))).collect()
    }

    /// The CPUs that any rank of the node may use.
    pub fn cpus(&self) -> CpuMask {
        (0..self.ranks.len()).map(|place| self.directory.info(place).cpus()).fold(CpuMask::default(), CpuMask::union)
    }

    /// Whether the node's ranks are known to outnumber their CPUs.
    pub(super) fn is_crowded(&self) -> bool {
        (1..self.ranks.len()).contains(&self.cpus().iter().count())
    }

    /// Makes the notifier for an endpoint, given its mailbox and its rank's eventcounts.
    pub(super) fn notifier(
        &self,
        mailbox: &'static Mailbox,
        counts: &'static EventCounts,
        endpoint: usize,
    ) -> Notifier {
        Notifier { presence: &mailbox.presence, counts, channel: 1 << endpoint, wake_socket: self.wake_socket.clone() }
    }

    /// The process of a local rank, if this one may copy to and from it.
    pub(super) fn process(&self, place: usize) -> Option<Process> {
        *self.processes[place].get_or_init(|| self.directory.info(place).process())
    }

    /// Whether `rank` is on this node, and has ended in good order.
    pub fn has_left(&self, rank: Rank) -> bool {
        self.ranks.binary_search(&rank).is_ok_and(|place| self.directory.info(place).has_left.load(Relaxed) == 1)
    }

    /// Tells peers that this process is exiting.
    pub fn set_exited(&self) {
        self.directory.info(self.directory.me).has_exited.store(1, Release);
    }

    /// Tells peers whether this rank has finalized.
    pub fn set_left(&self, has_left: bool) {
        self.directory.info(self.directory.me).has_left.store(has_left.into(), Release);
    }
}
