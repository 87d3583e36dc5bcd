//! Buffers that two ranks pass back and forth.
//!
//! To store into a line of a ring, the writer must first take it back from the reader's cache. A cell belongs to whoever
//! last received it, and is what that rank fills next for the same peer, while its lines are still there. A rank that
//! has none left uses the ring, so cells are never asked for or sent back empty.

use crate::os::Region;

/// The cells that come with a lane.
pub const COUNT: usize = 16;
/// Long enough to amortise a slot, and short enough that the reader starts while the writer goes on.
pub const CELL: usize = crate::transport::MIN_PAYLOAD;
/// Beyond a cell, so that the cells' first lines fall into different sets of a cache.
pub const STRIDE: usize = CELL + 5 * 64;
/// The flag of a packet whose payload is a [`Ticket`].
pub const IN_CELL: u8 = 0x20;

/// A cell's offset in the node's memory, and how many of its bytes are used.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub offset: usize,
    pub len: usize,
}

impl Ticket {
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
