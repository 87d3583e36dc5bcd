//! What the loader has put in the process.

use std::ffi::{CStr, c_char, c_int, c_void};

use elf::abi::{DT_NEEDED, DT_NULL, DT_STRTAB};

fn file_name(path: &CStr) -> String {
    path.to_string_lossy().rsplit('/').next().unwrap_or_default().to_owned()
}

/// The file name of the library that holds `address`.
pub fn library_at(address: usize) -> Option<String> {
    // SAFETY: `dladdr` only compares the address, and fills in `info`, for which zeros are valid.
    // The name ends with a NUL, and lasts while the library is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(std::ptr::without_provenance(address), &mut info) != 0;
        is_found.then(|| file_name(CStr::from_ptr(info.dli_fname)))
    }
}

/// The file that this code was loaded from. The loader's name for it may be relative to a folder that has been left.
pub fn own_library() -> Option<std::path::PathBuf> {
    let (address, maps) = ((own_library as *const ()).addr(), std::fs::read("/proc/self/maps").ok()?);
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        Some(line[line.find('/').filter(|_| range.contains(&address))?..].into())
    })
}

/// An object's file name, which is empty for the program, and the libraries that it names.
type Object = (String, Vec<String>);

unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
    // SAFETY: the loader describes an object that stays mapped during this call. Its dynamic section is pairs of a tag and
    // a value up to `DT_NULL`, and its names end with a NUL. `objects` is what `loaded_objects` passed.
    unsafe {
        let (info, objects) = (&*info, &mut *objects.cast::<Vec<Object>>());
        let (base, segments) =
            (info.dlpi_addr as usize, std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()));
        let Some(dynamic) = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC) else { return 0 };
        let first = std::ptr::with_exposed_provenance::<[i64; 2]>(base.wrapping_add(dynamic.p_vaddr as usize));
        let entries = (0..).map(|index| first.add(index).read()).take_while(|&[tag, _]| tag != DT_NULL);
        let values = |wanted| entries.clone().filter(move |&[tag, _]| tag == wanted).map(|[_, value]| value as usize);
        let Some(names) = values(DT_STRTAB).next() else { return 0 };
        // The loader has added the base where the section is writable.
        let names = std::ptr::with_exposed_provenance::<c_char>(if names < base { names + base } else { names });
        let needed = values(DT_NEEDED).map(|at| file_name(CStr::from_ptr(names.add(at))));
        objects.push((file_name(CStr::from_ptr(info.dlpi_name)), needed.collect()));
    }
    0
}

pub fn loaded_objects() -> Vec<Object> {
    let mut objects = Vec::new();
    let _no_fork = super::fork_lock::NoFork::begin();
    // SAFETY: `note` takes this list, and only during the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut objects).cast()) };
    objects
}
