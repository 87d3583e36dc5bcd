//! The CPUs that a job may use, and the parts of the machine that they share.

use std::collections::HashMap;

use underway::os::CpuMask;

pub type Cpus = Vec<usize>;

/// A part of the machine that some CPUs have in common.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Thread,
    Core,
    L2,
    L3,
    Numa,
    Socket,
    Machine,
}

impl Level {
    /// By Hydra's names and Open MPI's, in lower case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "hwthread" | "hwthreads" | "thread" | "rr" => Self::Thread,
            "core" | "cores" | "l1cache" => Self::Core,
            "l2cache" => Self::L2,
            "l3cache" => Self::L3,
            "numa" => Self::Numa,
            "socket" | "sockets" | "package" => Self::Socket,
            "none" | "machine" | "board" | "node" | "slot" => Self::Machine,
            _ => return None,
        })
    }
}

pub struct Topology {
    /// Those that share more of the machine are closer.
    pub cpus: Cpus,
    /// A name for the part that a CPU belongs to.
    pub part_of: fn(usize, Level) -> String,
}

impl Topology {
    /// The CPUs that this process may use.
    pub fn allowed() -> Self {
        let mut all = Self { cpus: CpuMask::own().iter().collect(), part_of: part_in_sysfs };
        let sockets = all.parts(Level::Socket);
        let caches: Vec<Cpus> = sockets.into_iter().flat_map(|socket| all.within(socket).parts(Level::L3)).collect();
        all.cpus = caches.concat();
        // Under one cache every order is as good, which saves the milliseconds that hwloc takes to load.
        #[cfg(feature = "hwloc")]
        if caches.len() > 1
            && let Some(ordered) = in_hwloc_order(&all.cpus)
        {
            all.cpus = ordered;
        }
        all
    }

    pub fn within(&self, cpus: Cpus) -> Self {
        Self { cpus, part_of: self.part_of }
    }

    /// Groups the CPUs by `level`, in order of first appearance.
    pub fn parts(&self, level: Level) -> Vec<Cpus> {
        let mut places = HashMap::new();
        let mut parts: Vec<Cpus> = Vec::new();
        for &cpu in &self.cpus {
            let place = *places.entry((self.part_of)(cpu, level)).or_insert(parts.len());
            parts.resize(places.len(), Vec::new());
            parts[place].push(cpu);
        }
        parts
    }
}

/// Where sysfs is silent, each CPU is a core and all share the rest.
fn part_in_sysfs(cpu: usize, level: Level) -> String {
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
        Level::Machine => String::new(),
    }
}

/// hwloc also knows of dies, memory domains and groups of sockets.
#[cfg(feature = "hwloc")]
fn in_hwloc_order(cpus: &[usize]) -> Option<Cpus> {
    let topology = hwloc2::Topology::new()?;
    let threads = topology.objects_with_type(&hwloc2::ObjectType::PU).ok()?;
    let ordered: Cpus = threads.iter().map(|pu| pu.os_index() as usize).filter(|cpu| cpus.contains(cpu)).collect();
    (ordered.len() == cpus.len()).then_some(ordered)
}

#[cfg(all(test, feature = "hwloc"))]
mod tests {
    #[test]
    fn hwloc_numbers_cpus_as_the_kernel_does() {
        let cpu = rustix::thread::sched_getcpu();
        assert_eq!(super::in_hwloc_order(&[cpu]), Some(vec![cpu]));
    }
}
