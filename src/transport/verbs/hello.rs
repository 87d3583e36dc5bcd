//! Ranks connect, and wake each other's helpers, with one kind of datagram: the hello, which is repeated until it is
//! answered.

use std::time::Duration;

use super::nic::{Address, DATAGRAM_PREFIX, Work};
use super::{ACCESSES, DEPTH, Peer, Verbs, locked_memory_limit};
use crate::bootstrap;
use crate::error::Result;
use crate::os::{self, Region};
use crate::transport::{Rank, Transport};

const REPEAT: Duration = Duration::from_millis(5);

/// The receiver's secret in two words, then the sender's rank, its queue pair, its flags, how many packets it has sent,
/// and the number of the hello or of the one that this answers.
pub(super) type Hello = [u64; 7];
const ANSWER: u64 = 1;
/// The sender's queue pair can receive.
const CONNECTED: u64 = 2;

/// What a rank publishes so that others can say hello.
pub(super) struct Card {
    pub secret: u128,
    pub address: Address,
    pub hello_pair: u32,
    pub is_roce: bool,
    /// Without one, the rank answers only when it next calls MPI.
    pub has_helper: bool,
}

impl Card {
    fn parse(text: &str) -> Option<Self> {
        let fields = text.split(',').map(|field| u128::from_str_radix(field, 16).ok()).collect::<Option<Vec<_>>>()?;
        let [secret, gid, lid, mtu, pair, roce @ ..=1, helper @ ..=1] = fields[..] else { return None };
        let address = Address { gid, lid: lid.try_into().ok()?, mtu: mtu.try_into().ok()? };
        Some(Self { secret, address, hello_pair: pair.try_into().ok()?, is_roce: roce == 1, has_helper: helper == 1 })
    }

    pub fn to_text(&self) -> String {
        let Self { secret, address: Address { gid, lid, mtu }, hello_pair, is_roce, has_helper } = *self;
        format!("{secret:x},{gid:x},{lid:x},{mtu:x},{hello_pair:x},{},{}", u8::from(is_roce), u8::from(has_helper))
    }
}

pub(super) fn card(rank: Rank) -> Result<Card> {
    Card::parse(&bootstrap::lookup("verbs", rank)?)
        .ok_or_else(|| error!(Other, "rank {rank} published a malformed address"))
}

/// The sender of a datagram and the last four words of its [`Hello`]. `None` for a stranger's.
fn open(datagram: Region, secret: u128, ranks: usize) -> Option<(Rank, [u64; 4])> {
    let mut words = [[0; 8]; 7];
    let hello = datagram.get(DATAGRAM_PREFIX, size_of::<Hello>())?;
    hello.read(words.as_flattened_mut());
    let [low, high, from, rest @ ..] = words.map(u64::from_le_bytes);
    (u128::from(high) << 64 | u128::from(low) == secret && from < ranks as u64).then_some((from as Rank, rest))
}

impl Verbs {
    pub(super) fn peer(&mut self, rank: Rank) -> &mut Peer {
        if !self.peers.contains_key(&rank) {
            let card = self.check(rank, card(rank));
            let destination = self.check(rank, self.nic.destination(card.address, card.hello_pair));
            let pair = self.nic.queue_pair(true, self.packets.completions, self.packets.receives, DEPTH + 2 + ACCESSES);
            let pair = self.check(rank, pair.map_err(|cause| format!("{cause} ({})", locked_memory_limit())));
            let (connected, ready, in_flight, sent, received, wanted, hellos, transfers, accesses) = Default::default();
            self.by_pair.insert(pair.number, rank);
            self.peers.insert(
                rank,
                Peer {
                    card,
                    destination,
                    pair,
                    connected,
                    ready,
                    in_flight,
                    sent,
                    received,
                    wanted,
                    hellos,
                    transfers,
                    accesses,
                },
            );
        }
        self.peers.get_mut(&rank).expect("present")
    }

    /// Sends the latest hello, or the answer to one. One that finds no buffer is as good as lost, and is repeated.
    pub(super) fn say_hello(&mut self, to: Rank, answers: Option<u64>) {
        let (rank, peer) = (self.rank, self.peer(to));
        let flags = if answers.is_some() { ANSWER } else { 0 } | if peer.connected { CONNECTED } else { 0 };
        let (secret, work) = (peer.card.secret, Work::SendTo(peer.destination));
        let hello: Hello = [
            secret as u64,
            (secret >> 64) as u64,
            rank.into(),
            peer.pair.number.into(),
            flags,
            peer.sent,
            answers.unwrap_or(peer.hellos),
        ];
        let sent = self.hellos.send(self.hello_pair, work, size_of::<Hello>(), |into| {
            into.write(hello.map(u64::to_le_bytes).as_flattened())
        });
        self.check(to, sent);
    }

    fn hear(&mut self, bytes: Region) {
        let Some((from, [pair, flags, sent, number])) = open(bytes, self.secret, self.size) else { return };
        let peer = self.peer(from);
        (peer.ready, peer.wanted) = (peer.ready || flags & CONNECTED != 0, peer.wanted.max(sent));
        let (behind, is_latest, own, address) =
            (peer.received < peer.wanted, number == peer.hellos, peer.pair, peer.card.address);
        if !std::mem::replace(&mut peer.connected, true) {
            self.check(from, self.nic.connect(own, address, pair as u32));
        }
        self.waking.extend(behind.then_some(from));
        if flags & ANSWER == 0 {
            self.say_hello(from, Some(number));
        } else if is_latest {
            self.unanswered.remove(&from);
        }
        self.progressed = true;
    }

    pub(super) fn attend_hellos(&mut self) {
        while let Some(completion) = self.hellos.completions.poll() {
            let buffer = completion.id as usize;
            if self.hellos.is_for_receiving(buffer) {
                if completion.failure.is_none() {
                    self.hear(self.hellos.buffer(buffer).part(0, completion.len));
                }
                self.check(self.rank, self.hellos.repost(buffer));
            } else {
                self.hellos.sent(buffer);
            }
        }
        if self.unanswered.is_empty() {
            return;
        }
        let (now, limit) = (os::now(), Duration::from_secs(self.settings.link_timeout.into()));
        let due: Vec<_> = self
            .unanswered
            .iter()
            .filter(|(_, sent)| now - sent.1 > REPEAT)
            .map(|(peer, sent)| (*peer, sent.0))
            .collect();
        for (peer, first) in due {
            let gone = self.peers[&peer].card.has_helper && !limit.is_zero() && now - first > limit;
            self.check(peer, if gone { Err("it does not answer") } else { Ok(()) });
            self.unanswered.insert(peer, (first, now));
            self.say_hello(peer, None);
        }
    }

    /// Whether `to` can be sent to. If not, connecting is under way.
    pub(super) fn is_ready(&mut self, to: Rank) -> bool {
        let ready = self.peer(to).ready;
        if !ready && !self.unanswered.contains_key(&to) {
            self.wake(to);
        }
        ready
    }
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
            let (secret, gid, lid, mtu, hello_pair, is_roce, has_helper) = fields;
            let mut text = Card { secret, address: Address { gid, lid, mtu }, hello_pair, is_roce, has_helper }.to_text();
            prop_assert_eq!(Card::parse(&text).map(|card| card.to_text()), Some(text.clone()));
            let at = at % text.len();
            text.replace_range(at..text.len().min(at + cut), &noise);
            if let Some(card) = Card::parse(&text) {
                let numbers = |text: &str| text.split(',').map(|field| u128::from_str_radix(field, 16)).collect::<Vec<_>>();
                prop_assert_eq!(numbers(&card.to_text()), numbers(&text));
            }
        }

        #[test]
        fn a_damaged_hello_admits_no_stranger(secret: u128, from in 0..12u64, rest: [u64; 4], at in 0..24usize, flip in prop_oneof![Just(0), any::<u64>()], len in prop_oneof![Just(96), 0..96usize]) {
            let hello = [&[0; DATAGRAM_PREFIX / 8][..], &[secret as u64, (secret >> 64) as u64, from], &rest].concat();
            let mut words = hello.clone();
            words.get_mut(at).into_iter().for_each(|word| *word ^= flip);
            let opened = open(Scratch::from_words(&words).unwrap().region().part(0, len), secret, 9);
            let is_sound = len == 96 && words[5..7] == hello[5..7] && words[7] < 9;
            prop_assert_eq!(opened, is_sound.then(|| (words[7] as Rank, words[8..].try_into().unwrap())));
        }
    }
}
