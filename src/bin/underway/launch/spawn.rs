//! Starting the ranks' processes, in one process group that cannot outlive the launcher.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{Access, access, fstat};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use underway::bootstrap::mpiexec;
use underway::os::{CpuMask, host_name};
use underway::runtime::status::ranges;

use super::binding;
use super::plan::{App, Plan};
use super::signals::block_only;
use super::topology::Topology;
use crate::failure::{Failure, Result, warn};
use crate::tree::Tree;

/// From Linux's `fcntl.h`; the `libc` crate lacks it for glibc.
const F_SETSIG: i32 = 10;

/// The descriptors that the launcher holds for each rank, and at most for itself.
const DESCRIPTORS_PER_RANK: u64 = 3;
const OWN_DESCRIPTORS: u64 = 24;

pub struct Process {
    pub pid: Pid,
    pub pmi: UnixStream,
    /// Standard output and standard error.
    pub output: [OwnedFd; 2],
}

pub struct Spawner<'a> {
    plan: &'a Plan,
    tree: &'a Tree,
    /// The last program that was started, and its loader variables, cached since finding them means reading its file.
    loader: Option<(&'a App, [(&'static str, OsString); 4])>,
    size: usize,
    masks: Vec<CpuMask>,
    /// The limit that the user set, which the ranks get back.
    descriptors: Rlimit,
    group: Option<Pid>,
    /// Ranks inherit the reading end. When the other closes, however the launcher ends, the kernel kills the group.
    lifeline: (PipeReader, PipeWriter),
}

impl<'a> Spawner<'a> {
    pub fn new(plan: &'a Plan, tree: &'a Tree, machine: &Topology, size: usize) -> Result<Self> {
        let descriptors = process::getrlimit(Resource::Nofile);
        let needed = size as u64 * DESCRIPTORS_PER_RANK + OWN_DESCRIPTORS;
        if let Some(limit) = descriptors.maximum.filter(|limit| *limit < needed) {
            let message = format!("{size} ranks need {needed} open files, but `ulimit -n` allows {limit}");
            return Err(Failure { status: 1, message });
        }
        // Best effort: a sandbox may refuse, and the present limit is usually enough.
        let _ = process::setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });
        let lifeline = io::pipe()?;
        fcntl_setfd(&lifeline.0, FdFlags::empty())?;
        let cpus = binding::assign(&plan.placement, machine, size)?.unwrap_or_default();
        for rank in (0..size).filter(|_| plan.placement.is_reported) {
            let bound =
                cpus.get(rank).map(|cpus| format!("bound to CPUs {}", ranges(cpus.iter().map(|&cpu| cpu as u32))));
            warn(&format!("[{}] rank {rank} {}", host_name(), bound.as_deref().unwrap_or("is not bound")));
        }
        let masks = cpus.into_iter().map(CpuMask::from_iter).collect();
        Ok(Self { plan, tree, loader: None, size, masks, descriptors, group: None, lifeline })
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

    pub fn start(&mut self, rank: usize, app: &'a App, program: &Path) -> Result<Process> {
        let (pmi, theirs) = UnixStream::pair()?;
        let mut command = self.command(rank, app, program, theirs.as_raw_fd());
        command.env(mpiexec::VARIABLE, format!("{}:{}", std::process::id(), fstat(&theirs)?.st_ino));
        let (pmi_fd, mask, descriptors) = (theirs.as_raw_fd(), self.masks.get(rank).copied(), self.descriptors);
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
        let output = [child.stdout.take().expect("piped").into(), child.stderr.take().expect("piped").into()];
        Ok(Process { pid, pmi, output })
    }

    fn command(&mut self, rank: usize, app: &'a App, program: &Path, pmi_fd: RawFd) -> Command {
        let mut command = Command::new(program);
        command.args(&app.arguments).process_group(Pid::as_raw(self.group));
        if let Some(names) = self.plan.inherited_by(app) {
            command.env_clear().envs(names.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        }
        if let Some(folder) = self.plan.folder_of(app) {
            command.current_dir(folder).envs(folder.canonicalize().map(|folder| ("PWD", folder)));
        }
        command.env_remove(underway::dynamic::PARENT);
        command.envs(self.plan.environment.set.iter().chain(&app.environment.set).cloned());
        let folder = self.plan.folder_of(app).cloned().unwrap_or_default();
        let words = std::iter::once(program.into()).chain(app.arguments.iter().map(|word| folder.join(word)));
        if !self.loader.as_ref().is_some_and(|(known, _)| std::ptr::eq(*known, app)) {
            self.loader = Some((app, self.tree.loader_variables(words, |name| self.plan.variable(app, name))));
        }
        command.envs(self.loader.iter().flat_map(|(_, variables)| variables.clone()));
        command.envs(mpiexec::open_mpi_variables([rank, self.size, rank, self.size].map(|it| Some(it.to_string()))));
        // Left by a launcher around this one, these would describe the wrong job.
        for name in ["PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED"] {
            command.env_remove(name);
        }
        command.env("PMI_FD", pmi_fd.to_string());
        command.envs(["PMI_RANK", "MPI_LOCALRANKID"].map(|name| (name, rank.to_string())));
        command.envs(["PMI_SIZE", "MPI_LOCALNRANKS"].map(|name| (name, self.size.to_string())));
        command.stdin(if rank == 0 { Stdio::inherit() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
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
pub fn find_program(plan: &Plan, app: &App) -> Result<PathBuf> {
    let mut folders = Vec::new();
    if !app.program.as_encoded_bytes().contains(&b'/') {
        let path = plan.variable(app, "PATH").or_else(|| std::env::var_os("PATH"));
        folders.extend(app.search_path.iter().chain(&path).flat_map(std::env::split_paths));
    }
    if let Some(folder) = plan.folder_of(app) {
        access(folder.join("."), Access::EXEC_OK)
            .map_err(|error| Failure::usage(format!("cannot enter -wdir {}: {error}", folder.display())))?;
        folders.push(folder.clone());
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
