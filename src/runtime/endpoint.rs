//! What one thread needs to communicate. It shares no lock and no written cache line with another endpoint.

use super::long_wait::Watched;
use crate::objects::Locals;
use crate::p2p::P2p;
use crate::rma::Rma;

/// What most calls touch lies next to the lock, so that they need few pages when the caches are cold.
#[repr(C)]
pub struct Endpoint {
    /// It talks only to the endpoints of other ranks that have the same index.
    pub index: usize,
    pub locals: Locals,
    pub rma: Rma,
    pub p2p: P2p,
    pub(super) watched: Watched,
    /// The calls that have left the lock and will come back for it.
    pub(super) suspended: usize,
}

// SAFETY: what an endpoint shares through `Rc` is reached only through a `Cx`, which holds its lock. Each closure that is
// given a `Cx`, or that runs while one has let go, is `Send` and so is its result. So no `Rc` gets out, nor into another.
unsafe impl Send for Endpoint {}

impl Endpoint {
    pub(super) fn new(index: usize, p2p: P2p) -> Self {
        Self { index, p2p, rma: Rma::default(), locals: Locals::default(), watched: Watched::default(), suspended: 0 }
    }

    /// Whether there is work that no packet will prompt.
    #[inline(always)]
    pub fn has_pending_work(&self) -> bool {
        self.p2p.has_pending_work() | self.rma.has_abandoned_locks() | self.watched.is_unsettled
    }
}
