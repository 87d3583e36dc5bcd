//! Where everything lies in a node's shared file: a directory, a segment for each endpoint number, and then the heap.
//!
//! The directory has every rank's `RankInfo`, its mailboxes, the ends of its inboxes and its table of peer names. A segment
//! has all ranks' inboxes, then their control pages, then their lanes. What one sender touches in an alltoall lies
//! together, so that it needs few page tables.

use super::cells;
use super::ring::{Ends, Slot};

/// The most endpoints of one rank. Each talks only to its peers' endpoints of the same number.
pub const ENDPOINTS: usize = 8;
/// The most lanes, or single-writer rings, that an endpoint reads. That is enough for the 26 neighbours of a 3-D halo.
pub const LANES: usize = 32;
/// The first so many lanes are wide: they have more bytes, and come with cells.
pub const WIDE_LANES: usize = 8;
/// The most ranks that write to one inbox.
const SENDERS: usize = 15;
/// The most processes of other jobs that write to a rank. They all use its first inbox.
pub const HOST_PEERS: usize = 2048;
/// A multiple of every page size.
pub const PAGE: usize = 64 << 10;
/// The number of reply slots in a control page. They follow the ends of the rank's lanes, and serve the node's lowest
/// ranks.
pub const REPLY_SLOTS: usize = (PAGE - LANES * size_of::<Ends>()) / size_of::<Slot>();

/// The size of a ring, and of the cells behind it.
#[derive(Clone, Copy)]
pub struct Shape {
    pub slots: usize,
    pub bytes: usize,
    pub cells: usize,
}

impl Shape {
    pub const WIDE: Self =
        Self { slots: 512, bytes: 512 << 10, cells: (cells::COUNT * cells::STRIDE).next_multiple_of(PAGE) };
    const NARROW: Self = Self { slots: 512, bytes: 128 << 10, cells: 0 };
    /// For one of several inboxes, since every rank of a large node touches all of its own.
    const SMALL: Self = Self { slots: 256, bytes: 2 * cells::CELL, cells: 0 };

    pub fn of_lane(number: usize) -> Self {
        if number < WIDE_LANES { Self::WIDE } else { Self::NARROW }
    }

    pub fn ring_len(self) -> usize {
        self.slots * size_of::<Slot>() + self.bytes
    }

    pub fn len(self) -> usize {
        self.ring_len() + self.cells
    }
}

/// The sizes of what the directory holds for each rank.
#[derive(Clone, Copy)]
pub struct Entries {
    pub info: usize,
    pub mailbox: usize,
}

/// The offsets for a node of so many ranks.
#[derive(Clone, Copy)]
pub struct Layout {
    pub ranks: usize,
    entries: Entries,
}

impl Layout {
    pub fn new(ranks: usize, entries: Entries) -> Self {
        Self { ranks, entries }
    }

    /// How many inboxes an endpoint reads.
    pub fn inboxes(self) -> usize {
        self.ranks.div_ceil(SENDERS)
    }

    /// The inbox that the rank at `place` writes, at any peer.
    pub fn inbox_for(self, place: usize) -> usize {
        place * self.inboxes() / self.ranks
    }

    pub fn inbox_shape(self) -> Shape {
        if self.inboxes() == 1 { Shape::NARROW } else { Shape::SMALL }
    }

    /// How many lanes an endpoint has.
    pub fn lanes(self) -> usize {
        self.ranks.min(LANES)
    }

    /// Where a lane starts among those of its reader.
    pub fn lane_offset(number: usize) -> usize {
        (0..number).map(|before| Shape::of_lane(before).len()).sum()
    }

    /// The offset in the directory of the mailboxes of all ranks' `endpoint`.
    pub fn mailboxes(self, endpoint: usize) -> usize {
        (self.ranks * self.entries.info).next_multiple_of(align_of::<Ends>())
            + endpoint * self.ranks * self.entries.mailbox
    }

    /// The offset in the directory of the ends of the inboxes of all ranks' `endpoint`, in the order of the inboxes.
    pub fn inbox_ends(self, endpoint: usize) -> usize {
        self.mailboxes(ENDPOINTS) + endpoint * self.inboxes() * self.ranks * size_of::<Ends>()
    }

    /// The offset in the directory of the table of peer names of `place`.
    pub fn peer_names(self, place: usize) -> usize {
        self.inbox_ends(ENDPOINTS) + place * HOST_PEERS * size_of::<u64>()
    }

    /// Where a segment starts in the file.
    pub fn segment(self, endpoint: usize) -> u64 {
        (self.peer_names(self.ranks).next_multiple_of(PAGE) + endpoint * self.lanes_of(self.ranks)) as u64
    }

    /// The place of an inbox of `place` among all the inboxes of a segment.
    pub fn inbox_index(self, place: usize, inbox: usize) -> usize {
        inbox * self.ranks + place
    }

    /// The offset in a segment of an inbox of `place`.
    pub fn inbox(self, place: usize, inbox: usize) -> usize {
        self.inbox_index(place, inbox) * self.inbox_shape().len()
    }

    /// The offset in a segment of the control page of `place`.
    pub fn control_page(self, place: usize) -> usize {
        self.inbox(0, self.inboxes()) + place * PAGE
    }

    /// The offset in a segment of the first lane that `place` reads.
    pub fn lanes_of(self, place: usize) -> usize {
        self.control_page(self.ranks) + place * Self::lane_offset(self.lanes())
    }
}

#[test]
fn no_inbox_has_more_than_15_senders_and_a_rank_of_128_has_less_than_14_mib() {
    let layout = |ranks| Layout::new(ranks, Entries { info: 256, mailbox: 512 });
    for layout in (1..=300).map(layout) {
        let mut senders = vec![0; layout.inboxes()];
        (0..layout.ranks).for_each(|place| senders[layout.inbox_for(place)] += 1);
        assert!(senders.iter().all(|count| (1..=15).contains(count)), "{senders:?}");
        let starts = [layout.segment(1) as usize, layout.inbox(1, 0), layout.control_page(0), layout.lanes_of(1)];
        assert!(starts.iter().all(|start| start % PAGE == 0));
    }
    assert!(layout(128).segment(1) / 128 < 14 << 20);
}
