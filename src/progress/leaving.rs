//! What a thread sees to before it leaves an endpoint: the other threads that wait there, and the helper's alarm.

use super::{Engine, Need};

impl Engine {
    /// Whatever this thread did may be what another waits for.
    pub fn wake_sleepers(&mut self) {
        let waiting = &mut self.waiting;
        if waiting.has_sleepers {
            waiting.followers.wake(&self.requests);
            waiting.has_sleepers = !waiting.followers.is_empty();
            if waiting.bell_taken && !std::mem::replace(&mut waiting.bell_rung, true) {
                self.links.shm.bell.ring(self.links.shm.bell.address);
            }
        }
    }

    /// Leaves the polling to another thread that waits, which the next [`Self::wake_sleepers`] wakes.
    pub fn stop_polling(&mut self) {
        self.waiting.followers.resign();
    }

    /// Whether a thread that leaves the library must first call [`Self::hand_over`].
    #[inline(always)]
    pub fn must_hand_over(&self) -> bool {
        self.urgency > self.alarm.level() || self.waiting.has_sleepers || self.links.network_is_busy()
    }

    /// Arranges for unfinished work to go on. `chores` is what the protocols' own needs.
    #[unsafe(link_section = ".hot")]
    pub fn hand_over(&mut self, chores: Need) {
        self.wake_sleepers();
        if self.urgency.max(chores) > self.alarm.level() {
            self.urgency = self.need_on_leaving(chores);
            self.alarm.set(self.urgency);
        }
    }

    /// What the helper is needed for, besides `chores`, once peers that wait have taken on what they can.
    #[inline(always)]
    pub(super) fn need_on_leaving(&mut self, chores: Need) -> Need {
        if chores == Need::None {
            self.asks.entrust(&self.links);
        }
        chores.max(self.asks.review(&mut self.links))
    }
}
