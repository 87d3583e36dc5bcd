//! Operations: checking them against the window, and applying them to memory that is mapped here.

use std::rc::Rc;

use super::direct::{HELD_BYTES, Name};
use super::packets::{ACCUMULATE, Access, FETCH, PUT};
use super::{Flavor, OneSided, Rma, Window, WindowId, sync};
use crate::error::Result;
use crate::model::{Basic, Buffer, Builtin, Datatype, Kernel, KernelCache};
use crate::os::{Region, Scratch};
use crate::progress::{Engine, RequestId};
use crate::transport::MIN_PAYLOAD;

/// The target's side of an operation.
pub struct Location<'a> {
    /// `None` for `MPI_PROC_NULL`.
    pub rank: Option<usize>,
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Rc<Datatype>,
}

/// An operation and the origin's buffers. None is longer than the target's data, and a result is just as long.
#[derive(Clone, Copy)]
pub enum Action<'a> {
    Put(&'a Buffer),
    Get(&'a Buffer),
    Accumulate { data: &'a Buffer, op: Builtin, basic: Basic, result: Option<&'a Buffer> },
    Swap { compare: Region, data: Region, result: Region },
}

/// An operation on contiguous buffers of one length, which the target's data has too. A result may be empty.
#[derive(Clone, Copy)]
pub enum Plain {
    Put(Region),
    Get(Region),
    Accumulate { data: Region, op: Builtin, basic: Basic, result: Region },
}

impl Rma {
    /// The short path. `None` if nothing was done.
    #[inline(always)]
    pub fn try_plain(
        &mut self,
        engine: &mut Engine,
        id: WindowId,
        name: Name,
        displacement: usize,
        plain: Plain,
    ) -> Option<()> {
        let (window, rank) = (&mut *self.windows[id.0 as usize], name.1 as usize);
        let (Plain::Put(bytes) | Plain::Get(bytes) | Plain::Accumulate { data: bytes, .. }) = plain;
        if let Plain::Accumulate { op, basic, .. } = plain {
            self.kernels.get(op, basic).ok()?;
        }
        if window.is_direct() {
            self.direct.learn(window, name)?;
            return self.try_known(name, displacement, plain);
        }
        let target = window.targets.get(rank).filter(|_| rank != window.comm.rank() && window.epochs.is_open(rank))?;
        let offset = displacement.checked_mul(target.unit).filter(|&offset| offset <= isize::MAX as usize)?;
        let inside = offset + bytes.len() <= target.size || window.flavor == Flavor::Dynamic;
        let fits = inside && (1..=MIN_PAYLOAD).contains(&bytes.len());
        if !fits || window.must_prepare(engine, rank, bytes.len()) || window.should_reach(engine, rank, bytes.len()) {
            return None;
        }
        let access = Access { window: target.number, offset: offset as u64, ..Access::default() };
        let (header, result) = match plain {
            Plain::Put(_) => (access.header(PUT), Region::EMPTY),
            Plain::Get(_) => return None,
            Plain::Accumulate { op, basic, result, .. } => {
                let kind = if result.is_empty() { ACCUMULATE } else { FETCH };
                (Access { op: op as u8, basic: basic as u8, ..access }.header(kind), result)
            }
        };
        window.send(engine, rank, header, &bytes.into(), result.into(), None);
        Some(())
    }

    /// The shortest: the target is mapped here and has been used in this epoch, and the kernel was the last one used.
    #[inline(always)]
    pub fn try_known(&mut self, name: Name, displacement: usize, plain: Plain) -> Option<()> {
        match plain {
            Plain::Put(data) => self.direct.find(name, displacement, data.len())?.put(data),
            Plain::Get(result) => self.direct.find(name, displacement, result.len())?.get(result),
            Plain::Accumulate { data, op, basic, result } => {
                let kernel = self.kernels.known(op, basic)?;
                self.direct.find(name, displacement, data.len())?.accumulate(data, kernel, result)?;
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
        rma.direct.unfenced = true;
        window.apply(rank, &memory, action, &mut rma.kernels)
    }

    #[inline(never)]
    fn by_message(
        &self,
        cx: &mut impl OneSided,
        id: WindowId,
        action: Action,
        request: Option<RequestId>,
    ) -> Result<()> {
        let (rank, len) = (self.rank.expect("checked"), self.count * self.datatype.size());
        let (rma, engine) = cx.rma();
        let window = &rma.windows[id.0 as usize];
        let offset = window.offset(rank, self)?;
        if window.must_prepare(engine, rank, len) {
            sync::prepare(cx, id, rank, len)?;
        }
        let (rma, engine) = cx.rma();
        let window = &mut rma.windows[id.0 as usize];
        if rank == window.comm.rank() {
            let memory = window.own_memory(offset, self.count, self.datatype);
            let memory = memory.ok_or_else(|| window.outside(rank, offset, len))?;
            return window.apply(rank, &memory, action, &mut rma.kernels);
        }
        if let Action::Accumulate { op, basic, .. } = action {
            rma.kernels.get(op, basic)?;
        }
        let start = offset.wrapping_add(self.datatype.true_lb()) as u64;
        let done = match self.datatype.is_contiguous(self.count) {
            true if window.should_reach(engine, rank, len) => {
                window.reach(engine, &mut rma.kernels, rank, (start, len), action)
            }
            true if request.is_none() => window.access_remotely(engine, rank, start, action),
            _ => None,
        };
        if done.is_none() {
            window.request(engine, rank, offset, self, action, request);
        }
        Ok(())
    }
}

impl Window {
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

    #[cold]
    pub(super) fn outside(&self, rank: usize, offset: isize, len: usize) -> crate::error::Error {
        match self.flavor {
            Flavor::Dynamic => error!(RmaRange, "rank {rank} has not attached the memory accessed at {offset:#x}"),
            _ => {
                let size = self.targets[rank].size;
                error!(RmaRange, "{len} bytes at offset {offset} leave rank {rank}'s window of {size} bytes")
            }
        }
    }

    /// The `len` bytes at `offset` of this rank's own part, if it has them.
    #[inline(always)]
    pub(super) fn own_bytes(&self, offset: isize, len: usize) -> Option<Region> {
        let (own, offset) = (self.targets[self.comm.rank()].mapped?, usize::try_from(offset).ok()?);
        if self.flavor == Flavor::Dynamic {
            // SAFETY: the user has attached this memory to the window.
            let region = || unsafe { Region::new(std::ptr::with_exposed_provenance_mut(offset), len) };
            return self.is_attached(offset, len).then(region);
        }
        own.get(offset, len)
    }

    /// `count` elements at `offset` of this rank's own part, if it has them.
    pub(super) fn own_memory(&self, offset: isize, count: usize, datatype: &Rc<Datatype>) -> Option<Buffer> {
        let (span, len) = (datatype.span(count)?, count.checked_mul(datatype.size())?);
        let base = match self.own_bytes(offset.checked_add(span.start)?, span.end.abs_diff(span.start)) {
            Some(bytes) => bytes.start().wrapping_offset(span.start.wrapping_neg()),
            None if self.flavor == Flavor::Dynamic => {
                // The gaps of a datatype may lie between attachments.
                // It goes in steps, so that a type of absurd size fails at its first bytes.
                const STEP: usize = 64 << 10;
                let attached = (0..len).step_by(STEP).all(|first| {
                    let mut attached = true;
                    datatype.runs(first, STEP.min(len - first), |at, len| {
                        attached &= self.own_bytes(offset.wrapping_add(at), len).is_some()
                    });
                    attached
                });
                attached.then(|| std::ptr::with_exposed_provenance_mut(offset as usize))?
            }
            None => return None,
        };
        // SAFETY: every byte of the data has been found in the window.
        Some(unsafe { Buffer::new(base, count, datatype) })
    }

    /// Without locks in shared memory, the library's own lock makes it atomic: only the target itself gets here.
    #[inline(always)]
    pub(super) fn atomically(&self, rank: usize, work: impl FnOnce()) {
        match self.locks(rank) {
            Some(locks) => locks.atomically(work),
            None => work(),
        }
    }

    fn apply(&self, rank: usize, memory: &Buffer, action: Action, kernels: &mut KernelCache) -> Result<()> {
        match action {
            Action::Put(data) => memory.copy_from(data),
            Action::Get(result) => result.copy_from(memory),
            Action::Accumulate { data, op, basic, result } => {
                self.accumulate(rank, memory, data, kernels.get(op, basic)?, result)?;
            }
            Action::Swap { compare, data, result } => {
                self.atomically(rank, || swap(memory.region().expect("a predefined type"), compare, data, result));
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
            self.atomically(rank, || {
                result.inspect(|result| result.part(at, memory.len()).copy_from(&memory));
                memory.combine(0, packed, kernel);
            });
        }
        Ok(())
    }
}

/// Stores `data` if `memory` equals `compare`, and what it held in `result`. All are one element, of at most 16 bytes.
#[inline(always)]
pub(super) fn swap(memory: Region, compare: Region, data: Region, result: Region) {
    let [old, expected] = [memory, compare].map(|region| {
        let mut bytes = [0; 16];
        region.read(&mut bytes[..memory.len()]);
        bytes
    });
    if old == expected {
        memory.copy_from(data);
    }
    result.write(&old[..memory.len()]);
}
