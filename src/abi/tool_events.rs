//! Events for tools. Their callbacks run at the end of an MPI call, on its thread, and so may do anything.

#![allow(non_camel_case_types)]

use std::ops::Range;
use std::sync::Arc;

use super::frame::raw::{MPI_T_event_cb_function, MPI_T_event_dropped_cb_function, MPI_T_event_free_cb_function};
use super::prelude::*;
use super::tools::{ELEMENTS, MPI_T_enum, describe, index_of, pick};
use underway::chapters::tools::{self, EVENTS};
use underway::model::{Basic, Info};
use underway::objects::tools::{OnEvent, OnLoss};
use underway::os;
use underway::progress::Event;

type MPI_T_event_registration = Large;
type MPI_T_cb_safety = Int;
type MPI_T_source_order = Int;
/// It points to a record of the elements, and then the time.
type MPI_T_event_instance = Pointer;

/// The type and place of the source, the tag and the length.
const LAYOUT: [(Basic, usize); 3] = [(Basic::Int, 0), (Basic::Int, 4), (Basic::Count, 8)];
const TIME: Range<usize> = 16..24;

const SAFETIES: [i32; 4] = [
    MPI_T_CB_REQUIRE_NONE,
    MPI_T_CB_REQUIRE_MPI_RESTRICTED,
    MPI_T_CB_REQUIRE_THREAD_SAFE,
    MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
];

fn record(Event { source, tag, len, time, .. }: Event) -> Vec<u8> {
    [&source.to_ne_bytes()[..], &tag.to_ne_bytes(), &len.to_ne_bytes(), &(time.as_nanos() as u64).to_ne_bytes()]
        .concat()
}

fn level_of(cb_safety: MPI_T_cb_safety) -> Result<usize> {
    let found = SAFETIES.iter().position(|&known| known == cb_safety.value);
    found.ok_or_else(|| cb_safety.invalid(Class::ToolInvalid, "one of the MPI_T_CB_REQUIRE constants"))
}

/// No hint is in use.
fn offer_hints(mpi: &Mpi, info: OptionalOut<MPI_Info>) -> Result<()> {
    if info.is_null() { Ok(()) } else { mpi.add_info(Info::new()).map(|handle| info.offer(handle)) }
}

fn ensure_registered(mpi: &Mpi, event_registration: MPI_T_event_registration) -> Result<()> {
    tools::with_registration(mpi, event_registration.value, |_| ())
}

pub fn MPI_T_source_get_num(_: &Anytime, num_sources: Out<Int>) -> Result<()> {
    num_sources.give(1)
}

pub unsafe fn MPI_T_source_get_info(
    mpi: &Anytime,
    source_index: Int,
    name: TextOut,
    name_len: OptionalOut<Int>,
    desc: TextOut,
    desc_len: OptionalOut<Int>,
    ordering: OptionalOut<MPI_T_source_order>,
    ticks_per_second: OptionalOut<Large>,
    max_ticks: OptionalOut<Large>,
    info: OptionalOut<MPI_Info>,
) -> Result<()> {
    source_index.below(1, Class::ToolIndex)?;
    // SAFETY: each length argument gives the room for its string.
    unsafe {
        describe("clock", name, name_len);
        describe("The clock of MPI_Wtime.", desc, desc_len);
    }
    // Several threads may deliver events at once.
    ordering.offer(MPI_T_SOURCE_UNORDERED);
    ticks_per_second.offer(1_000_000_000);
    max_ticks.offer(i64::MAX);
    offer_hints(mpi, info)
}

pub fn MPI_T_source_get_timestamp(_: &Anytime, source_index: Int, timestamp: Out<Large>) -> Result<()> {
    source_index.below(1, Class::ToolIndex)?;
    timestamp.give(os::now().as_nanos() as i64)
}

pub fn MPI_T_event_get_num(_: &Anytime, num_events: Out<Int>) -> Result<()> {
    num_events.give(EVENTS.len() as i32)
}

pub fn MPI_T_event_get_index(_: &Anytime, name: Text, event_index: Out<Int>) -> Result<()> {
    event_index.give(index_of(&EVENTS, |it| it.1 == name.string())?)
}

pub unsafe fn MPI_T_event_get_info(
    mpi: &Anytime,
    event_index: Int,
    name: TextOut,
    name_len: OptionalOut<Int>,
    verbosity: OptionalOut<Int>,
    array_of_datatypes: ListOut<MPI_Datatype>,
    array_of_displacements: ListOut<Aint>,
    num_elements: OptionalOut<Int>,
    enumtype: OptionalOut<MPI_T_enum>,
    info: OptionalOut<MPI_Info>,
    desc: TextOut,
    desc_len: OptionalOut<Int>,
    bind: OptionalOut<Int>,
) -> Result<()> {
    let (_, own, description) = pick(&EVENTS, event_index)?;
    // SAFETY: each length argument gives the room for its string.
    unsafe {
        describe(own, name, name_len);
        describe(description, desc, desc_len);
    }
    verbosity.offer(MPI_T_VERBOSITY_USER_BASIC);
    let room = |address| if address == 0 { 0 } else { num_elements.get().map_or(0, |room| room.max(0) as usize) };
    // SAFETY: `array_of_datatypes` and `array_of_displacements` are as long as the call's arguments say.
    unsafe {
        array_of_datatypes.write(room(array_of_datatypes.address()), LAYOUT.map(|it| it.0.into()))?;
        array_of_displacements.write(room(array_of_displacements.address()), LAYOUT.map(|it| it.1 as i64))?;
    }
    num_elements.offer(LAYOUT.len() as i32);
    enumtype.offer(ELEMENTS);
    bind.offer(MPI_T_BIND_NO_OBJECT);
    offer_hints(mpi, info)
}

pub fn MPI_T_event_handle_alloc(
    mpi: &Anytime,
    event_index: Int,
    _obj_handle: Pointer,
    info: MPI_Info,
    event_registration: Out<MPI_T_event_registration>,
) -> Result<()> {
    mpi.hints(info)?;
    event_registration.give(tools::register(mpi, pick(&EVENTS, event_index)?.0))
}

pub fn MPI_T_event_handle_set_info(
    mpi: &Anytime,
    event_registration: MPI_T_event_registration,
    info: MPI_Info,
) -> Result<()> {
    ensure_registered(mpi, event_registration).and(mpi.hints(info)).map(drop)
}

pub fn MPI_T_event_handle_get_info(
    mpi: &Anytime,
    event_registration: MPI_T_event_registration,
    info_used: Out<MPI_Info>,
) -> Result<()> {
    ensure_registered(mpi, event_registration)?;
    info_used.give(mpi.add_info(Info::new())?)
}

pub unsafe fn MPI_T_event_register_callback(
    mpi: &Anytime,
    event_registration: MPI_T_event_registration,
    cb_safety: MPI_T_cb_safety,
    info: MPI_Info,
    user_data: Pointer,
    event_cb_function: Callback<MPI_T_event_cb_function>,
) -> Result<()> {
    let (level, state) = (mpi.hints(info).and(level_of(cb_safety))?, user_data.address.expose_provenance());
    let callback = event_cb_function.optional().map(|function| {
        Arc::new(move |serial: i64, event| {
            // SAFETY: these are an event callback's arguments, and the record lasts for the statement.
            _ = unsafe { call!(function, record(event).as_mut_ptr(), serial, MPI_T_CB_REQUIRE_NONE, state) }
        }) as OnEvent
    });
    tools::with_registration(mpi, event_registration.value, |it| {
        it.callbacks[level] = callback;
        it.state = state;
    })
}

pub fn MPI_T_event_callback_set_info(
    mpi: &Anytime,
    event_registration: MPI_T_event_registration,
    cb_safety: MPI_T_cb_safety,
    info: MPI_Info,
) -> Result<()> {
    level_of(cb_safety)?;
    MPI_T_event_handle_set_info(mpi, event_registration, info)
}

pub fn MPI_T_event_callback_get_info(
    mpi: &Anytime,
    event_registration: MPI_T_event_registration,
    cb_safety: MPI_T_cb_safety,
    info_used: Out<MPI_Info>,
) -> Result<()> {
    level_of(cb_safety)?;
    MPI_T_event_handle_get_info(mpi, event_registration, info_used)
}

pub fn MPI_T_event_set_dropped_handler(
    mpi: &Anytime,
    event_registration: MPI_T_event_registration,
    dropped_cb_function: Callback<MPI_T_event_dropped_cb_function>,
) -> Result<()> {
    let on_loss = dropped_cb_function.optional().map(|function| {
        Arc::new(move |serial: i64, count: usize, state: usize| {
            // SAFETY: these are the arguments of a callback for dropped events.
            _ = unsafe { call!(function, count, serial, 0, MPI_T_CB_REQUIRE_NONE, state) }
        }) as OnLoss
    });
    tools::with_registration(mpi, event_registration.value, |it| it.on_loss = on_loss)
}

pub unsafe fn MPI_T_event_handle_free(
    mpi: &Anytime,
    event_registration: MPI_T_event_registration,
    user_data: Pointer,
    free_cb_function: Callback<MPI_T_event_free_cb_function>,
) -> Result<()> {
    let (serial, function, state) =
        (event_registration.value, free_cb_function.optional(), user_data.address.expose_provenance());
    tools::unregister(mpi, serial, move || {
        if let Some(function) = function {
            // SAFETY: these are the arguments of a callback for a freed registration.
            unsafe { call!(function, serial, MPI_T_CB_REQUIRE_NONE, state) };
        }
    })
}

/// # Safety
/// `event_instance` is null, or was passed to an event callback that is still running.
unsafe fn bytes_of(event_instance: &MPI_T_event_instance, range: Range<usize>) -> Result<os::Region<'_>> {
    // SAFETY: the caller's promise.
    let whole =
        unsafe { event_instance.bytes(TIME.end) }.map_err(|_| error!(ToolHandle, "the event is a null pointer"))?;
    Ok(whole.part(range.start, range.len()))
}

pub unsafe fn MPI_T_event_read(
    _: &Anytime,
    event_instance: MPI_T_event_instance,
    element_index: Int,
    buffer: Sink,
) -> Result<()> {
    let &(basic, at) = pick(&LAYOUT, element_index)?;
    // SAFETY: the event's callback is running, and `buffer` has room for the element.
    unsafe { buffer.bytes(basic.size()) }?.copy_from(unsafe { bytes_of(&event_instance, at..at + basic.size()) }?);
    Ok(())
}

pub unsafe fn MPI_T_event_copy(_: &Anytime, event_instance: MPI_T_event_instance, buffer: Sink) -> Result<()> {
    // SAFETY: the event's callback is running, and `buffer` has room for all its elements.
    unsafe { buffer.bytes(TIME.start) }?.copy_from(unsafe { bytes_of(&event_instance, 0..TIME.start) }?);
    Ok(())
}

pub unsafe fn MPI_T_event_get_timestamp(
    _: &Anytime,
    event_instance: MPI_T_event_instance,
    event_timestamp: Out<Large>,
) -> Result<()> {
    // SAFETY: the standard allows this call only while the event's callback runs.
    event_timestamp.give(unsafe { bytes_of(&event_instance, TIME) }?.to_words()[0] as i64)
}

pub unsafe fn MPI_T_event_get_source(
    _: &Anytime,
    event_instance: MPI_T_event_instance,
    source_index: Out<Int>,
) -> Result<()> {
    // SAFETY: the standard allows this call only while the event's callback runs.
    unsafe { bytes_of(&event_instance, TIME) }?;
    source_index.give(0)
}
