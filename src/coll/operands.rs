//! The operands of a collective in general: buffers of any datatype, and any operation.

use std::rc::Rc;
use std::sync::Arc;

use super::flags::Flags;
use super::interpreter::Operands;
use super::plan::{Area, Plan, Span, Step};
use super::reducer::{Aliasing, CopyBack, Reducer};
use super::staging::StagingBuffers;
use crate::error::Error;
use crate::model::{Buffer, Kernel};
use crate::os::{self, Region, Scratch};
use crate::transport::shm::Heap;

#[derive(Default)]
pub struct Buffers {
    /// The inputs and the outputs.
    pub sides: [Vec<Buffer<'static>>; 2],
    pub(super) scratch: Option<Scratch>,
    pub(super) staging: StagingBuffers,
    pub(super) flags: Option<Rc<Flags>>,
    pub reducer: Option<Reducer>,
    pub error: Option<Error>,
    /// Whether this run has lacked some memory. It then only sends and receives: see `failure.rs`.
    has_failed: bool,
    copy_back: Option<CopyBack>,
}

impl Buffers {
    /// Begins a run of `plan`.
    #[inline(always)]
    pub(super) fn prepare(&mut self, plan: &Plan) {
        self.has_failed = false;
        if plan.scratch > self.scratch.as_ref().map_or(0, |scratch| scratch.region().len()) {
            self.scratch = None;
            self.scratch = Scratch::new(plan.scratch).map_err(|error| self.fail(error)).ok();
        }
        if !plan.constants.is_empty()
            && let Some(scratch) = self.scratch()
        {
            scratch.write(&plan.constants);
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.has_failed = true;
    }

    /// The scratch memory, for the transfers of one run.
    #[inline(always)]
    pub(super) fn scratch(&self) -> Option<Region<'_>> {
        self.scratch.as_ref().map(Scratch::region)
    }
}

impl Operands for Buffers {
    #[inline(always)]
    fn region(&self, span: &Span) -> Option<Region<'_>> {
        let whole = match span.area {
            _ if span.len == 0 => return Some(Region::EMPTY),
            Area::Input(index) => self.sides[0][index as usize].region()?,
            Area::Output(index) => self.sides[1][index as usize].region()?,
            Area::Scratch => self.scratch()?,
            Area::Staging(number) => self.staging.region(number)?,
            Area::Flag(member) => self.flags().bytes(member as usize, span.offset + span.len),
        };
        Some(whole.part(span.offset, span.len))
    }

    #[inline(never)]
    fn buffer(&self, span: &Span) -> Buffer<'_> {
        match (self.region(span), span.area) {
            (None, Area::Input(index)) => self.sides[0][index as usize].part(span.offset, span.len),
            (None, Area::Output(index)) => self.sides[1][index as usize].part(span.offset, span.len),
            // If the memory could not be allocated, the receive gets an empty buffer and its data is dropped.
            (region, _) => region.unwrap_or(Region::EMPTY).into(),
        }
    }

    #[inline(never)]
    fn copy(&mut self, from: Span, to: Span) {
        if self.has_failed {
            return;
        }
        if from.len > to.len {
            self.error.get_or_insert(error!(Truncate, "this rank's own {} bytes do not fit in {}", from.len, to.len));
        }
        self.buffer(&to).copy_from(&self.buffer(&Span { len: from.len.min(to.len), ..from }));
    }

    #[inline(never)]
    unsafe fn combine(&mut self, spans @ [left, right, into]: [Span; 3]) -> Option<Box<dyn FnOnce() + Send>> {
        if self.has_failed {
            return None;
        }
        let reducer = self.reducer.as_ref().expect("a reduction has an operation");
        // SAFETY: the caller's promise.
        let [a, b, result] = spans.map(|span| unsafe { self.buffer(&span).detach() });
        let aliasing = match into {
            _ if into == right => Aliasing::Right,
            _ if into == left => Aliasing::Left,
            _ => Aliasing::Neither,
        };
        let (call, copy_back) = reducer.combine(&a, &b, &result, aliasing).map_err(|error| self.fail(error)).ok()??;
        self.copy_back = Some(copy_back);
        Some(call)
    }

    #[inline(never)]
    fn run_staging_step(&mut self, heap: &Arc<Heap>, step: &Step) {
        let outcome = match step {
            Step::Pin(len) => self.staging.pin(heap, *len),
            Step::Map(notice) => self.staging.map(heap, StagingBuffers::read_notice(self.region(notice))),
            Step::Post { from, to } => match self.region(from).zip(self.region(to)) {
                Some((from, to)) => return self.staging.post(from, to),
                None => return self.copy(*from, *to),
            },
            Step::CopyNonTemporal { from, to } => match self.region(from).zip(self.region(to)) {
                Some((from, to)) => return os::copy_around_caches(from, to),
                None => return self.copy(*from, *to),
            },
            _ => return self.staging.unpin(heap),
        };
        if let Err(error) = outcome {
            self.fail(error);
        }
    }

    #[inline(always)]
    fn flags(&self) -> &Flags {
        self.flags.as_ref().expect("the plan uses them")
    }

    #[inline(always)]
    fn has_failed(&self) -> bool {
        self.has_failed
    }

    #[inline(always)]
    fn kernel(&self) -> Option<Kernel> {
        if let Some(Reducer::Builtin(kernel)) = self.reducer { Some(kernel) } else { None }
    }

    #[inline(always)]
    fn resume(&mut self) {
        if self.copy_back.is_some() {
            self.copy_back.take().expect("present").finish();
        }
    }

    fn abandon(&mut self) {
        // Leak the staging buffers: peers may still be reading this rank's, so it must not be reused.
        std::mem::forget(std::mem::take(&mut self.staging));
    }
}
