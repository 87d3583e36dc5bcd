//! Data representations of files.

use super::frame::objects::handle_of;
use super::frame::raw::{
    MPI_Datarep_conversion_function, MPI_Datarep_conversion_function_c, MPI_Datarep_extent_function,
};
use super::prelude::*;
use crate::model::Datatype;

/// A data representation that the user has registered.
pub struct Datarep {
    name: String,
    /// For reading, and for writing.
    pub convert: [Option<Function>; 2],
    extent: Function,
    pub state: usize,
}

#[derive(Clone)]
pub enum Representation {
    /// `native` or `internal`, by that name.
    Native(&'static str),
    External,
    User(Rc<Datarep>),
}

impl Representation {
    pub fn name(&self) -> &str {
        match self {
            Self::Native(name) => name,
            Self::External => "external32",
            Self::User(datarep) => &datarep.name,
        }
    }

    pub fn named(cx: &mut Cx, name: &str) -> Option<Self> {
        match name.trim().to_lowercase().as_str() {
            "native" => Some(Self::Native("native")),
            "internal" => Some(Self::Native("internal")),
            "external32" => Some(Self::External),
            _ => cx.objects().datareps.iter().find(|known| known.name == name).cloned().map(Self::User),
        }
    }

    /// `datatype` with the sizes that its data has in a file.
    pub fn in_file(&self, cx: &mut Cx, datatype: &Rc<Datatype>) -> Result<Rc<Datatype>> {
        match self {
            Self::Native(_) => Ok(datatype.clone()),
            Self::External => datatype.with_sizes(&mut |basic| Ok(Datatype::basic(basic).external_size())),
            Self::User(datarep) => datatype.with_sizes(&mut |basic| {
                let (mut extent, function, state) = (0i64, datarep.extent, datarep.state);
                let code = cx.call_out(|| call!(function, handle_of(basic), &raw mut extent, state));
                usize::try_from(extent)
                    .ok()
                    .filter(|_| code == 0)
                    .ok_or_else(|| error!(Conversion, "the extent function failed for {}", basic.name()))
            }),
        }
    }
}

fn register(
    cx: &mut Cx,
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
    ensure!(Representation::named(cx, &name).is_none(), DupDatarep, "`{name}` exists already");
    let datarep = Datarep { name, convert, extent: extent.required()?, state: state.address.expose_provenance() };
    cx.objects().datareps.push(Rc::new(datarep));
    Ok(())
}

pub fn MPI_Register_datarep(
    cx: &mut Cx,
    datarep: Text,
    read_conversion_fn: Callback<MPI_Datarep_conversion_function>,
    write_conversion_fn: Callback<MPI_Datarep_conversion_function>,
    dtype_file_extent_fn: Callback<MPI_Datarep_extent_function>,
    extra_state: Pointer,
) -> Result<()> {
    register(
        cx,
        datarep,
        [read_conversion_fn.optional(), write_conversion_fn.optional()],
        dtype_file_extent_fn,
        extra_state,
    )
}

pub fn MPI_Register_datarep_c(
    cx: &mut Cx,
    datarep: Text,
    read_conversion_fn: Callback<MPI_Datarep_conversion_function_c>,
    write_conversion_fn: Callback<MPI_Datarep_conversion_function_c>,
    dtype_file_extent_fn: Callback<MPI_Datarep_extent_function>,
    extra_state: Pointer,
) -> Result<()> {
    register(
        cx,
        datarep,
        [read_conversion_fn.optional(), write_conversion_fn.optional()],
        dtype_file_extent_fn,
        extra_state,
    )
}
