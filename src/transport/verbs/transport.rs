//! Packets over one port.

use super::nic::Work;
use super::state::{DEPTH, HEADER, POST_IDS, SILENT, Verbs};
use crate::bootstrap::Rank;
use crate::os::Region;
use crate::transport::interface::{Event, Post, WorkId};
use crate::transport::packet::{Header, Packet, Payload};

impl Verbs {
    pub(super) fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        if !self.is_ready(to) || self.peer(to).in_flight == DEPTH {
            return Post::done_if(self.has_failed(to));
        }
        let pair = self.peer(to).pair;
        let sent = self.packets.send(pair, Work::Send, HEADER + payload.len, |into| {
            into.write(header.to_words().map(u64::to_le_bytes).as_flattened());
            payload.write(into.after(HEADER));
        });
        match sent {
            Ok(true) => {
                let peer = self.peer(to);
                peer.in_flight += 1;
                peer.sent += 1;
                self.traffic[0] += (HEADER + payload.len) as u64;
            }
            Ok(false) => return Post::NoRoom,
            Err(cause) => self.fail(to, cause),
        }
        Post::Done
    }

    pub(super) fn poll(&mut self) -> Option<Event> {
        self.poll_hellos();
        while let Some(completion) = self.packets.completions.poll() {
            let (from, buffer) = (self.by_pair[&completion.pair], completion.id as usize);
            if let Some(cause) = &completion.failure {
                self.fail(from, cause);
            }
            self.steps = self.steps.wrapping_add(1);
            if completion.id == SILENT {
                continue;
            } else if let Some(id) = completion.id.checked_sub(POST_IDS).map(|id| WorkId(id as u32)) {
                self.end_post(from, id);
                if !self.has_failed(from) {
                    return Some(Event::Completion(id));
                }
                self.flushed.push((from, id));
            } else if !self.packets.is_for_receiving(buffer) {
                self.packets.sent(buffer);
                self.peer(from).in_flight -= 1;
            } else {
                self.in_hand = Some(buffer);
                if completion.failure.is_none()
                    && let Some(packet) = self.receive(from, self.packets.buffer(buffer).part(0, completion.len))
                {
                    return Some(Event::Packet(packet));
                }
                self.release();
            }
        }
        None
    }

    /// The packet in `bytes`. `None` if it is malformed, or its link has been reported as lost.
    ///
    /// `bytes` are in a pool's buffer, which is never freed.
    fn receive(&mut self, from: Rank, bytes: Region<'static>) -> Option<Packet<'static>> {
        if self.failures.borrow().is_reported(from) {
            return None;
        }
        if bytes.len() < HEADER {
            self.fail(from, "a packet without a header");
            return None;
        }
        let peer = self.peer(from);
        peer.received += 1;
        peer.ready = true;
        if peer.received >= peer.wanted {
            self.waking.remove(&from);
        }
        self.traffic[1] += bytes.len() as u64;
        let mut words = [[0; 8]; 3];
        bytes.read(words.as_flattened_mut());
        Some(Packet { from, header: Header::from_words(words.map(u64::from_le_bytes)), payload: bytes.after(HEADER) })
    }

    pub(super) fn release(&mut self) {
        if let Some(buffer) = self.in_hand.take()
            && let Err(cause) = self.packets.repost(buffer)
        {
            self.fail_port(cause);
        }
    }

    /// Whether a peer's NIC has yet to acknowledge a send. Wakes those peers, since they may be out of receive buffers.
    pub(super) fn is_delivering(&mut self) -> bool {
        let pending = self.peers.iter().filter(|(rank, peer)| peer.in_flight > 0 && !self.has_failed(**rank));
        let receivers: Vec<_> = pending.map(|(rank, _)| *rank).collect();
        for &rank in &receivers {
            let peer = self.peer(rank);
            if peer.woken_at != peer.sent {
                self.greet(rank);
            }
        }
        !receivers.is_empty()
    }
}
