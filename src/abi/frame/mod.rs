//! What all entry points are built from: checked arguments, and the way in and out.

pub mod args;
pub mod buffers;
pub mod callback;
pub mod carrier;
pub mod codes;
pub mod entry;
pub mod handles;
pub mod memory;
pub mod numbers;
pub mod raise;
pub mod raw;
pub mod section;
pub mod status;
