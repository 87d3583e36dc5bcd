//! The fast path for a repeated blocking call on contiguous memory. A cached plan proves the other arguments valid.

use std::sync::Arc;

use super::collective::{Cache, Work};
use super::interpreter::{Cursor, Operands};
use super::operands::Buffers;
use super::plan::{Area, Call, Plan, Span, Step};
use super::site::Collectives;
use crate::error::Result;
use crate::model::{Buffer, Comm, Kernel, Series};
use crate::os::Region;
use crate::transport::shm::Heap;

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
    let key = (call, operands.input.is_none(), (operands.kernel.map_or(1, Kernel::element_size), true));
    let (inputs, outputs) = (operands.input.as_slice(), std::slice::from_ref(&operands.output));
    with_work(
        comm,
        #[inline(always)]
        |work| {
            let known = work.plans.find(&key)?;
            Some(run(
                cx,
                comm,
                &known.plan,
                &mut Areas::new(&known.plan, [inputs, outputs], &work.buffers, operands.kernel)?,
            ))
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
        comm,
        #[inline(always)]
        |Work { plans, buffers, regions: [inputs, outputs], .. }| {
            let known = plans.find(&(call, false, (1, true)))?;
            gather(&known.lens[0], &sides[0], inputs)?;
            gather(&known.lens[1], &sides[1], outputs)?;
            Some(run(cx, comm, &known.plan, &mut Areas::new(&known.plan, [inputs, outputs], buffers, None)?))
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
fn with_work(comm: &Comm, attempt: impl FnOnce(&mut Work) -> Option<Result<()>>) -> Option<Result<()>> {
    let spare = &Cache::of(comm).spare;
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
        (plan.scratch <= scratch.len() && !is_special).then_some(Self { sides, scratch, kernel })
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
        };
        Some(whole.part(span.offset, span.len))
    }

    #[inline(always)]
    fn kernel(&self) -> Option<Kernel> {
        self.kernel
    }

    fn buffer(&self, _: &Span) -> Buffer<'_> {
        unreachable!("all memory is contiguous")
    }

    fn copy(&mut self, _: Span, _: Span) {
        unreachable!("the plan truncates nothing")
    }

    unsafe fn combine(&mut self, _: [Span; 3]) -> Option<Box<dyn FnOnce() + Send>> {
        unreachable!("a reduction has a kernel")
    }

    fn run_staging_step(&mut self, _: &Arc<Heap>, _: &Step) {
        unreachable!("the plan uses no staging buffers")
    }

    #[inline(always)]
    fn has_failed(&self) -> bool {
        false
    }

    #[inline(always)]
    fn resume(&mut self) {}

    fn abandon(&mut self) {}
}

#[inline(never)]
fn run(cx: &mut impl Collectives, comm: &Comm, plan: &Plan, areas: &mut Areas) -> Result<()> {
    Cursor::new(comm.next_collective(Series::Blocking), true).run(cx, comm, plan, areas)
}
