//! The order of a fabric's frames. They are numbered, so the fabric need keep none. Each also tells how many its sender
//! has handled, since a provider keeps any number for which no receive is posted.

use std::collections::BTreeMap;

use super::address::Pass;
use crate::os::Region;

/// The bytes before a frame's packets: a pass, and then a [`Head`].
pub const HEAD: usize = 20;
/// The most frames to one peer that it has not said to have handled.
const WINDOW: u16 = 64;

/// A frame without packets is only a receipt. Its `number` is how many frames its sender wants to have confirmed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    number: u16,
    handled: u16,
}

impl Head {
    #[inline]
    pub fn write(self, into: Region, pass: Pass) {
        into.write(&pass.to_le_bytes());
        into.after(16).write([self.number, self.handled].map(u16::to_le_bytes).as_flattened());
    }

    /// Takes the pass and the head off the front of a frame.
    #[inline]
    pub fn take(frame: &mut Region) -> Option<(Pass, Self)> {
        let (mut pass, mut counts) = ([0; 16], [[0; 2]; 2]);
        frame.get(16, 4)?.read(counts.as_flattened_mut());
        frame.take(HEAD).read(&mut pass);
        let [number, handled] = counts.map(u16::from_le_bytes);
        Some((Pass::from_le_bytes(pass), Self { number, handled }))
    }
}

/// Whether the wrapping count `one` is ahead of `other`.
fn is_after(one: u16, other: u16) -> bool {
    one.wrapping_sub(other) as i16 > 0
}

/// The frames to and from one peer. All counts wrap around.
#[derive(Default)]
pub struct Order {
    /// The frames with packets that have been sent.
    sent: u16,
    /// How many of the sent frames the peer has said that it has handled.
    confirmed: u16,
    /// The peer's frames that have been handled, which is the number of the next.
    next: u16,
    /// The value of `next` that the peer was last told.
    told: u16,
    /// The peer wants a receipt as soon as this many frames have been handled.
    peer_awaits: Option<u16>,
    /// Whether a receipt has to go now, and ask for one in return.
    must_sync: bool,
    /// Whether a receipt has been requested for all frames that have gone.
    has_requested: bool,
    /// Frames that have come out of order. They are copied, since the frame that they wait for may need their buffer.
    early: BTreeMap<u16, Vec<u8>>,
}

impl Order {
    pub fn has_room(&self) -> bool {
        self.sent.wrapping_sub(self.confirmed) < WINDOW
    }

    pub fn owes_receipt(&self) -> bool {
        self.next.wrapping_sub(self.told) >= WINDOW / 2 || self.must_sync || self.has_handled_awaited()
    }

    fn has_handled_awaited(&self) -> bool {
        self.peer_awaits.is_some_and(|count| !is_after(count, self.next))
    }

    /// Whether the peer has said that it has handled every frame.
    pub fn is_confirmed(&self) -> bool {
        self.confirmed == self.sent
    }

    /// Makes a receipt due if either side has frames that the other has not confirmed. True if it asks for one in return.
    pub fn sync(&mut self) -> bool {
        let asks = !self.is_confirmed() && !self.has_requested;
        self.must_sync |= self.told != self.next || asks;
        asks
    }

    pub fn head(&self, has_packets: bool) -> Head {
        let number = if has_packets || self.must_sync { self.sent } else { self.confirmed };
        Head { number, handled: self.next }
    }

    pub fn note_sent(&mut self, has_packets: bool) {
        self.told = self.next;
        if self.has_handled_awaited() {
            self.peer_awaits = None;
        }
        if has_packets {
            self.sent = self.sent.wrapping_add(1);
            self.has_requested = false;
        } else if self.must_sync {
            self.must_sync = false;
            self.has_requested = true;
        }
    }

    /// Takes in a frame. True if it has packets and is the next in order. The packets of an early frame are kept.
    pub fn admit(&mut self, Head { number, handled }: Head, packets: Region) -> bool {
        if handled.wrapping_sub(self.confirmed) <= WINDOW {
            self.confirmed = handled;
        }
        if packets.is_empty() {
            if is_after(number, self.peer_awaits.unwrap_or(self.told)) {
                self.peer_awaits = Some(number);
            }
            return false;
        }
        let is_next = number == self.next;
        if is_next {
            self.next = number.wrapping_add(1);
        } else {
            self.early.insert(number, packets.to_vec());
        }
        is_next
    }

    /// The packets of a frame that came early, if it is now the next in order.
    pub fn next_early_frame(&mut self) -> Option<Vec<u8>> {
        let packets = self.early.remove(&self.next)?;
        self.next = self.next.wrapping_add(1);
        Some(packets)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_sender_stays_within_a_window_of_its_receiver() {
        let (mut sender, mut receiver) = (Order::default(), Order::default());
        for _ in 0..2000 {
            let stale = receiver.head(false);
            for _ in 0..WINDOW {
                assert!(sender.has_room() && receiver.admit(sender.head(true), Region::of(&mut [0])));
                sender.note_sent(true);
            }
            assert!(!sender.has_room() && receiver.owes_receipt());
            assert!([receiver.head(false), stale].iter().all(|&receipt| !sender.admit(receipt, Region::EMPTY)));
            receiver.note_sent(false);
            assert!(!receiver.owes_receipt());
        }
    }

    #[test]
    fn a_request_that_overtakes_its_frame_is_answered_once() {
        let (mut sender, mut receiver) = (Order::default(), Order::default());
        for _ in 0..70_000 {
            let frame = sender.head(true);
            sender.note_sent(true);
            sender.sync();
            assert!(sender.owes_receipt() && !sender.is_confirmed());
            receiver.admit(sender.head(false), Region::EMPTY);
            sender.note_sent(false);
            sender.sync();
            assert!(!sender.owes_receipt() && !receiver.owes_receipt());
            assert!(receiver.admit(frame, Region::of(&mut [0])) && receiver.owes_receipt());
            sender.admit(receiver.head(false), Region::EMPTY);
            receiver.note_sent(false);
            assert!(sender.is_confirmed() && !sender.owes_receipt() && !receiver.owes_receipt());
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]

        #[test]
        fn frames_come_out_in_order(arrivals in Just((0..9u8).collect::<Vec<_>>()).prop_shuffle()) {
            let (first, mut seen) = (u16::MAX - 3, Vec::new());
            let mut order = Order { next: first, ..Order::default() };
            for frame in arrivals {
                let head = Head { number: first.wrapping_add(frame.into()), handled: 0 };
                if order.admit(head, Region::of(&mut [frame])) {
                    seen.push(frame);
                }
                seen.extend(std::iter::from_fn(|| order.next_early_frame()).flatten());
            }
            prop_assert_eq!(seen, (0..9).collect::<Vec<_>>());
        }
    }
}
