//! The tool interface: starting, enumerations and categories.

#![allow(non_camel_case_types)]

use super::environment::level_for;
use super::prelude::*;
use underway::chapters::tools::{self, CATEGORIES, Category};
use underway::config::{DECLARATIONS, Shape};

pub type MPI_T_enum = Large;

/// The enumeration of the elements of an event. That of a setting is its index, plus the second.
pub const ELEMENTS: i64 = 1;
pub const FIRST_CHOICE: i64 = 2;

/// Returns a string as `MPI_T` does: with no room, only its length is given, and that counts the terminator.
///
/// # Safety
/// `into` is null, or has room for as many bytes as `len` says.
pub unsafe fn describe(text: &str, into: TextOut, len: OptionalOut<Int>) {
    let room = len.get().map_or(0, |len| len.max(0) as usize);
    // SAFETY: the caller's promise.
    let stored = if room == 0 { None } else { unsafe { into.set(text, room) }.ok() };
    len.offer(stored.unwrap_or(text.len() as i32) + 1);
}

pub fn pick<T>(all: &[T], index: Int) -> Result<&T> {
    Ok(&all[index.below(all.len(), Class::ToolIndex)?])
}

pub fn index_of<T>(all: &[T], is_meant: impl Fn(&T) -> bool) -> Result<i32> {
    all.iter().position(is_meant).map(|index| index as i32).ok_or_else(|| error!(ToolName, "nothing has this name"))
}

pub fn MPI_T_init_thread(mpi: &Anytime, required: Int, provided: Out<Int>) -> Result<()> {
    tools::open(mpi);
    provided.give(level_for(required.value).0)
}

pub fn MPI_T_finalize(mpi: &Anytime) -> Result<()> {
    tools::close(mpi);
    Ok(())
}

/// Its name and its items, whose values are their places.
fn enumeration(enumtype: MPI_T_enum) -> Result<(String, &'static [&'static str])> {
    match DECLARATIONS.get(enumtype.value.wrapping_sub(FIRST_CHOICE) as usize).map(|it| (it.name(), it.shape)) {
        Some((name, Shape::Choice(items))) => Ok((name, items)),
        _ if enumtype.value == ELEMENTS => Ok(("receive_elements".into(), &["source", "tag", "bytes"])),
        _ => Err(enumtype.invalid(Class::ToolHandle, "an enumeration")),
    }
}

pub unsafe fn MPI_T_enum_get_info(
    _: &Anytime,
    enumtype: MPI_T_enum,
    num: OptionalOut<Int>,
    name: TextOut,
    name_len: OptionalOut<Int>,
) -> Result<()> {
    let (own, items) = enumeration(enumtype)?;
    // SAFETY: `name_len` gives the room in `name`.
    unsafe { describe(&own, name, name_len) };
    num.offer(items.len() as i32);
    Ok(())
}

pub unsafe fn MPI_T_enum_get_item(
    _: &Anytime,
    enumtype: MPI_T_enum,
    indx: Int,
    value: OptionalOut<Int>,
    name: TextOut,
    name_len: OptionalOut<Int>,
) -> Result<()> {
    // SAFETY: `name_len` gives the room in `name`.
    unsafe { describe(pick(enumeration(enumtype)?.1, indx)?, name, name_len) };
    value.offer(indx.value);
    Ok(())
}

pub fn MPI_T_category_get_num(_: &Anytime, num_cat: Out<Int>) -> Result<()> {
    num_cat.give(CATEGORIES.len() as i32)
}

/// They never change.
pub fn MPI_T_category_changed(_: &Anytime, update_number: Out<Int>) -> Result<()> {
    update_number.give(1)
}

pub fn MPI_T_category_get_index(_: &Anytime, name: Text, cat_index: Out<Int>) -> Result<()> {
    cat_index.give(index_of(&CATEGORIES, |it| it.name == name.string())?)
}

pub unsafe fn MPI_T_category_get_info(
    _: &Anytime,
    cat_index: Int,
    name: TextOut,
    name_len: OptionalOut<Int>,
    desc: TextOut,
    desc_len: OptionalOut<Int>,
    num_cvars: OptionalOut<Int>,
    num_pvars: OptionalOut<Int>,
    num_categories: OptionalOut<Int>,
) -> Result<()> {
    let Category { name: own, description, members: [cvars, pvars, _] } = pick(&CATEGORIES, cat_index)?;
    // SAFETY: each length argument gives the room for its string.
    unsafe {
        describe(own, name, name_len);
        describe(description, desc, desc_len);
    }
    num_cvars.offer(cvars.len() as i32);
    num_pvars.offer(pvars.len() as i32);
    num_categories.offer(0);
    Ok(())
}

pub fn MPI_T_category_get_num_events(_: &Anytime, cat_index: Int, num_events: Out<Int>) -> Result<()> {
    num_events.give(pick(&CATEGORIES, cat_index)?.members[2].len() as i32)
}

/// # Safety
/// `indices` has `len` entries.
unsafe fn list_members(cat_index: Int, kind: usize, len: Int, indices: ListOut<Int>) -> Result<()> {
    let members = pick(&CATEGORIES, cat_index)?.members[kind].clone();
    // SAFETY: the caller's promise.
    unsafe { indices.write(len.count()?, members.map(|index| index as i32)) }
}

pub unsafe fn MPI_T_category_get_cvars(_: &Anytime, cat_index: Int, len: Int, indices: ListOut<Int>) -> Result<()> {
    // SAFETY: `indices` is as long as the call's arguments say.
    unsafe { list_members(cat_index, 0, len, indices) }
}

pub unsafe fn MPI_T_category_get_pvars(_: &Anytime, cat_index: Int, len: Int, indices: ListOut<Int>) -> Result<()> {
    // SAFETY: `indices` is as long as the call's arguments say.
    unsafe { list_members(cat_index, 1, len, indices) }
}

pub unsafe fn MPI_T_category_get_events(_: &Anytime, cat_index: Int, len: Int, indices: ListOut<Int>) -> Result<()> {
    // SAFETY: `indices` is as long as the call's arguments say.
    unsafe { list_members(cat_index, 2, len, indices) }
}

/// No category holds another.
pub fn MPI_T_category_get_categories(_: &Anytime, cat_index: Int, len: Int, _indices: ListOut<Int>) -> Result<()> {
    pick(&CATEGORIES, cat_index).and(len.count()).map(drop)
}
