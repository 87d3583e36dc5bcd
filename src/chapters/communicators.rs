//! Making communicators, giving each its endpoint, and freeing them.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::hints::{self, MEMORY_KINDS, memory_kinds};
use super::lookup::Routed;
use super::placement::endpoint_for;
use super::{attributes, buffered, introductions, requests};
use crate::bootstrap::Rank;
use crate::coll::create;
use crate::error::Result;
use crate::handle::{CommHandle, Given, Handle, Owner, Request};
use crate::model::{Comm, Group, Info, Members, Topology};
use crate::objects::{CommEntry, Labels, Scope};
use crate::p2p::Messaging;
use crate::progress::Progress;
use crate::runtime::{Cx, Mpi};

/// A search for operations on freed communicators looks at every request. Searches are spaced so that each free pays
/// for about this many looks.
const LOOKS_PER_FREE: usize = 64;

/// The hint that names the hardware which a communicator's ranks share.
pub const RESOURCE_TYPE: &str = "mpi_hw_resource_type";

const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// Gives the trace a communicator's new name.
pub fn tell_trace(mpi: &Mpi, comm: CommHandle, name: &[u8]) -> Result<()> {
    let tell = |cx: &mut Cx| cx.comm(comm).map(|comm| crate::trace::name(comm.context(), name));
    if crate::trace::is_on() { mpi.enter(comm.endpoint_in(mpi.instance), tell) } else { Ok(()) }
}

/// The hints in force: the defaults, updated with those that the program has set.
pub fn hints_of(mpi: &Mpi, comm: impl Given<CommHandle>) -> Result<Info> {
    let mut hints = Info::new();
    ASSERTIONS.iter().for_each(|key| hints.set(key, "false"));
    hints.set(MEMORY_KINDS, memory_kinds());
    let mut objects = mpi.objects();
    let requested = &objects.comms.get(comm)?.labels.hints;
    hints::update(&mut hints, requested);
    if let Some(resource) = requested.get(RESOURCE_TYPE) {
        hints.set(RESOURCE_TYPE, resource);
    }
    Ok(hints)
}

/// Gives a communicator of this endpoint a handle, and the error handler and session of `parent`.
fn register(cx: &mut Cx, parent: CommHandle, comm: Rc<Comm>, hints: Info) -> Result<CommHandle> {
    let mut objects = cx.objects();
    let (handler, session) =
        objects.comms.find(parent).map_or((None, Handle::NULL), |it| (it.labels.handler, it.session));
    let labels = Labels { handler: objects.retain_handler(handler), hints, ..Labels::default() };
    let handle = objects.comms.insert(CommEntry { members: Members::clone(&comm), labels, attached: None, session })?;
    cx.instance.directory.comms.publish(handle, [cx.index(), comm.rank(), comm.size()]);
    cx.instance.direct_shortcuts(Owner::Comm(handle), Some(cx.index()));
    cx.endpoint().locals.comms.insert(handle, comm);
    Ok(handle)
}

/// Moves `new`, which has not been used, to its endpoint, and gives it a handle. Without one, that is the null handle.
pub fn adopt(cx: &mut Cx, parent: CommHandle, new: Option<Comm>, hints: Info) -> Result<CommHandle> {
    let Some((context, members)) = new.map(|new| (new.context(), Members::clone(&new))) else {
        return Ok(CommHandle::NULL);
    };
    let index = endpoint_for(cx, context, &members)?;
    cx.elsewhere(index, |cx| {
        let mut comm = Comm::of(context, members);
        comm.allows_multi_endpoint = cx.instance.allows_multi_endpoint();
        register(cx, parent, Rc::new(comm), hints)
    })
}

fn copy_attributes(cx: &mut Cx, old: CommHandle, new: CommHandle) -> Result<CommHandle> {
    let mpi = **cx;
    if mpi.objects().labels(Owner::Comm(old))?.attributes.is_empty() {
        return Ok(new);
    }
    // The copy function's error is the one to report.
    cx.call_out(|| {
        attributes::copy_all(&mpi, Owner::Comm(old), Owner::Comm(new)).inspect_err(|_| drop(free(&mpi, new)))
    })?;
    Ok(new)
}

pub fn duplicate(cx: &mut Cx, comm: impl Given<CommHandle>, hints: Info) -> Result<CommHandle> {
    let old = cx.comm(comm)?.clone();
    let new = old.duplicate(create::context(cx, &old)?);
    let new = adopt(cx, comm.handle(), Some(new), hints)?;
    copy_attributes(cx, comm.handle(), new)
}

/// Starts a nonblocking duplicate. It stays in this endpoint, since its context is not known yet.
pub fn duplicate_later(cx: &mut Cx, comm: impl Given<CommHandle>, hints: Info) -> Result<(CommHandle, Request)> {
    let old = cx.comm(comm)?.clone();
    cx.objects().comms.ensure_room()?;
    let mut new = CommHandle::NULL;
    let request = requests::with_handle(cx, |cx| {
        let started = cx.engine().requests.create(Owner::Comm(comm.handle()));
        new = create::duplicate_later(cx, &old, started)
            .and_then(|new| register(cx, comm.handle(), new, hints))
            .and_then(|new| copy_attributes(cx, comm.handle(), new))
            .inspect_err(|_| cx.engine().requests.detach(started))?;
        Ok(started)
    })?;
    Ok((new, request))
}

fn ensure_subgroup(comm: &Comm, group: &Group) -> Result<()> {
    ensure!(group.is_subset(comm.group()), Group, "group has a member that comm has not");
    Ok(())
}

pub fn split(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    colour: Option<u64>,
    key: i32,
    hints: Info,
) -> Result<CommHandle> {
    let old = cx.comm(comm)?.clone();
    let new = create::split(cx, &old, colour, key)?;
    adopt(cx, comm.handle(), new, hints)
}

/// Makes a communicator for `group`. All ranks of `comm` call it.
pub fn create(cx: &mut Cx, comm: impl Given<CommHandle>, group: &Group) -> Result<CommHandle> {
    let (peers, old) = (&cx.setup().peers, cx.comm(comm)?);
    let rank = group.rank_of(old.group().peer(old.rank()));
    ensure_subgroup(old, group)?;
    // Within one group, ranks may pass disjoint groups, which their first members tell apart.
    let colour = rank.map(|_| if old.is_inter() { 0 } else { peers.name(group.peer(0)) });
    split(cx, comm, colour, rank.unwrap_or(0) as i32, Info::new())
}

/// Makes a communicator for `group`. Only the members of `group` call it.
pub fn create_group(cx: &mut Cx, comm: impl Given<CommHandle>, group: &Arc<Group>, tag: i32) -> Result<CommHandle> {
    let old = cx.intracomm(comm)?;
    ensure_subgroup(&old, group)?;
    let new = create::of_group(cx, &old, group, tag)?;
    adopt(cx, comm.handle(), new, Info::new())
}

/// A tag for the world that no call with an integer tag can have.
pub fn tag_of(text: &[u8]) -> i32 {
    (rustc_hash::FxBuildHasher.hash_one(text) as i32 | i32::MIN) & !1
}

/// A communicator that has no parent and no handle yet. Call it in the first endpoint.
pub fn from_group(cx: &mut Cx, group: &Arc<Group>, tag: i32) -> Result<Option<Comm>> {
    let world = cx.comm(CommHandle::WORLD)?.clone();
    create::of_group(cx, &world, group, tag)
}

/// An intercommunicator that has no handle yet. Its `leader` gives a communicator, the other leader, and a tag.
pub fn bridge(cx: &mut Cx, local: &Rc<Comm>, leader: usize, way: Option<(CommHandle, Rank, i32)>) -> Result<Comm> {
    introductions::meet(cx, local, leader, |cx, ours| {
        let (bridge, other, tag) = way.expect("the leader has one");
        cx.elsewhere(bridge.endpoint_in(cx.instance), |cx| {
            let bridge = cx.comm(bridge)?.clone();
            create::swap(cx, &bridge, other, tag, ours)
        })
    })
}

/// A communicator of the first `size` ranks of `comm`.
pub fn with_topology(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    size: usize,
    topology: Topology,
    hints: Info,
) -> Result<CommHandle> {
    let old = cx.intracomm(comm)?;
    let context = create::context(cx, &old)?;
    let group =
        if size == old.size() { old.group().clone() } else { Arc::new(old.group().iter().take(size).collect()) };
    let new = (old.rank() < size).then(|| Comm::new(context, group, old.rank()).with_topology(topology));
    adopt(cx, comm.handle(), new, hints)
}

pub fn free(mpi: &Mpi, comm: impl Given<CommHandle>) -> Result<()> {
    let handle = comm.handle();
    mpi.objects().comms.freeable(comm)?;
    attributes::delete_all(mpi, Owner::Comm(handle))?;
    let forget = || {
        let mut objects = mpi.objects();
        let entry = objects.comms.take(comm)?;
        objects.freed.insert(handle, entry);
        objects.parent.take_if(|parent| *parent == handle);
        mpi.instance.directory.comms.withdraw(handle);
        Ok(())
    };
    if !mpi.instance.is_running() {
        return forget();
    }
    mpi.enter(handle.endpoint_in(mpi.instance), |cx| {
        buffered::flush(cx, Scope::Comm(handle))?;
        forget()?;
        if let Some(comm) = cx.endpoint().locals.comms.find(handle).cloned() {
            crate::runtime::faults::retire(cx, &comm);
        }
        let (requests, locals) = (cx.engine().requests.capacity(), &mut cx.endpoint().locals);
        locals.freed.0.extend(locals.comms.remove(handle).map(|comm| (handle, comm)));
        locals.freed.1 += 1;
        if locals.freed.1 * LOOKS_PER_FREE >= requests + locals.specials.capacity() + locals.freed.0.len() {
            release_unused(cx);
        }
        Ok(())
    })
}

/// A freed communicator keeps its error handler and its messages while operations on it remain.
fn release_unused(cx: &mut Cx) {
    let mut used: FxHashSet<_> = cx.engine().requests.owners().collect();
    let locals = &mut cx.endpoint().locals;
    used.extend(locals.specials.iter().filter_map(|(_, special)| special.comm().map(Owner::Comm)));
    // A probe or a collective that is under way holds the communicator itself.
    let is_unused =
        |(handle, comm): &mut (_, Rc<Comm>)| !used.contains(&Owner::Comm(*handle)) && Rc::strong_count(comm) == 1;
    locals.freed.1 = 0;
    for (handle, comm) in locals.freed.0.extract_if(.., is_unused).collect::<Vec<_>>() {
        cx.p2p().retire(comm.context());
        let mut objects = cx.objects();
        let handler = objects.freed.remove(&handle).and_then(|entry| entry.labels.handler);
        objects.release_handler(handler);
        objects.comms.recycle(handle);
    }
}
