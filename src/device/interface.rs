//! What a kind of GPU offers. Addresses are those of the process's one address space.

use std::ops::Range;
use std::os::fd::OwnedFd;

use crate::error::Result;
use crate::os::Region;

/// `height` runs of `width` bytes in a GPU's memory, which start `pitch` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub start: usize,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
}

impl Rows {
    /// The widest pitch that every GPU takes.
    const PITCH: usize = i32::MAX as usize;

    pub fn one(start: usize, width: usize) -> Self {
        Self { start, width, height: 1, pitch: width }
    }

    pub fn bytes(self) -> usize {
        self.width * self.height
    }

    /// Adds the run of `len` bytes at `start`, if it goes on in the same way.
    pub fn extend(&mut self, start: usize, len: usize) -> bool {
        let step = start.wrapping_sub(self.start + (self.height - 1) * self.pitch);
        if self.height == 1 && step == self.width {
            *self = Self::one(self.start, self.width + len);
            return true;
        }
        let fits = len == self.width && (len..=Self::PITCH).contains(&step) && (self.height == 1 || step == self.pitch);
        if fits {
            self.height += 1;
            self.pitch = step;
        }
        fits
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    ToHost,
    ToDevice,
}

/// What another process needs in order to map an allocation.
pub type IpcHandle = [u8; 64];

/// GPU memory of the library's own, which other processes can map.
#[derive(Clone, Copy)]
pub struct Shared {
    pub start: usize,
    pub handle: IpcHandle,
}

/// A place in a queue of copies.
pub struct Event(pub usize);

/// A vendor's library, which the program has loaded.
pub trait Driver: Send + Sync {
    /// A number for the GPU, as the program has it open, whose memory holds `address`. `None` if the CPU's does.
    fn owner(&self, address: usize) -> Result<Option<u64>>;

    /// Prepares that GPU, with `pinned` bytes of pinned host memory.
    fn open(&'static self, address: usize, pinned: usize) -> Result<Box<dyn Gpu>>;
}

/// Any thread may call it. It has a queue for each way, and one for copies between GPU memory. Each is in order, and waits
/// for none of the program's. A failed copy ends the job.
pub trait Gpu: Send + Sync {
    /// The process's number for it.
    fn ordinal(&self) -> usize;

    /// The pinned host memory that [`Driver::open`] has allocated.
    fn pinned(&self) -> Region<'_>;

    /// Notes that the program's blocking copies to and from the allocation at `address` may not really have ended.
    fn note_program(&self, address: usize) -> Result<()>;

    /// Whether those that have been noted have ended. Nothing may touch the program's memory before.
    fn is_program_done(&self) -> bool;

    /// The addresses of the allocation at `address`, beyond which no copy may go. All if there is none.
    fn allocation(&self, address: usize) -> Range<usize>;

    /// Starts a copy between `rows` and the same bytes without gaps.
    ///
    /// # Safety
    /// Both stay valid until a later event of that queue has come.
    unsafe fn start(&self, way: Way, rows: Rows, host: Region);

    /// Starts a copy between two stretches of GPU memory.
    ///
    /// # Safety
    /// Both stay valid until a later event of that queue has come.
    unsafe fn start_between(&self, from: usize, to: usize, len: usize);

    /// An event that comes when the copies so far have ended: those of one way, or those between GPU memory.
    fn record(&self, queue: Option<Way>) -> Event;

    /// Returns the event unless it has come.
    fn poll(&self, event: Event) -> Option<Event>;

    fn wait(&self, event: Event);

    /// The memory is never freed. `None` if there is too little, or it cannot be shared.
    fn allocate_shared(&self, len: usize) -> Option<Shared>;

    /// Maps another process's allocation, and returns its address here.
    fn import(&self, handle: IpcHandle) -> Option<usize>;

    /// # Safety
    /// [`Self::import`] gave `address`, and no copy uses it any more.
    unsafe fn close(&self, address: usize);

    /// Whether a network's device can reach the memory at `address`.
    fn allows_rdma(&self, address: usize) -> bool;

    /// A dma-buf for whole pages of the CPU's size.
    fn dma_buf(&self, start: usize, len: usize) -> Option<OwnedFd>;
}

#[test]
fn runs_of_one_length_and_pitch_become_one_copy() {
    let mut rows = Rows::one(1000, 4);
    assert!(rows.extend(1004, 4) && rows.extend(1020, 8) && rows.extend(1040, 8));
    for (start, len) in [(1048, 8), (1060, 4), (1061, 8), (1000, 8)] {
        assert!(!rows.extend(start, len));
    }
    assert_eq!(rows, Rows { start: 1000, width: 8, height: 3, pitch: 20 });
    assert!([996, 1004, 1 << 32].iter().all(|&start| !Rows::one(1000, 8).extend(start, 8)));
}
