//! Messages: matching, the eager and rendezvous protocols, flow control, and tasks that are made of messages.

mod eager;
mod fragments;
mod matching;
mod packets;
mod rendezvous;
mod retired;
mod spill;
mod state;
mod task;
mod ways;

use eager::{Account, Pool};
use fragments::Partials;
pub use matching::{ANY, Envelope};
use matching::{Named, Posted, Unexpected};
pub use packets::KINDS;
use packets::{Cancel, Credit, Cts, Data, Eager, Fin, Rts};
use rendezvous::{RemoteSend, Transfers};
use retired::Retired;
pub use state::{Pending, Role};
use task::Tasks;
pub use task::{Step, Task};

use crate::error::Result;
use crate::model::{Buffer, Comm};
use crate::os::{Region, Scratch};
use crate::progress::{self, Engine, Need, RequestId};
use crate::transport::{Packet, Rank};

#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// The send completes only once it has been matched.
    pub synchronous: bool,
    /// The caller waits for the send straight away.
    pub blocking: bool,
    /// The receiver has more to do when the message arrives, even if it is away.
    pub prompt: bool,
}

/// Where a message goes, and how it is labelled.
#[derive(Clone, Copy)]
pub struct Address {
    pub to: Rank,
    pub envelope: Envelope,
}

impl Address {
    /// `rank` is one of the communicator's peers.
    #[inline(always)]
    pub fn new(comm: &Comm, rank: usize, tag: i32) -> Self {
        let envelope = Envelope { context: comm.context(), source: comm.rank() as i32, tag };
        Self { to: comm.peers().world_rank(rank), envelope }
    }
}

impl Envelope {
    /// Whether it is of the user's messages, and not of the library's own.
    pub fn is_users(self) -> bool {
        self.context & 3 == 0
    }
}

struct Receive {
    buffer: Buffer,
    request: RequestId,
}

/// A message that has arrived and has no receive yet.
pub struct Message {
    from: Rank,
    pub len: usize,
    body: Body,
}

impl Named for Receive {
    fn name(&self) -> Option<u64> {
        Some(self.request.0.into())
    }
}

impl Named for Message {
    fn name(&self) -> Option<u64> {
        if let Body::Rts(remote) = self.body { Some(RemoteSend::name(self.from, remote.rts.send)) } else { None }
    }
}

enum Body {
    Eager(Scratch),
    Rts(RemoteSend),
}

pub struct P2p {
    pub engine: Engine,
    rank: Rank,
    posted: Posted<Receive>,
    unexpected: Unexpected<Message>,
    retired: Retired,
    accounts: Vec<Account>,
    limits: eager::Limits,
    partials: Partials,
    pool: Pool,
    transfers: Transfers,
    tasks: Tasks,
}

/// The library as the layers above messages see it.
pub trait Messaging: progress::Progress {
    fn p2p(&mut self) -> &mut P2p;
}

impl P2p {
    pub fn new(engine: Engine, rank: Rank, size: usize) -> Self {
        let limits = eager::Limits::new(engine.settings, size);
        Self {
            transfers: Transfers::new(limits.spill),
            retired: Retired::default(),
            accounts: (0..size as Rank).map(|peer| limits.account(engine.links.shm.reaches(peer))).collect(),
            limits,
            engine,
            rank,
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            partials: Partials::new(size),
            pool: Pool::default(),
            tasks: Tasks::default(),
        }
    }

    /// Starts a send, which holds `request` until `buffer` may be reused.
    pub fn send(&mut self, address: Address, buffer: &Buffer, mode: Mode, request: RequestId) {
        if !self.try_send(address, buffer, mode) {
            self.send_later(address, buffer, mode, request);
        }
    }

    /// The rest of [`Self::send`], for when [`Self::try_send`] has failed.
    #[inline(never)]
    pub fn send_later(&mut self, address: Address, buffer: &Buffer, mode: Mode, request: RequestId) {
        self.engine.tally.messages += 1;
        let account = &self.accounts[address.to as usize];
        let (is_short, spills) = (!mode.synchronous && account.is_short(buffer.len()), account.spills);
        if !(is_short && self.stream_eagerly(address, buffer, mode, request)) {
            let starved = is_short && address.envelope.is_users();
            self.send_rts(address, buffer, mode, request, starved.then_some(spills));
        }
    }

    /// Starts a receive, which holds `request` until the message is in `buffer`.
    pub fn receive(&mut self, pattern: Envelope, buffer: Buffer, request: RequestId) {
        self.engine.requests.hold(request);
        if !self.unexpected.is_empty()
            && let Some((envelope, message)) = self.unexpected.take(pattern)
        {
            return self.deliver(envelope, message, Receive { buffer, request });
        }
        self.posted.push(pattern, Receive { buffer, request });
    }

    /// The same for contiguous memory, in a form that is cheap to inline.
    #[inline(always)]
    pub fn receive_into(&mut self, Envelope { context, source, tag }: Envelope, memory: Region, request: RequestId) {
        if self.unexpected.is_empty() {
            self.engine.requests.hold(request);
            self.posted.push(Envelope { context, source, tag }, Receive { buffer: memory.into(), request });
        } else {
            self.receive(Envelope { context, source, tag }, memory.into(), request);
        }
    }

    /// Makes a request and posts its receive, if that needs neither matching nor memory. See [`progress::Requests::try_start`].
    #[inline(always)]
    pub fn try_post(&mut self, pattern: Envelope, memory: Region, label: i32, limit: u32) -> Option<(RequestId, u32)> {
        (self.unexpected.is_empty() && self.posted.has_room()).then_some(())?;
        let (request, generation) = self.engine.requests.try_start(label, limit)?;
        self.posted.push(pattern, Receive { buffer: memory.into(), request });
        Some((request, generation))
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

    /// Takes a message out of matching, for [`Self::receive_message`].
    pub fn claim(&mut self, pattern: Envelope) -> Option<(Envelope, Message)> {
        self.unexpected.take(pattern)
    }

    pub fn receive_message(&mut self, (envelope, message): (Envelope, Message), buffer: Buffer, request: RequestId) {
        self.engine.requests.hold(request);
        self.deliver(envelope, message, Receive { buffer, request });
    }

    /// Keeps a message until it is received, unless its communicator has been freed.
    fn keep(&mut self, envelope: Envelope, message: Message) {
        if !self.retired.contains(envelope.context) {
            return self.unexpected.push(envelope, message);
        }
        match message.body {
            Body::Eager(bytes) => {
                self.pool.give(bytes);
                self.settle(message.from, 1, message.len);
            }
            Body::Rts(remote) if remote.decline(message.from, &mut self.engine) => {}
            Body::Rts(_) => self.unexpected.push(envelope, message),
        }
    }

    /// Drops the user's messages in `context`, now and when they come. No receive will be posted in it any more.
    pub fn retire(&mut self, context: u64) {
        self.retired.insert(context);
        let any = Envelope { context, source: ANY, tag: ANY };
        let orphans: Vec<_> = std::iter::from_fn(|| self.unexpected.take(any)).collect();
        orphans.into_iter().for_each(|(envelope, message)| self.keep(envelope, message));
    }

    /// Hands a message that came first to its receive.
    #[inline(never)]
    fn deliver(&mut self, envelope: Envelope, Message { from, len, body }: Message, receive: Receive) {
        match body {
            Body::Eager(bytes) => {
                self.deliver_eager(from, envelope, bytes.region().part(0, len), receive);
                self.pool.give(bytes);
            }
            Body::Rts(remote) => {
                let late = &mut self.engine.tally.late;
                *late = (late.0 + 1, late.1 + len as u64);
                self.accept(from, envelope, len, remote, receive);
            }
        }
    }

    /// Records the match of a message of `len` bytes, and returns how many of them fit.
    #[inline(always)]
    fn record_match(&mut self, envelope: Envelope, len: usize, receive: &Receive) -> usize {
        let room = receive.buffer.len();
        self.engine.requests.outcome(receive.request).add(envelope.source, envelope.tag, len.min(room));
        if len != room {
            self.check_fit(envelope.source, len, receive);
        }
        len.min(room)
    }

    #[inline(never)]
    fn check_fit(&mut self, source: i32, len: usize, Receive { buffer, request }: &Receive) {
        let error = match buffer.len() {
            room if len > room => {
                error!(Truncate, "a message of {len} bytes from rank {source} does not fit in {room} bytes")
            }
            _ if buffer.splits_element(len) => {
                error!(Type, "a message of {len} bytes from rank {source} ends within an element")
            }
            _ => return,
        };
        self.engine.requests.fail(*request, error);
    }

    /// Cancels the request's receive or send, if that has not been matched.
    pub fn cancel(&mut self, request: RequestId) {
        if self.posted.remove(request.0.into()).is_some() {
            self.engine.requests.outcome(request).cancelled = true;
            self.engine.requests.release(request);
        }
        self.cancel_send(request);
    }

    /// An error means that the peer has broken the protocol.
    pub fn receive_packet(&mut self, packet: Packet) -> Result<()> {
        match packet.header.kind() {
            Eager::KIND => self.on_eager(packet)?,
            Rts::KIND => self.on_rts(packet)?,
            Cts::KIND => self.on_cts(packet)?,
            Data::KIND => self.on_data(packet)?,
            Fin::KIND => self.on_fin(packet)?,
            Cancel::KIND => self.on_cancel(packet),
            Credit::KIND => self.on_credit(packet),
            kind => bail!(Intern, "unknown kind {kind}"),
        }
        Ok(())
    }

    /// Whether there is work that no packet will prompt.
    #[inline(always)]
    pub fn has_chores(&self) -> bool {
        self.engine.has_backlog()
            | self.transfers.is_active()
            | !self.engine.requests.resumable.is_empty()
            | self.has_calls()
    }

    /// Gives that work a turn, and tells whether any moved.
    #[inline(never)]
    pub fn do_chores(&mut self) -> bool {
        self.engine.drain_backlog() | self.move_transfers() | self.resume_tasks()
    }

    pub fn chores(&self) -> Need {
        let tasks = if self.engine.requests.resumable.is_empty() { Need::None } else { Need::Answer };
        self.engine.own_need().max(self.transfers.need()).max(tasks)
    }
}
