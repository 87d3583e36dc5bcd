//! Of the threads that wait on one endpoint, one polls. The others follow: they sleep until their own wait may be over.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::request::{Awaited, Requests};
use crate::os::sync;

const NOBODY: usize = 0;

/// Its word is 1 once it has been woken.
#[derive(Clone, Default)]
pub struct Follower(Arc<AtomicU32>);

impl Follower {
    pub fn sleep(&self, limit: Duration) {
        sync::wait_while(&self.0, 0, Some(limit));
    }

    fn wake(&self) {
        self.0.store(1, Relaxed);
        sync::wake_all(&self.0);
    }
}

#[derive(Default)]
pub struct Followers {
    /// The thread that polls.
    poller: usize,
    asleep: Vec<(Awaited, Follower)>,
}

impl Followers {
    /// Whether the calling thread is to poll. A wait that `is_new` takes over, since it is the likeliest to end soon.
    pub fn claim(&mut self, is_new: bool) -> bool {
        if is_new || self.poller == NOBODY {
            self.poller = sync::thread_id();
        }
        self.poller == sync::thread_id()
    }

    pub fn resign(&mut self) {
        if self.poller == sync::thread_id() {
            self.poller = NOBODY;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.asleep.is_empty()
    }

    pub fn add(&mut self, awaited: Awaited) -> Follower {
        let follower = Follower::default();
        self.asleep.push((awaited, follower.clone()));
        follower
    }

    pub fn remove(&mut self, follower: &Follower) {
        self.asleep.retain(|(_, other)| !Arc::ptr_eq(&follower.0, &other.0));
    }

    /// Wakes those whose wait may be over, and one to poll if nobody does.
    pub fn wake(&mut self, requests: &Requests) {
        let (before, may_be_over) = (self.asleep.len(), |(awaited, _): &mut (Awaited, Follower)| match *awaited {
            Awaited::Request(request) | Awaited::Handle(request) => requests.is_done(request),
            Awaited::Other | Awaited::Message { .. } => true,
        });
        self.asleep.extract_if(.., may_be_over).for_each(|(_, follower)| follower.wake());
        // Whoever has been woken either polls or comes here again.
        if self.poller == NOBODY && self.asleep.len() == before {
            self.asleep.pop().inspect(|(_, follower)| follower.wake());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::handle::Owner;

    #[test]
    fn only_those_are_woken_whose_request_is_done_or_who_must_poll() {
        let (mut requests, mut followers) = (Requests::default(), Followers::default());
        let ids = [(); 3].map(|()| requests.create(Owner::None));
        ids.iter().for_each(|&id| requests.hold(id));
        let sleepers = ids.map(|id| followers.add(Awaited::Request(id)));
        let woken = || sleepers.each_ref().map(|follower| follower.0.load(Relaxed));
        assert!(followers.claim(true));
        requests.release(ids[1]);
        followers.wake(&requests);
        assert_eq!(woken(), [0, 1, 0]);
        followers.resign();
        followers.wake(&requests);
        assert_eq!(woken(), [0, 1, 1]);
    }
}
