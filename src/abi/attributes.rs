//! Attributes and names, of communicators, datatypes and windows.

use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::sync::OnceCell;

use super::frame::raw::{MPI_Comm_copy_attr_function, MPI_Comm_delete_attr_function, MPI_Type_copy_attr_function};
use super::frame::raw::{
    MPI_Type_delete_attr_function, MPI_Win_copy_attr_function, MPI_Win_delete_attr_function, Proxy,
};
use super::prelude::*;
use underway::chapters::attributes;
use underway::objects::{AttributeValue, Holder, KeyFunctions};
use underway::rma::Flavor;

/// How MPICH's Fortran library says that a value is a C pointer, and not one of Fortran's integers.
const POINTER: i32 = 0;

struct KeyCalls {
    copy: Option<Function>,
    delete: Option<Function>,
    state: usize,
    /// The functions of a language binding that call `copy` and `delete`. They take the handle's number.
    proxies: OnceCell<(Function, Function)>,
}

impl KeyFunctions for KeyCalls {
    fn copy(
        &self,
        owner: Owner,
        key: KeyHandle,
        AttributeValue { word, language }: AttributeValue,
    ) -> Result<Option<usize>> {
        let (Some(copy), (object, number), key) = (self.copy, encode_owner(owner), key.encode()) else {
            return Ok(None);
        };
        if copy.is_dup_sentinel() {
            return Ok(Some(word));
        }
        let (mut copied, mut flag) = (0usize, 0i32);
        // SAFETY: these are the arguments of a copy function or of its proxy, and the places are our locals.
        let code = unsafe {
            match self.proxies.get() {
                Some((proxy, _)) => {
                    call!(proxy, copy, number, key, self.state, language, word, &raw mut copied, &raw mut flag)
                }
                None => call!(copy, object, key, self.state, word, &raw mut copied, &raw mut flag),
            }
        };
        checked(code, "an attribute's copy function").map(|()| (flag != 0).then_some(copied))
    }

    fn delete(&self, owner: Owner, key: KeyHandle, AttributeValue { word, language }: AttributeValue) -> Result<()> {
        let (Some(delete), (object, number), key) = (self.delete, encode_owner(owner), key.encode()) else {
            return Ok(());
        };
        // SAFETY: these are the arguments of a delete function or of its proxy.
        let code = unsafe {
            match self.proxies.get() {
                Some((_, proxy)) => call!(proxy, delete, number, key, language, word, self.state),
                None => call!(delete, object, key, word, self.state),
            }
        };
        checked(code, "an attribute's delete function")
    }
}

/// The predefined copy function, for an ABI that exports one.
///
/// # Safety
/// `copy` and `flag` point to places for a pointer and an `int`.
#[allow(dead_code, reason = "the standard ABI has a sentinel")]
pub unsafe fn duplicate(value: usize, copy: *mut usize, flag: *mut i32) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { (*copy, *flag) = (value, 1) };
    MPI_SUCCESS
}

/// # Safety
/// The functions take `state`, for as long as they may be called.
unsafe fn create(
    mpi: &Mpi,
    holder: Holder,
    copy: Option<Function>,
    delete: Option<Function>,
    state: Pointer,
    out: Out<Keyval>,
) -> Result<()> {
    let calls = KeyCalls { copy, delete, state: state.address.expose_provenance(), proxies: OnceCell::new() };
    out.give(attributes::create_key(mpi, holder, Arc::new(calls))?)
}

fn free(mpi: &Mpi, holder: Holder, key: InOut<Keyval>) -> Result<()> {
    attributes::free_key(mpi, holder, key.get())?;
    key.give(Handle::NULL)
}

/// # Safety
/// The functions of `key` take `value`.
unsafe fn set(mpi: &Mpi, owner: Owner, key: Keyval, value: Pointer, language: i32) -> Result<()> {
    attributes::set(mpi, owner, key, AttributeValue { word: value.address.expose_provenance(), language })
}

const JOB_KEYS: [i32; 8] =
    [MPI_TAG_UB, MPI_HOST, MPI_IO, MPI_WTIME_IS_GLOBAL, MPI_UNIVERSE_SIZE, MPI_LASTUSEDCODE, MPI_APPNUM, MPIX_FT];
const WINDOW_KEYS: [i32; 5] = [MPI_WIN_BASE, MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR, MPI_WIN_MODEL];

/// The value of the attribute that has this place in [`JOB_KEYS`], and an address that holds it.
fn of_job(mpi: &Mpi, number: usize) -> Option<(i64, *mut u8)> {
    static PLACES: [AtomicI32; JOB_KEYS.len()] = [const { AtomicI32::new(0) }; _];
    let job = &mpi.setup().job;
    let value = match JOB_KEYS[number] {
        MPI_TAG_UB => i32::MAX,
        MPI_HOST => MPI_PROC_NULL,
        MPI_IO => MPI_ANY_SOURCE,
        MPI_WTIME_IS_GLOBAL => (job.host_ranks().len() == job.size).into(),
        MPI_UNIVERSE_SIZE => underway::chapters::processes::universe_size(mpi) as i32,
        MPI_LASTUSEDCODE => MPI_ERR_LASTCODE + mpi.objects().codes.last_class() as i32,
        MPIX_FT => mpi.setup().settings.tolerates_faults.into(),
        _ => job.appnum()?,
    };
    PLACES[number].store(value, Relaxed);
    Some((value.into(), PLACES[number].as_ptr().cast()))
}

/// A window's predefined attribute: its value for Fortran, and the pointer that C gets.
fn of_window(mpi: &Mpi, win: WindowHandle, number: usize) -> Result<(i64, *mut u8)> {
    let constant = |value: &'static i32| (i64::from(*value), std::ptr::from_ref(value).cast_mut().cast());
    let mut objects = mpi.objects();
    let entry = objects.windows.get(win)?;
    Ok(match (WINDOW_KEYS[number], entry.flavor) {
        (MPI_WIN_BASE, _) => (entry.own.start().expose_provenance() as i64, entry.own.start()),
        (MPI_WIN_SIZE | MPI_WIN_DISP_UNIT, _) => {
            (entry.measures[number - 1], (&raw mut entry.measures[number - 1]).cast())
        }
        (MPI_WIN_MODEL, _) => constant(&MPI_WIN_UNIFIED),
        (_, Flavor::Create) => constant(&MPI_WIN_FLAVOR_CREATE),
        (_, Flavor::Allocate) => constant(&MPI_WIN_FLAVOR_ALLOCATE),
        (_, Flavor::Dynamic) => constant(&MPI_WIN_FLAVOR_DYNAMIC),
        (_, Flavor::Shared) => constant(&MPI_WIN_FLAVOR_SHARED),
    })
}

fn get(mpi: &Mpi, owner: Owner, key: Keyval, out: PointerOut, flag: Out<Flag>, language: i32) -> Result<()> {
    let as_pointer = std::ptr::with_exposed_provenance_mut;
    // In MPICH's Fortran headers, a predefined key is the even number after C's.
    let is_twin = KEYS_HAVE_FORTRAN_TWINS && key.raw % 2 == 0;
    let among = |keys: &[i32]| keys.iter().position(|&known| known + i32::from(is_twin) == key.raw);
    let predefined = |(value, place)| if language == POINTER && !is_twin { place } else { as_pointer(value as usize) };
    let found = match (owner, among(&JOB_KEYS), among(&WINDOW_KEYS)) {
        (Owner::Comm(_), Some(number), _) => of_job(mpi, number).map(predefined),
        (Owner::Window(win), _, Some(number)) => Some(predefined(of_window(mpi, win, number)?)),
        _ => attributes::get(mpi, owner, key)?.map(|(value, place)| {
            if language == POINTER && value.language != POINTER { place.cast() } else { as_pointer(value.word) }
        }),
    };
    if let Some(value) = found {
        out.set(value);
    }
    flag.give(found.is_some().into())
}

fn set_name(mpi: &Mpi, owner: Owner, Text(mut name): Text) -> Result<()> {
    name.truncate(MPI_MAX_OBJECT_NAME as usize - 1);
    mpi.objects().labels(owner).map(|labels| labels.name = name.trim_ascii_end().into())
}

/// # Safety
/// `name` has room for `MPI_MAX_OBJECT_NAME` bytes.
unsafe fn get_name(mpi: &Mpi, object: impl Owning, name: TextOut, resultlen: Out<Int>) -> Result<()> {
    let found = match object.unchecked() {
        Owner::Comm(comm) if comm == Handle::NULL => b"MPI_COMM_NULL".into(),
        Owner::Datatype(datatype) if datatype == Handle::NULL => b"MPI_DATATYPE_NULL".into(),
        Owner::Window(win) if win == Handle::NULL => b"MPI_WIN_NULL".into(),
        _ => object.owner(mpi).and_then(|owner| Ok(mpi.objects().labels(owner)?.name.clone()))?,
    };
    // SAFETY: the caller's promise.
    resultlen.give(unsafe { name.set(found, MPI_MAX_OBJECT_NAME as usize) }?)
}

pub fn MPII_Keyval_set_proxy(mpi: &Mpi, keyval: Keyval, copy: Callback<Proxy>, delete: Callback<Proxy>) -> Result<()> {
    let functions: Arc<dyn std::any::Any> = mpi.objects().keys.get(keyval)?.functions.clone();
    let calls: &KeyCalls = functions.downcast_ref().expect("made here");
    if let Some(proxies) = copy.optional().zip(delete.optional()) {
        _ = calls.proxies.set(proxies);
    }
    Ok(())
}

pub unsafe fn MPI_Comm_create_keyval(
    mpi: &Mpi,
    comm_copy_attr_fn: Callback<MPI_Comm_copy_attr_function>,
    comm_delete_attr_fn: Callback<MPI_Comm_delete_attr_function>,
    comm_keyval: Out<Keyval>,
    extra_state: Pointer,
) -> Result<()> {
    // SAFETY: the program has passed these functions together with their state.
    unsafe {
        create(
            mpi,
            Holder::Comm,
            comm_copy_attr_fn.optional(),
            comm_delete_attr_fn.optional(),
            extra_state,
            comm_keyval,
        )
    }
}

pub fn MPI_Comm_free_keyval(mpi: &Mpi, comm_keyval: InOut<Keyval>) -> Result<()> {
    free(mpi, Holder::Comm, comm_keyval)
}

pub unsafe fn MPI_Comm_set_attr(mpi: &Mpi, comm: MPI_Comm, comm_keyval: Keyval, attribute_val: Pointer) -> Result<()> {
    // SAFETY: the program has passed the value for this key.
    unsafe { set(mpi, comm.owner(mpi)?, comm_keyval, attribute_val, POINTER) }
}

pub unsafe fn MPII_Comm_set_attr(
    mpi: &Mpi,
    comm: MPI_Comm,
    keyval: Keyval,
    value: Pointer,
    language: Int,
) -> Result<()> {
    // SAFETY: the program has passed the value for this key.
    unsafe { set(mpi, comm.owner(mpi)?, keyval, value, language.value) }
}

pub fn MPI_Comm_get_attr(
    mpi: &Mpi,
    comm: MPI_Comm,
    comm_keyval: Keyval,
    attribute_val: PointerOut,
    flag: Out<Flag>,
) -> Result<()> {
    get(mpi, comm.owner(mpi)?, comm_keyval, attribute_val, flag, POINTER)
}

pub fn MPII_Comm_get_attr(
    mpi: &Mpi,
    comm: MPI_Comm,
    keyval: Keyval,
    value: PointerOut,
    flag: Out<Flag>,
    language: Int,
) -> Result<()> {
    get(mpi, comm.owner(mpi)?, keyval, value, flag, language.value)
}

pub fn MPI_Comm_delete_attr(mpi: &Mpi, comm: MPI_Comm, comm_keyval: Keyval) -> Result<()> {
    attributes::delete(mpi, comm.owner(mpi)?, comm_keyval)
}

pub fn MPI_Comm_set_name(mpi: &Mpi, comm: MPI_Comm, comm_name: Text) -> Result<()> {
    let owner = comm.owner(mpi)?;
    underway::chapters::communicators::tell_trace(mpi, comm.handle(), &comm_name.0)?;
    set_name(mpi, owner, comm_name)
}

pub unsafe fn MPI_Comm_get_name(mpi: &Mpi, comm: MPI_Comm, comm_name: TextOut, resultlen: Out<Int>) -> Result<()> {
    // SAFETY: the standard requires room for `MPI_MAX_OBJECT_NAME` bytes.
    unsafe { get_name(mpi, comm, comm_name, resultlen) }
}

pub unsafe fn MPI_Type_create_keyval(
    mpi: &Mpi,
    type_copy_attr_fn: Callback<MPI_Type_copy_attr_function>,
    type_delete_attr_fn: Callback<MPI_Type_delete_attr_function>,
    type_keyval: Out<Keyval>,
    extra_state: Pointer,
) -> Result<()> {
    // SAFETY: the program has passed these functions together with their state.
    unsafe {
        create(
            mpi,
            Holder::Datatype,
            type_copy_attr_fn.optional(),
            type_delete_attr_fn.optional(),
            extra_state,
            type_keyval,
        )
    }
}

pub fn MPI_Type_free_keyval(mpi: &Mpi, type_keyval: InOut<Keyval>) -> Result<()> {
    free(mpi, Holder::Datatype, type_keyval)
}

pub unsafe fn MPI_Type_set_attr(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    type_keyval: Keyval,
    attribute_val: Pointer,
) -> Result<()> {
    // SAFETY: the program has passed the value for this key.
    unsafe { set(mpi, datatype.owner(mpi)?, type_keyval, attribute_val, POINTER) }
}

pub unsafe fn MPII_Type_set_attr(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    keyval: Keyval,
    value: Pointer,
    language: Int,
) -> Result<()> {
    // SAFETY: the program has passed the value for this key.
    unsafe { set(mpi, datatype.owner(mpi)?, keyval, value, language.value) }
}

pub fn MPI_Type_get_attr(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    type_keyval: Keyval,
    attribute_val: PointerOut,
    flag: Out<Flag>,
) -> Result<()> {
    get(mpi, datatype.owner(mpi)?, type_keyval, attribute_val, flag, POINTER)
}

pub fn MPII_Type_get_attr(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    keyval: Keyval,
    value: PointerOut,
    flag: Out<Flag>,
    language: Int,
) -> Result<()> {
    get(mpi, datatype.owner(mpi)?, keyval, value, flag, language.value)
}

pub fn MPI_Type_delete_attr(mpi: &Mpi, datatype: MPI_Datatype, type_keyval: Keyval) -> Result<()> {
    attributes::delete(mpi, datatype.owner(mpi)?, type_keyval)
}

pub fn MPI_Type_set_name(mpi: &Mpi, datatype: MPI_Datatype, type_name: Text) -> Result<()> {
    set_name(mpi, datatype.owner(mpi)?, type_name)
}

pub unsafe fn MPI_Type_get_name(
    mpi: &Mpi,
    datatype: MPI_Datatype,
    type_name: TextOut,
    resultlen: Out<Int>,
) -> Result<()> {
    // SAFETY: the standard requires room for `MPI_MAX_OBJECT_NAME` bytes.
    unsafe { get_name(mpi, datatype, type_name, resultlen) }
}

pub unsafe fn MPI_Win_create_keyval(
    mpi: &Mpi,
    win_copy_attr_fn: Callback<MPI_Win_copy_attr_function>,
    win_delete_attr_fn: Callback<MPI_Win_delete_attr_function>,
    win_keyval: Out<Keyval>,
    extra_state: Pointer,
) -> Result<()> {
    // SAFETY: the program has passed these functions together with their state.
    unsafe {
        create(mpi, Holder::Window, win_copy_attr_fn.optional(), win_delete_attr_fn.optional(), extra_state, win_keyval)
    }
}

pub fn MPI_Win_free_keyval(mpi: &Mpi, win_keyval: InOut<Keyval>) -> Result<()> {
    free(mpi, Holder::Window, win_keyval)
}

pub unsafe fn MPI_Win_set_attr(mpi: &Mpi, win: MPI_Win, win_keyval: Keyval, attribute_val: Pointer) -> Result<()> {
    // SAFETY: the program has passed the value for this key.
    unsafe { set(mpi, win.owner(mpi)?, win_keyval, attribute_val, POINTER) }
}

pub unsafe fn MPII_Win_set_attr(mpi: &Mpi, win: MPI_Win, keyval: Keyval, value: Pointer, language: Int) -> Result<()> {
    // SAFETY: the program has passed the value for this key.
    unsafe { set(mpi, win.owner(mpi)?, keyval, value, language.value) }
}

pub fn MPI_Win_get_attr(
    mpi: &Mpi,
    win: MPI_Win,
    win_keyval: Keyval,
    attribute_val: PointerOut,
    flag: Out<Flag>,
) -> Result<()> {
    get(mpi, win.owner(mpi)?, win_keyval, attribute_val, flag, POINTER)
}

pub fn MPII_Win_get_attr(
    mpi: &Mpi,
    win: MPI_Win,
    keyval: Keyval,
    value: PointerOut,
    flag: Out<Flag>,
    language: Int,
) -> Result<()> {
    get(mpi, win.owner(mpi)?, keyval, value, flag, language.value)
}

pub fn MPI_Win_delete_attr(mpi: &Mpi, win: MPI_Win, win_keyval: Keyval) -> Result<()> {
    attributes::delete(mpi, win.owner(mpi)?, win_keyval)
}

pub fn MPI_Win_set_name(mpi: &Mpi, win: MPI_Win, win_name: Text) -> Result<()> {
    set_name(mpi, win.owner(mpi)?, win_name)
}

pub unsafe fn MPI_Win_get_name(mpi: &Mpi, win: MPI_Win, win_name: TextOut, resultlen: Out<Int>) -> Result<()> {
    // SAFETY: the standard requires room for `MPI_MAX_OBJECT_NAME` bytes.
    unsafe { get_name(mpi, win, win_name, resultlen) }
}
