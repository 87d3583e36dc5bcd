//! One-sided operations at their origin: their types, their buffers, and their epochs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::buffers::{self, InFlight, MOST_RUNS, Use};
use super::findings::{Caller, error};
use super::intervals::Intervals;
use super::messages;
use super::notes::{self, Access, Effect, Epoch, Note};
use super::races::{self, Recent};
use super::signature::Signature;
use crate::error::Result;
use crate::model::{Basic, Builtin, Datatype, Group};
use crate::os::ForkSafeMutex;
use crate::progress::{Progress, RequestId};
use crate::rma::{Action, Location, OneSided, WindowId};
use crate::runtime::Cx;

/// An operation waits for its result while fewer buffers than this are in flight with its target.
const MOST_AWAITED: usize = 16;

/// The operations on one target that are not complete.
#[derive(Default)]
struct Outstanding {
    buffers: Vec<InFlight>,
    /// Those without a result, and those with one. Only the latter are complete once they are so at the origin.
    accesses: [Intervals<Arc<Access>>; 2],
}

#[derive(Default)]
struct Window {
    targets: BTreeMap<usize, Outstanding>,
    fences: u32,
    /// How many access epochs each target has been in, and whether one is open.
    starts: BTreeMap<usize, u32>,
    is_started: bool,
    /// The targets that are locked. `None` stands for all.
    shared: BTreeSet<Option<usize>>,
    exclusive: BTreeSet<usize>,
}

/// By their contexts.
static WINDOWS: ForkSafeMutex<BTreeMap<u64, Window>> = ForkSafeMutex::new(BTreeMap::new());

/// A call that synchronizes a window. `None` stands for all targets.
pub enum Sync<'a> {
    Fence,
    Post(&'a Group),
    Start(&'a Group),
    Complete,
    Lock {
        target: Option<usize>,
        is_exclusive: bool,
    },
    Unlock(Option<usize>),
    Flush {
        target: Option<usize>,
        is_local: bool,
    },
    /// `MPI_Win_sync`, after which a peer may see a store.
    Memory,
    Free,
}

/// Call it before the window is synchronized.
#[inline(always)]
pub fn synchronize(cx: &mut Cx, id: WindowId, sync: Sync) {
    if cx.engine().is_checked() {
        note_sync(cx, id, sync);
    }
}

#[cold]
fn note_sync(cx: &mut Cx, id: WindowId, sync: Sync) {
    let comm = cx.window(id).comm.clone();
    let ranks = |group: &Group| group.iter().filter_map(|peer| comm.group().rank_of(peer)).collect::<Vec<_>>();
    if matches!(sync, Sync::Free) && buffers::has_returned(cx.window(id).own().addresses()) {
        error(format_args!("the memory of the window of {} is in a function that has returned", Caller::of(cx)), "");
    }
    messages::forget_choice();
    match sync {
        Sync::Free => races::publish_recent(cx, Epoch::Before(comm.context(), u32::MAX)),
        Sync::Lock { .. } => {}
        Sync::Unlock(_) | Sync::Flush { .. } => races::note_flush(),
        _ => races::forget_recent(),
    }
    let mut windows = WINDOWS.lock();
    let window = windows.entry(comm.context()).or_default();
    match sync {
        Sync::Fence => {
            window.fences += 1;
            window.complete(None, false);
        }
        Sync::Post(group) => races::posted(comm.context(), ranks(group).into_iter()),
        Sync::Start(group) => {
            window.is_started = true;
            ranks(group).into_iter().for_each(|rank| *window.starts.entry(rank).or_default() += 1);
        }
        Sync::Complete => {
            window.is_started = false;
            window.complete(None, false);
        }
        Sync::Lock { target: Some(target), is_exclusive: true } => _ = window.exclusive.insert(target),
        Sync::Lock { target, .. } => _ = window.shared.insert(target),
        Sync::Unlock(target) => {
            window.shared.remove(&target);
            window.exclusive.retain(|&rank| Some(rank) != target);
            window.complete(target, false);
        }
        Sync::Flush { target, is_local } => window.complete(target, is_local),
        Sync::Memory => {}
        Sync::Free => {
            windows.remove(&comm.context());
            races::forget_window(comm.context());
        }
    }
}

impl Window {
    fn complete(&mut self, target: Option<usize>, is_local: bool) {
        let ranks = target.map_or(0..=usize::MAX, |rank| rank..=rank);
        for (_, Outstanding { buffers, accesses }) in self.targets.range_mut(ranks.clone()) {
            buffers.drain(..).for_each(InFlight::complete);
            accesses[1] = Intervals::new();
        }
        if !is_local {
            self.targets.retain(|rank, _| !ranks.contains(rank));
        }
    }
}

/// Compares the datatype of `len` bytes at the origin with the target's.
#[cold]
pub fn compare_types(cx: &Cx, origin: &Datatype, target: &Datatype, len: usize) {
    let [origin, target] = [origin, target].map(|datatype| Signature::of(datatype).runs());
    if let Some((at, origin, target)) = origin.difference(&target, len) {
        let what = format_args!("the data of {} is {origin} at the origin and {target} at the target", Caller::of(cx));
        error(what, format_args!("at byte {at}"));
    }
}

fn outstanding(context: u64, rank: usize) -> usize {
    WINDOWS.lock().get(&context).and_then(|window| window.targets.get(&rank)).map_or(0, |it| it.buffers.len())
}

/// Starts an operation. One with a request may end at any time, so only its start is checked.
#[cold]
pub fn operate(
    cx: &mut Cx,
    id: WindowId,
    location: &Location,
    action: Action,
    request: Option<RequestId>,
) -> Result<()> {
    let has_request = request.is_some();
    let (Some(rank), caller) = (location.rank, Caller::of(cx)) else {
        return location.operate(cx, id, action, request);
    };
    let (effect, data, result) = match action {
        Action::Put(data) => (Effect::Writes, Some(data), None),
        Action::Get(result) => (Effect::Reads, None, Some(result)),
        Action::Accumulate { op: Builtin::NoOp, result, .. } => (Effect::ReadsAtomically, None, result),
        Action::Accumulate { data, result, .. } => (Effect::Updates, Some(data), result),
        Action::Swap { result, .. } => (Effect::Updates, None, Some(result)),
    };
    let len = result.or(data).map_or(0, |buffer| buffer.len());
    let data = data.map(|data| InFlight::begin(caller, data, Use::Read));
    let result = result.map(|result| InFlight::begin(caller, result, Use::Write));
    let has_result = result.is_some();
    let context = cx.window(id).comm.context();
    let is_done = has_result && !has_request && outstanding(context, rank) < MOST_AWAITED;
    if is_done {
        // Any MPI may complete it at once. The result can then be watched.
        cx.run_request(|cx, request| location.operate(cx, id, action, Some(request)))?;
    } else {
        location.operate(cx, id, action, request)?;
    }
    messages::forget_choice();
    let (endpoint, own) = (cx.index(), cx.window(id));
    let Some(unit) = own.targets().known(rank).map(|target| target.unit).filter(|_| len > 0) else { return Ok(()) };
    let (peer, element) = (own.comm.group().peer(rank), location.datatype.uniform().unwrap_or(Basic::Byte) as u8);
    let (base, mut runs) = ((location.displacement as usize).wrapping_mul(unit), Vec::new());
    location.datatype.runs(0, len, |at, len| {
        if runs.len() < MOST_RUNS {
            runs.push(base.wrapping_add_signed(at)..base.wrapping_add_signed(at).saturating_add(len));
        }
    });
    let access = Arc::new(Access { caller: caller.to_string(), origin: own.comm.rank(), effect, element, runs });

    let mut windows = WINDOWS.lock();
    let window = windows.entry(context).or_default();
    let Outstanding { buffers, accesses } = window.targets.entry(rank).or_default();
    for run in &access.runs {
        let rival =
            accesses.iter().flat_map(|known| known.overlapping(run)).find(|other| races::conflict(other, &access));
        if let Some(other) = rival {
            races::report(other, &access, run.start);
        }
        if !(has_request && has_result) {
            accesses[usize::from(has_result)].insert(run, access.clone());
        }
    }
    if !has_request {
        buffers.extend(data.map(InFlight::sealed));
        buffers.extend(result.map(|result| if is_done { result.sealed() } else { result }));
    }
    let (access, is_shared) =
        (Access::clone(&access), window.shared.contains(&None) || window.shared.contains(&Some(rank)));
    if is_shared || window.exclusive.contains(&rank) {
        if has_request {
            races::note_flush();
        }
        races::add_recent(is_shared.then_some(Recent { endpoint, context, target: peer, access }));
        return Ok(());
    }
    let started = window.starts.get(&rank).filter(|_| window.is_started);
    let epoch = started.map_or(Epoch::Fenced(window.fences), |&number| Epoch::Started(number));
    drop(windows);
    notes::send(cx, peer, &Note::Access(context, epoch, access));
    Ok(())
}
