//! The watchdog: what is done about a wait that has become long. It never ends a wait itself. It fails the operation.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::cx::Cx;
use super::dependencies::{self, Fate};
use super::long_wait::{LongWait, Note};
use super::operations::{self, Operation};
use super::{deadlock, departures, status};
use crate::bootstrap;
use crate::diagnosis::CallSite;
use crate::error::Error;
use crate::os::sync;
use crate::progress::{Awaited, Progress, TUNING};

/// After how many times `MPIR_CVAR_PROGRESS_TIMEOUT` a wait is reported, its operation is failed, and the job is ended.
const REPORT: u32 = 1;
const FAIL: u32 = 2;
const ABORT: u32 = 4;
/// How long a checked program's short sends wait for their receives. By then a deadlock is proved, if it can be.
const WITHHELD: Duration = Duration::from_secs(10);

fn start(cx: &mut Cx, began: Duration) -> (Note, LongWait) {
    let site = if cx.is_programs() { CallSite::here() } else { CallSite::default() };
    let note = Note { thread: sync::thread_id(), call: cx.call_name(), site, since: began, probe: None };
    let endings = cx.instance.endings.load(Relaxed);
    // What it waits for may have been doomed from the start.
    let next_inquiry = if cx.endpoint().p2p.engine.has_faults { began } else { began + TUNING.watchdog_period };
    (note, LongWait { began, next_inquiry, endings, withholds_until: began + WITHHELD, ..LongWait::default() })
}

fn is_of(note: &Note, wait: &LongWait) -> bool {
    note.thread == sync::thread_id() && note.since == wait.began
}

pub(super) fn register(cx: &mut Cx, began: Duration) -> LongWait {
    let (note, wait) = start(cx, began);
    cx.endpoint().watched.waits.push(note);
    wait
}

pub(super) fn unregister(cx: &mut Cx, wait: &LongWait) {
    cx.endpoint().watched.waits.retain(|note| !is_of(note, wait));
    if wait.is_old {
        sync::lock(&cx.instance.detector).end_wait();
    }
}

/// When a wait that sleeps must next call [`run`].
pub(super) fn deadline(cx: &Cx, wait: &LongWait) -> Duration {
    let timeouts =
        cx.setup().settings.timeout().into_iter().flat_map(|it| [REPORT, FAIL, ABORT].map(|times| it * times));
    let ran = wait.next_run.saturating_sub(TUNING.long_wait);
    timeouts.map(|after| wait.began + after).filter(|&due| due > ran).fold(wait.next_inquiry, Duration::min)
}

/// Runs for a wait, which then looks at its condition again before it sleeps.
pub(super) fn run(cx: &mut Cx, wait: &mut LongWait, awaited: &dyn Fn(&mut Cx) -> Awaited, now: Duration) {
    let awaited = awaited(cx);
    let is_due = now >= wait.next_inquiry && now - wait.began >= TUNING.watchdog_period;
    let site = (is_due && !wait.is_old && cx.is_programs()).then(CallSite::in_source);
    wait.is_old |= is_due;
    if let Some(note) = cx.endpoint().watched.waits.iter_mut().find(|note| is_of(note, wait)) {
        note.probe = operations::probe(&awaited);
        note.site = site.unwrap_or(note.site);
    }
    crate::trace::note_waiting();
    wait.next_run = now + TUNING.long_wait;
    if !cx.instance.is_running() {
        let error = error!(Other, "MPI_Finalize was called while it waited");
        departures::fail_transfers(cx, &error);
        fail_awaited(cx, &awaited, &error);
        wait.next_inquiry = now + TUNING.watchdog_period;
        return;
    }
    spill(cx, &awaited, now >= wait.withholds_until);
    fail_hopeless(cx, wait, &awaited, now, true);
    if wait.is_old {
        deadlock::run(cx, wait, &awaited, now, is_due);
    }
    // The other ranks count on one that has begun to finalize, so that cannot be withdrawn.
    if let Some(error) = enforce_timeout(cx, wait, now)
        && !cx.instance.is_finalizing.load(Relaxed)
    {
        fail_awaited(cx, &awaited, &error);
    }
}

/// Runs for a loop of tests that has been a wait `since` then. Such a loop may give up, so a peer that has finalized is
/// no error.
pub(super) fn run_for_tests(cx: &mut Cx, since: Duration, awaited: &dyn Fn(&mut Cx) -> Awaited, now: Duration) {
    let known = &cx.endpoint().watched.test_loop;
    if known.as_ref().is_some_and(|(_, wait)| now < wait.next_run) {
        return;
    }
    let awaited = awaited(cx);
    // A loop of flushes waits for no operation.
    if matches!(awaited, Awaited::Other) {
        return;
    }
    let known = cx.endpoint().watched.test_loop.take().filter(|(_, wait)| wait.began == since);
    let (note, mut wait) = known.unwrap_or_else(|| start(cx, since));
    let is_other_call = note.call != cx.call_name();
    let site = if is_other_call { CallSite::here() } else { note.site };
    let note = Note { call: cx.call_name(), site, probe: operations::probe(&awaited), ..note };
    wait.next_run = now + TUNING.long_wait;
    spill(cx, &awaited, now >= wait.withholds_until);
    fail_hopeless(cx, &mut wait, &awaited, now, false);
    // A report finds the loop here.
    cx.endpoint().watched.test_loop = Some((note, wait.clone()));
    if let Some(error) = enforce_timeout(cx, &mut wait, now) {
        fail_awaited(cx, &awaited, &error);
        cx.engine().tests.restart();
    }
    cx.endpoint().watched.test_loop = Some((note, wait));
}

/// Completes the short sends that lack only credit.
fn spill(cx: &mut Cx, awaited: &Awaited, ends_withholding: bool) {
    for index in operations::endpoints(cx, awaited).iter() {
        cx.visit(index, |cx| {
            let p2p = &mut cx.endpoint().p2p;
            if ends_withholding && p2p.has_withheld() {
                p2p.is_withholding = false;
            }
            if !p2p.has_withheld() && p2p.spill() {
                cx.engine().notify_sleepers();
            }
        });
    }
}

/// Reports a wait that has lasted too long. Returns its error once it is to fail.
fn enforce_timeout(cx: &mut Cx, wait: &mut LongWait, now: Duration) -> Option<Error> {
    let (timeout, lasted) = (cx.setup().settings.timeout()?, now - wait.began);
    if lasted >= REPORT * timeout && !std::mem::replace(&mut wait.is_reported, true) {
        bootstrap::report(&status::describe(cx));
    }
    if lasted < FAIL * timeout {
        return None;
    }
    let error = cx.setup().settings.timeout_error();
    if std::mem::replace(&mut wait.has_failed, true) && lasted >= ABORT * timeout {
        let call = cx.call_name();
        bootstrap::abort(
            1,
            format_args!("{call}{} fails: {error}, and what it waits for cannot be withdrawn", CallSite::in_source()),
        );
    }
    Some(error)
}

/// Fails as little as it takes to end the wait: one operation, and all those that have no handle.
fn fail_awaited(cx: &mut Cx, awaited: &Awaited, error: &Error) {
    let mut has_failed_one = false;
    for index in operations::endpoints(cx, awaited).iter() {
        cx.visit(index, |cx| {
            let mut failing = operations::list(cx, awaited);
            failing.retain(|operation| operation.is_detached() || !std::mem::replace(&mut has_failed_one, true));
            operations::fail_all(cx, &failing, error);
        });
    }
}

/// Fails the operations that depend on peers which have ended.
fn fail_hopeless(cx: &mut Cx, wait: &mut LongWait, awaited: &Awaited, now: Duration, blocks: bool) {
    let endings = cx.instance.endings.load(Relaxed);
    if now < wait.next_inquiry && endings == wait.endings {
        return;
    }
    wait.next_inquiry = now + TUNING.watchdog_period;
    wait.endings = endings;
    let may_ask = blocks && now - wait.began >= TUNING.watchdog_period;
    let (mut has_acted, mut has_hope) = (false, !blocks);
    let mut hopeless: Option<(usize, Operation, Error)> = None;
    for index in operations::endpoints(cx, awaited).iter() {
        cx.visit(index, |cx| {
            has_acted |= departures::look(cx);
            let all = operations::list(cx, awaited);
            let (fates, peers) = dependencies::fates(cx, &all, wait.began);
            let (mut doomed, mut cause) = (Vec::new(), None);
            for (operation, fate) in all.into_iter().zip(fates) {
                match fate {
                    Fate::Open => has_hope = true,
                    Fate::Hopeless(error) => drop(hopeless.get_or_insert((index, operation, error))),
                    Fate::Doomed(error) => {
                        doomed.push(operation);
                        cause.get_or_insert(error);
                    }
                }
            }
            if let Some(error) = cause {
                operations::fail_all(cx, &doomed, &error);
                has_acted = true;
            }
            for peer in peers.into_iter().filter(|&peer| may_ask && wait.asked.insert((index, peer))) {
                departures::ask(cx, peer);
            }
        });
    }
    // While another of the awaited operations may end, the program may yet cancel this one.
    if let Some((index, operation, error)) = hopeless.filter(|_| !has_hope && !has_acted) {
        cx.visit(index, |cx| operation.fail(cx, &error));
    }
}
