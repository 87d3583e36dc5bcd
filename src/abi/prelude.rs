//! What every chapter uses.

pub use super::frame::args::*;
pub use super::frame::buffers::Buffers as _;
pub(crate) use super::frame::callback::{Callback, Closure, Function, call, checked};
pub use super::frame::carrier::Carrier as _;
pub use super::frame::entry::{Anytime, LockFree};
pub use super::frame::handles::*;
pub use super::frame::memory::*;
pub use super::frame::numbers::Encoded as _;
pub use super::frame::status::*;
pub use super::values::*;
pub use underway::chapters::completion::Status as _;

pub use underway::error::{Class, Result};
pub use underway::handle::*;
pub use underway::progress::Progress as _;
pub use underway::runtime::{Cx, Mpi};
