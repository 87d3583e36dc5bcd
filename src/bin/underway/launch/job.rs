//! A running job: serves its ranks, and ends all of them when one fails.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use mpi::bootstrap::status_of;
use mpi::os::host_name;
use rustix::event::PollFlags;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use super::output::{Output, readable};
use super::plan::Plan;
use super::pmi::{Action, Server};
use super::signals::{self, Signals};
use super::spawn::{Spawner, find_program, relay_input};
use crate::tree::Tree;
use crate::{Failure, Result};

/// How long the others run on after a rank fails. Often all are about to exit, and only one of them says why.
const GRACE: Duration = Duration::from_millis(200);
/// The same once the user has signalled the job, when ranks may be in their handlers.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_millis(1500);
const LONGEST_REQUEST: usize = 1 << 16;
/// As from timeout(1).
const TIMED_OUT: u8 = 124;

struct Rank {
    pid: Pid,
    running: bool,
    pmi: Option<UnixStream>,
    request: Vec<u8>,
    /// The first sign of its end. A peer may notice a death, and abort, before we hear of it from the kernel.
    left: Option<Instant>,
}

struct Job<'a> {
    spawner: Spawner<'a>,
    server: Server,
    ranks: Vec<Rank>,
    /// The earliest failure: later ones are likely to be its effects.
    failure: Option<(Instant, Failure)>,
    kill_at: Option<Instant>,
    killed: bool,
    signalled: bool,
}

pub fn run(plan: &Plan, tree: &Tree) -> Result<u8> {
    let programs = plan.apps.iter().map(|app| find_program(plan, app)).collect::<Result<Vec<_>>>()?;
    let spawner = Spawner::new(plan, tree, plan.apps.iter().map(|app| plan.ranks_of(app)).sum())?;
    let appnums = plan.apps.iter().enumerate().flat_map(|(index, app)| std::iter::repeat_n(index, plan.ranks_of(app)));
    let server = Server::new(appnums.clone(), plan.universe);
    let signals = Signals::catch()?;
    let mut job =
        Job { spawner, server, ranks: Vec::new(), failure: None, kill_at: None, killed: false, signalled: false };

    let label = plan.label.as_deref().unwrap_or("").replace("%h", &host_name());
    let (mut pipes, mut terminal_input) = (Vec::new(), None);
    for (rank, appnum) in appnums.enumerate() {
        let process = job.spawner.start(rank, &plan.apps[appnum], &programs[appnum])?;
        pipes.push((label.replace("%r", &rank.to_string()), process.output));
        terminal_input = terminal_input.or(process.input);
        job.ranks.push(Rank { pid: process.pid, running: true, pmi: Some(process.pmi), request: vec![], left: None });
    }
    let output = Output::start(pipes)?;
    if let Some(input) = terminal_input {
        relay_input(input);
    }
    job.supervise(&signals, plan.timeout)?;
    if job.kill_at.is_some() {
        job.signal(Signal::KILL);
    }

    // A reader that never reads must not make the launcher deaf to signals.
    signals::block_only(&[]);
    let relayed = output.finish();
    match job.failure {
        Some((_, failure)) => Err(failure),
        None => relayed.map(|()| 0).map_err(|e| Failure { status: 1, message: format!("output was lost: {e}") }),
    }
}

impl Job<'_> {
    /// Returns when every rank has ended.
    fn supervise(&mut self, signals: &Signals, timeout: Option<Duration>) -> Result<()> {
        const SIGNALS: usize = usize::MAX;
        let started = Instant::now();
        while self.ranks.iter().any(|rank| rank.running) {
            let deadline = self.kill_at.or(timeout.map(|limit| started + limit)).filter(|_| !self.killed);
            let sockets = self.ranks.iter().enumerate().filter_map(|(i, rank)| Some((i, rank.pmi.as_ref()?.as_fd())));
            let wait = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            let mut ready = readable(sockets.chain([(SIGNALS, signals.as_fd())]), wait)?;
            ready.sort_by_key(|(_, events)| !events.contains(PollFlags::HUP));
            for (index, _) in ready {
                match index {
                    SIGNALS => std::iter::from_fn(|| signals.pending()).for_each(|signal| self.on_signal(signal)),
                    rank => self.serve(rank),
                }
            }
            self.check_barrier();
            if deadline.is_some_and(|at| at <= Instant::now()) {
                if let (None, Some(limit)) = (&self.failure, timeout.filter(|_| self.kill_at.is_none())) {
                    let message = format!("the job was ended at its time limit of {} s", limit.as_secs());
                    self.failure = Some((Instant::now(), Failure { status: TIMED_OUT, message }));
                }
                self.killed = true;
                self.signal(Signal::KILL);
            }
        }
        Ok(())
    }

    fn signal(&self, signal: Signal) {
        self.spawner.signal(self.ranks.iter().filter(|rank| rank.running).map(|rank| rank.pid), signal);
    }

    fn on_signal(&mut self, signal: Signal) {
        if signal == Signal::CHILD {
            while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
                if let Some(rank) = self.ranks.iter().position(|rank| rank.pid == pid) {
                    self.on_exit(rank, status);
                }
            }
            return;
        }
        self.signal(signal);
        if signal == Signal::TSTP {
            let _ = process::kill_process(process::getpid(), Signal::STOP);
        } else if signal == Signal::INT && self.signalled {
            // A second Ctrl-C ends ranks that ignore the first.
            self.end_soon();
        }
        self.signalled |= [Signal::INT, Signal::TERM, Signal::HUP].contains(&signal);
    }

    fn on_exit(&mut self, rank: usize, status: WaitStatus) {
        // Its last words may be an abort.
        while let Some(socket) = &self.ranks[rank].pmi
            && rustix::io::ioctl_fionread(socket).is_ok_and(|unread| unread > 0)
        {
            self.serve(rank);
        }
        self.ranks[rank].running = false;
        match (status.terminating_signal(), status.exit_status().unwrap_or(0) as u8) {
            (Some(_), _) if self.killed && self.failure.is_some() => return,
            (Some(signal), _) => {
                self.blame(rank, 128 + signal as u8, &format!("was killed by {}", signals::describe(signal)));
            }
            (None, code) if self.server.is_active(rank) => {
                self.blame(rank, code.max(1), &format!("exited with status {code} without calling MPI_Finalize"));
            }
            (None, 0) => return,
            (None, code) => self.blame(rank, code, &format!("exited with status {code}")),
        }
        // After MPI_Finalize nobody waits for this rank, and the others may still be writing their results.
        if !self.server.has_finalized(rank) {
            self.end_soon();
        }
    }

    /// Ends the job if ranks are waiting for one that has gone.
    fn check_barrier(&mut self) {
        if let Some(rank) = (0..self.ranks.len()).find(|&r| !self.ranks[r].running && self.server.is_awaited(r)) {
            self.blame(rank, 1, "exited with status 0 without calling MPI_Init, while other ranks wait for it");
            self.end_soon();
        }
    }

    fn blame(&mut self, rank: usize, status: u8, what: &str) {
        let at = *self.ranks[rank].left.get_or_insert_with(Instant::now);
        // A rank that left in good order caused nothing, however early that was.
        let at = if self.server.has_finalized(rank) { Instant::now() } else { at };
        if self.failure.as_ref().is_none_or(|(earliest, _)| at < *earliest) {
            let message =
                format!("rank {rank} (pid {}) on {} {what}", self.ranks[rank].pid.as_raw_nonzero(), host_name());
            self.failure = Some((at, Failure { status, message }));
        }
    }

    fn end_soon(&mut self) {
        self.kill_at.get_or_insert(Instant::now() + if self.signalled { GRACE_AFTER_SIGNAL } else { GRACE });
    }

    /// Reads from `rank`'s PMI socket, which must be ready, and answers each whole request.
    fn serve(&mut self, rank: usize) {
        let state = &mut self.ranks[rank];
        let Some(socket) = &mut state.pmi else { return };
        let mut buffer = [0; 4096];
        let length = socket.read(&mut buffer).unwrap_or(0);
        state.request.extend(&buffer[..length]);
        if length == 0 || state.request.len() > LONGEST_REQUEST {
            state.pmi = None;
            if self.server.is_active(rank) {
                state.left.get_or_insert_with(Instant::now);
            }
        }
        while let Some(end) = self.ranks[rank].request.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = self.ranks[rank].request.drain(..=end).collect();
            let line = String::from_utf8_lossy(&line[..end]);
            match self.server.handle(rank, &line) {
                Action::None => {}
                Action::Reply(reply) => self.ranks[rank].send(&reply),
                Action::Release(reply) => self.ranks.iter_mut().for_each(|rank| rank.send(reply)),
                Action::Abort(code) => {
                    self.blame(rank, status_of(code), &format!("aborted the job with code {code}"));
                    self.end_soon();
                }
                Action::Refuse => {
                    self.blame(rank, 1, &format!("sent a request that is not PMI 1.1: {line:.80}"));
                    self.end_soon();
                }
            }
        }
    }
}

impl Rank {
    fn send(&mut self, reply: &str) {
        // If the rank has died, SIGCHLD will say so.
        let _ = self.pmi.as_mut().map(|socket| socket.write_all(reply.as_bytes()));
    }
}
