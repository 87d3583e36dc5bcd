//! `underway spawn KEY=VALUE...`: the launcher of a job that `MPI_Comm_spawn` starts. Only the library runs it.
//!
//! Each `program` begins an entry, which the keys after it describe. Standard input is a pipe that the parent holds open.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::PollFlags;
use rustix::io::{FdFlags, fcntl_setfd};
use underway::dynamic::{INITIAL_HANDLER, PARENT};
use underway::os::CpuMask;

use super::hosts;
use super::placement::Binding;
use super::plan::{App, Plan};
use super::poll::readable;
use super::spawn::tie_lifeline;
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
    let events = readable(std::iter::once(((), lifeline.as_fd())), Some(std::time::Duration::ZERO))?;
    if events.iter().any(|(_, events)| events.contains(PollFlags::HUP)) {
        return Err(Failure::new("the parent has ended"));
    }
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(AsFd::as_fd(Box::leak(Box::new(lifeline))))
}

fn describe(plan: &mut Plan, key: &str, value: OsString) -> Result<()> {
    let (text, app) = (value.to_string_lossy().into_owned(), plan.apps.last_mut());
    let app = app.ok_or_else(|| Failure::usage(format!("`{key}` comes before any program")))?;
    match key {
        "ranks" => app.ranks = Some(count(key, &text)?),
        "argument" => app.arguments.push(value),
        "wdir" => app.folder = Some(value.into()),
        "path" => app.search_path = Some(value),
        "soft" => {
            let allowed = soft_count(&text, app.ranks.unwrap_or(1));
            app.ranks =
                Some(allowed.ok_or_else(|| Failure::usage(format!("soft={text} allows no count up to maxprocs")))?);
        }
        "env" => app.environment.set.extend(text.lines().filter_map(|line| split_assignment(line.as_ref()))),
        "mpi_initial_errhandler" => app.environment.set.push((INITIAL_HANDLER.into(), value)),
        "host" | "hosts" => {
            let mut named = hosts::parse_list(&text)?;
            // With a host for every program, each program's ranks go to its own host.
            if let [only] = &mut named[..] {
                only.slots = only.slots.or(app.ranks);
            }
            plan.hosts.extend(named);
        }
        "hostfile" | "machinefile" => plan.hosts.extend(hosts::read(&value)?),
        _ => return Err(Failure::usage(format!("unknown key `{key}`"))),
    }
    Ok(())
}

pub fn plan(arguments: &[OsString]) -> Result<Plan> {
    let port = std::env::var_os(PARENT).ok_or_else(|| Failure::usage("only MPI_Comm_spawn runs `underway spawn`"))?;
    let (mut plan, mut cpus) = (Plan { parent: Some(end_with_parent()?), ..Plan::default() }, Vec::new());
    // The parents' ranks have cores of their own, which a second binding would hand out again.
    plan.placement.binding = Binding::None;
    plan.environment.set = vec![(PARENT.into(), port), (INITIAL_HANDLER.into(), "".into())];
    for (key, value) in arguments.iter().filter_map(|word| split_assignment(word)) {
        match &*key.to_string_lossy() {
            "cpu" => cpus.extend(value.to_string_lossy().parse::<usize>()),
            "universe" => {
                plan.universe = Some(count("universe", &value.to_string_lossy())?);
                plan.for_hydra.extend(["-usize".into(), value]);
            }
            // Without a folder of its own, a program would inherit the first program's.
            "program" => plan.apps.push(App { program: value, folder: Some(".".into()), ..App::default() }),
            key => describe(&mut plan, key, value)?,
        }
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
