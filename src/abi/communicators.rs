//! Communicators.

use std::hash::BuildHasher;

use super::attributes::{self, Holder};
use super::frame::entry::ensure_initialized;
use super::frame::objects::COMMS;
use super::frame::objects::{CommEntry, Labels};
use super::frame::ranks;
use super::info::{self, MEMORY_KINDS};
use super::prelude::*;
use super::{buffered, errors, freed, requests};
use crate::coll::{Collectives as _, create, internal};
use crate::model::{Comm, Group, Info, Likeness};
use crate::runtime;

const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// The hints in force, after the user's `wishes`.
fn in_force(wishes: &Info) -> Info {
    let mut hints = Info::new();
    ASSERTIONS.iter().for_each(|key| hints.set(key, "false"));
    hints.set(MEMORY_KINDS.0, MEMORY_KINDS.1);
    info::update(&mut hints, wishes);
    hints
}

/// Gives `new` a handle, and the error handler of `parent`.
pub fn adopt(
    cx: &mut Cx,
    parent: MPI_Comm,
    new: Option<impl Into<Rc<Comm>>>,
    hints: Info,
    out: Out<MPI_Comm>,
) -> Result<()> {
    let Some(new) = new else { return out.give(MPI_COMM_NULL) };
    let handler = cx.objects().comms.find(parent.value).and_then(|parent| parent.labels.handler);
    let labels = Labels { handler: errors::retain(cx, handler), hints, ..Labels::default() };
    let comm = new.into();
    let (rank, size) = (comm.rank(), comm.size());
    let handle = cx.objects().comms.insert(CommEntry { comm, labels, attached: None })?;
    ranks::publish(handle, rank, size);
    out.give(handle)
}

fn adopt_duplicate(cx: &mut Cx, comm: MPI_Comm, new: Rc<Comm>, hints: Info, out: Out<MPI_Comm>) -> Result<()> {
    adopt(cx, comm, Some(new), hints, out)?;
    // The copy function's error is the one to report.
    attributes::copy_all(cx, Holder::Comm, comm, out.get()).inspect_err(|_| drop(MPI_Comm_free(cx, out)))
}

#[inline(always)]
fn rank_and_size(comm: MPI_Comm) -> Result<(i32, i32)> {
    ensure_initialized()?;
    ranks::find(comm.value).ok_or_else(|| COMMS.invalid(comm))
}

#[inline(always)]
pub fn MPI_Comm_rank(comm: MPI_Comm, rank: Out<Int>) -> Result<()> {
    rank.give(rank_and_size(comm)?.0)
}

#[inline(always)]
pub fn MPI_Comm_size(comm: MPI_Comm, size: Out<Int>) -> Result<()> {
    size.give(rank_and_size(comm)?.1)
}

pub fn MPI_Comm_group(cx: &mut Cx, comm: MPI_Comm, group: Out<MPI_Group>) -> Result<()> {
    let found = cx.comm(comm)?.group().clone();
    cx.give_group(found, group)
}

pub fn MPI_Comm_test_inter(cx: &mut Cx, comm: MPI_Comm, flag: Out<Flag>) -> Result<()> {
    flag.give(cx.comm(comm)?.is_inter().into())
}

fn remote(cx: &mut Cx, comm: MPI_Comm) -> Result<Rc<Group>> {
    cx.comm(comm)?.remote().cloned().ok_or_else(|| error!(Comm, "{} is not an intercommunicator", comm.name))
}

pub fn MPI_Comm_remote_size(cx: &mut Cx, comm: MPI_Comm, size: Out<Int>) -> Result<()> {
    size.give(remote(cx, comm)?.len() as i32)
}

pub fn MPI_Comm_remote_group(cx: &mut Cx, comm: MPI_Comm, group: Out<MPI_Group>) -> Result<()> {
    let found = remote(cx, comm)?;
    cx.give_group(found, group)
}

pub fn MPI_Comm_compare(cx: &mut Cx, comm1: MPI_Comm, comm2: MPI_Comm, result: Out<Int>) -> Result<()> {
    let (a, b) = (cx.comm(comm1)?.clone(), cx.comm(comm2)?);
    let likeness = [a.group().compare(b.group()), a.peers().compare(b.peers())];
    result.give(match likeness {
        _ if comm1.value == comm2.value => MPI_IDENT,
        _ if a.is_inter() != b.is_inter() || likeness.contains(&Likeness::Unequal) => MPI_UNEQUAL,
        [Likeness::Identical, Likeness::Identical] => MPI_CONGRUENT,
        _ => MPI_SIMILAR,
    })
}

pub fn MPI_Comm_dup(cx: &mut Cx, comm: MPI_Comm, newcomm: Out<MPI_Comm>) -> Result<()> {
    MPI_Comm_dup_with_info(cx, comm, Int { value: MPI_INFO_NULL, name: &"info" }, newcomm)
}

pub fn MPI_Comm_dup_with_info(cx: &mut Cx, comm: MPI_Comm, info: MPI_Info, newcomm: Out<MPI_Comm>) -> Result<()> {
    let (old, hints) = (cx.comm(comm)?.clone(), cx.hints(info)?);
    let new = Rc::new(old.duplicate(create::context(cx, &old)?));
    adopt_duplicate(cx, comm, new, hints, newcomm)
}

pub fn MPI_Comm_idup(cx: &mut Cx, comm: MPI_Comm, newcomm: Out<MPI_Comm>, request: Out<MPI_Request>) -> Result<()> {
    MPI_Comm_idup_with_info(cx, comm, Int { value: MPI_INFO_NULL, name: &"info" }, newcomm, request)
}

pub fn MPI_Comm_idup_with_info(
    cx: &mut Cx,
    comm: MPI_Comm,
    info: MPI_Info,
    newcomm: Out<MPI_Comm>,
    request: Out<MPI_Request>,
) -> Result<()> {
    let (old, hints) = (cx.comm(comm)?.clone(), cx.hints(info)?);
    let started = cx.engine().requests.create(comm.value);
    let new = create::duplicate_later(cx, &old, started)?;
    adopt_duplicate(cx, comm, new, hints, newcomm).inspect_err(|_| cx.engine().requests.detach(started))?;
    request.give(requests::handle(cx, started)?)
}

fn subgroup(cx: &mut Cx, comm: &Comm, group: MPI_Group) -> Result<Rc<Group>> {
    let group = cx.group(group)?;
    ensure!(group.is_subset(comm.group()), Group, "group has a member that comm has not");
    Ok(group)
}

pub fn MPI_Comm_create(cx: &mut Cx, comm: MPI_Comm, group: MPI_Group, newcomm: Out<MPI_Comm>) -> Result<()> {
    let old = cx.comm(comm)?.clone();
    let group = subgroup(cx, &old, group)?;
    let rank = group.rank_of(runtime::job().rank);
    // Within one group, ranks may pass disjoint groups, which their first members tell apart.
    let colour = rank.map(|_| if old.is_inter() { 0 } else { group.world_rank(0).into() });
    let new = create::split(cx, &old, colour, rank.unwrap_or(0) as i32)?;
    adopt(cx, comm, new, Info::new(), newcomm)
}

pub fn MPI_Comm_create_group(
    cx: &mut Cx,
    comm: MPI_Comm,
    group: MPI_Group,
    tag: Int,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let old = cx.intracomm(comm)?;
    let group = subgroup(cx, &old, group)?;
    let new = create::of_group(cx, &old, &group, tag.natural(Class::Tag)? as i32)?;
    adopt(cx, comm, new, Info::new(), newcomm)
}

/// A tag for `MPI_COMM_WORLD` that no call with an integer tag can have.
fn tag_of(stringtag: &Text) -> i32 {
    (rustc_hash::FxBuildHasher.hash_one(&stringtag.0) as i32 | i32::MIN) & !1
}

fn adopt_orphan(
    cx: &mut Cx,
    new: Option<Comm>,
    info: MPI_Info,
    errhandler: MPI_Errhandler,
    out: Out<MPI_Comm>,
) -> Result<()> {
    let (hints, has_handler) = (cx.hints(info)?, new.is_some() && errhandler.value != MPI_ERRHANDLER_NULL);
    adopt(cx, Int { value: MPI_COMM_NULL, name: &"comm" }, new, hints, out)?;
    if has_handler { errors::MPI_Comm_set_errhandler(cx, out.get(), errhandler) } else { Ok(()) }
}

pub fn MPI_Comm_create_from_group(
    cx: &mut Cx,
    group: MPI_Group,
    stringtag: Text,
    info: MPI_Info,
    errhandler: MPI_Errhandler,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let (world, group) = (cx.world(), cx.group(group)?);
    let new = create::of_group(cx, &world, &group, tag_of(&stringtag))?;
    adopt_orphan(cx, new, info, errhandler, newcomm)
}

pub fn MPI_Comm_split(cx: &mut Cx, comm: MPI_Comm, color: Int, key: Int, newcomm: Out<MPI_Comm>) -> Result<()> {
    let old = cx.comm(comm)?.clone();
    // As in MPICH, a negative colour is one like any other.
    let new =
        create::split(cx, &old, (color.value != MPI_UNDEFINED).then_some(u64::from(color.value as u32)), key.value)?;
    adopt(cx, comm, new, Info::new(), newcomm)
}

pub fn MPI_Comm_split_type(
    cx: &mut Cx,
    comm: MPI_Comm,
    split_type: Int,
    key: Int,
    info: MPI_Info,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let (old, hints, site) = (cx.comm(comm)?.clone(), cx.hints(info)?, cx.site());
    let node = site.node_of(runtime::job().rank);
    let by_node = match split_type.value {
        MPI_UNDEFINED => false,
        MPI_COMM_TYPE_SHARED => true,
        MPI_COMM_TYPE_HW_GUIDED | MPI_COMM_TYPE_RESOURCE_GUIDED => {
            hints.get("mpi_hw_resource_type") == Some("mpi_shared_memory")
        }
        MPI_COMM_TYPE_HW_UNGUIDED => old.group().iter().any(|rank| site.node_of(rank) != node),
        _ => return Err(split_type.invalid(Class::Arg, "one of the MPI_COMM_TYPE constants")),
    };
    let new = create::split(cx, &old, by_node.then_some(node.into()), key.value)?;
    adopt(cx, comm, new, hints, newcomm)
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
    let leader = local_leader.below(local.size(), Class::Rank)?;
    let bridge = (leader == local.rank()).then(|| cx.comm(peer_comm).cloned()).transpose()?;
    let bridge = match &bridge {
        Some(bridge) => {
            Some((&**bridge, remote_leader.below(bridge.peers().len(), Class::Rank)?, tag.natural(Class::Tag)? as i32))
        }
        None => None,
    };
    let new = create::between(cx, &local, leader, bridge)?;
    adopt(cx, local_comm, Some(new), Info::new(), newintercomm)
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
    let (world, group, tag) = (cx.world(), cx.group(local_group)?, tag_of(&stringtag));
    let Some(local) = create::of_group(cx, &world, &group, tag)?.map(Rc::new) else {
        return newintercomm.give(MPI_COMM_NULL);
    };
    let (leader, mut bridge) = (local_leader.below(local.size(), Class::Rank)?, None);
    if leader == local.rank() {
        let remote = cx.group(remote_group)?;
        bridge = Some((&*world, remote.world_rank(remote_leader.below(remote.len(), Class::Rank)?) as usize, tag));
    }
    let new = create::between(cx, &local, leader, bridge)?;
    adopt_orphan(cx, Some(new), info, errhandler, newintercomm)
}

pub fn MPI_Intercomm_merge(cx: &mut Cx, intercomm: MPI_Comm, high: Flag, newintracomm: Out<MPI_Comm>) -> Result<()> {
    remote(cx, intercomm)?;
    let old = cx.comm(intercomm)?.clone();
    let new = create::merge(cx, &old, high.value != 0)?;
    adopt(cx, intercomm, Some(new), Info::new(), newintracomm)
}

pub fn MPI_Comm_free(cx: &mut Cx, comm: InOut<MPI_Comm>) -> Result<()> {
    let handle = comm.get();
    cx.objects().comms.freeable(handle)?;
    attributes::delete_all(cx, Holder::Comm, handle)?;
    if cx.is_running() {
        buffered::flush(cx, Some(handle))?;
    }
    let entry = cx.objects().comms.take(handle)?;
    ranks::withdraw(handle.value);
    freed::add(cx, handle.value, entry);
    comm.give(MPI_COMM_NULL)
}

pub fn MPI_Comm_disconnect(cx: &mut Cx, comm: InOut<MPI_Comm>) -> Result<()> {
    let old = cx.objects().comms.freeable(comm.get())?.comm.clone();
    internal::barrier(cx, &old)?;
    MPI_Comm_free(cx, comm)
}

/// No process is ever spawned.
pub fn MPI_Comm_get_parent(_: &mut Cx, parent: Out<MPI_Comm>) -> Result<()> {
    parent.give(MPI_COMM_NULL)
}

pub fn MPI_Comm_set_info(cx: &mut Cx, comm: MPI_Comm, info: MPI_Info) -> Result<()> {
    let wishes = cx.hints(info)?;
    cx.objects().comms.get(comm).map(|entry| entry.labels.hints.merge(&wishes))
}

pub fn MPI_Comm_get_info(cx: &mut Cx, comm: MPI_Comm, info_used: Out<MPI_Info>) -> Result<()> {
    let hints = in_force(&cx.objects().comms.get(comm)?.labels.hints);
    info_used.give(cx.objects().infos.insert(hints)?)
}
