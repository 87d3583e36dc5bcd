//! `memmove`, where the C library's choice is not the best one.

use std::ptr;

#[cfg(target_arch = "x86_64")]
use super::avx::{LONGEST, PLAIN, copy_vectors, is_amd_with_avx};

/// `memmove`, without the call for the sizes of one or two scalars.
///
/// # Safety
/// As for [`ptr::copy`].
#[inline(always)]
pub unsafe fn copy<const STRANDS: usize>(from: *const u8, to: *mut u8, len: usize) {
    /// Copies the first and the last `T` of the range, which overlap or meet.
    #[inline(always)]
    unsafe fn ends<T>(from: *const u8, to: *mut u8, len: usize) {
        let last = len - size_of::<T>();
        // SAFETY: the caller passes a range of at least one `T`.
        unsafe {
            let (head, tail) = (from.cast::<T>().read_unaligned(), from.add(last).cast::<T>().read_unaligned());
            to.cast::<T>().write_unaligned(head);
            to.add(last).cast::<T>().write_unaligned(tail);
        }
    }
    // SAFETY: each arm stays within the caller's `len` bytes.
    unsafe {
        match len {
            8..=16 => ends::<u64>(from, to, len),
            4..8 => ends::<u32>(from, to, len),
            0 => {}
            17..=32 => ends::<u128>(from, to, len),
            2..4 => ends::<u16>(from, to, len),
            1 => to.write(from.read()),
            33..=64 => ends::<[u128; 2]>(from, to, len),
            65..2048 => ptr::copy(from, to, len),
            _ => copy_long::<STRANDS>(from, to, len),
        }
    }
}

/// `memmove`, which may read in so many `STRANDS` at once.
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
    if len <= LONGEST && to.addr().abs_diff(from.addr()) >= len && is_amd_with_avx() {
        // SAFETY: the CPU has AVX, and the caller vouches for the memory.
        return unsafe { copy_vectors::<PLAIN, STRANDS>(from, to, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { ptr::copy(from, to, len) }
}
