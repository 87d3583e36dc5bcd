//! The memory of `MPI_Alloc_mem`. It is shareable, so that a window made over it takes the direct path.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::error::Result;
use crate::os::{Region, Scratch};
use crate::transport::shm::{Block, Heap};

/// Each block is a mapping, of which a process may have some 65,000. Past this many, memory is private.
const MAX_BLOCKS: usize = 8192;
/// How many freed blocks are kept, and their bytes. Programs allocate buffers in loops, and new pages are slow.
const SPARE: (usize, usize) = (16, 64 << 20);

enum Memory {
    Shared(Rc<Block>),
    Private(#[expect(dead_code, reason = "only dropped")] Scratch),
}

#[derive(Default)]
pub struct Allocations {
    /// By the address that the user was given.
    live: BTreeMap<usize, Memory>,
    spare: Vec<Rc<Block>>,
}

fn capacity(block: &Block) -> usize {
    block.mapping.region().len()
}

impl Allocations {
    /// `alignment` is a power of two.
    pub fn allocate(&mut self, heap: &Rc<Heap>, len: usize, alignment: usize) -> Result<*mut u8> {
        let page = rustix::param::page_size();
        let padded = len.saturating_add(if alignment > page { alignment } else { 0 });
        let fits = |block: &Rc<Block>| (padded..=padded.saturating_mul(2).max(page)).contains(&capacity(block));
        let block = match self.spare.iter().rposition(fits) {
            Some(at) => Some(self.spare.remove(at)),
            None => (self.live.len() < MAX_BLOCKS).then(|| heap.allocate(padded).ok().map(Rc::new)).flatten(),
        };
        let (start, memory) = match block {
            Some(block) => (block.mapping.region().start(), Memory::Shared(block)),
            None => Scratch::new(len.saturating_add(alignment)).map(|it| (it.region().start(), Memory::Private(it)))?,
        };
        let start = start.wrapping_add(start.align_offset(alignment));
        self.live.insert(start.addr(), memory);
        Ok(start)
    }

    pub fn free(&mut self, start: *mut u8) -> Result<()> {
        match self.live.remove(&start.addr()) {
            None => bail!(Base, "{start:p} did not come from MPI_Alloc_mem, or has been freed"),
            Some(Memory::Shared(block)) if capacity(&block) <= SPARE.1 => self.spare.push(block),
            Some(_) => {}
        }
        while self.spare.len() > SPARE.0 || self.spare.iter().map(|block| capacity(block)).sum::<usize>() > SPARE.1 {
            self.spare.remove(0);
        }
        Ok(())
    }

    /// The shareable block that holds all of `memory`, and how far into it that starts.
    pub fn find(&self, memory: Region) -> Option<(Rc<Block>, usize)> {
        let (_, Memory::Shared(block)) = self.live.range(..=memory.start().addr()).next_back()? else { return None };
        let offset = memory.start().addr() - block.mapping.region().start().addr();
        (offset + memory.len() <= capacity(block)).then(|| (block.clone(), offset))
    }
}
