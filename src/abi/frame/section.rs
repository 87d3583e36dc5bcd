//! Array sections with gaps, as our `mpi_f08` passes them.

use underway::error::Result;
use underway::model::{Buffer, Datatype, Section};

use super::memory::Pointer;

/// `struct section` of `src/fortran/sections.h`.
#[repr(C)]
struct Description {
    first: *mut u8,
    element: usize,
    rank: usize,
    /// The length of each, and its stride in bytes.
    axes: [[isize; 2]; 15],
}

/// The buffer of `count` elements that would start `shift` bytes into a copy of the section without its gaps.
///
/// # Safety
/// A marked address in `memory` comes from the Fortran binding, and its section stays valid while the result is in use.
#[cold]
pub unsafe fn buffer(memory: Pointer, shift: i64, count: usize, datatype: &Datatype) -> Result<Buffer<'static>> {
    let description = memory.section().ok_or_else(|| memory.unusable())?.cast::<Description>();
    // SAFETY: only the binding marks an address, and its description lasts for the call.
    let Description { first, element, rank, axes } = unsafe { &*description };
    let section = Section::new(*element, axes[..*rank].iter().map(|&[len, stride]| (len as usize, stride)))?;
    let layout = section.layout(shift as isize, count, datatype)?;
    let layout = layout.ok_or_else(|| error!(Buffer, "the data does not fit in {}, an array section", memory.name))?;
    // SAFETY: the layout lies within the section, for which the caller of the MPI function vouches.
    Ok(unsafe { Buffer::new(*first, 1, &layout) })
}
