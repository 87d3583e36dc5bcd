//! Status arguments.

use super::args::{Name, Wrap, null};
use super::raw::MPI_Status;
use crate::abi::values::{MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_PROC_NULL, MPI_STATUS_IGNORE as IGNORE};
use underway::chapters::completion::Status;
use underway::error::Result;
use underway::progress::Outcome;

/// A status, or `MPI_STATUS_IGNORE`.
#[derive(Clone, Copy)]
pub struct StatusOut(*mut MPI_Status);

/// A status that may only be read.
#[derive(Clone, Copy)]
pub struct StatusIn(StatusOut);

pub type F08StatusIn = StatusIn;
pub type F08StatusOut = StatusOut;

impl Wrap<*mut MPI_Status> for StatusOut {
    #[inline(always)]
    unsafe fn wrap(raw: *mut MPI_Status, name: Name) -> Result<Self> {
        if raw.is_null() && IGNORE != 0 { Err(null(name)) } else { Ok(Self(raw)) }
    }
}

impl Wrap<*const MPI_Status> for StatusIn {
    unsafe fn wrap(raw: *const MPI_Status, name: Name) -> Result<Self> {
        // SAFETY: the caller's promise. This type never writes through the pointer.
        unsafe { StatusOut::wrap(raw.cast_mut(), name) }.map(Self)
    }
}

impl StatusIn {
    pub fn read(self) -> Result<MPI_Status> {
        self.0.read()
    }
}

impl StatusOut {
    pub const IGNORED: Self = Self(std::ptr::without_provenance_mut(IGNORE));

    pub fn read(self) -> Result<MPI_Status> {
        ensure!(self.0.addr() != IGNORE, Arg, "the status is MPI_STATUS_IGNORE");
        // SAFETY: the promise of `wrap`.
        Ok(unsafe { self.0.read() })
    }

    #[inline(always)]
    pub fn is_ignored(self) -> bool {
        self.0.addr() == IGNORE
    }

    /// Stores the error field, unless the status is ignored.
    #[inline(always)]
    pub fn set_error(self, code: i32) {
        if !self.is_ignored() {
            // SAFETY: the promise of `wrap`.
            unsafe { (*self.0).0[MPI_Status::ERROR] = code };
        }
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
}

impl Status for StatusOut {
    #[inline(always)]
    fn report_success(self, (origin, len): (Option<(i32, i32)>, usize)) {
        if self.0.addr() != IGNORE {
            let (source, tag) = origin.unwrap_or((MPI_ANY_SOURCE, MPI_ANY_TAG));
            let origin = [(MPI_Status::SOURCE, source), (MPI_Status::TAG, tag)];
            // SAFETY: the promise of `wrap`.
            let store = |(place, word): (usize, i32)| unsafe { (*self.0).0[place] = word };
            MPI_Status::amount(len, false).into_iter().for_each(store);
            origin.into_iter().for_each(store);
        }
    }

    /// Stores all but the error field, which only the calls that complete several requests set.
    fn report(self, outcome: Option<Outcome>) -> Result<()> {
        let Some(Outcome { origin, len, cancelled, from_nobody, error }) = outcome else {
            self.edit(|status| *status = MPI_Status::EMPTY);
            return Ok(());
        };
        self.edit(|status| {
            status.set(len, cancelled);
            let (source, tag) =
                origin.unwrap_or((if from_nobody { MPI_PROC_NULL } else { MPI_ANY_SOURCE }, MPI_ANY_TAG));
            status.0[MPI_Status::SOURCE] = source;
            status.0[MPI_Status::TAG] = tag;
        });
        error.map_or(Ok(()), Err)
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
    /// # Safety
    /// The array is null or `MPI_STATUSES_IGNORE`, or has at least `len` statuses.
    #[inline(always)]
    pub unsafe fn items(self, len: usize) -> Result<impl Copy + Fn(usize) -> StatusOut> {
        if self.0.is_null() && IGNORE != 0 && len > 0 {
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
