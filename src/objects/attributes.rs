//! Attributes and their keys.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::error::Result;
use crate::handle::{KeyHandle, Owner};

/// The kinds of object that have attributes.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Comm,
    Datatype,
    Window,
}

impl Holder {
    pub fn of(owner: Owner) -> Option<Self> {
        match owner {
            Owner::Comm(_) => Some(Self::Comm),
            Owner::Datatype(_) => Some(Self::Datatype),
            Owner::Window(_) => Some(Self::Window),
            Owner::None | Owner::File(_) | Owner::Session(_) | Owner::Unborn(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttributeValue {
    pub word: usize,
    /// A face's mark for the language that has set it.
    pub language: i32,
}

/// The program's functions for a key. They are called with no lock held.
pub trait KeyFunctions: Any + Send + Sync {
    /// The word for a duplicate of `owner`, if that is to have the attribute.
    fn copy(&self, owner: Owner, key: KeyHandle, value: AttributeValue) -> Result<Option<usize>>;

    fn delete(&self, owner: Owner, key: KeyHandle, value: AttributeValue) -> Result<()>;
}

pub struct Key {
    pub holder: Holder,
    pub functions: Arc<dyn KeyFunctions>,
    /// The attributes and the calls that use it. It lasts until it is freed and unused.
    pub users: usize,
    pub is_freed: bool,
}

pub struct Attribute {
    pub key: KeyHandle,
    /// Boxed so that it never moves, since C is given the address of a word that Fortran has set.
    pub value: Box<AttributeValue>,
    /// Whether its delete function is running.
    pub is_leaving: bool,
}

/// An object's attributes, each under a serial number that gives their order. A key has several only while all but one
/// are being deleted.
#[derive(Default)]
pub struct Attributes {
    by_serial: BTreeMap<u64, Attribute>,
    by_key: BTreeSet<(KeyHandle, u64)>,
    serials: u64,
}

impl Attributes {
    pub fn is_empty(&self) -> bool {
        self.by_serial.is_empty()
    }

    /// The attributes, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Attribute> {
        self.by_serial.values()
    }

    pub fn push(&mut self, key: KeyHandle, value: AttributeValue) {
        self.serials += 1;
        self.by_serial.insert(self.serials, Attribute { key, value: Box::new(value), is_leaving: false });
        self.by_key.insert((key, self.serials));
    }

    fn serials_of(&self, key: KeyHandle) -> impl DoubleEndedIterator<Item = u64> {
        self.by_key.range((key, 0)..=(key, u64::MAX)).map(|&(_, serial)| serial)
    }

    /// The last one that was set for `key`, even if it is being deleted.
    pub fn newest(&mut self, key: KeyHandle) -> Option<&mut Attribute> {
        let serial = self.serials_of(key).next_back()?;
        self.get(serial)
    }

    /// The serial number of the one for `key` that is not being deleted.
    pub fn find(&self, key: KeyHandle) -> Option<u64> {
        self.serials_of(key).find(|serial| !self.by_serial[serial].is_leaving)
    }

    pub fn get(&mut self, serial: u64) -> Option<&mut Attribute> {
        self.by_serial.get_mut(&serial)
    }

    pub fn remove(&mut self, serial: u64) {
        if let Some(attribute) = self.by_serial.remove(&serial) {
            self.by_key.remove(&(attribute.key, serial));
        }
    }
}
