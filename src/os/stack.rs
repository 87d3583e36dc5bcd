//! The calling thread's stack, and the modules that its code lies in. Nothing here allocates, so a signal handler may use it.

use std::ffi::{CStr, c_int, c_void};
use std::ops::{ControlFlow, Range};

// The unwinder of `libgcc_s`, which Rust's runtime links.
unsafe extern "C" {
    fn _Unwind_Backtrace(each: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: *mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

#[derive(Clone, Copy)]
pub struct Frame {
    /// An address within the call, or that of the instruction which a signal has interrupted.
    pub address: usize,
    /// The function's stack pointer at that point. Its own variables lie above.
    pub stack: usize,
    pub is_interrupted: bool,
}

/// Visits this thread's frames, the innermost first.
#[inline(always)]
pub fn walk_stack(mut visit: &mut dyn FnMut(Frame) -> ControlFlow<()>) {
    unsafe extern "C" fn each(context: *mut c_void, visit: *mut c_void) -> c_int {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder passes its context, and the pointer that it was given.
        let (next, stack, visit) = unsafe {
            let visit = &mut *visit.cast::<&mut dyn FnMut(Frame) -> ControlFlow<()>>();
            (_Unwind_GetIPInfo(context, &mut is_interrupted), _Unwind_GetCFA(context), visit)
        };
        let is_interrupted = is_interrupted != 0;
        let frame = Frame { address: next.saturating_sub(usize::from(!is_interrupted)), stack, is_interrupted };
        // Any result but 0 stops the walk.
        (next == 0 && !is_interrupted || visit(frame).is_break()).into()
    }
    // SAFETY: `each` takes this pointer, and only during the call.
    unsafe { _Unwind_Backtrace(each, (&raw mut visit).cast()) };
}

/// The program or a library.
pub struct Module<'a> {
    /// Empty for the program.
    pub path: &'a CStr,
    /// What the loader has added to the addresses in its file.
    pub base: usize,
    /// The segment that holds the address which was asked for.
    pub segment: Range<usize>,
}

/// Calls `found` if `address` lies in a module.
pub fn find_module(address: usize, found: &mut dyn FnMut(Module)) {
    type State<'a> = (usize, &'a mut dyn FnMut(Module));
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, state: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module that stays during this call, and passes the pointer that it was given.
        let (info, segments, path, (address, found)) = unsafe {
            let info = &*info;
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (info, segments, CStr::from_ptr(info.dlpi_name), &mut *state.cast::<State>())
        };
        let base = info.dlpi_addr as usize;
        for segment in segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD) {
            let start = base.wrapping_add(segment.p_vaddr as usize);
            let segment = start..start + segment.p_memsz as usize;
            if segment.contains(address) {
                found(Module { path, base, segment });
                return 1;
            }
        }
        0
    }
    let mut state: State = (address, found);
    // SAFETY: `each` takes this pointer, and only during the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut state).cast()) };
}

#[test]
fn a_variable_lies_between_two_frames_of_the_program() {
    let (variable, mut frames) = (std::hint::black_box([0u8; 100]), Vec::new());
    walk_stack(&mut |frame| {
        frames.push(frame);
        ControlFlow::Continue(())
    });
    let at = std::hint::black_box(&variable).as_ptr().addr();
    let pair = frames.windows(2).find(|pair| (pair[0].stack..pair[1].stack).contains(&at)).unwrap();
    let mut is_program = false;
    find_module(pair[0].address, &mut |module| is_program = module.path.is_empty());
    assert!(is_program && at + 100 <= pair[1].stack);
}
