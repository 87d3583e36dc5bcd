//! Connecting the checker to the layers below it.

use super::notes::Note;
use super::{collectives, findings, messages, races};
use crate::error::{Context, Result};
use crate::os;
use crate::p2p::{CHECKER, Checker, Envelope};
use crate::progress::RequestId;

struct Hooks;

impl Checker for Hooks {
    fn start(&self) {
        os::fail_at_exit_if(findings::has_error);
    }

    fn deadlocked(&self, description: &str) {
        findings::error(description, "");
    }

    fn note(&self, bytes: &[u8]) -> Result<()> {
        match postcard::from_bytes(bytes).context("a note of the checker")? {
            Note::Message((context, source, tag), sent) => messages::announced(Envelope { context, source, tag }, sent),
            Note::Collective(meeting, party) => collectives::meet(meeting, party, false),
            Note::Access(context, epoch, access) => races::accessed(context, epoch, access),
        }
        Ok(())
    }

    fn matched(&self, envelope: Envelope, by: Option<(RequestId, usize)>) {
        match by {
            Some((request, len)) => messages::matched(envelope, request, len),
            None => messages::cancelled(envelope),
        }
    }

    fn claimed(&self, envelope: Envelope) {
        messages::claimed(envelope);
    }

    fn unclaimed(&self, envelope: Envelope) {
        messages::unclaimed(envelope);
    }
}

/// Call it before MPI starts. Nothing follows from it unless the program is checked.
pub fn prepare() {
    CHECKER.get_or_init(|| &Hooks);
}
