//! The handles of datatypes.

use std::sync::Arc;

use super::attributes;
use crate::error::Result;
use crate::handle::{Given, Owner, TypeHandle};
use crate::model::{Datatype, Recipe};
use crate::objects::{Labels, TypeEntry};
use crate::runtime::Mpi;

/// A handle for `datatype`: the one that it has if it is predefined or a Fortran kind, and otherwise a new one.
pub fn handle_for(mpi: &Mpi, datatype: Arc<Datatype>) -> Result<TypeHandle> {
    let kind = |datatype: &Datatype| match *datatype.recipe() {
        Recipe::Kind { basic, precision, range } => Some((basic, precision, range)),
        _ => None,
    };
    if let Recipe::Basic(basic) = datatype.recipe() {
        return Ok((*basic).into());
    }
    let types = &mut mpi.objects().types;
    if let Some(wanted) = kind(&datatype)
        && let Some((handle, _)) = types.iter().find(|(_, entry)| kind(&entry.datatype) == Some(wanted))
    {
        return Ok(handle);
    }
    let facts = [Arc::as_ptr(&datatype).addr(), datatype.size()];
    let handle = types.insert(TypeEntry { datatype, labels: Labels::default() })?;
    mpi.instance.directory.types.publish(handle, facts);
    Ok(handle)
}

pub fn duplicate(mpi: &Mpi, old: impl Given<TypeHandle>) -> Result<TypeHandle> {
    let new = handle_for(mpi, Datatype::new(Recipe::Dup(mpi.datatype(old)?.into_owned()))?)?;
    // The copy function's error is the one to report.
    attributes::copy_all(mpi, Owner::Datatype(old.handle()), Owner::Datatype(new))
        .inspect_err(|_| drop(free(mpi, new)))?;
    Ok(new)
}

pub fn free(mpi: &Mpi, datatype: impl Given<TypeHandle>) -> Result<()> {
    let mut objects = mpi.objects();
    let entry = objects.types.freeable(datatype)?;
    ensure!(entry.datatype.predefined().is_none(), Type, "datatype stands for a Fortran kind, and cannot be freed");
    if !entry.labels.attributes.is_empty() {
        drop(objects);
        attributes::delete_all(mpi, Owner::Datatype(datatype.handle()))?;
        objects = mpi.objects();
    }
    objects.types.remove(datatype).map(|_| mpi.instance.directory.types.withdraw(datatype.handle()))
}
