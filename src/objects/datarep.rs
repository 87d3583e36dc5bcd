//! The data representations of files.

use std::sync::Arc;

use crate::error::Result;
use crate::handle::TypeHandle;
use crate::io::Direction;
use crate::model::Basic;
use crate::os::Region;

/// The functions of a representation that a program has registered. They are called with no lock held.
pub trait Conversions: Send + Sync {
    /// The bytes that `basic` takes in a file.
    fn extent(&self, basic: Basic) -> Result<usize>;

    /// Converts `count` basic elements between the buffer at `address` and `stored`. `None` if there is no such function.
    fn convert(
        &self,
        direction: Direction,
        address: usize,
        datatype: TypeHandle,
        count: usize,
        stored: Region,
    ) -> Option<Result<()>>;
}

#[derive(Clone)]
pub enum Representation {
    /// `native` or `internal`, by that name.
    Native(&'static str),
    External,
    Registered(Arc<str>, Arc<dyn Conversions>),
}

impl Representation {
    pub fn name(&self) -> &str {
        match self {
            Self::Native(name) => name,
            Self::External => "external32",
            Self::Registered(name, _) => name,
        }
    }
}
