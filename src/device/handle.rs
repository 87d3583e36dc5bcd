//! One GPU as the library uses it: a queue for copies that are waited for, pipes for long ones, and peers' memory.

use std::sync::{Mutex, PoisonError};

use super::interface::{Allocation, Driver, Gpu, Rows, Way};
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::Region;

/// The bytes of each half of a pipe.
pub const HALF: usize = 512 << 10;
const PIPES: usize = 8;
/// The queue that belongs to no pipe.
const DIRECT: usize = 2 * PIPES;

/// A peer's allocation, and where it is mapped here.
struct Mapped {
    peer: Rank,
    allocation: Allocation,
    at: usize,
}

pub struct Device {
    gpu: Box<dyn Gpu>,
    free_pipes: Mutex<Vec<usize>>,
    /// The last used at the end, and how many stay.
    mapped: Mutex<Vec<Mapped>>,
    kept: usize,
}

impl Device {
    pub(super) fn open(driver: &'static dyn Driver, address: usize, kept: usize) -> Result<Self> {
        // All pipes' memory is pinned at once, since a driver may wait for the program's kernels when it pins memory.
        let gpu = driver.open(address, DIRECT + 1, 2 * PIPES * HALF)?;
        Ok(Self { gpu, free_pipes: Vec::from_iter(0..PIPES).into(), mapped: Mutex::default(), kept })
    }

    /// Copies between `host` and each of the rows that `list` gives, in turn.
    ///
    /// # Safety
    /// The rows are valid memory of this GPU.
    pub unsafe fn copy(&self, way: Way, host: Region, list: impl FnOnce(&mut dyn FnMut(Rows))) {
        // SAFETY: the caller's promise, and the queue is finished here.
        unsafe { self.start(DIRECT, way, host, list) };
        self.gpu.finish(DIRECT);
    }

    unsafe fn start(&self, queue: usize, way: Way, mut host: Region, list: impl FnOnce(&mut dyn FnMut(Rows))) {
        // SAFETY: the caller finishes the queue while both are valid.
        list(&mut |rows| unsafe { self.gpu.start(queue, way, rows, host.take(rows.bytes())) });
    }

    /// # Safety
    /// Both stretches are valid GPU memory.
    pub unsafe fn copy_between(&self, from: usize, to: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.gpu.start_between(DIRECT, from, to, len) };
        self.gpu.finish(DIRECT);
    }

    /// `None` while all are in use.
    pub fn pipe(&'static self) -> Option<Pipe> {
        let number = self.free_pipes.lock().unwrap_or_else(PoisonError::into_inner).pop()?;
        Some(Pipe { device: self, queue: 2 * number })
    }

    /// The IPC handle that lets a process of this node read the `len` bytes at `address`. For the owner itself, it is
    /// only the address.
    pub fn ipc_handle(&self, address: usize, len: usize, is_for_owner: bool) -> Option<Vec<u8>> {
        let mut ipc_handle = address.to_ne_bytes().to_vec();
        if !is_for_owner {
            let whole = self.gpu.export(address).filter(|whole| address + len <= whole.start + whole.len)?;
            ipc_handle.extend([whole.id as usize, whole.start, whole.len].map(usize::to_ne_bytes).as_flattened());
            ipc_handle.extend(whole.handle);
        }
        Some(ipc_handle)
    }

    /// Copies `len` bytes to `to`, from the memory that `peer`'s IPC handle names. `None`, with nothing copied, if that
    /// cannot be mapped.
    ///
    /// # Safety
    /// Both stretches are valid GPU memory.
    pub unsafe fn copy_from_ipc(&self, peer: Rank, ipc_handle: &[u8], to: usize, len: usize) -> Option<()> {
        let word = |index: usize| ipc_handle.as_chunks().0.get(index).copied().map(usize::from_ne_bytes);
        let address = word(0)?;
        if word(1).is_none() {
            // SAFETY: the caller's promise.
            unsafe { self.copy_between(address, to, len) };
            return Some(());
        }
        let handle = ipc_handle.get(32..)?.try_into().ok()?;
        let wanted = Allocation { id: word(1)? as u64, start: word(2)?, len: word(3)?, handle };
        let mut mapped = self.mapped.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: copies from it are made under the lock, and waited for.
        let close = |old: Mapped| unsafe { self.gpu.close(old.at) };
        // What overlaps it has been freed since.
        let overlaps = |old: &Allocation| old.start < wanted.start + wanted.len && wanted.start < old.start + old.len;
        mapped
            .extract_if(.., |it| it.peer == peer && it.allocation.id != wanted.id && overlaps(&it.allocation))
            .for_each(close);
        let known = mapped.iter().position(|it| it.peer == peer && it.allocation.id == wanted.id);
        let at = known.map(|index| mapped.remove(index).at).or_else(|| self.gpu.import(&wanted))?;
        // SAFETY: the caller's promise, and the allocation is mapped at `at`.
        unsafe { self.copy_between(at + (address - wanted.start), to, len) };
        mapped.push(Mapped { peer, allocation: wanted, at });
        let excess = mapped.len().saturating_sub(self.kept);
        mapped.drain(..excess).for_each(close);
        Some(())
    }
}

/// Two pieces of pinned memory, each with a queue. The CPU works on one while the GPU works on the other.
pub struct Pipe {
    device: &'static Device,
    /// The queue of the half that the CPU is working on.
    queue: usize,
}

impl Pipe {
    /// The CPU's half, until the next turn.
    pub fn half(&self) -> Region<'_> {
        self.device.gpu.pinned().part(self.queue * HALF, HALF)
    }

    /// Gives that half to the GPU for a copy as [`Device::copy`] makes it, and waits for the other.
    ///
    /// # Safety
    /// The rows are memory of this GPU, and stay valid until the next turn or the drop.
    pub unsafe fn turn(&mut self, way: Way, list: impl FnOnce(&mut dyn FnMut(Rows))) {
        // SAFETY: the caller's promise.
        unsafe { self.device.start(self.queue, way, self.half(), list) };
        self.queue ^= 1;
        self.device.gpu.finish(self.queue);
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.device.gpu.finish(self.queue ^ 1);
        self.device.free_pipes.lock().unwrap_or_else(PoisonError::into_inner).push(self.queue / 2);
    }
}
