//! The numbers of handles, which Fortran uses and C carries.
//!
//! A predefined handle has its number from the face's table. One that the library makes has its [`Sort`] in bits 26 to 29,
//! as in MPICH, and the face's `MADE` bit. A request has bit 30 in place of a sort.

use std::ffi::c_int;

use underway::handle::*;
use underway::model::{Basic, Builtin, Form};

use super::carrier::{Carried, CarriedFile, Carrier};
use super::memory::rarely;
use crate::abi::values::*;

/// A handle, and its type in C.
pub trait Encoded: Copy + PartialEq + Send + Sync {
    type Raw: Carrier;
    const SORT: Sort;
    const NULL: Self;

    fn from_number(number: i32) -> Self;

    fn number(self) -> i32;

    #[inline(always)]
    fn decode(raw: Self::Raw) -> Self {
        Self::from_number(raw.number())
    }

    #[inline(always)]
    fn encode(self) -> Self::Raw {
        Self::Raw::of(Self::SORT, self.number())
    }
}

const fn mark(sort: Sort) -> i32 {
    MADE | (sort as i32) << 26
}

/// Another kind of handle keeps bits that no object's has.
#[inline(always)]
fn made<K>(sort: Sort, null: i32, number: i32) -> Handle<K> {
    let unmarked = |number| Handle::from_bits((number ^ mark(sort)) as u32);
    // MPICH's null handles need no comparison.
    if unmarked(null) != Handle::NULL && number == null { Handle::NULL } else { unmarked(number) }
}

/// For each kind: its sort and carrier, its null handle, and its predefined handles in the order of their indices.
macro_rules! kinds {
    ($($handle:ident $sort:ident $raw:ident $null:ident $predefined:expr,)*) => {$(
        impl Encoded for $handle {
            type Raw = $raw;
            const SORT: Sort = Sort::$sort;
            const NULL: Self = Self::NULL;

            #[inline(always)]
            fn from_number(number: i32) -> Self {
                const PREDEFINED: &[i32] = &$predefined;
                match place(PREDEFINED, const { is_run(PREDEFINED) }, number) {
                    Some(index) => Self::new(1 + index, 0),
                    None => made(Self::SORT, $null, number),
                }
            }

            fn number(self) -> i32 {
                const PREDEFINED: &[i32] = &$predefined;
                match self.index() {
                    0 => $null,
                    index if self.is_predefined() => PREDEFINED.get(index - 1).copied().unwrap_or($null),
                    _ => mark(Self::SORT) | self.bits() as i32,
                }
            }
        }
    )*};
}

const fn is_run(numbers: &[i32]) -> bool {
    match numbers {
        [first, second, ..] => *second == *first + 1 && is_run(numbers.split_at(1).1),
        _ => true,
    }
}

#[inline(always)]
fn place(numbers: &[i32], is_run: bool, number: i32) -> Option<usize> {
    match is_run {
        true => Some(number.wrapping_sub(*numbers.first()?) as u32 as usize).filter(|&index| index < numbers.len()),
        false => numbers.iter().position(|&known| known == number),
    }
}

/// In the order of [`Builtin::ALL`].
const OPERATIONS: [i32; 14] = [
    MPI_MAX,
    MPI_MIN,
    MPI_SUM,
    MPI_PROD,
    MPI_LAND,
    MPI_BAND,
    MPI_LOR,
    MPI_BOR,
    MPI_LXOR,
    MPI_BXOR,
    MPI_MINLOC,
    MPI_MAXLOC,
    MPI_REPLACE,
    MPI_NO_OP,
];

kinds! {
    CommHandle MPI_Comm Carried MPI_COMM_NULL [MPI_COMM_WORLD, MPI_COMM_SELF],
    GroupHandle MPI_Group Carried MPI_GROUP_NULL [MPI_GROUP_EMPTY],
    ErrhandlerHandle MPI_Errhandler Carried MPI_ERRHANDLER_NULL
        [MPI_ERRORS_ARE_FATAL, MPI_ERRORS_RETURN, MPIR_ERRORS_THROW_EXCEPTIONS, MPI_ERRORS_ABORT],
    OpHandle MPI_Op Carried MPI_OP_NULL OPERATIONS,
    InfoHandle MPI_Info Carried MPI_INFO_NULL [MPI_INFO_ENV],
    WindowHandle MPI_Win Carried MPI_WIN_NULL [],
    FileHandle MPI_File CarriedFile MPI_FILE_NULL [],
    SessionHandle MPI_Session Carried MPI_SESSION_NULL [],
    KeyHandle Keyval c_int MPI_KEYVAL_INVALID [],
}

/// A slot for each last byte of a number, which no two predefined handles of a kind share. An empty one holds a number
/// that belongs in another.
const fn by_last_byte<T: Copy>(empty: T) -> [(i32, T); 256] {
    let mut table = [(-1, empty); 256];
    table[255].0 = 0;
    table
}

#[inline(always)]
fn look_up<T: Copy>(table: &[(i32, T); 256], raw: Carried) -> Option<T> {
    let number = raw.number();
    let (known, value) = table[number as usize & 255];
    (known == number).then_some(value)
}

/// The predefined operation that `raw` names, found with one table look-up.
#[inline(always)]
pub fn builtin_op(raw: Carried) -> Option<Builtin> {
    static TABLE: [(i32, Builtin); 256] = {
        let (mut table, mut index) = (by_last_byte(Builtin::NoOp), 0);
        while index < OPERATIONS.len() {
            table[OPERATIONS[index] as usize & 255] = (OPERATIONS[index], Builtin::ALL[index]);
            index += 1;
        }
        table
    };
    match const { is_run(&OPERATIONS) } {
        true => place(&OPERATIONS, true, raw.number()).map(|index| Builtin::ALL[index]),
        false => look_up(&TABLE, raw),
    }
}

const COMPLETE: i32 = mark(Sort::MPI_Request) | 1;

impl Encoded for Request {
    type Raw = Carried;
    const SORT: Sort = Sort::MPI_Request;
    const NULL: Self = Self::NULL;

    #[inline(always)]
    fn from_number(number: i32) -> Self {
        match number {
            COMPLETE => Self::COMPLETE,
            _ if (number ^ MADE) as u32 >> 30 == 1 => Self::from_bits((number ^ MADE) as u32),
            MPI_REQUEST_NULL => Self::NULL,
            _ => {
                rarely();
                if number == NO_MESSAGE { Self::NO_MESSAGE } else { Self::INVALID }
            }
        }
    }

    #[inline(always)]
    fn number(self) -> i32 {
        match self {
            _ if self.endpoint().is_some() => self.bits() as i32 | MADE,
            Self::COMPLETE => COMPLETE,
            Self::NO_MESSAGE => NO_MESSAGE,
            Self::NULL => MPI_REQUEST_NULL,
            _ => NO_MESSAGE + 1,
        }
    }
}

/// `MPI_MESSAGE_NO_PROC`, on its way down as a request.
const NO_MESSAGE: i32 = COMPLETE + 1;

/// A request that a probe has matched. It has predefined handles of its own.
#[derive(Clone, Copy, PartialEq)]
pub struct Message(pub Request);

impl Encoded for Message {
    type Raw = Carried;
    const SORT: Sort = Sort::MPI_Message;
    const NULL: Self = Self(Request::NULL);

    fn from_number(number: i32) -> Self {
        Self(match number {
            MPI_MESSAGE_NULL => Request::NULL,
            MPI_MESSAGE_NO_PROC => Request::NO_MESSAGE,
            _ => Request::from_number(number),
        })
    }

    fn number(self) -> i32 {
        match self.0 {
            Request::NULL => MPI_MESSAGE_NULL,
            Request::NO_MESSAGE => MPI_MESSAGE_NO_PROC,
            request => request.number(),
        }
    }
}

/// The number of each of [`Basic::ALL`]. One that this ABI lacks has the null handle's.
static BASICS: [i32; Basic::ALL.len()] = {
    let (mut numbers, mut index) = ([MPI_DATATYPE_NULL; _], 0);
    while index < DATATYPES.len() * Basic::ALL.len() {
        let ((name, number), basic) = (DATATYPES[index / Basic::ALL.len()], index % Basic::ALL.len());
        if name.as_bytes().eq_ignore_ascii_case(Basic::ALL[basic].name().as_bytes()) {
            numbers[basic] = number;
        }
        index += 1;
    }
    numbers
};

/// The type that a predefined operation works on. Open MPI takes bytes and sized logicals for integers.
#[inline(always)]
pub const fn operand(basic: Basic) -> Basic {
    match basic {
        _ if !TAKES_BYTES_FOR_NUMBERS => basic,
        Basic::Byte => Basic::Uint8,
        Basic::Logical1 => Basic::Integer1,
        Basic::Logical2 => Basic::Integer2,
        Basic::Logical8 => Basic::Integer8,
        _ => basic,
    }
}

/// Each predefined datatype that can have no gaps, its size and its [`operand`].
static CONTIGUOUS: [(i32, (Basic, u8, Basic)); 256] = {
    let (mut table, mut index) = (by_last_byte((Basic::Byte, 0, Basic::Byte)), 0);
    while index < BASICS.len() {
        let basic = Basic::ALL[index];
        let is_mixed = matches!(basic.form(), Form::Pair(value, index) if value as u8 != index as u8);
        if !is_mixed && BASICS[index] != MPI_DATATYPE_NULL {
            table[BASICS[index] as usize & 255] = (BASICS[index], (basic, basic.size() as u8, operand(basic)));
        }
        index += 1;
    }
    table
};

/// The size of a predefined datatype that has no gaps.
#[inline(always)]
pub fn contiguous_size(raw: Carried) -> Option<usize> {
    look_up(&CONTIGUOUS, raw).map(|(_, size, _)| size.into())
}

/// The predefined datatype that `raw` names, if it has no gaps.
#[inline(always)]
pub fn contiguous_basic(raw: Carried) -> Option<Basic> {
    look_up(&CONTIGUOUS, raw).map(|(basic, ..)| basic)
}

/// The [`operand`] and the size of a predefined datatype that has no gaps, from one table look-up.
#[inline(always)]
pub fn contiguous_operand(raw: Carried) -> Option<(Basic, usize)> {
    look_up(&CONTIGUOUS, raw).map(|(_, size, operand)| (operand, size.into()))
}

impl Encoded for TypeHandle {
    type Raw = Carried;
    const SORT: Sort = Sort::MPI_Datatype;
    const NULL: Self = Self::NULL;

    #[inline]
    fn from_number(number: i32) -> Self {
        let (known, (basic, ..)) = CONTIGUOUS[number as usize & 255];
        let pair = || BASICS.iter().rposition(|&known| known == number).map(|index| Basic::ALL[index].into());
        match made(Self::SORT, MPI_DATATYPE_NULL, number) {
            _ if known == number => basic.into(),
            handle if handle == Self::NULL || !handle.is_predefined() && handle.bits() >> Self::BITS == 0 => handle,
            _ => pair().unwrap_or(Self::INVALID),
        }
    }

    fn number(self) -> i32 {
        match self.basic() {
            Some(basic) => BASICS[basic as usize],
            None if self == Self::NULL => MPI_DATATYPE_NULL,
            None => mark(Self::SORT) | self.bits() as i32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survives<H: Encoded>(handle: H) -> bool {
        H::decode(handle.encode()) == handle
    }

    #[test]
    fn every_kind_of_handle_comes_back_from_c() {
        assert!(DATATYPES.iter().all(|&(_, number)| TypeHandle::from_number(number).number() == number));
        assert!(DATATYPES.iter().all(|&(_, number)| survives(TypeHandle::from_number(number))));
        assert_eq!([Builtin::Sum, Builtin::Maxloc].map(|op| OpHandle::from(op).number()), [MPI_SUM, MPI_MAXLOC]);
        assert!(Builtin::ALL.into_iter().all(|op| builtin_op(OpHandle::from(op).encode()) == Some(op)));
        assert_eq!((CommHandle::SELF.number(), ErrhandlerHandle::ABORT.number()), (MPI_COMM_SELF, MPI_ERRORS_ABORT));
        let last = Request::new(7, true, Handle::new(MAX_OBJECTS - 1, 15));
        let requests = [Request::NULL, Request::COMPLETE, Request::NO_MESSAGE, last];
        assert!(requests.into_iter().all(survives) && requests.map(Message).into_iter().all(survives));
        assert!(survives(FileHandle::new(PREDEFINED, 1)) && survives(WindowHandle::NULL) && survives(TypeHandle::NULL));
        assert!(survives(CommHandle::NULL) && survives(GroupHandle::NULL) && survives(ErrhandlerHandle::NULL));
        assert!(survives(OpHandle::NULL) && survives(InfoHandle::NULL) && survives(KeyHandle::NULL));
        assert!(
            survives(FileHandle::NULL) && survives(SessionHandle::NULL) && survives(TypeHandle::new(PREDEFINED, 3))
        );
        assert_ne!(CommHandle::decode(GroupHandle::new(PREDEFINED, 1).encode()), CommHandle::new(PREDEFINED, 1));
    }
}
