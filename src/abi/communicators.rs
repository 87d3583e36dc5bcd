//! Communicators.

use std::rc::Rc;
use std::sync::Arc;

use super::prelude::*;
use underway::chapters::hardware::{self, Split};
use underway::chapters::{communicators, errors};
use underway::coll::create;
use underway::model::{Comm, Group, Info, Likeness, Members};
use underway::objects::Subject;
use underway::os::Level;

#[inline(always)]
pub fn MPI_Comm_rank(mpi: &LockFree, comm: MPI_Comm, rank: Out<Int>) -> Result<()> {
    rank.give(mpi.rank_and_size(comm)?.0 as i32)
}

#[inline(always)]
pub fn MPI_Comm_size(mpi: &LockFree, comm: MPI_Comm, size: Out<Int>) -> Result<()> {
    size.give(mpi.rank_and_size(comm)?.1 as i32)
}

pub fn MPI_Comm_group(mpi: &Mpi, comm: MPI_Comm, group: Out<MPI_Group>) -> Result<()> {
    let session = mpi.objects().comms.get(comm)?.session;
    group.give(mpi.add_group(mpi.members(comm)?.group().clone(), session)?)
}

pub fn MPI_Comm_test_inter(mpi: &Mpi, comm: MPI_Comm, flag: Out<Flag>) -> Result<()> {
    flag.give(mpi.objects().comms.get(comm)?.members.is_inter().into())
}

fn remote(members: &Members, comm: MPI_Comm) -> Result<Arc<Group>> {
    members.remote().cloned().ok_or_else(|| error!(Comm, "{} is not an intercommunicator", comm.name))
}

pub fn MPI_Comm_remote_size(mpi: &Mpi, comm: MPI_Comm, size: Out<Int>) -> Result<()> {
    size.give(remote(&mpi.members(comm)?, comm)?.len() as i32)
}

pub fn MPI_Comm_remote_group(mpi: &Mpi, comm: MPI_Comm, group: Out<MPI_Group>) -> Result<()> {
    let session = mpi.objects().comms.get(comm)?.session;
    group.give(mpi.add_group(remote(&mpi.members(comm)?, comm)?, session)?)
}

pub fn MPI_Comm_compare(mpi: &Mpi, comm1: MPI_Comm, comm2: MPI_Comm, result: Out<Int>) -> Result<()> {
    let (a, b) = (mpi.members(comm1)?, mpi.members(comm2)?);
    let likeness = [a.group().compare(b.group()), a.peers().compare(b.peers())];
    result.give(match likeness {
        _ if comm1.handle() == comm2.handle() => MPI_IDENT,
        _ if a.is_inter() != b.is_inter() || likeness.contains(&Likeness::Unequal) => MPI_UNEQUAL,
        [Likeness::Identical, Likeness::Identical] => MPI_CONGRUENT,
        _ => MPI_SIMILAR,
    })
}

pub fn MPI_Comm_dup(cx: &mut Cx, comm: MPI_Comm, newcomm: Out<MPI_Comm>) -> Result<()> {
    newcomm.set(Handle::NULL);
    newcomm.give(communicators::duplicate(cx, comm, Info::new())?)
}

pub fn MPI_Comm_dup_with_info(cx: &mut Cx, comm: MPI_Comm, info: MPI_Info, newcomm: Out<MPI_Comm>) -> Result<()> {
    newcomm.set(Handle::NULL);
    let hints = cx.hints(info)?;
    newcomm.give(communicators::duplicate(cx, comm, hints)?)
}

pub fn MPI_Comm_idup(cx: &mut Cx, comm: MPI_Comm, newcomm: Out<MPI_Comm>, request: Out<MPI_Request>) -> Result<()> {
    MPI_Comm_idup_with_info(cx, comm, Arg::null(&"info"), newcomm, request)
}

pub fn MPI_Comm_idup_with_info(
    cx: &mut Cx,
    comm: MPI_Comm,
    info: MPI_Info,
    newcomm: Out<MPI_Comm>,
    request: Out<MPI_Request>,
) -> Result<()> {
    newcomm.set(Handle::NULL);
    let hints = cx.hints(info)?;
    let (new, started) = communicators::duplicate_later(cx, comm, hints)?;
    newcomm.set(new);
    request.give(started)
}

pub fn MPI_Comm_create(cx: &mut Cx, comm: MPI_Comm, group: MPI_Group, newcomm: Out<MPI_Comm>) -> Result<()> {
    let group = cx.group(group)?;
    newcomm.give(communicators::create(cx, comm, &group)?)
}

pub fn MPI_Comm_create_group(
    cx: &mut Cx,
    comm: MPI_Comm,
    group: MPI_Group,
    tag: Int,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let (group, tag) = (cx.group(group)?, tag.natural(Class::Tag)? as i32);
    newcomm.give(communicators::create_group(cx, comm, &group, tag)?)
}

/// Checks what a communicator that has no parent is to get, before `make` involves other processes.
fn adopt_orphan(
    cx: &mut Cx,
    group: MPI_Group,
    info: MPI_Info,
    errhandler: MPI_Errhandler,
    make: impl FnOnce(&mut Cx, &Arc<Group>) -> Result<Option<Comm>>,
) -> Result<CommHandle> {
    let (members, session, hints) = (cx.group(group)?, cx.session_of(group)?, cx.hints(info)?);
    if !errhandler.is_null() {
        errors::check(cx, Subject::Comm, errhandler)?;
    }
    let Some(new) = make(cx, &members)? else { return Ok(Handle::NULL) };
    let new = communicators::adopt(cx, Handle::NULL, Some(new), hints)?;
    cx.objects().comms.get(new)?.session = session;
    if !errhandler.is_null() {
        errors::set(cx, Owner::Comm(new), errhandler)?;
    }
    Ok(new)
}

pub fn MPI_Comm_create_from_group(
    cx: &mut Cx,
    group: MPI_Group,
    stringtag: Text,
    info: MPI_Info,
    errhandler: MPI_Errhandler,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let tag = communicators::tag_of(&stringtag.0);
    newcomm.give(adopt_orphan(cx, group, info, errhandler, |cx, group| communicators::from_group(cx, group, tag))?)
}

pub fn MPI_Comm_split(cx: &mut Cx, comm: MPI_Comm, color: Int, key: Int, newcomm: Out<MPI_Comm>) -> Result<()> {
    // As in MPICH, a negative colour is one like any other.
    let colour = (color.value != MPI_UNDEFINED).then_some(u64::from(color.value as u32));
    newcomm.give(communicators::split(cx, comm, colour, key.value, Info::new())?)
}

pub fn MPI_Comm_split_type(
    cx: &mut Cx,
    comm: MPI_Comm,
    split_type: Int,
    key: Int,
    info: MPI_Info,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    // Open MPI's own types begin with these, and end with two for a cluster.
    const LEVELS: [Level; 9] = {
        use Level::*;
        [Thread, Core, L1, L2, L3, Socket, Numa, Machine, Machine]
    };
    let split = match split_type.value {
        MPI_UNDEFINED => Split::Undefined,
        MPI_COMM_TYPE_SHARED => Split::Part(Level::Machine),
        MPI_COMM_TYPE_HW_GUIDED => Split::guided(&cx.hints(info)?),
        MPI_COMM_TYPE_RESOURCE_GUIDED => Split::by_resource(cx, &cx.hints(info)?),
        MPI_COMM_TYPE_HW_UNGUIDED => Split::Unguided,
        number @ 1..=9 if SPLITS_BY_HARDWARE => Split::PartOrAlone(LEVELS[number as usize - 1]),
        10 | 11 if SPLITS_BY_HARDWARE => Split::Colour(0),
        _ => return Err(split_type.invalid(Class::Arg, "one of the MPI_COMM_TYPE constants")),
    };
    newcomm.give(hardware::split(cx, comm, split, key.value, info)?)
}

pub fn MPI_Intercomm_create(
    cx: &mut Cx,
    local_comm: MPI_Comm,
    local_leader: Int,
    peer_comm: MPI_Comm,
    remote_leader: Int,
    tag: Int,
    newintercomm: Out<MPI_Comm>,
) -> Result<()> {
    let local = cx.intracomm(local_comm)?;
    let (leader, mut bridge) = (local_leader.below(local.size(), Class::Rank)?, None);
    if leader == local.rank() {
        let peers = cx.members(peer_comm)?.peers().clone();
        let other = peers.peer(remote_leader.below(peers.len(), Class::Rank)?);
        bridge = Some((peer_comm.handle(), other, tag.natural(Class::Tag)? as i32));
    }
    let new = communicators::bridge(cx, &local, leader, bridge)?;
    newintercomm.give(communicators::adopt(cx, local_comm.handle(), Some(new), Info::new())?)
}

pub fn MPI_Intercomm_create_from_groups(
    cx: &mut Cx,
    local_group: MPI_Group,
    local_leader: Int,
    remote_group: MPI_Group,
    remote_leader: Int,
    stringtag: Text,
    info: MPI_Info,
    errhandler: MPI_Errhandler,
    newintercomm: Out<MPI_Comm>,
) -> Result<()> {
    let tag = communicators::tag_of(&stringtag.0);
    newintercomm.give(adopt_orphan(cx, local_group, info, errhandler, |cx, group| {
        if group.is_empty() || remote_group.handle() == GroupHandle::EMPTY {
            return Ok(None);
        }
        let leader = local_leader.below(group.len(), Class::Rank)?;
        let Some(mut local) = communicators::from_group(cx, group, tag)? else { return Ok(None) };
        let mut bridge = None;
        local.allows_multi_endpoint = cx.instance.allows_multi_endpoint();
        if leader == local.rank() {
            let remote = cx.group(remote_group)?;
            bridge = Some((CommHandle::WORLD, remote.peer(remote_leader.below(remote.len(), Class::Rank)?), tag));
        }
        communicators::bridge(cx, &Rc::new(local), leader, bridge).map(Some)
    })?)
}

pub fn MPI_Intercomm_merge(cx: &mut Cx, intercomm: MPI_Comm, high: Flag, newintracomm: Out<MPI_Comm>) -> Result<()> {
    let old = cx.comm(intercomm)?.clone();
    remote(&old, intercomm)?;
    let new = create::merge(cx, &old, high.value != 0)?;
    newintracomm.give(communicators::adopt(cx, intercomm.handle(), Some(new), Info::new())?)
}

pub fn MPI_Comm_free(mpi: &Mpi, comm: InOut<MPI_Comm>) -> Result<()> {
    communicators::free(mpi, comm.get())?;
    comm.give(Handle::NULL)
}

pub fn MPI_Comm_set_info(mpi: &Mpi, comm: MPI_Comm, info: MPI_Info) -> Result<()> {
    let hints = mpi.hints(info)?;
    mpi.objects().comms.get(comm).map(|entry| entry.labels.hints.merge(&hints))
}

pub fn MPI_Comm_get_info(mpi: &Mpi, comm: MPI_Comm, info_used: Out<MPI_Info>) -> Result<()> {
    info_used.give(mpi.add_info(communicators::hints_of(mpi, comm)?)?)
}
