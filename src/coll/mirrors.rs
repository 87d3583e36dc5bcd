//! A reduction in GPU memory runs on copies in the CPU's. Each operand is copied once, and the plan takes its fast steps.

use crate::error::Result;
use crate::model::Buffer;
use crate::os::Scratch;
use crate::progress::{Engine, RequestId};

/// The inputs and the outputs of a collective.
pub type Sides<'a> = [Vec<Buffer<'a>>; 2];

pub struct Mirrors {
    /// The program's buffers.
    originals: Sides<'static>,
    _memory: Scratch,
    is_stored: bool,
}

impl Mirrors {
    /// Replaces the buffers of `sides` that are on a GPU, and starts to load those that the plan reads.
    ///
    /// # Safety
    /// The mirrors are kept until the copies that hold `request` have ended, and then end by [`Self::restore`].
    pub unsafe fn load(
        engine: &mut Engine,
        sides: &mut Sides<'static>,
        reads_output: bool,
        request: RequestId,
    ) -> Result<Self> {
        // Kernels may need their elements aligned.
        let size = |buffer: &Buffer| if buffer.is_on_device() { buffer.len().next_multiple_of(64) } else { 0 };
        let (memory, originals) = (Scratch::new(sides.iter().flatten().map(size).sum())?, sides.clone());
        // SAFETY: the caller's promise.
        let mut rest = unsafe { memory.region().detach() };
        for (side, is_read) in sides.iter_mut().zip([true, reads_output]) {
            for buffer in side.iter_mut().filter(|buffer| buffer.is_on_device()) {
                let mirror = rest.take(size(buffer)).part(0, buffer.len()).into();
                if is_read {
                    engine.copy(&mirror, buffer, Some(request));
                }
                *buffer = mirror;
            }
        }
        Ok(Self { originals, _memory: memory, is_stored: false })
    }

    pub fn is_stored(&self) -> bool {
        self.is_stored
    }

    /// Starts to copy the results to the program's buffers.
    pub fn store(&mut self, engine: &mut Engine, sides: &Sides<'static>, request: RequestId) {
        self.is_stored = true;
        for (original, mirror) in self.originals[1].iter().zip(&sides[1]) {
            if original.is_on_device() {
                engine.copy(original, mirror, Some(request));
            }
        }
    }

    pub fn restore(self, sides: &mut Sides<'static>) {
        *sides = self.originals;
    }
}
