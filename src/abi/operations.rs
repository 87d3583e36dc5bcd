//! Reduction operations.

use std::sync::Arc;

use super::frame::buffers::predefined_operation;
use super::frame::raw::{MPI_User_function, MPI_User_function_c, MPIX_Destructor_function, MPIX_User_function_x};
use super::prelude::*;
use underway::chapters::collectives;
use underway::coll::Reducer;
use underway::model::{Op, UserFunction};

#[derive(Clone)]
struct OpCall {
    function: Function,
    /// That of an extended function, which takes its arguments by value.
    closure: Option<Arc<Closure>>,
    convention: Convention,
}

/// How a language's binding wants the function of an operation to be called.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "each face has only some")]
pub enum Convention {
    C,
    /// With the datatype's number.
    Fortran,
    /// With the two buffers' addresses by reference.
    Indirect,
    /// Through this function, which takes the count and the datatype by value.
    Through(Function),
    /// With this function as a fifth argument.
    Around(Function),
}

impl UserFunction for OpCall {
    unsafe fn reduce(&self, mut input: usize, mut inout: usize, mut count: usize, datatype: TypeHandle) {
        let (function, mut number, mut datatype) = (self.function, datatype.number(), datatype.encode().word());
        // An `int` is the start of a count, as long as that is short. So one call serves both widths.
        // SAFETY: each arm has its convention's arguments, and the core passes two buffers of `count` elements.
        unsafe {
            match (&self.closure, self.convention) {
                (Some(closure), _) => call!(function, input, inout, count, datatype, closure.state()),
                (_, Convention::C) => call!(function, input, inout, &raw mut count, &raw mut datatype),
                (_, Convention::Fortran) => call!(function, input, inout, &raw mut count, &raw mut number),
                (_, Convention::Indirect) => {
                    call!(function, &raw mut input, &raw mut inout, &raw mut count, &raw mut number)
                }
                (_, Convention::Through(proxy)) => call!(proxy, input, inout, count, datatype, function),
                (_, Convention::Around(inner)) => {
                    call!(function, input, inout, &raw mut count, &raw mut datatype, inner)
                }
            }
        };
    }
}

fn create(mpi: &Mpi, function: Function, closure: Option<Closure>, commute: Flag, op: Out<MPI_Op>) -> Result<()> {
    let call = OpCall { function, closure: closure.map(Arc::new), convention: Convention::C };
    op.give(mpi.objects().ops.insert(Op::user(Arc::new(call), commute.value != 0))?)
}

pub fn set_convention(mpi: &Mpi, op: MPI_Op, convention: Convention) -> Result<()> {
    let mut objects = mpi.objects();
    let entry = objects.ops.get(op)?;
    let Op::User(user) = entry else { bail!(Op, "op is predefined") };
    let call = (&*user.function as &dyn std::any::Any).downcast_ref::<OpCall>().expect("made here");
    *entry = Op::user(Arc::new(OpCall { convention, ..call.clone() }), user.commutative);
    Ok(())
}

pub fn MPI_Op_create(mpi: &Mpi, user_fn: Callback<MPI_User_function>, commute: Flag, op: Out<MPI_Op>) -> Result<()> {
    create(mpi, user_fn.required()?, None, commute, op)
}

pub fn MPI_Op_create_c(
    mpi: &Mpi,
    user_fn: Callback<MPI_User_function_c>,
    commute: Flag,
    op: Out<MPI_Op>,
) -> Result<()> {
    create(mpi, user_fn.required()?, None, commute, op)
}

pub unsafe fn MPIX_Op_create_x(
    mpi: &Mpi,
    user_fn_x: Callback<MPIX_User_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    commute: Flag,
    extra_state: Pointer,
    op: Out<MPI_Op>,
) -> Result<()> {
    let function = user_fn_x.required()?;
    // SAFETY: the program has passed the state together with its destructor.
    let closure = unsafe { Closure::new(extra_state, destructor_fn) };
    create(mpi, function, Some(closure), commute, op)
}

pub fn MPII_Op_set_fortran(mpi: &Mpi, op: MPI_Op) -> Result<()> {
    set_convention(mpi, op, Convention::Fortran)
}

pub fn MPI_Op_free(mpi: &Mpi, op: InOut<MPI_Op>) -> Result<()> {
    mpi.objects().ops.remove(op.get())?;
    op.give(Handle::NULL)
}

pub fn MPI_Op_commutative(mpi: &Mpi, op: MPI_Op, commute: Out<Flag>) -> Result<()> {
    commute.give(mpi.op(op)?.is_commutative().into())
}

pub unsafe fn MPI_Reduce_local(
    mpi: &Mpi,
    inbuf: Source,
    inoutbuf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Result<()> {
    let operand =
        predefined_operation(op, datatype).map(|(_, basic)| Arg { raw: TypeHandle::from(basic).encode(), ..datatype });
    // SAFETY: `inbuf` and `inoutbuf` are as long as the call's arguments say.
    let (reducer, input, inout) = (
        Reducer::new(&mpi.op(op)?, || mpi.committed(operand.unwrap_or(datatype)), datatype.handle())?,
        unsafe { mpi.buffer(inbuf, count, datatype) }?,
        unsafe { mpi.buffer(inoutbuf, count, datatype) }?,
    );
    ensure!(inbuf.address != inoutbuf.address || input.is_empty(), Buffer, "inbuf and inoutbuf are the same");
    collectives::reduce_local(&reducer, &input, &inout)
}
