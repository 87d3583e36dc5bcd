//! Catching the signals of a crash, where the program has left them to the kernel, and what such a handler may do.

use std::ffi::{CStr, c_int, c_void};
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// Each with its name.
const SIGNALS: [(c_int, &str); 5] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGABRT, "SIGABRT"),
];
/// The stack on which a thread that has overflowed its own runs the handler.
const SPARE_STACK: usize = 256 << 10;

pub struct Fault {
    pub signal: &'static str,
    /// The address that could not be read or written.
    pub address: Option<usize>,
}

static LAST_WORDS: OnceLock<fn(Fault)> = OnceLock::new();

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes its record, and so does a handler that chains to this one, unless it passes null.
    let from_cpu = unsafe { info.as_ref().filter(|info| info.si_code > 0).map(|info| info.si_addr().addr()) };
    let name = SIGNALS.iter().find(|known| known.0 == signal).map_or("a signal", |known| known.1);
    let address = from_cpu.filter(|_| [libc::SIGSEGV, libc::SIGBUS].contains(&signal));
    LAST_WORDS.get().expect("set before the handler")(Fault { signal: name, address });
    // An instruction that has faulted does so again, so that the core file has its registers.
    // SAFETY: both calls are allowed in a handler, and take no pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        if from_cpu.is_none() {
            libc::raise(signal);
        }
    }
}

/// Has a crash call `last_words`, and then end the process as it would have.
pub fn catch_faults(last_words: fn(Fault)) {
    LAST_WORDS.get_or_init(|| last_words);
    // SAFETY: zeros are valid for both structures. The spare stack is a new mapping that is never unmapped.
    unsafe {
        let mut is_caught = false;
        for (signal, _) in SIGNALS {
            let mut action: libc::sigaction = std::mem::zeroed();
            if libc::sigaction(signal, null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = on_fault as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
                is_caught |= libc::sigaction(signal, &action, null_mut()) == 0 && signal == libc::SIGSEGV;
            }
        }
        let mut stack: libc::stack_t = std::mem::zeroed();
        if is_caught && libc::sigaltstack(null(), &mut stack) == 0 && stack.ss_flags == libc::SS_DISABLE {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let start = libc::mmap(null_mut(), SPARE_STACK, access, kind, -1, 0);
            if start != libc::MAP_FAILED {
                libc::sigaltstack(&libc::stack_t { ss_sp: start, ss_flags: 0, ss_size: SPARE_STACK }, null_mut());
            }
        }
    }
}

/// Runs a program with no environment, and tells whether it has succeeded. It neither allocates nor runs handlers of `fork`.
pub fn run_program([path, first, second]: [&CStr; 3]) -> bool {
    let (words, nothing) = ([path.as_ptr(), first.as_ptr(), second.as_ptr(), null()], [null_mut()]);
    let (mut pid, mut status) = (0, 0);
    // SAFETY: both lists end with a null pointer, and the other pointers are those of locals.
    unsafe {
        if libc::posix_spawn(&mut pid, path.as_ptr(), null(), null(), words.as_ptr().cast(), nothing.as_ptr()) != 0 {
            return false;
        }
        // The program's own handler of SIGCHLD may take the status.
        while libc::waitpid(pid, &mut status, 0) < 0 && *libc::__errno_location() == libc::EINTR {}
    }
    status == 0
}

/// Text on the stack. What does not fit is dropped.
pub struct StackText {
    bytes: [u8; Self::ROOM + 2],
    len: usize,
}

impl StackText {
    const ROOM: usize = 12 << 10;

    #[expect(clippy::new_without_default, reason = "it is always written to at once")]
    pub fn new() -> Self {
        Self { bytes: [0; _], len: 0 }
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.bytes[..self.len]).expect("it is cut between characters")
    }

    /// Ends it with a newline, for which there is always room.
    pub fn into_line(mut self) -> Self {
        self.bytes[self.len] = b'\n';
        self.len += 1;
        self
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).expect("the last byte stays 0")
    }
}

impl fmt::Write for StackText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = Self::ROOM.saturating_sub(self.len);
        let len = (0..=room.min(text.len())).rfind(|&len| text.is_char_boundary(len)).unwrap_or(0);
        self.bytes[self.len..][..len].copy_from_slice(&text.as_bytes()[..len]);
        self.len += len;
        Ok(())
    }
}

#[test]
fn long_text_is_cut_between_characters() {
    use fmt::Write;

    let mut text = StackText::new();
    write!(text, "x{}", "é".repeat(StackText::ROOM)).unwrap();
    let text = text.into_line();
    assert!(text.as_str().ends_with("é\n") && text.as_c_str().count_bytes() == StackText::ROOM);
    assert_eq!([c"0", c"3"].map(|status| run_program([c"/usr/bin/expr", c"--", status])), [false, true]);
}
