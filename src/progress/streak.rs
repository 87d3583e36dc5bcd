//! Tests that keep failing while no message moves. They are a wait, unless the thread computes between them.

use std::time::Duration;

use super::request::Awaited;
use crate::os;

/// Tests that come fast are timed once in so many, and slower ones each time.
const FAST: (u32, Duration) = (16, Duration::from_millis(1));
/// After such a pause, a test begins a new streak.
const PAUSE: Duration = Duration::from_secs(5);
/// How often the thread's CPU time is read.
const SAMPLING: Duration = Duration::from_millis(20);
/// A thread computes if it uses more CPU time than this for each test, and more than a tenth of a CPU.
const CPU_PER_TEST: Duration = Duration::from_micros(20);

#[derive(Clone, Copy, Default)]
struct Sample {
    time: Duration,
    /// The thread, and its CPU time.
    cpu: Option<(usize, Duration)>,
    failures: u32,
}

#[derive(Default)]
pub struct Streak {
    /// How many tests have failed, and at which count they are next timed. Both wrap.
    failures: u32,
    due: u32,
    since: Duration,
    /// When they were last timed, and how long after the time before.
    last: Duration,
    gap: Duration,
    /// The count of messages when the streak began.
    traffic: u64,
    sample: Sample,
    /// The last test that was timed.
    pub call: &'static str,
    pub awaited: Awaited,
    pub reported: bool,
}

impl Streak {
    /// Counts a failed test, and tells whether it is time for [`Self::lasted`].
    #[inline(always)]
    pub fn count(&mut self) -> bool {
        self.failures = self.failures.wrapping_add(1);
        self.failures.wrapping_sub(self.due) as i32 >= 0
    }

    /// How long the tests have been a wait. `traffic` changes whenever a message moves.
    pub fn lasted(&mut self, now: Duration, traffic: u64, cpu: impl FnOnce() -> (usize, Duration)) -> Duration {
        self.gap = now - std::mem::replace(&mut self.last, now);
        self.due = self.failures.wrapping_add(if self.gap < FAST.1 { FAST.0 } else { 1 });
        if traffic != self.traffic || self.gap > PAUSE {
            self.restart(now);
            (self.traffic, self.sample) = (traffic, Sample { time: now, cpu: None, failures: self.failures });
        } else if now - self.sample.time >= SAMPLING && self.computes(now, cpu()) {
            self.restart(now);
        }
        now - self.since
    }

    fn computes(&mut self, time: Duration, cpu: (usize, Duration)) -> bool {
        let before = std::mem::replace(&mut self.sample, Sample { time, cpu: Some(cpu), failures: self.failures });
        let used = before.cpu.filter(|(thread, _)| *thread == cpu.0).map(|(_, then)| cpu.1.saturating_sub(then));
        let tests = self.failures.wrapping_sub(before.failures);
        used.is_some_and(|used| used > CPU_PER_TEST * tests && used > (time - before.time) / 10)
    }

    pub fn restart(&mut self, now: Duration) {
        (self.since, self.reported) = (now, false);
    }

    /// When the streak began, if it is long and still goes on.
    pub fn ongoing(&self, traffic: u64) -> Option<Duration> {
        let alive = os::now() - self.last < 10 * SAMPLING + 2 * self.gap;
        (alive && traffic == self.traffic && self.last - self.since > 3 * SAMPLING).then_some(self.since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds of waiting after two seconds of tests, so many microseconds apart, of which `busy` use the CPU.
    fn waited(apart: u64, busy: u64, traffic: fn(u64) -> u64) -> u128 {
        let (mut streak, mut lasted) = (Streak::default(), Duration::ZERO);
        for test in 0..2_000_000 / apart {
            let [now, cpu] = [10_000_000 + test * apart, test * busy].map(Duration::from_micros);
            if streak.count() {
                lasted = streak.lasted(now, traffic(test), || (1, cpu));
            }
        }
        lasted.as_millis()
    }

    #[test]
    fn spinning_and_dozing_loops_wait_and_working_ones_do_not() {
        assert_eq!([waited(2, 2, |_| 0), waited(100, 10, |_| 0), waited(100_000, 50, |_| 0)], [1999, 1999, 1900]);
        assert!(waited(500, 500, |_| 0) < 50 && waited(2, 2, |test| test / 1000) < 3);
    }
}
