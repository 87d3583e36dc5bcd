//! Info objects.

use std::os::unix::ffi::OsStringExt;

use super::prelude::*;
use crate::model::Info;
use crate::runtime::{self, Phase};

/// The kinds of memory that every call accepts.
pub const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");

fn environment() -> Info {
    let (mut info, mut words) = (Info::new(), std::env::args_os().map(|word| word.into_vec()));
    let size = if runtime::phase() == Phase::Before {
        std::env::var("PMI_SIZE").ok()
    } else {
        Some(runtime::job().size.to_string())
    };
    let folder = std::env::current_dir().ok().map(|folder| folder.into_os_string().into_vec());
    let facts = [
        ("command", words.next()),
        ("argv", Some(words.collect::<Vec<_>>().join(&b' '))),
        ("maxprocs", Some(size.unwrap_or("1".into()).into())),
        ("host", Some(crate::os::host_name().into())),
        ("arch", Some(std::env::consts::ARCH.into())),
        ("wdir", folder),
        (MEMORY_KINDS.0, Some(MEMORY_KINDS.1.into())),
    ];
    for (key, value) in facts {
        if let Some(value) = value.filter(|value| (1..=MPI_MAX_INFO_VAL as usize).contains(&value.len())) {
            info.set(key, value);
        }
    }
    info
}

pub fn find(cx: &mut Cx, info: MPI_Info) -> Result<&mut Info> {
    let infos = &mut cx.objects().infos;
    if info.value == MPI_INFO_ENV && infos.find(MPI_INFO_ENV).is_none() {
        infos.predefine(MPI_INFO_ENV, environment());
    }
    infos.get(info)
}

/// Replaces the values of `hints` by those that `wishes` has for the same keys.
pub fn update(hints: &mut Info, wishes: &Info) {
    for (key, value) in wishes.iter() {
        let Some(key) = str::from_utf8(key).ok().filter(|&key| key != MEMORY_KINDS.0) else { continue };
        match (hints.flag(key), wishes.flag(key)) {
            (Some(_), Some(flag)) => hints.set(key, flag.to_string()),
            (None, _) if hints.get(key).is_some() => hints.set(key, value.trim_ascii()),
            _ => {}
        }
    }
}

fn key_of(key: &Text) -> Result<&[u8]> {
    let len = key.0.len();
    ensure!(
        (1..=MPI_MAX_INFO_KEY as usize).contains(&len),
        InfoKey,
        "a key has 1 to {MPI_MAX_INFO_KEY} characters, not {len}"
    );
    Ok(&key.0)
}

/// The key's value. Whether there is one goes to `flag`.
fn lookup(cx: &mut Cx, info: MPI_Info, key: &Text, flag: Out<Flag>) -> Result<Option<Vec<u8>>> {
    let value = find(cx, info)?.bytes(key_of(key)?).map(Vec::from);
    flag.set(value.is_some().into());
    Ok(value)
}

pub fn MPI_Info_create(cx: &mut Anytime, info: Out<MPI_Info>) -> Result<()> {
    info.give(cx.objects().infos.insert(Info::new())?)
}

pub fn MPI_Info_create_env(cx: &mut Anytime, _argc: Int, _argv: Words, info: Out<MPI_Info>) -> Result<()> {
    info.give(cx.objects().infos.insert(environment())?)
}

pub fn MPI_Info_dup(cx: &mut Anytime, info: MPI_Info, newinfo: Out<MPI_Info>) -> Result<()> {
    let copy = find(cx, info)?.clone();
    newinfo.give(cx.objects().infos.insert(copy)?)
}

pub fn MPI_Info_free(cx: &mut Anytime, info: InOut<MPI_Info>) -> Result<()> {
    cx.objects().infos.remove(info.get())?;
    info.give(MPI_INFO_NULL)
}

pub fn MPI_Info_set(cx: &mut Anytime, info: MPI_Info, key: Text, value: Text) -> Result<()> {
    let (info, key, len) = (find(cx, info)?, key_of(&key)?, value.0.len());
    ensure!(
        len <= MPI_MAX_INFO_VAL as usize,
        InfoValue,
        "a value has at most {MPI_MAX_INFO_VAL} characters, not {len}"
    );
    info.set_bytes(key, value.0);
    Ok(())
}

pub fn MPI_Info_delete(cx: &mut Anytime, info: MPI_Info, key: Text) -> Result<()> {
    let removed = find(cx, info)?.remove(key_of(&key)?);
    removed.map(drop).ok_or_else(|| error!(InfoNokey, "the info object has no key `{}`", key.string()))
}

pub fn MPI_Info_get(
    cx: &mut Anytime,
    info: MPI_Info,
    key: Text,
    valuelen: Int,
    value: TextOut,
    flag: Out<Flag>,
) -> Result<()> {
    let room = valuelen.natural(Class::Arg)? + 1;
    lookup(cx, info, &key, flag)?.map_or(Ok(()), |found| value.set(found, room).map(drop))
}

pub fn MPI_Info_get_string(
    cx: &mut Anytime,
    info: MPI_Info,
    key: Text,
    buflen: InOut<Int>,
    value: TextOut,
    flag: Out<Flag>,
) -> Result<()> {
    let room = buflen.get().natural(Class::Arg)?;
    let Some(found) = lookup(cx, info, &key, flag)? else { return Ok(()) };
    value.set(&found, room)?;
    buflen.give(found.len() as i32 + 1)
}

pub fn MPI_Info_get_valuelen(
    cx: &mut Anytime,
    info: MPI_Info,
    key: Text,
    valuelen: Out<Int>,
    flag: Out<Flag>,
) -> Result<()> {
    lookup(cx, info, &key, flag)?.map_or(Ok(()), |found| valuelen.give(found.len() as i32))
}

pub fn MPI_Info_get_nkeys(cx: &mut Anytime, info: MPI_Info, nkeys: Out<Int>) -> Result<()> {
    nkeys.give(find(cx, info)?.len() as i32)
}

pub fn MPI_Info_get_nthkey(cx: &mut Anytime, info: MPI_Info, n: Int, key: TextOut) -> Result<()> {
    let info = find(cx, info)?;
    let (found, _) = info.iter().nth(n.below(info.len(), Class::Arg)?).expect("in range");
    key.set(found, MPI_MAX_INFO_KEY as usize + 1).map(drop)
}
