//! Groups.

use std::sync::Arc;

use super::prelude::*;
use underway::model::{Group, Likeness};

fn derive(mpi: &Mpi, group: MPI_Group, out: Out<MPI_Group>, make: impl FnOnce(&Group) -> Result<Group>) -> Result<()> {
    let new = make(&*mpi.group(group)?)?;
    out.give(mpi.add_group(Arc::new(new), mpi.session_of(group)?)?)
}

fn combine(
    mpi: &Mpi,
    group1: MPI_Group,
    group2: MPI_Group,
    out: Out<MPI_Group>,
    make: fn(&Group, &Group) -> Group,
) -> Result<()> {
    let second = mpi.group(group2)?;
    derive(mpi, group1, out, |first| Ok(make(first, &second)))
}

pub fn rank_or_undefined(rank: Option<usize>) -> i32 {
    rank.map_or(MPI_UNDEFINED, |rank| rank as i32)
}

pub fn MPI_Group_size(mpi: &Mpi, group: MPI_Group, size: Out<Int>) -> Result<()> {
    size.give(mpi.group(group)?.len() as i32)
}

pub fn MPI_Group_rank(mpi: &Mpi, group: MPI_Group, rank: Out<Int>) -> Result<()> {
    rank.give(rank_or_undefined(mpi.group(group)?.rank_of(mpi.setup().job.rank)))
}

pub unsafe fn MPI_Group_translate_ranks(
    mpi: &Mpi,
    group1: MPI_Group,
    n: Int,
    ranks1: List<Int>,
    group2: MPI_Group,
    ranks2: ListOut<Int>,
) -> Result<()> {
    let (from, to, n) = (mpi.group(group1)?, mpi.group(group2)?, n.natural(Class::Arg)?);
    let translate = |rank| -> Result<i32> {
        if rank == MPI_PROC_NULL { Ok(rank) } else { Ok(rank_or_undefined(to.rank_of(from.peer(from.checked(rank)?)))) }
    };
    // SAFETY: `ranks1` is as long as the call's arguments say.
    let mut ranks = unsafe { ranks1.read(n) }?;
    for rank in &mut ranks {
        *rank = translate(*rank)?;
    }
    // SAFETY: `ranks2` is as long as the call's arguments say.
    unsafe { ranks2.write(n, ranks) }
}

pub fn MPI_Group_compare(mpi: &Mpi, group1: MPI_Group, group2: MPI_Group, result: Out<Int>) -> Result<()> {
    result.give(match mpi.group(group1)?.compare(&*mpi.group(group2)?) {
        Likeness::Identical => MPI_IDENT,
        Likeness::Similar => MPI_SIMILAR,
        Likeness::Unequal => MPI_UNEQUAL,
    })
}

pub fn MPI_Group_union(mpi: &Mpi, group1: MPI_Group, group2: MPI_Group, newgroup: Out<MPI_Group>) -> Result<()> {
    combine(mpi, group1, group2, newgroup, Group::union)
}

pub fn MPI_Group_intersection(mpi: &Mpi, group1: MPI_Group, group2: MPI_Group, newgroup: Out<MPI_Group>) -> Result<()> {
    combine(mpi, group1, group2, newgroup, Group::intersection)
}

pub fn MPI_Group_difference(mpi: &Mpi, group1: MPI_Group, group2: MPI_Group, newgroup: Out<MPI_Group>) -> Result<()> {
    combine(mpi, group1, group2, newgroup, Group::difference)
}

pub unsafe fn MPI_Group_incl(
    mpi: &Mpi,
    group: MPI_Group,
    n: Int,
    ranks: List<Int>,
    newgroup: Out<MPI_Group>,
) -> Result<()> {
    // SAFETY: `ranks` is as long as the call's arguments say.
    derive(mpi, group, newgroup, |old| old.include(&unsafe { ranks.read(n.below(old.len() + 1, Class::Arg)?) }?))
}

pub unsafe fn MPI_Group_excl(
    mpi: &Mpi,
    group: MPI_Group,
    n: Int,
    ranks: List<Int>,
    newgroup: Out<MPI_Group>,
) -> Result<()> {
    derive(mpi, group, newgroup, |old| {
        // SAFETY: `ranks` is as long as the call's arguments say.
        Ok(old.difference(&old.include(&unsafe { ranks.read(n.below(old.len() + 1, Class::Arg)?) }?)?))
    })
}

pub unsafe fn MPI_Group_range_incl(
    mpi: &Mpi,
    group: MPI_Group,
    n: Int,
    ranges: Ranges,
    newgroup: Out<MPI_Group>,
) -> Result<()> {
    // SAFETY: `ranges` is as long as the call's arguments say.
    derive(mpi, group, newgroup, |old| old.include_ranges(&unsafe { ranges.read(n.natural(Class::Arg)?) }?))
}

pub unsafe fn MPI_Group_range_excl(
    mpi: &Mpi,
    group: MPI_Group,
    n: Int,
    ranges: Ranges,
    newgroup: Out<MPI_Group>,
) -> Result<()> {
    derive(mpi, group, newgroup, |old| {
        // SAFETY: `ranges` is as long as the call's arguments say.
        Ok(old.difference(&old.include_ranges(&unsafe { ranges.read(n.natural(Class::Arg)?) }?)?))
    })
}

pub fn MPI_Group_free(mpi: &Mpi, group: InOut<MPI_Group>) -> Result<()> {
    if group.get().handle() != GroupHandle::EMPTY {
        mpi.objects().groups.remove(group.get())?;
    }
    group.give(Handle::NULL)
}
