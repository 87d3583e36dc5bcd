//! The ABI's own properties.

use underway::model::Info;

use super::prelude::*;

/// The Fortran types are gfortran's.
const FORTRAN_SIZES: [(&str, u8); 4] = [("logical", 4), ("integer", 4), ("real", 4), ("double_precision", 8)];
const FORTRAN_TYPES: &str = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 integer16 \
                             real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex";

fn sizes(sizes: &[(&str, u8)]) -> Info {
    let mut info = Info::new();
    sizes.iter().for_each(|(name, size)| info.set(&format!("mpi_{name}_size"), size.to_string()));
    info
}

/// An ABI other than the standard's answers -1.
pub fn MPI_Abi_get_version(abi_major: Out<Int>, abi_minor: Out<Int>) -> Result<()> {
    abi_major.set(MPI_ABI_VERSION);
    abi_minor.give(MPI_ABI_SUBVERSION)
}

pub fn MPI_Abi_get_info(mpi: &Anytime, info: Out<MPI_Info>) -> Result<()> {
    info.give(mpi.add_info(sizes(&[("aint", 8), ("count", 8), ("offset", 8)]))?)
}

pub fn MPI_Abi_get_fortran_info(mpi: &Anytime, info: Out<MPI_Info>) -> Result<()> {
    if MPI_ABI_VERSION < 0 {
        return info.give(Handle::NULL);
    }
    let mut facts = sizes(&FORTRAN_SIZES);
    FORTRAN_TYPES.split(' ').for_each(|name| facts.set(&format!("mpi_{name}_supported"), "true".to_owned()));
    info.give(mpi.add_info(facts)?)
}

pub fn MPI_Abi_set_fortran_info(_info: MPI_Info) -> Result<()> {
    bail!(Abi, "the library's Fortran types are fixed, and MPI_Abi_get_fortran_info tells them");
}

pub unsafe fn MPI_Abi_get_fortran_booleans(
    logical_size: Int,
    logical_true: Pointer,
    logical_false: Pointer,
    is_set: Out<Flag>,
) -> Result<()> {
    let size = Some(logical_size.value as usize).filter(|size| size.is_power_of_two() && *size <= 16);
    let size = size.ok_or_else(|| logical_size.invalid(Class::Arg, "1, 2, 4, 8 or 16"))?;
    // SAFETY: each buffer holds a `LOGICAL` of `size` bytes.
    unsafe {
        logical_true.bytes(size)?.write(&1u128.to_le_bytes()[..size]);
        logical_false.bytes(size)?.write(&0u128.to_le_bytes()[..size]);
    }
    is_set.give(1)
}

pub fn MPI_Abi_set_fortran_booleans(_logical_size: Int, _logical_true: Pointer, _logical_false: Pointer) -> Result<()> {
    bail!(Abi, "the library's Fortran booleans are fixed, and MPI_Abi_get_fortran_booleans tells them");
}
