//! What holds a handle's number in C: an `int`, a pointer that is the number, or a pointer as Open MPI has them.

use std::ffi::c_int;

use crate::abi::values::{self, Sort};

/// No handle has this number.
const NONE: i32 = -1;

pub trait Carrier: Copy + PartialEq + Send + Sync {
    fn number(self) -> i32;

    fn of(sort: Sort, number: i32) -> Self;

    /// Its bits, as a callback is passed them.
    fn word(self) -> usize;
}

impl Carrier for c_int {
    #[inline(always)]
    fn number(self) -> i32 {
        self
    }

    #[inline(always)]
    fn of(_: Sort, number: i32) -> Self {
        number
    }

    #[inline(always)]
    fn word(self) -> usize {
        self as u32 as usize
    }
}

impl Carrier for isize {
    #[inline(always)]
    fn number(self) -> i32 {
        self as i32
    }

    #[inline(always)]
    fn of(_: Sort, number: i32) -> Self {
        number as isize
    }

    #[inline(always)]
    fn word(self) -> usize {
        self as usize
    }
}

/// The address of an exported object that begins with its number, or else the number above a set bit 0.
///
/// An executable may hold its own copy of the object, which is why the address itself tells nothing.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
#[allow(dead_code, reason = "only Open MPI's face has it")]
pub struct Object(usize);

impl Carrier for Object {
    #[inline(always)]
    fn number(self) -> i32 {
        match self.0 {
            word if word & 1 == 1 => (word >> 1) as i32,
            // No object lies in the first page.
            ..4096 => NONE,
            // SAFETY: it comes from `of`, or a caller of MPI has passed it as a handle. Nothing writes the objects.
            address => unsafe { std::ptr::with_exposed_provenance::<i32>(address).read() },
        }
    }

    #[inline(always)]
    fn of(sort: Sort, number: i32) -> Self {
        const FIRST_MADE: i32 = 1 << 26;
        match number {
            FIRST_MADE.. => Self((number as usize) << 1 | 1),
            _ => Self(values::object(sort, number).expose_provenance()),
        }
    }

    #[inline(always)]
    fn word(self) -> usize {
        self.0
    }
}

include!(concat!(env!("OUT_DIR"), "/carried.rs"));
