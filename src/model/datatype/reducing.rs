//! A receive that reduces its bytes as they arrive, straight from where the transport has them.

use crate::model::Kernel;
use crate::os::Region;

/// The three regions have the same length.
#[derive(Debug)]
pub struct Reducing {
    pub kernel: Kernel,
    /// Whether the bytes that arrive are the left operand.
    pub is_left: bool,
    pub other: Region<'static>,
    pub result: Region<'static>,
    /// Where the pieces of an element are collected, if two packets share it.
    pub room: Region<'static>,
}

// SAFETY: as for a region, whose methods are all that a shared reference allows.
unsafe impl Sync for Reducing {}

impl Reducing {
    /// Takes the bytes from `offset` on. They must come in order.
    pub(super) fn take(&self, mut offset: usize, mut bytes: Region) {
        let size = self.kernel.element_size();
        while !bytes.is_empty() {
            let start = offset - offset % size;
            if start == offset && bytes.len() >= size {
                let whole = bytes.take(bytes.len() - bytes.len() % size);
                self.combine(offset, whole);
                offset += whole.len();
                continue;
            }
            let piece = bytes.take(bytes.len().min(start + size - offset));
            self.room.after(offset).copy_from(piece);
            offset += piece.len();
            if offset == start + size {
                self.combine(start, self.room.part(start, size));
            }
        }
    }

    fn combine(&self, offset: usize, bytes: Region) {
        let [other, result] = [self.other, self.result].map(|whole| whole.part(offset, bytes.len()));
        let (left, right) = if self.is_left { (bytes, other) } else { (other, bytes) };
        self.kernel.combine(left, right, result);
    }
}

#[test]
fn elements_may_be_cut_anywhere() {
    use crate::model::{Basic, Builtin};

    let memory = |words: [u64; 3]| Box::leak(Box::new(crate::os::Scratch::from_words(&words).unwrap())).region();
    let (kernel, arriving) = (Builtin::Sum.kernel_for(Some(Basic::Uint64)).unwrap(), memory([1, 255, u64::MAX]));
    for piece in 1..=24 {
        let (other, result, room) = (memory([10, 1, 2]), memory([0; 3]), memory([0; 3]));
        let reducing = Reducing { kernel, is_left: piece % 2 == 0, other, result, room };
        (0..24).step_by(piece).for_each(|at| reducing.take(at, arriving.part(at, piece.min(24 - at))));
        assert_eq!(result.to_words(), [11, 256, 1]);
    }
}
