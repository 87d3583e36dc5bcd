//! Spawned jobs. Each has a launcher of its own, `underway spawn`, which is a child of the process that has asked for it.

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use crate::bootstrap;
use crate::config::Value;
use crate::error::Result;
use crate::model::Info;
use crate::os::{self, CpuMask, sync};

/// In a spawned job, the port at which its parents wait.
pub const PARENT: &str = "UNDERWAY_PARENT";
/// The name of the job's first error handler.
pub const INITIAL_HANDLER: &str = "UNDERWAY_INITIAL_ERRHANDLER";

/// The hints that the launcher is told.
const HOST_KEYS: [&str; 4] = ["host", "hosts", "hostfile", "machinefile"];
const OTHER_KEYS: [&str; 5] = ["wdir", "path", "soft", "env", "mpi_initial_errhandler"];

/// The launchers that have not been seen to end, and the status of the first that has failed.
static RUNNING: Mutex<(Vec<Children>, u8)> = Mutex::new((Vec::new(), 0));

/// One program of a spawn.
pub struct Launch {
    pub program: Vec<u8>,
    pub arguments: Vec<Vec<u8>>,
    pub count: usize,
    pub hints: Info,
}

impl Launch {
    pub fn names_hosts(&self) -> bool {
        HOST_KEYS.iter().any(|key| self.hints.get(key).is_some())
    }

    /// False if Open MPI's hint says that the program never calls `MPI_Init`.
    pub fn uses_mpi(&self) -> bool {
        self.hints.get("ompi_non_mpi").and_then(|text| bool::parse(text.trim())) != Some(true)
    }

    /// The launcher's arguments, each `KEY=VALUE`.
    fn words(&self) -> Vec<OsString> {
        let count = self.count.to_string();
        let hints =
            HOST_KEYS.iter().chain(&OTHER_KEYS).filter_map(|key| Some((*key, self.hints.bytes(key.as_bytes())?)));
        let pairs = [("program", self.program.trim_ascii()), ("ranks", count.as_bytes())].into_iter();
        let pairs = pairs.chain(self.arguments.iter().map(|word| ("argument", &word[..]))).chain(hints);
        pairs.map(|(key, value)| OsString::from_vec([key.as_bytes(), b"=", value].concat())).collect()
    }
}

/// A spawned job. Dropping it ends the job.
pub struct Children {
    launcher: Child,
    /// The launcher is killed when this closes, however this process ends.
    lifeline: Option<ChildStdin>,
}

fn code_of(status: ExitStatus) -> u8 {
    status.code().map_or(1, |code| code as u8)
}

impl Children {
    /// Starts the children, which may run on any of `cpus` and will connect to `port` unless that is empty.
    pub fn start(launches: &[Launch], port: &str, cpus: CpuMask, universe: usize) -> Result<Self> {
        let path = bootstrap::command().ok_or_else(|| error!(Spawn, "cannot find this library in /proc/self/maps"))?;
        let mut command = Command::new(path);
        command.arg("spawn").arg(format!("universe={universe}")).args(cpus.iter().map(|cpu| format!("cpu={cpu}")));
        command.args(launches.iter().flat_map(Launch::words)).env(PARENT, port).stdin(Stdio::piped());
        let mut launcher = command.spawn().map_err(|cause| error!(Spawn, "cannot run {}: {cause}", path.display()))?;
        Ok(Self { lifeline: launcher.stdin.take(), launcher })
    }

    /// The launcher's exit status once it has ended. That counts as 0 if the program has reaped it with a `wait` of its
    /// own.
    fn status(&mut self) -> Option<u8> {
        self.launcher.try_wait().map_or(Some(0), |status| status.map(code_of))
    }

    /// A descriptor that shows an error once the launcher has ended. It is never to be written to.
    pub fn descriptor(&self) -> Option<(OwnedFd, bool)> {
        Some((self.lifeline.as_ref()?.as_fd().try_clone_to_owned().ok()?, false))
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.status() {
            None => Ok(()),
            Some(126 | 127) => bail!(Spawn, "the command cannot be found or run"),
            Some(code) => bail!(Spawn, "the processes ended with status {code} before they had all called MPI_Init"),
        }
    }

    /// Lets the job run until it ends by itself.
    pub fn keep(self) {
        let (running, failure) = &mut *sync::lock(&RUNNING);
        running.retain_mut(|it| {
            let Some(code) = it.status() else { return true };
            if *failure == 0 {
                *failure = code;
            }
            false
        });
        running.push(self);
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        self.lifeline = None;
        if self.status().is_none() {
            let _ = self.launcher.kill().and_then(|()| self.launcher.wait());
        }
    }
}

/// Waits for the spawned jobs when this process exits normally, since its launcher would otherwise kill them. If one
/// has failed, this process exits with that status, unless that says that it was killed and such deaths are tolerated.
pub fn await_children(tolerates_deaths: bool) {
    let (running, earlier) = std::mem::take(&mut *sync::lock(&RUNNING));
    let codes: Vec<_> = running.into_iter().map(|mut children| children.launcher.wait().map_or(0, code_of)).collect();
    if let Some(code) = [earlier].into_iter().chain(codes).find(|&code| code != 0 && !(tolerates_deaths && code > 128))
    {
        os::flush_c_streams();
        bootstrap::say(format_args!("a job that this process spawned has ended with status {code}"));
        os::exit_now(code);
    }
}
