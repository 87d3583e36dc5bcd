//! The arguments of entry points. Each knows its name, for messages, and is the only way to the caller's memory.
//!
//! The names of these types tell the build what a parameter is in C and in Fortran. One that differs in the large-count
//! form, such as [`Count`], gives its function a `_c` twin.

use std::ffi::c_int;
use std::marker::PhantomData;

use crate::abi::values::MPI_UNDEFINED;
use underway::error::{Class, Error, Result};

/// A thin pointer, so that an argument and its name pass in two registers.
pub type Name = &'static &'static str;

pub trait Wrap<Raw>: Sized {
    /// # Safety
    /// `raw` is what the MPI standard demands of this argument, or null. The result is used only for as long as the
    /// standard lets the library use the argument.
    unsafe fn wrap(raw: Raw, name: Name) -> Result<Self>;

    /// Wraps the argument for a shortcut. It builds no error message, since that would need a call.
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
/// An error code, in an array that may be `MPI_ERRCODES_IGNORE`.
pub type Verdict = Int;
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

/// The type of a kind's values, and how they are stored.
pub trait Kind: Copy {
    type Value: Copy;
    /// The bytes of one that is not narrow.
    const SIZE: usize;

    fn value(self) -> Self::Value;

    /// # Safety
    /// `at` points to a value, which is an `int` if `narrow`.
    unsafe fn load(at: *const u8, narrow: bool, name: Name) -> Self;

    /// # Safety
    /// As for [`Self::load`].
    unsafe fn store(at: *mut u8, narrow: bool, value: Self::Value);
}

macro_rules! kinds {
    ($($value:ty),*) => {$(
        impl Kind for In<$value> {
            type Value = $value;
            const SIZE: usize = size_of::<$value>();

            #[inline(always)]
            fn value(self) -> $value {
                self.value
            }

            #[inline(always)]
            unsafe fn load(at: *const u8, narrow: bool, name: Name) -> Self {
                // SAFETY: the caller's promise.
                let value = unsafe { if narrow { at.cast::<i32>().read() as $value } else { at.cast::<$value>().read() } };
                Self { value, name }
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

kinds!(i32, i64);

/// A kind whose arrays and results may have this type in C.
pub trait Stored<Raw>: Kind {}

impl<Raw, K: Stored<Raw>> Wrap<*const Raw> for List<K> {
    #[inline(always)]
    unsafe fn wrap(raw: *const Raw, name: Name) -> Result<Self> {
        Ok(Self { start: raw.cast_mut().cast(), narrow: size_of::<Raw>() < K::SIZE, name, kind: PhantomData })
    }
}

impl<Raw, K: Stored<Raw>> Wrap<*mut Raw> for List<K> {
    #[inline(always)]
    unsafe fn wrap(raw: *mut Raw, name: Name) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::wrap(raw.cast_const(), name) }
    }
}

impl<Raw, K: Stored<Raw>> Wrap<*mut Raw> for Out<K> {
    #[inline(always)]
    unsafe fn wrap(raw: *mut Raw, name: Name) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { List::wrap(raw, name)?.items(1) }.map(|items| Self(items.list))
    }

    #[inline(always)]
    unsafe fn try_wrap(raw: *mut Raw, name: Name) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { List::try_wrap(raw, name) }.filter(|_| !raw.is_null()).map(Self)
    }
}

macro_rules! wraps {
    ($($raw:ty => $value:ty),*) => {$(
        impl Wrap<$raw> for In<$value> {
            #[inline(always)]
            unsafe fn wrap(raw: $raw, name: Name) -> Result<Self> {
                Ok(Self { value: raw as $value, name })
            }
        }

        impl Stored<$raw> for In<$value> {}
    )*};
}

wraps!(i32 => i32, i32 => i64, i64 => i64);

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

/// An array whose length another argument gives. Naming that length is unsafe, and the resulting [`Items`] check bounds.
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
    /// # Safety
    /// The array is null, or has at least `len` entries.
    #[inline(always)]
    pub unsafe fn items(self, len: usize) -> Result<Items<K>> {
        if self.start.is_null() && len > 0 { Err(null(self.name)) } else { Ok(Items { list: self, len }) }
    }

    /// # Safety
    /// The array is null, or has at least `len` entries.
    pub unsafe fn read(self, len: usize) -> Result<Vec<K::Value>> {
        // SAFETY: the caller's promise.
        let items = unsafe { self.items(len) }?;
        let mut values = Vec::new();
        ensure!(values.try_reserve_exact(len).is_ok(), NoMem, "there is no memory for a copy of {}", self.name);
        values.extend((0..len).map(|index| items.get(index)));
        Ok(values)
    }

    /// Stores as many of `values` as fit in `room`.
    ///
    /// # Safety
    /// The array is null, or is writable and has an entry for each value that is stored.
    pub unsafe fn write(self, room: usize, values: impl IntoIterator<Item = K::Value>) -> Result<()> {
        for (index, value) in values.into_iter().take(room).enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.items(index + 1) }?.set(index, value);
        }
        Ok(())
    }

    pub fn address(self) -> usize {
        self.start.addr()
    }
}

impl<T: Copy + Into<i64>> List<In<T>>
where
    In<T>: Kind<Value = T>,
{
    /// # Safety
    /// The array is null, or has at least `len` entries.
    pub unsafe fn naturals(self, len: usize, class: Class) -> Result<Vec<usize>> {
        // SAFETY: the caller's promise.
        let items = unsafe { self.items(len) }?;
        (0..len).map(|index| items.arg(index).natural(class)).collect()
    }
}

/// An array of known length. An index outside it panics.
#[derive(Clone, Copy)]
pub struct Items<K> {
    list: List<K>,
    len: usize,
}

impl<K: Kind> Items<K> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn at(&self, index: usize) -> *mut u8 {
        assert!(index < self.len);
        self.list.start.wrapping_add(index * if self.list.narrow { 4 } else { K::SIZE })
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> K::Value {
        self.arg(index).value()
    }

    #[inline(always)]
    pub fn arg(&self, index: usize) -> K {
        // SAFETY: `at` checks the index, and the caller of `List::items` has vouched for the length.
        unsafe { K::load(self.at(index), self.list.narrow, self.list.name) }
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: K::Value) {
        // SAFETY: as in `arg`.
        unsafe { K::store(self.at(index), self.list.narrow, value) }
    }
}

/// A place for one result. It is not null.
#[derive(Clone, Copy)]
pub struct Out<K>(List<K>);

pub type InOut<K> = Out<K>;

impl<K: Kind> Out<K> {
    #[inline(always)]
    pub fn items(&self) -> Items<K> {
        Items { list: self.0, len: 1 }
    }

    #[inline(always)]
    pub fn get(&self) -> K {
        self.items().arg(0)
    }

    #[inline(always)]
    pub fn set(&self, value: K::Value) {
        self.items().set(0, value);
    }

    /// Stores a function's last result.
    #[inline(always)]
    pub fn give(&self, value: K::Value) -> Result<()> {
        self.set(value);
        Ok(())
    }
}

/// A place for one result, which the program may decline with a null pointer.
#[derive(Clone, Copy)]
pub struct OptionalOut<K>(Option<Out<K>>);

impl<Raw, K: Stored<Raw>> Wrap<*mut Raw> for OptionalOut<K> {
    unsafe fn wrap(raw: *mut Raw, name: Name) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(unsafe { Out::try_wrap(raw, name) }))
    }
}

impl<K: Kind> OptionalOut<K> {
    pub fn is_null(self) -> bool {
        self.0.is_none()
    }

    /// The value that the program has put there.
    pub fn get(self) -> Option<K::Value> {
        self.0.map(|out| out.get().value())
    }

    /// Stores the result, unless the pointer is null.
    pub fn offer(self, value: K::Value) {
        if let Some(out) = self.0 {
            out.set(value);
        }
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
    /// # Safety
    /// The array is null, or has at least `len` triplets.
    pub unsafe fn read(&self, len: usize) -> Result<Vec<[c_int; 3]>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.0.read(3 * len) }?.as_chunks().0.to_vec())
    }
}

/// As a last parameter, it tells whether the large-count form was called.
#[derive(Clone, Copy)]
pub struct Width(pub bool);

impl List<Int> {
    pub fn widen(self) -> List<Count> {
        List { start: self.start, narrow: true, name: self.name, kind: PhantomData }
    }
}
