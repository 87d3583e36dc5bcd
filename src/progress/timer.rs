//! The timer that calls the progress thread to an endpoint whose threads have left work behind.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::backoff::TUNING;
use super::unread::Need;
use crate::error::{Context, Result};
use crate::os::{self, Timer, sync};
use crate::transport::ENDPOINTS;

/// The one kernel timer of a rank. It is set for the earliest of its endpoints' deadlines.
pub struct SharedTimer {
    timer: Timer,
    deadlines: Mutex<[Option<Duration>; ENDPOINTS]>,
}

impl SharedTimer {
    pub fn new() -> Result<Arc<Self>> {
        let timer = Timer::new().context("cannot make the progress thread's timer")?;
        Ok(Arc::new(Self { timer, deadlines: Mutex::default() }))
    }

    fn update(&self, now: Duration, change: impl FnOnce(&mut [Option<Duration>; ENDPOINTS])) {
        let mut deadlines = sync::lock(&self.deadlines);
        let before = deadlines.iter().flatten().min().copied();
        change(&mut deadlines);
        let earliest = deadlines.iter().flatten().min().copied();
        if earliest != before {
            let delay = earliest.map(|deadline| deadline.saturating_sub(now).max(Duration::from_nanos(1)));
            self.timer.set(delay.unwrap_or(Duration::ZERO));
        }
    }

    /// For each endpoint, whether its deadline has passed. Those deadlines are removed.
    pub fn take_expired(&self, now: Duration) -> [bool; ENDPOINTS] {
        let mut expired = [false; ENDPOINTS];
        self.update(now, |deadlines| expired = deadlines.each_mut().map(|it| it.take_if(|it| *it <= now).is_some()));
        expired
    }
}

impl AsFd for SharedTimer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.timer.as_fd()
    }
}

/// One endpoint's deadline. To set it costs a system call only if it is not set for that need already.
pub struct ProgressTimer {
    /// `None` if there is no progress thread.
    shared: Option<Arc<SharedTimer>>,
    endpoint: usize,
    /// The [`Need`] that it is set for. Whenever that is not `None`, it is running or has expired.
    level: AtomicU8,
    /// The microseconds that work which is not urgent waits. They double with each visit that finds nothing to do.
    delay: AtomicU32,
}

impl ProgressTimer {
    pub fn new(shared: Option<Arc<SharedTimer>>, endpoint: usize) -> Arc<Self> {
        // With no progress thread, it acts as if it were set for every need.
        let level = if shared.is_some() { Need::None as u8 } else { u8::MAX };
        Arc::new(Self { shared, endpoint, level: level.into(), delay: (TUNING.long_wait.as_micros() as u32).into() })
    }

    #[inline(always)]
    pub fn level(&self) -> Need {
        match self.level.load(Relaxed) {
            0 => Need::None,
            1 => Need::Delivery,
            2 => Need::Answer,
            _ => Need::Urgent,
        }
    }

    fn delay(&self) -> Duration {
        Duration::from_micros(self.delay.load(Relaxed).into())
    }

    fn set_delay(&self, delay: Duration) {
        self.delay.store(delay.min(TUNING.longest_retry).as_micros() as u32, Relaxed);
    }

    /// Makes sure that the progress thread looks in time for `need`.
    pub fn set(&self, need: Need) {
        if need > self.level() {
            self.start(need);
        }
    }

    fn start(&self, need: Need) {
        let Some(shared) = &self.shared else { return };
        self.level.store(need.max(Need::Answer) as u8, SeqCst);
        let (now, delay) = (os::now(), if need == Need::Urgent { TUNING.urgent_delay } else { self.delay() });
        shared.update(now, |deadlines| deadlines[self.endpoint] = Some(now + delay));
    }

    /// Sets it for as late as possible, since a thread is in a wait and does the work itself.
    pub fn postpone(&self) {
        self.set_delay(TUNING.longest_retry);
        self.start(Need::Answer);
    }

    #[inline(always)]
    pub fn is_urgent(&self) -> bool {
        self.level.load(Relaxed) == Need::Urgent as u8
    }

    pub fn clear(&self) {
        if let Some(shared) = &self.shared
            && self.level() != Need::None
        {
            shared.update(os::now(), |deadlines| deadlines[self.endpoint] = None);
            self.level.store(Need::None as u8, SeqCst);
        }
    }

    /// Sets it for what a visit of the progress thread has left. `idle` is how long the visits have moved nothing, if
    /// this one has not.
    pub fn set_after_visit(&self, need: Need, idle: Option<Duration>) {
        self.set_delay(if idle.is_some() { 2 * self.delay() } else { TUNING.long_wait });
        // Work that a stopped peer holds up must not keep the progress thread awake.
        self.set(if idle > Some(TUNING.longest_retry) { need.min(Need::Answer) } else { need });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoints_share_one_timer_and_keep_their_own_deadlines() {
        let (shared, start) = (SharedTimer::new().unwrap(), Duration::from_secs(1));
        let [urgent, patient, cleared] = [0, 1, 2].map(|index| ProgressTimer::new(Some(shared.clone()), index));
        let expired = |after| shared.take_expired(start + after)[..3].to_vec();
        os::set_virtual_time(start);
        patient.set(Need::Delivery);
        urgent.set(Need::Urgent);
        cleared.set(Need::Urgent);
        cleared.clear();
        assert_eq!([&urgent, &patient, &cleared].map(|it| it.level()), [Need::Urgent, Need::Answer, Need::None]);
        assert_eq!(expired(TUNING.urgent_delay), [true, false, false]);
        assert_eq!(expired(TUNING.long_wait), [false, true, false]);
        assert!(urgent.is_urgent() && !patient.is_urgent());
        urgent.postpone();
        patient.clear();
        patient.set_after_visit(Need::Urgent, Some(2 * TUNING.longest_retry));
        assert_eq!(expired(2 * TUNING.long_wait), [false, true, false]);
        assert_eq!(expired(TUNING.longest_retry), [true, false, false]);
    }
}
