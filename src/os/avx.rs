//! The copy loop for x86-64.

use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_loadu_si256, _mm256_store_si256, _mm256_stream_si256};

use super::prefetch::prefetch;

/// Beyond the second cache, the C library does not use `rep movsb` on AMD's CPUs.
pub const LONGEST: usize = 1 << 20;
/// How far ahead of a store its line is asked for.
const AHEAD: usize = 1024;

/// How a loop stores.
pub type Store = u8;
pub const TEMPORAL: Store = 0;
pub const ASKING_AHEAD: Store = 1;
pub const STREAMING: Store = 2;

/// Whether the CPU is AMD's, has AVX, and is older than Zen 5, whose `rep movsb` beats these loops. Only AMD has SSE4a,
/// and Zen 5 is its first with AVX-VNNI.
pub fn has_slow_rep_movsb() -> bool {
    is_x86_feature_detected!("avx") && is_x86_feature_detected!("sse4a") && !is_x86_feature_detected!("avxvnni")
}

/// Splits the range into `STRANDS` parts, and copies a cache line from each in turn.
///
/// # Safety
/// As for [`std::ptr::copy`], though bytes that overlap may come out wrong.
#[target_feature(enable = "avx")]
pub unsafe fn copy_vectors<const STORE: Store, const STRANDS: usize>(from: *const u8, to: *mut u8, len: usize) {
    let head = to.align_offset(64).min(len);
    let strand = (len - head) / (64 * STRANDS) * 64;
    let end = head + STRANDS * strand;
    // SAFETY: the head is among the caller's bytes.
    unsafe { std::ptr::copy(from, to, head) };
    for first in (head..head + strand).step_by(64) {
        for at in (0..STRANDS).map(|number| first + number * strand) {
            if STORE == ASKING_AHEAD {
                prefetch::<false>(from.wrapping_add(at + AHEAD));
                prefetch::<true>(to.wrapping_add(end.min(at + AHEAD + 64) - 64));
            }
            let (from, to) = (from.wrapping_add(at).cast::<__m256i>(), to.wrapping_add(at).cast::<__m256i>());
            // SAFETY: both sides hold these 64 bytes, which lie before `end`, and `to` is aligned.
            unsafe {
                for (index, vector) in [0, 1].map(|index| (index, _mm256_loadu_si256(from.add(index)))) {
                    match STORE {
                        STREAMING => _mm256_stream_si256(to.add(index), vector),
                        _ => _mm256_store_si256(to.add(index), vector),
                    }
                }
            }
        }
    }
    // SAFETY: so is the tail, and every CPU with AVX has the fence.
    unsafe {
        std::ptr::copy(from.add(end), to.add(end), len - end);
        if STORE == STREAMING {
            _mm_sfence();
        }
    }
}
