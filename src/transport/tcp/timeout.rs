//! Noticing that a peer's host has died while bytes, or a dial, wait for it.
//!
//! `TCP_USER_TIMEOUT` would also end a connection whose reader merely computes, and so keeps its window closed. That
//! reader's kernel answers the probes of the window, which is what is looked at here.

use std::time::Duration;

use super::dial::REDIAL;
use super::state::{Connection, Tcp};
use crate::os;

/// The unanswered probes or retransmissions that prove a host dead. Silence alone does not, since the kernel ends up
/// probing a closed window only every two minutes.
const UNANSWERED: u8 = 3;

impl Tcp {
    /// Starts watching a connection that has been written to, until its bytes are acknowledged.
    #[cold]
    pub(super) fn await_confirmation(&mut self, number: usize) {
        self.connections[number].is_unconfirmed = true;
        if self.listener.timeout.0.is_zero() {
            return;
        }
        self.unconfirmed.push(number);
        if self.unconfirmed.len() == 1 && self.dials.is_empty() {
            self.set_timer();
        }
    }

    pub(super) fn set_timer(&self) {
        self.timer.set(match (self.dials.is_empty(), self.unconfirmed.is_empty()) {
            (false, _) => REDIAL,
            (true, false) => self.listener.pause(),
            (true, true) => Duration::ZERO,
        });
    }

    /// Handles the timer: redials, and fails the links whose hosts have not answered within the limit.
    #[cold]
    pub(super) fn tick(&mut self) {
        for dial in self.dials.keys().copied().collect::<Vec<_>>() {
            self.resume(dial);
        }
        let mut unconfirmed = std::mem::take(&mut self.unconfirmed);
        unconfirmed.retain(|&number| {
            let Connection { link, probe, .. } = &mut self.connections[number];
            let (peer, port) = (link.peer, link.port);
            let Ok(delivery) = os::delivery(&link.socket) else { return false };
            if !delivery.is_pending || delivery.unanswered < UNANSWERED {
                *probe = None;
            } else if let Err(cause) = self.listener.timeout.check(delivery.silence) {
                // A listener whose queue fills during the handshake drops all that a caller sends, until it accepts.
                let is_first = probe.is_none();
                let route = self.listener.route(peer, true).ok().flatten().filter(|route| route.liveness.is_some());
                let may_live = route
                    .is_some_and(|route| probe.get_or_insert_default().is_answered(&self.listener, &route) || is_first);
                if !may_live {
                    self.fail(peer, port, cause);
                    return false;
                }
            }
            self.connections[number].is_unconfirmed = delivery.is_pending;
            delivery.is_pending
        });
        self.unconfirmed = unconfirmed;
        self.set_timer();
    }
}
