//! Repeating a blocking call on contiguous memory. Without datatypes, user operations and a state to resume from,
//! a known plan runs in about a quarter fewer instructions.

use super::Host;
use super::cache::{Planned, cache_of};
use super::plan::{Area, Call, Span, Step};
use super::run::{CONTEXT, address, conclude, foresee};
use crate::error::Result;
use crate::model::{Comm, Kernel};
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
pub fn repeat(host: &mut impl Host, comm: &Comm, call: Call<'static>, operands: &Operands) -> Option<Result<()>> {
    let spare = &cache_of(comm)?.spare;
    let (work, unit) = (spare.take()?, operands.kernel.map_or(1, Kernel::element_size));
    let scratch = work.scratch.as_ref().map_or(Region::EMPTY, Scratch::region);
    let known = work.plans.find(&(call, operands.input.is_none(), (unit, true)));
    let outcome = match known {
        Some(known) if known.plan.scratch <= scratch.len() => Some(run(host, comm, known, operands, scratch)),
        _ => None,
    };
    match outcome {
        // Transfers in flight still use the scratch memory.
        Some(Err(_)) => std::mem::forget(work),
        _ => spare.set(Some(work)),
    }
    outcome.map(Result::flatten)
}

/// The outer error is that of a wait that gave up.
#[inline(always)]
fn run(host: &mut impl Host, comm: &Comm, known: &Planned, operands: &Operands, scratch: Region) -> Result<Result<()>> {
    let region = |span: &Span| match span.area {
        _ if span.len == 0 => Region::EMPTY,
        Area::Input(_) => operands.input.unwrap_or(Region::EMPTY).part(span.offset, span.len),
        Area::Output(_) => operands.output.part(span.offset, span.len),
        Area::Scratch => scratch.part(span.offset, span.len),
    };
    let (context, tag, mut request) = (comm.context() + CONTEXT, comm.next_collective(false), LazyRequest(None));
    let mut steps = known.plan.steps.iter();
    while let Some(step) = steps.next() {
        match step {
            Step::Send(peer, span) => {
                foresee(host.p2p(), comm, steps.as_slice().first(), |span| Some(region(span)));
                if host.p2p().try_send_tiny(address(comm, *peer, tag), region(span)).is_none() {
                    let mode = Mode { synchronous: false, blocking: true, prompt: false };
                    let request = request.get(host);
                    host.p2p().send(address(comm, *peer, tag), &region(span).into(), mode, request);
                }
            }
            Step::Recv(peer, span) => {
                let request = request.get(host);
                host.p2p().receive_into(Envelope { context, source: *peer as i32, tag }, region(span), request)
            }
            Step::Wait => request.finish(host)?,
            Step::Copy { from, to } => region(to).copy_from(region(from)),
            Step::Combine { left, right, into } => {
                let kernel = operands.kernel.expect("a reduction has an operation");
                kernel.combine(region(left), region(right), region(into))
            }
        }
    }
    request.finish(host)?;
    let Some(request) = request.0 else { return Ok(Ok(())) };
    Ok(conclude(host.p2p(), request, &known.key.0))
}

/// The request of a call's transfers. A rank that only sends tiny messages needs none.
struct LazyRequest(Option<RequestId>);

impl LazyRequest {
    #[inline(always)]
    fn get(&mut self, host: &mut impl Host) -> RequestId {
        *self.0.get_or_insert_with(
            #[inline(always)]
            || host.engine().requests.create(0),
        )
    }

    #[inline(always)]
    fn finish(&self, host: &mut impl Host) -> Result<()> {
        let Some(request) = self.0 else { return Ok(()) };
        host.wait(|host| host.engine().requests.is_done(request))
    }
}
