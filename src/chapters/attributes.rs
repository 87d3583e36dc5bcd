//! Attributes of communicators, datatypes and windows.

use std::sync::Arc;

use crate::error::Result;
use crate::handle::{Given, KeyHandle, Owner};
use crate::objects::{AttributeValue, Holder, Key, KeyFunctions, Objects};
use crate::runtime::Mpi;

pub fn create_key(mpi: &Mpi, holder: Holder, functions: Arc<dyn KeyFunctions>) -> Result<KeyHandle> {
    mpi.objects().keys.insert(Key { holder, functions, users: 0, is_freed: false })
}

fn find_key(objects: &mut Objects, holder: Option<Holder>, key: impl Given<KeyHandle>) -> Result<&mut Key> {
    let found = objects.keys.get(key)?;
    ensure!(Some(found.holder) == holder, Keyval, "{} was made for another kind of object", key.name());
    Ok(found)
}

/// Changes a key's count of users, and forgets it once it is freed and unused.
fn count(objects: &mut Objects, key: KeyHandle, change: isize) {
    let found = objects.keys.find(key).expect("its users keep a key");
    found.users = found.users.wrapping_add_signed(change);
    if found.is_freed && found.users == 0 {
        let _ = objects.keys.remove(key);
    }
}

pub fn free_key(mpi: &Mpi, holder: Holder, key: impl Given<KeyHandle>) -> Result<()> {
    let mut objects = mpi.objects();
    find_key(&mut objects, Some(holder), key)?.is_freed = true;
    count(&mut objects, key.handle(), 0);
    Ok(())
}

/// Runs `work` with the key's functions, and keeps the key meanwhile.
fn with_key(
    mpi: &Mpi,
    owner: Owner,
    key: impl Given<KeyHandle>,
    work: impl FnOnce(&dyn KeyFunctions) -> Result<()>,
) -> Result<()> {
    let mut objects = mpi.objects();
    let functions = find_key(&mut objects, Holder::of(owner), key)?.functions.clone();
    count(&mut objects, key.handle(), 1);
    drop(objects);
    let result = work(&*functions);
    count(&mut mpi.objects(), key.handle(), -1);
    result
}

/// The value, and the address at which its word stays.
pub fn get(mpi: &Mpi, owner: Owner, key: impl Given<KeyHandle>) -> Result<Option<(AttributeValue, *mut usize)>> {
    let mut objects = mpi.objects();
    find_key(&mut objects, Holder::of(owner), key)?;
    let found = objects.labels(owner)?.attributes.newest(key.handle());
    Ok(found.map(|it| (*it.value, &raw mut it.value.word)))
}

/// Deletes the attribute, if there is one. It stays while its function runs, and if that fails.
fn remove(mpi: &Mpi, owner: Owner, key: KeyHandle, functions: &dyn KeyFunctions) -> Result<()> {
    let mut objects = mpi.objects();
    let attributes = &mut objects.labels(owner)?.attributes;
    let Some(serial) = attributes.find(key) else { return Ok(()) };
    let attribute = attributes.get(serial).expect("found above");
    attribute.is_leaving = true;
    let (value, place) = (*attribute.value, &raw const *attribute.value);
    drop(objects);
    let result = functions.delete(owner, key, value);
    // The function may have changed the list, or freed the object.
    let mut objects = mpi.objects();
    let Ok(attributes) = objects.labels(owner).map(|labels| &mut labels.attributes) else { return result };
    // A new datatype may have taken the freed one's handle, so the serial number alone proves nothing.
    let Some(attribute) = attributes.get(serial).filter(|it| it.is_leaving && std::ptr::eq(&*it.value, place)) else {
        return result;
    };
    attribute.is_leaving = false;
    if result.is_ok() {
        attributes.remove(serial);
        count(&mut objects, key, -1);
    }
    result
}

fn replace(mpi: &Mpi, owner: Owner, key: KeyHandle, functions: &dyn KeyFunctions, value: AttributeValue) -> Result<()> {
    // Another thread may set the attribute while the old one's function runs.
    loop {
        let mut objects = mpi.objects();
        let attributes = &mut objects.labels(owner)?.attributes;
        if attributes.find(key).is_none() {
            attributes.push(key, value);
            count(&mut objects, key, 1);
            return Ok(());
        }
        drop(objects);
        remove(mpi, owner, key, functions)?;
    }
}

pub fn set(mpi: &Mpi, owner: Owner, key: impl Given<KeyHandle>, value: AttributeValue) -> Result<()> {
    crate::os::ensure_memory()?;
    with_key(mpi, owner, key, |functions| replace(mpi, owner, key.handle(), functions, value))
}

pub fn delete(mpi: &Mpi, owner: Owner, key: impl Given<KeyHandle>) -> Result<()> {
    with_key(mpi, owner, key, |functions| remove(mpi, owner, key.handle(), functions))
}

/// Deletes all of the owner's attributes, the newest first.
pub fn delete_all(mpi: &Mpi, owner: Owner) -> Result<()> {
    loop {
        let newest = mpi.objects().labels(owner)?.attributes.iter().rfind(|it| !it.is_leaving).map(|it| it.key);
        let Some(key) = newest else { return Ok(()) };
        delete(mpi, owner, key)?;
    }
}

/// Gives `new` the attributes that the copy functions of `old` ask for.
pub fn copy_all(mpi: &Mpi, old: Owner, new: Owner) -> Result<()> {
    let keys: Vec<_> = mpi.objects().labels(old)?.attributes.iter().map(|it| it.key).collect();
    for key in keys {
        // An earlier function may have deleted it, and freed its key.
        let Ok(Some((value, _))) = get(mpi, old, key) else { continue };
        with_key(mpi, old, key, |functions| match functions.copy(old, key, value)? {
            Some(word) => replace(mpi, new, key, functions, AttributeValue { word, ..value }),
            None => Ok(()),
        })?;
    }
    Ok(())
}
