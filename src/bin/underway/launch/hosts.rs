//! Host lists and host files, in Hydra's form (`name:4`) and Open MPI's (`name slots=4`).

use std::ffi::OsStr;
use std::net::IpAddr;
use std::sync::LazyLock;

use nix::net::if_::InterfaceFlags;
use serde::{Deserialize, Serialize};
use underway::os::host_name;

use super::placement::Placement;
use super::words::{count, read_entries};
use crate::failure::{Failure, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    /// Whether the launcher runs on it.
    pub is_local: bool,
    pub slots: Option<usize>,
    pub max_slots: Option<usize>,
    /// The account and the port for `ssh`.
    pub user: Option<String>,
    pub port: Option<u16>,
    /// The value of `-bind-to` for this host alone.
    pub binding: Option<String>,
    /// Its component of a heterogeneous Slurm job.
    pub component: Option<usize>,
}

/// The addresses of this host's interfaces that are up, each with its interface's name.
pub fn own_addresses() -> &'static [(String, IpAddr)] {
    static ADDRESSES: LazyLock<Vec<(String, IpAddr)>> = LazyLock::new(|| {
        let entries = nix::ifaddrs::getifaddrs().into_iter().flatten();
        let address = |entry: nix::ifaddrs::InterfaceAddress| {
            let address = entry.address?;
            let ip = match address.as_sockaddr_in() {
                Some(v4) => v4.ip().into(),
                None => address.as_sockaddr_in6().map(|v6| v6.ip()).filter(|ip| !ip.is_unicast_link_local())?.into(),
            };
            Some((entry.interface_name, ip))
        };
        entries.filter(|entry| entry.flags.contains(InterfaceFlags::IFF_UP)).filter_map(address).collect()
    });
    &ADDRESSES
}

/// Whether two names are those of one host, of which one may lack the domain.
pub fn is_same(one: &str, other: &str) -> bool {
    let is_short_for = |short: &str, long: &str| {
        long.parse::<IpAddr>().is_err() && long.split('.').next().is_some_and(|it| it.eq_ignore_ascii_case(short))
    };
    one.eq_ignore_ascii_case(other) || is_short_for(one, other) || is_short_for(other, one)
}

impl Host {
    /// No resolver is asked whether the host is this one: it can take seconds, or not know this machine.
    pub fn named(name: &str) -> Self {
        static OWN_NAME: LazyLock<String> = LazyLock::new(host_name);
        let is_local = match name.parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || own_addresses().iter().any(|(_, own)| *own == address),
            Err(_) => is_same(name, "localhost") || is_same(name, &OWN_NAME),
        };
        Self { name: name.into(), is_local, ..Self::default() }
    }

    /// Applies one `KEY=VALUE` of a host file's line.
    fn describe(&mut self, key: &str, value: &str) -> Result<()> {
        let is_repeated = match &*key.to_lowercase().replace('_', "-") {
            "slots" | "slot" | "cpu" | "cpus" | "count" => self.slots.replace(count(key, value)?).is_some(),
            "max-slots" | "slots-max" | "max-cpu" | "cpu-max" | "max-count" | "count-max" => {
                self.max_slots.replace(count(key, value)?).is_some()
            }
            "user" | "username" | "user-name" => self.user.replace(checked_name("user", value)?.into()).is_some(),
            "port" => {
                let port = value.parse().map_err(|_| Failure::usage(format!("`{value}` is not a port")))?;
                self.port.replace(port).is_some()
            }
            "binding" => {
                Placement::default().bind_to(value)?;
                self.binding.replace(value.into()).is_some()
            }
            _ => return Err(Failure::usage(format!("`{key}` is none of slots, max_slots, user, port and binding"))),
        };
        if is_repeated {
            return Err(Failure::usage(format!("{key} is given twice for {}", self.name)));
        }
        Ok(())
    }
}

/// Refuses what a starter could take for an option, or for several names.
pub fn checked_name<'a>(kind: &str, name: &'a str) -> Result<&'a str> {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    let is_relative = name.strip_prefix("+n").is_some_and(|number| number.parse::<usize>().is_ok());
    if is_plain && !name.is_empty() && !name.starts_with('-') || is_relative || name.parse::<IpAddr>().is_ok() {
        return Ok(name);
    }
    Err(Failure::usage(format!("`{name}` is not the name of a {kind}")))
}

/// Removes the blanks on both sides of each `sign`.
fn close_up(text: &str, sign: &str) -> String {
    text.split(sign).map(str::trim).collect::<Vec<_>>().join(sign)
}

/// The names that `n[01-04]` or a plain name stands for.
pub fn expand(pattern: &str) -> Result<Vec<String>> {
    if !pattern.contains('[') {
        return Ok(pattern.split(',').map(String::from).collect());
    }
    // The library would run out of memory on a range that no cluster has.
    let is_too_long = pattern.split(|letter: char| !letter.is_ascii_digit()).any(|digits| digits.len() > 6);
    let names = if is_too_long { None } else { hostlist_parser::parse(pattern).ok() };
    names.ok_or_else(|| Failure::usage(format!("`{pattern}` is not a range of hosts, such as n[01-04]")))
}

/// Parses `[USER@]NAME[:SLOTS] [SLOTS] [KEY=VALUE]...`, in which the name may be a range.
fn parse(entry: &str) -> Result<Vec<Host>> {
    let entry = close_up(&close_up(entry, "="), ":");
    let mut words = entry.split_whitespace();
    let (mut common, mut name) = (Host::default(), words.next().unwrap_or(""));
    if let Some((user, rest)) = name.split_once('@') {
        common.describe("user", user)?;
        name = rest;
    }
    let mut slots = None;
    if let Some((before, after)) = name.rsplit_once(':').filter(|_| name.parse::<IpAddr>().is_err()) {
        name = before;
        slots = Some(after);
    }
    common.name = name.into();
    for word in slots.into_iter().chain(words) {
        match word.split_once('=') {
            Some((key, value)) => common.describe(key, value)?,
            None if slots == Some(word) || word.parse::<i64>().is_ok() => common.describe("slots", word)?,
            None => return Err(Failure::usage(format!("`{word}` follows {name}: give one host, then KEY=VALUE"))),
        }
    }
    if common.max_slots.is_some_and(|most| Some(most) < common.slots) {
        return Err(Failure::usage(format!("{name} has more slots than max_slots")));
    }
    common.slots = common.slots.or(common.max_slots);
    let names = match name.trim_matches(['[', ']']) {
        address if address.parse::<IpAddr>().is_ok() => vec![address.into()],
        _ => expand(name)?,
    };
    let host = |name: &String| {
        let Host { name, is_local, .. } = Host::named(checked_name("host", name)?);
        Ok(Host { name, is_local, ..common.clone() })
    };
    names.iter().map(host).collect()
}

/// Parses a comma-separated list of hosts. An empty one, which a script failed to fill in, must not mean this host.
pub fn parse_list(list: &str) -> Result<Vec<Host>> {
    let (mut hosts, mut is_in_range) = (Vec::new(), false);
    let is_separator = |letter| {
        is_in_range = letter == '[' || is_in_range && letter != ']';
        letter == ',' && !is_in_range
    };
    for entry in list.split(is_separator).map(str::trim).filter(|entry| !entry.is_empty()) {
        hosts.extend(parse(entry)?);
    }
    if hosts.is_empty() {
        return Err(Failure::usage(format!("the list of -hosts, `{list}`, names no host")));
    }
    Ok(hosts)
}

pub fn read(path: &OsStr) -> Result<Vec<Host>> {
    Ok(read_entries(path, "host", parse_list)?.concat())
}
