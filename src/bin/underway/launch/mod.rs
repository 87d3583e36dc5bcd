//! `mpiexec` and its agents: they start the ranks of a job, serve PMI to them, relay their output and see them end.
//!
//! `options` makes a plan, `pool` finds its hosts, and `map` deals the ranks to them. The launcher (`job`) and an `agent`
//! on each other host form a tree. Each of them runs a `node`, which does that host's part.

mod agent;
mod allocation;
mod binding;
mod children;
mod complaints;
mod connections;
mod debugger;
mod door;
mod exchange;
mod failed_links;
mod hosts;
mod input;
mod job;
mod link;
mod mailbox;
mod map;
mod message;
mod node;
mod options;
mod output;
mod pipes;
mod placement;
mod plan;
mod pmi;
mod poll;
mod pool;
mod rank_file;
mod ranks;
mod rendezvous;
mod routing;
mod services;
mod signals;
mod spawn;
mod starter;
mod subtree;
mod survey;
mod terminal;
#[cfg(test)]
mod tests;
mod topology;
mod verdict;
mod words;

use std::ffi::OsString;

use underway::VERSION;
use underway::abis::ORIGINALS_RELEASE;
use underway::config::Value;

use crate::failure::{Result, print, warn};
use crate::tree::Tree;
pub use agent::main as agent;
pub use options::{DEFAULTS, DEFAULTS_VARIABLE, SECTIONS, SYNOPSIS, VARIABLES};
use options::{Request, Surroundings};
use plan::{Plan, TOLERANCE, Tolerance};
use pool::Pool;
use starter::Starter;

pub fn main(arguments: &[OsString]) -> Result<u8> {
    match options::parse(arguments, &Surroundings::own())? {
        Request::Help => print(&options::help()),
        // Horovod and others choose their options by a word in this text.
        Request::Version => print(&format!(
            "mpiexec of {VERSION}\nIt takes the options of HYDRA, the launcher of MPICH {ORIGINALS_RELEASE}.\n"
        )),
        Request::Run(plan) => start(*plan),
    }
}

pub fn spawn(arguments: &[OsString]) -> Result<u8> {
    start(children::plan(arguments)?)
}

fn start(mut plan: Plan) -> Result<u8> {
    plan.warnings.iter().for_each(|warning| warn(&format!("mpiexec: {warning}")));
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let allocation = if plan.layout.ignores_allocation {
        None
    } else if plan.layout.names_hosts() {
        // It only decides the starter.
        allocation::find(&variable).unwrap_or(None)
    } else if allocation::is_task(&variable) {
        None
    } else {
        allocation::find(&variable)?
    };
    let (native, hosts) = allocation.map(|it| (it.starter, it.hosts)).unzip();
    let pool = Pool::new(&plan.layout, &plan.spec.placement, hosts.unwrap_or_default())?;
    if plan.spec.starter != Starter::default() {
        let choice = serde_json::to_string(&plan.spec.starter)?;
        plan.spec.environment.set.push((starter::VARIABLE.into(), choice.into()));
    }
    let given = plan.spec.environment.set.iter().rfind(|(name, _)| name == TOLERANCE);
    let given = given.map(|(_, value)| value.to_string_lossy().into_owned());
    if given.or_else(|| variable(TOLERANCE)).is_some_and(|value| bool::parse(value.trim()) == Some(true)) {
        plan.tolerance = Tolerance::Deaths;
        plan.spec.environment.set.push((TOLERANCE.into(), "1".into()));
    }
    plan.spec.name = format!("kvs_{}_0", std::process::id());
    job::run(plan, pool, native, Tree::locate()?)
}
