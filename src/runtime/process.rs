//! The instance that stands for this process: how it finds its job, and what becomes of it in a fork and at exit.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::cx::Mpi;
use super::instance::{Instance, Phase, Program};
use super::lifecycle;
use crate::bootstrap::{self, Job};
use crate::config::{self, Settings};
use crate::error::{Context, Result};
use crate::objects::Objects;
use crate::os::{self, Bell, Guard, Snapshot, sync};
use crate::transport::Links;

pub static PROCESS: Instance = Instance::unstarted();

/// The process that has called `MPI_Init`, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// `mpi` is of [`PROCESS`].
pub fn initialize(mpi: &Mpi, program: Program) -> Result<()> {
    let is_first = OWNER.compare_exchange(0, std::process::id(), Relaxed, Relaxed).is_ok();
    ensure!(is_first, Other, "MPI has been initialized before");
    // The host program may have set a logger up, in which case that one stays.
    let _ = env_logger::Builder::from_env(env_logger::Env::new().filter_or("UNDERWAY_LOG", "off")).try_init();
    let settings: &Settings = os::keep(Settings::from_environment()?);
    // With one thread, registering is immediate.
    sync::register_fences();
    let mut job = Job::join(settings)?;
    if job.rank == 0 {
        config::misspellings().into_iter().for_each(bootstrap::say);
    }
    let bell = settings.async_progress.then(Bell::new).transpose().context("cannot make the helper's doorbell")?;
    let links = Links::open(&mut job, settings, bell.as_ref())?;
    lifecycle::start(*mpi, job, settings, links, bell, program)?;
    os::at_fork(before_fork, in_parent, in_child);
    Ok(())
}

type Stay = Option<(Guard<Objects>, Vec<Snapshot>)>;

thread_local! {
    /// The forking thread holds the objects, so that the child finds none half changed. The child enters no endpoint.
    /// It has no destructor, since exit handlers fork too.
    static STAY: Cell<ManuallyDrop<Stay>> = const { Cell::new(ManuallyDrop::new(None)) };
}

fn take_stay() -> Stay {
    ManuallyDrop::into_inner(STAY.take())
}

extern "C" fn before_fork() {
    // A signal handler may fork while its thread holds them. Its child can then do as little as it can.
    let Some(objects) = PROCESS.objects().visit() else { return };
    let snapshots = objects.allocations.snapshots(&PROCESS.setup().node.heap);
    STAY.set(ManuallyDrop::new(Some((objects, snapshots))));
}

extern "C" fn in_parent() {
    take_stay();
}

extern "C" fn in_child() {
    if PROCESS.is_running() {
        PROCESS.set_phase(Phase::Forked);
    }
    if let Some((mut objects, snapshots)) = take_stay() {
        objects.allocations.make_private(&PROCESS.setup().node.heap, snapshots);
    }
}

/// The library's destructor runs after the program's exit handlers and destructors, which may yet call `MPI_Finalize`.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = notice_exit;

extern "C" fn notice_exit() {
    if PROCESS.is_running() && OWNER.load(Relaxed) == std::process::id() && PROCESS.setup().job.size > 1 {
        bootstrap::say("exiting without calling MPI_Finalize");
    }
}
