//! Launchers that we cannot talk to. Under them, each process would silently be a job of its own.

use crate::error::Result;

/// What a launcher's variables show. A batch script, which runs once, must match none of these.
enum Sign {
    /// Only tasks have this variable.
    Set(&'static str),
    /// Only tasks have the first variable, and the second, if it is there, is their number.
    Task(&'static str, &'static str),
    /// The variable is above the value that a batch script or a lone task has.
    Above(&'static str, u32),
}

use Sign::{Above, Set, Task};

/// The launchers and their signs. The least specific come last, since launchers also set each other's variables.
const LAUNCHERS: &[(&str, &[Sign])] = &[
    ("Cray PALS", &[Task("PALS_RANKID", "PMI_SIZE"), Task("PALS_APID", "PMI_SIZE")]),
    ("Cray ALPS's aprun", &[Task("ALPS_APP_PE", "PMI_SIZE")]),
    ("LSF's jsrun", &[Task("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"), Above("JSM_NAMESPACE_SIZE", 1)]),
    ("Flux", &[Task("FLUX_TASK_RANK", "FLUX_JOB_SIZE"), Above("FLUX_JOB_SIZE", 1)]),
    ("Open MPI's launcher", &[Set("OMPI_COMM_WORLD_SIZE"), Set("OMPI_COMM_WORLD_RANK"), Set("PRTE_LAUNCHED")]),
    ("a PMIx launcher", &[Set("PMIX_RANK"), Set("PMIX_NAMESPACE")]),
    ("Slurm's srun", &[Above("SLURM_STEP_NUM_TASKS", 1), Above("SLURM_PROCID", 0)]),
    (
        "MVAPICH's mpirun_rsh",
        &[Task("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"), Task("MPIRUN_RANK", "MPIRUN_NPROCS")],
    ),
    ("IBM's poe", &[Task("MP_CHILD", "MP_PROCS")]),
    ("LSF's blaunch", &[Task("LSF_PM_TASKID", "LSB_DJOB_NUMPROC")]),
    ("PBS's pbsdsh", &[Above("PBS_VNODENUM", 0), Above("PBS_NODENUM", 0), Above("PBS_TASKNUM", 1)]),
    ("a launcher", &[Above("PMI_SIZE", 1), Above("PMI_RANK", 0), Above("PMI_ID", 0)]),
];

/// Fails if the environment, whose values `variable` gives, is that of one task among several.
pub fn refuse(variable: impl Fn(&str) -> Option<String>) -> Result<()> {
    // PBS numbers its tasks in hexadecimal. That reads the same as decimal beside 0 and 1.
    let number = |name| u64::from_str_radix(variable(name)?.trim(), 16).ok();
    let shown = |sign: &Sign| match *sign {
        Set(name) => Some((name, variable(name)?)),
        Task(name, size) => Some((name, variable(name)?)).filter(|_| number(size) != Some(1)),
        Above(name, lone) => Some((name, variable(name)?)).filter(|_| number(name) > Some(lone.into())),
    };
    for (launcher, signs) in LAUNCHERS {
        if let Some((name, value)) = signs.iter().find_map(shown) {
            bail!(
                Other,
                "{launcher} started this process ({name}={value}), but offers neither PMI 1 nor PMIx: use our mpiexec, \
                 Hydra, srun --mpi=pmix or --mpi=pmi2, PALS with --pmi=pmix, or flux run -o pmi=simple. \
                 If each task is meant to be a job of its own, start it with `mpiexec -n 1`"
            );
        }
    }
    Ok(())
}
