//! Jobs on several nodes of a Slurm allocation, which Slurm starts for us.

use std::os::unix::process::CommandExt;
use std::process::Command;

use underway::bootstrap::mpiexec;

use super::placement::{Binding, Ranking};
use super::plan::Plan;
use super::topology::Level;
use crate::failure::{Failure, Result};
use crate::tree::Tree;

pub const SRUN: &str = "srun";

/// The value of `--cpu-bind`, which is empty to leave that to the site. `None` if `srun` cannot express the placement.
fn binding(plan: &Plan) -> Option<&'static str> {
    let it = &plan.placement;
    if it.mapping.is_some() || it.ranking != Ranking::AsMapped || it.cpu_set.is_some() {
        return None;
    }
    Some(match it.binding {
        Binding::Default => "",
        Binding::None => "none",
        Binding::Each(1, Level::Thread) => "threads",
        Binding::Each(1, Level::Core) => "cores",
        Binding::Each(1, Level::Numa) => "ldoms",
        Binding::Each(1, Level::Socket) => "sockets",
        _ => return None,
    })
}

/// The first feature of the plan that `srun` lacks, and that therefore needs Hydra.
pub fn lacks(plan: &Plan) -> Option<&'static str> {
    let routing = &plan.routing;
    let redirects = routing.files.iter().any(Option::is_some) || routing.copies.is_some();
    let features = [
        (plan.apps.len() > 1, "several programs"),
        (plan.inherited_by(&plan.apps[0]).is_some(), "a list of variables to inherit"),
        (binding(plan).is_none(), "this placement"),
        (redirects || routing.label.is_some() || plan.prints_exit_codes, "these options for output"),
        (plan.timeout.is_some(), "a timeout"),
        (!plan.for_hydra.is_empty(), "Hydra's own options"),
    ];
    features.into_iter().find(|&(is_used, _)| is_used).map(|(_, name)| name)
}

/// Executes `srun`, which starts each rank through `underway exec`. Returns only if that fails.
pub fn hand_over(plan: &Plan, tree: &Tree) -> Result<u8> {
    let (app, variable) = (&plan.apps[0], |name| std::env::var(name).ok());
    let (ranks, slots) = (plan.ranks_of(app), plan.hosts.iter().filter_map(|host| host.slots).sum());
    // Every Slurm has this plugin, and it needs no library.
    let plugin = variable("SLURM_MPI_TYPE").filter(|name| name.starts_with("pmi")).unwrap_or("pmi2".into());
    let nodes = plan.ranks_per_host.map_or(ranks, |each| ranks.div_ceil(each)).min(plan.hosts.len());
    let options = [
        ("--mpi", Some(plugin)),
        ("--ntasks", Some(ranks.to_string())),
        ("--nodes", Some(nodes.to_string())),
        ("--ntasks-per-node", plan.ranks_per_host.map(|count| count.to_string())),
        // Some versions do not inherit it from the allocation.
        (
            "--cpus-per-task",
            plan.placement.cpus_per_rank.map(|count| count.to_string()).or(variable("SLURM_CPUS_PER_TASK")),
        ),
        ("--cpu-bind", binding(plan).filter(|word| !word.is_empty()).map(String::from)),
        ("--chdir", plan.folder_of(app).map(|folder| folder.display().to_string())),
        ("--input", Some("0".into())),
        ("--export", Some("ALL".into())),
        ("--kill-on-bad-exit", Some("1".into())),
    ];
    let mut command = Command::new(SRUN);
    command.args(options.into_iter().filter_map(|(option, value)| Some(format!("{option}={}", value?))));
    // A shell that `srun` has started holds its CPUs.
    command.args((ranks > slots).then_some("--overcommit")).args(variable("SLURM_STEP_ID").map(|_| "--overlap"));
    command.envs(plan.environment.set.iter().chain(&app.environment.set).cloned());
    command.env_remove(mpiexec::VARIABLE).env_remove(underway::dynamic::PARENT);
    if plan.routing.is_merged {
        command.stderr(std::io::stdout());
    }
    command.arg(tree.bin.join("underway")).arg("exec").arg(&app.program).args(&app.arguments);
    Err(Failure::cannot_run(SRUN, &command.exec()))
}
