//! The hosts and the slots that a batch system has given the job.

use std::ffi::OsStr;

use super::hosts::Host;
use super::words::{count, read_lines};
use crate::exec::slurm_counts;
use crate::failure::{Failure, Result};

pub struct Allocation {
    pub is_slurm: bool,
    /// The allocated hosts. This host comes first, if it is among them.
    pub hosts: Vec<Host>,
}

fn slurm(list: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<Vec<(String, usize)>> {
    let bad = || Failure::usage(format!("SLURM_JOB_NODELIST={list} is no list of hosts"));
    let counts = variable("SLURM_TASKS_PER_NODE").or_else(|| variable("SLURM_JOB_CPUS_PER_NODE")).unwrap_or_default();
    let counts = slurm_counts(&counts).chain(std::iter::repeat(1));
    // A node's name in Slurm need not be its host's.
    let own = variable("SLURMD_NODENAME");
    let name = |name: String| if Some(&name) == own.as_ref() { underway::os::host_name() } else { name };
    Ok(hostlist_parser::parse(list.trim()).map_err(|_| bad())?.into_iter().map(name).zip(counts).collect())
}

/// Reads a file with a host on each line, followed by its slots unless it has only one.
fn listed(path: &str) -> Result<Vec<(String, usize)>> {
    let entry = |line: &String| {
        let mut words = line.split_whitespace();
        Ok((words.next().unwrap_or_default().into(), words.next().map_or(Ok(1), |slots| count(path, slots))?))
    };
    read_lines(OsStr::new(path), "host")?.iter().map(entry).collect()
}

/// The job's allocation. `None` outside one, and in a task that has been started within one, which stays on its host.
pub fn find(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Allocation>> {
    let variable = |name: &str| variable(name).filter(|text| !text.trim().is_empty());
    let is_rank = ["PMI_RANK", "PMI_ID", "PMIX_RANK"].iter().any(|name| variable(name).is_some());
    if is_rank || underway::bootstrap::foreign::refuse(variable).is_err() {
        return Ok(None);
    }
    let nodes = variable("SLURM_JOB_ID").and(variable("SLURM_JOB_NODELIST").or_else(|| variable("SLURM_NODELIST")));
    let entries = if let Some(list) = &nodes {
        slurm(list, &variable)?
    } else if let Some(pairs) = variable("LSB_MCPU_HOSTS") {
        let words: Vec<_> = pairs.split_whitespace().collect();
        let entry = |pair: &[&str]| Ok((pair[0].into(), count("LSB_MCPU_HOSTS", pair.get(1).unwrap_or(&""))?));
        words.chunks(2).map(entry).collect::<Result<_>>()?
    } else if let Some(path) = ["PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "PE_HOSTFILE"].into_iter().find_map(variable) {
        listed(&path)?
    } else {
        return Ok(None);
    };
    let (mut hosts, mut places) = (Vec::<Host>::new(), std::collections::HashMap::new());
    for (name, slots) in entries {
        let at = *places.entry(name.clone()).or_insert(hosts.len());
        if at == hosts.len() {
            hosts.push(Host { name, slots: None });
        }
        *hosts[at].slots.get_or_insert(0) += slots;
    }
    hosts.sort_by_cached_key(|host| !host.is_local());
    Ok(Some(Allocation { is_slurm: nodes.is_some(), hosts }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(variables: &[(&str, &str)]) -> Result<Option<String>> {
        let found = find(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))?;
        let words =
            |hosts: Vec<Host>| hosts.iter().map(|it| format!("{}:{}", it.name, it.slots.unwrap())).collect::<Vec<_>>();
        Ok(found.map(|found| words(found.hosts).join(" ")))
    }

    #[test]
    fn slurm_and_lsf_name_their_hosts_in_variables() {
        let job = [("SLURM_JOB_ID", "7"), ("SLURM_JOB_NODELIST", "z[08-10],a2"), ("SLURM_TASKS_PER_NODE", "4(x2),3,1")];
        assert_eq!(hosts(&job).unwrap().unwrap(), "z08:4 z09:4 z10:3 a2:1");
        assert_eq!(hosts(&[&job[..], &[("SLURM_STEP_NUM_TASKS", "12")]].concat()).unwrap(), None);
        assert_eq!(hosts(&[&job[..], &[("PMI_RANK", "0")]].concat()).unwrap(), None);
        assert_eq!(hosts(&[("LSB_MCPU_HOSTS", "b 2 localhost 1 b 3 ")]).unwrap().unwrap(), "localhost:1 b:5");
        assert!(hosts(&[("LSB_MCPU_HOSTS", "b 2 c")]).is_err() && hosts(&[job[0], ("SLURM_NODELIST", "a[1")]).is_err());
    }
}
