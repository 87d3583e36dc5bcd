//! Statuses.

use super::frame::raw::MPI_Status;
use super::prelude::*;

fn change(status: StatusOut, change: impl FnOnce(&mut MPI_Status)) -> Result<()> {
    status.read().map(|_| status.edit(change))
}

pub fn MPI_Get_count(mpi: &LockFree, status: StatusIn, datatype: MPI_Datatype, count: Out<Count>) -> Result<()> {
    let (len, size) = (status.read()?.len(), mpi.type_size(datatype)?);
    count.give(if len.is_multiple_of(size) { (len / size.max(1)) as i64 } else { MPI_UNDEFINED.into() })
}

pub fn MPI_Get_elements(mpi: &Mpi, status: StatusIn, datatype: MPI_Datatype, count: Out<Count>) -> Result<()> {
    count.give(
        mpi.datatype(datatype)?.elements_in(status.read()?.len()).map_or(MPI_UNDEFINED.into(), |count| count as i64),
    )
}

pub fn MPI_Get_elements_x(mpi: &Mpi, status: StatusIn, datatype: MPI_Datatype, count: Out<Large>) -> Result<()> {
    MPI_Get_elements(mpi, status, datatype, count)
}

pub fn MPI_Status_set_elements(mpi: &Mpi, status: StatusOut, datatype: MPI_Datatype, count: Count) -> Result<()> {
    let (datatype, elements) = (mpi.datatype(datatype)?, count.count()?);
    let len = if SETS_WHOLE_ELEMENTS { datatype.size().checked_mul(elements) } else { datatype.bytes_of(elements) };
    let len = len.filter(|&len| len <= isize::MAX as usize);
    let len = len.ok_or_else(|| count.invalid(Class::Count, "small enough for its bytes to fit in 63 bits"))?;
    change(status, |status| status.set(len, status.is_cancelled()))
}

pub fn MPI_Status_set_elements_x(mpi: &Mpi, status: StatusOut, datatype: MPI_Datatype, count: Large) -> Result<()> {
    MPI_Status_set_elements(mpi, status, datatype, count)
}

pub fn MPI_Test_cancelled(status: StatusIn, flag: Out<Flag>) -> Result<()> {
    flag.give(status.read()?.is_cancelled().into())
}

pub fn MPI_Status_set_cancelled(status: StatusOut, flag: Flag) -> Result<()> {
    change(status, |status| status.set(status.len(), flag.value != 0))
}

pub fn MPI_Status_get_source(status: StatusIn, source: Out<Int>) -> Result<()> {
    source.give(status.read()?.0[MPI_Status::SOURCE])
}

pub fn MPI_Status_get_tag(status: StatusIn, tag: Out<Int>) -> Result<()> {
    tag.give(status.read()?.0[MPI_Status::TAG])
}

pub fn MPI_Status_get_error(status: StatusIn, error: Out<Int>) -> Result<()> {
    error.give(status.read()?.0[MPI_Status::ERROR])
}

pub fn MPI_Status_set_source(status: StatusOut, source: Int) -> Result<()> {
    change(status, |status| status.0[MPI_Status::SOURCE] = source.value)
}

pub fn MPI_Status_set_tag(status: StatusOut, tag: Int) -> Result<()> {
    change(status, |status| status.0[MPI_Status::TAG] = tag.value)
}

pub fn MPI_Status_set_error(status: StatusOut, error: Int) -> Result<()> {
    change(status, |status| status.0[MPI_Status::ERROR] = error.value)
}

pub unsafe fn MPI_Status_c2f(c_status: StatusIn, f_status: ListOut<Int>) -> Result<()> {
    // SAFETY: a Fortran status has `MPI_F_STATUS_SIZE` integers.
    unsafe { f_status.write(MPI_F_STATUS_SIZE as usize, c_status.read()?.0) }
}

pub unsafe fn MPI_Status_f2c(f_status: List<Int>, c_status: StatusOut) -> Result<()> {
    // SAFETY: a Fortran status has `MPI_F_STATUS_SIZE` integers.
    let words = unsafe { f_status.read(MPI_F_STATUS_SIZE as usize) }?.try_into().expect("as many as were asked for");
    change(c_status, |status| *status = MPI_Status(words))
}

pub fn MPI_Status_c2f08(c_status: StatusIn, f08_status: F08StatusOut) -> Result<()> {
    c_status.read().and_then(|found| change(f08_status, |status| *status = found))
}

pub fn MPI_Status_f082c(f08_status: F08StatusIn, c_status: StatusOut) -> Result<()> {
    MPI_Status_c2f08(f08_status, c_status)
}

pub unsafe fn MPI_Status_f082f(f08_status: F08StatusIn, f_status: ListOut<Int>) -> Result<()> {
    // SAFETY: a Fortran status has `MPI_F_STATUS_SIZE` integers.
    unsafe { MPI_Status_c2f(f08_status, f_status) }
}

pub unsafe fn MPI_Status_f2f08(f_status: List<Int>, f08_status: F08StatusOut) -> Result<()> {
    // SAFETY: a Fortran status has `MPI_F_STATUS_SIZE` integers.
    unsafe { MPI_Status_f2c(f_status, f08_status) }
}
