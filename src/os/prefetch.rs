//! Hints to the caches.

/// Starts to bring the cache line at `value` here, for writing or for reading.
#[inline(always)]
pub fn prefetch<const WRITE: bool>(value: *const impl Sized) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing that a program can see, at any address. CPUs that lack `prefetchw` take it for a no-op.
    unsafe {
        match WRITE {
            true => std::arch::asm!("prefetchw [{}]", in(reg) value, options(nostack, readonly, preserves_flags)),
            false => std::arch::asm!("prefetcht0 [{}]", in(reg) value, options(nostack, readonly, preserves_flags)),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        match WRITE {
            true => std::arch::asm!("prfm pstl1keep, [{}]", in(reg) value, options(nostack, readonly, preserves_flags)),
            false => {
                std::arch::asm!("prfm pldl1keep, [{}]", in(reg) value, options(nostack, readonly, preserves_flags))
            }
        }
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = value;
}
