//! C's types, by the names that the headers give them.

#![allow(non_camel_case_types)]

pub use std::ffi::{c_char, c_int, c_void};

use super::carrier::{Carried, CarriedFile};
use crate::abi::values::*;

pub type MPI_Aint = i64;
pub type MPI_Count = i64;
pub type MPI_Offset = i64;
pub type MPI_Fint = c_int;

pub type MPI_Comm = Carried;
pub type MPI_Datatype = Carried;
pub type MPI_Errhandler = Carried;
pub type MPI_File = CarriedFile;
pub type MPI_Group = Carried;
pub type MPI_Info = Carried;
pub type MPI_Message = Carried;
pub type MPI_Op = Carried;
pub type MPI_Request = Carried;
pub type MPI_Session = Carried;
pub type MPI_Win = Carried;

// Those of tools are pointers in C. All but an event's hold serial numbers.
pub type MPI_T_enum = i64;
pub type MPI_T_cvar_handle = i64;
pub type MPI_T_pvar_handle = i64;
pub type MPI_T_pvar_session = i64;
pub type MPI_T_event_registration = i64;
pub type MPI_T_event_instance = *mut c_void;
pub type MPI_T_cb_safety = c_int;
pub type MPI_T_source_order = c_int;
pub type MPIX_Grequest_class = c_int;
/// The first of its two words.
pub type MPIX_Iov = i64;

/// In every ABI it is Fortran's array of integers too. The face's table says where each field lies.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MPI_Status(pub [c_int; MPI_F_STATUS_SIZE as usize]);

impl MPI_Status {
    pub const SOURCE: usize = MPI_F_SOURCE as usize;
    pub const TAG: usize = MPI_F_TAG as usize;
    pub const ERROR: usize = MPI_F_ERROR as usize;
    const LENGTH: usize = STATUS_LENGTH as usize;
    const CANCELLED: usize = STATUS_CANCELLED as usize;
    /// The bits of the length's high word that the flag takes.
    const SHARED: usize = (Self::CANCELLED == Self::LENGTH + 1) as usize;

    pub const EMPTY: Self = {
        let mut words = [0; _];
        words[Self::SOURCE] = MPI_ANY_SOURCE;
        words[Self::TAG] = MPI_ANY_TAG;
        Self(words)
    };

    pub fn len(&self) -> usize {
        self.0[Self::LENGTH] as u32 as usize | (self.0[Self::LENGTH + 1] as u32 as usize >> Self::SHARED) << 32
    }

    pub fn is_cancelled(&self) -> bool {
        self.0[Self::CANCELLED] & 1 == 1
    }

    /// The places and values of the words that hold these two facts.
    #[inline(always)]
    pub fn amount(len: usize, cancelled: bool) -> [(usize, c_int); 3] {
        let high = (len >> 32 << Self::SHARED) as c_int | c_int::from(cancelled) & Self::SHARED as c_int;
        [(Self::CANCELLED, cancelled.into()), (Self::LENGTH, len as c_int), (Self::LENGTH + 1, high)]
    }

    #[inline(always)]
    pub fn set(&mut self, len: usize, cancelled: bool) {
        Self::amount(len, cancelled).into_iter().for_each(|(place, word)| self.0[place] = word);
    }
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
    MPIX_Session_errhandler_function_x MPIX_Grequest_poll_function MPIX_Grequest_wait_function
    MPI_T_event_cb_function MPI_T_event_free_cb_function MPI_T_event_dropped_cb_function
    Proxy
}

/// A common block of Fortran.
#[repr(C, align(16))]
#[allow(dead_code, reason = "the standard ABI has no data symbols")]
pub struct Common<const BYTES: usize>([u8; BYTES]);

#[allow(dead_code, reason = "the standard ABI has no data symbols")]
impl<const BYTES: usize> Common<BYTES> {
    pub const ZEROS: Self = Self([0; BYTES]);
}

/// Exports data. Programs write some, so all is `static mut`.
#[allow(unused_macros, reason = "the standard ABI has no data symbols")]
macro_rules! symbols {
    ($($name:ident: $type:ty = $value:expr;)*) => { $(#[unsafe(no_mangle)] static mut $name: $type = $value;)* };
}

#[allow(unused_imports, reason = "the standard ABI has no data symbols")]
pub(crate) use symbols;
