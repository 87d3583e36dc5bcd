//! Gathering the states of all ranks from their hosts.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::map::Map;
use super::message::Down;
use crate::status::{self, RankState};

/// How long the hosts get. It exceeds the time that they give their ranks.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Who wants the result.
pub enum Purpose {
    /// The question with this number, for the whole status.
    Status(usize),
    /// The question with this number, for a line on the barrier.
    Barrier(usize),
    /// The user, while the job goes on. With the reason.
    Interim(&'static str),
    /// The user, before the ranks get SIGTERM.
    Termination,
    /// The user, before the job is killed. With the reason.
    Last(&'static str),
}

pub struct Survey {
    id: u64,
    asks_ranks: bool,
    awaited: BTreeSet<usize>,
    states: Vec<RankState>,
    deadline: Instant,
    pub purposes: Vec<Purpose>,
}

impl Survey {
    pub fn text(&mut self, map: &Map) -> String {
        self.states.sort_by_key(|state| state.rank);
        if !self.asks_ranks {
            return status::describe_barrier(&self.states);
        }
        let has_several_hosts = map.host_of.iter().any(|&host| host != map.host_of[0]);
        let host = |rank: u32| Some(map.host_name(rank as usize)).filter(|_| has_several_hosts);
        let silent: String = self.awaited.iter().map(|&host| format!("{}: no answer\n", map.names[host])).collect();
        silent + &status::describe(&self.states, host)
    }
}

#[derive(Default)]
pub struct Surveys {
    open: Vec<Survey>,
    begun: u64,
}

impl Surveys {
    /// Joins a survey that is under way, or else returns the order that begins one.
    pub fn request(&mut self, purpose: Purpose, map: &Map) -> Option<Down> {
        let asks_ranks = !matches!(purpose, Purpose::Barrier(_));
        if let Some(survey) = self.open.iter_mut().find(|survey| survey.asks_ranks == asks_ranks) {
            survey.purposes.push(purpose);
            return None;
        }
        self.begun += 1;
        let (id, awaited, deadline) = (self.begun, map.host_of.iter().copied().collect(), Instant::now() + TIMEOUT);
        self.open.push(Survey { id, asks_ranks, awaited, states: Vec::new(), deadline, purposes: vec![purpose] });
        Some(Down::Survey { id, asks_ranks })
    }

    pub fn add(&mut self, id: u64, host: usize, states: Vec<RankState>) {
        if let Some(survey) = self.open.iter_mut().find(|survey| survey.id == id) {
            survey.awaited.remove(&host);
            survey.states.extend(states);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.open.iter().map(|survey| survey.deadline).min()
    }

    /// A survey that is complete or overdue.
    pub fn take_finished(&mut self) -> Option<Survey> {
        let is_finished = |survey: &Survey| survey.awaited.is_empty() || survey.deadline <= Instant::now();
        Some(self.open.swap_remove(self.open.iter().position(is_finished)?))
    }
}
