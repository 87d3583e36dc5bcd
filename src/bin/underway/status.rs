//! `underway status PID`: what each rank of a running job is doing, and who waits for whom.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use underway::bootstrap::mpiexec::{RankState, peer_pid, rank_states};
use underway::bootstrap::name_and_parent;
use underway::os::is_same_user;
use underway::runtime::status::{AWAITS, address, ranges};

use crate::failure::{Failure, Result, print};

/// How long to wait for the ranks' answers. They come within a moment, unless a rank is stopped.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

struct Answer {
    pid: u32,
    text: String,
    awaits: Vec<u32>,
}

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

fn read(pid: u32, mut socket: UnixStream, deadline: Instant) -> Option<(u32, Answer)> {
    let (mut text, left) = (String::new(), deadline.saturating_duration_since(Instant::now()));
    socket.set_read_timeout(Some(left.max(Duration::from_millis(1)))).ok()?;
    socket.read_to_string(&mut text).ok()?;
    let (rank, rest) = text.split_once('\n')?;
    let (text, awaits) = rest.rsplit_once(AWAITS)?;
    let awaits = awaits.split_whitespace().filter_map(|rank| rank.parse().ok()).collect();
    Some((rank.parse().ok()?, Answer { pid, text: text.trim_end().into(), awaits }))
}

/// Ranks of which each waits for the next, and the last for the first.
fn cycle(answers: &BTreeMap<u32, Answer>) -> Option<Vec<u32>> {
    let mut stuck: BTreeSet<_> = answers.keys().copied().collect();
    let next =
        |rank: &u32, stuck: &BTreeSet<u32>| answers[rank].awaits.iter().copied().find(|other| stuck.contains(other));
    while let Some(free) = stuck.iter().copied().find(|rank| next(rank, &stuck).is_none()) {
        stuck.remove(&free);
    }
    let mut path = vec![*stuck.first()?];
    loop {
        let rank = next(path.last()?, &stuck)?;
        if let Some(start) = path.iter().position(|&seen| seen == rank) {
            return Some(path.split_off(start));
        }
        path.push(rank);
    }
}

pub fn main(argument: &str) -> Result<u8> {
    let pid: u32 = argument.trim().parse().map_err(|_| Failure::usage(format!("`{argument}` is not a process id")))?;
    let processes = Processes::list()?;
    let parent = *processes.0.get(&pid).ok_or_else(|| Failure::new(format!("there is no process {pid}")))?;
    let is_launched =
        std::fs::read(format!("/proc/{pid}/environ")).is_ok_and(|all| all.windows(4).any(|it| it == b"PMI_"));
    let as_launcher = |pid| Some((pid, rank_states(pid))).filter(|(_, states)| !states.is_empty());
    let mut ranks = processes.ranks_below(pid);
    let is_rank = ranks.contains_key(&pid);
    let below = if is_rank { None } else { processes.below(pid).into_iter().find_map(as_launcher) };
    let (root, states) = below
        .or_else(|| processes.lineage(parent).take_while(|_| is_launched).find_map(as_launcher))
        .unwrap_or((if is_rank && is_launched { parent } else { pid }, Vec::new()));
    if root != pid {
        ranks = processes.ranks_below(root);
    }
    if ranks.is_empty() && states.is_empty() {
        return Err(Failure::new(format!(
            "no rank at or below process {pid} answers: is it an Underway job, with MPIR_CVAR_ASYNC_PROGRESS on?"
        )));
    }
    if !ranks.values().all(is_same_user) {
        return Err(Failure::new(format!("the job of process {pid} belongs to another user")));
    }
    print(&describe(ranks, states))
}

/// The status of the calling launcher's own job, given the `states` of its ranks.
pub fn of_own_job(states: Vec<RankState>) -> String {
    describe(Processes::list().map(|all| all.ranks_below(std::process::id())).unwrap_or_default(), states)
}

/// What `ranks` answer, and what their launcher knows of those that cannot.
fn describe(ranks: BTreeMap<u32, UnixStream>, states: Vec<RankState>) -> String {
    let (mut answers, mut text, deadline) = (BTreeMap::new(), String::new(), Instant::now() + ANSWER_TIMEOUT);
    for (pid, socket) in ranks {
        match read(pid, socket, deadline) {
            Some((rank, answer)) => drop(answers.insert(rank, answer)),
            None => text += &format!("pid {pid}: no answer; is it stopped?\n"),
        }
    }
    let absent: Vec<_> = states.iter().filter(|state| !state.in_barrier).map(|state| state.rank).collect();
    for RankState { rank, pid, in_barrier, text } in states {
        if in_barrier || !answers.contains_key(&rank) {
            answers.insert(rank, Answer { pid, text, awaits: if in_barrier { absent.clone() } else { Vec::new() } });
        }
    }
    let mut waiting = BTreeMap::<_, Vec<_>>::new();
    for (rank, Answer { pid, text: said, awaits }) in &answers {
        text += &format!("rank {rank} (pid {pid}): {said}\n");
        waiting.entry(awaits).or_default().push(*rank);
    }
    for (awaited, ranks) in waiting.into_iter().filter(|(awaited, _)| !awaited.is_empty()) {
        let who =
            if ranks.len() == 1 { format!("rank {} waits", ranks[0]) } else { format!("ranks {} wait", ranges(ranks)) };
        text += &format!("{who} for {}\n", ranges(awaited.clone()));
    }
    if let Some(cycle) = cycle(&answers) {
        text += &format!(
            "cycle: {}rank {}\n",
            cycle.iter().map(|rank| format!("rank {rank} -> ")).collect::<String>(),
            cycle[0]
        );
    }
    text
}
