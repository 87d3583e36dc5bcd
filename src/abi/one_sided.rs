//! One-sided operations.

use super::frame::buffers::{Layout, ONE, contiguous_bytes, predefined_operation};
use super::frame::numbers::{builtin_op, contiguous_operand, operand};
use super::prelude::*;
use super::windows;
use underway::chapters::one_sided::{Target, is_comparable};
use underway::model::{Buffer, Builtin, Category};
use underway::os::Region;
use underway::rma::{Action, ContiguousOp, OneSided as _};

/// A buffer at the origin.
type Origin = (Pointer, Count, MPI_Datatype);

#[inline(never)]
#[unsafe(link_section = ".hot_rma")]
fn target(cx: &mut Cx, rank: Int, disp: Aint, count: Count, datatype: MPI_Datatype, win: MPI_Win) -> Result<Target> {
    let ((id, rank), count, datatype) = (windows::find_target(cx, win, rank)?, count.count()?, cx.committed(datatype)?);
    let len =
        count.checked_mul(datatype.size()).ok_or_else(|| error!(Count, "target_count is {count}, which overflows"))?;
    let displacement = disp.natural(Class::Disp)? as isize;
    Ok(Target {
        win: win.handle(),
        id,
        rank,
        displacement,
        count,
        datatype,
        len,
        has_relaxed_epochs: RELAXES_ACCESS_EPOCHS,
    })
}

fn operate(cx: &mut Cx, target: &Target, action: Action, request: Option<Out<MPI_Request>>) -> Result<()> {
    match request {
        Some(out) => out.give(target.operate_with_request(cx, action)?),
        None => target.operate(cx, action),
    }
}

/// # Safety
/// `memory` holds `count` elements of `datatype`, and stays valid while the result is in use.
#[inline(always)]
unsafe fn origin(cx: &mut Cx, target: &Target, (memory, count, datatype): Origin) -> Result<Buffer<'static>> {
    // SAFETY: the caller's promise.
    let buffer = unsafe { cx.buffer(memory, count, datatype) }?;
    if cx.engine().is_checked() && target.rank.is_some() && !buffer.is_empty() {
        let datatype = cx.committed(datatype)?;
        underway::check::windows::compare_types(cx, &datatype, &target.datatype, buffer.len().min(target.len));
    }
    Ok(buffer)
}

/// # Safety
/// `from` holds what its count and datatype say, and stays valid until the operation completes.
unsafe fn put(cx: &mut Cx, target: &Target, from: Origin, request: Option<Out<MPI_Request>>) -> Result<()> {
    // SAFETY: the caller's promise.
    let data = target.data(unsafe { origin(cx, target, from) }?)?;
    operate(cx, target, Action::Put(&data), request)
}

/// # Safety
/// `into` has the room that its count and datatype say, and stays valid until the operation completes.
unsafe fn get(cx: &mut Cx, target: &Target, into: Origin, request: Option<Out<MPI_Request>>) -> Result<()> {
    // SAFETY: the caller's promise.
    let result = target.result(unsafe { origin(cx, target, into) }?)?;
    operate(cx, target, Action::Get(&result), request)
}

/// # Safety
/// `memory` and `result` hold what their counts and datatypes say, and stay valid until the operation completes.
/// `MPI_NO_OP` does not use `memory`.
#[unsafe(link_section = ".hot_rma")]
unsafe fn accumulate(
    cx: &mut Cx,
    target: &Target,
    (memory, count, datatype): Origin,
    op: MPI_Op,
    result: Option<Origin>,
    request: Option<Out<MPI_Request>>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let result = result
        .map(|(memory, count, datatype)| target.result(unsafe { origin(cx, target, (memory, count, datatype)) }?))
        .transpose()?;
    let (op, basic) = target.operation(cx.op(op)?, result.is_some())?;
    let data = if op == Builtin::NoOp {
        Buffer::EMPTY
    } else {
        // SAFETY: the caller's promise.
        target.data(unsafe { origin(cx, target, (memory, count, datatype)) }?)?
    };
    operate(cx, target, Action::Accumulate { data: &data, op, basic: operand(basic), result: result.as_ref() }, request)
}

/// The fast path for a contiguous predefined type. False if nothing was done.
#[inline(always)]
fn try_contiguous(cx: &mut Cx, win: MPI_Win, rank: Int, displacement: Aint, operation: Option<ContiguousOp>) -> bool {
    let (Some(operation), Some(&(id, _))) = (operation, cx.endpoint().locals.windows.find(win.handle())) else {
        return false;
    };
    let (rma, engine) = cx.rma();
    engine.takes_second_paths
        && rma.try_contiguous(engine, id, (win.key(), rank.value), displacement.value as usize, operation).is_some()
}

/// The origin's memory, if its type is predefined and contiguous, and the target's count and type are the same.
///
/// # Safety
/// `memory` holds `counts[0]` elements of `datatypes[0]`, and stays valid while the result is in use.
#[inline(always)]
pub unsafe fn alike(memory: Pointer, counts: [Count; 2], datatypes: [MPI_Datatype; 2]) -> Option<Region<'static>> {
    if counts[0].value != counts[1].value || datatypes[0].raw != datatypes[1].raw {
        return None;
    }
    // SAFETY: the caller's promise.
    unsafe { contiguous_bytes(memory, counts[0], datatypes[0]) }
}

#[inline(always)]
pub fn predefined_accumulate(
    data: Option<Region<'static>>,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Option<ContiguousOp> {
    let (op, basic) = predefined_operation(op, datatype).filter(|(op, _)| *op != Builtin::NoOp)?;
    Some(ContiguousOp::Accumulate { data: data?, op, basic, result: Region::EMPTY })
}

/// # Safety
/// `result` holds one element of `datatype` until the operation completes, and so does `data` unless `op` is
/// `MPI_NO_OP`.
#[inline(always)]
pub unsafe fn predefined_fetch(data: Source, result: Sink, datatype: MPI_Datatype, op: MPI_Op) -> Option<ContiguousOp> {
    let (op, (basic, size)) = (builtin_op(op.raw)?, contiguous_operand(datatype.raw)?);
    Some(ContiguousOp::Accumulate {
        // SAFETY: the caller's promise.
        data: unsafe { data.try_bytes(size) }?,
        op,
        basic,
        // SAFETY: the caller's promise.
        result: unsafe { result.try_bytes(size) }?,
    })
}

#[inline(always)]
pub unsafe fn MPI_Put(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Result<()> {
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    let bytes = unsafe { alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]) };
    if try_contiguous(cx, win, target_rank, target_disp, bytes.map(ContiguousOp::Put)) {
        return Ok(());
    }
    let target = target(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    unsafe { put(cx, &target, (origin_addr, origin_count, origin_datatype), None) }
}

#[inline(always)]
pub unsafe fn MPI_Get(
    cx: &mut Cx,
    origin_addr: Sink,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Result<()> {
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    let bytes = unsafe { alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]) };
    if try_contiguous(cx, win, target_rank, target_disp, bytes.map(ContiguousOp::Get)) {
        return Ok(());
    }
    let target = target(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    unsafe { get(cx, &target, (origin_addr, origin_count, origin_datatype), None) }
}

#[inline(always)]
pub unsafe fn MPI_Accumulate(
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
) -> Result<()> {
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    let bytes = unsafe { alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]) };
    if try_contiguous(cx, win, target_rank, target_disp, predefined_accumulate(bytes, target_datatype, op)) {
        return Ok(());
    }
    let target = target(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    unsafe { accumulate(cx, &target, (origin_addr, origin_count, origin_datatype), op, None, None) }
}

pub unsafe fn MPI_Get_accumulate(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    result_addr: Sink,
    result_count: Count,
    result_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Result<()> {
    let contiguous = predefined_operation(op, target_datatype).and_then(|(op, basic)| {
        // SAFETY: each buffer that is used is as long as the call's arguments say.
        let bytes =
            |memory, count, datatype| unsafe { alike(memory, [count, target_count], [datatype, target_datatype]) };
        let data = if op == Builtin::NoOp { Region::EMPTY } else { bytes(origin_addr, origin_count, origin_datatype)? };
        Some(ContiguousOp::Accumulate { data, op, basic, result: bytes(result_addr, result_count, result_datatype)? })
    });
    if try_contiguous(cx, win, target_rank, target_disp, contiguous) {
        return Ok(());
    }
    let target = target(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    // SAFETY: `origin_addr` and `result_addr` are as long as the call's arguments say.
    unsafe {
        accumulate(
            cx,
            &target,
            (origin_addr, origin_count, origin_datatype),
            op,
            Some((result_addr, result_count, result_datatype)),
            None,
        )
    }
}

pub unsafe fn MPI_Rput(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    let target = target(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    unsafe { put(cx, &target, (origin_addr, origin_count, origin_datatype), Some(request)) }
}

pub unsafe fn MPI_Rget(
    cx: &mut Cx,
    origin_addr: Sink,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    let target = target(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    unsafe { get(cx, &target, (origin_addr, origin_count, origin_datatype), Some(request)) }
}

pub unsafe fn MPI_Raccumulate(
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
    request: Out<MPI_Request>,
) -> Result<()> {
    let target = target(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    // SAFETY: `origin_addr` is as long as the call's arguments say.
    unsafe { accumulate(cx, &target, (origin_addr, origin_count, origin_datatype), op, None, Some(request)) }
}

pub unsafe fn MPI_Rget_accumulate(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    result_addr: Sink,
    result_count: Count,
    result_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    let target = target(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    // SAFETY: `origin_addr` and `result_addr` are as long as the call's arguments say.
    unsafe {
        accumulate(
            cx,
            &target,
            (origin_addr, origin_count, origin_datatype),
            op,
            Some((result_addr, result_count, result_datatype)),
            Some(request),
        )
    }
}

#[inline(always)]
pub unsafe fn MPI_Fetch_and_op(
    cx: &mut Cx,
    origin_addr: Source,
    result_addr: Sink,
    datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    op: MPI_Op,
    win: MPI_Win,
) -> Result<()> {
    // SAFETY: each buffer that is used holds one element of `datatype`.
    if try_contiguous(cx, win, target_rank, target_disp, unsafe {
        predefined_fetch(origin_addr, result_addr, datatype, op)
    }) {
        return Ok(());
    }
    let target = target(cx, target_rank, target_disp, ONE, datatype, win)?;
    ensure!(target.datatype.predefined().is_some(), Type, "datatype must be predefined");
    // SAFETY: each buffer that is used holds one element of `datatype`.
    unsafe { accumulate(cx, &target, (origin_addr, ONE, datatype), op, Some((result_addr, ONE, datatype)), None) }
}

#[inline(always)]
pub unsafe fn MPI_Compare_and_swap(
    cx: &mut Cx,
    origin_addr: Source,
    compare_addr: Source,
    result_addr: Sink,
    datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    win: MPI_Win,
) -> Result<()> {
    let target = target(cx, target_rank, target_disp, ONE, datatype, win)?;
    let comparable = target
        .datatype
        .predefined()
        .is_some_and(|basic| is_comparable(basic) || TAKES_BYTES_FOR_NUMBERS && basic.category() == Category::Floating);
    ensure!(comparable, Type, "datatype must be a predefined integer, logical or byte");
    // SAFETY: each of the three buffers holds one element of `datatype`.
    let element = |memory| unsafe { Layout::Contiguous(target.len).buffer(memory, 0, target.rank.is_some().into()) };
    let (result, mut values) = (element(result_addr)?, [[0; 16]; 2]);
    let [compare, data] = values.each_mut().map(|value| Region::of(&mut value[..result.len()]));
    cx.copy(&compare.into(), &element(compare_addr)?);
    cx.copy(&data.into(), &element(origin_addr)?);
    operate(cx, &target, Action::Swap { compare, data, result: &result }, None)
}
