//! Standard sends that have run out of credit, and would otherwise wait for their receives.
//!
//! Programs rely on short sends to end by themselves. So once a wait has become long, such messages are copied, and wait
//! at their sender in that form, up to `MPIR_CVAR_UNEXPECTED_LIMIT`.

use std::collections::BTreeSet;

use crate::model::Buffer;
use crate::os::Scratch;

/// What a copy costs its sender and its receiver beyond its bytes.
const OVERHEAD: usize = 256;

pub struct Spill {
    /// The bytes that further copies may take.
    room: usize,
    /// The sends that wait only for lack of credit, and may yet be copied.
    pub starved: BTreeSet<u32>,
}

impl Spill {
    pub fn new(limit: usize) -> Self {
        Self { room: limit, starved: BTreeSet::new() }
    }

    pub fn fits(&self, len: usize) -> bool {
        len + OVERHEAD <= self.room
    }

    /// A copy of `buffer`, if there is room. Hand it back to [`Self::release`].
    pub fn copy(&mut self, buffer: &Buffer) -> Option<Scratch> {
        let copy = self.fits(buffer.len()).then(|| buffer.packed().ok())??;
        self.room -= buffer.len() + OVERHEAD;
        Some(copy)
    }

    pub fn release(&mut self, copy: Scratch) {
        self.room += copy.region().len() + OVERHEAD;
    }
}
