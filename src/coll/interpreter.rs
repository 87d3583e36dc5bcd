//! The one interpreter of plans. It serves blocking, nonblocking, persistent and repeated calls.

use std::sync::Arc;

use super::failure;
use super::plan::{self, Peer, Plan, Span};
use super::site::Collectives;
use crate::error::{Error, Result};
use crate::handle::Owner;
use crate::model::{Buffer, Comm, Kernel};
use crate::os::Region;
use crate::p2p::{Address, Envelope, Mode, P2p, Step};
use crate::progress::RequestId;
use crate::transport::shm::Heap;

/// What collectives add to a communicator's context.
pub const CONTEXT: u64 = 1;

/// The memory and the operation of one call. Contiguous data with a predefined operation needs only `region` and
/// `kernel`.
pub trait Operands {
    /// The span's memory, if that is contiguous.
    fn region(&self, span: &Span) -> Option<Region<'_>>;

    fn kernel(&self) -> Option<Kernel>;

    fn buffer(&self, span: &Span) -> Buffer<'_>;

    fn copy(&mut self, from: Span, to: Span);

    /// Returns the call of the program's function, if one is needed.
    ///
    /// # Safety
    /// The next use of the operands is [`Self::resume`], once the call has been made or dropped.
    unsafe fn combine(&mut self, spans: [Span; 3]) -> Option<Box<dyn FnOnce() + Send>>;

    /// Runs a step that gets, maps, fills, reads or releases staging buffers.
    fn run_staging_step(&mut self, heap: &Arc<Heap>, step: &plan::Step);

    /// Whether this rank has lacked the memory for some step.
    fn has_failed(&self) -> bool;

    /// Copies back the result of the call that [`Self::combine`] returned, once that call has been made.
    fn resume(&mut self);

    /// Call it when the plan ends early, with nothing in flight.
    fn abandon(&mut self);
}

/// How far one run of a plan has come.
///
/// A run ends with nothing in flight, even if it fails. A plan waits for its transfers before it gives up its staging
/// buffers, and a run that is aborted leaks them.
#[derive(Default)]
pub struct Cursor {
    tag: i32,
    is_blocking: bool,
    next_step: usize,
    /// Counts the transfers in flight of the current set. A rank that only sends tiny messages needs none.
    transfers: Option<RequestId>,
    /// The number of the current set, and the requests of the others.
    set: usize,
    aside: Vec<(usize, RequestId)>,
}

impl Cursor {
    #[inline(always)]
    pub fn new(tag: i32, is_blocking: bool) -> Self {
        Self { tag, is_blocking, next_step: 0, transfers: None, set: 0, aside: Vec::new() }
    }

    /// Runs the plan to its end.
    #[inline(always)]
    pub fn run(
        mut self,
        cx: &mut impl Collectives,
        comm: &Comm,
        plan: &Plan,
        operands: &mut impl Operands,
    ) -> Result<()> {
        loop {
            // SAFETY: the operands are borrowed until the plan has ended, and each call is made at once.
            match unsafe { self.advance(cx.p2p(), comm, plan, operands) } {
                Step::Wait(request) => cx.await_request(request),
                Step::Call(call) => cx.call_out(call),
                Step::Done(result) => return result,
            }
        }
    }

    /// Runs steps until the plan ends, must wait, or needs a call of the program's function.
    ///
    /// # Safety
    /// Transfers use the operands' memory after this returns. So the caller keeps the operands and leaves them alone until
    /// [`Step::Done`], or until `p2p` is dropped. It makes a call that is returned before it advances again.
    #[inline(always)]
    pub unsafe fn advance(&mut self, p2p: &mut P2p, comm: &Comm, plan: &Plan, operands: &mut impl Operands) -> Step {
        operands.resume();
        let abort_error = self.requests().find_map(|request| p2p.engine.requests.abort_error(request));
        if let Some(error) = abort_error {
            return self.abort(error.clone(), p2p, operands);
        }
        let (steps, tag) = (&plan.steps, self.tag);
        while let Some(step) = steps.get(self.next_step) {
            self.next_step += 1;
            match step {
                plan::Step::Send(peer, span) => {
                    if let Some(plan::Step::Send(peer, span)) = steps.get(self.next_step)
                        && let Some(bytes) = operands.region(span)
                    {
                        p2p.engine.links.prefetch_send(address(comm, *peer, 0).to, bytes);
                    }
                    // SAFETY: the caller's promise.
                    unsafe { self.send(p2p, address(comm, *peer, tag), span, operands) };
                }
                plan::Step::Recv(peer, span) => {
                    let pattern = Envelope { context: comm.context() + CONTEXT, source: *peer as i32, tag };
                    let request = self.request(p2p);
                    match operands.region(span) {
                        Some(memory) if p2p.is_worth_a_sink(memory.len()) => {
                            // SAFETY: the caller's promise.
                            p2p.receive_from(address(comm, *peer, tag).to, pattern, unsafe { memory.detach() }, request)
                        }
                        // SAFETY: the caller's promise.
                        Some(memory) => p2p.receive_into(pattern, unsafe { memory.detach() }, request),
                        // SAFETY: the caller's promise.
                        None => p2p.receive(pattern, unsafe { operands.buffer(span).detach() }, request),
                    }
                }
                plan::Step::Pin(_)
                | plan::Step::Map(_)
                | plan::Step::Post { .. }
                | plan::Step::CopyNonTemporal { .. }
                | plan::Step::Unpin => operands.run_staging_step(p2p.engine.links.heap(), step),
                plan::Step::Wait => {
                    if let Some(request) = self.in_flight(p2p) {
                        return Step::Wait(request);
                    }
                }
                plan::Step::Switch(set) => self.switch(*set),
                plan::Step::Copy { from, to } => match operands.region(from).zip(operands.region(to)) {
                    Some((from, to)) if from.len() <= to.len() => to.copy_from(from),
                    _ => operands.copy(*from, *to),
                },
                plan::Step::Combine { left, right, into } => {
                    if let (Some(kernel), Some(left), Some(right), Some(into)) =
                        (operands.kernel(), operands.region(left), operands.region(right), operands.region(into))
                    {
                        kernel.combine(left, right, into);
                        continue;
                    }
                    // SAFETY: the caller's promise, and the next advance begins with `resume`.
                    if let Some(call) = unsafe { operands.combine([*left, *right, *into]) } {
                        return Step::Call(call);
                    }
                }
            }
        }
        match self.in_flight(p2p) {
            Some(request) => Step::Wait(request),
            None => Step::Done(self.conclude(p2p, plan)),
        }
    }

    #[inline(always)]
    fn requests(&self) -> impl Iterator<Item = RequestId> {
        self.transfers.into_iter().chain(self.aside.iter().map(|&(_, request)| request))
    }

    #[inline(never)]
    fn switch(&mut self, set: usize) {
        if let Some(request) = self.transfers {
            self.aside.push((self.set, request));
        }
        self.set = set;
        self.transfers = self.aside.iter().position(|aside| aside.0 == set).map(|at| self.aside.swap_remove(at).1);
    }

    /// Ends the plan early, once the transfers that cannot be withdrawn are over.
    #[cold]
    fn abort(&mut self, error: Error, p2p: &mut P2p, operands: &mut impl Operands) -> Step {
        let requests: Vec<_> = self.requests().collect();
        p2p.fail_requests(&requests, &error);
        if let Some(&request) = requests.iter().find(|&&request| !p2p.engine.requests.is_done(request)) {
            return Step::Wait(request);
        }
        for request in requests {
            p2p.engine.requests.take(request);
        }
        operands.abandon();
        Step::Done(Err(error))
    }

    /// Frees the requests of the finished transfers, and reports what went wrong in them.
    #[inline(always)]
    fn conclude(&mut self, p2p: &mut P2p, plan: &Plan) -> Result<()> {
        let (due, mut came) = (plan.received, self.transfers.take().map_or(Ok(0), |request| received(p2p, request)));
        while let Some((_, request)) = self.aside.pop() {
            let more = received(p2p, request);
            came = came.and_then(|came| Ok(came + more?));
        }
        match came? {
            came if came < due && plan.is_exact => {
                bail!(Other, "{came} bytes came where {due} were due: do the ranks' calls and counts match?")
            }
            _ => Ok(()),
        }
    }

    /// # Safety
    /// As for [`Self::advance`].
    #[inline(always)]
    unsafe fn send(&mut self, p2p: &mut P2p, address: Address, span: &Span, operands: &impl Operands) {
        let (bytes, mode) =
            (operands.region(span), Mode { synchronous: false, blocking: self.is_blocking, prompt: !self.is_blocking });
        if operands.has_failed() || self.requests().any(|request| p2p.engine.requests.outcome(request).error.is_some())
        {
            let request = self.request(p2p);
            p2p.send(address, &failure::oversized(span.len), mode, request);
        } else if bytes.filter(|_| self.is_blocking).and_then(|bytes| p2p.try_send_tiny(address, bytes)).is_none() {
            let request = self.request(p2p);
            let buffer = bytes.map_or_else(|| operands.buffer(span), Buffer::from);
            // SAFETY: the caller's promise.
            p2p.send(address, &unsafe { buffer.detach() }, mode, request);
        }
    }

    #[inline(always)]
    fn request(&mut self, p2p: &mut P2p) -> RequestId {
        *self.transfers.get_or_insert_with(
            #[inline(always)]
            || p2p.engine.requests.create(Owner::None),
        )
    }

    #[inline(always)]
    fn in_flight(&self, p2p: &P2p) -> Option<RequestId> {
        self.transfers.filter(|&request| !p2p.engine.requests.is_done(request))
    }
}

/// The peer that a plan calls `peer`, as an index into the table of peers.
pub fn plan_peer(comm: &Comm, peer: usize) -> u32 {
    address(comm, peer as Peer, 0).to
}

#[inline(always)]
fn address(comm: &Comm, peer: Peer, tag: i32) -> Address {
    // The source is the number that the receiver has for this rank.
    let (to, source) = match (peer as usize).checked_sub(comm.size()) {
        None => (comm.group().peer(peer as usize), comm.rank()),
        Some(remote) => (comm.peers().peer(remote), comm.peers().len() + comm.rank()),
    };
    Address { to, envelope: Envelope { context: comm.context() + CONTEXT, source: source as i32, tag } }
}

/// Frees the request of finished `transfers`, and gives the bytes that came.
#[inline(always)]
fn received(p2p: &mut P2p, transfers: RequestId) -> Result<usize> {
    match p2p.engine.requests.try_take(transfers) {
        Some((_, len)) => Ok(len),
        None => {
            let outcome = p2p.engine.requests.take(transfers);
            outcome.error.map_or(Ok(outcome.len), |error| Err(failure::explain(error)))
        }
    }
}
