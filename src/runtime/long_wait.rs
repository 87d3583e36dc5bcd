//! What the watchdog remembers: of one long wait, and of an endpoint's peers that have ended.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::agreement::{Agreements, Ballot, RoundId};
use crate::diagnosis::CallSite;
use crate::error::Result;
use crate::p2p::Envelope;
use crate::progress::RequestId;
use crate::transport::Rank;

/// A wait, or a loop of tests, that the watchdog looks at.
#[derive(Clone, Default)]
pub(super) struct LongWait {
    pub began: Duration,
    /// When the watchdog next runs if the wait does not sleep, and when it next looks for peers that have ended.
    pub next_run: Duration,
    pub next_inquiry: Duration,
    /// `Instance::endings` when it last did that.
    pub endings: u32,
    /// The peers that have been asked to say when they finalize, each with the endpoint.
    pub asked: BTreeSet<(usize, Rank)>,
    /// Whether it has lasted a period of the watchdog.
    pub is_old: bool,
    /// When the sends that the checker holds back go after all.
    pub withholds_until: Duration,
    pub is_reported: bool,
    pub has_failed: bool,
}

type Conclusion = Box<dyn FnOnce(Ballot) -> Result<()>>;

/// What a report says of a long wait.
#[derive(Clone, Copy)]
pub(super) struct Note {
    pub thread: usize,
    pub call: &'static str,
    pub site: CallSite,
    pub since: Duration,
    pub probe: Option<Envelope>,
}

#[derive(Default)]
pub(super) struct Watched {
    pub waits: Vec<Note>,
    /// How many packets of the protocols have taken the general path.
    pub packets: u64,
    /// The last loop of tests that was long.
    pub test_loop: Option<(Note, LongWait)>,
    /// The peers that have said that they are finalizing, and when they had been asked.
    pub finalized: BTreeMap<Rank, Duration>,
    /// The peers that want to be told when this rank finalizes, and when they last asked, by their own clocks.
    pub askers: BTreeMap<Rank, u64>,
    /// The peers that have died, and of whose transfers the networks have let go.
    pub dead: BTreeSet<Rank>,
    /// Whether a death has been declared that `faults::settle` has not seen.
    pub is_unsettled: bool,
    pub agreements: Agreements,
    /// For each round that is not decided: its request, and what is to be done with the decision.
    pub voters: BTreeMap<RoundId, (RequestId, Conclusion)>,
    /// For a report: who has answered for which context and tag, and whether it has started that collective.
    pub answers: Vec<(Rank, (u64, i32), bool)>,
}
