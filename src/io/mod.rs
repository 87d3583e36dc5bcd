//! MPI-IO on POSIX files. A file holds only the user's bytes: the shared pointer and the locks live in a window.

mod disk;
mod domains;
mod file;
mod hints;
mod nfs;
mod pieces;
mod striping;
mod two_phase;
mod view;
mod workers;

pub use disk::{Direction, Disk, Mode, delete};
pub use file::{Company, File, ensure_same};
pub use hints::requested_striping;
pub use two_phase::Bytes;
pub use view::View;
pub use workers::{Lease, Purpose};
