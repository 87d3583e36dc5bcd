//! Jobs with remote hosts, which MPICH's launcher starts for us.

use std::os::unix::process::CommandExt;
use std::process::Command;

use super::plan::{Environment, Plan};
use crate::Failure;
use crate::tree::Tree;

const HYDRA: &str = "mpiexec.hydra";

/// `prefix` is `-genv` or `-env`.
fn pass_environment(command: &mut Command, prefix: &str, environment: &Environment) {
    match &environment.inherited {
        Some(names) if names.is_empty() => command.arg(format!("{prefix}none")),
        Some(names) => command.arg(format!("{prefix}list")).arg(names.join(",")),
        None => command,
    };
    for (name, value) in &environment.set {
        command.arg(prefix).arg(name).arg(value);
    }
}

/// Becomes Hydra, with our library preloaded into the ranks. Returns only if that fails.
pub fn hand_over(plan: &Plan, tree: &Tree, remote: &str) -> Failure {
    let mut command = Command::new(HYDRA);
    let hosts = plan.hosts.iter().map(|host| host.slots.map_or(host.name.clone(), |n| format!("{}:{n}", host.name)));
    command.arg("-hosts").arg(hosts.collect::<Vec<_>>().join(",")).args(&plan.for_hydra);
    command.args(plan.ranks_per_host.iter().flat_map(|count| ["-ppn".into(), count.to_string()]));
    command.args(plan.label.iter().flat_map(|label| ["-prepend-pattern", label]));
    command.envs(plan.timeout.map(|limit| ("MPIEXEC_TIMEOUT", limit.as_secs().to_string())));
    pass_environment(&mut command, "-genv", &plan.environment);
    for (index, app) in plan.apps.iter().enumerate() {
        command.args((index > 0).then_some(":")).arg("-n").arg(plan.ranks_of(app).to_string());
        command.args(plan.folder_of(app).iter().flat_map(|folder| ["-wdir".as_ref(), folder.as_os_str()]));
        let loader = tree.loader_variables(|name| plan.variable(app, name)).map(|(name, value)| (name.into(), value));
        let others = app.environment.set.iter().filter(|(name, _)| loader.iter().all(|(ours, _)| name != ours));
        let set = others.chain(&loader).cloned().collect();
        pass_environment(&mut command, "-env", &Environment { inherited: app.environment.inherited.clone(), set });
        command.arg(&app.program).args(&app.arguments);
    }
    let mut failure = Failure::cannot_run(HYDRA, &command.exec());
    failure.message += &format!(
        "\n{remote} is another host, and jobs across hosts are started by Hydra, MPICH's launcher. Install it \
         (`apt install mpich`, `dnf install mpich` or `conda install mpich`) and put {HYDRA} on PATH, \
         or use `srun --mpi=pmi2` with LD_PRELOAD={}",
        tree.library().display()
    );
    failure
}
