//! Small blocks of `MPI_Alloc_mem`, cut from a larger one that holds pieces of a single size.

/// The size of the smallest piece, in bytes.
const MIN_PIECE: usize = 64;
/// The size of the largest piece, in bytes.
const MAX_PIECE: usize = 128 << 10;
/// The size of a block that is cut into pieces, in bytes.
pub const WHOLE: usize = 512 << 10;
/// The alignment of a block. No page is smaller.
pub const ALIGNMENT: usize = 4096;
pub const CLASSES: usize = (MAX_PIECE / MIN_PIECE).ilog2() as usize + 1;

/// The size class that fits, if one does. A piece is aligned to its size, up to [`ALIGNMENT`].
pub fn class_of(len: usize, alignment: usize) -> Option<usize> {
    let size = len.max(alignment).max(MIN_PIECE).checked_next_power_of_two()?;
    (size <= MAX_PIECE && alignment <= ALIGNMENT).then(|| (size / MIN_PIECE).ilog2() as usize)
}

pub struct Pieces {
    pub class: usize,
    free: Vec<u16>,
    is_taken: Vec<bool>,
}

impl Pieces {
    pub fn new(class: usize) -> Self {
        let count = WHOLE / (MIN_PIECE << class);
        Self { class, free: (0..count as u16).rev().collect(), is_taken: vec![false; count] }
    }

    pub fn is_full(&self) -> bool {
        self.free.is_empty()
    }

    pub fn is_unused(&self) -> bool {
        self.free.len() == self.is_taken.len()
    }

    /// Takes a piece, and returns its offset. The block must not be full.
    pub fn take(&mut self) -> usize {
        let number = usize::from(self.free.pop().expect("it is not full"));
        self.is_taken[number] = true;
        number * (MIN_PIECE << self.class)
    }

    /// Frees the piece at `offset`. False if no taken piece starts there.
    pub fn give_back(&mut self, offset: usize) -> bool {
        let number = offset >> (MIN_PIECE.ilog2() as usize + self.class);
        let is_start = number * (MIN_PIECE << self.class) == offset;
        let was_taken = is_start && self.is_taken.get_mut(number).is_some_and(std::mem::take);
        if was_taken {
            self.free.push(number as u16);
        }
        was_taken
    }
}
