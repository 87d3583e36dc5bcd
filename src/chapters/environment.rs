//! The start and the end of the program's use of MPI.

use super::{attributes, buffered, errors, processes};
use crate::error::Result;
use crate::handle::{CommHandle, Owner};
use crate::runtime::{self, Model, Mpi, Phase, Program};
use crate::{check, diagnosis};

pub fn initialize(mpi: &Mpi, program: Program, model: Model) -> Result<()> {
    check::prepare();
    if runtime::initialize(mpi, program, model)? {
        if let Some((_, handler)) = errors::initial_handler() {
            errors::set(mpi, Owner::Comm(CommHandle::WORLD), handler)?;
            errors::set(mpi, Owner::Comm(CommHandle::SELF), handler)?;
        }
        mpi.enter(0, processes::meet_parents)?;
        if mpi.setup().settings.check {
            diagnosis::record_sites();
        }
    }
    Ok(())
}

pub fn finalize(mpi: &Mpi) -> Result<()> {
    // A child that ends with `exit` runs its parent's exit handlers.
    if mpi.instance.phase() == Phase::Forked {
        return Ok(());
    }
    ensure!(mpi.instance.usage.world() != runtime::World::Before, Other, "it was called before MPI_Init");
    attributes::delete_all(mpi, Owner::Comm(CommHandle::SELF))?;
    attributes::delete_all(mpi, Owner::Comm(CommHandle::WORLD))?;
    let flushed = mpi.enter(0, buffered::flush_all);
    // The survivors of a death count on this rank to go on.
    if !mpi.is_tolerant() {
        flushed?;
    }
    if !mpi.setup().settings.check {
        return runtime::finalize(mpi);
    }
    mpi.enter(0, check::leaks::finalize)?;
    runtime::finalize(mpi)?;
    if !mpi.instance.is_running() {
        check::messages::report_unreceived();
    }
    Ok(())
}
