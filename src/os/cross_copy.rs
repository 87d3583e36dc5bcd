//! Copies between two processes' private memory.

use rustix::process::{PTracer, Pid, getppid, set_ptracer};

use super::{Region, is_under_memcheck};

/// Lets the descendants of `launcher`, or else of the parent, copy from and to this process where Yama would refuse.
pub fn allow_cross_copy(launcher: Option<u32>) {
    if let Some(launcher) = launcher.and_then(|pid| Pid::from_raw(pid as i32)).or_else(getppid) {
        // This fails where there is no Yama, and nothing needs it there.
        let _ = set_ptracer(PTracer::ProcessID(launcher));
    }
}

/// A process whose identity has been checked.
#[derive(Clone, Copy)]
pub struct Process(libc::pid_t);

impl Process {
    /// The process `pid`, if it holds `cookie` at `address` and neither process runs under Memcheck.
    ///
    /// A pid from another pid namespace may name an unrelated process here.
    pub fn verify(pid: u32, address: u64, cookie: u64) -> Option<Self> {
        // Memcheck takes what a peer has written for uninitialised, and faults a write that includes padding.
        if is_under_memcheck(pid) || is_under_memcheck(std::process::id()) {
            return None;
        }
        let (process, mut found) = (Self(pid as libc::pid_t), [0; 8]);
        (process.read(address, Region::of(&mut found)) == Some(8) && found == cookie.to_ne_bytes()).then_some(process)
    }

    /// Returns how many bytes were copied, which is not 0, or `None` if the kernel refused.
    pub fn read(self, address: u64, into: Region) -> Option<usize> {
        // SAFETY: only `into` is written. The kernel reads the source, even in this process, and refuses a bad address.
        unsafe { self.copy(libc::process_vm_readv, address, into) }
    }

    /// Copies `from` to `address` in the process, and returns what [`Self::read`] does.
    ///
    /// # Safety
    /// The process, which may be this one, has offered `from.len()` bytes at `address` for writing, and no Rust
    /// reference points into them. The kernel checks only that they are mapped.
    pub unsafe fn write(self, address: u64, from: Region) -> Option<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(libc::process_vm_writev, address, from) }
    }

    /// # Safety
    /// If `call` writes to the remote side, the contract of [`Self::write`] holds.
    unsafe fn copy(self, call: Call, address: u64, local: Region) -> Option<usize> {
        let [local, remote] = [local.start().cast(), std::ptr::without_provenance_mut(address as usize)]
            .map(|iov_base| libc::iovec { iov_base, iov_len: local.len() });
        // SAFETY: the local side is a valid region, and the caller vouches for the remote one.
        usize::try_from(unsafe { call(self.0, &local, 1, &remote, 1, 0) }).ok().filter(|&copied| copied > 0)
    }
}

type Call = unsafe extern "C" fn(libc::pid_t, *const libc::iovec, u64, *const libc::iovec, u64, u64) -> isize;
