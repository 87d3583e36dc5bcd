//! Completion: waiting for requests, and testing them.

use super::prelude::*;
use super::requests::{State, awaited, conclude, conclude_handle, ordinary, state, take, try_take};
use crate::error::Error;
use crate::progress::Requests;

/// An array with more requests is not searched from its start each time, nor after every poll.
const LONG: usize = 64;

/// What a call does about requests that are pending, and with those that are done.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Wait,
    Test,
    /// As a test, but no request is ended.
    Look,
}

impl Manner {
    /// Polls for `found` to give something. An error ends that too.
    #[inline(always)]
    fn until<T>(
        self,
        cx: &mut Cx,
        awaited: Awaited,
        mut found: impl FnMut(&mut Cx) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut result = Ok(None);
        let done = |cx: &mut Cx| match found(cx) {
            Ok(None) => false,
            ended => {
                result = ended;
                true
            }
        };
        if self == Self::Wait {
            cx.wait_for(awaited, done)?;
        } else {
            cx.test_for(awaited, done)?;
        }
        result
    }
}

/// The errors of a call that completes several requests, by the index of their status.
#[derive(Default)]
struct Failures(Vec<(usize, Error)>);

impl Failures {
    #[inline(always)]
    fn note(&mut self, index: usize, result: Result<()>) {
        if let Err(error) = result {
            self.0.push((index, error));
        }
    }

    #[inline(always)]
    fn report(self, cx: &mut Cx, count: usize, statuses: impl Fn(usize) -> StatusOut) -> Result<()> {
        let Some((_, first)) = self.0.first() else { return Ok(()) };
        (0..count).for_each(|index| statuses(index).edit(|status| status.error = MPI_SUCCESS));
        for (index, error) in &self.0 {
            let call = cx.call();
            let code = cx.objects().errors.code_for(call, error);
            statuses(*index).edit(|status| status.error = code);
        }
        bail!(InStatus, "{} of the requests failed, the first because {first}", self.0.len());
    }
}

#[inline(always)]
pub fn MPI_Wait(cx: &mut Cx, request: InOut<MPI_Request>, status: StatusOut) -> Result<()> {
    if let Some(id) = ordinary(cx, request.get().value) {
        cx.wait_for(Awaited::Handle(id), |cx| cx.engine().requests.is_done(id))?;
        request.set(MPI_REQUEST_NULL);
        return take(cx, id, status);
    }
    one(cx, Manner::Wait, request.get())?;
    conclude(cx, request, status, false)
}

/// Whether the request is no longer pending.
#[inline(always)]
fn one(cx: &mut Cx, manner: Manner, request: MPI_Request) -> Result<bool> {
    let awaited = if manner == Manner::Wait { awaited(cx, request.value) } else { Awaited::Other };
    Ok(manner.until(cx, awaited, |cx| Ok((state(cx, request)? != State::Pending).then_some(())))?.is_some())
}

pub fn MPI_Test(cx: &mut Cx, request: InOut<MPI_Request>, flag: Out<Flag>, status: StatusOut) -> Result<()> {
    let done = one(cx, Manner::Test, request.get())?;
    flag.set(done.into());
    if done { conclude(cx, request, status, false) } else { Ok(()) }
}

pub fn MPI_Request_get_status(cx: &mut Cx, request: MPI_Request, flag: Out<Flag>, status: StatusOut) -> Result<()> {
    let done = one(cx, Manner::Look, request)?;
    flag.set(done.into());
    if done { conclude_handle(cx, request, status, true).1 } else { Ok(()) }
}

/// A test must end all requests or none.
fn all(
    cx: &mut Cx,
    manner: Manner,
    count: Int,
    requests: List<MPI_Request>,
    flag: Out<Flag>,
    statuses: Statuses,
) -> Result<()> {
    let requests = requests.items(count.count()?)?;
    let (statuses, mut next, mut failures) = (statuses.items(requests.len)?, 0, Failures::default());
    if requests.len > LONG {
        cx.drain(requests.len);
    }
    let done = manner.until(cx, Awaited::Other, |cx| {
        while next < requests.len && state(cx, requests.arg(next))? != State::Pending {
            next += 1;
        }
        Ok((next == requests.len).then_some(()))
    })?;
    flag.set(done.is_some().into());
    for index in (0..requests.len).filter(|_| done.is_some()) {
        failures.note(index, conclude(cx, requests.place(index), statuses(index), manner == Manner::Look));
    }
    failures.report(cx, requests.len, statuses)
}

#[inline(never)]
fn await_one(cx: &mut Cx, request: MPI_Request) -> Result<()> {
    match ordinary(cx, request.value) {
        Some(id) => cx.wait_for(Awaited::Handle(id), |cx| cx.engine().requests.is_done(id)),
        None => one(cx, Manner::Wait, request).map(drop),
    }
}

/// Ends the requests from `first` on that are done and have no more to report than a message. Returns the next index.
#[inline(never)]
fn end_plain(
    all: &mut Requests,
    requests: Items<MPI_Request>,
    first: usize,
    statuses: &impl Fn(usize) -> StatusOut,
) -> usize {
    for index in first..requests.len {
        let Some(plain) = try_take(all, requests.arg(index).value) else { return index };
        requests.place(index).set(MPI_REQUEST_NULL);
        statuses(index).report_plain(plain);
    }
    requests.len
}

pub fn MPI_Waitall(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    array_of_statuses: Statuses,
) -> Result<()> {
    // The burst of sends is over, so what a network has held back can go.
    if cx.engine().links.network_is_busy() {
        cx.test(|_| false);
    }
    let requests = array_of_requests.items(count.count()?)?;
    let (statuses, mut failures) = (array_of_statuses.items(requests.len)?, Failures::default());
    // Each request is ended while the next is on its way.
    let mut index = 0;
    loop {
        index = end_plain(&mut cx.engine().requests, requests, index, &statuses);
        if index == requests.len {
            break;
        }
        await_one(cx, requests.arg(index))?;
        failures.note(index, conclude(cx, requests.place(index), statuses(index), false));
        index += 1;
    }
    failures.report(cx, requests.len, statuses)
}

pub fn MPI_Testall(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    flag: Out<Flag>,
    array_of_statuses: Statuses,
) -> Result<()> {
    all(cx, Manner::Test, count, array_of_requests, flag, array_of_statuses)
}

pub fn MPI_Request_get_status_all(
    cx: &mut Cx,
    count: Int,
    array_of_requests: List<MPI_Request>,
    flag: Out<Flag>,
    array_of_statuses: Statuses,
) -> Result<()> {
    all(cx, Manner::Look, count, array_of_requests, flag, array_of_statuses)
}

/// A request that is done, the first from index `start` on and round, or the inner `None` if none is active.
fn first_done(
    cx: &mut Cx,
    manner: Manner,
    requests: Items<MPI_Request>,
    start: usize,
) -> Result<Option<Option<usize>>> {
    let mut searched_at = None;
    manner.until(cx, Awaited::Other, |cx| {
        if searched_at == Some(cx.engine().requests.releases) {
            return Ok(None);
        }
        if searched_at.is_some() && requests.len > LONG {
            cx.drain(requests.len);
        }
        searched_at = Some(cx.engine().requests.releases);
        let mut any_active = false;
        for index in (start..requests.len).chain(0..start) {
            match state(cx, requests.arg(index))? {
                State::Done => return Ok(Some(Some(index))),
                state => any_active |= state == State::Pending,
            }
        }
        Ok((!any_active).then_some(None))
    })
}

fn any(
    cx: &mut Cx,
    manner: Manner,
    count: Int,
    requests: List<MPI_Request>,
    index: Out<Index>,
    flag: Option<Out<Flag>>,
    status: StatusOut,
) -> Result<()> {
    let requests = requests.items(count.count()?)?;
    let start = if requests.len > LONG { cx.objects().last_done % requests.len } else { 0 };
    let found = first_done(cx, manner, requests, start)?;
    cx.objects().last_done = found.flatten().filter(|_| requests.len > LONG).unwrap_or(cx.objects().last_done);
    flag.inspect(|flag| flag.set(found.is_some().into()));
    index.set(found.flatten().map_or(MPI_UNDEFINED, |index| index as i32));
    match found {
        Some(Some(index)) => conclude(cx, requests.place(index), status, manner == Manner::Look),
        Some(None) => status.clear(),
        None => Ok(()),
    }
}

pub fn MPI_Waitany(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    index: Out<Index>,
    status: StatusOut,
) -> Result<()> {
    any(cx, Manner::Wait, count, array_of_requests, index, None, status)
}

pub fn MPI_Testany(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    index: Out<Index>,
    flag: Out<Flag>,
    status: StatusOut,
) -> Result<()> {
    any(cx, Manner::Test, count, array_of_requests, index, Some(flag), status)
}

pub fn MPI_Request_get_status_any(
    cx: &mut Cx,
    count: Int,
    array_of_requests: List<MPI_Request>,
    index: Out<Index>,
    flag: Out<Flag>,
    status: StatusOut,
) -> Result<()> {
    any(cx, Manner::Look, count, array_of_requests, index, Some(flag), status)
}

fn some(
    cx: &mut Cx,
    manner: Manner,
    incount: Int,
    requests: List<MPI_Request>,
    outcount: Out<Int>,
    indices: ListOut<Index>,
    statuses: Statuses,
) -> Result<()> {
    let requests = requests.items(incount.count()?)?;
    let (indices, statuses) = (indices.items(requests.len)?, statuses.items(requests.len)?);
    // The call is meant to report all that it can, so what has arrived is handled first.
    cx.drain(requests.len.max(4 * LONG));
    let first = match first_done(cx, manner, requests, 0)? {
        Some(Some(first)) => first,
        Some(None) => return outcount.give(MPI_UNDEFINED),
        None => return outcount.give(0),
    };
    let (mut count, mut failures) = (0, Failures::default());
    for index in first..requests.len {
        if state(cx, requests.arg(index))? == State::Done {
            failures.note(count, conclude(cx, requests.place(index), statuses(count), manner == Manner::Look));
            indices.set(count, index as i32);
            count += 1;
        }
    }
    outcount.set(count as i32);
    failures.report(cx, count, statuses)
}

pub fn MPI_Waitsome(
    cx: &mut Cx,
    incount: Int,
    array_of_requests: ListOut<MPI_Request>,
    outcount: Out<Int>,
    array_of_indices: ListOut<Index>,
    array_of_statuses: Statuses,
) -> Result<()> {
    some(cx, Manner::Wait, incount, array_of_requests, outcount, array_of_indices, array_of_statuses)
}

pub fn MPI_Testsome(
    cx: &mut Cx,
    incount: Int,
    array_of_requests: ListOut<MPI_Request>,
    outcount: Out<Int>,
    array_of_indices: ListOut<Index>,
    array_of_statuses: Statuses,
) -> Result<()> {
    some(cx, Manner::Test, incount, array_of_requests, outcount, array_of_indices, array_of_statuses)
}

pub fn MPI_Request_get_status_some(
    cx: &mut Cx,
    incount: Int,
    array_of_requests: List<MPI_Request>,
    outcount: Out<Int>,
    array_of_indices: ListOut<Index>,
    array_of_statuses: Statuses,
) -> Result<()> {
    some(cx, Manner::Look, incount, array_of_requests, outcount, array_of_indices, array_of_statuses)
}
