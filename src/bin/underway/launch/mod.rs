//! `mpiexec`: starts the ranks of a job on this machine, serves PMI to them, relays their output and sees them end.

mod binding;
mod hosts;
mod hydra;
mod job;
mod output;
mod plan;
mod pmi;
mod signals;
mod spawn;

use std::ffi::OsString;

use crate::tree::Tree;
use crate::{Result, VERSION, print};
use plan::Request;

pub fn main(arguments: &[OsString]) -> Result<u8> {
    let plan = match plan::parse(arguments)? {
        Request::Help => return print(plan::HELP),
        Request::Version => return print(&format!("mpiexec of {VERSION}\n")),
        Request::Run(plan) => plan,
    };
    let tree = Tree::locate()?;
    match plan.hosts.iter().find(|host| !host.is_local()) {
        Some(remote) => Err(hydra::hand_over(&plan, &tree, &remote.name)),
        None => job::run(&plan, &tree),
    }
}
