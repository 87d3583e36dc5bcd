//! The ranks of one host: their processes and their PMI requests. An index counts them within the host.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rustix::process::{Pid, Signal, WaitStatus};
use underway::os::host_name;

use super::connections::Connections;
use super::debugger::Started;
use super::input::Feed;
use super::message::{Assignment, Cause, Ending, Launch, Phase, Question, Up};
use super::pipes::{Pipe, Pipes};
use super::plan::Spec;
use super::pmi::{self, Action, Facts, Server};
use super::routing::Fields;
use super::signals::Signals;
use super::spawn::Spawner;
use super::terminal::Terminal;
use crate::failure::Result;
use crate::status::RankState;

struct Rank {
    rank: usize,
    pid: Pid,
    has_ended: bool,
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

/// What the ranks have done that concerns other hosts.
pub enum Event {
    Put(String, String),
    Ask(usize, Question),
    Entered {
        is_last: bool,
    },
    Report(usize, String),
    /// It goes to the launcher as it is.
    Up(Up),
}

pub struct Ranks {
    spawner: Spawner,
    server: Server,
    ranks: Vec<Rank>,
    pub connections: Connections,
    pub pipes: Pipes,
    pub feed: Feed,
    pub terminal: Option<Terminal>,
    pub events: Vec<Event>,
}

impl Ranks {
    /// Starts the ranks of `share`. Given the launcher's `signals`, they may use its terminal.
    pub fn start(
        spec: &Spec,
        launch: &Launch,
        share: &[Assignment],
        spawner: Spawner,
        signals: Option<&Signals>,
    ) -> Result<Self> {
        let (size, host, process_mapping) = (launch.size, host_name(), launch.process_mapping.clone());
        let facts = Facts { name: spec.name.clone(), size, universe: spec.universe, process_mapping };
        let mut it = Self {
            spawner,
            server: Server::new(share.iter().map(|it| (it.rank, it.app)), facts),
            ranks: Vec::new(),
            connections: Connections::new(share.len()),
            pipes: Pipes::default(),
            feed: Feed::default(),
            terminal: None,
            events: Vec::new(),
        };
        it.pipes.is_quiet = spec.routing.is_quiet;
        for (index, assignment) in share.iter().enumerate() {
            let rank = assignment.rank;
            let copies = spec.routing.open_copies(Fields { rank, size, host: &host, ..Fields::default() })?;
            let process = it.spawner.start(spec, index, assignment)?;
            if let (0, Some(signals)) = (index, signals) {
                it.terminal = Terminal::watch(process.pid, signals);
            }
            let started = Rank { rank, pid: process.pid, has_ended: false, asked: Instant::now(), left: None };
            for (stream, (reader, copy)) in process.output.into_iter().flatten().zip(copies).enumerate() {
                it.pipes.add(Pipe { reader, rank, pid: started.id(), stream, copy });
            }
            if let Some(pipe) = process.input {
                it.feed.add(pipe)?;
            }
            it.connections.add(index, process.pmi)?;
            it.ranks.push(started);
        }
        Ok(it)
    }

    /// The processes of `share`, with which these ranks were started.
    pub fn processes(&self, share: &[Assignment]) -> Vec<Started> {
        let started = |(rank, it): (&Rank, &Assignment)| Started {
            rank: rank.rank,
            pid: rank.id(),
            program: self.spawner.program(it),
        };
        self.ranks.iter().zip(share).map(started).collect()
    }

    fn running(&self) -> impl Iterator<Item = Pid> {
        self.ranks.iter().filter(|rank| !rank.has_ended).map(|rank| rank.pid)
    }

    pub fn have_ended(&self) -> bool {
        self.running().next().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        self.spawner.signal(self.running(), signal);
    }

    pub fn kill(&self, rank: usize) {
        for found in self.ranks.iter().filter(|it| it.rank == rank && !it.has_ended) {
            // It fails only if the process has just ended.
            let _ = rustix::process::kill_process(found.pid, Signal::KILL);
        }
    }

    /// Sends `signal` to the ranks that the terminal does not reach.
    pub fn signal_strays(&self, signal: Signal) {
        self.spawner.signal_strays(self.running(), signal);
    }

    /// What is known of each rank without asking it.
    pub fn states(&self) -> Vec<RankState> {
        let state = |(index, rank): (usize, &Rank)| {
            let call = self.server.waits_in(index).filter(|_| !rank.has_ended);
            let text = match (call, self.server.phase(index)) {
                _ if rank.has_ended => "has exited".into(),
                (Some(call), _) => format!("in {call} for {:.1} s", rank.asked.elapsed().as_secs_f64()),
                (None, Phase::Finalized) => "running, after MPI_Finalize".into(),
                (None, Phase::Active) => {
                    "has called MPI_Init, and does not answer: is it stopped, or MPIR_CVAR_ASYNC_PROGRESS off?".into()
                }
                (None, Phase::New) => "running, and has not called MPI_Init".into(),
            };
            RankState {
                rank: rank.rank as u32,
                pid: rank.id(),
                in_barrier: call.is_some(),
                text,
                ..RankState::default()
            }
        };
        self.ranks.iter().enumerate().map(state).collect()
    }

    /// Notes the end of the process `pid`, and tells whether it was a rank.
    pub fn reap(&mut self, pid: Pid, status: WaitStatus) -> bool {
        let Some(index) = self.ranks.iter().position(|rank| rank.pid == pid && !rank.has_ended) else { return false };
        // The rank's last request, still unread, may be an abort.
        while let Some(key) = self.connections.unread(index) {
            self.serve(key);
        }
        self.ranks[index].has_ended = true;
        self.report(index, Cause::Exit(status.as_raw()));
        true
    }

    fn report(&mut self, index: usize, cause: Cause) {
        let (rank, phase) = (&mut self.ranks[index], self.server.phase(index));
        let ago = rank.left.get_or_insert_with(Instant::now).elapsed();
        self.events.push(Event::Up(Up::Ended(Ending { rank: rank.rank, pid: rank.id(), phase, cause, ago })));
    }

    /// Takes a new connection from a process below `pid`, whose wrapper has closed the rank's first.
    pub fn admit(&mut self, mut socket: UnixStream, pid: u32) -> Result<()> {
        let Some(index) = self.ranks.iter().position(|rank| rank.id() == pid) else { return Ok(()) };
        let (greeting, is_admitted) = self.server.join(index);
        if socket.write_all(greeting.as_bytes()).is_ok() && is_admitted {
            self.connections.add(index, socket)?;
        }
        Ok(())
    }

    /// Reads from connection `key`, and handles each whole request.
    pub fn serve(&mut self, key: usize) {
        let Some((index, requests)) = self.connections.read(key) else { return };
        if self.server.phase(index) == Phase::Active && !self.connections.is_connected(index) {
            self.ranks[index].left.get_or_insert_with(Instant::now);
        }
        let rank = self.ranks[index].rank;
        for line in requests {
            self.ranks[index].asked = Instant::now();
            match self.server.handle(index, &line) {
                Action::None => {}
                Action::Reply(reply) => self.connections.send(index, &reply),
                Action::Put(key, value) => {
                    self.events.push(Event::Put(key, value));
                    self.connections.send(index, pmi::PUT_RESULT);
                }
                Action::Ask(question) => self.events.push(Event::Ask(index, question)),
                Action::Enter { is_last } => self.events.push(Event::Entered { is_last }),
                Action::Report(text) => self.events.push(Event::Report(rank, text)),
                Action::Condemn(other) => self.events.push(Event::Up(Up::Condemned(other))),
                Action::Lost(other) => self.events.push(Event::Up(Up::LinkFailed(rank, other))),
                Action::Abort(code) => self.report(index, Cause::Abort(code)),
                Action::Refuse => self.report(index, Cause::BadRequest(format!("{line:.80}"))),
            }
        }
    }

    pub fn answer(&self, index: usize, question: &Question, answer: Option<&str>) {
        self.connections.send(index, &pmi::reply_to(question, answer));
    }

    pub fn release(&mut self) {
        self.server.release();
        (0..self.ranks.len()).for_each(|index| self.connections.send(index, pmi::BARRIER_OUT));
    }
}
