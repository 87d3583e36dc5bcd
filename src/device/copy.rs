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

/// A copy that has been started. Dropping it waits for its end, and so the memory at both ends outlasts it.
pub struct DeviceCopy {
    device: &'static Device,
    /// `None` once it has ended.
    event: Option<Event>,
    stage: Option<Stage>,
    _kept: (Buffer<'static>, Option<Rc<dyn Any>>),
}

impl DeviceCopy {
    /// Starts to copy between all of `buffer`, which is in the memory of `device`, and a stage of the same length.
    pub(super) fn staged(device: &'static Device, way: Way, buffer: Buffer<'static>, stage: Stage) -> Self {
        let mut rest = stage.region();
        // SAFETY: the copy keeps both, and its event follows all rows in their queue.
        visit_rows(device, &buffer, |rows| unsafe { device.gpu.start(way, rows, rest.take(rows.bytes())) });
        Self { device, event: Some(device.gpu.record(Some(way))), stage: Some(stage), _kept: (buffer, None) }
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
        let mut done = 0;
        while done < buffer.len() {
            let [from_left, to_left] = [from + done, to + done].map(|at| device.gpu.allocation(at).end - at);
            let len = (buffer.len() - done).min(from_left).min(to_left);
            // SAFETY: the caller's promise.
            unsafe { device.gpu.start_between(from + done, to + done, len) };
            done += len;
        }
        Self { device, event: Some(device.gpu.record(None)), stage: None, _kept: (buffer, owner) }
    }

    pub fn has_ended(&mut self) -> bool {
        self.event = self.event.take().and_then(|event| self.device.gpu.poll(event));
        self.event.is_none()
    }

    pub(super) fn wait(&mut self) {
        if let Some(event) = self.event.take() {
            self.device.gpu.wait(event);
        }
    }

    /// What a copy to the host has brought, once it has ended.
    pub(super) fn bytes(&mut self) -> Option<Region<'_>> {
        if self.has_ended() { self.stage.as_ref().map(Stage::region) } else { None }
    }
}

impl Drop for DeviceCopy {
    fn drop(&mut self) {
        self.wait();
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
