//! Starting an instance, and opening its endpoints.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::cx::{Cx, Mpi};
use super::endpoint::Endpoint;
use super::instance::{Instance, Phase, Program, Setup, Slot};
use super::{progress_thread, summary};
use crate::bootstrap::{self, Job, Peers};
use crate::coll::Site;
use crate::config::{CpuChoice, Settings};
use crate::error::Result;
use crate::handle::{CommHandle, Handle, Owner};
use crate::model::{Comm, Group};
use crate::objects::{CommEntry, Labels};
use crate::os::{self, CpuMask, WakeSocket, sync};
use crate::p2p::{P2p, SpillBudget};
use crate::progress::{Engine, Policy, ProgressTimer, SharedTimer};
use crate::transport::Links;

/// A host's ranks get a queue on the network for each of its CPUs, or this many. Each takes tens of megabytes on some
/// networks, and a NIC may have few.
const MIN_QUEUES: usize = 16;

/// Makes an instance a rank of `job`. With a wake-up descriptor, which `links` know of, it gets a progress thread.
pub fn start(
    mpi: Mpi,
    job: Job,
    settings: &'static Settings,
    links: Links,
    progress_socket: Option<WakeSocket>,
    program: Program,
) -> Result<()> {
    let (node, neighbours, on_host) = (links.node(), job.neighbours().len(), job.host_ranks());
    // The masks of the host's other nodes are out of sight, but the launcher's covers them.
    let cpus = if neighbours == on_host.len() { node.cpus() } else { node.cpus().union(CpuMask::of_parent()) };
    let share = cpus.iter().count().min(os::cpu_quota().unwrap_or(usize::MAX)) / on_host.len();
    let cpus_per_rank = share.min(CpuMask::own().iter().count());
    let peers = Arc::new(Peers::new(job.name, job.rank, job.nodes.clone()));
    let site = Site::new(&job, peers.clone(), &node, settings);
    let progress_cpus = progress_cpus(settings, cpus, on_host.partition_point(|&rank| rank < job.rank), on_host.len())?;
    let has_network = links.has_network();
    let progress_thread = match progress_socket {
        Some(wake_socket) => Some((wake_socket, SharedTimer::new()?)),
        None => None,
    };
    let spill_budget = SpillBudget::new(settings);
    let setup = Setup {
        job,
        peers,
        settings,
        node,
        site,
        program,
        has_network,
        cpus,
        progress_cpus,
        cpus_per_rank,
        progress_thread,
        spill_budget,
    };
    mpi.instance.usage.expect(program.level);
    ensure!(mpi.instance.setup.set(setup).is_ok(), Other, "MPI has been initialized before");

    let (job, mut endpoint) = (&mpi.setup().job, new_endpoint(mpi.instance, 0, links));
    predefine(mpi, &mut endpoint);
    if settings.debug_summary.0 && job.rank == 0 {
        bootstrap::say(summary::summary(&mut endpoint.p2p.engine, job));
    }
    publish(mpi.instance, endpoint);
    log::info!("rank {} of {} is up; CPUs for each rank: {cpus_per_rank}", job.rank, job.size);
    run(mpi.instance)
}

/// Starts an instance again that has ended, for a session. If the job has a network, all its ranks must.
pub(super) fn restart(mpi: Mpi) -> Result<()> {
    let (instance, Setup { job, settings, node, has_network, .. }) = (mpi.instance, mpi.setup());
    ensure!(!instance.was_left_busy.load(Relaxed), Other, "other threads were still in MPI at MPI_Finalize");
    ensure!(
        job.resume()? || !has_network,
        Other,
        "this launcher lets no job with a network go on after MPI_Finalize, unless it has opened a session before that"
    );
    for (index, slot) in instance.slots() {
        let mut endpoint = slot.lock.visit().ok_or_else(|| error!(Other, "another MPI call is under way"))?;
        endpoint.p2p.observe(mpi.objects().tools.observer());
        if index == 0 {
            predefine(mpi, &mut endpoint);
        }
        if index == 0 && *has_network {
            endpoint.p2p.engine.links.reopen(job, settings)?;
            slot.listen_to(&endpoint.p2p.engine.links);
        }
    }
    node.set_left(false);
    instance.is_finalizing.store(false, Relaxed);
    run(instance)
}

fn run(instance: &'static Instance) -> Result<()> {
    for object in [Owner::Comm(CommHandle::WORLD), Owner::Comm(CommHandle::SELF), Owner::None] {
        instance.direct_shortcuts(object, Some(0));
    }
    instance.set_phase(Phase::Running);
    progress_thread::start(instance)
}

fn predefine(mpi: Mpi, endpoint: &mut Endpoint) {
    let (job, mut objects) = (&mpi.setup().job, mpi.objects());
    objects.predefine();
    let world = Comm::new(Comm::WORLD_CONTEXT, Arc::new(Group::range(0, job.size)), job.rank as usize);
    let own = Comm::new(Comm::SELF_CONTEXT, Arc::new(Group::range(job.rank, 1)), 0);
    for (handle, name, mut comm) in
        [(CommHandle::WORLD, "MPI_COMM_WORLD", world), (CommHandle::SELF, "MPI_COMM_SELF", own)]
    {
        comm.allows_multi_endpoint = mpi.instance.allows_multi_endpoint();
        crate::trace::name(comm.context(), name.as_bytes());
        objects.comms.predefine(
            handle,
            CommEntry { members: comm.clone(), labels: Labels::named(name), attached: None, session: Handle::NULL },
        );
        mpi.instance.directory.comms.publish(handle, [0, comm.rank(), comm.size()]);

        endpoint.locals.comms.insert(handle, Rc::new(comm));
    }
}

fn progress_cpus(settings: &Settings, node: CpuMask, place: usize, ranks: usize) -> Result<CpuMask> {
    const NAME: &str = "MPIR_CVAR_PROGRESS_THREAD_AFFINITY";
    let online = os::cpu_count();
    let cpu = match &settings.progress_affinity {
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

fn new_endpoint(instance: &'static Instance, index: usize, links: Links) -> Endpoint {
    let Setup { job, settings, cpus_per_rank, progress_thread, spill_budget, .. } = instance.setup();
    let timer = ProgressTimer::new(progress_thread.as_ref().map(|(_, timer)| timer.clone()), index);
    let mut engine = Engine::new(links, job.rank, settings, timer, Policy::new(settings, *cpus_per_rank == 0));
    // A thread's first allocation maps a whole arena, which its first messages should not wait for.
    engine.requests.reserve(16);
    let mut p2p = P2p::new(engine, job.rank, job.size, index, spill_budget.clone());
    p2p.observe(Mpi { instance, call: None }.objects().tools.observer());
    Endpoint::new(index, p2p)
}

fn publish(instance: &Instance, endpoint: Endpoint) {
    instance.endpoints[endpoint.index].get_or_init(|| Box::new(Slot::new(endpoint)));
}

/// Opens the endpoint with this index, unless it is open. Peers may have sent to it already.
pub fn open_endpoint(instance: &'static Instance, index: usize) -> Result<()> {
    let _alone = sync::lock(&instance.progress_thread);
    if !instance.has_endpoint(index) {
        publish(instance, new_endpoint(instance, index, Links::within(&instance.setup().node, index)?));
        instance.is_multi_endpoint.store(true, Relaxed);
        progress_thread::notify(instance);
    }
    Ok(())
}

/// Opens the endpoint with this index, and its queue on the job's network. Returns its address there, if it has one.
pub fn open_queue(cx: &mut Cx, index: usize) -> Option<Vec<u8>> {
    let kind = cx.elsewhere(0, |cx| Ok(cx.endpoint().p2p.engine.links.kind)).ok()??;
    let (setup, instance) = (cx.setup(), cx.instance);
    let others = instance.slots().filter(|&(other, slot)| other != index && slot.has_network.load(Relaxed)).count();
    if (others + 1) * setup.job.host_ranks().len() > setup.cpus.iter().count().max(MIN_QUEUES) {
        return None;
    }
    open_endpoint(instance, index).ok()?;
    let extend = |cx: &mut Cx| {
        let (Setup { job, settings, .. }, slot) = (cx.setup(), cx.instance.slot(index).expect("it is open"));
        let links = &mut cx.endpoint().p2p.engine.links;
        let (was_open, address) = (links.has_network(), links.extend(job, settings, kind));
        if !was_open {
            slot.listen_to(links);
        }
        Ok(address)
    };
    cx.elsewhere(index, extend).ok()?
}
