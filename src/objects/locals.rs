//! The objects, and the parts of objects, that belong to one endpoint.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::attached::Flush;
use super::file::OpenFile;
use super::table::{Annex, Table};
use crate::coll::Collective;
use crate::error::{Error, Result};
use crate::handle::{CommHandle, Request, kind};
use crate::model::{Buffer, Comm, Datatype, KernelCache};
use crate::os::Lease;
use crate::p2p::partitions::Partitioned;
use crate::p2p::{Address, Envelope, Message, Mode};
use crate::progress::Outcome;
use crate::rma::WindowId;

/// A send whose arguments have been checked. It has no address if it goes to no rank.
#[derive(Clone)]
pub struct Outgoing {
    pub address: Option<Address>,
    pub buffer: Buffer<'static>,
    /// For the checker: the number of its type signature.
    pub signature: u32,
    pub comm: CommHandle,
}

/// A receive whose arguments have been checked. It has no pattern if it comes from no rank.
#[derive(Clone)]
pub struct Incoming {
    pub pattern: Option<Envelope>,
    pub buffer: Buffer<'static>,
    pub signature: u32,
    pub comm: CommHandle,
}

/// What `MPI_Start` does.
#[derive(Clone)]
pub enum Persistent {
    Send(Outgoing, Mode),
    /// A buffered send, with the room that it takes beyond its bytes.
    Buffered(Outgoing, usize),
    Receive(Incoming),
    Collective(Rc<RefCell<Collective>>, CommHandle),
    Partitioned(Rc<Partitioned>, CommHandle),
}

/// The program's functions for a generalized request. They are called with no lock held.
pub trait RequestFunctions: std::any::Any + Send + Sync {
    fn query(&self) -> Outcome;

    fn free(&self) -> Result<()>;

    fn cancel(&self, is_complete: bool) -> Result<()>;

    /// Whether it completes only if [`Self::poll`] is called.
    fn needs_polling(&self) -> bool;

    fn poll(&self) -> Result<()>;
}

pub struct Generalized {
    pub functions: Arc<dyn RequestFunctions>,
    pub is_complete: bool,
    /// Whether the program has given up the handle.
    pub is_abandoned: bool,
    /// Set if a wait for it has failed. Its handle then ends with this, and the program may still complete it.
    pub failure: Option<Error>,
}

/// What a handle names that is not a request of the progress engine.
pub enum Special {
    /// A persistent request, with its active operation or the null request.
    Persistent(Persistent, Request),
    Generalized(Generalized),
    Flush(Flush),
    /// What a probe has taken out of matching.
    Message((Envelope, Message), CommHandle),
}

impl Special {
    pub fn comm(&self) -> Option<CommHandle> {
        match self {
            Self::Persistent(Persistent::Send(send, _) | Persistent::Buffered(send, _), _) => Some(send.comm),
            Self::Persistent(Persistent::Receive(receive), _) => Some(receive.comm),
            Self::Persistent(Persistent::Collective(_, comm) | Persistent::Partitioned(_, comm), _)
            | Self::Message(_, comm) => Some(*comm),
            Self::Generalized(_) | Self::Flush(_) => None,
        }
    }
}

#[derive(Default)]
pub struct Locals {
    pub comms: Annex<kind::Comm, Rc<Comm>>,
    /// The freed communicators on which operations may remain, and how many were freed since the last search.
    pub freed: (Vec<(CommHandle, Rc<Comm>)>, usize),
    /// The windows, each with its number of ranks.
    pub windows: Annex<kind::Window, (WindowId, usize)>,
    pub files: Annex<kind::File, Rc<OpenFile>>,
    pub specials: Table<kind::Request, Special>,
    /// For the persistent requests whose buffers a network may keep registered.
    pub leases: FxHashMap<Request, Lease>,
    /// Derived datatypes that have been used here, by the last bits of their handles.
    pub types: [Weak<Datatype>; 32],
    pub kernels: KernelCache,
    /// The count of releases when a test last found nothing done in a long array, and perhaps that array.
    pub pending_list: (u32, Vec<Request>),
}

impl Locals {
    /// The communicators, and then the freed ones on which operations may remain.
    pub fn all_comms(&self) -> impl Iterator<Item = &(CommHandle, Rc<Comm>)> {
        self.comms.iter().chain(&self.freed.0)
    }

    /// Whether some file has a nonblocking access that has not ended.
    pub fn has_file_accesses(&self) -> bool {
        self.files.iter().any(|(_, opened)| !opened.queue.borrow().is_empty())
    }
}
