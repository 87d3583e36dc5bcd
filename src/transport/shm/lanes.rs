//! The assignment of a rank's lanes. A busy sender claims one, and gives it back when it has slowed down and others
//! want it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::cells;
use super::layout::{LANES, WIDE_LANES};
use super::reader::Reader;
use super::ring::{INLINE, ReplySlot};
use super::segment::{Lane, Mailbox, Segment};
use super::writer::{Peer, Writer};
use crate::transport::packet::Header;

/// On a node with more ranks than wide lanes, a sender claims one after this many packets.
const HOT: u32 = 64;
/// The peer must have got one in so many of the sender's packets. That leaves room for collectives beside a halo.
const FAIR_SHARE: u32 = 48;
/// The share where ranks outnumber CPUs. Few of them write at once there, and many lanes would only fill the caches.
const CROWDED_SHARE: u32 = 8;
/// The tiny packets after which a sender claims a lane, on any endpoint but the first. Setting a lane up takes as long
/// as thousands of them.
const HOT_ELSEWHERE: u32 = 1024;
/// A lane is given back once a sender without one has failed this many claims, while the holder sent under a quarter as
/// much.
const REFUSALS: u32 = 4;

packets! {
    /// The last packet that a sender puts in an inbox, with the lane that it goes on in. The first to use a wide lane gets its
    /// cells.
    struct Switch = SWITCH { lane: usize, has_cells: bool }
    /// The first packet that a sender puts in an inbox after it has left its lane, which is then empty.
    struct Leave = LEAVE { lane: usize }
}

/// A lane that this rank writes, with its own position and the peer's [`Mailbox::refusals`] at the last review.
struct Held {
    place: usize,
    lane: usize,
    seen: (u32, u32),
}

pub(super) struct Lanes {
    segment: Segment,
    share: u32,
    inbox_packets: u32,
    /// The mapped lanes, by the reader's place and the lane's number. They are never unmapped.
    mapped: BTreeMap<(usize, usize), Lane>,
    /// The claimed lanes whose `Switch` packet has not been sent yet, by place.
    untold: BTreeMap<usize, Switch>,
    held: Vec<Held>,
    /// The number of each lane that is read, in the order of the readers.
    read: Vec<usize>,
}

impl Mailbox {
    /// Claims one of the first `count` lanes. A sender of long packets tries the wide ones first, and any other last.
    fn claim_lane(&self, count: usize, wants_wide: bool) -> Option<Switch> {
        let pick = |taken: u64| {
            let mut free = (0..count).filter(|lane| taken >> lane & 1 == 0);
            if wants_wide { free.next() } else { free.next_back() }
        };
        let mark = |taken: u64| pick(taken).map(|lane| taken | (1 | 1 << LANES) << lane);
        let taken = self.lanes_taken.fetch_update(Acquire, Relaxed, mark).ok()?;
        pick(taken).map(|lane| Switch { lane, has_cells: lane < WIDE_LANES && taken >> LANES >> lane & 1 == 0 })
    }
}

impl Lanes {
    pub fn new(segment: Segment, is_crowded: bool) -> Self {
        let share = if is_crowded { CROWDED_SHARE } else { FAIR_SHARE };
        let (mapped, untold, held, read) = Default::default();
        Self { segment, share, inbox_packets: 0, mapped, untold, held, read }
    }

    /// The packets before the first try for a lane, on a node of so many ranks.
    pub fn until_hot(ranks: usize, endpoint: usize) -> u32 {
        match endpoint {
            0 if ranks <= WIDE_LANES => 1,
            0 => HOT,
            _ => HOT_ELSEWHERE,
        }
    }

    fn map(&mut self, place: usize, number: usize) -> Option<Lane> {
        let lane = self.mapped.get(&(place, number)).copied().or_else(|| self.segment.lane(place, number))?;
        Some(*self.mapped.entry((place, number)).or_insert(lane))
    }

    fn reply_slot(&self, place: usize, peer: &mut Peer) -> Option<&'static ReplySlot> {
        let slot = self.segment.reply_slot(place)?;
        Some(peer.reply_slot.get_or_insert_with(|| ReplySlot::new(slot, place as u16, self.segment.me < place)))
    }

    /// Counts a packet for an inbox, and moves to a lane when the peer turns out to be hot.
    pub fn count(&mut self, place: usize, peer: &mut Peer, len: usize) {
        let (interval, me) = (Self::until_hot(self.segment.layout.ranks, 0), self.segment.me);
        self.inbox_packets = self.inbox_packets.wrapping_add(1);
        peer.until_hot = if len > INLINE { peer.until_hot.min(interval) } else { peer.until_hot } - 1;
        if peer.until_hot == HOT - 3 && peer.counted_from == 0 {
            self.segment.prepare_inbox(place);
        }
        if peer.until_hot > 0 {
            return;
        }
        peer.until_hot = interval;
        let all = self.inbox_packets.wrapping_sub(std::mem::replace(&mut peer.counted_from, self.inbox_packets));
        let layout = self.segment.layout;
        if layout.ranks > WIDE_LANES && all > HOT * self.share {
            return;
        }
        // Switch only when the inbox has none of our packets, so that the lane alone tells whether all have been
        // consumed.
        if !peer.writer.is_consumed() {
            peer.until_hot = 1;
            return;
        }
        let Some(switch) = self.untold.remove(&place).or_else(|| peer.mailbox.claim_lane(layout.lanes(), len > INLINE))
        else {
            let (seen, next) = (peer.refusals, peer.refusals.wrapping_add(1));
            let counted = peer.mailbox.refusals.compare_exchange(seen, next, Relaxed, Relaxed);
            peer.refusals = counted.map_or_else(|now| now, |_| next);
            return;
        };
        let Some(lane) = self.map(place, switch.lane) else {
            peer.until_hot = 0;
            return;
        };
        if !peer.writer.push(switch.into(), 0, |_| ()) {
            peer.until_hot = HOT;
            self.untold.insert(place, switch);
            return;
        }
        log::debug!("local rank {me} takes a lane to {place}");
        peer.writer = Writer::sole(lane.ring, me as u16, self.reply_slot(place, peer));
        peer.until_hot = 0;
        let seen = (peer.writer.tail.slot, peer.mailbox.refusals.load(Relaxed));
        if layout.lanes() < layout.ranks {
            self.held.push(Held { place, lane: switch.lane, seen });
        }
        if switch.has_cells {
            peer.cells.reserve(2 * cells::COUNT);
            peer.cells.extend(peer.banks.add(me, place, lane.cells));
        }
    }

    /// Gives back the lanes that others would use more.
    pub fn review(&mut self, peers: &mut [Peer]) {
        self.held.retain_mut(|Held { place, lane, seen }| {
            let Peer { writer, mailbox, until_hot, counted_from, .. } = &mut peers[*place];
            let now = (writer.tail.slot, mailbox.refusals.load(Relaxed));
            let (sent, refusals) = (now.0.wrapping_sub(seen.0), now.1.wrapping_sub(seen.1));
            if refusals < REFUSALS || !writer.is_consumed() {
                return true;
            }
            *seen = now;
            let mut inbox = Writer::shared(self.segment.inbox_to(*place), writer.number);
            let leaves = sent / (HOT / 4) < refusals && inbox.push(Leave { lane: *lane }.into(), 0, |_| ());
            if leaves {
                log::debug!("local rank {} leaves its lane to {place}", self.segment.me);
                *writer = inbox;
                *until_hot = HOT;
                *counted_from = self.inbox_packets;
            }
            !leaves
        });
    }

    /// Handles a packet of the transport's own. `readers` are those of the inboxes and then of the lanes.
    #[cold]
    pub fn handle(&mut self, header: Header, place: usize, peer: &mut Peer, readers: &mut Vec<Reader>) {
        let me = self.segment.me;
        if header.kind() == Switch::KIND {
            let Switch { lane: number, has_cells } = header.into();
            let lane = self.map(me, number).expect("the peer has claimed it");
            if has_cells {
                let _writers = peer.banks.add(place, me, lane.cells);
            }
            readers.push(Reader::new(lane.ring, self.reply_slot(place, peer)));
            self.read.push(number);
        } else if header.kind() == Leave::KIND {
            let Leave { lane } = header.into();
            let at = self.read.iter().position(|&read| read == lane).expect("the peer had it");
            self.read.remove(at);
            readers.remove(self.segment.layout.inboxes() + at);
            self.segment.mailbox(me).lanes_taken.fetch_and(!(1 << lane), Release);
        }
    }
}
