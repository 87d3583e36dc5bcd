//! `libmpi.so.12`: MPICH's ABI. Here are the data that programs and the Fortran libraries of MPICH and Intel MPI link to.

#![allow(non_snake_case, non_upper_case_globals)]

#[macro_use]
extern crate underway;

#[path = "../../abi/mod.rs"]
mod abi;
mod extensions;

use std::ptr::without_provenance_mut;

use abi::frame::raw::{Common, MPI_Status, c_int, symbols};
use abi::values;

const UNWEIGHTED: *mut c_int = without_provenance_mut(values::MPI_UNWEIGHTED);
const WEIGHTS_EMPTY: *mut c_int = without_provenance_mut(values::MPI_WEIGHTS_EMPTY);

const fn within<T>(block: *mut T, offset: usize) -> *mut c_int {
    block.wrapping_byte_add(offset).cast()
}

symbols! {
    MPI_UNWEIGHTED: *mut c_int = UNWEIGHTED;
    MPI_WEIGHTS_EMPTY: *mut c_int = WEIGHTS_EMPTY;
    MPIR_C_MPI_UNWEIGHTED: *mut c_int = UNWEIGHTED;
    MPIR_C_MPI_WEIGHTS_EMPTY: *mut c_int = WEIGHTS_EMPTY;
    MPI_F_STATUS_IGNORE: *mut c_int = within(&raw mut mpipriv1_, 8);
    MPI_F_STATUSES_IGNORE: *mut c_int = within(&raw mut mpipriv2_, 0);
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: Common<20> = Common::ZEROS;
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ: Common<20> = Common::ZEROS;
    MPI_F08_STATUS_IGNORE: *mut MPI_Status = (&raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ).cast();
    MPI_F08_STATUSES_IGNORE: *mut MPI_Status = (&raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ).cast();
    MPIR_fortran_true: c_int = 1;
    MPIR_fortran_false: c_int = 0;
    MPIR_F08_MPI_BOTTOM: c_int = 0;
    MPIR_F08_MPI_IN_PLACE: c_int = 0;
    MPI_T_PVAR_ALL_HANDLES: *mut c_int = without_provenance_mut(values::MPI_T_PVAR_ALL_HANDLES);
}

// The common blocks of `mpif.h`, which Intel MPI keeps in its C library. A program's own definition takes the place of
// ours, in the pointers as well.
symbols! {
    mpipriv1_: Common<28> = Common::ZEROS;
    mpipriv2_: Common<24> = Common::ZEROS;
    mpiprivc_: Common<2> = Common::ZEROS;
    mpifcmb5_: Common<4> = Common::ZEROS;
    mpifcmb9_: Common<4> = Common::ZEROS;
    mpifcmba_: Common<4> = Common::ZEROS;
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
extern "C" fn mpirinitf_() {}

/// The copy callback behind `MPI_DUP_FN`.
///
/// # Safety
/// `copy` and `flag` point to places for a pointer and an `int`.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Dup_fn(
    _: c_int,
    _: c_int,
    _: usize,
    value: usize,
    copy: *mut usize,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { abi::attributes::duplicate(value, copy, flag) }
}
