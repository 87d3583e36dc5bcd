//! Where the user wants the ranks: the values of `-map-by`, `-rank-by`, `-bind-to` and related options.

use super::topology::{Cpus, Level, level_named};
use super::words::{count, numbers};
use crate::failure::{Failure, Result};

#[derive(Default, Debug, PartialEq)]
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
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    pub level: Level,
    /// This many parts count as one, as in Hydra's `core:2`.
    pub width: usize,
    /// Each part gets this many ranks before the next gets any, as in Open MPI's `ppr:2:socket`.
    pub ranks_on_each: Option<usize>,
}

/// The order in which mapped processes get their ranks.
#[derive(Default, Debug, PartialEq)]
pub enum Ranking {
    #[default]
    AsMapped,
    /// All processes of one part, then those of the next.
    Fill,
    /// Round-robin over the parts.
    Span,
}

#[derive(Default, Debug)]
pub struct Placement {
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
            let forms = "or ppr:COUNT:PART, with an optional :PE=COUNT";
            Failure::usage(format!("-map-by takes slot, node, {LEVELS} {forms}, not `{text}`"))
        };
        let lower = text.replace(' ', "").to_lowercase();
        let mut mapping = Mapping { level: Level::Machine, width: 1, ranks_on_each: None };
        let mut words = lower.split(':').flat_map(|word| word.split(|c| c == ',' && !word.starts_with("pe-list=")));
        while let Some(word) = words.next() {
            match word.split_once('=').unwrap_or((word, "")) {
                ("ppr", "") => {
                    mapping.ranks_on_each = Some(count("-map-by ppr", words.next().ok_or_else(bad)?)?);
                    mapping.level = words.next().and_then(level_named).ok_or_else(bad)?;
                }
                ("pe", cpus) => self.cpus_per_rank = Some(count("-map-by PE", cpus)?),
                ("pe-list", list) => self.use_only(list)?,
                ("ordered", "") => self.cpus_per_rank = self.cpus_per_rank.or(Some(1)),
                ("hwtcpus" | "corecpus", "") => self.counts_threads = word == "hwtcpus",
                ("oversubscribe" | "nooversubscribe", "") => self.may_overload = word == "oversubscribe",
                ("" | "span" | "inherit" | "noinherit", "") => {}
                _ if word.starts_with(|c: char| c.is_ascii_digit()) => mapping.width = count("-map-by", word)?,
                _ => mapping.level = level_named(word).ok_or_else(bad)?,
            }
        }
        self.mapping = Some(mapping);
        Ok(())
    }

    pub fn rank_by(&mut self, text: &str) -> Result<()> {
        let lower = text.trim().to_lowercase();
        let (name, mode) = lower.split_once(':').unwrap_or((&lower, ""));
        self.ranking = match (name, level_named(name), mode) {
            ("fill", _, "") | (_, Some(_), "fill") | (_, Some(Level::Thread | Level::Core), "" | "span") => {
                Ranking::Fill
            }
            (_, Some(Level::Machine), "" | "span") => Ranking::AsMapped,
            ("span", _, "") | (_, Some(_), "" | "span") => Ranking::Span,
            _ => return Err(Failure::usage(format!("-rank-by takes slot, node, fill, span, {LEVELS}, not `{text}`"))),
        };
        Ok(())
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
