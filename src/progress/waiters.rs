//! The threads that wait at one endpoint. One of them polls, and the others sleep until their own wait may be over.

use super::request::{RequestId, Requests};
use crate::os::{Channels, sync};
use crate::transport::ENDPOINTS;

/// A thread that sleeps, or is about to.
#[derive(Clone, Copy, PartialEq)]
pub struct Sleeper {
    pub thread: usize,
    /// What other threads of this rank notify it on.
    pub channel: Channels,
    /// Set if only this request's end concerns it. Otherwise it is woken whenever anything moves.
    pub request: Option<RequestId>,
}

#[derive(Default)]
pub struct Waiters {
    /// The threads that are in a wait, asleep or not.
    pub(super) count: u32,
    poller: Option<usize>,
    sleepers: Vec<Sleeper>,
    /// Whether the last wait ended as soon as it had yielded, as it does when the peer needs this very CPU.
    pub shares_cpu: bool,
    /// Set when a wait sees its turn come nearer in shared memory, which no poll shows.
    pub has_advanced: bool,
}

impl Waiters {
    /// Whether the calling thread is to poll. A wait that `is_new` takes over, since it is the likeliest to end soon.
    pub fn claim_polling(&mut self, is_new: bool) -> bool {
        if is_new || self.poller.is_none() {
            self.poller = Some(sync::thread_id());
        }
        self.poller == Some(sync::thread_id())
    }

    /// Leaves the polling to another thread, if the calling one has it.
    pub(super) fn resign(&mut self) {
        self.poller.take_if(|poller| *poller == sync::thread_id());
    }

    pub fn has_awake_poller(&self) -> bool {
        self.poller.is_some_and(|poller| self.sleepers.iter().all(|sleeper| sleeper.thread != poller))
    }

    #[inline(always)]
    pub fn has_sleepers(&self) -> bool {
        !self.sleepers.is_empty()
    }

    /// A channel for one more sleeper. The first few are the endpoints' own. To share one costs only needless wake-ups.
    pub fn free_channel(&self, endpoint: usize) -> Channels {
        let count = Channels::BITS as usize - ENDPOINTS;
        let mut channels = (0..count).map(|at| 1 << (ENDPOINTS + (endpoint * count / ENDPOINTS + at) % count));
        let is_free = |channel: &Channels| self.sleepers.iter().all(|sleeper| sleeper.channel != *channel);
        channels.find(is_free).unwrap_or(1 << (ENDPOINTS + self.sleepers.len() % count))
    }

    pub fn add(&mut self, sleeper: Sleeper) {
        self.sleepers.push(sleeper);
    }

    pub fn remove(&mut self, sleeper: Sleeper) {
        self.sleepers.retain(|other| *other != sleeper);
    }

    /// Removes the other threads whose wait may be over, or `all` of them, or else one to poll if nobody does. Returns
    /// their channels.
    pub(super) fn take_due(&mut self, requests: &Requests, all: bool) -> Channels {
        let is_other = |sleeper: &Sleeper| sleeper.thread != sync::thread_id();
        let is_due = |sleeper: &mut Sleeper| {
            is_other(sleeper) && (all || sleeper.request.is_none_or(|request| requests.is_done(request)))
        };
        let due = self.sleepers.extract_if(.., is_due).fold(0, |channels, sleeper| channels | sleeper.channel);
        // A thread that is woken either polls or comes here again.
        match self.sleepers.iter().rposition(is_other) {
            Some(last) if due == 0 && self.poller.is_none() => self.sleepers.remove(last).channel,
            _ => due,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::handle::Owner;

    #[test]
    fn only_those_are_woken_whose_request_is_done_or_who_must_poll() {
        let (mut requests, mut waiters) = (Requests::default(), Waiters::default());
        let sleepers = [1, 2, 3, 4].map(|thread| {
            let request = requests.create(Owner::None);
            requests.hold(request);
            let sleeper = Sleeper { thread, channel: waiters.free_channel(0), request: Some(request) };
            waiters.add(sleeper);
            sleeper
        });
        assert!(waiters.claim_polling(true));
        assert_eq!(waiters.take_due(&requests, false), 0);
        requests.release(sleepers[1].request.unwrap());
        assert_eq!(waiters.take_due(&requests, false), sleepers[1].channel);
        waiters.resign();
        assert_eq!(waiters.take_due(&requests, false), sleepers[3].channel);
        waiters.remove(sleepers[0]);
        assert_eq!(waiters.take_due(&requests, true), sleepers[2].channel);
        assert!(!waiters.has_sleepers());
    }
}
