//! Reporting messages to `MPI_T` and the trace. While the engine has no watch, each report costs one branch.

use std::time::Duration;

use super::matching::Envelope;
use super::message::Address;
use super::state::P2p;
use crate::os;
use crate::progress::Engine;
use crate::trace::{self, Label, Moved};
use crate::transport::Rank;

impl Envelope {
    fn label(self) -> Option<Label> {
        self.is_users().then_some(Label { context: self.context, source: self.source, tag: self.tag })
    }
}

impl Engine {
    #[inline(always)]
    pub(super) fn is_traced(&self) -> bool {
        self.watch.is_some() && trace::is_on()
    }

    /// The time, if the trace wants it.
    #[inline(always)]
    pub(super) fn stamp(&self) -> Duration {
        if self.is_traced() { os::now() } else { Duration::ZERO }
    }
}

impl P2p {
    #[inline(always)]
    pub(super) fn note_sent(&mut self, Address { to, envelope }: Address, len: usize) {
        self.engine.note_sent(to, len);
        if self.engine.is_traced() {
            trace::sent(to, envelope.label(), len);
        }
    }

    #[inline(always)]
    pub(super) fn note_arrived(&self, from: Rank, envelope: Envelope) {
        if self.engine.is_traced()
            && !self.retired.contains(envelope.context)
            && let Some(label) = envelope.label()
        {
            trace::arrived(from, label);
        }
    }

    #[inline(always)]
    pub(super) fn note_matched(&self, envelope: Envelope) {
        if self.engine.is_traced() {
            envelope.label().into_iter().for_each(trace::matched);
        }
    }

    /// Reports the delivery of a message that needed no rendezvous.
    #[inline(always)]
    pub(super) fn note_delivered(&self, from: Rank, len: usize) {
        if self.engine.is_traced() {
            trace::moved(Moved {
                peer: from,
                len,
                by_progress_thread: self.engine.by_progress_thread,
                ..Moved::default()
            });
        }
    }
}
