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
    /// It has one of our launcher's names, and this process id.
    Mpiexec(u32),
    Hydra,
    OtherLauncher,
}

/// If this fails, children still find that the launcher's connection is taken.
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

/// The nearest ancestor that is a rank or a launcher, among those that `/proc` shows.
pub fn nearest() -> Option<Ancestor> {
    let mut pid = name_and_parent("self")?.1;
    loop {
        let (name, parent) = name_and_parent(pid)?;
        match name.split('.').next()? {
            _ if is_marked(pid) => return Some(Ancestor::Rank),
            "mpiexec" | "mpirun" | "underway" => return Some(Ancestor::Mpiexec(pid)),
            HYDRA => return Some(Ancestor::Hydra),
            "slurmstepd" | "flux-shell" | "prte" | "prted" | "prterun" | "orted" | "orterun" => {
                return Some(Ancestor::OtherLauncher);
            }
            _ => pid = parent,
        }
    }
}
