//! C's types, by the names that `preamble.h` gives them.

#![allow(non_camel_case_types)]

pub use std::ffi::{c_char, c_int, c_void};

pub type MPI_Aint = i64;
pub type MPI_Count = i64;
pub type MPI_Offset = i64;
pub type MPI_Fint = c_int;

pub type MPI_Comm = c_int;
pub type MPI_Datatype = c_int;
pub type MPI_Errhandler = c_int;
pub type MPI_Group = c_int;
pub type MPI_Info = c_int;
pub type MPI_Message = c_int;
pub type MPI_Op = c_int;
pub type MPI_Request = c_int;
pub type MPI_Session = c_int;
pub type MPI_Win = c_int;
/// A pointer in C. Ours holds an integer handle, and null is 0 in both.
pub type MPI_File = isize;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct MPI_Status {
    pub count_lo: u32,
    /// Bit 0 says that the request was cancelled.
    pub count_hi_and_cancelled: u32,
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
}

pub type MPI_F08_status = MPI_Status;

/// Function types, which are only ever pointed to.
macro_rules! functions {
    ($($name:ident)*) => { $(pub enum $name {})* };
}

functions! {
    MPI_User_function MPI_User_function_c MPIX_User_function_x MPIX_Destructor_function
    MPI_Comm_copy_attr_function MPI_Comm_delete_attr_function MPI_Type_copy_attr_function MPI_Type_delete_attr_function
    MPI_Win_copy_attr_function MPI_Win_delete_attr_function
    MPI_Comm_errhandler_function MPI_Win_errhandler_function MPI_File_errhandler_function MPI_Session_errhandler_function
    MPIX_Comm_errhandler_function_x MPIX_Win_errhandler_function_x MPIX_File_errhandler_function_x
    MPI_Grequest_query_function MPI_Grequest_free_function MPI_Grequest_cancel_function
    MPI_Datarep_conversion_function MPI_Datarep_conversion_function_c MPI_Datarep_extent_function
    Proxy
}
