//! One endpoint's messages and tasks.

use std::collections::VecDeque;

use slab::Slab;

use super::credit::{Account, Limits, further_pool};
use super::faults::Faults;
use super::matching::{Envelope, Posted, Unexpected};
use super::message::{Message, Partial, Receive};
use super::offers::Offers;
use super::pool::Pool;
use super::retired::Retired;
use super::spill::{Spill, SpillBudget};
use super::transfers::Transfers;
use crate::error::{Error, Result};
use crate::os::FloatMode;
use crate::progress::{Engine, Observer, Progress, RequestId, Watch};
use crate::transport::{PeerTable, Rank};

pub struct P2p {
    pub engine: Engine,
    pub(super) rank: Rank,
    pub(super) posted: Posted<Receive>,
    pub(super) unexpected: Unexpected<Message>,
    /// The probes that are under way and are to end with an error.
    pub(super) failed_probes: Vec<(Envelope, Error)>,
    pub(super) retired: Retired,
    pub faults: Faults,
    /// Whether a checked program's short sends still wait for their receives.
    pub is_withholding: bool,
    pub(super) accounts: PeerTable<Account>,
    pub(super) limits: Limits,
    /// The message that each peer is in the middle of, and its number there.
    pub(super) partials: Slab<Partial>,
    pub(super) partial_of: PeerTable<Option<u32>>,
    pub(super) pool: Pool,
    pub(super) transfers: Transfers,
    pub offers: Offers,
    pub(super) tasks: Tasks,
    /// Whether a receive into GPU memory may be posted. The progress thread then polls for messages whose senders did
    /// not wake it.
    pub(super) awaits_device: std::cell::Cell<bool>,
}

/// The library as the layers above messages see it.
pub trait Messaging: Progress {
    fn p2p(&mut self) -> &mut P2p;
}

/// Why a task cannot go on for now.
pub enum Step {
    /// This request is not done.
    Wait(RequestId),
    /// The user's code has to run, on an application thread and outside the library's lock.
    Call(Box<dyn FnOnce() + Send>),
    Done(Result<()>),
}

pub trait Task {
    /// Runs the task until it ends, must wait, or needs a call of the user's code.
    fn advance(&mut self, p2p: &mut P2p) -> Step;
}

pub(super) struct Running {
    /// `None` while it is being advanced.
    pub task: Option<Box<dyn Task>>,
    pub request: RequestId,
    /// The request that it waits for.
    pub step: Option<RequestId>,
    pub float_mode: FloatMode,
}

#[derive(Default)]
pub(super) struct Tasks {
    pub(super) running: Slab<Running>,
    pub(super) calls: VecDeque<(u32, Box<dyn FnOnce() + Send>)>,
}

impl P2p {
    /// The credit of each peer follows from the job's `size`. Peers beyond it may be used too.
    pub fn new(engine: Engine, rank: Rank, size: usize, endpoint: usize, budget: SpillBudget) -> Self {
        let limits = Limits::new(engine.settings, size, endpoint);
        let charged = if endpoint == 0 { 0 } else { further_pool(engine.settings) };
        Self {
            transfers: Transfers::new(Spill::new(budget, charged), rank),
            offers: Offers::new(rank),
            failed_probes: Vec::new(),
            retired: Retired::default(),
            faults: Faults::default(),
            is_withholding: true,
            accounts: PeerTable::around(rank),
            limits,
            engine,
            rank,
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            partials: Slab::new(),
            partial_of: PeerTable::around(rank),
            pool: Pool::default(),
            tasks: Tasks::default(),
            awaits_device: false.into(),
        }
    }

    /// Starts or stops noting what a tool wants to know.
    pub fn observe(&mut self, observer: Option<Observer>) {
        let is_wanted = crate::trace::is_on() || self.engine.settings.check;
        let observer = observer.or_else(|| is_wanted.then(|| std::sync::Arc::new(drop) as Observer));
        self.engine.takes_second_paths = observer.is_none() && !self.engine.has_faults;
        self.engine.watch = observer.map(|observer| Box::new(Watch { observer, intra_node_bytes: [0; 2] }));
    }
}
