//! MPI-IO on POSIX files. A file holds only the user's bytes: the shared pointer and the locks live in a window.

mod disk;
mod file;
mod hints;
mod nfs;
mod two_phase;
mod view;
mod workers;

pub use disk::{Disk, Mode, delete};
pub use file::{Direction, File, ensure_same};
pub use two_phase::Bytes;
pub use view::View;
pub use workers::{Lease, Purpose};
