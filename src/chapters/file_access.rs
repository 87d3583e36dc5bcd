//! File access. A call fixes where its access begins. Worker threads then make a file's nonblocking and split accesses, one
//! after another, as blocking ones.

use std::rc::Rc;

use super::requests;
use crate::error::Result;
use crate::handle::{FileHandle, Given, Owner, Request};
use crate::io::Direction::{self, Read, Write};
use crate::io::{Bytes, Company, Lease, Purpose};
use crate::objects::{Converted, Data, OpenFile, QueuedAccess, Representation, Start};
use crate::progress::{Awaited, Progress, RequestId};
use crate::runtime::Cx;

impl OpenFile {
    /// Checks an access, and changes nothing. Returns how many elementary types it covers.
    fn check(&self, cx: &mut Cx, direction: Direction, start: Start, data: &Data) -> Result<u64> {
        let path = self.file.disk.path.display();
        match direction {
            Read => ensure!(!self.access.write_only, Access, "{path} was opened with MPI_MODE_WRONLY"),
            Write => self.ensure_writable()?,
        }
        let representation = self.view.borrow().2.clone();
        let (len, unit) = (data.len_in(cx, &representation)?, self.file.view.borrow().unit);
        ensure!(len.is_multiple_of(unit), Io, "{len} bytes are not a whole number of etypes of {unit}");
        if matches!(start, Start::At(_) | Start::Own) {
            self.ensure_seekable()?;
        }
        Ok((len / unit) as u64)
    }

    /// Moves the pointer that `start` names past `count` elementary types, and returns where they begin. If it fails, no
    /// pointer has moved.
    fn claim(&self, cx: &mut Cx, start: Start, count: u64) -> Result<u64> {
        let file = &self.file;
        match start {
            Start::At(position) => file.view.borrow().ensure_reachable(position, count).map(|()| position),
            Start::Own => {
                file.view.borrow().ensure_reachable(file.position.get(), count)?;
                Ok(file.position.replace(file.position.get() + count))
            }
            Start::Shared => {
                // An ordered access that has begun comes first.
                cx.wait(|_| Awaited::Other, |_| !self.is_ordering.get());
                file.advance_shared(cx, count)
            }
            Start::Ordered => file.advance_in_order(cx, count),
        }
    }

    /// Makes a blocking access. Returns how many bytes of the program's buffer were read or written.
    pub fn transfer(
        &self,
        cx: &mut Cx,
        direction: Direction,
        start: Start,
        data: &Data,
        collective: bool,
    ) -> Result<usize> {
        let count = self.check(cx, direction, start, data)?;
        self.with_file_bytes(cx, direction, data, |cx, bytes| {
            // The pointer moves first, since another thread may come while this one is at the disk.
            let (file, position) = (&self.file, self.claim(cx, start, count)?);
            let company = if collective { Company::Blocking } else { Company::Alone };
            let moved = file.access(cx, direction, position, bytes, company);
            if matches!(start, Start::Own) && file.position.get() == position + count {
                let unit = file.view.borrow().unit;
                file.position.set(position + moved.as_ref().map_or(0, |moved| moved.div_ceil(unit)) as u64);
            }
            moved
        })
    }

    /// Gives `access` the data in the file's representation. It returns how many of those bytes it has moved, and this
    /// returns how many of the program's that makes.
    fn with_file_bytes(
        &self,
        cx: &mut Cx,
        direction: Direction,
        data: &Data,
        access: impl FnOnce(&mut Cx, Bytes) -> Result<usize>,
    ) -> Result<usize> {
        let representation = self.view.borrow().2.clone();
        if matches!(representation, Representation::Native(_)) || data.buffer().is_empty() {
            return access(cx, Bytes::Program(data.buffer()));
        }
        let converted = Converted::new(cx, data, representation)?;
        if direction == Write {
            converted.convert(cx, Write, converted.bytes().len())?;
        }
        let moved = access(cx, Bytes::Converted(&converted.bytes().into()))?;
        if direction == Read {
            converted.convert(cx, Read, moved)?;
        }
        Ok(converted.whole_elements(moved).0)
    }

    /// Waits for all ranks to begin an access that may be collected, unless that would hold up more than this access.
    fn await_company(&self, cx: &mut Cx, announced: RequestId) -> bool {
        cx.wait(|_| Awaited::Other, |cx| cx.engine().requests.is_done(announced) || self.is_held_up());
        cx.engine().requests.is_done(announced) && cx.engine().requests.outcome(announced).error.is_none()
    }

    fn make(&self, cx: &mut Cx, access: &QueuedAccess) -> Result<usize> {
        let QueuedAccess { direction, position, count, ref data, mut announced, ref worker, .. } = *access;
        let position = match position {
            Some(position) => Ok(position),
            None => {
                let position = self.claim(cx, Start::Ordered, count);
                self.is_ordering.set(false);
                position
            }
        };
        let moved = position.and_then(|position| {
            self.with_file_bytes(cx, direction, data, |cx, bytes| {
                let mut company = Company::Alone;
                match announced.take() {
                    Some(request) if worker.is_some() && self.await_company(cx, request) => {
                        cx.engine().requests.take(request);
                        company = Company::Nonblocking;
                    }
                    Some(request) => self.file.abstain(cx, request)?,
                    None => {}
                }
                self.file.access(cx, direction, position, bytes, company)
            })
        });
        // The others must also hear of an access that has failed before it came to that.
        announced.map_or(Ok(()), |request| self.file.abstain(cx, request)).and(moved)
    }

    /// Makes the first access in the queue. Tells whether there are more.
    fn run_next(&self, cx: &mut Cx) -> bool {
        let access = self.queue.borrow().front().cloned().expect("a job is for a queue with accesses");
        let (moved, request) = (self.make(cx, &access), access.request);
        let requests = &mut cx.engine().requests;
        match moved {
            Ok(len) => requests.outcome(request).len = len,
            Err(error) if requests.generation(request).is_none() => self.report_later(error),
            Err(error) => requests.fail(request, error),
        }
        requests.release(request);
        let mut queue = self.queue.borrow_mut();
        queue.pop_front();
        !queue.is_empty()
    }

    /// The file's lease on the worker threads. `None` if the starting call must make the access itself.
    fn workers(&self, cx: &Cx) -> Option<&Lease> {
        // The program's conversion functions run only on its own threads.
        if matches!(self.view.borrow().2, Representation::Registered(..)) || !cx.setup().settings.async_progress {
            return None;
        }
        if self.workers.get().is_none() {
            let lease = Lease::new(Purpose::File, cx.setup().progress_cpus)?;
            self.workers.get_or_init(|| lease);
        }
        self.workers.get()
    }

    /// The lease on a thread that may wait for other ranks, if the file has one or can get one.
    fn own_worker(&self, cx: &Cx) -> Option<Rc<Lease>> {
        let held = self.own_worker.borrow().upgrade();
        let lease = held.or_else(|| Lease::new(Purpose::BlockingJob, cx.setup().progress_cpus).map(Rc::new))?;
        self.own_worker.replace(Rc::downgrade(&lease));
        Some(lease)
    }
}

/// Starts an access, which holds `request`. If it fails, nothing has changed.
fn enqueue(
    cx: &mut Cx,
    file: FileHandle,
    (direction, start, data): (Direction, Start, Data),
    collective: bool,
    request: RequestId,
) -> Result<()> {
    let opened = cx.busy_file(file)?;
    let count = opened.check(cx, direction, start, &data)?;
    let (is_ordered, may_collect) = (matches!(start, Start::Ordered), collective && opened.file.may_collect(direction));
    let workers = opened.workers(cx);
    let worker = if workers.is_some() && (is_ordered || may_collect) { opened.own_worker(cx) } else { None };
    if workers.is_none() || is_ordered && worker.is_none() {
        opened.drain(cx);
    }
    let position = if is_ordered && worker.is_some() { None } else { Some(opened.claim(cx, start, count)?) };
    let announced = if may_collect { Some(opened.file.announce(cx)?) } else { None };
    if position.is_none() {
        opened.is_ordering.set(true);
    }
    cx.engine().requests.hold(request);
    let was_idle = opened.queue.borrow().is_empty();
    let access = QueuedAccess { direction, position, count, data, request, announced, worker };
    opened.queue.borrow_mut().push_back(Rc::new(access));
    if !was_idle {
        // The first access may be waiting for other ranks.
        cx.engine().notify_sleepers();
        return Ok(());
    }
    match workers {
        Some(workers) => {
            let (mpi, index) = (cx.for_worker(), cx.index());
            // Entering fails only after `MPI_Finalize`, when nobody waits any more.
            workers.submit(move || mpi.enter(index, |cx| Ok(cx.busy_file(file)?.run_next(cx))).unwrap_or(false));
        }
        None => while opened.run_next(cx) {},
    }
    Ok(())
}

pub fn start(
    cx: &mut Cx,
    file: impl Given<FileHandle>,
    direction: Direction,
    start: Start,
    data: Data,
    collective: bool,
) -> Result<Request> {
    requests::with_handle(cx, |cx| {
        let request = cx.engine().requests.create(Owner::File(file.handle()));
        if let Err(error) = enqueue(cx, file.handle(), (direction, start, data), collective, request) {
            cx.engine().requests.take(request);
            return Err(error);
        }
        Ok(request)
    })
}

pub fn begin_split(
    cx: &mut Cx,
    file: impl Given<FileHandle>,
    direction: Direction,
    start: Start,
    data: Data,
) -> Result<()> {
    let opened = cx.busy_file(file)?;
    ensure!(opened.split.get().is_none(), Io, "a split collective has begun and not ended");
    let request = cx.engine().requests.create(Owner::File(file.handle()));
    let started = enqueue(cx, file.handle(), (direction, start, data), true, request);
    match started {
        Ok(()) => opened.split.set(Some(request)),
        Err(_) => drop(cx.engine().requests.take(request)),
    }
    started
}

pub fn end_split(cx: &mut Cx, file: impl Given<FileHandle>) -> Result<RequestId> {
    cx.busy_file(file)?.split.take().ok_or_else(|| error!(Io, "no split collective has begun"))
}
