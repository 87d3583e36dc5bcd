//! Fault tolerance, under the names that MPICH and Open MPI give it.

use super::prelude::*;
use underway::chapters::completion::finish;
use underway::chapters::faults;

pub fn MPIX_Comm_revoke(cx: &mut Cx, comm: MPI_Comm) -> Result<()> {
    faults::revoke(cx, comm)
}

pub fn MPIX_Comm_is_revoked(cx: &mut Cx, comm: MPI_Comm, flag: Out<Flag>) -> Result<()> {
    flag.give(faults::is_revoked(cx, comm)?.into())
}

pub fn MPIX_Comm_shrink(cx: &mut Cx, comm: MPI_Comm, newcomm: Out<MPI_Comm>) -> Result<()> {
    newcomm.give(faults::shrink(cx, comm)?)
}

pub fn MPIX_Comm_agree(cx: &mut Cx, comm: MPI_Comm, flag: InOut<Int>) -> Result<()> {
    let started = faults::start_agreement(cx, comm, flag.get().value, move |agreed| flag.set(agreed))?;
    let started = cx.ordinary(started).expect("it has just started");
    finish(cx, started, StatusOut::IGNORED)
}

/// `flag` stays valid until the request is complete.
pub unsafe fn MPIX_Comm_iagree(cx: &mut Cx, comm: MPI_Comm, flag: InOut<Int>, request: Out<MPI_Request>) -> Result<()> {
    request.give(faults::start_agreement(cx, comm, flag.get().value, move |agreed| flag.set(agreed))?)
}

pub fn MPIX_Comm_get_failed(cx: &mut Cx, comm: MPI_Comm, failedgrp: Out<MPI_Group>) -> Result<()> {
    failedgrp.give(faults::failed(cx, comm, false)?)
}

pub fn MPIX_Comm_ack_failed(cx: &mut Cx, comm: MPI_Comm, num_to_ack: Int, num_acked: Out<Int>) -> Result<()> {
    num_acked.give(faults::acknowledge(cx, comm, num_to_ack.natural(Class::Arg)?)? as i32)
}

pub fn MPIX_Comm_failure_ack(cx: &mut Cx, comm: MPI_Comm) -> Result<()> {
    faults::acknowledge(cx, comm, usize::MAX).map(drop)
}

pub fn MPIX_Comm_failure_get_acked(cx: &mut Cx, comm: MPI_Comm, failedgrp: Out<MPI_Group>) -> Result<()> {
    failedgrp.give(faults::failed(cx, comm, true)?)
}
