//! Links that have failed between ranks that both live. One end of each must die, so that all others agree on who has.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// How long the first complaint waits for others, and for word that its peer is dead anyway.
const DELAY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct FailedLinks {
    /// A rank, and the peer that it has lost.
    links: Vec<[usize; 2]>,
    ended: BTreeSet<usize>,
    pub deadline: Option<Instant>,
}

impl FailedLinks {
    pub fn add(&mut self, rank: usize, lost: usize) {
        self.deadline.get_or_insert(Instant::now() + DELAY);
        self.links.push([rank, lost]);
    }

    pub fn note_end(&mut self, rank: usize) {
        self.ended.insert(rank);
    }

    /// The ranks to kill. The fault is taken to lie with the host that has most failed links, then with one
    /// that has not complained, since it may have vanished, and then with the later one.
    pub fn judge(&mut self, host_of: &[usize]) -> Vec<usize> {
        self.deadline = None;
        let mut losers = Vec::new();
        loop {
            self.links.retain(|link| link.iter().all(|rank| *rank < host_of.len() && !self.ended.contains(rank)));
            let mut counts = BTreeMap::<usize, usize>::new();
            self.links.as_flattened().iter().for_each(|&rank| *counts.entry(host_of[rank]).or_default() += 1);
            let is_silent = |host| self.links.iter().all(|link| host_of[link[0]] != host);
            let worst = counts.into_iter().max_by_key(|&(host, count)| (count, is_silent(host), host));
            let Some((host, _)) = worst else { return losers };
            let on_host =
                self.links.iter().filter_map(|link| link.iter().copied().rfind(|&rank| host_of[rank] == host));
            losers.extend(on_host.filter(|&rank| self.ended.insert(rank)));
        }
    }
}

#[test]
fn a_host_that_is_cut_off_loses_whoever_complains_first() {
    let mut failed_links = FailedLinks::default();
    [(2, 0), (3, 4), (1, 5), (0, 3)].into_iter().for_each(|(rank, lost)| failed_links.add(rank, lost));
    failed_links.note_end(5);
    assert_eq!(failed_links.judge(&[0, 0, 1, 1, 2, 2]), [2, 3]);
    failed_links.add(4, 2);
    assert!(failed_links.judge(&[0, 0, 1, 1, 2, 2]).is_empty());
}

#[test]
fn a_host_that_has_vanished_takes_no_other_with_it() {
    let mut failed_links = FailedLinks::default();
    failed_links.add(2, 1);
    assert_eq!(failed_links.judge(&[0, 1, 2]), [1]);
}
