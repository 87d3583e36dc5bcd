//! The operands of a collective in general: buffers of any datatype, and any operation.

use std::rc::Rc;

use super::flags::Flags;
use super::interpreter::Operands;
use super::mirrors::{Mirrors, Sides};
use super::plan::{Area, Plan, Span, Step};
use super::reducer::{Aliasing, CopyBack, Reducer};
use super::staging::StagingBuffers;
use crate::device;
use crate::error::Error;
use crate::handle::Owner;
use crate::model::{Buffer, Kernel};
use crate::os::{self, Region, Scratch};
use crate::progress::{Engine, RequestId};

#[derive(Default)]
pub struct Buffers {
    pub sides: Sides<'static>,
    /// Whether a reduction needs what its output holds, or leaves that as it is.
    pub(super) reads_output: bool,
    pub(super) scratch: Option<Scratch>,
    pub(super) staging: StagingBuffers,
    pub(super) flags: Option<Rc<Flags>>,
    pub reducer: Option<Reducer>,
    pub error: Option<Error>,
    /// Whether this run has lacked some memory. It then only sends and receives: see `failure.rs`.
    has_failed: bool,
    copy_back: Option<CopyBack>,
    /// The request that a GPU's copies hold.
    copies: Option<RequestId>,
    mirrors: Option<Box<Mirrors>>,
}

impl Buffers {
    /// Begins a run of `plan`.
    #[inline(always)]
    pub(super) fn prepare(&mut self, engine: &mut Engine, plan: &Plan) {
        self.has_failed = false;
        if device::is_possible() && self.reducer.is_some() && self.sides.iter().flatten().any(Buffer::is_on_device) {
            self.load_mirrors(engine);
        }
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

    fn copies(&mut self, engine: &mut Engine) -> RequestId {
        *self.copies.get_or_insert_with(|| engine.requests.create(Owner::None))
    }

    #[cold]
    fn load_mirrors(&mut self, engine: &mut Engine) {
        let request = self.copies(engine);
        // SAFETY: a run goes on only when its copies have ended, and ends by `finish` or `abandon`.
        match unsafe { Mirrors::load(engine, &mut self.sides, self.reads_output, request) } {
            Ok(mirrors) => self.mirrors = Some(Box::new(mirrors)),
            Err(error) => self.fail(error),
        }
    }

    #[cold]
    fn store_mirrors(&mut self, engine: &mut Engine) -> Option<RequestId> {
        let mut mirrors = self.mirrors.take()?;
        if mirrors.is_stored() || self.has_failed {
            mirrors.restore(&mut self.sides);
            return None;
        }
        let request = self.copies(engine);
        mirrors.store(engine, &self.sides, request);
        self.mirrors = Some(mirrors);
        Some(request)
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
    fn copy(&mut self, engine: &mut Engine, from: Span, to: Span) {
        if self.has_failed {
            return;
        }
        if from.len > to.len {
            self.error.get_or_insert(error!(Truncate, "this rank's own {} bytes do not fit in {}", from.len, to.len));
        }
        let (into, from) = (self.buffer(&to), self.buffer(&Span { len: from.len.min(to.len), ..from }));
        if !(into.is_on_device() || from.is_on_device()) {
            return into.copy_from(&from);
        }
        // SAFETY: the run keeps its memory, and goes on only when its copies have ended.
        let (into, from) = unsafe { (into.detach(), from.detach()) };
        let request = self.copies(engine);
        engine.copy(&into, &from, Some(request));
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
    fn run_staging_step(&mut self, engine: &mut Engine, step: &Step) {
        let heap = engine.links.heap();
        let outcome = match step {
            Step::Pin(len) => self.staging.pin(heap, *len),
            Step::Map(notice) => self.staging.map(heap, StagingBuffers::read_notice(self.region(notice))),
            Step::Post { from, to } => match self.region(from).zip(self.region(to)) {
                Some((from, to)) => return self.staging.post(from, to),
                None => return self.copy(engine, *from, *to),
            },
            Step::CopyNonTemporal { from, to } => match self.region(from).zip(self.region(to)) {
                Some((from, to)) => return os::copy_around_caches(from, to),
                None => return self.copy(engine, *from, *to),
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
    fn resume(&mut self, engine: &mut Engine) -> Option<RequestId> {
        if self.copy_back.is_some() {
            self.copy_back.take().expect("present").finish();
        }
        if engine.requests.is_done(self.copies?) {
            engine.requests.take(self.copies.take()?);
        }
        self.copies
    }

    #[inline(always)]
    fn finish(&mut self, engine: &mut Engine) -> Option<RequestId> {
        if self.mirrors.is_some() { self.store_mirrors(engine) } else { None }
    }

    fn abandon(&mut self) {
        if let Some(mirrors) = self.mirrors.take() {
            mirrors.restore(&mut self.sides);
        }
        // Leak the staging buffers: peers may still be reading this rank's, so it must not be reused.
        std::mem::forget(std::mem::take(&mut self.staging));
    }
}
