//! The buffer for buffered sends. It sets how much may be in flight, from any endpoint.
//!
//! The copies themselves lie in the library's memory, so that no send fails because the buffer is fragmented.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use crate::handle::{CommHandle, SessionHandle};
use crate::os::Region;

/// What a buffer is attached to.
#[derive(Clone, Copy)]
pub enum Scope {
    Process,
    Session(SessionHandle),
    Comm(CommHandle),
}

/// The sends that were started between two flushes. Each holds it, and it points to the buffer's bytes in use.
type Batch = Arc<AtomicUsize>;

pub struct Attached {
    /// The program's memory, which it keeps valid until the detach. It is only measured and handed back. `None` for
    /// `MPI_BUFFER_AUTOMATIC`.
    pub memory: Option<Region<'static>>,
    batch: Arc<Batch>,
    earlier: Flush,
}

/// The room that one send takes until it is complete.
pub struct Reservation(Arc<Batch>, usize);

/// The sends that a flush waits for.
#[derive(Clone, Default)]
pub struct Flush {
    batches: Vec<Weak<Batch>>,
    /// A bit for each endpoint that they may be at.
    endpoints: u8,
}

impl Attached {
    pub fn new(memory: Option<Region<'static>>) -> Self {
        Self { memory, batch: Arc::default(), earlier: Flush::default() }
    }

    pub fn size(&self) -> usize {
        self.memory.map_or(usize::MAX, Region::len)
    }

    pub fn used(&self) -> usize {
        self.batch.load(Relaxed)
    }

    /// A bit for each endpoint at which sends may still take room.
    pub fn endpoints(&self) -> u8 {
        self.earlier.endpoints
    }

    /// Room for a send at `endpoint`, if there is enough.
    pub fn reserve(&mut self, room: usize, endpoint: usize) -> Option<Reservation> {
        if self.size() - self.used() < room {
            return None;
        }
        if self.batch.fetch_add(room, Relaxed) == 0 {
            self.earlier.endpoints = 0;
        }
        self.earlier.endpoints |= 1 << endpoint;
        Some(Reservation(self.batch.clone(), room))
    }

    pub fn flush(&mut self) -> Flush {
        self.earlier.batches.push(Arc::downgrade(&self.batch));
        self.batch = Arc::new(Batch::clone(&self.batch));
        self.earlier.batches.retain(|batch| batch.strong_count() > 0);
        self.earlier.clone()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

impl Flush {
    pub fn is_done(&self) -> bool {
        self.batches.iter().all(|batch| batch.strong_count() == 0)
    }

    pub fn endpoints(&self) -> u8 {
        self.endpoints
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flush_waits_for_the_earlier_sends_and_no_others() {
        let mut attached = Attached::new(None);
        let (first, one) = (attached.reserve(5, 0), attached.flush());
        let (second, both) = (attached.reserve(7, 0), attached.flush());
        let _third = attached.reserve(11, 0);
        drop(second);
        assert_eq!((one.is_done(), both.is_done(), attached.used()), (false, false, 16));
        drop(first);
        assert_eq!((one.is_done(), both.is_done(), attached.used()), (true, true, 11));
        assert!(Attached::new(Some(Region::EMPTY)).reserve(1, 0).is_none());
    }
}
