//! Agreement among the ranks that live, in a logarithmic number of steps. Nothing here communicates.
//!
//! It follows Herault et al., "Practical scalable consensus for pseudo-synchronous distributed systems" (2015). Ballots are
//! combined up a binary tree, and the root's decision comes down. A rank returns as soon as it has that, and keeps it.
//! A rank's parent is its nearest ancestor that lives, or else the lowest rank that does. So a parent changes only by
//! dying, and its children then tell the next one their ballot or their decision. No new root can miss a decision that
//! a survivor has. All this needs that a rank which has been declared dead is never heard again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::bootstrap::Rank;
use crate::model::Group;

/// A communicator's context, and the number of an agreement on it.
pub(super) type RoundId = (u64, u32);

/// What the ranks of one group have given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// The conjunction of their flags.
    pub flag: i32,
    /// The failures that all of them have acknowledged.
    pub acknowledged: BTreeSet<usize>,
}

/// Its ranks count through both groups of an intercommunicator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    /// An intracommunicator has only the first.
    pub sides: [Option<Side>; 2],
    /// Those that any rank knows to have failed. All others have voted.
    pub failed: BTreeSet<usize>,
    /// The greatest that any rank has given.
    pub greatest: u64,
    /// The greatest number of rounds, before this one, for which some rank may still lack the decision.
    pub undecided: u32,
}

impl Ballot {
    fn add(&mut self, other: Self) {
        for (own, other) in self.sides.iter_mut().zip(other.sides) {
            match (own, other) {
                (Some(own), Some(other)) => {
                    own.flag &= other.flag;
                    own.acknowledged.retain(|rank| other.acknowledged.contains(rank));
                }
                (own @ None, other) => *own = other,
                _ => {}
            }
        }
        self.failed.extend(other.failed);
        self.greatest = self.greatest.max(other.greatest);
        self.undecided = self.undecided.max(other.undecided);
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Vote {
    pub round: RoundId,
    pub ballot: Ballot,
    pub is_decision: bool,
}

/// The tree of the members that live.
struct Tree<'a> {
    size: usize,
    failed: &'a BTreeSet<usize>,
}

impl Tree<'_> {
    fn lives(&self, rank: usize) -> bool {
        !self.failed.contains(&rank)
    }

    fn parent(&self, rank: usize) -> Option<usize> {
        let ancestors = std::iter::successors(Some(rank), |rank| rank.checked_sub(1).map(|before| before / 2));
        ancestors.skip(1).chain(0..rank).find(|&other| self.lives(other))
    }

    /// Adds the highest that live in the subtree of `top`.
    fn add_highest(&self, top: usize, found: &mut Vec<usize>) {
        if top < self.size && self.lives(top) {
            found.push(top);
        } else if top < self.size {
            (1..=2).for_each(|side| self.add_highest(2 * top + side, found));
        }
    }

    fn children(&self, rank: usize) -> Vec<usize> {
        let mut found = Vec::new();
        (1..=2).for_each(|side| self.add_highest(2 * rank + side, &mut found));
        if self.parent(rank).is_none() {
            self.add_highest(0, &mut found);
        }
        found.retain(|&other| other != rank);
        found
    }
}

#[derive(Default)]
struct Round {
    /// The members and this rank's place among them, once it has voted.
    members: Option<(Arc<Group>, usize)>,
    ballot: Ballot,
    is_decided: bool,
    /// The peers whose ballots have come, and those that have been given the ballot or have the decision.
    heard: BTreeSet<Rank>,
    told: BTreeSet<Rank>,
    is_announced: bool,
    /// Nobody waits for it. Its decision shows that all who live have those of the rounds before.
    is_farewell: bool,
}

/// What is to be done next.
#[derive(Default)]
pub(super) struct Steps {
    pub votes: Vec<(Rank, Vote)>,
    pub decisions: Vec<(RoundId, Ballot)>,
    /// The peers that others know to have failed, and this rank does not.
    pub failed: Vec<Rank>,
}

/// The rounds of one endpoint. Each communicator's last stays, since a new parent may lack it, until a
/// farewell follows it.
#[derive(Default)]
pub(super) struct Agreements {
    rounds: BTreeMap<RoundId, Round>,
    /// For each context: the rounds that this rank has begun, and those that have been dropped.
    counts: BTreeMap<u64, (u32, u32)>,
}

impl Agreements {
    pub fn begin(&mut self, context: u64, members: Arc<Group>, rank: usize, mut ballot: Ballot) -> RoundId {
        let begun = &mut self.counts.entry(context).or_default().0;
        let id = (context, std::mem::replace(begun, *begun + 1));
        let oldest = self.rounds.range((context, 0)..id).find(|(_, round)| !round.is_decided);
        ballot.undecided = oldest.map_or(0, |(oldest, _)| id.1 - oldest.1);
        let round = self.rounds.entry(id).or_default();
        round.members = Some((members, rank));
        round.ballot.add(ballot);
        id
    }

    /// Begins the round after which all of a context's are dropped. `None` if it has had none.
    pub fn begin_farewell(&mut self, context: u64, members: Arc<Group>, rank: usize) -> Option<RoundId> {
        self.counts.get(&context)?;
        let id = self.begin(context, members, rank, Ballot::default());
        self.rounds.get_mut(&id)?.is_farewell = true;
        Some(id)
    }

    /// Drops a context's rounds, if all are decided. No rank may ask for one again.
    pub fn forget(&mut self, context: u64) {
        let all = (context, 0)..=(context, u32::MAX);
        if self.counts.contains_key(&context) && self.rounds.range(all.clone()).all(|(_, round)| round.is_decided) {
            self.rounds.retain(|id, _| !all.contains(id));
            self.counts.remove(&context);
        }
    }

    pub fn receive(&mut self, from: Rank, Vote { round: id, ballot, is_decision }: Vote) {
        if self.counts.get(&id.0).is_some_and(|&(_, dropped)| id.1 < dropped) {
            return;
        }
        let round = self.rounds.entry(id).or_default();
        match (round.is_decided, is_decision) {
            (false, false) => round.ballot.add(ballot),
            (false, true) => {
                let (members, is_farewell) = (round.members.take(), round.is_farewell);
                *round = Round { members, ballot, is_decided: true, is_farewell, ..Round::default() }
            }
            (true, _) => {}
        }
        let peers = if is_decision { &mut round.told } else { &mut round.heard };
        peers.insert(from);
    }

    /// Moves one round on, or after a death all of them.
    pub fn advance(&mut self, only: Option<RoundId>, failed: &[Rank]) -> Steps {
        let mut steps = Steps::default();
        for (&id, round) in self.rounds.range_mut(only.unwrap_or_default()..=only.unwrap_or((u64::MAX, u32::MAX))) {
            round.advance(id, failed, &mut steps);
        }
        for &((context, number), ref ballot) in &steps.decisions {
            let dropped = &mut self.counts.entry(context).or_default().1;
            while *dropped < number - ballot.undecided {
                self.rounds.remove(&(context, *dropped));
                *dropped += 1;
            }
            if ballot.undecided == 0 && self.rounds.get(&(context, number)).is_some_and(|round| round.is_farewell) {
                self.forget(context);
            }
        }
        steps
    }

    /// The peers for which the undecided rounds wait.
    pub fn awaited(&self) -> Vec<Rank> {
        let of = |round: &Round| {
            let (members, rank) = round.members.as_ref().filter(|_| !round.is_decided && !round.is_farewell)?;
            let tree = Tree { size: members.len(), failed: &round.ballot.failed };
            Some(Vec::from_iter(tree.children(*rank).into_iter().chain(tree.parent(*rank)).map(|it| members.peer(it))))
        };
        self.rounds.values().filter_map(of).flatten().collect()
    }
}

impl Round {
    fn advance(&mut self, id: RoundId, failed: &[Rank], steps: &mut Steps) {
        let Some((members, rank)) = self.members.clone() else { return };
        let reported = self.ballot.failed.iter().map(|&it| members.peer(it));
        steps.failed.extend(reported.filter(|peer| !failed.contains(peer)));
        let mut known = self.ballot.failed.clone();
        known.extend(failed.iter().filter_map(|&peer| members.rank_of(peer)));
        let tree = Tree { size: members.len(), failed: &known };
        let parent = tree.parent(rank).map(|parent| members.peer(parent));
        let mut receivers: Vec<_> = tree.children(rank).into_iter().map(|child| members.peer(child)).collect();
        if !self.is_decided {
            self.ballot.failed.clone_from(&known);
            if !receivers.iter().all(|child| self.heard.contains(child)) {
                return;
            }
            if parent.is_none() {
                self.is_decided = true;
                self.told.clear();
            }
        }
        if self.is_decided {
            // A peer that has sent its ballot may know of a death that this rank does not.
            receivers.extend(self.heard.iter().filter(|peer| !failed.contains(peer)));
        } else {
            receivers.clear();
        }
        for peer in receivers.into_iter().chain(parent).filter(|&peer| self.told.insert(peer)) {
            steps.votes.push((peer, Vote { round: id, ballot: self.ballot.clone(), is_decision: self.is_decided }));
        }
        if self.is_decided && !std::mem::replace(&mut self.is_announced, true) {
            steps.decisions.push((id, self.ballot.clone()));
        }
    }
}

#[test]
fn the_survivors_form_one_tree_that_stays_shallow() {
    for bits in 0..(1u32 << 11) - 1 {
        let failed: BTreeSet<_> = (0..11).filter(|rank| bits >> rank & 1 == 1).collect();
        let tree = Tree { size: 11, failed: &failed };
        let living: Vec<_> = (0..11).filter(|&rank| tree.lives(rank)).collect();
        for &rank in &living {
            let mut children = tree.children(rank);
            children.sort();
            assert_eq!(children, Vec::from_iter(living.iter().copied().filter(|&it| tree.parent(it) == Some(rank))));
            let path: Vec<_> = std::iter::successors(Some(rank), |&it| tree.parent(it)).collect();
            assert!(path.last() == living.first() && path.len() <= 4);
        }
    }
}

#[test]
fn nothing_stays_after_a_farewell() {
    let (members, mut all) = (Arc::new(Group::range(0, 5)), [(); 5].map(|()| Agreements::default()));
    assert!(all[0].begin_farewell(8, members.clone(), 0).is_none());
    for is_farewell in [false, false, true] {
        let mut due = Vec::new();
        for (rank, agreements) in all.iter_mut().enumerate() {
            match is_farewell {
                true => _ = agreements.begin_farewell(8, members.clone(), rank),
                false => _ = agreements.begin(8, members.clone(), rank, Ballot::default()),
            }
            due.push(rank);
        }
        while let Some(rank) = due.pop() {
            for (to, vote) in all[rank].advance(None, &[]).votes {
                all[to as usize].receive(rank as Rank, vote);
                due.push(to as usize);
            }
        }
        let kept = usize::from(!is_farewell);
        assert!(all.iter().all(|agreements| agreements.rounds.len() == kept && agreements.counts.len() == kept));
    }
}
