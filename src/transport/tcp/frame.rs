//! TCP's byte stream as frames. Nothing here touches a socket.
//!
//! A frame is a header and a length, in 32 bytes, and then that many bytes. Those of a [`Direct`] frame go straight into
//! memory that the receiver has registered.

use crate::error::Result;
use crate::os::Region;
use crate::transport::packet::Header;

pub const PREFIX: usize = 32;
/// An eager message of the default limit is one frame.
pub const MAX_PAYLOAD: usize = 64 << 10;
packets! {
    struct Direct = DIRECT { token: u32, offset: usize }

    /// A frame whose bytes are skipped. It may carry notices for the receiving transport.
    struct Filler = FILLER { notices: u8 }
}

/// A notice: the sender waits for TCP's acknowledgement, so the receiver should not delay it.
pub const ACK_REQUEST: u8 = 1;
/// A notice: the sender is closing in good order, and this is its last frame.
pub const GOODBYE: u8 = 2;

/// A whole frame that carries only `notices`.
pub fn notice(notices: u8) -> [u8; PREFIX] {
    prefix(Filler { notices }.into(), 0)
}

pub fn prefix(header: Header, len: usize) -> [u8; PREFIX] {
    let [first, second, third] = header.to_words();
    [first, second, third, len as u64].map(u64::to_le_bytes).as_flattened().try_into().expect("four words")
}

/// Appends what goes before the bytes of a direct frame.
///
/// The kernel copies a write to the start of a fresh page, which is several times slower if the two addresses are
/// nearly equal modulo a page (4K aliasing, see `os::bulk`). So a filler sets them well apart.
pub fn announce(unsent: &mut Vec<u8>, token: u32, offset: usize, bytes: Region) {
    let gap = (bytes.start().addr() + 512).wrapping_sub(unsent.len() + 2 * PREFIX) % 1024;
    unsent.extend(prefix(Filler::default().into(), gap));
    unsent.resize(unsent.len() + gap, 0);
    unsent.extend(prefix(Direct { token, offset }.into(), bytes.len()));
}

/// One connection's incoming stream.
#[derive(Default)]
pub struct Decoder {
    /// The start of a frame whose end has not come. The next bytes are appended to it.
    pub partial: Vec<u8>,
    /// Where the next bytes belong, if they are a direct frame's.
    pub direct: Option<Region<'static>>,
    /// The notices that have come and have not been acted on.
    pub notices: u8,
}

impl Decoder {
    /// Notes that `len` bytes have been stored at the start of [`Self::direct`].
    pub fn advance(&mut self, len: usize) {
        self.direct = self.direct.map(|rest| rest.after(len)).filter(|rest| !rest.is_empty());
    }

    /// Takes the next packet off the front of `bytes`. `None` means that all of them have been consumed: stored in
    /// registered memory, or kept as a partial frame.
    pub fn parse<'a>(
        &mut self,
        bytes: &mut Region<'a>,
        exposed: impl Fn(u32) -> Option<Region<'static>>,
    ) -> Result<Option<(Header, Region<'a>)>> {
        loop {
            if let Some(rest) = self.direct {
                let len = rest.len().min(bytes.len());
                rest.copy_from(bytes.take(len));
                self.advance(len);
            }
            if bytes.len() < PREFIX {
                break;
            }
            let mut words = [[0; 8]; 4];
            bytes.read(words.as_flattened_mut());
            let [header @ .., len] = words.map(u64::from_le_bytes);
            let (header, len) = (Header::from_words(header), len as usize);
            if header.kind() == Direct::KIND {
                let Direct { token, offset } = header.into();
                let memory = exposed(token).and_then(|memory| memory.get(offset, len));
                self.direct = Some(memory.ok_or_else(|| error!(Intern, "a write outside registered memory"))?);
                *bytes = bytes.after(PREFIX);
                continue;
            }
            ensure!(len <= MAX_PAYLOAD, Intern, "a frame of {len} bytes");
            if bytes.len() < PREFIX + len {
                break;
            }
            let payload = bytes.take(PREFIX + len).after(PREFIX);
            if header.kind() != Filler::KIND {
                return Ok(Some((header, payload)));
            }
            self.notices |= Filler::from(header).notices;
        }
        self.partial = std::mem::replace(bytes, Region::EMPTY).to_vec();
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::os::Scratch;

    type Parsed = (Vec<(Header, Vec<u8>)>, Vec<u8>);

    /// The packets in `stream`, fed `step` bytes at a time, and then 64 exposed bytes between two guards of 8.
    fn parse(stream: &[u8], step: usize) -> (Parsed, Result<()>) {
        let (memory, mut decoder, mut packets) =
            (&*crate::os::keep(Scratch::from_words(&[0; 10]).unwrap()), Decoder::default(), Vec::new());
        let result = stream.chunks(step).try_for_each(|chunk| {
            let joined = [&std::mem::take(&mut decoder.partial), chunk].concat();
            let buffer = Scratch::new(joined.len())?;
            let mut bytes = buffer.region();
            bytes.write(&joined);
            while let Some((header, payload)) =
                decoder.parse(&mut bytes, |token| (token == 1).then(|| memory.region().part(8, 64)))?
            {
                packets.push((header, payload.to_vec()));
            }
            Ok(())
        });
        ((packets, memory.region().to_vec()), result)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]
        #[test]
        fn frames_survive_any_cuts(frames in prop::collection::vec((any::<bool>(), 0..32usize, prop::collection::vec(any::<u8>(), 0..32)), 0..8), step in 1..99usize) {
            let (mut stream, mut expected) = (Vec::new(), (Vec::new(), vec![0; 80]));
            for (direct, at, bytes) in frames {
                let header = if direct { Direct { token: 1, offset: at }.into() } else { Header::from_words([3 | 9 << 8, at as u64, u64::MAX]) };
                stream.extend(prefix(header, bytes.len()).iter().chain(&bytes));
                if direct { expected.1[8 + at..][..bytes.len()].copy_from_slice(&bytes) } else { expected.0.push((header, bytes)) }
            }
            let (parsed, result) = parse(&stream, step);
            prop_assert!(result.is_ok());
            prop_assert_eq!(parsed, expected);
        }

        #[test]
        fn damaged_frames_write_nothing_outside(words in prop::collection::vec(prop_oneof![any::<u64>(), 0..99u64, Just(Header::from(Direct { token: 1, offset: 0 }).to_words()[0]), Just(u64::MAX)], 0..40), step in 1..99usize) {
            let ((_, memory), _) = parse(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(), step);
            prop_assert_eq!([&memory[..8], &memory[72..]], [[0; 8]; 2]);
        }
    }
}
