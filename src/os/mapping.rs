//! Memory that the ranks of a node share. It has no name, so it goes when they do.

use std::os::fd::OwnedFd;

use rustix::fs::{self, FallocateFlags, MemfdFlags};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::Region;
use super::reserve::has_memory;
use crate::error::{Context, Result};

/// Plain data: a type that may lie in shared memory.
///
/// # Safety
/// All zeros and whatever a peer stores are valid values, and every byte is inside an atomic or an `UnsafeCell`.
pub unsafe trait Plain {}

// SAFETY: an atomic integer.
unsafe impl Plain for std::sync::atomic::AtomicU64 {}

/// A sparse file in memory. Only the pages that are touched cost anything.
pub struct SharedFile(pub OwnedFd);

impl SharedFile {
    pub fn create(len: u64) -> Result<Self> {
        let file = fs::memfd_create("underway", MemfdFlags::CLOEXEC).context("cannot create shared memory")?;
        // A longer file would raise SIGXFSZ.
        let len = len.min(getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX));
        fs::ftruncate(&file, len).context("cannot size shared memory")?;
        Ok(Self(file))
    }

    pub fn duplicate(&self) -> Result<Self> {
        Ok(Self(self.0.try_clone().context("cannot keep shared memory open")?))
    }

    pub fn size(&self) -> u64 {
        fs::fstat(&self.0).map_or(0, |status| status.st_size as u64)
    }

    /// `offset` is a multiple of the page size, and `len` is not 0.
    pub fn map(&self, offset: u64, len: usize) -> Result<Mapping> {
        ensure!(
            offset + len as u64 <= self.size(),
            NoMem,
            "`ulimit -f` leaves no room for {len} bytes of shared memory"
        );
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks the address, and the memory stays mapped until the `Mapping` is dropped.
        let mapping = unsafe { mm::mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, &self.0, offset) }
            // SAFETY: as above.
            .map(|start| Mapping(unsafe { Region::new(start.cast(), len) }));
        // It must not take the last of the address space.
        let mapping = mapping.and_then(|mapping| if has_memory() { Ok(mapping) } else { Err(Errno::NOMEM) });
        mapping.map_err(|cause| {
            error!(NoMem, "cannot map {len} bytes of shared memory (`ulimit -v`, vm.max_map_count): {cause}")
        })
    }

    /// Gives the pages back. They read as zeros afterwards.
    pub fn discard(&self, offset: u64, len: usize) -> bool {
        fs::fallocate(&self.0, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, len as u64).is_ok()
    }
}

/// A mapped part of a [`SharedFile`]. Dropping it unmaps the memory, so every region and view of it borrows it.
pub struct Mapping(Region<'static>);

impl Mapping {
    /// Takes the pages of these bytes out of this process's tables. The file keeps them.
    pub fn unload(&self, offset: usize, len: usize) {
        let skipped = offset % rustix::param::page_size();
        let pages = self.region().part(offset - skipped, len + skipped);
        // SAFETY: the mapping is shared, so its content stays.
        let _ = unsafe { rustix::mm::madvise(pages.start().cast(), pages.len(), rustix::mm::Advice::LinuxDontNeed) };
    }

    /// Asks for the file's pages of a stretch to come from a NUMA node, in every process. A kernel without NUMA refuses.
    pub fn prefer(&self, offset: usize, len: usize, node: u32) {
        let mut mask = vec![0u64; node as usize / 64 + 1];
        mask[node as usize / 64] = 1 << (node % 64);
        let (start, bits) = (self.0.part(offset, len).start(), 64 * mask.len() + 1);
        // SAFETY: the range is mapped, and the kernel reads one bit fewer than it is told.
        unsafe { libc::syscall(libc::SYS_mbind, start, len, libc::MPOL_PREFERRED, mask.as_ptr(), bits, 0) };
    }

    #[inline(always)]
    pub fn region(&self) -> Region<'_> {
        self.0
    }

    /// Takes the page faults of a stretch now. Kernels before 5.14 refuse, and take them later.
    pub fn populate(&self, offset: usize, len: usize) {
        // SAFETY: the stretch is mapped, and its content does not change.
        let _ = unsafe { mm::madvise(self.0.part(offset, len).start().cast(), len, mm::Advice::LinuxPopulateWrite) };
    }

    /// `count` values from `offset`. Panics outside the mapping, or at a misaligned offset.
    #[inline(always)]
    pub fn view<T: Plain>(&self, offset: usize, count: usize) -> &[T] {
        let start = self.0.part(offset, count.saturating_mul(size_of::<T>())).start().cast::<T>();
        assert!(start.is_aligned());
        // SAFETY: the range is mapped while `self` lives, and `Plain` allows others to change it.
        unsafe { std::slice::from_raw_parts(start, count) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `map` made this mapping, and its users are done.
        let _ = unsafe { mm::munmap(self.0.start().cast(), self.0.len()) };
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_preferred_node_holds_for_other_mappings() {
        const MPOL_F_ADDR: usize = 2;
        let (file, half) = (SharedFile::create(128 << 10).unwrap(), 64 << 10);
        file.map(half as u64, half).unwrap().prefer(0, half, crate::os::numa_node());
        let whole = file.map(0, 2 * half).unwrap();
        let policy = |offset| {
            let (mut mode, address) = (-1, whole.region().after(offset).start());
            // SAFETY: the kernel writes one integer.
            let code =
                unsafe { libc::syscall(libc::SYS_get_mempolicy, &raw mut mode, 0usize, 0usize, address, MPOL_F_ADDR) };
            (code == 0).then_some(mode)
        };
        // Containers often forbid both calls.
        assert!(matches!([0, half].map(policy), [Some(libc::MPOL_DEFAULT), Some(libc::MPOL_PREFERRED)] | [None, None]));
    }
}
