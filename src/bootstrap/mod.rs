//! Finding the job: this process's rank, the launcher's key-value store, and which ranks share a node.

mod ancestors;
mod connect;
mod foreign;
mod mapping;
pub mod mpiexec;
mod nodes;
mod peers;
mod pmi;
mod stdout;

use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use ancestors::name_and_parent;
use connect::Role;
use peers::MAX_PEERS;
pub use peers::{Name, Peer, Peers, Stranger};
use pmi::Pmi;

use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os;

/// A peer's index in [`Peers`]. Within the own job, that is its rank in `MPI_COMM_WORLD`.
pub type Rank = u32;

static PMI: OnceLock<Pmi> = OnceLock::new();

pub struct Job {
    pub rank: Rank,
    pub size: usize,
    /// That of rank 0, once [`Self::learn_name`] has been called. It is random, not 0, and below 2^63.
    pub name: Name,
    /// Each rank's node. The ranks of a node share memory.
    pub nodes: Arc<[u32]>,
    /// Each rank's host, which the settings may split into several nodes.
    pub hosts: Arc<[u32]>,
    /// `MPIR_CVAR_PROGRESS_TIMEOUT`.
    timeout: u32,
    /// The process id of the launcher, if that is ours.
    launcher: Option<u32>,
}

impl Job {
    /// Connects to the launcher. Without one, the process is a job of one rank.
    pub fn join(settings: &Settings) -> Result<Self> {
        stdout::unbuffer();
        let timeout = settings.progress_timeout;
        let alone = Self {
            rank: 0,
            size: 1,
            name: os::random() as u64 >> 2 | 1,
            nodes: [0].into(),
            hosts: [0].into(),
            timeout,
            launcher: None,
        };
        let (pmi, launcher) = match connect::find_role()? {
            Role::Rank(pmi, launcher) => (pmi, launcher),
            Role::Alone => return Ok(alone),
            Role::Second => {
                say("another process is this rank of the launcher's job, so this one is a job of its own");
                return Ok(alone);
            }
        };
        ancestors::mark_rank();
        let pmi = PMI.get_or_init(|| pmi);
        ensure!(pmi.size <= MAX_PEERS, Other, "a job can have at most {MAX_PEERS} ranks, not {}", pmi.size);
        let mut job = Self { rank: pmi.rank, size: pmi.size as usize, launcher, ..alone };
        job.hosts = match pmi.get("PMI_process_mapping")?.and_then(|text| mapping::parse(&text, job.size)) {
            Some(hosts) => hosts.into(),
            None => job.hosts_by_name()?,
        };
        job.nodes = nodes::split_hosts(&job.hosts, settings).into();
        if job.rank == 0 {
            job.publish("name", &job.name.to_string())?;
        }
        Ok(job)
    }

    /// A rank whose peers are threads of this process. Each node is a host.
    #[cfg(test)]
    pub fn simulated(rank: Rank, nodes: Vec<u32>) -> Self {
        let nodes: Arc<[u32]> = nodes.into();
        Self { rank, size: nodes.len(), name: 1, hosts: nodes.clone(), nodes, timeout: 0, launcher: None }
    }

    /// Call it after a barrier.
    pub fn learn_name(&mut self) -> Result<()> {
        if self.rank > 0 {
            self.name = lookup("name", 0)?.parse().context("the job's name")?;
        }
        Ok(())
    }

    /// Launchers leave the mapping out when it is too long for one value.
    fn hosts_by_name(&self) -> Result<Arc<[u32]>> {
        self.publish("host", &os::host_name())?;
        self.barrier()?;
        let mut first = std::collections::HashMap::new();
        (0..self.size as Rank).map(|rank| Ok(*first.entry(lookup("host", rank)?).or_insert(rank))).collect()
    }

    /// The ranks on this rank's node, ascending.
    pub fn neighbours(&self) -> Vec<Rank> {
        self.sharing(&self.nodes)
    }

    /// The ranks on this rank's host, ascending.
    pub fn host_ranks(&self) -> Vec<Rank> {
        self.sharing(&self.hosts)
    }

    fn sharing(&self, places: &[u32]) -> Vec<Rank> {
        (0..self.size as Rank).filter(|&rank| places[rank as usize] == places[self.rank as usize]).collect()
    }

    /// Others can [`lookup`] the value after the next barrier. It holds no blank.
    pub fn publish(&self, key: &str, value: &str) -> Result<()> {
        PMI.get().map_or(Ok(()), |pmi| pmi.put(&format!("uw-{key}-{}", self.rank), value))
    }

    pub fn barrier(&self) -> Result<()> {
        let (seconds, mut reported) = (self.timeout, false);
        let overdue = || {
            ensure!(!reported, Other, "no end after twice MPIR_CVAR_PROGRESS_TIMEOUT={seconds} seconds");
            reported = true;
            say(self.describe_barrier());
            Ok(())
        };
        let patience = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
        PMI.get().map_or(Ok(()), |pmi| pmi.barrier(patience, overdue))
    }

    /// Only our own launcher tells who is missing.
    fn describe_barrier(&self) -> String {
        let states = self.launcher.map(mpiexec::rank_states).unwrap_or_default();
        states.into_iter().find(|state| state.rank == self.rank).map(|state| state.text).unwrap_or_else(|| {
            format!("in MPI_Init or MPI_Finalize for {} s, waiting for ranks that have not called it", self.timeout)
        })
    }

    /// The index of this rank's program on the launcher's command line, if the launcher tells.
    pub fn appnum(&self) -> Option<i32> {
        PMI.get()?.appnum().ok().filter(|&number| number >= 0)
    }

    pub fn universe_size(&self) -> Option<i32> {
        PMI.get()?.universe_size().ok().filter(|&size| size > 0)
    }

    pub fn is_launched(&self) -> bool {
        PMI.get().is_some()
    }

    /// Asks Hydra's name service. `None` under another launcher, and if it refuses.
    pub fn ask_name_service(&self, request: &str) -> Option<String> {
        PMI.get().filter(|_| ancestors::nearest() == Some(ancestors::Ancestor::Hydra))?.ask_name_service(request)
    }

    /// Tells the launcher that this rank may exit, if that can be taken back. Only ours allows it.
    pub fn pause(&self) -> Result<()> {
        if self.launcher.is_some() { self.leave() } else { Ok(()) }
    }

    /// Undoes [`Self::pause`] or [`Self::leave`], and tells whether the launcher serves this rank.
    pub fn resume(&self) -> Result<bool> {
        PMI.get().map_or(Ok(true), |pmi| pmi.resume(self.launcher.is_some()))
    }

    pub fn leave(&self) -> Result<()> {
        PMI.get().map_or(Ok(()), Pmi::finalize)
    }
}

/// What `rank` published under `key`.
pub fn lookup(key: &str, rank: Rank) -> Result<String> {
    let value = PMI.get().map(|pmi| pmi.get(&format!("uw-{key}-{rank}"))).transpose()?.flatten();
    value.ok_or_else(|| error!(Other, "rank {rank} published no `{key}`: do all ranks have the same settings?"))
}

/// Prints a message on stderr in one write, with the library's name and the rank.
pub fn say(message: impl std::fmt::Display) {
    let rank = PMI.get().map(|pmi| format!(" rank {}", pmi.rank)).unwrap_or_default();
    // There is nowhere to report a closed stderr.
    let _ = std::io::stderr().write_all(format!("Underway{rank}: {message}\n").as_bytes());
}

/// Ends the whole job with `code`, once what this rank has printed is out.
pub fn abort(code: i32, message: impl std::fmt::Display) -> ! {
    #[cfg(test)]
    assert!(os::virtual_time().is_none(), "{message}");
    os::flush_c_streams();
    say(message);
    if let Some(pmi) = PMI.get() {
        os::await_output_readers();
        pmi.abort(code);
    }
    os::exit_now(status_of(code))
}

/// Ends the whole job because the link to `peer` over `route` has failed.
pub fn abort_for_link(peer: Rank, route: impl std::fmt::Display, cause: impl std::fmt::Display) -> ! {
    // A dying rank's sockets close before its launcher hears of it. That gets the time to name it, and to end this one.
    std::thread::sleep(std::time::Duration::from_millis(500));
    abort(1, format_args!("the link to rank {peer} over {route} has failed: {cause}"))
}

/// A process's status has 8 bits, and an error code such as 256 must not read as success.
pub fn status_of(code: i32) -> u8 {
    (code as u8).max((code != 0).into())
}
