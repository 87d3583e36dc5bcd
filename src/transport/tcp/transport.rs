//! TCP as a transport. A write is a frame whose bytes go straight from and to memory, and a key is a number.

use super::frame::{self, PREFIX};
use super::listener::{LISTENER, ROOM, TICK, ready_keys};
use super::state::{Hot, Tcp};
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::Region;
use crate::transport::interface::{Atomic, Attributes, Event, Key, Post, Remote, Rights, Status, Transport, WorkId};
use crate::transport::packet::{Header, MAY_COALESCE, Payload};

/// Packets that may be coalesced go out when they add up to this.
const COALESCE: usize = 32 << 10;

/// With this much unsent, there is no room for another packet.
const MAX_UNSENT: usize = 128 << 10;

/// A rank with one peer reads its connection directly, and asks epoll about the rest once in this many polls.
const DIRECT_POLLS: u32 = 32;

impl Transport for Tcp {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        if self.connection(to, false).is_none() {
            return Post::done_if(self.failures.has_failed(to));
        }
        let peer = self.peers.get_mut(&to).expect("connected");
        if peer.ending.is_some() {
            return Post::Done;
        }
        if peer.direct.is_some() || peer.unsent.len() >= MAX_UNSENT {
            return Post::NoRoom;
        }
        peer.unsent.extend(frame::prefix(header, payload.len));
        payload.buffer.append_to(payload.offset, payload.len, &mut peer.unsent);
        peer.queued += (PREFIX + payload.len) as u64;
        // Only a burst is held back: the first packet since the last poll goes at once.
        let in_burst =
            header.flags() & MAY_COALESCE != 0 && peer.wrote_at == Some(self.polls) && self.settings.async_progress;
        if in_burst && peer.unsent.len() < COALESCE || !self.flush(to) {
            self.flush_later(to);
        }
        Post::Done
    }

    fn read(&mut self, _: Remote, _: Region, _: WorkId) -> Post {
        Post::Refused
    }

    fn write(&mut self, Remote { peer: to, key, offset }: Remote, from: Region<'static>, id: WorkId) -> Post {
        let Some(token) = key.array().map(u32::from_le_bytes) else { return Post::Refused };
        let connection = self.connection(to, false);
        if self.failures.has_failed(to) {
            return Post::Refused;
        }
        let peer = connection.and_then(|_| self.peers.get_mut(&to));
        let Some(peer) = peer.filter(|peer| peer.direct.is_none()) else { return Post::NoRoom };
        let before = peer.unsent.len();
        frame::announce(&mut peer.unsent, token, offset, from);
        peer.queued += (peer.unsent.len() - before + from.len()) as u64;
        peer.direct = Some((from, id));
        if self.push_direct(to).is_some() {
            return Post::Done;
        }
        self.writing.push(to);
        Post::Pending(id)
    }

    fn atomic(&mut self, _: Remote, _: Atomic, _: Region, _: WorkId) -> Post {
        Post::Refused
    }

    fn register(&mut self, region: Region<'static>, rights: Rights) -> Option<Key> {
        let Rights::Write(peer) = rights else { return None };
        Some(Key::of((self.registered.insert((peer, region)) as u32).to_le_bytes()))
    }

    fn deregister(&mut self, key: &Key) {
        if let Some(token) = key.array() {
            self.registered.remove(u32::from_le_bytes(token) as usize);
        }
    }

    fn poll(&mut self) -> Option<Event> {
        if let Some(packet) = self.parse() {
            return Some(Event::Packet(packet));
        }
        if self.failures.has_unreported()
            && let Some(event) = self.report_failure()
        {
            return Some(event);
        }
        self.flush_all();
        if let Some(id) = self.completed.pop() {
            return Some(Event::Completion(id));
        }
        if !self.writing.is_empty() {
            self.push_writes();
            if let Some(id) = self.completed.pop() {
                return Some(Event::Completion(id));
            }
        }
        self.polls = self.polls.wrapping_add(1);
        if let Some(hot) = self.hot.filter(|_| !self.polls.is_multiple_of(DIRECT_POLLS) && self.ready.is_empty()) {
            self.fill(hot.number);
            return self.parse().map(Event::Packet);
        }
        if self.ready.is_empty() {
            ready_keys(&self.poller, &mut self.ready);
            if let Some(hot) = self.hot.filter(Hot::is_unwatched) {
                self.ready.push(hot.number as u64);
            }
        }
        while let Some(key) = self.ready.pop() {
            if key == LISTENER {
                self.poll_listener();
                self.steps = self.steps.wrapping_add(1);
            } else if key == TICK {
                self.tick();
            } else if key == ROOM {
                self.unwatch_room();
            } else if self.fill(key as usize)
                && let Some(packet) = self.parse()
            {
                return Some(Event::Packet(packet));
            }
        }
        None
    }

    fn release(&mut self) {}

    fn arm(&mut self) {
        self.cool();
        self.flush_all();
        self.watch_room();
    }

    fn wake(&mut self, peer: Rank) {
        self.wake_peer(peer);
    }

    #[inline]
    fn status(&self) -> Status {
        let unsent = !self.flushing.is_empty();
        let has_events = self.reading.is_some() || !self.completed.is_empty();
        Status {
            busy: unsent || has_events || !self.waking.is_empty() || self.failures.has_unreported(),
            needs_polling: has_events || self.has_unwatched_bytes(),
            unsent,
            steps: self.steps,
        }
    }

    fn heard(&self, peer: Rank) -> u64 {
        self.peers.get(&peer).map_or(0, |peer| peer.received)
    }

    fn route(&self, peer: Rank, trusting: bool) -> Result<Option<String>> {
        let port = self.listener.route(peer, trusting)?.map(|route| &self.listener.ports[route.port]);
        Ok(port.map(|port| format!("tcp over {} ({})", port.device, port.address)))
    }

    fn traffic(&self) -> Vec<(String, u64, u64)> {
        let ports = self.listener.ports.iter().zip(&self.traffic);
        ports.map(|(port, &[sent, received])| (port.device.clone(), sent, received)).collect()
    }
}
