//! The fast path for a repeated blocking call on contiguous memory. A cached plan proves the other arguments valid.

use super::collective::{Cache, Work};
use super::flag_setup::CALLS_BEFORE_FLAGS;
use super::flags::Flags;
use super::interpreter::{Cursor, Operands};
use super::label::{Label, Operation};
use super::operands::Buffers;
use super::plan::{Area, Call, Form, Plan, Span, Step};
use super::site::Collectives;
use crate::error::Result;
use crate::model::{Buffer, Comm, Kernel, Series};
use crate::os::Region;
use crate::progress::{Engine, RequestId};

/// The program's contiguous buffers for a call, and its kernel. Each region that the call uses has the call's length.
pub struct ContiguousOperands {
    /// `None` if the call is in place.
    pub input: Option<Region<'static>>,
    pub output: Region<'static>,
    pub kernel: Option<Kernel>,
}

/// Runs `call` if `comm` still has its plan, which shows that its arguments are good. Otherwise does nothing.
#[inline(always)]
pub fn repeat(
    cx: &mut impl Collectives,
    comm: &Comm,
    call: Call<'static>,
    operands: &ContiguousOperands,
) -> Option<Result<()>> {
    let cache = Cache::of(comm);
    if call.synchronizes() && cache.calls.get() < CALLS_BEFORE_FLAGS {
        return None;
    }
    let traits = (operands.kernel.map_or(1, Kernel::element_size), true);
    let key = (call, operands.input.is_none(), traits, cache.blocking_form(&call));
    let (inputs, outputs) = (operands.input.as_slice(), std::slice::from_ref(&operands.output));
    with_work(
        cache,
        #[inline(always)]
        |work| {
            let plan = &work.plans.find(&key)?.plan;
            let mut areas = Areas::new(plan, [inputs, outputs], &work.buffers, operands.kernel)?;
            let operation = operands.kernel.map_or(Operation::None, |kernel| Operation::Builtin(kernel.op));
            Some(run(cx, comm, Label::next(comm, Series::Blocking, &call, operation), plan, &mut areas))
        },
    )
}

/// Runs a `v` form that is not in place, if `comm` still has its plan. `call` has empty lists, and `sides` give each
/// rank's input and output.
#[inline(always)]
pub fn repeat_varying(
    cx: &mut impl Collectives,
    comm: &Comm,
    call: Call<'static>,
    sides: [impl Fn(usize) -> Option<Region<'static>>; 2],
) -> Option<Result<()>> {
    with_work(
        Cache::of(comm),
        #[inline(always)]
        |Work { plans, buffers, regions: [inputs, outputs], .. }| {
            let known = plans.find(&(call, false, (1, true), Form::Blocking))?;
            gather(&known.lens[0], &sides[0], inputs)?;
            gather(&known.lens[1], &sides[1], outputs)?;
            let mut areas = Areas::new(&known.plan, [inputs, outputs], buffers, None)?;
            Some(run(cx, comm, Label::next(comm, Series::Blocking, &call, Operation::None), &known.plan, &mut areas))
        },
    )
}

/// Lists the blocks of one side, if they have these lengths.
#[inline(never)]
fn gather(
    lens: &[usize],
    block: impl Fn(usize) -> Option<Region<'static>>,
    regions: &mut Vec<Region<'static>>,
) -> Option<()> {
    regions.resize(lens.len(), Region::EMPTY);
    for (index, (&len, region)) in lens.iter().zip(regions).enumerate() {
        *region = block(index).filter(|block| block.len() == len)?;
    }
    Some(())
}

/// Lends the communicator's spare [`Work`] to `attempt`.
#[inline(always)]
fn with_work(cache: &Cache, attempt: impl FnOnce(&mut Work) -> Option<Result<()>>) -> Option<Result<()>> {
    let spare = &cache.spare;
    let mut work = spare.take()?;
    let outcome = attempt(&mut work);
    // This replaces another spare only if a callback or a second thread has run a collective meanwhile.
    spare.set(Some(work));
    outcome
}

/// The memory of each [`Area`], and the operation.
struct Areas<'a> {
    sides: [&'a [Region<'static>]; 2],
    scratch: Region<'a>,
    kernel: Option<Kernel>,
    flags: Option<&'a Flags>,
}

impl<'a> Areas<'a> {
    /// `None` if `plan` needs the general path: for staging buffers, more scratch memory, a sequel or a truncation.
    #[inline(always)]
    fn new(
        plan: &Plan,
        sides: [&'a [Region<'static>]; 2],
        buffers: &'a Buffers,
        kernel: Option<Kernel>,
    ) -> Option<Self> {
        let scratch = buffers.scratch().unwrap_or(Region::EMPTY);
        let is_special = plan.truncates | plan.uses_staging | plan.sequel.is_some();
        (plan.scratch <= scratch.len() && !is_special).then_some(Self {
            sides,
            scratch,
            kernel,
            flags: buffers.flags.as_deref(),
        })
    }
}

impl Operands for Areas<'_> {
    #[inline(always)]
    fn region(&self, span: &Span) -> Option<Region<'_>> {
        let whole = match span.area {
            _ if span.len == 0 => return Some(Region::EMPTY),
            Area::Input(index) => self.sides[0][index as usize],
            Area::Output(index) => self.sides[1][index as usize],
            Area::Scratch | Area::Staging(_) => self.scratch,
            Area::Flag(member) => self.flags().bytes(member as usize, span.offset + span.len),
        };
        Some(whole.part(span.offset, span.len))
    }

    #[inline(always)]
    fn kernel(&self) -> Option<Kernel> {
        self.kernel
    }

    #[inline(always)]
    fn flags(&self) -> &Flags {
        self.flags.expect("the plan uses them")
    }

    fn buffer(&self, _: &Span) -> Buffer<'_> {
        unreachable!("all memory is contiguous")
    }

    fn copy(&mut self, _: &mut Engine, _: Span, _: Span) {
        unreachable!("the plan truncates nothing")
    }

    unsafe fn combine(&mut self, _: [Span; 3]) -> Option<Box<dyn FnOnce() + Send>> {
        unreachable!("a reduction has a kernel")
    }

    fn run_staging_step(&mut self, _: &mut Engine, _: &Step) {
        unreachable!("the plan uses no staging buffers")
    }

    #[inline(always)]
    fn has_failed(&self) -> bool {
        false
    }

    #[inline(always)]
    fn resume(&mut self, _: &mut Engine) -> Option<RequestId> {
        None
    }

    #[inline(always)]
    fn finish(&mut self, _: &mut Engine) -> Option<RequestId> {
        None
    }

    fn abandon(&mut self) {}
}

#[inline(never)]
fn run(cx: &mut impl Collectives, comm: &Comm, label: Label, plan: &Plan, areas: &mut Areas) -> Result<()> {
    Cursor::new(label, true).run(cx, comm, plan, areas)
}
