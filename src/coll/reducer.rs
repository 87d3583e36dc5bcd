//! Applying a reduction's operation to packed data, whatever the datatype's layout.

use std::borrow::Cow;
use std::sync::Arc;

use super::label::Operation;
use crate::error::Result;
use crate::handle::TypeHandle;
use crate::model::{Buffer, Builtin, Datatype, Kernel, Op, UserOp};
use crate::os::Scratch;

#[derive(Clone)]
pub enum Reducer {
    Builtin(Kernel),
    /// The operation, the datatype, and the handle by which the user knows that.
    User(Arc<UserOp>, Arc<Datatype>, TypeHandle),
}

/// The copies that the user's function works on. The call and its [`CopyBack`] each keep them.
struct Copies(#[allow(dead_code, reason = "only kept")] Vec<Scratch>);

// SAFETY: a thread can do nothing with them but drop them, and the heap allows that on any.
unsafe impl Send for Copies {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Copies {}

/// Copies the result back after a call of the user's function.
pub struct CopyBack {
    _copies: Arc<Copies>,
    result: Option<(Buffer<'static>, Buffer<'static>)>,
}

impl CopyBack {
    pub fn finish(self) {
        if let Some((from, into)) = &self.result {
            into.copy_from(from);
        }
    }
}

/// Which operand a result overwrites.
#[derive(Clone, Copy, PartialEq)]
pub enum Aliasing {
    Left,
    Right,
    Neither,
}

/// A call to make outside the library's lock.
pub type UserCall = (Box<dyn FnOnce() + Send>, CopyBack);

impl Reducer {
    /// Makes the reducer for an operation. The operation is checked before `datatype` is asked for.
    #[inline(never)]
    pub fn new(
        op: &Op,
        datatype: impl FnOnce() -> Result<Cow<'static, Arc<Datatype>>>,
        handle: TypeHandle,
    ) -> Result<Self> {
        Ok(match op {
            Op::Builtin(op @ (Builtin::Replace | Builtin::NoOp)) => {
                bail!(Op, "{} is only for one-sided operations", op.name())
            }
            Op::Builtin(builtin) => Self::Builtin(builtin.kernel_for(datatype()?.uniform())?),
            Op::User(user) => Self::User(user.clone(), datatype()?.into_owned(), handle),
        })
    }

    /// The packed bytes of one element, and whether the operation commutes.
    #[inline]
    pub fn traits(&self) -> (usize, bool) {
        match self {
            Self::Builtin(kernel) => (kernel.element_size(), true),
            Self::User(op, datatype, _) => (datatype.size().max(1), op.commutative),
        }
    }

    #[inline]
    pub fn operation(&self) -> Operation {
        match self {
            Self::Builtin(kernel) => Operation::Builtin(kernel.op),
            Self::User(..) => Operation::User,
        }
    }

    /// Sets `into = left op right`, or returns the call that does.
    #[inline]
    pub fn combine(
        &self,
        left: &Buffer<'static>,
        right: &Buffer<'static>,
        into: &Buffer<'static>,
        aliasing: Aliasing,
    ) -> Result<Option<UserCall>> {
        match (self, left.region(), right.region(), into.region()) {
            (Self::Builtin(kernel), Some(left), Some(right), Some(into)) => kernel.combine(left, right, into),
            (Self::Builtin(kernel), ..) => combine_packed(*kernel, left, right, into)?,
            (Self::User(op, datatype, handle), ..) => {
                let count = left.len() / datatype.size().max(1);
                let mut copies = Vec::new();
                // SAFETY: the buffer is dropped at once.
                let (input, _) = unsafe { lay_out(left, count, datatype, true, &mut copies) }?;
                // The function overwrites its right operand, so that is best put where the result belongs.
                let is_moved = aliasing == Aliasing::Neither && is_laid_out(into, datatype);
                if is_moved {
                    into.copy_from(right);
                }
                let (right, may_share) = if is_moved { (into, true) } else { (right, aliasing == Aliasing::Right) };
                // SAFETY: only the `CopyBack` that keeps `copies` keeps the buffer.
                let (inout, copy) = unsafe { lay_out(right, count, datatype, may_share, &mut copies) }?;
                let (function, handle) = (op.function.clone(), *handle);
                let [input, inout] = [input, inout].map(<*mut u8>::expose_provenance);
                let copies = Arc::new(Copies(copies));
                let kept = copies.clone();
                let call = Box::new(move || {
                    // SAFETY: both addresses lie in the operands, which are `'static`, or in the copies.
                    unsafe { function.reduce(input, inout, count, handle) };
                    drop(kept);
                });
                return Ok(Some((call, CopyBack { _copies: copies, result: copy.map(|copy| (copy, into.clone())) })));
            }
        }
        Ok(None)
    }
}

#[inline(never)]
fn combine_packed(kernel: Kernel, left: &Buffer, right: &Buffer, into: &Buffer) -> Result<()> {
    let (len, memory) = (left.len(), Scratch::new(2 * left.len())?);
    let (a, b) = (memory.region().part(0, len), memory.region().after(len));
    left.pack(0, a);
    right.pack(0, b);
    kernel.apply(a, b);
    into.unpack(0, b);
    Ok(())
}

/// Whether the program's function can work on `data` where it is. If there are gaps, even after a single element, the
/// function may touch them by assigning whole structs.
fn is_laid_out(data: &Buffer, datatype: &Datatype) -> bool {
    data.region().is_some() && datatype.is_contiguous(usize::MAX)
}

/// The address at which `data` lies in the datatype's own layout, and the copy if one had to be made.
///
/// # Safety
/// The returned buffer lies in the memory that is pushed to `copies`, and must not be used once that is dropped.
unsafe fn lay_out(
    data: &Buffer,
    count: usize,
    datatype: &Arc<Datatype>,
    may_share: bool,
    copies: &mut Vec<Scratch>,
) -> Result<(*mut u8, Option<Buffer<'static>>)> {
    if let Some(region) = data.region().filter(|_| may_share && is_laid_out(data, datatype)) {
        return Ok((region.start().wrapping_offset(-datatype.true_lb()), None));
    }
    let span = datatype.span(count).ok_or_else(|| error!(Count, "the reduction's data overflows the address space"))?;
    let padding = datatype.extent().unsigned_abs().next_multiple_of(16);
    let lowest = span.start.div_euclid(16) * 16 - padding as isize;
    let memory = Scratch::new(span.end.abs_diff(lowest) + padding)?;
    let base = memory.region().start().wrapping_offset(-lowest);
    // SAFETY: the memory covers the span, and the caller keeps it as long as the buffer.
    let copy = unsafe { Buffer::new(base, count, datatype) };
    copy.copy_from(data);
    copies.push(memory);
    Ok((base, Some(copy)))
}
