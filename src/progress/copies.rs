//! The copies that a GPU makes for an endpoint. They end by events that are polled, so nobody blocks for one here.

use super::request::{RequestId, Requests};
use crate::device::Copying;

/// It stands for all copies that had been started when it was made.
#[derive(Clone, Copy, Default)]
pub struct CopyMark(u64);

struct Running {
    copying: Copying,
    request: Option<RequestId>,
    number: u64,
}

#[derive(Default)]
pub struct Copies {
    /// The oldest comes first.
    running: Vec<Running>,
    started: u64,
}

impl Copies {
    /// Adds a copy, which holds `request` until it ends.
    pub(super) fn add(&mut self, copying: Copying, request: Option<RequestId>, requests: &mut Requests) {
        if let Some(request) = request {
            requests.hold(request);
        }
        self.running.push(Running { copying, request, number: self.started });
        self.started += 1;
    }

    /// True if any has moved.
    pub(super) fn advance(&mut self, requests: &mut Requests) -> bool {
        let mut has_moved = false;
        self.running.retain_mut(|Running { copying, request, .. }| {
            has_moved |= copying.advance() || copying.has_ended();
            if copying.has_ended() {
                match *request {
                    Some(request) => requests.release(request),
                    None => requests.note_change(),
                }
            }
            !copying.has_ended()
        });
        has_moved
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn count(&self) -> usize {
        self.running.len()
    }

    pub fn mark(&self) -> CopyMark {
        CopyMark(self.started)
    }

    pub fn have_ended(&self, mark: CopyMark) -> bool {
        self.running.first().is_none_or(|oldest| oldest.number >= mark.0)
    }
}
