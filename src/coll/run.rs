//! Running a plan on the buffers of one call.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::plan::{self, Area, Call, Neighbours, Nodes, Peer, Plan, Planner, Span};
use super::reducer::{Aftermath, Reducer};
use super::{Host, Site};
use crate::error::{Error, Result};
use crate::model::{Buffer, Comm, Topology};
use crate::os::Scratch;
use crate::p2p::{Address, Envelope, Mode, P2p, Step, Task};
use crate::progress::RequestId;

/// What collectives add to a communicator's context.
pub const CONTEXT: u64 = 1;
/// A communicator keeps at most this much scratch memory between calls.
const KEPT_SCRATCH: usize = 64 << 10;

/// What a communicator keeps between calls.
struct Cache {
    /// `None` unless the algorithms should know the nodes.
    nodes: Option<Nodes>,
    /// The last call's memory and plan. Programs repeat their calls, so the next one mostly allocates and plans nothing.
    spare: Cell<Option<Box<Work>>>,
}

#[derive(Default)]
struct Work {
    buffers: [Vec<Buffer>; 2],
    lens: [Vec<usize>; 2],
    plan: Plan,
    /// The call without its lists, whether it was in place, its reducer's traits, and then the lists.
    planned: Option<(Call<'static>, bool, (usize, bool))>,
    planned_lens: [Vec<usize>; 2],
    scratch: Option<Scratch>,
}

/// One rank's part in one collective. Give it its buffers, plan it, and then run it any number of times.
pub struct Collective {
    comm: Rc<Comm>,
    /// `None` only while dropping.
    work: Option<Box<Work>>,
    pub in_place: bool,
    pub reducer: Option<Reducer>,
    tag: i32,
    mode: Mode,
    next_step: usize,
    /// Counts the transfers in flight.
    transfers: RequestId,
    aftermath: Option<Aftermath>,
    error: Option<Error>,
}

impl Collective {
    #[inline]
    pub fn new(comm: Rc<Comm>) -> Self {
        let spare = comm.cache.get().and_then(|cache| cache.downcast_ref::<Cache>()?.spare.take());
        Self {
            comm,
            work: Some(spare.unwrap_or_default()),
            in_place: false,
            reducer: None,
            tag: 0,
            mode: Mode::default(),
            next_step: 0,
            transfers: RequestId(0),
            aftermath: None,
            error: None,
        }
    }

    #[inline(always)]
    pub fn comm(&self) -> &Rc<Comm> {
        &self.comm
    }

    #[inline(always)]
    fn work(&mut self) -> &mut Work {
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
        let key = (call(&[], &[]), self.in_place, self.reducer.as_ref().map_or((1, true), Reducer::traits));
        let work = self.work.as_mut().expect("present until dropped");
        let same = |(a, b): (&Vec<usize>, &Vec<usize>)| a.iter().eq(b);
        if work.planned != Some(key) || !work.lens.iter().zip(&work.planned_lens).all(same) {
            work.planned = None;
            work.planned_lens.clone_from(&work.lens);
            make_plan(&self.comm, site, call(&work.lens[0], &work.lens[1]), key.1, key.2, &mut work.plan);
            work.planned = Some(key);
        }
        if work.plan.scratch > work.scratch.as_ref().map_or(0, |scratch| scratch.region().len()) {
            work.scratch = Some(Scratch::new(work.plan.scratch)?);
        }
        self.tag = self.comm.next_collective() as i32 & i32::MAX;
        Ok(())
    }

    #[inline]
    fn begin(&mut self, p2p: &mut P2p, blocking: bool) {
        self.mode = Mode { synchronous: false, blocking, prompt: !blocking };
        (self.next_step, self.transfers) = (0, p2p.engine.requests.create(0));
    }

    /// Runs it to its end.
    pub fn run(&mut self, host: &mut impl Host) -> Result<()> {
        self.begin(host.p2p(), true);
        loop {
            match self.advance(host.p2p()) {
                Step::Wait(request) => {
                    if let Err(error) = host.wait(|host| host.engine().requests.is_done(request)) {
                        // Transfers in flight still use the scratch memory.
                        std::mem::forget(self.work().scratch.take());
                        return Err(error);
                    }
                }
                Step::Call(call) => host.call_out(call),
                Step::Done(result) => return result,
            }
        }
    }

    /// Starts it as a task that holds `request`, and calls `then` when it has succeeded.
    pub fn start(this: Rc<RefCell<Self>>, p2p: &mut P2p, request: RequestId, then: Option<Box<dyn FnOnce()>>) {
        this.borrow_mut().begin(p2p, false);
        p2p.spawn(Box::new(Started(this, then)), request);
    }

    #[inline(always)]
    fn advance(&mut self, p2p: &mut P2p) -> Step {
        if let Some(aftermath) = self.aftermath.take() {
            aftermath.finish();
        }
        let (comm, work) = (&*self.comm, self.work.as_deref().expect("present until dropped"));
        let context = comm.context() + CONTEXT;
        while let Some(&step) = work.plan.steps.get(self.next_step) {
            self.next_step += 1;
            match step {
                plan::Step::Send(peer, span) => {
                    // The source is the number that the receiver has for this rank.
                    let (to, source) = match (peer as usize).checked_sub(comm.size()) {
                        None => (comm.group().world_rank(peer as usize), comm.rank()),
                        Some(remote) => (comm.peers().world_rank(remote), comm.peers().len() + comm.rank()),
                    };
                    let envelope = Envelope { context, source: source as i32, tag: self.tag };
                    p2p.send(Address { to, envelope }, &work.buffer(span), self.mode, self.transfers);
                }
                plan::Step::Recv(peer, span) => {
                    let pattern = Envelope { context, source: peer as i32, tag: self.tag };
                    p2p.receive(pattern, work.buffer(span), self.transfers);
                }
                plan::Step::Wait if p2p.engine.requests.is_done(self.transfers) => {}
                plan::Step::Wait => return Step::Wait(self.transfers),
                plan::Step::Copy { from, to } => {
                    if from.len > to.len {
                        let error = error!(Truncate, "this rank's own {} bytes do not fit in {}", from.len, to.len);
                        self.error.get_or_insert(error);
                    }
                    work.buffer(to).copy_from(&work.buffer(Span { len: from.len.min(to.len), ..from }));
                }
                plan::Step::Combine { left, right, into } => {
                    let reducer = self.reducer.as_ref().expect("a reduction has an operation");
                    match reducer.combine(&work.buffer(left), &work.buffer(right), &work.buffer(into), into == right) {
                        Ok(None) => {}
                        Ok(Some((call, aftermath))) => {
                            self.aftermath = Some(aftermath);
                            return Step::Call(call);
                        }
                        Err(error) => drop(self.error.get_or_insert(error)),
                    }
                }
            }
        }
        if !p2p.engine.requests.is_done(self.transfers) {
            return Step::Wait(self.transfers);
        }
        let outcome = p2p.engine.requests.take(self.transfers);
        Step::Done(match (self.error.take().or(outcome.error), work.planned) {
            (Some(error), _) => Err(error),
            (None, Some((Call::Bcast { len, .. }, ..))) if outcome.origin.is_some() && outcome.len < len => {
                Err(error!(Other, "the root sent {} bytes, and this rank expects {len}", outcome.len))
            }
            _ => Ok(()),
        })
    }
}

impl Drop for Collective {
    #[inline]
    fn drop(&mut self) {
        let (Some(mut work), Some(cache)) = (self.work.take(), self.comm.cache.get()) else { return };
        work.buffers.iter_mut().for_each(Vec::clear);
        work.lens.iter_mut().for_each(Vec::clear);
        work.scratch.take_if(|scratch| scratch.region().len() > KEPT_SCRATCH);
        cache.downcast_ref::<Cache>().expect("only collectives use it").spare.set(Some(work));
    }
}

impl Work {
    #[inline(always)]
    fn buffer(&self, Span { area, offset, len }: Span) -> Buffer {
        match (area, &self.scratch) {
            _ if len == 0 => Buffer::EMPTY,
            (Area::Input(index), _) => self.buffers[0][index as usize].part(offset, len),
            (Area::Output(index), _) => self.buffers[1][index as usize].part(offset, len),
            (Area::Scratch, scratch) => scratch.as_ref().expect("planned").region().part(offset, len).into(),
        }
    }
}

#[inline(never)]
fn make_plan(comm: &Comm, site: &Site, call: Call, in_place: bool, (unit, commutes): (usize, bool), plan: &mut Plan) {
    let node_of = |rank| site.node_of(comm.group().world_rank(rank)) as usize;
    let cache = comm.cache.get_or_init(|| {
        let nodes = Nodes::new(comm.rank(), comm.size(), node_of);
        let matter = (2..comm.size()).contains(&nodes.leaders.len());
        Box::new(Cache { nodes: matter.then_some(nodes), spare: Cell::new(None) })
    });
    let nodes = cache.downcast_ref::<Cache>().and_then(|cache| cache.nodes.as_ref());
    let peers = |ranks: Vec<Option<usize>>| ranks.into_iter().map(|rank| Some(rank? as Peer)).collect::<Vec<_>>();
    let (sources, targets) =
        comm.neighbours().map(|it| (peers(it.sources), peers(it.destinations))).unwrap_or_default();
    let grid = matches!(comm.topology(), Some(Topology::Cart(_)));
    let planner = Planner {
        rank: comm.rank(),
        size: comm.size(),
        remote: comm.remote().map(|group| group.len()),
        nodes: nodes.map(|nodes| (nodes, &node_of as &dyn Fn(usize) -> usize)),
        neighbours: Neighbours { sources: &sources, targets: &targets, grid },
        tuning: &site.tuning,
        in_place,
        unit,
        commutes,
    };
    plan.clear();
    planner.plan(call, plan);
    log::debug!("planned {call:?} in {} steps", plan.steps.len());
    log::trace!("{:?}", plan.steps);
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
