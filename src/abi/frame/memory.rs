//! The arguments that are addresses or text.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::args::{Name, Wrap, null};
use crate::abi::values::MPI_IN_PLACE;
use underway::error::{Error, Result};
use underway::os::Region;

/// Marks a branch as seldom taken.
#[cold]
#[inline(always)]
pub(super) fn rarely() {}

/// An address that is passed on, or that of a buffer. Like a raw pointer it promises nothing, so each access is unsafe.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: *mut u8,
    pub name: Name,
}

/// A buffer that is read, and one that may be written. In Fortran they may be sentinels.
pub type Source = Pointer;
pub type Sink = Pointer;
/// An argument that is never looked at.
pub type IntPointer = Pointer;
/// A string that counts only at a collective's root, an array of strings, and an array of those.
pub type RootText = Pointer;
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

impl Wrap<*const c_char> for Pointer {
    unsafe fn wrap(raw: *const c_char, name: Name) -> Result<Self> {
        Ok(Self { address: raw.cast_mut().cast(), name })
    }
}

impl Pointer {
    /// Copies the string at this address.
    ///
    /// # Safety
    /// The address is null, or that of a C string.
    pub unsafe fn text(self) -> Result<Text> {
        // SAFETY: the caller's promise.
        unsafe { Text::wrap(self.address.cast_const().cast(), self.name) }
    }

    /// Reads one entry of an array of pointers.
    ///
    /// # Safety
    /// The address is null, or that of an array of more than `index` pointers.
    pub unsafe fn nth(self, index: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        let array = unsafe { self.bytes(8 * (index + 1)) }.map_err(|_| null(self.name))?;
        Ok(Self {
            address: std::ptr::with_exposed_provenance_mut(array.after(8 * index).to_words()[0] as usize),
            ..self
        })
    }

    /// The strings up to a null pointer. A null array has none.
    ///
    /// # Safety
    /// The address is null, or that of an array of C strings that ends with a null pointer.
    pub unsafe fn texts(self) -> Result<Vec<Vec<u8>>> {
        // SAFETY: the walk stops at the null pointer that ends the array.
        let entries = (0..).map_while(|index| unsafe { self.nth(index) }.ok().filter(|entry| !entry.address.is_null()));
        // SAFETY: each entry before that is a string.
        entries.map(|entry| Ok(unsafe { entry.text() }?.0)).collect()
    }

    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        self.address.addr() == MPI_IN_PLACE
    }

    /// Where the description lies, if our `mpi_f08` has passed an array section. See `src/fortran/sections.h`.
    #[inline(always)]
    pub fn section(self) -> Option<*const u8> {
        const MARK: usize = 0xfff5 << 48;
        (self.address.addr() >> 48 == MARK >> 48).then(|| self.address.map_addr(|marked| marked ^ MARK).cast_const())
    }

    /// Whether no data can lie `shift` bytes on. With `MPI_BOTTOM`, that is an address, and the first page holds none.
    #[inline(always)]
    pub fn leads_nowhere(self, shift: i64) -> bool {
        self.is_in_place() || self.address.is_null() && (0..4096).contains(&shift)
    }

    /// The `len` bytes at this address. A null pointer, `MPI_IN_PLACE` or an array section is an error unless `len` is 0.
    ///
    /// # Safety
    /// Any other address leads to `len` bytes that stay valid while the result is in use, and writable if it is written.
    #[inline(always)]
    pub unsafe fn bytes<'a>(self, len: usize) -> Result<Region<'a>> {
        if len > 0 && (self.is_in_place() || self.address.is_null() || self.section().is_some()) {
            return Err(self.unusable());
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { Region::new(self.address, len) })
    }

    /// The `len` bytes at this address, checked with one comparison for the hot paths. It declines what [`Self::bytes`]
    /// refuses, an address with a tag in its top bit, and every address while there may be GPU memory.
    ///
    /// # Safety
    /// As for [`Self::bytes`].
    #[inline(always)]
    pub unsafe fn try_bytes<'a>(self, len: usize) -> Option<Region<'a>> {
        if self.address.addr() as isize <= (MPI_IN_PLACE as isize).max(0) || underway::device::is_possible() {
            rarely();
            if len > 0 {
                return None;
            }
        }
        // SAFETY: the caller's promise.
        Some(unsafe { Region::new(self.address, len) })
    }

    #[cold]
    pub fn unusable(self) -> Error {
        let what = match self.section() {
            Some(_) => "an array section with gaps, which is not allowed here",
            None if self.is_in_place() => "MPI_IN_PLACE, which is not allowed here",
            None => "a null pointer",
        };
        error!(Buffer, "{} is {what}", self.name)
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
    pub fn is_null(self) -> bool {
        self.0.address.is_null()
    }

    /// Stores what fits of `text` in `room` bytes, the terminator included, and returns its length.
    ///
    /// # Safety
    /// The address is null, or that of `room` writable bytes.
    pub unsafe fn set(self, text: impl AsRef<[u8]>, room: usize) -> Result<c_int> {
        let Some(len) = room.checked_sub(1).map(|most| most.min(text.as_ref().len())) else { return Ok(0) };
        // SAFETY: `len` is below `room`.
        let into = unsafe { self.0.bytes(len + 1) }.map_err(|_| null(self.0.name))?;
        into.write(&text.as_ref()[..len]);
        into.after(len).write(&[0]);
        Ok(len as c_int)
    }
}
