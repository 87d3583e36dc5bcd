//! Memory for messages that come before their receives.

use crate::error::Result;
use crate::os::Scratch;

/// Spare memory for unexpected messages, by the logarithm of its length.
#[derive(Default)]
pub struct Pool {
    spare: [Vec<Scratch>; 18],
    bytes: usize,
}

impl Pool {
    const MOST: usize = 4 << 20;

    pub fn take(&mut self, len: usize) -> Result<Scratch> {
        let len = len.max(32).next_power_of_two();
        let Some(spare) = self.spare.get_mut(len.ilog2() as usize).and_then(Vec::pop) else { return Scratch::new(len) };
        self.bytes -= len;
        Ok(spare)
    }

    pub fn give(&mut self, memory: Scratch) {
        let len = memory.region().len();
        if let Some(spare) = self.spare.get_mut(len.ilog2() as usize).filter(|_| self.bytes < Self::MOST) {
            self.bytes += len;
            spare.push(memory);
        }
    }
}
