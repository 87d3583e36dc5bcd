//! Messages that travel at once, and the credits that bound how many bytes of them a receiver must hold.

use super::packets::{Credit, Eager};
use super::{Address, Body, Envelope, Message, Mode, P2p, Posted, Receive};
use crate::config::Settings;
use crate::error::Result;
use crate::model::Buffer;
use crate::os::{Region, Scratch};
use crate::progress::{Engine, Need, RequestId, Requests, Stream};
use crate::transport::{Header, MIN_PAYLOAD, Packet, Payload, Rank};

/// The shortest message that waits for its receive, unless `UCX_RNDV_THRESH` says otherwise.
const RENDEZVOUS: usize = (64 << 10) + 1;
/// What a message costs its receiver beyond its bytes.
const OVERHEAD: u32 = 128;
/// The most messages that are delivered in one go.
const BURST: usize = 64;
/// A rank's credit for all peers together, and the least and the most for one.
const CREDIT: (usize, usize, usize) = (64 << 20, 256 << 10, 8 << 20);

/// What `MPIR_CVAR_UNEXPECTED_LIMIT` is by default.
const SPILL: usize = 256 << 20;

#[derive(Clone, Copy)]
pub struct Limits {
    pub spill: usize,
    /// Within the node, and beyond it.
    rendezvous: [u32; 2],
    pub credit: u32,
    match_threshold: usize,
    /// Within the node, a shorter message is eager and needs no attention.
    tiny: usize,
}

/// The flow control between this rank and one peer.
pub struct Account {
    /// How much more this rank may send eagerly.
    credit: u32,
    /// What it has received and not yet reported.
    owed: u32,
    rendezvous: u32,
    /// Whether a wait has become long since credit last came, so that sends without any are copied at once.
    pub spills: bool,
}

impl Account {
    /// Whether a message would be eager, given credit.
    pub fn is_short(&self, len: usize) -> bool {
        len < self.rendezvous as usize
    }
}

impl Limits {
    pub fn new(settings: &Settings, size: usize) -> Self {
        let spill = settings.unexpected_limit.0.unwrap_or(SPILL);
        let credit = (CREDIT.0.min(spill) / size).clamp(CREDIT.1, CREDIT.2);
        let sizes = [settings.rendezvous.intra, settings.rendezvous.inter];
        let rendezvous = sizes.map(|size| size.0.unwrap_or(RENDEZVOUS).min(credit) as u32);
        let match_threshold = settings.match_threshold.0.unwrap_or(1024);
        Self {
            spill,
            rendezvous,
            credit: credit as u32,
            match_threshold,
            tiny: match_threshold.min(rendezvous[0] as usize),
        }
    }

    pub fn account(&self, local: bool) -> Account {
        Account { credit: self.credit, owed: 0, spills: false, rendezvous: self.rendezvous[usize::from(!local)] }
    }

    #[inline(always)]
    fn need(&self, len: usize, mode: Mode) -> Need {
        match mode.prompt {
            true => Need::Answer,
            false if len >= self.match_threshold => Need::Delivery,
            false => Need::None,
        }
    }
}

/// Spare memory for unexpected messages, by the logarithm of its length.
#[derive(Default)]
pub struct Pool {
    spare: [Vec<Scratch>; 18],
    bytes: usize,
}

impl Pool {
    const MOST: usize = 4 << 20;

    pub fn take(&mut self, len: usize) -> Result<Scratch> {
        let len = len.max(32).next_power_of_two();
        let spare = self.spare.get_mut(len.ilog2() as usize).and_then(Vec::pop);
        spare.inspect(|_| self.bytes -= len).map_or_else(|| Scratch::new(len), Ok)
    }

    pub fn give(&mut self, memory: Scratch) {
        let len = memory.region().len();
        if let Some(spare) = self.spare.get_mut(len.ilog2() as usize).filter(|_| self.bytes < Self::MOST) {
            self.bytes += len;
            spare.push(memory);
        }
    }
}

impl P2p {
    /// Sends a small message whole, if there is room now. That needs no request.
    #[inline(always)]
    pub fn try_send(&mut self, Address { to, envelope }: Address, buffer: &Buffer, mode: Mode) -> bool {
        let (account, len) = (&mut self.accounts[to as usize], buffer.len());
        let small = len <= MIN_PAYLOAD && (len as u32) < account.rendezvous && !mode.synchronous;
        if !(small && len as u32 + OVERHEAD <= account.credit) {
            return false;
        }
        let header = Header::from(Eager::new(envelope, len)).with_flags(mode.flags());
        let sent = self.engine.try_send(to, header, Payload::whole(buffer));
        if sent {
            account.credit -= len as u32 + OVERHEAD;
            self.engine.tally.messages += 1;
            self.engine.ask(to, self.limits.need(len, mode));
        }
        sent
    }

    /// The same for a message that fits a slot of a lane, and leaves nothing to do.
    #[inline(always)]
    pub fn try_send_tiny(&mut self, Address { to, envelope }: Address, bytes: Region) -> Option<()> {
        let (account, len) = (self.accounts.get_mut(to as usize)?, bytes.len());
        (len < self.limits.tiny && !self.engine.has_backlog()).then_some(())?;
        let credit = account.credit.checked_sub(len as u32 + OVERHEAD)?;
        self.engine.links.shm.try_send_inline(to, Eager::new(envelope, len).into(), bytes)?;
        account.credit = credit;
        self.engine.tally.messages += 1;
        Some(())
    }

    /// Sends a short message. False if the credit is too low.
    pub(super) fn stream_eagerly(&mut self, address: Address, buffer: &Buffer, mode: Mode, request: RequestId) -> bool {
        let (account, len) = (&mut self.accounts[address.to as usize], buffer.len());
        let Some(credit) = account.credit.checked_sub(len as u32 + OVERHEAD) else {
            self.engine.tally.out_of_credit += 1;
            return false;
        };
        account.credit = credit;
        let (header, need) = (Eager::new(address.envelope, len).into(), self.limits.need(len, mode));
        self.engine.stream(address.to, Stream { header, buffer: buffer.clone(), request: Some(request), need });
        true
    }

    /// Handles the common packet, as [`fill_first`] has it.
    #[inline(always)]
    pub fn try_deliver(&mut self, &Packet { from, header, payload }: &Packet) -> bool {
        let delivered = fill_first(&mut self.posted, &mut self.engine.requests, header, payload);
        if delivered {
            self.settle(from, 1, payload.len());
        }
        delivered
    }

    /// The same for the small messages that `from` has put behind the last packet in shared memory.
    #[inline(never)]
    pub fn deliver_burst(&mut self, from: Rank) {
        let (Engine { links, requests, .. }, posted) = (&mut self.engine, &mut self.posted);
        let (expected, mut bytes) = (posted.recent(), 0);
        links.shm.pop_burst(
            from,
            expected.min(BURST),
            #[inline(always)]
            |header, payload| {
                let delivered = fill_first(posted, requests, header, payload);
                bytes += if delivered { payload.len() } else { 0 };
                delivered
            },
        );
        self.settle(from, expected - self.posted.recent(), bytes);
    }

    pub(super) fn on_eager(&mut self, packet: Packet) -> Result<()> {
        let Packet { from, header, payload } = packet;
        if Eager::from(header).len as usize != payload.len() {
            return self.on_fragment(packet);
        }
        let envelope = Eager::from(header).envelope();
        match self.posted.take(envelope) {
            Some(receive) => self.deliver_eager(from, envelope, payload, receive),
            None => self.hold(from, envelope, payload)?,
        }
        Ok(())
    }

    fn hold(&mut self, from: Rank, envelope: Envelope, payload: Region) -> Result<()> {
        let bytes = self.pool.take(payload.len())?;
        bytes.region().fetch_from(payload);
        self.keep(envelope, Message { from, len: payload.len(), body: Body::Eager(bytes) });
        Ok(())
    }

    pub(super) fn deliver_eager(&mut self, from: Rank, envelope: Envelope, bytes: Region, receive: Receive) {
        let fits = self.record_match(envelope, bytes.len(), &receive);
        receive.buffer.unpack(0, bytes.part(0, fits));
        self.complete(from, bytes.len(), receive.request);
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, from: Rank, len: usize, request: RequestId) {
        self.engine.requests.release(request);
        self.settle(from, 1, len);
    }

    /// Counts `messages` of `len` bytes in all as received, and returns credit once that is worth a packet.
    #[inline(always)]
    pub(super) fn settle(&mut self, from: Rank, messages: usize, len: usize) {
        self.engine.tally.messages += messages as u64;
        self.engine.tally.bytes[usize::from(self.engine.by_helper)] += len as u64;
        let account = &mut self.accounts[from as usize];
        account.owed += len as u32 + messages as u32 * OVERHEAD;
        if account.owed >= self.limits.credit / 4 {
            self.return_credit(from);
        }
    }

    #[cold]
    fn return_credit(&mut self, to: Rank) {
        let bytes = std::mem::take(&mut self.accounts[to as usize].owed);
        self.engine.send(to, Credit { bytes }, &[], Need::None);
    }

    pub(super) fn on_credit(&mut self, packet: Packet) {
        let account = &mut self.accounts[packet.from as usize];
        (account.credit, account.spills) = (account.credit.saturating_add(Credit::from(packet.header).bytes), false);
    }
}

/// Delivers a packet, if it is a whole message for the oldest receive, which is contiguous and long enough.
#[inline(always)]
fn fill_first(posted: &mut Posted<Receive>, requests: &mut Requests, header: Header, payload: Region) -> bool {
    let (envelope, len) = (Eager::from(header).envelope(), payload.len());
    if header.kind() == Eager::KIND
        && Eager::from(header).len as usize == len
        && let Some(&Receive { ref buffer, request }) = posted.first_for(envelope)
        && let Some(into) = buffer.region().filter(|into| into.len() >= len)
    {
        // A contiguous buffer owns nothing, and to drop it would cost a copy.
        std::mem::forget(posted.take_first());
        into.fetch_from(payload);
        requests.outcome(request).add(envelope.source, envelope.tag, len);
        requests.release(request);
        return true;
    }
    false
}

impl Mode {
    #[inline(always)]
    fn flags(self) -> u8 {
        if self.blocking { 0 } else { crate::transport::MAY_COALESCE }
    }
}
