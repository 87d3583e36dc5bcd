//! The CPUs that a job may use, and the parts of the machine that they share.

use std::collections::HashMap;

pub use underway::os::Level;
use underway::os::{CpuMask, Sysfs};

pub type Cpus = Vec<usize>;

/// The level with this name of Hydra's or Open MPI's, in lower case.
pub fn level_named(name: &str) -> Option<Level> {
    Some(match name {
        "hwthread" | "hwthreads" | "hwt" | "thread" | "rr" => Level::Thread,
        "core" | "cores" | "l1cache" | "l1" | "l1dcache" | "l1icache" | "l1ucache" => Level::Core,
        "l2cache" | "l2" | "l2dcache" | "l2icache" | "l2ucache" => Level::L2,
        "l3cache" | "l3" | "l3dcache" | "l3icache" | "l3ucache" => Level::L3,
        "numa" => Level::Numa,
        "socket" | "sockets" | "package" => Level::Socket,
        "none" | "machine" | "board" | "node" | "slot" => Level::Machine,
        _ => return None,
    })
}

pub struct Topology {
    /// The CPUs, ordered so that those that share more of the machine are closer.
    pub cpus: Cpus,
    /// A number for the part that a CPU belongs to. CPUs that have no such part count as sharing one.
    pub part_of: fn(usize, Level) -> Option<usize>,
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

fn part_in_sysfs(cpu: usize, level: Level) -> Option<usize> {
    Sysfs::system().part_of(&CpuMask::from_iter([cpu]), level)
}

/// Orders the CPUs as hwloc does, which also knows of dies, memory domains and groups of sockets.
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
