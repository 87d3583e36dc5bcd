//! The timer that calls the helper to an endpoint.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::Duration;

use super::asks::Need;
use crate::error::{Context, Result};
use crate::os::{self, Timer};

/// How long urgent work waits for the application to come back, and other work at first and at most.
const URGENT_DELAY: Duration = Duration::from_micros(100);
const DELAY: Duration = Duration::from_millis(1);
pub(super) const MAX_DOUBLINGS: u32 = 4;

/// The helper's timer. The application sets it when it leaves work behind, which costs a system call only if it is not
/// set already.
pub struct Alarm {
    /// `None` when there is no helper.
    pub(super) timer: Option<Timer>,
    /// The [`Need`] that the timer is set for. Whenever it is not `None`, the timer is running or has fired.
    pub(super) level: AtomicU8,
    /// How many times in a row the timer has fired for nothing.
    pub(super) false_alarms: AtomicU32,
}

impl Alarm {
    pub fn new(with_helper: bool) -> Result<&'static Self> {
        let timer = with_helper.then(Timer::new).transpose().context("cannot make the helper's timer")?;
        let level = AtomicU8::new(if with_helper { Need::None as u8 } else { u8::MAX });
        Ok(os::keep(Self { timer, level, false_alarms: 0.into() }))
    }

    #[inline(always)]
    pub(super) fn level(&self) -> Need {
        match self.level.load(Relaxed) {
            0 => Need::None,
            1 => Need::Delivery,
            2 => Need::Answer,
            _ => Need::Urgent,
        }
    }

    /// Makes sure that the helper looks in time for `need`.
    pub(super) fn set(&self, need: Need) {
        if need > self.level() {
            self.start(need);
        }
    }

    pub(super) fn start(&self, need: Need) {
        let Some(timer) = &self.timer else { return };
        self.level.store(need.max(Need::Answer) as u8, SeqCst);
        let doublings = self.false_alarms.load(Relaxed).min(MAX_DOUBLINGS);
        timer.set(if need == Need::Urgent { URGENT_DELAY } else { DELAY * (1 << doublings) });
    }

    /// The application has come back to wait, so nothing is urgent for the helper.
    #[inline(always)]
    pub(super) fn relax(&self) {
        if self.level.load(Relaxed) == Need::Urgent as u8 {
            self.false_alarms.store(MAX_DOUBLINGS, Relaxed);
            self.start(Need::Answer);
        }
    }

    pub(super) fn clear(&self) {
        if let Some(timer) = self.timer.as_ref().filter(|_| self.level() != Need::None) {
            timer.set(Duration::ZERO);
            self.level.store(Need::None as u8, SeqCst);
        }
    }
}
