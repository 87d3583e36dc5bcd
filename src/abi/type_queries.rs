//! Datatype queries and addresses.

use super::datatypes::DISTRIBUTIONS;
use super::frame::raw::MPI_Aint;
use super::prelude::*;
use underway::chapters::datatypes::handle_for;
use underway::model::{Category, Datatype, Order, Recipe, Unit};

pub fn MPI_Type_size(mpi: &LockFree, datatype: MPI_Datatype, size: Out<Count>) -> Result<()> {
    size.give(mpi.type_size(datatype)? as i64)
}

pub fn MPI_Type_size_x(mpi: &Mpi, datatype: MPI_Datatype, size: Out<Large>) -> Result<()> {
    MPI_Type_size(mpi, datatype, size)
}

pub fn MPI_Type_get_extent(mpi: &Mpi, datatype: MPI_Datatype, lb: Out<Span>, extent: Out<Span>) -> Result<()> {
    let datatype = mpi.datatype(datatype)?;
    lb.set(datatype.lb() as i64);
    extent.give(datatype.extent() as i64)
}

pub fn MPI_Type_get_extent_x(mpi: &Mpi, datatype: MPI_Datatype, lb: Out<Large>, extent: Out<Large>) -> Result<()> {
    MPI_Type_get_extent(mpi, datatype, lb, extent)
}

pub fn MPI_Type_get_true_extent(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    true_lb: Out<Span>,
    true_extent: Out<Span>,
) -> Result<()> {
    let datatype = mpi.datatype(datatype)?;
    true_lb.set(datatype.true_lb() as i64);
    true_extent.give(datatype.true_extent() as i64)
}

pub fn MPI_Type_get_true_extent_x(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    true_lb: Out<Large>,
    true_extent: Out<Large>,
) -> Result<()> {
    MPI_Type_get_true_extent(mpi, datatype, true_lb, true_extent)
}

pub fn MPI_Get_address(location: Source, address: Out<Aint>) -> Result<()> {
    address.give(location.address.expose_provenance() as i64)
}

pub fn MPI_Aint_add(base: Aint, disp: Aint) -> MPI_Aint {
    base.value.wrapping_add(disp.value)
}

pub fn MPI_Aint_diff(addr1: Aint, addr2: Aint) -> MPI_Aint {
    addr1.value.wrapping_sub(addr2.value)
}

/// A constructor's arguments, in the standard's three arrays: integers, addresses and large counts.
struct Contents {
    combiner: i32,
    arrays: [Vec<i64>; 3],
    large: bool,
}

impl Contents {
    fn integers(&mut self, values: impl IntoIterator<Item = i64>) {
        self.arrays[0].extend(values);
    }

    fn counts<'a>(&mut self, values: impl IntoIterator<Item = &'a usize>) {
        self.arrays[if self.large { 2 } else { 0 }].extend(values.into_iter().map(|&count| count as i64));
    }

    fn places(&mut self, values: &[isize], unit: Unit) {
        self.arrays[if self.large { 2 } else { usize::from(unit == Unit::Bytes) }]
            .extend(values.iter().map(|&place| place as i64));
    }

    fn of(datatype: &Datatype) -> Self {
        let mut it = Self { combiner: 0, arrays: Default::default(), large: datatype.has_large_counts() };
        let either = |unit: &Unit, extents, bytes| if *unit == Unit::Extents { extents } else { bytes };
        let number = |order: &Order| i64::from(if *order == Order::C { MPI_ORDER_C } else { MPI_ORDER_FORTRAN });
        it.combiner = match datatype.recipe() {
            Recipe::Basic(_) => MPI_COMBINER_NAMED,
            Recipe::Dup(_) => MPI_COMBINER_DUP,
            Recipe::Kind { basic, precision, range } => {
                if basic.category() != Category::FortranInteger {
                    it.integers([i64::from(*precision)]);
                }
                it.integers([i64::from(*range)]);
                match basic.category() {
                    Category::FortranInteger => MPI_COMBINER_F90_INTEGER,
                    Category::Complex => MPI_COMBINER_F90_COMPLEX,
                    _ => MPI_COMBINER_F90_REAL,
                }
            }
            Recipe::Contiguous { count, .. } => {
                it.counts([count]);
                MPI_COMBINER_CONTIGUOUS
            }
            Recipe::Vector { count, block, stride, unit, .. } => {
                it.counts([count, block]);
                it.places(&[*stride], *unit);
                either(unit, MPI_COMBINER_VECTOR, MPI_COMBINER_HVECTOR)
            }
            Recipe::Indexed { blocks, places, unit, .. } => {
                it.counts([&blocks.len()].into_iter().chain(blocks));
                it.places(places, *unit);
                either(unit, MPI_COMBINER_INDEXED, MPI_COMBINER_HINDEXED)
            }
            Recipe::IndexedBlock { block, places, unit, .. } => {
                it.counts([&places.len(), block]);
                it.places(places, *unit);
                either(unit, MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK)
            }
            Recipe::Struct { blocks, places, .. } => {
                it.counts([&blocks.len()].into_iter().chain(blocks));
                it.places(places, Unit::Bytes);
                MPI_COMBINER_STRUCT
            }
            Recipe::Resized { lb, extent, .. } => {
                it.places(&[*lb, *extent], Unit::Bytes);
                MPI_COMBINER_RESIZED
            }
            Recipe::Subarray { slices, order, .. } => {
                it.integers([slices.len() as i64]);
                it.counts(slices.iter().map(|slice| &slice.size));
                it.counts(slices.iter().map(|slice| &slice.len));
                it.counts(slices.iter().map(|slice| &slice.start));
                it.integers([number(order)]);
                MPI_COMBINER_SUBARRAY
            }
            Recipe::Darray { processes, rank, axes, order, .. } => {
                let named =
                    |distribution| DISTRIBUTIONS.iter().find(|known| known.1 == distribution).expect("listed").0.into();
                it.integers([*processes, *rank, axes.len()].map(|count| count as i64));
                it.counts(axes.iter().map(|axis| &axis.size));
                it.integers(axes.iter().map(|axis| named(axis.distribution)));
                it.integers(
                    axes.iter().map(|axis| axis.block.map_or(MPI_DISTRIBUTE_DFLT_DARG.into(), |block| block as i64)),
                );
                it.integers(axes.iter().map(|axis| axis.processes as i64).chain([number(order)]));
                MPI_COMBINER_DARRAY
            }
        };
        it
    }
}

fn ensure_short(mpi: &Mpi, datatype: MPI_Datatype) -> Result<()> {
    ensure!(!mpi.datatype(datatype)?.has_large_counts(), Type, "datatype was made with large counts: use the _c form");
    Ok(())
}

pub fn MPI_Type_get_envelope(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    num_integers: Out<Count>,
    num_addresses: Out<Count>,
    num_datatypes: Out<Count>,
    combiner: Out<Int>,
) -> Result<()> {
    ensure_short(mpi, datatype)?;
    // There are no large counts, and their number is overwritten.
    MPI_Type_get_envelope_c(mpi, datatype, num_integers, num_addresses, num_datatypes, num_datatypes, combiner)
}

pub fn MPI_Type_get_envelope_c(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    num_integers: Out<Large>,
    num_addresses: Out<Large>,
    num_large_counts: Out<Large>,
    num_datatypes: Out<Large>,
    combiner: Out<Int>,
) -> Result<()> {
    let datatype = mpi.datatype(datatype)?;
    let contents = Contents::of(&datatype);
    for (out, array) in [num_integers, num_addresses, num_large_counts].iter().zip(&contents.arrays) {
        out.set(array.len() as i64);
    }
    num_datatypes.set(datatype.recipe().types().len() as i64);
    combiner.give(contents.combiner)
}

pub unsafe fn MPI_Type_get_contents(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    max_integers: Count,
    max_addresses: Count,
    max_datatypes: Count,
    array_of_integers: ListOut<Int>,
    array_of_addresses: ListOut<Aint>,
    array_of_datatypes: ListOut<MPI_Datatype>,
) -> Result<()> {
    ensure_short(mpi, datatype)?;
    // SAFETY: the arrays are as long as the call's arguments say.
    unsafe {
        MPI_Type_get_contents_c(
            mpi,
            datatype,
            max_integers,
            max_addresses,
            max_addresses,
            max_datatypes,
            array_of_integers,
            array_of_addresses,
            array_of_addresses,
            array_of_datatypes,
        )
    }
}

pub unsafe fn MPI_Type_get_contents_c(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    max_integers: Large,
    max_addresses: Large,
    max_large_counts: Large,
    max_datatypes: Large,
    array_of_integers: ListOut<Int>,
    array_of_addresses: ListOut<Aint>,
    array_of_large_counts: ListOut<Large>,
    array_of_datatypes: ListOut<MPI_Datatype>,
) -> Result<()> {
    let datatype = mpi.datatype(datatype)?;
    let (Contents { combiner, arrays: [integers, addresses, counts], .. }, types) =
        (Contents::of(&datatype), datatype.recipe().types());
    ensure!(combiner != MPI_COMBINER_NAMED, Type, "datatype is predefined, and has no contents");
    let lens = [integers.len(), addresses.len(), counts.len(), types.len()];
    for (room, len) in [max_integers, max_addresses, max_large_counts, max_datatypes].into_iter().zip(lens) {
        ensure!(room.value >= len as i64, Arg, "{} is {}, and the datatype has {len}", room.name, room.value);
    }
    // SAFETY: the lengths have been checked against the room that the program has named.
    unsafe {
        array_of_integers.write(lens[0], integers.into_iter().map(|value| value as i32))?;
        array_of_addresses.write(lens[1], addresses)?;
        array_of_large_counts.write(lens[2], counts)?;
    }
    // SAFETY: the lengths have been checked against the room that the program has named.
    let handles = unsafe { array_of_datatypes.items(lens[3]) }?;
    for (index, old) in types.iter().enumerate() {
        handles.set(index, handle_for(mpi, old.clone())?);
    }
    Ok(())
}

/// Visits the stretches of one element that have no gap, with the displacement and length of each.
fn segments(datatype: &Datatype, mut visit: impl FnMut(i64, i64)) {
    let mut open = (0, 0);
    datatype.runs(0, datatype.size(), |at, len| {
        if open.1 > 0 && open.0 + open.1 != at as i64 {
            visit(open.0, std::mem::take(&mut open.1));
        }
        open = (if open.1 == 0 { at as i64 } else { open.0 }, open.1 + len as i64);
    });
    if open.1 > 0 {
        visit(open.0, open.1);
    }
}

/// A negative limit is none.
pub fn MPIX_Type_iov_len(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    max_iov_bytes: Large,
    iov_len: Out<Large>,
    actual_iov_bytes: Out<Large>,
) -> Result<()> {
    let (mut seen, mut fitting) = (0, (0, 0));
    segments(&**mpi.datatype(datatype)?, |_, len| {
        seen += len;
        if seen as u64 <= max_iov_bytes.value as u64 {
            fitting = (fitting.0 + 1, seen);
        }
    });
    iov_len.set(fitting.0);
    actual_iov_bytes.give(fitting.1)
}

/// A word of one, which is a displacement and a length.
#[allow(non_camel_case_types)]
type MPIX_Iov = Large;

pub unsafe fn MPIX_Type_iov(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    iov_offset: Large,
    iov: ListOut<MPIX_Iov>,
    max_iov_len: Large,
    actual_iov_len: Out<Large>,
) -> Result<()> {
    let (first, room, mut index, mut words) = (iov_offset.count()?, max_iov_len.count()?, 0, Vec::new());
    segments(&**mpi.datatype(datatype)?, |at, len| {
        if index >= first && index - first < room {
            words.push([at, len]);
        }
        index += 1;
    });
    actual_iov_len.set(words.len() as i64);
    // SAFETY: `iov` is as long as the call's arguments say.
    unsafe { iov.write(2 * words.len(), words.concat()) }
}
