//! A frame is one message of libfabric: a head, and then packets. Frames are numbered, so the provider need keep no order.
//! Each also tells how many its sender has handled, since a provider keeps any number for which no receive is posted.

use std::collections::BTreeMap;

use crate::bootstrap::Rank;
use crate::os::Region;
use crate::transport::packet::{Header, MIN_PAYLOAD, Payload};

/// The receiver's secret, and then a [`Head`].
pub const HEAD: usize = 16;
/// The most frames to one peer that it has not said to have handled.
pub const WINDOW: u16 = 64;
/// A packet's header and the length of its payload, which is padded to whole words.
pub const PREFIX: usize = 32;

pub const SHORTEST_FRAME: usize = HEAD + PREFIX + MIN_PAYLOAD;
/// Two frames carry 64 KiB over `tcp` in two thirds of the time that one takes, or four.
pub const LONGEST_FRAME: usize = HEAD + PREFIX + (48 << 10);

fn words<const N: usize>(bytes: &mut Region) -> Option<[u64; N]> {
    let mut words = [[0; 8]; N];
    if bytes.len() < 8 * N {
        return None;
    }
    bytes.take(8 * N).read(words.as_flattened_mut());
    Some(words.map(u64::from_le_bytes))
}

/// A frame without packets is only a receipt. Its `number` is how many frames its sender wants to have confirmed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    pub from: Rank,
    pub number: u16,
    pub handled: u16,
}

impl Head {
    pub fn write(self, into: Region, secret: u64) {
        let fields = u64::from(self.from) | u64::from(self.number) << 32 | u64::from(self.handled) << 48;
        into.write([secret, fields].map(u64::to_le_bytes).as_flattened());
    }

    /// Takes the head off the front of a frame. `None` if its secret or its rank is wrong.
    pub fn take(frame: &mut Region, secret: u64, ranks: usize) -> Option<Self> {
        let [presented, fields] = words(frame)?;
        let head = Self { from: fields as Rank, number: (fields >> 32) as u16, handled: (fields >> 48) as u16 };
        (presented == secret && (head.from as usize) < ranks).then_some(head)
    }
}

pub fn room_for(payload: usize) -> usize {
    PREFIX + payload.next_multiple_of(8)
}

/// Writes a packet to `into`, whose length is [`room_for`] its payload.
pub fn write_packet(into: Region, header: Header, payload: Payload) {
    let [first, second, third] = header.to_words();
    into.after(into.len() - 8).write(&[0; 8]);
    into.write([first, second, third, payload.len as u64].map(u64::to_le_bytes).as_flattened());
    payload.write(into.part(PREFIX, payload.len));
}

/// `None` if the bytes do not begin with a whole packet.
pub fn take_packet<'a>(bytes: &mut Region<'a>) -> Option<(Header, Region<'a>)> {
    let [first, second, third, len] = words(bytes)?;
    let payload = bytes.get(0, len as usize)?;
    let padded = payload.len().next_multiple_of(8);
    *bytes = bytes.get(padded, bytes.len().checked_sub(padded)?)?;
    Some((Header::from_words([first, second, third]), payload))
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

    /// Makes a receipt due if either side has frames that the other has not confirmed.
    pub fn sync(&mut self) {
        self.must_sync |= self.told != self.next || !self.is_confirmed() && !self.has_requested;
    }

    pub fn head(&self, from: Rank, has_packets: bool) -> Head {
        let number = if has_packets || self.must_sync { self.sent } else { self.confirmed };
        Head { from, number, handled: self.next }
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
    pub fn admit(&mut self, Head { number, handled, .. }: Head, packets: Region) -> bool {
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

/// What a rank publishes.
#[derive(Debug, PartialEq)]
pub struct Card {
    pub secret: u64,
    pub has_progress_thread: bool,
    /// The provider and its format of addresses, which peers must have too.
    pub kind: String,
    pub name: Vec<u8>,
}

impl Card {
    pub fn to_bytes(&self) -> Vec<u8> {
        [format!("{:x},{},{},", self.secret, self.has_progress_thread, self.kind).as_bytes(), &self.name].concat()
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.splitn(4, |&byte| byte == b',');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (secret, has_progress_thread) = (u64::from_str_radix(text()?, 16).ok()?, text()?.parse().ok()?);
        Some(Self { secret, has_progress_thread, kind: text()?.into(), name: fields.next()?.into() })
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
            let stale = receiver.head(1, false);
            for _ in 0..WINDOW {
                assert!(sender.has_room() && receiver.admit(sender.head(0, true), Region::of(&mut [0])));
                sender.note_sent(true);
            }
            assert!(!sender.has_room() && receiver.owes_receipt());
            assert!([receiver.head(1, false), stale].iter().all(|&receipt| !sender.admit(receipt, Region::EMPTY)));
            receiver.note_sent(false);
            assert!(!receiver.owes_receipt());
        }
    }

    #[test]
    fn a_request_that_overtakes_its_frame_is_answered_once() {
        let (mut sender, mut receiver) = (Order::default(), Order::default());
        for _ in 0..70_000 {
            let frame = sender.head(0, true);
            sender.note_sent(true);
            sender.sync();
            assert!(sender.owes_receipt() && !sender.is_confirmed());
            receiver.admit(sender.head(0, false), Region::EMPTY);
            sender.note_sent(false);
            sender.sync();
            assert!(!sender.owes_receipt() && !receiver.owes_receipt());
            assert!(receiver.admit(frame, Region::of(&mut [0])) && receiver.owes_receipt());
            sender.admit(receiver.head(1, false), Region::EMPTY);
            receiver.note_sent(false);
            assert!(sender.is_confirmed() && !sender.owes_receipt() && !receiver.owes_receipt());
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]

        #[test]
        fn a_damaged_frame_gives_only_its_own_bytes(mut payload: Vec<u8>, at in 0..60usize, flip: u8, cut in 0..3usize) {
            let (mut bytes, header) = (vec![0; HEAD + room_for(payload.len())], Header::from_words([1, 2, 3]));
            let head = Head { from: 2, number: 9, handled: 4 };
            head.write(Region::of(&mut bytes), 77);
            write_packet(Region::of(&mut bytes).after(HEAD), header, Payload::whole(&Region::of(&mut payload).into()));
            let open = |bytes: &mut [u8]| {
                let mut frame = Region::of(bytes);
                let head = Head::take(&mut frame, 77, 3)?;
                take_packet(&mut frame).map(|(header, payload)| (head, header, payload.to_vec(), frame.len()))
            };
            prop_assert_eq!(open(&mut bytes), Some((head, header, payload, 0)));
            if let Some(byte) = bytes.get_mut(at) {
                *byte ^= flip;
            }
            bytes.truncate(bytes.len() - cut);
            if let Some((Head { from, .. }, _, payload, _)) = open(&mut bytes) {
                prop_assert!(from < 3 && (at >= 8 || flip == 0) && bytes[HEAD + PREFIX..].starts_with(&payload));
            }
        }

        #[test]
        fn frames_come_out_in_order(arrivals in Just((0..9u8).collect::<Vec<_>>()).prop_shuffle()) {
            let (first, mut seen) = (u16::MAX - 3, Vec::new());
            let mut order = Order { next: first, ..Order::default() };
            for frame in arrivals {
                let head = Head { from: 0, number: first.wrapping_add(frame.into()), handled: 0 };
                if order.admit(head, Region::of(&mut [frame])) {
                    seen.push(frame);
                }
                seen.extend(std::iter::from_fn(|| order.next_early_frame()).flatten());
            }
            prop_assert_eq!(seen, (0..9).collect::<Vec<_>>());
        }

        #[test]
        fn a_card_keeps_any_name(secret: u64, has_progress_thread: bool, name: Vec<u8>) {
            let card = Card { secret, has_progress_thread, kind: "tcp;ofi_rxm/2".into(), name };
            prop_assert_eq!((Card::parse(&card.to_bytes()[..9]), Card::parse(&card.to_bytes())), (None, Some(card)));
        }
    }
}
