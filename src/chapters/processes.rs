//! Dynamic processes: accepting, connecting, joining and spawning. Each call makes a wire between two leaders, over which
//! their groups are introduced.

use std::os::fd::OwnedFd;
use std::time::Duration;

use super::communicators::{self, adopt};
use super::lookup::Routed;
use super::{buffered, errors, introductions};
use crate::coll::internal::{barrier, share};
use crate::dynamic::{self, Children, Launch, Port, Wire};
use crate::error::Result;
use crate::handle::{CommHandle, ErrhandlerHandle, Given, Owner};
use crate::model::Info;
use crate::objects::Scope;
use crate::os;
use crate::progress::Progress;
use crate::runtime::{Cx, Mpi, strangers};

/// Polls `step`, and the endpoint, until that gives something.
fn until<T>(cx: &mut Cx, mut step: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let mut result = None;
    cx.watch(|_| {
        result = step().transpose();
        result.is_some()
    })?;
    result.expect("waited for")
}

/// Only the root calls `open`. Its failure becomes every member's.
fn over_wire(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    root: usize,
    open: impl FnOnce(&mut Cx) -> Result<Wire>,
) -> Result<CommHandle> {
    let local = cx.intracomm(comm)?;
    let mut wire = (local.rank() == root).then(|| open(cx)).transpose();
    let new = introductions::meet(cx, &local, root, |cx, ours| {
        let wire = wire.as_mut().map_err(|error| error.clone())?.as_mut().expect("the root has one");
        wire.queue(ours);
        until(cx, || wire.step())
    })?;
    adopt(cx, comm.handle(), Some(new), Info::new())
}

/// The hint `timeout`, in seconds, as a time on the clock.
fn deadline(hints: &Info) -> Result<Option<Duration>> {
    let Some(text) = hints.get("timeout") else { return Ok(None) };
    let limit = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let limit = limit.ok_or_else(|| error!(InfoValue, "timeout is `{text}`, and must be a number of seconds"))?;
    Ok(Some(os::now().saturating_add(limit)))
}

fn ensure_in_time(deadline: Option<Duration>) -> Result<()> {
    ensure!(deadline.is_none_or(|deadline| os::now() < deadline), Port, "nobody came to the port before the timeout");
    Ok(())
}

pub fn open_port(mpi: &Mpi) -> Result<String> {
    Ok(Port::open(Some(mpi.setup().settings))?.keep())
}

/// `given` has the port's name and the hints. It counts only at the root.
pub fn accept(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    root: usize,
    given: Result<(String, Info)>,
) -> Result<CommHandle> {
    over_wire(cx, comm, root, |cx| {
        let (name, hints) = given?;
        let deadline = deadline(&hints)?;
        until(cx, || {
            Port::with(&name, Port::admit)?.map_or_else(|| ensure_in_time(deadline).map(|()| None), |it| Ok(Some(it)))
        })
    })
}

/// As for [`accept`].
pub fn connect(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    root: usize,
    given: Result<(String, Info)>,
) -> Result<CommHandle> {
    over_wire(cx, comm, root, |cx| {
        let (name, hints) = given?;
        let (deadline, mut wire) = (deadline(&hints)?, cx.call_out(|| dynamic::dial(&name))?);
        until(cx, || if wire.is_admitted()? { Ok(Some(())) } else { ensure_in_time(deadline).map(|()| None) })?;
        Ok(wire)
    })
}

pub fn join(cx: &mut Cx, socket: OwnedFd) -> Result<CommHandle> {
    over_wire(cx, CommHandle::SELF, 0, |_| Ok(Wire::over(socket)))
}

/// `launches` count only at the root. All members get the number of processes that were asked for, and the result.
pub fn spawn(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    root: usize,
    launches: Result<Vec<Launch>>,
) -> Result<(usize, Result<CommHandle>)> {
    let local = cx.intracomm(comm)?;

    let launches = launches.and_then(|mut all| {
        all.retain(|it| it.count > 0);
        ensure!(!all.is_empty() || local.rank() != root, Arg, "it asks for no process");
        Ok(all)
    });
    let asked = launches.as_ref().map(|all| vec![all.iter().map(|it| it.count as u64).sum()]).map_err(Clone::clone);
    let asked = share(cx, &local, root, asked, "use its arguments")?[0] as usize;
    // The children of earlier calls may have gone, with their share of this process's descriptors.
    cx.elsewhere(0, |cx| {
        strangers::sweep(cx);
        Ok(())
    })?;
    let mut children = None;
    let made = over_wire(cx, comm, root, |cx| {
        let (launches, setup) = (launches?, cx.setup());
        let mut port = Port::open(launches.iter().any(Launch::names_hosts).then_some(setup.settings))?;
        let (name, universe) = (port.name(), universe_size(cx));
        let children = children.insert(cx.call_out(|| Children::start(&launches, &name, setup.cpus, universe))?);
        until(cx, || port.admit()?.map_or_else(|| children.ensure_running().map(|()| None), |wire| Ok(Some(wire))))
    });
    children.filter(|_| made.is_ok()).into_iter().for_each(Children::keep);
    Ok((asked, made))
}

/// Connects a job that has been spawned with those who wait for it.
pub fn meet_parents(cx: &mut Cx) -> Result<()> {
    let Some(port) = std::env::var(dynamic::PARENT).ok().filter(|_| cx.setup().job.is_launched()) else {
        return Ok(());
    };
    let initial = std::env::var(dynamic::INITIAL_HANDLER).unwrap_or_default().trim().to_lowercase();
    let handlers = [("mpi_errors_return", ErrhandlerHandle::RETURN), ("mpi_errors_abort", ErrhandlerHandle::ABORT)];
    for (_, handler) in handlers.into_iter().filter(|it| it.0 == initial) {
        [CommHandle::WORLD, CommHandle::SELF]
            .into_iter()
            .try_for_each(|comm| errors::set(cx, Owner::Comm(comm), handler))?;
    }
    let parent = connect(cx, CommHandle::WORLD, 0, Ok((port, Info::new())))?;
    let mut objects = cx.objects();
    objects.comms.get(parent)?.labels.name = "MPI_COMM_PARENT".into();
    objects.parent = Some(parent);
    Ok(())
}

/// What the launcher or `MPIEXEC_UNIVERSE_SIZE` says. Otherwise the CPUs of the job's hosts, taken to be like this one.
pub fn universe_size(mpi: &Mpi) -> usize {
    let (job, cpus) = (&mpi.setup().job, mpi.setup().cpus.iter().count().min(os::cpu_quota().unwrap_or(usize::MAX)));
    let asked = || std::env::var("MPIEXEC_UNIVERSE_SIZE").ok()?.trim().parse().ok().filter(|&size| size > 0);
    let hosts = || job.hosts.iter().collect::<std::collections::BTreeSet<_>>().len();
    job.universe_size().or_else(asked).map_or_else(|| job.size.max(cpus * hosts()), |size| size as usize)
}

/// Returns once all members have called it.
pub fn disconnect(mpi: &Mpi, comm: impl Given<CommHandle>) -> Result<()> {
    mpi.objects().comms.freeable(comm)?;
    mpi.enter(comm.handle().endpoint_in(mpi.instance), |cx| {
        let old = cx.comm(comm)?.clone();
        buffered::flush(cx, Scope::Comm(comm.handle()))?;
        barrier(cx, old.whole())
    })?;
    communicators::free(mpi, comm)
}
