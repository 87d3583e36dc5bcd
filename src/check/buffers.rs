//! Buffers: whether they exist, and what happens to them while they are in flight.

use std::hash::{BuildHasher, Hasher};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxBuildHasher, FxHasher};

use super::findings::{Caller, error};
use super::intervals::{Intervals, Key};
use crate::diagnosis;
use crate::model::Buffer;
use crate::os::{self, ForkSafeMutex, Region};
use crate::runtime::Mpi;

/// Of a buffer with gaps, only so many runs are looked at.
pub(super) const MOST_RUNS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
}

/// The bytes in flight, for each [`Use`].
static IN_FLIGHT: ForkSafeMutex<[Intervals<Caller>; 2]> = ForkSafeMutex::new([Intervals::new(), Intervals::new()]);

/// Hashes of the buffers that have lately been found to exist, each with its call site.
static KNOWN: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];

/// A buffer's first runs. One on a GPU has none.
fn runs(buffer: &Buffer) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    if !buffer.is_on_device() {
        buffer.places(0, buffer.len(), |at, len| {
            if runs.len() < MOST_RUNS {
                runs.push(at..at.saturating_add(len));
            }
        });
    }
    runs
}

/// The function of this thread whose variables hold `address`: an address in its code, and the end of those variables.
fn frame_of(address: usize) -> Option<(usize, usize)> {
    let (mut inner, mut found) = (None, None);
    if address < (&raw const found).addr() {
        return None;
    }
    os::walk_stack(&mut |frame| {
        if frame.stack > address {
            // The return address lies just below the caller's frame.
            let end = frame.stack - size_of::<usize>() * usize::from(cfg!(target_arch = "x86_64"));
            found = inner.map(|code| (code, end));
            return ControlFlow::Break(());
        }
        inner = Some(frame.address);
        ControlFlow::Continue(())
    });
    found
}

/// Whether the program's memory lies where this library's functions now have their variables.
pub(super) fn has_returned(memory: Range<usize>) -> bool {
    !memory.is_empty() && frame_of(memory.start).is_some_and(|(code, _)| diagnosis::is_own_code(code))
}

/// Reports a buffer that runs past the memory in which it starts. Tells whether all of it can be read.
fn exists(caller: Caller, buffer: &Buffer, runs: &[Range<usize>]) -> bool {
    let Some(first) = runs.first() else { return true };
    let (len, page) = (buffer.len(), rustix::param::page_size());
    let last = buffer.address_of(len - 1);
    let mark = FxBuildHasher.hash_one((caller.site.as_str().as_ptr(), first, last));
    let known = &KNOWN[mark as usize % KNOWN.len()];
    if known.load(Relaxed) == mark {
        return true;
    }
    if let Some(excess @ 1..) = frame_of(first.start).map(|(_, end)| first.end.saturating_sub(end)) {
        let what = format_args!("the buffer of {caller} runs past the stack frame that holds it");
        error(what, format_args!("its {len} bytes are at least {excess} too many"));
    }
    // One that lies within a page fails like any bad pointer.
    let is_mapped = first.start / page == last / page
        || os::is_mapped(first.clone()) && (first.contains(&last) || os::is_mapped(last..last + 1));
    if !is_mapped {
        let what = format_args!("the buffer of {caller} runs past its mapping");
        error(what, format_args!("it has {len} bytes, from {:#x}", first.start));
    } else {
        known.store(mark, Relaxed);
    }
    is_mapped
}

/// Checks that memory which the program gives to the library exists.
pub fn inspect(mpi: &Mpi, buffer: &Buffer) {
    if mpi.setup().settings.check {
        exists(Caller::of(mpi), buffer, &runs(buffer));
    }
}

fn checksum(buffer: &Buffer) -> u64 {
    let (mut hasher, mut stage) = (FxHasher::default(), [0; 4096]);
    for offset in (0..buffer.len()).step_by(stage.len()) {
        let piece = &mut stage[..4096.min(buffer.len() - offset)];
        buffer.pack(offset, Region::of(piece));
        hasher.write(piece);
    }
    hasher.finish()
}

/// A buffer that is in flight until this is dropped.
pub(super) struct InFlight {
    caller: Caller,
    buffer: Buffer<'static>,
    usage: Use,
    keys: Vec<Key>,
    pub is_readable: bool,
    checksum: Option<u64>,
}

impl InFlight {
    /// Checks a buffer, also against those that are in flight.
    pub fn begin(caller: Caller, buffer: &Buffer<'static>, usage: Use) -> Self {
        let (runs, mut keys, mut clash) = (runs(buffer), Vec::new(), None);
        let is_readable = exists(caller, buffer, &runs) && !runs.is_empty();
        let mut all = IN_FLIGHT.lock();
        let rivals = if usage == Use::Write { &[Use::Write, Use::Read][..] } else { &[Use::Write] };
        for run in &runs {
            let rival = rivals.iter().find_map(|&rival| all[rival as usize].overlapping(run).next().copied());
            clash = clash.or(rival.map(|rival| (rival, run.start)));
            keys.push(all[usage as usize].insert(run, caller));
        }
        drop(all);
        if let Some((rival, at)) = clash {
            let what = format_args!("buffers overlap in flight, and one is written to\n  {rival}\n  {caller}");
            error(what, format_args!("near address {at:#x}"));
        }
        Self { caller, buffer: buffer.clone(), usage, keys, is_readable, checksum: None }
    }

    /// From now on its bytes must stay as they are.
    pub fn sealed(mut self) -> Self {
        self.checksum = self.is_readable.then(|| checksum(&self.buffer));
        self
    }

    /// Its operation is complete, and the program has not been told yet.
    pub fn complete(self) {
        if self.checksum.is_some_and(|before| before != checksum(&self.buffer)) {
            error(format_args!("the buffer of {} has changed before that was complete", self.caller), "");
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut all = IN_FLIGHT.lock();
        self.keys.iter().for_each(|&key| all[self.usage as usize].remove(key));
    }
}
