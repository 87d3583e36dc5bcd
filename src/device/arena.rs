//! A first-fit allocator for memory that is costly to get from the driver, and so is got once.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::os::ForkSafeMutex;

/// The alignment of a block, which copy engines like.
const UNIT: usize = 256;

/// The free stretches, as start and end. No two touch.
pub struct Arena(ForkSafeMutex<BTreeMap<usize, usize>>);

/// It goes back to its arena when it is dropped.
pub struct Block {
    arena: &'static Arena,
    pub start: usize,
    pub len: usize,
}

impl Arena {
    pub fn new(addresses: Range<usize>) -> Self {
        Self(ForkSafeMutex::new(BTreeMap::from([(addresses.start, addresses.end)])))
    }

    pub fn take(&'static self, len: usize) -> Option<Block> {
        let (mut free, size) = (self.0.lock(), len.next_multiple_of(UNIT));
        let (&start, &end) = free.iter().find(|&(start, end)| end - start >= size)?;
        free.remove(&start);
        if start + size < end {
            free.insert(start + size, end);
        }
        Some(Block { arena: self, start, len })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (mut free, end) = (self.arena.0.lock(), self.start + self.len.next_multiple_of(UNIT));
        let end = free.remove(&end).unwrap_or(end);
        match free.range_mut(..self.start).next_back() {
            Some((_, before)) if *before == self.start => *before = end,
            _ => _ = free.insert(self.start, end),
        }
    }
}

#[test]
fn blocks_never_overlap_and_join_when_they_come_back() {
    let arena = &*Box::leak(Box::new(Arena::new(4096..4096 + 4 * UNIT)));
    let [first, second, third] = [1, UNIT + 1, UNIT].map(|len| arena.take(len).unwrap());
    assert_eq!([first.start, second.start, third.start], [4096, 4096 + UNIT, 4096 + 3 * UNIT]);
    assert!(arena.take(1).is_none());
    drop((first, third));
    assert!(arena.take(2 * UNIT).is_none());
    drop(second);
    assert_eq!(arena.take(4 * UNIT).unwrap().start, 4096);
}
