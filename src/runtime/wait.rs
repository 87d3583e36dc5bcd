//! Waits and tests: poll, look at the condition, back off. Neither can fail.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::cx::Cx;
use super::long_wait::LongWait;
use super::sleep::Sleep;
use super::watchdog;
use crate::os::{self, sync};
use crate::progress::{Action, Awaited, Backoff, Engine, Progress, TUNING};

impl Progress for Cx {
    #[inline(always)]
    fn engine(&mut self) -> &mut Engine {
        &mut self.endpoint().p2p.engine
    }

    #[inline(always)]
    fn wait(&mut self, awaited: impl Fn(&mut Self) -> Awaited, mut done: impl FnMut(&mut Self) -> bool) {
        if done(self) {
            return;
        }
        let engine = self.engine();
        engine.begin_wait();
        let countdown = if engine.unread.is_overdue_at_once() { 1 } else { TUNING.polls_per_check };
        let mut wait = Wait { countdown, empty: 0, spins: engine.policy.spins, has_moved: false, timed: None };
        loop {
            if self.poll() {
                wait.empty = 0;
                wait.has_moved = true;
            } else {
                wait.empty = wait.empty.saturating_add(1);
            }
            if done(self) {
                break;
            }
            wait.countdown -= 1;
            if wait.countdown == 0 || wait.empty > wait.spins || self.is_contended() {
                wait.check(self, &awaited);
            }
        }
        if let Some(timed) = &mut wait.timed {
            timed.end(self);
        }
        self.engine().end_wait();
    }

    #[inline(always)]
    fn test(&mut self, awaited: impl Fn(&mut Self) -> Awaited, mut done: impl FnMut(&mut Self) -> bool) -> bool {
        for _ in 0..TUNING.polls_per_check {
            if done(self) {
                self.engine().tests.note_success();
                return true;
            }
            if !self.poll() {
                if !self.engine().tests.try_count() {
                    check_tests(self, &awaited);
                }
                return false;
            }
        }
        done(self)
    }

    fn call_out<R: Send>(&mut self, work: impl FnOnce() -> R + Send) -> R {
        self.engine().stop_polling();
        self.hand_over();
        self.unlocked(work)
    }
}

/// What a wait counts between two looks at the clock.
struct Wait {
    /// The polls until the next check.
    countdown: u32,
    /// The empty polls in a row, and how many of them need no check.
    empty: u32,
    spins: u32,
    has_moved: bool,
    timed: Option<Timed>,
}

/// A wait that has looked at the clock.
struct Timed {
    began: Duration,
    backoff: Backoff,
    /// When it last polled other endpoints.
    looked_around: Duration,
    long: Option<LongWait>,
    /// A sleep that is prepared, and begins if one more poll finds nothing.
    sleep: Option<Sleep>,
    /// Whether the last sleep ran its time, and nothing has happened since.
    has_napped: bool,
}

impl Wait {
    #[inline(never)]
    fn check(&mut self, cx: &mut Cx, awaited: &dyn Fn(&mut Cx) -> Awaited) {
        let (now, is_new) = (os::now(), self.timed.is_none());
        let timed = self.timed.get_or_insert_with(|| Timed::new(cx, now));
        let engine = cx.engine();
        // What a network has done before the first check is this rank's own sending.
        let has_advanced =
            (engine.links.has_progressed() && !is_new) | std::mem::take(&mut engine.waiters.has_advanced);
        if has_advanced | timed.look_around(cx, now) {
            self.empty = 0;
            self.has_moved = true;
        }
        let has_moved = std::mem::take(&mut self.has_moved);
        if has_moved {
            timed.restart(cx, now);
        }
        let action = match timed.sleep.take() {
            Some(sleep) => timed.finish_sleep(cx, sleep, has_moved),
            None => timed.back_off(cx, awaited, now, self.empty, is_new),
        };
        let engine = cx.engine();
        self.spins = if action == Action::Spin { engine.policy.spins } else { 0 };
        // Other threads learn only here that their requests are done.
        let is_pressing = action == Action::Sleep || engine.waiters.has_sleepers();
        self.countdown = if is_pressing { 1 } else { TUNING.polls_per_check };
    }
}

/// A back-off that spins only for a round trip if the CPU is probably wanted. That keeps two threads that talk to each
/// other together, once both are running.
fn new_backoff(cx: &mut Cx, now: Duration) -> Backoff {
    let is_crowded = cx.engine().waiters.shares_cpu || cx.has_more_waiters_than_cpus();
    let engine = cx.engine();
    let spin_time = if is_crowded {
        engine.links.round_trip()
    } else if engine.links.has_network() {
        engine.policy.network_spin_time(engine.links.round_trip())
    } else {
        Duration::MAX
    };
    Backoff::new(now, engine.policy.spins, spin_time)
}

impl Timed {
    fn new(cx: &mut Cx, now: Duration) -> Self {
        let backoff = new_backoff(cx, now);
        Self { began: now, backoff, looked_around: now, long: None, sleep: None, has_napped: false }
    }

    fn restart(&mut self, cx: &mut Cx, now: Duration) {
        self.backoff = new_backoff(cx, now);
        self.has_napped = false;
        cx.engine().notify_sleepers();
    }

    /// Polls the endpoints that are left to this thread, once in a round trip and before a sleep. True if anything moved.
    fn look_around(&mut self, cx: &mut Cx, now: Duration) -> bool {
        if !cx.instance.is_multi_endpoint() {
            return false;
        }
        if self.sleep.is_none() && now < self.looked_around + cx.engine().links.intra_node_round_trip() {
            return false;
        }
        let has_moved = cx.poll_unattended();
        self.looked_around = os::now();
        has_moved
    }

    fn back_off(
        &mut self,
        cx: &mut Cx,
        awaited: &dyn Fn(&mut Cx) -> Awaited,
        now: Duration,
        empty_polls: u32,
        is_new: bool,
    ) -> Action {
        let engine = cx.engine();
        let is_poller = engine.waiters.claim_polling(is_new) || !engine.policy.throttles;
        let mut action = if is_poller { self.backoff.next(&engine.policy, now, empty_polls) } else { Action::Sleep };
        // To refuse hand-offs again takes an atomic operation, which a wait as short as a round trip would feel.
        // A peer's progress thread that is about to be woken would otherwise wake ours with its answer.
        let is_long = action != Action::Spin || now - self.began >= engine.links.intra_node_round_trip();
        if is_long || engine.unread.is_overdue_at_once() {
            engine.links.presence().accept_hand_offs();
        }
        if action != Action::Sleep && engine.unread.wake_overdue(&mut engine.links, &engine.policy, now) {
            // The kernel is likely to have put the peer's progress thread on this very CPU.
            self.backoff.stop_spinning();
            action = if action == Action::Spin { self.backoff.next(&engine.policy, now, 1) } else { action };
        }
        if now - self.began >= TUNING.long_wait || !cx.instance.is_running() {
            let long = self.long.get_or_insert_with(|| watchdog::register(cx, self.began));
            if action == Action::Sleep || now >= long.next_run {
                watchdog::run(cx, long, awaited, now);
            }
        }
        match action {
            Action::Spin if cx.is_contended() => cx.unlocked(sync::yield_now),
            Action::Spin => {}
            Action::Yield => yield_cpu(cx),
            Action::Sleep => {
                let awaited = awaited(cx);
                self.sleep = Some(Sleep::prepare(cx, awaited, is_poller));
            }
        }
        action
    }

    fn finish_sleep(&mut self, cx: &mut Cx, sleep: Sleep, has_moved: bool) -> Action {
        // What a thread that does not poll has come across is no reason for it to stay awake.
        if has_moved && sleep.is_pollers() {
            sleep.cancel(cx);
            return Action::Spin;
        }
        let deadline = self.long.as_ref().map_or(self.began + TUNING.long_wait, |long| watchdog::deadline(cx, long));
        self.has_napped = sleep.commit(cx, deadline, &self.backoff, self.has_napped);
        Action::Sleep
    }

    #[inline(never)]
    fn end(&mut self, cx: &mut Cx) {
        if let Some(sleep) = self.sleep.take() {
            sleep.cancel(cx);
        }
        if let Some(long) = self.long.take() {
            watchdog::unregister(cx, &long);
        }
        let engine = cx.engine();
        engine.stop_polling();
        // A peer on the same CPU gives it back soon, and a process that computes does not.
        engine.waiters.shares_cpu = matches!(self.backoff.yields(), 1 | 2) && os::now() - self.began < TUNING.long_wait;
        if engine.settings.progress_report || engine.watch.is_some() {
            engine.stats.waited += os::now() - self.began;
        }
    }
}

fn yield_cpu(cx: &mut Cx) {
    let engine = cx.engine();
    engine.stats.yields += 1;
    engine.links.attend_network();
    let is_heavy = engine.settings.heavy_yield;
    cx.unlocked(if is_heavy { os::nap } else { sync::yield_now });
}

/// What a failed test does now and then.
#[inline(never)]
fn check_tests(cx: &mut Cx, awaited: &dyn Fn(&mut Cx) -> Awaited) {
    let (now, engine) = (os::now(), cx.engine());
    engine.unread.wake_overdue(&mut engine.links, &engine.policy, now);
    let yields = engine.tests.check(&engine.policy, engine.links.intra_node_round_trip(), now);
    let since = engine.tests.waiting_since(engine.stats.traffic(), || (sync::thread_id(), os::cpu_time()));
    if now - since >= TUNING.long_wait {
        watchdog::run_for_tests(cx, since, awaited, now);
    }
    if yields {
        yield_cpu(cx);
        cx.engine().tests.resume(os::now());
    }
    if cx.instance.is_multi_endpoint() {
        cx.poll_unattended();
    }
}

impl Cx {
    fn has_more_waiters_than_cpus(&self) -> bool {
        let waiters = || self.instance.slots().filter(|(_, slot)| slot.has_waiters()).count();
        self.instance.is_multi_endpoint() && waiters() > self.setup().cpus_per_rank
    }

    /// Polls the other endpoints that this thread was the last to use, that wait for a call of the program's function, or
    /// that nobody else would poll. True if anything moved.
    fn poll_unattended(&mut self) -> bool {
        let (instance, mut has_moved) = (self.instance, false);
        if !self.is_programs() {
            return false;
        }
        for (index, slot) in instance.slots() {
            let has_calls = slot.has_calls.load(Relaxed);
            let is_deserted = !instance.has_progress_thread() && !slot.has_waiters();
            if index != self.index() && (has_calls || is_deserted || slot.lock.is_biased_to_caller()) {
                slot.has_calls.store(false, Relaxed);
                has_moved |= self.visit(index, Cx::poll_as_visitor) == Some(true);
            }
        }
        has_moved
    }
}
