//! Buffers in a GPU's memory. They have no region, so all code above packs and unpacks them as it does those with gaps.

use super::Datatype;
use super::buffer::Buffer;
use crate::bootstrap::{self, Rank};
use crate::device::{self, Device, HALF, Pipe, Rows, Way};
use crate::error::Result;
use crate::model::Basic;
use crate::os::Region;

impl Buffer<'_> {
    /// Finds out where the program's memory is.
    #[inline(always)]
    pub fn located(self) -> Result<Self> {
        if device::is_possible() && !self.is_empty() { self.locate() } else { Ok(self) }
    }

    #[inline(never)]
    fn locate(self) -> Result<Self> {
        let (first, mut is_alike) = (device::find(self.address_of(0))?, true);
        if first.is_none() && self.region().is_some() {
            return Ok(self);
        }
        let place = |device: Option<&Device>| device.map(std::ptr::from_ref);
        let mut compare = |address| is_alike &= device::find(address).is_ok_and(|other| place(other) == place(first));
        compare(self.address_of(self.len() - 1));
        if self.start.is_null() {
            self.places(0, self.len(), |address, _| compare(address));
        }
        ensure!(is_alike, Buffer, "only a part of the data is in the memory of one GPU: is the count too large?");
        Ok(match first {
            None => self,
            Some(_) => {
                let datatype = self.datatype.or_else(|| Some(Datatype::basic(Basic::Byte).clone()));
                Self { datatype, skip: self.skip.on_device(), ..self }
            }
        })
    }

    fn address_of(&self, offset: usize) -> usize {
        let mut address = 0;
        self.places(offset, 1, |at, _| address = at);
        address
    }

    fn device(&self) -> &'static Device {
        let found = device::find(self.address_of(0)).ok().flatten();
        found.unwrap_or_else(|| bootstrap::abort(1, "GPU memory has been freed while MPI was using it"))
    }

    /// Gives the packed bytes `offset..offset + len` to `visit`, in as few copies as there can be.
    fn rows(&self, offset: usize, len: usize, visit: &mut dyn FnMut(Rows)) {
        let mut open = None::<Rows>;
        self.places(offset, len, |start, len| {
            if !open.as_mut().is_some_and(|rows| rows.extend(start, len)) {
                open.replace(Rows::one(start, len)).into_iter().for_each(&mut *visit);
            }
        });
        open.into_iter().for_each(visit);
    }

    /// Where it starts, if it is in a GPU's memory and has no gaps.
    pub fn device_address(&self) -> Option<usize> {
        (self.is_on_device() && self.is_one_run() && !self.is_empty()).then(|| self.address_of(0))
    }

    #[inline(never)]
    pub(super) fn transfer_with_device(&self, way: Way, offset: usize, packed: Region) {
        if !packed.is_empty() {
            // SAFETY: the buffer's maker vouched for its rows.
            unsafe { self.device().copy(way, packed, |visit| self.rows(offset, packed.len(), visit)) };
        }
    }

    /// As [`Self::copy_from`], where neither has a region.
    #[inline(never)]
    pub(super) fn copy_with_device(&self, source: &Buffer) {
        match (source.device_address(), self.part(0, source.len()).device_address()) {
            (Some(from), Some(to)) if from == to => {}
            // SAFETY: the buffers' makers vouched for both.
            (Some(from), Some(to)) => unsafe { self.device().copy_between(from, to, source.len()) },
            _ => {
                let mut stage = vec![0; HALF.min(source.len())];
                for offset in (0..source.len()).step_by(HALF) {
                    let stage = Region::of(&mut stage[..HALF.min(source.len() - offset)]);
                    source.pack(offset, stage);
                    self.unpack(offset, stage);
                }
            }
        }
    }

    /// What a process of this node needs for [`Self::redeem`], if it can read this buffer.
    pub fn ticket(&self, is_for_owner: bool) -> Option<Vec<u8>> {
        let address = self.device_address()?;
        self.device().ticket(address, self.len(), is_for_owner)
    }

    /// Fills it from the buffer whose ticket `peer` has sent. `None` if nothing was done.
    pub fn redeem(&self, peer: Rank, ticket: &[u8]) -> Option<()> {
        let address = self.device_address()?;
        // SAFETY: this buffer's maker vouched for it, and the peer keeps its own until it is told.
        unsafe { self.device().redeem(peer, ticket, address, self.len()) }
    }
}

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
        let pipe = (buffer.is_on_device() && offset < end).then(|| buffer.device().pipe())??;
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
        unsafe { self.pipe.turn(way, |visit| buffer.rows(piece.min(buffer.len()), len, visit)) };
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
