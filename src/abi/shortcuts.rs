//! The commonest cases of the hottest functions, which the build has their exports try first.
//!
//! Each has the name and the parameters of its function. It does the whole job, or returns `None` having changed nothing,
//! and then the function's one definition runs and reports any error. It runs under [`Mpi::attempt`].

use super::frame::buffers::{ONE, contiguous_bytes};
use super::frame::numbers::contiguous_basic;
use super::one_sided::{alike, predefined_accumulate, predefined_fetch};
use super::prelude::*;
use super::windows::lock_kind;
use underway::chapters::one_sided::is_comparable;
use underway::chapters::{completion, messages, windows};
use underway::p2p::{ANY, Address, Envelope, Messaging as _};
use underway::rma::ContiguousOp;

/// Where a send goes, if its arguments are valid and name a rank.
#[inline(always)]
fn try_address(cx: &mut Cx, dest: Int, tag: Int, comm: MPI_Comm) -> Option<Address> {
    let comm = cx.endpoint().locals.comms.find(comm.handle())?;
    if dest.value as usize >= comm.peers().len() || tag.value < 0 {
        return None;
    }
    Some(Address::new(comm, dest.value as usize, tag.value))
}

/// What a receive matches, if its arguments are valid and its source is not `MPI_PROC_NULL`.
#[inline(always)]
fn try_pattern(cx: &mut Cx, source: Int, tag: Int, comm: MPI_Comm) -> Option<Envelope> {
    let comm = cx.endpoint().locals.comms.find(comm.handle())?;
    let source = match source.value {
        MPI_ANY_SOURCE => ANY,
        rank => Some(rank).filter(|&rank| (rank as usize) < comm.peers().len())?,
    };
    let tag = if tag.value == MPI_ANY_TAG { ANY } else { Some(tag.value).filter(|&tag| tag >= 0)? };
    Some(Envelope { context: comm.context(), source, tag })
}

#[inline(always)]
pub(super) unsafe fn MPI_Send(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Option<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let (bytes, address) = (unsafe { contiguous_bytes(buf, count, datatype) }?, try_address(cx, dest, tag, comm)?);
    cx.p2p().try_send_tiny(address, bytes)
}

#[inline(always)]
pub(super) unsafe fn MPI_Isend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Option<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    unsafe { MPI_Send(cx, buf, count, datatype, dest, tag, comm) }.map(|()| request.set(Request::COMPLETE))
}

#[inline(always)]
pub(super) unsafe fn MPI_Irecv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Option<()> {
    // SAFETY: `buf` is as long as the call's arguments say.
    let (memory, pattern) = (unsafe { contiguous_bytes(buf, count, datatype) }?, try_pattern(cx, source, tag, comm)?);
    messages::try_receive(cx, pattern, memory, comm.handle()).map(|started| request.set(started))
}

#[inline(always)]
pub(super) fn MPI_Iprobe(
    cx: &mut Cx,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    flag: Out<Flag>,
    _: StatusOut,
) -> Option<()> {
    try_pattern(cx, source, tag, comm)?;
    cx.p2p().try_empty_probe().then(|| flag.set(false.into()))
}

#[inline(always)]
pub(super) fn MPI_Test(cx: &mut Cx, request: InOut<MPI_Request>, flag: Out<Flag>, _: StatusOut) -> Option<()> {
    completion::try_empty_test(cx, request.items()).then(|| flag.set(false.into()))
}

#[inline(always)]
pub(super) unsafe fn MPI_Testany(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    index: Out<Index>,
    flag: Out<Flag>,
    _: StatusOut,
) -> Option<()> {
    // SAFETY: `array_of_requests` is as long as the call's arguments say.
    if !completion::try_empty_test(cx, unsafe { array_of_requests.items(count.value.try_into().ok()?) }.ok()?) {
        return None;
    }
    index.set(MPI_UNDEFINED);
    flag.set(false.into());
    Some(())
}

#[inline(always)]
fn operate(cx: &mut Cx, win: MPI_Win, rank: Int, displacement: Aint, operation: ContiguousOp) -> Option<()> {
    cx.endpoint().rma.try_known((win.key(), rank.value), displacement.value as usize, operation)
}

#[inline(always)]
pub(super) unsafe fn MPI_Put(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Option<()> {
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    let data = unsafe { alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]) }?;
    operate(cx, win, target_rank, target_disp, ContiguousOp::Put(data))
}

#[inline(always)]
pub(super) unsafe fn MPI_Get(
    cx: &mut Cx,
    origin_addr: Sink,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Option<()> {
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    let result = unsafe { alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]) }?;
    operate(cx, win, target_rank, target_disp, ContiguousOp::Get(result))
}

#[inline(always)]
pub(super) unsafe fn MPI_Accumulate(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    let data = unsafe { alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]) };
    operate(cx, win, target_rank, target_disp, predefined_accumulate(data, target_datatype, op)?)
}

#[inline(always)]
pub(super) unsafe fn MPI_Fetch_and_op(
    cx: &mut Cx,
    origin_addr: Source,
    result_addr: Sink,
    datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    // SAFETY: each buffer that is used holds one element of `datatype`.
    operate(cx, win, target_rank, target_disp, unsafe { predefined_fetch(origin_addr, result_addr, datatype, op) }?)
}

#[inline(always)]
pub(super) unsafe fn MPI_Compare_and_swap(
    cx: &mut Cx,
    origin_addr: Source,
    compare_addr: Source,
    result_addr: Sink,
    datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    win: MPI_Win,
) -> Option<()> {
    contiguous_basic(datatype.raw).filter(|&basic| is_comparable(basic))?;
    // SAFETY: each of the three buffers holds one element of `datatype`.
    let [data, compare, result] =
        [origin_addr, compare_addr, result_addr].map(|memory| unsafe { contiguous_bytes(memory, ONE, datatype) });
    let place =
        cx.endpoint().rma.direct.find((win.key(), target_rank.value), target_disp.value as usize, data?.len())?;
    place.swap(compare?, data?, result?);
    Some(())
}

#[inline(always)]
pub(super) fn MPI_Win_flush(cx: &mut Cx, rank: Int, win: MPI_Win) -> Option<()> {
    cx.endpoint().rma.direct.try_flush((win.key(), rank.value), false)
}

#[inline(always)]
pub(super) fn MPI_Win_flush_local(cx: &mut Cx, rank: Int, win: MPI_Win) -> Option<()> {
    cx.endpoint().rma.direct.try_flush((win.key(), rank.value), true)
}

#[inline(always)]
pub(super) fn MPI_Win_lock(cx: &mut Cx, lock_type: Int, rank: Int, assert: Int, win: MPI_Win) -> Option<()> {
    let lock = lock_kind(lock_type).filter(|_| assert.value == 0 && !windows::must_order_locks(cx))?;
    let id = cx.endpoint().locals.windows.find(win.handle())?.0;
    cx.endpoint().rma.try_lock(id, (win.key(), rank.value), lock)
}

#[inline(always)]
pub(super) fn MPI_Win_unlock(cx: &mut Cx, rank: Int, win: MPI_Win) -> Option<()> {
    let id = cx.endpoint().locals.windows.find(win.handle())?.0;
    let endpoint = cx.endpoint();
    endpoint.rma.try_unlock(&endpoint.p2p.engine, id, rank.value as usize)
}
