//! `underway exec PROGRAM`: becomes one rank of another launcher's job, as our own launcher would have started it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use underway::bootstrap::mpiexec::open_mpi_variables;

use crate::failure::{Failure, Result};
use crate::tree::{Tree, find};

/// Where launchers put the rank, the job's size, and the same two within a host.
const PLACES: [&[&str]; 4] = [
    &["PMI_RANK", "PMI_ID", "SLURM_PROCID"],
    &["PMI_SIZE", "SLURM_STEP_NUM_TASKS"],
    &["MPI_LOCALRANKID", "SLURM_LOCALID", "FLUX_TASK_LOCAL_ID"],
    &["MPI_LOCALNRANKS"],
];

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// The count of a host in a list of Slurm's, such as `4(x2),3`.
fn tasks_on(host: usize, list: &str) -> Option<String> {
    let hosts = list.split(',').flat_map(|run| {
        let (tasks, times) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        std::iter::repeat_n(tasks, times.parse().unwrap_or(0))
    });
    { hosts }.nth(host).map(str::to_owned)
}

pub fn main(program: &OsString, arguments: &[OsString]) -> Result<u8> {
    let (tree, path) = (Tree::locate()?, find(program));
    let mut command = Command::new(&path);
    command.arg0(program).args(arguments);
    let words = std::iter::once(path).chain(arguments.iter().map(PathBuf::from));
    command.envs(tree.loader_variables(words, |name| std::env::var_os(name)));
    let mut place = PLACES.map(|names| names.iter().find_map(|name| variable(name)));
    let in_slurm = || tasks_on(variable("SLURM_NODEID")?.parse().ok()?, &variable("SLURM_STEP_TASKS_PER_NODE")?);
    place[3] = place[3].take().or_else(in_slurm);
    if place[0].is_some() {
        command.envs(open_mpi_variables(place));
    }
    Err(Failure::cannot_run(program, &command.exec()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_slurms_counts() {
        let counts = [0, 1, 2, 3].map(|host| super::tasks_on(host, "4(x2),3"));
        assert_eq!(counts, [Some("4".into()), Some("4".into()), Some("3".into()), None]);
    }
}
