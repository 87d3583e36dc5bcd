//! The threads that make nonblocking accesses. All files share a few, which end as the files are closed.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::os::{self, CpuMask};

/// This many threads serve any number of files.
const THREADS: usize = 4;

/// This many jobs at once may wait for other ranks. Each adds a thread, since those ranks may wait for the jobs behind
/// it.
const BLOCKING_JOBS: usize = 12;

/// One step of a file's work. It returns true to be called again, after the other files have had a turn.
type Job = Box<dyn FnMut() -> bool + Send>;

struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    /// How many [`Lease`]s there are, by their [`Purpose`].
    leases: [usize; 2],
}

impl State {
    /// A file has one job at a time, so it has no use for a second thread.
    fn wanted_threads(&self) -> usize {
        self.leases[Purpose::File as usize].min(THREADS + self.leases[Purpose::BlockingJob as usize])
    }
}

static STATE: Mutex<State> = Mutex::new(State { jobs: VecDeque::new(), threads: 0, leases: [0; 2] });
static CHANGED: Condvar = Condvar::new();

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// For a file that submits jobs.
    File,
    /// For a job of such a file that waits for other ranks.
    BlockingJob,
}

/// Keeps enough worker threads running for its purpose, until it is dropped.
pub struct Lease(Purpose);

impl Lease {
    /// `None` if the thread that it needs cannot start, or too many jobs wait for other ranks. A new thread runs on `cpus`.
    pub fn new(purpose: Purpose, cpus: CpuMask) -> Option<Self> {
        let mut state = state();
        if purpose == Purpose::BlockingJob && state.leases[purpose as usize] == BLOCKING_JOBS {
            return None;
        }
        state.leases[purpose as usize] += 1;
        while state.threads < state.wanted_threads() {
            if os::spawn_quiet("underway-file", move || serve(cpus)).is_err() {
                state.leases[purpose as usize] -= 1;
                return None;
            }
            state.threads += 1;
        }
        Some(Self(purpose))
    }

    /// Has a thread call `job` until it returns false. The lease must last until its last call has begun.
    pub fn submit(&self, job: impl FnMut() -> bool + Send + 'static) {
        state().jobs.push_back(Box::new(job));
        CHANGED.notify_one();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = state();
        state.leases[self.0 as usize] -= 1;
        if state.threads > state.wanted_threads() {
            CHANGED.notify_all();
        }
    }
}

fn serve(cpus: CpuMask) {
    // Where a sandbox refuses it, the thread keeps the CPUs of its rank.
    let _ = cpus.apply();
    let mut locked = state();
    while locked.threads <= locked.wanted_threads() {
        let Some(mut job) = locked.jobs.pop_front() else {
            locked = CHANGED.wait(locked).unwrap_or_else(PoisonError::into_inner);
            continue;
        };
        drop(locked);
        let has_more = job();
        locked = state();
        if has_more {
            locked.jobs.push_back(job);
        }
    }
    locked.threads -= 1;
    // This thread may have been woken for a job, or have just queued one.
    CHANGED.notify_one();
}
