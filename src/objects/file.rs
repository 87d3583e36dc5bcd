//! An open file, and its accesses that have not ended.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use super::datarep::{Data, Representation};
use crate::error::Error;
use crate::io::{Direction, File, Lease};
use crate::model::Datatype;
use crate::progress::RequestId;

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
    /// The nonblocking accesses that have not ended. While there are any, a thread is at work on the first, or about to be.
    pub queue: RefCell<VecDeque<Rc<QueuedAccess>>>,
    /// The file's share of the threads, from its first nonblocking access on.
    pub workers: OnceCell<Lease>,
    /// Held while an ordered access in the queue has yet to move the shared pointer.
    pub ordering: RefCell<Option<Lease>>,
    /// The first failure of an access whose request has been freed, until a sync or the close reports it.
    pub unreported: RefCell<Option<Error>>,
}

impl OpenFile {
    /// Keeps the error of an access whose request has been freed.
    pub fn report_later(&self, error: Error) {
        self.unreported.borrow_mut().get_or_insert(error);
    }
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

pub struct QueuedAccess {
    pub direction: Direction,
    /// `None` for an ordered access, which learns it from the other ranks.
    pub position: Option<u64>,
    /// The elementary types that it covers.
    pub count: u64,
    pub data: Data,
    pub request: RequestId,
}
