//! The state that all of an endpoint's waits share.

use std::time::Duration;

use super::followers::Followers;
use super::streak::Streak;
use crate::config::Settings;

/// A loop may do a little work with each test. So it yields only after as many as a switch of tasks would cost.
const TESTS_PER_TURN: u32 = 64;
/// The tests between two looks at the clock, and the same while a tight loop is far from its next yield. Both are powers of two.
pub(super) const TESTS_PER_CHECK: (u32, u32) = (16, 128);

pub(super) struct Waiting {
    pub oversubscribed: bool,
    /// The empty polls before the first yield.
    pub spins: u32,
    /// The same for a loop of tests within a node.
    pub test_spins: u32,
    pub threads: u32,
    /// Whether the last wait ended as soon as it had yielded, as it does when the peer needs this very CPU.
    pub shares_cpu: bool,
    /// Whether a thread has fallen asleep and has not been woken.
    pub has_sleepers: bool,
    /// Whether a thread sleeps on the doorbell, and whether that has been rung for it.
    pub bell_taken: bool,
    pub bell_rung: bool,
    pub followers: Followers,
    pub attended: Duration,
    pub empty_tests: u32,
    /// One of [`TESTS_PER_CHECK`].
    pub tests_per_check: u32,
    /// When the tests were last timed.
    pub tested: Duration,
    pub chased: Duration,
    pub streak: Streak,
}

impl Waiting {
    pub fn new(settings: &Settings, oversubscribed: bool) -> Self {
        let has_given_count = settings.is_set("CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT");
        let spins = match settings.throttle {
            false => u32::MAX,
            true if oversubscribed && !has_given_count => 0,
            true => settings.throttle_count,
        };
        let (tested, chased, streak, followers, attended) = Default::default();
        Self {
            oversubscribed,
            spins,
            test_spins: if has_given_count { spins } else { spins.max(TESTS_PER_TURN) },
            threads: 0,
            shares_cpu: false,
            has_sleepers: false,
            bell_taken: false,
            bell_rung: false,
            followers,
            attended,
            empty_tests: 0,
            tests_per_check: TESTS_PER_CHECK.0,
            tested,
            chased,
            streak,
        }
    }

    /// Whether the empty test with this number looks at the clock.
    #[inline(always)]
    pub fn is_time_to_check(&self, test: u32) -> bool {
        test & (self.tests_per_check - 1) == 0
    }
}
