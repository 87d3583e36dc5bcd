//! Status arguments.

use super::args::{Name, Wrap, null};
use super::constants::{MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_PROC_NULL, MPI_SUCCESS};
use super::raw::MPI_Status;
use crate::error::Result;
use crate::progress::Outcome;

/// The address of `MPI_STATUS_IGNORE` and of `MPI_STATUSES_IGNORE`.
const IGNORE: usize = 1;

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

/// What a receive from `MPI_PROC_NULL` finds.
pub const FROM_NOBODY: Outcome =
    Outcome { origin: Some((MPI_PROC_NULL, MPI_ANY_TAG)), len: 0, cancelled: false, error: None };

/// A status, or `MPI_STATUS_IGNORE`.
#[derive(Clone, Copy)]
pub struct StatusOut(*mut MPI_Status);

pub type StatusIn = StatusOut;
pub type F08StatusIn = StatusOut;
pub type F08StatusOut = StatusOut;

impl Wrap<*mut MPI_Status> for StatusOut {
    #[inline(always)]
    unsafe fn wrap(raw: *mut MPI_Status, name: Name) -> Result<Self> {
        if raw.is_null() { Err(null(name)) } else { Ok(Self(raw)) }
    }
}

impl Wrap<*const MPI_Status> for StatusOut {
    unsafe fn wrap(raw: *const MPI_Status, name: Name) -> Result<Self> {
        // SAFETY: the caller's promise. A constant status is only read.
        unsafe { Self::wrap(raw.cast_mut(), name) }
    }
}

impl StatusOut {
    pub const IGNORED: Self = Self(std::ptr::without_provenance_mut(IGNORE));

    pub fn read(self) -> Result<MPI_Status> {
        ensure!(self.0.addr() != IGNORE, Arg, "the status is MPI_STATUS_IGNORE");
        // SAFETY: the promise of `wrap`.
        Ok(unsafe { self.0.read() })
    }

    /// Does nothing if the status is ignored.
    #[inline(always)]
    pub fn edit(self, change: impl FnOnce(&mut MPI_Status)) {
        if self.0.addr() != IGNORE {
            // SAFETY: the promise of `wrap`.
            let mut status = unsafe { self.0.read() };
            change(&mut status);
            // SAFETY: as above.
            unsafe { self.0.write(status) };
        }
    }

    /// Stores what a request that is not active has.
    pub fn clear(self) -> Result<()> {
        self.edit(|status| *status = MPI_Status::EMPTY);
        Ok(())
    }

    /// As [`Self::report`], for a request that has neither failed nor been cancelled.
    #[inline(always)]
    pub fn report_plain(self, (origin, len): (Option<(i32, i32)>, usize)) {
        if self.0.addr() != IGNORE {
            let mut status = MPI_Status::EMPTY;
            status.set(len, false);
            // SAFETY: the promise of `wrap`.
            unsafe {
                ((*self.0).count_lo, (*self.0).count_hi_and_cancelled) =
                    (status.count_lo, status.count_hi_and_cancelled);
                ((*self.0).source, (*self.0).tag) = origin.unwrap_or((MPI_ANY_SOURCE, MPI_ANY_TAG));
            }
        }
    }

    /// Stores all but the error field, which only the calls that complete several requests set.
    #[inline(always)]
    pub fn report(self, outcome: Outcome) -> Result<()> {
        self.edit(|status| {
            status.set(outcome.len, outcome.cancelled);
            (status.source, status.tag) = outcome.origin.unwrap_or((MPI_ANY_SOURCE, MPI_ANY_TAG));
        });
        outcome.error.map_or(Ok(()), Err)
    }
}

/// An array of statuses, or `MPI_STATUSES_IGNORE`.
#[derive(Clone, Copy)]
pub struct Statuses(*mut MPI_Status, Name);

impl Wrap<*mut MPI_Status> for Statuses {
    #[inline(always)]
    unsafe fn wrap(raw: *mut MPI_Status, name: Name) -> Result<Self> {
        Ok(Self(raw, name))
    }
}

impl Statuses {
    /// `len` is the length that the standard gives this array.
    #[inline(always)]
    pub fn items(self, len: usize) -> Result<impl Fn(usize) -> StatusOut> {
        if self.0.is_null() && len > 0 {
            return Err(null(self.1));
        }
        Ok(move |index| {
            assert!(index < len);
            StatusOut(if self.0.addr() == IGNORE { self.0 } else { self.0.wrapping_add(index) })
        })
    }
}

/// As MPICH's file functions do, these take null for `MPI_STATUS_IGNORE`.
pub struct FileStatus(pub StatusOut);

impl Wrap<*mut MPI_Status> for FileStatus {
    unsafe fn wrap(raw: *mut MPI_Status, _: Name) -> Result<Self> {
        Ok(Self(if raw.is_null() { StatusOut::IGNORED } else { StatusOut(raw) }))
    }
}
