//! Long copies, where the C library's choice is not the best one.

use std::time::Duration;

use super::Region;

/// Picks the faster of two ways to do a job, by timing them. Which that is depends on where two ranks' cores lie, and
/// under a hypervisor that changes from minute to minute.
#[derive(Clone, Copy, Default)]
pub struct Race {
    /// Seconds for each byte, or 0 before the first try.
    costs: [f32; 2],
    /// How often the winner has been picked since the loser was.
    streak: u32,
}

impl Race {
    /// Trying the loser again may cost one part in so many of the time.
    const BUDGET: f32 = 50.0;

    pub fn pick(&mut self) -> usize {
        let winner = usize::from(self.costs[1] < self.costs[0]);
        let loss = self.costs[1 - winner] / self.costs[winner] - 1.0;
        self.streak += 1;
        if self.costs[winner] > f32::MIN_POSITIVE && self.streak as f32 > Self::BUDGET * loss.clamp(0.3, 4.0) {
            self.streak = 0;
            return 1 - winner;
        }
        winner
    }

    pub fn record(&mut self, way: usize, bytes: usize, time: Duration) {
        let (cost, rival, known) = (time.as_secs_f32() / bytes as f32, self.costs[1 - way], &mut self.costs[way]);
        // Interruptions only ever add time, so good news is believed at once, and bad news slowly.
        // The very first try touches new pages, and does not count.
        *known = match *known {
            0.0 => f32::MIN_POSITIVE,
            f32::MIN_POSITIVE => cost,
            known if cost < known || known > rival => cost,
            known => known + (cost.min(4.0 * known) - known) / 4.0,
        };
    }
}

/// `memmove`.
///
/// On AMD's Zen 3 and 4, `rep movsb`, which the C library uses, is ten times slower when the destination lies just
/// after the source modulo a page. That is where `malloc` puts a large block, relative to a ring.
///
/// # Safety
/// As for [`std::ptr::copy`].
#[inline(never)]
pub(super) unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if (1..64).contains(&(to.addr().wrapping_sub(from.addr()) % 4096))
        && to.addr().abs_diff(from.addr()) >= len
        && is_x86_feature_detected!("avx")
    {
        // SAFETY: the CPU has AVX, and the caller vouches for the memory.
        return unsafe { copy_vectors::<false>(Region::new(from.cast_mut(), len), Region::new(to, len)) };
    }
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy(from, to, len) }
}

/// Copies between regions that do not overlap, with stores that go around the caches. They need not take the lines from a distant reader first.
pub fn copy_around_caches(from: Region, to: Region) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the CPU has AVX.
        return unsafe { copy_vectors::<true>(from, to) };
    }
    to.copy_from(from);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn copy_vectors<const STREAMING: bool>(from: Region, to: Region) {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_loadu_si256, _mm256_store_si256, _mm256_stream_si256};
    let head = to.start().align_offset(64).min(from.len());
    let end = head + (from.len() - head) / 128 * 128;
    to.copy_from(from.part(0, head));
    to.after(end).copy_from(from.after(end));
    for at in (head..end).step_by(128) {
        let (from, to) =
            (from.start().wrapping_add(at).cast::<__m256i>(), to.start().wrapping_add(at).cast::<__m256i>());
        // SAFETY: both regions hold these 128 bytes, as the copy of their ends has checked, and `to` is aligned.
        unsafe {
            let vectors = [0, 1, 2, 3].map(|index| _mm256_loadu_si256(from.add(index)));
            for (index, vector) in vectors.into_iter().enumerate() {
                if STREAMING {
                    _mm256_stream_si256(to.add(index), vector)
                } else {
                    _mm256_store_si256(to.add(index), vector)
                }
            }
        }
    }
    if STREAMING {
        _mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::Scratch;

    #[test]
    fn copies_are_exact_at_any_alignment() {
        let (memory, bytes) =
            (Scratch::new(3 * 4096).unwrap(), (0..3 * 4096).map(|at| (at % 251) as u8).collect::<Vec<_>>());
        for copy in [|from, to: Region| to.copy_from(from), copy_around_caches] {
            for (shift, len) in (0..70).flat_map(|shift| [0, 5, 127, 200, 3000].map(|len| (4096 + shift, len))) {
                memory.region().write(&bytes);
                copy(memory.region().part(3, len), memory.region().part(shift, len));
                assert_eq!(
                    memory.region().to_vec(),
                    [&bytes[..shift], &bytes[3..3 + len], &bytes[shift + len..]].concat()
                );
            }
        }
    }

    #[test]
    fn a_race_follows_the_faster_way() {
        let mut race = Race::default();
        for times in [[10, 30], [40, 20], [5, 20]] {
            let picks = [(); 1000].map(|()| {
                let way = race.pick();
                race.record(way, 1000, Duration::from_micros(times[way]));
                times[way]
            });
            assert!(picks[500..].iter().filter(|&&time| time != times[0].min(times[1])).count() <= 11);
        }
    }
}
