//! Packets as bytes: a header, a length, and then the payload. A frame is any number of them.

use crate::os::Region;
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

    /// Whether a packet should wait for the next poll, to travel with others that make up at most `limit` bytes. Only a
    /// burst is held back: the first packet since a poll goes at once.
    #[inline]
    pub fn may_hold(&self, header: Header, payload: Payload, polls: u32, limit: usize) -> bool {
        header.flags() & MAY_COALESCE != 0
            && self.sent_at == Some(polls)
            && self.bytes.len() + PREFIX + payload.len < limit
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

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
