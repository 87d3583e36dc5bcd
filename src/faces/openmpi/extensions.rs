//! Open MPI's own functions.

use crate::abi::frame::raw::{Proxy, c_int};
use crate::abi::operations::{Convention, set_convention};
use crate::abi::prelude::*;
use crate::affinity::{Machine, initial_cpus};
use underway::os::CpuMask;

/// Its C++ classes make an operation of their own function, which then gets the user's.
pub fn ompi_op_set_cxx_callback(mpi: &Mpi, op: MPI_Op, function: Callback<Proxy>) -> Result<()> {
    set_convention(mpi, op, Convention::Around(function.required()?))
}

pub fn MPIX_Query_rocm_support() -> c_int {
    0
}

/// The launcher's binding, the present one and the whole machine, as words or as a picture.
pub unsafe fn OMPI_Affinity_str(
    fmt_type: Int,
    ompi_bound: TextOut,
    current_binding: TextOut,
    exists: TextOut,
) -> Result<()> {
    const ROOM: usize = 1024;
    let is_layout = fmt_type.below(2, Class::Arg)? == 1;
    let machine = Machine::read();
    for (text, mask) in [(ompi_bound, initial_cpus()), (current_binding, CpuMask::own())] {
        let cpus: Vec<_> = mask.iter().collect();
        let binding = if is_layout { machine.layout(&cpus) } else { machine.resources(&cpus) };
        // SAFETY: Open MPI's interface requires `ROOM` bytes for each string.
        unsafe { text.set(if machine.is_covered_by(&cpus) { "Not bound" } else { &binding }, ROOM) }?;
    }
    // SAFETY: Open MPI's interface requires `ROOM` bytes for each string.
    unsafe { exists.set(if is_layout { machine.layout(&[]) } else { machine.summary() }, ROOM) }?;
    Ok(())
}
