//! Windows and their synchronization.

use super::prelude::*;
use underway::chapters::windows;
use underway::check::windows::{Sync, synchronize};
use underway::objects::WindowEntry;
use underway::rma::{LockKind, Memory, OneSided as _, WindowId, sync};

#[inline(always)]
fn find(cx: &mut Cx, win: MPI_Win) -> Result<WindowId> {
    Ok(cx.win(win)?.0)
}

/// The window, of whose synchronization the checker is told.
#[inline(always)]
fn find_for(cx: &mut Cx, win: MPI_Win, sync: Sync) -> Result<WindowId> {
    find(cx, win).inspect(|&id| synchronize(cx, id, sync))
}

#[inline(always)]
fn target(rank: Int, size: usize) -> Result<Option<usize>> {
    (rank.value != MPI_PROC_NULL).then(|| rank.below(size, Class::Rank)).transpose()
}

/// The window, and the target's rank unless that is `MPI_PROC_NULL`.
#[inline(always)]
pub fn find_target(cx: &mut Cx, win: MPI_Win, rank: Int) -> Result<(WindowId, Option<usize>)> {
    let (id, size) = cx.win(win)?;
    Ok((id, target(rank, size)?))
}

fn unit_of(disp_unit: Disp) -> Result<usize> {
    ensure!(disp_unit.value != 0, Disp, "disp_unit is 0, and must be positive");
    disp_unit.natural(Class::Disp)
}

fn allocate(
    cx: &mut Cx,
    shared: bool,
    size: Aint,
    disp_unit: Disp,
    info: MPI_Info,
    comm: MPI_Comm,
    baseptr: PointerOut,
    win: Out<MPI_Win>,
) -> Result<()> {
    let (len, hints) = (size.natural(Class::Size)?, cx.hints(info)?);
    let (new, own) = windows::allocate(cx, comm, (len, unit_of(disp_unit)?), shared, &hints)?;
    baseptr.set(own.start());
    win.give(new)
}

pub unsafe fn MPI_Win_create(
    cx: &mut Cx,
    base: Sink,
    size: Aint,
    disp_unit: Disp,
    info: MPI_Info,
    comm: MPI_Comm,
    win: Out<MPI_Win>,
) -> Result<()> {
    // SAFETY: `base` has `size` bytes, which the program keeps until it frees the window.
    let memory = unsafe { base.bytes(size.natural(Class::Size)?) }
        .map_err(|_| size.invalid(Class::Arg, "0 where base is null"))?;
    underway::check::inspect(cx, &underway::model::Buffer::from(memory).located()?);
    let (memory, hints) = (windows::given(cx, memory), cx.hints(info)?);
    win.give(windows::create(cx, comm, memory, unit_of(disp_unit)?, &hints)?)
}

pub fn MPI_Win_allocate(
    cx: &mut Cx,
    size: Aint,
    disp_unit: Disp,
    info: MPI_Info,
    comm: MPI_Comm,
    baseptr: PointerOut,
    win: Out<MPI_Win>,
) -> Result<()> {
    allocate(cx, false, size, disp_unit, info, comm, baseptr, win)
}

pub fn MPI_Win_allocate_shared(
    cx: &mut Cx,
    size: Aint,
    disp_unit: Disp,
    info: MPI_Info,
    comm: MPI_Comm,
    baseptr: PointerOut,
    win: Out<MPI_Win>,
) -> Result<()> {
    allocate(cx, true, size, disp_unit, info, comm, baseptr, win)
}

pub fn MPI_Win_create_dynamic(cx: &mut Cx, info: MPI_Info, comm: MPI_Comm, win: Out<MPI_Win>) -> Result<()> {
    let hints = cx.hints(info)?;
    win.give(windows::create(cx, comm, Memory::Dynamic, 1, &hints)?)
}

pub unsafe fn MPI_Win_attach(cx: &mut Cx, win: MPI_Win, base: Sink, size: Aint) -> Result<()> {
    let id = find(cx, win)?;
    underway::os::ensure_memory()?;
    // SAFETY: `base` has `size` bytes, which the program keeps until it detaches them.
    cx.window(id).attach(unsafe { base.bytes(size.natural(Class::Size)?) }?)
}

pub fn MPI_Win_detach(cx: &mut Cx, win: MPI_Win, base: Source) -> Result<()> {
    let id = find(cx, win)?;
    cx.window(id).detach(base.address)
}

pub fn MPI_Win_shared_query(
    mpi: &Mpi,
    win: MPI_Win,
    rank: Int,
    size: Out<Aint>,
    disp_unit: Out<Disp>,
    baseptr: PointerOut,
) -> Result<()> {
    let part = |entry: &mut WindowEntry| windows::shared_part(entry, target(rank, entry.members.size())?);
    let (memory, unit) = mpi.objects().windows.get(win).and_then(part)?;
    size.set(memory.len() as i64);
    baseptr.set(memory.start());
    disp_unit.give(unit as i64)
}

pub fn MPI_Win_free(cx: &mut Cx, win: InOut<MPI_Win>) -> Result<()> {
    windows::free(cx, win.get())?;
    win.give(Handle::NULL)
}

pub fn MPI_Win_get_group(mpi: &Mpi, win: MPI_Win, group: Out<MPI_Group>) -> Result<()> {
    let found = mpi.objects().windows.get(win)?.members.group().clone();
    group.give(mpi.add_group(found, Handle::NULL)?)
}

pub fn MPI_Win_set_info(mpi: &Mpi, win: MPI_Win, info: MPI_Info) -> Result<()> {
    windows::set_hints(mpi, win, mpi.hints(info)?)
}

pub fn MPI_Win_get_info(mpi: &Mpi, win: MPI_Win, info_used: Out<MPI_Info>) -> Result<()> {
    info_used.give(mpi.add_info(windows::hints_of(mpi, win)?)?)
}

pub fn MPI_Alloc_mem(mpi: &Mpi, size: Aint, info: MPI_Info, baseptr: PointerOut) -> Result<()> {
    windows::allocate_memory(mpi, size.natural(Class::Arg)?, &mpi.hints(info)?).map(|base| baseptr.set(base))
}

pub fn MPI_Free_mem(mpi: &Mpi, base: Sink) -> Result<()> {
    if base.address.is_null() { Ok(()) } else { mpi.objects().allocations.free(base.address) }
}

/// Whether `assert` has the mode `wanted`. It may have only those in `allowed`.
fn asserts(assert: Int, wanted: i32, allowed: i32) -> Result<bool> {
    ensure!(
        assert.value & !(allowed | wanted) == 0,
        Assert,
        "assert is {}, which has a mode that this call does not take",
        assert.value
    );
    Ok(assert.value & wanted != 0)
}

pub fn MPI_Win_fence(cx: &mut Cx, assert: Int, win: MPI_Win) -> Result<()> {
    let id = find(cx, win)?;
    synchronize(cx, id, Sync::Fence);
    let allowed = MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOCHECK;
    underway::rma::fence(cx, id, !asserts(assert, MPI_MODE_NOSUCCEED, allowed)?)
}

pub fn MPI_Win_post(cx: &mut Cx, group: MPI_Group, assert: Int, win: MPI_Win) -> Result<()> {
    let (id, group) = (find(cx, win)?, cx.group(group)?);
    synchronize(cx, id, Sync::Post(&group));
    sync::post(cx, id, &group, asserts(assert, MPI_MODE_NOCHECK, MPI_MODE_NOSTORE | MPI_MODE_NOPUT)?)
}

pub fn MPI_Win_start(cx: &mut Cx, group: MPI_Group, assert: Int, win: MPI_Win) -> Result<()> {
    let (id, group) = (find(cx, win)?, cx.group(group)?);
    synchronize(cx, id, Sync::Start(&group));
    sync::start(cx, id, &group, asserts(assert, MPI_MODE_NOCHECK, 0)?)
}

pub fn MPI_Win_complete(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find_for(cx, win, Sync::Complete).and_then(|id| sync::complete(cx, id))
}

pub fn MPI_Win_wait(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find(cx, win).and_then(|id| sync::wait(cx, id, true)).map(drop)
}

pub fn MPI_Win_test(cx: &mut Cx, win: MPI_Win, flag: Out<Flag>) -> Result<()> {
    flag.give(find(cx, win).and_then(|id| sync::wait(cx, id, false))?.into())
}

#[inline(always)]
pub fn lock_kind(lock_type: Int) -> Option<LockKind> {
    match lock_type.value {
        MPI_LOCK_SHARED => Some(LockKind::Shared),
        MPI_LOCK_EXCLUSIVE => Some(LockKind::Exclusive),
        _ => None,
    }
}

pub fn MPI_Win_lock(cx: &mut Cx, lock_type: Int, rank: Int, assert: Int, win: MPI_Win) -> Result<()> {
    let ((id, rank), unchecked) = (find_target(cx, win, rank)?, asserts(assert, MPI_MODE_NOCHECK, 0)?);
    let lock = lock_kind(lock_type);
    let lock = lock.ok_or_else(|| lock_type.invalid(Class::Locktype, "MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE"))?;
    let Some(rank) = rank else { return Ok(()) };
    synchronize(cx, id, Sync::Lock { target: Some(rank), is_exclusive: lock == LockKind::Exclusive });
    windows::in_order(cx, |cx| sync::lock(cx, id, rank, (!unchecked).then_some(lock)))
}

pub fn MPI_Win_unlock(cx: &mut Cx, rank: Int, win: MPI_Win) -> Result<()> {
    let (id, Some(rank)) = find_target(cx, win, rank)? else { return Ok(()) };
    synchronize(cx, id, Sync::Unlock(Some(rank)));
    sync::unlock(cx, id, rank)
}

pub fn MPI_Win_lock_all(cx: &mut Cx, assert: Int, win: MPI_Win) -> Result<()> {
    let id = find_for(cx, win, Sync::Lock { target: None, is_exclusive: false })?;
    windows::in_order(cx, |cx| sync::lock_all(cx, id, !asserts(assert, MPI_MODE_NOCHECK, 0)?))
}

pub fn MPI_Win_unlock_all(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find_for(cx, win, Sync::Unlock(None)).and_then(|id| sync::unlock_all(cx, id))
}

#[inline(always)]
fn flush(cx: &mut Cx, rank: Int, win: MPI_Win, local: bool) -> Result<()> {
    let (id, target @ Some(_)) = find_target(cx, win, rank)? else { return Ok(()) };
    synchronize(cx, id, Sync::Flush { target, is_local: local });
    sync::flush(cx, id, target, local)
}

#[inline(always)]
pub fn MPI_Win_flush(cx: &mut Cx, rank: Int, win: MPI_Win) -> Result<()> {
    flush(cx, rank, win, false)
}

pub fn MPI_Win_flush_local(cx: &mut Cx, rank: Int, win: MPI_Win) -> Result<()> {
    flush(cx, rank, win, true)
}

pub fn MPI_Win_flush_all(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find_for(cx, win, Sync::Flush { target: None, is_local: false }).and_then(|id| sync::flush(cx, id, None, false))
}

pub fn MPI_Win_flush_local_all(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find_for(cx, win, Sync::Flush { target: None, is_local: true }).and_then(|id| sync::flush(cx, id, None, true))
}

pub fn MPI_Win_sync(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find_for(cx, win, Sync::Memory).and_then(|id| sync::sync(cx, id))
}
