//! Dealing the ranks to the hosts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt::Write;

use underway::bootstrap::{MAX_PEERS, Places, mapping};
use underway::os::host_name;

use super::binding::Capacity;
use super::message::{Assignment, Input, Launch};
use super::placement::{Distribution, Placement, Ranking};
use super::plan::{Layout, Plan, Readers};
use super::pool::{Choice, Offer, Pool};
use crate::failure::{Failure, Result};

/// The longest value that every client of PMI 1 takes.
const LONGEST_VALUE: usize = 1000;

/// Each rank's host and program.
#[derive(Clone, Debug, Default)]
pub struct Map {
    /// The name of each host of the pool.
    pub names: Vec<String>,
    pub host_of: Vec<usize>,
    pub app_of: Vec<usize>,
}

struct Dealer<'a> {
    layout: &'a Layout,
    placement: &'a Placement,
    /// One for each host of the pool.
    capacities: &'a [Capacity],
    /// The ranks that each host has got so far.
    used: Vec<usize>,
}

impl Dealer<'_> {
    fn slots(&self, offer: &Offer) -> usize {
        let limits_cpus = self.placement.cpus_per_rank.is_some() && !self.placement.may_overload;
        let slots = match (self.capacities[offer.host].ranks, offer.slots) {
            (Some(fitting), _) if self.placement.has_ppr() => fitting,
            (Some(fitting), Some(slots)) if limits_cpus => slots.min(fitting),
            (fitting, slots) => slots.or(fitting).unwrap_or(1),
        };
        self.layout.ranks_per_host.unwrap_or(slots)
    }

    /// The parts of `host` that each get a rank before the next host gets one.
    fn parts(&self, host: usize) -> usize {
        self.capacities[host].parts.max(1)
    }

    /// The hosts of `count` ranks. When all slots are taken, another round of them begins.
    fn deal(&mut self, choice: &Choice, count: usize) -> Vec<usize> {
        let priority = |place: usize, used: usize| {
            let offer = &choice.offers[place];
            let (round, taken) = (used / self.slots(offer), used % self.slots(offer));
            let turn = match self.placement.distribution {
                Distribution::Cyclic => taken,
                Distribution::Span => taken / self.parts(offer.host),
                _ => 0,
            };
            Reverse((round, turn, place, used))
        };
        let used = |offer: &Offer| if choice.is_own { 0 } else { self.used[offer.host] };
        let mut queue: BinaryHeap<_> = (0..).zip(&choice.offers).map(|(place, it)| priority(place, used(it))).collect();
        let mut hosts = Vec::with_capacity(count);
        for _ in 0..count {
            let Reverse((_, _, place, used)) = queue.pop().expect("a program has a host");
            hosts.push(choice.offers[place].host);
            queue.push(priority(place, used + 1));
        }
        for &host in &hosts {
            self.used[host] += 1;
        }
        hosts
    }

    /// Puts the hosts of one program's ranks in the order of `-rank-by`.
    fn rank(&self, hosts: Vec<usize>) -> Vec<usize> {
        let places = mapping::number(hosts.clone());
        let mut seen = vec![0; self.used.len()];
        let mut keyed = Vec::new();
        for (&host, place) in hosts.iter().zip(places) {
            let turn = match self.placement.ranking {
                Ranking::AsMapped => return hosts,
                Ranking::Slot | Ranking::Fill | Ranking::Part => 0,
                Ranking::Node => seen[host],
                Ranking::Span => seen[host] / self.parts(host),
            };
            seen[host] += 1;
            keyed.push((turn, place, host));
        }
        keyed.sort();
        keyed.into_iter().map(|(_, _, host)| host).collect()
    }

    /// The ranks of each program. Without `-n`, a lone program, or one with hosts of its own, fills the slots.
    fn counts(&self, pool: &Pool) -> Vec<usize> {
        let is_alone = pool.choices.len() == 1;
        let implied = |choice: &Choice| match &pool.lines {
            Some(lines) if is_alone => lines.len(),
            None if is_alone || choice.is_own => choice.offers.iter().map(|offer| self.slots(offer)).sum(),
            _ => 1,
        };
        let demands = self.layout.demands.iter().zip(&pool.choices);
        demands.map(|(demand, choice)| demand.ranks.unwrap_or_else(|| implied(choice))).collect()
    }
}

/// The hosts of Hydra's `-rankmap`, which numbers the job's hosts from 0.
fn from_rank_map(text: &str, pool: &Pool, size: usize) -> Result<Vec<usize>> {
    let vector = if text.contains("vector") { text.into() } else { format!("(vector,{text})") };
    let host = |number: u32| Some(pool.common.get(number as usize)?.host);
    let hosts = mapping::parse(&vector, size).and_then(|numbers| numbers.into_iter().map(host).collect());
    let count = pool.common.len();
    hosts.ok_or_else(|| Failure::usage(format!("-rankmap needs a list of host numbers below {count}, not `{text}`")))
}

impl Map {
    pub fn new(plan: &Plan, pool: &Pool, capacities: &[Capacity]) -> Result<Self> {
        let (layout, placement) = (&plan.layout, &plan.spec.placement);
        let mut dealer = Dealer { layout, placement, capacities, used: vec![0; pool.hosts.len()] };
        let counts = dealer.counts(pool);
        let size: usize = counts.iter().sum();
        if size > MAX_PEERS as usize {
            return Err(Failure::usage(format!("a job can have at most {MAX_PEERS} ranks, not {size}")));
        }
        let mut host_of = Vec::new();
        if let Some(lines) = &pool.lines {
            let lacks = || Failure::usage(format!("the file of -map-by places {} ranks, not {size}", lines.len()));
            host_of.extend(lines.get(..size).ok_or_else(lacks)?.iter().map(|(host, _)| host));
        } else if let Some(text) = &layout.rank_map {
            host_of = from_rank_map(text, pool, size)?;
        } else {
            for (choice, &count) in pool.choices.iter().zip(&counts) {
                let hosts = dealer.deal(choice, count);
                host_of.extend(dealer.rank(hosts));
            }
        }
        let app_of = counts.iter().enumerate().flat_map(|(app, &count)| std::iter::repeat_n(app, count)).collect();
        let names = pool.hosts.iter().map(|host| if host.is_local { host_name() } else { host.name.clone() }).collect();
        let map = Self { names, host_of, app_of };
        map.check_limits(pool, placement)?;
        Ok(map)
    }

    fn check_limits(&self, pool: &Pool, placement: &Placement) -> Result<()> {
        let mut limits: Vec<_> = pool.hosts.iter().map(|host| host.max_slots).collect();
        if placement.keeps_to_slots {
            for offer in &pool.common {
                limits[offer.host] = offer.slots.or(limits[offer.host]);
            }
        }
        for (host, ranks) in self.ranks_by_host() {
            if let Some(limit) = limits[host].filter(|&limit| limit < ranks.len()) {
                let (name, count) = (&self.names[host], ranks.len());
                return Err(Failure::usage(format!("{name} may have at most {limit} ranks, and would get {count}")));
            }
        }
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.host_of.len()
    }

    pub fn host_name(&self, rank: usize) -> &str {
        &self.names[self.host_of[rank]]
    }

    /// The hosts that have ranks, ascending, each with its ranks.
    fn ranks_by_host(&self) -> Vec<(usize, Vec<usize>)> {
        let mut ranks = vec![Vec::new(); self.names.len()];
        for (rank, &host) in self.host_of.iter().enumerate() {
            ranks[host].push(rank);
        }
        ranks.into_iter().enumerate().filter(|(_, ranks)| !ranks.is_empty()).collect()
    }

    /// The value of `PMI_process_mapping`. `None` if it is too long, and the ranks then compare their hosts' names.
    fn process_mapping(&self) -> Option<String> {
        let text = Places::new(&mapping::number(self.host_of.clone())).to_string();
        Some(text).filter(|text| text.len() <= LONGEST_VALUE)
    }

    /// Each host's part. A lone reader on `own_host` shares the launcher's standard input, which may be a terminal.
    pub fn launch(&self, readers: &Readers, pool: &Pool, own_host: Option<usize>) -> Result<Launch> {
        let mut inputs = vec![if *readers == Readers::All { Input::Relayed } else { Input::Nothing }; self.size()];
        if let Readers::Listed(ranks) = readers {
            for &rank in ranks {
                let lacks = || Failure::usage(format!("-stdin names rank {rank}, and the job has {}", self.size()));
                let is_own = Some(*self.host_of.get(rank).ok_or_else(lacks)?) == own_host;
                inputs[rank] = if is_own && ranks.len() == 1 { Input::Inherited } else { Input::Relayed };
            }
        }
        let assign = |rank: usize| {
            let slots = pool.lines.as_ref().map(|lines| lines[rank].1.clone()).unwrap_or_default();
            Assignment { rank, app: self.app_of[rank], input: inputs[rank], slots }
        };
        let share = |(host, ranks): (usize, Vec<usize>)| (host, ranks.into_iter().map(assign).collect());
        let shares = self.ranks_by_host().into_iter().map(share).collect();
        Ok(Launch { size: self.size(), process_mapping: self.process_mapping(), shares })
    }

    /// What the options ask to be shown before the job starts, with the headings and fields of their originals.
    pub fn display(&self, plan: &Plan, pool: &Pool) -> String {
        let mut text = String::new();
        if plan.displays.allocation {
            text += "======================   ALLOCATED NODES   ======================\n";
            for &Offer { host, slots } in &pool.common {
                let _ = writeln!(text, "    {}: slots={}", self.names[host], slots.unwrap_or(1));
            }
        }
        if plan.displays.map {
            text += "========================   JOB MAP   ========================\n";
            for (host, ranks) in self.ranks_by_host() {
                let _ = writeln!(text, "Data for node: {}\tNum procs: {}", self.names[host], ranks.len());
                for rank in ranks {
                    let _ = writeln!(text, "        Process jobid: 1 App: {} Process rank: {rank}", self.app_of[rank]);
                }
            }
        }
        if plan.displays.rank_map {
            for (host, ranks) in self.ranks_by_host() {
                let ranks: Vec<_> = ranks.iter().map(usize::to_string).collect();
                let _ = writeln!(text, "({}:{})", self.names[host], ranks.join(","));
            }
        }
        text
    }
}
