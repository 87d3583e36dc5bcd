//! Waiting for what a call promises to complete though it has no request for it: freed requests, and packets on their way.

use std::cell::Cell;

use rustc_hash::FxHashSet;

use super::cx::Cx;
use crate::handle::{Owner, SessionHandle};
use crate::progress::{Awaited, Need, Progress, RequestId};

/// This endpoint's communicators that belong to `session`, or to the world model if that is null. Some may have been freed.
pub fn comms_of(cx: &mut Cx, session: SessionHandle) -> FxHashSet<Owner> {
    let comms: Vec<_> = cx.endpoint().locals.all_comms().map(|entry| entry.0).collect();
    let mut objects = cx.objects();
    comms.into_iter().filter(|&comm| objects.session_of(comm) == session).map(Owner::Comm).collect()
}

/// The unfinished requests of these owners that have no handle: freed ones, buffered sends, and copies of short sends.
pub fn detached(cx: &mut Cx, owners: &FxHashSet<Owner>) -> Vec<RequestId> {
    let requests = &cx.engine().requests;
    let found = requests.unfinished().filter(|&(id, owner)| requests.is_detached(id) && owners.contains(&owner));
    found.map(|(id, _)| id).collect()
}

/// Waits until `select` finds no more unfinished requests at this endpoint.
pub fn await_all(cx: &mut Cx, select: impl Fn(&mut Cx) -> Vec<RequestId>) {
    loop {
        let selected = select(cx);
        if selected.is_empty() {
            return;
        }
        // A send that ends by being copied leaves a new request behind, which the next round finds.
        let uses: Vec<_> = selected.into_iter().map(|id| cx.engine().requests.current_use(id)).collect();
        let left = Cell::new(&uses[..]);
        let awaited = |cx: &mut Cx| match left.get().first() {
            Some(&(id, _)) if cx.engine().requests.generation(id).is_some() => Awaited::Request(id),
            _ => Awaited::Detached(1 << cx.index()),
        };
        cx.wait(awaited, |cx| {
            let over = left.get().iter().take_while(|&&it| cx.engine().requests.is_over(it)).count();
            left.set(&left.get()[over..]);
            left.get().is_empty()
        });
    }
}

/// Waits until nothing is left that only this rank can move on.
pub(super) fn finish_own_work(cx: &mut Cx) {
    cx.wait(|_| Awaited::Other, |cx| cx.engine().own_need() == Need::None);
}

/// Waits until the packets that this endpoint has sent arrive even if the process ends at once.
pub fn await_delivery(cx: &mut Cx) {
    finish_own_work(cx);
    cx.wait(|_| Awaited::Delivery, |cx| !cx.engine().links.is_delivering());
}

/// Waits for the delivery of packets to other jobs. Those within this job are known to have arrived when it ends.
pub(super) fn await_inter_job_delivery(cx: &mut Cx) {
    if cx.engine().links.has_inter_job_peers() {
        finish_own_work(cx);
        cx.wait(|_| Awaited::Delivery, |cx| !cx.engine().links.is_delivering_to_other_jobs());
    }
}
