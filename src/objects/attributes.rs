//! Attributes and their keys.

use std::any::Any;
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
    /// It stays in place, since C is given the address of a word that Fortran has set.
    pub value: Box<AttributeValue>,
    /// Whether its delete function is running.
    pub is_leaving: bool,
}
