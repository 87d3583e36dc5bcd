//! Which CPUs each rank may run on.

use std::collections::HashMap;

use mpi::os::CpuMask;

use super::plan::count;
use crate::{Failure, Result};

type Cpus = Vec<usize>;

/// A part of the machine that some CPUs have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Thread,
    Core,
    L2,
    L3,
    Numa,
    Socket,
}

#[derive(Default, Debug, PartialEq)]
pub enum Binding {
    /// An equal share of the cores each, or no binding when there are too few.
    #[default]
    Share,
    None,
    /// So many parts each, starting over when they run out.
    Each(usize, Level),
    Listed(Vec<Cpus>),
}

impl Binding {
    pub fn parse(text: &str) -> Result<Self> {
        let bad = || {
            Failure::usage(format!(
                "-bind-to takes none, hwthread, core, l1cache, l2cache, l3cache, numa, socket or user:LIST, not `{text}`"
            ))
        };
        let lower = text.trim().to_lowercase();
        let (name, detail) = lower.split_once(':').unwrap_or((&lower, "1"));
        let level = match name {
            "none" | "machine" | "board" => return Ok(Self::None),
            "user" => {
                return detail.split(',').map(parse_cpus).collect::<Option<_>>().map(Self::Listed).ok_or_else(bad);
            }
            "hwthread" | "hwthreads" | "thread" | "rr" => Level::Thread,
            "core" | "cores" | "l1cache" => Level::Core,
            "l2cache" => Level::L2,
            "l3cache" => Level::L3,
            "numa" => Level::Numa,
            "socket" | "sockets" | "package" => Level::Socket,
            _ => return Err(bad()),
        };
        Ok(Self::Each(if detail == "overload-allowed" { 1 } else { count("-bind-to", detail)? }, level))
    }

    /// A mask for each of `ranks` ranks, or none at all if they are to run unbound.
    pub fn masks(&self, ranks: usize) -> Result<Vec<CpuMask>> {
        let allowed: Cpus = CpuMask::own().iter().collect();
        let cpus = match self {
            Self::None => Vec::new(),
            Self::Share if ranks == 1 || ranks > allowed.len() => Vec::new(),
            Self::Share => share(&parts(&neighbours_together(allowed), Level::Core), ranks),
            Self::Each(each, level) => deal(&parts(&neighbours_together(allowed), *level), *each, ranks),
            Self::Listed(lists) => {
                if let Some(cpu) = lists.iter().flatten().find(|cpu| !allowed.contains(cpu)) {
                    return Err(Failure::usage(format!("-bind-to names CPU {cpu}, but the CPUs here are {allowed:?}")));
                }
                deal(lists, 1, ranks)
            }
        };
        Ok(cpus.into_iter().map(CpuMask::from_iter).collect())
    }
}

/// `0+2-3` is CPUs 0, 2 and 3.
fn parse_cpus(text: &str) -> Option<Cpus> {
    let mut cpus = Vec::new();
    for range in text.split('+') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend((first.trim().parse::<u16>().ok()?..=last.trim().parse().ok()?).map(usize::from));
    }
    Some(cpus).filter(|cpus| !cpus.is_empty())
}

fn share(cores: &[Cpus], ranks: usize) -> Vec<Cpus> {
    if ranks > cores.len() {
        return Vec::new();
    }
    (0..ranks).map(|rank| cores[rank * cores.len() / ranks..(rank + 1) * cores.len() / ranks].concat()).collect()
}

fn deal(parts: &[Cpus], each: usize, ranks: usize) -> Vec<Cpus> {
    let mut parts_in_turn = parts.iter().cycle();
    (0..ranks).map(|_| parts_in_turn.by_ref().take(each.min(parts.len())).flatten().copied().collect()).collect()
}

/// A name for the part that `cpu` belongs to. Where sysfs is silent, each CPU is a core and all share the rest.
fn part_of(cpu: usize, level: Level) -> String {
    let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
    let read = |file| std::fs::read_to_string(format!("{folder}/{file}"));
    match level {
        Level::Thread => cpu.to_string(),
        Level::Core => read("topology/thread_siblings_list").unwrap_or(cpu.to_string()),
        Level::L2 => read("cache/index2/shared_cpu_list").unwrap_or_default(),
        Level::L3 => read("cache/index3/shared_cpu_list").unwrap_or_default(),
        Level::Socket => read("topology/physical_package_id").unwrap_or_default(),
        Level::Numa => {
            let entries = std::fs::read_dir(&folder).into_iter().flatten().flatten();
            let mut names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
            names.find(|name| name.starts_with("node")).unwrap_or_default()
        }
    }
}

/// Groups `cpus` by `level`, in order of first appearance.
fn parts(cpus: &[usize], level: Level) -> Vec<Cpus> {
    let mut places = HashMap::new();
    let mut parts: Vec<Cpus> = Vec::new();
    for &cpu in cpus {
        let place = *places.entry(part_of(cpu, level)).or_insert(parts.len());
        parts.resize(places.len(), Vec::new());
        parts[place].push(cpu);
    }
    parts
}

/// Orders `cpus` so that those which share more of the machine are closer.
fn neighbours_together(cpus: Cpus) -> Cpus {
    let caches: Vec<Cpus> = parts(&cpus, Level::Socket).iter().flat_map(|socket| parts(socket, Level::L3)).collect();
    // Under one cache every order is as good, which saves the milliseconds that hwloc takes to load.
    #[cfg(feature = "hwloc")]
    if caches.len() > 1
        && let Some(ordered) = in_hwloc_order(&cpus)
    {
        return ordered;
    }
    caches.concat()
}

/// hwloc also knows of dies, memory domains and groups of sockets.
#[cfg(feature = "hwloc")]
fn in_hwloc_order(cpus: &[usize]) -> Option<Cpus> {
    let topology = hwloc2::Topology::new()?;
    let threads = topology.objects_with_type(&hwloc2::ObjectType::PU).ok()?;
    let ordered: Cpus = threads.iter().map(|pu| pu.os_index() as usize).filter(|cpu| cpus.contains(cpu)).collect();
    (ordered.len() == cpus.len()).then_some(ordered)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cores(count: usize) -> Vec<Cpus> {
        (0..count).map(|core| vec![core, core + count]).collect()
    }

    #[test]
    fn a_share_is_whole_neighbouring_cores() {
        assert_eq!(share(&cores(4), 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(share(&cores(3), 2), [vec![0, 3], vec![1, 4, 2, 5]]);
        assert!(share(&cores(2), 3).is_empty());
    }

    #[test]
    fn dealing_starts_over() {
        assert_eq!(deal(&cores(2), 1, 3), [[0, 2], [1, 3], [0, 2]]);
        assert_eq!(deal(&cores(4), 2, 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
    }

    #[test]
    fn bindings_parse_as_in_hydra() {
        assert_eq!(Binding::parse("Core:2").unwrap(), Binding::Each(2, Level::Core));
        assert_eq!(Binding::parse("user:0+2,4-6").unwrap(), Binding::Listed(vec![vec![0, 2], vec![4, 5, 6]]));
        for bad in ["user:", "user:3-1", "core:0", "gpu"] {
            assert!(Binding::parse(bad).is_err(), "{bad}");
        }
    }

    #[cfg(feature = "hwloc")]
    #[test]
    fn hwloc_numbers_cpus_as_the_kernel_does() {
        let cpu = rustix::thread::sched_getcpu();
        assert_eq!(in_hwloc_order(&[cpu]), Some(vec![cpu]));
    }
}
