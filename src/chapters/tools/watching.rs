//! The switch that keeps the tool interface free until a tool asks.

use crate::p2p::Messaging;
use crate::runtime::Mpi;

/// Has all endpoints start or stop noting what only tools want.
pub fn watch(mpi: &Mpi, is_wanted: bool) {
    if std::mem::replace(&mut mpi.objects().tools.is_watching, is_wanted) != is_wanted {
        // Before MPI has started there is no endpoint, and each new one looks for itself.
        let _ = mpi.enter(0, |cx| {
            cx.everywhere(|cx| {
                let observer = cx.objects().tools.observer();
                cx.p2p().observe(observer);
            })
        });
    }
}
