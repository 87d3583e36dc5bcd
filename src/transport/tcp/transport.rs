//! TCP as a transport.

use super::listener::Purpose;
use super::payloads::gap_before;
use super::state::{Hot, PACKETS, Tcp};
use super::watch::{LISTENER, ROOM, TICK, ready_keys};
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::Region;
use crate::transport::interface::{Attributes, Event, Key, Post, Status, Traffic, Transport, WorkId};
use crate::transport::net::frame::{self, Hold, PREFIX};
use crate::transport::packet::{Header, Notice, Payload};

/// The kernel takes a contiguous payload of this length from where it is. A shorter one is cheaper to copy to its prefix.
const WORTH_GATHERING: usize = 16 << 10;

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
        if self.connection(to, Purpose::Packets).is_none() {
            return Post::done_if(self.failures.has_failed(to));
        }
        let peer = self.peers.get_mut(&to).expect("connected");
        if peer.ending.is_some() {
            return Post::Done;
        }
        if peer.outbox.bytes.len() >= MAX_UNSENT {
            return Post::NoRoom;
        }
        peer.queued[PACKETS] += (PREFIX + payload.len) as u64;
        let limit = if self.listener.book.settings.async_progress { COALESCE } else { 0 };
        let hold = peer.outbox.hold(header, payload, self.polls, limit);
        let tail = match payload.buffer.region() {
            Some(bytes) if hold == Hold::No && payload.len >= WORTH_GATHERING => {
                let (bytes, unsent) = (bytes.part(payload.offset, payload.len), &mut peer.outbox.bytes);
                let gap = gap_before(bytes, unsent.len() + 2 * PREFIX);
                unsent.extend(frame::prefix(Notice::default().into(), gap));
                unsent.resize(unsent.len() + gap, 0);
                unsent.extend(frame::prefix(header, payload.len));
                peer.queued[PACKETS] += (PREFIX + gap) as u64;
                bytes
            }
            _ => {
                peer.outbox.push(header, payload);
                Region::EMPTY
            }
        };
        if hold != Hold::No || !self.flush(to, tail) {
            self.flush_later(to, hold);
        }
        Post::Done
    }

    fn open_sink(&mut self, from: Rank, number: u32, into: Region<'static>) -> Option<Key> {
        self.sinks.insert(number, (from, into));
        Some(Key::of(number.to_le_bytes()))
    }

    fn close_sink(&mut self, number: u32) {
        if self.sinks.remove(&number).is_none()
            && let Some((_, it)) =
                self.connections.iter().find(|(_, it)| it.inflow.as_ref().is_some_and(|it| it.sink == number))
        {
            let (peer, port) = (it.link.peer, it.link.port);
            self.fail(peer, port, "a payload for a sink that is closed");
            self.close_connections(peer);
        }
    }

    fn send_payload(&mut self, to: Rank, key: &Key, from: Region<'static>, id: WorkId) -> Post {
        key.array().map_or(Post::Refused, |sink| self.start_payload(to, u32::from_le_bytes(sink), from, id))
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
        if !self.writing.is_empty() {
            self.write_payloads();
        }
        if let Some(id) = self.completed.pop() {
            return Some(Event::Completion(id));
        }
        self.polls = self.polls.wrapping_add(1);
        if self.ready.is_empty() {
            let [packets, payloads] = self.hot;
            let is_direct = packets.is_some() && !self.polls.is_multiple_of(DIRECT_POLLS);
            if !is_direct {
                ready_keys(&self.poller, &mut self.ready);
            }
            let expects = |hot: &Hot| !self.sinks.is_empty() || self.connections[hot.number].inflow.is_some();
            let direct = [packets, payloads.filter(|hot| !is_direct || expects(hot))].into_iter().flatten();
            self.ready.extend(direct.filter(|hot| is_direct || hot.is_unwatched()).map(|hot| hot.number as u64));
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
            has_events,
            busy: self.must_flush || !self.waking.is_empty() || self.failures.has_unreported(),
            needs_polling: has_events || self.has_unwatched_bytes(),
            unsent,
            steps: self.steps,
        }
    }

    fn heard(&self, peer: Rank) -> u64 {
        self.peers.get(&peer).map_or(0, |peer| peer.received.iter().sum())
    }

    fn route(&self, peer: Rank, trusting: bool) -> Result<Option<String>> {
        let port = self.listener.route(peer, trusting)?.map(|route| &self.listener.ports[route.port]);
        Ok(port.map(|port| format!("tcp over {} ({})", port.device, port.address)))
    }

    fn traffic(&self) -> Vec<Traffic> {
        self.traffic.clone()
    }

    fn is_delivering(&mut self) -> bool {
        self.awaits_acknowledgements()
    }

    fn has_progress_thread(&self, peer: Rank) -> bool {
        self.listener.book.has_progress_thread(peer)
    }

    fn give_up(&mut self, peer: Rank, cause: &str) {
        self.fail(peer, 0, cause);
    }

    fn has_left(&self, peer: Rank) -> bool {
        self.failures.is_reported(peer)
    }

    fn cut(&mut self, peer: Rank) -> bool {
        self.fail(peer, 0, "it has died");
        !self.failures.is_reported(peer)
    }

    fn forget(&mut self, peer: Rank) {
        self.remove_peer(peer);
    }

    fn say_goodbye(&mut self) {
        self.send_goodbyes();
    }
}
