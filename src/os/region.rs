//! Raw memory that the user or a peer may change, and so never stands behind a Rust reference.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::{self, NonNull};

use super::copy::copy;
use crate::error::Result;

/// An address and a length, of memory that lasts for `'a`.
///
/// Whatever stays in flight after a call must be `'static`. The program's memory is: it vouches for that.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    start: *mut u8,
    len: usize,
    owner: PhantomData<&'a ()>,
}

// SAFETY: the promise about the memory holds in every thread, and a region stands behind no reference.
unsafe impl Send for Region<'_> {}
// SAFETY: as above.
unsafe impl Sync for Region<'_> {}

impl<'a> Region<'a> {
    pub const EMPTY: Self = Self::at(ptr::dangling_mut(), 0);
    pub const NULL: Self = Self::at(ptr::null_mut(), 0);

    #[inline(always)]
    const fn at(start: *mut u8, len: usize) -> Self {
        Self { start, len, owner: PhantomData }
    }

    /// # Safety
    /// `len` bytes at `start` stay mapped while the region or a copy is in use, and writable if it is written.
    #[inline(always)]
    pub const unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self::at(start, len)
    }

    #[inline(always)]
    pub fn of(bytes: &'a mut [u8]) -> Self {
        Self::at(bytes.as_mut_ptr(), bytes.len())
    }

    /// Room whose bytes are arbitrary until they are written.
    #[inline(always)]
    pub fn of_uninit(room: &'a mut [MaybeUninit<u8>]) -> Self {
        Self::at(freeze(room.as_mut_ptr().cast()), room.len())
    }

    /// Drops the region's lifetime, so that an operation in flight can hold it.
    ///
    /// # Safety
    /// Its owner outlives every use of the result, even if a wait for that gives up.
    #[inline(always)]
    pub unsafe fn detach(self) -> Region<'static> {
        Region::at(self.start, self.len)
    }

    pub fn addresses(self) -> std::ops::Range<usize> {
        self.start().addr()..self.start().addr() + self.len()
    }

    pub fn extent(self) -> Extent {
        Extent { address: self.start.expose_provenance(), len: self.len }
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

    /// The `len` bytes from `offset`, or `None` if they are not all inside the region.
    #[inline(always)]
    pub fn get(self, offset: usize, len: usize) -> Option<Self> {
        (offset <= self.len && len <= self.len - offset).then(|| Self::at(self.start.wrapping_add(offset), len))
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

    /// Copies `source` to the start of this region in two interleaved streams. That is faster than [`Self::copy_from`]
    /// when the source is in a cache, above all another core's.
    #[inline(always)]
    pub fn fetch_from(self, source: Region) {
        // SAFETY: both regions are valid by construction, and `part` checks the length.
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

    /// Whether the two regions have the same length and the same bytes.
    #[inline]
    pub fn has_bytes_of(self, other: Region) -> bool {
        // SAFETY: both regions are valid by construction, and have this length.
        self.len == other.len
            && (self.is_empty() || unsafe { libc::memcmp(self.start.cast(), other.start.cast(), self.len) } == 0)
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

/// Where a region lies, to tell the program. It gives no access, so it may outlast the memory.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    address: usize,
    len: usize,
}

impl Extent {
    pub const NULL: Self = Self { address: 0, len: 0 };

    pub fn start(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// Turns the uninitialised bytes of the allocation at `start` into arbitrary ones, which may be read.
///
/// To the compiler, this is foreign code that may have written all of them, like a peer or the kernel. So it can assume
/// nothing about them, and yet no instruction runs and no page is touched.
#[inline(always)]
fn freeze(mut start: *mut u8) -> *mut u8 {
    // SAFETY: the block is empty. It has neither `nomem` nor `readonly`, since it stands for a write.
    unsafe { std::arch::asm!("/* {} */", inout(reg) start, options(nostack, preserves_flags)) };
    start
}

/// Heap memory of the library's own, aligned for any element type. Its bytes are arbitrary until they are written.
#[derive(Debug)]
pub struct Scratch(
    /// Not truly `'static`: it leaves this type only with a borrow of `self`, or through the unsafe [`Scratch::lend`].
    Region<'static>,
);

impl Scratch {
    const ALIGN: usize = 16;

    pub fn new(len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Self(Region::EMPTY));
        }
        let layout = Layout::from_size_align(len, Self::ALIGN).ok();
        // SAFETY: the layout's size is not zero.
        match layout.and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) })) {
            Some(start) => Ok(Self(Region::at(freeze(start.as_ptr()), len))),
            None => bail!(NoMem, "out of memory for a buffer of {len} bytes"),
        }
    }

    pub fn from_words(words: &[u64]) -> Result<Self> {
        let memory = Self::new(size_of_val(words))?;
        words.iter().enumerate().for_each(|(index, word)| memory.0.after(8 * index).write(&word.to_ne_bytes()));
        Ok(memory)
    }

    /// Moving `self` does not move the memory.
    #[inline(always)]
    pub fn region(&self) -> Region<'_> {
        self.0
    }

    /// Lets `work` put the memory in flight. If that fails, the memory is never freed, since transfers may be left.
    ///
    /// # Safety
    /// Once `work` has succeeded, nothing uses the region that it was given.
    pub unsafe fn lend(self, work: impl FnOnce(Region<'static>) -> Result<()>) -> Result<Self> {
        let memory = ManuallyDrop::new(self);
        work(memory.0).map(|()| ManuallyDrop::into_inner(memory))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_are_compared_by_length_and_bytes() {
        let mut bytes = [1, 2, 1, 2, 3];
        let all = Region::of(&mut bytes);
        assert!(all.part(0, 2).has_bytes_of(all.part(2, 2)) && Region::NULL.has_bytes_of(Region::EMPTY));
        assert!(!all.part(0, 3).has_bytes_of(all.part(2, 3)) && !all.part(0, 2).has_bytes_of(all.part(2, 3)));
    }

    #[test]
    fn fresh_memory_reads_the_same_each_time() {
        let (memory, mut room) = (Scratch::new(24).unwrap(), [MaybeUninit::uninit(); 24]);
        for fresh in [memory.region(), Region::of_uninit(&mut room)] {
            // Memcheck rightly reports any use of such bytes.
            assert!(crate::os::is_under_memcheck(std::process::id()) || fresh.to_words() == fresh.to_words());
        }
    }

    #[test]
    fn memory_outlasts_a_loan_that_fails() {
        let mut in_flight = Region::EMPTY;
        let give_up = |region| {
            in_flight = region;
            bail!(Other, "the wait gave up")
        };
        // SAFETY: the work does not succeed.
        assert!(unsafe { Scratch::from_words(&[1, 2]).unwrap().lend(give_up) }.is_err());
        // It would take the place of a freed block.
        let next = Scratch::from_words(&[3, 4]).unwrap();
        assert_ne!(next.region().extent().start(), in_flight.start());
        assert_eq!(in_flight.to_words(), [1, 2]);
    }
}
