//! How handles are written in C.
//!
//! As in MPICH, bits 26 to 29 are the kind, and predefined handles start with the bits 01. Those that the library makes
//! start with 10, and requests with 11.

use super::constants::*;
use super::raw::{MPI_Datatype, MPI_File, MPI_Op, c_int};
use crate::handle::*;
use crate::model::{Basic, Builtin};

/// A handle, and its type in C.
pub trait Encoded: Copy + Send + Sync {
    type Raw: Copy + Send + Sync + std::fmt::LowerHex;
    const NULL: Self;

    fn decode(raw: Self::Raw) -> Self;

    fn encode(self) -> Self::Raw;
}

/// This kind's null handle comes out as the null handle. Another kind of handle keeps bits that no object's has.
#[inline(always)]
fn made<K>(number: u32, raw: c_int) -> Handle<K> {
    Handle::from_bits(raw as u32 ^ (32 | number) << 26)
}

const fn tagged<K>(number: u32, handle: Handle<K>) -> c_int {
    ((32 | number) << 26 | handle.bits()) as c_int
}

/// For each kind: its number, its null handle, and its first predefined handle and how many follow from there.
macro_rules! kinds {
    ($($handle:ident $number:literal $null:ident $first:ident $count:literal,)*) => {$(
        impl Encoded for $handle {
            type Raw = c_int;
            const NULL: Self = Self::NULL;

            #[inline(always)]
            fn decode(raw: c_int) -> Self {
                match raw.wrapping_sub($first) as u32 as usize {
                    index if (0..$count).contains(&index) => Self::new(1 + index, 0),

_ => made($number, raw),
                }
            }

            fn encode(self) -> c_int {
                match self.index() {
                    0 => $null,
                    index if self.is_predefined() => $first + index as c_int - 1,
                    _ => tagged($number, self),
                }
            }
        }
    )*};
}

kinds! {
    CommHandle 1 MPI_COMM_NULL MPI_COMM_WORLD 2,
    GroupHandle 2 MPI_GROUP_NULL MPI_GROUP_EMPTY 1,
    ErrhandlerHandle 5 MPI_ERRHANDLER_NULL MPI_ERRORS_ARE_FATAL 4,
    OpHandle 6 MPI_OP_NULL MPI_MAX 14,
    InfoHandle 7 MPI_INFO_NULL MPI_INFO_ENV 1,
    WindowHandle 8 MPI_WIN_NULL MPI_WIN_NULL 0,
    KeyHandle 9 MPI_KEYVAL_INVALID MPI_KEYVAL_INVALID 0,
}

/// The same as decoding it and asking the handle.
#[inline(always)]
pub fn builtin_op(raw: MPI_Op) -> Option<Builtin> {
    Builtin::ALL.get(raw.wrapping_sub(MPI_MAX) as u32 as usize).copied()
}

/// A pointer in C, which holds an integer handle.
impl Encoded for FileHandle {
    type Raw = MPI_File;
    const NULL: Self = Self::NULL;

    fn decode(raw: MPI_File) -> Self {
        if raw == 0 { Self::NULL } else { c_int::try_from(raw).map_or(Self::INVALID, |raw| made(4, raw)) }
    }

    fn encode(self) -> MPI_File {
        if self == Self::NULL { 0 } else { tagged(4, self) as MPI_File }
    }
}

const COMPLETE: c_int = MPI_MESSAGE_NO_PROC + 1;

impl Encoded for Request {
    type Raw = c_int;
    const NULL: Self = Self::NULL;

    #[inline(always)]
    fn decode(raw: c_int) -> Self {
        match raw {
            COMPLETE => Self::COMPLETE,
            _ if raw as u32 >> 30 == 3 => Self::from_bits(raw as u32 ^ 1 << 31),
            _ if raw == MPI_REQUEST_NULL => Self::NULL,
            _ if raw == MPI_MESSAGE_NO_PROC => Self::NO_MESSAGE,
            _ => Self::INVALID,
        }
    }

    #[inline(always)]
    fn encode(self) -> c_int {
        match self {
            _ if self.endpoint().is_some() => (self.bits() | 1 << 31) as c_int,
            Self::COMPLETE => COMPLETE,
            Self::NO_MESSAGE => MPI_MESSAGE_NO_PROC,
            _ => MPI_REQUEST_NULL,
        }
    }
}

/// The name and handle of every predefined datatype.
const DATATYPES: &[(&str, MPI_Datatype)] = include!(concat!(env!("OUT_DIR"), "/constants.rs"));

/// The handle of each of [`Basic::ALL`].
const HANDLES: [MPI_Datatype; Basic::ALL.len()] = {
    let (mut handles, mut index) = ([MPI_DATATYPE_NULL; _], 0);
    while index < DATATYPES.len() * Basic::ALL.len() {
        let ((name, handle), basic) = (DATATYPES[index / Basic::ALL.len()], index % Basic::ALL.len());
        if name.as_bytes().eq_ignore_ascii_case(Basic::ALL[basic].name().as_bytes()) {
            handles[basic] = handle;
        }
        index += 1;
    }
    handles
};

/// By its last byte, each predefined datatype that has no gaps and holds its size in its handle.
const PLAIN: ([MPI_Datatype; 256], [Basic; 256]) = {
    let (mut plain, mut index) = (([-1; 256], [Basic::Byte; 256]), 0);
    plain.0[255] = 0;
    while index < HANDLES.len() {
        let byte = HANDLES[index] as usize & 255;
        if HANDLES[index] >> 24 == 0x4c {
            (plain.0[byte], plain.1[byte]) = (HANDLES[index], Basic::ALL[index]);
        }
        index += 1;
    }
    plain
};

/// The size of a predefined datatype that has no gaps.
#[inline(always)]
pub fn plain_size(raw: MPI_Datatype) -> Option<usize> {
    (PLAIN.0[raw as usize & 255] == raw).then_some(raw as usize >> 8 & 255)
}

/// The same datatype itself.
#[inline(always)]
pub fn plain_basic(raw: MPI_Datatype) -> Option<Basic> {
    plain_size(raw).map(|_| PLAIN.1[raw as usize & 255])
}

impl Encoded for TypeHandle {
    type Raw = MPI_Datatype;
    const NULL: Self = Self::NULL;

    #[inline]
    fn decode(raw: MPI_Datatype) -> Self {
        let pair = || HANDLES.iter().rposition(|&handle| handle == raw).map(|index| Basic::ALL[index].into());
        let other = || if raw == MPI_DATATYPE_NULL { Self::NULL } else { pair().unwrap_or(Self::INVALID) };
        plain_basic(raw).map(Self::from).or(Some(made(3, raw)).filter(|it| !it.is_predefined())).unwrap_or_else(other)
    }

    fn encode(self) -> MPI_Datatype {
        match self.basic() {
            Some(basic) => HANDLES[basic as usize],
            None if self == Self::NULL => MPI_DATATYPE_NULL,
            None => tagged(3, self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survives<H: Encoded + PartialEq>(handle: H) -> bool {
        H::decode(handle.encode()) == handle
    }

    #[test]
    fn every_kind_of_handle_comes_back_from_c() {
        assert!(Basic::ALL.iter().all(|&basic| survives(TypeHandle::from(basic))));
        assert_eq!([Builtin::Sum, Builtin::NoOp].map(|op| OpHandle::from(op).encode()), [MPI_SUM, MPI_NO_OP]);
        assert!(Builtin::ALL.into_iter().all(|op| builtin_op(OpHandle::from(op).encode()) == Some(op)));
        assert_eq!((CommHandle::SELF.encode(), ErrhandlerHandle::ABORT.encode()), (MPI_COMM_SELF, MPI_ERRORS_ABORT));
        let last = Request::new(7, true, Handle::new(MAX_OBJECTS - 1, 15));
        assert!([Request::NULL, Request::COMPLETE, Request::NO_MESSAGE, last].into_iter().all(survives));
        assert!(survives(FileHandle::new(PREDEFINED, 1)) && survives(WindowHandle::NULL) && survives(TypeHandle::NULL));
        assert!(survives(CommHandle::NULL) && survives(GroupHandle::NULL) && survives(ErrhandlerHandle::NULL));
        assert!(survives(OpHandle::NULL) && survives(InfoHandle::NULL) && survives(KeyHandle::NULL));
        assert_ne!(CommHandle::decode(GroupHandle::new(PREDEFINED, 1).encode()), CommHandle::new(PREDEFINED, 1));
    }
}
