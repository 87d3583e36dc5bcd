//! `underway status PID`: finds the ranks of a running job, and asks each what it is doing.

mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use underway::bootstrap::mpiexec::{Service, peer_pid};
use underway::bootstrap::name_and_parent;
use underway::os::is_same_user;
use underway::runtime::status::{AWAITS, address};

use crate::failure::{Failure, Result, print};
use crate::symbols::Symbols;
pub use summary::{RankState, describe, describe_barrier};

/// How long to wait for the ranks' answers. They come within a moment, unless a rank is stopped.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// Each process's parent.
struct Processes(BTreeMap<u32, u32>);

impl Processes {
    fn list() -> io::Result<Self> {
        let pids = std::fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Ok(Self(pids.filter_map(|pid: u32| Some((pid, name_and_parent(pid)?.1))).collect()))
    }

    /// `pid`, its parent, and so on.
    fn lineage(&self, pid: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(pid), |pid| self.0.get(pid).copied())
    }

    /// `root` and its descendants, the nearest first.
    fn below(&self, root: u32) -> Vec<u32> {
        let depth = |&pid: &u32| Some((self.lineage(pid).position(|above| above == root)?, pid));
        self.0.keys().filter_map(depth).collect::<BTreeSet<_>>().into_iter().map(|(_, pid)| pid).collect()
    }

    /// Connects to the ranks at or below `root`. A program that a rank has started belongs to another job.
    fn ranks_below(&self, root: u32) -> BTreeMap<u32, UnixStream> {
        let mut ranks = BTreeMap::new();
        for pid in self.below(root) {
            if !self.lineage(pid).any(|above| ranks.contains_key(&above)) {
                ranks.extend(connect(pid).map(|socket| (pid, socket)));
            }
        }
        ranks
    }
}

/// Connects to a rank's status socket. That is named after the process id that the rank sees, in the rank's network
/// namespace.
fn connect(pid: u32) -> Option<UnixStream> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let inner = status.lines().find_map(|line| line.strip_prefix("NSpid:")?.split_whitespace().last()?.parse().ok());
    let address = address(inner.unwrap_or(pid)).ok()?;
    let attempt = || UnixStream::connect_addr(&address).ok().filter(|socket| peer_pid(socket) == Some(pid));
    let network = format!("/proc/{pid}/ns/net");
    attempt().or_else(|| {
        let theirs = std::fs::read_link(&network).ok()?;
        let network = std::fs::File::open(&network).ok();
        let network = network.filter(|_| std::fs::read_link("/proc/self/ns/net").is_ok_and(|ours| ours != theirs))?;
        // Entering takes privilege, and moves only the one thread.
        let enter = || move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).ok();
        std::thread::scope(|scope| scope.spawn(|| enter().and_then(|()| attempt())).join().ok()?)
    })
}

fn read(pid: u32, mut socket: UnixStream, deadline: Instant) -> Option<RankState> {
    let (mut text, left) = (String::new(), deadline.saturating_duration_since(Instant::now()));
    socket.set_read_timeout(Some(left.max(Duration::from_millis(1)))).ok()?;
    socket.read_to_string(&mut text).ok()?;
    let (rank, rest) = text.split_once('\n')?;
    let (text, awaits) = rest.rsplit_once(AWAITS)?;
    let awaits = awaits.split_whitespace().filter_map(|rank| rank.parse().ok()).collect();
    Some(RankState { rank: rank.parse().ok()?, pid, in_barrier: false, text: text.trim_end().into(), awaits })
}

pub fn main(argument: &str) -> Result<u8> {
    let pid: u32 = argument.trim().parse().map_err(|_| Failure::usage(format!("`{argument}` is not a process id")))?;
    let processes = Processes::list()?;
    let parent = *processes.0.get(&pid).ok_or_else(|| Failure::new(format!("there is no process {pid}")))?;
    let is_launched =
        std::fs::read(format!("/proc/{pid}/environ")).is_ok_and(|all| all.windows(4).any(|it| it == b"PMI_"));
    let mut ranks = processes.ranks_below(pid);
    let is_rank = ranks.contains_key(&pid);
    let below = if is_rank { Vec::new() } else { processes.below(pid) };
    let mut launchers = below.into_iter().chain(processes.lineage(parent).take_while(|_| is_launched));
    if let Some(text) = launchers.find_map(|launcher| Service::Status.ask(launcher)) {
        return print(&text);
    }
    if is_rank && is_launched {
        ranks = processes.ranks_below(parent);
    }
    if ranks.is_empty() {
        return Err(Failure::new(format!(
            "no rank at or below process {pid} answers: is it an Underway job, with MPIR_CVAR_ASYNC_PROGRESS on?"
        )));
    }
    if !ranks.values().all(is_same_user) {
        return Err(Failure::new(format!("the job of process {pid} belongs to another user")));
    }
    let (mut states, mut text, deadline) = (Vec::new(), String::new(), Instant::now() + ANSWER_TIMEOUT);
    for (pid, socket) in ranks {
        match read(pid, socket, deadline) {
            Some(state) => states.push(state),
            None => text += &format!("pid {pid}: no answer; is it stopped?\n"),
        }
    }
    states.sort_by_key(|state| state.rank);
    print(&Symbols::default().rewrite(&(text + &describe(&states, |_| None))))
}

/// Replaces the `states` of this process's children with what they say of themselves, where they can.
pub fn ask_own_ranks(states: &mut [RankState]) {
    let Ok(processes) = Processes::list() else { return };
    let (deadline, mut sockets) = (Instant::now() + ANSWER_TIMEOUT, Vec::new());
    for state in states.iter_mut().filter(|state| !state.in_barrier) {
        // All are called before the first is read, so that they answer at the same time.
        let found = connect(state.pid).map(|socket| (state.pid, socket));
        if let Some((pid, socket)) = found.or_else(|| processes.ranks_below(state.pid).pop_first()) {
            sockets.push((state, pid, socket));
        }
    }
    let mut symbols = Symbols::default();
    for (state, pid, socket) in sockets {
        if let Some(said) = read(pid, socket, deadline).filter(|said| said.rank == state.rank) {
            *state = RankState { text: symbols.rewrite(&said.text), ..said };
        }
    }
}
