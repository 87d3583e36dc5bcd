//! The hosts and the slots that a batch system has given the job.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::hosts::{Host, expand};
use super::starter::Kind;
use super::words::{count, numbers, read_entries};
use crate::exec::slurm_counts;
use crate::failure::{Failure, Result};
use crate::tree;

/// Gives the value of a variable, unless that is blank.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Allocation {
    /// The batch system's own starter.
    pub starter: Kind,
    /// A host may be listed several times. This host comes first, if it is among them.
    pub hosts: Vec<Host>,
}

fn host(name: &str, slots: usize) -> Host {
    Host { slots: Some(slots), ..Host::named(name) }
}

/// The hosts of a job, or of one component of a heterogeneous job.
fn slurm_component(variable: Lookup, component: Option<usize>) -> Result<Vec<Host>> {
    let suffix = component.map(|number| format!("_HET_GROUP_{number}")).unwrap_or_default();
    let first_of = |names: [&str; 2]| names.iter().find_map(|name| variable(&format!("{name}{suffix}")));
    let list = first_of(["SLURM_JOB_NODELIST", "SLURM_NODELIST"]).unwrap_or_default();
    let names = hostlist_parser::parse(list.trim())
        .map_err(|_| Failure::usage(format!("SLURM_JOB_NODELIST{suffix}={list} is no list of hosts")))?;
    let counts = first_of(["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"]).unwrap_or_default();
    // A node's name in Slurm need not be its host's.
    let own = variable("SLURMD_NODENAME");
    let node = |(name, slots): (&String, usize)| {
        let host = host(name, slots);
        Host { is_local: host.is_local || Some(name) == own.as_ref(), component, ..host }
    };
    Ok(names.iter().zip(slurm_counts(&counts).chain(std::iter::repeat(1))).map(node).collect())
}

fn slurm(variable: Lookup) -> Result<Vec<Host>> {
    let Some(size) = variable("SLURM_HET_SIZE") else { return slurm_component(variable, None) };
    let components = (0..count("SLURM_HET_SIZE", &size)?).map(|number| slurm_component(variable, Some(number)));
    Ok(components.collect::<Result<Vec<_>>>()?.concat())
}

/// The hosts and cores of a resource set in the format of Flux's RFC 20. Its hosts are in the order of their brokers.
fn flux_resources(json: &[u8]) -> Option<Vec<Host>> {
    let execution = &serde_json::from_slice::<Value>(json).ok()?["execution"];
    let ids = |value: &Value| numbers(value.as_str()?.trim_matches(['[', ']']), ',');
    let mut cores = std::collections::BTreeMap::new();
    for entry in execution["R_lite"].as_array()? {
        let count = ids(&entry["children"]["core"])?.len();
        cores.extend(ids(&entry["rank"])?.into_iter().map(|broker| (broker, count)));
    }
    let mut names = Vec::new();
    for pattern in execution["nodelist"].as_array()? {
        names.extend(expand(pattern.as_str()?).ok()?);
    }
    Some(names.iter().zip(cores.into_values()).map(|(name, slots)| host(name, slots)).collect())
}

fn flux() -> Result<Vec<Host>> {
    let output = Command::new("flux").args(["resource", "R"]).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| Failure::cannot_run("flux", &error))?;
    flux_resources(&output.stdout).ok_or_else(|| Failure::new("FLUX_URI is set, but `flux resource R` lists no hosts"))
}

fn lsf(pairs: &str) -> Result<Vec<Host>> {
    let words: Vec<_> = pairs.split_whitespace().collect();
    words.chunks(2).map(|pair| Ok(host(pair[0], count("LSB_MCPU_HOSTS", pair.get(1).unwrap_or(&""))?))).collect()
}

/// Reads a file with a host on each line, followed by its slots unless it has only one.
fn listed(path: &str) -> Result<Vec<Host>> {
    read_entries(path.as_ref(), "host", |line| {
        let mut words = line.split_whitespace();
        Ok(host(words.next().unwrap_or_default(), words.next().map_or(Ok(1), |slots| count("slots", slots))?))
    })
}

/// Whether this process is a rank, or one of several tasks that have been started in an allocation. The shell of
/// `srun --pty` and the script of a Flux job have the variables of such a task, and are none.
pub fn is_task(variable: Lookup) -> bool {
    let is_set = |name: &str| variable(name).is_some();
    if is_set(underway::bootstrap::mpiexec::VARIABLE) {
        return true;
    }
    if is_set("FLUX_URI") {
        return is_set("FLUX_TASK_RANK");
    }
    if is_set("SLURM_PTY_PORT") && variable("SLURM_PROCID").as_deref() == Some("0") {
        return false;
    }
    ["PMI_RANK", "PMI_ID", "PMIX_RANK"].into_iter().any(is_set)
        || underway::bootstrap::foreign::refuse(variable).is_err()
}

/// The job's allocation. `None` outside one.
pub fn find(variable: Lookup) -> Result<Option<Allocation>> {
    let is_set = |name: &str| variable(name).is_some();
    let is_installed = |command: &str| tree::find(command.as_ref()).is_file();
    // Flux comes first, since it often runs within an allocation of another system.
    let (starter, mut hosts) = if is_set("FLUX_URI") && is_installed("flux") {
        (Kind::Flux, flux()?)
    } else if is_set("SLURM_JOB_ID") && (is_set("SLURM_JOB_NODELIST") || is_set("SLURM_NODELIST")) {
        (Kind::Slurm, slurm(variable)?)
    } else if let Some(pairs) = variable("LSB_MCPU_HOSTS") {
        (Kind::Lsf, lsf(&pairs)?)
    } else if let Some(path) = variable("PBS_NODEFILE") {
        (if is_installed("aprun") { Kind::Pals } else { Kind::Pbs }, listed(&path)?)
    } else if let Some(path) = variable("LSB_DJOB_HOSTFILE") {
        (Kind::Lsf, listed(&path)?)
    } else if let Some(path) = variable("PE_HOSTFILE") {
        (Kind::Sge, listed(&path)?)
    } else {
        return Ok(None);
    };
    hosts.sort_by_key(|host| !host.is_local);
    Ok(Some(Allocation { starter, hosts }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(hosts: Vec<Host>) -> String {
        hosts.iter().map(|it| format!("{}:{}", it.name, it.slots.unwrap())).collect::<Vec<_>>().join(" ")
    }

    fn lookup<'a>(variables: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
        |name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into())
    }

    fn hosts(variables: &[(&str, &str)]) -> Result<String> {
        Ok(words(find(&lookup(variables))?.unwrap().hosts))
    }

    #[test]
    fn slurm_and_lsf_name_their_hosts_in_variables() {
        let job = [("SLURM_JOB_ID", "7"), ("SLURM_JOB_NODELIST", "z[08-10],a2"), ("SLURM_TASKS_PER_NODE", "4(x2),3,1")];
        assert_eq!(hosts(&job).unwrap(), "z08:4 z09:4 z10:3 a2:1");
        let components = [
            ("SLURM_HET_SIZE", "2"),
            ("SLURM_JOB_NODELIST_HET_GROUP_0", "a2"),
            ("SLURM_JOB_NODELIST_HET_GROUP_1", "b[1-2]"),
            ("SLURM_TASKS_PER_NODE_HET_GROUP_1", "5(x2)"),
        ];
        assert_eq!(hosts(&[&job[..], &components].concat()).unwrap(), "a2:1 b1:5 b2:5");
        assert_eq!(hosts(&[("LSB_MCPU_HOSTS", "b 2 localhost 1 b 3 ")]).unwrap(), "localhost:1 b:2 b:3");
        assert!(hosts(&[("LSB_MCPU_HOSTS", "b 2 c")]).is_err() && hosts(&[job[0], ("SLURM_NODELIST", "a[1")]).is_err());
    }

    #[test]
    fn flux_names_its_hosts_in_a_resource_set() {
        let set = br#"{"execution": {"nodelist": ["f[1-2]", "g"], "R_lite": [
            {"rank": "1", "children": {"core": "0"}}, {"rank": "0,2", "children": {"core": "0-2,7"}}]}}"#;
        assert_eq!(words(flux_resources(set).unwrap()), "f1:4 f2:1 g:4");
        assert!(flux_resources(b"{}").is_none());
    }

    #[test]
    fn a_shell_is_no_task() {
        let step = [("SLURM_STEP_NUM_TASKS", "12"), ("SLURM_PROCID", "0"), ("PMI_RANK", "0")];
        let with = |extra| is_task(&lookup(&[&step[..], &[extra]].concat()));
        assert!(with(("", "")) && !with(("SLURM_PTY_PORT", "1")) && !with(("FLUX_URI", "local://")));
        assert!(is_task(&lookup(&step[..2])) && !is_task(&lookup(&step[1..2])));
    }
}
