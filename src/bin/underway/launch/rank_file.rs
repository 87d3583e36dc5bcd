//! Open MPI's rank files, whose lines read `rank 0=HOST slot=1:0-2`.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use serde::{Deserialize, Serialize};

use super::hosts::{Host, checked_name};
use super::words::{numbers, read_entries};
use crate::failure::{Failure, Result};

/// Some cores or hardware threads, counted from 0 within a socket or within the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slots {
    pub socket: Option<usize>,
    /// `None` for all.
    pub units: Option<Vec<usize>>,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub host: Host,
    /// Empty for a rank that is not bound.
    pub slots: Vec<Slots>,
}

/// Parses a list such as `0,2-3`, `1:*` or `0:0-1,1:0-1`. A socket holds until the next one, or a `;`.
fn parse_slots(list: &str) -> Option<Vec<Slots>> {
    let mut slots = Vec::new();
    for group in list.split(';') {
        let mut socket = None;
        for mut item in group.split(',') {
            if let Some((number, rest)) = item.split_once(':') {
                socket = Some(number.trim().parse().ok()?);
                item = rest;
            }
            let units = if item.trim() == "*" { None } else { Some(numbers(item, ',')?) };
            slots.push(Slots { socket, units });
        }
    }
    Some(slots)
}

fn parse(line: &str) -> Result<(usize, Entry)> {
    let bad = || Failure::usage(format!("`{line}` is not of the form `rank 0=HOST slot=0-3`"));
    let spaced = line.replace('=', " = ");
    let words: Vec<_> = spaced.split_whitespace().collect();
    let [keyword, rank, "=", host, rest @ ..] = &words[..] else { return Err(bad()) };
    let rank = rank.parse().ok().filter(|_| keyword.eq_ignore_ascii_case("rank")).ok_or_else(bad)?;
    let slots = match rest {
        [] => Vec::new(),
        [key, "=", list @ ..] if ["slot", "slots"].contains(&&*key.to_lowercase()) => {
            parse_slots(&list.join(" ")).ok_or_else(bad)?
        }
        _ => return Err(bad()),
    };
    Ok((rank, Entry { host: Host::named(checked_name("host", &host.to_lowercase())?), slots }))
}

/// The entries in the order of their ranks, which must be all from 0 on.
pub fn read(path: &OsStr) -> Result<Vec<Entry>> {
    let mut entries = BTreeMap::new();
    read_entries(path, "rank", |line| {
        let (rank, entry) = parse(line)?;
        match entries.insert(rank, entry) {
            Some(_) => Err(Failure::usage(format!("rank {rank} is given twice"))),
            None => Ok(()),
        }
    })?;
    match (0..entries.len()).find(|rank| !entries.contains_key(rank)) {
        Some(rank) => Err(Failure::usage(format!("{} has no line for rank {rank}", path.display()))),
        None => Ok(entries.into_values().collect()),
    }
}
