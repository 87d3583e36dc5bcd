//! When the progress thread polls a network that has no separate wake-up descriptor for it.
//!
//! Every packet makes such a network's descriptor readable, also one that the application is about to read. A progress
//! thread that kept watching it would take a core for each of them. So it backs off exponentially whenever it finds
//! that the application has been polling.

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The progress thread's first back-off. Each further one is twice as long.
const MIN_PAUSE: Duration = Duration::from_micros(50);
/// The progress thread's longest back-off.
const MAX_PAUSE: Duration = Duration::from_millis(2);

/// The longest sleep on an armed descriptor, which may still miss an event, as `fi_cxi(7)` warns.
const MAX_ARMED_SLEEP: Duration = Duration::from_millis(100);
/// The longest sleep without an armed descriptor.
const MAX_UNARMED_SLEEP: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct PollBackoff {
    is_armed: AtomicBool,
    is_polled: AtomicBool,
    /// Whether a transfer is under way, which a network that announces nothing moves only while it is polled.
    is_transferring: AtomicBool,
    watch: Mutex<Watch>,
}

#[derive(Default)]
struct Watch {
    next_look: Duration,
    /// The current back-off. Zero while the progress thread watches the descriptor.
    pause: Duration,
}

impl PollBackoff {
    pub fn is_armed(&self) -> bool {
        self.is_armed.load(Relaxed)
    }

    pub fn set_armed(&self, is_armed: bool) {
        self.is_armed.store(is_armed, Relaxed);
    }

    /// The longest that any thread may sleep.
    pub fn round(&self) -> Duration {
        if self.is_armed() {
            MAX_ARMED_SLEEP
        } else if self.is_transferring.load(Relaxed) {
            MIN_PAUSE
        } else {
            MAX_UNARMED_SLEEP
        }
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub fn note_poll(&self, is_transferring: bool) {
        self.is_transferring.store(is_transferring, Relaxed);
        self.is_polled.store(true, Relaxed);
    }

    /// Whether the progress thread watches the descriptor, and how long it may sleep.
    pub fn next_sleep(&self, now: Duration) -> (bool, Duration) {
        let watch = self.watch();
        (watch.pause.is_zero(), watch.next_look.saturating_sub(now))
    }

    /// Whether the progress thread must poll. It backs off instead if the application has polled.
    pub fn is_due(&self, is_readable: bool, now: Duration) -> bool {
        let mut watch = self.watch();
        if !is_readable && now < watch.next_look {
            return false;
        }
        let was_polled = self.is_polled.swap(false, Relaxed);
        if was_polled {
            watch.pause = (2 * watch.pause).clamp(MIN_PAUSE, MAX_PAUSE);
            watch.next_look = now + watch.pause;
        }
        !was_polled
    }

    /// Records that the progress thread has armed the descriptor and polled.
    pub fn note_visit(&self, now: Duration) {
        self.is_polled.store(false, Relaxed);
        *self.watch() = Watch { next_look: now + self.round(), pause: Duration::ZERO };
    }
}

/// What the progress thread listens to for one network.
#[derive(Clone, Default)]
pub struct ProgressSource {
    pub(super) wake_fds: Option<[Arc<OwnedFd>; 2]>,
    pub(super) poll_backoff: Option<Arc<PollBackoff>>,
}

impl ProgressSource {
    /// The descriptor to sleep on, and for how long at most. With `for_waiter` it stands in for a sleeping waiter.
    pub fn next_sleep(self, for_waiter: bool, now: Duration) -> (Option<Arc<OwnedFd>>, Duration) {
        let (listens, limit) = self.poll_backoff.map_or((true, Duration::MAX), |it| it.next_sleep(now));
        let descriptor = self.wake_fds.map(|[waiters, own]| if for_waiter { waiters } else { own });
        (descriptor.filter(|_| listens), limit)
    }

    /// Whether the progress thread must poll.
    pub fn is_due(&self, is_readable: bool, now: Duration) -> bool {
        self.poll_backoff.as_ref().map_or(is_readable, |poll_backoff| poll_backoff.is_due(is_readable, now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_progress_thread_backs_off_while_the_application_polls() {
        let (poll_backoff, mut now) = (PollBackoff::default(), Duration::ZERO);
        poll_backoff.set_armed(true);
        poll_backoff.note_visit(now);
        assert_eq!((poll_backoff.is_due(false, now), poll_backoff.next_sleep(now)), (false, (true, MAX_ARMED_SLEEP)));
        for micros in [50, 100, 200, 400, 800, 1600, 2000, 2000] {
            poll_backoff.note_poll(false);
            assert!(!poll_backoff.is_due(micros == 50, now));
            assert_eq!(poll_backoff.next_sleep(now), (false, Duration::from_micros(micros)));
            now += Duration::from_micros(micros);
        }
        assert!(poll_backoff.is_due(false, now));
        poll_backoff.note_visit(now);
        assert!(poll_backoff.next_sleep(now).0 && poll_backoff.is_due(true, now));
    }

    #[test]
    fn a_network_that_announces_nothing_is_polled_often_during_a_transfer() {
        let poll_backoff = PollBackoff::default();
        assert_eq!(poll_backoff.round(), MAX_UNARMED_SLEEP);
        poll_backoff.note_poll(true);
        assert_eq!(poll_backoff.round(), MIN_PAUSE);
    }
}
