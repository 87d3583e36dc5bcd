//! Raw memory that the user or a peer may change, and so never stands behind a Rust reference.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

use super::copy::copy;
use crate::error::Result;

/// An address and a length. Whoever makes one vouches for the memory while any copy of it is in use.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    start: *mut u8,
    len: usize,
}

// SAFETY: the promise about the memory holds in every thread, and a region stands behind no reference.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    pub const EMPTY: Self = Self { start: ptr::dangling_mut(), len: 0 };
    pub const NULL: Self = Self { start: ptr::null_mut(), len: 0 };

    /// # Safety
    /// `len` bytes at `start` stay mapped while the region is in use, and writable if it is written.
    #[inline(always)]
    pub const unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len }
    }

    #[inline(always)]
    pub fn start(self) -> *mut u8 {
        self.start
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The `len` bytes from `offset`. Panics outside the region.
    #[inline(always)]
    pub fn part(self, offset: usize, len: usize) -> Self {
        self.get(offset, len).expect("an access lies within its region")
    }

    /// The same, or `None`.
    #[inline(always)]
    pub fn get(self, offset: usize, len: usize) -> Option<Self> {
        (offset <= self.len && len <= self.len - offset).then(|| Self { start: self.start.wrapping_add(offset), len })
    }

    /// Everything from `offset` on. Panics outside the region.
    #[inline(always)]
    pub fn after(self, offset: usize) -> Self {
        self.part(offset, self.len.wrapping_sub(offset))
    }

    /// Takes `len` bytes off the front. Panics if there are fewer.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Self {
        std::mem::replace(self, self.after(len)).part(0, len)
    }

    /// Copies all of `source` to the start of this region. They may overlap.
    #[inline(always)]
    pub fn copy_from(self, source: Region) {
        // SAFETY: both regions are valid by construction, and `part` checks the length.
        unsafe { copy::<1>(source.start, self.part(0, source.len).start, source.len) }
    }

    /// The same, for bytes that are in a cache, most of all another core's. They come faster when read in two places at once.
    #[inline(always)]
    pub fn fetch_from(self, source: Region) {
        // SAFETY: as above.
        unsafe { copy::<2>(source.start, self.part(0, source.len).start, source.len) }
    }

    /// Copies `bytes` to the start of this region.
    #[inline(always)]
    pub fn write(self, bytes: &[u8]) {
        // SAFETY: the region is valid by construction, and `part` checks the length.
        unsafe { copy::<1>(bytes.as_ptr(), self.part(0, bytes.len()).start, bytes.len()) }
    }

    /// Fills `bytes` from the start of this region.
    #[inline(always)]
    pub fn read(self, bytes: &mut [u8]) {
        // SAFETY: the region is valid by construction, and `part` checks the length.
        unsafe { copy::<1>(self.part(0, bytes.len()).start, bytes.as_mut_ptr(), bytes.len()) }
    }

    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        self.read(&mut bytes);
        bytes
    }

    pub fn to_words(self) -> Vec<u64> {
        self.to_vec().as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
    }
}

/// Uninitialised heap memory of the library's own, aligned for any element type.
#[derive(Debug)]
pub struct Scratch(Region);

// SAFETY: it owns its block, which any thread may free.
unsafe impl Send for Scratch {}

impl Scratch {
    const ALIGN: usize = 16;

    pub fn new(len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Self(Region::EMPTY));
        }
        let layout = Layout::from_size_align(len, Self::ALIGN).ok();
        // SAFETY: the layout's size is not zero.
        match layout.and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) })) {
            Some(start) => Ok(Self(Region { start: start.as_ptr(), len })),
            None => bail!(NoMem, "out of memory for a buffer of {len} bytes"),
        }
    }

    pub fn from_words(words: &[u64]) -> Result<Self> {
        let memory = Self::new(size_of_val(words))?;
        words.iter().enumerate().for_each(|(index, word)| memory.0.after(8 * index).write(&word.to_ne_bytes()));
        Ok(memory)
    }

    /// The memory, for use while `self` lives. Moving `self` does not move it.
    #[inline(always)]
    pub fn region(&self) -> Region {
        self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.0.len > 0 {
            // SAFETY: `new` allocated this block with this layout.
            unsafe { alloc::dealloc(self.0.start, Layout::from_size_align_unchecked(self.0.len, Self::ALIGN)) }
        }
    }
}

/// Appends `len` bytes to `bytes`, all of which `fill` must write.
#[inline]
pub fn extend_with(bytes: &mut Vec<u8>, len: usize, fill: impl FnOnce(Region)) {
    bytes.reserve(len);
    fill(Region { start: bytes.spare_capacity_mut().as_mut_ptr().cast(), len });
    // SAFETY: the room was reserved, and has been written.
    unsafe { bytes.set_len(bytes.len() + len) }
}
