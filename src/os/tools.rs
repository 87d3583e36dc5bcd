//! Avoiding false reports from memory checkers such as Valgrind.

use super::fork_lock::ForkSafeMutex;
use super::region::{Region, Scratch};
use crate::error::Result;

/// Whether the process runs under Valgrind's Memcheck, which does not see what other processes write.
pub fn is_under_memcheck(pid: u32) -> bool {
    // Valgrind answers for the shorter paths itself, with the program's name.
    let executable = std::fs::read_link(format!("/proc/{pid}/task/{pid}/exe")).unwrap_or_default();
    executable.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"memcheck-"))
}

/// `len` bytes that last until the process ends. Their pages hold nothing else, since a forked child may not get those
/// that are registered with a NIC.
pub fn lasting_pages(len: usize) -> Result<Region<'static>> {
    let page = rustix::param::page_size();
    let room = keep(Scratch::new(len.next_multiple_of(page) + page)?).region();
    Ok(room.part(room.start().align_offset(page), len))
}

/// Makes `value` last until the process ends. It stays reachable, so that leak checkers do not report it.
pub fn keep<T>(value: T) -> &'static mut T {
    static KEPT: ForkSafeMutex<Vec<usize>> = ForkSafeMutex::new(Vec::new());
    let kept = Box::leak(Box::new(value));
    KEPT.lock().push(std::ptr::from_mut(kept).addr());
    kept
}
