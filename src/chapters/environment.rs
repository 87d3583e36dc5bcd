//! The start and the end of the program's use of MPI.

use super::{attributes, buffered, processes};
use crate::error::Result;
use crate::handle::{CommHandle, Owner};
use crate::runtime::{self, Model, Mpi, Phase, Program};

pub fn initialize(mpi: &Mpi, program: Program, model: Model) -> Result<()> {
    if runtime::initialize(mpi, program, model)? { mpi.enter(0, processes::meet_parents) } else { Ok(()) }
}

pub fn finalize(mpi: &Mpi) -> Result<()> {
    // A child that ends with `exit` runs its parent's exit handlers.
    if mpi.instance.phase() == Phase::Forked {
        return Ok(());
    }
    ensure!(mpi.instance.usage.world() != runtime::World::Before, Other, "it was called before MPI_Init");
    attributes::delete_all(mpi, Owner::Comm(CommHandle::SELF))?;
    attributes::delete_all(mpi, Owner::Comm(CommHandle::WORLD))?;
    mpi.enter(0, buffered::flush_all)?;
    runtime::finalize(mpi)
}
