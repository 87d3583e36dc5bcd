//! The commonest collectives, where they are blocking, have a predefined type and repeat an earlier call.
//!
//! Each returns `None` having changed nothing if that is not so. The general path then runs, and reports any error.

use super::collective_args::ContiguousBlocks;
use super::frame::buffers::{contiguous_bytes, predefined_operation};
use super::prelude::*;
use underway::chapters::collectives::repeat;
use underway::model::Builtin;
use underway::os::Region;

#[inline(always)]
pub(super) fn barrier(cx: &mut Cx, comm: MPI_Comm, form: &Form) -> Option<Result<()>> {
    if !matches!(form, Form::Blocking) {
        return None;
    }
    repeat::barrier(cx, comm)
}

/// # Safety
/// The arguments are valid for `MPI_Bcast`.
#[inline(always)]
pub(super) unsafe fn bcast(
    cx: &mut Cx,
    buffer: Sink,
    count: Count,
    datatype: MPI_Datatype,
    root: Int,
    comm: MPI_Comm,
    form: &Form,
) -> Option<Result<()>> {
    if !matches!(form, Form::Blocking) {
        return None;
    }
    // SAFETY: the caller's promise.
    repeat::bcast(cx, comm, root.value.try_into().ok()?, unsafe { contiguous_bytes(buffer, count, datatype) }?)
}

/// # Safety
/// The arguments are valid for `MPI_Allreduce`.
#[inline(always)]
pub(super) unsafe fn allreduce(
    cx: &mut Cx,
    [sendbuf, recvbuf]: [Pointer; 2],
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: &Form,
) -> Option<Result<()>> {
    if !matches!(form, Form::Blocking) || sendbuf.address == recvbuf.address {
        return None;
    }
    let operation = predefined_operation(op, datatype).filter(|(op, _)| *op < Builtin::Replace)?;
    // SAFETY: the caller's promise.
    let input = if sendbuf.is_in_place() { None } else { Some(unsafe { contiguous_bytes(sendbuf, count, datatype) }?) };
    // SAFETY: the caller's promise.
    repeat::allreduce(cx, comm, input, unsafe { contiguous_bytes(recvbuf, count, datatype) }?, operation)
}

/// One side of a `v` form, as the user has passed it.
pub(super) type Side = (Pointer, List<Count>, List<Disp>, MPI_Datatype);

/// # Safety
/// The arguments are valid for `MPI_Alltoallv`.
#[inline(always)]
pub(super) unsafe fn alltoallv(cx: &mut Cx, send: Side, recv: Side, comm: MPI_Comm, form: &Form) -> Option<Result<()>> {
    if !matches!(form, Form::Blocking) || send.0.address == recv.0.address {
        return None;
    }
    let comm = cx.comm(comm).ok()?.clone();
    // SAFETY: the caller's promise.
    let sides = unsafe { [blocks(send, comm.peers().len())?, blocks(recv, comm.peers().len())?] };
    repeat::alltoallv(cx, &comm, sides)
}

/// # Safety
/// Both arrays have `len` entries, and `memory` holds the blocks that they describe while their regions are in use.
#[inline(always)]
unsafe fn blocks(
    (memory, counts, displacements, datatype): Side,
    len: usize,
) -> Option<impl Fn(usize) -> Option<Region<'static>>> {
    // SAFETY: the caller's promise.
    let blocks =
        unsafe { ContiguousBlocks::new(memory, counts.items(len).ok()?, displacements.items(len).ok()?, datatype) }?;
    Some(move |index| blocks.get(index))
}
