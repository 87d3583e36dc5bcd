//! The commonest collectives, where they are blocking, have a predefined type and repeat an earlier call.
//!
//! Each returns `None` having changed nothing if that is not so. The general path then runs, and reports any error.

use super::collective_args::PlainBlocks;
use super::frame::buffers::{plain, plain_operation};
use super::prelude::*;
use underway::coll::{self, Call, Plain, Root};
use underway::config::Alltoallv;
use underway::model::Builtin;
use underway::os::Region;

#[inline(always)]
fn repeat(cx: &mut Cx, comm: MPI_Comm, form: &Form, call: Call<'static>, operands: &Plain) -> Option<Result<()>> {
    matches!(form, Form::Blocking).then_some(())?;
    let comm = cx.comm(comm).ok()?.clone();
    coll::repeat(cx, &comm, call, operands)
}

#[inline(always)]
pub(super) fn barrier(cx: &mut Cx, comm: MPI_Comm, form: &Form) -> Option<Result<()>> {
    repeat(cx, comm, form, Call::Barrier, &Plain { input: Some(Region::EMPTY), output: Region::EMPTY, kernel: None })
}

#[inline(always)]
pub(super) fn bcast(
    cx: &mut Cx,
    buffer: Sink,
    count: Count,
    datatype: MPI_Datatype,
    root: Int,
    comm: MPI_Comm,
    form: &Form,
) -> Option<Result<()>> {
    let (output, root) = (plain(buffer, count, datatype)?, Root::Rank(root.value.try_into().ok()?));
    let operands = Plain { input: Some(Region::EMPTY), output, kernel: None };
    repeat(cx, comm, form, Call::Bcast { root, len: output.len() }, &operands)
}

#[inline(always)]
pub(super) fn allreduce(
    cx: &mut Cx,
    [sendbuf, recvbuf]: [Pointer; 2],
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: &Form,
) -> Option<Result<()>> {
    let (op, basic) = plain_operation(op, datatype).filter(|(op, _)| *op < Builtin::Replace)?;
    (sendbuf.address != recvbuf.address).then_some(())?;
    let input = if sendbuf.is_in_place() { None } else { Some(plain(sendbuf, count, datatype)?) };
    let (output, kernel) = (plain(recvbuf, count, datatype)?, cx.endpoint().locals.kernels.get(op, basic).ok()?);
    repeat(cx, comm, form, Call::Allreduce { len: output.len() }, &Plain { input, output, kernel: Some(kernel) })
}

/// One side of a `v` form, as the user has passed it.
pub(super) type Side = (Pointer, List<Count>, List<Disp>, MPI_Datatype);

#[inline(always)]
pub(super) fn alltoallv(cx: &mut Cx, send: Side, recv: Side, comm: MPI_Comm, form: &Form) -> Option<Result<()>> {
    let usual = matches!(form, Form::Blocking) && cx.engine().settings.alltoallv == Alltoallv::Auto;
    (usual && send.0.address != recv.0.address).then_some(())?;
    let comm = cx.comm(comm).ok()?.clone();
    let sides = [blocks(send, comm.peers().len())?, blocks(recv, comm.peers().len())?];
    coll::repeat_varying(cx, &comm, Call::Alltoallv { send: &[], recv: &[] }, sides)
}

#[inline(always)]
fn blocks(
    (memory, counts, displacements, datatype): Side,
    len: usize,
) -> Option<impl Fn(usize) -> Option<Region<'static>>> {
    let blocks = PlainBlocks::new(memory, counts.items(len).ok()?, displacements.items(len).ok()?, datatype)?;
    Some(move |index| blocks.get(index))
}
