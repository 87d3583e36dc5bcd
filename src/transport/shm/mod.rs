//! Packets within a node, a rank's own included.
//!
//! Each rank reads one inbox, which all may write, and a few lanes, each of which one busy sender has claimed. So
//! neither memory nor polling grows with the square of the ranks.

mod cells;
mod heap;
mod meeting;
mod node;
mod presence;
mod ring;
mod segment;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cells::{Banks, CELL, CellRef, IN_CELL};
pub use heap::{Block, Heap};
use node::ELSEWHERE;
pub use node::Node;
pub use presence::Presence;
pub use ring::INLINE;
use ring::{LINE, LONG, Reader, ReplySlot, Writer};
pub use segment::ENDPOINTS;
use segment::{LANE_BYTES, LANES, Lane, Mailbox, Segment};

use super::{Header, Key, Moved, Packet, Payload, Transport};
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::{self, Bell, Process, Region, Stores};

/// A transfer through a lane has at least so many pieces before they outgrow a cell, so that the reader starts early.
const PIECES: usize = 32;
/// A stamp has 16 bits for the length.
const LONGEST_PIECE: usize = 60 << 10;

/// On a node with more ranks than lanes, a sender claims one after this many packets, if the peer got a fair share.
const HOT: u32 = 64;

packets! {
    /// The last packet that a sender puts in an inbox, with the lane that it goes on in.
    struct Switch = 255 { lane: usize }
}

struct Peer {
    writer: Writer,
    mailbox: &'static Mailbox,
    /// The offsets of the cells that this rank holds for it, the last received on top.
    cells: Vec<usize>,
    banks: Banks,
    stores: Stores,
    /// It is made with the first lane in either direction.
    reply_slot: Option<&'static ReplySlot>,
    /// A lane that has been claimed and mapped, and its number, until the peer has been told.
    claimed: Option<Box<(usize, Lane)>>,
    /// The packets to go before the next try for a lane. 0 once there is one, or none is left.
    until_hot: u32,
    /// What `inbox_packets` was when that count began.
    counted_from: u32,
    /// Whether cross-process copy has failed.
    refuses_copies: bool,
}

pub struct Shm {
    /// Each world rank's place on this node, if packets for it go through shared memory.
    places: Vec<u16>,
    /// All the node's ranks, ascending.
    ranks: Vec<Rank>,
    peers: Vec<Peer>,
    /// The inbox, then the lanes in use.
    readers: Vec<Reader>,
    /// The reader that gave the last packet.
    current: usize,
    /// Its sender's place and its cell, if it came in one.
    in_hand: Option<(u16, usize)>,
    polls: u32,
    inbox_packets: u32,
    me: usize,
    mailbox: &'static Mailbox,
    segment: Segment,
    pub node: Arc<Node>,
    /// Wakes this endpoint from a wait.
    pub bell: Arc<Bell>,
}

impl Shm {
    /// Opens one of this rank's endpoints, which must happen only once. It needs no help from peers.
    pub fn open(node: &Arc<Node>, endpoint: usize) -> Result<Self> {
        let (places, ranks, me) = (node.places.clone(), node.ranks.clone(), node.directory.me);
        let (bell, segment) = (node.bell_for(endpoint)?, node.directory.segment(endpoint)?);
        let mailbox = segment.mailbox(me);
        let earlier = mailbox.sleeper_bell.compare_exchange(0, bell.address, Relaxed, Relaxed);
        ensure!(earlier.is_ok(), Intern, "endpoint {endpoint} has been opened before");
        // In a lane, a reply reuses the memory of its request, which Memcheck may know as uninitialised.
        let has_lanes = !crate::os::is_under_memcheck(std::process::id());
        let until_hot = if ranks.len() <= LANES { 1 } else { HOT };
        let peer = |place| Peer {
            writer: Writer::shared(segment.inbox(place), me as u16),
            mailbox: segment.mailbox(place),
            until_hot: if has_lanes || place == me { until_hot } else { 0 },
            cells: Vec::new(),
            banks: Banks::NONE,
            claimed: None,
            stores: Stores::new(LANE_BYTES),
            reply_slot: None,
            counted_from: 0,
            refuses_copies: false,
        };
        let peers = (0..ranks.len()).map(peer).collect();
        let mut readers = Vec::with_capacity(1 + LANES);
        readers.push(Reader::new(segment.inbox(me), None));
        Ok(Self {
            places,
            ranks,
            peers,
            readers,
            current: 0,
            in_hand: None,
            polls: 0,
            inbox_packets: 0,
            me,
            mailbox,
            segment,
            node: node.clone(),
            bell,
        })
    }

    /// Whether packets for `rank` go through shared memory.
    #[inline(always)]
    pub fn reaches(&self, rank: Rank) -> bool {
        self.places[rank as usize] != ELSEWHERE
    }

    #[inline(always)]
    fn place(&self, rank: Rank) -> usize {
        self.places[rank as usize].into()
    }

    /// Sends a packet, if it fits a slot and `to` has a lane with room.
    #[inline(always)]
    pub fn try_send_inline(&mut self, to: Rank, header: Header, bytes: Region) -> Option<()> {
        let Peer { writer, mailbox, .. } = self.peers.get_mut(usize::from(*self.places.get(to as usize)?))?;
        (bytes.len() <= INLINE && !writer.is_shared()).then_some(())?;
        let sent = writer.push(
            header,
            bytes.len(),
            #[inline(always)]
            |into| into.copy_from(bytes),
        );
        sent.then_some(())?;
        let mailbox = *mailbox;
        self.notify(mailbox);
        Some(())
    }

    /// Starts to fetch what it takes to send `bytes` to the inbox of `to`. A claim waits for all earlier stores, so a
    /// row of sends would otherwise take its cache misses one after the other.
    #[inline(never)]
    pub fn prefetch_send(&self, to: Rank, bytes: Region) {
        if let Some(peer) = self.peers.get(self.place(to)).filter(|peer| peer.writer.is_shared() && bytes.len() <= LONG)
        {
            peer.writer.prefetch(bytes.len());
            (0..bytes.len()).step_by(LINE).for_each(|at| os::prefetch::<false>(bytes.start().wrapping_add(at)));
        }
    }

    /// Whether the sender of the last packet has probably sent more.
    #[inline(always)]
    pub fn is_in_burst(&self) -> bool {
        self.readers[self.current].is_in_burst()
    }

    /// Offers `accept` the packets that `from`, the sender of the last one, has put behind it. That one is released.
    /// See [`Reader::pop_burst`]. `accept` must decline what is the transport's own: its kinds, and its flag.
    #[inline(always)]
    pub fn pop_burst(&mut self, from: Rank, most: usize, accept: impl FnMut(Header, Region) -> bool) {
        self.readers[self.current].pop_burst(self.places[from as usize], most, accept);
    }

    #[inline(always)]
    pub fn presence(&self) -> &'static Presence {
        &self.mailbox.presence
    }

    /// Wakes a peer that has been sent a packet, if it sleeps.
    #[inline(always)]
    fn notify(&self, mailbox: &Mailbox) {
        if mailbox.presence.must_wake() {
            self.ring_sleeper(mailbox);
        }
    }

    #[cold]
    fn ring_sleeper(&self, mailbox: &Mailbox) {
        self.node.bell.ring(mailbox.sleeper_bell.load(Relaxed));
    }

    /// Counts a packet for an inbox, and moves to a lane when the peer turns out to be hot.
    #[inline(never)]
    fn count_for_lane(&mut self, place: usize) {
        let peer = &mut self.peers[place];
        self.inbox_packets = self.inbox_packets.wrapping_add(1);
        peer.until_hot -= 1;
        if peer.until_hot == HOT - 3 && peer.counted_from == 0 {
            self.segment.prepare_inbox(place);
        }
        if peer.until_hot > 0 {
            return;
        }
        let all = self.inbox_packets.wrapping_sub(std::mem::replace(&mut peer.counted_from, self.inbox_packets));
        // The switch waits for an empty inbox, so that what the lane has consumed speaks for all that was sent.
        if self.ranks.len() > LANES && all > HOT * LANES as u32 || !peer.writer.is_consumed() {
            peer.until_hot = HOT;
            return;
        }
        let claim = || {
            let number = peer.mailbox.lanes_taken.fetch_add(1, Relaxed) as usize;
            Some(Box::new((number, self.segment.lane(place, number)?)))
        };
        let Some(claimed) = peer.claimed.take().or_else(claim) else { return };
        if !peer.writer.push(Switch { lane: claimed.0 }.into(), 0, |_| ()) {
            (peer.claimed, peer.until_hot) = (Some(claimed), HOT);
            return;
        }
        let ((_, lane), reply_slot) = (*claimed, self.reply_slot(place));
        let peer = &mut self.peers[place];
        peer.writer = Writer::sole(lane.ring, self.me as u16, reply_slot);
        peer.cells.reserve(2 * cells::COUNT);
        peer.cells.extend(peer.banks.add(self.me, place, lane.cells));
    }

    fn reply_slot(&mut self, place: usize) -> Option<&'static ReplySlot> {
        let slot = self.segment.reply_slot(place)?;
        Some(self.peers[place].reply_slot.get_or_insert_with(|| ReplySlot::new(slot, place as u16, self.me < place)))
    }

    #[cold]
    fn open_lane(&mut self, place: usize, number: usize) {
        self.readers[0].release();
        let lane = self.segment.lane(self.me, number).expect("the peer has claimed it");
        let _writers = self.peers[place].banks.add(place, self.me, lane.cells);
        let reply_slot = self.reply_slot(place);
        self.readers.push(Reader::new(lane.ring, reply_slot));
    }

    /// Copies between `local` and the memory of `rank`, in the direction that `copy` has.
    fn cross_copy(&mut self, rank: Rank, copy: impl FnOnce(Process) -> Option<usize>) -> Moved {
        let place = self.place(rank);
        let peer = &mut self.peers[place];
        (!peer.refuses_copies).then(|| self.node.process(place)).flatten().and_then(copy).map_or_else(
            || {
                log::debug!("cross-process copy with rank {rank} is not possible; using the ring");
                peer.refuses_copies = true;
                Moved::Refused
            },
            Moved::Bytes,
        )
    }
}

impl Transport for Shm {
    fn route(&self, _: Rank) -> String {
        "shared memory".into()
    }

    #[inline(always)]
    fn piece(&self, to: Rank, total: usize) -> usize {
        let piece = (total / PIECES).min(LONGEST_PIECE) & !(4096 - 1);
        if piece > CELL && !self.peers[self.place(to)].writer.is_shared() { piece } else { CELL }
    }

    #[inline(always)]
    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        let place = self.place(to);
        if self.peers[place].until_hot > 0 {
            self.count_for_lane(place);
        }
        let Peer { writer, mailbox, cells, banks, stores, .. } = &mut self.peers[place];
        let sent = match cells.last() {
            Some(&offset) if (INLINE + 1..=CELL).contains(&payload.len) => {
                let cell = banks.cell(offset, payload.len);
                writer.push(
                    header.with_flags(IN_CELL),
                    CellRef::LEN,
                    #[inline(always)]
                    |reference| {
                        payload.write(cell);
                        CellRef { offset, len: payload.len }.write(reference);
                        cells.pop();
                    },
                )
            }
            _ => writer.push(
                header,
                payload.len,
                #[inline(always)]
                |into| match payload.buffer.region().filter(|_| payload.len > LONG) {
                    Some(all) => stores.copy(all.part(payload.offset, payload.len), into),
                    None => payload.write(into),
                },
            ),
        };
        let mailbox = *mailbox;
        self.notify(mailbox);
        sent
    }

    #[inline(always)]
    fn next(&mut self) -> Option<Packet> {
        self.polls = self.polls.wrapping_add(1);
        // The last reader is tried first, but not always, or one busy sender would starve the others.
        if self.polls.is_multiple_of(32) {
            self.current = if self.current + 1 < self.readers.len() { self.current + 1 } else { 0 };
        }
        let mut index = self.current;
        loop {
            if let Some((place, mut header, mut payload)) = self.readers[index].pop() {
                if header.kind() == Switch::KIND {
                    self.open_lane(place.into(), Switch::from(header).lane);
                    (index, self.current) = (0, 0);
                    continue;
                }
                if header.flags() & IN_CELL != 0 {
                    let CellRef { offset, len } = CellRef::read(payload);
                    header = header.without_flags(IN_CELL);
                    payload = self.peers[usize::from(place)].banks.cell(offset, len);
                    self.in_hand = Some((place, offset));
                    if len == CELL {
                        self.readers[index].prefetch();
                    }
                }
                self.current = index;
                return Some(Packet { from: self.ranks[usize::from(place)], header, payload });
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
            self.peers[usize::from(place)].cells.push(offset);
        }
    }

    fn is_busy(&self) -> bool {
        self.readers[0].is_claimed()
    }

    fn is_waiting(&self, peer: Rank) -> Option<bool> {
        Some(self.peers[self.place(peer)].mailbox.presence.is_waiting())
    }

    fn has_consumed(&self, peer: Rank) -> bool {
        self.peers[self.place(peer)].writer.is_consumed()
    }

    fn wake(&mut self, peer: Rank) {
        let mailbox = self.peers[self.place(peer)].mailbox;
        let address = self.node.directory.info(self.place(peer)).helper_bell.load(Relaxed);
        if address != 0 && mailbox.presence.must_wake_helper() {
            self.node.bell.ring(address);
        }
    }

    fn expose(&mut self, _: Rank, region: Region, _: bool) -> Option<Key> {
        Some(Key { address: region.start().expose_provenance() as u64, token: 0 })
    }

    fn read(&mut self, from: Rank, key: Key, offset: usize, into: Region) -> Moved {
        let address = key.address + offset as u64;
        if self.place(from) == self.me {
            // SAFETY: this process exposed the memory, and its transfer is not complete.
            into.copy_from(unsafe { Region::new(std::ptr::with_exposed_provenance_mut(address as usize), into.len()) });
            return Moved::Bytes(into.len());
        }
        self.cross_copy(from, |process| process.read(address, into))
    }

    fn write(&mut self, to: Rank, key: Key, offset: usize, from: Region) -> Moved {
        self.cross_copy(to, |process| process.write(key.address + offset as u64, from))
    }
}
