//! Buffers in a GPU's memory: finding out that they are, and what a network needs to know of them.

use std::os::fd::OwnedFd;

use rustc_hash::FxHashSet;

use super::find::{device_of, find, has_driver, is_possible};
use super::handle::Device;
use super::pipeline::Copying;
use crate::error::Result;
use crate::model::Buffer;
use crate::os::Region;

/// A driver reserves addresses in aligned blocks of at least this size, so one query covers a whole block.
const BLOCK: usize = 2 << 20;

impl Buffer<'_> {
    /// Finds out where the program's memory is. Copies of it will wait for the program's own blocking ones.
    #[inline(always)]
    pub fn located(self) -> Result<Self> {
        if is_possible() && !self.is_empty() { self.locate(true) } else { Ok(self) }
    }

    /// Finds out where a part of memory is that has been [`Self::located`] before.
    pub fn located_again(self) -> Result<Self> {
        if self.is_empty() { Ok(self) } else { self.locate(false) }
    }

    #[inline(never)]
    fn locate(self, is_new: bool) -> Result<Self> {
        let (first, mut is_alike) = (find(self.address_of(0))?, true);
        if first.is_none() && self.region().is_some() {
            return Ok(self);
        }
        let place = |device: Option<&Device>| device.map(std::ptr::from_ref);
        let mut compare = |address| is_alike &= find(address).is_ok_and(|other| place(other) == place(first));
        compare(self.address_of(self.len() - 1));
        if self.has_absolute_addresses() {
            self.places(0, self.len(), |address, _| compare(address));
        } else if self.may_span_allocations() && has_driver() {
            let (mut last, mut seen) = (self.address_of(0) / BLOCK, FxHashSet::default());
            self.places(0, self.len(), |address, _| {
                if address / BLOCK != last && seen.insert(address / BLOCK) {
                    compare(address);
                }
                last = address / BLOCK;
            });
        }
        ensure!(is_alike, Buffer, "only a part of the data is in the memory of one GPU: is the count too large?");
        let Some(device) = first else { return Ok(self) };
        if is_new {
            device.gpu.note_program(self.address_of(0))?;
        }
        Ok(self.on_device(copy_and_wait))
    }

    /// Where it starts, if it is in a GPU's memory and has no gaps.
    pub fn device_address(&self) -> Option<usize> {
        (self.is_on_device() && self.is_one_run() && !self.is_empty()).then(|| self.address_of(0))
    }

    /// Its addresses, if it is in a GPU's memory, has no gaps, and can be reached by a network's device.
    ///
    /// # Safety
    /// The CPU never touches the region, and only while the buffer lasts does anything.
    pub unsafe fn rdma_region(&self) -> Option<Region<'static>> {
        let (address, gpu) = (self.device_address()?, &device_of(self).gpu);
        if !gpu.allows_rdma(address) || !gpu.is_program_done() {
            return None;
        }
        // SAFETY: the caller's promise.
        Some(unsafe { Region::new(std::ptr::with_exposed_provenance_mut(address), self.len()) })
    }
}

fn copy_and_wait(into: &Buffer, from: &Buffer) {
    // SAFETY: the copy has ended when this returns.
    let (into, from) = unsafe { (into.clone().detach(), from.clone().detach()) };
    Copying::new(&into, &from).finish();
}

/// The number of the GPU whose memory `memory` is. `None` for the CPU's.
pub fn ordinal_at(memory: Region) -> Option<usize> {
    Some(find(memory.start().addr()).ok()??.gpu.ordinal())
}

/// GPU memory as the kernel hands it to other devices.
pub struct DmaBuf {
    pub descriptor: OwnedFd,
    /// Where the memory starts in it.
    pub offset: usize,
}

/// `None` unless `memory` is a GPU's, and its driver has dma-buf.
pub fn dma_buf(memory: Region) -> Option<DmaBuf> {
    let (range, page) = (memory.addresses(), rustix::param::page_size());
    let (device, offset) = (find(range.start).ok()??, range.start % page);
    let descriptor = device.gpu.dma_buf(range.start - offset, (offset + range.len()).next_multiple_of(page))?;
    Some(DmaBuf { descriptor, offset })
}
