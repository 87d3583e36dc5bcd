//! One GPU as the library uses it: pinned memory for each direction, and the memory that it shares with its peers.

use std::sync::OnceLock;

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
struct Mapping {
    handle: IpcHandle,
    address: Option<usize>,
}

pub struct Device {
    pub gpu: Box<dyn Gpu>,
    pinned: [Arena; 2],
    shared: OnceLock<Option<(Shared, Arena)>>,
    /// By peer and by its number for the GPU.
    mappings: ForkSafeMutex<FxHashMap<(Rank, usize), Mapping>>,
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

    /// Where the shared memory of a peer's GPU is here. The driver is asked once for each handle.
    pub fn map(&self, peer: Rank, ordinal: usize, handle: IpcHandle) -> Option<usize> {
        let mut mappings = self.mappings.lock();
        if let Some(known) = mappings.get(&(peer, ordinal)) {
            if known.handle == handle {
                return known.address;
            }
            if let Some(address) = known.address {
                // The peer has reset that GPU, or uses another context there.
                self.gpu.wait(self.gpu.record(None));
                // SAFETY: the copies into it have ended.
                unsafe { self.gpu.close(address) };
            }
        }
        let address = self.gpu.import(handle);
        mappings.insert((peer, ordinal), Mapping { handle, address });
        address
    }
}
