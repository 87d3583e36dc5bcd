//! Verbs as a transport.

use super::card::card;
use super::nic::{Usage, Work};
use super::state::{DEPTH, HEADER, POST_IDS, Verbs};
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::Region;
use crate::transport::interface::{
    Atomic, Atomics, Attributes, Event, Key, Post, Remote, Rights, Status, Transport, WorkId,
};
use crate::transport::packet::{Header, Packet, Payload};

impl Transport for Verbs {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        if !self.is_ready(to) || self.peer(to).in_flight == DEPTH {
            return Post::NoRoom;
        }
        let pair = self.peer(to).pair;
        let sent = self.packets.send(pair, Work::Send, HEADER + payload.len, |into| {
            into.write(header.to_words().map(u64::to_le_bytes).as_flattened());
            payload.write(into.after(HEADER));
        });
        let sent = self.check(to, sent);
        if sent {
            let peer = self.peer(to);
            (peer.in_flight, peer.sent) = (peer.in_flight + 1, peer.sent + 1);
            self.traffic[0] += (HEADER + payload.len) as u64;
        }
        Post::done_if(sent)
    }

    fn read(&mut self, from: Remote, into: Region<'static>, id: WorkId) -> Post {
        self.post(from, Work::Read, into, id)
    }

    fn write(&mut self, to: Remote, from: Region<'static>, id: WorkId) -> Post {
        self.post(to, Work::Write, from, id)
    }

    fn atomic(&mut self, at: Remote, atomic: Atomic, fetched: Region<'static>, id: WorkId) -> Post {
        match self.attributes.atomics {
            Atomics::None => Post::Refused,
            _ => self.post(at, |target| Work::Atomic(target, atomic), fetched, id),
        }
    }

    fn register(&mut self, region: Region<'static>, rights: Rights) -> Option<Key> {
        let registration = self.pin(region, Usage::Remote(rights))?;
        let key = registration.target().to_key();
        self.registered.insert(key.clone(), registration);
        Some(key)
    }

    fn deregister(&mut self, key: &Key) {
        self.registered.remove(key);
    }

    fn poll(&mut self) -> Option<Event> {
        self.attend_hellos();
        while let Some(completion) = self.packets.completions.poll() {
            let (from, buffer) = (self.by_pair[&completion.pair], completion.id as usize);
            self.check(from, completion.failure.map_or(Ok(()), Err));
            self.steps = self.steps.wrapping_add(1);
            if let Some(id) = completion.id.checked_sub(POST_IDS).map(|id| WorkId(id as u32)) {
                self.posts.remove(&id);
                self.peer(from).posts -= 1;
                return Some(Event::Completion(id));
            } else if !self.packets.is_for_receiving(buffer) {
                self.packets.sent(buffer);
                self.peer(from).in_flight -= 1;
            } else {
                let (peer, mut words) = (self.peer(from), [[0; 8]; 3]);
                (peer.received, peer.ready) = (peer.received + 1, true);
                if peer.received >= peer.wanted {
                    self.waking.remove(&from);
                }
                let bytes = self.packets.buffer(buffer).part(0, completion.len);
                self.check(from, if bytes.len() < HEADER { Err("a packet without a header") } else { Ok(()) });
                bytes.read(words.as_flattened_mut());
                (self.in_hand, self.traffic[1]) = (Some(buffer), self.traffic[1] + bytes.len() as u64);
                return Some(Event::Packet(Packet {
                    from,
                    header: Header::from_words(words.map(u64::from_le_bytes)),
                    payload: bytes.after(HEADER),
                }));
            }
        }
        None
    }

    fn release(&mut self) {
        self.in_hand.take().inspect(|&buffer| self.check(self.book.rank, self.packets.repost(buffer)));
    }

    fn arm(&mut self) {
        self.packets.completions.arm();
        self.hellos.completions.arm();
    }

    fn wake(&mut self, peer: Rank) {
        self.greet(peer);
    }

    #[inline]
    fn status(&self) -> Status {
        Status { busy: !(self.unanswered.is_empty() && self.waking.is_empty()), unsent: false, steps: self.steps }
    }

    fn heard(&self, peer: Rank) -> u64 {
        self.peers.get(&peer).map_or(0, |peer| peer.received)
    }

    fn route(&self, peer: Rank, _: bool) -> Result<Option<String>> {
        Ok((card(&self.book, peer)?.is_roce == self.nic.port.is_roce).then(|| format!("verbs over {}", self.name)))
    }

    fn traffic(&self) -> Vec<(String, u64, u64)> {
        vec![(self.name.clone(), self.traffic[0], self.traffic[1])]
    }
}
