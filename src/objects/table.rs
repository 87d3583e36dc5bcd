//! The objects of one kind, by their handles.

use std::collections::{BTreeMap, VecDeque};

use crate::diagnosis::CallSite;

use crate::error::{Class, Error, Result};
use crate::handle::kind::{self, Kind};
use crate::handle::{Given, Handle, MAX_OBJECTS, PREDEFINED};
use crate::os;

/// More than the bytes that a handle takes in the [`Annex`]es and the directory, with their spare capacity.
const ROOM_FOR_EACH: usize = 256;

/// A kind of object, and the class of an error in its handle.
pub trait Object: Kind {
    const CLASS: Class;
}

macro_rules! objects {
    ($($kind:ident $class:ident,)*) => { $(impl Object for kind::$kind { const CLASS: Class = Class::$class; })* };
}

objects! {
    Comm Comm, Datatype Type, Errhandler Errhandler, File File, Group Group, Info Info, Keyval Keyval, Op Op,
    Request Request, Session Session, Window Win,
}

#[cold]
pub fn invalid<K: Object>(given: impl Given<Handle<K>>) -> Error {
    let why = match given.handle() {
        handle if handle == Handle::NULL => ": it is a null handle",
        handle if handle.is_predefined() || handle.bits() >> Handle::<K>::BITS != 0 => "",
        _ => ": it has been freed",
    };
    Error::new(K::CLASS, format_args!("{}, which is not a valid {}{why}", given.describe(), K::NOUN))
}

#[cold]
pub fn exhausted<K: Kind>() -> Error {
    error!(NoMem, "at most {MAX_OBJECTS} handles of the kind `{}` can exist at once", K::NOUN)
}

pub struct Table<K, T> {
    /// Each slot's present or last handle.
    slots: Vec<(Handle<K>, Option<T>)>,
    /// The vacant slots, oldest first, so that a stale handle stays stale for long.
    vacant: VecDeque<u32>,
    reuses: bool,
    /// Where the program has made the object in each slot, if it is checked.
    origins: BTreeMap<usize, CallSite>,
}

impl<K, T> Default for Table<K, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: VecDeque::new(), reuses: false, origins: BTreeMap::new() }
    }
}

impl<K: Object, T> Table<K, T> {
    /// Makes the last freed handle the next new one, as in MPICH.
    pub fn reuse_at_once(&mut self) {
        self.reuses = true;
    }

    fn reserve(&mut self) {
        self.slots.resize_with(self.slots.len().max(PREDEFINED), || (Handle::NULL, None));
    }

    pub fn predefine(&mut self, handle: Handle<K>, object: T) {
        self.reserve();
        self.slots[handle.index()] = (handle, Some(object));
    }

    /// Fails if [`Self::insert`] would.
    pub fn ensure_room(&mut self) -> Result<()> {
        if self.vacant.is_empty() && self.slots.len() == MAX_OBJECTS {
            return Err(exhausted::<K>());
        }
        os::ensure_memory()?;
        self.reserve();
        let len = self.slots.len();
        if !self.vacant.is_empty() || len < self.slots.capacity() {
            return Ok(());
        }
        // The other lists that have an entry for each handle are about to grow too.
        let has_room = self.slots.try_reserve(1).is_ok()
            && self.vacant.try_reserve(2 * len).is_ok()
            && os::has_room(ROOM_FOR_EACH * len);
        if !has_room {
            self.slots.shrink_to_fit();
            bail!(NoMem, "there is no memory for more than {} handles of the kind `{}`", self.capacity(), K::NOUN);
        }
        Ok(())
    }

    pub fn insert(&mut self, object: T) -> Result<Handle<K>> {
        self.ensure_room()?;
        self.insert_in_room(object)
    }

    /// Inserts some time after [`Self::ensure_room`], when it is too late to fail for want of memory.
    pub fn insert_in_room(&mut self, object: T) -> Result<Handle<K>> {
        let vacant = if self.reuses { self.vacant.pop_back() } else { self.vacant.pop_front() };
        let index = vacant.map_or(self.slots.len(), |index| index as usize);
        if index == self.slots.len() {
            if index == MAX_OBJECTS {
                return Err(exhausted::<K>());
            }
            self.slots.push((Handle::NULL, None));
        }
        if let Some(site) = CallSite::if_recorded() {
            self.origins.insert(index, site);
        }
        let slot = &mut self.slots[index];
        *slot = (Handle::new(index, slot.0.generation() + u32::from(!self.reuses)), Some(object));
        Ok(slot.0)
    }

    #[inline(always)]
    pub fn find(&mut self, handle: Handle<K>) -> Option<&mut T> {
        self.slots.get_mut(handle.index()).filter(|slot| slot.0 == handle)?.1.as_mut()
    }

    #[inline(always)]
    pub fn get(&mut self, given: impl Given<Handle<K>>) -> Result<&mut T> {
        self.find(given.handle()).ok_or_else(|| invalid(given))
    }

    /// Checks that the program may free this object.
    pub fn freeable(&mut self, given: impl Given<Handle<K>>) -> Result<&mut T> {
        let found = self.get(given)?;
        if given.handle().is_predefined() {
            let (given, noun) = (given.describe(), K::NOUN);
            return Err(Error::new(K::CLASS, format_args!("{given}, a predefined {noun}, which cannot be freed")));
        }
        Ok(found)
    }

    pub fn remove(&mut self, given: impl Given<Handle<K>>) -> Result<T> {
        let object = self.take(given)?;
        self.recycle(given.handle());
        Ok(object)
    }

    /// As [`Self::remove`], but the slot is not used again before [`Self::recycle`].
    pub fn take(&mut self, given: impl Given<Handle<K>>) -> Result<T> {
        self.freeable(given)?;
        Ok(self.slots[given.handle().index()].1.take().expect("found above"))
    }

    pub fn recycle(&mut self, handle: Handle<K>) {
        self.vacant.push_back(handle.index() as u32);
    }

    pub fn origin(&self, handle: Handle<K>) -> Option<CallSite> {
        self.origins.get(&handle.index()).copied()
    }

    /// The most objects that there have been at once.
    pub fn capacity(&self) -> usize {
        self.slots.len().saturating_sub(PREDEFINED)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle<K>, &T)> {
        self.slots.iter().filter_map(|(handle, object)| Some((*handle, object.as_ref()?)))
    }
}

/// Values for some of the handles that a [`Table`] has given out.
pub struct Annex<K, T>(Vec<Option<(Handle<K>, T)>>);

impl<K, T> Default for Annex<K, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Object, T> Annex<K, T> {
    pub fn insert(&mut self, handle: Handle<K>, value: T) {
        self.0.resize_with(self.0.len().max(handle.index() + 1), || None);
        self.0[handle.index()] = Some((handle, value));
    }

    #[inline(always)]
    pub fn find(&self, handle: Handle<K>) -> Option<&T> {
        self.0.get(handle.index())?.as_ref().filter(|slot| slot.0 == handle).map(|slot| &slot.1)
    }

    #[inline(always)]
    pub fn get(&self, given: impl Given<Handle<K>>) -> Result<&T> {
        self.find(given.handle()).ok_or_else(|| invalid(given))
    }

    pub fn remove(&mut self, handle: Handle<K>) -> Option<T> {
        self.0.get_mut(handle.index())?.take_if(|slot| slot.0 == handle).map(|slot| slot.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Handle<K>, T)> {
        self.0.iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_handle_is_refused_though_its_slot_is_in_use_again() {
        let (mut table, mut annex) = (Table::<kind::Comm, _>::default(), Annex::default());
        let first = table.insert(1).unwrap();
        assert_eq!(table.remove(first).unwrap(), 1);
        let second = table.insert(2).unwrap();
        annex.insert(second, 3);
        assert_eq!((second.index(), table.find(second), annex.find(second)), (first.index(), Some(&mut 2), Some(&3)));
        assert!(table.get(first).unwrap_err().to_string().ends_with("it has been freed"));
        assert_eq!((annex.remove(first), annex.get(first).unwrap_err().class()), (None, Class::Comm));
    }
}
