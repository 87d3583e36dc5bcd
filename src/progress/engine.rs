//! Sending that never fails and never blocks: what finds no room waits in a backlog, in order.

use super::alarm::Alarm;
use super::asks::{Asks, Need};
use super::waiting::Waiting;
use super::watch::{Happening, Watch};
use super::{Queues, RequestId, Requests, Tally, Turn};
use crate::config::Settings;
use crate::model::Buffer;
use crate::os::{Region, Scratch};
use crate::transport::{Header, Links, Payload, Rank};

/// The flag of every packet of a [`Stream`] but the first.
pub const MORE: u8 = 0x80;

/// From this many bytes on, overlap is worth setting a timer for.
const URGENT_BYTES: usize = 512 << 10;

/// A buffer that goes out as consecutive packets with one header.
pub struct Stream {
    pub header: Header,
    pub buffer: Buffer<'static>,
    /// Held until the last byte has left the buffer.
    pub request: Option<RequestId>,
    /// What the packets need from the peer once they are out.
    pub need: Need,
}

struct Queued {
    stream: Stream,
    sent: usize,
    copy: Option<Scratch>,
}

pub struct Engine {
    pub links: Links,
    pub requests: Requests,
    pub settings: &'static Settings,
    pub tally: Tally,
    pub watch: Option<Box<Watch>>,
    /// Whether the helper is the one inside.
    pub by_helper: bool,
    /// At least the greatest need of any unfinished work. Leaving compares it with what the alarm is set for.
    pub(super) urgency: Need,
    pub(super) alarm: &'static Alarm,
    pub(super) asks: Asks,
    pub(super) waiting: Waiting,
    backlog: Queues<Queued>,
    backlog_bytes: usize,
}

impl Need {
    /// The need of a transfer of `len` bytes that cannot go on by itself.
    pub fn for_transfer(len: usize) -> Self {
        if len >= URGENT_BYTES { Self::Urgent } else { Self::Answer }
    }
}

impl Engine {
    /// `oversubscribed` says that the host's ranks outnumber its CPUs.
    pub fn new(
        links: Links,
        own: Rank,
        settings: &'static Settings,
        alarm: &'static Alarm,
        oversubscribed: bool,
    ) -> Self {
        Self {
            links,
            requests: Requests::default(),
            settings,
            tally: Tally::default(),
            watch: None,
            by_helper: false,
            urgency: Need::None,
            alarm,
            asks: Asks::new(own),
            waiting: Waiting::new(settings, oversubscribed),
            backlog: Queues::default(),
            backlog_bytes: 0,
        }
    }

    /// The same with nothing under way, and with no network.
    pub fn emptied(mut self) -> Self {
        self.links.close();
        Self::new(self.links, 0, self.settings, self.alarm, self.waiting.oversubscribed)
    }

    pub fn is_oversubscribed(&self) -> bool {
        self.waiting.oversubscribed
    }

    pub fn set_oversubscribed(&mut self, oversubscribed: bool) {
        let Waiting { spins, test_spins, .. } = Waiting::new(self.settings, oversubscribed);
        (self.waiting.oversubscribed, self.waiting.spins, self.waiting.test_spins) =
            (oversubscribed, spins, test_spins);
    }

    #[inline(always)]
    pub fn note_sent(&mut self, to: Rank, len: usize) {
        if let Some(watch) = &mut self.watch {
            watch.count(0, self.links.is_near(to), len);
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
            watch.count(1, self.links.is_near(from), len);
            watch.tell(Happening::Completed, &mut self.requests, request);
        }
    }

    /// Sends one packet now, unless there is no room or earlier ones wait for it.
    #[inline(always)]
    pub fn try_send(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        !self.backlog.has(to) && self.links.send(to, header, payload)
    }

    /// Sends one packet that has no payload.
    pub fn send(&mut self, to: Rank, header: impl Into<Header>, need: Need) {
        self.send_copy(to, header.into(), Region::EMPTY, need);
    }

    /// The same, with `bytes`.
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
        self.enqueue(to, Queued { stream, sent: 0, copy: Some(copy) });
    }

    pub fn stream(&mut self, to: Rank, stream: Stream) {
        let mut queued = Queued { stream, sent: 0, copy: None };
        if !self.backlog.has(to) && queued.push(to, &mut self.links) == Turn::Done {
            return self.ask(to, queued.stream.need);
        }
        self.enqueue(to, queued);
    }

    fn enqueue(&mut self, to: Rank, queued: Queued) {
        queued.stream.request.inspect(|&request| self.requests.hold(request));
        self.ask(to, Need::for_transfer(queued.stream.buffer.len()));
        self.backlog_bytes += queued.footprint();
        self.backlog.push(to, queued);
    }

    /// Notes that what has been sent to `peer` needs its attention.
    #[inline(always)]
    pub fn ask(&mut self, peer: Rank, need: Need) {
        if need != Need::None {
            self.ask_again(peer, need);
            if !self.links.is_near(peer) {
                self.asks.renew(peer);
            }
        }
    }

    /// As [`Self::ask`], for a need that has not been met since it was first noted.
    #[inline]
    pub fn ask_again(&mut self, peer: Rank, need: Need) {
        self.asks.add(peer, need);
        self.raise(need);
    }

    /// Notes that nothing asked of a peer is urgent any more.
    pub fn calm_asks(&mut self) {
        self.asks.limit(Need::Answer);
    }

    /// Once all ranks are finalizing, none needs a wake-up, and one might find nobody there.
    pub fn stop_asking(&mut self) {
        self.asks.clear();
    }

    /// What the helper's alarm would be set for.
    #[cfg(test)]
    pub fn urgency(&self) -> Need {
        self.urgency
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
        let Self { backlog, backlog_bytes, links, requests, asks, urgency, .. } = self;
        backlog.serve(|to, queued| {
            let turn = queued.push(to, links);
            let need = if turn == Turn::Done { queued.stream.need } else { Need::Answer };
            if need != Need::None {
                asks.add(to, need);
                *urgency = need.max(*urgency);
            }
            if turn == Turn::Done {
                *backlog_bytes -= queued.footprint();
                queued.stream.request.inspect(|&request| requests.release(request));
            }
            turn
        })
    }

    /// Whether packets are still held here.
    pub fn has_unsent(&self) -> bool {
        self.has_backlog() || self.links.has_unsent()
    }

    /// What the work that this rank has to do itself needs, apart from the protocols' own.
    #[unsafe(link_section = ".hot")]
    pub fn own_need(&self) -> Need {
        let queued = self.backlog.iter().map(|(_, queue)| Need::for_transfer(queue[0].stream.buffer.len())).max();
        queued.unwrap_or_default().max(if self.links.network_is_busy() { Need::Urgent } else { Need::None })
    }
}

impl Queued {
    fn footprint(&self) -> usize {
        size_of::<Self>() + self.copy.as_ref().map_or(0, |copy| copy.region().len())
    }

    fn push(&mut self, to: Rank, links: &mut Links) -> Turn {
        let (buffer, most, mut turn) = (&self.stream.buffer, links.piece(to, self.stream.buffer.len()), Turn::Stuck);
        loop {
            let len = most.min(buffer.len() - self.sent);
            if !links.send(to, self.stream.header, Payload { buffer, offset: self.sent, len }) {
                return turn;
            }
            self.stream.header = self.stream.header.with_flags(MORE);
            (self.sent, turn) = (self.sent + len, Turn::Moved);
            if self.sent == buffer.len() {
                return Turn::Done;
            }
        }
    }
}
