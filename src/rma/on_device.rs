//! Serving a window that has GPU memory. Its requests wait in one queue, since a copy that one needs ends later.
//!
//! The pieces of an operation are joined, so that they take as few copies as a message. An update is made by
//! the CPU, on a copy. Only a put may start before the copies of earlier requests have ended.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::outbox::QUEUED_BYTES;
use super::packets::Access;
use crate::device::{PIECE, Writer};
use crate::error::Result;
use crate::model::{Buffer, Kernel};
use crate::os::{Region, Scratch};
use crate::progress::{CopyMark, Engine};
use crate::transport::Header;
use crate::transport::kind::{ACCUMULATE, FETCH, GET, PUT, SWAP};

/// A put starts while the endpoint has fewer copies than this, whose pieces fill the pinned memory.
const MOST_COPIES: usize = 16;

pub(super) struct Request {
    pub origin: usize,
    pub header: Header,
    pub payload: Vec<u8>,
}

impl Request {
    fn footprint(&self) -> usize {
        size_of::<Self>() + self.payload.len()
    }

    /// The bytes of the window that an access is about. A get has that number as its payload.
    fn len(&self) -> usize {
        match self.payload.first_chunk() {
            Some(&word) if self.header.kind() == GET => usize::from_ne_bytes(word),
            _ => self.payload.len(),
        }
    }

    fn is_continued(&self) -> bool {
        matches!(self.header.kind(), PUT | ACCUMULATE | GET | FETCH) && Access::from(self.header).is_continued
    }

    /// Makes one request of this and the next piece of its operation.
    fn join(mut self, next: Self) -> Self {
        let kind = self.header.kind();
        self.header = Access { is_continued: next.is_continued(), ..self.header.into() }.header(kind);
        if kind == GET {
            self.payload = self.len().saturating_add(next.len()).to_ne_bytes().into();
        } else {
            self.payload.extend(next.payload);
        }
        self
    }
}

/// A request that reads the window, and is being served.
struct Update {
    request: Request,
    kernel: Option<Kernel>,
    memory: Buffer<'static>,
    /// What the window has held.
    old: Scratch,
    is_applied: bool,
}

/// What the window has to do next.
pub(super) enum Due {
    Serve(Request),
    /// Reply to this origin's access with what the window has held.
    Reply(usize, Access, Scratch),
    /// Nothing, but the queue may have more.
    Again,
}

#[derive(Default)]
pub(super) struct DeviceQueue {
    /// For each origin, the pieces that have come of an operation that has more.
    joined: FxHashMap<usize, Request>,
    waiting: VecDeque<Request>,
    waiting_bytes: usize,
    update: Option<Update>,
    copies: CopyMark,
}

impl DeviceQueue {
    pub fn push(&mut self, engine: &mut Engine, origin: usize, header: Header, payload: Region) {
        let piece = Request { origin, header, payload: payload.to_vec() };
        let piece_len = piece.len();
        let request = match self.joined.remove(&origin) {
            Some(earlier) => earlier.join(piece),
            None => piece,
        };
        if request.is_continued() && request.len().saturating_add(piece_len) <= PIECE {
            self.joined.insert(origin, request);
        } else {
            self.waiting_bytes += request.footprint();
            self.waiting.push_back(request);
            engine.note_device_work();
        }
    }

    /// Puts requests that have been held back before all that have come since.
    pub fn put_back(&mut self, engine: &mut Engine, origin: usize, requests: Vec<(Header, Vec<u8>)>) {
        for (header, payload) in requests.into_iter().rev() {
            let request = Request { origin, header, payload };
            self.waiting_bytes += request.footprint();
            self.waiting.push_front(request);
            engine.note_device_work();
        }
    }

    pub fn is_full(&self) -> bool {
        self.waiting_bytes > QUEUED_BYTES
    }

    /// Whether all whole requests have been served.
    pub fn is_idle(&self, engine: &Engine) -> bool {
        self.waiting.is_empty() && self.update.is_none() && engine.copies.have_ended(self.copies)
    }

    /// Starts a copy of `bytes` to the window's `memory`.
    pub fn store(&mut self, engine: &mut Engine, memory: &Buffer<'static>, bytes: Region) {
        engine.store(&mut Writer::default(), (memory, memory.len()), 0, bytes, None);
        self.copies = engine.copies.mark();
    }

    /// Starts to serve a request that needs what `memory` holds. `kernel` is that of an accumulate.
    pub fn load(
        &mut self,
        engine: &mut Engine,
        request: Request,
        kernel: Option<Kernel>,
        memory: Buffer<'static>,
    ) -> Result<()> {
        let old = Scratch::new(memory.len())?;
        // SAFETY: the update keeps it until the copy has ended, and a window is not released before it is idle.
        engine.copy(&unsafe { old.region().detach() }.into(), &memory, None);
        self.copies = engine.copies.mark();
        self.update = Some(Update { request, kernel, memory, old, is_applied: false });
        Ok(())
    }

    /// `None` if nothing can be done for now.
    pub fn next(&mut self, engine: &mut Engine) -> Option<Due> {
        let is_put = self.update.is_none() && self.waiting.front()?.header.kind() == PUT;
        let may_start =
            if is_put { engine.copies.count() < MOST_COPIES } else { engine.copies.have_ended(self.copies) };
        if !may_start {
            engine.note_device_work();
            return None;
        }
        let Some(mut update) = self.update.take() else {
            let request = self.waiting.pop_front()?;
            self.waiting_bytes -= request.footprint();
            return Some(Due::Serve(request));
        };
        if !std::mem::replace(&mut update.is_applied, true)
            && let Some(mut new) = update.result()
        {
            self.store(engine, &update.memory, Region::of(&mut new));
            self.update = Some(update);
            return Some(Due::Again);
        }
        let Update { request: Request { origin, header, .. }, old, .. } = update;
        Some(if header.kind() == ACCUMULATE { Due::Again } else { Due::Reply(origin, header.into(), old) })
    }
}

impl Update {
    /// What the window is to hold. `None` if it stays as it is.
    fn result(&mut self) -> Option<Vec<u8>> {
        let (mut bytes, payload) = (self.old.region().to_vec(), &mut self.request.payload);
        if self.request.header.kind() == SWAP {
            let (compare, data) = payload.split_at(bytes.len());
            return (compare == bytes).then(|| data.to_vec());
        }
        self.kernel?.apply(Region::of(payload), Region::of(&mut bytes));
        Some(bytes)
    }
}
