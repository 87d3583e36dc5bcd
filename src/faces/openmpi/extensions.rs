//! Open MPI's own functions.

use crate::abi::frame::raw::{Proxy, c_int};
use crate::abi::operations::{Convention, set_convention};
use crate::abi::prelude::*;

/// Its C++ classes make an operation of their own function, which then gets the user's.
pub fn ompi_op_set_cxx_callback(mpi: &Mpi, op: MPI_Op, function: Callback<Proxy>) -> Result<()> {
    set_convention(mpi, op, Convention::Around(function.required()?))
}

pub fn MPIX_Query_rocm_support() -> c_int {
    0
}
