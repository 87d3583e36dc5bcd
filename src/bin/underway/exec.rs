//! `underway exec PROGRAM`: becomes one rank of another launcher's job, as our own launcher would have started it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use underway::bootstrap::mpiexec::{IMITATED, open_mpi_variables};

use crate::failure::{Failure, Result};
use crate::tree::{Tree, find};

/// The variables in which launchers put the rank, the job's size, the local rank and the local size.
const PLACES: [&[&str]; 4] = [
    &["PMI_RANK", "PMI_ID", "SLURM_PROCID"],
    &["PMI_SIZE", "SLURM_STEP_NUM_TASKS"],
    &["MPI_LOCALRANKID", "SLURM_LOCALID", "FLUX_TASK_LOCAL_ID"],
    &["MPI_LOCALNRANKS"],
];

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// The counts in a list of Slurm's, such as `4(x2),3`.
pub fn slurm_counts(list: &str) -> impl Iterator<Item = usize> {
    let run = |run: &str| {
        let (tasks, times) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        Some(std::iter::repeat_n(tasks.trim().parse().ok()?, times.parse().ok()?))
    };
    list.split(',').map_while(run).flatten()
}

pub fn main(program: &OsString, arguments: &[OsString]) -> Result<u8> {
    let (tree, path) = (Tree::locate()?, find(program));
    let mut command = Command::new(&path);
    command.arg0(program).args(arguments);
    let words = std::iter::once(path).chain(arguments.iter().map(PathBuf::from));
    command.envs(tree.loader_variables(words, |name| std::env::var_os(name)));
    let mut place = PLACES.map(|names| names.iter().find_map(|name| variable(name)));
    let in_slurm =
        || slurm_counts(&variable("SLURM_STEP_TASKS_PER_NODE")?).nth(variable("SLURM_NODEID")?.parse().ok()?);
    place[3] = place[3].take().or_else(|| Some(in_slurm()?.to_string()));
    let is_under_open_mpi = variable("OMPI_COMM_WORLD_RANK").is_some() && variable(IMITATED).is_none();
    if place[0].is_some() && !is_under_open_mpi {
        command.envs(open_mpi_variables(place));
    }
    Err(Failure::cannot_run(program, &command.exec()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_slurms_counts() {
        assert_eq!(super::slurm_counts("4(x2),3").collect::<Vec<_>>(), [4, 4, 3]);
    }
}
