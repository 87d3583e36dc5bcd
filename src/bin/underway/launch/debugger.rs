//! The MPIR process table, which TotalView, DDT and STAT read from the launcher to find the ranks.
//!
//! A debugger that starts the launcher sets `MPIR_being_debugged`, and stops it at `MPIR_Breakpoint`. The ranks cannot
//! leave `MPI_Init` meanwhile, since its first barrier is the launcher's to end.

#![allow(non_upper_case_globals, non_snake_case)]

use std::ffi::{CString, c_char, c_int};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr};

use serde::{Deserialize, Serialize};

const MPIR_DEBUG_SPAWNED: c_int = 1;

#[repr(C)]
struct MPIR_PROCDESC {
    host_name: *const c_char,
    executable_name: *const c_char,
    pid: c_int,
}

#[unsafe(no_mangle)]
static MPIR_proctable: AtomicPtr<MPIR_PROCDESC> = AtomicPtr::new(std::ptr::null_mut());
#[unsafe(no_mangle)]
static MPIR_proctable_size: AtomicI32 = AtomicI32::new(0);
#[unsafe(no_mangle)]
static MPIR_debug_state: AtomicI32 = AtomicI32::new(0);
#[unsafe(no_mangle)]
static MPIR_being_debugged: AtomicI32 = AtomicI32::new(0);
/// These two count by being there: the launcher is no rank, and a debugger need not attach to all.
#[unsafe(no_mangle)]
static MPIR_i_am_starter: AtomicI32 = AtomicI32::new(1);
#[unsafe(no_mangle)]
static MPIR_partial_attach_ok: AtomicI32 = AtomicI32::new(1);

/// Its body keeps the linker from dropping the symbols, and from merging it with another empty function.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn MPIR_Breakpoint() {
    std::hint::black_box((&MPIR_proctable, &MPIR_proctable_size, &MPIR_debug_state));
    std::hint::black_box((&MPIR_being_debugged, &MPIR_i_am_starter, &MPIR_partial_attach_ok));
}

pub fn is_attached() -> bool {
    MPIR_being_debugged.load(SeqCst) != 0
}

/// A rank that has been started.
#[derive(Serialize, Deserialize)]
pub struct Started {
    pub rank: usize,
    pub pid: u32,
    pub program: String,
}

/// Fills the table in, with all ranks of the job. It lasts as long as the launcher.
pub fn publish<'a>(mut ranks: Vec<Started>, host_of: impl Fn(usize) -> &'a str) {
    let mut texts = std::collections::HashMap::new();
    let mut text = |text: &str| {
        *texts.entry(text.to_owned()).or_insert_with(|| CString::new(text).unwrap_or_default().into_raw().cast_const())
    };
    ranks.sort_by_key(|started| started.rank);
    let describe = |it: &Started| MPIR_PROCDESC {
        host_name: text(host_of(it.rank)),
        executable_name: text(&it.program),
        pid: it.pid as c_int,
    };
    MPIR_proctable.store(ranks.iter().map(describe).collect::<Vec<_>>().leak().as_mut_ptr(), SeqCst);
    MPIR_proctable_size.store(ranks.len() as c_int, SeqCst);
    MPIR_debug_state.store(MPIR_DEBUG_SPAWNED, SeqCst);
    MPIR_Breakpoint();
}
