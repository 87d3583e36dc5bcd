//! The objects, and the parts of objects, that belong to one endpoint.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::mpsc;
use std::sync::{Arc, Weak};

use super::attached::Flush;
use super::datarep::Representation;
use super::table::{Annex, Table};
use crate::coll::Collective;
use crate::error::{Error, Result};
use crate::handle::{CommHandle, Request, TypeHandle, kind};
use crate::io::{Direction, File};
use crate::model::{Buffer, Comm, Datatype, KernelCache};
use crate::p2p::partitions::Partitioned;
use crate::p2p::{Address, Envelope, Message, Mode};
use crate::progress::{Outcome, RequestId};
use crate::rma::WindowId;

/// A send whose arguments have been checked. It has no address if it goes to no rank.
#[derive(Clone)]
pub struct Outgoing {
    pub address: Option<Address>,
    pub buffer: Buffer<'static>,
    pub comm: CommHandle,
}

/// The same for a receive.
#[derive(Clone)]
pub struct Incoming {
    pub pattern: Option<Envelope>,
    pub buffer: Buffer<'static>,
    pub comm: CommHandle,
}

/// What `MPI_Start` does.
#[derive(Clone)]
pub enum Persistent {
    Send(Outgoing, Mode),
    /// With the room that a send takes beyond its bytes.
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
    /// With the present operation, or the null request.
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

/// The `MPI_MODE_` flags of a file.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub read_only: bool,
    pub write_only: bool,
    pub read_write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub delete_on_close: bool,
    pub unique_open: bool,
    pub append: bool,
    pub sequential: bool,
}

pub struct OpenFile {
    pub file: File,
    pub access: Access,
    /// The view as the program gave it: the elementary type, the file type and the representation.
    pub view: RefCell<(Arc<Datatype>, Arc<Datatype>, Representation)>,
    /// The request of a split collective that has begun.
    pub split: Cell<Option<RequestId>>,
    /// The nonblocking accesses that have not ended. While there are any, a thread is at work on the first.
    pub queue: RefCell<VecDeque<Rc<QueuedAccess>>>,
    /// Wakes that thread, which sleeps in between, and ends when this is dropped.
    pub worker: OnceCell<mpsc::Sender<()>>,
}

/// Where an access begins.
#[derive(Clone, Copy)]
pub enum Start {
    At(u64),
    Own,
    Shared,
    /// At the shared pointer, after the lower ranks.
    Ordered,
}

/// The program's buffer, and how it has described that, which a conversion function is told.
pub struct Data {
    pub buffer: Buffer<'static>,
    pub address: usize,
    pub handle: TypeHandle,
    pub datatype: Arc<Datatype>,
}

pub struct QueuedAccess {
    pub direction: Direction,
    pub start: Start,
    pub data: Data,
    pub request: RequestId,
}

#[derive(Default)]
pub struct Locals {
    pub comms: Annex<kind::Comm, Rc<Comm>>,
    /// Those that have been freed, while operations on them may remain, and how many have come since the last search.
    pub freed: (Vec<(CommHandle, Rc<Comm>)>, usize),
    /// Each with its number of ranks.
    pub windows: Annex<kind::Window, (WindowId, usize)>,
    pub files: Annex<kind::File, Rc<OpenFile>>,
    pub specials: Table<kind::Request, Special>,
    /// Derived datatypes that have been used here, by the last bits of their handles.
    pub types: [Weak<Datatype>; 32],
    pub kernels: KernelCache,
    /// The count of releases when a test last found nothing done in a long array, and perhaps that array.
    pub pending_list: (u32, Vec<Request>),
}
