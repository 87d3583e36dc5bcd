//! The parts of the machine that CPUs share, as sysfs tells them.

use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

use super::cpus::CpuMask;

/// A kind of part that some CPUs have in common.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
pub enum Level {
    Thread,
    Core,
    L1,
    L2,
    L3,
    Die,
    Numa,
    Socket,
    Machine,
}

/// A folder that has a `cpuN` for each CPU.
pub struct Sysfs(PathBuf);

/// A list such as `0-3,8`.
fn read_list(file: PathBuf) -> Option<CpuMask> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(usize::from(first.parse::<u16>().ok()?)..=last.parse::<u16>().ok()?.into())
    };
    // Not `flatten`: optimised, it branches on the unset payload of a `None`, which Memcheck reports.
    let mut cpus = Vec::new();
    for item in read_to_string(file).ok()?.trim().split(',') {
        cpus.extend(range(item)?);
    }
    Some(cpus.into_iter().collect())
}

fn cache(cpu: &Path, level: u32) -> Option<CpuMask> {
    // The first level usually has two caches, with that for data first.
    let usual = if level == 1 { 0 } else { level };
    let mut folders = [usual].into_iter().chain(0..5).map(|index| cpu.join(format!("cache/index{index}")));
    let folder =
        folders.find(|it| read_to_string(it.join("level")).is_ok_and(|text| text.trim().parse() == Ok(level)))?;
    read_list(folder.join("shared_cpu_list"))
}

fn numa_node(cpu: &Path) -> Option<CpuMask> {
    let node = read_dir(cpu).ok()?.flatten().find(|entry| entry.file_name().as_encoded_bytes().starts_with(b"node"))?;
    read_list(node.path().join("cpulist"))
}

impl Sysfs {
    pub fn system() -> Self {
        Self("/sys/devices/system/cpu".into())
    }

    /// The CPUs that share a part with `cpu`, or `None` if the machine has no such part. Where sysfs is silent, each CPU
    /// is a core, and all are in one socket and one NUMA node.
    pub fn siblings(&self, cpu: usize, level: Level) -> Option<CpuMask> {
        let folder = self.0.join(format!("cpu{cpu}"));
        let (alone, listed) = (CpuMask::from_iter([cpu]), |file| read_list(folder.join("topology").join(file)));
        match level {
            Level::Thread => Some(alone),
            Level::Core => listed("thread_siblings_list").or(Some(alone)),
            Level::L1 => cache(&folder, 1),
            Level::L2 => cache(&folder, 2),
            Level::L3 => cache(&folder, 3),
            // Kernels that know of no dies list each CPU alone, with an id of -1.
            Level::Die if read_to_string(folder.join("topology/die_id")).ok()?.trim() == "-1" => None,
            Level::Die => listed("die_cpus_list"),
            Level::Numa => numa_node(&folder).or(Some(CpuMask::ALL)),
            Level::Socket => listed("core_siblings_list").or(Some(CpuMask::ALL)),
            Level::Machine => Some(CpuMask::ALL),
        }
    }

    /// The one part that holds all of `cpus`, named by its first CPU.
    pub fn part_of(&self, cpus: &CpuMask, level: Level) -> Option<usize> {
        let siblings = self.siblings(cpus.iter().next()?, level)?;
        if siblings.union(*cpus).0 == siblings.0 { siblings.iter().next() } else { None }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::Level::*;
    use super::*;

    /// Two sockets of two NUMA nodes of two cores, with no third cache. Core `n` has the threads `n` and `n + 8`.
    #[test]
    fn a_made_up_machine_is_read() {
        let root = std::env::temp_dir().join(format!("underway-topology-{}", std::process::id()));
        for cpu in 0..16 {
            let list = |cores: usize| {
                let first = cpu % 8 / cores * cores;
                format!("{first}-{},{}-{}\n", first + cores - 1, first + 8, first + cores + 7)
            };
            let files = [
                ("topology/thread_siblings_list".into(), format!("{},{}\n", cpu % 8, cpu % 8 + 8)),
                ("topology/core_siblings_list".into(), list(4)),
                ("topology/die_id".into(), "-1\n".into()),
                ("topology/die_cpus_list".into(), format!("{cpu}\n")),
                ("cache/index0/level".into(), "1\n".into()),
                ("cache/index0/shared_cpu_list".into(), list(1)),
                ("cache/index1/level".into(), "2\n".into()),
                ("cache/index1/shared_cpu_list".into(), list(2)),
                (format!("node{}/cpulist", cpu % 8 / 2), list(2)),
            ];
            for (file, text) in files {
                let path = root.join(format!("cpu{cpu}/{file}"));
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, text).unwrap();
            }
        }
        let parts = |cpus: &[usize]| {
            let part = |level| Sysfs(root.clone()).part_of(&cpus.iter().copied().collect(), level);
            [Thread, Core, L1, L2, L3, Die, Numa, Socket, Machine].map(|level| part(level).map_or(-1, |it| it as i32))
        };
        let found = [parts(&[15]), parts(&[3, 11]), parts(&[5, 6]), parts(&[3, 4]), parts(&[20])];
        std::fs::remove_dir_all(&root).unwrap();
        assert_eq!(found[0], [15, 7, 7, 6, -1, -1, 6, 4, 0]);
        assert_eq!(found[1], [-1, 3, 3, 2, -1, -1, 2, 0, 0]);
        assert_eq!(found[2], [-1, -1, -1, -1, -1, -1, -1, 4, 0]);
        assert_eq!(found[3], [-1, -1, -1, -1, -1, -1, -1, -1, 0]);
        assert_eq!(found[4], [20, 20, -1, -1, -1, -1, 0, 0, 0]);
    }
}
