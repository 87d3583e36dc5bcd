//! The thread that acts for a rank which is outside MPI. It sleeps until a peer rings or its alarm goes off.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Engine, Need, Progress};
use crate::error::{Context, Result};
use crate::os::{self, Bell, CpuMask, Timer};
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
    parts: Option<(Timer, Bell)>,
    /// The [`Need`] that the timer is set for. Whenever it is not `None`, the timer is running or has fired.
    level: AtomicU8,
    /// How many times in a row the timer has fired for nothing.
    false_alarms: AtomicU32,
    stopped: AtomicBool,
}

impl Alarm {
    pub fn new(with_helper: bool) -> Result<&'static Self> {
        let parts = with_helper.then(|| Ok::<_, std::io::Error>((Timer::new()?, Bell::new()?)));
        let parts = parts.transpose().context("cannot make the helper's doorbell")?;
        let level = AtomicU8::new(if with_helper { Need::None as u8 } else { u8::MAX });
        Ok(os::keep(Self { parts, level, false_alarms: 0.into(), stopped: false.into() }))
    }

    pub fn bell(&self) -> Option<&Bell> {
        self.parts.as_ref().map(|(_, bell)| bell)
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
        let Some((timer, _)) = &self.parts else { return };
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
        if let Some((timer, _)) = self.parts.as_ref().filter(|_| self.level() != Need::None) {
            timer.set(Duration::ZERO);
            self.level.store(Need::None as u8, SeqCst);
        }
    }
}

pub struct Helper(JoinHandle<()>, &'static Alarm);

/// What the helper can look at without entering the library.
struct Post {
    alarm: &'static Alarm,
    presence: &'static Presence,
    network: Option<Arc<OwnedFd>>,
    /// Readable when somebody outside the job asks what this rank is doing.
    inquiries: Option<Arc<OwnedFd>>,
}

impl Helper {
    /// `visit` enters the library for the helper, and `answer` serves `inquiries`. `None` if the alarm has no helper.
    pub fn start<H: Progress + 'static>(
        engine: &Engine,
        cpus: CpuMask,
        visit: fn() -> H,
        (inquiries, answer): (Option<Arc<OwnedFd>>, fn(&OwnedFd)),
    ) -> Result<Option<Self>> {
        let (alarm, presence) = (engine.alarm, engine.links.shm.presence());
        let Some((timer, bell)) = &alarm.parts else { return Ok(None) };
        let network = engine.links.network.as_ref().and_then(|network| network.doorbells()).map(|[_, bell]| bell);
        let post = Post { alarm, presence, network, inquiries };
        let thread = os::spawn_quiet("underway", move || {
            if let Err(cause) = cpus.apply() {
                log::warn!("the helper keeps the CPUs of its rank: {cause}");
            }
            os::ask_for_short_slices();
            loop {
                let [network, inquiries] = [&post.network, &post.inquiries].map(|fd| fd.as_ref().map(AsFd::as_fd));
                let ready = os::await_readable([Some(bell.as_fd()), Some(timer.as_fd()), network, inquiries], None);
                if alarm.stopped.load(SeqCst) {
                    return;
                }
                let [rung, fired, called, asked] = ready;
                if let Some(inquiries) = post.inquiries.as_ref().filter(|_| asked) {
                    answer(inquiries);
                }
                if rung {
                    bell.silence();
                }
                if rung || called || fired && !post.put_off() {
                    post.serve(&mut visit(), timer, fired);
                }
            }
        });
        Ok(Some(Self(thread.context("cannot start the helper thread (`ulimit -u`, pids.max)")?, alarm)))
    }

    /// Call it from outside the library's lock.
    pub fn stop(self) {
        self.1.stopped.store(true, SeqCst);
        self.1.parts.iter().for_each(|(_, bell)| bell.ring(bell.address));
        self.0.join().expect("a panic ends the process");
    }
}

impl Post {
    /// Sets the timer again without disturbing the application, if that is in a wait and so does the work itself.
    fn put_off(&self) -> bool {
        let needless = self.presence.is_waiting() && self.alarm.level() != Need::None;
        if needless {
            self.alarm.false_alarms.store(MAX_DOUBLINGS, Relaxed);
            self.alarm.start(Need::Answer);
        }
        needless
    }

    fn serve(&self, cx: &mut impl Progress, timer: &Timer, fired: bool) {
        self.presence.acknowledge_wake();
        let engine = cx.engine();
        engine.tally.helper_wakeups += 1;
        // Nothing is set from here on, so that an application which comes and goes meanwhile sets what it needs.
        if fired {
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
