//! `libmpi.so.40`: the ABI of Open MPI 4.1 and 5.0. The build derives its predefined objects from `values.txt`.

#![allow(non_snake_case, non_upper_case_globals)]

#[macro_use]
extern crate underway;

#[path = "../../abi/mod.rs"]
mod abi;
mod affinity;
mod extensions;

use std::ffi::c_int;

use abi::attributes::duplicate;
use abi::frame::raw::{Common, symbols};
use abi::values::MPI_SUCCESS;

// The common blocks of `mpif.h`. A program's own definition takes the place of ours, in the pointers as well.
symbols! {
    mpi_fortran_bottom_: Common<4> = Common::ZEROS;
    mpi_fortran_in_place_: Common<4> = Common::ZEROS;
    mpi_fortran_argv_null_: Common<1> = Common::ZEROS;
    mpi_fortran_argvs_null_: Common<1> = Common::ZEROS;
    mpi_fortran_errcodes_ignore_: Common<4> = Common::ZEROS;
    mpi_fortran_status_ignore_: Common<24> = Common::ZEROS;
    mpi_fortran_statuses_ignore_: Common<24> = Common::ZEROS;
    mpi_fortran_unweighted_: Common<4> = Common::ZEROS;
    mpi_fortran_weights_empty_: Common<4> = Common::ZEROS;
    MPI_F_STATUS_IGNORE: *mut c_int = (&raw mut mpi_fortran_status_ignore_).cast();
    MPI_F_STATUSES_IGNORE: *mut c_int = (&raw mut mpi_fortran_statuses_ignore_).cast();
    MPI_F08_STATUS_IGNORE: *mut c_int = (&raw mut mpi_fortran_status_ignore_).cast();
    MPI_F08_STATUSES_IGNORE: *mut c_int = (&raw mut mpi_fortran_statuses_ignore_).cast();
}

/// The predefined callbacks of attributes.
macro_rules! callbacks {
    ($($dup:ident $copy:ident $delete:ident,)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $dup(_: usize, _: c_int, _: usize, value: usize, copy: *mut usize, flag: *mut c_int) -> c_int {
            // SAFETY: the standard gives a copy function these two places.
            unsafe { duplicate(value, copy, flag) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $copy(_: usize, _: c_int, _: usize, _: usize, _: usize, flag: *mut c_int) -> c_int {
            // SAFETY: as above.
            unsafe { *flag = 0 };
            MPI_SUCCESS
        }

        #[unsafe(no_mangle)]
        extern "C" fn $delete() -> c_int {
            MPI_SUCCESS
        }
    )*};
}

callbacks! {
    OMPI_C_MPI_DUP_FN OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_NULL_DELETE_FN,
    OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_DELETE_FN,
    OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN,
    OMPI_C_MPI_WIN_DUP_FN OMPI_C_MPI_WIN_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_DELETE_FN,
}
