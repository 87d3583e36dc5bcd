//! `underway spawn KEY=VALUE...`: the launcher of a job that `MPI_Comm_spawn` starts. Only the library runs it.
//!
//! Each `program` begins an entry, which the keys after it describe. Standard input is a pipe that the parent holds open.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::PollFlags;
use rustix::io::{FdFlags, fcntl_setfd};
use underway::dynamic::{INITIAL_HANDLER, PARENT};
use underway::os::CpuMask;

use super::hosts::{self, Host};
use super::placement::Binding;
use super::plan::{App, Demand, Plan};
use super::poll::readable;
use super::spawn::tie_lifeline;
use super::starter;
use super::words::{count, split_assignment};
use crate::failure::{Failure, Result};

/// The most processes up to `most` that a list such as `2:10:2,7` allows.
fn soft_count(list: &str, most: usize) -> Option<usize> {
    let best = |triplet: &str| {
        let numbers: Vec<i64> = triplet.split(':').map(|number| number.trim().parse().ok()).collect::<Option<_>>()?;
        let (first, last, stride) = (numbers[0], *numbers.get(1).unwrap_or(&numbers[0]), *numbers.get(2).unwrap_or(&1));
        let fits = |n: &i64| (n.saturating_sub(first)).checked_rem(stride) == Some(0);
        (first.min(last).max(1)..=first.max(last).min(most as i64)).rfind(fits)
    };
    list.split(',').filter_map(best).max().map(|count| count as usize)
}

/// Has this process killed when its standard input closes, and gives the ranks none.
fn end_with_parent() -> Result<BorrowedFd<'static>> {
    let lifeline = std::io::stdin().as_fd().try_clone_to_owned()?;
    fcntl_setfd(&lifeline, FdFlags::empty())?;
    tie_lifeline(lifeline.as_fd(), std::process::id() as i32, rustix::process::Signal::KILL);
    if readable(lifeline.as_fd(), Some(std::time::Duration::ZERO))?.contains(PollFlags::HUP) {
        return Err(Failure::new("the parent has ended"));
    }
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(AsFd::as_fd(Box::leak(Box::new(lifeline))))
}

fn describe(plan: &mut Plan, key: &str, value: OsString) -> Result<()> {
    let (text, app) =
        (value.to_string_lossy().into_owned(), plan.spec.apps.last_mut().zip(plan.layout.demands.last_mut()));
    let (app, demand) = app.ok_or_else(|| Failure::usage(format!("`{key}` comes before any program")))?;
    match key {
        "ranks" => demand.ranks = Some(count(key, &text)?),
        "argument" => app.arguments.push(value),
        "wdir" => app.folder = Some(value),
        "path" => app.search_path = Some(value),
        "soft" => {
            let allowed = soft_count(&text, demand.ranks.unwrap_or(1));
            demand.ranks =
                Some(allowed.ok_or_else(|| Failure::usage(format!("soft={text} allows no count up to maxprocs")))?);
        }
        "env" => app.environment.set.extend(text.lines().filter_map(|line| split_assignment(line.as_ref()))),
        "mpi_initial_errhandler" => app.environment.set.push((INITIAL_HANDLER.into(), value)),
        "host" | "hosts" => demand.hosts.list.extend(hosts::parse_list(&text)?),
        "hostfile" | "machinefile" => demand.hosts.files.push(value),
        _ => return Err(Failure::usage(format!("unknown key `{key}`"))),
    }
    Ok(())
}

pub fn plan(arguments: &[OsString]) -> Result<Plan> {
    let port = std::env::var_os(PARENT).ok_or_else(|| Failure::usage("only MPI_Comm_spawn runs `underway spawn`"))?;
    let (mut plan, mut cpus) = (Plan { parent: Some(end_with_parent()?), ..Plan::default() }, Vec::new());
    // The parents' ranks have cores of their own, which a second binding would hand out again.
    plan.spec.placement.binding = Binding::None;
    plan.spec.environment.set.push((INITIAL_HANDLER.into(), "".into()));
    if !port.is_empty() {
        plan.spec.environment.set.push((PARENT.into(), port));
    }
    if let Ok(choice) = std::env::var(starter::VARIABLE) {
        plan.spec.starter =
            serde_json::from_str(&choice).map_err(|error| Failure::from(error).at(starter::VARIABLE))?;
    }
    for (key, value) in arguments.iter().filter_map(|word| split_assignment(word)) {
        match &*key.to_string_lossy() {
            "cpu" => cpus.extend(value.to_string_lossy().parse::<usize>()),
            "universe" => plan.spec.universe = Some(count("universe", &value.to_string_lossy())?),
            "program" => {
                // Without a folder of its own, a program would inherit the first program's.
                plan.spec.apps.push(App { program: value, folder: Some(".".into()), ..App::default() });
                plan.layout.demands.push(Demand::default());
            }
            key => describe(&mut plan, key, value)?,
        }
    }
    plan.layout.ignores_allocation = plan.layout.demands.iter().all(|demand| demand.hosts.is_empty());
    for demand in plan.layout.demands.iter_mut().filter(|demand| demand.hosts.is_empty()) {
        demand.hosts.list.push(Host::named("localhost"));
    }
    // Where a sandbox refuses it, the children share their parent's CPUs.
    let _ = CpuMask::from_iter(cpus).apply();
    Ok(plan)
}

#[cfg(test)]
mod tests {
    #[test]
    fn soft_takes_the_most_that_it_allows() {
        let counts = ["2:10:2,7", "1:3", "9", " 5 ", "10:1:-3", "0:4:0", "x"].map(|list| super::soft_count(list, 7));
        assert_eq!(counts, [Some(7), Some(3), None, Some(5), Some(7), None, None]);
    }
}
