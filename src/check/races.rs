//! One-sided accesses of different origins that conflict. Their target finds that out from the origins' notes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::findings::error;
use super::intervals::Intervals;
use super::notes::{self, Access, Effect, Epoch, Note};
use super::signature::{are_alike, basic};
use crate::os::ForkSafeMutex;
use crate::runtime::Cx;
use crate::transport::Rank;

/// A target remembers so many epochs, of all its windows together.
const MOST_EPOCHS: usize = 16;
/// An origin remembers so many accesses under locks.
const MOST_RECENT: usize = 1024;

/// An access under a shared lock, after which its origin has done nothing that another rank could have waited for.
pub(super) struct Recent {
    pub endpoint: usize,
    pub context: u64,
    pub target: Rank,
    pub access: Access,
}

type Accesses = Intervals<Arc<Access>>;

struct State {
    /// By the window's context and the epoch, the newest first.
    epochs: VecDeque<((u64, Epoch), Accesses)>,
    /// For each window and origin: how often that has been in the group of a post, and the number of the last such post.
    exposures: BTreeMap<(u64, usize), (u32, u32)>,
    posts: u32,
    recent: Vec<Recent>,
    /// Whether some of those are complete. The next access may then be what tells a peer so.
    is_flushed: bool,
}

static STATE: ForkSafeMutex<State> = ForkSafeMutex::new(State {
    epochs: VecDeque::new(),
    exposures: BTreeMap::new(),
    posts: 0,
    recent: Vec::new(),
    is_flushed: false,
});

/// Atomic accesses exclude each other only if they are of the same elements.
fn have_same_elements(first: &Access, second: &Access) -> bool {
    let [one, other] = [first, second].map(|access| basic(access.element));
    match (&first.runs[..], &second.runs[..]) {
        ([a], [b]) if one == other => a.start.abs_diff(b.start).is_multiple_of(one.size().max(1)),
        _ => are_alike(one, other),
    }
}

/// Whether two accesses that overlap must be ordered.
pub(super) fn conflict(first: &Access, second: &Access) -> bool {
    let writes = |it: &Access| matches!(it.effect, Effect::Writes | Effect::Updates);
    let is_atomic = |it: &Access| matches!(it.effect, Effect::ReadsAtomically | Effect::Updates);
    (writes(first) || writes(second)) && !(is_atomic(first) && is_atomic(second) && have_same_elements(first, second))
}

pub(super) fn report(first: &Access, second: &Access, at: usize) {
    let [one, other] = if first.caller <= second.caller { [first, second] } else { [second, first] };
    let what = format_args!("one-sided accesses conflict in an epoch\n  {}\n  {}", one.caller, other.caller);
    error(what, format_args!("ranks {} and {} access the window near byte {at}", one.origin, other.origin));
}

pub(super) fn posted(context: u64, origins: impl Iterator<Item = usize>) {
    let State { exposures, posts, .. } = &mut *STATE.lock();
    *posts += 1;
    for origin in origins {
        let exposure = exposures.entry((context, origin)).or_default();
        *exposure = (exposure.0 + 1, *posts);
    }
}

pub(super) fn forget_window(context: u64) {
    STATE.lock().exposures.retain(|key, _| key.0 != context);
}

/// Runs at the target.
pub(super) fn accessed(context: u64, mut epoch: Epoch, access: Access) {
    let State { epochs, exposures, .. } = &mut *STATE.lock();
    if let Epoch::Started(number) = epoch {
        let Some((_, post)) = exposures.get(&(context, access.origin)).filter(|it| it.0 == number) else { return };
        epoch = Epoch::Started(*post);
    }
    let at = epochs.iter().position(|known| known.0 == (context, epoch)).unwrap_or_else(|| {
        epochs.truncate(MOST_EPOCHS - 1);
        epochs.push_front(((context, epoch), Intervals::new()));
        0
    });
    let (known, access) = (&mut epochs[at].1, Arc::new(access));
    for run in &access.runs {
        let is_rival = |other: &&Arc<Access>| other.origin != access.origin && conflict(other, &access);
        if let Some(other) = known.overlapping(run).find(is_rival) {
            report(other, &access, run.start);
        }
        known.insert(run, access.clone());
    }
}

/// Notes an access under a lock. `recent` is `None` if that lock excludes all others.
pub(super) fn add_recent(recent: Option<Recent>) {
    let mut state = STATE.lock();
    if std::mem::take(&mut state.is_flushed) || state.recent.len() == MOST_RECENT {
        state.recent.clear();
    }
    state.recent.extend(recent);
}

pub(super) fn note_flush() {
    STATE.lock().is_flushed = true;
}

/// This rank does something that another may wait for.
pub(super) fn forget_recent() {
    STATE.lock().recent.clear();
}

/// This rank enters a collective. Nothing orders its recent accesses with those of the others that do.
pub(super) fn publish_recent(cx: &mut Cx, epoch: Epoch) {
    let (recent, here) = (std::mem::take(&mut STATE.lock().recent), cx.index());
    for Recent { context, target, access, .. } in recent.into_iter().filter(|recent| recent.endpoint == here) {
        notes::send(cx, target, &Note::Access(context, epoch, access));
    }
}
