//! Starting an instance, opening its endpoints, and ending it.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use super::cx::{Cx, Mpi};
use super::endpoint::Endpoint;
use super::instance::{Instance, Phase, Program, Setup, Slot};
use super::{helper, summary};
use crate::bootstrap::{self, Job, Peers};
use crate::coll::{Site, internal};
use crate::config::{CpuChoice, Settings};
use crate::error::Result;
use crate::handle::{CommHandle, Owner};
use crate::model::{Comm, Group};
use crate::objects::{CommEntry, Labels};
use crate::os::{self, Bell, BiasedLock, CpuMask, sync};
use crate::p2p::P2p;
use crate::progress::helper::Post;
use crate::progress::{Alarm, Engine, Need, Progress};
use crate::transport::Links;

/// Makes an instance a rank of `job`. With a bell, which `links` know of, it gets a helper thread.
pub fn start(
    mpi: Mpi,
    job: Job,
    settings: &'static Settings,
    links: Links,
    helper_bell: Option<Bell>,
    program: Program,
) -> Result<()> {
    let (node, neighbours, on_host) = (links.node(), job.neighbours().len(), job.host_ranks());
    // The masks of the host's other nodes are out of sight, but the launcher's covers them.
    let cpus = if neighbours == on_host.len() { node.cpus() } else { node.cpus().union(CpuMask::of_parent()) };
    let share = cpus.iter().count().min(os::cpu_quota().unwrap_or(usize::MAX)) / on_host.len();
    let cpus_per_rank = share.min(CpuMask::own().iter().count());
    let peers = Arc::new(Peers::new(job.nodes.clone(), job.hosts.clone()));
    let site = Site::new(&job, peers.clone(), settings, neighbours == job.size && job.size > cpus.iter().count());
    let helper_cpus = helper_cpus(settings, cpus, on_host.partition_point(|&rank| rank < job.rank), on_host.len())?;
    let setup =
        Setup { job, peers, settings, node, site, program, main_thread: sync::thread_id(), cpus_per_rank, helper_bell };
    ensure!(mpi.instance.setup.set(setup).is_ok(), Other, "MPI has been initialized before");

    let (job, mut endpoint) = (&mpi.setup().job, new_endpoint(mpi.instance, 0, links)?);
    predefine(mpi, &mut endpoint);
    if settings.debug_summary.0 && job.rank == 0 {
        bootstrap::say(summary::summary(&mut endpoint.p2p.engine, job));
    }
    publish(mpi.instance, endpoint);
    [CommHandle::WORLD, CommHandle::SELF]
        .into_iter()
        .for_each(|comm| mpi.instance.direct_shortcuts(Owner::Comm(comm), Some(0)));
    mpi.instance.set_phase(Phase::Running);
    log::info!("rank {} of {} is up; CPUs for each rank: {cpus_per_rank}", job.rank, job.size);
    helper::start(mpi.instance, helper_cpus)
}

fn predefine(mpi: Mpi, endpoint: &mut Endpoint) {
    let (job, mut objects) = (&mpi.setup().job, mpi.objects());
    objects.predefine();
    let world = Comm::new(Comm::WORLD_CONTEXT, Arc::new(Group::range(0, job.size)), job.rank as usize);
    let own = Comm::new(Comm::SELF_CONTEXT, Arc::new(Group::range(job.rank, 1)), 0);
    for (handle, name, mut comm) in
        [(CommHandle::WORLD, "MPI_COMM_WORLD", world), (CommHandle::SELF, "MPI_COMM_SELF", own)]
    {
        comm.spreads = mpi.setup().spreads();
        objects
            .comms
            .predefine(handle, CommEntry { members: comm.clone(), labels: Labels::named(name), attached: None });
        mpi.instance.directory.comms.publish(handle, [0, comm.rank(), comm.size()]);

        endpoint.locals.comms.insert(handle, Rc::new(comm));
    }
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

fn new_endpoint(instance: &Instance, index: usize, links: Links) -> Result<Endpoint> {
    let Setup { job, settings, cpus_per_rank, helper_bell, .. } = instance.setup();
    let mut engine = Engine::new(links, job.size, settings, Alarm::new(helper_bell.is_some())?, *cpus_per_rank == 0);
    // A thread's first allocation maps a whole arena, which its first messages should not wait for.
    engine.requests.reserve(16);
    Ok(Endpoint::new(index, P2p::new(engine, job.rank, job.size)))
}

fn publish(instance: &Instance, endpoint: Endpoint) {
    let (index, post) = (endpoint.index, Post::of(&endpoint.p2p.engine));
    instance.endpoints[index]
        .get_or_init(|| Box::new(Slot { lock: BiasedLock::new(endpoint), post, has_calls: false.into() }));
}

/// Opens the endpoint with this index, unless it is open. Peers may have sent to it already.
pub fn open_endpoint(instance: &Instance, index: usize) -> Result<()> {
    let _alone = instance.helper.lock().unwrap_or_else(PoisonError::into_inner);
    if !instance.has_endpoint(index) {
        publish(instance, new_endpoint(instance, index, Links::within(&instance.setup().node, index)?)?);
        instance.is_spread.store(true, Relaxed);
        helper::wake(instance);
    }
    Ok(())
}

pub fn finalize(mpi: &Mpi) -> Result<()> {
    mpi.enter(0, take_leave)?;
    mpi.instance.slots().for_each(|(_, slot)| close(slot));
    mpi.setup().job.leave()
}

fn take_leave(cx: &mut Cx) -> Result<()> {
    let (instance, world) = (cx.instance, cx.endpoint().locals.comms.get(CommHandle::WORLD)?.clone());
    ensure!(!instance.is_finalizing.swap(true, Relaxed), Other, "it has been called before");
    if cx.engine().settings.progress_report {
        // The report's collectives must not match those of a rank that has not come this far.
        internal::last_barrier(cx, &world)?;
        summary::report(cx, &world)?;
    }
    cx.everywhere(|cx| cx.wait(|cx| cx.engine().own_need() == Need::None))?;
    internal::last_barrier(cx, &world)?;
    // Only the barrier's own packets are awaited now. A peer that has left it may never be woken again.
    cx.wait(|cx| !cx.engine().has_unsent())?;
    cx.everywhere(|cx| {
        cx.engine().stop_asking();
        Ok(())
    })?;
    // No link is closed while a peer may still read from it.
    let job = &instance.setup().job;
    cx.unlocked(|| job.barrier().map(|()| helper::stop(instance)))?;
    let is_busy = cx.endpoint().suspended > 0 || instance.slots().any(|(_, slot)| slot.post.is_attended());
    instance.was_left_busy.store(is_busy, Relaxed);
    instance.set_phase(Phase::After);
    Ok(())
}

/// Frees what an endpoint holds. A call that is still under way there, in another thread, will find it closed but whole.
fn close(slot: &'static Slot) {
    slot.post.rouse();
    if let Some(mut endpoint) = slot.lock.visit().filter(|endpoint| endpoint.suspended == 0) {
        os::replace_with(&mut *endpoint, |old| Endpoint::new(old.index, P2p::new(old.p2p.engine.emptied(), 0, 1)));
    }
}
