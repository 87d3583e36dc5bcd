//! What Intel MPI's Fortran library calls, beside the functions that MPICH's does.

use std::ffi::c_void;
use std::sync::Arc;

use super::attributes::MPII_Comm_get_attr;
use super::frame::raw::c_int;
use super::prelude::*;
use crate::model::Op;

pub fn MPII_Comm_get_attr_fort(
    cx: &mut Cx,
    comm: MPI_Comm,
    keyval: Int,
    value: PointerOut,
    flag: Out<Flag>,
    language: Int,
) -> Result<()> {
    MPII_Comm_get_attr(cx, comm, keyval, value, flag, language)
}

/// An operation of its `mpi_f08` takes the two buffers' addresses by reference.
pub fn MPII_Op_set_f08(cx: &mut Cx, op: MPI_Op) -> Result<()> {
    let entry = cx.objects().ops.get(op)?;
    let Op::User(user) = entry else { bail!(Op, "op is predefined") };
    let (function, commutative) = (user.function.clone(), user.commutative);
    let indirect = move |mut input: *mut u8, mut inout: *mut u8, count, datatype| {
        function((&raw mut input).cast(), (&raw mut inout).cast(), count, datatype)
    };
    *entry = Op::user(Arc::new(indirect), commutative);
    Ok(())
}

/// The code for an error of the binding's own is its class. The arguments that word it follow.
pub fn MPIR_Err_create_code(_last: Int, _fatal: Int, _function: Pointer, _line: Int, class: Int) -> c_int {
    class.value
}

pub fn MPIR_Err_return_comm(_cx: &mut Anytime, _comm: Pointer, _function: Pointer, code: Int) -> Result<()> {
    checked(code.value, "the Fortran binding")
}

#[unsafe(no_mangle)]
pub extern "C" fn impi_malloc(size: usize) -> *mut c_void {
    // SAFETY: any size is valid.
    unsafe { libc::malloc(size) }
}

/// # Safety
/// As for `realloc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn impi_realloc(memory: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { libc::realloc(memory, size) }
}

/// # Safety
/// As for `free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn impi_free(memory: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { libc::free(memory) }
}
