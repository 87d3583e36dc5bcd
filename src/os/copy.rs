//! `memmove`, where the C library's choice is not the best one.

use std::ptr;

#[cfg(target_arch = "x86_64")]
use super::avx::{LONGEST, TEMPORAL, copy_vectors, has_slow_rep_movsb};

/// `memmove`, without the call for the sizes of a few scalars.
///
/// # Safety
/// As for [`ptr::copy`].
#[inline(always)]
pub unsafe fn copy<const STRANDS: usize>(from: *const u8, to: *mut u8, len: usize) {
    /// Copies the first and the last `N` of `T` in the range, which overlap or meet. One by one, they stay in registers.
    #[inline(always)]
    unsafe fn ends<T: Copy, const N: usize>(from: *const u8, to: *mut u8, len: usize) {
        let place = |end: usize, index: usize| end * (len - N * size_of::<T>()) + index * size_of::<T>();
        // SAFETY: the caller passes a range of at least `N` of `T`.
        unsafe {
            let read = |end| std::array::from_fn(|index| from.add(place(end, index)).cast::<T>().read_unaligned());
            let ends: [[T; N]; 2] = [read(0), read(1)];
            for (end, index) in (0..2 * N).map(|at| (at / N, at % N)) {
                to.add(place(end, index)).cast::<T>().write_unaligned(ends[end][index]);
            }
        }
    }
    // SAFETY: each arm stays within the caller's `len` bytes.
    unsafe {
        match len {
            8..=16 => ends::<u64, 1>(from, to, len),
            2048.. => copy_long::<STRANDS>(from, to, len),
            97.. => ptr::copy(from, to, len),
            65.. => ends::<u128, 3>(from, to, len),
            33.. => ends::<u128, 2>(from, to, len),
            17.. => ends::<u128, 1>(from, to, len),
            4.. => ends::<u32, 1>(from, to, len),
            2.. => ends::<u16, 1>(from, to, len),
            1 => to.write(from.read()),
            0 => {}
        }
    }
}

/// `memmove`, which may read in `STRANDS` interleaved streams.
///
/// On AMD's Zen 3 and 4, `rep movsb`, which the C library uses, is ten times slower when the destination lies just
/// after the source modulo a page. That is where `malloc` puts a large block, relative to a ring. Elsewhere it is still
/// up to a fifth slower than a loop.
///
/// # Safety
/// As for [`ptr::copy`].
#[inline(never)]
unsafe fn copy_long<const STRANDS: usize>(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if len <= LONGEST && to.addr().abs_diff(from.addr()) >= len && has_slow_rep_movsb() {
        // SAFETY: the CPU has AVX, and the caller vouches for the memory.
        return unsafe { copy_vectors::<TEMPORAL, STRANDS>(from, to, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { ptr::copy(from, to, len) }
}

#[test]
fn every_short_length_is_copied_whole_however_it_overlaps() {
    for (len, to) in (0..130).flat_map(|len| (0..260).map(move |to| (len, to))) {
        let mut bytes: Vec<u8> = (0..400).map(|at| (at % 251) as u8).collect();
        let (mut expected, start) = (bytes.clone(), bytes.as_mut_ptr());
        expected.copy_within(130..130 + len, to);
        // SAFETY: both ranges lie in the vector.
        unsafe { copy::<1>(start.add(130), start.add(to), len) };
        assert_eq!(bytes, expected, "{len} bytes to {to}");
    }
}
