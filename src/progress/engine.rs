//! Sending that never fails and never blocks: what finds no room waits in a backlog, in order.

use std::sync::Arc;

use super::backlog::{Queued, SharedReader, Source, Stream};
use super::backoff::Policy;
use super::copies::Copies;
use super::request::Call;
use super::test_loop::TestLoop;
use super::timer::ProgressTimer;
use super::unread::{Need, Unread};
use super::waiters::Waiters;
use super::watch::{Happening, Watch};
use super::{Queues, RequestId, Requests, Stats, Turn};
use crate::config::Settings;
use crate::device::{Copying, DeviceCopy, Reader, Writer};
use crate::diagnosis::crash;
use crate::error::Error;
use crate::model::Buffer;
use crate::os::{Region, Scratch};
use crate::transport::{Header, Links, Payload, Rank};

pub struct Engine {
    pub links: Links,
    pub requests: Requests,
    pub settings: &'static Settings,
    pub stats: Stats,
    pub watch: Option<Box<Watch>>,
    /// The switch for all second paths. They are off while anything must see every call and every packet.
    pub takes_second_paths: bool,
    /// Whether a peer has died or a communicator has been revoked. The second paths are then off.
    pub has_faults: bool,
    /// Whether the progress thread is the one inside.
    pub by_progress_thread: bool,
    /// Set by a call that leaves a long receive behind, whose sender may wake the progress thread.
    pub expects_visit: bool,
    /// At least the greatest need of any unfinished work. Leaving compares it with what the timer is set for.
    pub(super) urgency: Need,
    pub timer: Arc<ProgressTimer>,
    pub policy: Policy,
    pub unread: Unread,
    pub waiters: Waiters,
    pub tests: TestLoop,
    pub copies: Copies,
    /// Whether anything waited for a GPU at its last turn. Nothing announces the end of a copy.
    has_device_work: bool,
    backlog: Queues<Queued>,
    backlog_bytes: usize,
}

impl Engine {
    pub fn new(
        links: Links,
        own: Rank,
        settings: &'static Settings,
        timer: Arc<ProgressTimer>,
        policy: Policy,
    ) -> Self {
        Self {
            links,
            requests: Requests::default(),
            settings,
            stats: Stats::default(),
            watch: None,
            takes_second_paths: true,
            has_faults: false,
            by_progress_thread: false,
            expects_visit: false,
            urgency: Need::None,
            timer,
            policy,
            unread: Unread::new(own),
            waiters: Waiters::default(),
            tests: TestLoop::default(),
            copies: Copies::default(),
            has_device_work: false,
            backlog: Queues::default(),
            backlog_bytes: 0,
        }
    }

    /// An engine on the same shared memory, with nothing under way and with no network.
    pub fn emptied(mut self) -> Self {
        self.links.close();
        Self::new(self.links, 0, self.settings, self.timer, self.policy)
    }

    pub fn is_oversubscribed(&self) -> bool {
        self.policy.is_oversubscribed
    }

    /// Whether the program's use of MPI is being checked.
    #[inline(always)]
    pub fn is_checked(&self) -> bool {
        !self.takes_second_paths && self.settings.check
    }

    /// Notes, for the report of a crash, that the buffer of `request` is about to be used.
    #[inline(always)]
    pub fn note_buffer(&self, request: RequestId) {
        if self.by_progress_thread {
            self.note_buffer_of(self.requests.call_of(request).unwrap_or(&"an operation"));
        }
    }

    #[inline(always)]
    pub fn note_buffer_of(&self, call: Call) {
        if self.by_progress_thread {
            crash::note_buffer_of(call);
        }
    }

    /// Counts a test that finds no packet. False if one may have come, or it is time to look at the clock.
    #[inline(always)]
    pub fn try_empty_test(&mut self) -> bool {
        !self.links.has_network() && self.links.is_intra_node_empty() && self.tests.try_count()
    }

    #[inline(always)]
    pub fn note_sent(&mut self, to: Rank, len: usize) {
        if let Some(watch) = &mut self.watch {
            watch.count(0, self.links.is_intra_node(to), len);
        }
    }

    #[inline(always)]
    pub fn note_matched(&mut self, request: RequestId) {
        if let Some(watch) = &self.watch {
            watch.tell(Happening::Matched, &mut self.requests, request);
        }
    }

    #[inline(always)]
    pub fn note_received(&mut self, from: Rank, len: usize, request: RequestId) {
        if let Some(watch) = &mut self.watch {
            watch.count(1, self.links.is_intra_node(from), len);
            watch.tell(Happening::Completed, &mut self.requests, request);
        }
    }

    /// Sends one packet now, unless there is no room, earlier ones wait for it, or its bytes are on a GPU.
    #[inline(always)]
    pub fn try_send(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        !self.backlog.has(to) && !payload.buffer.is_on_device() && self.links.send(to, header, payload)
    }

    /// Sends one packet that has no payload.
    pub fn send(&mut self, to: Rank, header: impl Into<Header>, need: Need) {
        self.send_copy(to, header.into(), Region::EMPTY, need);
    }

    /// Sends one packet with `bytes` as its payload.
    pub fn send_bytes(&mut self, to: Rank, header: impl Into<Header>, bytes: &mut [u8], need: Need) {
        self.send_copy(to, header.into(), Region::of(bytes), need);
    }

    /// Sends `bytes` as a stream, and is done with them when it returns.
    #[unsafe(link_section = ".hot")]
    pub fn send_copy(&mut self, to: Rank, header: Header, bytes: Region, need: Need) {
        let fits = bytes.len() <= self.links.piece(to, bytes.len());
        if fits && self.try_send(to, header, Payload::whole(&bytes.into())) {
            return self.ask(to, need);
        }
        let copy = Scratch::new(bytes.len()).unwrap_or_else(|error| crate::bootstrap::abort(1, error));
        copy.region().copy_from(bytes);
        // SAFETY: the stream and the copy leave the backlog together, and a transport keeps no payload.
        let stream = Stream { header, buffer: unsafe { copy.region().detach() }.into(), request: None, need };
        self.enqueue(to, Queued::new(stream, Source::Copy(copy)));
    }

    pub fn stream(&mut self, to: Rank, stream: Stream) {
        if stream.buffer.is_on_device() && !stream.buffer.is_empty() {
            let reader = Reader::new(stream.buffer.clone(), 1);
            return self.stream_from(to, stream, SharedReader::new(reader.into()), 0);
        }
        let mut queued = Queued::new(stream, Source::Buffer);
        if !self.backlog.has(to) && queued.push(to, &mut self.links) == Some(Turn::Done) {
            return self.ask(to, queued.stream.need);
        }
        self.enqueue(to, queued);
    }

    /// Sends a stream whose buffer is the part of the reader's that starts at `offset`.
    pub fn stream_from(&mut self, to: Rank, stream: Stream, reader: SharedReader, offset: usize) {
        self.enqueue(to, Queued::new(stream, Source::Device(reader, offset)));
        self.note_device_work();
    }

    /// Holds `request`, and all later packets for `to`, until `copy` has ended.
    pub fn pause_sending(&mut self, to: Rank, copy: DeviceCopy, request: Option<RequestId>) {
        let stream = Stream { header: Header::from_words([0; 3]), buffer: Buffer::EMPTY, request, need: Need::None };
        self.enqueue(to, Queued::new(stream, Source::Pause(Box::new(copy))));
        self.note_device_work();
    }

    /// Holds `request` until `copying` has ended.
    pub fn follow(&mut self, copying: Copying, request: Option<RequestId>) {
        self.copies.add(copying, request, &mut self.requests);
        self.note_device_work();
    }

    /// Starts a copy between two buffers, of which at least one is on a GPU. It holds `request`.
    pub fn copy(&mut self, into: &Buffer<'static>, from: &Buffer<'static>, request: Option<RequestId>) {
        self.follow(Copying::new(into, from), request);
    }

    /// Stores `bytes` at `offset` of a buffer that is being filled, in order, up to `end`. A GPU's copies hold `request`.
    #[inline(always)]
    pub fn store(
        &mut self,
        writer: &mut Writer,
        (into, end): (&Buffer<'static>, usize),
        offset: usize,
        bytes: Region,
        request: Option<RequestId>,
    ) {
        if into.is_on_device() {
            self.store_on_device(writer, &into.part(0, end), offset, bytes, request);
        } else {
            into.unpack(offset, bytes);
        }
    }

    #[cold]
    fn store_on_device(
        &mut self,
        writer: &mut Writer,
        into: &Buffer<'static>,
        offset: usize,
        bytes: Region,
        request: Option<RequestId>,
    ) {
        writer.write(into, offset, &bytes.into(), |copy| self.follow(copy.into(), request));
    }

    /// Notes work that waits for a GPU. Call it at each turn that finds the work still waiting.
    pub fn note_device_work(&mut self) {
        self.has_device_work = true;
        self.raise(Need::Urgent);
    }

    #[inline(always)]
    pub fn has_device_work(&self) -> bool {
        self.has_device_work
    }

    /// Begins a turn of all work that waits for a GPU, with the copies. True if any has moved.
    #[inline(always)]
    pub fn advance_copies(&mut self) -> bool {
        if !self.has_device_work {
            return false;
        }
        let has_moved = self.copies.advance(&mut self.requests);
        self.has_device_work = !self.copies.is_empty();
        has_moved
    }

    fn enqueue(&mut self, to: Rank, queued: Queued) {
        if let Some(request) = queued.stream.request {
            self.requests.hold(request);
        }
        self.ask(to, Need::for_transfer(queued.stream.buffer.len()));
        self.backlog_bytes += queued.footprint();
        self.backlog.push(to, queued);
    }

    /// Notes that what has been sent to `peer` needs its attention.
    #[inline(always)]
    pub fn ask(&mut self, peer: Rank, need: Need) {
        if need != Need::None {
            self.unread.add(peer, need, false);
            self.raise(need);
            if !self.links.is_intra_node(peer) {
                self.unread.renew(peer);
            }
        }
    }

    /// Notes that what is to be sent to `peer` finds no room until that reads.
    #[inline]
    pub fn ask_for_room(&mut self, peer: Rank) {
        self.unread.add(peer, Need::Answer, true);
        self.raise(Need::Answer);
    }

    /// Notes work that must go on if the application leaves.
    #[inline(always)]
    pub fn raise(&mut self, need: Need) {
        self.urgency = self.urgency.max(need);
    }

    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// The memory that the backlog takes up.
    #[inline(always)]
    pub fn backlog_bytes(&self) -> usize {
        self.backlog_bytes
    }

    pub fn has_backlog_for(&self, peer: Rank) -> bool {
        self.backlog.has(peer)
    }

    /// Each peer for which packets wait, and how many streams they belong to.
    pub fn backlogs(&self) -> impl Iterator<Item = (Rank, usize)> {
        self.backlog.iter().map(|(peer, queue)| (peer, queue.len()))
    }

    /// Sends what there is room for, and tells whether there was any.
    pub fn drain_backlog(&mut self) -> bool {
        let Self {
            backlog, backlog_bytes, links, requests, unread, urgency, by_progress_thread, has_device_work, ..
        } = self;
        backlog.serve(|to, queued| {
            if *by_progress_thread {
                let call = queued.stream.request.and_then(|request| requests.call_of(request));
                crash::note_buffer_of(call.unwrap_or(&"a window or a one-sided operation"));
            }
            let Some(turn) = queued.push(to, links) else {
                *has_device_work = true;
                return Turn::Stuck;
            };
            let need = if turn == Turn::Done { queued.stream.need } else { Need::Answer };
            unread.add(to, need, turn != Turn::Done);
            *urgency = need.max(*urgency);
            if turn == Turn::Done {
                *backlog_bytes -= queued.footprint();
                if let Some(request) = queued.stream.request {
                    requests.release(request);
                }
            }
            turn
        })
    }

    /// Drops what is queued for a peer that will never read it. Returns the requests that have failed by that.
    pub fn drop_backlog(&mut self, peer: Rank, error: &Error) -> Vec<RequestId> {
        self.unread.forget(|other| other == peer);
        let dropped = self.backlog.remove(peer);
        self.backlog_bytes -= dropped.iter().map(Queued::footprint).sum::<usize>();
        dropped.iter().filter_map(|queued| self.requests.abort_and_release(queued.stream.request?, error)).collect()
    }

    /// Whether packets are still held here.
    pub fn has_unsent(&self) -> bool {
        self.has_backlog() || self.links.has_unsent()
    }

    /// What the work that this rank has to do itself needs, apart from the protocols' own.
    #[unsafe(link_section = ".hot")]
    pub fn own_need(&self) -> Need {
        let queued = self.backlog.iter().map(|(_, queue)| Need::for_transfer(queue[0].stream.buffer.len())).max();
        let devices = if self.has_device_work || self.links.network_is_pressing() {
            Need::Urgent
        } else if self.links.network_is_busy() {
            Need::Answer
        } else {
            Need::None
        };
        queued.unwrap_or_default().max(devices)
    }
}
