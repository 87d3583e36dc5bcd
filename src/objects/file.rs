//! An open file, and its accesses that have not ended.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::datarep::{Data, Representation};
use crate::error::Error;
use crate::io::{Direction, File, Lease};
use crate::model::Datatype;
use crate::progress::{Awaited, Progress, RequestId};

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
    /// The thread that the file has to itself while accesses in its queue may wait for other ranks.
    pub own_worker: RefCell<Weak<Lease>>,
    /// Whether an ordered access in the queue has yet to move the shared pointer.
    pub is_ordering: Cell<bool>,
    /// How many calls wait for the queue to empty.
    pub waiting_calls: Cell<usize>,
    /// The first failure of an access whose request has been freed, until a sync or the close reports it.
    pub unreported: RefCell<Option<Error>>,
}

impl OpenFile {
    /// Waits for the accesses in the queue, which meanwhile do not wait for other ranks to begin theirs.
    pub fn drain(&self, cx: &mut impl Progress) {
        if self.queue.borrow().is_empty() {
            return;
        }
        self.waiting_calls.update(|calls| calls + 1);
        cx.engine().notify_sleepers();
        cx.wait(|_| Awaited::Other, |_| self.queue.borrow().is_empty());
        self.waiting_calls.update(|calls| calls - 1);
    }

    /// Whether something that must not depend on other ranks waits for the first access in the queue.
    pub fn is_held_up(&self) -> bool {
        self.waiting_calls.get() > 0 || self.queue.borrow().iter().any(|access| access.worker.is_none())
    }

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
    /// Given if it may be collected: the request that ends once all ranks have begun it.
    pub announced: Option<RequestId>,
    /// Given if it may wait for other ranks.
    pub worker: Option<Rc<Lease>>,
}
