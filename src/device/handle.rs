//! One GPU as the library uses it: pinned memory for each direction, and the memory that it shares with its peers.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::arena::Arena;
use super::interface::{Driver, Gpu, IpcHandle, Shared, Way};
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::ForkSafeMutex;

/// The pinned memory for each direction.
const PINNED: usize = 8 << 20;
/// The GPU memory into which the node's other ranks write.
pub const SHARED: usize = 64 << 20;

/// A peer's shared memory, and where it is mapped here. `None` if the driver has refused that.
pub struct Mapping {
    gpu: &'static dyn Gpu,
    handle: IpcHandle,
    pub address: Option<usize>,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if let Some(address) = self.address {
            // SAFETY: each copy into it keeps the mapping.
            unsafe { self.gpu.close(address) };
        }
    }
}

pub struct Device {
    pub gpu: Box<dyn Gpu>,
    pinned: [Arena; 2],
    shared: OnceLock<Option<(Shared, Arena)>>,
    /// By peer and by its number for the GPU.
    mappings: ForkSafeMutex<FxHashMap<(Rank, usize), Arc<Mapping>>>,
}

impl Device {
    pub(super) fn open(driver: &'static dyn Driver, address: usize) -> Result<Self> {
        // All is pinned at once, since a driver may wait for the program's kernels when it pins memory.
        let gpu = driver.open(address, 2 * PINNED)?;
        let start = gpu.pinned().start().expose_provenance();
        let pinned = [start, start + PINNED].map(|start| Arena::new(start..start + PINNED));
        Ok(Self { gpu, pinned, shared: OnceLock::new(), mappings: ForkSafeMutex::default() })
    }

    pub fn pinned(&self, way: Way) -> &Arena {
        &self.pinned[way as usize]
    }

    /// It is allocated when it is first wanted. `None` if that has failed.
    pub fn shared(&self) -> Option<&(Shared, Arena)> {
        let with_arena = |shared: Shared| (shared, Arena::new(shared.start..shared.start + SHARED));
        self.shared.get_or_init(|| self.gpu.allocate_shared(SHARED).map(with_arena)).as_ref()
    }

    /// The shared memory of a peer's GPU. The driver is asked once for each handle.
    pub fn map(&'static self, peer: Rank, ordinal: usize, handle: IpcHandle) -> Arc<Mapping> {
        let (mut mappings, gpu) = (self.mappings.lock(), &*self.gpu);
        // Another handle means that the peer has reset that GPU, or uses another context there.
        let known = mappings.remove(&(peer, ordinal)).filter(|known| known.handle == handle);
        let mapping = known.unwrap_or_else(|| Arc::new(Mapping { gpu, handle, address: gpu.import(handle) }));
        mappings.insert((peer, ordinal), mapping.clone());
        mapping
    }
}
