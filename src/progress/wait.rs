//! What an application thread does in a wait or a test: poll, then yield, then sleep.

use std::os::fd::AsFd;
use std::time::Duration;

use super::waiting::TESTS_PER_CHECK;
use super::{Awaited, Engine, Need};
use crate::bootstrap;
use crate::error::Result;
use crate::os::{self, sync};

/// The polls between two looks at the clock, while spinning.
const POLLS_PER_CHECK: u32 = 64;
/// A poll of a network is a system call, so that fewer fill the time.
const NETWORK_POLLS: u32 = 16;
const CHASE_EVERY: Duration = Duration::from_micros(7);
/// Where ranks outnumber CPUs, a peer that is not in a wait is most likely waiting for a CPU.
const CHASE_EVERY_OVERSUBSCRIBED: Duration = Duration::from_micros(700);
/// A wait sleeps after this much idle time and this many yields. Waking takes about 30 us.
const SLEEP_AFTER: (Duration, u32) = (Duration::from_millis(1), 32);
/// While something has to be watched, sleeps start at the first length and double up to the second.
const NAPS: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(4));
/// Work that a peer holds up is then tried again after this part of the idle time, up to the longest sleep.
/// Otherwise the ranks that wait for an overloaded one would take its CPU.
const RETRIES: (u32, Duration) = (64, Duration::from_millis(64));
/// A wait asks whether its peers have finalized after the first time, and then at intervals that grow to the second.
const INQUIRIES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(16));

/// From then on, the two atomic operations of a vigil add nothing to a wait that could be noticed.
const VIGIL_AFTER: Duration = Duration::from_micros(2);

/// Threads that take turns on a CPU spin only for a round trip. That keeps a pair together once both are running.
const SPINS_AMONG_THREADS: u32 = 192;

/// A peer on the same CPU gives it back within this time, and a process that computes does not.
const BRIEF_TURN: Duration = Duration::from_micros(300);

/// The most polls of one test.
const TEST_STEPS: u32 = 256;
/// Tests that follow each other this closely are a loop that waits.
const TIGHT_GAP: Duration = Duration::from_micros(1);

/// How often a wait looks after the endpoints that nobody else attends.
const ATTEND_EVERY: Duration = Duration::from_micros(4);

/// An endpoint as a thread holds it. The layer that owns all state implements it.
pub trait Progress: Sized {
    fn engine(&mut self) -> &mut Engine;

    /// Handles a packet, or a few of a burst, and gives all other work a turn. Tells whether anything moved.
    fn poll(&mut self) -> bool;

    /// What the protocols' own unfinished work needs.
    fn chores(&mut self) -> Need;

    /// Whether `MPI_Finalize` has yet to end.
    fn is_open(&self) -> bool;

    /// Leaves this endpoint to poll those that are left to this thread, and tells whether anything moved there.
    /// `None`, without leaving, if there are none.
    fn attend_others(&mut self) -> Option<bool>;

    /// Whether there are other endpoints, and no helper to stand in there.
    fn others_are_helpless(&self) -> bool;

    /// Whether more of this rank's threads are waiting than it has CPUs.
    fn has_too_many_waiters(&self) -> bool;

    /// Whether another thread waits for the endpoint.
    fn is_wanted(&self) -> bool;

    /// Runs `work` with the endpoint free for other threads, and for `work` itself to call. What is not `Send` stays inside.
    fn unlocked<R: Send>(&mut self, work: impl FnOnce() -> R + Send) -> R;

    /// As [`Self::unlocked`], for work that may take long, during which the helper must stand in.
    fn call_out<R: Send>(&mut self, work: impl FnOnce() -> R + Send) -> R;

    /// The MPI function that is running.
    fn call(&self) -> &'static str;

    /// Notes that a wait has become long, or with `None`, that it is over.
    fn note_long_wait(&mut self, awaited: Awaited, since: Option<Duration>);

    /// Does what the protocols put off until a wait is long, and tells whether there was any such thing.
    fn relieve(&mut self) -> bool;

    /// Fails if a wait that began at `since` can never end. With `inquire`, it asks the peers that it depends on.
    fn check_peers(&mut self, awaited: Awaited, since: Duration, inquire: bool) -> Result<()>;

    /// Says what this rank waits for.
    fn describe(&mut self) -> String;

    /// Polls until `done`, which packets or other threads of this rank bring about.
    #[inline(always)]
    fn wait(&mut self, done: impl FnMut(&mut Self) -> bool) -> Result<()> {
        wait(self, Awaited::Other, false, done)
    }

    #[inline(always)]
    fn wait_for(&mut self, awaited: Awaited, done: impl FnMut(&mut Self) -> bool) -> Result<()> {
        wait(self, awaited, false, done)
    }

    /// As [`Self::wait`], for a condition in shared memory, which rings no doorbell.
    #[inline(always)]
    fn watch(&mut self, done: impl FnMut(&mut Self) -> bool) -> Result<()> {
        wait(self, Awaited::Other, true, done)
    }

    #[inline(always)]
    fn wait_or_watch(&mut self, watching: bool, done: impl FnMut(&mut Self) -> bool) -> Result<()> {
        wait(self, Awaited::Other, watching, done)
    }

    /// A test of the program's, which may be one of a loop that waits.
    #[inline(always)]
    fn test_for(&mut self, awaited: Awaited, done: impl FnMut(&mut Self) -> bool) -> Result<bool> {
        let done = self.test(done);
        if !done && self.engine().waiting.streak.count() {
            check_streak(self, awaited)?;
        }
        Ok(done)
    }

    /// Polls until nothing moves, but at most so many times. Tells whether anything has.
    fn drain(&mut self, polls: usize) -> bool {
        (0..polls).take_while(|_| self.poll()).count() > 0
    }

    /// Polls until `done` or until nothing moves, and never sleeps.
    #[inline(always)]
    fn test(&mut self, mut done: impl FnMut(&mut Self) -> bool) -> bool {
        for step in 0..TEST_STEPS {
            if done(self) {
                self.engine().waiting.empty_tests = 0;
                return true;
            }
            if !self.poll() {
                let waiting = &mut self.engine().waiting;
                waiting.empty_tests = if step == 0 { waiting.empty_tests.wrapping_add(1) } else { 1 };
                if waiting.is_time_to_check(waiting.empty_tests) {
                    back_off(self);
                }
                return false;
            }
        }
        done(self)
    }
}

#[inline(always)]
fn wait<H: Progress>(cx: &mut H, awaited: Awaited, watching: bool, mut done: impl FnMut(&mut H) -> bool) -> Result<()> {
    if done(cx) {
        return Ok(());
    }
    let spins = cx.engine().begin_wait();
    let polls = if cx.engine().asks.is_hasty() { POLLS_PER_CHECK } else { 0 };
    let mut pace = Pace { awaited, watching, polls, spins, ..Pace::default() };
    let result = loop {
        if cx.poll() {
            (pace.empty, pace.moved_since_check) = (0, true);
        } else {
            pace.empty = pace.empty.saturating_add(1);
        }
        if done(cx) {
            break Ok(());
        }
        pace.polls += 1;
        if (pace.polls >= POLLS_PER_CHECK || pace.empty > pace.spins || cx.is_wanted())
            && let Err(error) = pace.check(cx)
        {
            break Err(error);
        }
    };
    if pace.began.is_some() {
        pace.end(cx);
    }
    cx.engine().end_wait();
    result
}

/// How far one wait has got in slowing down.
#[derive(Default)]
struct Pace {
    awaited: Awaited,
    watching: bool,
    /// The polls since the last check, and the empty ones in a row.
    polls: u32,
    empty: u32,
    /// The empty polls before the first yield.
    spins: u32,
    moved_since_check: bool,
    began: Option<Duration>,
    idle_since: Duration,
    yields: u32,
    sleeps: u32,
    noted: bool,
    keeps_vigil: bool,
    /// How long the wait had lasted when it last asked its peers.
    inquired: Duration,
    reported: bool,
}

impl Pace {
    #[inline(never)]
    fn check(&mut self, cx: &mut impl Progress) -> Result<()> {
        ensure!(cx.is_open(), Other, "MPI_Finalize was called while it waited");
        let Engine { settings, waiting, .. } = cx.engine();
        if self.began.is_none() && settings.throttle && (waiting.shares_cpu || cx.has_too_many_waiters()) {
            self.spins = self.spins.min(SPINS_AMONG_THREADS);
        }
        let (now, engine) = (os::now(), cx.engine());
        if !self.keeps_vigil && self.began.is_some_and(|began| now - began >= VIGIL_AFTER) {
            self.keeps_vigil = true;
            engine.links.shm.presence().begin_vigil();
        }
        let is_poller = engine.waiting.followers.claim(self.began.is_none()) || !engine.settings.throttle;
        let progressed = engine.links.has_progressed();
        if self.moved_since_check || progressed || self.began.is_none() {
            (self.idle_since, self.yields, self.sleeps) = (now, 0, 0);
            engine.wake_sleepers();
        }
        // What has progressed before the first check is this rank's own sending.
        if progressed && self.began.is_some() {
            self.empty = 0;
        } else if engine.chase_patiently(now) {
            // The kernel is likely to have put the peer's helper on this very CPU.
            self.empty = self.empty.max(self.spins.saturating_add(1));
        }
        self.polls = if engine.links.has_network() { POLLS_PER_CHECK - NETWORK_POLLS } else { 0 };
        if !engine.waiting.followers.is_empty() {
            self.polls = POLLS_PER_CHECK;
        }
        self.moved_since_check = false;
        let (began, settings) = (*self.began.get_or_insert(now), engine.settings);
        let idle = self.empty > self.spins;
        let long_idle = settings.throttle && now - self.idle_since >= SLEEP_AFTER.0;
        let mut limit = None;
        if now - began >= SLEEP_AFTER.0 {
            limit = Some(self.attend_long_wait(cx, began, now - began)?);
            if cx.relieve() {
                return Ok(());
            }
        }
        // After any of these, the wait must look again before it sleeps, for other threads have been inside.
        if !is_poller {
            self.follow(cx, limit.unwrap_or(SLEEP_AFTER.0));
        } else if let Some(moved) = attend_others(cx, now) {
            if moved {
                (self.empty, self.moved_since_check) = (0, true);
            }
        } else if idle && long_idle && self.yields >= SLEEP_AFTER.1 {
            self.sleep(cx, limit, now - self.idle_since);
        } else if idle {
            self.yields += 1;
            yield_now(cx);
        } else if cx.is_wanted() {
            cx.unlocked(std::thread::yield_now);
        }
        Ok(())
    }

    /// Returns how long the wait may sleep.
    fn attend_long_wait(&mut self, cx: &mut impl Progress, began: Duration, lasted: Duration) -> Result<Duration> {
        if !std::mem::replace(&mut self.noted, true) {
            cx.note_long_wait(self.awaited, Some(began));
        }
        crate::trace::note_waiting();
        let next_inquiry = |last: Duration| last + last.clamp(INQUIRIES.0, INQUIRIES.1);
        let inquire = lasted >= next_inquiry(self.inquired);
        if inquire {
            self.inquired = lasted;
        }
        cx.check_peers(self.awaited, began, inquire)?;
        Ok(enforce_timeout(cx, lasted, &mut self.reported)?.min(next_inquiry(self.inquired) - lasted))
    }

    fn nap(&self) -> Duration {
        NAPS.1.min(NAPS.0 * (1 << self.sleeps.min(16)))
    }

    fn retry_after(&self, idle: Duration) -> Duration {
        let nap = self.nap();
        if nap < NAPS.1 { nap } else { (idle / RETRIES.0).clamp(nap, RETRIES.1) }
    }

    /// Sleeps while another thread polls, until this wait may be over or that thread has left.
    fn follow(&mut self, cx: &mut impl Progress, limit: Duration) {
        let (limit, engine) = (if self.watching { limit.min(self.nap()) } else { limit }, cx.engine());
        let follower = engine.waiting.followers.add(self.awaited);
        engine.waiting.has_sleepers = true;
        (self.sleeps, engine.tally.sleeps) = (self.sleeps + 1, engine.tally.sleeps + 1);
        cx.unlocked(|| follower.sleep(limit));
        cx.engine().waiting.followers.remove(&follower);
    }

    fn sleep(&mut self, cx: &mut impl Progress, limit: Option<Duration>, idle: Duration) {
        let (chores, watching) = (cx.chores(), self.watching || cx.others_are_helpless());
        let engine = cx.engine();
        engine.asks.chase(&mut engine.links, false);
        let nap = if watching || engine.waiting.bell_taken { self.nap() } else { self.retry_after(idle) };
        let calm = !watching && self.sleeps > 0 && chores == Need::None && engine.asks.is_empty();
        self.sleeps += 1;
        engine.tally.sleeps += 1;
        if engine.waiting.bell_taken {
            // The last poller has yet to wake up, or a signal handler has interrupted it.
            return cx.unlocked(|| std::thread::sleep(nap));
        }
        let presence = engine.links.shm.presence();
        let calm = presence.set_asleep(true) && calm;
        engine.links.shm.look_closely();
        let networks = engine.links.doorbells(false);
        engine.links.arm_network();
        if cx.poll() {
            (self.empty, self.moved_since_check) = (0, true);
            presence.set_asleep(false);
            return;
        }
        let engine = cx.engine();
        if calm {
            engine.alarm.clear();
        }
        (engine.waiting.bell_taken, engine.waiting.bell_rung, engine.waiting.has_sleepers) = (true, false, true);
        let (bell, round) = (engine.links.shm.bell.clone(), engine.links.lookout().map(|lookout| lookout.round()));
        cx.unlocked(|| {
            let [home, abroad] = networks.each_ref().map(|bell| bell.as_ref().map(AsFd::as_fd));
            let sources = [Some(bell.as_fd()), home, abroad];
            let ready =
                os::await_readable(&sources, [limit, round, (!calm).then_some(nap)].into_iter().flatten().min());
            if ready[0] {
                bell.silence();
            }
            if ready.contains(&true) {
                presence.set_asleep(false);
            }
        });
        let engine = cx.engine();
        engine.waiting.bell_taken = false;
        engine.links.arm_network();
    }

    #[inline(never)]
    fn end(&self, cx: &mut impl Progress) {
        if self.noted {
            cx.note_long_wait(self.awaited, None);
        }
        let engine = cx.engine();
        // Another poll could undo what the wait has found, so the helper gets what is unread.
        let shm = &engine.links.shm;
        if self.keeps_vigil && shm.presence().end_vigil() && (shm.is_busy() || !shm.is_empty()) {
            engine.alarm.set(Need::Urgent);
        }
        engine.stop_polling();
        let was_brief = |began| os::now() - began < BRIEF_TURN;
        engine.waiting.shares_cpu = (1..=2).contains(&self.yields) && self.began.is_some_and(was_brief);
        if let Some(began) = self.began.filter(|_| engine.settings.progress_report || engine.watch.is_some()) {
            engine.tally.waited += os::now() - began;
        }
    }
}

/// Reports a wait that has lasted too long, and later fails it. Returns the time until it next does either.
fn enforce_timeout(cx: &mut impl Progress, lasted: Duration, reported: &mut bool) -> Result<Duration> {
    let seconds = cx.engine().settings.progress_timeout;
    let timeout = Duration::from_secs(seconds.into());
    if seconds == 0 {
        return Ok(Duration::MAX);
    }
    if lasted >= timeout && !std::mem::replace(reported, true) {
        bootstrap::say(cx.describe());
        // That has let other threads in, so the wait must look again before it sleeps.
        return Ok(Duration::ZERO);
    }
    ensure!(lasted < 2 * timeout, Other, "no end after twice MPIR_CVAR_PROGRESS_TIMEOUT={seconds} seconds");
    Ok(if *reported { 2 * timeout } else { timeout } - lasted)
}

#[inline(never)]
fn check_streak(cx: &mut impl Progress, awaited: Awaited) -> Result<()> {
    let (now, call, engine) = (os::now(), cx.call(), cx.engine());
    let streak = &mut engine.waiting.streak;
    let lasted = streak.lasted(now, engine.tally.traffic(), || (sync::thread_id(), os::cpu_time()));
    (streak.call, streak.awaited) = (call, awaited);
    if lasted < SLEEP_AFTER.0 {
        return Ok(());
    }
    let mut reported = streak.reported;
    cx.relieve();
    let verdict = enforce_timeout(cx, lasted, &mut reported);
    let streak = &mut cx.engine().waiting.streak;
    streak.reported = reported;
    verdict.map(drop).inspect_err(|_| streak.restart(now))
}

/// See [`Progress::attend_others`]. `None` also if it is not yet time.
fn attend_others(cx: &mut impl Progress, now: Duration) -> Option<bool> {
    (now.saturating_sub(cx.engine().waiting.attended) >= ATTEND_EVERY).then_some(())?;
    let moved = cx.attend_others();
    cx.engine().waiting.attended = if moved.is_some() { os::now() } else { now };
    moved
}

fn yield_now(cx: &mut impl Progress) {
    let engine = cx.engine();
    engine.tally.yields += 1;
    engine.links.attend_network();
    let heavy = engine.settings.heavy_yield;
    cx.unlocked(if heavy { os::nap } else { std::thread::yield_now });
}

/// Yields now and then in a loop that does nothing but test. A test between two pieces of
/// computation keeps its CPU.
#[inline(never)]
fn back_off(cx: &mut impl Progress) {
    let (now, engine) = (os::now(), cx.engine());
    engine.chase_patiently(now);
    let waiting = &mut engine.waiting;
    let spins = if engine.links.has_network() { waiting.spins } else { waiting.test_spins };
    let is_tight = now - std::mem::replace(&mut waiting.tested, now) < TIGHT_GAP * waiting.tests_per_check;
    let is_far = is_tight && spins.saturating_sub(waiting.empty_tests) >= TESTS_PER_CHECK.1;
    waiting.tests_per_check = if is_far { TESTS_PER_CHECK.1 } else { TESTS_PER_CHECK.0 };
    if is_tight && waiting.empty_tests >= spins {
        waiting.empty_tests = 0;
        yield_now(cx);
        cx.engine().waiting.tested = os::now();
    }
    attend_others(cx, now);
}

impl Engine {
    /// Returns the empty polls before the first yield.
    #[inline(always)]
    fn begin_wait(&mut self) -> u32 {
        self.waiting.threads += 1;
        self.links.shm.presence().set_waiting(true);
        self.alarm.relax();
        self.waiting.spins
    }

    #[inline(always)]
    fn end_wait(&mut self) {
        self.waiting.threads -= 1;
        self.links.shm.presence().set_waiting(self.waiting.threads > 0);
    }

    #[inline(always)]
    pub fn has_waiters(&self) -> bool {
        self.waiting.threads > 0
    }

    /// The loop of tests that this rank is in: its last call, what that was for, and when the loop began.
    pub fn test_loop(&self) -> Option<(&'static str, Awaited, Duration)> {
        let streak = &self.waiting.streak;
        streak.ongoing(self.tally.traffic()).map(|since| (streak.call, streak.awaited, since))
    }

    /// Counts a test that finds no packet, unless one may have come or it is time to look at the clock.
    #[inline(always)]
    pub fn try_empty_test(&mut self) -> Option<()> {
        let count = self.waiting.empty_tests.wrapping_add(1);
        (!self.waiting.is_time_to_check(count) && !self.links.has_network() && self.links.shm.is_empty())
            .then_some(())?;
        self.waiting.empty_tests = count;
        self.waiting.streak.count();
        Some(())
    }

    /// Tells whether it has woken a helper.
    fn chase_patiently(&mut self, now: Duration) -> bool {
        let due = now - self.waiting.chased
            >= if self.waiting.oversubscribed { CHASE_EVERY_OVERSUBSCRIBED } else { CHASE_EVERY };
        if due {
            self.waiting.chased = now;
        }
        due && self.asks.chase(&mut self.links, true)
    }
}

#[test]
fn retries_grow_rare_only_in_a_long_wait() {
    let after = |sleeps, idle| Pace { sleeps, ..Pace::default() }.retry_after(Duration::from_millis(idle)).as_micros();
    assert_eq!([after(0, 640), after(9, 200), after(99, 640), after(99, 60_000)], [50, 4000, 10_000, 64_000]);
}
