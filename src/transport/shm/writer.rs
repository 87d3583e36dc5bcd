//! The sending side: from a rank to the ring that leads there, and into its slot.

use super::cells::{Banks, CELL, CellRef, IN_CELL};
use super::layout::Shape;
use super::node::{ELSEWHERE, Place};
use super::notifier::Notifier;
use super::ring::{AHEAD, INLINE, LINE, LONG, Position, ReplySlot, Ring, Slot};
use super::segment::Mailbox;
use crate::bootstrap::Rank;
use crate::os::sync::Ordering::{Relaxed, Release};
use crate::os::{self, Region, Stores};
use crate::transport::packet::{Header, Payload};
use crate::transport::peers::PeerTable;

/// A transfer through a lane uses pieces longer than a cell only if it still has this many, so that the reader starts
/// early.
const PIECES: usize = 32;

/// The longest payload of a packet, since a stamp has 16 bits for the length.
const LONGEST_PIECE: usize = 60 << 10;

pub(super) struct Peer {
    pub writer: Writer,
    pub notifier: Notifier,
    pub mailbox: &'static Mailbox,
    /// The offsets of the cells that this rank holds for the peer, the last received on top.
    pub cells: Vec<usize>,
    pub banks: Banks,
    pub stores: Stores,
    /// The pair's reply slot, made with the first lane in either direction.
    pub reply_slot: Option<&'static ReplySlot>,
    /// The peer's [`Mailbox::refusals`] when this rank last failed to claim a lane.
    pub refusals: u32,
    /// The packets to go before the next try for a lane. 0 while there is one, or none can be had.
    pub until_hot: u32,
    /// The value of `Lanes::inbox_packets` when the countdown in `until_hot` began.
    pub counted_from: u32,
    /// Whether cross-process copy has failed.
    pub refuses_copies: bool,
    /// Packets for it that find no room are then dropped.
    pub is_dead: bool,
}

impl Peer {
    pub fn new(writer: Writer, mailbox: &'static Mailbox, notifier: Notifier, until_hot: u32) -> Self {
        Self {
            writer,
            notifier,
            mailbox,
            until_hot,
            cells: Vec::new(),
            banks: Banks::NONE,
            refusals: 0,
            stores: Stores::new(Shape::WIDE.bytes),
            reply_slot: None,
            counted_from: 0,
            refuses_copies: false,
            is_dead: false,
        }
    }
}

/// One endpoint's writers, one for each peer that shares memory.
pub struct Writers {
    pub(super) places: PeerTable<Place>,
    pub(super) peers: Vec<Peer>,
}

impl Writers {
    /// Whether packets for `rank` go through shared memory.
    #[inline(always)]
    pub fn reaches(&self, rank: Rank) -> bool {
        self.places.get(rank).0 != ELSEWHERE
    }

    #[inline(always)]
    pub(super) fn place(&self, rank: Rank) -> usize {
        self.places.get(rank).0.into()
    }

    /// Sends a packet, if it fits a slot and `to` has a lane with room.
    #[inline(always)]
    pub fn try_send_inline(&mut self, to: Rank, header: Header, bytes: Region) -> Option<()> {
        let Peer { writer, notifier, .. } = self.peers.get_mut(usize::from(self.places.at_hand(to)?.0))?;
        writer.try_push_inline(header, bytes)?;
        notifier.notify();
        Some(())
    }

    /// Prefetches the cache lines for sending `bytes` to the inbox of `to`. A claim waits for all earlier stores, so a
    /// series of sends would otherwise take its cache misses one after the other.
    #[inline(never)]
    pub fn prefetch_send(&self, to: Rank, bytes: Region) {
        if let Some(peer) = self.peers.get(self.place(to)).filter(|peer| peer.writer.is_shared() && bytes.len() <= LONG)
        {
            peer.writer.prefetch(bytes.len());
            (0..bytes.len()).step_by(LINE).for_each(|at| os::prefetch::<false>(bytes.start().wrapping_add(at)));
        }
    }

    pub fn has_lane(&self, to: Rank) -> bool {
        !self.peers[self.place(to)].writer.is_shared()
    }

    /// The most that one packet should carry of `total` bytes for `to`.
    ///
    /// Cells come first, since their lines are in this core's cache. Their pieces are equal, so that a reply fills the
    /// lines that have just been read, in whichever order it takes the cells.
    #[inline(always)]
    pub fn piece(&self, to: Rank, total: usize) -> usize {
        if total <= CELL {
            return CELL;
        }
        let (peer, long) = (&self.peers[self.place(to)], (total / PIECES).min(LONGEST_PIECE) & !(4096 - 1));
        if long > CELL && peer.cells.is_empty() && !peer.writer.is_shared() {
            return long;
        }
        total.div_ceil(total.div_ceil(CELL)).next_multiple_of(LINE)
    }

    #[inline(always)]
    pub(super) fn send(&mut self, place: usize, header: Header, payload: Payload) -> bool {
        let Peer { writer, notifier, cells, banks, stores, .. } = &mut self.peers[place];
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
        notifier.notify();
        sent
    }
}

/// The producer's end of a ring.
pub struct Writer {
    ring: Ring,
    reply_slot: Option<&'static ReplySlot>,
    /// Whether other writers use the ring too.
    shared: bool,
    pub(super) number: u16,
    /// The end of this writer's last packet.
    pub(super) tail: Position,
    /// A cached copy of the reader's position.
    pub(super) head: Position,
}

impl Writer {
    /// The only writer of a ring that is empty.
    pub fn sole(ring: Ring, number: u16, reply_slot: Option<&'static ReplySlot>) -> Self {
        Self { reply_slot, shared: false, tail: ring.head(), head: ring.head(), ..Self::shared(ring, number) }
    }

    /// One of many writers.
    pub fn shared(ring: Ring, number: u16) -> Self {
        assert!(ring.slots.len().is_power_of_two());
        Self { ring, reply_slot: None, shared: true, number, tail: Position::default(), head: Position::default() }
    }

    /// Appends a packet whose payload of `len` bytes `fill` writes. False if there is no room.
    #[inline(always)]
    pub fn push(&mut self, header: Header, len: usize, fill: impl FnOnce(Region)) -> bool {
        let Some(at) = (if self.shared { self.claim(len) } else { self.has_room(len).then_some(self.tail) }) else {
            return false;
        };
        let (end, offset) = self.ring.place(at, len);
        let slot = self.take_slot(at);
        // SAFETY: the reader is done with this slot, and does not look inside again before the stamp is stored.
        slot.body.with_mut(
            #[inline(always)]
            |body| unsafe {
                // The reader polls this slot, so it is written in one burst, after any long payload.
                let inline = (&raw mut (*body).1).cast();
                fill(if len <= INLINE { Region::new(inline, len) } else { self.ring.bytes.part(offset, len) });
                if len > INLINE {
                    (*body).1[0] = offset as u64;
                }
                (&raw mut (*body).0).write(header.to_words());
            },
        );
        slot.stamp.store(Slot::stamp(end.slot, self.number, len), Release);
        self.tail = end;
        if !self.shared {
            // Stores complete in order, so a burst would wait for one line after the other.
            self.ring.prefetch::<true>(end, AHEAD, len);
            self.ring.prefetch_bytes::<true>(offset + LONG, len);
        }
        true
    }

    /// The fast path of [`Self::push`]: appends a packet whose payload fits a slot, if the ring is a lane that is known
    /// to have room.
    #[inline(always)]
    pub fn try_push_inline(&mut self, header: Header, payload: Region) -> Option<()> {
        let (at, len) = (self.tail, payload.len());
        let end = Position { slot: at.slot.wrapping_add(1), ..at };
        if len > INLINE || self.shared || !self.ring.has_slots(self.head, end) {
            return None;
        }
        self.tail.slot = end.slot;
        let (slot, stamp) = (self.take_slot(at), Slot::stamp(end.slot, self.number, len));
        // SAFETY: the reader is done with this slot until the stamp is stored, and `len` bytes fit in it.
        slot.body.with_mut(
            #[inline(always)]
            |body| unsafe {
                (&raw mut (*body).0).write(header.to_words());
                Region::new((&raw mut (*body).1).cast(), len).copy_from(payload);
            },
        );
        slot.stamp.store(stamp, Release);
        self.ring.prefetch::<true>(end, AHEAD, len);
        Some(())
    }

    /// The slot for the packet at `at`.
    #[inline(always)]
    fn take_slot(&self, at: Position) -> &'static Slot {
        match self.reply_slot {
            Some(reply) if reply.held.get() && !self.ring.must_refresh(at) => {
                reply.held.set(false);
                reply.slot
            }
            _ => self.ring.slot(at),
        }
    }

    /// Prefetches the space that a packet of `len` bytes would get now in a shared ring.
    #[inline(always)]
    pub fn prefetch(&self, len: usize) {
        let at = Position::unpack(self.ring.ends.tail.0.load(Relaxed));
        self.ring.prefetch::<true>(at, 0, len);
        self.ring.prefetch_bytes::<true>(self.ring.place(at, len).1, len);
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.shared
    }

    #[inline(always)]
    fn has_room(&mut self, len: usize) -> bool {
        let (end, _) = self.ring.place(self.tail, len);
        self.ring.fits(self.head, end) || {
            self.head = self.ring.head();
            self.ring.fits(self.head, end)
        }
    }

    /// Claims space in a shared ring. The head is read afresh, since other writers may have wrapped around any number
    /// of times since this one's last packet.
    #[inline(never)]
    fn claim(&self, len: usize) -> Option<Position> {
        let head = self.ring.head();
        let advance =
            |tail| Some(self.ring.place(Position::unpack(tail), len).0).filter(|&end| self.ring.fits(head, end));
        let claimed = self.ring.ends.tail.0.fetch_update(Relaxed, Relaxed, |tail| advance(tail).map(Position::pack));
        claimed.ok().map(Position::unpack)
    }

    /// How many packets the reader is done with. It wraps around.
    pub fn consumed(&self) -> u32 {
        self.ring.head().slot
    }

    /// Whether the reader is done with all that this writer has pushed.
    pub fn is_consumed(&self) -> bool {
        !(1..=self.ring.slots.len() as u32).contains(&self.tail.slot.wrapping_sub(self.consumed()))
    }
}
