//! Data representations of files.

use std::sync::Arc;

use super::frame::raw::{
    MPI_Datarep_conversion_function, MPI_Datarep_conversion_function_c, MPI_Datarep_extent_function,
};
use super::prelude::*;
use underway::chapters::files;
use underway::io::Direction;
use underway::model::Basic;
use underway::objects::Conversions;
use underway::os::Region;

struct DatarepCalls {
    /// For reading, and for writing.
    convert: [Option<Function>; 2],
    extent: Function,
    state: usize,
}

impl Conversions for DatarepCalls {
    fn extent(&self, basic: Basic) -> Result<usize> {
        let mut extent = 0i64;
        // SAFETY: these are an extent function's arguments, and the place is our local.
        let code = unsafe { call!(self.extent, TypeHandle::from(basic).encode().word(), &raw mut extent, self.state) };
        let extent = usize::try_from(extent).ok().filter(|_| code == 0);
        extent.ok_or_else(|| error!(Conversion, "the extent function failed for {}", basic.name()))
    }

    unsafe fn convert(
        &self,
        direction: Direction,
        address: usize,
        datatype: TypeHandle,
        count: usize,
        stored: Region,
    ) -> Option<Result<()>> {
        let function = self.convert[direction as usize]?;
        // SAFETY: these are a conversion function's arguments, and the core passes both forms of `count` elements.
        let code =
            unsafe { call!(function, address, datatype.encode().word(), count, stored.start(), 0usize, self.state) };
        Some(if code == 0 { Ok(()) } else { Err(error!(Conversion, "the conversion function returned {code}")) })
    }
}

/// # Safety
/// The functions take `state`, for as long as they may be called.
unsafe fn register(
    mpi: &Mpi,
    name: Text,
    convert: [Option<Function>; 2],
    extent: Callback<MPI_Datarep_extent_function>,
    state: Pointer,
) -> Result<()> {
    let name = name.string();
    ensure!(
        (1..MPI_MAX_DATAREP_STRING as usize).contains(&name.len()),
        Arg,
        "datarep must have 1 to {} characters",
        MPI_MAX_DATAREP_STRING - 1
    );
    let calls = DatarepCalls { convert, extent: extent.required()?, state: state.address.expose_provenance() };
    files::register_representation(mpi, &name, Arc::new(calls))
}

pub unsafe fn MPI_Register_datarep(
    mpi: &Mpi,
    datarep: Text,
    read_conversion_fn: Callback<MPI_Datarep_conversion_function>,
    write_conversion_fn: Callback<MPI_Datarep_conversion_function>,
    dtype_file_extent_fn: Callback<MPI_Datarep_extent_function>,
    extra_state: Pointer,
) -> Result<()> {
    let convert = [read_conversion_fn.optional(), write_conversion_fn.optional()];
    // SAFETY: the program has passed these functions together with their state.
    unsafe { register(mpi, datarep, convert, dtype_file_extent_fn, extra_state) }
}

pub unsafe fn MPI_Register_datarep_c(
    mpi: &Mpi,
    datarep: Text,
    read_conversion_fn: Callback<MPI_Datarep_conversion_function_c>,
    write_conversion_fn: Callback<MPI_Datarep_conversion_function_c>,
    dtype_file_extent_fn: Callback<MPI_Datarep_extent_function>,
    extra_state: Pointer,
) -> Result<()> {
    let convert = [read_conversion_fn.optional(), write_conversion_fn.optional()];
    // SAFETY: the program has passed these functions together with their state.
    unsafe { register(mpi, datarep, convert, dtype_file_extent_fn, extra_state) }
}
