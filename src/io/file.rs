//! A file as its ranks share it: opening, pointers, atomicity and access.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use super::disk::{Direction, Disk, Mode, delete};
use super::domains::{Domains, Outline, by_turns};
use super::hints::{Choice, Hints};
use super::striping::Striping;
use super::two_phase::{Bytes, TwoPhase};
use super::view::{Stretch, View};
use crate::coll::internal::{agree, allgather, allgather_later, barrier, barrier_later, bcast, share};
use crate::error::Result;
use crate::handle::Owner;
use crate::model::{Basic, Buffer, Builtin, Comm, Datatype, Info};
use crate::os::{Region, Scratch};
use crate::progress::{Awaited, RequestId};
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
    /// Whether all ranks are on one node, and see the very pages of the file that the others write.
    shares_pages: bool,
    /// The collectives of the accesses from which this rank has abstained, which the others may still need.
    unawaited: RefCell<Vec<RequestId>>,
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

/// Whether all ranks make an access together, and in which kind of call.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Alone,
    Blocking,
    Nonblocking,
}

impl File {
    /// Collective. Opens the file on all ranks of `comm`.
    pub fn open(cx: &mut impl OneSided, comm: &Rc<Comm>, path: &Path, mode: Mode) -> Result<Self> {
        let mut disk = None;
        let (window, striping, shares_pages) = match Self::connect(cx, comm, path, mode, &mut disk) {
            Ok(connected) => connected,
            Err(error) => {
                cx.call_out(|| disk.map(Disk::abandon));
                return Err(error);
            }
        };
        let disk = disk.expect("all ranks have opened it");
        let (comm, view) = (cx.window(window).comm.clone(), View::whole().into());
        let (turns, nodes) = by_turns(comm.group().iter().map(|peer| cx.site().node_of(peer)));
        Ok(Self {
            hints: Hints::new(comm.size(), nodes, striping).into(),
            turns,
            shares_pages: shares_pages && nodes == 1,
            unawaited: Default::default(),
            comm,
            disk,
            view,
            position: 0.into(),
            atomic: false.into(),
            window,
            locked: Default::default(),
        })
    }

    /// Collective. Opens `disk`, first on rank 0. Returns the window, the file's stripes, and whether every rank
    /// [shares its pages](Disk::shares_pages).
    fn connect(
        cx: &mut impl OneSided,
        comm: &Rc<Comm>,
        path: &Path,
        mode: Mode,
        disk: &mut Option<Disk>,
    ) -> Result<(WindowId, Striping, bool)> {
        let (what, is_first) = (format!("open {}", path.display()), comm.rank() == 0);
        for has_turn in [is_first, !is_first] {
            let mut opened = Ok(());
            if has_turn {
                opened = cx.call_out(|| Disk::open(path, mode, is_first)).map(|it| *disk = Some(it));
            }
            agree(cx, comm, opened, &what)?;
        }
        let disk = disk.as_ref().expect("opened above");
        if mode.create {
            let applied = if is_first { cx.call_out(|| disk.apply_permissions()) } else { Ok(()) };
            agree(cx, comm, applied, &what)?;
        }
        let own = if is_first { cx.call_out(|| disk.striping()) } else { Striping::default() };
        let all = allgather(cx, comm, [own.unit.into(), own.count.into(), disk.shares_pages().into()])?;
        let striping = Striping { unit: all[0][0] as u32, count: all[0][1] as u32 };
        let memory = Memory::Allocated { len: if is_first { 8 } else { 0 }, alignment: 8, shared: false };
        Ok((rma::create(cx, comm, memory, 1, false, Ok(()))?, striping, all.iter().all(|rank| rank[2] == 1)))
    }

    /// Collective. Closes the file. A failure on any rank fails all, since one may have written another's bytes.
    /// `accessed` is the result of the accesses whose errors have not been reported.
    pub fn close(self, cx: &mut impl OneSided, accessed: Result<()>, and_delete: bool) -> Result<()> {
        let Self { comm, disk, window, unawaited, .. } = self;
        for request in unawaited.into_inner() {
            cx.await_request(request);
            cx.engine().requests.take(request);
        }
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
        company: Company,
    ) -> Result<usize> {
        let (view, nothing) = (self.view.borrow().clone(), Buffer::EMPTY);
        let start = view.locate(position, bytes.buffer().len())?;
        let bytes = if view.is_empty() { Bytes::Program(&nothing) } else { bytes };
        let (data, hints) = (bytes.buffer(), self.hints.get());
        if self.atomic.get() {
            return self.locked(cx, Lock::Access, |cx| self.transfer(cx, direction, &view, start, data));
        }
        let (choice, sieve) = (hints.collects[direction as usize], hints.sieves[direction as usize]);
        let (stretch, mut domains) = (view.ascending(start, data.len()), None);
        if company != Company::Alone && self.may_collect(direction) {
            let outlines =
                allgather(cx, &self.comm, Outline::to_words(stretch.as_ref().map(Stretch::outline).as_ref()))?;
            let outlines: Option<_> = outlines.into_iter().map(Outline::from_words).collect();
            domains = outlines.and_then(|outlines| Domains::of(outlines, &hints, choice == Choice::Enable));
        }
        let moved = match domains.zip(stretch.as_ref()) {
            Some((domains, stretch)) => {
                let (comm, disk, turns) = (&self.comm, &self.disk, &self.turns);
                TwoPhase { comm, disk, direction, sieve, domains, turns, stretch, data: bytes }.run(cx)?
            }
            None if company == Company::Blocking && direction == Direction::Write && choice != Choice::Disable => {
                self.transfer(cx, direction, &view, start, data)
            }
            None => return self.transfer(cx, direction, &view, start, data),
        };
        // Another rank may have moved this one's bytes, or failed to.
        let verb = if direction == Direction::Read { "read" } else { "write" };
        agree(cx, &self.comm, moved, &format!("{verb} {}", self.disk.path.display()))
    }

    /// Whether the ranks compare their collective accesses, to see if two phases pay. All ranks answer alike.
    pub fn may_collect(&self, direction: Direction) -> bool {
        let hints = self.hints.get();
        let is_wanted = match hints.collects[direction as usize] {
            // Ranks that share the file's pages gain nothing from sending each other their pieces.
            Choice::Automatic => !self.shares_pages || hints.sieves[direction as usize] == Choice::Disable,
            choice => choice == Choice::Enable,
        };
        is_wanted && self.comm.size() > 1 && !self.atomic.get()
    }

    /// Begins a nonblocking access that [may be collected](Self::may_collect). The request ends once all ranks have begun it.
    /// The access is then made in [`Company::Nonblocking`], or alone after [`Self::abstain`].
    pub fn announce(&self, cx: &mut impl OneSided) -> Result<RequestId> {
        self.start(cx, |cx, request| barrier_later(cx, &self.comm, crate::model::Series::Nonblocking, request))
    }

    /// Tells the others, without waiting for them, that this rank makes the access alone which it has `announced`.
    pub fn abstain(&self, cx: &mut impl OneSided, announced: RequestId) -> Result<()> {
        let requests = &mut cx.engine().requests;
        let over: Vec<_> = self.unawaited.borrow_mut().extract_if(.., |request| requests.is_done(*request)).collect();
        for request in over {
            requests.take(request);
        }
        self.unawaited.borrow_mut().push(announced);
        let told = self.start(cx, |cx, request| allgather_later(cx, &self.comm, Outline::to_words(None), request))?;
        self.unawaited.borrow_mut().push(told);
        Ok(())
    }

    fn start<H: OneSided>(
        &self,
        cx: &mut H,
        collective: impl FnOnce(&mut H, RequestId) -> Result<()>,
    ) -> Result<RequestId> {
        let request = cx.engine().requests.create(Owner::None);
        if let Err(error) = collective(cx, request) {
            cx.engine().requests.take(request);
            return Err(error);
        }
        Ok(request)
    }

    /// Collective. Applies the hints that the first rank has given.
    pub fn apply_hints(&self, cx: &mut impl OneSided, requested: &Info) -> Result<()> {
        let mut hints = self.hints.get();
        hints.update(requested, self.comm.size());
        self.hints.set(hints.with_words(&bcast(cx, &self.comm, 0, &hints.to_words())?));
        Ok(())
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
                    cx.copy(&bytes.into(), &part);
                }
                cx.call_out(|| disk.write(&runs, sieves_writes, |(_, len), before| bytes.part(before, len)))?;
                continue;
            }
            let found = cx.call_out(|| disk.read(&runs, sieves_reads, bytes))?;
            if staged {
                cx.copy(&part, &bytes.part(0, found).into());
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
