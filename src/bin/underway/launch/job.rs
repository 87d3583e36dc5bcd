//! A running job: serves its ranks, and ends all of them when one fails.

use std::io::Write;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use underway::bootstrap::mpiexec::{RankState, Service};
use underway::bootstrap::status_of;
use underway::os::host_name;
use underway::runtime::status::ranges;

use super::connections::Connections;
use super::output::Output;
use super::plan::Plan;
use super::pmi::{Action, Server};
use super::poll::readable;
use super::services::Services;
use super::signals::{self, Sender, Signals};
use super::spawn::{Spawner, find_program, tie_lifeline};
use super::terminal::Terminal;
use super::topology::Topology;
use crate::failure::{Failure, Result, print, warn};
use crate::status;
use crate::tree::Tree;

/// How long the others run on after a rank fails. Often all are about to exit, and only one of them says why.
const GRACE: Duration = Duration::from_millis(200);
/// How long the others run on after a rank fails, once the user has signalled the job and ranks may be in their
/// handlers.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_millis(1500);
/// The exit status after a timeout, as in timeout(1).
const TIMED_OUT: u8 = 124;

struct Rank {
    pid: Pid,
    /// The rank's exit status. `None` while it runs.
    status: Option<WaitStatus>,
    /// When the rank last made a PMI request.
    asked: Instant,
    /// The first sign of its end. A peer may notice a death, and abort, before we hear of it from the kernel.
    left: Option<Instant>,
}

impl Rank {
    fn id(&self) -> u32 {
        self.pid.as_raw_nonzero().get() as u32
    }
}

/// What can wake the launcher.
enum Source {
    Service(Service),
    Connection(usize),
    Signals,
}

struct Job<'a> {
    spawner: Spawner<'a>,
    server: Server,
    connections: Connections,
    services: Services,
    terminal: Option<Terminal>,
    ranks: Vec<Rank>,
    /// The earliest failure: later ones are likely to be its effects.
    failure: Option<(Instant, Failure)>,
    /// What the ranks were doing when we killed them.
    last_status: Option<String>,
    kill_at: Option<Instant>,
    /// When a Ctrl-C counts as ignored, until the status has been printed for it.
    report_at: Option<Instant>,
    killed: bool,
    signalled: bool,
}

pub fn run(plan: &Plan, tree: &Tree, machine: &Topology) -> Result<u8> {
    let programs = plan.apps.iter().map(|app| find_program(plan, app)).collect::<Result<Vec<_>>>()?;
    let size = plan.apps.iter().map(|app| plan.ranks_of(app)).sum();
    let spawner = Spawner::new(plan, tree, machine, size)?;
    let (sinks, routes) = plan.routing.open(size)?;
    let appnums = plan.apps.iter().enumerate().flat_map(|(index, app)| std::iter::repeat_n(index, plan.ranks_of(app)));
    let signals = Signals::catch()?;
    // From here on we outlive the parent, to pass on what the ranks have written.
    if let Some(parent) = plan.parent {
        tie_lifeline(parent, std::process::id() as i32, Signal::IO);
    }
    let mut job = Job::new(spawner, Server::new(appnums.clone(), plan.universe), size);

    let mut pipes = Vec::new();
    for (rank, appnum) in appnums.enumerate() {
        let process = job.spawner.start(rank, &plan.apps[appnum], &programs[appnum])?;
        if rank == 0 {
            job.terminal = Terminal::watch(process.pid, &signals);
        }
        pipes.extend(process.output);
        job.connections.add(rank, process.pmi)?;
        job.ranks.push(Rank { pid: process.pid, status: None, asked: Instant::now(), left: None });
    }
    let output = Output::start(pipes.into_iter().zip(routes), sinks, plan.routing.label.as_deref().unwrap_or(""))?;
    job.supervise(&signals, plan.timeout)?;
    if job.kill_at.is_some() {
        job.signal(Signal::KILL);
    }
    job.terminal = None;

    // A reader that never reads must not keep the launcher from handling signals.
    signals::block_only(&[Signal::TTIN, Signal::TTOU]);
    let relayed = output.finish();
    job.last_status.iter().for_each(|status| warn(status));
    if plan.prints_exit_codes {
        let codes: Vec<_> = job.ranks.iter().filter_map(|rank| Some(rank.status?.as_raw().to_string())).collect();
        let _ = print(&format!("[mpiexec@{host}] Exit codes: [{host}] {}\n", codes.join(","), host = host_name()));
    }
    match job.failure {
        Some((_, failure)) => Err(failure),
        None => relayed.map(|()| 0).map_err(|error| Failure::new(format!("output was lost: {error}"))),
    }
}

impl<'a> Job<'a> {
    fn new(spawner: Spawner<'a>, server: Server, size: usize) -> Self {
        Self {
            spawner,
            server,
            connections: Connections::new(size),
            services: Services::open(),
            terminal: None,
            ranks: Vec::new(),
            failure: None,
            last_status: None,
            kill_at: None,
            report_at: None,
            killed: false,
            signalled: false,
        }
    }

    /// Returns when every rank has ended.
    fn supervise(&mut self, signals: &Signals, timeout: Option<Duration>) -> Result<()> {
        let started = Instant::now();
        while self.running().next().is_some() {
            let kill_at = self.kill_at.or(timeout.map(|limit| started + limit)).filter(|_| !self.killed);
            let report_at = self.report_at.filter(|_| self.kill_at.is_none());
            let wait = kill_at.iter().chain(&report_at).map(|at| at.saturating_duration_since(Instant::now()));
            let sources = (self.services.sockets().map(|(service, socket)| (Source::Service(service), socket)))
                .chain(self.connections.sockets().map(|(key, socket)| (Source::Connection(key), socket)))
                .chain([(Source::Signals, signals.as_fd())]);
            let mut ready = readable(sources, wait.min())?;
            ready.sort_by_key(|(_, events)| !events.contains(PollFlags::HUP));
            for (source, _) in ready {
                match source {
                    Source::Service(Service::Join) => self.admit()?,
                    Source::Service(Service::Status) => self.services.tell_status(|| self.states()),
                    Source::Connection(key) => self.serve(key),
                    Source::Signals => {
                        std::iter::from_fn(|| signals.pending()).for_each(|(signal, by)| self.on_signal(signal, by));
                    }
                }
            }
            self.check_barrier();
            if self.running().next().is_none() {
                break;
            } else if kill_at.is_some_and(|at| at <= Instant::now()) {
                self.kill(timeout.filter(|_| self.kill_at.is_none()));
            } else if self.kill_at.is_none() && self.report_at.take_if(|at| *at <= Instant::now()).is_some() {
                let report = self.report("the job goes on after Ctrl-C, and a second one will end it");
                // Whoever reads our standard error may be stuck as well.
                std::thread::Builder::new().spawn(move || warn(&report))?;
            }
        }
        Ok(())
    }

    fn running(&self) -> impl Iterator<Item = Pid> {
        self.ranks.iter().filter(|rank| rank.status.is_none()).map(|rank| rank.pid)
    }

    /// Kills the job, because it has reached `limit` or its grace period is over.
    fn kill(&mut self, limit: Option<Duration>) {
        if self.report_at.take().is_some() {
            self.last_status = Some(self.report("ranks went on after Ctrl-C"));
        } else if limit.is_some() {
            self.last_status = Some(self.report("the time is up"));
        }
        if let (None, Some(limit)) = (&self.failure, limit) {
            let message = format!("the job was ended at its time limit of {} s", limit.as_secs());
            self.failure = Some((Instant::now(), Failure { status: TIMED_OUT, message }));
        }
        self.killed = true;
        self.signal(Signal::KILL);
    }

    fn report(&self, reason: &str) -> String {
        format!("mpiexec: {reason}. The status:\n{}", status::of_own_job(self.states()))
    }

    /// What the launcher knows of each rank without asking it.
    fn states(&self) -> Vec<RankState> {
        let absent = ranges((0..self.ranks.len()).filter(|&rank| self.server.is_awaited(rank)).map(|rank| rank as u32));
        let state = |(rank, process): (usize, &Rank)| {
            let text = match self.server.waits_in(rank) {
                _ if process.status.is_some() => "has exited".into(),
                Some(call) => {
                    let seconds = process.asked.elapsed().as_secs_f64();
                    format!("in {call} for {seconds:.1} s; ranks that have not arrived: {absent}")
                }
                None if self.server.has_finalized(rank) => "running, after MPI_Finalize".into(),
                None if self.server.is_active(rank) => {
                    "has called MPI_Init, and does not answer: is it stopped, or MPIR_CVAR_ASYNC_PROGRESS off?".into()
                }
                None => "running, and has not called MPI_Init".into(),
            };
            RankState { rank: rank as u32, pid: process.id(), in_barrier: self.server.waits_in(rank).is_some(), text }
        };
        self.ranks.iter().enumerate().map(state).collect()
    }

    fn signal(&self, signal: Signal) {
        self.spawner.signal(self.running(), signal);
    }

    fn on_signal(&mut self, signal: Signal, sender: Sender) {
        match signal {
            Signal::CHILD => self.reap(),
            Signal::IO => {
                self.failure.get_or_insert((Instant::now(), Failure::new("the parent has ended")));
                self.kill(None);
            }
            // A pager in our own group wants the terminal.
            Signal::TTIN | Signal::TTOU => {
                if self.terminal.as_ref().is_some_and(Terminal::take_back) {
                    let _ = process::kill_current_process_group(Signal::CONT);
                }
            }
            // The terminal has sent this signal to the ranks' group already.
            _ if self.terminal.as_ref().is_some_and(|it| sender == Sender::Process(Some(it.watcher))) => {
                self.spawner.signal_strays(self.running(), signal);
            }
            _ => self.signal(signal),
        }
        if signal == Signal::TSTP {
            self.terminal.as_ref().map(Terminal::take_back);
            let _ = process::kill_process(process::getpid(), Signal::STOP);
        } else if signal == Signal::INT {
            // A second Ctrl-C ends ranks that ignore the first.
            if self.signalled {
                self.end_soon();
            }
            self.report_at = Some(Instant::now() + GRACE_AFTER_SIGNAL);
        }
        self.signalled |= [Signal::INT, Signal::TERM, Signal::HUP].contains(&signal);
    }

    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if let Some(rank) = self.ranks.iter().position(|rank| rank.pid == pid) {
                self.on_exit(rank, status);
            }
        }
    }

    fn on_exit(&mut self, rank: usize, status: WaitStatus) {
        // The rank's last request, still unread, may be an abort.
        while let Some(key) = self.connections.unread(rank) {
            self.serve(key);
        }
        self.ranks[rank].status = Some(status);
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
        if let Some(rank) = (0..self.ranks.len()).find(|&r| self.ranks[r].status.is_some() && self.server.is_awaited(r))
        {
            let how = if self.server.has_finalized(rank) { "after finalizing" } else { "without calling MPI_Init" };
            self.blame(rank, 1, &format!("exited with status 0 {how}, while other ranks wait for it"));
            self.end_soon();
        }
    }

    fn blame(&mut self, rank: usize, status: u8, what: &str) {
        let at = *self.ranks[rank].left.get_or_insert_with(Instant::now);
        // A rank that finalized is not the cause of a failure, however early it left.
        let at = if self.server.has_finalized(rank) { Instant::now() } else { at };
        if self.failure.as_ref().is_none_or(|(earliest, _)| at < *earliest) {
            let message = format!("rank {rank} (pid {}) on {} {what}", self.ranks[rank].id(), host_name());
            self.failure = Some((at, Failure { status, message }));
        }
    }

    fn end_soon(&mut self) {
        self.kill_at.get_or_insert(Instant::now() + if self.signalled { GRACE_AFTER_SIGNAL } else { GRACE });
    }

    /// Takes a new connection from a process whose wrapper has closed the rank's first.
    fn admit(&mut self) -> Result<()> {
        let Some((mut socket, pid)) = self.services.joiner() else { return Ok(()) };
        let Some(rank) = self.ranks.iter().position(|rank| rank.id() == pid) else { return Ok(()) };
        let (greeting, is_admitted) = self.server.join(rank);
        if socket.write_all(greeting.as_bytes()).is_ok() && is_admitted {
            self.connections.add(rank, socket)?;
        }
        Ok(())
    }

    /// Reads from connection `key`, and answers each whole request.
    fn serve(&mut self, key: usize) {
        let Some((rank, requests)) = self.connections.read(key) else { return };
        if self.server.is_active(rank) && !self.connections.is_connected(rank) {
            self.ranks[rank].left.get_or_insert_with(Instant::now);
        }
        for line in requests {
            self.ranks[rank].asked = Instant::now();
            match self.server.handle(rank, &line) {
                Action::None => {}
                Action::Reply(reply) => self.connections.send(rank, &reply),
                Action::Release(reply) => (0..self.ranks.len()).for_each(|rank| self.connections.send(rank, reply)),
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
