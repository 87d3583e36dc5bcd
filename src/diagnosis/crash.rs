//! The backtrace of a rank that crashes.

use std::cell::Cell;
use std::fmt::Write;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::call_site::{self, is_mpi, write_site};
use crate::bootstrap;
use crate::config::Settings;
use crate::os::{self, Fault, StackText};

const MOST_FRAMES: usize = 32;

/// The rank's process, until one of its threads has begun a backtrace. A forked child crashes in silence.
static RANK: AtomicU32 = AtomicU32::new(0);

thread_local!(static BUFFER_OF: Cell<Option<&'static str>> = const { Cell::new(None) });

/// Notes that a thread of the library's own now works on a buffer that this call has given.
pub fn note_buffer_of(call: &'static str) {
    BUFFER_OF.set(Some(call));
}

pub fn start(settings: &Settings) {
    call_site::prepare();
    if settings.backtrace {
        bootstrap::prepare_reports();
        RANK.store(std::process::id(), Relaxed);
        os::catch_faults(last_words);
    }
}

fn last_words(Fault { signal, address }: Fault) {
    if RANK.compare_exchange(std::process::id(), 0, Relaxed, Relaxed).is_err() {
        return;
    }
    let mut text = StackText::new();
    let _ = write!(text, "crashed with {signal}");
    if let Some(call) = BUFFER_OF.get() {
        let _ = write!(
            text,
            " while the progress thread used the buffer of {call}: has that been freed, or is it too short?"
        );
    } else {
        write_frames(&mut text);
    }
    if let Some(address) = address {
        let _ = write!(text, "\n{}at address {address:#x}", bootstrap::EXAMPLE);
    }
    bootstrap::report(text.as_str());
}

/// The frames from the fault outwards. Those of MPI in a row take one line.
fn write_frames(text: &mut StackText) {
    let (mut has_begun, mut was_mpi, mut count) = (false, false, 0);
    os::walk_stack(&mut |frame| {
        has_begun |= frame.is_interrupted;
        if has_begun {
            os::find_module(frame.address, &mut |module| {
                if !is_mpi(&module) {
                    let _ = text.write_str("\n  in ");
                    write_site(text, &module, frame.address);
                    count += 1;
                } else if !was_mpi {
                    let _ = text.write_str("\n  in an MPI call");
                }
                was_mpi = is_mpi(&module);
            });
        }
        if count < MOST_FRAMES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
}
