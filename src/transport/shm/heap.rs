//! Memory that any rank of the node can map: windows, and what `MPI_Alloc_mem` gives.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crate::error::Result;
use crate::os::{Mapping, Plain, Region, SharedFile};

/// The blocks within one chunk of this size share a mapping, since a process may have only about 65,000 mappings.
const CHUNK: u64 = 16 << 20;

/// How many blocks are kept for the next [`Heap::borrow`], and how many mappings for [`Heap::view_often`].
const SPARES: usize = 8;
const VIEWS: usize = 1024;

pub struct Heap {
    file: SharedFile,
    size: u64,
    /// The free ranges of this rank's share, as start and length. Adjacent ranges are merged.
    free: Mutex<BTreeMap<u64, u64>>,
    /// The mapped chunks, by file offset.
    chunks: Mutex<BTreeMap<u64, Weak<Mapping>>>,
    /// The blocks kept for [`Heap::borrow`]. Their `owner` is `None`, so that they do not keep the heap alive.
    spares: Mutex<Vec<Block>>,
    views: Mutex<BTreeMap<(u64, usize), Arc<Block>>>,
}

/// Zeroed pages, which go back to the kernel when the rank that allocated them drops its block.
pub struct Block {
    mapping: Arc<Mapping>,
    /// The block's offset in the mapping.
    start: usize,
    len: usize,
    /// What another rank of the node passes to [`Heap::view`].
    pub offset: u64,
    owner: Option<Arc<Heap>>,
    is_alias: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

impl Heap {
    pub fn new(file: SharedFile, share: Range<u64>) -> Arc<Self> {
        let free = Mutex::new([(share.start, share.end - share.start)].into());
        Arc::new(Self {
            size: file.size(),
            file,
            free,
            chunks: Mutex::default(),
            spares: Mutex::default(),
            views: Mutex::default(),
        })
    }

    pub fn allocate(self: &Arc<Self>, len: usize) -> Result<Block> {
        let system = rustix::system::sysinfo();
        let memory = (system.totalram + system.totalswap).saturating_mul(system.mem_unit.into());
        ensure!(len as u64 <= memory, NoMem, "cannot allocate {len} bytes on a machine that has {memory}");
        let (len, mut free) = (len.max(1).next_multiple_of(rustix::param::page_size()), lock(&self.free));
        let Some((&offset, &room)) = free.iter().find(|(_, room)| **room >= len as u64) else {
            bail!(NoMem, "`ulimit -f` leaves no room for {len} bytes of shared memory");
        };
        let mut block = self.view(offset, len)?;
        free.remove(&offset);
        if room > len as u64 {
            free.insert(offset + len as u64, room - len as u64);
        }
        block.owner = Some(self.clone());
        Ok(block)
    }

    /// Allocates a block that may be recycled, and so not zeroed. Its pages are then faulted in already, also for the
    /// ranks that have viewed it.
    pub fn borrow(self: &Arc<Self>, len: usize) -> Result<Block> {
        let (len, mut spares) = (len.next_multiple_of(rustix::param::page_size()), lock(&self.spares));
        let Some(at) = spares.iter().rposition(|block| block.len == len) else { return self.allocate(len) };
        let mut block = spares.remove(at);
        block.owner = Some(self.clone());
        Ok(block)
    }

    pub fn give_back(&self, mut block: Block) {
        let (mut spares, owner) = (lock(&self.spares), block.owner.take());
        if spares.len() == SPARES {
            spares.remove(0).owner = owner;
        }
        spares.push(block);
    }

    /// Maps `len` bytes of another rank's block, and caches the mapping.
    pub fn view_often(&self, offset: u64, len: usize) -> Result<Arc<Block>> {
        let mut views = lock(&self.views);
        if let Some(view) = views.get(&(offset, len)) {
            return Ok(view.clone());
        }
        if views.len() == VIEWS {
            views.clear();
        }
        Ok(views.entry((offset, len)).or_insert(Arc::new(self.view(offset, len)?)).clone())
    }

    /// Maps `len` bytes of another rank's block.
    pub fn view(&self, offset: u64, len: usize) -> Result<Block> {
        let chunk = offset - offset % CHUNK;
        let shared = (offset + len as u64 <= self.size.min(chunk + CHUNK)).then(|| self.chunk(chunk)).flatten();
        let (base, mapping) = match shared {
            Some(mapping) => (chunk, mapping),
            None => {
                let base = offset - offset % rustix::param::page_size() as u64;
                (base, Arc::new(self.file.map(base, (offset - base) as usize + len.max(1))?))
            }
        };
        Ok(Block { mapping, start: (offset - base) as usize, len, offset, owner: None, is_alias: false })
    }

    /// Maps the chunk at `offset`. `None` if `ulimit -v` leaves no room for it.
    fn chunk(&self, offset: u64) -> Option<Arc<Mapping>> {
        let mut chunks = lock(&self.chunks);
        chunks.get(&offset).and_then(Weak::upgrade).or_else(|| {
            let mapping = Arc::new(self.file.map(offset, CHUNK.min(self.size - offset) as usize).ok()?);
            chunks.insert(offset, Arc::downgrade(&mapping));
            Some(mapping)
        })
    }

    pub fn file(&self) -> &SharedFile {
        &self.file
    }
}

impl Block {
    /// Another view of the same bytes.
    pub fn alias(&self) -> Self {
        Self { mapping: self.mapping.clone(), owner: None, is_alias: true, ..*self }
    }

    #[inline(always)]
    pub fn region(&self) -> Region<'_> {
        self.mapping.region().part(self.start, self.len)
    }

    /// `count` values of type `T` at `offset` in the block. See [`Mapping::view`].
    #[inline(always)]
    pub fn view<T: Plain>(&self, offset: usize, count: usize) -> &[T] {
        self.mapping.view(self.start + offset, count)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let len = self.len;
        // Other pages will take the place of these, and a NIC's cache of registrations must hear of it.
        if !self.is_alias {
            self.mapping.unload(self.start, len);
        }
        let Some(heap) = self.owner.as_ref().filter(|heap| heap.file.discard(self.offset, len)) else { return };
        let (mut free, end) = (lock(&heap.free), self.offset + len as u64);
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
    fn borrowed_blocks_are_kept_up_to_a_limit() {
        let size = 2 * SPARES * rustix::param::page_size();
        let heap = Heap::new(SharedFile::create(size as u64).unwrap(), 0..size as u64);
        let blocks: Vec<_> = (0..2 * SPARES).map(|_| heap.borrow(1).unwrap()).collect();
        let view = heap.view_often(blocks[2 * SPARES - 1].offset, 1).unwrap();
        view.region().write(&[7]);
        assert!(Arc::ptr_eq(&view, &heap.view_often(view.offset, 1).unwrap()));
        blocks.into_iter().for_each(|block| heap.give_back(block));
        assert!(heap.allocate(size / 2).is_ok() && heap.allocate(size / 2 + 1).is_err());
        assert_eq!(heap.borrow(1).unwrap().region().to_vec()[0], 7);
    }

    #[test]
    fn freed_blocks_merge_and_come_back_zeroed() {
        let page = rustix::param::page_size();
        let heap = Heap::new(SharedFile::create(3 * page as u64).unwrap(), 0..3 * page as u64);
        let [a, b, c] = [(); 3].map(|()| heap.allocate(1).unwrap());
        b.region().write(&[7]);
        assert_eq!(heap.view(b.offset, 1).unwrap().region().to_vec(), [7]);
        assert!(heap.allocate(1).is_err());
        drop((a, c, b));
        assert_eq!(heap.allocate(3 * page).unwrap().region().to_vec(), vec![0; 3 * page]);
    }
}
