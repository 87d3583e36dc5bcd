//! Variables for tools: control variables and performance variables.

#![allow(non_camel_case_types)]

use super::prelude::*;
use super::tools::{FIRST_CHOICE, MPI_T_enum, describe, index_of, pick};
use underway::chapters::tools::measures::{self, Change, MEASURES, Nature};
use underway::chapters::tools::{self, are_settings_fixed};
use underway::config::{DECLARATIONS, Shape};
use underway::model::Basic;

type MPI_T_cvar_handle = Large;
type MPI_T_pvar_handle = Large;
type MPI_T_pvar_session = Large;

/// The room for a setting that is a text, with its terminator.
const TEXT: usize = 384;

pub fn MPI_T_cvar_get_num(_: &Anytime, num_cvar: Out<Int>) -> Result<()> {
    num_cvar.give(DECLARATIONS.len() as i32)
}

pub fn MPI_T_cvar_get_index(_: &Anytime, name: Text, cvar_index: Out<Int>) -> Result<()> {
    cvar_index.give(index_of(DECLARATIONS, |it| it.aliases().chain([it.name()]).any(|known| known == name.string()))?)
}

pub unsafe fn MPI_T_cvar_get_info(
    mpi: &Anytime,
    cvar_index: Int,
    name: TextOut,
    name_len: OptionalOut<Int>,
    verbosity: OptionalOut<Int>,
    datatype: OptionalOut<MPI_Datatype>,
    enumtype: OptionalOut<MPI_T_enum>,
    desc: TextOut,
    desc_len: OptionalOut<Int>,
    bind: OptionalOut<Int>,
    scope: OptionalOut<Int>,
) -> Result<()> {
    let declared = pick(DECLARATIONS, cvar_index)?;
    // SAFETY: each length argument gives the room for its string.
    unsafe {
        describe(&declared.name(), name, name_len);
        describe(declared.doc(), desc, desc_len);
    }
    verbosity.offer(MPI_T_VERBOSITY_USER_BASIC);
    datatype.offer(if declared.shape == Shape::Text { Basic::Char } else { Basic::Int }.into());
    enumtype.offer(if let Shape::Choice(_) = declared.shape { FIRST_CHOICE + i64::from(cvar_index.value) } else { 0 });
    bind.offer(MPI_T_BIND_NO_OBJECT);
    scope.offer(if are_settings_fixed(mpi) { MPI_T_SCOPE_READONLY } else { MPI_T_SCOPE_ALL_EQ });
    Ok(())
}

pub fn MPI_T_cvar_handle_alloc(
    mpi: &Anytime,
    cvar_index: Int,
    _obj_handle: Pointer,
    handle: Out<MPI_T_cvar_handle>,
    count: Out<Int>,
) -> Result<()> {
    count.set(if pick(DECLARATIONS, cvar_index)?.shape == Shape::Text { TEXT as i32 } else { 1 });
    let tools = &mut mpi.objects().tools;
    let serial = tools.serial();
    tools.controls.insert(serial, cvar_index.value as usize);
    handle.give(serial)
}

pub fn MPI_T_cvar_handle_free(mpi: &Anytime, handle: InOut<MPI_T_cvar_handle>) -> Result<()> {
    tools::free_control(mpi, handle.get().value)?;
    handle.give(0)
}

pub unsafe fn MPI_T_cvar_read(mpi: &Anytime, handle: MPI_T_cvar_handle, buf: Sink) -> Result<()> {
    let index = tools::control(mpi, handle.value)?;
    let (shape, text) = (DECLARATIONS[index].shape, tools::read_control(mpi, index)?);
    let bytes = match shape {
        Shape::Text => text.bytes().take(TEXT - 1).chain([0]).collect(),
        _ => shape.number(&text).to_ne_bytes().to_vec(),
    };
    // SAFETY: `buf` is as long as a value of this variable.
    unsafe { buf.bytes(bytes.len()) }.map(|into| into.write(&bytes))
}

pub unsafe fn MPI_T_cvar_write(mpi: &Anytime, handle: MPI_T_cvar_handle, buf: Source) -> Result<()> {
    let (index, mut number) = (tools::control(mpi, handle.value)?, [0; 4]);
    let text = match DECLARATIONS[index].shape {
        // SAFETY: the value of a text variable is a C string.
        Shape::Text => unsafe { buf.text() }?.string(),
        shape => {
            // SAFETY: `buf` is as long as a value of this variable.
            unsafe { buf.bytes(number.len()) }?.read(&mut number);
            shape.text(i32::from_ne_bytes(number)).ok_or_else(|| error!(ToolInvalid, "no item has this value"))?
        }
    };
    tools::write_control(mpi, index, &text)
}

fn class_of(nature: Nature) -> i32 {
    match nature {
        Nature::Counter => MPI_T_PVAR_CLASS_COUNTER,
        Nature::Aggregate => MPI_T_PVAR_CLASS_AGGREGATE,
        Nature::Timer => MPI_T_PVAR_CLASS_TIMER,
        Nature::Level => MPI_T_PVAR_CLASS_LEVEL,
    }
}

/// The lengths of queues have MPICH's type.
fn type_of(variable: usize) -> Basic {
    if MEASURES[variable].nature == Nature::Level { Basic::Unsigned } else { Basic::UnsignedLongLong }
}

pub fn MPI_T_pvar_get_num(_: &Anytime, num_pvar: Out<Int>) -> Result<()> {
    num_pvar.give(MEASURES.len() as i32)
}

pub fn MPI_T_pvar_get_index(_: &Anytime, name: Text, var_class: Int, pvar_index: Out<Int>) -> Result<()> {
    pvar_index.give(index_of(MEASURES, |it| it.name == name.string() && class_of(it.nature) == var_class.value)?)
}

pub unsafe fn MPI_T_pvar_get_info(
    _: &Anytime,
    pvar_index: Int,
    name: TextOut,
    name_len: OptionalOut<Int>,
    verbosity: OptionalOut<Int>,
    var_class: OptionalOut<Int>,
    datatype: OptionalOut<MPI_Datatype>,
    enumtype: OptionalOut<MPI_T_enum>,
    desc: TextOut,
    desc_len: OptionalOut<Int>,
    bind: OptionalOut<Int>,
    readonly: OptionalOut<Flag>,
    continuous: OptionalOut<Flag>,
    atomic: OptionalOut<Flag>,
) -> Result<()> {
    let measure = pick(MEASURES, pvar_index)?;
    // SAFETY: each length argument gives the room for its string.
    unsafe {
        describe(measure.name, name, name_len);
        describe(measure.description, desc, desc_len);
    }
    verbosity.offer(MPI_T_VERBOSITY_USER_BASIC);
    var_class.offer(class_of(measure.nature));
    datatype.offer(type_of(pvar_index.value as usize).into());
    enumtype.offer(0);
    bind.offer(MPI_T_BIND_NO_OBJECT);
    let is_level = measure.nature == Nature::Level;
    readonly.offer(is_level.into());
    continuous.offer(is_level.into());
    atomic.offer((!is_level).into());
    Ok(())
}

pub fn MPI_T_pvar_session_create(mpi: &Anytime, pe_session: Out<MPI_T_pvar_session>) -> Result<()> {
    pe_session.give(measures::open_session(mpi))
}

pub fn MPI_T_pvar_session_free(mpi: &Anytime, pe_session: InOut<MPI_T_pvar_session>) -> Result<()> {
    measures::close_session(mpi, pe_session.get().value)?;
    pe_session.give(0)
}

pub fn MPI_T_pvar_handle_alloc(
    mpi: &Anytime,
    pe_session: MPI_T_pvar_session,
    pvar_index: Int,
    _obj_handle: Pointer,
    handle: Out<MPI_T_pvar_handle>,
    count: Out<Int>,
) -> Result<()> {
    handle.set(measures::add(mpi, pe_session.value, pvar_index.below(MEASURES.len(), Class::ToolIndex)?)?);
    count.give(1)
}

pub fn MPI_T_pvar_handle_free(
    mpi: &Anytime,
    pe_session: MPI_T_pvar_session,
    handle: InOut<MPI_T_pvar_handle>,
) -> Result<()> {
    measures::remove(mpi, pe_session.value, handle.get().value)?;
    handle.give(0)
}

/// The handle may be that for all, which skips those that cannot be changed.
fn apply(mpi: &Mpi, session: MPI_T_pvar_session, handle: MPI_T_pvar_handle, change: Change) -> Result<()> {
    if handle.value as usize != MPI_T_PVAR_ALL_HANDLES {
        return measures::change(mpi, session.value, handle.value, change).map(drop);
    }
    measures::change_all(mpi, session.value, change)
}

/// # Safety
/// `buf` has room for one value of the variable's type.
unsafe fn read(
    mpi: &Mpi,
    session: MPI_T_pvar_session,
    handle: MPI_T_pvar_handle,
    buf: Sink,
    change: Change,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let into = unsafe { buf.bytes(type_of(measures::variable_of(mpi, session.value, handle.value)?).size()) }?;
    into.write(&measures::change(mpi, session.value, handle.value, change)?.to_le_bytes()[..into.len()]);
    Ok(())
}

pub fn MPI_T_pvar_start(mpi: &Anytime, pe_session: MPI_T_pvar_session, handle: MPI_T_pvar_handle) -> Result<()> {
    apply(mpi, pe_session, handle, Change::Run(true))
}

pub fn MPI_T_pvar_stop(mpi: &Anytime, pe_session: MPI_T_pvar_session, handle: MPI_T_pvar_handle) -> Result<()> {
    apply(mpi, pe_session, handle, Change::Run(false))
}

pub fn MPI_T_pvar_reset(mpi: &Anytime, pe_session: MPI_T_pvar_session, handle: MPI_T_pvar_handle) -> Result<()> {
    apply(mpi, pe_session, handle, Change::Set(0))
}

pub unsafe fn MPI_T_pvar_read(
    mpi: &Anytime,
    pe_session: MPI_T_pvar_session,
    handle: MPI_T_pvar_handle,
    buf: Sink,
) -> Result<()> {
    // SAFETY: `buf` is as long as a value of this variable.
    unsafe { read(mpi, pe_session, handle, buf, Change::None) }
}

pub unsafe fn MPI_T_pvar_readreset(
    mpi: &Anytime,
    pe_session: MPI_T_pvar_session,
    handle: MPI_T_pvar_handle,
    buf: Sink,
) -> Result<()> {
    // SAFETY: `buf` is as long as a value of this variable.
    unsafe { read(mpi, pe_session, handle, buf, Change::Set(0)) }
}

pub unsafe fn MPI_T_pvar_write(
    mpi: &Anytime,
    pe_session: MPI_T_pvar_session,
    handle: MPI_T_pvar_handle,
    buf: Source,
) -> Result<()> {
    let (len, mut value) = (type_of(measures::variable_of(mpi, pe_session.value, handle.value)?).size(), [0; 8]);
    // SAFETY: `buf` is as long as a value of this variable.
    unsafe { buf.bytes(len) }?.read(&mut value[..len]);
    apply(mpi, pe_session, handle, Change::Set(u64::from_le_bytes(value)))
}
