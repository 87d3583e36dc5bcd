//! `mpiexec`: starts the ranks of a job on this machine, serves PMI to them, relays their output and sees them end.

mod allocation;
mod binding;
mod children;
mod connections;
mod hosts;
mod hydra;
mod job;
mod mca;
mod options;
mod output;
mod placement;
mod plan;
mod pmi;
mod poll;
mod routing;
mod services;
mod signals;
mod spawn;
mod srun;
mod terminal;
#[cfg(test)]
mod tests;
mod topology;
mod words;

use std::ffi::OsString;

use underway::VERSION;

use crate::failure::{Result, print, warn};
use crate::tree::{Tree, find};
use options::Request;
use topology::Topology;

pub fn main(arguments: &[OsString]) -> Result<u8> {
    match options::parse(arguments)? {
        Request::Help => print(options::HELP),
        Request::Version => print(&format!("mpiexec of {VERSION}\n")),
        Request::Run(mut plan) => {
            let found = plan.hosts.is_empty().then(|| allocation::find(|name| std::env::var(name).ok()));
            if let Some(allocation) = found.transpose()?.flatten() {
                plan.use_allocation(allocation);
            }
            start(*plan)
        }
    }
}

pub fn spawn(arguments: &[OsString]) -> Result<u8> {
    start(children::plan(arguments)?)
}

fn start(mut plan: plan::Plan) -> Result<u8> {
    plan.warnings.iter().for_each(|warning| warn(&format!("mpiexec: {warning}")));
    let tree = Tree::locate()?;
    let machine = Topology::allowed();
    let has_ppr = plan.placement.mapping.is_some_and(|mapping| mapping.ranks_on_each.is_some());
    if let Some(remote) = plan.hosts.iter().find(|host| !host.is_local()) {
        if has_ppr {
            // The other hosts are taken to be like this one.
            plan.ranks_per_host = binding::implied_ranks(&plan.placement, &machine)?;
        }
        let lacks = (plan.is_in_slurm && find(srun::SRUN.as_ref()).is_file()).then(|| srun::lacks(&plan));
        return match lacks {
            Some(None) => srun::hand_over(&plan, &tree),
            Some(Some(feature)) => hydra::hand_over(&plan, &tree, &format!("srun cannot be given {feature}")),
            None => hydra::hand_over(&plan, &tree, &format!("{} is another host", remote.name)),
        };
    }
    if let [app] = &mut plan.apps[..]
        && app.ranks.is_none()
        && (has_ppr || plan.hosts.is_empty() && plan.ranks_per_host.is_none())
    {
        app.ranks = binding::implied_ranks(&plan.placement, &machine)?;
    }
    job::run(&plan, &tree, &machine)
}
