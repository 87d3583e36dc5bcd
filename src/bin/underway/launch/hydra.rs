//! Jobs with remote hosts, which MPICH's launcher starts for us.

use std::os::unix::process::CommandExt;
use std::process::Command;

use underway::bootstrap::mpiexec;

use super::placement::{Binding, Placement, Ranking};
use super::plan::{Environment, Plan};
use super::topology::Level;
use crate::failure::{Failure, Result, warn};
use crate::tree::Tree;

const HYDRA: &str = "mpiexec.hydra";

/// Adds Hydra's options for an environment. `prefix` is `-genv` or `-env`.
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

fn name_of(level: Level) -> &'static str {
    ["hwthread", "core", "l2cache", "l3cache", "numa", "socket", "board"][level as usize]
}

/// Hydra's `-bind-to` and `-map-by`. A warning names what Hydra cannot express.
fn placement_options(placement: &Placement) -> Vec<String> {
    let mapping = placement.mapping.filter(|mapping| mapping.level != Level::Machine);
    let list = |cpus: &Vec<usize>| cpus.iter().map(usize::to_string).collect::<Vec<_>>().join("+");
    let binding = match (&placement.binding, placement.cpus_per_rank) {
        (Binding::None, _) => Some("none".into()),
        (Binding::Listed(lists), _) => Some(format!("user:{}", lists.iter().map(list).collect::<Vec<_>>().join(","))),
        (_, Some(each)) => Some(format!("{}:{each}", name_of(placement.unit()))),
        (Binding::Each(each, level), None) => Some(format!("{}:{each}", name_of(*level))),
        (Binding::Default, None) => mapping.map(|mapping| format!("{}:{}", name_of(mapping.level), mapping.width)),
    };
    let mapping = mapping.filter(|mapping| placement.cpus_per_rank.is_none() || mapping.level > placement.unit());
    let mapping = mapping.map(|mapping| format!("{}:{}", name_of(mapping.level), mapping.width));
    for (is_given, option) in
        [(placement.ranking != Ranking::AsMapped, "-rank-by"), (placement.cpu_set.is_some(), "-cpu-set")]
    {
        if is_given {
            warn(&format!("mpiexec: {option} has no effect across hosts"));
        }
    }
    let options = [("-bind-to", binding), ("-map-by", mapping)].into_iter();
    options.filter_map(|(option, value)| Some([option.into(), value?])).flatten().collect()
}

/// Hydra's options for the whole job, other than its variables.
fn job_options(plan: &Plan) -> Result<Vec<String>> {
    let hosts = plan.hosts.iter().map(|host| host.slots.map_or(host.name.clone(), |n| format!("{}:{n}", host.name)));
    let mut files = plan.routing.files.clone();
    if let Some(folder) = &plan.routing.copies {
        // Hydra neither creates output folders nor copies output.
        for rank in 0..plan.apps.iter().map(|app| plan.ranks_of(app)).sum() {
            std::fs::create_dir_all(folder.join(format!("1/rank.{rank}")))?;
        }
        files = ["stdout", "stderr"].map(|name| Some(format!("{}/1/rank.%r/{name}", folder.display())));
    }
    let [output, mut errors] = files;
    if plan.routing.is_merged {
        errors = output.clone();
    }
    let options = [
        ("-hosts", Some(hosts.collect::<Vec<_>>().join(","))),
        ("-ppn", plan.ranks_per_host.map(|count| count.to_string())),
        ("-prepend-pattern", plan.routing.label.clone()),
        ("-outfile-pattern", output),
        ("-errfile-pattern", errors),
    ];
    let options = options.into_iter().filter_map(|(option, value)| Some([option.into(), value?])).flatten();
    let exit_codes = plan.prints_exit_codes.then(|| "-print-all-exitcodes".into());
    Ok(options.chain(exit_codes).chain(placement_options(&plan.placement)).collect())
}

/// Executes Hydra, which starts each rank through `underway exec`. Returns only if that fails, with an error that says
/// `why` Hydra is needed.
pub fn hand_over(plan: &Plan, tree: &Tree, why: &str) -> Result<u8> {
    let (mut command, underway) = (Command::new(HYDRA), tree.bin.join("underway"));
    command
        .args(job_options(plan)?)
        .args(&plan.for_hydra)
        .env_remove(mpiexec::VARIABLE)
        .env_remove(underway::dynamic::PARENT);
    command.envs(plan.placement.is_reported.then_some(("HYDRA_TOPO_DEBUG", "1")));
    command.envs(plan.timeout.map(|limit| ("MPIEXEC_TIMEOUT", limit.as_secs().to_string())));
    if plan.routing.is_merged {
        command.stderr(std::io::stdout());
    }
    pass_environment(&mut command, "-genv", &plan.environment);
    for (index, app) in plan.apps.iter().enumerate() {
        command.args((index > 0).then_some(":")).arg("-n").arg(plan.ranks_of(app).to_string());
        command.args(plan.folder_of(app).iter().flat_map(|folder| ["-wdir".as_ref(), folder.as_os_str()]));
        pass_environment(&mut command, "-env", &app.environment);
        command.arg(&underway).arg("exec").arg(&app.program).args(&app.arguments);
    }
    let mut failure = Failure::cannot_run(HYDRA, &command.exec());
    failure.message += &format!(
        "\n{why}, and jobs across hosts are started by Hydra, MPICH's launcher. Install it \
         (`apt install mpich`, `dnf install mpich` or `conda install mpich`) and put {HYDRA} on PATH, \
         or use `srun --mpi=pmi2 {} exec PROGRAM`",
        underway.display()
    );
    Err(failure)
}
