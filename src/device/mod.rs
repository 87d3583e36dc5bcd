//! Memory that the CPU cannot touch: finding out where an address is, and copying there.
//!
//! A kind of GPU is a module that implements `interface::Driver` and `interface::Gpu`, and a line in `find.rs`.

mod arena;
mod buffer;
mod copy;
mod cuda;
mod declared;
mod find;
mod handle;
mod interface;
mod pipeline;
mod room;

pub use buffer::{DmaBuf, dma_buf, ordinal_at};
pub use copy::DeviceCopy;
pub use find::{describe, is_offered, is_possible, start};
pub use pipeline::{Copying, PIECE, Reader, Writer};
pub use room::Room;
