//! What one thread needs to communicate. It shares no lock and no written cache line with another endpoint.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::objects::Locals;
use crate::p2p::P2p;
use crate::progress::Awaited;
use crate::rma::Rma;
use crate::transport::Rank;

/// What most calls touch lies next to the lock, so that they need few pages when the caches are cold.
#[repr(C)]
pub struct Endpoint {
    /// It talks only to the endpoints of other ranks that have the same index.
    pub index: usize,
    pub locals: Locals,
    pub rma: Rma,
    pub p2p: P2p,
    pub(super) inquiries: Inquiries,
    pub(super) finalized: Finalized,
    /// The calls that have left the lock and will come back for it.
    pub(super) suspended: usize,
}

// SAFETY: what an endpoint shares through `Rc` is reached only through a `Cx`, which holds its lock. Each closure that is
// given a `Cx`, or that runs while one has let go, is `Send` and so is its result. So no `Rc` gets out, nor into another.
unsafe impl Send for Endpoint {}

/// What a report on this rank needs.
#[derive(Default)]
pub(super) struct Inquiries {
    /// The calls that have waited for long, for what, and since when.
    pub waits: Vec<(&'static str, Awaited, Duration)>,
    /// Who has answered for which context and tag, and what.
    pub answers: Vec<(Rank, (u64, i32), bool)>,
}

/// What is known of the peers that have called `MPI_Finalize`.
#[derive(Default)]
pub(super) struct Finalized {
    /// Those who have answered, and when they were last asked.
    pub peers: BTreeMap<Rank, Duration>,
    /// Whom a wait for any source has asked last, and when that wait began.
    pub asked_in_turn: Option<(Rank, Duration)>,
}

impl Endpoint {
    pub(super) fn new(index: usize, p2p: P2p) -> Self {
        let (rma, locals, inquiries, finalized) = Default::default();
        Self { index, p2p, rma, locals, inquiries, finalized, suspended: 0 }
    }
}
