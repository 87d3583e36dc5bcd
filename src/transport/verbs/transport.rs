//! Packets over one port.

use super::nic::Work;
use super::state::{DEPTH, HEADER, POST_IDS, SILENT, Verbs};
use crate::bootstrap::Rank;
use crate::transport::interface::{Event, Post, WorkId};
use crate::transport::packet::{Header, Packet, Payload};

impl Verbs {
    pub(super) fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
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

    pub(super) fn poll(&mut self) -> Option<Event> {
        self.attend_hellos();
        while let Some(completion) = self.packets.completions.poll() {
            let (from, buffer) = (self.by_pair[&completion.pair], completion.id as usize);
            self.check(from, completion.failure.map_or(Ok(()), Err));
            self.steps = self.steps.wrapping_add(1);
            if completion.id == SILENT {
                continue;
            } else if let Some(id) = completion.id.checked_sub(POST_IDS).map(|id| WorkId(id as u32)) {
                self.end_post(from, id);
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

    pub(super) fn release(&mut self) {
        self.in_hand.take().inspect(|&buffer| self.check(self.book.rank, self.packets.repost(buffer)));
    }
}
