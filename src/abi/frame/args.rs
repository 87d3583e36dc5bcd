//! The arguments of entry points. Each knows its name, for messages, and is the only way to the caller's memory.
//!
//! The names of these types tell the build what a parameter is in C and in Fortran. One that differs in the large-count
//! form, such as [`Count`], gives its function a `_c` twin.

#![allow(non_camel_case_types)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;

use super::constants::MPI_UNDEFINED;
use crate::error::{Class, Error, Result};
use crate::os::Region;

/// A thin pointer, so that an argument and its name pass in two registers.
pub type Name = &'static &'static str;

/// Marks a branch as seldom taken.
#[cold]
#[inline(always)]
fn rarely() {}

pub trait Wrap<Raw>: Sized {
    /// # Safety
    /// `raw` is what the MPI standard demands of this argument, or null.
    unsafe fn wrap(raw: Raw, name: Name) -> Result<Self>;

    /// The same without a message, which would need a call.
    ///
    /// # Safety
    /// As for [`Self::wrap`].
    #[inline(always)]
    unsafe fn try_wrap(raw: Raw, name: Name) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::wrap(raw, name) }.ok()
    }
}

#[derive(Clone, Copy)]
pub struct In<T> {
    pub value: T,
    pub name: Name,
}

pub type Int = In<i32>;
/// A `LOGICAL` in Fortran.
pub type Flag = Int;
/// Counted from 1 in Fortran.
pub type Index = Int;
pub type Weight = Int;
/// `int`, and `MPI_Count` in the large-count form.
pub type Count = In<i64>;
/// `int`, and `MPI_Aint` in the large-count form.
pub type Disp = In<i64>;
/// `MPI_Aint`, and `MPI_Count` in the large-count form.
pub type Span = In<i64>;
pub type Aint = In<i64>;
pub type Offset = In<i64>;
/// Always `MPI_Count`.
pub type Large = In<i64>;

pub type MPI_Comm = Int;
pub type MPI_Datatype = Int;
pub type MPI_Errhandler = Int;
pub type MPI_Group = Int;
pub type MPI_Info = Int;
pub type MPI_Message = Int;
pub type MPI_Op = Int;
pub type MPI_Request = Int;
pub type MPI_Session = Int;
pub type MPI_Win = Int;
pub type MPI_File = In<isize>;

/// The type of a kind's values, and how they are stored.
pub trait Kind {
    type Value: Copy;

    /// # Safety
    /// `at` points to a value, which is an `int` if `narrow`.
    unsafe fn load(at: *const u8, narrow: bool) -> Self::Value;

    /// # Safety
    /// As for [`Self::load`].
    unsafe fn store(at: *mut u8, narrow: bool, value: Self::Value);
}

macro_rules! kinds {
    ($($value:ty),*) => {$(
        impl Kind for In<$value> {
            type Value = $value;

            #[inline(always)]
            unsafe fn load(at: *const u8, narrow: bool) -> $value {
                // SAFETY: the caller's promise.
                unsafe { if narrow || size_of::<$value>() == 4 { at.cast::<i32>().read() as $value } else { at.cast::<$value>().read() } }
            }

            /// What does not fit in an `int` becomes `MPI_UNDEFINED`.
            #[inline(always)]
            unsafe fn store(at: *mut u8, narrow: bool, value: $value) {
                // SAFETY: the caller's promise.
                unsafe {
                    match narrow {
                        true => at.cast::<i32>().write(i32::try_from(value as i64).unwrap_or(MPI_UNDEFINED)),
                        false => at.cast::<$value>().write(value),
                    }
                }
            }
        }
    )*};
}

kinds!(i32, i64, isize);

macro_rules! wraps {
    ($($raw:ty => $value:ty),*) => {$(
        impl Wrap<$raw> for In<$value> {
            #[inline(always)]
            unsafe fn wrap(raw: $raw, name: Name) -> Result<Self> {
                Ok(Self { value: raw as $value, name })
            }
        }

        impl Wrap<*const $raw> for List<In<$value>> {
            #[inline(always)]
            unsafe fn wrap(raw: *const $raw, name: Name) -> Result<Self> {
                Ok(Self { start: raw.cast_mut().cast(), narrow: size_of::<$raw>() == 4, name, kind: PhantomData })
            }
        }

        impl Wrap<*mut $raw> for List<In<$value>> {
            #[inline(always)]
            unsafe fn wrap(raw: *mut $raw, name: Name) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { Self::wrap(raw.cast_const(), name) }
            }
        }

        impl Wrap<*mut $raw> for Out<In<$value>> {
            #[inline(always)]
            unsafe fn wrap(raw: *mut $raw, name: Name) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { List::wrap(raw, name) }?.items(1).map(|items| Self(items.list))
            }

            #[inline(always)]
            unsafe fn try_wrap(raw: *mut $raw, name: Name) -> Option<Self> {
                // SAFETY: the caller's promise.
                unsafe { List::try_wrap(raw, name) }.filter(|_| !raw.is_null()).map(Self)
            }
        }
    )*};
}

wraps!(i32 => i32, i32 => i64, i64 => i64, isize => isize);

impl<T: Copy + Into<i64>> In<T> {
    /// The value, if it is not negative.
    #[inline(always)]
    pub fn natural(self, class: Class) -> Result<usize> {
        usize::try_from(self.value.into()).map_err(|_| negative(class, self.name, self.value.into()))
    }

    #[inline(always)]
    pub fn count(self) -> Result<usize> {
        self.natural(Class::Count)
    }

    /// The value, if it is at least 0 and below `limit`.
    #[inline(always)]
    pub fn below(self, limit: usize, class: Class) -> Result<usize> {
        let value = self.value.into();
        if (value as usize) < limit { Ok(value as usize) } else { Err(out_of_range(class, self.name, value, limit)) }
    }

    #[cold]
    pub fn invalid(self, class: Class, expected: &str) -> Error {
        Error::new(class, format_args!("{} is {}, and must be {expected}", self.name, self.value.into()))
    }
}

#[cold]
fn negative(class: Class, name: &str, value: i64) -> Error {
    Error::new(class, format_args!("{name} is {value}, and must not be negative"))
}

#[cold]
fn out_of_range(class: Class, name: &str, value: i64, limit: usize) -> Error {
    Error::new(class, format_args!("{name} is {value}, and must be at least 0 and below {limit}"))
}

#[cold]
pub fn null(name: &str) -> Error {
    error!(Arg, "{name} is a null pointer")
}

/// An array whose length another argument gives.
pub struct List<K> {
    start: *mut u8,
    narrow: bool,
    pub name: Name,
    kind: PhantomData<K>,
}

pub type ListOut<K> = List<K>;

impl<K> Clone for List<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for List<K> {}

impl<K: Kind> List<K> {
    /// `len` is the length that the standard gives this array.
    #[inline(always)]
    pub fn items(self, len: usize) -> Result<Items<K>> {
        if self.start.is_null() && len > 0 { Err(null(self.name)) } else { Ok(Items { list: self, len }) }
    }

    pub fn read(self, len: usize) -> Result<Vec<K::Value>> {
        self.items(len).map(|items| (0..len).map(|index| items.get(index)).collect())
    }

    /// Stores as many of `values` as fit in `room`.
    pub fn write(self, room: usize, values: impl IntoIterator<Item = K::Value>) -> Result<()> {
        values
            .into_iter()
            .take(room)
            .enumerate()
            .try_for_each(|(index, value)| self.items(room).map(|items| items.set(index, value)))
    }

    pub fn address(self) -> usize {
        self.start.addr()
    }
}

impl<T: Copy + Into<i64>> List<In<T>>
where
    In<T>: Kind<Value = T>,
{
    pub fn naturals(self, len: usize, class: Class) -> Result<Vec<usize>> {
        let items = self.items(len)?;
        (0..len).map(|index| items.arg(index).natural(class)).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Items<K> {
    list: List<K>,
    pub len: usize,
}

impl<K: Kind> Items<K> {
    #[inline(always)]
    fn at(&self, index: usize) -> *mut u8 {
        assert!(index < self.len);
        self.list.start.wrapping_add(index * if self.list.narrow { 4 } else { size_of::<K::Value>() })
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> K::Value {
        // SAFETY: the array has this item, by the promise of `wrap`.
        unsafe { K::load(self.at(index), self.list.narrow) }
    }

    #[inline(always)]
    pub fn arg(&self, index: usize) -> In<K::Value> {
        In { value: self.get(index), name: self.list.name }
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: K::Value) {
        // SAFETY: as in `get`.
        unsafe { K::store(self.at(index), self.list.narrow, value) }
    }

    #[inline(always)]
    pub fn place(&self, index: usize) -> Out<K> {
        Out(List { start: self.at(index), ..self.list })
    }
}

/// A place for one result. It is not null.
#[derive(Clone, Copy)]
pub struct Out<K>(List<K>);

pub type InOut<K> = Out<K>;

impl<K: Kind> Out<K> {
    #[inline(always)]
    pub fn get(&self) -> In<K::Value> {
        Items { list: self.0, len: 1 }.arg(0)
    }

    #[inline(always)]
    pub fn set(&self, value: K::Value) {
        Items { list: self.0, len: 1 }.set(0, value);
    }

    /// Stores a function's last result.
    #[inline(always)]
    pub fn give(&self, value: K::Value) -> Result<()> {
        self.set(value);
        Ok(())
    }
}

/// An address that is passed on, or that of a buffer.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: *mut u8,
    pub name: Name,
}

/// A buffer that is read, and one that may be written. In Fortran they may be sentinels.
pub type Source = Pointer;
pub type Sink = Pointer;
/// Arguments that are never looked at.
pub type IntPointer = Pointer;
pub type Words = Pointer;
pub type WordsPointer = Pointer;

impl<T> Wrap<*mut T> for Pointer {
    #[inline(always)]
    unsafe fn wrap(raw: *mut T, name: Name) -> Result<Self> {
        Ok(Self { address: raw.cast(), name })
    }
}

impl Wrap<*const c_void> for Pointer {
    #[inline(always)]
    unsafe fn wrap(raw: *const c_void, name: Name) -> Result<Self> {
        Ok(Self { address: raw.cast_mut().cast(), name })
    }
}

impl Pointer {
    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        self.address.addr() == usize::MAX
    }

    /// Whether no data can lie `shift` bytes on. With `MPI_BOTTOM`, that is an address, and the first page holds none.
    #[inline(always)]
    pub fn leads_nowhere(self, shift: i64) -> bool {
        self.is_in_place() || self.address.is_null() && (0..4096).contains(&shift)
    }

    /// `len` is the length that the standard gives this buffer.
    #[inline(always)]
    pub fn bytes(self, len: usize) -> Result<Region> {
        self.try_bytes(len).ok_or_else(|| self.unusable())
    }

    #[inline(always)]
    pub fn try_bytes(self, len: usize) -> Option<Region> {
        if self.address.addr().wrapping_add(1) <= 1 {
            rarely();
            (len == 0).then_some(())?;
        }
        // SAFETY: the promise of `wrap`.
        Some(unsafe { Region::new(self.address, len) })
    }

    #[cold]
    pub fn unusable(self) -> Error {
        error!(
            Buffer,
            "{} is {}",
            self.name,
            if self.is_in_place() { "MPI_IN_PLACE, which is not allowed here" } else { "a null pointer" }
        )
    }
}

/// A `void *` that points to a place for an address.
#[derive(Clone, Copy)]
pub struct PointerOut(*mut usize);

impl Wrap<*mut c_void> for PointerOut {
    unsafe fn wrap(raw: *mut c_void, name: Name) -> Result<Self> {
        if raw.is_null() { Err(null(name)) } else { Ok(Self(raw.cast())) }
    }
}

impl PointerOut {
    pub fn set(self, address: *mut u8) {
        // SAFETY: the promise of `wrap`.
        unsafe { self.0.write_unaligned(address.expose_provenance()) }
    }
}

pub struct Text(pub Vec<u8>);

impl Wrap<*const c_char> for Text {
    unsafe fn wrap(raw: *const c_char, name: Name) -> Result<Self> {
        // SAFETY: the caller's promise.
        if raw.is_null() { Err(null(name)) } else { Ok(Self(unsafe { CStr::from_ptr(raw) }.to_bytes().into())) }
    }
}

impl Text {
    pub fn string(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

#[derive(Clone, Copy)]
pub struct TextOut(Pointer);

impl Wrap<*mut c_char> for TextOut {
    unsafe fn wrap(raw: *mut c_char, name: Name) -> Result<Self> {
        Ok(Self(Pointer { address: raw.cast(), name }))
    }
}

impl TextOut {
    /// Stores what fits of `text` in `room` bytes, the terminator included, and returns its length.
    pub fn set(self, text: impl AsRef<[u8]>, room: usize) -> Result<c_int> {
        let Some(len) = room.checked_sub(1).map(|most| most.min(text.as_ref().len())) else { return Ok(0) };
        let into = self.0.bytes(len + 1).map_err(|_| null(self.0.name))?;
        into.write(&text.as_ref()[..len]);
        into.after(len).write(&[0]);
        Ok(len as c_int)
    }
}

/// Triplets of first rank, last rank and stride.
pub struct Ranges(List<Int>);

impl Wrap<*mut [c_int; 3]> for Ranges {
    unsafe fn wrap(raw: *mut [c_int; 3], name: Name) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { List::wrap(raw.cast::<c_int>(), name) }.map(Self)
    }
}

impl Ranges {
    pub fn read(&self, len: usize) -> Result<Vec<[c_int; 3]>> {
        Ok(self.0.read(3 * len)?.as_chunks().0.to_vec())
    }
}

/// Which of a collective's three functions was called. As a last parameter, it makes the build export all three.
#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Nonblocking(Out<MPI_Request>),
    Persistent(MPI_Info, Out<MPI_Request>),
}

/// As a last parameter, it tells whether the large-count form was called.
#[derive(Clone, Copy)]
pub struct Width(pub bool);

impl List<Int> {
    pub fn widen(self) -> List<Count> {
        List { start: self.start, narrow: true, name: self.name, kind: PhantomData }
    }
}

impl MPI_File {
    /// The handle within the pointer. A real address becomes one that is not valid.
    pub fn int(self) -> Int {
        Int { value: i32::try_from(self.value).unwrap_or(1), name: self.name }
    }
}
