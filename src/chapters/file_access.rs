//! File access. A thread of the file's own makes its nonblocking and split accesses, one after another, as blocking ones.

use std::rc::Rc;
use std::sync::mpsc;

use super::requests;
use crate::error::{Context, Result};
use crate::handle::{FileHandle, Given, Owner, Request};
use crate::io::Bytes;
use crate::io::Direction::{self, Read, Write};
use crate::model::Buffer;
use crate::objects::{Data, OpenFile, QueuedAccess, Representation, Start};
use crate::os::{self, Region, Scratch};
use crate::progress::{Progress, RequestId};
use crate::runtime::Cx;

/// Converts between `buffer`, which is all or the start of `data`, and its bytes in the file.
fn convert(
    cx: &mut Cx,
    Data { address, handle, datatype, .. }: &Data,
    representation: &Representation,
    direction: Direction,
    buffer: &Buffer,
    bytes: Region,
) -> Result<()> {
    let (address, handle, count) = (*address, *handle, datatype.elements_in(buffer.len()).unwrap_or(0));
    if let Representation::Registered(_, conversions) = representation
        && let Some(result) = cx.call_out(|| conversions.convert(direction, address, handle, count, bytes))
    {
        return result;
    }
    match (representation, direction) {
        (Representation::External, Read) => datatype.from_external(bytes, buffer),
        (Representation::External, Write) => datatype.to_external(buffer, bytes),
        _ if bytes.len() != buffer.len() => {
            bail!(Conversion, "the file's sizes are not native, and nothing converts them")
        }
        (_, Read) => buffer.unpack(0, bytes),
        (_, Write) => buffer.pack(0, bytes),
    }
    Ok(())
}

impl OpenFile {
    fn ensure_allowed(&self, direction: Direction) -> Result<()> {
        let path = self.file.disk.path.display();
        ensure!(direction == Write || !self.access.write_only, Access, "{path} was opened with MPI_MODE_WRONLY");
        if direction == Write { self.ensure_writable() } else { Ok(()) }
    }

    /// The elementary types in `len` bytes of the file.
    fn count(&self, len: usize) -> Result<u64> {
        let unit = self.file.view.borrow().unit;
        ensure!(len.is_multiple_of(unit), Io, "{len} bytes are not a whole number of etypes of {unit}");
        Ok((len / unit) as u64)
    }

    /// Returns how many bytes of the program's buffer were read or written.
    pub fn transfer(
        &self,
        cx: &mut Cx,
        direction: Direction,
        start: Start,
        data: &Data,
        collective: bool,
    ) -> Result<usize> {
        let (representation, buffer) = (self.view.borrow().2.clone(), &data.buffer);
        self.ensure_allowed(direction)?;
        if matches!(representation, Representation::Native(_)) || buffer.is_empty() {
            return self.move_bytes(cx, direction, start, Bytes::Program(buffer), collective);
        }
        let native = &data.datatype;
        let stored = representation.in_file(cx, native)?.size();
        let bytes = Scratch::new(stored.saturating_mul(buffer.len() / native.size()))?;
        if direction == Write {
            convert(cx, data, &representation, Write, buffer, bytes.region())?;
        }
        let converted = bytes.region().into();
        let whole = self.move_bytes(cx, direction, start, Bytes::Converted(&converted), collective)? / stored.max(1);
        if direction == Read {
            let (buffer, bytes) = (buffer.part(0, whole * native.size()), bytes.region().part(0, whole * stored));
            convert(cx, data, &representation, Read, &buffer, bytes)?;
        }
        Ok(whole * native.size())
    }

    fn move_bytes(
        &self,
        cx: &mut Cx,
        direction: Direction,
        start: Start,
        bytes: Bytes,
        collective: bool,
    ) -> Result<usize> {
        let (file, count, unit) = (&self.file, self.count(bytes.buffer().len())?, self.file.view.borrow().unit);
        let position = match start {
            Start::At(offset) => self.ensure_seekable().map(|()| offset)?,
            // The pointer moves first, since another thread may come while this one is at the disk.
            Start::Own => self.ensure_seekable().map(|()| file.position.replace(file.position.get() + count))?,
            Start::Shared => file.advance_shared(cx, count)?,
            Start::Ordered => file.advance_in_order(cx, count)?,
        };
        let moved = file.access(cx, direction, position, bytes, collective);
        if matches!(start, Start::Own) && file.position.get() == position + count {
            file.position.set(position + moved.as_ref().map_or(0, |moved| moved.div_ceil(unit)) as u64);
        }
        moved
    }

    /// Checks what can be known now, and moves the individual pointer. Returns where the access begins.
    fn reserve(&self, cx: &mut Cx, direction: Direction, start: Start, data: &Data) -> Result<Start> {
        self.ensure_allowed(direction)?;
        let (representation, elements) =
            (self.view.borrow().2.clone(), data.buffer.len() / data.datatype.size().max(1));
        let count = self.count(representation.in_file(cx, &data.datatype)?.size().saturating_mul(elements))?;
        let position = &self.file.position;
        match start {
            Start::At(_) => self.ensure_seekable().map(|()| start),
            Start::Own => self.ensure_seekable().map(|()| Start::At(position.replace(position.get() + count))),
            Start::Shared | Start::Ordered => Ok(start),
        }
    }
}

/// Makes the accesses that are queued, and those that come meanwhile.
fn work(cx: &mut Cx, opened: &OpenFile) {
    while let Some(access) = Some(&opened.queue).and_then(|queue| queue.borrow().front().cloned()) {
        let moved = opened.transfer(cx, access.direction, access.start, &access.data, false);
        let requests = &mut cx.engine().requests;
        match moved {
            Ok(len) => requests.outcome(access.request).len = len,
            Err(error) => requests.fail(access.request, error),
        }
        requests.release(access.request);
        opened.queue.borrow_mut().pop_front();
    }
}

/// Has the file's thread call [`work`], once this one has left the endpoint.
fn wake_worker(cx: &mut Cx, handle: FileHandle, opened: &OpenFile) -> Result<()> {
    if opened.worker.get().is_some_and(|worker| worker.send(()).is_ok()) {
        return Ok(());
    }
    let (mpi, index, cpus, (worker, calls)) = (cx.for_worker(), cx.index(), cx.setup().helper_cpus, mpsc::channel());
    let body = move || {
        // Where a sandbox refuses it, the thread keeps the CPUs of its rank.
        let _ = cpus.apply();
        for () in std::iter::once(()).chain(calls) {
            // It fails only after `MPI_Finalize`, when nobody waits any more.
            let _ = mpi.enter(index, |cx| cx.busy_file(handle).map(|opened| work(cx, &opened)));
        }
    };
    os::spawn_quiet("underway-file", body).context("cannot start a thread for the file")?;
    opened.worker.get_or_init(|| worker);
    Ok(())
}

/// The ranks do not work together, so that none waits for another.
fn enqueue(
    cx: &mut Cx,
    file: impl Given<FileHandle>,
    direction: Direction,
    start: Start,
    data: Data,
) -> Result<RequestId> {
    let (mut opened, handle) = (cx.busy_file(file)?, file.handle());
    // The program's conversion functions run only on its own threads.
    let is_now =
        matches!(opened.view.borrow().2, Representation::Registered(..)) || !cx.setup().settings.async_progress;
    if is_now {
        opened = cx.file(file)?;
    }
    let start = opened.reserve(cx, direction, start, &data)?;
    if !is_now && opened.queue.borrow().is_empty() {
        wake_worker(cx, handle, &opened)?;
    }
    let requests = &mut cx.engine().requests;
    let request = requests.create(Owner::File(handle));
    requests.hold(request);
    let was_idle = opened.queue.borrow().is_empty();
    opened.queue.borrow_mut().push_back(Rc::new(QueuedAccess { direction, start, data, request }));
    if is_now && was_idle {
        work(cx, &opened);
    }
    Ok(request)
}

pub fn start(
    cx: &mut Cx,
    file: impl Given<FileHandle>,
    direction: Direction,
    start: Start,
    data: Data,
) -> Result<Request> {
    requests::with_handle(cx, |cx| enqueue(cx, file, direction, start, data))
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
    enqueue(cx, file, direction, start, data).map(|request| opened.split.set(Some(request)))
}

pub fn end_split(cx: &mut Cx, file: impl Given<FileHandle>) -> Result<RequestId> {
    cx.busy_file(file)?.split.take().ok_or_else(|| error!(Io, "no split collective has begun"))
}
