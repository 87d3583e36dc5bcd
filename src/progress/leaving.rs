//! What a thread tells the others when it enters or leaves a wait, or leaves the endpoint.

use super::engine::Engine;
use super::unread::Need;

impl Engine {
    #[inline(always)]
    pub fn begin_wait(&mut self) {
        if self.waiters.count == 0 {
            self.links.presence().set_waiting(true);
        }
        self.waiters.count += 1;
        // A wait that finds its packet read already is over at once, and would set the timer again when it leaves.
        if self.timer.is_urgent() && !self.links.has_read_ahead() {
            self.timer.postpone();
        }
    }

    /// A wait that has looked at the clock calls [`Self::stop_polling`] first.
    #[inline(always)]
    pub fn end_wait(&mut self) {
        self.waiters.count -= 1;
        if self.waiters.count == 0 {
            self.links.presence().set_waiting(false);
        }
    }

    #[inline(always)]
    pub fn has_waiters(&self) -> bool {
        self.waiters.count > 0
    }

    /// Leaves the polling to a thread that the next [`Self::notify_sleepers`] wakes, or to the progress thread.
    pub fn stop_polling(&mut self) {
        self.waiters.resign();
        // Another poll could undo what the wait has found, so the progress thread gets what was handed off.
        if let Some(is_urgent) = self.links.presence().refuse_hand_offs()
            && self.links.has_unread()
        {
            self.timer.set(if is_urgent { Need::Urgent } else { Need::Answer });
        }
    }

    /// Wakes the threads of this rank whose wait here may be over.
    #[inline]
    pub fn notify_sleepers(&mut self) {
        if self.waiters.has_sleepers() {
            let channels = self.waiters.take_due(&self.requests, false);
            self.links.notifier().notify_waiters(channels);
        }
    }

    /// Wakes every thread that sleeps here.
    pub fn notify_all_sleepers(&mut self) {
        let channels = self.waiters.take_due(&self.requests, true);
        self.links.notifier().notify_waiters(channels);
    }

    /// Whether a thread that leaves the library must first call [`Self::hand_over`].
    #[inline(always)]
    pub fn must_hand_over(&self) -> bool {
        self.urgency > self.timer.level()
            || self.expects_visit
            || self.waiters.has_sleepers()
            || self.links.network_is_busy()
    }

    /// Arranges for unfinished work to go on. `pending` is what the protocols' own work needs.
    #[unsafe(link_section = ".hot")]
    pub fn hand_over(&mut self, pending: Need) {
        self.notify_sleepers();
        if self.urgency.max(pending) > self.timer.level() {
            let need = self.review_needs(pending);
            self.timer.set(need);
        }
    }

    /// What the progress thread is needed for, besides `pending`, once peers that wait have taken on what they can.
    #[inline(always)]
    pub fn review_needs(&mut self, pending: Need) -> Need {
        // A thread that waits here wakes its peers itself. A hand-off on its behalf would only make them set their timers.
        let is_attended = self.by_progress_thread && self.has_waiters();
        if pending == Need::None && !is_attended {
            self.unread.hand_off_urgent(&self.links);
        }
        self.urgency = pending.max(self.unread.review(&self.links));
        self.urgency
    }
}
