//! The requests that the program has yet to complete, and their buffers.

use std::collections::BTreeMap;

use super::buffers::InFlight;
use super::findings::{Caller, error, warning};
use crate::os::ForkSafeMutex;
use crate::progress::{Progress, RequestId};
use crate::runtime::Cx;

/// An endpoint, and the number of a request there.
type Key = (usize, u32);

static ACTIVE: ForkSafeMutex<BTreeMap<Key, (Caller, Vec<InFlight>)>> = ForkSafeMutex::new(BTreeMap::new());

/// The request keeps it, so it is dropped in the call that completes that.
struct Completion(Key);

impl Drop for Completion {
    fn drop(&mut self) {
        take(self.0).into_iter().flat_map(|(_, buffers)| buffers).for_each(InFlight::complete);
    }
}

fn take(key: Key) -> Option<(Caller, Vec<InFlight>)> {
    ACTIVE.lock().remove(&key)
}

pub(super) fn add(cx: &mut Cx, id: RequestId, caller: Caller, buffers: impl IntoIterator<Item = InFlight>) {
    let key = (cx.index(), id.0);
    let mut active = ACTIVE.lock();
    if !active.contains_key(&key) {
        cx.engine().requests.keep(id, Completion(key));
    }
    active.entry(key).or_insert((caller, Vec::new())).1.extend(buffers);
}

/// The program gets a handle for this request.
#[cold]
pub fn started(cx: &mut Cx, id: RequestId) {
    if !ACTIVE.lock().contains_key(&(cx.index(), id.0)) {
        add(cx, id, Caller::of(cx), []);
    }
}

/// The program has seen that the request is complete, and keeps it.
#[cold]
pub fn seen(cx: &mut Cx, id: RequestId) {
    drop(Completion((cx.index(), id.0)));
}

/// The program may learn in other ways when it can use the buffers again.
#[cold]
pub fn freed(cx: &mut Cx, id: RequestId) {
    if let Some((caller, _)) = take((cx.index(), id.0)).filter(|(caller, _)| caller.function.contains("recv")) {
        warning(format_args!("the request of {caller} is freed, so nothing tells when its message has come"), "");
    }
}

/// Reports those that are left. Their buffers may be gone.
pub(super) fn finish() {
    let left = std::mem::take(&mut *ACTIVE.lock());
    left.into_values().for_each(|(caller, _)| error(format_args!("the request of {caller} is never completed"), ""));
}
