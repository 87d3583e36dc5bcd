//! The end of the program's use of MPI.

use super::{attributes, buffered};
use crate::error::Result;
use crate::handle::{CommHandle, Owner};
use crate::runtime::{self, Mpi, Phase};

pub fn finalize(mpi: &Mpi) -> Result<()> {
    // A child that ends with `exit` runs its parent's exit handlers.
    if mpi.instance.phase() == Phase::Forked {
        return Ok(());
    }
    attributes::delete_all(mpi, Owner::Comm(CommHandle::SELF))?;
    attributes::delete_all(mpi, Owner::Comm(CommHandle::WORLD))?;
    mpi.enter(0, buffered::flush_all)?;
    runtime::finalize(mpi)
}
