//! Running a plan on the buffers of one call.

use std::cell::RefCell;
use std::rc::Rc;

use super::cache::{Planned, Plans, cache_of};
use super::plan::{self, Area, Call, Peer, Span};
use super::reducer::{CopyBack, Reducer};
use super::{Collectives, Site};
use crate::error::{Error, Result};
use crate::model::{Buffer, Comm, Series};
use crate::os::{Region, Scratch};
use crate::p2p::{Address, Envelope, Mode, P2p, Step, Task};
use crate::progress::RequestId;

/// What collectives add to a communicator's context.
pub const CONTEXT: u64 = 1;
/// A communicator keeps at most this much scratch memory between calls.
const KEPT_SCRATCH: usize = 64 << 10;

/// The state of a [`Collective`], which outlives it as its communicator's spare.
#[derive(Default)]
pub struct Work {
    buffers: [Vec<Buffer>; 2],
    lens: [Vec<usize>; 2],
    pub in_place: bool,
    pub series: Series,
    pub reducer: Option<Reducer>,
    pub(super) plans: Plans,
    pub(super) scratch: Option<Scratch>,
    /// The room for the blocks of a repeated call.
    pub(super) regions: [Vec<Region>; 2],
    tag: i32,
    mode: Mode,
    next_step: usize,
    /// Counts the transfers in flight.
    transfers: RequestId,
    copy_back: Option<CopyBack>,
    error: Option<Error>,
}

/// One rank's part in one collective. Give it its buffers, plan it, and then run it any number of times.
pub struct Collective {
    comm: Rc<Comm>,
    /// `None` only while dropping.
    work: Option<Box<Work>>,
}

impl Collective {
    #[inline(always)]
    pub fn new(comm: Rc<Comm>) -> Self {
        Self { work: Some(cache_of(&comm).and_then(|cache| cache.spare.take()).unwrap_or_default()), comm }
    }

    #[inline(always)]
    pub fn comm(&self) -> &Rc<Comm> {
        &self.comm
    }

    #[inline(always)]
    pub fn work(&mut self) -> &mut Work {
        self.work.as_mut().expect("present until dropped")
    }

    /// Adds the next input: the only one, or the one for the next rank.
    #[inline(always)]
    pub fn input(&mut self, buffer: Buffer) {
        self.work().buffers[0].push(buffer);
    }

    #[inline(always)]
    pub fn output(&mut self, buffer: Buffer) {
        self.work().buffers[1].push(buffer);
    }

    /// Whether this rank's own block lies at the same address on both sides, which is what `MPI_IN_PLACE` is for.
    /// The block is the only buffer of side `single`, and one of each rank's on the other.
    pub fn own_block_aliases(&self, single: usize) -> bool {
        let (buffers, rank) = (&self.work.as_ref().expect("present until dropped").buffers, self.comm.rank());
        let theirs = match &buffers[1 - single][..] {
            [all] => all.region().map(|all| all.after(all.len() / self.comm.size() * rank)),
            blocks => blocks.get(rank).and_then(Buffer::region),
        };
        let pair = buffers[single].first().and_then(Buffer::region).zip(theirs).filter(|_| !self.comm.is_inter());
        pair.is_some_and(|(own, theirs)| own.start() == theirs.start() && !own.is_empty() && !theirs.is_empty())
    }

    /// The lengths that a `v` or `w` form sends and receives.
    #[inline(always)]
    pub fn lens(&mut self) -> &mut [Vec<usize>; 2] {
        &mut self.work().lens
    }

    /// Plans the call that `call` makes from [`Self::lens`], and gives it its place among the communicator's.
    #[inline(always)]
    pub fn plan(&mut self, site: &Site, call: impl for<'a> Fn(&'a [usize], &'a [usize]) -> Call<'a>) -> Result<()> {
        let work = self.work.as_mut().expect("present until dropped");
        let key = (call(&[], &[]), work.in_place, work.reducer.as_ref().map_or((1, true), Reducer::traits));
        let scratch = work.plans.choose(&self.comm, site, key, &work.lens, call).scratch;
        if scratch > work.scratch.as_ref().map_or(0, |scratch| scratch.region().len()) {
            work.scratch = Some(Scratch::new(scratch)?);
        }
        work.tag = self.comm.next_collective(work.series);
        Ok(())
    }

    #[inline(always)]
    fn begin(&mut self, p2p: &mut P2p, blocking: bool) {
        let work = self.work();
        work.mode = Mode { synchronous: false, blocking, prompt: !blocking };
        (work.next_step, work.transfers) = (0, p2p.engine.requests.create(0));
    }

    /// Runs it to its end.
    pub fn run(&mut self, cx: &mut impl Collectives) -> Result<()> {
        self.begin(cx.p2p(), true);
        loop {
            match self.advance(cx.p2p()) {
                Step::Wait(request) => {
                    if let Err(error) = cx.wait(|cx| cx.engine().requests.is_done(request)) {
                        // Transfers in flight still use the scratch memory.
                        std::mem::forget(self.work().scratch.take());
                        return Err(error);
                    }
                }
                Step::Call(call) => cx.call_out(call),
                Step::Done(result) => return result,
            }
        }
    }

    /// Starts it as a task that holds `request`, and calls `then` when it has succeeded.
    pub fn start(this: Rc<RefCell<Self>>, p2p: &mut P2p, request: RequestId, then: Option<Box<dyn FnOnce()>>) {
        this.borrow_mut().begin(p2p, false);
        p2p.spawn(Box::new(Started(this, then)), request);
    }

    fn advance(&mut self, p2p: &mut P2p) -> Step {
        let (comm, work) = (&*self.comm, self.work.as_deref_mut().expect("present until dropped"));
        if work.copy_back.is_some() {
            work.copy_back.take().expect("present").finish();
        }
        let (context, tag, transfers) = (comm.context() + CONTEXT, work.tag, work.transfers);
        while let Some(step) = work.plans.current().plan.steps.get(work.next_step) {
            work.next_step += 1;
            match step {
                plan::Step::Send(peer, span) => {
                    prefetch(p2p, comm, work.plans.current().plan.steps.get(work.next_step), |span| work.region(span));
                    let address = || address(comm, *peer, tag);
                    match work.region(span) {
                        Some(bytes) if work.mode.blocking && p2p.try_send_tiny(address(), bytes).is_some() => {}
                        Some(bytes) => p2p.send(address(), &bytes.into(), work.mode, transfers),
                        None => p2p.send(address(), &work.buffer(span), work.mode, transfers),
                    }
                }
                plan::Step::Recv(peer, span) => match work.region(span) {
                    Some(memory) => {
                        p2p.receive_into(Envelope { context, source: *peer as i32, tag }, memory, transfers)
                    }
                    None => p2p.receive(Envelope { context, source: *peer as i32, tag }, work.buffer(span), transfers),
                },
                plan::Step::Wait if p2p.engine.requests.is_done(transfers) => {}
                plan::Step::Wait => return Step::Wait(transfers),
                plan::Step::Copy { from, to } => match work.region(from).zip(work.region(to)) {
                    Some((from, to)) if from.len() <= to.len() => to.copy_from(from),
                    _ => work.copy(*from, *to),
                },
                plan::Step::Combine { left, right, into } => {
                    if let Some(Reducer::Builtin(kernel)) = &work.reducer
                        && let (Some(left), Some(right), Some(into)) =
                            (work.region(left), work.region(right), work.region(into))
                    {
                        kernel.combine(left, right, into);
                    } else if let Some(call) = work.combine([*left, *right, *into]) {
                        return Step::Call(call);
                    }
                }
            }
        }
        if !p2p.engine.requests.is_done(transfers) {
            return Step::Wait(transfers);
        }
        let outcome = conclude(p2p, transfers, work.plans.current());
        Step::Done(work.error.take().map_or(outcome, Err))
    }
}

/// The world rank of a plan's peer.
pub fn world_rank(comm: &Comm, peer: usize) -> u32 {
    address(comm, peer as Peer, 0).to
}

#[inline(always)]
pub(super) fn address(comm: &Comm, peer: Peer, tag: i32) -> Address {
    // The source is the number that the receiver has for this rank.
    let (to, source) = match (peer as usize).checked_sub(comm.size()) {
        None => (comm.group().world_rank(peer as usize), comm.rank()),
        Some(remote) => (comm.peers().world_rank(remote), comm.peers().len() + comm.rank()),
    };
    Address { to, envelope: Envelope { context: comm.context() + CONTEXT, source: source as i32, tag } }
}

/// Prepares for the step after a send, if that is a send too.
#[inline(always)]
pub(super) fn prefetch(p2p: &P2p, comm: &Comm, next: Option<&plan::Step>, region: impl Fn(&Span) -> Option<Region>) {
    if let Some(plan::Step::Send(peer, span)) = next
        && let Some(bytes) = region(span)
    {
        p2p.engine.links.shm.prefetch_send(address(comm, *peer, 0).to, bytes);
    }
}

/// Frees the request of a call's finished `transfers`, and reports what went wrong in them.
#[inline(always)]
pub(super) fn conclude(p2p: &mut P2p, transfers: RequestId, planned: &Planned) -> Result<()> {
    match p2p.engine.requests.try_take(transfers) {
        None => p2p.engine.requests.take(transfers).error.map_or(Ok(()), Err),
        Some((_, received)) if received < planned.plan.received && planned.key.0.has_one_length() => {
            bail!(
                Other,
                "{received} bytes came where {} were due: do the ranks' calls and counts match?",
                planned.plan.received
            )
        }
        Some(_) => Ok(()),
    }
}

impl Drop for Collective {
    fn drop(&mut self) {
        let (Some(mut work), Some(cache)) = (self.work.take(), cache_of(&self.comm)) else { return };
        work.buffers.iter_mut().for_each(Vec::clear);
        work.lens.iter_mut().for_each(Vec::clear);
        (work.in_place, work.series, work.reducer) = (false, Series::default(), None);
        work.scratch.take_if(|scratch| scratch.region().len() > KEPT_SCRATCH);
        cache.spare.set(Some(work));
    }
}

impl Work {
    /// The span's memory, if that is contiguous.
    #[inline(always)]
    fn region(&self, span: &Span) -> Option<Region> {
        let whole = match span.area {
            _ if span.len == 0 => return Some(Region::EMPTY),
            Area::Input(index) => self.buffers[0][index as usize].region()?,
            Area::Output(index) => self.buffers[1][index as usize].region()?,
            Area::Scratch => self.scratch.as_ref()?.region(),
        };
        Some(whole.part(span.offset, span.len))
    }

    #[inline(never)]
    fn buffer(&self, span: &Span) -> Buffer {
        match (self.region(span), span.area) {
            (None, Area::Input(index)) => self.buffers[0][index as usize].part(span.offset, span.len),
            (None, Area::Output(index)) => self.buffers[1][index as usize].part(span.offset, span.len),
            (region, _) => region.expect("scratch memory is planned").into(),
        }
    }

    #[inline(never)]
    fn copy(&mut self, from: Span, to: Span) {
        if from.len > to.len {
            self.error.get_or_insert(error!(Truncate, "this rank's own {} bytes do not fit in {}", from.len, to.len));
        }
        self.buffer(&to).copy_from(&self.buffer(&Span { len: from.len.min(to.len), ..from }));
    }

    /// Returns the call of the user's function, if one is needed.
    #[inline(never)]
    fn combine(&mut self, spans @ [_, right, into]: [Span; 3]) -> Option<Box<dyn FnOnce()>> {
        let (reducer, [a, b, result]) =
            (self.reducer.as_ref().expect("a reduction has an operation"), spans.map(|span| self.buffer(&span)));
        let (call, copy_back) =
            reducer.combine(&a, &b, &result, into == right).map_err(|error| self.error.get_or_insert(error)).ok()??;
        self.copy_back = Some(copy_back);
        Some(call)
    }
}

struct Started(Rc<RefCell<Collective>>, Option<Box<dyn FnOnce()>>);

impl Task for Started {
    fn advance(&mut self, p2p: &mut P2p) -> Step {
        let step = self.0.borrow_mut().advance(p2p);
        if let Some(then) = self.1.take_if(|_| matches!(step, Step::Done(Ok(())))) {
            then();
        }
        step
    }
}
