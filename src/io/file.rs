//! A file as its ranks share it: opening, pointers, atomicity and access.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use super::disk::{Disk, Mode, delete};
use super::hints::{Choice, Hints};
use super::two_phase::{self, Bytes};
use super::view::View;
use crate::coll::internal::{agree, allgather, barrier, share};
use crate::error::Result;
use crate::model::{Basic, Buffer, Builtin, Comm, Datatype};
use crate::os::{Region, Scratch};
use crate::progress::Awaited;
use crate::rma::{self, Action, Location, LockKind, Memory, OneSided, WindowId, sync};

/// The most bytes whose runs are listed, and that are staged, at a time.
const STEP: usize = 4 << 20;

pub struct File {
    /// The window's communicator, which is a duplicate of the user's.
    pub comm: Rc<Comm>,
    pub disk: Disk,
    pub view: RefCell<View>,
    /// The individual pointer, in elementary types.
    pub position: Cell<u64>,
    pub atomic: Cell<bool>,
    pub hints: Cell<Hints>,
    /// The ranks in the order in which they become aggregators.
    turns: Vec<usize>,
    /// Whether all ranks are on one node.
    is_compact: bool,
    /// Rank 0's part holds the shared pointer. The ranks' locks are those of [`Lock`].
    window: WindowId,
    /// Whether a thread of this rank has each [`Lock`].
    locked: [Cell<bool>; 2],
}

/// The locks are separate, so that a call which only moves the pointer never waits for another's disk.
#[derive(Clone, Copy)]
enum Lock {
    /// Guards the shared pointer. It is the window's lock on rank 0.
    Pointer,
    /// Makes accesses atomic. It is the window's lock on rank 1.
    Access,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

impl File {
    /// Collective. Opens the file on all ranks of `comm`.
    pub fn open(cx: &mut impl OneSided, comm: &Rc<Comm>, path: &Path, mode: Mode) -> Result<Self> {
        let mut disk = None;
        let window = match Self::connect(cx, comm, path, mode, &mut disk) {
            Ok(window) => window,
            Err(error) => {
                cx.call_out(|| disk.map(Disk::abandon));
                return Err(error);
            }
        };
        let disk = disk.expect("all ranks have opened it");
        let (comm, view) = (cx.window(window).comm.clone(), View::whole().into());
        let (turns, nodes) = two_phase::by_turns(comm.group().iter().map(|peer| cx.site().node_of(peer)));
        Ok(Self {
            hints: Hints::new(comm.size(), nodes).into(),
            turns,
            is_compact: nodes == 1,
            comm,
            disk,
            view,
            position: 0.into(),
            atomic: false.into(),
            window,
            locked: Default::default(),
        })
    }

    /// Collective. Opens `disk`, first on rank 0, and makes the window.
    fn connect(
        cx: &mut impl OneSided,
        comm: &Rc<Comm>,
        path: &Path,
        mode: Mode,
        disk: &mut Option<Disk>,
    ) -> Result<WindowId> {
        let (what, is_first) = (format!("open {}", path.display()), comm.rank() == 0);
        for has_turn in [is_first, !is_first] {
            let mut opened = Ok(());
            if has_turn {
                opened = cx.call_out(|| Disk::open(path, mode, is_first)).map(|it| *disk = Some(it));
            }
            agree(cx, comm, opened, &what)?;
        }
        if mode.create {
            let disk = disk.as_ref().expect("opened above");
            let applied = if is_first { cx.call_out(|| disk.apply_permissions()) } else { Ok(()) };
            agree(cx, comm, applied, &what)?;
        }
        let memory = Memory::Allocated { len: if is_first { 8 } else { 0 }, alignment: 8, shared: false };
        rma::create(cx, comm, memory, 1, false, Ok(()))
    }

    /// Collective. Closes the file. A failure on any rank fails all, since one may have written another's bytes.
    /// `accessed` is the result of the accesses whose errors have not been reported.
    pub fn close(self, cx: &mut impl OneSided, accessed: Result<()>, and_delete: bool) -> Result<()> {
        let Self { comm, disk, window, .. } = self;
        let path = disk.path.clone();
        let closed = accessed.and(cx.call_out(|| disk.close()));
        let mut result = agree(cx, &comm, closed, &format!("close {}", path.display()));
        // NFS only renames a file that is still open.
        if and_delete {
            let deleted = if comm.rank() == 0 { cx.call_out(|| delete(&path)) } else { Ok(()) };
            result = result.and(agree(cx, &comm, deleted, "delete the file"));
        }
        result.and(rma::free(cx, window))
    }

    pub fn size(&self, cx: &mut impl OneSided) -> Result<u64> {
        let disk = &self.disk;
        cx.call_out(|| disk.size())
    }

    /// Collective. Runs `work` on rank 0 between the others' earlier and later calls, and shares its failure.
    pub fn on_first<H: OneSided>(
        &self,
        cx: &mut H,
        what: &str,
        work: impl FnOnce(&mut H, &Self) -> Result<()>,
    ) -> Result<()> {
        barrier(cx, &self.comm)?;
        let result = if self.comm.rank() == 0 { work(cx, self) } else { Ok(()) };
        agree(cx, &self.comm, result, what)
    }

    fn locked<H: OneSided, R>(&self, cx: &mut H, lock: Lock, work: impl FnOnce(&mut H) -> Result<R>) -> Result<R> {
        let (rank, is_locked) = (lock as usize, &self.locked[lock as usize]);
        cx.wait(|_| Awaited::Other, |_| !is_locked.get());
        is_locked.set(true);
        let result = if rank < self.comm.size() {
            sync::lock(cx, self.window, rank, Some(LockKind::Exclusive)).and_then(|()| {
                // A lock may be granted later than it is requested, but before a flush returns.
                let result = match lock {
                    Lock::Pointer => work(cx),
                    Lock::Access => sync::flush(cx, self.window, Some(rank), false).and_then(|()| work(cx)),
                };
                sync::unlock(cx, self.window, rank).and(result)
            })
        } else {
            // A lone rank has only its own threads to keep out.
            work(cx)
        };
        is_locked.set(false);
        result
    }

    /// Applies `op` with `value` to the shared pointer, and returns what it was. Its lock must be held.
    fn fetch_shared(&self, cx: &mut impl OneSided, op: Builtin, value: u64) -> Result<u64> {
        let (memory, datatype) = (Scratch::from_words(&[value, 0])?, Datatype::basic(Basic::Uint64));
        let fetch = |both: Region<'static>| {
            let [data, result] = [0, 8].map(|at| Buffer::from(both.part(at, 8)));
            let action = Action::Accumulate { data: &data, op, basic: Basic::Uint64, result: Some(&result) };
            Location { rank: Some(0), displacement: 0, count: 1, datatype }.operate(cx, self.window, action, None)?;
            sync::flush(cx, self.window, Some(0), false)
        };
        // SAFETY: after a flush, the request has left and its reply has come.
        Ok(unsafe { memory.lend(fetch) }?.region().to_words()[1])
    }

    /// Moves the shared pointer on by `count`, and returns where it was. It stays if that would take it beyond the largest file.
    pub fn advance_shared(&self, cx: &mut impl OneSided, count: u64) -> Result<u64> {
        self.locked(cx, Lock::Pointer, |cx| {
            let start = self.fetch_shared(cx, Builtin::Sum, count)?;
            let checked = if count > 0 { self.view.borrow().ensure_reachable(start, count) } else { Ok(()) };
            if checked.is_err() {
                self.fetch_shared(cx, Builtin::Replace, start)?;
            }
            checked.map(|()| start)
        })
    }

    pub fn set_shared(&self, cx: &mut impl OneSided, position: u64) -> Result<()> {
        self.locked(cx, Lock::Pointer, |cx| self.fetch_shared(cx, Builtin::Replace, position)).map(drop)
    }

    /// Collective. Moves the shared pointer past all ranks' counts, and returns where this rank's begins.
    pub fn advance_in_order(&self, cx: &mut impl OneSided, count: u64) -> Result<u64> {
        let counts = allgather(cx, &self.comm, [count])?.concat();
        let total = counts.iter().fold(0, |total, &count| count.saturating_add(total));
        let start = if self.comm.rank() == 0 { self.advance_shared(cx, total) } else { Ok(0) };
        let start = share(cx, &self.comm, 0, start.map(|start| vec![start]), "move the shared pointer")?[0];
        Ok(start + counts[..self.comm.rank()].iter().sum::<u64>())
    }

    /// Moves `data` from or to the view at `position`, and returns how many bytes there were.
    pub fn access(
        &self,
        cx: &mut impl OneSided,
        direction: Direction,
        position: u64,
        bytes: Bytes,
        collective: bool,
    ) -> Result<usize> {
        let (view, nothing) = (self.view.borrow().clone(), Buffer::EMPTY);
        let start = view.locate(position, bytes.buffer().len())?;
        let bytes = if view.is_empty() { Bytes::Program(&nothing) } else { bytes };
        let data = bytes.buffer();
        if self.atomic.get() {
            return self.locked(cx, Lock::Access, |cx| self.transfer(cx, direction, &view, start, data));
        }
        let hints = self.hints.get();
        // Ranks that share the file's pages gain nothing from sending each other their pieces.
        let is_needless =
            hints.collects == Choice::Automatic && self.is_compact && self.disk.shares_pages(hints.sieves[1]);
        if !collective || direction == Direction::Read || hints.collects == Choice::Disable {
            return self.transfer(cx, direction, &view, start, data);
        }
        let runs = if is_needless { Vec::new() } else { view.runs(start, data.len()) };
        let written = match two_phase::write(
            cx,
            (&self.comm, &self.disk),
            (hints, &self.turns),
            (!is_needless).then_some(&runs),
            bytes,
        ) {
            Ok(false) => self.transfer(cx, direction, &view, start, data),
            gathered => gathered.map(|_| data.len()),
        };
        // Another rank may have written this one's bytes, or failed to.
        agree(cx, &self.comm, written, &format!("write {}", self.disk.path.display()))
    }

    fn transfer(
        &self,
        cx: &mut impl OneSided,
        direction: Direction,
        view: &View,
        start: usize,
        data: &Buffer,
    ) -> Result<usize> {
        let (stage, disk) = (Scratch::new(if data.region().is_some() { 0 } else { STEP.min(data.len()) })?, &self.disk);
        let [sieves_reads, sieves_writes] = self.hints.get().sieves;
        for at in (0..data.len()).step_by(STEP) {
            let part = data.part(at, STEP.min(data.len() - at));
            let (runs, staged) = (view.runs(start + at, part.len()), part.region().is_none());
            let bytes = part.region().unwrap_or_else(|| stage.region().part(0, part.len()));
            if direction == Direction::Write {
                if staged {
                    part.pack(0, bytes);
                }
                cx.call_out(|| disk.write(&runs, sieves_writes, |(_, len), before| bytes.part(before, len)))?;
                continue;
            }
            let found = cx.call_out(|| disk.read(&runs, sieves_reads, bytes))?;
            if staged {
                part.unpack(0, bytes.part(0, found));
            }
            if found < part.len() {
                return Ok(at + found);
            }
        }
        Ok(data.len())
    }
}

/// Collective. Fails on all ranks unless they have the same `value`.
pub fn ensure_same(cx: &mut impl OneSided, comm: &Rc<Comm>, name: &str, value: u64) -> Result<()> {
    let other = allgather(cx, comm, [value])?.iter().position(|&[other]| other != value);
    other.map_or(Ok(()), |rank| Err(error!(NotSame, "{name} is {value} here, and something else on rank {rank}")))
}
