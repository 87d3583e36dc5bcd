//! What an operation is, whichever path it takes.

use std::sync::Arc;

use crate::error::Result;
use crate::model::{Basic, Buffer, Builtin, Datatype};
use crate::os::{Region, Scratch};
use crate::progress::Progress;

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
    /// Whether any of the origin's buffers is in GPU memory.
    #[inline(always)]
    pub(super) fn is_on_device(&self) -> bool {
        match *self {
            Self::Put(buffer) | Self::Get(buffer) | Self::Swap { result: buffer, .. } => buffer.is_on_device(),
            Self::Accumulate { data, result, .. } => data.is_on_device() || result.is_some_and(Buffer::is_on_device),
        }
    }

    /// Gives `run` this update with its buffers in the CPU's memory.
    ///
    /// # Safety
    /// `run` is done with them when it returns.
    pub(super) unsafe fn on_host<H: Progress>(
        self,
        cx: &mut H,
        run: impl FnOnce(&mut H, Action) -> Result<()>,
    ) -> Result<()> {
        let (data, result) = match self {
            Self::Accumulate { data, result, .. } if self.is_on_device() => (data, result),
            Self::Swap { result, .. } if self.is_on_device() => (&Buffer::EMPTY, Some(result)),
            _ => return run(cx, self),
        };
        let copies = [cx.packed(data)?, Scratch::new(result.map_or(0, Buffer::len))?];
        // SAFETY: the caller's promise.
        let [data, fetched] = copies.each_ref().map(|copy| Buffer::from(unsafe { copy.region().detach() }));
        let action = match self {
            Self::Accumulate { op, basic, .. } => {
                Action::Accumulate { data: &data, op, basic, result: result.and(Some(&fetched)) }
            }
            Self::Swap { compare, data, .. } => Action::Swap { compare, data, result: &fetched },
            Self::Put(_) | Self::Get(_) => unreachable!("it is no update"),
        };
        run(cx, action)?;
        cx.copy(result.unwrap_or(&Buffer::EMPTY), &fetched);
        Ok(())
    }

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

/// A compare-and-swap like [`swap`], on buffers that may have gaps.
pub(super) fn swap_buffers(memory: &Buffer, compare: Region, data: Region, result: &Buffer) {
    let (mut old, mut expected, len) = ([0; 16], [0; 16], memory.len());
    memory.pack(0, Region::of(&mut old[..len]));
    compare.read(&mut expected[..len]);
    if old == expected {
        memory.unpack(0, data);
    }
    result.unpack(0, Region::of(&mut old[..len]));
}
