//! How the threads of an endpoint, and the progress thread of its rank, sleep and are woken.

use std::sync::Arc;

use super::presence::Presence;
use crate::os::{Channels, EventCount, WakeSocket};

/// What all threads of a rank sleep on. Peers notify endpoint `k` on channel `1 << k`.
#[derive(Default)]
#[repr(C)]
pub struct EventCounts {
    pub waiters: EventCount,
    pub progress_thread: EventCount,
}

/// A handle with which a process wakes an endpoint's sleeping threads. It needs no lock.
#[derive(Clone)]
pub struct Notifier {
    pub presence: &'static Presence,
    pub counts: &'static EventCounts,
    /// The endpoint's channel.
    pub channel: Channels,
    /// The wake-up descriptor of this process's waiters, from which it also wakes others.
    pub wake_socket: Arc<WakeSocket>,
}

impl Notifier {
    /// Wakes the endpoint's sleepers, if there are any, after a store of something that they may wait for.
    #[inline(always)]
    pub fn notify(&self) {
        if self.presence.must_notify() {
            self.notify_waiters(self.channel);
        }
    }

    pub fn notify_waiters(&self, channels: Channels) {
        if channels != 0 {
            self.counts.waiters.notify(channels, &self.wake_socket);
        }
    }

    /// Makes the progress thread handle what has been sent to the endpoint.
    pub fn request_progress(&self) {
        if self.counts.progress_thread.is_attached() && self.presence.request_progress() {
            self.notify_progress_thread();
        }
    }

    pub fn notify_progress_thread(&self) {
        self.counts.progress_thread.notify(self.channel, &self.wake_socket);
    }
}
