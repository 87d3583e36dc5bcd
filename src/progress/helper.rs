//! What the helper thread does for an endpoint whose threads are outside MPI.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::alarm::{Alarm, MAX_DOUBLINGS};
use super::{Engine, Need, Progress};
use crate::os::{self, Bell};
use crate::transport::shm::Presence;
use crate::transport::{Links, Lookout};

/// After a burst of work, more is likely to follow within this time, and a wake-up would cost as much.
const LINGER: Duration = Duration::from_micros(20);
const BURST: u32 = 8;

#[derive(Clone)]
struct Networks {
    doorbells: [Option<Arc<OwnedFd>>; 2],
    /// The first one's.
    lookout: Option<Arc<Lookout>>,
}

impl Networks {
    fn of(links: &Links) -> Self {
        Self { doorbells: links.doorbells(true), lookout: links.lookout() }
    }
}

/// What can be looked at without entering an endpoint.
pub struct Post {
    alarm: &'static Alarm,
    presence: &'static Presence,
    networks: Mutex<Networks>,
    /// That of the thread that sleeps in a wait.
    bell: Arc<Bell>,
}

impl Post {
    pub fn of(engine: &Engine) -> Self {
        let (networks, shm) = (Networks::of(&engine.links).into(), &engine.links.shm);
        Self { alarm: engine.alarm, presence: shm.presence(), networks, bell: shm.bell.clone() }
    }

    /// Call it when a network has been opened, and then wake the helper.
    pub fn listen_to(&self, links: &Links) {
        *self.networks.lock().unwrap_or_else(PoisonError::into_inner) = Networks::of(links);
    }

    pub fn timer(&self) -> Option<BorrowedFd<'_>> {
        self.alarm.timer.as_ref().map(AsFd::as_fd)
    }

    fn networks(&self) -> Networks {
        self.networks.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Those to listen to, and for how long at most.
    pub fn doorbells(&self) -> ([Option<Arc<OwnedFd>>; 2], Option<Duration>) {
        let Networks { doorbells: [home, abroad], lookout } = self.networks();
        let (listens, limit) = lookout.map(|lookout| lookout.next_sleep(os::now())).unzip();
        ([home.filter(|_| listens != Some(false)), abroad], limit)
    }

    /// Whether to call [`Self::serve`], given whether the timer and each doorbell are readable.
    pub fn is_due(&self, [fired, home, abroad]: [bool; 3]) -> bool {
        let home = self.networks().lookout.map_or(home, |lookout| lookout.is_due(home, os::now()));
        self.presence.is_helper_woken() || home || abroad || fired && !self.put_off()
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
        engine.links.shm.look_closely();
        let (mut steps, mut last_step, mut relieved) = (0, None, false);
        loop {
            cx.engine().take_over();
            if cx.poll() || cx.engine().links.has_progressed() {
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
        engine.links.lookout().inspect(|lookout| lookout.note_visit(os::now()));
        let unread = if relieved || engine.links.shm.is_busy() { Need::Answer } else { Need::None };
        engine.urgency = engine.need_on_leaving(chores.max(unread));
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
