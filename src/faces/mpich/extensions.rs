//! What the C++ library of MPICH and the Fortran library of Intel MPI call, beside what our own bindings do.

use crate::abi::attributes::MPII_Comm_get_attr;
use crate::abi::frame::raw::{Proxy, c_int, c_void};
use crate::abi::operations::{Convention, set_convention};
use crate::abi::prelude::*;

/// The C++ library has its own function call the user's.
pub fn MPII_Op_set_cxx(mpi: &Mpi, op: MPI_Op, proxy: Callback<Proxy>) -> Result<()> {
    set_convention(mpi, op, Convention::Through(proxy.required()?))
}

pub fn MPII_Comm_get_attr_fort(
    mpi: &Mpi,
    comm: MPI_Comm,
    keyval: Keyval,
    value: PointerOut,
    flag: Out<Flag>,
    language: Int,
) -> Result<()> {
    MPII_Comm_get_attr(mpi, comm, keyval, value, flag, language)
}

/// An operation of Intel's `mpi_f08` takes the two buffers' addresses by reference.
pub fn MPII_Op_set_f08(mpi: &Mpi, op: MPI_Op) -> Result<()> {
    set_convention(mpi, op, Convention::Indirect)
}

/// The code for an error of the binding's own is its class. The arguments that word it follow.
pub fn MPIR_Err_create_code(_last: Int, _fatal: Int, _function: Pointer, _line: Int, class: Int) -> c_int {
    class.value
}

pub fn MPIR_Err_return_comm(_: &Anytime, _comm: Pointer, _function: Pointer, code: Int) -> Result<()> {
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
