//! Handles, and the objects behind them.
//!
//! As in MPICH, bits 26 to 29 of a handle are its kind, and the predefined ones start with the bits 01. Ours start with
//! 10, and end with 4 bits that count the uses of a slot and 22 that number it. So a freed handle shows, unless its slot
//! has since been used a multiple of 16 times.

use std::collections::VecDeque;

use super::args::Int;
use crate::error::{Class, Error, Result};

const INDEX_BITS: u32 = 22;
pub const MAX_OBJECTS: usize = 1 << INDEX_BITS;
/// The slots that predefined handles may take.
const RESERVED: usize = 8 + 128;

#[derive(Clone, Copy)]
pub struct Species {
    pub number: u32,
    pub noun: &'static str,
    pub class: Class,
}

impl Species {
    #[inline(always)]
    pub const fn handle(self, index: u32, generation: u32) -> i32 {
        (1 << 31 | self.number << 26 | (generation & 15) << INDEX_BITS | index) as i32
    }

    #[inline(always)]
    pub const fn owns(self, handle: i32) -> bool {
        handle as u32 >> 26 == 32 | self.number
    }

    #[cold]
    pub fn invalid(&self, Int { value, name }: Int) -> Error {
        let why = match value as u32 {
            _ if self.owns(value) => ": it has been freed",
            bits if bits >> 30 == 0 && bits << 6 == 0 => ": it is a null handle",
            _ => "",
        };
        Error::new(self.class, format_args!("{name} is {value:#010x}, which is not a valid {}{why}", self.noun))
    }

    #[cold]
    pub fn exhausted(self) -> Error {
        error!(NoMem, "at most {MAX_OBJECTS} handles of the kind `{}` can exist at once", self.noun)
    }
}

#[inline(always)]
pub fn index_of(handle: i32) -> usize {
    handle as usize & (MAX_OBJECTS - 1)
}

/// MPICH's five pair types look like handles of ours, with the first five numbers.
#[inline(always)]
pub fn slot_of(handle: i32) -> usize {
    if handle >= 0 { 8 + (handle as usize & 127) } else { index_of(handle) }
}

pub struct Table<T> {
    species: Species,
    /// Each slot's present or last handle.
    slots: Vec<(i32, Option<T>)>,
    /// The longest vacant first, so that a stale handle stays stale for long.
    vacant: VecDeque<u32>,
    reuses: bool,
}

impl<T> Table<T> {
    pub const fn new(number: u32, noun: &'static str, class: Class) -> Self {
        Self { species: Species { number, noun, class }, slots: Vec::new(), vacant: VecDeque::new(), reuses: false }
    }

    /// Makes the last freed handle the next new one, as in MPICH.
    pub const fn reusing(mut self) -> Self {
        self.reuses = true;
        self
    }

    pub fn owns(&self, handle: i32) -> bool {
        self.species.owns(handle)
    }

    pub fn is_predefined(&self, handle: i32) -> bool {
        slot_of(handle) < RESERVED
    }

    fn reserve(&mut self) {
        self.slots.resize_with(self.slots.len().max(RESERVED), || (0, None));
    }

    pub fn predefine(&mut self, handle: i32, object: T) {
        self.reserve();
        self.slots[slot_of(handle)] = (handle, Some(object));
    }

    pub fn insert(&mut self, object: T) -> Result<i32> {
        self.reserve();
        let index = if self.reuses { self.vacant.pop_back() } else { self.vacant.pop_front() }
            .unwrap_or(self.slots.len() as u32);
        if index as usize == self.slots.len() {
            if self.slots.len() == MAX_OBJECTS {
                return Err(self.species.exhausted());
            }
            self.slots.push((0, None));
        }
        let slot = &mut self.slots[index as usize];
        *slot = (self.species.handle(index, (slot.0 as u32 >> INDEX_BITS) + u32::from(!self.reuses)), Some(object));
        Ok(slot.0)
    }

    #[inline(always)]
    pub fn find(&mut self, handle: i32) -> Option<&mut T> {
        self.slots.get_mut(slot_of(handle)).filter(|slot| slot.0 == handle)?.1.as_mut()
    }

    #[inline(always)]
    pub fn get(&mut self, handle: Int) -> Result<&mut T> {
        let species = &self.species;
        let slot = self.slots.get_mut(slot_of(handle.value)).filter(|slot| slot.0 == handle.value);
        slot.and_then(|slot| slot.1.as_mut()).ok_or_else(|| species.invalid(handle))
    }

    /// Checks that the user may free this object.
    pub fn freeable(&mut self, handle: Int) -> Result<&mut T> {
        if self.find(handle.value).is_some() && self.is_predefined(handle.value) {
            let (Int { name, value }, noun) = (handle, self.species.noun);
            return Err(Error::new(
                self.species.class,
                format_args!("{name} is {value:#010x}, a predefined {noun}, which cannot be freed"),
            ));
        }
        self.get(handle)
    }

    pub fn remove(&mut self, handle: Int) -> Result<T> {
        self.take(handle).inspect(|_| self.recycle(handle.value))
    }

    /// As [`Self::remove`], but the slot is not used again before [`Self::recycle`].
    pub fn take(&mut self, handle: Int) -> Result<T> {
        self.freeable(handle)?;
        Ok(self.slots[index_of(handle.value)].1.take().expect("found above"))
    }

    pub fn recycle(&mut self, handle: i32) {
        self.vacant.push_back(index_of(handle) as u32);
    }

    /// The most objects that there have been at once.
    pub fn capacity(&self) -> usize {
        self.slots.len().saturating_sub(RESERVED)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i32, &T)> {
        self.slots.iter().filter_map(|(handle, object)| Some((*handle, object.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_and_foreign_handles_are_refused() {
        let (mut table, mut other) = (Table::new(1, "thing", Class::Comm), Table::new(2, "other", Class::Group));
        let [first, foreign] =
            [table.insert(1), other.insert(1)].map(|handle| Int { value: handle.unwrap(), name: &"it" });
        assert_eq!(table.remove(first).unwrap(), 1);
        let second = table.insert(2).unwrap();
        assert_eq!((index_of(second), table.find(second)), (index_of(first.value), Some(&mut 2)));
        assert!(table.get(first).unwrap_err().to_string().ends_with("it has been freed"));
        assert_eq!(table.get(foreign).unwrap_err().class(), Class::Comm);
    }
}
