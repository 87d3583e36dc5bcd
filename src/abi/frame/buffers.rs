//! The checks that turn an address, a count and a datatype into a buffer.

use std::sync::Arc;

use super::args::Count;
use super::handles::{MPI_Datatype, MPI_Op};
use super::memory::Pointer;
use super::numbers::{builtin_op, contiguous_operand, contiguous_size};
use super::section;
use crate::abi::values::IGNORES_TYPE_OF_EMPTY_BUFFER;
use underway::chapters::lookup::TypeRef;
use underway::error::{Error, Result};

use underway::model::{Basic, Buffer, Builtin, Datatype};
use underway::os::Region;
use underway::runtime::{Cx, Mpi};

pub const ONE: Count = Count { value: 1, name: &"count" };

/// The memory of a buffer of the commonest kind: valid, and of a predefined type without gaps.
///
/// # Safety
/// `memory` holds `count` elements of `datatype`, and stays valid while the result is in use.
#[inline(always)]
pub unsafe fn contiguous_bytes(memory: Pointer, count: Count, datatype: MPI_Datatype) -> Option<Region<'static>> {
    if !(0..1 << 48).contains(&count.value) {
        return None;
    }
    // SAFETY: the caller's promise.
    unsafe { memory.try_bytes(count.value as usize * contiguous_size(datatype.raw)?) }
}

/// The predefined operation and the contiguous predefined type behind two handles.
#[inline(always)]
pub fn predefined_operation(op: MPI_Op, datatype: MPI_Datatype) -> Option<(Builtin, Basic)> {
    Some((builtin_op(op.raw)?, contiguous_operand(datatype.raw)?.0))
}

/// A datatype that has been checked for use in a transfer.
pub enum Layout {
    /// Elements of this many bytes, with no gaps.
    Contiguous(usize),
    Other(TypeRef),
}

impl Layout {
    #[inline(always)]
    fn of(datatype: MPI_Datatype, find: impl FnOnce() -> Result<TypeRef>) -> Result<Self> {
        contiguous_size(datatype.raw).map_or_else(|| find().map(Self::Other), |size| Ok(Self::Contiguous(size)))
    }

    /// The buffer of `count` elements that starts `shift` bytes into `memory`.
    ///
    /// # Safety
    /// `memory` holds those elements, and stays valid while the result is in use.
    #[inline(always)]
    pub unsafe fn buffer(&self, memory: Pointer, shift: i64, count: usize) -> Result<Buffer<'static>> {
        // SAFETY: the caller's promise.
        unsafe { self.unlocated(memory, shift, count) }?.located()
    }

    /// # Safety
    /// As for [`Self::buffer`].
    #[inline(always)]
    unsafe fn unlocated(&self, memory: Pointer, shift: i64, count: usize) -> Result<Buffer<'static>> {
        let len = self.len(count)?;
        if memory.section().is_some() {
            return match self {
                // SAFETY: the caller's promise.
                Self::Contiguous(_) => unsafe { section::buffer(memory, shift, len, Datatype::basic(Basic::Byte)) },
                // SAFETY: the caller's promise.
                Self::Other(datatype) => unsafe { section::buffer(memory, shift, count, datatype) },
            };
        }
        let shifted = Pointer { address: memory.address.wrapping_offset(shift as isize), ..memory };
        match self {
            Self::Contiguous(_) if len > 0 && memory.leads_nowhere(shift) => Err(memory.unusable()),
            // SAFETY: the caller's promise.
            Self::Contiguous(_) => unsafe { shifted.bytes(len) }.map(Buffer::from),
            // SAFETY: the caller's promise.
            Self::Other(datatype) => unsafe { Self::derived(datatype, memory, shift, count) },
        }
    }

    /// # Safety
    /// As for [`Self::buffer`].
    #[inline(never)]
    unsafe fn derived(datatype: &Arc<Datatype>, memory: Pointer, shift: i64, count: usize) -> Result<Buffer<'static>> {
        ensure!(datatype.span(count).is_some(), Count, "{count} elements of the datatype overflow the address space");
        if count * datatype.size() > 0 && memory.leads_nowhere(shift.wrapping_add(datatype.true_lb() as i64)) {
            return Err(memory.unusable());
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { Buffer::new(memory.address.wrapping_offset(shift as isize), count, datatype) })
    }

    /// The packed bytes of `count` elements.
    #[inline(always)]
    pub fn len(&self, count: usize) -> Result<usize> {
        let size = match self {
            Self::Contiguous(size) => *size,
            Self::Other(datatype) => datatype.size(),
        };
        count.checked_mul(size).filter(|&len| len <= isize::MAX as usize).ok_or_else(|| overflow(count, size))
    }

    #[inline(always)]
    pub fn extent(&self) -> i64 {
        match self {
            Self::Contiguous(size) => *size as i64,
            Self::Other(datatype) => datatype.extent() as i64,
        }
    }
}

#[cold]
fn overflow(count: usize, size: usize) -> Error {
    error!(Count, "{count} elements of {size} bytes overflow 63 bits")
}

/// Whatever can look datatypes up.
pub trait Buffers: Sized {
    fn layout(self, datatype: MPI_Datatype) -> Result<Layout>;

    /// # Safety
    /// `memory` holds `count` elements of `datatype`, and stays valid while the result is in use.
    #[inline(always)]
    unsafe fn buffer(self, memory: Pointer, count: Count, datatype: MPI_Datatype) -> Result<Buffer<'static>> {
        // SAFETY: the caller's promise.
        unsafe {
            contiguous_bytes(memory, count, datatype)
                .map_or_else(|| any_buffer(self, memory, count, datatype), |bytes| Ok(bytes.into()))
        }
    }
}

/// As in MPICH, an empty buffer may have the null datatype.
///
/// # Safety
/// As for [`Buffers::buffer`].
#[inline(never)]
unsafe fn any_buffer(
    types: impl Buffers,
    memory: Pointer,
    count: Count,
    datatype: MPI_Datatype,
) -> Result<Buffer<'static>> {
    match count.count()? {
        0 if datatype.is_null() => Ok(Buffer::EMPTY),
        0 if IGNORES_TYPE_OF_EMPTY_BUFFER => {
            // SAFETY: the caller's promise.
            types.layout(datatype).map_or(Ok(Buffer::EMPTY), |it| unsafe { it.buffer(memory, 0, 0) })
        }
        // SAFETY: the caller's promise.
        count => unsafe { types.layout(datatype)?.buffer(memory, 0, count) },
    }
}

impl Buffers for &mut Cx {
    #[inline(always)]
    fn layout(self, datatype: MPI_Datatype) -> Result<Layout> {
        Layout::of(datatype, || self.committed(datatype))
    }
}

impl Buffers for &Mpi {
    fn layout(self, datatype: MPI_Datatype) -> Result<Layout> {
        Layout::of(datatype, || self.committed(datatype))
    }
}
