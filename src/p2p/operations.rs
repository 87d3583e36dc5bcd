//! Sends, receives, probes and cancels: the choice of a protocol, and the routing of packets to it.

use super::matching::{ANY, Envelope};
use super::message::{Address, Body, Message, Mode, Receive};
use super::packets::{Cancel, Credit, Cts, Data, Direct, Eager, Fin, Revoke, Rtr, Rts};
use super::state::P2p;
use crate::error::Result;
use crate::handle::Owner;
use crate::model::Buffer;
use crate::os::{Region, Scratch};
use crate::progress::{Need, RequestId};
use crate::transport::{Packet, Placed, kind};

impl P2p {
    /// Starts a send, which holds `request` until `buffer` may be reused.
    pub fn send(&mut self, address: Address, buffer: &Buffer<'static>, mode: Mode, request: RequestId) {
        if !self.try_send(address, buffer, mode) {
            self.send_later(address, buffer, mode, request);
        }
    }

    /// Starts a send of the library's own memory, which `request` keeps until it is freed.
    pub fn send_owned(&mut self, address: Address, bytes: Scratch, mode: Mode, request: RequestId) {
        if !self.try_send(address, &bytes.region().into(), mode) {
            // SAFETY: the send holds the request while it uses the bytes, and only a request that is done is freed.
            self.send_later(address, &unsafe { bytes.region().detach() }.into(), mode, request);
            self.engine.requests.keep(request, bytes);
        }
    }

    /// The rest of [`Self::send`], for when [`Self::try_send`] has failed.
    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    pub fn send_later(&mut self, address: Address, buffer: &Buffer<'static>, mode: Mode, request: RequestId) {
        if let Some(error) = self.refusal(address) {
            return self.engine.requests.abort(request, &error);
        }
        self.engine.stats.messages += 1;
        self.note_sent(address, buffer.len());
        let is_intra_node = self.engine.links.is_intra_node(address.to);
        if !is_intra_node
            && let Some(offer) = self.offers.count(address)
            && self.send_direct(offer, address, buffer, mode, request)
        {
            return;
        }
        let is_short = self.limits.is_short(buffer.len(), is_intra_node);
        if is_short
            && (mode.synchronous || self.withholds(address.envelope, mode))
            && self.try_send_synchronous(address, buffer, mode, request)
        {
            return;
        }
        let (is_short, spills) = (is_short && !mode.synchronous, self.is_spilling(address.to));
        if !(is_short && !self.withholds(address.envelope, mode) && self.stream_eagerly(address, buffer, mode, request))
        {
            let starved = is_short && address.envelope.is_users();
            self.send_rts(address, buffer, mode, request, starved.then_some(spills));
        }
    }

    /// Starts a receive, which holds `request` until the message is in `buffer`.
    pub fn receive(&mut self, pattern: Envelope, buffer: Buffer<'static>, request: RequestId) {
        self.engine.requests.hold(request);
        if !self.unexpected.is_empty()
            && let Some((envelope, message)) = self.unexpected.take(pattern)
        {
            return self.deliver(envelope, message, Receive::new(buffer, request));
        }
        if buffer.is_on_device() {
            self.awaits_device.set(true);
            self.engine.raise(Need::Answer);
        }
        self.posted.push(pattern, Receive::new(buffer, request));
    }

    /// Starts a receive into contiguous memory. Unlike [`Self::receive`], it is cheap to inline.
    #[inline(always)]
    pub fn receive_into(
        &mut self,
        Envelope { context, source, tag }: Envelope,
        memory: Region<'static>,
        request: RequestId,
    ) {
        if self.unexpected.is_empty() {
            self.engine.requests.hold(request);
            self.posted.push(Envelope { context, source, tag }, Receive::new(memory.into(), request));
        } else {
            self.receive(Envelope { context, source, tag }, memory.into(), request);
        }
    }

    /// Whether a message of `len` bytes waits at its sender, even within a node.
    #[inline(always)]
    pub fn is_long(&self, len: usize) -> bool {
        !self.limits.is_short(len, true)
    }

    /// Makes a request and posts its receive, if that needs neither matching nor memory. See [`crate::progress::Requests::try_start`].
    #[inline(always)]
    pub fn try_post(&mut self, pattern: Envelope, memory: Region<'static>, owner: Owner) -> Option<(RequestId, u32)> {
        let is_long = self.is_long(memory.len()) || self.is_worth_a_sink(memory.len());
        if !self.unexpected.is_empty() || !self.posted.has_room() || is_long {
            return None;
        }
        self.engine.requests.try_start(
            owner,
            #[inline(always)]
            |request| self.posted.push(pattern, Receive::new(memory.into(), request)),
        )
    }

    #[inline(always)]
    pub fn expects_more(&self) -> bool {
        self.posted.recent() > 0 || !self.partials.is_empty()
    }

    /// The envelope and length of the message that a receive would get.
    #[inline]
    pub fn probe(&mut self, pattern: Envelope) -> Option<(Envelope, usize)> {
        if self.unexpected.is_empty() {
            return None;
        }
        self.unexpected.peek(pattern).map(|(envelope, message)| (*envelope, message.len))
    }

    /// The short path of a probe that finds nothing. False if nothing was done.
    #[inline(always)]
    pub fn try_empty_probe(&mut self) -> bool {
        self.unexpected.is_empty()
            && !self.has_pending_work()
            && !self.engine.has_faults
            && self.engine.try_empty_test()
    }

    /// Takes a message out of matching, for [`Self::receive_message`].
    pub fn claim(&mut self, pattern: Envelope) -> Option<(Envelope, Message)> {
        let claimed = self.unexpected.take(pattern)?;
        self.tell_checker(claimed.0, |checker| checker.claimed(claimed.0));
        Some(claimed)
    }

    pub fn receive_message(
        &mut self,
        (envelope, message): (Envelope, Message),
        buffer: Buffer<'static>,
        request: RequestId,
    ) {
        self.engine.requests.hold(request);
        self.tell_checker(envelope, |checker| checker.unclaimed(envelope));
        self.deliver(envelope, message, Receive::new(buffer, request));
    }

    /// Keeps a message until it is received, unless its communicator has been freed.
    pub(super) fn keep(&mut self, envelope: Envelope, message: Message) {
        if !self.retired.contains(envelope.context) {
            return self.unexpected.push(envelope, message);
        }
        match message.body {
            Body::Eager(bytes) => {
                self.pool.give(bytes);
                self.count_received(message.from, 1, message.len);
            }
            Body::Rts(ref remote) if remote.decline(message.from, &mut self.engine) => {}
            Body::Rts(_) | Body::Synchronous(..) => self.unexpected.push(envelope, message),
        }
    }

    /// Drops the user's messages in `context`, now and when they come. No receive will be posted in it any more.
    pub fn retire(&mut self, context: u64) {
        self.retired.insert(context);
        crate::trace::retire(context);
        let any = Envelope { context, source: ANY, tag: ANY };
        let orphans: Vec<_> = std::iter::from_fn(|| self.unexpected.take(any)).collect();
        orphans.into_iter().for_each(|(envelope, message)| self.keep(envelope, message));
    }

    /// Hands a message that came first to its receive.
    #[inline(never)]
    pub(super) fn deliver(&mut self, envelope: Envelope, Message { from, len, body }: Message, receive: Receive) {
        match body {
            Body::Eager(bytes) => {
                self.deliver_eager(from, envelope, bytes.region().part(0, len), receive);
                self.pool.give(bytes);
            }
            Body::Synchronous(bytes, rts) => {
                rts.send_fin(from, &mut self.engine);
                self.deliver(envelope, Message { from, len, body: Body::Eager(bytes) }, receive);
            }
            Body::Rts(remote) => {
                let late = &mut self.engine.stats.late;
                *late = (late.0 + 1, late.1 + len as u64);
                self.accept(from, envelope, len, remote, receive);
            }
        }
    }

    /// Records the match of a message of `len` bytes, and returns how many of them fit.
    #[inline(always)]
    pub(super) fn record_match(&mut self, envelope: Envelope, len: usize, receive: &Receive) -> usize {
        let room = receive.buffer.len();
        self.engine.requests.outcome(receive.request).add(envelope.source, envelope.tag, len.min(room));
        self.engine.note_matched(receive.request);
        self.note_matched(envelope, Some((receive.request, len)));
        self.engine.note_buffer(receive.request);
        if len != room {
            self.check_fit(envelope, len, receive);
        }
        len.min(room)
    }

    #[inline(never)]
    fn check_fit(&mut self, envelope: Envelope, len: usize, Receive { buffer, request, .. }: &Receive) {
        // The source of the library's own messages holds more than a rank.
        let from = || if envelope.is_users() { format!(" from rank {}", envelope.source) } else { String::new() };
        let error = match buffer.len() {
            room if len > room => {
                error!(Truncate, "a message of {len} bytes{} does not fit in {room} bytes", from())
            }
            _ if buffer.splits_element(len) => {
                error!(Type, "a message of {len} bytes{} ends within an element", from())
            }
            _ => return,
        };
        self.engine.requests.fail(*request, error);
    }

    /// Cancels the request's receive or send, if that has not been matched.
    pub fn cancel(&mut self, request: RequestId) {
        if let Some(pattern) = self.posted.pattern_of(request.0.into())
            && !self.must_revoke(pattern, request, None)
            && let Some(receive) = self.posted.remove(request.0.into())
        {
            self.discard(pattern, receive);
            self.engine.requests.outcome(request).cancelled = true;
            self.engine.requests.release(request);
        }
        self.cancel_send(request);
    }

    /// Handles a point-to-point packet. An error means that the peer has broken the protocol.
    #[unsafe(link_section = ".hot")]
    pub fn receive_packet(&mut self, packet: Packet) -> Result<()> {
        match packet.header.kind() {
            Eager::KIND => self.on_eager(packet)?,
            kind::SYNCHRONOUS => self.on_synchronous(packet)?,
            Rts::KIND => self.on_rts(packet)?,
            Rtr::KIND => self.on_rtr(packet)?,
            Direct::KIND => self.on_direct(packet)?,
            Placed::KIND => self.on_placed(packet)?,
            Revoke::KIND => self.on_revoke(packet)?,
            Cts::KIND => self.on_cts(packet)?,
            Data::KIND => self.on_data(packet)?,
            Fin::KIND => self.on_fin(packet)?,
            Cancel::KIND => self.on_cancel(packet),
            kind::NOTE => self.on_note(packet)?,
            Credit::KIND => self.on_credit(packet),
            kind => bail!(Intern, "unknown kind {kind}"),
        }
        Ok(())
    }

    /// Whether there is work that no packet will prompt.
    #[inline(always)]
    pub fn has_pending_work(&self) -> bool {
        self.engine.has_backlog()
            | self.engine.has_device_work()
            | self.transfers.is_active()
            | !self.engine.requests.resumable.is_empty()
            | self.has_calls()
    }

    /// Advances the work that no packet will prompt. True if any moved.
    #[inline(never)]
    pub fn do_pending_work(&mut self) -> bool {
        self.engine.advance_copies() | self.engine.drain_backlog() | self.move_transfers() | self.resume_tasks()
    }

    #[unsafe(link_section = ".hot")]
    pub fn pending_need(&self) -> Need {
        self.awaits_device.set(self.awaits_device.get() && !self.posted.is_empty());
        let is_idle = self.engine.requests.resumable.is_empty() && !self.awaits_device.get();
        let tasks = if is_idle { Need::None } else { Need::Answer };
        self.engine.own_need().max(self.transfers.need()).max(tasks)
    }
}
