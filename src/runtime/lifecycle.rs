//! Starting and ending the library.

use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32};

use super::finalized::Finalized;

use super::status::{self, Inquiries, Namer};
use super::{CORE, Core, Cx, GATE};
use crate::bootstrap::{self, Job};
use crate::coll::{Site, internal};
use crate::config::{self, CpuChoice, Settings};
use crate::error::Result;
use crate::model::Comm;
use crate::os::{self, CpuMask, sync};
use crate::p2p::P2p;
use crate::progress::helper::{Alarm, Helper};
use crate::progress::{Engine, Need, Progress, Tally};
use crate::rma::Rma;
use crate::transport::Links;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Before,
    Running,
    After,
    /// In the child of a rank that was running.
    Forked,
}

static PHASE: AtomicU8 = AtomicU8::new(Phase::Before as u8);
static JOB: OnceLock<Job> = OnceLock::new();
/// The process that called `MPI_Init`. A forked child is not a rank.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub fn phase() -> Phase {
    [Phase::Before, Phase::Running, Phase::After, Phase::Forked][usize::from(PHASE.load(Acquire) & 3)]
}

pub(super) fn set_phase(phase: Phase) {
    PHASE.store(phase as u8, Release);
}

/// Panics before `MPI_Init`.
pub fn job() -> &'static Job {
    JOB.get().expect("MPI is initialized")
}

/// `namer` finds communicators for reports.
pub fn initialize(cx: &mut Cx, namer: Namer, multithreaded: bool) -> Result<()> {
    // The host program may have set a logger up, in which case that one stays.
    let _ = env_logger::Builder::from_env(env_logger::Env::new().filter_or("UNDERWAY_LOG", "off")).try_init();
    let settings: &Settings = os::keep(Settings::from_environment()?);
    // With one thread, registering is immediate.
    let has_fences = sync::register_fences();
    let mut job = Job::join(settings)?;
    if job.rank == 0 {
        config::misspellings().into_iter().for_each(bootstrap::say);
    }
    let alarm = Alarm::new(settings.async_progress)?;
    let links = Links::open(&mut job, settings, alarm.bell())?;
    let job = JOB.get_or_init(|| job);

    let (neighbours, on_host) = (job.neighbours().len(), job.host_ranks());
    // The masks of the host's other nodes are out of sight, but the launcher's covers them.
    let cpus = if neighbours == on_host.len() {
        links.shm.node.cpus()
    } else {
        links.shm.node.cpus().union(CpuMask::of_parent())
    };
    let oversubscribed = on_host.len() > cpus.iter().count().min(os::cpu_quota().unwrap_or(usize::MAX));
    let site = Site::new(&job.nodes, settings, neighbours == job.size && job.size > cpus.iter().count());
    let helper_cpus = helper_cpus(settings, cpus, on_host.partition_point(|&rank| rank < job.rank), on_host.len())?;

    let engine = Engine::new(links, job.size, settings, alarm, oversubscribed);
    let helper = Helper::start(&engine, helper_cpus, Cx::visit_as_helper, (status::listen(), status::answer))?;
    let (p2p, inquiries) = (P2p::new(engine, job.rank, job.size), Inquiries::new(namer));
    let finalized = Finalized::new(multithreaded);
    *CORE.get(cx) = Some(Core {
        p2p,
        rma: Rma::default(),
        allocations: Default::default(),
        site,
        helper,
        inquiries,
        finalized,
        suspended: 0,
    });
    if has_fences {
        GATE.favour_me(&cx.pass);
    }
    OWNER.store(std::process::id(), Relaxed);
    super::fork::watch();
    set_phase(Phase::Running);
    log::info!("rank {} of {} is up; oversubscribed: {oversubscribed}", job.rank, job.size);
    if settings.debug_summary.0 && job.rank == 0 {
        bootstrap::say(summary(cx.engine(), job));
    }
    Ok(())
}

fn helper_cpus(settings: &Settings, node: CpuMask, place: usize, ranks: usize) -> Result<CpuMask> {
    const NAME: &str = "MPIR_CVAR_PROGRESS_THREAD_AFFINITY";
    let online = os::cpu_count();
    let cpu = match &settings.helper_affinity {
        CpuChoice::Unpinned => return Ok(node),
        CpuChoice::Auto => online - 1 - place % online,
        CpuChoice::Listed(cpus) if cpus.len() < ranks => {
            bail!(Other, "{NAME} lists {} CPUs for {ranks} ranks", cpus.len())
        }
        CpuChoice::Listed(cpus) => cpus[place] as usize,
    };
    ensure!(cpu < online, Other, "{NAME} names CPU {cpu}, and this host has 0 to {}", online - 1);
    Ok([cpu].into_iter().collect())
}

fn summary(engine: &mut Engine, job: &Job) -> String {
    let mut text = format!("{}, {} ranks\nSettings:\n{}Routes:", crate::VERSION, job.size, engine.settings.summary());
    let mut routes = std::collections::BTreeMap::new();
    for rank in 1..job.size as u32 {
        *routes.entry(engine.links.route(rank)).or_insert(0) += 1;
    }
    text += "\n  itself: loopback";
    text.extend(routes.iter().map(|(route, ranks)| format!("\n  {ranks} other ranks: {route}")));
    text + if engine.is_oversubscribed() { "\nRanks outnumber CPUs, so waits yield at once." } else { "" }
}

/// The library's destructor runs after the program's exit handlers and destructors, which may yet call `MPI_Finalize`.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = notice_exit;

extern "C" fn notice_exit() {
    if phase() == Phase::Running && OWNER.load(Relaxed) == std::process::id() && job().size > 1 {
        bootstrap::say("exiting without calling MPI_Finalize");
    }
}

pub fn finalize(cx: &mut Cx, world: &Rc<Comm>) -> Result<()> {
    ensure!(!std::mem::replace(&mut cx.core().finalized.is_own, true), Other, "it has been called before");
    if cx.engine().settings.progress_report {
        // The report's collectives must not match those of a rank that has not come this far.
        internal::last_barrier(cx, world)?;
        report(cx, world)?;
    }
    cx.wait(|cx| cx.engine().own_need() == Need::None)?;
    internal::last_barrier(cx, world)?;
    // Only the barrier's own packets are awaited now. A peer that has left it may never answer a wake-up.
    cx.wait(|cx| !cx.engine().has_unsent())?;
    cx.engine().stop_asking();
    // No link is closed while a peer may still read from it.
    cx.unlocked(|| job().barrier())?;
    if let Some(helper) = cx.core().helper.take() {
        cx.unlocked(|| helper.stop());
    }
    cx.engine().is_open = false;
    // A call that is still under way, in another thread or below a callback, will find the state closed but whole.
    CORE.get(cx).take_if(|core| core.suspended == 0);
    set_phase(Phase::After);
    job().leave()
}

fn report(cx: &mut Cx, world: &Rc<Comm>) -> Result<()> {
    let engine = cx.engine();
    let (words, settings) = (engine.tally.to_words(), engine.settings);
    let traffic = engine.links.network.as_ref().map(|network| network.traffic()).unwrap_or_default();
    let ranks = internal::allgather(cx, world, words)?;
    // Device names differ between hosts, so each rank's go to rank 0 as text, a word for each byte.
    let text =
        traffic.iter().map(|(device, sent, received)| format!("{device} {sent} {received}\n")).collect::<String>();
    let mut outgoing = vec![Vec::new(); world.size()];
    outgoing[0] = text.bytes().map(u64::from).collect();
    let text: Vec<u8> = internal::exchange(cx, world, &outgoing)?.concat().iter().map(|&byte| byte as u8).collect();
    let mut devices = std::collections::BTreeMap::<String, [u64; 2]>::new();
    for line in String::from_utf8_lossy(&text).lines() {
        let mut fields = line.split(' ');
        let totals = devices.entry(fields.next().unwrap_or("").into()).or_default();
        totals.iter_mut().zip(fields).for_each(|(total, field)| *total += field.parse::<u64>().unwrap_or(0));
    }
    if world.rank() == 0 {
        let rows = devices
            .iter()
            .map(|(device, [sent, received])| format!("\n  {device}: {sent} bytes sent, {received} received"));
        bootstrap::say(Tally::report(&ranks, settings) + &rows.collect::<String>());
    }
    Ok(())
}
