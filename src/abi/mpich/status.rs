//! The layout of a status.

use super::constants::{MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_SUCCESS};
use super::raw::MPI_Status;

/// The address of `MPI_STATUS_IGNORE` and of `MPI_STATUSES_IGNORE`.
pub const IGNORE: usize = 1;

impl MPI_Status {
    pub const EMPTY: Self =
        Self { count_lo: 0, count_hi_and_cancelled: 0, source: MPI_ANY_SOURCE, tag: MPI_ANY_TAG, error: MPI_SUCCESS };

    pub fn len(&self) -> usize {
        self.count_lo as usize | (self.count_hi_and_cancelled as usize >> 1) << 32
    }

    pub fn is_cancelled(&self) -> bool {
        self.count_hi_and_cancelled & 1 == 1
    }

    #[inline(always)]
    pub fn set(&mut self, len: usize, cancelled: bool) {
        (self.count_lo, self.count_hi_and_cancelled) = (len as u32, ((len >> 32) as u32) << 1 | u32::from(cancelled));
    }
}
