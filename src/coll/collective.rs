//! One call of a collective, and what its communicator keeps for the next.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use super::cache::{Placement, Plans};
use super::flags::Flags;
use super::interpreter::{Cursor, Pause};
use super::label::{Label, Operation};
use super::operands::Buffers;
use super::plan::{Call, Form, NO_LENS, Plan};
use super::reducer::Reducer;
use super::site::{Collectives, Site};
use crate::error::Result;
use crate::model::{Buffer, Comm, Series};
use crate::os::Region;
use crate::p2p::{P2p, Step, Task};
use crate::progress::RequestId;

/// A communicator keeps at most this much scratch memory between calls.
const KEPT_SCRATCH: usize = 64 << 10;
const IDLE: &str = "the collective is not running";

#[derive(Default)]
pub(super) struct Cache {
    placement: Placement,
    /// The last call's memory and plans, kept for reuse. `None` while a call is using them.
    pub spare: Cell<Option<Box<Work>>>,
    /// The calls that count towards setting the flags up.
    pub calls: Cell<u32>,
    pub flags: OnceCell<Rc<Flags>>,
    /// That of the program's last call, unless that repeated an earlier one.
    last_label: Cell<Option<Label>>,
}

/// The label of a recent call of the program's on `comm`.
pub fn last_label(comm: &Comm) -> Option<Label> {
    Cache::of(comm).last_label.get()
}

impl Cache {
    #[inline(always)]
    pub fn of(comm: &Comm) -> &Self {
        comm.cache.get_or_init(|| Box::<Self>::default()).downcast_ref().expect("only collectives use it")
    }

    /// The form of a blocking call of the program's. One that may have a sequel runs as a task, which cannot wait for flags.
    #[inline(always)]
    pub fn blocking_form(&self, call: &Call) -> Form {
        if self.flags.get().is_some() && !matches!(call, Call::Alltoallv { .. }) {
            Form::Flagged
        } else {
            Form::Blocking
        }
    }
}

/// The state of a [`Collective`], which outlives it as its communicator's spare.
#[derive(Default)]
pub struct Work {
    pub(super) buffers: Buffers,
    lens: [Vec<usize>; 2],
    /// For the checker: the type signatures of both sides, one for each block or for all.
    pub signatures: [Vec<u32>; 2],
    pub in_place: bool,
    pub series: Series,
    pub(super) plans: Plans,
    /// The blocks of a repeated call, which are the program's memory. The lists are kept for their capacity.
    pub(super) regions: [Vec<Region<'static>>; 2],
    label: Label,
    site: Option<&'static Site>,
}

/// One rank's part in one collective. Give it its buffers, plan it, and then run it any number of times.
pub struct Collective {
    comm: Rc<Comm>,
    /// `None` while a task runs it.
    work: Option<Box<Work>>,
}

impl Collective {
    #[inline(always)]
    pub fn new(comm: Rc<Comm>) -> Self {
        Self { work: Some(Cache::of(&comm).spare.take().unwrap_or_default()), comm }
    }

    #[inline(always)]
    pub fn comm(&self) -> &Rc<Comm> {
        &self.comm
    }

    #[inline(always)]
    pub fn work(&mut self) -> &mut Work {
        self.work.as_mut().expect(IDLE)
    }

    /// Adds the next input: the only one, or the one for the next rank.
    #[inline(always)]
    pub fn input(&mut self, buffer: Buffer<'static>) {
        self.work().buffers.sides[0].push(buffer);
    }

    #[inline(always)]
    pub fn output(&mut self, buffer: Buffer<'static>) {
        self.work().buffers.sides[1].push(buffer);
    }

    /// Whether this rank's own block lies at the same address on both sides, which is what `MPI_IN_PLACE` is for.
    /// The block is the only buffer of side `single`, and one of each rank's on the other.
    pub fn own_block_aliases(&self, single: usize) -> bool {
        let (buffers, rank) = (&self.work.as_ref().expect(IDLE).buffers.sides, self.comm.rank());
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

    #[inline(always)]
    pub fn reduce_with(&mut self, reducer: Reducer) {
        self.work().buffers.reducer = Some(reducer);
    }

    /// The inputs and the outputs, and the operation.
    pub fn operands(&mut self) -> (&[Vec<Buffer<'static>>; 2], Option<&Reducer>) {
        let buffers = &self.work().buffers;
        (&buffers.sides, buffers.reducer.as_ref())
    }

    /// Plans the call that `call` makes from [`Self::lens`], and takes the communicator's next label for it.
    #[inline(always)]
    pub fn plan(
        &mut self,
        site: &'static Site,
        call: impl for<'a> Fn(&'a [usize], &'a [usize]) -> Call<'a>,
    ) -> Result<()> {
        let (comm, work) = (&*self.comm, self.work.as_mut().expect(IDLE));
        let (cache, bare, reducer) = (Cache::of(comm), call(NO_LENS, NO_LENS), work.buffers.reducer.as_ref());
        let form = if work.series == Series::Blocking { cache.blocking_form(&bare) } else { Form::Deferred };
        work.label = Label::next(comm, work.series, &bare, reducer.map_or(Operation::None, Reducer::operation));
        if matches!(work.series, Series::Blocking | Series::Nonblocking | Series::Persistent) {
            cache.last_label.set(Some(work.label));
        }
        let key = (bare, work.in_place, reducer.map_or((1, true), Reducer::traits), form);
        if work.plans.choose((comm, &cache.placement), site, key, &work.lens, call).uses_flags
            && work.buffers.flags.is_none()
        {
            work.buffers.flags = cache.flags.get().cloned();
        }
        work.buffers.reads_output = work.in_place || matches!(bare, Call::Scan { exclusive: true, .. });
        work.site = Some(site);
        Ok(())
    }

    /// Runs the planned collective, and blocks until it ends.
    pub fn run(&mut self, cx: &mut impl Collectives) -> Result<()> {
        let Work { buffers, plans, label, .. } = self.work.as_deref_mut().expect(IDLE);
        if plans.current().plan.sequel.is_some() {
            return self.run_as_task(cx);
        }
        let plan = &plans.current().plan;
        buffers.prepare(cx.engine(), plan);
        let outcome = Cursor::new(*label, true).run(cx, &self.comm, plan, buffers);
        buffers.error.take().map_or(outcome, Err)
    }

    /// Runs a call of several plans as a task, and blocks until it ends.
    #[inline(never)]
    fn run_as_task(&mut self, cx: &mut impl Collectives) -> Result<()> {
        let this = Rc::new(RefCell::new(Self { comm: self.comm.clone(), work: self.work.take() }));
        let outcome = cx.run_request(|cx, request| {
            Self::start(this.clone(), cx.p2p(), request, None);
            Ok(())
        });
        self.work = this.borrow_mut().work.take();
        outcome
    }

    /// Starts the planned collective as a task that holds `request`. The task calls `then` if it succeeds.
    pub fn start(this: Rc<RefCell<Self>>, p2p: &mut P2p, request: RequestId, then: Option<Box<dyn FnOnce()>>) {
        let mut work = this.borrow_mut().work.take().expect(IDLE);
        work.buffers.prepare(&mut p2p.engine, &work.plans.current().plan);
        let cursor = Cursor::new(work.label, false);
        p2p.spawn(Box::new(Started { collective: this, work: Some(work), sequel: None, cursor, then }), request);
    }
}

impl Drop for Collective {
    fn drop(&mut self) {
        let Some(mut work) = self.work.take() else { return };
        work.buffers.sides.iter_mut().for_each(Vec::clear);
        work.lens.iter_mut().for_each(Vec::clear);
        work.signatures.iter_mut().for_each(Vec::clear);
        work.in_place = false;
        work.series = Series::default();
        work.buffers.reducer = None;
        work.buffers.scratch.take_if(|scratch| scratch.region().len() > KEPT_SCRATCH);
        Cache::of(&self.comm).spare.set(Some(work));
    }
}

struct Started {
    collective: Rc<RefCell<Collective>>,
    /// Taken from the collective until the task ends, so that nobody else can touch the memory that is in flight.
    work: Option<Box<Work>>,
    /// The plan that is running, unless that is the call's first.
    sequel: Option<Plan>,
    cursor: Cursor,
    then: Option<Box<dyn FnOnce()>>,
}

impl Task for Started {
    fn advance(&mut self, p2p: &mut P2p) -> Step {
        let Collective { comm, work } = &mut *self.collective.borrow_mut();
        let Work { buffers, plans, label, site, .. } = self.work.as_deref_mut().expect("the task has not ended");
        loop {
            let plan = self.sequel.as_ref().unwrap_or(&plans.current().plan);
            // SAFETY: only this task has the buffers, and `p2p` keeps it and makes its calls until it is done.
            let Pause::Task(step) = (unsafe { self.cursor.advance(p2p, comm, plan, buffers) }) else {
                unreachable!("a task's plan uses no flags")
            };
            let Step::Done(outcome) = step else { return step };
            let outcome = buffers.error.take().map_or(outcome, Err);
            if outcome.is_err() || plan.sequel.is_none() {
                *work = self.work.take();
                return Step::Done(outcome.map(|()| self.then.take().map_or((), |then| then())));
            }
            let scratch = buffers.scratch().unwrap_or(Region::EMPTY).part(0, plan.scratch).to_vec();
            let (place, site) = ((&**comm, &Cache::of(comm).placement), site.expect("the call has been planned"));
            let next = plans.current().resume(place, site, plan, &scratch);
            buffers.prepare(&mut p2p.engine, &next);
            self.sequel = Some(next);
            self.cursor = Cursor::new(*label, false);
        }
    }
}
