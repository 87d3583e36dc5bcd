//! Collectives and local reductions, once a face has checked their arguments.

use std::cell::RefCell;
use std::rc::Rc;

use super::{messages, requests};
use crate::check::{self, collectives::Checked};
use crate::coll::{self, Aliasing, Call, Collective, Collectives as _, ContiguousOperands, Reducer, Root};
use crate::error::Result;
use crate::handle::{CommHandle, Given, Request};
use crate::model::{Basic, Buffer, Builtin, Comm, Series};
use crate::objects::Persistent;
use crate::os::Region;
use crate::progress::Progress;
use crate::runtime::Cx;

/// Each call of a program's function that takes an `int` covers at most this many elements.
const MOST_ELEMENTS: usize = i32::MAX as usize;

/// Makes a call from the lengths of the blocks that it sends and receives.
pub trait MakeCall: for<'a> Fn(&'a [usize], &'a [usize]) -> Call<'a> {}
impl<F: for<'a> Fn(&'a [usize], &'a [usize]) -> Call<'a>> MakeCall for F {}

/// The blocking form.
#[inline(always)]
pub fn run(cx: &mut Cx, mut collective: Collective, call: impl MakeCall) -> Result<()> {
    crate::runtime::faults::refusal(cx, collective.comm()).map_or(Ok(()), Err)?;
    let checked = check(cx, &mut collective, Series::Blocking, &call);
    collective.work().series = Series::Blocking;
    if call(&[], &[]).synchronizes() {
        coll::count_call(cx, collective.comm())?;
    }
    collective.plan(cx.site(), call)?;
    let result = collective.run(cx);
    match checked {
        Some(checked) => result.and(checked.finish(cx)),
        None => result,
    }
}

#[inline(always)]
fn check(cx: &mut Cx, collective: &mut Collective, series: Series, call: &impl MakeCall) -> Option<Box<Checked>> {
    cx.engine().is_checked().then(|| check::collectives::check(cx, collective, series, call))
}

/// Plans a nonblocking or persistent call. That takes the communicator's next collective tag, so a call that is refused
/// must not get here.
fn plan_for_later(
    cx: &mut Cx,
    series: Series,
    mut collective: Collective,
    call: impl MakeCall,
) -> Result<Rc<RefCell<Collective>>> {
    collective.work().series = series;
    collective.plan(cx.site(), call)?;
    Ok(Rc::new(RefCell::new(collective)))
}

/// The nonblocking form.
#[inline(never)]
pub fn start(cx: &mut Cx, comm: CommHandle, mut collective: Collective, call: impl MakeCall) -> Result<Request> {
    requests::ensure_handle(cx)?;
    let checked = check(cx, &mut collective, Series::Nonblocking, &call);
    let planned = plan_for_later(cx, Series::Nonblocking, collective, call)?;
    let request = messages::start_collective(cx, planned, comm)?;
    if let Some(checked) = checked {
        let id = cx.ordinary(request).expect("it has just started");
        checked.hold(cx, id)?;
    }
    Ok(request)
}

/// The persistent form.
#[inline(never)]
pub fn persist(cx: &mut Cx, comm: CommHandle, mut collective: Collective, call: impl MakeCall) -> Result<Request> {
    cx.endpoint().locals.specials.ensure_room()?;
    check(cx, &mut collective, Series::Persistent, &call);
    let planned = plan_for_later(cx, Series::Persistent, collective, call)?;
    messages::persist(cx, Persistent::Collective(planned, comm))
}

/// Whether this rank is the root, and whether it is among those who send to the root or receive from it.
#[inline(always)]
pub fn roles(comm: &Comm, root: Root) -> (bool, bool) {
    match root {
        Root::Me => (true, false),
        Root::Other => (false, false),
        Root::Rank(rank) => (!comm.is_inter() && rank == comm.rank(), true),
    }
}

/// How many neighbours this rank sends to, and how many it receives from.
pub fn degrees(comm: &Comm) -> Result<(usize, usize)> {
    Ok(comm.topology().ok_or_else(|| error!(Topology, "comm has no topology"))?.degrees(comm.rank()))
}

/// Moves a rank's data to its own block of an allgather's result, which it may overlap.
pub fn move_into_place(cx: &mut Cx, data: &Buffer, block: &Buffer) -> Result<()> {
    ensure!(data.len() <= block.len(), Truncate, "this rank sends more than its own block holds");
    let copy = cx.packed(data)?;
    cx.copy(block, &copy.region().into());
    Ok(())
}

/// Sets `inout = input op inout`. Hold no lock.
pub fn reduce_local(reducer: &Reducer, input: &Buffer<'static>, inout: &Buffer<'static>) -> Result<()> {
    let piece = reducer.traits().0.saturating_mul(MOST_ELEMENTS);
    for at in (0..input.len()).step_by(piece) {
        let [input, inout] = [input, inout].map(|buffer| buffer.part(at, piece.min(buffer.len() - at)));
        if let Some((call, copy_back)) = reducer.combine(&input, &inout, &inout, Aliasing::Right)? {
            call();
            copy_back.finish();
        }
    }
    Ok(())
}

/// Blocking calls on contiguous memory whose plan is known. Each returns `None`, having changed nothing, if it is not.
pub mod repeat {
    use super::*;

    #[inline(always)]
    fn known(
        cx: &mut Cx,
        comm: impl Given<CommHandle>,
        call: Call<'static>,
        operands: &ContiguousOperands,
    ) -> Option<Result<()>> {
        let comm = cx.comm(comm).ok()?.clone();
        if cx.engine().takes_second_paths { coll::repeat(cx, &comm, call, operands) } else { None }
    }

    #[inline(always)]
    pub fn barrier(cx: &mut Cx, comm: impl Given<CommHandle>) -> Option<Result<()>> {
        known(
            cx,
            comm,
            Call::Barrier,
            &ContiguousOperands { input: Some(Region::EMPTY), output: Region::EMPTY, kernel: None },
        )
    }

    #[inline(always)]
    pub fn bcast(cx: &mut Cx, comm: impl Given<CommHandle>, root: usize, data: Region<'static>) -> Option<Result<()>> {
        let operands = ContiguousOperands { input: Some(Region::EMPTY), output: data, kernel: None };
        known(cx, comm, Call::Bcast { root: Root::Rank(root), len: data.len() }, &operands)
    }

    /// Repeats an allreduce. Without `input` it is in place.
    #[inline(always)]
    pub fn allreduce(
        cx: &mut Cx,
        comm: impl Given<CommHandle>,
        input: Option<Region<'static>>,
        output: Region<'static>,
        (op, basic): (Builtin, Basic),
    ) -> Option<Result<()>> {
        let kernel = Some(cx.endpoint().locals.kernels.get(op, basic).ok()?);
        known(cx, comm, Call::Allreduce { len: output.len() }, &ContiguousOperands { input, output, kernel })
    }

    /// `sides` give the input and the output for each peer.
    #[inline(always)]
    pub fn alltoallv(
        cx: &mut Cx,
        comm: &Comm,
        sides: [impl Fn(usize) -> Option<Region<'static>>; 2],
    ) -> Option<Result<()>> {
        if !cx.engine().takes_second_paths {
            return None;
        }
        coll::repeat_varying(cx, comm, Call::Alltoallv { send: coll::NO_LENS, recv: coll::NO_LENS }, sides)
    }
}
