//! What every chapter uses.

pub use super::face::constants::*;
pub use super::face::handles::Encoded as _;
pub use super::frame::args::*;
pub use super::frame::buffers::Buffers as _;
pub(crate) use super::frame::callback::{Callback, Closure, Function, call, checked};
pub use super::frame::entry::{Anytime, LockFree};
pub use super::frame::handles::*;
pub use super::frame::memory::*;
pub use super::frame::status::*;
pub use crate::chapters::completion::Status as _;
pub use crate::chapters::lookup::Routed as _;
pub use crate::error::{Class, Result};
pub use crate::handle::*;
pub use crate::progress::Progress as _;
pub use crate::runtime::{Cx, Mpi};
