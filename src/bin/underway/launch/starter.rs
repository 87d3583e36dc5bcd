//! The site's commands that put an agent on a host.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};

use super::hosts::Host;
use super::signals::block_only;
use crate::failure::{Failure, Result};
use crate::tree::{Tree, find};

/// Holds the user's choice of starter in JSON, for the jobs that ranks spawn.
pub const VARIABLE: &str = "UNDERWAY_STARTER";

/// The most agents that one agent or the launcher is the parent of, unless the user says otherwise.
const FANOUT: usize = 32;

/// The starts of the names of variables that describe a host or a login, and so stay behind.
const HOST_VARIABLES: [&str; 15] = [
    "HOSTNAME=",
    "HOST=",
    "DISPLAY=",
    "XAUTHORITY=",
    "SSH_",
    "XDG_RUNTIME_DIR=",
    "XDG_SESSION_",
    "DBUS_SESSION_",
    "KRB5CCNAME=",
    "SLINGSHOT_",
    "SLURMD_NODENAME=",
    "PBS_NODENUM=",
    "PBS_TASKNUM=",
    "PBS_VNODENUM=",
    "PBS_JOBCOOKIE=",
];

/// The starts of the names of variables that `srun` would take for options of the agents' step. Ranks still get them.
const STEP_VARIABLES: [&str; 15] = [
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_GPUS_PER_TASK",
    "SLURM_GPU_BIND",
    "SLURM_TRES_BIND",
    "SLURM_CPU_BIND",
    "SLURM_MEM_BIND",
    "SLURM_DISTRIBUTION",
    "SLURM_DIST_PLANESIZE",
    "SLURM_HINT",
    "SLURM_EXACT",
    "SLURM_EXCLUSIVE",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Ssh,
    Rsh,
    /// Every agent is a child on this host, whatever its host's name.
    Fork,
    Slurm,
    Pals,
    Pbs,
    Lsf,
    Sge,
    Flux,
}

/// Each kind's command, and its other names in `-launcher`.
const KINDS: [(Kind, &str, &[&str]); 9] = [
    (Kind::Ssh, "ssh", &[]),
    (Kind::Rsh, "rsh", &[]),
    (Kind::Fork, "fork", &[]),
    (Kind::Slurm, "srun", &["slurm"]),
    (Kind::Pals, "aprun", &["pals", "alps"]),
    (Kind::Pbs, "pbs_tmrsh", &["pbs", "pbsdsh", "tm"]),
    (Kind::Lsf, "blaunch", &["lsf"]),
    (Kind::Sge, "qrsh", &["sge"]),
    (Kind::Flux, "flux", &[]),
];

impl Kind {
    pub fn named(name: &str) -> Option<Self> {
        KINDS.iter().find(|(_, command, others)| *command == name || others.contains(&name)).map(|known| known.0)
    }

    /// Where its command is, if it is on `PATH` or where the batch system says.
    fn locate(self) -> Option<PathBuf> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        let folder = match self {
            Self::Lsf => variable("LSF_BINDIR"),
            Self::Sge => variable("SGE_ROOT").zip(variable("ARC")).map(|(root, arch)| root.join("bin").join(arch)),
            _ => None,
        };
        let name = self.command();
        [find(name.as_ref())].into_iter().chain(folder.map(|it| it.join(name))).find(|path| path.is_file())
    }

    fn command(self) -> &'static str {
        KINDS[self as usize].1
    }

    /// Whether the tasks of one command share a network's credentials and CPUs of their own. The launcher's host then
    /// gets an agent too.
    pub fn has_steps(self) -> bool {
        matches!(self, Self::Slurm | Self::Pals | Self::Flux)
    }

    /// Whether an agent's standard input and output lead to its parent. Otherwise the launcher starts all agents, and
    /// they call back over TCP.
    pub fn is_shell(self) -> bool {
        matches!(self, Self::Ssh | Self::Rsh | Self::Fork)
    }
}

/// The user's choices, until [`Self::resolve`] has filled in the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Starter {
    pub kind: Option<Kind>,
    /// The command in place of the kind's own, with its first arguments.
    pub program: Vec<OsString>,
    pub arguments: Vec<OsString>,
    /// Open MPI's remote shell and its arguments, which do not count for a batch system's starter.
    pub shell: Vec<OsString>,
    pub shell_arguments: Vec<OsString>,
    pub srun_arguments: Vec<OsString>,
    /// The installed tree on the other hosts.
    pub prefix: Option<OsString>,
    pub fanout: Option<usize>,
    pub forwards_x: bool,
    /// The interface, the launcher's name and the ports for agents that call back.
    pub interface: Option<String>,
    pub launcher_name: Option<String>,
    pub ports: Option<String>,
}

fn quoted(word: &OsStr) -> OsString {
    OsString::from_vec(shlex::bytes::try_quote(word.as_bytes()).expect("a path has no zero").into_owned())
}

fn names(hosts: &[&Host], separator: &str) -> String {
    hosts.iter().map(|host| &*host.name).collect::<Vec<_>>().join(separator)
}

impl Starter {
    /// Chooses the kind, its command and the tree. `native` is the starter of an allocation that has all the hosts.
    /// Returns a warning if the user's tree cannot be ours.
    pub fn resolve(&mut self, native: Option<Kind>, tree: &Tree) -> Result<Option<String>> {
        let has_own_shell = |kind: &Kind| !self.shell.is_empty() && matches!(kind, Kind::Pbs | Kind::Lsf | Kind::Sge);
        let implied = match self.program.first() {
            Some(program) => Path::new(program).file_name().and_then(|name| Kind::named(name.to_str()?)),
            None => native.filter(|kind| kind.locate().is_some() && !has_own_shell(kind)),
        };
        let kind = *self.kind.get_or_insert(implied.unwrap_or(Kind::Ssh));
        if self.program.is_empty() && kind.is_shell() {
            self.program = self.shell.clone();
        }
        match self.program.first_mut() {
            // Agents run it too, from another folder.
            Some(program) if program.as_bytes().contains(&b'/') => *program = std::path::absolute(&*program)?.into(),
            Some(_) => {}
            None if kind.is_shell() => self.program.push(kind.command().into()),
            None => self.program.push(kind.locate().unwrap_or(kind.command().into()).into()),
        }
        let is_foreign = |prefix: &mut OsString| {
            let prefix = Path::new(prefix);
            prefix.join("bin/mpiexec").exists() && !prefix.join("bin/underway").exists()
        };
        let foreign = self.prefix.take_if(is_foreign);
        self.prefix.get_or_insert_with(|| tree.bin.parent().unwrap_or(&tree.bin).into());
        Ok(foreign.map(|prefix| format!("-prefix {} is another MPI's tree, and is ignored", prefix.display())))
    }

    pub fn kind(&self) -> Kind {
        self.kind.unwrap_or(Kind::Ssh)
    }

    pub fn fanout(&self) -> usize {
        self.fanout.unwrap_or(FANOUT)
    }

    pub fn name(&self) -> String {
        let program = self.program.first().and_then(|program| Path::new(program).file_name());
        program.unwrap_or_default().to_string_lossy().into()
    }

    /// The `underway` command on the other hosts.
    pub fn agent(&self) -> PathBuf {
        Path::new(self.prefix.as_deref().unwrap_or_default()).join("bin/underway")
    }

    /// Whether the launcher must send the variable to the agents, since this starter does not bring it.
    pub fn must_forward(&self, name: &OsStr) -> bool {
        let is_among = |starts: &[&str]| {
            let setting = [name.as_bytes(), b"="].concat();
            starts.iter().any(|start| setting.starts_with(start.as_bytes()))
        };
        match self.kind() {
            Kind::Ssh | Kind::Rsh | Kind::Pbs => !is_among(&HOST_VARIABLES),
            Kind::Slurm => is_among(&STEP_VARIABLES),
            Kind::Fork | Kind::Pals | Kind::Lsf | Kind::Sge | Kind::Flux => false,
        }
    }

    /// Makes a command that ends with this process.
    fn command(&self, program: &OsStr) -> Command {
        let (mut command, is_shell) = (Command::new(program), self.kind().is_shell());
        // `ssh` stays in the terminal's foreground to ask for passwords, but the keys are meant for the ranks. A batch
        // system's command gets a group of its own, and the time to cancel its tasks.
        let blocked: &[_] = if is_shell { &[Signal::INT, Signal::QUIT, Signal::TSTP, Signal::TERM] } else { &[] };
        if !is_shell {
            command.process_group(0);
        }
        let prepare = move || {
            block_only(blocked);
            Ok(set_parent_process_death_signal(Some(if is_shell { Signal::KILL } else { Signal::TERM }))?)
        };
        // SAFETY: `prepare` only makes system calls; it takes no lock and allocates nothing.
        unsafe { command.pre_exec(prepare) };
        command
    }

    fn own_command(&self) -> Command {
        let mut command = self.command(&self.program[0]);
        command.args(&self.program[1..]);
        command
    }

    /// The command that runs an agent on `host`, with its standard input and output as the link.
    pub fn through_shell(&self, host: &Host) -> Result<Command> {
        if self.kind() == Kind::Fork {
            let mut command = self.command(self.agent().as_ref());
            command.arg("agent");
            return Ok(command);
        }
        let mut command = self.own_command();
        command.args(&self.arguments).args(&self.shell_arguments);
        if self.name() == "ssh" {
            // A terminal would change the bytes of the link.
            command.args([if self.forwards_x { "-X" } else { "-x" }, "-T", "-oConnectTimeout=30"]);
        }
        if let Some(port) = host.port {
            if self.kind() != Kind::Ssh {
                return Err(Failure::usage(format!("{} has a port, which only ssh takes", host.name)));
            }
            command.arg(format!("-p{port}"));
        }
        command.arg(host.user.as_ref().map_or(host.name.clone(), |user| format!("{user}@{}", host.name)));
        command.arg(quoted(self.agent().as_ref())).arg("agent");
        Ok(command)
    }

    /// One step, since a network such as Slingshot lets only the tasks of a step talk. It has all of each node's share.
    fn srun(&self, hosts: &[&Host]) -> Command {
        let mut components = BTreeMap::<_, Vec<_>>::new();
        for &host in hosts {
            components.entry(host.component).or_default().push(host);
        }
        let mut command = self.own_command();
        for (name, _) in std::env::vars_os().filter(|(name, _)| self.must_forward(name)) {
            command.env_remove(name);
        }
        command.args(["--mpi=none", "--input=none", "--kill-on-bad-exit=1", "--wait=0"]);
        for (place, (component, hosts)) in components.iter().enumerate() {
            if place > 0 {
                command.arg(":");
            }
            if let Some(number) = component {
                command.arg(format!("--het-group={number}"));
            }
            command.args(["--nodes", "--ntasks"].map(|option| format!("{option}={}", hosts.len())));
            command.arg(format!("--nodelist={}", names(hosts, ",")));
            command.args(["--ntasks-per-node=1", "--whole", "--overlap", "--cpu-bind=none", "--export=ALL"]);
            command.args(&self.arguments).args(&self.srun_arguments).arg(self.agent()).args(["agent", "--call"]);
        }
        command
    }

    /// The commands that run an agent on each of `hosts`, which calls back. It finds its ticket among its variables, or
    /// under PBS, which passes on none, in `ticket_file`.
    pub fn through_batch_system(&self, hosts: &[&Host], ticket_file: &Path) -> Vec<Command> {
        let (count, agent) = (hosts.len().to_string(), self.agent().into_os_string());
        let command = |options: &[&str], target: &[&str], agent: &OsStr| {
            let mut command = self.own_command();
            command.args(options).args(&self.arguments).args(target).arg(agent).args(["agent", "--call"]);
            command
        };
        let on_one = |host: &&Host| {
            if self.kind() == Kind::Pbs {
                let mut command = command(&[], &[&host.name], &agent);
                command.arg(&host.name).arg(ticket_file);
                return command;
            }
            let mut command = command(&["-inherit", "-nostdin", "-V"], &[&host.name], &quoted(&agent));
            command.arg(&host.name);
            command
        };
        match self.kind() {
            Kind::Slurm => vec![self.srun(hosts)],
            Kind::Pals => {
                vec![command(&["-n", &count, "-N", "1", "--cc", "none"], &["-L", &names(hosts, ",")], &agent)]
            }
            Kind::Lsf => vec![command(&["-n"], &["-z", &names(hosts, " ")], &quoted(&agent))],
            Kind::Flux => {
                let options = ["run", "-N", &count, "-n", &count, "--exclusive", "-o", "pmi=off"];
                let options = [&options[..], &["-o", "cpu-affinity=off", "-o", "gpu-affinity=off"]].concat();
                vec![command(&options, &[&format!("--requires=host:{}", names(hosts, ","))], &agent)]
            }
            Kind::Pbs | Kind::Sge => hosts.iter().map(on_one).collect(),
            Kind::Ssh | Kind::Rsh | Kind::Fork => Vec::new(),
        }
    }
}
