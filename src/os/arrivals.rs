//! Noticing that the program has loaded a library, at the price of two loads.
//!
//! The loader appends each library to its list. So nothing has come while the link after a known last one is null.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::loaded::loaded_objects;
use super::tools::is_under_memcheck;

/// The start of `struct link_map` in `link.h`.
#[repr(C)]
struct Link {
    address: usize,
    name: *const c_char,
    dynamic: *const c_void,
    next: AtomicUsize,
}

static NEVER: AtomicUsize = AtomicUsize::new(0);
static ALWAYS: AtomicUsize = AtomicUsize::new(1);

/// A word that is 0 until a library may have been loaded.
pub struct Arrivals(AtomicPtr<AtomicUsize>);

/// The end of the loader's list, at some time.
#[derive(Clone, Copy)]
pub struct Mark(&'static AtomicUsize);

impl Arrivals {
    pub const fn ignored() -> Self {
        Self(AtomicPtr::new((&raw const NEVER).cast_mut()))
    }

    #[inline(always)]
    pub fn may_have_come(&self) -> bool {
        // SAFETY: it comes from a static reference.
        unsafe { &*self.0.load(Relaxed) }.load(Relaxed) != 0
    }

    pub fn watch_from(&self, mark: Mark) {
        self.0.store(std::ptr::from_ref(mark.0).cast_mut(), Relaxed);
    }
}

impl Mark {
    /// A mark that always reports that a library may have been loaded.
    pub fn past() -> Self {
        Self(&ALWAYS)
    }

    pub fn never() -> Self {
        Self(&NEVER)
    }

    /// The last library must then stay loaded. The program may count on `dlclose` to unload a plugin, so it has to be one
    /// that another needs, or an extension module, which Python never unloads.
    pub fn present() -> Option<Self> {
        // Opening a library that came as a dependency makes glibc drop a list, which Memcheck reports as a leak.
        if is_under_memcheck(std::process::id()) {
            return None;
        }
        let (last, objects) = (last_path(), loaded_objects());
        let file = last.to_str().ok()?.rsplit('/').next()?;
        let is_needed = objects.iter().any(|(_, needed)| needed.iter().any(|name| name == file));
        if !is_needed && !is_python_module(file) {
            return None;
        }
        let mut link: *const Link = std::ptr::null();
        // SAFETY: no code of the library runs, since it is loaded. The handle is never closed, so its link stays.
        unsafe {
            let handle = libc::dlopen(last.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            (!handle.is_null() && libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut link).cast()) == 0)
                .then(|| Self(&(*link).next))
        }
    }
}

/// Whether a library's name has one of the tags of PEP 3149, as `MPI.cpython-312-x86_64-linux-gnu.so` does.
fn is_python_module(file: &str) -> bool {
    file.split('.').skip(1).any(|tag| tag == "abi3" || tag.starts_with("cpython-"))
}

/// How many libraries the process has ever loaded.
pub fn load_count() -> u64 {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description, and the pointer that it was given.
        unsafe { *count.cast() = (*info).dlpi_adds };
        1
    }
    let mut count = 0u64;
    // The C library does not release the loader's lock in a forked child.
    let _no_fork = super::fork_lock::NoFork::begin();
    // SAFETY: `first` takes this integer, and only during the call.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}

fn last_path() -> CString {
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, path: *mut c_void) -> c_int {
        // SAFETY: as above, and the name ends with a NUL.
        unsafe { *path.cast::<CString>() = CStr::from_ptr((*info).dlpi_name).into() };
        0
    }
    let mut path = CString::default();
    let _no_fork = super::fork_lock::NoFork::begin();
    // SAFETY: `each` takes this string, and only during the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut path).cast()) };
    path
}

#[test]
fn only_tagged_libraries_count_as_python_modules() {
    let files =
        ["_ssl.cpython-313t-aarch64-linux-gnu.so", "_rust.abi3.so", "plugin.so", "abi3.so", "libcpython-x.so.1"];
    assert_eq!(files.map(is_python_module), [true, true, false, false, false]);
}
