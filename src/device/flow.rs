//! Long transfers to and from a GPU, in pieces that overlap with the network's work.

use super::buffer::{device_of, rows};
use super::handle::{HALF, Pipe};
use super::interface::Way;
use crate::model::Buffer;
use crate::os::Region;

/// The bytes of a buffer on a GPU, which pass through pinned memory in order. A piece moves while the CPU is at another.
pub struct Flow {
    pipe: Pipe,
    buffer: Buffer<'static>,
    /// The packed offset of the piece in the CPU's half.
    piece: usize,
}

impl Flow {
    /// For the bytes from `offset` on. `None` if the buffer is not on a GPU, or that has no pipe to spare.
    #[inline]
    pub fn new(buffer: &Buffer<'static>, way: Way, offset: usize, end: usize) -> Option<Box<Self>> {
        let pipe = (buffer.is_on_device() && offset < end).then(|| device_of(buffer).pipe())??;
        let mut flow = Box::new(Self { pipe, buffer: buffer.part(0, end), piece: offset });
        if way == Way::ToHost {
            [offset, offset + HALF].into_iter().for_each(|piece| flow.turn(way, piece));
        }
        Some(flow)
    }

    fn len_of(&self, piece: usize) -> usize {
        HALF.min(self.buffer.len().saturating_sub(piece))
    }

    fn turn(&mut self, way: Way, piece: usize) {
        let (len, buffer) = (self.len_of(piece), &self.buffer);
        // SAFETY: the buffer's maker vouched for its rows while it is in use, and the pipe goes with it.
        unsafe { self.pipe.turn(way, |visit| rows(buffer, piece.min(buffer.len()), len, visit)) };
    }

    /// Some of the bytes from `offset` on, which never goes back, nor beyond those that were given last.
    pub fn read(&mut self, offset: usize) -> Region<'_> {
        if offset == self.piece + HALF {
            self.piece = offset;
            self.turn(Way::ToHost, offset + HALF);
        }
        self.pipe.half().part(0, self.len_of(self.piece)).after(offset - self.piece)
    }

    /// Takes the bytes that follow the last. Once all have come, they are in the buffer when the flow is dropped.
    pub fn write(&mut self, mut offset: usize, mut bytes: Region) {
        while !bytes.is_empty() {
            let room = self.pipe.half().part(0, self.len_of(self.piece)).after(offset - self.piece);
            let (len, fills) = (room.len().min(bytes.len()), bytes.len() >= room.len());
            room.fetch_from(bytes.take(len));
            offset += len;
            if fills {
                self.turn(Way::ToDevice, self.piece);
                self.piece = offset;
            }
        }
    }
}
