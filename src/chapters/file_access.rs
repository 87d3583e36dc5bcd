//! File access. A call fixes where its access begins. Worker threads then make a file's nonblocking and split accesses, one
//! after another, as blocking ones.

use std::rc::Rc;

use super::requests;
use crate::error::Result;
use crate::handle::{FileHandle, Given, Owner, Request};
use crate::io::Direction::{self, Read, Write};
use crate::io::{Bytes, Lease, Purpose};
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
                cx.wait(|_| Awaited::Other, |_| self.ordering.borrow().is_none());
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
            let moved = file.access(cx, direction, position, bytes, collective);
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

    /// Makes the first access in the queue. Tells whether there are more.
    fn run_next(&self, cx: &mut Cx) -> bool {
        let access = self.queue.borrow().front().cloned().expect("a job is for a queue with accesses");
        let QueuedAccess { direction, position, count, ref data, request } = *access;
        let position = match position {
            Some(position) => Ok(position),
            None => {
                let position = self.claim(cx, Start::Ordered, count);
                self.ordering.take();
                position
            }
        };
        let moved = position.and_then(|position| {
            self.with_file_bytes(cx, direction, data, |cx, bytes| {
                self.file.access(cx, direction, position, bytes, false)
            })
        });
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
}

/// Starts an access, which holds `request`. If it fails, nothing has changed. The ranks do not work together, so that none
/// waits for another.
fn enqueue(
    cx: &mut Cx,
    file: FileHandle,
    (direction, start, data): (Direction, Start, Data),
    request: RequestId,
) -> Result<()> {
    let opened = cx.busy_file(file)?;
    let count = opened.check(cx, direction, start, &data)?;
    let workers = opened.workers(cx);
    let mut ordering = None;
    if matches!(start, Start::Ordered) && workers.is_some() {
        ordering = Lease::new(Purpose::BlockingJob, cx.setup().progress_cpus);
    }
    if workers.is_none() {
        cx.wait(|_| Awaited::Other, |_| opened.queue.borrow().is_empty());
    }
    let position = match ordering {
        Some(lease) => {
            opened.ordering.replace(Some(lease));
            None
        }
        None => Some(opened.claim(cx, start, count)?),
    };
    cx.engine().requests.hold(request);
    let was_idle = opened.queue.borrow().is_empty();
    opened.queue.borrow_mut().push_back(Rc::new(QueuedAccess { direction, position, count, data, request }));
    if !was_idle {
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
) -> Result<Request> {
    requests::with_handle(cx, |cx| {
        let request = cx.engine().requests.create(Owner::File(file.handle()));
        if let Err(error) = enqueue(cx, file.handle(), (direction, start, data), request) {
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
    let started = enqueue(cx, file.handle(), (direction, start, data), request);
    match started {
        Ok(()) => opened.split.set(Some(request)),
        Err(_) => drop(cx.engine().requests.take(request)),
    }
    started
}

pub fn end_split(cx: &mut Cx, file: impl Given<FileHandle>) -> Result<RequestId> {
    cx.busy_file(file)?.split.take().ok_or_else(|| error!(Io, "no split collective has begun"))
}
