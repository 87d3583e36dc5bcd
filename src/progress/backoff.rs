//! The back-off: when a thread that finds nothing to do spins, yields or sleeps. It reads no clock and calls nothing.

use std::time::Duration;

use crate::config::Settings;

/// Every number that the engine is tuned by, apart from the transports' round trips.
pub struct Tuning {
    /// The polls of a wait, or the tests of a tight loop, between two looks at the clock.
    pub polls_per_check: u32,
    /// The time and the CPU time that it takes to wake a thread. A peer gets this long and a round trip to read a packet
    /// by itself, the progress thread lingers for this long, and no sleep is shorter.
    pub wake_cost: Duration,
    /// The idle time after which a wait sleeps, and the age from which the watchdog looks at it.
    pub long_wait: Duration,
    /// The yields before a sleep. Where ranks outnumber CPUs one yield may outlast `long_wait`, and is still cheaper.
    pub yields_before_sleep: u32,
    /// The longest pause before work that nobody announces is tried again.
    pub longest_retry: Duration,
    /// From this many bytes on, a transfer that is left behind calls the progress thread after `urgent_delay`.
    pub urgent_bytes: usize,
    pub urgent_delay: Duration,
    /// After a peer has been absent once, it is woken without delay for so many requests.
    pub immediate_wakes: u8,
    /// After so many polls that have moved something, the progress thread expects more.
    pub burst: u32,
    /// How often the watchdog looks for peers that have ended.
    pub watchdog_period: Duration,
    /// A pause that ends a loop of tests.
    pub test_pause: Duration,
}

pub const TUNING: Tuning = Tuning {
    polls_per_check: 64,
    wake_cost: Duration::from_micros(20),
    long_wait: Duration::from_millis(1),
    yields_before_sleep: 32,
    longest_retry: Duration::from_millis(16),
    urgent_bytes: 512 << 10,
    urgent_delay: Duration::from_micros(100),
    immediate_wakes: 3,
    burst: 8,
    watchdog_period: Duration::from_millis(500),
    test_pause: Duration::from_secs(5),
};

/// What the settings and the machine make of the back-off.
#[derive(Clone, Copy)]
pub struct Policy {
    /// False if waits only spin.
    pub throttles: bool,
    /// Whether the host's ranks outnumber its CPUs.
    pub is_oversubscribed: bool,
    /// The empty polls of a wait before its first yield.
    pub spins: u32,
    /// The empty tests of a loop between two yields.
    pub test_spins: u32,
    /// Whether the user has set `spins`, so that no time limits them.
    has_fixed_spins: bool,
}

impl Policy {
    pub fn new(settings: &Settings, is_oversubscribed: bool) -> Self {
        let (throttles, count) = (settings.throttle, settings.throttle_count);
        let has_fixed_spins = settings.is_set("CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT");
        let (spins, test_spins) = if !throttles {
            (u32::MAX, u32::MAX)
        } else if is_oversubscribed && !has_fixed_spins {
            // A loop may do a little work with each test, which a switch of tasks for each would drown.
            (0, TUNING.polls_per_check - 1)
        } else {
            (count, count)
        };
        Self { throttles, is_oversubscribed, spins, test_spins, has_fixed_spins }
    }

    /// How long a wait spins when it polls a network. Such a poll may be a system call, and all of `spins` would then keep
    /// the CPU from another thread for over a millisecond.
    pub fn network_spin_time(&self, round_trip: Duration) -> Duration {
        if self.has_fixed_spins { Duration::MAX } else { TUNING.wake_cost + round_trip }
    }

    /// How long a peer may leave a packet unread before its progress thread is woken.
    pub fn wake_delay(&self, round_trip: Duration) -> Duration {
        // A peer that is not polling is then most likely waiting for a CPU.
        if self.is_oversubscribed { TUNING.long_wait } else { TUNING.wake_cost + round_trip }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Spin,
    Yield,
    Sleep,
}

/// How far a thread has got in slowing down since anything last moved.
#[derive(Clone, Copy)]
pub struct Backoff {
    idle_since: Duration,
    /// It spins until it has made more empty polls than this, or until it has been idle for this long.
    spins: u32,
    spin_time: Duration,
    yields: u32,
}

impl Backoff {
    /// `spin_time` is short if another thread probably needs this CPU.
    pub fn new(now: Duration, spins: u32, spin_time: Duration) -> Self {
        Self { idle_since: now, spins, spin_time, yields: 0 }
    }

    /// Makes the next empty poll yield.
    pub fn stop_spinning(&mut self) {
        self.spin_time = Duration::ZERO;
    }

    /// What to do after so many `empty_polls` in a row.
    pub fn next(&mut self, policy: &Policy, now: Duration, empty_polls: u32) -> Action {
        let idle = now - self.idle_since;
        let has_spun = empty_polls > self.spins || empty_polls > 0 && idle >= self.spin_time;
        if !has_spun || !policy.throttles {
            return Action::Spin;
        }
        if idle >= TUNING.long_wait && self.yields >= TUNING.yields_before_sleep {
            return Action::Sleep;
        }
        self.yields += 1;
        Action::Yield
    }

    pub fn yields(&self) -> u32 {
        self.yields
    }

    /// How long a sleep may last while something has to be polled. Each is as long as all before it together.
    pub fn retry_after(&self, now: Duration) -> Duration {
        (now - self.idle_since).saturating_sub(TUNING.long_wait).clamp(TUNING.wake_cost, TUNING.longest_retry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(variables: &[(&str, &str)], is_oversubscribed: bool) -> Policy {
        let variables: Vec<_> = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Policy::new(&Settings::read(&variables).unwrap(), is_oversubscribed)
    }

    /// The polls up to the first yield and up to the first sleep, if each takes `step`.
    fn stages(policy: Policy, step: Duration, spin_time: Duration) -> [Option<usize>; 2] {
        let mut backoff = Backoff::new(Duration::ZERO, policy.spins, spin_time);
        let actions: Vec<_> = (1..=200_000).map(|poll| backoff.next(&policy, step * poll, poll)).collect();
        [Action::Yield, Action::Sleep].map(|action| actions.iter().position(|&it| it == action).map(|at| at + 1))
    }

    #[test]
    fn a_wait_spins_then_yields_then_sleeps() {
        let (step, never) = (Duration::from_nanos(10), Duration::MAX);
        assert_eq!(stages(policy(&[], false), step, never), [Some(4097), Some(100_000)]);
        assert_eq!(stages(policy(&[], false), step, 200 * step), [Some(200), Some(100_000)]);
        assert_eq!(stages(policy(&[], true), TUNING.long_wait, never), [Some(1), Some(33)]);
        let counted = policy(&[("MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "9")], true);
        assert_eq!(stages(counted, step, never), [Some(10), Some(100_000)]);
        assert_eq!(stages(policy(&[("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "0")], true), step, step), [None; 2]);
    }

    #[test]
    fn a_wait_on_a_network_spins_for_a_time_unless_the_count_is_set() {
        let first_yield = |policy: Policy| {
            stages(policy, Duration::from_micros(1), policy.network_spin_time(Duration::from_micros(15)))[0]
        };
        assert_eq!(first_yield(policy(&[], false)), Some(35));
        assert_eq!(
            first_yield(policy(&[("MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "99")], false)),
            Some(100)
        );
    }

    #[test]
    fn retries_double_up_to_the_longest() {
        let (backoff, mut now) = (Backoff::new(Duration::ZERO, 0, Duration::MAX), TUNING.long_wait);
        let mut retry = || {
            let pause = backoff.retry_after(now);
            now += pause;
            pause.as_micros()
        };
        assert_eq!([retry(), retry(), retry(), retry()], [20, 20, 40, 80]);
        assert_eq!(std::iter::repeat_with(retry).nth(20), Some(16_000));
    }
}
