//! The eager protocol: messages that are sent without waiting for their receive.

use super::credit::{LONGEST_EAGER, OVERHEAD};
use super::matching::{Envelope, Posted};
use super::message::{Address, Body, Message, Mode, Receive};
use super::outgoing::Outgoing;
use super::packets::{Credit, Eager, Rts};
use super::state::P2p;
use crate::device::Writer;
use crate::error::Result;
use crate::model::Buffer;
use crate::os::{Region, Scratch};
use crate::progress::{Engine, MORE, Need, RequestId, Requests, Stream};
use crate::transport::{Header, MIN_PAYLOAD, Packet, Payload, Rank, kind};

/// The most messages that are delivered in one go.
const BURST: usize = 64;

impl P2p {
    /// Sends a small message whole, if there is room now. That needs no request.
    #[inline(always)]
    pub fn try_send(&mut self, address: Address, buffer: &Buffer, mode: Mode) -> bool {
        let is_standard = !(mode.synchronous || mode.prompt);
        if let Some(bytes) = buffer.region().filter(|_| is_standard)
            && self.try_send_tiny(address, bytes).is_some()
        {
            return true;
        }
        !mode.synchronous && self.try_send_packet(address, buffer, mode)
    }

    /// The slower part of [`Self::try_send`]: sends any message that fits in one packet.
    #[inline(always)]
    fn try_send_packet(&mut self, Address { to, envelope }: Address, buffer: &Buffer, mode: Mode) -> bool {
        let (len, is_intra_node) = (buffer.len(), self.engine.links.is_intra_node(to));
        if self.withholds(envelope, mode)
            || self.refusal(Address { to, envelope }).is_some()
            || !is_intra_node && self.is_worth_a_sink(len) && self.offers.has_sink(Address { to, envelope })
        {
            return false;
        }
        let (account, is_small) =
            (self.accounts.entry(to), len <= MIN_PAYLOAD && self.limits.is_short(len, is_intra_node));
        let Some(spent) = is_small.then(|| self.limits.charge(account, len)).flatten() else { return false };
        let header = Header::from(Eager::new(envelope, len)).with_flags(mode.flags());
        let sent = self.engine.try_send(to, header, Payload::whole(buffer));
        if sent {
            account.spent = spent;
            if !is_intra_node {
                self.offers.count(Address { to, envelope });
            }
            self.engine.stats.messages += 1;
            self.note_sent(Address { to, envelope }, len);
            self.engine.ask(to, self.limits.need(buffer, mode));
        }
        sent
    }

    /// The fast part of [`Self::try_send`]: sends a message that fits in a slot of a lane, and needs no later progress.
    #[inline(always)]
    pub fn try_send_tiny(&mut self, Address { to, envelope }: Address, bytes: Region) -> Option<()> {
        let (account, len) = (self.accounts.at_hand(to)?, bytes.len());
        if len >= self.limits.tiny || self.engine.has_backlog() || !self.engine.takes_second_paths {
            return None;
        }
        let spent = self.limits.charge(account, len)?;
        self.engine.links.try_send_inline(to, Eager::new(envelope, len).into(), bytes)?;
        account.spent = spent;
        self.engine.stats.messages += 1;
        Some(())
    }

    /// Sends a short message. False if the credit is too low.
    pub(super) fn stream_eagerly(
        &mut self,
        address: Address,
        buffer: &Buffer<'static>,
        mode: Mode,
        request: RequestId,
    ) -> bool {
        let (account, len) = (self.accounts.entry(address.to), buffer.len());
        let Some(spent) = self.limits.charge(account, len) else {
            self.engine.stats.out_of_credit += 1;
            return false;
        };
        account.spent = spent;
        let (header, need) = (Eager::new(address.envelope, len).into(), self.limits.need(buffer, mode));
        self.engine.stream(address.to, Stream { header, buffer: buffer.clone(), request: Some(request), need });
        true
    }

    /// Sends a short synchronous message with its RTS, if there is room and credit now.
    pub(super) fn try_send_synchronous(
        &mut self,
        address: Address,
        buffer: &Buffer<'static>,
        mode: Mode,
        request: RequestId,
    ) -> bool {
        let (Address { to, envelope: Envelope { context, source, tag } }, len) = (address, buffer.len());
        let fits =
            len <= self.engine.links.piece(to, len) && (self.engine.takes_second_paths || self.engine.is_checked());
        let Some(spent) = self.limits.charge(self.accounts.entry(to), len).filter(|_| fits) else { return false };
        let (send, Mode { blocking, prompt, synchronous }) = (self.transfers.sends.vacant_key() as u32, mode);
        let rts = Rts { tag, context, send, source, blocking, prompt, synchronous, ..Rts::default() };
        if !self.engine.try_send(to, rts.header(kind::SYNCHRONOUS).with_flags(mode.flags()), Payload::whole(buffer)) {
            return false;
        }
        self.accounts.entry(to).spent = spent;
        self.transfers.sends.insert(Outgoing::new(address, buffer, request, mode));
        // A standard send that the checker holds back may yet be let go.
        if !synchronous {
            self.transfers.spill.starved.insert(send);
        }
        self.engine.requests.hold(request);
        *self.engine.requests.rendezvous(request) = send;
        self.engine.ask(to, Need::Answer.max(self.limits.need(buffer, mode)));
        true
    }

    pub(super) fn on_synchronous(&mut self, Packet { from, header, payload }: Packet) -> Result<()> {
        let rts = Rts::from(header);
        self.note_arrived(from, rts.envelope());
        self.count_arrival(from, payload.len());
        let Some(receive) = self.take_posted(rts.envelope(), payload.len()) else {
            return self.hold(from, rts.envelope(), payload, |bytes| Body::Synchronous(bytes, rts));
        };
        rts.send_fin(from, &mut self.engine);
        self.deliver_eager(from, rts.envelope(), payload, receive);
        Ok(())
    }

    /// Delivers the commonest packet, a whole message for the oldest receive. See `fill_first`.
    #[inline(always)]
    pub fn try_deliver(&mut self, &Packet { from, header, payload }: &Packet) -> bool {
        // The progress thread notes whose buffer it fills.
        let may = self.engine.takes_second_paths && !self.engine.by_progress_thread;
        let delivered = may && fill_first(&mut self.posted, &mut self.engine.requests, header, payload);
        if delivered {
            self.count_received(from, 1, payload.len());
        }
        delivered
    }

    /// Delivers in one loop the small messages that `from` has queued in shared memory, while `fill_first` accepts
    /// them.
    #[inline(never)]
    #[unsafe(link_section = ".hot")]
    pub fn deliver_burst(&mut self, from: Rank) {
        if !self.engine.takes_second_paths {
            return;
        }
        let (Engine { links, requests, .. }, posted) = (&mut self.engine, &mut self.posted);
        let (expected, mut bytes) = (posted.recent(), 0);
        links.pop_burst(
            from,
            expected.min(BURST),
            #[inline(always)]
            |header, payload| {
                let delivered = fill_first(posted, requests, header, payload);
                bytes += if delivered { payload.len() } else { 0 };
                delivered
            },
        );
        self.count_received(from, expected - self.posted.recent(), bytes);
    }

    pub(super) fn on_eager(&mut self, packet: Packet) -> Result<()> {
        let Packet { from, header, payload } = packet;
        if header.flags() & MORE == 0 {
            self.note_arrived(from, Eager::from(header).envelope());
            self.count_arrival(from, Eager::from(header).len as usize);
        }
        if Eager::from(header).len as usize != payload.len() {
            return self.on_fragment(packet);
        }
        let envelope = Eager::from(header).envelope();
        match self.take_posted(envelope, payload.len()) {
            Some(receive) => self.deliver_eager(from, envelope, payload, receive),
            None => self.hold(from, envelope, payload, Body::Eager)?,
        }
        Ok(())
    }

    fn hold(
        &mut self,
        from: Rank,
        envelope: Envelope,
        payload: Region,
        body: impl FnOnce(Scratch) -> Body,
    ) -> Result<()> {
        let bytes = self.pool.take(payload.len())?;
        bytes.region().fetch_from(payload);
        self.keep(envelope, Message { from, len: payload.len(), body: body(bytes) });
        Ok(())
    }

    pub(super) fn deliver_eager(&mut self, from: Rank, envelope: Envelope, bytes: Region, receive: Receive) {
        let fits = self.record_match(envelope, bytes.len(), &receive);
        self.engine.store(
            &mut Writer::default(),
            (&receive.buffer, fits),
            0,
            bytes.part(0, fits),
            Some(receive.request),
        );
        self.complete(from, bytes.len(), receive.request);
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, from: Rank, len: usize, request: RequestId) {
        self.engine.note_received(from, len, request);
        self.note_delivered(from, len);
        self.engine.requests.release(request);
        self.count_received(from, 1, len);
    }

    /// Counts `messages` of `len` bytes in all as received, and returns credit once that is worth a packet.
    #[inline(always)]
    pub(super) fn count_received(&mut self, from: Rank, messages: usize, len: usize) {
        self.engine.stats.messages += messages as u64;
        self.engine.stats.bytes[usize::from(self.engine.by_progress_thread)] += len as u64;
        let account = self.accounts.entry(from);
        account.owed += len as i32 + messages as i32 * OVERHEAD;
        if account.owed >= self.limits.credit / 4 {
            self.return_credit(from);
        }
    }

    #[cold]
    fn return_credit(&mut self, to: Rank) {
        let account = self.accounts.entry(to);
        let start = account.head_start();
        let mut bytes = std::mem::replace(&mut account.owed, start) - start;
        // A peer with little credit that keeps using it up costs a packet for every few messages, so it is granted
        // more.
        account.returns = account.returns.wrapping_add(1);
        if account.returns.is_multiple_of(8) {
            bytes += self.limits.grant(account, 0);
        }
        self.engine.send(to, Credit { bytes }, Need::None);
    }

    /// Grants credit to a peer that had to send a short message of `len` bytes as an RTS.
    #[cold]
    pub(super) fn grant_credit(&mut self, to: Rank, len: usize) {
        let bytes = self.limits.grant(self.accounts.entry(to), len);
        if bytes > 0 {
            self.engine.send(to, Credit { bytes }, Need::None);
        }
    }

    /// Prepares for messages to and from a process of another job.
    pub fn welcome(&mut self, inter_job_peer: Rank) {
        self.limits.welcome(self.accounts.entry(inter_job_peer));
    }

    pub(super) fn on_credit(&mut self, packet: Packet) {
        let account = self.accounts.entry(packet.from);
        let spent = account.spent.saturating_sub(Credit::from(packet.header).bytes.max(0));
        account.spent = spent.max(-(LONGEST_EAGER as i32));
        account.spills = false;
    }
}

/// Delivers a packet, if it is a whole message for the oldest receive, which is contiguous and long enough.
#[inline(always)]
fn fill_first(posted: &mut Posted<Receive>, requests: &mut Requests, header: Header, payload: Region) -> bool {
    let (envelope, len) = (Eager::from(header).envelope(), payload.len());
    if header.kind() == Eager::KIND
        && Eager::from(header).len as usize == len
        && let Some(&Receive { ref buffer, request, .. }) = posted.first_for(envelope)
        && let Some(into) = buffer.region().filter(|into| into.len() >= len)
    {
        // A contiguous buffer owns nothing, and dropping it would cost a copy.
        std::mem::forget(posted.take_first());
        into.fetch_from(payload);
        requests.release_with(request, |outcome| outcome.add(envelope.source, envelope.tag, len));
        return true;
    }
    false
}
