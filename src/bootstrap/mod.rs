//! Finding the job: this process's rank, the launcher's key-value store, and which ranks share a node.

mod ancestors;
mod connect;
mod deaths;
pub mod foreign;
mod launcher;
pub mod mapping;
pub mod mpiexec;
mod nodes;
mod peers;
mod pieces;
mod places;
mod pmi;
mod pmix;
mod report;
mod stdout;

use std::time::Duration;

pub use ancestors::{name_and_parent, starter};
use connect::Role;
pub use deaths::Deaths;
#[cfg(test)]
pub use launcher::STAND_IN;
pub use launcher::{Identity, Launcher};
use launcher::{LAUNCHER, launcher};
pub use peers::{InterJobPeer, MAX_PEERS, Name, Peer, Peers};
pub use places::Places;
pub use report::{EXAMPLE, NEWLINE, command, condemn, prepare_reports, report, report_lost, say};

use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os;

/// A peer's index in [`Peers`]. Within the own job, that is its rank in `MPI_COMM_WORLD`.
pub type Rank = u32;

/// How often a rank in a barrier calls its callback for other work, if it has one.
const ATTEND_EVERY: Duration = Duration::from_millis(1);

pub struct Job {
    pub rank: Rank,
    pub size: usize,
    /// The name of rank 0, once [`Self::learn_name`] has been called. It is random, not 0, and below 2^63.
    pub name: Name,
    /// Each rank's node. The ranks of a node share memory.
    pub nodes: Places,
    /// Each rank's host, which the settings may split into several nodes.
    pub hosts: Places,
    /// `MPIR_CVAR_PROGRESS_TIMEOUT`.
    timeout: u32,
    /// The process id of the launcher or of its agent on this host, if the launcher is ours.
    mpiexec: Option<u32>,
    /// This and the universe size are fetched at the start, since a forked child cannot talk to the launcher.
    appnum: Option<i32>,
    universe_size: Option<i32>,
}

impl Job {
    /// Connects to the launcher. Without one, the process is a job of one rank.
    pub fn join(settings: &Settings) -> Result<Self> {
        stdout::unbuffer();
        match connect::find_role()? {
            Role::Rank(found, mpiexec) => {
                ancestors::mark_rank();
                LAUNCHER.get_or_init(|| found);
                if mpiexec.is_some() {
                    report::REPORTER.get_or_init(std::process::id);
                }
                return Ok(Self { mpiexec, ..Self::learn(settings)? });
            }
            Role::Alone => {}
            Role::Second => say("another process is this rank of the launcher's job, so this one is a job of its own"),
        }
        Self::learn(settings)
    }

    /// The job as the launcher tells it.
    pub fn learn(settings: &Settings) -> Result<Self> {
        let (name, timeout, one) = (os::random() as u64 >> 2 | 1, settings.progress_timeout, Places::new(&[0]));
        let mut job = Self {
            rank: 0,
            size: 1,
            name,
            nodes: one.clone(),
            hosts: one,
            timeout,
            mpiexec: None,
            appnum: None,
            universe_size: None,
        };
        let Some(launcher) = launcher() else { return Ok(job) };
        let &Identity { rank, size, .. } = launcher.identity();
        ensure!(size <= MAX_PEERS, Other, "a job can have at most {MAX_PEERS} ranks, not {size}");
        job.rank = rank;
        job.size = size as usize;
        job.appnum = launcher.appnum().filter(|&number| number >= 0);
        job.universe_size = launcher.universe_size().filter(|&size| size > 0);
        let hosts = launcher.hosts()?.map_or_else(|| job.hosts_by_name(), Ok)?;
        job.hosts = Places::new(&hosts);
        job.nodes = Places::new(&nodes::split_hosts(&hosts, settings));
        if job.rank == 0 {
            job.publish("name", &job.name.to_string())?;
        }
        Ok(job)
    }

    /// A rank whose peers are threads of this process. Each node is a host.
    #[cfg(test)]
    pub fn simulated(rank: Rank, nodes: &[u32]) -> Self {
        let nodes = Places::new(nodes);
        Self {
            rank,
            size: nodes.size(),
            name: 1,
            hosts: nodes.clone(),
            nodes,
            timeout: 0,
            mpiexec: None,
            appnum: None,
            universe_size: None,
        }
    }

    /// The launcher's name for the job, which all ranks know from the start.
    pub fn title(&self) -> &'static str {
        launcher().map_or("", |launcher| &launcher.identity().job)
    }

    /// Fetches the job's name from rank 0. Call it after a barrier.
    pub fn learn_name(&mut self) -> Result<()> {
        if self.rank > 0 {
            self.name = lookup("name", 0)?.parse().context("the job's name")?;
        }
        Ok(())
    }

    /// Launchers leave the mapping out when it is too long for one value. Then rank 0 alone reads all hosts' names.
    fn hosts_by_name(&self) -> Result<Vec<u32>> {
        self.publish("host", &os::host_name())?;
        self.barrier()?;
        if self.rank == 0 {
            let names = (0..self.size as Rank).map(|rank| lookup("host", rank)).collect::<Result<_>>()?;
            self.publish_bytes("hosts", Places::new(&mapping::number(names)).to_string().as_bytes())?;
        }
        self.barrier()?;
        let hosts = mapping::parse(&String::from_utf8_lossy(&lookup_bytes("hosts", 0)?), self.size);
        hosts.ok_or_else(|| error!(Other, "rank 0 published a malformed list of hosts"))
    }

    /// The ranks on this rank's node, ascending.
    pub fn neighbours(&self) -> Vec<Rank> {
        self.nodes.around(self.rank)
    }

    /// The ranks on this rank's host, ascending.
    pub fn host_ranks(&self) -> Vec<Rank> {
        self.hosts.around(self.rank)
    }

    /// Whether the launcher tells every rank of every death.
    pub fn hears_of_deaths(&self) -> bool {
        self.mpiexec.is_some()
    }

    /// Every rank must call it, and pass a barrier before [`Self::deaths`].
    pub fn announce_process(&self) -> Result<()> {
        if self.hears_of_deaths() { Ok(()) } else { self.publish("process", &deaths::own_process()) }
    }

    pub fn deaths(&self) -> Result<Deaths> {
        if let Some(launcher) = self.mpiexec {
            return Deaths::from_launcher(launcher);
        }
        let mut deaths = Deaths::default();
        for rank in self.host_ranks().into_iter().filter(|&rank| rank != self.rank) {
            deaths.watch(rank, &lookup("process", rank)?)?;
        }
        // No rank may end before all have begun to watch it.
        self.barrier().map(|()| deaths)
    }

    /// Publishes a value, which must hold no blank. Others can [`lookup`] it after the next barrier.
    pub fn publish(&self, key: &str, value: &str) -> Result<()> {
        launcher().map_or(Ok(()), |launcher| launcher.put(&format!("uw-{key}"), value))
    }

    /// Publishes bytes of any length. Others can fetch them with [`lookup_bytes`] after the next barrier.
    pub fn publish_bytes(&self, key: &str, bytes: &[u8]) -> Result<()> {
        (0..).zip(pieces::split(bytes)).try_for_each(|(piece, text)| self.publish(&pieces::key(key, piece), &text))
    }

    pub fn barrier(&self) -> Result<()> {
        self.barrier_with(None)
    }

    /// A barrier of the whole job, which calls `attend` periodically while it waits.
    pub fn barrier_with(&self, attend: Option<&dyn Fn()>) -> Result<()> {
        let Some(launcher) = launcher() else { return Ok(()) };
        let (seconds, began, mut reported) = (self.timeout, os::now(), false);
        let timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
        launcher.enter_barrier()?;
        while !launcher.has_passed(attend.map(|_| ATTEND_EVERY).or(timeout))? {
            if let Some(attend) = attend {
                attend();
            }
            if timeout.is_some_and(|timeout| os::now() - began >= timeout * (1 + u32::from(reported))) {
                ensure!(!reported, Other, "no end after twice MPIR_CVAR_PROGRESS_TIMEOUT={seconds} seconds");
                reported = true;
                say(self.describe_barrier());
            }
        }
        Ok(())
    }

    /// Describes a barrier that is overdue. Only our own launcher tells which ranks are missing.
    fn describe_barrier(&self) -> String {
        self.mpiexec.and_then(|launcher| mpiexec::Service::Barrier.ask(launcher)).unwrap_or_else(|| {
            format!("in MPI_Init or MPI_Finalize for {} s, waiting for ranks that have not called it", self.timeout)
        })
    }

    /// The index of this rank's program on the launcher's command line, if the launcher tells.
    pub fn appnum(&self) -> Option<i32> {
        self.appnum
    }

    pub fn universe_size(&self) -> Option<i32> {
        self.universe_size
    }

    pub fn is_launched(&self) -> bool {
        launcher().is_some()
    }

    /// Asks the name service of Hydra, or of our launcher in a job of several hosts. `None` otherwise, and if it refuses.
    pub fn ask_name_service(&self, request: &str) -> Option<String> {
        let has_service = match self.mpiexec {
            Some(_) => !self.hosts.is_one(),
            None => ancestors::nearest() == Some(ancestors::Ancestor::Hydra),
        };
        launcher().filter(|_| has_service)?.ask_name_service(request)
    }

    /// Tells the launcher that this rank may exit, if that can be taken back. Only ours allows it.
    pub fn pause(&self) -> Result<()> {
        if self.mpiexec.is_some() { self.leave() } else { Ok(()) }
    }

    /// Undoes [`Self::pause`] or [`Self::leave`], and tells whether the launcher serves this rank.
    pub fn resume(&self) -> Result<bool> {
        launcher().map_or(Ok(true), |launcher| launcher.resume(self.mpiexec.is_some()))
    }

    pub fn leave(&self) -> Result<()> {
        launcher().map_or(Ok(()), Launcher::finalize)
    }
}

/// What `rank` published under `key`.
pub fn lookup(key: &str, rank: Rank) -> Result<String> {
    let value = launcher().map(|launcher| launcher.get(&format!("uw-{key}"), rank)).transpose()?.flatten();
    value.ok_or_else(|| error!(Other, "rank {rank} published no `{key}`: do all ranks have the same settings?"))
}

pub fn lookup_bytes(key: &str, rank: Rank) -> Result<Vec<u8>> {
    let bytes = pieces::join(|piece| lookup(&pieces::key(key, piece), rank))?;
    bytes.ok_or_else(|| error!(Other, "rank {rank} published a malformed `{key}`"))
}

/// Ends the whole job with `code`, once what this rank has printed is out.
pub fn abort(code: i32, message: impl std::fmt::Display) -> ! {
    #[cfg(test)]
    assert!(os::virtual_time().is_none(), "{message}");
    os::flush_c_streams();
    report(&message.to_string());
    if Settings::from_environment().is_ok_and(|settings| settings.core_on_abort) {
        std::process::abort();
    }
    if let Some(launcher) = launcher() {
        os::await_output_readers();
        launcher.abort(code);
    }
    os::exit_now(status_of(code))
}

/// Aborts after a delay. A dying rank's sockets close before its launcher hears of it, and the delay lets the launcher
/// name that rank and end this one.
pub fn abort_later(message: impl std::fmt::Display) -> ! {
    std::thread::sleep(Duration::from_millis(500));
    abort(1, message)
}

/// The exit status for an error code. A status has 8 bits, and a code such as 256 must not read as success.
pub fn status_of(code: i32) -> u8 {
    (code as u8).max((code != 0).into())
}
