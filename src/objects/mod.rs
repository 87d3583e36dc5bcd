//! The objects that a program holds handles to. Nothing here communicates or calls the program.
//!
//! [`Objects`] has what all threads share, under one lock that no transfer takes. The [`Directory`] repeats the facts
//! that are read without it. [`Locals`] has the part of each object that belongs to one endpoint.

mod attached;
mod attributes;
mod codes;
mod datarep;
mod directory;
mod file;
mod handlers;
mod locals;
mod shared;
mod table;
pub mod tools;

pub use attached::{Attached, Flush, Scope};
pub use attributes::{AttributeValue, Holder, Key, KeyFunctions};
pub use codes::{Code, Codes};
pub use datarep::{Conversions, Converted, Data, Representation};
pub use directory::Directory;
pub use file::{Access, OpenFile, QueuedAccess, Start};
pub use handlers::{Handler, HandlerFunction, Subject};
pub use locals::{Generalized, Incoming, Locals, Outgoing, Persistent, RequestFunctions, Special};
pub use shared::{CommEntry, Labels, Objects, SessionEntry, TypeEntry, WindowEntry};
pub use table::{Object, Table, exhausted, invalid};
