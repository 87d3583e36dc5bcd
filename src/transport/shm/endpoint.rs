//! Shared memory as a transport: one endpoint's readers, its polling, and cross-process copy.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use slab::Slab;

use super::cells::{CELL, CellRef, IN_CELL};
use super::host_peers::{HostPeer, HostPeers, Locator};
use super::lanes::Lanes;
use super::layout::WIDE_LANES;
use super::node::Node;
use super::notifier::Notifier;
use super::reader::Reader;
use super::segment::{Mailbox, RankInfo, Segment};
use super::writer::{Peer, Writer, Writers};
use crate::bootstrap::{Name, Rank};
use crate::error::Result;
use crate::os::{Process, Region};
use crate::transport::interface::{
    Atomics, Attributes, Event, Key, Neighbours, Post, Remote, Rights, Status, Transport, WorkId,
};
use crate::transport::kind;
use crate::transport::packet::{Header, Packet, Payload};

/// The polls between two checks for packets behind an unfinished one in an inbox, and between two reviews of the lanes
/// that this rank holds.
const LOOK_EVERY: u32 = 32;
const REVIEW_EVERY: u32 = 256;

static ATTRIBUTES: Attributes = Attributes {
    address: Vec::new(),
    max_payload: CELL,
    min_copy: 0,
    max_copy: usize::MAX,
    // The caller's endpoint is locked meanwhile.
    copy_step: 512 << 10,
    reads: true,
    windows: false,
    atomics: Atomics::None,
    takes_device_memory: false,
    round_trip: Duration::from_micros(2),
    poll_backoff: None,
    wake_fds: None,
};

pub struct Shm {
    /// A writer to another job's process points into a mapping that `host_peers` owns, so it must stay in here.
    pub(in crate::transport) writers: Writers,
    /// The peer at each place: the node's ranks, and then the processes of other jobs.
    ranks: Vec<Rank>,
    /// What this rank has registered for itself.
    registered: Slab<Region<'static>>,
    /// The inboxes, then the lanes in use.
    readers: Vec<Reader>,
    /// The reader that gave the last packet.
    current: usize,
    /// The sender's place and the cell of the last packet, if that came in a cell.
    in_hand: Option<(u16, usize)>,
    polls: u32,
    tolerates_faults: bool,
    lanes: Lanes,
    me: usize,
    mailbox: &'static Mailbox,
    segment: Segment,
    host_peers: HostPeers,
    pub node: Arc<Node>,
    /// Wakes this endpoint's own sleeping threads.
    pub notifier: Notifier,
}

impl Shm {
    /// Opens one of this rank's endpoints, which must happen only once. It needs no help from peers.
    pub fn open(node: &Arc<Node>, endpoint: usize) -> Result<Self> {
        let (places, ranks, me) = (node.places.clone(), &node.ranks, node.directory.me);
        let segment = node.directory.segment(endpoint)?;
        let mailbox = segment.mailbox(me);
        ensure!(mailbox.is_open.swap(1, Relaxed) == 0, Intern, "endpoint {endpoint} has been opened before");
        let notifier = |place| node.notifier(segment.mailbox(place), &node.directory.info(place).counts, endpoint);
        // In a lane, a reply reuses the memory of its request, which Memcheck may know as uninitialised.
        let has_lanes = !crate::os::is_under_memcheck(std::process::id());
        let until_hot = Lanes::until_hot(ranks.len(), endpoint);
        if endpoint > 0 && ranks.len() <= WIDE_LANES {
            (0..ranks.len()).for_each(|place| segment.prepare_inbox(place));
        }
        let peer = |place| {
            let until_hot = if has_lanes || place == me { until_hot } else { 0 };
            Peer::new(
                Writer::shared(segment.inbox_to(place), me as u16),
                segment.mailbox(place),
                notifier(place),
                until_hot,
            )
        };
        let peers = (0..ranks.len()).map(peer).collect();
        Ok(Self::assemble(node, notifier(me), segment.clone(), mailbox, Writers { places, peers }))
    }

    fn assemble(
        node: &Arc<Node>,
        notifier: Notifier,
        segment: Segment,
        mailbox: &'static Mailbox,
        writers: Writers,
    ) -> Self {
        let mut readers = Vec::with_capacity(segment.layout.inboxes() + segment.layout.lanes());
        readers.extend(segment.own_inboxes().map(|inbox| Reader::new(inbox, None)));
        Self {
            writers,
            ranks: node.ranks.clone(),
            registered: Slab::new(),
            readers,
            current: 0,
            in_hand: None,
            polls: 0,
            tolerates_faults: node.tolerates_faults,
            lanes: Lanes::new(segment.clone(), node.is_crowded()),
            me: node.directory.me,
            mailbox,
            segment,
            host_peers: HostPeers::default(),
            node: node.clone(),
            notifier,
        }
    }

    /// An endpoint that reaches nobody, for a simulated rank. All of them share a heap, and have one CPU or very many.
    #[cfg(all(test, not(loom)))]
    pub fn unconnected(has_one_cpu: bool) -> Self {
        static NODES: [std::sync::OnceLock<(Arc<Node>, Segment)>; 2] = [const { std::sync::OnceLock::new() }; 2];
        let (node, segment) = NODES[usize::from(has_one_cpu)].get_or_init(|| {
            let node = Node::join(&crate::bootstrap::Job::simulated(0, &[0]), None, false, None).unwrap();
            node.directory.info(0).set_cpus((0..if has_one_cpu { 1 } else { 256 }).collect());
            let segment = node.directory.segment(0).unwrap();
            (Arc::new(node), segment)
        });
        let writers = Writers { places: crate::transport::PeerTable::around(0), peers: Vec::new() };
        let mailbox = Box::leak(Box::default());
        let notifier = node.notifier(mailbox, Box::leak(Box::default()), 0);
        Self::assemble(node, notifier, segment.clone(), mailbox, writers)
    }

    /// Whether the sender of the last packet has probably sent more.
    #[inline(always)]
    pub fn is_in_burst(&self) -> bool {
        self.readers[self.current].is_in_burst()
    }

    /// Offers `accept` the packets that `from` has sent behind the last one, which must have been released. See
    /// `Reader::pop_burst`. `accept` must decline the transport's own kinds, and packets with its flag.
    #[inline(always)]
    pub fn pop_burst(&mut self, from: Rank, most: usize, accept: impl FnMut(Header, Region) -> bool) {
        self.readers[self.current].pop_burst(self.writers.places.get(from).0, most, accept);
        self.announce_room();
    }

    /// Wakes the senders that sleep until this endpoint has read.
    #[inline(always)]
    fn announce_room(&self) {
        if self.notifier.presence.has_blocked_senders() {
            self.notify_blocked_senders();
        }
    }

    #[cold]
    fn notify_blocked_senders(&self) {
        for place in self.notifier.presence.take_blocked_senders(self.writers.peers.len()) {
            self.writers.peers[place].notifier.notify();
        }
    }

    #[inline(never)]
    fn count_for_lane(&mut self, place: usize, kind: u8, len: usize) {
        let peer = &mut self.writers.peers[place];
        match self.host_peers.get(&self.node, place) {
            Some(host_peer) => {
                peer.writer.number = host_peer.number().unwrap_or(peer.writer.number);
                peer.until_hot = 0;
            }
            // A recovery sends a packet or two to many peers, and a lane's pages take longer to fault in than all of it.
            None if kind == kind::FAULT => {}
            None => self.lanes.count(place, peer, len),
        }
    }

    /// Marks this rank as one that may hold a slot without a stamp, for the [`Self::mend_inboxes`] of its peers.
    #[inline(always)]
    fn begin_writing(&self) {
        if self.tolerates_faults {
            self.mailbox.is_writing.0.store(1, Relaxed);
            std::sync::atomic::fence(Release);
        }
    }

    #[inline(always)]
    fn end_writing(&self) {
        if self.tolerates_faults {
            self.mailbox.is_writing.0.store(0, Release);
        }
    }

    /// Passes over the slots that dead peers have claimed and never stamped. It does nothing while one that lives is writing.
    pub fn mend_inboxes(&mut self) {
        let ends: Vec<_> = self.readers[..self.segment.layout.inboxes()].iter().map(Reader::claimed).collect();
        let writing =
            self.writers.peers.iter().zip(&self.ranks).filter(|(peer, _)| peer.mailbox.is_writing.0.load(Acquire) == 1);
        let are_dead: Vec<_> =
            writing.map(|(peer, &rank)| peer.is_dead || self.reaches(rank) && self.has_died(rank)).collect();
        if !are_dead.is_empty() && !are_dead.contains(&false) {
            self.readers.iter_mut().zip(ends).for_each(|(reader, end)| reader.skip_to(end));
            self.announce_room();
        }
    }

    /// Makes the next poll find what lies behind an unfinished packet in an inbox.
    pub fn look_closely(&mut self) {
        self.polls |= LOOK_EVERY - 1;
    }

    /// The periodic part of a poll: rotates the readers, reviews the lanes, and reads the inboxes out of order.
    #[inline(never)]
    fn poll_closely(&mut self) -> Option<Event> {
        // The last reader is tried first, but not always, or one busy sender would starve the others.
        self.current = if self.current + 1 < self.readers.len() { self.current + 1 } else { 0 };
        if self.polls.is_multiple_of(REVIEW_EVERY) {
            self.begin_writing();
            self.lanes.review(&mut self.writers.peers);
            self.end_writing();
        }
        let mut inboxes = 0..self.segment.layout.inboxes();
        let (index, popped) = inboxes.find_map(|index| Some((index, self.readers[index].overtake()?)))?;
        self.look_closely();
        self.unwrap(index, popped)
    }

    /// Makes an event of a packet from the reader at `index`. `None` for a control packet, which is handled here.
    #[inline(always)]
    fn unwrap(
        &mut self,
        index: usize,
        (place, mut header, mut payload): (u16, Header, Region<'static>),
    ) -> Option<Event> {
        self.current = index;
        if kind::is_shared_memorys(header.kind()) {
            self.readers[index].release();
            self.lanes.handle(header, place.into(), &mut self.writers.peers[usize::from(place)], &mut self.readers);
            return None;
        }
        if header.flags() & IN_CELL != 0 {
            let CellRef { offset, len } = CellRef::read(payload);
            header = header.without_flags(IN_CELL);
            payload = self.writers.peers[usize::from(place)].banks.cell(offset, len);
            self.in_hand = Some((place, offset));
            if len > CELL / 2 {
                self.readers[index].prefetch();
            }
        }
        Some(Event::Packet(Packet { from: self.ranks[usize::from(place)], header, payload }))
    }

    /// Whether packets for `rank` go through shared memory.
    #[inline(always)]
    pub fn reaches(&self, rank: Rank) -> bool {
        self.writers.reaches(rank)
    }

    /// Whether a poll would find nothing.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.readers.iter().all(Reader::is_empty)
    }

    /// Whether a peer has claimed room in an inbox that has not been read. It may still be writing.
    pub fn is_busy(&self) -> bool {
        self.readers[..self.segment.layout.inboxes()].iter().any(Reader::is_claimed)
    }

    #[unsafe(link_section = ".hot_rma")]
    fn peer(&self, rank: Rank) -> &Peer {
        &self.writers.peers[self.writers.place(rank)]
    }

    /// See `HostPeers::admit`.
    pub fn admit(&mut self, peer: Rank, names: [Name; 2], locator: Locator) -> Result<()> {
        let place = self.host_peers.admit((&self.node, &mut self.writers), peer, names, locator)?;
        self.ranks.resize(self.ranks.len().max(place + 1), peer);
        self.ranks[place] = peer;
        Ok(())
    }

    pub fn forget(&mut self, host_peer: Rank) {
        let filler = Peer::new(
            Writer::shared(self.segment.inbox_to(self.me), self.me as u16),
            self.mailbox,
            self.notifier.clone(),
            0,
        );
        self.host_peers.forget((&self.node, &mut self.writers), host_peer, filler);
    }

    pub fn host_peer(&self, peer: Rank) -> Option<&HostPeer> {
        self.host_peers.get(&self.node, self.writers.place(peer))
    }

    pub fn host_peer_count(&self) -> usize {
        self.host_peers.count()
    }

    fn info(&self, peer: Rank) -> &RankInfo {
        self.host_peer(peer).map_or_else(|| self.node.directory.info(self.writers.place(peer)), HostPeer::info)
    }

    pub fn has_left(&self, peer: Rank) -> bool {
        self.info(peer).has_left.load(Acquire) == 1 || self.host_peer(peer).is_some_and(HostPeer::has_died)
    }

    /// Whether `peer` has ended for good. One that has only finalized may open a session.
    pub fn has_exited(&self, peer: Rank) -> bool {
        self.info(peer).has_exited.load(Acquire) == 1
    }

    /// Whether `peer` has ended without finalizing. That is detected only for a process of another job.
    pub fn has_died(&self, peer: Rank) -> bool {
        self.host_peer(peer).is_some_and(HostPeer::has_died) && self.info(peer).has_left.load(Acquire) == 0
    }

    /// The `len` bytes at `remote`, if this rank has registered them for itself. The region borrows `self`, since
    /// the memory may be freed after `deregister`.
    fn own_memory(&self, remote: Remote, len: usize) -> Option<Region<'_>> {
        self.registered.get(u32::from_le_bytes(remote.key.array()?) as usize)?.get(remote.offset, len)
    }

    /// Copies between `local` and another process, in the direction that `copy` has.
    #[unsafe(link_section = ".hot_rma")]
    fn cross_copy(
        &mut self,
        remote: Remote,
        mut local: Region,
        copy: fn(Process, u64, Region) -> Option<usize>,
    ) -> Post {
        let (place, Some(start)) = (self.writers.place(remote.peer), remote.key.array()) else { return Post::Refused };
        let Some(peer) = self.writers.peers.get_mut(place) else { return Post::Refused };
        let mut address = u64::from_le_bytes(start).wrapping_add(remote.offset as u64);
        let process =
            || self.host_peers.get(&self.node, place).map_or_else(|| self.node.process(place), |it| it.process);
        while !local.is_empty() {
            let process = (!peer.refuses_copies).then(process).flatten();
            let Some(len) = process.and_then(|process| copy(process, address, local)) else {
                log::debug!("cross-process copy with rank {} is not possible; using the ring", remote.peer);
                peer.refuses_copies = true;
                return Post::Refused;
            };
            address += len as u64;
            local = local.after(len);
        }
        Post::Done
    }
}

/// A key is the address of the memory, or a number of 32 bits if only its owner is to use it.
impl Transport for Shm {
    #[unsafe(link_section = ".hot")]
    fn attributes(&self) -> &Attributes {
        &ATTRIBUTES
    }

    #[inline(always)]
    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        let place = self.writers.place(to);
        self.begin_writing();
        if self.writers.peers[place].until_hot > 0 {
            self.count_for_lane(place, header.kind(), payload.len);
        }
        let is_sent = self.writers.send(place, header, payload);
        self.end_writing();
        Post::done_if(is_sent || self.writers.peers[place].is_dead)
    }

    fn cut(&mut self, peer: Rank) -> bool {
        let place = self.writers.place(peer);
        if let Some(peer) = self.writers.peers.get_mut(place) {
            peer.is_dead = true;
            peer.refuses_copies = true;
        }
        false
    }

    #[unsafe(link_section = ".hot_rma")]
    fn read(&mut self, from: Remote, into: Region, _: WorkId) -> Post {
        if self.writers.place(from.peer) != self.me {
            return self.cross_copy(from, into, Process::read);
        }
        let Some(own) = self.own_memory(from, into.len()) else { return Post::Refused };
        into.copy_from(own);
        Post::Done
    }

    #[unsafe(link_section = ".hot_rma")]
    fn write(&mut self, to: Remote, from: Region, _: WorkId) -> Post {
        if self.writers.place(to.peer) != self.me {
            // SAFETY: the address comes from the key under which the peer has registered this memory for writing.
            return self.cross_copy(to, from, |process, address, from| unsafe { process.write(address, from) });
        }
        let Some(own) = self.own_memory(to, from.len()) else { return Post::Refused };
        own.copy_from(from);
        Post::Done
    }

    #[unsafe(link_section = ".hot")]
    fn register(&mut self, region: Region<'static>, rights: Rights) -> Option<Key> {
        let (Rights::Read(peer) | Rights::Write(peer)) = rights else { return None };
        Some(match self.writers.place(peer) == self.me {
            true => Key::of((self.registered.insert(region) as u32).to_le_bytes()),
            false => self.key_at(region.start().expose_provenance() as u64),
        })
    }

    #[unsafe(link_section = ".hot")]
    fn deregister(&mut self, key: &Key) {
        if let Some(number) = key.array() {
            self.registered.try_remove(u32::from_le_bytes(number) as usize);
        }
    }

    #[inline(always)]
    fn poll(&mut self) -> Option<Event> {
        self.polls = self.polls.wrapping_add(1);
        if self.polls.is_multiple_of(LOOK_EVERY)
            && let Some(event) = self.poll_closely()
        {
            return Some(event);
        }
        let mut index = self.current;
        loop {
            if let Some(popped) = self.readers[index].pop() {
                match self.unwrap(index, popped) {
                    None => continue,
                    event => return event,
                }
            }
            index = if index + 1 < self.readers.len() { index + 1 } else { 0 };
            if index == self.current {
                return None;
            }
        }
    }

    #[inline(always)]
    fn release(&mut self) {
        self.readers[self.current].release();
        if let Some((place, offset)) = self.in_hand {
            self.in_hand = None;
            self.writers.peers[usize::from(place)].cells.push(offset);
        }
        self.announce_room();
    }

    fn arm(&mut self) {
        self.notifier.presence.arm();
    }

    fn wake(&mut self, peer: Rank) {
        if self.reaches(peer) {
            self.peer(peer).notifier.request_progress();
        }
    }

    fn status(&self) -> Status {
        Status { busy: self.is_busy(), has_events: false, needs_polling: false, unsent: false, steps: 0 }
    }

    fn heard(&self, peer: Rank) -> u64 {
        if self.reaches(peer) { self.peer(peer).writer.consumed().into() } else { 0 }
    }

    fn route(&self, peer: Rank, _: bool) -> Result<Option<String>> {
        Ok(self.reaches(peer).then(|| "shared memory".into()))
    }
}

impl Neighbours for Shm {
    #[inline]
    fn is_waiting(&self, peer: Rank) -> bool {
        self.peer(peer).mailbox.presence.is_waiting()
    }

    #[unsafe(link_section = ".hot_rma")]
    fn has_consumed(&self, peer: Rank) -> bool {
        self.peer(peer).is_dead || self.peer(peer).writer.is_consumed()
    }

    fn hand_off(&self, peer: Rank, is_urgent: bool) -> bool {
        self.peer(peer).mailbox.presence.hand_off(is_urgent)
    }

    fn await_room(&self, peer: Rank) -> bool {
        let Peer { mailbox, writer, .. } = self.peer(peer);
        mailbox.presence.add_blocked_sender(writer.number.into())
    }

    /// Unlike the other methods, this also reaches a rank of the node whose packets take a network.
    fn notify(&self, peer: Rank) {
        let place =
            if self.reaches(peer) { Ok(self.writers.place(peer)) } else { self.node.ranks.binary_search(&peer) };
        if let Some(peer) = place.ok().and_then(|place| self.writers.peers.get(place)) {
            peer.notifier.notify();
        }
    }

    fn key_at(&self, address: u64) -> Key {
        Key::of(address.to_le_bytes())
    }
}
