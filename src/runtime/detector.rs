//! The protocol that proves a deadlock. Nothing here communicates.
//!
//! A rank is stalled while all its threads wait, and only certain peers could change that. Any packet or completion begins a
//! new stall. The rank whose stall is the newest follows those peers, and gives up at the first that is not stalled. If the
//! set closes, each member sends a marker to its peers and back, behind whatever is on its way. If all are then still in
//! the same stall, none can be the first to move.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::bootstrap::Rank;
use crate::diagnosis;
use crate::os::{self, sync};
use crate::progress::TUNING;

/// When a stall began, by the wall clock. With the rank, it orders all stalls.
type Stamp = u64;
/// A rank that searches, and the number of its search.
pub(super) type SearchId = (Rank, u32);

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Ask(u32, Stamp),
    /// The stall, and its peers as ranges.
    Stalled(u32, Stamp, Vec<(Rank, Rank)>),
    Moving(u32),
    Confirm(u32, Stamp),
    Marker(SearchId),
    MarkerBack(SearchId),
    Confirmed(u32, State),
}

/// What a rank in a deadlock says of itself.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub text: String,
    pub is_debugged: bool,
    /// Whether the checker holds a send back, which will soon go.
    pub withholds: bool,
}

/// What one thread's long wait has last found.
pub(super) struct Blocked {
    /// The endpoints and peers that it depends on. `None` if it may end by itself.
    pub peers: Option<BTreeSet<(usize, Rank)>>,
    pub activity: u64,
    pub checked: Duration,
}

struct Stall {
    stamp: Stamp,
    activity: u64,
    peers: BTreeSet<(usize, Rank)>,
    /// When this rank next searches, and the pause after that.
    next_search: Duration,
    pause: Duration,
    is_reported: bool,
    search: Option<Search>,
    confirmations: BTreeMap<SearchId, Confirmation>,
}

enum Confirmation {
    Asked,
    /// So many markers are on their way.
    Marking(usize),
    /// All were back at this time.
    Marked(Duration),
}

#[derive(Default)]
pub(super) struct Search {
    number: u32,
    /// The ranks that have been found, each with its stall and two of its peers once it has answered. Those show a cycle.
    members: BTreeMap<Rank, Option<(Stamp, Vec<Rank>)>>,
    /// The runs of members that answers have named, from first to last. No two overlap.
    named: BTreeMap<Rank, Rank>,
    unasked: Vec<Rank>,
    answered: usize,
    has_advanced: bool,
    pub states: BTreeMap<Rank, State>,
}

/// A rank's part, which all its endpoints share.
pub(super) struct Detector {
    threads: BTreeMap<usize, Blocked>,
    stall: Option<Stall>,
    searches: u32,
}

/// Messages to send, each with its endpoint and its receiver.
pub(super) type Outbox = Vec<(usize, Rank, Message)>;

impl Detector {
    pub const fn new() -> Self {
        Self { threads: BTreeMap::new(), stall: None, searches: 0 }
    }

    /// Whether a search waits for this rank's threads to look again.
    pub fn is_asked(&self) -> bool {
        self.stall.as_ref().is_some_and(|stall| !stall.confirmations.is_empty())
    }

    /// How many threads are in long waits, the calling one included.
    pub fn waiting_threads(&self) -> usize {
        self.threads.len() + usize::from(!self.threads.contains_key(&sync::thread_id()))
    }

    pub fn end_wait(&mut self) {
        if self.threads.remove(&sync::thread_id()).is_some() {
            self.stall = None;
        }
    }

    /// Notes what this thread's wait has found, and so whether the rank is stalled.
    pub fn update(&mut self, blocked: Blocked) {
        let (activity, now) = (blocked.activity, blocked.checked);
        self.threads.insert(sync::thread_id(), blocked);
        let each = self.threads.values().map(|it| it.peers.as_ref().filter(|_| it.activity == activity));
        let Some(all) = each.collect::<Option<Vec<_>>>() else { return self.stall = None };
        let peers: BTreeSet<_> = all.into_iter().flatten().copied().collect();
        if self.stall.as_ref().is_none_or(|stall| (stall.activity, &stall.peers) != (activity, &peers)) {
            self.stall = Some(Stall {
                stamp: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
                activity,
                peers,
                next_search: now + TUNING.watchdog_period,
                pause: TUNING.watchdog_period,
                is_reported: false,
                search: None,
                confirmations: BTreeMap::new(),
            });
        }
    }

    /// Starts a search if one is due, and sends markers. Returns the searches that can now be confirmed.
    pub fn advance(&mut self, me: Rank, now: Duration, out: &mut Outbox) -> Vec<SearchId> {
        let Some(stall) = &mut self.stall else { return Vec::new() };
        if now >= stall.next_search && !stall.is_reported {
            stall.pause *= 2;
            stall.next_search = now + stall.pause;
            if !stall.search.as_mut().is_some_and(|search| std::mem::take(&mut search.has_advanced)) {
                self.searches += 1;
                stall.search =
                    Some(Search { number: self.searches, members: [(me, None)].into(), ..Search::default() });
                out.push((0, me, Message::Ask(self.searches, stall.stamp)));
            }
        }
        for (&id, confirmation) in stall.confirmations.iter_mut().filter(|it| matches!(it.1, Confirmation::Asked)) {
            *confirmation = Confirmation::Marking(stall.peers.len());
            out.extend(stall.peers.iter().map(|&(endpoint, peer)| (endpoint, peer, Message::Marker(id))));
        }
        // A flag or a lock in shared memory is no packet, so each thread must have looked at its condition since.
        let checked = self.threads.values().map(|blocked| blocked.checked).min().unwrap_or_default();
        let is_ready =
            |it: &Confirmation| matches!(it, Confirmation::Marked(time) if checked > *time + TUNING.wake_cost);
        let ready: Vec<_> = stall.confirmations.iter().filter(|it| is_ready(it.1)).map(|it| *it.0).collect();
        stall.confirmations.retain(|id, _| !ready.contains(id));
        ready
    }

    /// Handles a message, and returns the search that it has ended with a proof.
    pub fn receive(
        &mut self,
        me: Rank,
        from: Rank,
        message: Message,
        out: &mut Vec<(Rank, Message)>,
    ) -> Option<Search> {
        match (message, &mut self.stall) {
            (Message::Marker(id), _) => out.push((from, Message::MarkerBack(id))),
            (Message::Ask(number, theirs), Some(stall)) => {
                if (stall.stamp, me) > (theirs, from) {
                    stall.next_search = stall.next_search.min(os::now() + TUNING.watchdog_period);
                    out.push((from, Message::Moving(number)));
                    return None;
                }
                let peers: Vec<_> =
                    stall.peers.iter().map(|peer| peer.1).collect::<BTreeSet<_>>().into_iter().collect();
                let runs = peers.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1]));
                out.push((from, Message::Stalled(number, stall.stamp, runs.collect())));
            }
            (Message::Confirm(number, stamp), Some(stall)) if stamp == stall.stamp => {
                stall.confirmations.insert((from, number), Confirmation::Asked);
            }
            (Message::Ask(number, _) | Message::Confirm(number, _), _) => out.push((from, Message::Moving(number))),
            (Message::MarkerBack(id), Some(stall)) => match stall.confirmations.get_mut(&id)? {
                last @ Confirmation::Marking(1) => *last = Confirmation::Marked(os::now()),
                Confirmation::Marking(left) => *left -= 1,
                _ => {}
            },
            (Message::Moving(number), Some(stall)) => drop(stall.search.take_if(|search| search.number == number)),
            (Message::Stalled(number, stamp, runs), Some(stall)) => {
                let search = stall.search.as_mut().filter(|search| search.number == number)?;
                search.add(from, stamp, &runs, stall.stamp, out);
            }
            (Message::Confirmed(number, state), Some(stall)) => {
                let search = stall.search.as_mut().filter(|search| search.number == number)?;
                search.states.insert(from, state);
                search.has_advanced = true;
                stall.is_reported = search.states.len() == search.members.len();
                return stall.search.take_if(|_| stall.is_reported);
            }
            (_, None) => {}
        }
        None
    }
}

impl Search {
    /// Makes members of a run of ranks. Each rank may name all others, so those that are known take no time.
    fn name(&mut self, first: Rank, last: Rank) {
        let overlapping = self.named.range(..=last).rev().take_while(|&(_, &end)| end >= first);
        let (mut whole, mut end) = ((first, last), last + 1);
        let mut gaps = Vec::new();
        for (start, stop) in overlapping.map(|(&start, &stop)| (start, stop)).collect::<Vec<_>>() {
            self.named.remove(&start);
            gaps.push(stop + 1..end);
            end = start;
            whole = (whole.0.min(start), whole.1.max(stop));
        }
        gaps.push(first..end);
        self.named.insert(whole.0, whole.1);
        for peer in gaps.into_iter().flat_map(Iterator::rev) {
            if let Entry::Vacant(entry) = self.members.entry(peer) {
                entry.insert(None);
                self.unasked.push(peer);
            }
        }
    }

    /// Takes a member's answer. It asks few at a time at first, since most searches end at once.
    fn add(&mut self, from: Rank, stamp: Stamp, runs: &[(Rank, Rank)], own: Stamp, out: &mut Vec<(Rank, Message)>) {
        runs.iter().rev().for_each(|&(first, last)| self.name(first, last));
        let peers = runs.iter().flat_map(|&(first, last)| first..=last).take(2).collect();
        self.members.insert(from, Some((stamp, peers)));
        self.answered += 1;
        self.has_advanced = true;
        while self.members.len() - self.unasked.len() - self.answered <= self.answered / 2
            && let Some(peer) = self.unasked.pop()
        {
            out.push((peer, Message::Ask(self.number, own)));
        }
        if self.answered == self.members.len() {
            let stamps = self.members.iter().filter_map(|(&rank, stall)| Some((rank, stall.as_ref()?.0)));
            out.extend(stamps.map(|(rank, stamp)| (rank, Message::Confirm(self.number, stamp))));
        }
    }

    pub fn describe(&self) -> String {
        let graph = self.members.iter().filter_map(|(&rank, stall)| Some((rank, &stall.as_ref()?.1[..]))).collect();
        let states =
            diagnosis::describe_ranks(self.states.iter().map(|(&rank, state)| (rank, &*state.text)), |_| String::new());
        format!("deadlock: {}\n{}", diagnosis::cycle(&graph).unwrap_or_default(), states.trim_end())
    }
}

#[test]
fn a_search_finds_each_rank_once_however_runs_overlap() {
    let mut search = Search::default();
    [(4, 6), (10, 12), (5, 11), (0, 20), (7, 7), (21, 21)]
        .into_iter()
        .for_each(|(first, last)| search.name(first, last));
    search.unasked.sort();
    assert_eq!(search.unasked, Vec::from_iter(0..22));
    assert_eq!(search.named, [(0, 20), (21, 21)].into());
}
