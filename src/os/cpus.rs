//! The CPUs that a process may use.

use std::fs::read_to_string;
use std::path::Path;

use rustix::process::{Pid, getpid, getppid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

#[derive(Clone, Copy, Default)]
pub struct CpuMask(pub [u64; CpuSet::MAX_CPU / 64]);

impl CpuMask {
    pub const ALL: Self = Self([u64::MAX; _]);

    pub fn own() -> Self {
        Self::of(None)
    }

    /// Those of the main thread and of the calling one. The library's own threads do not count.
    pub fn of_program() -> Self {
        Self::own().union(Self::of(Some(getpid())))
    }

    pub fn of_parent() -> Self {
        Self::of(getppid())
    }

    /// Empty if the kernel does not tell.
    fn of(process: Option<Pid>) -> Self {
        let set = sched_getaffinity(process).unwrap_or_default();
        (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..CpuSet::MAX_CPU).filter(|cpu| self.0[cpu / 64] >> (cpu % 64) & 1 == 1)
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    /// Confines the calling thread to these CPUs.
    pub fn apply(&self) -> std::io::Result<()> {
        let mut set = CpuSet::new();
        self.iter().for_each(|cpu| set.set(cpu));
        Ok(sched_setaffinity(None, &set)?)
    }
}

impl FromIterator<usize> for CpuMask {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        let mut mask = Self::default();
        cpus.into_iter().filter(|&cpu| cpu < CpuSet::MAX_CPU).for_each(|cpu| mask.0[cpu / 64] |= 1 << (cpu % 64));
        mask
    }
}

/// How many CPUs' worth of time the process's control groups allow, rounded up.
pub fn cpu_quota() -> Option<usize> {
    let groups = read_to_string("/proc/self/cgroup").ok()?;
    let quotas = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let files: &[&str] = match controllers {
            "" => &["cpu.max"],
            _ if controllers.split(',').any(|name| name == "cpu") => &["cpu.cfs_quota_us", "cpu.cfs_period_us"],
            _ => return None,
        };
        let quota = |group: &Path| {
            let folder = Path::new("/sys/fs/cgroup").join(controllers).join(group);
            let text = files.iter().map(|file| read_to_string(folder.join(file)).ok()).collect::<Option<String>>()?;
            let mut numbers = text.split_whitespace().map(|word| word.parse::<usize>().ok());
            Some(numbers.next()??.div_ceil(numbers.next()??.max(1)))
        };
        Path::new(group).ancestors().filter_map(quota).min()
    });
    quotas.min()
}

pub fn cpu_count() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}

/// The bytes of one third-level cache. On AMD, the C library gives the sum of a socket's.
pub fn last_cache_size() -> Option<usize> {
    let text = read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").ok()?;
    text.trim().strip_suffix('K')?.parse::<usize>().ok().map(|kibibytes| kibibytes << 10)
}

/// The NUMA node of the CPU that this thread is on.
pub fn numa_node() -> u32 {
    let mut node = 0u32;
    // SAFETY: the kernel writes one integer, and skips the null pointers.
    unsafe { libc::syscall(libc::SYS_getcpu, 0usize, &raw mut node, 0usize) };
    node
}
