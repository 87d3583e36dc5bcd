//! Repeating a blocking call on contiguous memory. Without datatypes, user operations and a state to resume from,
//! a known plan runs in about a quarter fewer instructions.

use super::Collectives;
use super::cache::{Planned, cache_of};
use super::plan::{Area, Call, Plan, Span, Step};
use super::run::{CONTEXT, Work, address, conclude, prefetch};
use crate::error::Result;
use crate::model::{Comm, Kernel, Series};
use crate::os::{Region, Scratch};
use crate::p2p::{Envelope, Mode};
use crate::progress::RequestId;

/// What a call works on. Both regions have the length that the call names, if it uses them.
pub struct Operands {
    /// `None` if the call is in place.
    pub input: Option<Region>,
    pub output: Region,
    pub kernel: Option<Kernel>,
}

/// Runs `call` if `comm` still has its plan, which shows that its arguments are good. Otherwise does nothing.
#[inline(always)]
pub fn repeat(cx: &mut impl Collectives, comm: &Comm, call: Call<'static>, operands: &Operands) -> Option<Result<()>> {
    let key = (call, operands.input.is_none(), (operands.kernel.map_or(1, Kernel::element_size), true));
    let (inputs, outputs) = (operands.input.as_slice(), std::slice::from_ref(&operands.output));
    with_work(
        comm,
        #[inline(always)]
        |work| {
            let known = work.plans.find(&key)?;
            Some(run(cx, comm, known, &Areas::new(&known.plan, inputs, outputs, &work.scratch)?, &operands.kernel))
        },
    )
}

/// The same for a `v` form that is not in place. `call` has empty lists, and `sides` give each rank's input and output.
#[inline(always)]
pub fn repeat_varying(
    cx: &mut impl Collectives,
    comm: &Comm,
    call: Call<'static>,
    sides: [impl Fn(usize) -> Option<Region>; 2],
) -> Option<Result<()>> {
    with_work(
        comm,
        #[inline(always)]
        |Work { plans, scratch, regions: [inputs, outputs], .. }| {
            let known = plans.find(&(call, false, (1, true)))?;
            gather(&known.lens[0], &sides[0], inputs)?;
            gather(&known.lens[1], &sides[1], outputs)?;
            Some(run(cx, comm, known, &Areas::new(&known.plan, inputs, outputs, scratch)?, &None))
        },
    )
}

/// Lists the blocks of one side, if they have these lengths.
#[inline(never)]
fn gather(lens: &[usize], block: impl Fn(usize) -> Option<Region>, regions: &mut Vec<Region>) -> Option<()> {
    regions.resize(lens.len(), Region::EMPTY);
    for (index, (&len, region)) in lens.iter().zip(regions).enumerate() {
        *region = block(index).filter(|block| block.len() == len)?;
    }
    Some(())
}

/// Lends the communicator's spare to `attempt`, whose outer error is that of a wait that gave up.
#[inline(always)]
fn with_work(comm: &Comm, attempt: impl FnOnce(&mut Work) -> Option<Result<Result<()>>>) -> Option<Result<()>> {
    let spare = &cache_of(comm)?.spare;
    let mut work = spare.take()?;
    let outcome = attempt(&mut work);
    match outcome {
        // Transfers in flight still use the scratch memory.
        Some(Err(_)) => std::mem::forget(work),
        _ => spare.set(Some(work)),
    }
    outcome.map(Result::flatten)
}

/// The memory of each [`Area`].
struct Areas<'a> {
    inputs: &'a [Region],
    outputs: &'a [Region],
    scratch: Region,
}

impl<'a> Areas<'a> {
    /// `None` if `plan` needs the general path, to make it more scratch memory or to report its error.
    #[inline(always)]
    fn new(plan: &Plan, inputs: &'a [Region], outputs: &'a [Region], scratch: &Option<Scratch>) -> Option<Self> {
        let scratch = scratch.as_ref().map_or(Region::EMPTY, Scratch::region);
        (plan.scratch <= scratch.len() && !plan.truncates).then_some(Self { inputs, outputs, scratch })
    }

    #[inline(always)]
    fn region(&self, span: &Span) -> Region {
        let whole = match span.area {
            _ if span.len == 0 => return Region::EMPTY,
            Area::Input(index) => self.inputs[index as usize],
            Area::Output(index) => self.outputs[index as usize],
            Area::Scratch => self.scratch,
        };
        whole.part(span.offset, span.len)
    }
}

#[inline(never)]
fn run(
    cx: &mut impl Collectives,
    comm: &Comm,
    known: &Planned,
    areas: &Areas,
    kernel: &Option<Kernel>,
) -> Result<Result<()>> {
    let (context, tag, mut request) =
        (comm.context() + CONTEXT, comm.next_collective(Series::Blocking), LazyRequest(None));
    let mut steps = known.plan.steps.iter();
    while let Some(step) = steps.next() {
        match step {
            Step::Send(peer, span) => {
                prefetch(cx.p2p(), comm, steps.as_slice().first(), |span| Some(areas.region(span)));
                if cx.p2p().try_send_tiny(address(comm, *peer, tag), areas.region(span)).is_none() {
                    let mode = Mode { synchronous: false, blocking: true, prompt: false };
                    let request = request.get(cx);
                    cx.p2p().send(address(comm, *peer, tag), &areas.region(span).into(), mode, request);
                }
            }
            Step::Recv(peer, span) => {
                let request = request.get(cx);
                cx.p2p().receive_into(Envelope { context, source: *peer as i32, tag }, areas.region(span), request)
            }
            Step::Wait => request.finish(cx)?,
            Step::Copy { from, to } => areas.region(to).copy_from(areas.region(from)),
            Step::Combine { left, right, into } => {
                let kernel = kernel.expect("a reduction has an operation");
                kernel.combine(areas.region(left), areas.region(right), areas.region(into))
            }
        }
    }
    request.finish(cx)?;
    let Some(request) = request.0 else { return Ok(Ok(())) };
    Ok(conclude(cx.p2p(), request, known))
}

/// The request of a call's transfers. A rank that only sends tiny messages needs none.
struct LazyRequest(Option<RequestId>);

impl LazyRequest {
    #[inline(always)]
    fn get(&mut self, cx: &mut impl Collectives) -> RequestId {
        *self.0.get_or_insert_with(
            #[inline(always)]
            || cx.engine().requests.create(0),
        )
    }

    #[inline(always)]
    fn finish(&self, cx: &mut impl Collectives) -> Result<()> {
        let Some(request) = self.0 else { return Ok(()) };
        cx.wait(|cx| cx.engine().requests.is_done(request))
    }
}
