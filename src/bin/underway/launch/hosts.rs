//! Host lists and host files, in Hydra's form (`name:4`) and Open MPI's (`name slots=4`).

use std::ffi::OsStr;
use std::net::IpAddr;

use underway::os::host_name;

use super::words::{count, read_lines};
use crate::failure::{Failure, Result};

#[derive(Debug)]
pub struct Host {
    pub name: String,
    pub slots: Option<usize>,
}

impl Host {
    /// Whether this is the local host. Only names are compared: a resolver can take seconds, or not know this machine.
    pub fn is_local(&self) -> bool {
        let (name, own) = (self.name.to_lowercase(), host_name().to_lowercase());
        let is_short_for = |short: &str, long: &str| long.split('.').next() == Some(short);
        match name.parse::<IpAddr>() {
            Ok(address) => address.is_loopback(),
            Err(_) => {
                name == own
                    || is_short_for("localhost", &name)
                    || is_short_for(&name, &own)
                    || is_short_for(&own, &name)
            }
        }
    }
}

fn parse(entry: &str) -> Result<Host> {
    let words: Vec<_> = entry.split(|c: char| c.is_whitespace() || c == '=').filter(|word| !word.is_empty()).collect();
    let first = words.first().copied().unwrap_or("");
    let after = |key| words.iter().skip(1).position(|word| *word == key).map(|at| *words.get(at + 2).unwrap_or(&""));
    let (name, slots) = match first.split_once(':') {
        Some((name, "")) if first.parse::<IpAddr>().is_err() => (name, Some(*words.get(1).unwrap_or(&""))),
        Some((name, slots)) if first.parse::<IpAddr>().is_err() => (name, Some(slots)),
        _ => (first, after("slots").or(after("max_slots")).or(after("max-slots"))),
    };
    if name.is_empty() || name.starts_with('-') || entry.starts_with("slots=") {
        return Err(Failure::usage(format!("`{entry}` names no host")));
    }
    Ok(Host { name: name.to_owned(), slots: slots.map(|text| count(&format!("host {name}"), text)).transpose()? })
}

/// Parses a comma-separated list of hosts. An empty one, which a script failed to fill in, must not mean this host.
pub fn parse_list(list: &str) -> Result<Vec<Host>> {
    let entries: Vec<_> = list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect();
    if entries.is_empty() {
        return Err(Failure::usage(format!("the list of -hosts, `{list}`, names no host")));
    }
    entries.into_iter().map(parse).collect()
}

pub fn read(path: &OsStr) -> Result<Vec<Host>> {
    let in_file = |failure: Failure| Failure::usage(format!("{}: {}", path.display(), failure.message));
    read_lines(path, "host")?.iter().map(|line| parse(line).map_err(in_file)).collect()
}
