//! Tests that keep finding nothing. Those in a tight loop back off as a wait does. They also count as a wait for the
//! watchdog, unless messages move or the thread computes between them.

use std::time::Duration;

use super::backoff::{Action, Backoff, Policy, TUNING};

/// A thread's use of the CPU at some time.
#[derive(Clone, Copy, Default)]
struct Sample {
    time: Duration,
    /// The thread, and its CPU time.
    cpu: Option<(usize, Duration)>,
    /// The failed tests since then.
    tests: u32,
}

#[derive(Default)]
pub struct TestLoop {
    /// The failed tests since the last check, and how many make the next one due.
    failed: u32,
    batch: u32,
    /// The failed tests before those, since the last success or yield.
    empty: u32,
    /// When the last check was, and how long after the one before.
    checked: Duration,
    gap: Duration,
    /// When the tests became a wait, and the count of messages then.
    since: Duration,
    traffic: u64,
    sample: Sample,
}

impl TestLoop {
    /// Counts a failed test, unless it is the one that makes a check due.
    #[inline(always)]
    pub fn try_count(&mut self) -> bool {
        let is_between_checks = self.failed + 1 < self.batch;
        if is_between_checks {
            self.failed += 1;
        }
        is_between_checks
    }

    /// Counts calls that waited for nothing and did not poll as failed tests, which brings the next check nearer.
    pub fn count_idle_calls(&mut self, calls: u32) {
        self.failed += calls;
    }

    #[inline(always)]
    pub fn note_success(&mut self) {
        self.empty = 0;
    }

    /// Counts the failed test that [`Self::try_count`] has refused. True if the thread should yield, which it does only if
    /// its tests are less than `round_trip` apart: a test between two pieces of computation keeps its CPU.
    pub fn check(&mut self, policy: &Policy, round_trip: Duration, now: Duration) -> bool {
        let tests = std::mem::take(&mut self.failed) + 1;
        self.gap = now - std::mem::replace(&mut self.checked, now);
        self.empty = self.empty.saturating_add(tests);
        self.sample.tests = self.sample.tests.saturating_add(tests);
        if self.gap >= round_trip * tests {
            self.batch = 1;
            return false;
        }
        let yields = Backoff::new(now, policy.test_spins, Duration::MAX).next(policy, now, self.empty) != Action::Spin;
        if yields {
            self.empty = 0;
        }
        let until_yield = policy.test_spins.saturating_sub(self.empty).saturating_add(1);
        self.batch = (2 * tests).min(until_yield).min(TUNING.polls_per_check);
        yields
    }

    /// Keeps the time of a yield from counting as computation.
    pub fn resume(&mut self, now: Duration) {
        self.checked = now;
    }

    /// When the tests became a wait, as of the last check. `traffic` changes whenever a message moves, and `cpu` gives the
    /// calling thread and its CPU time.
    pub fn waiting_since(&mut self, traffic: u64, cpu: impl FnOnce() -> (usize, Duration)) -> Duration {
        let now = self.checked;
        if traffic != self.traffic || self.gap > TUNING.test_pause {
            self.since = now;
            self.traffic = traffic;
            self.sample = Sample { time: now, cpu: None, tests: 0 };
        } else if now - self.sample.time >= TUNING.longest_retry && self.computes(now, cpu()) {
            self.since = now;
        }
        self.since
    }

    /// True if the thread has used more CPU time than waking for each test would, and more than a tenth of a CPU.
    fn computes(&mut self, time: Duration, (thread, cpu): (usize, Duration)) -> bool {
        let before = std::mem::replace(&mut self.sample, Sample { time, cpu: Some((thread, cpu)), tests: 0 });
        let Some((_, then)) = before.cpu.filter(|sampled| sampled.0 == thread) else { return false };
        let used = cpu.saturating_sub(then);
        used > TUNING.wake_cost * before.tests && used > (time - before.time) / 10
    }

    /// Makes the next tests a new wait.
    pub fn restart(&mut self) {
        self.since = self.checked;
    }

    /// When the tests became a wait, if they have been one for long and still go on.
    pub fn ongoing(&self, traffic: u64, now: Duration) -> Option<Duration> {
        let goes_on = now - self.checked < TUNING.watchdog_period + 2 * self.gap && traffic == self.traffic;
        // It takes two samples to see that a thread computes.
        let is_sampled = self.checked - self.since > 3 * TUNING.longest_retry;
        (goes_on && is_sampled).then_some(self.since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;

    /// After two seconds of tests that are so many microseconds apart, of which `busy` use the CPU: the milliseconds that
    /// count as waiting, and the yields.
    fn run(apart: u64, busy: u64, traffic: fn(u64) -> u64) -> (u128, u64) {
        let policy = Policy::new(&Settings::read(&[]).unwrap(), true);
        let (mut tests, mut lasted, mut yields) = (TestLoop::default(), Duration::ZERO, 0);
        for test in 0..2_000_000 / apart {
            let [now, cpu] = [10_000_000 + test * apart, test * busy].map(Duration::from_micros);
            if !tests.try_count() {
                yields += u64::from(tests.check(&policy, Duration::from_micros(2), now));
                lasted = now - tests.waiting_since(traffic(test), || (1, cpu));
            }
        }
        (lasted.as_millis(), yields)
    }

    #[test]
    fn spinning_and_dozing_loops_wait_and_only_tight_ones_yield() {
        assert_eq!(run(1, 1, |_| 0), (1999, 2_000_000 / 64));
        assert_eq!([run(100, 10, |_| 0), run(100_000, 50, |_| 0)], [(1999, 0), (1900, 0)]);
        assert!(run(500, 500, |_| 0).0 < 50 && run(2, 2, |test| test / 1000).0 < 3);
    }
}
