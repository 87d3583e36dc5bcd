//! Windows and their synchronization.

use super::attributes::{self, Holder};
use super::errors;
use super::frame::objects::{Labels, WindowEntry};
use super::info::{self, MEMORY_KINDS};
use super::prelude::*;
use crate::model::Info;
use crate::rma::{self, Flavor, LockKind, Memory, OneSided as _, WindowId, sync};

const ALIGNMENT: &str = "mpi_minimum_memory_alignment";
/// The hints that a window keeps, with their defaults. Every path is at least as strict as any of them allows.
const HINTS: [(&str, &str); 8] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("alloc_shared_noncontig", "false"),
    MEMORY_KINDS,
];
const CACHE_LINE: usize = 64;

#[inline(always)]
pub fn find(cx: &mut Cx, win: MPI_Win) -> Result<WindowId> {
    Ok(cx.objects().windows.get(win)?.id)
}

/// The window, and the target's rank unless that is `MPI_PROC_NULL`.
#[inline(always)]
pub fn find_target(cx: &mut Cx, win: MPI_Win, rank: Int) -> Result<(WindowId, Option<usize>)> {
    let entry = cx.objects().windows.get(win)?;
    Ok((entry.id, if rank.value == MPI_PROC_NULL { None } else { Some(rank.below(entry.size, Class::Rank)?) }))
}

fn alignment(wishes: &Info, least: usize) -> Result<usize> {
    let Some(text) = wishes.get(ALIGNMENT) else { return Ok(least) };
    let wanted = text.trim().parse::<usize>().ok().filter(|bytes| bytes.is_power_of_two());
    Ok(least.max(wanted.ok_or_else(|| error!(InfoValue, "{ALIGNMENT} is `{text}`, and must be a power of two"))?))
}

fn create(
    cx: &mut Cx,
    memory: Memory,
    disp_unit: Disp,
    wishes: Info,
    comm: MPI_Comm,
    out: Out<MPI_Win>,
) -> Result<WindowId> {
    let (comm, unit) = (cx.intracomm(comm)?, disp_unit.natural(Class::Disp)?);
    ensure!(unit > 0, Disp, "disp_unit is 0, and must be positive");
    let id = rma::create(cx, &comm, memory, unit)?;
    let (window, mut hints) = (cx.window(id), Info::new());
    HINTS.iter().for_each(|(key, value)| hints.set(key, *value));
    info::update(&mut hints, &wishes);
    let flavor = match window.flavor {
        Flavor::Create => MPI_WIN_FLAVOR_CREATE,
        Flavor::Allocate => MPI_WIN_FLAVOR_ALLOCATE,
        Flavor::Dynamic => MPI_WIN_FLAVOR_DYNAMIC,
        Flavor::Shared => MPI_WIN_FLAVOR_SHARED,
    };
    let facts = Box::new([window.own().len() as i64, unit as i64, flavor.into(), MPI_WIN_UNIFIED.into()]);
    let labels = Labels { hints, ..Labels::default() };
    out.set(cx.objects().windows.insert(WindowEntry { id, size: comm.size(), labels, facts })?);
    Ok(id)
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
    let (len, wishes) = (size.natural(Class::Size)?, cx.hints(info)?);
    let contiguous = shared && wishes.flag("alloc_shared_noncontig") != Some(true);
    let alignment = if contiguous { 1 } else { alignment(&wishes, CACHE_LINE)? };
    let id = create(cx, Memory::Allocated { len, alignment, shared }, disp_unit, wishes, comm, win)?;
    let base = cx.window(id).own().start();
    if !contiguous {
        let achieved = alignment.min(1 << base.addr().trailing_zeros());
        cx.objects().windows.get(win.get())?.labels.hints.set(ALIGNMENT, achieved.to_string());
    }
    baseptr.set(base);
    Ok(())
}

pub fn MPI_Win_create(
    cx: &mut Cx,
    base: Sink,
    size: Aint,
    disp_unit: Disp,
    info: MPI_Info,
    comm: MPI_Comm,
    win: Out<MPI_Win>,
) -> Result<()> {
    let (memory, wishes) = (
        base.bytes(size.natural(Class::Size)?).map_err(|_| size.invalid(Class::Arg, "0 where base is null"))?,
        cx.hints(info)?,
    );
    let block = cx.core().allocations.find(memory);
    create(cx, Memory::Given(memory, block), disp_unit, wishes, comm, win).map(drop)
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
    let wishes = cx.hints(info)?;
    create(cx, Memory::Dynamic, Disp { value: 1, name: &"disp_unit" }, wishes, comm, win).map(drop)
}

pub fn MPI_Win_attach(cx: &mut Cx, win: MPI_Win, base: Sink, size: Aint) -> Result<()> {
    let id = find(cx, win)?;
    cx.window(id).attach(base.bytes(size.natural(Class::Size)?)?)
}

pub fn MPI_Win_detach(cx: &mut Cx, win: MPI_Win, base: Source) -> Result<()> {
    let id = find(cx, win)?;
    cx.window(id).detach(base.address)
}

pub fn MPI_Win_shared_query(
    cx: &mut Cx,
    win: MPI_Win,
    rank: Int,
    size: Out<Aint>,
    disp_unit: Out<Disp>,
    baseptr: PointerOut,
) -> Result<()> {
    let (id, rank) = find_target(cx, win, rank)?;
    let scattered = cx.objects().windows.get(win)?.labels.hints.flag("alloc_shared_noncontig") == Some(true);
    let window = cx.window(id);
    ensure!(window.flavor != Flavor::Dynamic, RmaFlavor, "the window is dynamic");
    let first_filled = || window.targets.iter().position(|target| target.size > 0 && target.mapped.is_some());
    let target = &window.targets[rank.or_else(first_filled).unwrap_or(0)];
    size.set(target.mapped.map_or(0, |memory| memory.len() as i64));
    baseptr.set(
        target
            .mapped
            .filter(|memory| !(scattered && memory.is_empty()))
            .map_or(std::ptr::null_mut(), |memory| memory.start()),
    );
    disp_unit.give(target.unit as i64)
}

pub fn MPI_Win_free(cx: &mut Cx, win: InOut<MPI_Win>) -> Result<()> {
    let (handle, id) = (win.get(), find(cx, win.get())?);
    cx.window(id).ensure_closed()?;
    attributes::delete_all(cx, Holder::Window, handle)?;
    rma::free(cx, id)?;
    let entry = cx.objects().windows.remove(handle)?;
    errors::release(cx, entry.labels.handler);
    win.give(MPI_WIN_NULL)
}

pub fn MPI_Win_get_group(cx: &mut Cx, win: MPI_Win, group: Out<MPI_Group>) -> Result<()> {
    let id = find(cx, win)?;
    let found = cx.window(id).comm.group().clone();
    cx.give_group(found, group)
}

pub fn MPI_Win_set_info(cx: &mut Cx, win: MPI_Win, info: MPI_Info) -> Result<()> {
    let mut wishes = cx.hints(info)?;
    // The memory has been laid out.
    [ALIGNMENT, "alloc_shared_noncontig"].into_iter().for_each(|key| drop(wishes.remove(key)));
    cx.objects().windows.get(win).map(|entry| info::update(&mut entry.labels.hints, &wishes))
}

pub fn MPI_Win_get_info(cx: &mut Cx, win: MPI_Win, info_used: Out<MPI_Info>) -> Result<()> {
    let entry = cx.objects().windows.get(win)?;
    let (mut hints, id) = (entry.labels.hints.clone(), entry.id);
    hints.set("underway_atomics", if cx.window(id).is_direct() { "cpu" } else { "software" });
    info_used.give(cx.objects().infos.insert(hints)?)
}

pub fn MPI_Alloc_mem(cx: &mut Cx, size: Aint, info: MPI_Info, baseptr: PointerOut) -> Result<()> {
    let (len, alignment) = (size.natural(Class::Arg)?, alignment(&cx.hints(info)?, CACHE_LINE)?);
    let core = cx.core();
    core.allocations.allocate(&core.p2p.engine.links.shm.node.heap, len, alignment).map(|base| baseptr.set(base))
}

pub fn MPI_Free_mem(cx: &mut Cx, base: Sink) -> Result<()> {
    if base.address.is_null() { Ok(()) } else { cx.core().allocations.free(base.address) }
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
    sync::fence(
        cx,
        id,
        !asserts(
            assert,
            MPI_MODE_NOSUCCEED,
            MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOCHECK,
        )?,
    )
}

pub fn MPI_Win_post(cx: &mut Cx, group: MPI_Group, assert: Int, win: MPI_Win) -> Result<()> {
    let (id, group) = (find(cx, win)?, cx.group(group)?);
    sync::post(cx, id, &group, asserts(assert, MPI_MODE_NOCHECK, MPI_MODE_NOSTORE | MPI_MODE_NOPUT)?)
}

pub fn MPI_Win_start(cx: &mut Cx, group: MPI_Group, assert: Int, win: MPI_Win) -> Result<()> {
    let (id, group) = (find(cx, win)?, cx.group(group)?);
    sync::start(cx, id, &group, asserts(assert, MPI_MODE_NOCHECK, 0)?)
}

pub fn MPI_Win_complete(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find(cx, win).and_then(|id| sync::complete(cx, id))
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
    rank.map_or(Ok(()), |rank| sync::lock(cx, id, rank, (!unchecked).then_some(lock)))
}

pub fn MPI_Win_unlock(cx: &mut Cx, rank: Int, win: MPI_Win) -> Result<()> {
    let (id, rank) = find_target(cx, win, rank)?;
    rank.map_or(Ok(()), |rank| sync::unlock(cx, id, rank))
}

pub fn MPI_Win_lock_all(cx: &mut Cx, assert: Int, win: MPI_Win) -> Result<()> {
    let id = find(cx, win)?;
    sync::lock_all(cx, id, !asserts(assert, MPI_MODE_NOCHECK, 0)?)
}

pub fn MPI_Win_unlock_all(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find(cx, win).and_then(|id| sync::unlock_all(cx, id))
}

#[inline(always)]
fn flush(cx: &mut Cx, rank: Int, win: MPI_Win, local: bool) -> Result<()> {
    let (id, rank) = find_target(cx, win, rank)?;
    if rank.is_some() { sync::flush(cx, id, rank, local) } else { Ok(()) }
}

#[inline(always)]
pub fn MPI_Win_flush(cx: &mut Cx, rank: Int, win: MPI_Win) -> Result<()> {
    flush(cx, rank, win, false)
}

pub fn MPI_Win_flush_local(cx: &mut Cx, rank: Int, win: MPI_Win) -> Result<()> {
    flush(cx, rank, win, true)
}

pub fn MPI_Win_flush_all(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find(cx, win).and_then(|id| sync::flush(cx, id, None, false))
}

pub fn MPI_Win_flush_local_all(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find(cx, win).and_then(|id| sync::flush(cx, id, None, true))
}

pub fn MPI_Win_sync(cx: &mut Cx, win: MPI_Win) -> Result<()> {
    find(cx, win).and_then(|id| sync::sync(cx, id))
}
