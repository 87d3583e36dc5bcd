//! Handlers around `fork`, and giving a child a copy of memory that is otherwise shared.

use std::ptr::null_mut;

use rustix::fs::{SeekFrom, seek};
use rustix::mm::{self, MapFlags, ProtFlags};

use super::mapping::SharedFile;
use super::region::{Extent, Region};

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// `posix_spawn`, `system` and `vfork` run none of them.
pub fn at_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the library is never unloaded (`-z nodelete`), so the handlers stay mapped.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// What some pages of a shared file held just before a fork.
pub struct Snapshot {
    pages: Extent,
    offset: u64,
    /// `None` if there was no memory for it.
    copy: Option<Region<'static>>,
}

impl Snapshot {
    /// Pages that have never been touched cost nothing.
    ///
    /// # Safety
    /// `pages` are whole pages, mapped from `offset` of `file`, and still are if the snapshot is installed.
    pub unsafe fn take(file: &SharedFile, offset: u64, pages: Region) -> Self {
        // SAFETY: the kernel picks the address, and the memory stays mapped until `self` is dropped.
        let copy = unsafe { mm::mmap_anonymous(null_mut(), pages.len(), ACCESS, MapFlags::PRIVATE) }
            .map(|start| unsafe { Region::new(start.cast(), pages.len()) })
            .ok();
        // Looking for a hole takes as long as the data before it, which may go on far beyond these pages.
        const STEP: usize = 64 << 10;
        let mut at = 0;
        while let Some(copy) = copy.filter(|_| at < pages.len()) {
            let data = seek(&file.0, SeekFrom::Data(offset + at as u64));
            at = data.map_or(pages.len(), |data| pages.len().min((data - offset) as usize));
            let len = STEP.min(pages.len() - at);
            copy.after(at).copy_from(pages.part(at, len));
            at += len;
        }
        Self { pages: pages.extent(), offset, copy }
    }

    /// In the child, puts the copy in place of the pages. Without one, the child gets its own of each page that it writes.
    pub fn install(mut self, file: &SharedFile) {
        let (to, len) = (self.pages.start().cast(), self.pages.len());
        // SAFETY: the pages stay mapped and keep their content, and the child has only this thread.
        unsafe {
            // The call in `rustix` 1.1 passes a flag of `mmap` for this one.
            let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
            if self.copy.take().is_none_or(|copy| libc::mremap(copy.start().cast(), len, len, flags, to) != to) {
                let _ = mm::mmap(to, len, ACCESS, MapFlags::PRIVATE | MapFlags::FIXED, &file.0, self.offset);
            }
        }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        // SAFETY: `take` made this mapping, and nothing else knows of it.
        let _ = self.copy.map(|copy| unsafe { mm::munmap(copy.start().cast(), copy.len()) });
    }
}
