//! Reporting what the checker finds, each thing once.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::bootstrap::{self, EXAMPLE};
use crate::diagnosis::CallSite;
use crate::os::ForkSafeMutex;
use crate::runtime::Mpi;

static REPORTED: ForkSafeMutex<BTreeSet<String>> = ForkSafeMutex::new(BTreeSet::new());
static HAS_ERROR: AtomicBool = AtomicBool::new(false);

/// A call of the program's, such as `MPI_Send at solve (heat.c:12)`.
#[derive(Clone, Copy)]
pub struct Caller {
    pub function: &'static str,
    pub site: CallSite,
}

impl Caller {
    #[inline(always)]
    pub(super) fn of(mpi: &Mpi) -> Self {
        Self { function: mpi.call_name(), site: CallSite::in_source() }
    }
}

impl Display for Caller {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.function, self.site)
    }
}

/// `what` is the same whenever a mistake repeats. What may differ from one time or rank to the next goes in `example`.
fn report(level: &str, what: impl Display, example: impl Display) {
    let mut text = format!("{level}: {what}");
    if REPORTED.lock().insert(text.clone()) {
        let example = example.to_string();
        if !example.is_empty() {
            text += &format!("\n{EXAMPLE}{example}");
        }
        bootstrap::report(&text);
    }
}

pub(super) fn error(what: impl Display, example: impl Display) {
    HAS_ERROR.store(true, Relaxed);
    report("error", what, example);
}

pub(super) fn warning(what: impl Display, example: impl Display) {
    report("warning", what, example);
}

/// False in a forked child, whose exit status is the program's own business.
pub(super) fn has_error() -> bool {
    HAS_ERROR.load(Relaxed) && crate::runtime::is_rank()
}
