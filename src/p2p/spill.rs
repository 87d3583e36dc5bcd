//! Standard sends that have run out of credit, and would otherwise wait for their receives.
//!
//! Programs rely on short sends to end by themselves. So once a wait has become long, such messages are copied, and wait
//! at their sender in that form, up to `MPIR_CVAR_UNEXPECTED_LIMIT`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::credit::unexpected_limit;
use crate::config::Settings;
use crate::os::Scratch;

/// What a copy costs its sender and its receiver beyond its bytes.
const OVERHEAD: usize = 256;

/// The bytes that further copies may take, at all endpoints of a rank together.
#[derive(Clone)]
pub struct SpillBudget(Arc<AtomicUsize>);

/// A part of the [`SpillBudget`], which is given back on drop.
pub struct Share(SpillBudget, usize);

impl SpillBudget {
    pub fn new(settings: &Settings) -> Self {
        Self(Arc::new(unexpected_limit(settings).into()))
    }

    /// As much of `bytes` as is left.
    pub(super) fn take_at_most(&self, bytes: usize) -> Share {
        let before = self.0.fetch_update(Relaxed, Relaxed, |room| Some(room.saturating_sub(bytes)));
        Share(self.clone(), bytes.min(before.expect("it was updated")))
    }

    fn take(&self, bytes: usize) -> Option<Share> {
        self.0.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).ok()?;
        Some(Share(self.clone(), bytes))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.0.fetch_add(self.1, Relaxed);
    }
}

pub struct Spill {
    budget: SpillBudget,
    /// What the endpoint's credits take of the budget.
    _credits: Share,
    /// The sends that wait only for lack of credit, and may yet be copied.
    pub starved: BTreeSet<u32>,
}

impl Spill {
    pub fn new(budget: SpillBudget, credits: usize) -> Self {
        Self { _credits: budget.take_at_most(credits), budget, starved: BTreeSet::new() }
    }

    pub fn fits(&self, len: usize) -> bool {
        len + OVERHEAD <= self.budget.0.load(Relaxed)
    }

    /// Memory for a copy of `len` bytes, if there is room.
    pub fn reserve(&mut self, len: usize) -> Option<(Scratch, Share)> {
        let share = self.budget.take(len + OVERHEAD)?;
        Some((Scratch::new(len).ok()?, share))
    }
}
