//! Completion: waiting for requests, and testing them.

use super::frame::codes::code_for;
use super::prelude::*;
use underway::chapters::completion::{self, CompletionMode, Failures};

/// Sets the error field of the first `count` statuses, if any request has failed or `always` is set.
#[inline(always)]
fn report(
    cx: &Cx,
    failures: Failures,
    count: usize,
    statuses: impl Fn(usize) -> StatusOut,
    always: bool,
) -> Result<()> {
    if (always || !failures.is_empty()) && count > 0 && !statuses(0).is_ignored() {
        (0..count).for_each(|index| statuses(index).set_error(MPI_SUCCESS));
    }
    let (Some((_, first)), Some((_, last))) = (failures.first(), failures.last()) else { return Ok(()) };
    for (index, error) in &failures {
        statuses(*index).set_error(code_for(cx, error));
    }
    let error = error!(InStatus, "{} of the requests failed, the first because {first}", failures.len());
    Err(error.of(last.owner().unwrap_or_default()))
}

#[inline(always)]
pub fn MPI_Wait(cx: &mut Cx, request: InOut<MPI_Request>, status: StatusOut) -> Result<()> {
    completion::wait_one(cx, request.items(), status)
}

pub fn MPI_Test(cx: &mut Cx, request: InOut<MPI_Request>, flag: Out<Flag>, status: StatusOut) -> Result<()> {
    completion::test_one(cx, CompletionMode::Test, request.items(), |done| flag.set(done.into()), status)
}

pub fn MPI_Request_get_status(cx: &mut Cx, request: MPI_Request, flag: Out<Flag>, status: StatusOut) -> Result<()> {
    completion::test_one(cx, CompletionMode::Look, request, |done| flag.set(done.into()), status)
}

/// # Safety
/// `requests` and `statuses` have `count` entries each.
unsafe fn all(
    cx: &mut Cx,
    mode: CompletionMode,
    count: Int,
    requests: List<MPI_Request>,
    flag: Out<Flag>,
    statuses: Statuses,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let requests = unsafe { requests.items(count.count()?) }?;
    // SAFETY: the caller's promise.
    let statuses = unsafe { statuses.items(requests.len()) }?;
    let failures = completion::test_all(cx, mode, requests, statuses)?;
    let is_done = failures.as_ref().is_some_and(|all| !all.iter().any(|(_, error)| completion::leaves_pending(error)));
    flag.set(is_done.into());
    let Some(failures) = failures else { return Ok(()) };
    report(cx, failures, requests.len(), statuses, ALL_AND_SOME_SET_ERROR_FIELD)
}

#[unsafe(link_section = ".hot")]
pub unsafe fn MPI_Waitall(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    array_of_statuses: Statuses,
) -> Result<()> {
    // SAFETY: `array_of_requests` is as long as the call's arguments say.
    let requests = unsafe { array_of_requests.items(count.count()?) }?;
    // SAFETY: `array_of_statuses` is as long as the call's arguments say.
    let statuses = unsafe { array_of_statuses.items(requests.len()) }?;
    let failures = completion::wait_all(cx, requests, statuses)?;
    report(cx, failures, requests.len(), statuses, WAITALL_SETS_ERROR_FIELD)
}

pub unsafe fn MPI_Testall(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    flag: Out<Flag>,
    array_of_statuses: Statuses,
) -> Result<()> {
    // SAFETY: the arrays are as long as the call's arguments say.
    unsafe { all(cx, CompletionMode::Test, count, array_of_requests, flag, array_of_statuses) }
}

pub unsafe fn MPI_Request_get_status_all(
    cx: &mut Cx,
    count: Int,
    array_of_requests: List<MPI_Request>,
    flag: Out<Flag>,
    array_of_statuses: Statuses,
) -> Result<()> {
    // SAFETY: the arrays are as long as the call's arguments say.
    unsafe { all(cx, CompletionMode::Look, count, array_of_requests, flag, array_of_statuses) }
}

/// # Safety
/// `requests` has `count` entries.
unsafe fn any(
    cx: &mut Cx,
    mode: CompletionMode,
    count: Int,
    requests: List<MPI_Request>,
    index: Out<Index>,
    flag: Option<Out<Flag>>,
    status: StatusOut,
) -> Result<()> {
    let tell = |found: Option<Option<usize>>| {
        if let Some(flag) = flag {
            flag.set(found.is_some().into());
        }
        index.set(found.flatten().map_or(MPI_UNDEFINED, |index| index as i32));
    };
    // SAFETY: the caller's promise.
    let result = completion::any(cx, mode, unsafe { requests.items(count.count()?) }?, tell, status);
    if let Some(flag) = flag
        && result.as_ref().is_err_and(completion::leaves_pending)
    {
        flag.set(false.into());
    }
    result
}

pub unsafe fn MPI_Waitany(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    index: Out<Index>,
    status: StatusOut,
) -> Result<()> {
    // SAFETY: `array_of_requests` is as long as the call's arguments say.
    unsafe { any(cx, CompletionMode::Wait, count, array_of_requests, index, None, status) }
}

pub unsafe fn MPI_Testany(
    cx: &mut Cx,
    count: Int,
    array_of_requests: ListOut<MPI_Request>,
    index: Out<Index>,
    flag: Out<Flag>,
    status: StatusOut,
) -> Result<()> {
    // SAFETY: `array_of_requests` is as long as the call's arguments say.
    unsafe { any(cx, CompletionMode::Test, count, array_of_requests, index, Some(flag), status) }
}

pub unsafe fn MPI_Request_get_status_any(
    cx: &mut Cx,
    count: Int,
    array_of_requests: List<MPI_Request>,
    index: Out<Index>,
    flag: Out<Flag>,
    status: StatusOut,
) -> Result<()> {
    // SAFETY: `array_of_requests` is as long as the call's arguments say.
    unsafe { any(cx, CompletionMode::Look, count, array_of_requests, index, Some(flag), status) }
}

/// # Safety
/// `requests`, `indices` and `statuses` have `incount` entries each.
unsafe fn some(
    cx: &mut Cx,
    mode: CompletionMode,
    incount: Int,
    requests: List<MPI_Request>,
    outcount: Out<Int>,
    indices: ListOut<Index>,
    statuses: Statuses,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let requests = unsafe { requests.items(incount.count()?) }?;
    // SAFETY: the caller's promise.
    let (indices, statuses) = unsafe { (indices.items(requests.len())?, statuses.items(requests.len())?) };
    let (count, failures) = completion::some(cx, mode, requests, |number, index| {
        indices.set(number, index as i32);
        statuses(number)
    })?;
    outcount.set(count.map_or(MPI_UNDEFINED, |count| count as i32));
    report(cx, failures, count.unwrap_or(0), statuses, ALL_AND_SOME_SET_ERROR_FIELD)
}

pub unsafe fn MPI_Waitsome(
    cx: &mut Cx,
    incount: Int,
    array_of_requests: ListOut<MPI_Request>,
    outcount: Out<Int>,
    array_of_indices: ListOut<Index>,
    array_of_statuses: Statuses,
) -> Result<()> {
    // SAFETY: the arrays are as long as the call's arguments say.
    unsafe { some(cx, CompletionMode::Wait, incount, array_of_requests, outcount, array_of_indices, array_of_statuses) }
}

pub unsafe fn MPI_Testsome(
    cx: &mut Cx,
    incount: Int,
    array_of_requests: ListOut<MPI_Request>,
    outcount: Out<Int>,
    array_of_indices: ListOut<Index>,
    array_of_statuses: Statuses,
) -> Result<()> {
    // SAFETY: the arrays are as long as the call's arguments say.
    unsafe { some(cx, CompletionMode::Test, incount, array_of_requests, outcount, array_of_indices, array_of_statuses) }
}

pub unsafe fn MPI_Request_get_status_some(
    cx: &mut Cx,
    incount: Int,
    array_of_requests: List<MPI_Request>,
    outcount: Out<Int>,
    array_of_indices: ListOut<Index>,
    array_of_statuses: Statuses,
) -> Result<()> {
    // SAFETY: the arrays are as long as the call's arguments say.
    unsafe { some(cx, CompletionMode::Look, incount, array_of_requests, outcount, array_of_indices, array_of_statuses) }
}
