//! Long copies into memory that another core reads.

use super::Region;
#[cfg(target_arch = "x86_64")]
use super::avx::{ASKING_AHEAD, STREAMING, copy_vectors, has_slow_rep_movsb};

/// Copies between regions that do not overlap, into lines that another core has read last.
pub fn copy_over_reader(from: Region, to: Region) {
    #[cfg(target_arch = "x86_64")]
    if has_slow_rep_movsb() {
        // SAFETY: the CPU has AVX, and both regions hold the bytes.
        return unsafe { copy_vectors::<ASKING_AHEAD, 1>(from.start(), to.part(0, from.len()).start(), from.len()) };
    }
    to.copy_from(from);
}

/// Copies between regions that do not overlap, with non-temporal stores. They need not take the lines
/// from a distant reader first.
pub fn copy_around_caches(from: Region, to: Region) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the CPU has AVX, and both regions hold the bytes.
        return unsafe { copy_vectors::<STREAMING, 1>(from.start(), to.part(0, from.len()).start(), from.len()) };
    }
    to.copy_from(from);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::Scratch;

    #[test]
    fn copies_are_exact_at_any_alignment() {
        let (memory, bytes) =
            (Scratch::new(4 * 4096).unwrap(), (0..4 * 4096).map(|at| (at % 251) as u8).collect::<Vec<_>>());
        let copies: [fn(Region, Region); 4] =
            [|from, to| to.copy_from(from), |from, to| to.fetch_from(from), copy_over_reader, copy_around_caches];
        for copy in copies {
            for (shift, len) in
                (0..70).flat_map(|shift| [0, 1, 2, 3, 5, 127, 200, 3000, 4096, 7001].map(|len| (8192 + shift, len)))
            {
                memory.region().write(&bytes);
                copy(memory.region().part(3, len), memory.region().part(shift, len));
                assert_eq!(
                    memory.region().to_vec(),
                    [&bytes[..shift], &bytes[3..3 + len], &bytes[shift + len..]].concat()
                );
            }
        }
    }
}
