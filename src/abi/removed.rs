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

pub fn MPI_Type_extent(cx: &mut Cx, datatype: MPI_Datatype, extent: Out<Aint>) -> Result<()> {
    extent.give(cx.datatype(datatype)?.extent() as i64)
}

pub fn MPI_Type_lb(cx: &mut Cx, datatype: MPI_Datatype, displacement: Out<Aint>) -> Result<()> {
    displacement.give(cx.datatype(datatype)?.lb() as i64)
}

pub fn MPI_Type_ub(cx: &mut Cx, datatype: MPI_Datatype, displacement: Out<Aint>) -> Result<()> {
    displacement.give(cx.datatype(datatype)?.ub() as i64)
}

pub fn MPI_Type_hvector(
    cx: &mut Cx,
    count: Int,
    blocklength: Int,
    stride: Aint,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
) -> Result<()> {
    datatypes::MPI_Type_create_hvector(cx, widen(count), widen(blocklength), stride, oldtype, newtype, Width(false))
}

pub fn MPI_Type_hindexed(
    cx: &mut Cx,
    count: Int,
    array_of_blocklengths: List<Int>,
    array_of_displacements: List<Aint>,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
) -> Result<()> {
    datatypes::MPI_Type_create_hindexed(
        cx,
        widen(count),
        array_of_blocklengths.widen(),
        array_of_displacements,
        oldtype,
        newtype,
        Width(false),
    )
}

pub fn MPI_Type_struct(
    cx: &mut Cx,
    count: Int,
    array_of_blocklengths: List<Int>,
    array_of_displacements: List<Aint>,
    array_of_types: List<MPI_Datatype>,
    newtype: Out<MPI_Datatype>,
) -> Result<()> {
    datatypes::MPI_Type_create_struct(
        cx,
        widen(count),
        array_of_blocklengths.widen(),
        array_of_displacements,
        array_of_types,
        newtype,
        Width(false),
    )
}

pub fn MPI_Errhandler_create(
    cx: &mut Cx,
    comm_errhandler_fn: Callback<MPI_Comm_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    errors::MPI_Comm_create_errhandler(cx, comm_errhandler_fn, errhandler)
}

pub fn MPI_Errhandler_set(cx: &mut Cx, comm: MPI_Comm, errhandler: MPI_Errhandler) -> Result<()> {
    errors::MPI_Comm_set_errhandler(cx, comm, errhandler)
}

pub fn MPI_Errhandler_get(cx: &mut Cx, comm: MPI_Comm, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    errors::MPI_Comm_get_errhandler(cx, comm, errhandler)
}

pub fn MPI_Keyval_create(
    cx: &mut Cx,
    copy_fn: Callback<MPI_Comm_copy_attr_function>,
    delete_fn: Callback<MPI_Comm_delete_attr_function>,
    keyval: Out<Int>,
    extra_state: Pointer,
) -> Result<()> {
    attributes::MPI_Comm_create_keyval(cx, copy_fn, delete_fn, keyval, extra_state)
}

pub fn MPI_Keyval_free(cx: &mut Cx, keyval: InOut<Int>) -> Result<()> {
    attributes::MPI_Comm_free_keyval(cx, keyval)
}

pub fn MPI_Attr_put(cx: &mut Cx, comm: MPI_Comm, keyval: Int, attribute_val: Pointer) -> Result<()> {
    attributes::MPI_Comm_set_attr(cx, comm, keyval, attribute_val)
}

pub fn MPI_Attr_get(
    cx: &mut Cx,
    comm: MPI_Comm,
    keyval: Int,
    attribute_val: PointerOut,
    flag: Out<Flag>,
) -> Result<()> {
    attributes::MPI_Comm_get_attr(cx, comm, keyval, attribute_val, flag)
}

pub fn MPI_Attr_delete(cx: &mut Cx, comm: MPI_Comm, keyval: Int) -> Result<()> {
    attributes::MPI_Comm_delete_attr(cx, comm, keyval)
}
