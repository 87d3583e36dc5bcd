//! The switch that keeps the tool interface free until a tool asks.

use crate::p2p::Messaging;
use crate::runtime::Mpi;

/// Has all endpoints note what only tools want.
pub fn start(mpi: &Mpi) {
    mpi.objects().tools.is_watching = true;
    // Also if it was set already: the thread that set it may not have reached every endpoint yet.
    update_endpoints(mpi);
}

/// Brings every endpoint in line with the switch.
pub fn update_endpoints(mpi: &Mpi) {
    // Before MPI has started there is no endpoint, and each new one looks for itself.
    let _ = mpi.enter(0, |cx| {
        cx.everywhere(|cx| {
            let observer = cx.objects().tools.observer();
            let p2p = cx.p2p();
            let counted = p2p.engine.watch.as_ref().map(|watch| watch.intra_node_bytes);
            p2p.observe(observer);
            if let (Some(watch), Some(counted)) = (&mut p2p.engine.watch, counted) {
                watch.intra_node_bytes = counted;
            }
        })
    });
}
