//! What an operation is, whichever path it takes.

use std::sync::Arc;

use crate::model::{Basic, Buffer, Builtin, Datatype};
use crate::os::Region;

/// The target's side of an operation.
pub struct Location<'a> {
    /// `None` for `MPI_PROC_NULL`.
    pub rank: Option<usize>,
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Arc<Datatype>,
}

/// An operation and the origin's buffers. None is longer than the target's data, and a result is just as long.
#[derive(Clone, Copy)]
pub enum Action<'a> {
    Put(&'a Buffer<'static>),
    Get(&'a Buffer<'static>),
    Accumulate { data: &'a Buffer<'static>, op: Builtin, basic: Basic, result: Option<&'a Buffer<'static>> },
    Swap { compare: Region<'a>, data: Region<'a>, result: &'a Buffer<'static> },
}

/// An operation on the program's contiguous buffers, which are as long as the target's data. A result may be empty, and
/// so may the data of `MPI_NO_OP`.
#[derive(Clone, Copy)]
pub enum ContiguousOp {
    Put(Region<'static>),
    Get(Region<'static>),
    Accumulate { data: Region<'static>, op: Builtin, basic: Basic, result: Region<'static> },
}

impl ContiguousOp {
    #[inline(always)]
    pub(super) fn traits(self) -> Traits {
        match self {
            Self::Put(_) => Traits { is_atomic: false, has_result: false },
            Self::Get(_) => Traits { is_atomic: false, has_result: true },
            Self::Accumulate { result, .. } => Traits { is_atomic: true, has_result: !result.is_empty() },
        }
    }

    /// The length of the target's data.
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        match self {
            Self::Put(bytes) | Self::Get(bytes) => bytes.len(),
            Self::Accumulate { data, result, .. } => data.len().max(result.len()),
        }
    }
}

/// What the choice of a path needs to know of an operation.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub is_atomic: bool,
    pub has_result: bool,
}

impl Action<'_> {
    pub(super) fn traits(&self) -> Traits {
        let has_result = !matches!(self, Self::Put(_) | Self::Accumulate { result: None, .. });
        Traits { is_atomic: !matches!(self, Self::Put(_) | Self::Get(_)), has_result }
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

/// A compare-and-swap like [`swap`], on buffers that may have gaps or be in GPU memory.
pub(super) fn swap_buffers(memory: &Buffer, compare: Region, data: Region, result: &Buffer) {
    let (mut old, mut expected, len) = ([0; 16], [0; 16], memory.len());
    memory.pack(0, Region::of(&mut old[..len]));
    compare.read(&mut expected[..len]);
    if old == expected {
        memory.unpack(0, data);
    }
    result.unpack(0, Region::of(&mut old[..len]));
}
