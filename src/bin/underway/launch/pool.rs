//! The hosts that a job may use: those of its options and files, or else of its allocation, or else this one.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::net::IpAddr;

use underway::os::host_name;

use super::hosts::{self, Host, is_same};
use super::placement::{Distribution, Placement};
use super::plan::{Demand, Layout, Selection};
use super::rank_file::{self, Slots};
use crate::failure::{Failure, Result};

/// A host, by its index in the pool, and the slots that a list gives it.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub host: usize,
    pub slots: Option<usize>,
}

/// The hosts of one program.
#[derive(Debug)]
pub struct Choice {
    pub offers: Vec<Offer>,
    /// Whether the slots are this program's alone, as those of its own `-host` are.
    pub is_own: bool,
}

/// A rank's host and its slots there.
type Line = (usize, Vec<Slots>);

#[derive(Default, Debug)]
pub struct Pool {
    /// Each host once, however many names it has.
    pub hosts: Vec<Host>,
    /// The hosts of the job as a whole.
    pub common: Vec<Offer>,
    /// One for each program.
    pub choices: Vec<Choice>,
    /// Set if a file has a line for each rank.
    pub lines: Option<Vec<Line>>,
    /// The first hosts are the allocation's, and this is their number.
    pub allocated: usize,
    local: Option<usize>,
    /// The hosts that have each name without a domain.
    by_name: HashMap<String, Vec<usize>>,
}

/// Sums the slots of a host that is offered several times. It keeps its first place.
fn merged(offers: &[Offer]) -> Vec<Offer> {
    let (mut sums, mut places) = (Vec::<Offer>::new(), HashMap::new());
    for &offer in offers {
        let place = *places.entry(offer.host).or_insert(sums.len());
        match sums.get_mut(place) {
            Some(sum) => sum.slots = Some(sum.slots.unwrap_or(1) + offer.slots.unwrap_or(1)),
            None => sums.push(offer),
        }
    }
    sums
}

fn short_name(name: &str) -> String {
    let short = if name.parse::<IpAddr>().is_ok() { name } else { name.split('.').next().unwrap_or(name) };
    short.to_lowercase()
}

impl Pool {
    pub fn new(layout: &Layout, placement: &Placement, allocation: Vec<Host>) -> Result<Self> {
        let mut pool = Self::default();
        pool.common = merged(&pool.offers(allocation)?);
        pool.allocated = pool.hosts.len();
        let files = if layout.hosts.is_empty() { layout.default_file.as_slice() } else { &layout.hosts.files };
        let listed = pool.read(files)?;
        let filed = merged(&listed);
        if let Some(offers) = pool.select(&filed, &layout.hosts.list)? {
            pool.common = offers;
        }
        let is_default = layout.hosts.files.is_empty();
        let mut own = Vec::new();
        for Demand { hosts: Selection { files, list }, .. } in &layout.demands {
            let mut within = merged(&pool.read(files)?);
            if within.is_empty() && !list.is_empty() && !is_default {
                within = filed.clone();
            }
            own.push(pool.select(&within, list)?);
        }
        if pool.common.is_empty() {
            pool.common = merged(&own.iter().flatten().flatten().copied().collect::<Vec<_>>());
        }
        pool.lines = pool.read_lines(placement, &listed)?;
        if pool.common.is_empty() {
            pool.common = pool.offers(vec![Host::named(&host_name())])?;
        }
        for (demand, offers) in layout.demands.iter().zip(own) {
            let mut offers = offers.unwrap_or_else(|| pool.common.clone());
            if placement.skips_local_host {
                offers.retain(|offer| !pool.hosts[offer.host].is_local);
            }
            if offers.is_empty() {
                return Err(Failure::usage("-nolocal leaves the job no host"));
            }
            pool.choices.push(Choice { offers, is_own: !demand.hosts.list.is_empty() });
        }
        Ok(pool)
    }

    /// The hosts that may get a rank.
    pub fn candidates(&self) -> BTreeSet<usize> {
        match &self.lines {
            Some(lines) => lines.iter().map(|&(host, _)| host).collect(),
            None => self.choices.iter().flat_map(|choice| &choice.offers).map(|offer| offer.host).collect(),
        }
    }

    /// The index of `host`, which is added if it is new. Open MPI's `+n2` is the third of the job's hosts.
    fn index_of(&mut self, host: Host) -> Result<usize> {
        if let Some(number) = host.name.strip_prefix("+n") {
            let offer = number.parse().ok().and_then(|number: usize| self.common.get(number));
            let lacks = || Failure::usage(format!("there is no host {}, counted from 0", host.name));
            return offer.map(|offer| offer.host).ok_or_else(lacks);
        }
        let namesakes = self.by_name.entry(short_name(&host.name)).or_default();
        let known = namesakes.iter().copied().find(|&index| is_same(&self.hosts[index].name, &host.name));
        if let Some(index) = known.or(self.local.filter(|_| host.is_local)) {
            let known = &mut self.hosts[index];
            known.max_slots = host.max_slots.or(known.max_slots);
            known.user = host.user.or(known.user.take());
            known.port = host.port.or(known.port);
            known.binding = host.binding.or(known.binding.take());
            return Ok(index);
        }
        let index = self.hosts.len();
        namesakes.push(index);
        if host.is_local {
            self.local = Some(index);
        }
        self.hosts.push(host);
        Ok(index)
    }

    fn offers(&mut self, hosts: Vec<Host>) -> Result<Vec<Offer>> {
        hosts.into_iter().map(|host| Ok(Offer { slots: host.slots, host: self.index_of(host)? })).collect()
    }

    /// An offer for each line of the host files.
    fn read(&mut self, files: &[OsString]) -> Result<Vec<Offer>> {
        let hosts = files.iter().map(|file| hosts::read(file)).collect::<Result<Vec<_>>>()?;
        self.offers(hosts.concat())
    }

    /// The hosts of `list`, which picks from those of the files if there are any. `None` if both are empty.
    fn select(&mut self, filed: &[Offer], list: &[Host]) -> Result<Option<Vec<Offer>>> {
        if list.is_empty() {
            return Ok(Some(filed.to_vec()).filter(|offers| !offers.is_empty()));
        }
        let in_files: HashMap<_, _> = filed.iter().map(|offer| (offer.host, offer.slots)).collect();
        let mut offers = merged(&self.offers(list.to_vec())?);
        for offer in &mut offers {
            let slots = match in_files.get(&offer.host) {
                Some(&slots) => slots,
                None if filed.is_empty() => Some(1),
                None => {
                    let name = &self.hosts[offer.host].name;
                    return Err(Failure::usage(format!("-host picks from the host file, which lacks {name}")));
                }
            };
            offer.slots = offer.slots.or(slots);
        }
        Ok(Some(offers))
    }

    /// Reads the file of a placement that has a line for each rank. `listed` has the lines of the job's host files.
    fn read_lines(&mut self, placement: &Placement, listed: &[Offer]) -> Result<Option<Vec<Line>>> {
        let in_order = |offers: &[Offer]| offers.iter().map(|offer| (offer.host, Vec::new())).collect();
        Ok(Some(match (placement.distribution, &placement.file) {
            (Distribution::RankFile, Some(file)) => {
                let line = |entry: rank_file::Entry| Ok((self.index_of(entry.host)?, entry.slots));
                rank_file::read(file.as_ref())?.into_iter().map(line).collect::<Result<_>>()?
            }
            (Distribution::Sequential, Some(file)) => in_order(&self.read(&[file.into()])?),
            (Distribution::Sequential, None) if !listed.is_empty() => in_order(listed),
            (Distribution::RankFile | Distribution::Sequential, None) => {
                return Err(Failure::usage("-map-by rankfile and -map-by seq need a file, as in seq:file=NAME"));
            }
            (_, Some(_)) => return Err(Failure::usage("-map-by takes file= only after rankfile or seq")),
            (_, None) => return Ok(None),
        }))
    }
}
