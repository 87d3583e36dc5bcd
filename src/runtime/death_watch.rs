//! The threads that hear of deaths in a job which tolerates them, whatever the program's threads are doing.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::Duration;

use super::cx::Mpi;
use super::faults;
use super::instance::Instance;
use crate::bootstrap::Deaths;
use crate::error::{Context, Result};
use crate::os::{self, sync};
use crate::progress::TUNING;
use crate::rma;

/// One thread listens, and another tells the endpoints. A thread that holds one may itself be waiting for the news.
pub(super) fn start(instance: &'static Instance, mut deaths: Deaths) -> Result<()> {
    let (mpi, setup, (news, awaited)) = (Mpi { instance, call: None }, instance.setup(), mpsc::channel());
    // A rank that has left in good order is missed only by the agreements of `MPI_Finalize`.
    let is_missed = move |&peer: &_| instance.is_finalizing.load(Relaxed) || !setup.node.has_left(peer);
    let listen = move || {
        os::ask_for_short_slices();
        loop {
            let ended = deaths.next(Duration::MAX);
            // The launcher knows only the wrapper that has started this process.
            if ended.contains(&setup.job.rank) {
                os::exit_now(1);
            }
            for peer in ended.into_iter().filter(is_missed) {
                rma::break_locks_of(setup.peers.name(peer));
                instance.add_failed(peer);
                news.send(()).expect("the other thread never ends");
            }
        }
    };
    let tell = move || {
        os::ask_for_short_slices();
        loop {
            // Nothing announces a death in another job, an endpoint that has been opened, or that an inbox can be mended.
            let _ = awaited.recv_timeout(TUNING.watchdog_period / 10);
            if setup.peers.count() > setup.job.size || !sync::lock(&instance.failed).is_empty() {
                faults::announce(&mpi, &[]);
            }
        }
    };
    let started = os::spawn_quiet("underway-faults", tell).and_then(|_| os::spawn_quiet("underway-deaths", listen));
    started.map(drop).context("cannot start the threads that hear of deaths")
}
