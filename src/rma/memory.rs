//! The memory of `MPI_Alloc_mem`. It is shareable, so that a window made over it takes the direct path.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pieces::{self, Pieces};
use crate::error::{Error, Result};
use crate::os::{self, Lease, Region, Scratch, Snapshot};
use crate::transport::shm::{Block, Heap};

/// Each block is a mapping, of which a process may have some 65,000. Past this many, memory is private.
const MAX_BLOCKS: usize = 8192;
/// How many freed blocks are kept for reuse. Programs allocate buffers in loops, and new pages are slow.
const MAX_SPARE_BLOCKS: usize = 16;
/// The most bytes that the freed blocks kept for reuse may have in all.
const MAX_SPARE_BYTES: usize = 64 << 20;

enum Memory {
    Shared(Arc<Block>),
    Private(#[expect(dead_code, reason = "only dropped")] Scratch),
    /// A forked child's copy of a shared block.
    Inherited,
}

#[derive(Default)]
pub struct Allocations {
    /// The live allocations, by the address that the user was given.
    live: BTreeMap<usize, Memory>,
    /// For each of them, so that a network keeps its registration.
    leases: BTreeMap<usize, Lease>,
    spare: Vec<Arc<Block>>,
    /// The blocks that are cut into pieces, and for each size class the ones that have a free piece.
    cut: BTreeMap<usize, Pieces>,
    open: [Vec<*mut u8>; pieces::CLASSES],
    /// Whether this is a forked child, whose parent owns the heap.
    forked: bool,
}

// SAFETY: the addresses are only handed to the program.
unsafe impl Send for Allocations {}

fn capacity(block: &Block) -> usize {
    block.region().len()
}

fn unknown(start: *mut u8) -> Error {
    error!(Base, "{start:p} did not come from MPI_Alloc_mem, or has been freed")
}

impl Allocations {
    /// `alignment` is a power of two.
    pub fn allocate(&mut self, heap: &Arc<Heap>, len: usize, alignment: usize) -> Result<*mut u8> {
        let Some(class) = pieces::class_of(len, alignment) else { return self.allocate_whole(heap, len, alignment) };
        if self.open[class].is_empty() {
            let start = self.allocate_whole(heap, pieces::WHOLE, pieces::ALIGNMENT)?;
            self.cut.insert(start.addr(), Pieces::new(class));
            self.open[class].push(start);
        }
        let start = *self.open[class].last().expect("one has room");
        let pieces = self.cut.get_mut(&start.addr()).expect("it is cut");
        let offset = pieces.take();
        self.open[class].pop_if(|_| pieces.is_full());
        Ok(start.wrapping_add(offset))
    }

    pub fn free(&mut self, start: *mut u8) -> Result<()> {
        let within = self.cut.range_mut(..=start.addr()).next_back();
        let Some((&first, pieces)) = within.filter(|(first, _)| start.addr() - **first < pieces::WHOLE) else {
            return self.free_whole(start);
        };
        let (was_full, whole, open) = (pieces.is_full(), start.with_addr(first), &mut self.open[pieces.class]);
        if !pieces.give_back(start.addr() - first) {
            return Err(unknown(start));
        }
        if was_full {
            open.push(whole);
        }
        if pieces.is_unused() && open.len() > 1 {
            open.retain(|&other| other != whole);
            self.cut.remove(&first);
            return self.free_whole(whole);
        }
        Ok(())
    }

    fn allocate_whole(&mut self, heap: &Arc<Heap>, len: usize, alignment: usize) -> Result<*mut u8> {
        let page = rustix::param::page_size();
        let padded = len.saturating_add(if alignment > page { alignment } else { 0 });
        let fits = |block: &Arc<Block>| (padded..=padded.saturating_mul(2).max(page)).contains(&capacity(block));
        let block = match self.spare.iter().rposition(fits) {
            Some(at) => Some(self.spare.remove(at)),
            None => (self.live.len() < MAX_BLOCKS && !self.forked)
                .then(|| heap.allocate(padded).ok().map(Arc::new))
                .flatten(),
        };
        let (start, memory) = match block {
            Some(block) => (block.region().start(), Memory::Shared(block)),
            None => {
                let memory = Some(Scratch::new(len.saturating_add(alignment))?).filter(|_| os::has_memory());
                let memory =
                    memory.ok_or_else(|| error!(NoMem, "{len} more bytes would leave the process no memory"))?;
                (memory.region().start(), Memory::Private(memory))
            }
        };
        let start = start.wrapping_add(start.align_offset(alignment));
        self.live.insert(start.addr(), memory);
        self.leases.insert(start.addr(), Lease::new(start.addr()..start.addr() + len));
        Ok(start)
    }

    fn free_whole(&mut self, start: *mut u8) -> Result<()> {
        self.leases.remove(&start.addr());
        match self.live.remove(&start.addr()) {
            None => return Err(unknown(start)),
            Some(Memory::Shared(block)) if capacity(&block) <= MAX_SPARE_BYTES => self.spare.push(block),
            Some(_) => {}
        }
        while self.spare.len() > MAX_SPARE_BLOCKS
            || self.spare.iter().map(|block| capacity(block)).sum::<usize>() > MAX_SPARE_BYTES
        {
            self.spare.remove(0);
        }
        Ok(())
    }

    /// Call it before a fork, and in the child pass the result to [`Self::make_private`].
    pub fn snapshots(&self, heap: &Heap) -> Vec<Snapshot> {
        let take = |memory: &Memory| match memory {
            // SAFETY: a block is whole pages of the heap's file, and none is freed between the handlers of one fork.
            Memory::Shared(block) => Some(unsafe { Snapshot::take(heap.file(), block.offset, block.region()) }),
            _ => None,
        };
        self.live.values().filter_map(take).collect()
    }

    pub fn make_private(&mut self, heap: &Heap, snapshots: Vec<Snapshot>) {
        snapshots.into_iter().for_each(|snapshot| snapshot.install(heap.file()));
        // Dropping a block would discard the parent's pages.
        for memory in self.live.values_mut().filter(|memory| matches!(memory, Memory::Shared(_))) {
            std::mem::forget(std::mem::replace(memory, Memory::Inherited));
        }
        std::mem::forget(std::mem::take(&mut self.spare));
        self.forked = true;
    }

    /// The shareable block that holds all of `memory`, and how far into it that starts.
    pub fn find(&self, memory: Region) -> Option<(Arc<Block>, usize)> {
        let (_, Memory::Shared(block)) = self.live.range(..=memory.start().addr()).next_back()? else { return None };
        let offset = memory.start().addr() - block.region().start().addr();
        (offset + memory.len() <= capacity(block)).then(|| (block.clone(), offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::SharedFile;

    #[test]
    fn small_blocks_are_apart_aligned_shareable_and_freed_once() {
        let (heap, mut all) = (Heap::new(SharedFile::create(1 << 30).unwrap(), 0..1 << 30), Allocations::default());
        let requests = (0..3000).map(|at| (at * 37 % 40_000, 1 << (at % 14)));
        let mut blocks: Vec<_> =
            requests.map(|(len, align)| (all.allocate(&heap, len, align).unwrap(), len, align)).collect();
        blocks.sort();
        assert!(blocks.windows(2).all(|pair| pair[0].0.addr() + pair[0].1.max(1) <= pair[1].0.addr()));
        for (start, len, alignment) in blocks {
            // SAFETY: it has just been allocated.
            assert!(start.addr().is_multiple_of(alignment) && all.find(unsafe { Region::new(start, len) }).is_some());
            assert_eq!([start.wrapping_add(8), start, start].map(|it| all.free(it).is_ok()), [false, true, false]);
        }
        assert!(all.live.len() <= pieces::CLASSES);
    }
}
