//! Completion: waiting for requests, and testing them. The requests of one call may belong to several endpoints.

use std::cell::Cell;

use super::buffered;
use super::lookup::{Routed, foreign};
use super::requests::{self, special};
use crate::error::{Class, Error, Result};
use crate::handle::{Given, Request};
use crate::objects::Special;
use crate::progress::{Awaited, Outcome, Progress, RequestId};
use crate::runtime::{Cx, EndpointSet, Instance, faults};

/// An array with more requests is not searched from its start each time, nor after every poll.
const LONG: usize = 64;

thread_local! {
    /// The index of the request that this thread's last search through a long array found to be done.
    static LAST_DONE: Cell<usize> = const { Cell::new(0) };
}

/// Where a face puts the outcome of a request.
pub trait Status: Copy {
    /// Reports a request that has succeeded, with only the origin and length of its message.
    fn report_success(self, received: (Option<(i32, i32)>, usize));

    /// Reports any outcome, and returns its error. `None` is for a request that is not active.
    fn report(self, outcome: Option<Outcome>) -> Result<()>;
}

/// A face's array of requests.
pub trait RequestList: Copy {
    fn count(self) -> usize;

    fn request(self, index: usize) -> impl Given<Request>;

    fn replace(self, index: usize, request: Request);
}

/// The errors of a call that completes several requests, by the index of their status.
pub type Failures = Vec<(usize, Error)>;

/// What a call does about requests that are pending, and with those that are done.
#[derive(Clone, Copy, PartialEq)]
pub enum CompletionMode {
    Wait,
    Test,
    /// As a test, but no request is ended.
    Look,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Null, or persistent and not started.
    Inactive,
    Pending,
    Done,
}

/// The indices of an array of `count` requests, in the order in which to search it.
#[inline(always)]
fn search_order(count: usize) -> impl Iterator<Item = usize> + Clone {
    let start = if count > LONG { LAST_DONE.get() % count } else { 0 };
    (start..count).chain(0..start)
}

/// The endpoint for a call on `requests`.
#[inline(always)]
pub fn endpoint_of(instance: &Instance, requests: impl RequestList) -> usize {
    if !instance.is_multi_endpoint() {
        return 0;
    }
    let mut handles = search_order(requests.count()).map(|index| requests.request(index).handle());
    handles.find(|it| it.endpoint().is_some()).unwrap_or(Request::NULL).endpoint_in(instance)
}

/// What a wait for any of the requests is for.
fn awaited(list: impl RequestList) -> Awaited {
    let handles = (0..list.count()).map(|index| list.request(index).handle());
    Awaited::Handles(handles.filter(|handle| handle.endpoint().is_some()).collect())
}

/// Whether a request is done, or a death keeps it from being waited for.
#[inline(always)]
fn is_over(cx: &mut Cx, id: RequestId) -> bool {
    cx.engine().requests.is_done(id) || cx.engine().has_faults && faults::is_interrupted(cx, id)
}

#[inline(always)]
fn state(cx: &mut Cx, request: impl Given<Request>) -> Result<State> {
    match cx.ordinary(request.handle()) {
        Some(id) => Ok(if is_over(cx, id) { State::Done } else { State::Pending }),
        None if request.handle() == Request::COMPLETE => Ok(State::Done),
        None if request.handle() == Request::NULL => Ok(State::Inactive),
        None => rare_state(cx, request),
    }
}

#[inline(never)]
fn rare_state(cx: &mut Cx, request: impl Given<Request>) -> Result<State> {
    if let Some(index) = foreign(cx, request.handle()) {
        let look = |cx: &mut Cx| {
            cx.poll_as_visitor();
            state(cx, request)
        };
        return cx.visit(index, look).unwrap_or_else(|| Err(error!(Other, "MPI_Finalize was called while it waited")));
    }
    let is_done = match special(cx, request)? {
        &mut Special::Persistent(_, active) => return state(cx, active),
        Special::Generalized(it) if it.is_complete || it.failure.is_some() => true,
        Special::Generalized(it) if it.functions.needs_polling() => {
            let functions = it.functions.clone();
            cx.call_out(|| functions.poll())?;
            // Record a change, or searches would skip this request as unchanged.
            cx.engine().requests.note_change();
            requests::generalized(cx, request)?.is_complete
        }
        Special::Generalized(_) => false,
        Special::Flush(sends) => {
            let sends = sends.clone();
            cx.engine().requests.note_change();
            buffered::poll_flush(cx, &sends)
        }
        Special::Message(..) => unreachable!("not a request"),
    };
    Ok(if is_done { State::Done } else { State::Pending })
}

/// Frees a request of the engine's that is done.
#[inline(always)]
fn take(cx: &mut Cx, id: RequestId, status: impl Status) -> Result<()> {
    let Some(received) = cx.engine().requests.try_take(id) else {
        return status.report(Some(outcome_of(cx, id, false)));
    };
    status.report_success(received);
    Ok(())
}

/// The outcome of a request that is done. An error goes to the handler of the object that the request belongs to.
#[inline(never)]
fn outcome_of(cx: &mut Cx, id: RequestId, keep: bool) -> Outcome {
    if keep && cx.engine().is_checked() {
        crate::check::requests::seen(cx, id);
    }
    let requests = &mut cx.engine().requests;
    let (owner, outcome) = (requests.owner(id), if keep { requests.outcome(id).clone() } else { requests.take(id) });
    Outcome { error: outcome.error.map(|error| error.of(owner)), ..outcome }
}

/// Waits for the request of a blocking call.
#[inline(never)]
pub fn finish(cx: &mut Cx, id: RequestId, status: impl Status) -> Result<()> {
    cx.await_request(id);
    take(cx, id, status)
}

/// What a request that is not pending becomes, and its outcome. It is ended unless `keep`.
fn conclude_rare(cx: &mut Cx, request: Request, keep: bool) -> Result<(Request, Option<Outcome>)> {
    if let Some(index) = foreign(cx, request) {
        return cx.elsewhere(index, |cx| conclude_rare(cx, request, keep));
    }
    let active = if let Some(&mut Special::Persistent(_, active)) = cx.special(request) { active } else { request };
    if let Some(id) = cx.ordinary(active).filter(|&id| !cx.engine().requests.is_done(id)) {
        let owner = cx.engine().requests.owner(id);
        let error = error!(ProcFailedPending, "it waits for any rank, and one has died").of(owner);
        return Ok((request, Some(Outcome { error: Some(error), ..Outcome::default() })));
    }
    let outcome = match (cx.ordinary(request), cx.special(request)) {
        (Some(id), _) => outcome_of(cx, id, keep),
        (_, Some(Special::Persistent(_, active))) => {
            let active = if keep { *active } else { std::mem::replace(active, Request::NULL) };
            return Ok((request, conclude_rare(cx, active, keep)?.1));
        }
        (_, Some(special)) => {
            let outcome = match special {
                Special::Generalized(it) if it.is_complete => {
                    let functions = it.functions.clone();
                    cx.call_out(|| functions.query())
                }
                Special::Generalized(it) => Outcome { error: it.failure.clone(), ..Outcome::default() },
                Special::Flush(sends) => {
                    let sends = sends.clone();
                    Outcome { error: buffered::flush_result(cx, &sends).err(), ..Outcome::default() }
                }
                _ => Outcome::default(),
            };
            let freed = if keep { Ok(()) } else { requests::free(cx, request) };
            Outcome { error: outcome.error.or(freed.err()), ..outcome }
        }
        _ => return Ok((Request::NULL, (request == Request::COMPLETE).then(Outcome::default))),
    };
    Ok((Request::NULL, Some(outcome)))
}

/// Ends a request that is null, or has succeeded with only a message to report. False for any other.
#[inline(always)]
fn try_conclude(cx: &mut Cx, requests: impl RequestList, index: usize, status: impl Status) -> bool {
    let take = |cx: &mut Cx, request| match request {
        Request::COMPLETE => Some((None, 0)),
        request => cx.ordinary(request).and_then(|id| cx.engine().requests.try_take(id)),
    };
    let request = requests.request(index).handle();
    let received = if let Some(received) = take(cx, request) {
        requests.replace(index, Request::NULL);
        received
    } else if request == Request::NULL {
        return status.report(None).is_ok();
    } else {
        let Some(&mut Special::Persistent(_, active)) = cx.special(request) else { return false };
        let Some(received) = take(cx, active) else { return false };
        if let Some(Special::Persistent(_, active)) = cx.special(request) {
            *active = Request::NULL;
        }
        received
    };
    status.report_success(received);
    true
}

/// Reports on a request that is not pending.
#[inline(always)]
fn conclude(
    cx: &mut Cx,
    mode: CompletionMode,
    requests: impl RequestList,
    index: usize,
    status: impl Status,
) -> Result<()> {
    if mode != CompletionMode::Look && try_conclude(cx, requests, index, status) {
        return Ok(());
    }
    let (after, outcome) = conclude_rare(cx, requests.request(index).handle(), mode == CompletionMode::Look)?;
    if mode != CompletionMode::Look {
        requests.replace(index, after);
    }
    status.report(outcome)
}

/// Polls until `found` gives a value or an error.
#[inline(always)]
fn until<T>(
    cx: &mut Cx,
    mode: CompletionMode,
    awaited: impl Fn(&mut Cx) -> Awaited,
    mut found: impl FnMut(&mut Cx) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let mut result = Ok(None);
    let done = |cx: &mut Cx| {
        let now = found(cx);
        let has_ended = !matches!(now, Ok(None));
        if has_ended {
            result = now;
        }
        has_ended
    };
    match mode {
        CompletionMode::Wait => cx.wait(awaited, done),
        _ => drop(cx.test(awaited, done)),
    }
    result
}

#[inline(always)]
fn await_one(cx: &mut Cx, request: impl Given<Request>) -> Result<()> {
    match cx.ordinary(request.handle()) {
        Some(id) => cx.wait(move |_| Awaited::Handles(vec![request.handle()]), |cx| is_over(cx, id)),
        None if request.handle() == Request::COMPLETE => {}
        None => return await_rare(cx, request),
    }
    Ok(())
}

#[inline(never)]
fn await_rare(cx: &mut Cx, request: impl Given<Request>) -> Result<()> {
    if let Some(index) = foreign(cx, request.handle()) {
        return cx.elsewhere(index, |cx| await_one(cx, request));
    }
    let awaited = |_: &mut Cx| Awaited::Handles(vec![request.handle()]);
    if let Some(&mut Special::Persistent(_, active)) = cx.special(request.handle()) {
        if let Some(id) = cx.ordinary(active) {
            cx.wait(awaited, |cx| is_over(cx, id));
        }
        return Ok(());
    }
    until(cx, CompletionMode::Wait, awaited, |cx| Ok((state(cx, request)? != State::Pending).then_some(()))).map(drop)
}

/// Waits for the one request of `list`.
#[inline(always)]
pub fn wait_one(cx: &mut Cx, list: impl RequestList, status: impl Status) -> Result<()> {
    await_one(cx, list.request(0))?;
    conclude(cx, CompletionMode::Wait, list, 0, status)
}

/// The short path of a test that finds a few ordinary requests pending, and nothing to do. False if nothing was done.
#[inline(always)]
pub fn try_empty_test(cx: &mut Cx, list: impl RequestList) -> bool {
    if list.count() > LONG {
        return false;
    }
    let mut any_active = false;
    for index in 0..list.count() {
        let request = list.request(index).handle();
        if request != Request::NULL {
            if cx.ordinary(request).is_none_or(|id| cx.engine().requests.is_done(id)) {
                return false;
            }
            any_active = true;
        }
    }
    any_active && !cx.engine().has_faults && !cx.endpoint().p2p.has_pending_work() && cx.engine().try_empty_test()
}

/// Whether a request that has this error is still active.
pub fn leaves_pending(error: &Error) -> bool {
    error.class() == Class::ProcFailedPending
}

/// Tests the one request of `list`, and tells `flag` whether it is no longer pending.
#[inline(always)]
pub fn test_one(
    cx: &mut Cx,
    mode: CompletionMode,
    list: impl RequestList,
    flag: impl FnOnce(bool),
    status: impl Status,
) -> Result<()> {
    let request = list.request(0);
    let is_over = |cx: &mut Cx| Ok((state(cx, request)? != State::Pending).then_some(()));
    let done = until(cx, mode, |_| awaited(list), is_over)?.is_some();
    let result = if done { conclude(cx, mode, list, 0, status) } else { Ok(()) };
    flag(done && !result.as_ref().is_err_and(leaves_pending));
    result
}

/// Ends the requests from `first` on, as long as [`try_conclude`] can. Returns the next index.
#[inline(never)]
fn conclude_successful<S: Status>(
    cx: &mut Cx,
    list: impl RequestList,
    first: usize,
    status: &impl Fn(usize) -> S,
) -> usize {
    (first..list.count()).find(|&index| !try_conclude(cx, list, index, status(index))).unwrap_or(list.count())
}

#[inline(always)]
pub fn wait_all<S: Status>(cx: &mut Cx, list: impl RequestList, status: impl Fn(usize) -> S) -> Result<Failures> {
    // The burst of sends is over, so what a network has held back can go.
    if cx.engine().links.network_is_busy() {
        cx.drain(LONG);
    }
    // Each request is ended while the next is on its way.
    let (mut index, mut failures) = (conclude_successful(cx, list, 0, &status), Failures::new());
    while index < list.count() {
        await_one(cx, list.request(index))?;
        if let Err(error) = conclude(cx, CompletionMode::Wait, list, index, status(index)) {
            failures.push((index, error));
        }
        index = conclude_successful(cx, list, index + 1, &status);
    }
    Ok(failures)
}

/// Ends all requests if all are done. Otherwise ends none, and gives `None`.
pub fn test_all<S: Status>(
    cx: &mut Cx,
    mode: CompletionMode,
    list: impl RequestList,
    status: impl Fn(usize) -> S,
) -> Result<Option<Failures>> {
    if list.count() > LONG {
        cx.drain(list.count());
    }
    let mut next = 0;
    let done = until(
        cx,
        mode,
        |_| awaited(list),
        |cx| {
            while next < list.count() && state(cx, list.request(next))? != State::Pending {
                next += 1;
            }
            Ok((next == list.count()).then_some(()))
        },
    )?;
    let failure = |index| Some((index, conclude(cx, mode, list, index, status(index)).err()?));
    Ok(done.map(|()| (0..list.count()).filter_map(failure).collect()))
}

/// Programs test one long array over and over. If nothing has ended since the last time, comparing it is enough.
fn is_unchanged(cx: &mut Cx, list: impl RequestList) -> bool {
    let releases = cx.engine().requests.releases;
    let (then, known) = &cx.endpoint().locals.pending_list;
    let differs = |(index, &known): (usize, &Request)| u32::from(list.request(index).handle() != known);
    (*then, known.len()) == (releases, list.count()) && known.iter().enumerate().map(differs).sum::<u32>() == 0
}

/// Notes an array in which nothing is done, the second time that a test finds nothing.
fn remember(cx: &mut Cx, list: impl RequestList) {
    let (releases, handles) =
        (cx.engine().requests.releases, (0..list.count()).map(|index| list.request(index).handle()));
    let is_cacheable = cx.endpoint().locals.pending_list.0 == releases
        && handles.clone().all(|request| request == Request::NULL || cx.ordinary(request).is_some());
    let (then, known) = &mut cx.endpoint().locals.pending_list;
    *then = releases;
    known.clear();
    if is_cacheable {
        known.extend(handles);
    }
}

/// A number that changes whenever a request may have completed, here or at the `others`, which it polls.
#[inline(always)]
fn poll_changes(cx: &mut Cx, others: EndpointSet) -> u32 {
    let look = |cx: &mut Cx| {
        cx.poll_as_visitor();
        cx.engine().requests.releases
    };
    let mut changes = cx.engine().requests.releases;
    if !others.is_empty() {
        // Once the instance has ended, the watchdog may have nothing to fail here.
        changes = others.iter().fold(changes, |sum, index| sum.wrapping_add(cx.visit(index, look).unwrap_or(1 << 16)));
    }
    changes
}

/// The first request in this `order` that is done, or the inner `None` if none is active.
fn first_done(
    cx: &mut Cx,
    mode: CompletionMode,
    list: impl RequestList,
    order: impl Iterator<Item = usize> + Clone,
) -> Result<Option<Option<usize>>> {
    let (mut others, mut searched_at) = (EndpointSet::default(), None);
    until(
        cx,
        mode,
        |_| awaited(list),
        |cx| {
            if searched_at == Some(poll_changes(cx, others)) {
                return Ok(None);
            }
            // A search of a long array that finds nothing costs more than the packets that have come.
            if list.count() > LONG {
                cx.drain(list.count());
            }
            searched_at = Some(poll_changes(cx, others));
            let (mut any_active, is_long_test) = (false, list.count() > LONG && mode != CompletionMode::Wait);
            if is_long_test && is_unchanged(cx, list) {
                return Ok(None);
            }
            for index in order.clone() {
                let request = list.request(index);
                match state(cx, request)? {
                    State::Done => return Ok(Some(Some(index))),
                    State::Inactive => continue,
                    State::Pending => any_active = true,
                }
                if cx.instance.is_multi_endpoint()
                    && let Some(other) = foreign(cx, request.handle())
                    && others.insert(other)
                {
                    searched_at = None;
                }
            }
            if is_long_test && any_active {
                remember(cx, list);
            }
            Ok((!any_active).then_some(None))
        },
    )
}

/// Tells `found` what `first_done` gives, and then reports on that request.
pub fn any(
    cx: &mut Cx,
    mode: CompletionMode,
    list: impl RequestList,
    found: impl FnOnce(Option<Option<usize>>),
    status: impl Status,
) -> Result<()> {
    let first = first_done(cx, mode, list, search_order(list.count()))?;
    found(first);
    match first {
        Some(Some(index)) => {
            if list.count() > LONG {
                LAST_DONE.set(index);
            }
            conclude(cx, mode, list, index, status)
        }
        Some(None) => status.report(None),
        None => Ok(()),
    }
}

/// Reports on all requests that are done. `status` gets each one's number among those, and its index.
/// Returns how many there were, or `None` if none is active.
pub fn some<S: Status>(
    cx: &mut Cx,
    mode: CompletionMode,
    list: impl RequestList,
    status: impl Fn(usize, usize) -> S,
) -> Result<(Option<usize>, Failures)> {
    // The call is meant to report all that it can, so what has arrived is handled first.
    cx.drain(list.count().max(4 * LONG));
    let (mut count, mut failures) = (0, Failures::new());
    let first = match first_done(cx, mode, list, 0..list.count())? {
        Some(Some(first)) => first,
        Some(None) => return Ok((None, failures)),
        None => list.count(),
    };
    for index in first..list.count() {
        if state(cx, list.request(index))? == State::Done {
            failures.extend(conclude(cx, mode, list, index, status(count, index)).err().map(|error| (count, error)));
            count += 1;
        }
    }
    Ok((Some(count), failures))
}
