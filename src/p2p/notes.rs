//! Reporting messages to `MPI_T`, the trace and the checker. While the engine has no watch, each report costs one branch.

use std::sync::OnceLock;
use std::time::Duration;

use super::matching::Envelope;
use super::message::{Address, Mode};
use super::state::P2p;
use crate::error::Result;
use crate::os;
use crate::progress::{Engine, Need, RequestId};
use crate::trace::{self, Label, Moved};
use crate::transport::{Header, MAY_COALESCE, Packet, Rank};

packets! {
    /// Its payload is for the receiver's checker. It keeps its place among the messages.
    struct Note = NOTE { is_spare: bool }
}

/// What the checker hears of. It is called under an endpoint's lock, on any thread.
pub trait Checker: Sync {
    /// Runs once, when MPI starts in a process that is checked.
    fn start(&self);

    /// A deadlock has been proved that buffering would hide.
    fn deadlocked(&self, description: &str);

    fn note(&self, bytes: &[u8]) -> Result<()>;

    /// The oldest message with this envelope has been matched: by a request, with its length, or by a cancel.
    fn matched(&self, envelope: Envelope, by: Option<(RequestId, usize)>);

    /// A probe has taken the oldest message with this envelope out of matching.
    fn claimed(&self, envelope: Envelope);

    /// Such a message is about to be matched.
    fn unclaimed(&self, envelope: Envelope);
}

pub static CHECKER: OnceLock<&'static dyn Checker> = OnceLock::new();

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
    pub(super) fn tell_checker(&self, about: Envelope, tell: impl FnOnce(&dyn Checker)) {
        if self.engine.is_checked()
            && about.is_users()
            && let Some(&checker) = CHECKER.get()
        {
            tell(checker);
        }
    }

    /// Whether a standard send is to wait for its receive, as it may on any MPI, so that a deadlock shows.
    #[inline(always)]
    pub(super) fn withholds(&self, envelope: Envelope, mode: Mode) -> bool {
        self.engine.is_checked() && self.is_withholding && envelope.is_users() && !mode.prompt
    }

    /// Why a send must fail.
    #[inline(always)]
    pub fn refusal(&self, Address { to, envelope }: Address) -> Option<crate::error::Error> {
        if self.engine.has_faults { self.faults.of_send(to, envelope) } else { None }
    }

    /// Whether some send waits only because the checker withholds it.
    pub fn has_withheld(&self) -> bool {
        self.engine.is_checked() && self.is_withholding && !self.transfers.spill.starved.is_empty()
    }

    /// Sends at most [`crate::transport::MIN_PAYLOAD`] bytes to a peer's checker.
    pub fn send_note(&mut self, to: Rank, bytes: &mut [u8]) {
        self.engine.send_bytes(to, Header::from(Note::default()).with_flags(MAY_COALESCE), bytes, Need::None);
    }

    pub(super) fn on_note(&self, packet: Packet) -> Result<()> {
        match CHECKER.get() {
            Some(checker) if self.engine.is_checked() => checker.note(&packet.payload.to_vec()),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(super) fn note_matched(&self, envelope: Envelope, by: Option<(RequestId, usize)>) {
        self.tell_checker(envelope, |checker| checker.matched(envelope, by));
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
