//! Hearing that a rank of the job has ended. Our launcher tells of all, and under another the kernel tells of this host's.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::mpiexec::Service;
use crate::error::{Context, Result};

#[derive(Default)]
pub struct Deaths {
    /// It sends each rank as 4 bytes, the lowest first.
    launcher: Option<UnixStream>,
    processes: Vec<(u32, OwnedFd)>,
}

/// This process's id, behind the namespace in which it counts.
pub(super) fn own_process() -> String {
    let namespace = rustix::fs::stat("/proc/self/ns/pid").map_or(0, |status| status.st_ino);
    format!("{namespace}:{}", std::process::id())
}

impl Deaths {
    pub(super) fn from_launcher(pid: u32) -> Result<Self> {
        let launcher = Service::Deaths.connect(pid).context("cannot hear of deaths from the launcher")?;
        Ok(Self { launcher: Some(launcher), processes: Vec::new() })
    }

    /// Watches a rank, given its [`own_process`]. One that this process cannot see is left to its links.
    pub(super) fn watch(&mut self, rank: u32, process: &str) -> Result<()> {
        let own = own_process();
        let visible = process.split_once(':').filter(|(namespace, _)| own.split(':').next() == Some(namespace));
        if let Some(pid) = visible.and_then(|(_, pid)| Pid::from_raw(pid.parse().ok()?)) {
            let descriptor = pidfd_open(pid, PidfdFlags::empty()).context(format_args!("cannot watch rank {rank}"))?;
            self.processes.push((rank, descriptor));
        }
        Ok(())
    }

    /// The ranks that have ended since the last call. It waits for one, but at most so long.
    pub fn next(&mut self, limit: Duration) -> Vec<u32> {
        let processes = self.processes.iter().map(|(_, process)| PollFd::new(process, PollFlags::IN));
        let mut all: Vec<_> = processes.chain(self.launcher.iter().map(|it| PollFd::new(it, PollFlags::IN))).collect();
        // An interrupted call has found nothing.
        let _ = poll(&mut all, limit.try_into().ok().as_ref());
        let mut ready = Vec::from_iter(all.iter().map(|it| !it.revents().is_empty())).into_iter();
        let mut ended: Vec<_> = self.processes.extract_if(.., |_| ready.next() == Some(true)).map(|it| it.0).collect();
        if let Some(launcher) = self.launcher.as_mut().filter(|_| ready.next() == Some(true)) {
            let mut bytes = [0; 4];
            match launcher.read_exact(&mut bytes) {
                Ok(()) => ended.push(u32::from_le_bytes(bytes)),
                Err(_) => self.launcher = None,
            }
        }
        ended
    }
}

#[test]
fn the_kernel_tells_of_a_process_once() {
    let (mut child, mut deaths) = (std::process::Command::new("sleep").arg("60").spawn().unwrap(), Deaths::default());
    let namespace = own_process().split(':').next().unwrap().to_owned();
    deaths.watch(7, &format!("{namespace}:{}", child.id())).and(deaths.watch(8, "1:1")).unwrap();
    assert!(deaths.next(Duration::ZERO).is_empty());
    child.kill().and(child.wait()).unwrap();
    assert_eq!([deaths.next(Duration::from_secs(10)), deaths.next(Duration::ZERO)], [vec![7], vec![]]);
}
