//! The thread that hears of deaths in a job which tolerates them, whatever the program's threads are doing.

use super::cx::Mpi;
use super::faults;
use super::instance::Instance;
use crate::bootstrap::Deaths;
use crate::error::{Context, Result};
use crate::os::{self, sync};
use crate::progress::{Progress, TUNING};
use crate::rma;

pub(super) fn start(instance: &'static Instance, mut deaths: Deaths) -> Result<()> {
    let (mpi, setup) = (Mpi { instance, call: None }, instance.setup());
    rma::set_own_name(setup.peers.own_name());
    let watch = move || {
        loop {
            let mut ended = deaths.next(TUNING.watchdog_period / 10);
            // A thread may be spinning for a lock of theirs, within its endpoint.
            ended.iter().for_each(|&peer| rma::break_locks_of(setup.peers.name(peer)));
            // Nothing announces a death in another job, an endpoint that has been opened, or that a ring can be mended.
            if ended.is_empty() && setup.peers.count() == setup.job.size && sync::lock(&instance.failed).is_empty() {
                continue;
            }
            // It fails only once MPI has ended.
            let _ = mpi.enter(0, |cx| {
                // A rank that has left in good order is missed only by the agreements of `MPI_Finalize`.
                let is_finalizing = instance.is_finalizing.load(std::sync::atomic::Ordering::Relaxed);
                ended.retain(|&peer| is_finalizing || !cx.engine().links.has_left(peer));
                faults::announce(cx, &ended)
            });
        }
    };
    os::spawn_quiet("underway-deaths", watch).map(drop).context("cannot start the thread that hears of deaths")
}
