//! Datatype constructors.

use std::borrow::Cow;

use super::prelude::*;
use underway::chapters::datatypes;
use underway::model::{Basic, Datatype, DistributedAxis, Distribution, Form as Shape, Order, Recipe, Slice, Unit};

fn create(mpi: &Mpi, recipe: Recipe, Width(large): Width, out: Out<MPI_Datatype>) -> Result<()> {
    out.give(datatypes::handle_for(mpi, Datatype::with_counts(recipe, large)?)?)
}

/// # Safety
/// `displacements` has `count` entries.
unsafe fn places(count: usize, displacements: List<Span>) -> Result<Vec<isize>> {
    // SAFETY: the caller's promise.
    Ok(unsafe { displacements.read(count) }?.into_iter().map(|place| place as isize).collect())
}

fn order_of(order: Int) -> Result<Order> {
    match order.value {
        MPI_ORDER_C => Ok(Order::C),
        MPI_ORDER_FORTRAN => Ok(Order::Fortran),
        _ => Err(order.invalid(Class::Arg, "MPI_ORDER_C or MPI_ORDER_FORTRAN")),
    }
}

pub fn MPI_Type_contiguous(
    mpi: &Mpi,
    count: Count,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    let recipe = Recipe::Contiguous { count: count.count()?, old: mpi.datatype(oldtype)?.into_owned() };
    create(mpi, recipe, width, newtype)
}

fn vector(
    mpi: &Mpi,
    count: Count,
    blocklength: Count,
    stride: Span,
    unit: Unit,
    oldtype: MPI_Datatype,
) -> Result<Recipe> {
    let (count, block) = (count.count()?, blocklength.natural(Class::Arg)?);
    Ok(Recipe::Vector { count, block, stride: stride.value as isize, unit, old: mpi.datatype(oldtype)?.into_owned() })
}

pub fn MPI_Type_vector(
    mpi: &Mpi,
    count: Count,
    blocklength: Count,
    stride: Count,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    vector(mpi, count, blocklength, stride, Unit::Extents, oldtype)
        .and_then(|recipe| create(mpi, recipe, width, newtype))
}

pub fn MPI_Type_create_hvector(
    mpi: &Mpi,
    count: Count,
    blocklength: Count,
    stride: Span,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    vector(mpi, count, blocklength, stride, Unit::Bytes, oldtype).and_then(|recipe| create(mpi, recipe, width, newtype))
}

/// # Safety
/// `blocks` and `displacements` have `count` entries each.
unsafe fn indexed(
    mpi: &Mpi,
    count: Count,
    blocks: List<Count>,
    displacements: List<Span>,
    unit: Unit,
    oldtype: MPI_Datatype,
) -> Result<Recipe> {
    let (count, old) = (count.count()?, mpi.datatype(oldtype)?.into_owned());
    Ok(Recipe::Indexed {
        // SAFETY: the caller's promise.
        blocks: unsafe { blocks.naturals(count, Class::Arg) }?,
        // SAFETY: the caller's promise.
        places: unsafe { places(count, displacements) }?,
        unit,
        old,
    })
}

pub unsafe fn MPI_Type_indexed(
    mpi: &Mpi,
    count: Count,
    array_of_blocklengths: List<Count>,
    array_of_displacements: List<Count>,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    // SAFETY: `array_of_blocklengths` and `array_of_displacements` are as long as the call's arguments say.
    let recipe = unsafe { indexed(mpi, count, array_of_blocklengths, array_of_displacements, Unit::Extents, oldtype) }?;
    create(mpi, recipe, width, newtype)
}

pub unsafe fn MPI_Type_create_hindexed(
    mpi: &Mpi,
    count: Count,
    array_of_blocklengths: List<Count>,
    array_of_displacements: List<Span>,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    // SAFETY: `array_of_blocklengths` and `array_of_displacements` are as long as the call's arguments say.
    let recipe = unsafe { indexed(mpi, count, array_of_blocklengths, array_of_displacements, Unit::Bytes, oldtype) }?;
    create(mpi, recipe, width, newtype)
}

/// # Safety
/// `displacements` has `count` entries.
unsafe fn indexed_block(
    mpi: &Mpi,
    count: Count,
    blocklength: Count,
    displacements: List<Span>,
    unit: Unit,
    oldtype: MPI_Datatype,
) -> Result<Recipe> {
    // SAFETY: the caller's promise.
    let (places, old) = (unsafe { places(count.count()?, displacements) }?, mpi.datatype(oldtype)?.into_owned());
    Ok(Recipe::IndexedBlock { block: blocklength.natural(Class::Arg)?, places, unit, old })
}

pub unsafe fn MPI_Type_create_indexed_block(
    mpi: &Mpi,
    count: Count,
    blocklength: Count,
    array_of_displacements: List<Count>,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    // SAFETY: `array_of_displacements` is as long as the call's arguments say.
    let recipe = unsafe { indexed_block(mpi, count, blocklength, array_of_displacements, Unit::Extents, oldtype) }?;
    create(mpi, recipe, width, newtype)
}

pub unsafe fn MPI_Type_create_hindexed_block(
    mpi: &Mpi,
    count: Count,
    blocklength: Count,
    array_of_displacements: List<Span>,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    // SAFETY: `array_of_displacements` is as long as the call's arguments say.
    let recipe = unsafe { indexed_block(mpi, count, blocklength, array_of_displacements, Unit::Bytes, oldtype) }?;
    create(mpi, recipe, width, newtype)
}

pub unsafe fn MPI_Type_create_struct(
    mpi: &Mpi,
    count: Count,
    array_of_blocklengths: List<Count>,
    array_of_displacements: List<Span>,
    array_of_types: List<MPI_Datatype>,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    let count = count.count()?;
    // SAFETY: the arrays are as long as the call's arguments say.
    let (blocks, places, types) = (
        unsafe { array_of_blocklengths.naturals(count, Class::Arg) }?,
        unsafe { places(count, array_of_displacements) }?,
        unsafe { array_of_types.items(count) }?,
    );
    let types = (0..count).map(|index| mpi.datatype(types.arg(index)).map(Cow::into_owned)).collect::<Result<_>>()?;
    create(mpi, Recipe::Struct { blocks, places, types }, width, newtype)
}

pub fn MPI_Type_create_resized(
    mpi: &Mpi,
    oldtype: MPI_Datatype,
    lb: Span,
    extent: Span,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    let recipe = Recipe::Resized {
        lb: lb.value as isize,
        extent: extent.value as isize,
        old: mpi.datatype(oldtype)?.into_owned(),
    };
    create(mpi, recipe, width, newtype)
}

fn dimensions(ndims: Int) -> Result<usize> {
    usize::try_from(ndims.value).ok().filter(|&count| count > 0).ok_or_else(|| ndims.invalid(Class::Dims, "positive"))
}

pub unsafe fn MPI_Type_create_subarray(
    mpi: &Mpi,
    ndims: Int,
    array_of_sizes: List<Count>,
    array_of_subsizes: List<Count>,
    array_of_starts: List<Count>,
    order: Int,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    let count = dimensions(ndims)?;
    // SAFETY: the arrays are as long as the call's arguments say.
    let (sizes, lens, starts) =
        unsafe { (array_of_sizes.items(count)?, array_of_subsizes.items(count)?, array_of_starts.items(count)?) };
    let mut slices = Vec::with_capacity(count);
    for axis in 0..count {
        let (size, len) = (sizes.arg(axis).natural(Class::Arg)?, lens.arg(axis).natural(Class::Arg)?);
        slices.push(Slice { size, len, start: starts.arg(axis).natural(Class::Arg)? });
    }
    let recipe = Recipe::Subarray { slices, order: order_of(order)?, old: mpi.datatype(oldtype)?.into_owned() };
    create(mpi, recipe, width, newtype)
}

pub const DISTRIBUTIONS: [(i32, Distribution); 3] = [
    (MPI_DISTRIBUTE_BLOCK, Distribution::Block),
    (MPI_DISTRIBUTE_CYCLIC, Distribution::Cyclic),
    (MPI_DISTRIBUTE_NONE, Distribution::None),
];

pub unsafe fn MPI_Type_create_darray(
    mpi: &Mpi,
    size: Int,
    rank: Int,
    ndims: Int,
    array_of_gsizes: List<Count>,
    array_of_distribs: List<Int>,
    array_of_dargs: List<Int>,
    array_of_psizes: List<Int>,
    order: Int,
    oldtype: MPI_Datatype,
    newtype: Out<MPI_Datatype>,
    width: Width,
) -> Result<()> {
    let count = dimensions(ndims)?;
    // SAFETY: `array_of_gsizes` and `array_of_psizes` are as long as the call's arguments say.
    let (sizes, grid) =
        unsafe { (array_of_gsizes.naturals(count, Class::Arg)?, array_of_psizes.naturals(count, Class::Arg)?) };
    // SAFETY: `array_of_distribs` and `array_of_dargs` are as long as the call's arguments say.
    let (distributions, blocks) = unsafe { (array_of_distribs.items(count)?, array_of_dargs.items(count)?) };
    let spread = |axis| {
        let (given, block) = (distributions.arg(axis), blocks.arg(axis));
        let known = DISTRIBUTIONS.into_iter().find(|(number, _)| *number == given.value);
        let (_, distribution) =
            known.ok_or_else(|| given.invalid(Class::Arg, "one of the MPI_DISTRIBUTE constants"))?;
        let block = (block.value != MPI_DISTRIBUTE_DFLT_DARG).then(|| block.natural(Class::Arg)).transpose()?;
        Ok(DistributedAxis { size: sizes[axis], distribution, block, processes: grid[axis] })
    };
    let (processes, rank, axes) =
        (size.natural(Class::Arg)?, rank.natural(Class::Rank)?, (0..count).map(spread).collect::<Result<_>>()?);
    let recipe =
        Recipe::Darray { processes, rank, axes, order: order_of(order)?, old: mpi.datatype(oldtype)?.into_owned() };
    create(mpi, recipe, width, newtype)
}

pub fn MPI_Type_dup(mpi: &Mpi, oldtype: MPI_Datatype, newtype: Out<MPI_Datatype>) -> Result<()> {
    newtype.set(Handle::NULL);
    newtype.give(datatypes::duplicate(mpi, oldtype)?)
}

pub fn MPI_Type_commit(mpi: &Mpi, datatype: InOut<MPI_Datatype>) -> Result<()> {
    mpi.datatype(datatype.get()).map(|datatype| datatype.commit())
}

pub fn MPI_Type_free(mpi: &Mpi, datatype: InOut<MPI_Datatype>) -> Result<()> {
    datatypes::free(mpi, datatype.get())?;
    datatype.give(Handle::NULL)
}

/// The first of `kinds`, each with its precision and range, that has enough of both.
fn fortran_kind(
    mpi: &Mpi,
    precision: i32,
    range: i32,
    kinds: &[(Basic, i32, i32)],
    out: Out<MPI_Datatype>,
) -> Result<()> {
    let found = kinds
        .iter()
        .find(|kind| precision <= kind.1 && range <= kind.2)
        .filter(|_| precision.max(range) != MPI_UNDEFINED);
    let &(basic, ..) =
        found.ok_or_else(|| error!(Arg, "no kind has the precision {precision} and the range {range}"))?;
    create(mpi, Recipe::Kind { basic, precision, range }, Width(false), out)
}

pub fn MPI_Type_create_f90_integer(mpi: &Mpi, r: Int, newtype: Out<MPI_Datatype>) -> Result<()> {
    use Basic::*;
    let kinds = [(Integer1, 0, 2), (Integer2, 0, 4), (Integer4, 0, 9), (Integer8, 0, 18), (Integer16, 0, 38)];
    fortran_kind(mpi, MPI_UNDEFINED, r.value, &kinds, newtype)
}

pub fn MPI_Type_create_f90_real(mpi: &Mpi, p: Int, r: Int, newtype: Out<MPI_Datatype>) -> Result<()> {
    let kinds =
        [(Basic::Real4, 6, 37), (Basic::Real8, 15, 307), (Basic::LongDouble, 18, 4931), (Basic::Real16, 33, 4931)];
    fortran_kind(mpi, p.value, r.value, &kinds, newtype)
}

pub fn MPI_Type_create_f90_complex(mpi: &Mpi, p: Int, r: Int, newtype: Out<MPI_Datatype>) -> Result<()> {
    use Basic::*;
    let kinds = [(Complex8, 6, 37), (Complex16, 15, 307), (CLongDoubleComplex, 18, 4931), (Complex32, 33, 4931)];
    fortran_kind(mpi, p.value, r.value, &kinds, newtype)
}

pub fn MPI_Type_match_size(typeclass: Int, size: Int, datatype: Out<MPI_Datatype>) -> Result<()> {
    use Basic::*;
    let candidates: &[_] = match typeclass.value {
        MPI_TYPECLASS_INTEGER => &[Integer1, Integer2, Integer4, Integer8, Integer16],
        MPI_TYPECLASS_REAL => &[Real2, Real4, Real8, Real16],
        MPI_TYPECLASS_COMPLEX => &[Complex4, Complex8, Complex16, Complex32],
        _ => return Err(typeclass.invalid(Class::Arg, "one of the MPI_TYPECLASS constants")),
    };
    let found = candidates.iter().find(|basic| basic.size() as i32 == size.value);
    datatype.give(TypeHandle::from(*found.ok_or_else(|| size.invalid(Class::Arg, "the size of a type of that class"))?))
}

pub fn MPI_Type_get_value_index(
    mpi: &Mpi,
    value_type: MPI_Datatype,
    index_type: MPI_Datatype,
    pair_type: Out<MPI_Datatype>,
) -> Result<()> {
    let parts = mpi.datatype(value_type)?.predefined().zip(mpi.datatype(index_type)?.predefined());
    let pair =
        Basic::ALL.iter().find(|basic| Some(basic.form()) == parts.map(|(value, index)| Shape::Pair(value, index)));
    pair_type.give(pair.map_or(Handle::NULL, |&pair| pair.into()))
}
