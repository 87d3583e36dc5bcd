//! Deprecated and removed functions, which MPICH still has.

use super::frame::raw::{MPI_Comm_copy_attr_function, MPI_Comm_delete_attr_function, MPI_Comm_errhandler_function};
use super::prelude::*;
use super::{attributes, datatypes, errors, type_queries};

fn widen(int: Int) -> Count {
    Count { value: int.value.into(), name: int.name }
}

pub fn MPI_Address(location: Sink, address: Out<Aint>) -> Result<()> {
    type_queries::MPI_Get_address(location, address)
}

pub fn MPI_Type_extent(mpi: &Mpi, datatype: MPI_Datatype, extent: Out<Aint>) -> Result<()> {
    extent.give(mpi.datatype(datatype)?.extent() as i64)
}

pub fn MPI_Type_lb(mpi: &Mpi, datatype: MPI_Datatype, displacement: Out<Aint>) -> Result<()> {
    displacement.give(mpi.datatype(datatype)?.lb() as i64)
}

pub fn MPI_Type_ub(mpi: &Mpi, datatype: MPI_Datatype, displacement: Out<Aint>) -> Result<()> {
    displacement.give(mpi.datatype(datatype)?.ub() as i64)
}

pub fn MPI_Type_hvector(
    mpi: &Mpi,
    count: Int,
    blocklength: Int,
    stride: Aint,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
) -> Result<()> {
    datatypes::MPI_Type_create_hvector(mpi, widen(count), widen(blocklength), stride, oldtype, newtype, Width(false))
}

pub unsafe fn MPI_Type_hindexed(
    mpi: &Mpi,
    count: Int,
    array_of_blocklengths: List<Int>,
    array_of_displacements: List<Aint>,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
) -> Result<()> {
    // SAFETY: `array_of_blocklengths` and `array_of_displacements` are as long as the call's arguments say.
    unsafe {
        datatypes::MPI_Type_create_hindexed(
            mpi,
            widen(count),
            array_of_blocklengths.widen(),
            array_of_displacements,
            oldtype,
            newtype,
            Width(false),
        )
    }
}

pub unsafe fn MPI_Type_struct(
    mpi: &Mpi,
    count: Int,
    array_of_blocklengths: List<Int>,
    array_of_displacements: List<Aint>,
    array_of_types: List<MPI_Datatype>,
    newtype: Out<MPI_Datatype>,
) -> Result<()> {
    // SAFETY: the arrays are as long as the call's arguments say.
    unsafe {
        datatypes::MPI_Type_create_struct(
            mpi,
            widen(count),
            array_of_blocklengths.widen(),
            array_of_displacements,
            array_of_types,
            newtype,
            Width(false),
        )
    }
}

pub fn MPI_Errhandler_create(
    mpi: &Mpi,
    comm_errhandler_fn: Callback<MPI_Comm_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    errors::MPI_Comm_create_errhandler(mpi, comm_errhandler_fn, errhandler)
}

pub fn MPI_Errhandler_set(mpi: &Mpi, comm: MPI_Comm, errhandler: MPI_Errhandler) -> Result<()> {
    errors::MPI_Comm_set_errhandler(mpi, comm, errhandler)
}

pub fn MPI_Errhandler_get(mpi: &Mpi, comm: MPI_Comm, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    errors::MPI_Comm_get_errhandler(mpi, comm, errhandler)
}

pub unsafe fn MPI_Keyval_create(
    mpi: &Mpi,
    copy_fn: Callback<MPI_Comm_copy_attr_function>,
    delete_fn: Callback<MPI_Comm_delete_attr_function>,
    keyval: Out<Keyval>,
    extra_state: Pointer,
) -> Result<()> {
    // SAFETY: the program has passed these functions together with their state.
    unsafe { attributes::MPI_Comm_create_keyval(mpi, copy_fn, delete_fn, keyval, extra_state) }
}

pub fn MPI_Keyval_free(mpi: &Mpi, keyval: InOut<Keyval>) -> Result<()> {
    attributes::MPI_Comm_free_keyval(mpi, keyval)
}

pub unsafe fn MPI_Attr_put(mpi: &Mpi, comm: MPI_Comm, keyval: Keyval, attribute_val: Pointer) -> Result<()> {
    // SAFETY: the program has passed the value for this key.
    unsafe { attributes::MPI_Comm_set_attr(mpi, comm, keyval, attribute_val) }
}

pub fn MPI_Attr_get(
    mpi: &Mpi,
    comm: MPI_Comm,
    keyval: Keyval,
    attribute_val: PointerOut,
    flag: Out<Flag>,
) -> Result<()> {
    attributes::MPI_Comm_get_attr(mpi, comm, keyval, attribute_val, flag)
}

pub fn MPI_Attr_delete(mpi: &Mpi, comm: MPI_Comm, keyval: Keyval) -> Result<()> {
    attributes::MPI_Comm_delete_attr(mpi, comm, keyval)
}
