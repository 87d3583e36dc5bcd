//! MPICH's ABI: its values, its layouts and its data symbols.

pub mod constants;
pub mod handles;
pub mod raw;
pub mod status;
pub mod symbols;
