//! Starting the ranks' processes, in one process group that cannot outlive the launcher or the agent.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::fs::{Access, access, fstat};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use underway::bootstrap::mpiexec;
use underway::os::CpuMask;

use super::message::{Assignment, Input};
use super::placement::MemoryPolicy;
use super::plan::{App, Spec, Variables};
use super::rendezvous::TICKET;
use super::signals::block_only;
use super::starter::Kind;
use super::topology::Cpus;
use super::words::items;
use crate::failure::{Failure, Result};
use crate::tree::Tree;

/// From Linux's `fcntl.h`; the `libc` crate lacks it for glibc.
const F_SETSIG: i32 = 10;

/// The descriptors that the launcher holds for each rank, and at most for itself.
const DESCRIPTORS_PER_RANK: u64 = 3;
const OWN_DESCRIPTORS: u64 = 24;

/// The agent's secret, and variables that would describe the job of a launcher around this one.
const WITHHELD: [&str; 5] = [TICKET, "PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED"];

const DEBUGGER: &str = "gdb";
const GPUS: &str = "CUDA_VISIBLE_DEVICES";

pub struct Process {
    pub pid: Pid,
    pub pmi: UnixStream,
    /// Standard input, if it is relayed.
    pub input: Option<OwnedFd>,
    /// Standard output and standard error, unless it has the launcher's own.
    pub output: Option<[OwnedFd; 2]>,
}

/// What all ranks of one program on this host have in common.
struct Program {
    path: PathBuf,
    variables: Variables,
}

impl Program {
    fn new(spec: &Spec, app: &App, tree: &Tree) -> Result<Self> {
        let (path, mut variables) = (find_program(spec, app)?, spec.variables(app));
        let folder = spec.folder_of(app).unwrap_or("".as_ref());
        if let Ok(folder) = folder.canonicalize() {
            variables.insert("PWD".into(), folder.into());
        }
        let words = std::iter::once(path.clone()).chain(app.arguments.iter().map(|word| folder.join(word)));
        let loader = tree.loader_variables(words, |name| spec.variable(app, name));
        variables.extend(loader.map(|(name, value)| (name.into(), value)));
        variables.retain(|name, _| !WITHHELD.iter().any(|withheld| name == withheld));
        Ok(Self { path, variables })
    }
}

pub struct Spawner {
    /// By the index of their entry in the plan.
    programs: BTreeMap<usize, Program>,
    /// The ranks of the whole job.
    size: usize,
    /// One for each rank of this host.
    cpus: Vec<Cpus>,
    /// The limit that the user set, which the ranks get back.
    descriptors: Rlimit,
    group: Option<Pid>,
    /// Ranks inherit the reading end. When the other closes, however the launcher ends, the kernel kills the group.
    lifeline: (PipeReader, PipeWriter),
}

/// The `each` GPUs of the host's rank `index`, from among the `visible` ones if those are limited.
fn gpus_of(index: usize, each: usize, visible: Option<&OsString>) -> Result<String> {
    let all: Vec<String> = match visible {
        Some(list) => items(&list.to_string_lossy()).map(String::from).collect(),
        None => return Ok((index * each..).take(each).map(|gpu| gpu.to_string()).collect::<Vec<_>>().join(",")),
    };
    let lacks = || Failure::usage(format!("-gpus-per-proc {each} needs more than the {} GPUs of {GPUS}", all.len()));
    Ok(all.chunks_exact(each).nth(index).ok_or_else(lacks)?.join(","))
}

/// Sets the calling thread's policy, which its children inherit.
fn apply_memory_policy(policy: &MemoryPolicy) -> Result<()> {
    let (mode, nodes) = match policy {
        MemoryPolicy::Bind(nodes) => (libc::MPOL_BIND, nodes),
        MemoryPolicy::Interleave(nodes) => (libc::MPOL_INTERLEAVE, nodes),
    };
    let mut mask = [0u64; 16];
    for &node in nodes {
        *mask.get_mut(node / 64).ok_or_else(|| Failure::usage(format!("-membind names node {node}")))? |=
            1 << (node % 64);
    }
    // SAFETY: the kernel reads one bit less than it is told of, which is all of `mask`.
    if unsafe { libc::syscall(libc::SYS_set_mempolicy, mode, mask.as_ptr(), mask.len() * 64 + 1) } != 0 {
        return Err(Failure::usage(format!("-membind cannot use the nodes {nodes:?}: {}", io::Error::last_os_error())));
    }
    Ok(())
}

impl Spawner {
    /// Prepares to start the ranks of `share`, each on its `cpus`, in a job of `size`.
    pub fn new(spec: &Spec, tree: &Tree, size: usize, share: &[Assignment], cpus: Vec<Cpus>) -> Result<Self> {
        let mut programs = BTreeMap::new();
        for assignment in share {
            if let Entry::Vacant(entry) = programs.entry(assignment.app) {
                entry.insert(Program::new(spec, &spec.apps[assignment.app], tree)?);
            }
        }
        let (descriptors, count) = (process::getrlimit(Resource::Nofile), share.len());
        let needed = count as u64 * DESCRIPTORS_PER_RANK + OWN_DESCRIPTORS;
        if let Some(limit) = descriptors.maximum.filter(|limit| *limit < needed) {
            return Err(Failure::new(format!(
                "{count} ranks need {needed} open files, but `ulimit -n` allows {limit}"
            )));
        }
        // Best effort: a sandbox may refuse, and the present limit is usually enough.
        let _ = process::setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });
        if let Some(policy) = &spec.placement.memory {
            apply_memory_policy(policy)?;
        }
        let lifeline = io::pipe()?;
        fcntl_setfd(&lifeline.0, FdFlags::empty())?;
        Ok(Self { programs, size, cpus, descriptors, group: None, lifeline })
    }

    /// Sends `signal` once to each of `ranks`, and to whatever they started.
    pub fn signal(&self, ranks: impl Iterator<Item = Pid>, signal: Signal) {
        // Any of them may have ended by now, so errors mean nothing.
        let _ = self.group.map(|group| process::kill_process_group(group, signal));
        self.signal_strays(ranks, signal);
    }

    /// Sends `signal` to those of `ranks` that have left the job's process group.
    pub fn signal_strays(&self, ranks: impl Iterator<Item = Pid>, signal: Signal) {
        for pid in ranks.filter(|pid| process::getpgid(Some(*pid)).ok() != self.group) {
            let _ = process::kill_process_group(pid, signal).or_else(|_| process::kill_process(pid, signal));
        }
    }

    pub fn program(&self, assignment: &Assignment) -> String {
        self.programs[&assignment.app].path.to_string_lossy().into_owned()
    }

    /// Starts the host's rank `index`.
    pub fn start(&mut self, spec: &Spec, index: usize, assignment: &Assignment) -> Result<Process> {
        let (pmi, theirs) = UnixStream::pair()?;
        let (mut command, pmi_fd) = (self.command(spec, index, assignment)?, theirs.as_raw_fd());
        let (rank, program) = (assignment.rank, command.get_program().to_owned());
        command.env("PMI_FD", pmi_fd.to_string());
        command.env(mpiexec::VARIABLE, format!("{}:{}", std::process::id(), fstat(&theirs)?.st_ino));
        let (cpus, descriptors) = (&self.cpus[index], self.descriptors);
        let mask = if cpus.is_empty() { None } else { Some(CpuMask::from_iter(cpus.iter().copied())) };
        let prepare = move || {
            block_only(&[]);
            // The lifeline misses a rank that leaves the group or closes its descriptors.
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            // SAFETY: `theirs` stays open until the child has been started.
            fcntl_setfd(unsafe { BorrowedFd::borrow_raw(pmi_fd) }, FdFlags::empty())?;
            // Where a sandbox refuses these, the rank runs unbound.
            let _ = process::setrlimit(Resource::Nofile, descriptors);
            let _ = mask.map(|mask| mask.apply());
            Ok(())
        };
        // SAFETY: `prepare` only makes system calls; it takes no lock and allocates nothing.
        let mut child = unsafe { command.pre_exec(prepare) }.spawn().map_err(|error| {
            let mut failure = Failure::cannot_run(program, &error);
            if error.kind() == io::ErrorKind::WouldBlock {
                failure.message += &format!("; rank {rank} passes the limit on processes (`ulimit -u` or pids.max)");
            }
            failure
        })?;
        let pid = Pid::from_child(&child);
        if self.group.is_none() {
            self.group = Some(pid);
            tie_lifeline(self.lifeline.0.as_fd(), -pid.as_raw_nonzero().get(), Signal::KILL);
        }
        let output = child.stdout.take().zip(child.stderr.take()).map(|(out, error)| [out.into(), error.into()]);
        Ok(Process { pid, pmi, input: child.stdin.take().map(Into::into), output })
    }

    fn command(&self, spec: &Spec, index: usize, assignment: &Assignment) -> Result<Command> {
        let (app, Program { path, variables }) = (&spec.apps[assignment.app], &self.programs[&assignment.app]);
        let is_debugged = spec.debugged_rank == Some(assignment.rank);
        let mut command = Command::new(if is_debugged { DEBUGGER.as_ref() } else { path.as_os_str() });
        if is_debugged {
            command.args(["-quiet", "--args"]).arg(path);
        } else {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        command.args(&app.arguments).process_group(Pid::as_raw(self.group)).env_clear().envs(variables);
        if let Some(folder) = spec.folder_of(app) {
            command.current_dir(folder);
        }
        let place = [assignment.rank, self.size, index, self.cpus.len()].map(|number| number.to_string());
        command.envs(["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"].into_iter().zip(&place));
        // Slurm has set them for the agent, and scripts choose a rank's GPU by them.
        if spec.starter.kind == Some(Kind::Slurm) {
            command.envs(["SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"].into_iter().zip(&place));
        }
        command.envs(mpiexec::open_mpi_variables(place.map(Some)));
        if let Some(each) = spec.gpus_per_rank {
            command.env(GPUS, gpus_of(index, each, variables.get(OsStr::new(GPUS)))?);
        }
        command.stdin(match assignment.input {
            Input::Nothing => Stdio::null(),
            Input::Inherited => Stdio::inherit(),
            Input::Relayed => Stdio::piped(),
        });
        Ok(command)
    }
}

/// Has the kernel signal a process, or with a negative id a group, when the other end of a pipe closes.
pub fn tie_lifeline(reader: BorrowedFd, owner: i32, signal: Signal) {
    // SAFETY: these commands take integers, and the descriptor is open.
    unsafe {
        libc::fcntl(reader.as_raw_fd(), libc::F_SETOWN, owner);
        libc::fcntl(reader.as_raw_fd(), F_SETSIG, signal.as_raw());
        libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC);
    }
}

/// Finds `app`'s program as Hydra does: on `PATH` for a bare name, then in the working folder, then in ours.
fn find_program(spec: &Spec, app: &App) -> Result<PathBuf> {
    let mut folders = Vec::new();
    if !app.program.as_encoded_bytes().contains(&b'/') {
        let path = spec.variable(app, "PATH").or_else(|| spec.inheritable("PATH".as_ref()));
        folders.extend(app.search_path.iter().chain(&path).flat_map(std::env::split_paths));
    }
    if let Some(folder) = spec.folder_of(app) {
        access(folder.join("."), Access::EXEC_OK)
            .map_err(|error| Failure::usage(format!("cannot enter -wdir {}: {error}", folder.display())))?;
        folders.push(folder.into());
    }
    folders.push(".".into());
    let found: Vec<_> = folders.iter().map(|folder| folder.join(&app.program)).filter(|path| path.exists()).collect();
    match found.iter().find(|path| path.is_file() && access(*path, Access::EXEC_OK).is_ok()) {
        Some(path) => Ok(std::path::absolute(path)?),
        None => {
            let error = if found.is_empty() { Errno::NOENT } else { Errno::ACCESS };
            Err(Failure::cannot_run(&app.program, &error.into()))
        }
    }
}
