//! The face's column of `src/faces/values.txt`. A handle is given by its number.

#![allow(dead_code, non_upper_case_globals, reason = "some are only for the header")]

/// The kinds of handle, by their types in C. MPICH's handles have these numbers in them.
#[derive(Clone, Copy, PartialEq)]
#[allow(non_camel_case_types)]
pub enum Sort {
    MPI_Comm = 1,
    MPI_Group,
    MPI_Datatype,
    MPI_File,
    MPI_Errhandler,
    MPI_Op,
    MPI_Info,
    MPI_Win,
    Keyval,
    MPI_Request = 11,
    MPI_Message,
    MPI_Session = 14,
}

include!(concat!(env!("OUT_DIR"), "/values.rs"));
