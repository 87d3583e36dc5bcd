//! Operations: checking them against the window, and applying them to memory that is mapped here.

use std::rc::Rc;

use super::{Flavor, Host, Rma, Window, WindowId, kind, sync};
use crate::error::Result;
use crate::model::{Basic, Buffer, Builtin, Datatype, Kernel, KernelCache};
use crate::os::{Region, Scratch};
use crate::progress::{Engine, RequestId};
use crate::transport::{Header, MIN_PAYLOAD};

/// How much of an accumulate is applied under one hold of the target's lock.
const HELD_BYTES: usize = 32 << 10;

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

impl Rma {
    /// The short path, for an action on contiguous buffers of `len` bytes each. False if nothing was done.
    #[inline(always)]
    pub fn try_plain(
        &mut self,
        engine: &mut Engine,
        id: WindowId,
        rank: usize,
        displacement: usize,
        len: usize,
        action: Action,
    ) -> bool {
        let window = &mut *self.windows[id.0 as usize];
        let Some(target) = window.targets.get(rank) else { return false };
        let Some(offset) = displacement.checked_mul(target.unit) else { return false };
        if len == 0 || offset > isize::MAX as usize || !window.epochs.is_open(rank) {
            return false;
        }
        let (inside, mapped) = (offset + len <= target.size, target.mapped);
        if window.is_direct() {
            let short = len <= HELD_BYTES || matches!(action, Action::Put(_) | Action::Get(_));
            let (Some(memory), true) = (mapped, inside && short) else { return false };
            window.unfenced = true;
            return window.apply(rank, &memory.part(offset, len).into(), action, &mut self.kernels).is_ok();
        }
        if len > MIN_PAYLOAD
            || !(inside || window.flavor == Flavor::Dynamic)
            || rank == window.comm.rank()
            || window.must_prepare(rank, len)
        {
            return false;
        }
        let header = Header { c: offset as u64, ..Header::default() };
        match action {
            Action::Put(data) => {
                window.send(engine, rank, Header { kind: kind::PUT, ..header }, data, Buffer::EMPTY, None)
            }
            Action::Accumulate { data, op, basic, result } if self.kernels.get(op, basic).is_ok() => {
                let (kind, a) = (
                    if result.is_some() { kind::FETCH } else { kind::ACCUMULATE },
                    u16::from_le_bytes([op as u8, basic as u8]),
                );
                window.send(
                    engine,
                    rank,
                    Header { kind, a, ..header },
                    data,
                    match result {
                        Some(result) => result.clone(),
                        None => Buffer::EMPTY,
                    },
                    None,
                );
            }
            _ => return false,
        }
        true
    }
}

impl Location<'_> {
    /// Starts an operation, which holds `request` until it is complete at the origin.
    pub fn operate(
        &self,
        host: &mut impl Host,
        id: WindowId,
        action: Action,
        request: Option<RequestId>,
    ) -> Result<()> {
        let rma = host.rma().0;
        let window = &mut rma.windows[id.0 as usize];
        window.epochs.operate(self.rank)?;
        let Some(rank) = self.rank.filter(|_| self.count > 0 && self.datatype.size() > 0) else { return Ok(()) };
        if !window.is_direct() {
            return self.by_message(host, id, action, request);
        }
        let base =
            window.targets[rank].mapped.expect("all is mapped").start().wrapping_offset(window.offset(rank, self)?);
        // SAFETY: `offset` has checked that the data lies in the target's part, which is mapped while the window lives.
        let memory = unsafe { Buffer::new(base, self.count, self.datatype) };
        window.unfenced = true;
        window.apply(rank, &memory, action, &mut rma.kernels)
    }

    #[inline(never)]
    fn by_message(&self, host: &mut impl Host, id: WindowId, action: Action, request: Option<RequestId>) -> Result<()> {
        let (rank, len) = (self.rank.expect("checked"), self.count * self.datatype.size());
        let window = host.window(id);
        let offset = window.offset(rank, self)?;
        if window.must_prepare(rank, len) {
            sync::prepare(host, id, rank, len)?;
        }
        let (rma, engine) = host.rma();
        let window = &mut rma.windows[id.0 as usize];
        if rank == window.comm.rank() {
            let memory = window.own_memory(offset, self.count, self.datatype);
            let memory = memory.ok_or_else(|| window.outside(rank, offset, len))?;
            return window.apply(rank, &memory, action, &mut rma.kernels);
        }
        if let Action::Accumulate { op, basic, .. } = action {
            rma.kernels.get(op, basic)?;
        }
        window.request(engine, rank, offset, self, action, request);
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
        (offset <= own.len() && len <= own.len() - offset).then(|| own.part(offset, len))
    }

    /// `count` elements at `offset` of this rank's own part, if it has them.
    pub(super) fn own_memory(&self, offset: isize, count: usize, datatype: &Rc<Datatype>) -> Option<Buffer> {
        let (span, len) = (datatype.span(count)?, count.checked_mul(datatype.size())?);
        let base = match self.own_bytes(offset.checked_add(span.start)?, span.end.abs_diff(span.start)) {
            Some(bytes) => bytes.start().wrapping_offset(span.start.wrapping_neg()),
            None if self.flavor == Flavor::Dynamic => {
                // The gaps of a datatype may lie between attachments.
                let mut attached = true;
                datatype.runs(0, len, |at, len| attached &= self.own_bytes(offset.wrapping_add(at), len).is_some());
                attached.then(|| std::ptr::with_exposed_provenance_mut(offset as usize))?
            }
            None => return None,
        };
        // SAFETY: every byte of the data has been found in the window.
        Some(unsafe { Buffer::new(base, count, datatype) })
    }

    /// On the message path, the library's own lock makes it atomic: only the target itself gets here.
    #[inline(always)]
    fn atomically(&self, rank: usize, work: impl FnOnce()) {
        match self.locks(rank) {
            Some(locks) => locks.atomically(work),
            None => work(),
        }
    }

    #[inline(always)]
    fn apply(&self, rank: usize, memory: &Buffer, action: Action, kernels: &mut KernelCache) -> Result<()> {
        match action {
            Action::Put(data) => memory.copy_from(data),
            Action::Get(result) => result.copy_from(memory),
            Action::Accumulate { data, op, basic, result } => {
                let kernel = kernels.get(op, basic)?;
                match (
                    memory.region(),
                    data.region(),
                    match result {
                        Some(result) => result.region(),
                        None => Some(Region::EMPTY),
                    },
                ) {
                    (Some(memory), Some(data), Some(result)) if memory.len() <= HELD_BYTES => self.atomically(
                        rank,
                        #[inline(always)]
                        || {
                            result.copy_from(memory.part(0, result.len()));
                            kernel.apply(data, memory);
                        },
                    ),
                    _ => self.accumulate_in_pieces(rank, memory, data, kernel, result)?,
                }
            }
            Action::Swap { compare, data, result } => {
                let memory = memory.region().expect("a predefined type");
                self.atomically(rank, || {
                    let old = swap(memory, compare, data);
                    result.write(&old[..memory.len()]);
                });
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn accumulate_in_pieces(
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

/// Stores `data` if `memory` equals `compare`, and returns what it held. All are one element, of at most 16 bytes.
#[inline]
pub(super) fn swap(memory: Region, compare: Region, data: Region) -> [u8; 16] {
    let [old, expected] = [memory, compare].map(|region| {
        let mut bytes = [0; 16];
        region.read(&mut bytes[..memory.len()]);
        bytes
    });
    if old == expected {
        memory.copy_from(data);
    }
    old
}
