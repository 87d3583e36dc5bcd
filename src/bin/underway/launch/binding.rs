//! Which CPUs each rank may run on.

use serde::{Deserialize, Serialize};
use underway::diagnosis::ranges;
use underway::os::host_name;

use super::hosts::Host;
use super::placement::{Binding, Distribution, Mapping, Placement, Ranking};
use super::rank_file::Slots;
use super::topology::{Cpus, Level, Topology};
use crate::failure::{Failure, Result};

/// The CPUs of each rank of `host`, given its `slots` in a rank file. A rank that has none runs unbound.
pub fn of_host(placement: &Placement, host: &Host, machine: &Topology, slots: &[&[Slots]]) -> Result<Vec<Cpus>> {
    let mut placement = placement.clone();
    if let Some(binding) = &host.binding {
        placement.bind_to(binding)?;
    }
    if placement.distribution == Distribution::RankFile && placement.binding != Binding::None {
        return slots.iter().map(|slots| of_slots(slots, &placement, machine)).collect();
    }
    Ok(assign(&placement, machine, slots.len())?.unwrap_or_else(|| vec![Cpus::new(); slots.len()]))
}

/// The line of `-report-bindings`.
pub fn describe(rank: usize, cpus: &[usize]) -> String {
    match cpus {
        [] => format!("[{}] rank {rank} is not bound", host_name()),
        _ => format!("[{}] rank {rank} bound to CPUs {}", host_name(), ranges(cpus.iter().map(|&cpu| cpu as u32))),
    }
}

/// The CPUs of each of the `ranks` ranks of a host. `None` if they are to run unbound.
fn assign(placement: &Placement, machine: &Topology, ranks: usize) -> Result<Option<Vec<Cpus>>> {
    let usable = usable(placement, machine)?;
    let unbound = placement.cpu_set.is_some().then(|| vec![usable.cpus.clone(); ranks]);
    let (unit, (mapping, parts)) = (placement.unit(), mapped_parts(placement, &usable));
    let positions = map_ranks(&mapping, &placement.ranking, parts.len(), ranks)?;
    let (each, level) = match (&placement.binding, placement.cpus_per_rank) {
        (Binding::None, _) => return Ok(unbound),
        (Binding::Listed(lists), _) => return listed(lists, &usable, ranks).map(Some),
        (_, Some(each)) => (each, unit),
        (&Binding::Each(each, level), None) => (each, level),
        (Binding::Default, None) => {
            let units = usable.parts(unit);
            return Ok(match mapping.level {
                _ if ranks > units.len() => unbound,
                Level::Machine if ranks == 1 => unbound,
                Level::Machine => Some(share(&units, ranks)),
                _ => Some(positions.iter().map(|&(part, _)| parts[part].clone()).collect()),
            });
        }
    };
    let targets = usable.parts(level);
    let touching = |part: &Cpus| targets.iter().filter(|target| target.iter().any(|cpu| part.contains(cpu))).collect();
    let choices: Vec<Vec<&Cpus>> = parts.iter().map(touching).collect();
    let bind = |(rank, &(part, turn)): (usize, &(usize, usize))| {
        let choices = &choices[part];
        if placement.cpus_per_rank.is_some() && !placement.may_overload && (turn + 1) * each > choices.len() {
            let (left, units) = (choices.len().saturating_sub(turn * each), name_of(unit));
            return Err(Failure::usage(format!(
                "PE={each} needs {each} {units} for rank {rank}, and {left} are left; -oversubscribe lets ranks share"
            )));
        }
        let places = (turn * each..).take(each.min(choices.len()));
        Ok(places.flat_map(|place| choices[place % choices.len()]).copied().collect())
    };
    positions.iter().enumerate().map(bind).collect::<Result<_>>().map(Some)
}

/// What the launcher must know of a host's topology to deal ranks to it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Capacity {
    /// How many ranks fit, if the options limit that.
    pub ranks: Option<usize>,
    /// The number of parts that ranks are mapped to.
    pub parts: usize,
}

pub fn capacity(placement: &Placement, machine: &Topology) -> Result<Capacity> {
    if !placement.needs_topologies() {
        return Ok(Capacity::default());
    }
    let usable = usable(placement, machine)?;
    let (mapping, parts) = mapped_parts(placement, &usable);
    let ranks = match mapping.ranks_on_each {
        Some(each) => Some(each * parts.len()),
        None if placement.counts_cpus() => {
            Some((usable.parts(placement.unit()).len() / placement.cpus_per_rank.unwrap_or(1)).max(1))
        }
        None => None,
    };
    Ok(Capacity { ranks, parts: parts.len() })
}

/// The CPUs that a line of a rank file names.
fn of_slots(slots: &[Slots], placement: &Placement, machine: &Topology) -> Result<Cpus> {
    let lacks = |what: &str, number: usize, count: usize| {
        Failure::usage(format!("the rank file names {number}, but there are {count} {what}, counted from 0"))
    };
    let (sockets, mut cpus) = (machine.parts(Level::Socket), Cpus::new());
    for Slots { socket, units } in slots {
        let within = match *socket {
            Some(number) => sockets.get(number).ok_or_else(|| lacks("sockets", number, sockets.len()))?,
            None => &machine.cpus,
        };
        let all = units_of(&machine.within(within.clone()), placement.unit());
        let Some(units) = units else {
            cpus.extend(within);
            continue;
        };
        for &number in units {
            cpus.extend(all.get(number).ok_or_else(|| lacks(name_of(placement.unit()), number, all.len()))?);
        }
    }
    Ok(cpus)
}

/// The cores or the hardware threads, in the order in which options count them.
fn units_of(machine: &Topology, unit: Level) -> Vec<Cpus> {
    machine.parts(Level::Core).into_iter().flat_map(|core| machine.within(core).parts(unit)).collect()
}

fn name_of(unit: Level) -> &'static str {
    if unit == Level::Thread { "hardware threads" } else { "cores" }
}

/// What `-cpu-set` leaves of the machine.
fn usable(placement: &Placement, machine: &Topology) -> Result<Topology> {
    let Some(set) = &placement.cpu_set else { return Ok(machine.within(machine.cpus.clone())) };
    let units = units_of(machine, placement.unit());
    if let Some(number) = set.iter().find(|&&number| number >= units.len()) {
        let (count, units) = (units.len(), name_of(placement.unit()));
        return Err(Failure::usage(format!("-cpu-set names {number}, but there are {count} {units}, counted from 0")));
    }
    Ok(machine.within(units.into_iter().enumerate().filter(|(i, _)| set.contains(i)).flat_map(|(_, it)| it).collect()))
}

/// The parts that ranks are mapped to.
fn mapped_parts(placement: &Placement, usable: &Topology) -> (Mapping, Vec<Cpus>) {
    let mut mapping = placement.mapping.unwrap_or(Mapping { level: Level::Machine, width: 1, ranks_on_each: None });
    // In `core:PE=4`, the next rank starts four cores on.
    if mapping.level <= placement.unit() && placement.cpus_per_rank.is_some() && mapping.ranks_on_each.is_none() {
        mapping.level = Level::Machine;
    }
    (mapping, usable.parts(mapping.level).chunks(mapping.width).map(<[Cpus]>::concat).collect())
}

/// Each rank's part of the machine, and how many ranks were mapped to that part before it.
fn map_ranks(mapping: &Mapping, ranking: &Ranking, parts: usize, ranks: usize) -> Result<Vec<(usize, usize)>> {
    let mut positions: Vec<_> = match mapping.ranks_on_each {
        Some(each) if ranks > each * parts => {
            return Err(Failure::usage(format!("ppr:{each} has room for {} ranks here, not {ranks}", each * parts)));
        }
        Some(each) => (0..ranks).map(|rank| (rank / each, rank % each)).collect(),
        None => (0..ranks).map(|rank| (rank % parts, rank / parts)).collect(),
    };
    match ranking {
        Ranking::AsMapped | Ranking::Slot | Ranking::Node => {}
        Ranking::Fill => positions.sort(),
        Ranking::Part | Ranking::Span => positions.sort_by_key(|&(part, turn)| (turn, part)),
    }
    Ok(positions)
}

fn listed(lists: &[Cpus], usable: &Topology, ranks: usize) -> Result<Vec<Cpus>> {
    match lists.iter().flatten().find(|cpu| !usable.cpus.contains(cpu)) {
        Some(cpu) => Err(Failure::usage(format!("-bind-to names CPU {cpu}, but the CPUs here are {:?}", usable.cpus))),
        None => Ok(lists.iter().cycle().take(ranks).cloned().collect()),
    }
}

fn share(units: &[Cpus], ranks: usize) -> Vec<Cpus> {
    (0..ranks).map(|rank| units[rank * units.len() / ranks..(rank + 1) * units.len() / ranks].concat()).collect()
}
