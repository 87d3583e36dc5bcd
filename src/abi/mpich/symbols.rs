//! The data symbols that programs and the Fortran libraries of MPICH and Intel MPI link to. They write some, so all are `static mut`.

#![allow(non_upper_case_globals)]

use super::raw::{MPI_Status, c_int};

static mut SENTINELS: [c_int; 3] = [0; 3];

pub const UNWEIGHTED: *mut c_int = (&raw mut SENTINELS).cast();
pub const WEIGHTS_EMPTY: *mut c_int = UNWEIGHTED.wrapping_add(1);

/// A common block of `mpif.h`. A program's own definition takes the place of ours, in the pointers below as well.
#[repr(C, align(16))]
pub struct Common<const BYTES: usize>([u8; BYTES]);

const fn within<T>(block: *mut T, offset: usize) -> *mut c_int {
    block.wrapping_byte_add(offset).cast()
}

macro_rules! symbols {
    ($($name:ident: $type:ty = $value:expr;)*) => { $(#[unsafe(no_mangle)] pub static mut $name: $type = $value;)* };
}

symbols! {
    MPI_UNWEIGHTED: *mut c_int = UNWEIGHTED;
    MPI_WEIGHTS_EMPTY: *mut c_int = WEIGHTS_EMPTY;
    MPIR_C_MPI_UNWEIGHTED: *mut c_int = UNWEIGHTED;
    MPIR_C_MPI_WEIGHTS_EMPTY: *mut c_int = WEIGHTS_EMPTY;
    MPI_F_STATUS_IGNORE: *mut c_int = within(&raw mut mpipriv1_, 8);
    MPI_F_STATUSES_IGNORE: *mut c_int = within(&raw mut mpipriv2_, 0);
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: MPI_Status = MPI_Status::EMPTY;
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ: MPI_Status = MPI_Status::EMPTY;
    MPI_F08_STATUS_IGNORE: *mut MPI_Status = &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    MPI_F08_STATUSES_IGNORE: *mut MPI_Status = &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
    MPIR_fortran_true: c_int = 1;
    MPIR_fortran_false: c_int = 0;
    MPIR_F08_MPI_BOTTOM: c_int = 0;
    MPIR_F08_MPI_IN_PLACE: c_int = 0;
    MPI_T_PVAR_ALL_HANDLES: *mut c_int = UNWEIGHTED.wrapping_add(2);
    // The launcher's stand-in finds this library by it.
    MPIR_Underway: c_int = 0;
}

// Intel MPI keeps these in its C library, and MPICH in its Fortran library.
symbols! {
    mpipriv1_: Common<28> = Common([0; _]);
    mpipriv2_: Common<24> = Common([0; _]);
    mpiprivc_: Common<2> = Common([0; _]);
    mpifcmb5_: Common<4> = Common([0; _]);
    mpifcmb9_: Common<4> = Common([0; _]);
    mpifcmba_: Common<4> = Common([0; _]);
    MPIR_F_MPI_BOTTOM: *mut c_int = within(&raw mut mpipriv1_, 0);
    MPIR_F_MPI_IN_PLACE: *mut c_int = within(&raw mut mpipriv1_, 4);
    MPI_F_ERRCODES_IGNORE: *mut c_int = within(&raw mut mpipriv2_, 20);
    MPI_F_ARGVS_NULL: *mut c_int = within(&raw mut mpiprivc_, 0);
    MPI_F_ARGV_NULL: *mut c_int = within(&raw mut mpiprivc_, 1);
    MPIR_F_MPI_UNWEIGHTED: *mut c_int = within(&raw mut mpifcmb5_, 0);
    MPIR_F_MPI_WEIGHTS_EMPTY: *mut c_int = within(&raw mut mpifcmb9_, 0);
    MPIR_F_MPI_BUFFER_AUTOMATIC: *mut c_int = within(&raw mut mpifcmba_, 0);
    MPIR_F_NeedInit: c_int = 1;
    MPII_F_TRUE: c_int = 1;
    MPII_F_FALSE: c_int = 0;
}

/// A Fortran library calls it to have the pointers into the common blocks set. The loader has done that.
#[unsafe(no_mangle)]
pub extern "C" fn mpirinitf_() {}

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
