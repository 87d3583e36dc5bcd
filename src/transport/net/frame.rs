//! Packets as bytes: a header, a length, and then the payload. A frame is any number of them.

use crate::os::Region;
use crate::transport::kind;
use crate::transport::packet::{Header, MAY_COALESCE, Payload};

/// The bytes before a packet's payload.
pub const PREFIX: usize = 28;

#[inline]
pub fn prefix(header: Header, len: usize) -> [u8; PREFIX] {
    let mut bytes = [0; PREFIX];
    bytes[..24].copy_from_slice(header.to_words().map(u64::to_le_bytes).as_flattened());
    bytes[24..].copy_from_slice(&(len as u32).to_le_bytes());
    bytes
}

/// The header and the payload's length of the packet that `bytes` begin with. `None` if they are too few to tell.
#[inline]
pub fn peek(bytes: Region) -> Option<(Header, usize)> {
    let (mut words, mut len) = ([[0; 8]; 3], [0; 4]);
    bytes.get(24, 4)?.read(&mut len);
    bytes.read(words.as_flattened_mut());
    Some((Header::from_words(words.map(u64::from_le_bytes)), u32::from_le_bytes(len) as usize))
}

/// Takes a packet off the front of `bytes`. `None` if they do not begin with a whole one.
#[inline]
pub fn take_packet<'a>(bytes: &mut Region<'a>) -> Option<(Header, Region<'a>)> {
    let (header, len) = peek(*bytes)?;
    let payload = bytes.get(PREFIX, len)?;
    *bytes = bytes.after(PREFIX + len);
    Some((header, payload))
}

/// The packets for one peer that the network has not taken yet.
#[derive(Default)]
pub struct Outbox {
    pub bytes: Vec<u8>,
    /// How often the transport had been polled when packets last went.
    pub sent_at: Option<u32>,
}

impl Outbox {
    #[inline]
    pub fn push(&mut self, header: Header, payload: Payload) {
        self.bytes.extend_from_slice(&prefix(header, payload.len));
        payload.buffer.append_to(payload.offset, payload.len, &mut self.bytes);
    }

    /// How long a packet should wait, to travel with others that make up at most `limit` bytes. A message is held only
    /// in a burst: the first since a poll goes at once.
    #[inline]
    pub fn hold(&self, header: Header, payload: Payload, polls: u32, limit: usize) -> Hold {
        let len = self.bytes.len() + PREFIX + payload.len;
        if header.flags() & MAY_COALESCE == 0 || len >= limit {
            Hold::No
        } else if kind::is_deferrable(header.kind()) {
            Hold::Deferred
        } else if self.sent_at == Some(polls) {
            Hold::Briefly
        } else {
            Hold::No
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    No,
    /// Until the next poll, which the progress thread makes at once if the program leaves.
    Briefly,
    /// Until the next packet that is not held, or polls that come anyway. So an epoch's end takes its operations along.
    Deferred,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_bursts_and_deferrable_requests_are_held() {
        let (outbox, nothing) = (Outbox { bytes: vec![0; 50], sent_at: Some(1) }, Region::EMPTY.into());
        let hold = |kind: u8, flags, polls, limit| {
            outbox.hold(
                Header::from_words([kind.into(), 0, 0]).with_flags(flags),
                Payload::whole(&nothing),
                polls,
                limit,
            )
        };
        assert_eq!([1, 2].map(|polls| hold(kind::EAGER, MAY_COALESCE, polls, 100)), [Hold::Briefly, Hold::No]);
        assert_eq!([100, 70].map(|limit| hold(kind::PUT, MAY_COALESCE, 2, limit)), [Hold::Deferred, Hold::No]);
        assert_eq!(hold(kind::EAGER, 0, 1, 100), Hold::No);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]
        #[test]
        fn a_damaged_frame_gives_only_its_own_bytes(words: [u64; 3], mut payload: Vec<u8>, at in 0..60usize, flip: u8, cut in 0..3usize) {
            let (mut outbox, header) = (Outbox::default(), Header::from_words(words));
            outbox.push(header, Payload::whole(&Region::of(&mut payload).into()));
            let open = |bytes: &mut [u8]| take_packet(&mut Region::of(bytes)).map(|(header, payload)| (header, payload.to_vec()));
            let mut bytes = outbox.bytes;
            prop_assert_eq!(open(&mut bytes), Some((header, payload)));
            if let Some(byte) = bytes.get_mut(at) {
                *byte ^= flip;
            }
            bytes.truncate(bytes.len() - cut);
            if let Some((_, payload)) = open(&mut bytes) {
                prop_assert!(bytes[PREFIX..].starts_with(&payload));
            }
        }
    }
}
