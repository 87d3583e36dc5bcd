//! Running out of memory with an error, where Rust would abort.
//!
//! Some address space is set aside, and given up when a small allocation fails. That lets the calls under way finish.
//! Calls that make objects or mappings ask [`has_memory`], and fail while there is still room to say so.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rustix::mm::{self, MapFlags, ProtFlags};

use crate::error::Result;

const RESERVED: usize = 4 << 20;
/// What must be left once the reserve has gone.
const LEAST: usize = 1 << 20;

/// Its pages are never touched.
static RESERVE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// The pages are writable, so that they count for `ulimit -d` as well.
fn map(len: usize) -> Option<*mut c_void> {
    // SAFETY: the kernel picks the address.
    unsafe { mm::mmap_anonymous(null_mut(), len, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE) }.ok()
}

/// Whether `len` more bytes could be mapped now.
pub fn has_room(len: usize) -> bool {
    // SAFETY: the mapping is new, and nothing else knows of it.
    map(len).is_some_and(|start| unsafe { mm::munmap(start, len) }.is_ok())
}

/// Replaces the reserve, which may be null.
fn set_reserve(new: *mut c_void) {
    let old = RESERVE.swap(new, Relaxed);
    if !old.is_null() {
        // SAFETY: `map` made it, and only one thread gets it from the swap.
        let _ = unsafe { mm::munmap(old, RESERVED) };
    }
}

/// Whether there is memory for a few more objects. It sets the reserve aside again when it can.
pub fn has_memory() -> bool {
    if !RESERVE.load(Relaxed).is_null() {
        return true;
    }
    if let Some(start) = map(RESERVED) {
        set_reserve(start);
        return true;
    }
    // What the program has freed may still be with `malloc`.
    let mut probe = Vec::<u8>::new();
    std::hint::black_box(&mut probe).try_reserve_exact(LEAST).is_ok() && std::hint::black_box(probe).capacity() > 0
}

pub fn ensure_memory() -> Result<()> {
    ensure!(has_memory(), NoMem, "the process is out of memory (`ulimit -v`, `ulimit -d`)");
    Ok(())
}

/// The system's allocator, with a second try. It serves only this library's own allocations.
#[cfg_attr(test, allow(dead_code, reason = "the simulation has its own"))]
struct WithReserve;

#[cfg(not(test))]
#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;

#[cfg_attr(test, allow(dead_code, reason = "the simulation has its own"))]
#[inline(always)]
fn with_retry(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if !block.is_null() || size > RESERVED / 2 {
        return block;
    }
    set_reserve(null_mut());
    allocate()
}

// SAFETY: the system's allocator does the work, and a call that has failed has changed nothing.
unsafe impl GlobalAlloc for WithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_retry(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_retry(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_retry(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
