//! One copy by a GPU, from its start to the event that follows it.

use std::any::Any;
use std::rc::Rc;

use super::arena::Block;
use super::handle::Device;
use super::interface::{Event, Rows, Way};
use crate::bootstrap;
use crate::model::Buffer;
use crate::os::{Region, Scratch};

/// The CPU's memory at one end of a copy.
pub enum Stage {
    Pinned(Block),
    /// For when all pinned memory is in use. The driver may then copy within the call.
    Pageable(Scratch),
}

impl Stage {
    pub fn pinned(device: &'static Device, way: Way, len: usize) -> Option<Self> {
        device.pinned(way).take(len).map(Self::Pinned)
    }

    pub fn any(device: &'static Device, way: Way, len: usize) -> Self {
        let pageable = || Self::Pageable(Scratch::new(len).unwrap_or_else(|error| bootstrap::abort(1, error)));
        Self::pinned(device, way, len).unwrap_or_else(pageable)
    }

    pub fn region(&self) -> Region<'_> {
        match self {
            // SAFETY: the block is this stage's part of the pinned memory.
            Self::Pinned(block) => unsafe {
                Region::new(std::ptr::with_exposed_provenance_mut(block.start), block.len)
            },
            Self::Pageable(scratch) => scratch.region(),
        }
    }
}

/// What is at the other end of a copy's buffer.
enum Ends {
    Staged(Way, Stage),
    /// The source and the target, in GPU memory.
    Between(usize, usize),
}

enum State {
    /// It waits for the program's own copies.
    Held,
    Running(Event),
    Ended,
}

/// Dropping one that runs waits for its end, and so the memory at both ends outlasts it.
pub struct DeviceCopy {
    device: &'static Device,
    buffer: Buffer<'static>,
    ends: Ends,
    state: State,
    _owner: Option<Rc<dyn Any>>,
}

impl DeviceCopy {
    /// Starts to copy between all of `buffer`, which is in the memory of `device`, and a stage of the same length.
    pub(super) fn staged(device: &'static Device, way: Way, buffer: Buffer<'static>, stage: Stage) -> Self {
        let mut copy = Self { device, buffer, ends: Ends::Staged(way, stage), state: State::Held, _owner: None };
        copy.try_start();
        copy
    }

    /// Starts to copy between `buffer`, which has no gaps, and as many bytes elsewhere in GPU memory.
    ///
    /// # Safety
    /// One of `from` and `to` is the buffer's address. The memory at the other lasts until the copy ends, which `owner` may see to.
    pub(super) unsafe fn between(
        device: &'static Device,
        (from, to): (usize, usize),
        buffer: Buffer<'static>,
        owner: Option<Rc<dyn Any>>,
    ) -> Self {
        let mut copy = Self { device, buffer, ends: Ends::Between(from, to), state: State::Held, _owner: owner };
        copy.try_start();
        copy
    }

    fn try_start(&mut self) {
        let (gpu, total) = (&self.device.gpu, self.buffer.len());
        if !gpu.is_program_done() {
            return;
        }
        let queue = match self.ends {
            Ends::Staged(way, ref stage) => {
                let mut rest = stage.region();
                // SAFETY: the copy keeps both, and its event follows all rows in their queue.
                visit_rows(self.device, &self.buffer, |rows| unsafe { gpu.start(way, rows, rest.take(rows.bytes())) });
                Some(way)
            }
            Ends::Between(from, to) => {
                let mut done = 0;
                while done < total {
                    let [from_left, to_left] = [from + done, to + done].map(|at| gpu.allocation(at).end - at);
                    let len = (total - done).min(from_left).min(to_left);
                    // SAFETY: the promise of `between`'s caller.
                    unsafe { gpu.start_between(from + done, to + done, len) };
                    done += len;
                }
                None
            }
        };
        self.state = State::Running(gpu.record(queue));
    }

    pub fn has_ended(&mut self) -> bool {
        if matches!(self.state, State::Held) {
            self.try_start();
        }
        self.state = match std::mem::replace(&mut self.state, State::Ended) {
            State::Running(event) => self.device.gpu.poll(event).map_or(State::Ended, State::Running),
            other => other,
        };
        matches!(self.state, State::Ended)
    }

    pub(super) fn wait(&mut self) {
        while matches!(self.state, State::Held) {
            std::thread::yield_now();
            self.try_start();
        }
        if let State::Running(event) = std::mem::replace(&mut self.state, State::Ended) {
            self.device.gpu.wait(event);
        }
    }

    /// What a copy to the host has brought, once it has ended.
    pub(super) fn bytes(&mut self) -> Option<Region<'_>> {
        match (self.has_ended(), &self.ends) {
            (true, Ends::Staged(_, stage)) => Some(stage.region()),
            _ => None,
        }
    }
}

impl Drop for DeviceCopy {
    fn drop(&mut self) {
        if !matches!(self.state, State::Held) {
            self.wait();
        }
    }
}

/// Gives a buffer's bytes to `visit`, in as few copies as there can be. A datatype may lead through several allocations.
fn visit_rows(device: &Device, buffer: &Buffer, mut visit: impl FnMut(Rows)) {
    let (mut open, mut allocation) = (None::<Rows>, 0..0);
    buffer.places(0, buffer.len(), |mut start, len| {
        let end = start + len;
        while start < end {
            let is_same = allocation.contains(&start);
            if !is_same {
                allocation = device.gpu.allocation(start);
            }
            let len = end.min(allocation.end) - start;
            let is_joined = is_same && open.as_mut().is_some_and(|rows| rows.extend(start, len));
            if !is_joined && let Some(full) = open.replace(Rows::one(start, len)) {
                visit(full);
            }
            start += len;
        }
    });
    if let Some(last) = open {
        visit(last);
    }
}
