//! Operations: checking them against the window, and applying them to memory that is mapped here.

use super::action::{Action, ContiguousOp, Location, swap_buffers};
use super::direct::{HELD_BYTES, Name};
use super::packets::Access;
use super::state::{OneSided, Rma, WindowId};
use super::window::{Applier, Flavor, Window};
use super::{facts, fence, nic, sync};
use crate::error::Result;
use crate::model::{Buffer, Datatype, Kernel, KernelCache};
use crate::os::Scratch;
use crate::progress::{Engine, RequestId};
use crate::transport::MIN_PAYLOAD;
use crate::transport::kind::{ACCUMULATE, FETCH, PUT};

impl Rma {
    /// The fast path for a contiguous operation on a predefined type. `None` if nothing was done.
    #[inline(always)]
    pub fn try_contiguous(
        &mut self,
        engine: &mut Engine,
        id: WindowId,
        name: Name,
        displacement: usize,
        operation: ContiguousOp,
    ) -> Option<()> {
        let (window, rank) = (&mut *self.windows[id.0 as usize], name.1 as usize);
        let len = operation.len();
        if let ContiguousOp::Accumulate { op, basic, .. } = operation {
            self.kernels.get(op, basic).ok()?;
        }
        let is_own = rank == window.comm.rank();
        if window.is_direct() || is_own && window.is_own_part_direct() && !window.must_prepare(engine, rank, 0) {
            self.direct.learn(window, name)?;
            return self.try_known(name, displacement, operation);
        }
        let is_open = |_: &_| !is_own && window.applier == Applier::Target && window.epochs.is_open(rank);
        let target = window.targets.known(rank).filter(is_open)?;
        let offset = displacement.checked_mul(target.unit).filter(|&offset| offset <= isize::MAX as usize)?;
        let inside = offset + len <= target.size || window.flavor == Flavor::Dynamic;
        let fits = inside && (1..=MIN_PAYLOAD).contains(&len);
        if !fits
            || window.must_prepare(engine, rank, len)
            || window.prefers_cross_copy(engine, rank, len, operation.traits())
        {
            return None;
        }
        let access = Access { window: target.number, offset: offset as u64, ..Access::default() };
        match operation {
            ContiguousOp::Put(data) => window.send(engine, rank, access.header(PUT), &data.into(), Buffer::EMPTY, None),
            ContiguousOp::Get(result) => window.get(engine, rank, (access, result.len()), result.into(), None),
            ContiguousOp::Accumulate { data, op, basic, result } => {
                let access = Access { op: op as u8, basic: basic as u8, ..access };
                if data.is_empty() {
                    window.get(engine, rank, (Access { atomic: true, ..access }, result.len()), result.into(), None);
                } else {
                    let kind = if result.is_empty() { ACCUMULATE } else { FETCH };
                    window.send(engine, rank, access.header(kind), &data.into(), result.into(), None);
                }
            }
        }
        Some(())
    }

    /// The fastest path, for a target in the direct cache and the kernel that was used last. `None` if nothing was
    /// done.
    #[inline(always)]
    pub fn try_known(&mut self, name: Name, displacement: usize, operation: ContiguousOp) -> Option<()> {
        match operation {
            ContiguousOp::Put(data) => self.direct.find(name, displacement, data.len())?.put(data),
            ContiguousOp::Get(result) => self.direct.find(name, displacement, result.len())?.get(result),
            ContiguousOp::Accumulate { data, op, basic, result } => {
                let kernel = self.kernels.known(op, basic)?;
                self.direct.find(name, displacement, operation.len())?.accumulate(data, kernel, result)?;
            }
        }
        Some(())
    }
}

impl Location<'_> {
    /// Starts an operation, which holds `request` until it is complete at the origin.
    pub fn operate(
        &self,
        cx: &mut impl OneSided,
        id: WindowId,
        action: Action,
        request: Option<RequestId>,
    ) -> Result<()> {
        let rma = cx.rma().0;
        let window = &mut rma.windows[id.0 as usize];
        window.epochs.operate(self.rank)?;
        let Some(rank) = self.rank.filter(|_| self.count > 0 && self.datatype.size() > 0) else { return Ok(()) };
        if !window.is_direct() {
            return self.by_message(cx, id, action, request);
        }
        let base =
            window.targets[rank].mapped.expect("all is mapped").start().wrapping_offset(window.offset(rank, self)?);
        // SAFETY: `offset` has checked that the data lies in the target's part, which is mapped while the window lives.
        let memory = unsafe { Buffer::new(base, self.count, self.datatype) };
        apply(cx, id, rank, &memory, action)?;
        cx.rma().0.direct.unfenced = true;
        Ok(())
    }

    #[inline(never)]
    #[unsafe(link_section = ".hot_rma")]
    fn by_message(
        &self,
        cx: &mut impl OneSided,
        id: WindowId,
        action: Action,
        request: Option<RequestId>,
    ) -> Result<()> {
        let (rank, len) = (self.rank.expect("checked"), self.count * self.datatype.size());
        facts::learn(cx, id, rank)?;
        let (rma, engine) = cx.rma();
        let window = &rma.windows[id.0 as usize];
        let (offset, applier) = (window.offset(rank, self)?, window.applier);
        if window.must_prepare(engine, rank, len) {
            sync::prepare(cx, id, rank, len)?;
        }
        if applier == Applier::Nic {
            return self.by_nic(cx, id, offset, action, request);
        }
        self.by_target(cx, id, offset, action, request)
    }

    /// Starts an operation on a NIC window. Only an element's size and address decide whether the NIC updates it, so
    /// all updates of one element take the same path.
    #[inline(never)]
    fn by_nic(
        &self,
        cx: &mut impl OneSided,
        id: WindowId,
        offset: isize,
        action: Action,
        request: Option<RequestId>,
    ) -> Result<()> {
        let (rank, len) = (self.rank.expect("checked"), self.count * self.datatype.size());
        let (start, is_contiguous) =
            (offset.wrapping_add(self.datatype.true_lb()) as usize, self.datatype.is_contiguous(self.count));
        let is_done = match action {
            Action::Accumulate { data, op, basic, result } if action.updates_words() && !is_contiguous => {
                let (mut runs, mut at) = (Vec::new(), 0);
                self.datatype.runs(0, len, |place, len| runs.push((offset.wrapping_add(place), len)));
                for (offset, len) in runs {
                    let data = data.part(at.min(data.len()), len.min(data.len().saturating_sub(at)));
                    let result = result.map(|result| result.part(at, len));
                    let run = Location { count: len / nic::WORD, datatype: Datatype::basic(basic), ..*self };
                    run.by_nic(
                        cx,
                        id,
                        offset,
                        Action::Accumulate { data: &data, op, basic, result: result.as_ref() },
                        request,
                    )?;
                    at += len;
                }
                true
            }
            _ if action.updates_words() && start.is_multiple_of(nic::WORD) => {
                // SAFETY: an update is complete when its call returns.
                unsafe { action.on_host(cx, |cx, action| nic::update(cx, id, rank, (start, len), action)) }?;
                true
            }
            _ if is_contiguous && request.is_none() && rank != cx.window(id).comm.rank() => {
                let copy = action.as_copy().and_then(|(direction, buffer)| Some((direction, buffer.region()?)));
                copy.map_or(Ok(false), |(direction, local)| nic::copy(cx, id, (rank, start), direction, local))?
            }
            _ => false,
        };
        if is_done { Ok(()) } else { self.by_target(cx, id, offset, action, request) }
    }

    #[inline(always)]
    fn by_target(
        &self,
        cx: &mut impl OneSided,
        id: WindowId,
        offset: isize,
        action: Action,
        request: Option<RequestId>,
    ) -> Result<()> {
        let (rank, len) = (self.rank.expect("checked"), self.count * self.datatype.size());
        let (rma, engine) = cx.rma();
        let window = &mut rma.windows[id.0 as usize];
        if let Action::Accumulate { op, basic, .. } = action {
            rma.kernels.get(op, basic)?;
        }
        if rank == window.comm.rank() {
            let memory = window.own_memory(offset, self.count, self.datatype);
            // SAFETY: the window is not freed during one of its operations.
            let memory = unsafe { memory.ok_or_else(|| window.outside(rank, offset, len))?.detach() };
            if !memory.is_on_device() {
                return apply(cx, id, rank, &memory, action);
            }
            // It takes its turn among the other ranks' requests.
            window.request(engine, rank, offset, self, action, request);
            return sync::complete_ops(cx, id, &[rank], false);
        }
        let start = offset.wrapping_add(self.datatype.true_lb()) as u64;
        let done = match self.datatype.is_contiguous(self.count) && !action.is_on_device() {
            true if window.prefers_cross_copy(engine, rank, len, action.traits()) => {
                window.cross_copy(engine, &mut rma.kernels, rank, (start, len), action)
            }
            true if request.is_none() && window.prefers_rdma(engine, rank, len, action) => {
                fence::await_catching_up(cx, id, rank)?;
                let (rma, engine) = cx.rma();
                rma.windows[id.0 as usize].start_rdma(engine, rank, start, action)
            }
            _ => None,
        };
        if done.is_none() {
            let (rma, engine) = cx.rma();
            rma.windows[id.0 as usize].request(engine, rank, offset, self, action, request);
        }
        Ok(())
    }
}

/// Does an operation on `memory`, which is mapped here.
#[inline(always)]
fn apply(cx: &mut impl OneSided, id: WindowId, rank: usize, memory: &Buffer, action: Action) -> Result<()> {
    match action {
        Action::Put(data) => cx.copy(memory, data),
        Action::Get(result) => cx.copy(result, memory),
        // SAFETY: an update of mapped memory is complete when it returns.
        _ => unsafe {
            action.on_host(cx, |cx, action| {
                let Rma { windows, kernels, .. } = cx.rma().0;
                windows[id.0 as usize].update(rank, memory, action, kernels)
            })?;
        },
    }
    Ok(())
}

impl Window {
    /// Whether this rank may work on its own part as on a direct window's.
    fn is_own_part_direct(&self) -> bool {
        self.applier == Applier::Target && self.flavor != Flavor::Dynamic && !self.is_on_device
    }

    /// The location's byte offset in its target's part. Only its target can check a dynamic window's.
    #[inline(always)]
    fn offset(&self, rank: usize, at: &Location) -> Result<isize> {
        let target = &self.targets[rank];
        let offset = at.displacement.saturating_mul(target.unit as isize);
        let len = at.count.wrapping_mul(at.datatype.size());
        let span = match at.datatype.is_contiguous(at.count) {
            true => Some(at.datatype.true_lb()..at.datatype.true_lb().saturating_add_unsigned(len)),
            false => at.datatype.span(at.count),
        };
        let inside = |span: std::ops::Range<isize>| {
            offset.saturating_add(span.start) >= 0 && offset.saturating_add(span.end) <= target.size as isize
        };
        if span.is_some_and(inside) || self.flavor == Flavor::Dynamic {
            return Ok(offset);
        }
        Err(self.outside(rank, offset, len))
    }

    fn update(&self, rank: usize, memory: &Buffer, action: Action, kernels: &mut KernelCache) -> Result<()> {
        match action {
            Action::Put(_) | Action::Get(_) => unreachable!("it is no update"),
            Action::Accumulate { data, op, basic, result } => {
                self.accumulate(rank, memory, data, kernels.get(op, basic)?, result)?;
            }
            Action::Swap { compare, data, result } => {
                self.atomically(rank, memory, || swap_buffers(memory, compare, data, result));
            }
        }
        Ok(())
    }

    fn accumulate(
        &self,
        rank: usize,
        memory: &Buffer,
        data: &Buffer,
        kernel: Kernel,
        result: Option<&Buffer>,
    ) -> Result<()> {
        let piece = HELD_BYTES - HELD_BYTES % kernel.element_size();
        let stage = Scratch::new(if data.region().is_some() { 0 } else { piece.min(data.len()) })?;
        for at in (0..memory.len()).step_by(piece) {
            let memory = memory.part(at, piece.min(memory.len() - at));
            let data = data.part(at.min(data.len()), piece.min(data.len().saturating_sub(at)));
            let packed = data.region().unwrap_or_else(|| {
                data.pack(0, stage.region().part(0, data.len()));
                stage.region().part(0, data.len())
            });
            self.atomically(rank, &memory, || {
                if let Some(result) = result {
                    result.part(at, memory.len()).copy_from(&memory);
                }
                memory.combine(0, packed, kernel);
            });
        }
        Ok(())
    }
}
