//! The states of a job's ranks as text: what each is doing, and who waits for whom.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use underway::diagnosis::{cycle, describe_ranks, ranges};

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

fn absent(states: &[RankState]) -> impl Iterator<Item = &RankState> {
    states.iter().filter(|state| !state.in_barrier)
}

fn not_arrived(states: &[RankState]) -> String {
    format!("; ranks that have not arrived: {}", ranges(absent(states).map(|state| state.rank)))
}

/// One line on the barrier that ranks wait in. It is empty if none does.
pub fn describe_barrier(states: &[RankState]) -> String {
    let Some(waiting) = states.iter().find(|state| state.in_barrier) else { return String::new() };
    waiting.text.clone() + &not_arrived(states)
}

/// The first few of `all`, as text.
fn some_of(all: impl IntoIterator<Item = impl ToString>) -> String {
    let mut some: Vec<_> = all.into_iter().take(MOST_LISTED + 1).map(|it| it.to_string()).collect();
    if let Some(last) = some.get_mut(MOST_LISTED) {
        *last = "...".into();
    }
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
