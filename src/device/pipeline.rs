//! Transfers to and from a GPU, in pieces through pinned memory. The CPU works on one piece while the GPU copies another.

use std::any::Any;
use std::collections::VecDeque;
use std::rc::Rc;

use super::copy::{DeviceCopy, Stage};
use super::find::device_of;
use super::handle::Device;
use super::interface::Way;
use crate::model::Buffer;
use crate::os::Region;

/// The most bytes in one copy.
pub const PIECE: usize = 512 << 10;
/// The pieces that one transfer has in pinned memory.
const DEPTH: usize = 2;

/// Brings a buffer's bytes to the CPU, in order.
pub struct Reader {
    device: &'static Device,
    buffer: Buffer<'static>,
    piece: usize,
    /// The offset of the first of `pieces`.
    first: usize,
    pieces: VecDeque<DeviceCopy>,
}

impl Reader {
    /// Starts on `buffer`, which is on a GPU and not empty. Its pieces are multiples of `unit`.
    pub fn new(buffer: Buffer<'static>, unit: usize) -> Self {
        let (device, piece) = (device_of(&buffer), PIECE - PIECE % unit);
        let mut reader = Self { device, buffer, piece, first: 0, pieces: VecDeque::new() };
        reader.read_ahead(false);
        reader
    }

    /// Starts the next pieces for which there is pinned memory. With `insists`, the first is started in any case.
    fn read_ahead(&mut self, insists: bool) {
        while self.pieces.len() < DEPTH {
            let offset = self.first + self.pieces.len() * self.piece;
            let len = self.piece.min(self.buffer.len().saturating_sub(offset));
            let stage = match len {
                0 => None,
                _ if insists && self.pieces.is_empty() => Some(Stage::any(self.device, Way::ToHost, len)),
                _ => Stage::pinned(self.device, Way::ToHost, len),
            };
            let Some(stage) = stage else { return };
            self.pieces.push_back(DeviceCopy::staged(self.device, Way::ToHost, self.buffer.part(offset, len), stage));
        }
    }

    /// Some of the bytes from `offset` on, if they have come. `offset` never goes back, nor beyond those given last.
    pub fn read(&mut self, offset: usize) -> Option<Region<'_>> {
        if offset == self.first + self.piece {
            self.pieces.pop_front();
            self.first = offset;
        }
        self.read_ahead(true);
        Some(self.pieces[0].bytes()?.after(offset - self.first))
    }
}

/// Gathers the bytes for a buffer on a GPU, which come in order, and starts a copy for each piece.
#[derive(Default)]
pub struct Writer(Option<Box<OpenPiece>>);

struct OpenPiece {
    device: &'static Device,
    stage: Stage,
    offset: usize,
}

impl Writer {
    /// Takes `bytes` for `offset` of `into`, which is to be filled up to its end. `started` gets the copies.
    pub fn write(
        &mut self,
        into: &Buffer<'static>,
        mut offset: usize,
        bytes: &Buffer,
        mut started: impl FnMut(DeviceCopy),
    ) {
        let end = offset + bytes.len();
        while offset < end {
            let open = self.0.take().unwrap_or_else(|| {
                let device = device_of(into);
                let stage = Stage::any(device, Way::ToDevice, PIECE.min(into.len() - offset));
                Box::new(OpenPiece { device, stage, offset })
            });
            let room = open.stage.region().after(offset - open.offset);
            let len = room.len().min(end - offset);
            Buffer::from(room).copy_from(&bytes.part(bytes.len() - (end - offset), len));
            offset += len;
            if len < room.len() {
                self.0 = Some(open);
                return;
            }
            let piece = into.part(open.offset, offset - open.offset);
            started(DeviceCopy::staged(open.device, Way::ToDevice, piece, open.stage));
        }
    }
}

/// A copy between two buffers, of which at least one is on a GPU.
pub struct Copying {
    into: Buffer<'static>,
    from: Buffer<'static>,
    /// The bytes that have been taken from `from`.
    taken: usize,
    reader: Option<Reader>,
    writer: Writer,
    stores: VecDeque<DeviceCopy>,
    _owner: Option<Rc<dyn Any>>,
}

impl From<DeviceCopy> for Copying {
    fn from(copy: DeviceCopy) -> Self {
        Self { stores: [copy].into(), ..Self::unstarted(Buffer::EMPTY, Buffer::EMPTY) }
    }
}

impl Copying {
    fn unstarted(into: Buffer<'static>, from: Buffer<'static>) -> Self {
        Self { into, from, taken: 0, reader: None, writer: Writer::default(), stores: VecDeque::new(), _owner: None }
    }

    /// Starts to copy all of `from` to the first packed bytes of `into`. Panics if it does not fit.
    pub fn new(into: &Buffer<'static>, from: &Buffer<'static>) -> Self {
        let (into, mut from) = (into.part(0, from.len()), from.clone());
        match from.device_address().zip(into.device_address()) {
            Some((source, target)) if source == target => from = Buffer::EMPTY,
            // SAFETY: the other memory is that of `from`, for which its maker has vouched.
            Some(ends) => return unsafe { DeviceCopy::between(device_of(&into), ends, into, None) }.into(),
            None => {}
        }
        let reader = (from.is_on_device() && !from.is_empty()).then(|| Reader::new(from.clone(), 1));
        let mut copying = Self { reader, ..Self::unstarted(into, from) };
        copying.advance();
        copying
    }

    /// Keeps `owner`, which has the CPU's memory at one end, for as long as it lasts.
    pub fn keeping(self, owner: Rc<dyn Any>) -> Self {
        Self { _owner: Some(owner), ..self }
    }

    /// Does the next piece, if that needs no waiting. True if anything has moved.
    pub fn advance(&mut self) -> bool {
        let has_stored = self.stores.front_mut().is_some_and(DeviceCopy::has_ended);
        if has_stored {
            self.stores.pop_front();
        }
        if self.taken == self.from.len() || self.stores.len() >= DEPTH {
            return has_stored;
        }
        let bytes = match self.reader.as_mut().map(|reader| reader.read(self.taken)) {
            Some(Some(bytes)) => bytes.into(),
            Some(None) => return has_stored,
            None => self.from.part(self.taken, PIECE.min(self.from.len() - self.taken)),
        };
        if self.into.is_on_device() {
            self.writer.write(&self.into, self.taken, &bytes, |copy| self.stores.push_back(copy));
        } else {
            self.into.part(self.taken, bytes.len()).copy_from(&bytes);
        }
        self.taken += bytes.len();
        true
    }

    pub fn has_ended(&self) -> bool {
        self.taken == self.from.len() && self.stores.is_empty()
    }

    /// Blocks until it has ended.
    pub fn finish(mut self) {
        while !self.has_ended() {
            if !self.advance() {
                let load = self.reader.as_mut().and_then(|reader| reader.pieces.front_mut());
                self.stores.front_mut().or(load).expect("something is in flight").wait();
            }
        }
    }
}
