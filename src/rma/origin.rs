//! The message path at the origin: requests out, and replies in.

use super::action::{Action, Location};
use super::locks::LockKind;
use super::outbox::{Expected, LONGEST_PIECE, QUEUED_BYTES, weight};
use super::packets::{Access, Lock, Reply, Type};
use super::window::Window;
use crate::device::{Reader, Writer};
use crate::error::Result;
use crate::model::{Buffer, Builtin};
use crate::os::Region;
use crate::progress::{Engine, Need, RequestId, SharedReader, Stream};
use crate::transport::kind::{ACCUMULATE, FETCH, GET, PUT, SWAP};
use crate::transport::{Header, MAY_COALESCE, MIN_PAYLOAD, Payload, Rank};

#[cold]
fn queue(engine: &mut Engine, to: Rank, stream: Stream) {
    match stream.buffer.region().filter(|region| region.len() <= 64) {
        // Copying so few bytes is cheap, and frees the origin's buffer at once.
        Some(region) => engine.send_copy(to, stream.header, region, stream.need),
        None => engine.stream(to, stream),
    }
}

/// The most data in one request for `to`.
fn longest_piece(engine: &Engine, to: Rank) -> usize {
    engine.links.attributes(to).max_payload.min(LONGEST_PIECE)
}

impl Window {
    /// Whether an operation must first have a lock requested or granted, or let earlier ones drain.
    #[inline(always)]
    pub(super) fn must_prepare(&self, engine: &Engine, rank: usize, len: usize) -> bool {
        let target = &self.targets[rank];
        self.locks_on_use.is_some() && target.lock.is_none()
            || self.awaits_grant(rank)
            || !target.outbox.admits(len)
            || engine.backlog_bytes() > QUEUED_BYTES && engine.has_backlog_for(self.comm.group().peer(rank))
    }

    /// Whether a lock on `rank` has been requested and not granted, where the target will not hold operations back for
    /// it.
    #[inline(always)]
    pub(super) fn awaits_grant(&self, rank: usize) -> bool {
        self.targets[rank].claim.is_some() || rank == self.comm.rank() && self.awaits_lock(rank)
    }

    /// Notes that a flush has something to do for `rank`.
    #[inline(always)]
    pub(super) fn list(&mut self, rank: usize) {
        if !std::mem::replace(&mut self.targets[rank].outbox.listed, true) {
            self.incomplete.push(rank);
        }
    }

    /// Sends one request. Its reply, if it has one, goes `into` that buffer.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        engine: &mut Engine,
        rank: usize,
        header: Header,
        data: &Buffer<'static>,
        into: Buffer<'static>,
        request: Option<RequestId>,
    ) {
        let (to, header, need) = self.record(engine, rank, header, data.len(), into, request);
        if engine.try_send(to, header, Payload::whole(data)) {
            return engine.ask(to, need);
        }
        queue(engine, to, Stream { header, buffer: data.clone(), request, need });
    }

    /// Sends one request with a copy of `bytes`, so that the caller may reuse them at once.
    fn send_bytes(
        &mut self,
        engine: &mut Engine,
        rank: usize,
        header: Header,
        bytes: &mut [u8],
        into: Buffer<'static>,
        request: Option<RequestId>,
    ) {
        let (to, header, need) = self.record(engine, rank, header, bytes.len(), into, request);
        engine.send_copy(to, header, Region::of(bytes), need);
    }

    /// Asks for `len` bytes. `into` is as for [`Self::record`].
    pub(super) fn get(
        &mut self,
        engine: &mut Engine,
        rank: usize,
        (access, len): (Access, usize),
        into: Buffer<'static>,
        request: Option<RequestId>,
    ) {
        let is_long = into.len() > MIN_PAYLOAD;
        self.send_bytes(engine, rank, access.header(GET), &mut (len as u64).to_ne_bytes(), into, request);
        if is_long {
            let outbox = &mut self.targets[rank].outbox;
            outbox.stream_seq = outbox.last_seq();
        }
    }

    /// Records a request with `len` bytes of data in the outbox. Returns its peer, its final header and its need. Of the
    /// pieces of an operation only the last expects a reply, and its `into` takes the bytes of all.
    #[inline(always)]
    fn record(
        &mut self,
        engine: &mut Engine,
        rank: usize,
        header: Header,
        len: usize,
        into: Buffer<'static>,
        request: Option<RequestId>,
    ) -> (Rank, Header, Need) {
        let (to, target) = (self.comm.group().peer(rank), &mut self.targets[rank]);
        let outbox = &mut target.outbox;
        let replied = match header.kind() {
            Type::KIND | PUT | ACCUMULATE => false,
            GET | FETCH => !Access::from(header).is_continued,
            _ => true,
        };
        let hurried = replied && !matches!(header.kind(), GET | FETCH | SWAP | Lock::KIND);
        let header = header.with_flags(if hurried { 0 } else { MAY_COALESCE });
        outbox.unconfirmed = !replied;
        outbox.ungranted_bytes += len + 64;
        self.singles = self.singles.saturating_add(1);
        if replied {
            if let Some(request) = request {
                engine.requests.hold(request);
            }
            outbox.data_seq = if into.is_empty() { outbox.data_seq } else { outbox.last_seq() + 1 };
            let weight = weight(header, into.len());
            outbox.expected_bytes += weight;
            outbox.expected.push_back(Expected {
                into,
                arrived: 0,
                earlier: 0,
                weight,
                writer: Writer::default(),
                request,
                is_abandoned: false,
            });
        }
        self.list(rank);
        engine.stats.rma_packets[0] += 1;
        (to, header, if replied { Need::Answer } else { Need::Delivery })
    }

    /// Sends a request that has no data and gets an empty reply. `request` makes it from the target's number for the window.
    pub(super) fn signal<R: Into<Header>>(&mut self, engine: &mut Engine, rank: usize, request: impl FnOnce(u32) -> R) {
        self.send(engine, rank, request(self.targets[rank].number).into(), &Buffer::EMPTY, Buffer::EMPTY, None);
    }

    pub(super) fn request_lock(&mut self, engine: &mut Engine, rank: usize, lock: LockKind) {
        let since = self.locks_on_use.map_or(0, u64::from);
        self.signal(engine, rank, |window| Lock { window, since, exclusive: lock == LockKind::Exclusive });
        let target = &mut self.targets[rank];
        target.lock = Some(lock);
        target.outbox.lock_seq = target.outbox.last_seq();
        target.outbox.ungranted_bytes = 0;
    }

    pub(super) fn request(
        &mut self,
        engine: &mut Engine,
        rank: usize,
        offset: isize,
        at: &Location,
        action: Action,
        request: Option<RequestId>,
    ) {
        let mut access = Access { window: self.targets[rank].number, offset: offset as u64, ..Access::default() };
        if at.datatype.is_contiguous(at.count) {
            access.offset = access.offset.wrapping_add_signed(at.datatype.true_lb() as i64);
        } else {
            access.typed = true;
            self.describe(engine, rank, at);
        }
        let most = longest_piece(engine, self.comm.group().peer(rank));
        // Sends `data`, and fetches `into`, from byte `start` to `end` in requests of `piece` bytes.
        let mut pieces = |kind,
                          access,
                          data: Option<&Buffer<'static>>,
                          into: Option<&Buffer<'static>>,
                          (first, end): (usize, usize),
                          piece: usize| {
            let mut start = first;
            let on_device = data.filter(|data| data.is_on_device() && start < end);
            let reader = on_device.map(|data| SharedReader::new(Reader::new(data.clone(), piece).into()));
            while start < end {
                let len = piece.min(end - start);
                let access = Access { start: start as u64, is_continued: start + len < end, ..access };
                let header = access.header(kind);
                let into = match into {
                    Some(into) if !access.is_continued => into.part(first, end - first),
                    _ => Buffer::EMPTY,
                };
                match (data, &reader) {
                    (Some(data), Some(reader)) => {
                        let (to, header, need) = self.record(engine, rank, header, len, into, request);
                        let stream = Stream { header, buffer: data.part(start, len), request, need };
                        engine.stream_from(to, stream, reader.clone(), start);
                    }
                    (Some(data), None) => self.send(engine, rank, header, &data.part(start, len), into, request),
                    (None, _) => self.get(engine, rank, (access, len), into, request),
                }
                start += len;
            }
        };
        match action {
            Action::Put(data) => pieces(PUT, access, Some(data), None, (0, data.len()), most),
            Action::Get(result) => pieces(GET, access, None, Some(result), (0, result.len()), usize::MAX),
            Action::Accumulate { data, op, basic, result } => {
                let (access, size) = (Access { op: op as u8, basic: basic as u8, ..access }, basic.size().max(1));
                let len = if op == Builtin::NoOp { 0 } else { data.len() };
                let end = result.map_or(len, Buffer::len);
                let piece = if end <= most { most } else { most - most % size };
                pieces(if result.is_some() { FETCH } else { ACCUMULATE }, access, Some(data), result, (0, len), piece);
                pieces(GET, Access { atomic: true, ..access }, None, result, (len, end), piece);
            }
            Action::Swap { compare, data, result } => {
                let (mut both, len) = ([0; 32], data.len());
                compare.read(&mut both[..len]);
                data.read(&mut both[len..2 * len]);
                self.send_bytes(engine, rank, access.header(SWAP), &mut both[..2 * len], result.clone(), request);
            }
        }
    }

    /// Sends the target's datatype ahead of an operation.
    #[inline(never)]
    fn describe(&mut self, engine: &mut Engine, rank: usize, at: &Location) {
        let mut bytes = at.datatype.to_bytes();
        let header = Header::from(Type { window: self.targets[rank].number, count: at.count, len: bytes.len() });
        self.targets[rank].outbox.ungranted_bytes += bytes.len();
        let region = Region::of(&mut bytes);
        engine.send_copy(self.comm.group().peer(rank), header.with_flags(MAY_COALESCE), region, Need::None);
    }

    #[inline(always)]
    pub(super) fn on_reply(&mut self, engine: &mut Engine, rank: usize, header: Reply, payload: Region) -> Result<()> {
        let error = header.outside.then(|| self.outside(rank, header.offset as isize, 0));
        self.service.lock.hear(if header.outside { 0 } else { header.offset });
        let outbox = &mut self.targets[rank].outbox;
        let fits = |reply: &&mut Expected| payload.len() <= reply.into.len() - reply.arrived;
        let reply = outbox.expected.front_mut().filter(fits).ok_or_else(|| error!(Intern, "a reply to no request"))?;
        if !reply.is_abandoned {
            engine.store(&mut reply.writer, (&reply.into, reply.into.len()), reply.arrived, payload, reply.request);
        }
        reply.arrived += payload.len();
        if reply.arrived - reply.earlier < header.len {
            return Ok(());
        }
        engine.stats.rma_packets[1] += 1;
        if let Some(error) = error {
            outbox.error.get_or_insert(error);
        }
        if header.is_continued {
            reply.earlier = reply.arrived;
            return Ok(());
        }
        let request = reply.request;
        outbox.expected_bytes -= reply.weight;
        outbox.expected.pop_front();
        outbox.answered += 1;
        if let Some(request) = request {
            engine.requests.release(request);
        }
        Ok(())
    }
}
