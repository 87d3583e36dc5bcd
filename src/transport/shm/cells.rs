//! Buffers that two ranks pass back and forth.
//!
//! To store into a line of a ring, the writer must first take it back from the reader's cache. A cell belongs to whoever
//! last received it, and is what that rank fills next for the same peer, while its lines are still there. A rank that
//! has none left uses the ring, so cells are never asked for or sent back empty.

use crate::os::Region;

/// The number of cells that come with a wide lane.
pub const COUNT: usize = 16;
/// The size of a cell: long enough to amortise a slot, and short enough that the reader starts while the writer goes
/// on.
pub const CELL: usize = crate::transport::packet::MIN_PAYLOAD;
/// The distance between cells. The padding puts their first lines into different cache sets.
pub const STRIDE: usize = CELL + 5 * 64;
/// The flag of a packet whose payload is a [`CellRef`].
pub const IN_CELL: u8 = 0x20;

/// The offset of the first cell in a pair's second bank.
const BANK: usize = 1 << 20;
const _: () = assert!(COUNT * STRIDE <= BANK);

/// The cells of a pair of ranks, as one of them has mapped them. A bank comes with a wide lane in each direction.
pub struct Banks([Region<'static>; 2]);

impl Banks {
    pub const NONE: Self = Self([Region::EMPTY; 2]);

    /// Adds the bank of the lane that `writer` has to `reader`, and returns the offsets of its cells.
    pub fn add(&mut self, writer: usize, reader: usize, bank: Region<'static>) -> impl Iterator<Item = usize> + use<> {
        let side = usize::from(writer > reader);
        self.0[side] = bank;
        (side * BANK..).step_by(STRIDE).take(COUNT)
    }

    /// The first `len` bytes of the cell at `offset`. Banks lie in lanes, which are never unmapped.
    #[inline(always)]
    pub fn cell(&self, offset: usize, len: usize) -> Region<'static> {
        self.0[offset / BANK % 2].part(offset % BANK, len)
    }
}

/// A cell's offset in its pair's [`Banks`], and how many of its bytes are used.
#[derive(Clone, Copy)]
pub struct CellRef {
    pub offset: usize,
    pub len: usize,
}

impl CellRef {
    pub const LEN: usize = 8;

    #[inline(always)]
    pub fn write(self, into: Region) {
        into.write(&((self.offset as u64) << 16 | self.len as u64).to_ne_bytes());
    }

    #[inline(always)]
    pub fn read(from: Region) -> Self {
        let mut word = [0; Self::LEN];
        from.read(&mut word);
        let word = u64::from_ne_bytes(word);
        Self { offset: (word >> 16) as usize, len: word as u16 as usize }
    }
}
