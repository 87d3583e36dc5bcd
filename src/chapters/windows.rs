//! Making and freeing windows, their hints, their memory, and the order of a thread's locks.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use super::hints::{self, MEMORY_KINDS};
use super::{attributes, placement};
use crate::check::windows::{Sync, synchronize};
use crate::coll::create;
use crate::coll::internal::agree;
use crate::config::Value;
use crate::error::Result;
use crate::handle::{CommHandle, Given, Owner, WindowHandle};
use crate::model::{Comm, Info, Members};
use crate::objects::{Labels, WindowEntry};
use crate::os::{Extent, Region};
use crate::progress::Progress;
use crate::rma::{self, Applier, Flavor, Memory, OneSided, WindowId, sync};
use crate::runtime::{self, Ballot, Cx, Mpi};

const ALIGNMENT: &str = "mpi_minimum_memory_alignment";
const SCATTERED: &str = "alloc_shared_noncontig";
/// The hints that a window keeps, with their defaults. Every path is at least as strict as any of them allows.
const HINTS: [(&str, &str); 7] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    (SCATTERED, "false"),
];
const CACHE_LINE: usize = 64;
/// Open MPI's hint that asks for the NIC's atomics, and MPICH's two. A window keeps those that it is given.
const INTRINSIC: &str = "acc_single_intrinsic";
const NO_SHM: &str = "disable_shm_accumulate";
const WHICH_OPS: &str = "which_accumulate_ops";
/// The operations that take the NIC one step, or for the last usually two.
const NIC_OPS: [&str; 5] = ["sum", "no_op", "cswap", "compare_and_swap", "replace"];

fn wants_nic(requested: &Info) -> bool {
    let variable = |component| bool::parse(std::env::var(format!("OMPI_MCA_osc_{component}_{INTRINSIC}")).ok()?.trim());
    let is_served = |op: &str| NIC_OPS.iter().any(|known| known.eq_ignore_ascii_case(op.trim()));
    let are_served = requested.get(WHICH_OPS).is_some_and(|ops| ops.split(',').all(is_served));
    requested.flag(INTRINSIC).or_else(|| variable("rdma").max(variable("ucx"))) == Some(true)
        || requested.flag(NO_SHM) == Some(true) && are_served
}

fn alignment(requested: &Info) -> Result<usize> {
    let Some(text) = requested.get(ALIGNMENT) else { return Ok(CACHE_LINE) };
    let wanted = text.trim().parse::<usize>().ok().filter(|bytes| bytes.is_power_of_two());
    Ok(CACHE_LINE.max(wanted.ok_or_else(|| error!(InfoValue, "{ALIGNMENT} is `{text}`, and must be a power of two"))?))
}

/// Makes a window, in the endpoint that a duplicate of `comm` would get.
pub fn create(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    memory: Memory,
    unit: usize,
    requested: &Info,
) -> Result<WindowHandle> {
    let comm = cx.intracomm(comm)?;
    let context = create::context(cx, &comm)?;
    let (mut index, members) = (placement::endpoint_for(cx, context, &comm), Members::clone(&comm));
    // All ranks choose the same endpoint, and one that cannot open it must not leave the others waiting there.
    if !matches!(index, Ok(0)) {
        index = agree(cx, &comm, index, "open an endpoint for the window");
    }
    let index = index?;
    if index == cx.index() {
        return create_here(cx, &comm, memory, unit, requested);
    }
    cx.elsewhere(index, |cx| create_here(cx, &Rc::new(Comm::of(context, members)), memory, unit, requested))
}

fn create_here(cx: &mut Cx, comm: &Rc<Comm>, memory: Memory, unit: usize, requested: &Info) -> Result<WindowHandle> {
    let room = cx.objects().windows.ensure_room();
    let id = rma::create(cx, comm, memory, unit, wants_nic(requested), room)?;
    let (window, mut hints) = (cx.window(id), Info::new());
    HINTS.iter().for_each(|(key, value)| hints.set(key, *value));
    hints.set(MEMORY_KINDS, hints::memory_kinds());
    hints::update(&mut hints, requested);
    for key in [INTRINSIC, NO_SHM, WHICH_OPS] {
        if let Some(value) = requested.get(key) {
            hints.set(key, value.trim());
        }
    }
    let targets = window.targets().iter();
    let entry = WindowEntry {
        members: Members::clone(comm),
        labels: Labels { hints, ..Labels::default() },
        flavor: window.flavor,
        applier: window.applier,
        own: window.own().extent(),
        measures: Box::new([window.own().len() as i64, unit as i64]),
        mapped: targets.filter_map(|(rank, target)| Some((rank, target.mapped()?.extent(), target.unit))).collect(),
    };
    let (is_direct, handle) = (entry.applier == Applier::Origin, cx.objects().windows.insert_in_room(entry)?);
    cx.instance.directory.windows.publish(handle, [cx.index()]);
    cx.instance.direct_shortcuts(Owner::Window(handle), is_direct.then_some(cx.index()));
    cx.endpoint().locals.windows.insert(handle, (id, comm.size()));
    Ok(handle)
}

/// What a rank brings to a window over memory of its own.
pub fn given(mpi: &Mpi, memory: Region<'static>) -> Memory {
    Memory::Given(memory, mpi.objects().allocations.find(memory))
}

/// Makes a window with memory of its own. Returns this rank's part too.
pub fn allocate(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    (len, unit): (usize, usize),
    shared: bool,
    requested: &Info,
) -> Result<(WindowHandle, Extent)> {
    let contiguous = shared && requested.flag(SCATTERED) != Some(true);
    let alignment = if contiguous { 1 } else { alignment(requested)? };
    let handle = create(cx, comm, Memory::Allocated { len, alignment, shared }, unit, requested)?;
    let mut objects = cx.objects();
    let WindowEntry { own, labels, .. } = objects.windows.get(handle)?;
    if !contiguous {
        labels.hints.set(ALIGNMENT, alignment.min(1 << own.start().addr().trailing_zeros()).to_string());
    }
    Ok((handle, *own))
}

/// The part of `rank`, or without one the first that is not empty, and its displacement unit.
pub fn shared_part(entry: &WindowEntry, rank: Option<usize>) -> Result<(Extent, usize)> {
    ensure!(entry.flavor != Flavor::Dynamic, RmaFlavor, "the window is dynamic");
    let rank = rank.or_else(|| entry.mapped.iter().find(|part| !part.1.is_empty()).map(|part| part.0)).unwrap_or(0);
    let Ok(at) = entry.mapped.binary_search_by_key(&rank, |part| part.0) else {
        return Ok((Extent::NULL, entry.measures[1] as usize));
    };
    let (_, memory, unit) = entry.mapped[at];
    let is_absent = memory.is_empty() && entry.labels.hints.flag(SCATTERED) == Some(true);
    Ok((if is_absent { Extent::NULL } else { memory }, unit))
}

pub fn free(cx: &mut Cx, win: impl Given<WindowHandle>) -> Result<()> {
    let (mpi, handle, (id, _)) = (**cx, win.handle(), *cx.endpoint().locals.windows.get(win)?);
    if cx.win(win).is_ok() {
        cx.window(id).ensure_closed()?;
    }
    cx.call_out(|| attributes::delete_all(&mpi, Owner::Window(handle)))?;
    synchronize(cx, id, Sync::Free);
    if mpi.setup().settings.tolerates_faults {
        free_among_survivors(cx, id);
    } else {
        rma::free(cx, id)?;
    }
    cx.endpoint().locals.windows.remove(handle);
    mpi.instance.directory.windows.withdraw(handle);
    let mut objects = mpi.objects();
    let handler = objects.windows.remove(win)?.labels.handler;
    objects.release_handler(handler);
    Ok(())
}

/// After a death some operations have been given up, and their last replies may come at any time. So such a window stays.
fn free_among_survivors(cx: &mut Cx, id: WindowId) {
    let comm = cx.window(id).comm.clone();
    if cx.engine().has_faults {
        runtime::await_delivery(cx);
    }
    let decision = runtime::faults::agree(cx, &comm, Ballot::default());
    runtime::faults::retire(cx, &comm);
    if decision.failed.is_empty() {
        rma::release(cx, id);
    } else {
        cx.drain(usize::from(u16::MAX));
    }
}

pub fn set_hints(mpi: &Mpi, win: impl Given<WindowHandle>, mut requested: Info) -> Result<()> {
    // These hints can no longer change, since the memory has been laid out.
    [ALIGNMENT, SCATTERED].into_iter().for_each(|key| drop(requested.remove(key)));
    mpi.objects().windows.get(win).map(|entry| hints::update(&mut entry.labels.hints, &requested))
}

pub fn hints_of(mpi: &Mpi, win: impl Given<WindowHandle>) -> Result<Info> {
    let mut objects = mpi.objects();
    let entry = objects.windows.get(win)?;
    let mut hints = entry.labels.hints.clone();
    let atomics = match entry.applier {
        Applier::Origin => "cpu",
        Applier::Target => "software",
        Applier::Nic => "nic",
    };
    hints.set("underway_atomics", atomics);
    Ok(hints)
}

pub fn allocate_memory(mpi: &Mpi, len: usize, requested: &Info) -> Result<*mut u8> {
    mpi.objects().allocations.allocate(&mpi.setup().node.heap, len, alignment(requested)?)
}

thread_local! {
    /// The endpoint of the last lock that this thread has requested without waiting for it.
    static DEFERRED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Whether a thread's lock may have to wait for its last one at another endpoint.
#[inline(always)]
pub fn must_order_locks(cx: &Cx) -> bool {
    cx.instance.is_multi_endpoint() && cx.instance.defers_locks.load(Relaxed)
}

/// Runs `lock` after the thread's last lock has been granted, so that a program which orders its locks cannot deadlock.
/// Within one endpoint, `rma` sees to that.
#[inline]
pub fn in_order(cx: &mut Cx, lock: impl FnOnce(&mut Cx) -> Result<()>) -> Result<()> {
    if let Some(index) = must_order_locks(cx).then(|| DEFERRED.take()).flatten() {
        cx.elsewhere(index, sync::await_last_lock)?;
    }
    lock(cx)?;
    if cx.endpoint().rma.has_deferred_locks() {
        DEFERRED.set(Some(cx.index()));
        if !cx.instance.defers_locks.load(Relaxed) {
            cx.instance.defers_locks.store(true, Relaxed);
        }
    }
    Ok(())
}
