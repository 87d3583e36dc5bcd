//! What the helper thread does for an endpoint whose threads are outside MPI, and the alarm that calls it there.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::Duration;

use super::{Engine, Need, Progress};
use crate::error::{Context, Result};
use crate::os::{self, Bell, Timer};
use crate::transport::shm::Presence;

/// How long urgent work waits for the application to come back, and other work at first and at most.
const URGENT_DELAY: Duration = Duration::from_micros(100);
const DELAY: Duration = Duration::from_millis(1);
const MAX_DOUBLINGS: u32 = 4;
/// After a burst of work, more is likely to follow within this time, and a wake-up would cost as much.
const LINGER: Duration = Duration::from_micros(20);
const BURST: u32 = 8;

/// The helper's timer. The application sets it when it leaves work behind, which costs a system call only if it is not
/// set already.
pub struct Alarm {
    /// `None` when there is no helper.
    timer: Option<Timer>,
    /// The [`Need`] that the timer is set for. Whenever it is not `None`, the timer is running or has fired.
    level: AtomicU8,
    /// How many times in a row the timer has fired for nothing.
    false_alarms: AtomicU32,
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

    fn start(&self, need: Need) {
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

/// What can be looked at without entering an endpoint.
pub struct Post {
    alarm: &'static Alarm,
    presence: &'static Presence,
    network: Option<Arc<OwnedFd>>,
    /// That of the thread that sleeps in a wait.
    bell: Arc<Bell>,
}

impl Post {
    pub fn of(engine: &Engine) -> Self {
        let network = engine.links.network.as_ref().and_then(|network| network.doorbells()).map(|[_, bell]| bell);
        Self {
            alarm: engine.alarm,
            presence: engine.links.shm.presence(),
            network,
            bell: engine.links.shm.bell.clone(),
        }
    }

    /// The timer and the network's doorbell.
    pub fn sources(&self) -> [Option<BorrowedFd<'_>>; 2] {
        [self.alarm.timer.as_ref().map(AsFd::as_fd), self.network.as_ref().map(AsFd::as_fd)]
    }

    /// Whether to call [`Self::serve`], given which of the sources are readable.
    pub fn is_due(&self, [fired, called]: [bool; 2]) -> bool {
        self.presence.is_helper_woken() || called || fired && !self.put_off()
    }

    /// Whether a thread is in a wait there.
    pub fn is_attended(&self) -> bool {
        self.presence.is_waiting()
    }

    /// Wakes the thread that sleeps in a wait there, if one does.
    pub fn rouse(&self) {
        if self.presence.is_waiting() {
            self.bell.ring(self.bell.address);
        }
    }
    /// Sets the timer again without disturbing the application, if that is in a wait and so does the work itself.
    fn put_off(&self) -> bool {
        let needless = self.presence.is_waiting() && self.alarm.level() != Need::None;
        if needless {
            self.alarm.false_alarms.store(MAX_DOUBLINGS, Relaxed);
            self.alarm.start(Need::Answer);
        }
        needless
    }

    pub fn serve(&self, cx: &mut impl Progress, fired: bool) {
        self.presence.acknowledge_wake();
        let engine = cx.engine();
        engine.tally.helper_wakeups += 1;
        // Nothing is set from here on, so that an application which comes and goes meanwhile sets what it needs.
        if let Some(timer) = self.alarm.timer.as_ref().filter(|_| fired) {
            timer.set(Duration::ZERO);
            self.alarm.level.store(Need::None as u8, SeqCst);
        }
        engine.links.arm_network();
        let (mut steps, mut last_step, mut relieved) = (0, None, false);
        loop {
            cx.engine().take_over();
            if cx.poll() || cx.engine().links.network.as_mut().is_some_and(|network| network.has_progressed()) {
                (steps, last_step) = (steps + 1, None);
            } else {
                let engine = cx.engine();
                engine.asks.chase(&mut engine.links, false);
                let now = os::now();
                let lingers = steps >= BURST && !engine.has_waiters() && !engine.is_oversubscribed();
                if !lingers || now - *last_step.get_or_insert(now) > LINGER {
                    break;
                }
            }
            // An application that waits does the rest itself. The alarm is there in case it leaves first.
            relieved = steps >= BURST && cx.engine().has_waiters();
            if relieved {
                break;
            }
            if cx.is_wanted() {
                cx.engine().by_helper = false;
                cx.unlocked(std::thread::yield_now);
            }
        }
        let chores = cx.chores();
        let engine = cx.engine();
        engine.by_helper = false;
        let unread = if relieved || engine.links.shm.is_busy() { Need::Answer } else { Need::None };
        engine.urgency = chores.max(unread).max(engine.asks.review(&mut engine.links));
        let false_alarms = &self.alarm.false_alarms;
        if steps > 0 {
            false_alarms.store(0, Relaxed);
            engine.wake_sleepers();
        } else {
            false_alarms.fetch_add(1, Relaxed);
        }
        // Work that a stopped peer holds up must not keep the helper awake.
        let stalled = false_alarms.load(Relaxed) > 8 * MAX_DOUBLINGS;
        self.alarm.set(if stalled { engine.urgency.min(Need::Answer) } else { engine.urgency });
    }
}

impl Engine {
    fn take_over(&mut self) {
        self.by_helper = true;
        self.links.attend_network();
    }
}
