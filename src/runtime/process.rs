//! The instance that stands for this process: how it finds its job, and what becomes of it in a fork and at exit.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::cx::Mpi;
use super::instance::{Instance, Phase, Program};
use super::usage::{Model, World};
use super::{ending, lifecycle};
use crate::bootstrap::{self, Job};
use crate::config::{self, Settings};
use crate::dynamic;
use crate::error::{Context, Result};
use crate::objects::Objects;
use crate::os::{self, Forking, Guard, Snapshot, WakeSocket, sync};
use crate::trace;
use crate::transport::Links;

pub static PROCESS: Instance = Instance::unstarted();

/// The process that has started it, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// False before MPI has started, and in a forked child.
pub fn is_rank() -> bool {
    OWNER.load(Relaxed) == std::process::id()
}

/// Gives [`PROCESS`], which `mpi` is of, one more user. Tells whether that is its first.
pub fn initialize(mpi: &Mpi, program: Program, model: Model) -> Result<bool> {
    const AGAIN: &str = "MPI has been initialized before";
    let usage = &PROCESS.usage;
    ensure!([0, std::process::id()].contains(&OWNER.load(Relaxed)), Other, "{AGAIN}");
    let (_turn, phase) = (usage.take_turn(), PROCESS.phase());
    ensure!(model == Model::Session || usage.world() == World::Before, Other, "{AGAIN}");
    usage.expect(program.level);
    match phase {
        Phase::Before if OWNER.swap(std::process::id(), Relaxed) == 0 => start(mpi, program)?,
        Phase::Running => drop(PROCESS.setup().job.resume()?),
        Phase::After => lifecycle::restart(*mpi)?,
        _ => bail!(Other, "MPI has failed to start before"),
    }
    usage.add(model, program.level);
    Ok(phase == Phase::Before)
}

fn start(mpi: &Mpi, program: Program) -> Result<()> {
    // The host program may have set a logger up, in which case that one stays.
    let _ = env_logger::Builder::from_env(env_logger::Env::new().filter_or("UNDERWAY_LOG", "off")).try_init();
    let settings: &Settings = os::keep(Settings::from_environment()?);
    // With one thread, registering is immediate.
    sync::register_fences();
    let mut job = Job::join(settings)?;
    crate::diagnosis::crash::start(settings);
    if let Some(checker) = crate::p2p::CHECKER.get().filter(|_| settings.check) {
        checker.start();
    }
    if job.rank == 0 {
        config::misspellings().into_iter().for_each(bootstrap::say);
    }
    let wake_socket = settings
        .async_progress
        .then(WakeSocket::new)
        .transpose()
        .context("cannot make the progress thread's wake-up descriptor")?;
    let files = trace::create(settings, &job)?;
    if settings.tolerates_faults {
        job.announce_process()?;
    }
    let links = Links::open(&mut job, settings, wake_socket.as_ref())?;
    let deaths = settings.tolerates_faults.then(|| job.deaths()).transpose()?;
    trace::start(settings, &job, files)?;
    lifecycle::start(*mpi, job, settings, links, wake_socket, program)?;
    crate::rma::set_own_name(PROCESS.setup().peers.own_name());
    deaths.map_or(Ok(()), |deaths| super::death_watch::start(&PROCESS, deaths))?;
    crate::device::start(settings);
    os::at_fork(before_fork, in_parent, in_child);
    Ok(())
}

type Stay = Option<(Guard<Objects>, Vec<Snapshot>, Forking)>;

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
    let Some(objects) = PROCESS.objects().lock_for_fork() else { return };
    let snapshots = objects.allocations.snapshots(&PROCESS.setup().node.heap);
    STAY.set(ManuallyDrop::new(Some((objects, snapshots, Forking::begin()))));
}

extern "C" fn in_parent() {
    take_stay();
}

extern "C" fn in_child() {
    trace::stop();
    if PROCESS.is_running() {
        PROCESS.set_phase(Phase::Forked);
    }
    if let Some((mut objects, snapshots, _forking)) = take_stay() {
        objects.forget_other_threads();
        objects.allocations.make_private(&PROCESS.setup().node.heap, snapshots);
    }
}

/// The library's destructor runs after the program's exit handlers and destructors, which may yet call `MPI_Finalize`.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = notice_exit;

extern "C" fn notice_exit() {
    if !is_rank() {
        return;
    }
    let (mpi, usage) = (Mpi::new(&PROCESS, &"exit"), &PROCESS.usage);
    trace::flush();
    if PROCESS.is_running() && !usage.is_idle() && usage.world() != World::After {
        let call = if usage.world() == World::Before { "MPI_Session_finalize" } else { "MPI_Finalize" };
        if PROCESS.setup().job.size > 1 {
            bootstrap::say(format_args!("exiting without calling {call}"));
        }
        return;
    }
    if PROCESS.is_running() {
        ending::end_at_exit(&mpi).unwrap_or_else(|error| bootstrap::abort(1, format_args!("at exit: {error}")));
    }
    dynamic::await_children(PROCESS.setup.get().is_some_and(|setup| setup.settings.tolerates_faults));
}
