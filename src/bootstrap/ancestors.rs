//! Who started this process: a launcher, or a rank that runs it as a tool.
//!
//! The environment cannot tell. A rank's children inherit the launcher's variables, often from a copy that was made
//! before `MPI_Init`. So a rank marks itself, and a process looks for the mark on its ancestors.

use std::fs::File;
use std::io::{BufRead, BufReader};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

/// The name of an empty mapping, which `/proc/PID/maps` shows. It takes no descriptor, and ends with the program.
const MARK: &str = "underway-is-a-rank";

/// The process that starts the ranks of a host.
pub const HYDRA: &str = "hydra_pmi_proxy";

#[derive(Clone, Copy, PartialEq)]
pub enum Ancestor {
    Rank,
    /// A process with one of our launcher's names, and its process id.
    Mpiexec(u32),
    Hydra,
    OtherLauncher,
}

/// Marks this process as a rank. If that fails, children still find that the launcher's connection is taken.
pub fn mark_rank() {
    if let Ok(file) = memfd_create(MARK, MemfdFlags::CLOEXEC) {
        // SAFETY: the kernel chooses the address, and nothing can touch the page.
        let _ = unsafe { mmap(std::ptr::null_mut(), 1, ProtFlags::empty(), MapFlags::PRIVATE, file, 0) };
    }
}

fn is_marked(pid: u32) -> bool {
    let lines = |maps| BufReader::new(maps).split(b'\n').map_while(Result::ok);
    let is_mark = |line: Vec<u8>| String::from_utf8_lossy(&line).contains(MARK);
    File::open(format!("/proc/{pid}/maps")).is_ok_and(|maps| lines(maps).any(is_mark))
}

/// The name and the parent of a process.
pub fn name_and_parent(pid: impl std::fmt::Display) -> Option<(String, u32)> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    Some((name.into(), rest.split_whitespace().nth(1)?.parse().ok()?))
}

/// The process ids and names of the ancestors that `/proc` shows, from the parent on.
fn ancestors() -> impl Iterator<Item = (u32, String)> {
    let mut next = name_and_parent("self").map(|(_, parent)| parent);
    std::iter::from_fn(move || {
        let pid = next.take()?;
        let (name, parent) = name_and_parent(pid)?;
        next = Some(parent);
        Some((pid, name))
    })
}

fn launcher_named(pid: u32, name: &str) -> Option<Ancestor> {
    match name.split('.').next()? {
        "mpiexec" | "mpirun" | "underway" => Some(Ancestor::Mpiexec(pid)),
        HYDRA => Some(Ancestor::Hydra),
        "slurmstepd" | "flux-shell" | "prte" | "prted" | "prterun" | "orted" | "orterun" => {
            Some(Ancestor::OtherLauncher)
        }
        _ => None,
    }
}

/// The nearest ancestor that is a rank or a launcher.
pub fn nearest() -> Option<Ancestor> {
    ancestors().find_map(|(pid, name)| if is_marked(pid) { Some(Ancestor::Rank) } else { launcher_named(pid, &name) })
}

/// The process that has started this host's ranks, behind any wrappers that did not `exec`. `None` if nothing tells.
///
/// A wrapper was started with this rank's number in its environment, and the launcher was not. That holds for any
/// launcher, so names count only where a wrapper has dropped the variables.
pub fn starter() -> Option<u32> {
    let setting = |name| Some(format!("{name}={}", std::env::var(name).ok()?));
    let settings: Vec<_> = ["PMI_RANK", "PMI_ID", "PMIX_RANK"].into_iter().filter_map(setting).collect();
    let is_wrapper = |pid: u32| {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        settings.iter().all(|setting| environment.split(|&byte| byte == 0).any(|entry| entry == setting.as_bytes()))
    };
    let found = match settings.is_empty() {
        true => ancestors().find(|(pid, name)| launcher_named(*pid, name).is_some()),
        false => ancestors().find(|&(pid, _)| !is_wrapper(pid)),
    };
    found.map(|(pid, _)| pid)
}
