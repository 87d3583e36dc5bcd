//! The data symbols that programs and MPICH's Fortran library link to. They write some, so all are `static mut`.

#![allow(non_upper_case_globals)]

use std::ptr::null_mut;

use super::raw::{MPI_Status, c_int};

static mut SENTINELS: [c_int; 2] = [0; 2];

pub const UNWEIGHTED: *mut c_int = (&raw mut SENTINELS).cast();
pub const WEIGHTS_EMPTY: *mut c_int = UNWEIGHTED.wrapping_add(1);

macro_rules! symbols {
    ($($name:ident: $type:ty = $value:expr;)*) => { $(#[unsafe(no_mangle)] pub static mut $name: $type = $value;)* };
}

symbols! {
    MPI_UNWEIGHTED: *mut c_int = UNWEIGHTED;
    MPI_WEIGHTS_EMPTY: *mut c_int = WEIGHTS_EMPTY;
    MPIR_C_MPI_UNWEIGHTED: *mut c_int = UNWEIGHTED;
    MPIR_C_MPI_WEIGHTS_EMPTY: *mut c_int = WEIGHTS_EMPTY;
    MPI_F_STATUS_IGNORE: *mut c_int = null_mut();
    MPI_F_STATUSES_IGNORE: *mut c_int = null_mut();
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: MPI_Status = MPI_Status::EMPTY;
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ: MPI_Status = MPI_Status::EMPTY;
    MPI_F08_STATUS_IGNORE: *mut MPI_Status = &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    MPI_F08_STATUSES_IGNORE: *mut MPI_Status = &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
    MPIR_fortran_true: c_int = 1;
    MPIR_fortran_false: c_int = 0;
}

/// The copy callback behind `MPI_DUP_FN`.
///
/// # Safety
/// `copy` and `flag` point to places for a pointer and an `int`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MPIR_Dup_fn(
    _: c_int,
    _: c_int,
    _: usize,
    value: usize,
    copy: *mut usize,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { (*copy, *flag) = (value, 1) };
    0
}
