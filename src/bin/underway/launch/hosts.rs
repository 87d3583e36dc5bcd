//! Host lists and host files, in Hydra's form (`name:4`) and Open MPI's (`name slots=4`).

use std::ffi::OsStr;
use std::net::IpAddr;

use mpi::os::host_name;

use super::plan::{count, read_lines};
use crate::Result;

#[derive(Debug)]
pub struct Host {
    pub name: String,
    pub slots: Option<usize>,
}

impl Host {
    /// Decided by name alone: a resolver can take seconds, or not know this machine.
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

pub fn parse<'a>(entries: impl Iterator<Item = &'a str>) -> Result<Vec<Host>> {
    let host = |entry: &str| {
        let first = entry.split_whitespace().next().unwrap_or(entry);
        let (name, slots) = match first.split_once(':') {
            Some((name, slots)) if first.parse::<IpAddr>().is_err() => (name, Some(slots)),
            _ => (first, entry.split_whitespace().find_map(|word| word.strip_prefix("slots="))),
        };
        let slots = slots.map(|text| count(&format!("host {name}"), text)).transpose()?;
        Ok(Host { name: name.to_owned(), slots })
    };
    entries.map(str::trim).filter(|entry| !entry.is_empty()).map(host).collect()
}

pub fn read(path: &OsStr) -> Result<Vec<Host>> {
    parse(read_lines(path)?.iter().map(String::as_str))
}
