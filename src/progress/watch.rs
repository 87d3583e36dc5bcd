//! What an endpoint notes only while a tool watches. Its messages then take the general paths, which call these.

use std::sync::Arc;
use std::time::Duration;

use super::{RequestId, Requests};
use crate::handle::Owner;
use crate::os;

#[derive(Clone, Copy, PartialEq)]
pub enum Happening {
    Matched,
    Completed,
}

/// What has happened to one of the program's receives.
#[derive(Clone, Copy)]
pub struct Event {
    pub what: Happening,
    pub source: i32,
    pub tag: i32,
    pub len: usize,
    pub time: Duration,
}

/// It is called under an endpoint's lock, on any thread.
pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

pub struct Watch {
    pub observer: Observer,
    /// The bytes of the messages that have been sent and received through shared memory.
    pub intra_node_bytes: [u64; 2],
}

impl Watch {
    #[cold]
    pub(super) fn count(&mut self, way: usize, is_intra_node: bool, len: usize) {
        self.intra_node_bytes[way] += if is_intra_node { len as u64 } else { 0 };
    }

    /// The request's outcome has the message's origin and length.
    #[cold]
    pub(super) fn tell(&self, what: Happening, requests: &mut Requests, request: RequestId) {
        let is_programs = matches!(requests.owner(request), Owner::Comm(_));
        let outcome = requests.outcome(request);
        if let Some((source, tag)) = outcome.origin.filter(|_| is_programs) {
            (self.observer)(Event { what, source, tag, len: outcome.len, time: os::now() });
        }
    }
}
