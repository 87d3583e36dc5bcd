//! Info objects.

use super::prelude::*;
use underway::chapters::hints::environment;
use underway::model::Info;

fn key_of(key: &Text) -> Result<&[u8]> {
    let len = key.0.len();
    ensure!((1..=LONGEST_KEY as usize).contains(&len), InfoKey, "a key has 1 to {LONGEST_KEY} characters, not {len}");
    Ok(&key.0)
}

/// The key's value. Whether there is one goes to `flag`.
fn lookup(mpi: &Mpi, info: MPI_Info, key: &Text, flag: Out<Flag>) -> Result<Option<Vec<u8>>> {
    let value = mpi.with_info(info, |info| Ok(info.bytes(key_of(key)?).map(Vec::from)))?;
    flag.set(value.is_some().into());
    Ok(value)
}

pub fn MPI_Info_create(mpi: &Anytime, info: Out<MPI_Info>) -> Result<()> {
    info.give(mpi.add_info(Info::new())?)
}

pub fn MPI_Info_create_env(mpi: &Anytime, _argc: Int, _argv: Words, info: Out<MPI_Info>) -> Result<()> {
    info.give(mpi.add_info(environment(mpi))?)
}

pub fn MPI_Info_dup(mpi: &Anytime, info: MPI_Info, newinfo: Out<MPI_Info>) -> Result<()> {
    let copy = mpi.with_info(info, |info| Ok(info.clone()))?;
    newinfo.give(mpi.add_info(copy)?)
}

pub fn MPI_Info_free(mpi: &Anytime, info: InOut<MPI_Info>) -> Result<()> {
    mpi.objects().infos.remove(info.get())?;
    info.give(Handle::NULL)
}

pub fn MPI_Info_set(mpi: &Anytime, info: MPI_Info, key: Text, value: Text) -> Result<()> {
    mpi.with_info(info, |info| {
        let (key, len) = (key_of(&key)?, value.0.len());
        ensure!(len <= LONGEST_VALUE as usize, InfoValue, "a value has at most {LONGEST_VALUE} characters, not {len}");
        info.make_room()?;
        info.set_bytes(key, value.0);
        Ok(())
    })
}

pub fn MPI_Info_delete(mpi: &Anytime, info: MPI_Info, key: Text) -> Result<()> {
    let removed = mpi.with_info(info, |info| Ok(info.remove(key_of(&key)?)))?;
    removed.map(drop).ok_or_else(|| error!(InfoNokey, "the info object has no key `{}`", key.string()))
}

pub unsafe fn MPI_Info_get(
    mpi: &Anytime,
    info: MPI_Info,
    key: Text,
    valuelen: Int,
    value: TextOut,
    flag: Out<Flag>,
) -> Result<()> {
    let room = valuelen.natural(Class::Arg)? + 1;
    // SAFETY: `value` is as long as the call's arguments say.
    lookup(mpi, info, &key, flag)?.map_or(Ok(()), |found| unsafe { value.set(found, room) }.map(drop))
}

pub unsafe fn MPI_Info_get_string(
    mpi: &Anytime,
    info: MPI_Info,
    key: Text,
    buflen: InOut<Int>,
    value: TextOut,
    flag: Out<Flag>,
) -> Result<()> {
    let room = buflen.get().natural(Class::Arg)?;
    let Some(found) = lookup(mpi, info, &key, flag)? else { return Ok(()) };
    // SAFETY: `value` is as long as the call's arguments say.
    unsafe { value.set(&found, room) }?;
    buflen.give(found.len() as i32 + 1)
}

pub fn MPI_Info_get_valuelen(
    mpi: &Anytime,
    info: MPI_Info,
    key: Text,
    valuelen: Out<Int>,
    flag: Out<Flag>,
) -> Result<()> {
    lookup(mpi, info, &key, flag)?.map_or(Ok(()), |found| valuelen.give(found.len() as i32))
}

pub fn MPI_Info_get_nkeys(mpi: &Anytime, info: MPI_Info, nkeys: Out<Int>) -> Result<()> {
    nkeys.give(mpi.with_info(info, |info| Ok(info.len()))? as i32)
}

pub unsafe fn MPI_Info_get_nthkey(mpi: &Anytime, info: MPI_Info, n: Int, key: TextOut) -> Result<()> {
    let nth = |info: &mut Info| Ok(info.nth_key(n.below(info.len(), Class::Arg)?).expect("in range").to_vec());
    // SAFETY: the standard requires room for the longest key.
    unsafe { key.set(mpi.with_info(info, nth)?, LONGEST_KEY as usize + 1) }.map(drop)
}
