//! Long messages between the GPUs of a node. The sender copies into a room in the receiver's GPU, and the receiver out of it.
//!
//! Only the library's own memory is ever mapped by a peer. So the program's may be of any kind, and is free when it frees it.

use std::rc::Rc;

use super::arena::Block;
use super::copy::DeviceCopy;
use super::find::device_of;
use super::handle::{Device, SHARED};
use super::interface::Shared;
use super::pipeline::PIECE;
use crate::bootstrap::Rank;
use crate::model::Buffer;

pub struct Room {
    device: &'static Device,
    shared: Shared,
    block: Block,
}

impl Room {
    /// Room for all of `buffer` or for a part. `None` if the way through the host is better, or the only one.
    pub fn new(buffer: &Buffer) -> Option<Rc<Self>> {
        buffer.device_address().filter(|_| buffer.len() > PIECE)?;
        let device = device_of(buffer);
        let (shared, arena) = device.shared()?;
        let lens = std::iter::successors(Some(buffer.len().min(SHARED / 2)), |len| Some(len.div_ceil(2)));
        let block = lens.take_while(|&len| len > PIECE).find_map(|len| arena.take(len))?;
        Some(Rc::new(Self { device, shared: *shared, block }))
    }

    pub fn capacity(&self) -> usize {
        self.block.len
    }

    /// What a sender needs for [`Self::fill`].
    pub fn key(&self) -> Vec<u8> {
        let words = [self.device.gpu.ordinal(), self.shared.start, self.block.start, self.block.len];
        [words.map(usize::to_ne_bytes).as_flattened(), &self.shared.handle].concat()
    }

    /// Starts to copy `from` into the room of `peer`, which is `None` for this rank. `None` if that is not possible.
    ///
    /// # Safety
    /// That rank has made `key`, and keeps the room for this copy.
    pub unsafe fn fill(peer: Option<Rank>, key: &[u8], from: Buffer<'static>) -> Option<DeviceCopy> {
        let (words, handle) = key.split_last_chunk()?;
        let [ordinal, shared, start, len] = <[_; 4]>::try_from(words.as_chunks().0).ok()?.map(usize::from_ne_bytes);
        let source = from.device_address().filter(|_| from.len() <= len)?;
        let device = device_of(&from);
        let mapping = peer.map(|peer| device.map(peer, ordinal, *handle));
        let target = match &mapping {
            Some(mapping) => mapping.address? + (start - shared),
            None => start,
        };
        // SAFETY: the caller's promise, and the copy keeps the mapping.
        Some(unsafe { DeviceCopy::between(device, (source, target), from, Some(Rc::new(mapping))) })
    }

    /// Starts to copy from the room to `into`, a part of the buffer that it was made for. Panics if that is longer.
    pub fn empty(self: &Rc<Self>, into: Buffer<'static>) -> DeviceCopy {
        let target = into.device_address().filter(|_| into.len() <= self.block.len).expect("it fits the room");
        // SAFETY: the copy keeps the room.
        unsafe { DeviceCopy::between(self.device, (self.block.start, target), into, Some(self.clone())) }
    }
}
