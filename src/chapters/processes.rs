//! Dynamic processes: accepting, connecting, joining and spawning. Each call makes a wire between two leaders, over which
//! their groups are introduced.

use std::cell::RefCell;
use std::os::fd::OwnedFd;
use std::time::Duration;

use super::communicators::{self, adopt};
use super::introductions;
use super::lookup::Routed;
use crate::coll::internal::{barrier, share};
use crate::dynamic::{self, Children, Launch, Port, Wire};
use crate::error::Result;
use crate::handle::{CommHandle, Given, Owner};
use crate::model::Info;
use crate::os;
use crate::progress::{Awaited, Progress};
use crate::runtime::{self, Cx, Mpi};

/// Polls `step`, and the endpoint, until that gives something or `deadline` has passed. `descriptors` are those that it
/// depends on, each with whether it has something to write.
fn until<S: Send, T: Send>(
    cx: &mut Cx,
    state: &mut S,
    deadline: Option<Duration>,
    descriptors: impl Fn(&S) -> Vec<(OwnedFd, bool)> + Send,
    step: impl Fn(&mut S) -> Result<Option<T>> + Send,
) -> Result<T> {
    let settings = cx.setup().settings;
    let timeout = settings.timeout().map(|timeout| os::now() + 2 * timeout);
    let is_past = |deadline: Option<Duration>| deadline.is_some_and(|deadline| os::now() >= deadline);
    // Only one thread can sleep on descriptors, and that of the first endpoint has the networks'.
    cx.elsewhere(0, move |cx| {
        let (state, mut result) = (RefCell::new(state), None);
        let deadlines = deadline.into_iter().chain(timeout);
        let awaited = |_: &mut Cx| Awaited::Descriptors {
            descriptors: descriptors(&state.borrow()),
            deadline: deadlines.clone().min(),
        };
        cx.wait(awaited, |cx| {
            result = match step(&mut state.borrow_mut()).transpose() {
                None if is_past(deadline) => Some(Err(error!(Port, "nobody came to the port before the timeout"))),
                None if is_past(timeout) => Some(Err(settings.timeout_error())),
                None if !cx.instance.is_running() => {
                    Some(Err(error!(Other, "MPI_Finalize was called while it waited")))
                }
                result => result,
            };
            result.is_some()
        });
        result.expect("waited for")
    })
}

/// Makes an intercommunicator over the wire that the root gets from `open`. If that fails, every member fails.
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
        until(cx, wire, None, Wire::descriptors, Wire::step)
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

pub fn open_port(mpi: &Mpi) -> Result<String> {
    Ok(Port::open(Some(mpi.setup().settings))?.keep())
}

/// Accepts a connection. `given` has the port's name and the hints, and is used only at the root.
pub fn accept(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    root: usize,
    given: Result<(String, Info)>,
) -> Result<CommHandle> {
    over_wire(cx, comm, root, |cx| {
        let (mut name, hints) = given?;
        let descriptors = |name: &String| Port::with(name, |port| Ok(port.descriptors())).unwrap_or_default();
        until(cx, &mut name, deadline(&hints)?, descriptors, |name| Port::with(name, Port::admit))
    })
}

/// Connects to a port. `given` has the port's name and the hints, and is used only at the root.
pub fn connect(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    root: usize,
    given: Result<(String, Info)>,
) -> Result<CommHandle> {
    over_wire(cx, comm, root, |cx| {
        let (name, hints) = given?;
        let (deadline, mut wire) = (deadline(&hints)?, cx.call_out(|| dynamic::dial(&name))?);
        until(cx, &mut wire, deadline, Wire::descriptors, |wire| Ok(wire.is_admitted()?.then_some(())))?;
        Ok(wire)
    })
}

pub fn join(cx: &mut Cx, socket: OwnedFd) -> Result<CommHandle> {
    over_wire(cx, CommHandle::SELF, 0, |_| Ok(Wire::over(socket)))
}

/// Spawns a job. `launches` are used only at the root. All members get the number of processes that were asked for, and
/// the result, which is no communicator if the programs do not use MPI.
pub fn spawn(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    root: usize,
    launches: Result<Vec<Launch>>,
) -> Result<(usize, Result<Option<CommHandle>>)> {
    let local = cx.intracomm(comm)?;

    let launches = launches.and_then(|mut all| {
        all.retain(|it| it.count > 0);
        ensure!(!all.is_empty() || local.rank() != root, Arg, "it asks for no process");
        let agree = all.iter().all(|it| it.uses_mpi() == all[0].uses_mpi());
        ensure!(agree, InfoValue, "ompi_non_mpi must be the same for all programs");
        Ok(all)
    });
    let summary =
        |all: &Vec<Launch>| vec![all.iter().map(|it| it.count as u64).sum(), all.iter().all(Launch::uses_mpi).into()];
    let summary = share(cx, &local, root, launches.as_ref().map(summary).map_err(Clone::clone), "use its arguments")?;
    let (asked, uses_mpi) = (summary[0] as usize, summary[1] == 1);
    if !uses_mpi {
        let (cpus, universe, mut started) = (cx.setup().cpus, universe_size(cx), Ok(()));
        if local.rank() == root {
            started = cx.call_out(|| Children::start(&launches?, "", cpus, universe)).map(Children::keep);
        }
        let started = share(cx, &local, root, started.map(|()| Vec::new()), "start the programs");
        return Ok((asked, started.map(|_| None)));
    }
    // The children of earlier calls may have gone, with their share of this process's descriptors.
    cx.elsewhere(0, |cx| {
        runtime::look_for_departures(cx);
        Ok(())
    })?;
    let mut children = None;
    let made = over_wire(cx, comm, root, |cx| {
        let (launches, setup) = (launches?, cx.setup());
        let port = Port::open(launches.iter().any(Launch::names_hosts).then_some(setup.settings))?;
        let (name, universe) = (port.name(), universe_size(cx));
        let children = children.insert(cx.call_out(|| Children::start(&launches, &name, setup.cpus, universe))?);
        let descriptors = |(port, children): &(Port, &mut Children)| {
            port.descriptors().into_iter().chain(children.descriptor()).collect()
        };
        until(cx, &mut (port, children), None, descriptors, |(port, children)| match port.admit()? {
            None => children.ensure_running().map(|()| None),
            wire => Ok(wire),
        })
    });
    if let Some(children) = children.filter(|_| made.is_ok()) {
        children.keep();
    }
    Ok((asked, made.map(Some)))
}

/// Connects a job that has been spawned with those who wait for it.
pub fn meet_parents(cx: &mut Cx) -> Result<()> {
    let Some(port) = std::env::var(dynamic::PARENT).ok().filter(|_| cx.setup().job.is_launched()) else {
        return Ok(());
    };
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

/// Returns once all members have called it, and all that this one has started on `comm` is over.
pub fn disconnect(mpi: &Mpi, comm: impl Given<CommHandle>) -> Result<()> {
    mpi.objects().comms.freeable(comm)?;
    let owner = Owner::Comm(comm.handle());
    mpi.enter(comm.handle().endpoint_in(mpi.instance), |cx| {
        let old = cx.comm(comm)?.clone();
        runtime::await_all(cx, |cx| {
            cx.engine().requests.unfinished().filter(|it| it.1 == owner).map(|it| it.0).collect()
        });
        if let Some(error) = cx.engine().requests.take_detached_error(|other| other == owner) {
            return Err(error);
        }
        barrier(cx, old.whole())?;
        runtime::await_delivery(cx);
        Ok(())
    })?;
    communicators::free(mpi, comm)
}
