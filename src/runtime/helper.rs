//! The helper thread, which stands in at every endpoint whose threads are outside MPI.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use super::cx::Mpi;
use super::instance::{Instance, Slot};
use super::status;
use crate::error::{Context, Result};
use crate::os::{self, Bell};
use crate::p2p::Messaging;

pub(super) fn start(instance: &'static Instance) -> Result<()> {
    instance.dismisses_helper.store(false, Relaxed);
    let Some(bell) = &instance.setup().helper_bell else { return Ok(()) };
    let (mpi, listener) = (Mpi { instance, call: None }, status::listen());
    let mut helper = instance.helper.lock().unwrap_or_else(PoisonError::into_inner);
    let thread = os::spawn_quiet("underway", move || {
        if let Err(cause) = instance.setup().helper_cpus.apply() {
            log::warn!("the helper keeps the CPUs of its rank: {cause}");
        }
        os::ask_for_short_slices();
        while take_turn(mpi, bell, listener.as_ref().map(AsFd::as_fd)) {}
    });
    *helper = Some(thread.context("cannot start the helper thread (`ulimit -u`, pids.max)")?);
    Ok(())
}

/// Sleeps until there is something to do, and does it. False once the helper is to end.
fn take_turn(mpi: Mpi, bell: &Bell, listener: Option<BorrowedFd>) -> bool {
    let slots: Vec<_> = mpi.instance.slots().collect();
    let (doorbells, limits): (Vec<_>, Vec<_>) = slots.iter().map(|(_, slot)| slot.post.doorbells()).unzip();
    let posts = slots.iter().zip(&doorbells).flat_map(|((_, slot), [home, abroad])| {
        [slot.post.timer(), home.as_ref().map(AsFd::as_fd), abroad.as_ref().map(AsFd::as_fd)]
    });
    let sources: Vec<_> = [Some(bell.as_fd()), listener].into_iter().chain(posts).collect();
    let ready = os::await_readable(&sources, limits.into_iter().flatten().min());
    let ([rung, asked], ready) = ([ready[0], ready[1]], ready[2..].as_chunks().0);
    if rung {
        bell.silence();
    }
    if mpi.instance.dismisses_helper.load(Relaxed) {
        return false;
    }
    if let Some(listener) = listener.filter(|_| asked) {
        status::answer(mpi, listener);
    }
    // An endpoint that has been opened during the sleep may have been rung for.
    for (index, slot) in mpi.instance.slots() {
        let ready = slots.iter().position(|slot| slot.0 == index).map_or([false; 3], |at| ready[at]);
        if slot.post.is_due(ready) {
            serve(mpi, index, slot, ready[0]);
        }
    }
    true
}

fn serve(mpi: Mpi, index: usize, slot: &Slot, fired: bool) {
    let has_calls = mpi.enter(index, |cx| {
        crate::trace::during(true, "the helper stands in", || slot.post.serve(cx, fired));
        Ok(cx.p2p().has_calls())
    });
    // The program's threads may all be waiting at other endpoints.
    if has_calls.unwrap_or(false) && mpi.instance.is_spread() {
        slot.has_calls.store(true, Relaxed);
        mpi.instance.slots().for_each(|(_, slot)| slot.post.rouse());
    }
}

/// One visit of the helper, made by a simulated rank that has no such thread.
#[cfg(test)]
pub fn stand_in(instance: &'static Instance) {
    instance.slots().for_each(|(index, slot)| serve(Mpi { instance, call: None }, index, slot, true));
}

/// Makes the helper look at its endpoints anew.
pub(super) fn wake(instance: &Instance) {
    instance.setup().helper_bell.iter().for_each(|bell| bell.ring(bell.address));
}

/// Call it from outside all endpoints.
pub(super) fn stop(instance: &Instance) {
    instance.dismisses_helper.store(true, Relaxed);
    wake(instance);
    let helper = instance.helper.lock().unwrap_or_else(PoisonError::into_inner).take();
    helper.into_iter().for_each(|thread| thread.join().expect("a panic ends the process"));
}
