//! Buffers in a GPU's memory: finding out that they are, and the copies that [`Buffer`] asks for.

use rustc_hash::FxHashSet;

use super::find::{find, has_driver, is_possible};
use super::handle::{Device, HALF};
use super::interface::{Rows, Way};
use crate::bootstrap::{self, Rank};
use crate::error::Result;
use crate::model::{Buffer, DeviceCopies};
use crate::os::Region;

/// A driver reserves addresses in aligned blocks of at least this size, so one query covers a whole block.
const BLOCK: usize = 2 << 20;

impl Buffer<'_> {
    /// Finds out where the program's memory is.
    #[inline(always)]
    pub fn located(self) -> Result<Self> {
        if is_possible() && !self.is_empty() { self.locate() } else { Ok(self) }
    }

    #[inline(never)]
    fn locate(self) -> Result<Self> {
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
        Ok(if first.is_some() { self.on_device(&Copies) } else { self })
    }

    /// Where it starts, if it is in a GPU's memory and has no gaps.
    pub fn device_address(&self) -> Option<usize> {
        (self.is_on_device() && self.is_one_run() && !self.is_empty()).then(|| self.address_of(0))
    }

    /// The handle that a process of this node needs for [`Self::copy_from_ipc`], if this buffer can be shared.
    pub fn ipc_handle(&self, is_for_owner: bool) -> Option<Vec<u8>> {
        let address = self.device_address()?;
        device_of(self).ipc_handle(address, self.len(), is_for_owner)
    }

    /// Fills this buffer from the one whose IPC handle `peer` has sent. `None` if nothing was done.
    ///
    /// # Safety
    /// `peer` made the handle for this rank, of a buffer that is at least as long and still in use.
    pub unsafe fn copy_from_ipc(&self, peer: Rank, ipc_handle: &[u8]) -> Option<()> {
        let address = self.device_address()?;
        // SAFETY: this buffer's maker vouched for it, and the caller for the other.
        unsafe { device_of(self).copy_from_ipc(peer, ipc_handle, address, self.len()) }
    }
}

/// The GPU of a buffer that is on one, and not empty.
pub(super) fn device_of(buffer: &Buffer) -> &'static Device {
    let found = find(buffer.address_of(0)).ok().flatten();
    found.unwrap_or_else(|| bootstrap::abort(1, "GPU memory has been freed while MPI was using it"))
}

/// Gives the packed bytes `offset..offset + len` to `visit`, in as few copies as there can be.
pub(super) fn rows(buffer: &Buffer, offset: usize, len: usize, visit: &mut dyn FnMut(Rows)) {
    let mut open = None::<Rows>;
    buffer.places(offset, len, |start, len| {
        if !open.as_mut().is_some_and(|rows| rows.extend(start, len))
            && let Some(full) = open.replace(Rows::one(start, len))
        {
            visit(full);
        }
    });
    if let Some(last) = open {
        visit(last);
    }
}

struct Copies;

impl Copies {
    fn transfer(way: Way, buffer: &Buffer, offset: usize, packed: Region) {
        if !packed.is_empty() {
            // SAFETY: the buffer's maker vouched for its rows.
            unsafe { device_of(buffer).copy(way, packed, |visit| rows(buffer, offset, packed.len(), visit)) };
        }
    }
}

impl DeviceCopies for Copies {
    fn pack(&self, buffer: &Buffer, offset: usize, into: Region) {
        Self::transfer(Way::ToHost, buffer, offset, into);
    }

    fn unpack(&self, buffer: &Buffer, offset: usize, from: Region) {
        Self::transfer(Way::ToDevice, buffer, offset, from);
    }

    fn copy(&self, into: &Buffer, source: &Buffer) {
        match (source.device_address(), into.part(0, source.len()).device_address()) {
            (Some(from), Some(to)) if from == to => {}
            // SAFETY: the buffers' makers vouched for both.
            (Some(from), Some(to)) => unsafe { device_of(into).copy_between(from, to, source.len()) },
            _ => {
                let mut stage = vec![0; HALF.min(source.len())];
                for offset in (0..source.len()).step_by(HALF) {
                    let stage = Region::of(&mut stage[..HALF.min(source.len() - offset)]);
                    source.pack(offset, stage);
                    into.unpack(offset, stage);
                }
            }
        }
    }
}
