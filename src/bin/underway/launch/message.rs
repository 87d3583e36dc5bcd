//! What travels in the tree of agents. Hosts are named by their index in the launcher's pool.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::binding::Capacity;
use super::debugger::Started;
use super::door::Contact;
use super::hosts::Host;
use super::plan::Spec;
use super::rank_file::Slots;
use crate::failure::Failure;
use crate::status::RankState;

/// The bytes of output that may be on their way over one link. Beyond that a sender waits for [`Down::Credit`].
pub const WINDOW: usize = 256 << 10;

pub type Pairs = Vec<(String, String)>;

/// A host of the tree.
#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub index: usize,
    pub host: Host,
    /// Where its agent waits, if a batch system has started that. Otherwise its parent starts it.
    pub contact: Option<Contact>,
}

/// The first message that an agent gets.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub spec: Spec,
    /// The agent's own host, then those below it, by ascending index.
    pub members: Vec<Member>,
}

/// Where a rank's standard input comes from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Nothing,
    /// The rank shares the launcher's own.
    Inherited,
    /// From [`Down::Input`].
    Relayed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub rank: usize,
    pub app: usize,
    pub input: Input,
    /// The CPUs that a rank file names.
    pub slots: Vec<Slots>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub size: usize,
    pub process_mapping: Option<String>,
    /// The ranks of each host of the receiver's subtree that has any.
    pub shares: Vec<(usize, Vec<Assignment>)>,
}

/// From the launcher towards the agents.
#[derive(Serialize, Deserialize)]
pub enum Down {
    Launch(Launch),
    /// All ranks have reached the barrier. With the values that they have put, unless those are too many.
    Release(Option<Pairs>),
    Answer {
        id: usize,
        answer: Option<String>,
    },
    Signal(i32),
    /// This rank has ended, in a job that tolerates deaths.
    Ended(usize),
    Kill(usize),
    /// A debugger has the launcher, and may stop it for any time.
    Debugged,
    /// Asks for [`Up::States`]. With `asks_ranks`, each rank is asked what it waits for.
    Survey {
        id: u64,
        asks_ranks: bool,
    },
    /// The next block of standard input. An empty one is its end.
    Input(Vec<u8>),
    /// Nobody reads this stream of a rank.
    Close {
        host: usize,
        rank: usize,
        stream: usize,
    },
    Credit(usize),
    /// The job is over. An agent passes on the remaining output, and says [`Up::Done`].
    Finish {
        kills: bool,
    },
    Heartbeat,
}

/// What only the launcher can answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Get(String),
    Publish { rank: usize, service: String, port: String },
    Unpublish(String),
    Lookup(String),
    Status,
    Barrier,
}

/// How far a rank has come in MPI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    New,
    Active,
    Finalized,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cause {
    /// The process has ended, with this wait status.
    Exit(i32),
    Abort(i32),
    /// It has sent this request, which is not PMI.
    BadRequest(String),
}

/// A rank has ended, or has asked for the job's end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub rank: usize,
    pub pid: u32,
    pub phase: Phase,
    pub cause: Cause,
    /// The time since the first sign of it. The hosts have no clock in common.
    pub ago: Duration,
}

/// What one read of a rank's standard output or standard error has brought. No bytes mean the stream's end.
#[derive(Serialize, Deserialize)]
pub struct Chunk {
    pub rank: usize,
    pub pid: u32,
    pub stream: usize,
    pub bytes: Vec<u8>,
    /// The pipe had more, so the rank has not paused here.
    pub has_more: bool,
}

impl Chunk {
    /// What it takes of the [`WINDOW`].
    pub fn cost(&self) -> usize {
        self.bytes.len() + size_of::<Self>()
    }
}

/// From the agents towards the launcher.
#[derive(Serialize, Deserialize)]
pub enum Up {
    Ready {
        host: usize,
        capacity: Capacity,
    },
    /// A host cannot do its part, or is lost.
    Failed(Failure),
    /// A line for the launcher's standard error.
    Note(String),
    /// The first rank of the subtree has entered the barrier.
    Waiting,
    /// The last rank of the subtree has entered the barrier, and these values have been put since the one before.
    Barrier(Pairs),
    Ask {
        id: usize,
        question: Question,
    },
    /// A host's processes.
    Started(Vec<Started>),
    /// A rank's report of an error.
    Complaint(usize, String),
    /// Another rank aborts this one.
    Condemned(usize),
    /// The first rank has lost its link to the second.
    LinkFailed(usize, usize),
    /// The agent of the first of these hosts is gone, and with it the others.
    Lost(std::ops::RangeInclusive<usize>, Failure),
    Ended(Ending),
    Output(Chunk),
    OutputLost(String),
    /// A host's ranks have taken the last block of input. `wants_more` unless they have all closed their input.
    InputTaken {
        host: usize,
        wants_more: bool,
    },
    States {
        id: u64,
        host: usize,
        states: Vec<RankState>,
    },
    /// Nothing of the subtree is left.
    Done,
    Heartbeat,
}
