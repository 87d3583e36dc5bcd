//! The commonest cases of the hottest functions, which the build has their exports try first.
//!
//! Each has the name and the parameters of its function. It does the whole job, or returns `None` having changed nothing,
//! and then the function's one definition runs and reports any error. It runs under [`Cx::slip_through`].

use super::frame::objects::{plain, plain_basic};
use super::messages::{plain_address, plain_pattern};
use super::one_sided::{ONE, alike, is_comparable, plain_accumulate, plain_fetch};
use super::prelude::*;
use super::{requests, windows};
use crate::rma::Plain;

#[inline(always)]
pub(super) fn MPI_Send(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
) -> Option<()> {
    let (bytes, address) = (plain(buf, count, datatype)?, plain_address(cx, dest, tag, comm)?);
    cx.p2p().try_send_tiny(address, bytes)
}

#[inline(always)]
pub(super) fn MPI_Isend(
    cx: &mut Cx,
    buf: Source,
    count: Count,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Option<()> {
    MPI_Send(cx, buf, count, datatype, dest, tag, comm).map(|()| request.set(requests::COMPLETE))
}

#[inline(always)]
pub(super) fn MPI_Irecv(
    cx: &mut Cx,
    buf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Option<()> {
    let (memory, pattern) = (plain(buf, count, datatype)?, plain_pattern(cx, source, tag, comm)?);
    let (id, generation) = cx.p2p().try_post(pattern, memory, comm.value, requests::LIMIT)?;
    request.set(requests::ORDINARY.handle(id.0, generation));
    Some(())
}

#[inline(always)]
fn operate(cx: &mut Cx, win: MPI_Win, rank: Int, displacement: Aint, plain: Plain) -> Option<()> {
    cx.core().rma.try_known((win.value, rank.value), displacement.value as usize, plain)
}

#[inline(always)]
pub(super) fn MPI_Put(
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
    let data = alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype])?;
    operate(cx, win, target_rank, target_disp, Plain::Put(data))
}

#[inline(always)]
pub(super) fn MPI_Get(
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
    let result = alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype])?;
    operate(cx, win, target_rank, target_disp, Plain::Get(result))
}

#[inline(always)]
pub(super) fn MPI_Accumulate(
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
    let data = alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]);
    operate(cx, win, target_rank, target_disp, plain_accumulate(data, target_datatype, op)?)
}

#[inline(always)]
pub(super) fn MPI_Fetch_and_op(
    cx: &mut Cx,
    origin_addr: Source,
    result_addr: Sink,
    datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    operate(cx, win, target_rank, target_disp, plain_fetch(origin_addr, result_addr, datatype, op)?)
}

#[inline(always)]
pub(super) fn MPI_Compare_and_swap(
    cx: &mut Cx,
    origin_addr: Source,
    compare_addr: Source,
    result_addr: Sink,
    datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    win: MPI_Win,
) -> Option<()> {
    plain_basic(datatype).filter(|&basic| is_comparable(basic))?;
    let [data, compare, result] = [origin_addr, compare_addr, result_addr].map(|memory| plain(memory, ONE, datatype));
    let place = cx.core().rma.direct.find((win.value, target_rank.value), target_disp.value as usize, data?.len())?;
    place.swap(compare?, data?, result?);
    Some(())
}

#[inline(always)]
pub(super) fn MPI_Win_flush(cx: &mut Cx, rank: Int, win: MPI_Win) -> Option<()> {
    cx.core().rma.direct.try_flush((win.value, rank.value), false)
}

#[inline(always)]
pub(super) fn MPI_Win_flush_local(cx: &mut Cx, rank: Int, win: MPI_Win) -> Option<()> {
    cx.core().rma.direct.try_flush((win.value, rank.value), true)
}

#[inline(always)]
pub(super) fn MPI_Win_lock(cx: &mut Cx, lock_type: Int, rank: Int, assert: Int, win: MPI_Win) -> Option<()> {
    let lock = windows::lock_kind(lock_type).filter(|_| assert.value == 0)?;
    let id = cx.objects().windows.find(win.value)?.id;
    cx.core().rma.try_lock(id, (win.value, rank.value), lock)
}

#[inline(always)]
pub(super) fn MPI_Win_unlock(cx: &mut Cx, rank: Int, win: MPI_Win) -> Option<()> {
    let id = cx.objects().windows.find(win.value)?.id;
    cx.core().rma.try_unlock(id, rank.value as usize)
}
