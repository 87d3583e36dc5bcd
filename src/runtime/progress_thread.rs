//! The progress thread, which stands in at every endpoint whose threads are outside MPI.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::cx::{Cx, Mpi};
use super::instance::{Instance, Slot};
use super::status;
use crate::error::{Context, Result};
use crate::os::{self, Channels, Source, sync};
use crate::progress::{Need, Progress, TUNING};
use crate::transport::ENDPOINTS;

pub(super) fn start(instance: &'static Instance) -> Result<()> {
    instance.stops_progress_thread.store(false, Relaxed);
    // The simulator runs it on a thread of its own.
    #[cfg(test)]
    if os::simulated::kernel().is_some() {
        return Ok(());
    }
    if !instance.has_progress_thread() {
        return Ok(());
    }
    let listener = status::listen();
    let mut handle = sync::lock(&instance.progress_thread);
    let thread = os::spawn_quiet("underway", move || {
        if let Err(cause) = instance.setup().progress_cpus.apply() {
            log::warn!("the progress thread keeps the CPUs of its rank: {cause}");
        }
        os::ask_for_short_slices();
        run(instance, listener.as_ref().map(AsFd::as_fd));
    });
    *handle = Some(thread.context("cannot start the progress thread (`ulimit -u`, pids.max)")?);
    Ok(())
}

/// Makes the progress thread look at its endpoints anew.
pub(super) fn notify(instance: &Instance) {
    if let Some(first) = instance.slot(0) {
        first.notifier.notify_progress_thread();
    }
}

/// Call it from outside all endpoints.
pub(super) fn stop(instance: &Instance) {
    instance.stops_progress_thread.store(true, SeqCst);
    notify(instance);
    let handle = sync::lock(&instance.progress_thread).take();
    if let Some(thread) = handle {
        thread.join().expect("a panic ends the process");
    }
}

/// The thread's loop. `listener` is the socket of `underway status`.
pub fn run(instance: &'static Instance, listener: Option<BorrowedFd>) {
    let mpi = Mpi { instance, call: None };
    let (wake_socket, timer) = instance.setup().progress_thread.as_ref().expect("there is one");
    let count = &instance.slot(0).expect("it is open").notifier.counts.progress_thread;
    // For each endpoint: whether each of its networks is readable, and since when its visits have moved nothing.
    let mut readable = [[false; 2]; ENDPOINTS];
    let mut idle_since = [None; ENDPOINTS];
    loop {
        let key = count.prepare();
        if instance.stops_progress_thread.load(SeqCst) {
            return;
        }
        let expired = timer.take_expired(os::now());
        for (index, slot) in instance.slots() {
            if is_due(slot, expired[index], std::mem::take(&mut readable[index])) {
                visit(mpi, index, slot, expired[index], &mut idle_since[index]);
            }
        }

        let (mut networks, mut limit) = (Vec::new(), Duration::MAX);
        for (index, slot) in instance.slots() {
            for (at, source) in slot.networks().into_iter().enumerate() {
                let (descriptor, longest) = source.next_sleep(slot.deputed.load(SeqCst) > 0, os::now());
                networks.extend(descriptor.map(|descriptor| (index, at, descriptor)));
                limit = limit.min(longest);
            }
        }
        let descriptors = networks.iter().map(|network| network.2.as_fd()).chain([timer.as_fd()]).chain(listener);
        let mut sources: Vec<_> = descriptors.map(Source::readable).collect();
        count.commit(key, Channels::MAX, wake_socket, &mut sources, limit);
        for (&(index, at, _), source) in networks.iter().zip(&sources) {
            readable[index][at] = source.is_ready();
        }
        if let Some(listener) = listener
            && sources.last().is_some_and(Source::is_ready)
        {
            status::answer(mpi, listener);
        }
    }
}

fn is_due(slot: &Slot, has_expired: bool, readable: [bool; 2]) -> bool {
    let [own, inter_job] = slot.networks();
    if own.is_due(readable[0], os::now()) | inter_job.is_due(readable[1], os::now())
        || slot.notifier.presence.is_progress_requested()
    {
        return true;
    }
    // A thread that is in a call is not disturbed. It does the work itself, or sets the timer again for what is urgent.
    if has_expired && (slot.has_waiters() || slot.lock.is_held()) && slot.timer.level() != Need::None {
        slot.timer.postpone();
        return false;
    }
    has_expired
}

fn visit(mpi: Mpi, index: usize, slot: &Slot, has_expired: bool, idle_since: &mut Option<Duration>) {
    slot.notifier.presence.acknowledge_request();
    let has_calls = mpi.enter(index, |cx| {
        crate::trace::during(true, "the helper stands in", || serve(cx, has_expired, idle_since));
        Ok(cx.endpoint().p2p.has_calls())
    });
    // The program's threads may all be waiting at other endpoints.
    if has_calls.unwrap_or(false) && mpi.instance.is_multi_endpoint() {
        slot.has_calls.store(true, Relaxed);
        slot.notifier.notify_waiters(Channels::MAX);
    }
}

fn serve(cx: &mut Cx, has_expired: bool, idle_since: &mut Option<Duration>) {
    let engine = cx.engine();
    engine.stats.progress_wakeups += 1;
    // It is not set from here on, so that an application which comes and goes meanwhile sets it for what it needs.
    if has_expired {
        engine.timer.clear();
    }
    engine.links.arm();
    let (steps, is_left_to_waiter) = poll_while_useful(cx);
    let pending = cx.pending_need();
    let (now, engine) = (os::now(), cx.engine());
    engine.links.poll_backoffs().for_each(|poll_backoff| poll_backoff.note_visit(now));
    let idle = if steps > 0 {
        *idle_since = None;
        engine.notify_sleepers();
        None
    } else {
        Some(now - *idle_since.get_or_insert(now))
    };
    let has_left_some = is_left_to_waiter || engine.links.has_unread_from_others();
    let need = engine.review_needs(if has_left_some { pending.max(Need::Answer) } else { pending });
    engine.by_progress_thread = false;
    if need == Need::None {
        *idle_since = None;
    }
    engine.timer.set_after_visit(need, idle);
}

/// Returns how many polls have moved something, and whether it has left the rest to a thread of the program.
fn poll_while_useful(cx: &mut Cx) -> (u32, bool) {
    let (mut steps, mut idle_since) = (0u32, None);
    loop {
        let engine = cx.engine();
        engine.by_progress_thread = true;
        engine.links.attend_network();
        let has_moved = cx.poll() || cx.engine().links.has_progressed();
        let engine = cx.engine();
        steps = steps.saturating_add(has_moved.into());
        let is_in_burst = steps >= TUNING.burst;
        if has_moved {
            idle_since = None;
        } else {
            // Two ranks that both poll would otherwise keep waking each other's progress threads.
            if !engine.waiters.has_awake_poller() {
                engine.unread.wake_all(&mut engine.links);
            }
            // After a burst more is likely to come sooner than a wake-up would take.
            let lingers = is_in_burst && !engine.has_waiters() && !engine.is_oversubscribed();
            let now = os::now();
            if !lingers || now - *idle_since.get_or_insert(now) > TUNING.wake_cost {
                return (steps, false);
            }
        }
        // A program that takes one message after another would otherwise get the lock once for each.
        if is_in_burst && (engine.has_waiters() || cx.is_contended()) {
            return (steps, true);
        }
        if cx.is_contended() {
            cx.engine().by_progress_thread = false;
            cx.unlocked(sync::yield_now);
        }
    }
}
