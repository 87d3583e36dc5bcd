//! Where a Python script is, if this thread runs one.

use std::ffi::{c_int, c_void};
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;

use libloading::os::unix::Library;

/// Two functions of CPython that need no interpreter lock. Its `faulthandler` calls them in signal handlers.
pub struct Python {
    thread_state: unsafe extern "C" fn() -> *mut c_void,
    dump_traceback: unsafe extern "C" fn(c_int, *mut c_void),
}

impl Python {
    /// `None` unless the process has an interpreter that exports them.
    pub fn find() -> Option<Self> {
        let process = Library::this();
        // SAFETY: these are their types in `pystate.h` and `pycore_traceback.h`, and an interpreter is never unloaded.
        unsafe {
            let thread_state = *process.get(c"PyGILState_GetThisThreadState").ok()?;
            Some(Self { thread_state, dump_traceback: *process.get(c"_Py_DumpTraceback").ok()? })
        }
    }

    /// This thread's innermost frame, such as `solve (heat.py:12)`.
    pub fn line(&self) -> Option<String> {
        // SAFETY: it may be called at any time.
        let state = Some(unsafe { (self.thread_state)() }).filter(|state| !state.is_null())?;
        let mut file =
            std::fs::File::from(rustix::fs::memfd_create("traceback", rustix::fs::MemfdFlags::CLOEXEC).ok()?);
        let dump = || {
            // SAFETY: the state is this thread's own, so its frames do not change meanwhile.
            unsafe { (self.dump_traceback)(file.as_raw_fd(), state) };
            Ok(())
        };
        super::without_size_signal(dump).ok()?;
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).ok()?;
        let (path, rest) = text.lines().find_map(|line| line.strip_prefix("  File \""))?.rsplit_once("\", line ")?;
        let (number, function) = rest.split_once(" in ")?;
        Some(format!("{function} ({}:{number})", path.rsplit('/').next()?))
    }
}
