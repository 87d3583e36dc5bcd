//! Where the user wants the ranks: the values of `-map-by`, `-rank-by`, `-bind-to` and related options.

use serde::{Deserialize, Serialize};

use super::topology::{Cpus, Level, level_named};
use super::words::{count, numbers};
use crate::failure::{Failure, Result};

#[derive(Clone, Default, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    /// To the part that a rank is mapped to. Without a mapping, to an equal share of the cores, if there are enough.
    #[default]
    Default,
    None,
    /// Each rank gets this many parts of this level, starting over when they run out.
    Each(usize, Level),
    Listed(Vec<Cpus>),
}

/// Ranks go to the machine's parts in turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mapping {
    pub level: Level,
    /// This many parts count as one, as in Hydra's `core:2`.
    pub width: usize,
    /// Each part gets this many ranks before the next gets any, as in Open MPI's `ppr:2:socket`.
    pub ranks_on_each: Option<usize>,
}

/// How ranks are dealt to the hosts.
#[derive(Clone, Copy, Default, Debug, PartialEq, Serialize, Deserialize)]
pub enum Distribution {
    /// A host's slots are filled before the next host gets a rank.
    #[default]
    Block,
    /// One rank to each host in turn.
    Cyclic,
    /// One rank to each part of each host in turn.
    Span,
    /// One rank for each line of a host file.
    Sequential,
    RankFile,
}

/// The order in which mapped processes get their ranks.
#[derive(Clone, Copy, Default, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ranking {
    #[default]
    AsMapped,
    /// Host after host, and as mapped within each.
    Slot,
    /// Round-robin over the hosts.
    Node,
    /// All processes of one part, then those of the next.
    Fill,
    /// Host after host, and round-robin over the parts of each.
    Part,
    /// Round-robin over the parts of all hosts.
    Span,
}

/// Where a rank's memory lies, by the kernel's numbers of NUMA nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MemoryPolicy {
    Bind(Vec<usize>),
    Interleave(Vec<usize>),
}

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Placement {
    pub distribution: Distribution,
    /// The file of [`Distribution::Sequential`] or [`Distribution::RankFile`].
    pub file: Option<String>,
    pub skips_local_host: bool,
    /// A host may not get more ranks than its slots.
    pub keeps_to_slots: bool,
    pub memory: Option<MemoryPolicy>,
    pub binding: Binding,
    pub mapping: Option<Mapping>,
    pub ranking: Ranking,
    /// Open MPI's `PE=`.
    pub cpus_per_rank: Option<usize>,
    /// The CPUs that options count are hardware threads, not cores.
    pub counts_threads: bool,
    /// The only CPUs to use, counted from 0.
    pub cpu_set: Option<Vec<usize>>,
    /// Ranks may share the CPUs that `PE=` gives them.
    pub may_overload: bool,
    pub is_reported: bool,
}

const LEVELS: &str = "hwthread, core, l1cache, l2cache, l3cache, numa, socket";

impl Placement {
    pub fn bind_to(&mut self, text: &str) -> Result<()> {
        let bad = || Failure::usage(format!("-bind-to takes none, {LEVELS} or user:LIST, not `{text}`"));
        let lower = text.trim().to_lowercase();
        if let Some(lists) = lower.strip_prefix("user:") {
            let lists = lists.split(',').map(|list| numbers(list, '+'));
            self.binding = Binding::Listed(lists.collect::<Option<_>>().ok_or_else(bad)?);
            return Ok(());
        }
        let mut words = lower.split([':', ',']).map(str::trim);
        let (name, mut each) = (words.next().unwrap_or(""), 1);
        for word in words {
            match word {
                "overload" | "overload-allowed" => self.may_overload = true,
                "report" => self.is_reported = true,
                "if-supported" | "no-overload" | "ordered" => {}
                _ => each = count("-bind-to", word)?,
            }
        }
        self.binding = match if name == "cpu-list" { Level::Core } else { level_named(name).ok_or_else(bad)? } {
            Level::Machine => Binding::None,
            level => Binding::Each(each, level),
        };
        Ok(())
    }

    pub fn map_by(&mut self, text: &str) -> Result<()> {
        let bad = || {
            let forms = "seq, rankfile or ppr:COUNT:PART, with an optional :PE=COUNT";
            Failure::usage(format!("-map-by takes slot, node, {LEVELS}, {forms}, not `{text}`"))
        };
        // A file's name keeps its blanks and its letter case.
        let (files, rest): (Vec<_>, Vec<_>) =
            text.split(':').partition(|word| word.trim_start().to_lowercase().starts_with("file="));
        if let Some((_, name)) = files.last().and_then(|word| word.split_once('=')) {
            self.file = Some(name.into());
        }
        let lower = rest.join(":").replace(' ', "").to_lowercase();
        let mut mapping = Mapping { level: Level::Machine, width: 1, ranks_on_each: None };
        let mut words = lower.split(':').flat_map(|word| word.split(|c| c == ',' && !word.starts_with("pe-list=")));
        while let Some(word) = words.next() {
            match word.split_once('=').unwrap_or((word, "")) {
                ("ppr", "") => {
                    mapping.ranks_on_each = Some(count("-map-by ppr", words.next().ok_or_else(bad)?)?);
                    mapping.level = words.next().and_then(level_named).ok_or_else(bad)?;
                }
                ("node", "") => self.distribution = Distribution::Cyclic,
                ("span", "") => self.distribution = Distribution::Span,
                ("seq", "") => self.distribution = Distribution::Sequential,
                ("rankfile", "") => self.distribution = Distribution::RankFile,
                ("nolocal", "") => self.skips_local_host = true,
                ("pe", cpus) => self.cpus_per_rank = Some(count("-map-by PE", cpus)?),
                ("pe-list", list) => self.use_only(list)?,
                ("ordered", "") => self.cpus_per_rank = self.cpus_per_rank.or(Some(1)),
                ("hwtcpus" | "corecpus", "") => self.counts_threads = word == "hwtcpus",
                ("oversubscribe" | "nooversubscribe", "") => self.oversubscribe(word == "oversubscribe"),
                ("" | "inherit" | "noinherit", "") => {}
                _ if word.starts_with(|c: char| c.is_ascii_digit()) => mapping.width = count("-map-by", word)?,
                _ => mapping.level = level_named(word).ok_or_else(bad)?,
            }
        }
        self.mapping = Some(mapping);
        Ok(())
    }

    pub fn use_rank_file(&mut self, path: String) {
        self.distribution = Distribution::RankFile;
        self.file = Some(path);
    }

    pub fn rank_by(&mut self, text: &str) -> Result<()> {
        let lower = text.trim().to_lowercase();
        let (name, mode) = lower.split_once(':').unwrap_or((&lower, ""));
        self.ranking = match (name, level_named(name), mode) {
            ("node", _, "" | "span") => Ranking::Node,
            ("fill", _, "") | (_, Some(_), "fill") | (_, Some(Level::Thread | Level::Core), "" | "span") => {
                Ranking::Fill
            }
            (_, Some(Level::Machine), "" | "span") => Ranking::Slot,
            ("span", _, "") | (_, Some(_), "span") => Ranking::Span,
            (_, Some(_), "") => Ranking::Part,
            _ => return Err(Failure::usage(format!("-rank-by takes slot, node, fill, span, {LEVELS}, not `{text}`"))),
        };
        Ok(())
    }

    pub fn bind_memory(&mut self, text: &str) -> Result<()> {
        let bad = || Failure::usage(format!("-membind takes firsttouch, bind:NODES or interleave:NODES, not `{text}`"));
        let lower = text.trim().to_lowercase();
        let (name, list) = lower.split_once(':').unwrap_or((&lower, ""));
        self.memory = match name {
            "none" | "firsttouch" => None,
            "bind" => Some(MemoryPolicy::Bind(numbers(list, ',').ok_or_else(bad)?)),
            "interleave" => Some(MemoryPolicy::Interleave(numbers(list, ',').ok_or_else(bad)?)),
            _ => return Err(bad()),
        };
        Ok(())
    }

    pub fn oversubscribe(&mut self, is_allowed: bool) {
        self.may_overload = is_allowed;
        self.keeps_to_slots = !is_allowed;
    }

    pub fn has_ppr(&self) -> bool {
        self.mapping.is_some_and(|mapping| mapping.ranks_on_each.is_some())
    }

    /// Whether the options count CPUs, so that a host has room for only so many ranks.
    pub fn counts_cpus(&self) -> bool {
        self.cpus_per_rank.is_some() || self.cpu_set.is_some() || self.counts_threads
    }

    /// Whether a rank's host depends on the hosts' topologies.
    pub fn needs_topologies(&self) -> bool {
        self.has_ppr() || self.counts_cpus() || self.distribution == Distribution::Span || self.ranking == Ranking::Span
    }

    pub fn use_only(&mut self, list: &str) -> Result<()> {
        let bad = || Failure::usage(format!("-cpu-set takes a list such as 0,2-3, not `{list}`"));
        self.cpu_set = Some(numbers(list, ',').ok_or_else(bad)?);
        Ok(())
    }

    /// What `PE=` and `-cpu-set` count.
    pub fn unit(&self) -> Level {
        let maps_threads = self.mapping.is_some_and(|mapping| mapping.level == Level::Thread);
        let binds_threads = matches!(self.binding, Binding::Each(_, Level::Thread));
        if self.counts_threads || maps_threads || binds_threads { Level::Thread } else { Level::Core }
    }
}
