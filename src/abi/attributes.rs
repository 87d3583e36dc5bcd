//! Attributes and names, of communicators, datatypes and windows.

use super::frame::objects::Labels;
use super::frame::raw::{MPI_Comm_copy_attr_function, MPI_Comm_delete_attr_function, MPI_Type_copy_attr_function};
use super::frame::raw::{
    MPI_Type_delete_attr_function, MPI_Win_copy_attr_function, MPI_Win_delete_attr_function, Proxy,
};
use super::prelude::*;
use crate::rma::OneSided as _;
use crate::runtime;

/// How MPICH's Fortran library says that a value is a C pointer, and not one of Fortran's integers.
const POINTER: i32 = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Comm,
    Type,
    Window,
}

#[derive(Clone, Copy)]
pub struct Keyval {
    holder: Holder,
    copy: Option<Function>,
    delete: Option<Function>,
    state: usize,
    /// The functions of a language binding that call `copy` and `delete`.
    proxies: Option<(Function, Function)>,
    attributes: usize,
    freed: bool,
}

pub struct Attribute {
    key: i32,
    /// C is given its address if Fortran set it.
    value: Box<usize>,
    language: i32,
}

/// In the order in which they were set.
pub type Attributes = Vec<Attribute>;

pub fn labels(cx: &mut Cx, holder: Holder, object: Int) -> Result<&mut Labels> {
    let objects = cx.objects();
    Ok(match holder {
        Holder::Comm => &mut objects.comms.get(object)?.labels,
        Holder::Type => &mut objects.types.get(object)?.labels,
        Holder::Window => &mut objects.windows.get(object)?.labels,
    })
}

fn keyval(cx: &mut Cx, holder: Holder, key: Int) -> Result<&mut Keyval> {
    let found = cx.objects().keyvals.get(key)?;
    ensure!(found.holder == holder, Keyval, "{} was made for another kind of object", key.name);
    Ok(found)
}

/// Changes a key's count of attributes, and forgets it once it is freed and unused.
fn count(cx: &mut Cx, key: i32, change: isize) {
    let keyvals = &mut cx.objects().keyvals;
    let keyval = keyvals.find(key).expect("attributes keep their key");
    keyval.attributes = keyval.attributes.wrapping_add_signed(change);
    if keyval.freed && keyval.attributes == 0 {
        let _ = keyvals.remove(Int { value: key, name: &"" });
    }
}

fn create(
    cx: &mut Cx,
    holder: Holder,
    copy: Option<Function>,
    delete: Option<Function>,
    state: Pointer,
    out: Out<Int>,
) -> Result<()> {
    let state = state.address.expose_provenance();
    out.give(cx.objects().keyvals.insert(Keyval {
        holder,
        copy,
        delete,
        state,
        proxies: None,
        attributes: 0,
        freed: false,
    })?)
}

fn free(cx: &mut Cx, holder: Holder, key: InOut<Int>) -> Result<()> {
    keyval(cx, holder, key.get())?.freed = true;
    count(cx, key.get().value, 0);
    key.give(MPI_KEYVAL_INVALID)
}

fn value_of(cx: &mut Cx, holder: Holder, object: Int, key: i32) -> Result<Option<(usize, i32)>> {
    Ok(labels(cx, holder, object)?.attributes.iter().find(|it| it.key == key).map(|it| (*it.value, it.language)))
}

fn add(cx: &mut Cx, holder: Holder, object: Int, key: i32, value: usize, language: i32) -> Result<()> {
    labels(cx, holder, object)?.attributes.push(Attribute { key, value: Box::new(value), language });
    count(cx, key, 1);
    Ok(())
}

/// The attribute stays if its callback fails.
fn delete(cx: &mut Cx, holder: Holder, object: Int, key: Int) -> Result<()> {
    let Some((value, language)) = value_of(cx, holder, object, key.value)? else {
        return keyval(cx, holder, key).map(drop);
    };
    let Keyval { delete, state, proxies, .. } = *keyval(cx, holder, key)?;
    if let Some(delete) = delete {
        let code = cx.call_out(|| match proxies {
            Some((_, proxy)) => call!(proxy, delete, object.value, key.value, language, value, state),
            None => call!(delete, object.value, key.value, value, state),
        });
        checked(code, "an attribute's delete function")?;
    }
    // The callback may have changed the list, or freed the object.
    let Ok(Labels { attributes, .. }) = labels(cx, holder, object) else { return Ok(()) };
    if let Some(at) = attributes.iter().position(|it| it.key == key.value) {
        attributes.remove(at);
        count(cx, key.value, -1);
    }
    Ok(())
}

/// The newest first.
pub fn delete_all(cx: &mut Cx, holder: Holder, object: Int) -> Result<()> {
    while let Some(value) = labels(cx, holder, object)?.attributes.last().map(|it| it.key) {
        delete(cx, holder, object, Int { value, name: &"keyval" })?;
    }
    Ok(())
}

/// Gives `new` the attributes that the copy functions of `old` ask for.
pub fn copy_all(cx: &mut Cx, holder: Holder, old: Int, new: Int) -> Result<()> {
    let keys: Vec<_> = labels(cx, holder, old)?.attributes.iter().map(|it| it.key).collect();
    for key in keys {
        let Some((value, language)) = value_of(cx, holder, old, key)? else { continue };
        let Keyval { copy: Some(copy), state, proxies, .. } = *cx.objects().keyvals.find(key).expect("in use") else {
            continue;
        };
        let (mut copied, mut flag) = (0usize, 0i32);
        count(cx, key, 1);
        let code = cx.call_out(|| match proxies {
            Some((proxy, _)) => {
                call!(proxy, copy, old.value, key, state, language, value, &raw mut copied, &raw mut flag)
            }
            None => call!(copy, old.value, key, state, value, &raw mut copied, &raw mut flag),
        });
        let result = checked(code, "an attribute's copy function");
        let result = result.and_then(|()| if flag == 0 { Ok(()) } else { add(cx, holder, new, key, copied, language) });
        count(cx, key, -1);
        result?;
    }
    Ok(())
}

fn set(cx: &mut Cx, holder: Holder, object: Int, key: Int, value: Pointer, language: i32) -> Result<()> {
    labels(cx, holder, object)?;
    keyval(cx, holder, key)?;
    count(cx, key.value, 1);
    let result = delete(cx, holder, object, key);
    let result = result.and_then(|()| add(cx, holder, object, key.value, value.address.expose_provenance(), language));
    count(cx, key.value, -1);
    result
}

/// A predefined attribute's value and the address that holds it. The inner `None` is one that is not set.
fn predefined(cx: &mut Cx, holder: Holder, object: Int, key: i32) -> Result<Option<Option<(i64, *mut u8)>>> {
    // Each key is followed by its twin in MPICH's Fortran headers.
    let number = |first: i32| key.wrapping_sub(first) as u32 as usize / 2;
    if holder == Holder::Comm && number(MPI_TAG_UB) < 7 {
        let job = runtime::job();
        let value = match key - (key - MPI_TAG_UB) % 2 {
            MPI_TAG_UB => Some(i32::MAX),
            MPI_HOST => Some(MPI_PROC_NULL),
            MPI_IO => Some(MPI_ANY_SOURCE),
            MPI_WTIME_IS_GLOBAL => Some((job.host_ranks().len() == job.size).into()),
            MPI_UNIVERSE_SIZE => job.universe_size(),
            MPI_LASTUSEDCODE => Some(cx.objects().errors.last_used()),
            _ => job.appnum(),
        };
        let place = &mut cx.objects().environment.facts[number(MPI_TAG_UB)];
        *place = value.unwrap_or(0);
        return Ok(Some(value.map(|value| (value.into(), std::ptr::from_mut(place).cast()))));
    }
    if holder == Holder::Window && number(MPI_WIN_BASE) < 5 {
        let entry = cx.objects().windows.get(object)?;
        let Some(fact) = number(MPI_WIN_BASE).checked_sub(1) else {
            let id = entry.id;
            let base = cx.window(id).own().start();
            return Ok(Some(Some((base.expose_provenance() as i64, base))));
        };
        return Ok(Some(Some((entry.facts[fact], (&raw mut entry.facts[fact]).cast()))));
    }
    Ok(None)
}

fn get(
    cx: &mut Cx,
    holder: Holder,
    object: Int,
    key: Int,
    out: PointerOut,
    flag: Out<Flag>,
    language: i32,
) -> Result<()> {
    labels(cx, holder, object)?;
    let number = |value: usize| std::ptr::with_exposed_provenance_mut(value);
    let found = match predefined(cx, holder, object, key.value)? {
        Some(found) => {
            found.map(
                |(value, place)| if language == POINTER && key.value % 2 == 1 { place } else { number(value as usize) },
            )
        }
        None => {
            keyval(cx, holder, key)?;
            let found = labels(cx, holder, object)?.attributes.iter_mut().find(|it| it.key == key.value);
            found.map(|it| {
                if language == POINTER && it.language != POINTER {
                    (&raw mut *it.value).cast()
                } else {
                    number(*it.value)
                }
            })
        }
    };
    found.inspect(|&value| out.set(value));
    flag.give(found.is_some().into())
}

fn set_name(cx: &mut Cx, holder: Holder, object: Int, Text(mut name): Text) -> Result<()> {
    name.truncate(MPI_MAX_OBJECT_NAME as usize - 1);
    labels(cx, holder, object).map(|labels| labels.name = name.trim_ascii_end().into())
}

fn get_name(cx: &mut Cx, holder: Holder, object: Int, name: TextOut, resultlen: Out<Int>) -> Result<()> {
    let found = match (holder, object.value) {
        (Holder::Comm, MPI_COMM_NULL) => b"MPI_COMM_NULL",
        (Holder::Type, MPI_DATATYPE_NULL) => &b"MPI_DATATYPE_NULL"[..],
        (Holder::Window, MPI_WIN_NULL) => b"MPI_WIN_NULL",
        _ => &labels(cx, holder, object)?.name,
    };
    resultlen.give(name.set(found, MPI_MAX_OBJECT_NAME as usize)?)
}

pub fn MPII_Keyval_set_proxy(cx: &mut Cx, keyval: Int, copy: Callback<Proxy>, delete: Callback<Proxy>) -> Result<()> {
    cx.objects().keyvals.get(keyval).map(|keyval| keyval.proxies = copy.optional().zip(delete.optional()))
}

pub fn MPI_Comm_create_keyval(
    cx: &mut Cx,
    comm_copy_attr_fn: Callback<MPI_Comm_copy_attr_function>,
    comm_delete_attr_fn: Callback<MPI_Comm_delete_attr_function>,
    comm_keyval: Out<Int>,
    extra_state: Pointer,
) -> Result<()> {
    create(cx, Holder::Comm, comm_copy_attr_fn.optional(), comm_delete_attr_fn.optional(), extra_state, comm_keyval)
}

pub fn MPI_Comm_free_keyval(cx: &mut Cx, comm_keyval: InOut<Int>) -> Result<()> {
    free(cx, Holder::Comm, comm_keyval)
}

pub fn MPI_Comm_set_attr(cx: &mut Cx, comm: MPI_Comm, comm_keyval: Int, attribute_val: Pointer) -> Result<()> {
    set(cx, Holder::Comm, comm, comm_keyval, attribute_val, POINTER)
}

pub fn MPII_Comm_set_attr(cx: &mut Cx, comm: MPI_Comm, keyval: Int, value: Pointer, language: Int) -> Result<()> {
    set(cx, Holder::Comm, comm, keyval, value, language.value)
}

pub fn MPI_Comm_get_attr(
    cx: &mut Cx,
    comm: MPI_Comm,
    comm_keyval: Int,
    attribute_val: PointerOut,
    flag: Out<Flag>,
) -> Result<()> {
    get(cx, Holder::Comm, comm, comm_keyval, attribute_val, flag, POINTER)
}

pub fn MPII_Comm_get_attr(
    cx: &mut Cx,
    comm: MPI_Comm,
    keyval: Int,
    value: PointerOut,
    flag: Out<Flag>,
    language: Int,
) -> Result<()> {
    get(cx, Holder::Comm, comm, keyval, value, flag, language.value)
}

pub fn MPI_Comm_delete_attr(cx: &mut Cx, comm: MPI_Comm, comm_keyval: Int) -> Result<()> {
    delete(cx, Holder::Comm, comm, comm_keyval)
}

pub fn MPI_Comm_set_name(cx: &mut Cx, comm: MPI_Comm, comm_name: Text) -> Result<()> {
    set_name(cx, Holder::Comm, comm, comm_name)
}

pub fn MPI_Comm_get_name(cx: &mut Cx, comm: MPI_Comm, comm_name: TextOut, resultlen: Out<Int>) -> Result<()> {
    get_name(cx, Holder::Comm, comm, comm_name, resultlen)
}

pub fn MPI_Type_create_keyval(
    cx: &mut Cx,
    type_copy_attr_fn: Callback<MPI_Type_copy_attr_function>,
    type_delete_attr_fn: Callback<MPI_Type_delete_attr_function>,
    type_keyval: Out<Int>,
    extra_state: Pointer,
) -> Result<()> {
    create(cx, Holder::Type, type_copy_attr_fn.optional(), type_delete_attr_fn.optional(), extra_state, type_keyval)
}

pub fn MPI_Type_free_keyval(cx: &mut Cx, type_keyval: InOut<Int>) -> Result<()> {
    free(cx, Holder::Type, type_keyval)
}

pub fn MPI_Type_set_attr(cx: &mut Cx, datatype: MPI_Datatype, type_keyval: Int, attribute_val: Pointer) -> Result<()> {
    set(cx, Holder::Type, datatype, type_keyval, attribute_val, POINTER)
}

pub fn MPII_Type_set_attr(
    cx: &mut Cx,
    datatype: MPI_Datatype,
    keyval: Int,
    value: Pointer,
    language: Int,
) -> Result<()> {
    set(cx, Holder::Type, datatype, keyval, value, language.value)
}

pub fn MPI_Type_get_attr(
    cx: &mut Cx,
    datatype: MPI_Datatype,
    type_keyval: Int,
    attribute_val: PointerOut,
    flag: Out<Flag>,
) -> Result<()> {
    get(cx, Holder::Type, datatype, type_keyval, attribute_val, flag, POINTER)
}

pub fn MPII_Type_get_attr(
    cx: &mut Cx,
    datatype: MPI_Datatype,
    keyval: Int,
    value: PointerOut,
    flag: Out<Flag>,
    language: Int,
) -> Result<()> {
    get(cx, Holder::Type, datatype, keyval, value, flag, language.value)
}

pub fn MPI_Type_delete_attr(cx: &mut Cx, datatype: MPI_Datatype, type_keyval: Int) -> Result<()> {
    delete(cx, Holder::Type, datatype, type_keyval)
}

pub fn MPI_Type_set_name(cx: &mut Cx, datatype: MPI_Datatype, type_name: Text) -> Result<()> {
    set_name(cx, Holder::Type, datatype, type_name)
}

pub fn MPI_Type_get_name(cx: &mut Cx, datatype: MPI_Datatype, type_name: TextOut, resultlen: Out<Int>) -> Result<()> {
    get_name(cx, Holder::Type, datatype, type_name, resultlen)
}

pub fn MPI_Win_create_keyval(
    cx: &mut Cx,
    win_copy_attr_fn: Callback<MPI_Win_copy_attr_function>,
    win_delete_attr_fn: Callback<MPI_Win_delete_attr_function>,
    win_keyval: Out<Int>,
    extra_state: Pointer,
) -> Result<()> {
    create(cx, Holder::Window, win_copy_attr_fn.optional(), win_delete_attr_fn.optional(), extra_state, win_keyval)
}

pub fn MPI_Win_free_keyval(cx: &mut Cx, win_keyval: InOut<Int>) -> Result<()> {
    free(cx, Holder::Window, win_keyval)
}

pub fn MPI_Win_set_attr(cx: &mut Cx, win: MPI_Win, win_keyval: Int, attribute_val: Pointer) -> Result<()> {
    set(cx, Holder::Window, win, win_keyval, attribute_val, POINTER)
}

pub fn MPII_Win_set_attr(cx: &mut Cx, win: MPI_Win, keyval: Int, value: Pointer, language: Int) -> Result<()> {
    set(cx, Holder::Window, win, keyval, value, language.value)
}

pub fn MPI_Win_get_attr(
    cx: &mut Cx,
    win: MPI_Win,
    win_keyval: Int,
    attribute_val: PointerOut,
    flag: Out<Flag>,
) -> Result<()> {
    get(cx, Holder::Window, win, win_keyval, attribute_val, flag, POINTER)
}

pub fn MPII_Win_get_attr(
    cx: &mut Cx,
    win: MPI_Win,
    keyval: Int,
    value: PointerOut,
    flag: Out<Flag>,
    language: Int,
) -> Result<()> {
    get(cx, Holder::Window, win, keyval, value, flag, language.value)
}

pub fn MPI_Win_delete_attr(cx: &mut Cx, win: MPI_Win, win_keyval: Int) -> Result<()> {
    delete(cx, Holder::Window, win, win_keyval)
}

pub fn MPI_Win_set_name(cx: &mut Cx, win: MPI_Win, win_name: Text) -> Result<()> {
    set_name(cx, Holder::Window, win, win_name)
}

pub fn MPI_Win_get_name(cx: &mut Cx, win: MPI_Win, win_name: TextOut, resultlen: Out<Int>) -> Result<()> {
    get_name(cx, Holder::Window, win, win_name, resultlen)
}
