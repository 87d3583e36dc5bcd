//! The instance: all that outlives a call. A process has one, and a test may have several.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use once_cell::race::OnceBox;
use once_cell::sync::OnceCell;

use super::detector::Detector;
use super::endpoint::Endpoint;
use super::guesses::Guesses;
use super::usage::{ThreadLevel, Usage};
use crate::bootstrap::{Job, Peers, Rank};
use crate::coll::Site;
use crate::config::Settings;
use crate::handle::{CommHandle, Owner};
use crate::objects::{Directory, Objects};
use crate::os::{BiasedLock, CpuMask, WakeSocket, sync};
use crate::p2p::SpillBudget;
use crate::progress::{ProgressTimer, SharedTimer};
use crate::transport::shm::{Node, Notifier};
use crate::transport::{ENDPOINTS, Links, ProgressSource};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Before,
    Running,
    After,
    /// In the child of a rank that was running.
    Forked,
}

/// What a face says of its program when it starts an instance.
#[derive(Clone, Copy)]
pub struct Program {
    pub level: ThreadLevel,
    /// How it writes a communicator's handle, for reports.
    pub spell: fn(CommHandle) -> usize,
}

/// What is fixed when the instance starts.
pub struct Setup {
    pub job: Job,
    /// It starts with the ranks of `job`.
    pub peers: Arc<Peers>,
    pub settings: &'static Settings,
    pub node: Arc<Node>,
    pub site: Site,
    pub program: Program,
    /// Whether some ranks of the job are reached over a network.
    pub(super) has_network: bool,
    /// Those of all the host's ranks, and those for the library's own threads.
    pub cpus: CpuMask,
    pub progress_cpus: CpuMask,
    /// 0 if the host's ranks outnumber its CPUs.
    pub(super) cpus_per_rank: usize,
    /// The progress thread's wake-up descriptor and timer, if there is that thread.
    pub(super) progress_thread: Option<(WakeSocket, Arc<SharedTimer>)>,
    pub(super) spill_budget: SpillBudget,
}

/// An endpoint, and what can be looked at without entering it.
pub(super) struct Slot {
    pub lock: BiasedLock<Endpoint>,
    pub notifier: Notifier,
    pub timer: Arc<ProgressTimer>,
    networks: Mutex<[ProgressSource; 2]>,
    pub has_network: AtomicBool,
    /// Whether the progress thread has left a call of the program's function here, which only the program's threads may make.
    pub has_calls: AtomicBool,
    /// How many sleeping threads have left it to the progress thread to watch the networks here.
    pub deputed: AtomicU32,
}

impl Slot {
    pub fn new(endpoint: Endpoint) -> Self {
        let engine = &endpoint.p2p.engine;
        Self {
            notifier: engine.links.notifier().clone(),
            timer: engine.timer.clone(),
            networks: engine.links.progress_sources().into(),
            has_network: engine.links.has_network().into(),
            has_calls: false.into(),
            deputed: 0.into(),
            lock: BiasedLock::new(endpoint),
        }
    }

    pub fn has_waiters(&self) -> bool {
        self.notifier.presence.is_waiting()
    }

    pub fn networks(&self) -> [ProgressSource; 2] {
        sync::lock(&self.networks).clone()
    }

    /// Call it when a network has been opened or closed.
    pub fn listen_to(&self, links: &Links) {
        *sync::lock(&self.networks) = links.progress_sources();
        self.has_network.store(links.has_network(), Relaxed);
        self.notifier.notify_progress_thread();
    }
}

/// What every call reads comes first.
#[repr(C, align(128))]
pub struct Instance {
    phase: AtomicU8,
    /// Whether any endpoint but the first is open.
    pub(super) is_multi_endpoint: AtomicBool,
    /// Whether any thread has ever requested a window's lock without waiting for it.
    pub defers_locks: AtomicBool,
    pub(super) is_finalizing: AtomicBool,
    pub(super) stops_progress_thread: AtomicBool,
    /// Whether `MPI_Finalize` has found other calls under way.
    pub(super) was_left_busy: AtomicBool,
    /// How often a peer has been found to have ended.
    pub(super) endings: AtomicU32,
    pub(super) endpoints: [OnceBox<Slot>; ENDPOINTS],
    pub(super) guesses: Guesses<BiasedLock<Endpoint>>,
    pub directory: Directory,
    /// No thread enters an endpoint, or calls the program, while it holds this lock.
    objects: OnceBox<BiasedLock<Objects>>,
    pub(super) setup: OnceCell<Setup>,
    pub usage: Usage,
    /// The peers that are known to have died, in that order.
    pub(super) failed: Mutex<Vec<Rank>>,
    pub(super) detector: Mutex<Detector>,
    /// Whether a call has failed and the program has gone on. Messages may then be left over with no mistake.
    pub has_raised: AtomicBool,
    /// Whoever opens an endpoint holds it.
    pub(super) progress_thread: Mutex<Option<JoinHandle<()>>>,
}

impl Instance {
    pub const fn unstarted() -> Self {
        Self {
            phase: AtomicU8::new(Phase::Before as u8),
            is_multi_endpoint: AtomicBool::new(false),
            defers_locks: AtomicBool::new(false),
            is_finalizing: AtomicBool::new(false),
            stops_progress_thread: AtomicBool::new(false),
            was_left_busy: AtomicBool::new(false),
            endings: AtomicU32::new(0),
            endpoints: [const { OnceBox::new() }; _],
            guesses: Guesses::none(),
            directory: Directory::empty(),
            objects: OnceBox::new(),
            setup: OnceCell::new(),
            usage: Usage::none(),
            failed: Mutex::new(Vec::new()),
            detector: Mutex::new(Detector::new()),
            has_raised: AtomicBool::new(false),
            progress_thread: Mutex::new(None),
        }
    }

    pub fn phase(&self) -> Phase {
        [Phase::Before, Phase::Running, Phase::After, Phase::Forked][usize::from(self.phase.load(Acquire) & 3)]
    }

    /// Whether this is a rank that may communicate.
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        self.phase.load(Acquire) == Phase::Running as u8
    }

    /// Whether the handlers that the program has set hear of errors. A call that outlasts `MPI_Finalize` still has them.
    pub fn has_handlers(&self) -> bool {
        matches!(self.phase(), Phase::Running | Phase::Forked) || self.was_left_busy.load(Relaxed)
    }

    pub(super) fn set_phase(&self, phase: Phase) {
        if phase != Phase::Running {
            // A shortcut does not look at the phase.
            self.guesses.clear();
        }
        self.phase.store(phase as u8, Release);
    }

    #[inline(always)]
    pub fn is_multi_endpoint(&self) -> bool {
        self.is_multi_endpoint.load(Relaxed)
    }

    /// Whether the communicators that this rank makes should have endpoints of their own.
    pub fn allows_multi_endpoint(&self) -> bool {
        self.usage.is_multithreaded() && self.has_progress_thread()
    }

    pub(super) fn has_progress_thread(&self) -> bool {
        self.setup().progress_thread.is_some()
    }

    /// Panics before the instance has started.
    #[inline(always)]
    pub fn setup(&self) -> &Setup {
        self.setup.get().expect("MPI is initialized")
    }

    pub(super) fn objects(&self) -> &BiasedLock<Objects> {
        self.objects.get_or_init(|| Box::new(BiasedLock::new(Objects::default())))
    }

    #[inline(always)]
    pub(super) fn slot(&self, index: usize) -> Option<&Slot> {
        self.endpoints.get(index)?.get()
    }

    /// The endpoints that are open, with their indices.
    pub(super) fn slots(&self) -> impl Iterator<Item = (usize, &Slot)> {
        (0..ENDPOINTS).filter_map(|index| Some((index, self.slot(index)?)))
    }

    pub(super) fn add_failed(&self, peer: Rank) {
        let mut failed = sync::lock(&self.failed);
        if !failed.contains(&peer) {
            failed.push(peer);
        }
    }

    #[inline(always)]
    pub fn has_endpoint(&self, index: usize) -> bool {
        self.slot(index).is_some()
    }

    /// Says at which endpoint the shortcuts for `object` should be tried, if at any.
    pub fn direct_shortcuts(&'static self, object: Owner, index: Option<usize>) {
        self.guesses.set(object, index.and_then(|index| self.slot(index)).map(|slot| &slot.lock));
    }

    /// An endpoint that the calling thread can enter without disturbing another, or else the first.
    pub fn own_endpoint(&self) -> usize {
        self.slots().find(|(_, slot)| slot.lock.is_biased_to_caller()).map_or(0, |(index, _)| index)
    }
}
