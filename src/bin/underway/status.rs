//! `underway status PID`: what each rank of a running job is doing, and who waits for whom.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use mpi::os::is_same_user;
use mpi::runtime::status::{AWAITS, address, ranges};

use crate::{Failure, Result, print};

/// A rank answers within a moment, unless it is stopped.
const PATIENCE: Duration = Duration::from_secs(3);

struct Answer {
    pid: u32,
    text: String,
    awaits: Vec<u32>,
}

/// Each process's parent.
fn parents() -> io::Result<BTreeMap<u32, u32>> {
    let parent = |entry: std::fs::DirEntry| {
        let status = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((
            entry.file_name().to_str()?.parse().ok()?,
            status.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?,
        ))
    };
    Ok(std::fs::read_dir("/proc")?.flatten().filter_map(parent).collect())
}

/// The ranks among `root` and its descendants, connected to.
fn ranks_below(root: u32, parents: &BTreeMap<u32, u32>) -> Vec<(u32, UnixStream)> {
    let is_below =
        |pid: &u32| std::iter::successors(Some(*pid), |pid| parents.get(pid).copied()).any(|pid| pid == root);
    parents
        .keys()
        .copied()
        .filter(is_below)
        .filter_map(|pid| Some((pid, UnixStream::connect_addr(&address(pid).ok()?).ok()?)))
        .collect()
}

fn read(pid: u32, mut socket: UnixStream) -> Option<(u32, Answer)> {
    let mut text = String::new();
    socket.set_read_timeout(Some(PATIENCE)).and_then(|()| socket.read_to_string(&mut text)).ok()?;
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
    let fail = |message| Failure { status: 1, message };
    let pid: u32 = argument.trim().parse().map_err(|_| Failure::usage(format!("`{argument}` is not a process id")))?;
    let parents = parents()?;
    let parent = *parents.get(&pid).ok_or_else(|| fail(format!("there is no process {pid}")))?;
    let mut ranks = ranks_below(pid, &parents);
    if ranks.iter().any(|(rank, _)| *rank == pid)
        && std::fs::read(format!("/proc/{pid}/environ")).is_ok_and(|all| all.windows(4).any(|it| it == b"PMI_"))
    {
        ranks = ranks_below(parent, &parents);
    }
    if ranks.is_empty() {
        return Err(fail(format!(
            "no rank at or below process {pid} answers: is it an Underway job, with MPIR_CVAR_ASYNC_PROGRESS on?"
        )));
    }
    if !ranks.iter().all(|(_, socket)| is_same_user(socket)) {
        return Err(fail(format!("the job of process {pid} belongs to another user")));
    }
    let (mut answers, mut text) = (BTreeMap::new(), String::new());
    for (pid, socket) in ranks {
        match read(pid, socket) {
            Some((rank, answer)) => drop(answers.insert(rank, answer)),
            None => text += &format!("pid {pid}: no answer; is it stopped?\n"),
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
    print(&text)
}
