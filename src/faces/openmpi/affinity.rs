//! The texts of `OMPI_Affinity_str`, which describe CPUs as sockets, cores and hardware threads.

use std::collections::BTreeMap;

use once_cell::sync::OnceCell;
use underway::os::CpuMask;

static AT_START: OnceCell<CpuMask> = OnceCell::new();

// SAFETY: the loader calls each function of this section once, and this one takes no argument.
#[unsafe(link_section = ".init_array")]
#[used]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn remember() {
        initial_cpus();
    }
    remember
};

/// The CPUs that the process had when the library was loaded, and so those that its launcher gave it.
pub fn initial_cpus() -> CpuMask {
    *AT_START.get_or_init(CpuMask::own)
}

/// For each socket its cores, and for each core its CPUs.
pub struct Machine(Vec<Vec<Vec<usize>>>);

impl Machine {
    /// A CPU that is offline has no topology in sysfs, and is left out.
    pub fn read() -> Self {
        let mut sockets = BTreeMap::<i64, BTreeMap<i64, Vec<usize>>>::new();
        for entry in std::fs::read_dir("/sys/devices/system/cpu").into_iter().flatten().flatten() {
            let number = |file| std::fs::read_to_string(entry.path().join(file)).ok()?.trim().parse().ok();
            let cpu = entry.file_name().to_string_lossy().strip_prefix("cpu").and_then(|digits| digits.parse().ok());
            if let (Some(cpu), Some(socket), Some(core)) =
                (cpu, number("topology/physical_package_id"), number("topology/core_id"))
            {
                let threads = sockets.entry(socket).or_default().entry(core).or_default();
                threads.push(cpu);
                threads.sort_unstable();
            }
        }
        Self(sockets.into_values().map(|cores| cores.into_values().collect()).collect())
    }

    /// Such as `[BB/..][../..]`, where `B` is a hardware thread among `cpus`.
    pub fn layout(&self, cpus: &[usize]) -> String {
        let core =
            |threads: &Vec<usize>| threads.iter().map(|cpu| if cpus.contains(cpu) { 'B' } else { '.' }).collect();
        self.0.iter().map(|cores| format!("[{}]", cores.iter().map(core).collect::<Vec<String>>().join("/"))).collect()
    }

    /// Such as `socket 0[core 1[hwt 0-1]]`.
    pub fn resources(&self, cpus: &[usize]) -> String {
        let mut parts = Vec::new();
        for (socket, cores) in self.0.iter().enumerate() {
            for (core, threads) in cores.iter().enumerate() {
                let used: Vec<_> = (0..threads.len()).filter(|&thread| cpus.contains(&threads[thread])).collect();
                let run = |run: &[usize]| match run {
                    [first, .., last] => format!("{first}-{last}"),
                    _ => run[0].to_string(),
                };
                let runs: Vec<_> = used.chunk_by(|one, next| one + 1 == *next).map(run).collect();
                if !runs.is_empty() {
                    parts.push(format!("socket {socket}[core {core}[hwt {}]]", runs.join(",")));
                }
            }
        }
        parts.join(", ")
    }

    /// Such as `socket 0 has 2 cores with 4 hwts`.
    pub fn summary(&self) -> String {
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let describe = |(socket, cores): (usize, &Vec<Vec<usize>>)| {
            let threads = cores.iter().map(Vec::len).sum();
            format!("socket {socket} has {} with {}", counted(cores.len(), "core"), counted(threads, "hwt"))
        };
        self.0.iter().enumerate().map(describe).collect::<Vec<_>>().join("; ")
    }

    pub fn is_covered_by(&self, cpus: &[usize]) -> bool {
        self.0.iter().flatten().flatten().all(|cpu| cpus.contains(cpu))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_are_described_by_their_places() {
        let machine = Machine(vec![vec![vec![0, 3], vec![1, 4]], vec![vec![2]]]);
        assert_eq!(machine.layout(&[0, 3, 4]), "[BB/.B][.]");
        assert_eq!(machine.resources(&[0, 3, 4]), "socket 0[core 0[hwt 0-1]], socket 0[core 1[hwt 1]]");
        assert_eq!(machine.summary(), "socket 0 has 2 cores with 4 hwts; socket 1 has 1 core with 1 hwt");
        assert!(machine.is_covered_by(&[0, 1, 2, 3, 4]) && !machine.is_covered_by(&[0, 1, 3, 4]));
    }
}
