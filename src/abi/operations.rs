//! Reduction operations.

use std::sync::Arc;

use super::draft::reducer;
use super::frame::callback::Closure;
use super::frame::raw::{
    MPI_User_function, MPI_User_function_c, MPIX_Destructor_function, MPIX_User_function_x, Proxy,
};
use super::prelude::*;
use crate::model::{Op, UserFunction};

/// Each call of a function that takes an `int` covers at most this many elements.
const MOST: usize = i32::MAX as usize;

fn create(cx: &mut Cx, function: UserFunction, commute: Flag, op: Out<MPI_Op>) -> Result<()> {
    op.give(cx.objects().ops.insert(Op::user(function, commute.value != 0))?)
}

/// It serves both widths of count: an `int` is the start of a count, as long as that is short.
fn by_reference(function: Function) -> UserFunction {
    Arc::new(move |input, inout, mut count, mut datatype| {
        _ = call!(function, input, inout, &raw mut count, &raw mut datatype)
    })
}

pub fn MPI_Op_create(cx: &mut Cx, user_fn: Callback<MPI_User_function>, commute: Flag, op: Out<MPI_Op>) -> Result<()> {
    let function = user_fn.required()?;
    create(cx, by_reference(function), commute, op)?;
    cx.objects().plain_ops.insert(op.get().value, function);
    Ok(())
}

pub fn MPI_Op_create_c(
    cx: &mut Cx,
    user_fn: Callback<MPI_User_function_c>,
    commute: Flag,
    op: Out<MPI_Op>,
) -> Result<()> {
    create(cx, by_reference(user_fn.required()?), commute, op)
}

pub fn MPIX_Op_create_x(
    cx: &mut Cx,
    user_fn_x: Callback<MPIX_User_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    commute: Flag,
    extra_state: Pointer,
    op: Out<MPI_Op>,
) -> Result<()> {
    let function = user_fn_x.required()?;
    let closure = Closure { state: extra_state.address.expose_provenance(), destructor: destructor_fn.optional() };
    let reduce = move |input: *mut u8, inout: *mut u8, count: usize, datatype: i32| {
        let closure = &closure;
        call!(function, input, inout, count, datatype, closure.state);
    };
    create(cx, Arc::new(reduce), commute, op)
}

/// MPICH's C++ library has its own function call the user's.
pub fn MPII_Op_set_cxx(cx: &mut Cx, op: MPI_Op, proxy: Callback<Proxy>) -> Result<()> {
    let (objects, proxy) = (cx.objects(), proxy.required()?);
    let function = *objects.plain_ops.get(&op.value).ok_or_else(|| error!(Op, "op did not come from MPI_Op_create"))?;
    let entry = objects.ops.get(op)?;
    *entry = Op::user(
        Arc::new(move |input, inout, count, datatype| _ = call!(proxy, input, inout, count, datatype, function)),
        entry.is_commutative(),
    );
    Ok(())
}

pub fn MPI_Op_free(cx: &mut Cx, op: InOut<MPI_Op>) -> Result<()> {
    cx.objects().ops.remove(op.get())?;
    cx.objects().plain_ops.remove(&op.get().value);
    op.give(MPI_OP_NULL)
}

pub fn MPI_Op_commutative(cx: &mut Cx, op: MPI_Op, commute: Out<Flag>) -> Result<()> {
    commute.give(cx.objects().ops.get(op)?.is_commutative().into())
}

pub fn MPI_Reduce_local(
    cx: &mut Cx,
    inbuf: Source,
    inoutbuf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Result<()> {
    let (reducer, input, inout) =
        (reducer(cx, op, datatype)?, cx.buffer(inbuf, count, datatype)?, cx.buffer(inoutbuf, count, datatype)?);
    ensure!(inbuf.address != inoutbuf.address || input.is_empty(), Buffer, "inbuf and inoutbuf are the same");
    let piece = reducer.traits().0.saturating_mul(MOST);
    for at in (0..input.len()).step_by(piece) {
        let [input, inout] = [&input, &inout].map(|buffer| buffer.part(at, piece.min(buffer.len() - at)));
        if let Some((call, copy_back)) = reducer.combine(&input, &inout, &inout, true)? {
            cx.call_out(call);
            copy_back.finish();
        }
    }
    Ok(())
}
