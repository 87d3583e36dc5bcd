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

/// A way through this library's functions, by the return addresses that they leave on the stack. To check one takes a few loads,
/// where unwinding takes a microsecond.
pub struct CallPath {
    /// How far each lies above the innermost function's variable, and its value.
    returns: Vec<(usize, usize)>,
    /// How far the address lies to which the outermost returns.
    last: usize,
}

impl CallPath {
    /// `frames` are those that [`walk_stack`] has visited from the function that has `variable`, up to the first outside the library.
    pub fn new(variable: &usize, frames: &[Frame]) -> Option<Self> {
        // Only there does a return address lie just below its caller's frame.
        let is_plain = cfg!(target_arch = "x86_64") && frames.iter().all(|frame| !frame.is_interrupted);
        let base = std::ptr::from_ref(variable).addr() + size_of::<usize>();
        let mut returns: Vec<_> =
            frames.iter().filter_map(|it| Some((it.stack.checked_sub(base)?, it.address + 1))).collect();
        Some(Self { last: returns.pop().filter(|_| is_plain)?.0, returns })
    }

    /// The address of the call into the library, if this thread has come this way.
    ///
    /// # Safety
    /// `variable` is the one that [`Self::new`] was given, in another call of its function.
    pub unsafe fn caller(&self, variable: &usize) -> Option<usize> {
        let base = std::ptr::from_ref(variable).expose_provenance();
        // SAFETY: each address that matches proves which function's frame comes next, and the next place lies at its end.
        let read = |offset| unsafe { std::ptr::with_exposed_provenance::<usize>(base + offset).read_volatile() };
        self.returns.iter().all(|&(offset, value)| read(offset) == value).then(|| read(self.last).wrapping_sub(1))
    }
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
fn a_path_finds_its_caller_and_no_other() {
    #[inline(never)]
    fn inner(path: &mut Option<CallPath>) -> [Option<usize>; 2] {
        let (variable, mut frames) = (std::hint::black_box(0), Vec::new());
        walk_stack(&mut |frame| {
            frames.push(frame);
            ControlFlow::Continue(())
        });
        let own = frames.iter().rposition(|frame| frame.stack <= (&raw const variable).addr()).unwrap();
        *path = path.take().or_else(|| CallPath::new(&variable, &frames[..own + 3]));
        // SAFETY: it is this function's variable.
        [path.as_ref().and_then(|path| unsafe { path.caller(&variable) }), Some(frames[own + 2].address)]
    }
    #[inline(never)]
    fn outer(path: &mut Option<CallPath>) -> [Option<usize>; 2] {
        std::hint::black_box(inner(path))
    }
    let mut path = None;
    let [first, second] = [outer(&mut path), outer(&mut path)];
    assert!(path.is_none() || first[0] == first[1] && second[0] == second[1] && first != second);
    assert_eq!(inner(&mut path)[0], None);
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
