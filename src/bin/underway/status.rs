//! `underway status PID`: what each rank of a running job is doing, and who waits for whom.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use crate::symbols::Symbols;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde::{Deserialize, Serialize};
use underway::bootstrap::mpiexec::{Service, peer_pid};
use underway::bootstrap::name_and_parent;
use underway::diagnosis::{cycle, describe_ranks, ranges};
use underway::os::is_same_user;
use underway::runtime::status::{AWAITS, address};

use crate::failure::{Failure, Result, print};

/// How long to wait for the ranks' answers. They come within a moment, unless a rank is stopped.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// The most ranks that a search for a cycle follows from a barrier.
const MOST_FOLLOWED: usize = 64;

/// The most processes in a line, and the most lines on who waits for whom.
const MOST_LISTED: usize = 8;

/// What a rank has said of itself, or else what its launcher knows of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RankState {
    pub rank: u32,
    pub pid: u32,
    /// Whether the rank is in a PMI barrier, and so waits for all ranks that are not.
    pub in_barrier: bool,
    pub text: String,
    pub awaits: Vec<u32>,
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

fn absent(states: &[RankState]) -> impl Iterator<Item = &RankState> {
    states.iter().filter(|state| !state.in_barrier)
}

fn not_arrived(states: &[RankState]) -> String {
    format!("; ranks that have not arrived: {}", ranges(absent(states).map(|state| state.rank)))
}

/// One line on the barrier that ranks wait in. It is empty if none does.
pub fn describe_barrier(states: &[RankState]) -> String {
    states
        .iter()
        .find(|state| state.in_barrier)
        .map(|state| state.text.clone() + &not_arrived(states))
        .unwrap_or_default()
}

/// The first few of `all`, as text.
fn some_of(all: impl IntoIterator<Item = impl ToString>) -> String {
    let mut some: Vec<_> = all.into_iter().take(MOST_LISTED + 1).map(|it| it.to_string()).collect();
    some.get_mut(MOST_LISTED).into_iter().for_each(|last| *last = "...".into());
    some.join(", ")
}

/// The status of a job, from `states` in the order of their ranks. `host` gives the name of a rank's host.
pub fn describe<'a>(states: &[RankState], host: impl Fn(u32) -> Option<&'a str>) -> String {
    let not_arrived = not_arrived(states);
    let texts: Vec<_> =
        states.iter().map(|it| it.text.clone() + if it.in_barrier { &not_arrived } else { "" }).collect();
    let pids: BTreeMap<_, _> = states.iter().map(|state| (state.rank, state.pid)).collect();
    let more = |ranks: &[u32]| {
        let hosts = some_of(ranks.iter().filter_map(|&rank| host(rank)).collect::<BTreeSet<_>>());
        let (plural, on) = (if ranks.len() > 1 { "s" } else { "" }, if hosts.is_empty() { "" } else { " on " });
        format!(" (pid{plural} {}){on}{hosts}", some_of(ranks.iter().map(|rank| pids[rank])))
    };
    let mut text = describe_ranks(states.iter().zip(&texts).map(|(state, text)| (state.rank, &**text)), more);
    let stuck = absent(states).filter(|state| !state.awaits.is_empty());
    let followed: Vec<_> = stuck.map(|state| state.rank).take(MOST_FOLLOWED).collect();
    let (mut waiting, mut in_barrier, mut graph) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), BTreeMap::new());
    for state @ RankState { rank, awaits, .. } in states {
        if state.in_barrier {
            in_barrier.push(*rank);
            graph.insert(*rank, &followed[..]);
        } else {
            waiting.entry(awaits.clone()).or_default().push(*rank);
            graph.insert(*rank, &awaits[..]);
        }
    }
    if !in_barrier.is_empty() {
        waiting.entry(absent(states).map(|state| state.rank).collect()).or_default().extend(in_barrier);
    }
    for (awaited, ranks) in waiting.into_iter().filter(|(awaited, _)| !awaited.is_empty()).take(MOST_LISTED) {
        let who =
            if ranks.len() == 1 { format!("rank {} waits", ranks[0]) } else { format!("ranks {} wait", ranges(ranks)) };
        text += &format!("{who} for {}\n", ranges(awaited));
    }
    if let Some(cycle) = cycle(&graph) {
        text += &format!("cycle: {cycle}\n");
    }
    text
}
