//! What all entry points are built from: C's types, checked arguments, handles, and the way in and out.

pub mod args;
pub mod callback;
pub mod constants;
pub mod entry;
pub mod objects;
pub mod ranks;
pub mod raw;
pub mod status;
pub mod symbols;
pub mod table;
