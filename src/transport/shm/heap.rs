//! Memory that any rank of the node can map: windows, and what `MPI_Alloc_mem` gives.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use crate::error::Result;
use crate::os::{Mapping, SharedFile};

pub struct Heap {
    file: SharedFile,
    /// The unused stretches of this rank's share, as start and length. No two touch.
    free: RefCell<BTreeMap<u64, u64>>,
}

/// Zeroed pages, which go back to the kernel when the rank that allocated them drops its block.
pub struct Block {
    pub mapping: Mapping,
    /// What another rank of the node passes to [`Heap::view`].
    pub offset: u64,
    owner: Option<Rc<Heap>>,
}

impl Heap {
    pub fn new(file: SharedFile, share: Range<u64>) -> Rc<Self> {
        Rc::new(Self { file, free: RefCell::new([(share.start, share.end - share.start)].into()) })
    }

    pub fn allocate(self: &Rc<Self>, len: usize) -> Result<Block> {
        let system = rustix::system::sysinfo();
        let memory = (system.totalram + system.totalswap).saturating_mul(system.mem_unit.into());
        ensure!(len as u64 <= memory, NoMem, "cannot allocate {len} bytes on a machine that has {memory}");
        let (len, mut free) = (len.max(1).next_multiple_of(rustix::param::page_size()), self.free.borrow_mut());
        let Some((&offset, &room)) = free.iter().find(|(_, room)| **room >= len as u64) else {
            bail!(NoMem, "`ulimit -f` leaves no room for {len} bytes of shared memory");
        };
        let mapping = self.file.map(offset, len)?;
        free.remove(&offset);
        free.extend((room > len as u64).then_some((offset + len as u64, room - len as u64)));
        Ok(Block { mapping, offset, owner: Some(self.clone()) })
    }

    /// Maps `len` bytes of another rank's block.
    pub fn view(&self, offset: u64, len: usize) -> Result<Block> {
        Ok(Block { mapping: self.file.map(offset, len.max(1))?, offset, owner: None })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let len = self.mapping.region().len();
        let Some(heap) = self.owner.as_ref().filter(|heap| heap.file.discard(self.offset, len)) else { return };
        let (mut free, end) = (heap.free.borrow_mut(), self.offset + len as u64);
        let end = end + free.remove(&end).unwrap_or(0);
        let before = free.range(..self.offset).next_back().filter(|(start, room)| *start + *room == self.offset);
        let start = before.map_or(self.offset, |(start, _)| *start);
        free.insert(start, end - start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_blocks_merge_and_come_back_zeroed() {
        let page = rustix::param::page_size();
        let heap = Heap::new(SharedFile::create(3 * page as u64).unwrap(), 0..3 * page as u64);
        let [a, b, c] = [(); 3].map(|()| heap.allocate(1).unwrap());
        b.mapping.region().write(&[7]);
        assert_eq!(heap.view(b.offset, 1).unwrap().mapping.region().to_vec(), [7]);
        assert!(heap.allocate(1).is_err());
        drop((a, c, b));
        assert_eq!(heap.allocate(3 * page).unwrap().mapping.region().to_vec(), vec![0; 3 * page]);
    }
}
