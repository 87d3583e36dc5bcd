//! Processes of other jobs on this host. Each opens the other's file through `/proc`, and writes to its inbox.
//!
//! A packet carries its writer's number. The reader assigns one to each such process, by storing that process's name in
//! its table of peer names.

use std::hash::BuildHasher;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustix::fs::{Mode, OFlags, fstat, open, stat};
use rustix::process::{DumpableBehavior, Pid, dumpable_behavior};

use super::heap::Heap;
use super::layout::HOST_PEERS;
use super::node::{ELSEWHERE, Node};
use super::segment::{PeerSegment, RankInfo};
use super::writer::{Peer, Writer, Writers};
use crate::bootstrap::{Name, Rank};
use crate::error::{Context, Result};
use crate::os::{self, Process, SharedFile};

/// Where a process's shared memory is: its process id, the descriptor and inode of the file, its place there, and how many
/// ranks the file has.
pub type Locator = [u64; 5];

pub struct HostPeer {
    segment: Arc<PeerSegment>,
    place: usize,
    pub pid: Option<Pid>,
    pub process: Option<Process>,
    /// The name under which the peer lists this process in its table of peer names.
    own_name: Name,
}

/// The processes of other jobs that share memory with this one. Their places follow those of the node's ranks.
#[derive(Default)]
pub(super) struct HostPeers(Vec<Option<HostPeer>>);

impl Node {
    pub fn locator(&self) -> Locator {
        let file = &self.directory.file().0;
        let (inode, descriptor) = (fstat(file).map_or(0, |status| status.st_ino), file.as_raw_fd() as u64);
        [std::process::id().into(), descriptor, inode, self.directory.me as u64, self.ranks.len() as u64]
    }

    /// A hash that two processes share only if each can open the other's file and reach its wake-up sockets. It covers
    /// what the kernel's check for `PTRACE_MODE_READ_FSCREDS` compares.
    pub fn ptrace_domain(&self) -> Option<u64> {
        let [pid, descriptor, inode, ..] = self.locator();
        let is_visible = stat(format!("/proc/{pid}/fd/{descriptor}")).is_ok_and(|status| status.st_ino == inode);
        if !is_visible || self.is_in_other_namespace || dumpable_behavior() != Ok(DumpableBehavior::Dumpable) {
            return None;
        }
        let spaces = ["pid", "user"].map(|kind| stat(format!("/proc/self/ns/{kind}")).map(|status| status.st_ino).ok());
        let status = String::from_utf8_lossy(&std::fs::read("/proc/self/status").ok()?).into_owned();
        let is_right = |line: &&str| ["Uid:", "Gid:", "CapPrm:", "CapEff:"].iter().any(|key| line.starts_with(key));
        let rights: Vec<_> = status.lines().filter(is_right).collect();
        Some(rustc_hash::FxBuildHasher.hash_one((os::host_identity(), spaces, rights)) >> 1 | 1)
    }
}

impl HostPeer {
    pub(super) fn info(&self) -> &RankInfo {
        self.segment.info(self.place)
    }

    pub fn heap(&self) -> Arc<Heap> {
        self.segment.heap.clone()
    }

    pub fn has_died(&self) -> bool {
        self.pid.is_none_or(os::has_ended)
    }

    /// The writer number that the peer has assigned to this process.
    pub fn number(&self) -> Option<u16> {
        let at = self.segment.peer_names(self.place).iter().position(|name| name.load(Acquire) == self.own_name)?;
        Some((self.segment.layout.ranks + at) as u16)
    }
}

impl HostPeers {
    pub fn get(&self, node: &Node, place: usize) -> Option<&HostPeer> {
        self.0.get(place.checked_sub(node.ranks.len())?)?.as_ref()
    }

    pub fn count(&self) -> usize {
        self.0.iter().flatten().count()
    }

    fn segment(&self, [pid, descriptor, inode, _, ranks]: Locator) -> Result<Arc<PeerSegment>> {
        if let Some(known) = self.0.iter().flatten().find(|host_peer| host_peer.segment.inode == inode) {
            return Ok(known.segment.clone());
        }
        let path = format!("/proc/{pid}/fd/{descriptor}");
        let file = open(&path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())
            .context(format_args!("cannot share memory with another job (MPIR_CVAR_NOLOCAL=1 avoids it): {path}"))?;
        ensure!(fstat(&file).is_ok_and(|status| status.st_ino == inode), Other, "process {pid} has ended");
        PeerSegment::map(SharedFile(file), inode, ranks as usize).map(Arc::new)
    }

    /// Gives `peer` a place among `writers`, and returns that. `names` are this process's and the peer's.
    pub fn admit(
        &mut self,
        (node, writers): (&Node, &mut Writers),
        peer: Rank,
        [own_name, name]: [Name; 2],
        locator @ [pid, _, _, theirs, ranks]: Locator,
    ) -> Result<usize> {
        if writers.reaches(peer) {
            // It may have forgotten this process since, and then gives it a new number.
            let place = writers.place(peer);
            writers.peers[place].until_hot = 1;
            return Ok(place);
        }
        let at = self.0.iter().position(Option::is_none).unwrap_or(self.0.len());
        let (place, theirs) = (node.ranks.len() + at, theirs as usize);
        ensure!(
            at < HOST_PEERS && place < ELSEWHERE.into(),
            Other,
            "at most {HOST_PEERS} processes of other jobs can share a host"
        );
        ensure!(theirs < ranks as usize && ranks < ELSEWHERE.into(), Other, "another job has sent a malformed address");
        let segment = self.segment(locator)?;
        // SAFETY: the `HostPeer` keeps the segment in an `Arc`, and `forget` replaces this writer before dropping it.
        let (inbox, mailbox, counts) = unsafe { segment.inbox_of(theirs) };
        // With `until_hot` at 1, the first send looks up the writer number, where a rank of the node would try for a
        // lane.
        let writer = Peer::new(Writer::shared(inbox, ELSEWHERE), mailbox, node.notifier(mailbox, counts, 0), 1);
        if place == writers.peers.len() {
            writers.peers.push(writer)
        } else {
            writers.peers[place] = writer
        }
        writers.places.entry(peer).0 = place as u16;
        let process = node.copies.then(|| segment.info(theirs).process()).flatten();
        self.0.resize_with(self.0.len().max(at + 1), || None);
        self.0[at] = Some(HostPeer { segment, place: theirs, pid: Pid::from_raw(pid as i32), process, own_name });
        node.directory.peer_names()[at].store(name, Release);
        Ok(place)
    }

    /// Removes `peer`, which must have no packet left in the inbox. `filler` takes its place among `writers`.
    pub fn forget(&mut self, (node, writers): (&Node, &mut Writers), peer: Rank, filler: Peer) {
        let place = usize::from(std::mem::take(writers.places.entry(peer)).0);
        writers.peers[place] = filler;
        node.directory.peer_names()[place - node.ranks.len()].store(0, Relaxed);
        self.0[place - node.ranks.len()] = None;
    }
}
