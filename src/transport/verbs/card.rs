//! What a rank publishes, and the datagram that peers greet it with.

use super::nic::DATAGRAM_PREFIX;
use super::port::Address;
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::Region;
use crate::transport::address::AddressBook;

/// The receiver's secret in two words, then the sender's rank, its queue pair, its flags, how many packets it has sent,
/// and the number of the hello or of the one that this answers.
pub(super) type Hello = [u64; 7];

/// A flag of a hello: it answers another.
pub(super) const ANSWER: u64 = 1;

/// A flag of a hello: the sender's queue pair can receive.
pub(super) const CONNECTED: u64 = 2;

/// What a rank publishes so that others can say hello.
pub(super) struct Card {
    pub secret: u128,
    pub address: Address,
    pub hello_pair: u32,
    pub is_roce: bool,
    /// Without a progress thread, the rank answers only when it next calls MPI.
    pub has_progress_thread: bool,
}

impl Card {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let fields = text.split(',').map(|field| u128::from_str_radix(field, 16).ok()).collect::<Option<Vec<_>>>()?;
        let [secret, gid, lid, mtu, reads, pair, global @ ..=1, roce @ ..=1, progress @ ..=1] = fields[..] else {
            return None;
        };
        let (lid, mtu, reads) = (lid.try_into().ok()?, mtu.try_into().ok()?, reads.try_into().ok()?);
        let address = Address { gid, lid, mtu, is_global: global == 1, reads };
        Some(Self {
            secret,
            address,
            hello_pair: pair.try_into().ok()?,
            is_roce: roce == 1,
            has_progress_thread: progress == 1,
        })
    }

    pub fn to_text(&self) -> String {
        let Self {
            secret,
            address: Address { gid, lid, mtu, is_global, reads },
            hello_pair,
            is_roce,
            has_progress_thread,
        } = *self;
        let [global, roce, progress] = [is_global, is_roce, has_progress_thread].map(u8::from);
        format!("{secret:x},{gid:x},{lid:x},{mtu:x},{reads:x},{hello_pair:x},{global},{roce},{progress}")
    }
}

pub(super) fn card(book: &AddressBook, rank: Rank) -> Result<Card> {
    str::from_utf8(&(book.lookup)(rank)?)
        .ok()
        .and_then(Card::parse)
        .ok_or_else(|| error!(Other, "rank {rank} published a malformed address"))
}

/// The sender of a datagram and the last four words of its [`Hello`]. `None` if its secret or its rank is wrong.
pub(super) fn open(datagram: Region, secret: u128, ranks: usize) -> Option<(Rank, [u64; 4])> {
    let mut words = [[0; 8]; 7];
    let hello = datagram.get(DATAGRAM_PREFIX, size_of::<Hello>())?;
    hello.read(words.as_flattened_mut());
    let [low, high, from, rest @ ..] = words.map(u64::from_le_bytes);
    (u128::from(high) << 64 | u128::from(low) == secret && from < ranks as u64).then_some((from as Rank, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::os::Scratch;

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]
        #[test]
        fn a_damaged_card_is_refused_or_whole(fields: (u128, u128, u16, u32, u32, bool, bool), at: usize, cut in 0..9usize, noise in "[,0-9a-g]{0,9}|.") {
            let (secret, gid, lid, mtu, hello_pair, is_roce, has_progress_thread) = fields;
            let mut text = Card { secret, address: Address { gid, lid, mtu, is_global: is_roce, reads: 16 }, hello_pair, is_roce, has_progress_thread }.to_text();
            prop_assert_eq!(Card::parse(&text).map(|card| card.to_text()), Some(text.clone()));
            let at = at % text.len();
            text.replace_range(at..text.len().min(at + cut), &noise);
            if let Some(card) = Card::parse(&text) {
                let numbers = |text: &str| text.split(',').map(|field| u128::from_str_radix(field, 16)).collect::<Vec<_>>();
                prop_assert_eq!(numbers(&card.to_text()), numbers(&text));
            }
        }

        #[test]
        fn a_damaged_hello_authenticates_nobody(secret: u128, from in 0..12u64, rest: [u64; 4], at in 0..24usize, flip in prop_oneof![Just(0), any::<u64>()], len in prop_oneof![Just(96), 0..96usize]) {
            let hello = [&[0; DATAGRAM_PREFIX / 8][..], &[secret as u64, (secret >> 64) as u64, from], &rest].concat();
            let mut words = hello.clone();
            if let Some(word) = words.get_mut(at) {
                *word ^= flip;
            }
            let opened = open(Scratch::from_words(&words).unwrap().region().part(0, len), secret, 9);
            let is_sound = len == 96 && words[5..7] == hello[5..7] && words[7] < 9;
            prop_assert_eq!(opened, is_sound.then(|| (words[7] as Rank, words[8..].try_into().unwrap())));
        }
    }
}
