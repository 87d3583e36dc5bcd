//! The one interpreter of plans. It serves blocking, nonblocking, persistent and repeated calls.

use super::failure;
use super::flags::{self, Flags};
use super::label::Label;
use super::plan::{self, Peer, Plan, Span};
use super::site::Collectives;
use crate::error::{Error, Result};
use crate::handle::Owner;
use crate::model::{Buffer, Comm, Kernel, Reducing};
use crate::os::Region;
use crate::p2p::{Address, Mode, P2p, Step};
use crate::progress::{Awaited, Engine, RequestId};

/// The memory and the operation of one call. Contiguous data with a predefined operation needs only `region` and
/// `kernel`.
pub trait Operands {
    /// The span's memory, if that is contiguous.
    fn region(&self, span: &Span) -> Option<Region<'_>>;

    fn kernel(&self) -> Option<Kernel>;

    /// Only for a plan that uses them.
    fn flags(&self) -> &Flags;

    fn buffer(&self, span: &Span) -> Buffer<'_>;

    /// A copy by a GPU is only started. See [`Self::resume`].
    fn copy(&mut self, engine: &mut Engine, from: Span, to: Span);

    /// Returns the call of the program's function, if one is needed.
    ///
    /// # Safety
    /// The next use of the operands is [`Self::resume`], once the call has been made or dropped.
    unsafe fn combine(&mut self, spans: [Span; 3]) -> Option<Box<dyn FnOnce() + Send>>;

    /// Runs a step that gets, maps, fills, reads or releases staging buffers.
    fn run_staging_step(&mut self, engine: &mut Engine, step: &plan::Step);

    /// Whether this rank has lacked the memory for some step.
    fn has_failed(&self) -> bool;

    /// Copies back the result of the call that [`Self::combine`] returned, once that call has been made. Returns the
    /// request of a GPU's copies, if the next step has to wait for some.
    fn resume(&mut self, engine: &mut Engine) -> Option<RequestId>;

    /// Call it when the plan has ended, and again after each wait for the request that it returns.
    fn finish(&mut self, engine: &mut Engine) -> Option<RequestId>;

    /// Call it when the plan ends early, with nothing in flight.
    fn abandon(&mut self);
}

/// Why a run cannot go on for now.
pub enum Pause {
    Task(Step),
    /// The next step waits for a flag, or for room in one.
    Flag,
}

/// How far one run of a plan has come.
///
/// A run ends with nothing in flight, even if it fails. A plan waits for its transfers before it gives up its staging
/// buffers, and a run that is aborted leaks them.
#[derive(Default)]
pub struct Cursor {
    label: Label,
    is_blocking: bool,
    /// A rank that always arrives last would never poll, if it took the first flag that is up.
    has_polled: bool,
    next_step: usize,
    /// Counts the transfers in flight of the current set. A rank that only sends tiny messages needs none.
    transfers: Option<RequestId>,
    /// The number of the current set, and the requests of the others.
    set: usize,
    aside: Vec<(usize, RequestId)>,
}

impl Cursor {
    #[inline(always)]
    pub fn new(label: Label, is_blocking: bool) -> Self {
        Self { label, is_blocking, has_polled: false, next_step: 0, transfers: None, set: 0, aside: Vec::new() }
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
                Pause::Flag => self.await_flag(cx, comm, &plan.steps[self.next_step..], operands.flags()),
                Pause::Task(Step::Wait(request)) => cx.await_request(request),
                Pause::Task(Step::Call(call)) => cx.call_out(call),
                Pause::Task(Step::Done(result)) => return result,
            }
        }
    }

    /// Waits until the first of `steps` can be taken. To the watchdog that is a probe for the member's message.
    #[inline(always)]
    fn await_flag(&mut self, cx: &mut impl Collectives, comm: &Comm, steps: &[plan::Step], flags: &Flags) {
        let obstacle = || match steps[0] {
            plan::Step::Await { member, .. } => Some(member as usize).filter(|&member| flags.look(member).is_none()),
            plan::Step::Claim(len) => flags.obstacle(len),
            _ => unreachable!("no other step waits for a flag"),
        };
        let (member, label) = (obstacle(), self.label);
        let pattern = label.envelope(comm, member.map_or(comm.rank(), |member| flags.rank_of(member)));
        cx.wait(
            |_| member.map_or(Awaited::Other, |member| Awaited::Flag(pattern.into(), flags.subscription(member))),
            |cx| {
                std::mem::replace(&mut self.has_polled, true)
                    && (member.is_none() || obstacle() != member || cx.p2p().has_probe_failed(pattern))
            },
        );
        // The next flags are probably up too, and their cache misses can overlap.
        for step in &steps[1..] {
            let plan::Step::Await { member, .. } = step else { break };
            flags.prefetch(*member as usize);
        }
        if let Err(error) = cx.p2p().end_probe::<()>(pattern, None) {
            let request = self.request(cx.p2p());
            cx.engine().requests.abort(request, &error);
        }
    }

    /// Runs steps until the plan ends, must wait, or needs a call of the program's function.
    ///
    /// # Safety
    /// Transfers use the operands' memory after this returns. So the caller keeps the operands and leaves them alone until
    /// [`Step::Done`], or until `p2p` is dropped. It makes a call that is returned before it advances again.
    #[inline(always)]
    pub unsafe fn advance(&mut self, p2p: &mut P2p, comm: &Comm, plan: &Plan, operands: &mut impl Operands) -> Pause {
        if let Some(request) = operands.resume(&mut p2p.engine) {
            return Pause::Task(Step::Wait(request));
        }
        if let Some(error) = self.abort_error(p2p) {
            return Pause::Task(self.abort(error, p2p, plan, operands));
        }
        let (steps, label) = (&plan.steps, self.label);
        while let Some(step) = steps.get(self.next_step) {
            self.next_step += 1;
            match step {
                plan::Step::Send(peer, span) => {
                    if let Some(plan::Step::Send(peer, span)) = steps.get(self.next_step)
                        && let Some(bytes) = operands.region(span)
                    {
                        p2p.engine.links.prefetch_send(plan_peer(comm, *peer as usize), bytes);
                    }
                    // SAFETY: the caller's promise.
                    unsafe { self.send(p2p, address(comm, *peer, label), span, operands) };
                    // A send to a dead rank fails at once.
                    if p2p.engine.has_faults
                        && let Some(error) = self.abort_error(p2p)
                    {
                        return Pause::Task(self.abort(error, p2p, plan, operands));
                    }
                }
                // SAFETY: the caller's promise.
                plan::Step::Recv(peer, span) => unsafe { self.receive(p2p, comm, *peer, span, operands) },
                // SAFETY: the caller's promise.
                &plan::Step::RecvFused { peer, combination, is_left } => unsafe {
                    self.receive_fused(p2p, comm, (peer, is_left), &steps[combination], operands)
                },
                plan::Step::Pin(_)
                | plan::Step::Map(_)
                | plan::Step::Post { .. }
                | plan::Step::CopyNonTemporal { .. }
                | plan::Step::Unpin => {
                    operands.run_staging_step(&mut p2p.engine, step);
                    if let Some(request) = operands.resume(&mut p2p.engine) {
                        return Pause::Task(Step::Wait(request));
                    }
                }
                plan::Step::Wait => {
                    if let Some(request) = self.in_flight(p2p) {
                        return Pause::Task(Step::Wait(request));
                    }
                }
                plan::Step::Switch(set) => self.switch(*set),
                plan::Step::Copy { from, to } => match operands.region(from).zip(operands.region(to)) {
                    Some((from, to)) if from.len() <= to.len() => to.copy_from(from),
                    _ => {
                        operands.copy(&mut p2p.engine, *from, *to);
                        if let Some(request) = operands.resume(&mut p2p.engine) {
                            return Pause::Task(Step::Wait(request));
                        }
                    }
                },
                plan::Step::Round => operands.flags().begin_round(&p2p.engine.links),
                plan::Step::Claim(len) => {
                    if !operands.flags().claim(*len) {
                        self.next_step -= 1;
                        return Pause::Flag;
                    }
                }
                plan::Step::Raise(len) => {
                    let len = if self.has_failed(p2p, operands) { flags::FAILED } else { *len };
                    operands.flags().raise(label, len, &p2p.engine.links);
                }
                &plan::Step::Await { member, len } => match operands.flags().look(member as usize) {
                    Some(found) if self.has_polled => {
                        if found != (label, len) {
                            let (request, rank) = (self.request(p2p), operands.flags().rank_of(member as usize));
                            p2p.engine.requests.fail(request, failure::of_flag(comm, (label, len), rank, found));
                        }
                    }
                    _ => {
                        self.next_step -= 1;
                        return Pause::Flag;
                    }
                },
                plan::Step::Fused { left, right, into } if fusing(operands, [left, right, into]).is_some() => {}
                plan::Step::Combine { left, right, into } | plan::Step::Fused { left, right, into } => {
                    if let (Some(kernel), Some(left), Some(right), Some(into)) =
                        (operands.kernel(), operands.region(left), operands.region(right), operands.region(into))
                    {
                        kernel.combine(left, right, into);
                        continue;
                    }
                    // SAFETY: the caller's promise, and the next advance begins with `resume`.
                    if let Some(call) = unsafe { operands.combine([*left, *right, *into]) } {
                        return Pause::Task(Step::Call(call));
                    }
                }
            }
        }
        if plan.uses_flags {
            operands.flags().end_round(&p2p.engine.links);
        }
        Pause::Task(match self.in_flight(p2p).or_else(|| operands.finish(&mut p2p.engine)) {
            Some(request) => Step::Wait(request),
            None => Step::Done(self.conclude(p2p, plan)),
        })
    }

    /// # Safety
    /// As for [`Self::advance`].
    #[inline(always)]
    unsafe fn receive(&mut self, p2p: &mut P2p, comm: &Comm, peer: Peer, span: &Span, operands: &impl Operands) {
        let (pattern, request) = (self.label.envelope(comm, peer as usize), self.request(p2p));
        // SAFETY: the caller's promise.
        match operands.region(span).map(|memory| unsafe { memory.detach() }) {
            Some(memory) if p2p.is_worth_a_sink(memory.len()) => {
                p2p.receive_from(plan_peer(comm, peer as usize), pattern, memory, request)
            }
            Some(memory) => p2p.receive_into(pattern, memory, request),
            // SAFETY: the caller's promise.
            None => p2p.receive(pattern, unsafe { operands.buffer(span).detach() }, request),
        }
    }

    /// Starts the receive of one operand of `combination`.
    ///
    /// # Safety
    /// As for [`Self::advance`].
    #[inline(never)]
    unsafe fn receive_fused(
        &mut self,
        p2p: &mut P2p,
        comm: &Comm,
        (peer, is_left): (Peer, bool),
        combination: &plan::Step,
        operands: &impl Operands,
    ) {
        let plan::Step::Fused { left, right, into } = combination else { unreachable!("the plan names one") };
        let (arriving, other) = if is_left { (left, right) } else { (right, left) };
        let Some((kernel, regions)) = fusing(operands, [arriving, other, into]) else {
            // SAFETY: the caller's promise.
            return unsafe { self.receive(p2p, comm, peer, arriving, operands) };
        };
        // SAFETY: the caller's promise.
        let [room, other, result] = regions.map(|region| unsafe { region.detach() });
        let (buffer, request) =
            (Buffer::reducing(Reducing { kernel, is_left, other, result, room }), self.request(p2p));
        p2p.receive(self.label.envelope(comm, peer as usize), buffer, request);
    }

    #[inline(always)]
    fn abort_error(&self, p2p: &P2p) -> Option<Error> {
        self.requests().find_map(|request| p2p.engine.requests.abort_error(request)).cloned()
    }

    #[inline(always)]
    fn has_failed(&self, p2p: &mut P2p, operands: &impl Operands) -> bool {
        operands.has_failed() || self.requests().any(|request| p2p.engine.requests.outcome(request).error.is_some())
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
    fn abort(&mut self, error: Error, p2p: &mut P2p, plan: &Plan, operands: &mut impl Operands) -> Step {
        let requests: Vec<_> = self.requests().collect();
        p2p.fail_requests(&requests, &error);
        if let Some(&request) = requests.iter().find(|&&request| !p2p.engine.requests.is_done(request)) {
            return Step::Wait(request);
        }
        for request in requests {
            p2p.engine.requests.take(request);
        }
        // The others count the rounds that this rank leaves out.
        if plan.uses_flags {
            for _ in plan.steps[self.next_step..].iter().filter(|&&step| step == plan::Step::Round) {
                operands.flags().begin_round(&p2p.engine.links);
            }
            operands.flags().end_round(&p2p.engine.links);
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
        if self.has_failed(p2p, operands) {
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

/// The kernel and the memory of a combination, if a receive can do it.
#[inline(always)]
fn fusing<'a>(operands: &'a impl Operands, [a, b, c]: [&Span; 3]) -> Option<(Kernel, [Region<'a>; 3])> {
    Some((operands.kernel()?, [operands.region(a)?, operands.region(b)?, operands.region(c)?]))
}

/// The peer that a plan calls `peer`, as an index into the table of peers.
#[inline(always)]
pub fn plan_peer(comm: &Comm, peer: usize) -> u32 {
    peer.checked_sub(comm.size()).map_or_else(|| comm.group().peer(peer), |remote| comm.peers().peer(remote))
}

#[inline(always)]
fn address(comm: &Comm, peer: Peer, label: Label) -> Address {
    // The source is the number that the receiver has for this rank.
    let source = if (peer as usize) < comm.size() { comm.rank() } else { comm.peers().len() + comm.rank() };
    Address { to: plan_peer(comm, peer as usize), envelope: label.envelope(comm, source) }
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
